import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import opgrid, write
from opgrid.diagnosis.columns import all_causes, read_columns, read_sets
from opgrid.diagnosis.conditions import Universe
from opgrid.diagnosis.features import case_facts
from opgrid.diagnosis.proposal import proposed_rule
from opgrid.diagnosis.wording import title, verdict
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.locations import find_suites


@pytest.fixture(scope="module")
def causes(planted):
    folder, _ = planted
    sets = list(read_sets(find_suites([folder / "zips"])))
    found = all_causes(sets, read_columns([folder / "results.jsonl"]))

    def of(name, known=False):
        own = (each for each in found if each.backend.removeprefix("planted:") == name)
        return [each for each in own if bool(each.unexpected) != known]

    return of


@pytest.mark.parametrize(
    ("fault", "condition"),
    [
        ("strided", "largest_stride > 1"),
        ("relu6_in_16x8", "quantized = true, fused_activation_function = RELU6 and mode = 16x8"),
        ("dilated_int8", "quantized = true, largest_dilation > 1, padding = SAME and int8"),
        ("deep", "padding = VALID and last of shape > 8"),
        ("pointwise", "mode = float and kernel = 1x1"),
    ],
)
def test_the_inferred_condition_is_the_planted_one(causes, planted, fault, condition):
    (cause,) = causes(fault)
    assert str(cause.condition) == condition
    assert cause.is_clean
    assert len(cause.failures) + cause.counts.outside == 384
    assert cause.blame == "backend"
    assert "," not in cause.difference  # the neighbour differs in one thing
    assert verdict(cause) in planted[1]


def test_a_title_is_a_sentence(causes):
    assert title(causes("strided")[0]) == (
        "CONV_2D on float32, int16 or int8 gives wrong values when its largest stride is above 1"
    )
    assert title(causes("deep")[0]).endswith(
        "fails to run when padding is VALID and the last size in shape is above 8 (a guess)"
    )


def test_only_what_an_experiment_showed_is_called_tested(causes):
    (cause,) = causes("relu6_in_16x8")
    assert title(cause).endswith("function is RELU6, and perhaps the mode is 16x8")
    assert verdict(cause).startswith("Tested by experiment: quantized = true and fused")
    assert "Tested" not in verdict(causes("pointwise")[0])


def test_two_bugs_with_one_symptom_are_told_apart(causes):
    conditions = {str(cause.condition).partition(" and")[0] for cause in causes("two_bugs")}
    assert conditions == {"fused_activation_function = RELU6", "largest_stride > 1"}


def test_noise_gets_no_condition(causes):
    (cause,) = causes("erratic")
    assert verdict(cause).startswith("No clean condition")


def test_a_known_bug_of_the_generator_is_one_cause(causes):
    (cause,) = (
        c for c in causes("generator", known=True) if c.smallest.known_bug == "softplus-overflows"
    )
    overflows = [each.blame for each in cause.failures if each.info.case_id.values == "edges"]
    assert overflows == ["converter"] * 6
    assert not causes("generator")
    assert not proposed_rule(cause)


@pytest.mark.parametrize("fault", ["dilated_int8", "deep"])
def test_the_offered_rule_explains_its_failures_and_no_others(causes, planted, tmp_path, fault):
    rules = write(tmp_path / "bugs.yaml", "bugs:\n" + proposed_rule(causes(fault)[0]))
    arguments = ["run", "zips", "--backend", f"planted:{fault}", "--known-bugs", rules]
    arguments += ["--known-bugs", "inherited.yaml", "--accuracy=litert-reference"]
    assert opgrid(*arguments, cwd=planted[0]).returncode == 0
    rules.write_text(rules.read_text().replace(f"planted:{fault}", "planted:strided"))
    arguments[3] = "planted:strided"
    assert opgrid(*arguments, cwd=planted[0]).returncode == 1


POINTS = [{"a": a, "b": b, "c": c} for a in range(4) for b in "xyz" for c in (True, False)]


@given(st.integers(0, 2), st.sampled_from("xyz"), st.sets(st.sampled_from("abc"), min_size=1))
def test_a_planted_conjunction_is_found_with_no_term_to_spare(limit, letter, used):
    tests = {"a": lambda v: v > limit, "b": lambda v: v == letter, "c": bool}
    fails = [all(tests[name](point[name]) for name in used) for point in POINTS]
    failing = sum(fail << i for i, fail in enumerate(fails))
    infos = (CaseInfo("s/float/random/", Outcome.OK, point) for point in POINTS)
    universe = Universe.of([case_facts(info, "abc") for info in infos])
    condition = universe.narrowest(failing, (1 << len(POINTS)) - 1 - failing)
    assert condition.cases == failing
    assert sorted(term.feature.name for term in condition.terms) == sorted(used)
