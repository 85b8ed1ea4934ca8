import json
import os
import shlex
from xml.etree import ElementTree

import pytest
from forking import Forked

import helpers as h
from helpers import ABS, ROOT, eventually, opgrid, run, with_path, write

FAULTY = ROOT / "tests/data/faulty.py"
BUILTIN = ["--backend", "litert-builtin"]


def floats(tmp_path, sample, fate, *arguments):
    """The abs set on a back end whose integer case passes, and whose float cases meet a fate."""
    backend = ["--backend", f"{FAULTY}:by_input"]
    return run(
        tmp_path, sample / "abs.zip", *backend, *arguments, env=os.environ | {"FLOATS": fate}
    )


def test_a_mismatch_explains_itself_and_can_be_repeated(sample, tmp_path):
    result = run(tmp_path, sample, "--backend", f"{FAULTY}:one_element_off", "--only", "conv/*")
    ulp, _ = result.lines[h.CONV]["mismatches"]  # one for each invocation
    assert (ulp["output"], ulp["index"], ulp["wrong"], ulp["size"]) == ("y", [0, 0, 2, 6], 1, 84)
    assert float(ulp["got"]) == pytest.approx(float(ulp["want"]) + 1, abs=1e-4)
    assert ulp["unit"] == "ULP"
    assert ulp["error"] > ulp["bound"] > 0
    step, *_ = result.lines[h.CONV_INT8]["mismatches"]  # the element lies far from a tie
    assert (step["wrong"], step["error"], step["bound"], step["unit"]) == (1, 1, 0, "steps")
    assert result.returncode == 1
    again = opgrid(*shlex.split(result.lines[h.CONV]["repeat"])[1:])
    for text in (result.stdout, again.stdout):
        assert ulp["text"] in text
        assert "The reference kernels pass it." in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "outcome", "known"),
    [(f"{FAULTY}:exact_softplus", "pass", False), ("litert-builtin", "mismatch", True)],
)
def test_a_disputed_case(sample, tmp_path, backend, outcome, known):
    line = run(tmp_path, sample / "softplus.zip", "--backend", backend).lines[h.DISPUTED]
    assert (line["outcome"], "known_bug" in line) == (outcome, known)
    assert line.get("reference") == ("mismatch" if known else None)


def test_matching_neither_answer_is_unexplained(sample, tmp_path):
    result = run(tmp_path, sample / "softplus.zip", "--backend", f"{FAULTY}:one_element_off")
    assert "known_bug" not in result.lines[h.DISPUTED]
    assert result.returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fate", "outcome", "message"),
    [
        ("abort", "crash", "killed by SIGABRT"),
        ("raise", "error", "ValueError: <bad>"),
        ("misnamed", "error", "no output is named 'y'"),
        ("extra", "error", "the model has no output named 'z'"),
        ("bare", "error", "expected a dict"),
        ("double", "mismatch", "got dtype float64"),
    ],
)
def test_a_failure_costs_one_case(sample, tmp_path, fate, outcome, message):
    result = floats(tmp_path, sample, fate, "--junit", tmp_path / "junit.xml")
    assert (result.outcomes[h.ABS], result.outcomes[h.ABS_INT], result.returncode) == (
        outcome,
        "pass",
        1,
    )
    assert message in result.lines[h.ABS]["message"]
    report = ElementTree.parse(tmp_path / "junit.xml")
    cases = {case.get("name"): [child.tag for child in case] for case in report.iter("testcase")}
    assert (cases[h.ABS], cases[h.ABS_INT]) == (
        ["failure" if outcome == "mismatch" else "error"],
        [],
    )
    assert report.getroot().get("tests") == "5"
    assert all(float(each.get("time")) >= 0 for each in report.iter() if each.tag[:4] == "test")


@pytest.mark.slow
def test_a_hang_costs_one_case(sample, tmp_path):
    result = floats(tmp_path, sample, "hang", "--only", h.ABS, "--only", h.ABS_INT, "--timeout", 1)
    assert result.outcomes == {h.ABS: "timeout", h.ABS_INT: "pass"}


@pytest.mark.slow
def test_unsupported_is_not_a_pass(sample, tmp_path):
    assert floats(tmp_path, sample, "refuse").returncode == 0
    result = run(tmp_path, sample, *BUILTIN, "--backend", f"{FAULTY}:refuses")
    assert result.returncode == 1
    assert f"nothing was judged on {FAULTY}:refuses" in result.stdout


