"""Editions never change, and a statement about one cannot say more than its outputs show."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from helpers import ROOT, in_process, opgrid, require, run, write
from opgrid.generators.editions.frozen import FOLDER, read_edition
from opgrid.report.statement import read_statement, write_statement
from opgrid.runners.remote.protocol import decode_feeds, encode_feeds
from opgrid.runners.support.declaration import OUTSIDE
from opgrid.suite.editions import CHECKSUMS, checksum_of
from opgrid.suite.outcomes import RunOutcome

pytestmark = pytest.mark.slow

# Users cite these. Never change one.
RELEASED = {
    "micro-1": "6c0f3ee7174975c23bc2672528ec02080d6a86176742fa4dcde42b721b3c9c07",
    "mobile-1": "71aa55de8b31b3bc0635ea2138878d8da08684894bca456191448c9c6b2b71a3",
    "llm-1": "3a9eb468b9c40f8b4f5cc803f8ab94c2954561db448c9bb6f8f63e7e5f8a351e",
}
SUPPORT = "version: 1\noperators: [ABS, NEG]\n"
WRONG_NEG = """
    import opgrid
    from ai_edge_litert.interpreter import Interpreter

    def run(model, inputs):
        interpreter = Interpreter(model_content=model)
        is_neg = interpreter._get_ops_details()[0]["op_name"] == "NEG"
        outputs = opgrid.wrap_interpreter(interpreter).invoke(inputs)
        return {name: abs(y) if is_neg else y for name, y in outputs.items()}
"""
ON_ARM = """
import io, json, lzma, sys, types
sys.modules["opgrid"] = types.ModuleType("opgrid")
sys.modules["opgrid"].__path__ = sys.argv[2:]
from opgrid.runners.remote.protocol import Wire, decode_feeds
from opgrid.suite.editions import checksum_of

