import pytest

from helpers import write
from opgrid import InputError
from opgrid.suite.blame import Evidence, blame_for, stored_blame
from opgrid.suite.known_bugs import read_rules
from opgrid.suite.outcomes import Outcome, RunOutcome, Stage

REFUSED = Outcome.REFERENCE_ERROR, Stage.REFERENCE


@pytest.mark.parametrize(
    ("evidence", "blame"),
    [
        (Evidence(Outcome.UNCONVERTIBLE, Stage.CONVERTER), ""),
        (Evidence(Outcome.CRASH, Stage.CONVERTER), "converter"),
        (Evidence(Outcome.CRASH, Stage.TENSORFLOW), "set"),
        (Evidence(Outcome.TIMEOUT, Stage.MEANING), "opgrid"),
        (Evidence(Outcome.SET_ERROR, Stage.MEANING), "set"),
        (Evidence(*REFUSED), "reference"),
        (Evidence(*REFUSED, model_is_wrong=True), "model"),
        (Evidence(*REFUSED, model_is_wrong=True, converted=True), "converter"),
        (Evidence(RunOutcome.MISMATCH), "backend"),
        (Evidence(RunOutcome.CRASH, litert_fails_alike=True), "reference"),
    ],
)
def test_who_is_blamed(evidence, blame):
    assert blame_for(evidence) == blame


def test_stored_words_open():
    assert [stored_blame(word) for word in ("this back end", "model")] == ["backend", "model"]
    with pytest.raises(ValueError, match="gremlins"):
        stored_blame("gremlins")


def test_an_earlier_rule_that_blames_a_kernel_says_whose(tmp_path):
    def rule(version, backend):
        fields = "name: a, cause: b, cases: c/*, outcome: timeout, blame: kernel, check: rounding"
        text = f"version: {version}\nbugs: [{{{fields}, backend: {backend}}}]"
        return read_rules(write(tmp_path / "bugs.yaml", text)).bugs[0]

    assert (rule(2, "generator").blame, rule(1, "npu").blame) == ("reference", "backend")
    assert rule(2, "npu").check == ["rms"]
    with pytest.raises(InputError, match="blame 'kernel'"):
        rule(3, "npu")
