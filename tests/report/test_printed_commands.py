"""Every command that a page or a summary prints gives the result that it was printed for."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from helpers import ROOT, index, op_file, opgrid, write

pytestmark = pytest.mark.slow

OPS = """
    from opgrid import space

    @op_set(modes="float", values="random")
    @grid(stride=[1, 2], depth=[2, 3])
    @space(stride=[2, 3], depth=range(4, 9))
    def window(t, stride, depth):
        x, w = t.input("x", (1, 7, 7, depth)), t.constant("w", (2, 2, depth, 2))
        return tf.nn.conv2d(x, w, stride, "SAME")

    @op_set(modes="float", values="edges")
    @grid(size=[67])
    @space(size=range(68, 90))
    def overflowing(t, size):
        return tf.nn.softplus(t.input("x", (size,)))
"""
FAULTY = "--backend=planted.py:strided", "--accuracy=litert-reference"
PRINTED = re.compile(r"(?:^ +|: )((?:opgrid|python) .*)$", re.MULTILINE)


@pytest.fixture
def folder(tmp_path):
    op_file(tmp_path, OPS)
    write(tmp_path / "planted.py", (ROOT / "tests/data/planted.py").read_text())
    return tmp_path


def execute(command, cwd):
    program, *words = shlex.split(command)
    if program == "opgrid":
        return opgrid(*words, cwd=cwd)
    return subprocess.run([sys.executable, *words], cwd=cwd, capture_output=True, text=True)


def on_a_case_page(page, path, case_id):
    page.goto(f"{path.as_uri()}#case={case_id}")
    page.get_by_role("dialog").wait_for()
    return page.locator("pre.command span").all_text_contents()


def check(command, cwd, suite):
    """Run it. What it names must fail again, or be made again just as `suite` holds it."""
    done, (program, verb, *words) = execute(command, cwd), [*shlex.split(command), ""]
    assert done.returncode in (0, 1), f"{command}\n{done.stderr}"
    if program == "python":
        assert re.search(r"elements are wrong|differs", done.stdout), done.stdout + done.stderr
    elif verb == "generate":
        ((case_id, line),) = index(cwd / "case" / f"{words[0]}.zip").items()
        assert line["digest"] == index(suite)[case_id]["digest"]
    elif verb == "repro":
        (script,) = PRINTED.findall(done.stdout)
        check(script, cwd, suite)
    else:
        assert done.returncode == 1
        assert {"run": "mismatch", "explain": "FIRST to leave"}[verb] in done.stdout
    return "python" if program == "python" else verb


def test_those_of_generate_run_and_diff(page, folder):
    made = opgrid("generate", "window", "--ops=my_ops.py", "--seed=3", cwd=folder)
    (first_run,) = PRINTED.findall(made.stdout)
    assert execute(f"{first_run} --results old.jsonl", folder).returncode == 0
    ran = opgrid("run", "zips", *FAULTY, "--results=new.jsonl", "--report=pages", cwd=folder)
    compared = opgrid("diff", "old.jsonl", "new.jsonl", "--report=changes", cwd=folder)
    commands = PRINTED.findall(ran.stdout + compared.stdout)
    wrong = "window/float/random/depth=3,stride=2"
    commands += on_a_case_page(page, folder / "pages/sets/window.html", wrong)
    page.goto((folder / "changes/diff.html").as_uri())
    commands += page.locator("pre.command span").all_text_contents()
    verbs = [check(each, folder, folder / "zips/window.zip") for each in dict.fromkeys(commands)]
    assert set(verbs) == {"run", "explain", "generate"}


def test_those_of_a_case_that_the_converter_gets_wrong(page, folder):
    made = opgrid("generate", "overflowing", "--ops=my_ops.py", cwd=folder)
    commands = PRINTED.findall(made.stdout)
    wrong = "overflowing/float/edges/size=67"
    commands += on_a_case_page(page, folder / "zips/sets/overflowing.html", wrong)
    verbs = [check(each, folder, folder / "zips/overflowing.zip") for each in commands]
    assert verbs == ["repro", "generate"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("window", {"python", "run"}), ("overflowing", {"python", "repro", "run"})],
)
def test_those_of_a_hunt(page, folder, name, expected):
    hunted = opgrid("hunt", name, "--ops=my_ops.py", *FAULTY, "--trials=6", cwd=folder)
    found = json.loads((folder / "hunt/findings.jsonl").read_text().splitlines()[0])["id"]
    commands = PRINTED.findall(hunted.stdout)
    commands += on_a_case_page(page, folder / f"hunt/report/sets/{name}.html", found)
    verbs = {check(each, folder, folder / "hunt/findings.zip") for each in commands}
    page.goto((folder / "hunt/index.html").as_uri())
    for each in page.locator("pre.command span").all_text_contents():
        verbs.add(check(each, folder / "hunt", None))
    assert verbs == expected


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["kernel_abs", "--source=direct"], "kernel_abs"),
        (["abs", "--mode=int8_io", "--old-quantizer", "--seed=2"], "abs"),
    ],
)
def test_a_zips_page_makes_its_case_again(page, tmp_path, arguments, name):
    assert opgrid("generate", *arguments, cwd=tmp_path).returncode == 0
    case_id = next(k for k, line in index(tmp_path / f"zips/{name}.zip").items() if "model" in line)
    (command,) = on_a_case_page(page, tmp_path / f"zips/sets/{name}.html", case_id)
    check(command, tmp_path, tmp_path / f"zips/{name}.zip")
