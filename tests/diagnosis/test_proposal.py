import pytest
import yaml

from helpers import opgrid
from opgrid.diagnosis.grouping import find_causes
from opgrid.diagnosis.observations import backend_observations
from opgrid.diagnosis.proposal import proposed_rule
from opgrid.suite.cases import CaseInfo
from opgrid.suite.known_bugs import Rule
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.results import Mismatch, Result


@pytest.mark.parametrize(
    ("wrong", "limit"),
    [
        ([("elements", "1.5", 20), ("elements", "2.5", 9)], {"max_error": 32}),
        ([("elements", "0.0", 1e7), ("elements", "0.0", 2e7)], {"got": ["0.0"]}),
        ([("elements", "nan", None)], {"got": ["nan"]}),
        ([("shape", "[1]", None)], {"check": ["shape"]}),
    ],
)
def test_a_proposed_rule_is_capped(wrong, limit):
    infos = [CaseInfo(f"s/float/random/n={n}", Outcome.OK, {"n": n}) for n in range(len(wrong))]
    results = {}
    for info, (check, got, error) in zip(infos, wrong, strict=True):
        mismatch = Mismatch("", "y", 0, check, got, "1", (), 1, 1, error, 1, "ULP")
        results[info.id] = Result(
            info.id, "npu", RunOutcome.MISMATCH, "", "", mismatches=(mismatch,)
        )
    (cause,) = find_causes("npu", backend_observations(infos, results))
    assert limit.items() <= yaml.safe_load(proposed_rule(cause))[0].items()


def test_a_proposed_rule_covers_no_case_that_passed():
    """No parameter tells these failures from the passes, so a pattern would cover both."""
    infos = [CaseInfo(f"s/float/random/n={n}", Outcome.OK, {"n": n}) for n in range(60)]
    failing = {info.id for info in infos if info.params["n"] % 3 == 0}
    results = {
        r.id: Result(
            r.id, "npu", RunOutcome.ERROR if r.id in failing else RunOutcome.PASS, "", "", "no"
        )
        for r in infos
    }
    covered = set()
    for cause in find_causes("npu", backend_observations(infos, results)):
        for rule in map(Rule.model_validate, yaml.safe_load(proposed_rule(cause))):
            covered |= {info.id for info in infos if rule.covers(info)}
    assert covered == failing


@pytest.mark.slow
def test_a_rule_for_a_misspelled_back_end_is_pointed_out(planted, tmp_path):
    rule = "{name: mine, backend: deep, operators: CONV_2D, outcome: mismatch, cause: Wrong.}"
    (tmp_path / "bugs.yaml").write_text(f"bugs: [{rule}]")
    flags = "--backend=planted:deep", "--known-bugs", tmp_path / "bugs.yaml", "--mode=float"
    ran = opgrid("run", "zips/window.zip", *flags, cwd=planted[0])
    assert "for other back ends, versions or settings: mine (for deep)" in ran.stdout