@pytest.mark.slow
def test_a_dropped_nan_fails_unless_the_back_end_declares_that_it_has_none(sample, tmp_path):
    result = floats(tmp_path, sample, "drops_nan")
    assert (result.outcomes[h.ABS_NAN], result.returncode) == ("mismatch", 1)
    support = write(tmp_path / "support.yaml", "nonfinite: false")
    result = floats(tmp_path, sample, "drops_nan", "--support", support)
    assert (result.outcomes[h.ABS_NAN], result.outcomes[h.ABS_EDGES]) == ("skipped", "pass")
    assert result.returncode == 0
    # That promises no operator, so a refusal stays one.
    assert floats(tmp_path, sample, "refuse", "--support", support).outcomes[h.ABS] == "unsupported"


@pytest.mark.slow
@pytest.mark.parametrize(("profile", "outcome"), [("strict", "mismatch"), ("fp16", "pass")])
def test_half_precision(sample, tmp_path, profile, outcome):
    cases = [f"--only={case}" for case in (h.ABS, h.ABS_EDGES, h.CONV, h.DIV)]
    result = run(
        tmp_path, sample, *cases, "--backend", f"{FAULTY}:half_precision", "--profile", profile
    )
    assert {(line["outcome"], line["profile"]) for line in result.lines.values()} == {
        (outcome, profile)
    }


@pytest.mark.slow
def test_rules_excuse_failures_and_go_stale(sample, tmp_path):
    rule = "bugs: [{name: sign, cases: abs/*, backend: '*:by_input', outcome: mismatch, cause: c}]"
    rules = ["--known-bugs", write(tmp_path / "bugs.yaml", rule)]
    known = floats(tmp_path, sample, "wrong", *rules, "--stale-rules-are-errors")
    assert (known.lines[h.ABS]["known_bug"], known.returncode) == ("sign", 0)
    assert floats(tmp_path, sample, "wrong", *rules, "--known-bugs-are-errors").returncode == 1
    assert floats(tmp_path, sample, "raise", *rules).returncode == 1
    mended = floats(tmp_path, sample, "right", *rules)
    assert (mended.returncode, "Stale rules, whose cases all passed: sign" in mended.stdout) == (
        0,
        True,
    )
    assert floats(tmp_path, sample, "right", *rules, "--stale-rules-are-errors").returncode == 1
    assert floats(tmp_path, sample, "right", *rules, "--stale-rules-are-errors").returncode == 1
    assert (
        floats(
            tmp_path, sample, "wrong", *rules, "--stale-rules-are-errors", "--only", h.ABS_INT
        ).returncode
        == 0
    )


@pytest.mark.slow
def test_a_baseline_fails_only_what_is_new(sample, tmp_path):
    path = tmp_path / "baseline.jsonl"

    def status(fate, *arguments):
        return floats(tmp_path, sample, fate, "--baseline", path, *arguments).returncode

    assert floats(tmp_path, sample, "wrong", "--write-baseline", path).returncode == 0
    assert [status(fate) for fate in ("wrong", "right", "raise")] == [0, 0, 1]
    floats(tmp_path, sample, "right", "--write-baseline", path)
    assert [status(fate) for fate in ("right", "wrong", "refuse")] == [0, 1, 1]
    path.write_text(path.read_text().replace(h.ABS_EDGES, "abs/float/edges/gone=1"))
    assert [status("right"), status("right", "--only", "*/random/*")] == [1, 0]
    assert status("right", "--profile", "fp16") == 2


def test_a_back_end_that_only_raises_gets_no_baseline(sample, tmp_path):
    arguments = ["--only", h.ABS, "--write-baseline", tmp_path / "baseline.jsonl"]
    result = floats(tmp_path, sample, "raise", *arguments)
    assert (result.returncode, "nothing was judged" in result.stdout) == (1, True)
    assert not (tmp_path / "baseline.jsonl").exists()


@pytest.mark.slow
def test_a_rule_that_covers_nothing_is_named_even_in_an_ascii_locale(sample, tmp_path):
    rule = "bugs: [{name: größe, params: {shape: [3, 17]}, outcome: mismatch, cause: A tail.}]"
    arguments = ["--only", h.ABS, "--known-bugs", write(tmp_path / "bugs.yaml", rule)]
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "FLOATS": "wrong"}
    result = opgrid("run", sample, "--backend", f"{FAULTY}:by_input", *arguments, env=environment)
    assert "cover none of these cases: gr\\xf6\\xdfe" in result.stdout


