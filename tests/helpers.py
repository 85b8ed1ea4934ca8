"""What several test files need: the command, op files, and cases made in this process."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import zipfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from forking import Forked, one_worker

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "opgrid"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")

OP_FILE_HEADER = """\
import tensorflow as tf
from opgrid import ALL_MODES, Domain, grid, op_set, within
"""


def opgrid(*arguments, fresh=False, **options):
    """Run the command in a process of its own. The options are `cwd`, `env` and `preexec_fn`.

    The process is a fork in which all is imported already. It is a new Python, which takes
    seconds, if the test asks for a `fresh` one or sets a variable that Python reads as it starts.
    """
    if fresh or _python_variables(options.get("env", os.environ)) != _python_variables(os.environ):
        command = [*COMMAND, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    else:
        with Forked(*arguments, **options) as process:
            result = process.finish()
    assert "Traceback" not in result.stderr, result.stderr
    return result


def _python_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith("PYTHON")}


def with_path(*folders):
    """An environment in which Python looks for modules in these folders first."""
    path = [*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def in_process(*arguments, cwd="."):
    """Like `opgrid`, but in this process: it sees patches, and its workers do not see `environ`."""
    from opgrid.cli import main

    out, err = io.StringIO(), io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    with (
        mock.patch("sys.argv", ["opgrid", *map(str, arguments)]),
        mock.patch("sys.path", list(sys.path)),
        one_worker(),
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as end,
    ):
        main()
    signal.signal(signal.SIGTERM, handler)
    return subprocess.CompletedProcess(arguments, end.value.code, out.getvalue(), err.getvalue())


def write(path, text):
    path.write_text(textwrap.dedent(text))
    return path


def op_file(folder, body, name="my_ops.py"):
    """The body starts on line 3."""
    return write(folder / name, OP_FILE_HEADER + textwrap.dedent(body).lstrip("\n"))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def index(path):
    lines = map(json.loads, members(path)["cases.jsonl"].splitlines())
    return {line["id"]: line for line in lines}


def made_cases(patterns, ops=(), **settings):
    """Generate the matching cases here, as one worker's batch."""
    from opgrid.compat.adapter import set_loader
    from opgrid.generators.declare.expand import GridFilter, expand
    from opgrid.generators.driver.loading import load_sets
    from opgrid.generators.pipeline import make_cases
    from opgrid.generators.settings import Settings

    loader = set_loader(tuple(ops))
    sets = [load_sets(loader)[name] for name in dict.fromkeys(p.split("/")[0] for p in patterns)]
    cases = [case for op_set in sets for case in expand(op_set, GridFilter(patterns))]
    assert cases, f"no case matches {patterns}"
    return make_cases(lambda: load_sets(loader), Settings(**settings), cases)


def make(pattern, ops=(), seed=0):
    """The packed forms of the matching cases, by id."""
    return {each.packed.info.id: each.packed for each in made_cases([pattern], ops, seed=seed)}


def make_case(case_id, ops=()):
    return make(case_id, ops)[case_id].unpacked()


def run(tmp_path, *arguments, **options):
    """`opgrid run` with a results file. The process gains `lines`, the results by id."""
    path = tmp_path / "results.jsonl"
    result = opgrid("run", *arguments, "--results", path, **options)
    lines = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    result.lines = {line["id"]: line for line in lines}
    result.outcomes = {case_id: line["outcome"] for case_id, line in result.lines.items()}
    return result


def compiled(source, target, *flags):
    require(shutil.which("cc"), "there is no C compiler")
    subprocess.run(["cc", "-Wall", "-Werror", ROOT / source, *flags, "-o", target], check=True)
    return target


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("OPGRID_ALL_RUNTIMES") else pytest.skip)(reason)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


# The cases of the `sample` suite.
ABS = "abs/float/random/shape=3x17"
ABS_EDGES = "abs/float/edges/shape=67"
ABS_NAN = "abs/float/nonfinite/shape=67"
ABS_INT = "abs/float/random/dtype=int32,shape=67"
RESIZED = "abs/float/random/shape=nonex17"
CONV = "conv/float/random/shape=1x3x4x17"
CONV_INT8 = "conv/int8_io/random/shape=1x3x4x17"
DIV = "div/float/random/shapes=2x3x17_17"
STRINGS = "reshape/float/edges/dtype=string,shapes=2x17_17x2"
DISPUTED = "softplus/float/edges/shape=67"
TOPK = "topk/float/random/k=5,shape=3x17"
STATEFUL = "variable/float/random/shape=3x17,use=accumulate"
SAMPLE = [
    *(ABS, ABS_EDGES, ABS_NAN, ABS_INT, RESIZED),
    *(CONV, CONV_INT8, DIV, STRINGS, DISPUTED, TOPK, STATEFUL),
]