wire = Wire(lzma.open(sys.argv[1]), io.BytesIO())
index = json.loads(wire.payload(wire.receive()))
ids = dict.fromkeys(case["id"] for _, cases in index.values() for case in cases)
models, inputs = ({i: wire.payload(wire.receive()) for i in ids} for _ in range(2))
own = [case["id"] for case in index["micro-1"][1]]
print(checksum_of((i, models[i], decode_feeds(inputs[i])) for i in own))
"""


def state(folder):
    assert in_process("generate", "--edition=micro-1", cwd=folder).returncode == 0
    write(folder / "support.yaml", SUPPORT)
    write(folder / "mine.py", WRONG_NEG)
    for name, backend in (("good", "opgrid-semantics"), ("bad", "mine.py:run")):
        flags = "--support=support.yaml", f"--backend={backend}", f"--statement={name}.html"
        flags += (f"--product=<{name}> runtime",)
        opgrid("run", "micro-1", *flags, f"--write-baseline={name}.jsonl", cwd=folder)


@pytest.fixture(scope="module")
def stated(made_once):
    return made_once(state)


def forged(stated, tmp_path, name, change):
    """A statement that is changed and then written anew, with a fitting page and seal."""
    file, edition = read_statement(stated / f"{name}.html"), read_edition("micro-1")
    statement, outputs = change(file.statement, list(file.outputs))
    write_statement(tmp_path / "forged.html", statement, outputs, edition.scope, edition.witnessed)
    return in_process("verify", tmp_path / "forged.html")


@pytest.mark.parametrize("name", RELEASED)
def test_an_edition_has_the_checksum_that_it_was_released_with(name):
    assert read_edition(name).checksum == CHECKSUMS[name] == RELEASED[name]


def test_the_checksum_is_the_same_on_arm():
    python = ROOT / ".venv-arm/python"
    require(python.exists(), "run `make targets`")
    (file,) = FOLDER.glob("*micro-1*.xz")
    printed = subprocess.check_output([python, "-c", ON_ARM, file, ROOT], text=True)
    assert printed.strip() == RELEASED["micro-1"]


def test_the_checksum_notices_an_id_a_model_and_an_input():
    x = np.arange(6, dtype="int8")
    cases = [("a", b"m", [{"x": x}]), ("b", b"m", [{"x": x}]), ("a", b"n", [{"x": x}])]
    cases += [("a", b"m", [{"x": y}]) for y in (x[::-1], x.reshape(2, 3), x.view("uint8"))]
    assert len({checksum_of([case]) for case in cases}) == len(cases)


def test_an_edition_cannot_be_narrowed(tmp_path):
    made = in_process("generate", "--edition=micro-1", "--seed=3", cwd=tmp_path)
    assert made.returncode == 2
    assert "excludes --seed" in made.stderr


def test_a_right_runtime_conforms_and_that_is_verified(stated):
    verified = in_process("verify", stated / "good.html")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert "<good> runtime conforms to micro-1" in verified.stdout
    assert "inside its declared support" in verified.stdout


def test_a_wrong_runtime_does_not_conform(stated):
    verified = in_process("verify", stated / "bad.html")
    assert verified.returncode == 1
    assert "does not conform" in verified.stdout
    assert "mismatch" in verified.stdout


def test_a_baseline_makes_the_run_green_but_not_the_statement(stated, tmp_path):
    flags = "--support=support.yaml", "--backend=mine.py:run", "--baseline=bad.jsonl"
    ran = opgrid("run", "micro-1", *flags, "--statement", tmp_path / "s.html", cwd=stated)
    assert ran.returncode == 0, ran.stdout
    assert "does not conform" in ran.stdout
    assert "It failed in the baseline too." in (tmp_path / "s.html").read_text()


def test_what_is_left_to_the_cpu_does_not_conform(stated):
    statement = read_statement(stated / "good.html").statement
    cases = [replace(case, delegation="part") for case in statement.cases]
    assert statement.conforms
    assert not replace(statement, cases=cases).conforms


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace("does not conform", "conforms"), "was edited"),
        (lambda text: "<html>other</html>", "no statement"),
    ],
)
def test_a_damaged_statement_is_refused(stated, tmp_path, change, why):
    (tmp_path / "s.html").write_text(change((stated / "bad.html").read_text()))
    verified = in_process("verify", tmp_path / "s.html")
    assert verified.returncode == 2
    assert why in verified.stderr


def test_a_page_that_is_edited_and_sealed_again_is_refused(stated, tmp_path):
    from opgrid.report.statement import _digest

    page = read_statement(stated / "bad.html").page.replace(b"does not conform", b"conforms")
    (tmp_path / "s.html").write_bytes(page + b"<!-- sha256 of all above: %s -->" % _digest(page))
    assert "does not say what its data says" in in_process("verify", tmp_path / "s.html").stderr


@pytest.mark.parametrize(
    ("outcome", "message", "why"),
    [(RunOutcome.PASS, "", "missing or damaged"), (RunOutcome.SKIPPED, OUTSIDE, "was not run")],
)
def test_a_failure_cannot_be_given_another_name(stated, tmp_path, outcome, message, why):
    def renamed(statement, outputs):
        cases = [
            replace(case, outcome=outcome, message=message) if case.outcome.failed else case
            for case in statement.cases
        ]
        return replace(statement, cases=cases), outputs

    verified = forged(stated, tmp_path, "bad", renamed)
    assert verified.returncode == 1
    assert "the statement is false" in verified.stdout
    assert why in verified.stdout or "invocations" in verified.stdout


def test_one_wrong_output_is_found(stated, tmp_path):
    def spoiled(statement, outputs):
        at = next(
            n for n, case in enumerate(statement.cases) if "neg/float" in case.id and outputs[n]
        )
        wrong = [{name: y + 1 for name, y in own.items()} for own in decode_feeds(outputs[at])]
        outputs[at] = encode_feeds(wrong)
        return statement, outputs

    assert "false for 1 case" in forged(stated, tmp_path, "good", spoiled).stdout


@pytest.mark.parametrize("field", ["cases", "checksum"])
def test_a_statement_of_another_suite_is_refused(stated, tmp_path, field):
    def shortened(statement, outputs):
        return replace(statement, **{field: getattr(statement, field)[:-1]}), outputs

    verified = forged(stated, tmp_path, "good", shortened)
    assert verified.returncode == 2
    assert "of another suite" in verified.stderr


def test_a_statement_needs_a_whole_edition(stated, sample, tmp_path):
    flags = "--backend=litert-builtin", "--statement", tmp_path / "s.html"
    assert "needs an edition" in opgrid("run", sample, *flags).stderr
    assert "whole edition" in opgrid("run", stated / "micro-1", "--shard=1/2", *flags).stderr


def test_a_baseline_records_its_edition_and_serves_no_other_suite(stated, sample, tmp_path):
    header = json.loads((stated / "good.jsonl").read_text().partition("\n")[0])
    assert (header["edition"], header["checksum"]) == ("micro-1", RELEASED["micro-1"])
    ran = run(tmp_path, sample, "--backend=opgrid-semantics", "--baseline", stated / "good.jsonl")
    assert "the baseline of the edition micro-1" in ran.stderr


def test_an_edition_shows_what_it_claims(stated):
    checked = in_process("coverage", stated / "micro-1", "--requirements", "--operator=SQRT")
    assert checked.returncode == 0, checked.stdout
    only_one = "--only=magnitudes/*", "--operator=SQRT"
    assert in_process("coverage", stated / "micro-1", "--requirements", *only_one).returncode == 1