@pytest.mark.slow
def test_a_filtered_run_changes_only_its_part_of_a_baseline(sample, tmp_path):
    path = tmp_path / "baseline.jsonl"
    floats(tmp_path, sample, "right", "--write-baseline", path)
    floats(tmp_path, sample, "wrong", "--write-baseline", path, "--only", h.ABS)
    outcomes = [json.loads(line).get("outcome") for line in path.read_text().splitlines()]
    assert (outcomes.count("pass"), outcomes.count("mismatch")) == (4, 1)
    assert opgrid("run", sample, *BUILTIN, "--results", path).returncode == 2


def test_a_wrong_dtype_is_not_excused_by_nonfinite_values(sample, tmp_path):
    assert floats(tmp_path, sample, "double", "--only", h.ABS_NAN).returncode == 1


def test_shards_split_the_cases(sample, tmp_path):
    shards = [list(run(tmp_path, sample, *BUILTIN, "--shard", f"{i}/2").lines) for i in (1, 2)]
    assert sorted(shards[0] + shards[1]) == sorted(h.SAMPLE)
    assert all(shards)


def test_fail_fast(sample, tmp_path):
    result = floats(tmp_path, sample, "wrong", "--fail-fast")
    assert (len(result.lines), result.returncode) == (1, 1)


@pytest.mark.slow
def test_a_killed_run_resumes(sample, tmp_path):
    path = tmp_path / "results.jsonl"
    arguments = [
        sample / "abs.zip",
        "--backend",
        "litert-builtin",
        "--backend",
        f"{FAULTY}:by_input",
    ]
    hanging = os.environ | {"FLOATS": "hang"}
    with Forked("run", *arguments, "--results", path, env=hanging) as process:
        eventually(lambda: path.exists() and path.read_text().count("\n") >= 5)
        process.kill()
    before = path.read_text()
    path.write_text(before + '{"format":1,"id":"torn')
    resume = {"env": os.environ | {"FLOATS": "right"}}
    for changed, reason in [
        (["--profile", "fp16"], "the profile strict"),
        (["--only", h.ABS], "other cases"),
    ]:
        refused = opgrid("run", *arguments, "--results", path, "--resume", *changed, **resume)
        assert (refused.returncode, reason in refused.stderr) == (2, True)
        assert path.read_text().startswith(before)
    result = run(tmp_path, *arguments, "--resume", **resume)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert path.read_text().startswith(before)
    assert len({(line["backend"], line["id"]) for line in lines}) == len(lines) == 10
    assert (result.returncode, "OK: 10 results" in result.stdout) == (0, True)
    assert "Reused 5 of 10 results" in result.stdout


@pytest.mark.slow
def test_resuming_with_other_settings_is_refused(sample, tmp_path):
    run(tmp_path, sample, *BUILTIN)
    result = run(tmp_path, sample, *BUILTIN, "--backend-option", "threads=2", "--resume")
    assert (result.returncode, "settings: threads" in result.stderr) == (2, True)


def test_another_kind_of_file_is_not_overwritten(sample, tmp_path):
    notes = write(tmp_path / "notes.txt", "mine")
    assert opgrid("run", sample, *BUILTIN, "--results", notes).returncode == 2
    assert notes.read_text() == "mine"


@pytest.mark.slow
def test_nothing_imports_tensorflow(sample, tmp_path):
    write(tmp_path / "tensorflow.py", "open(__file__ + '.imported', 'w'); raise ImportError")
    environment = with_path(tmp_path)
    assert run(tmp_path, sample, *BUILTIN, env=environment).returncode == 0
    assert not (tmp_path / "tensorflow.py.imported").exists()


def test_a_rule_can_keep_a_case_from_running(sample, tmp_path):
    rule = f"bugs: [{{name: a, cases: '{ABS}', outcome: timeout, skip: true, cause: It hangs.}}]"
    arguments = [sample / "abs.zip", "--backend=litert-builtin"]
    arguments += ["--known-bugs", write(tmp_path / "bugs.yaml", rule)]
    line = run(tmp_path, *arguments).lines[ABS]
    assert (line["outcome"], line["known_bug"]) == ("skipped", "a")
    assert run(tmp_path, *arguments, "--known-bugs-are-errors").outcomes[ABS] == "pass"
