"""Which failures make one cause, and what counts as evidence. The observations are made up."""

from hypothesis import given
from hypothesis import strategies as st

from opgrid.diagnosis.features import Feature, case_facts
from opgrid.diagnosis.grouping import find_causes
from opgrid.diagnosis.observations import Observation
from opgrid.diagnosis.wording import title, verdict
from opgrid.suite.blame import Blame
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.ids import spell_params
from opgrid.suite.outcomes import Outcome


def seen(name, builtins, failed, weak=False, blame="backend", message="", **params):
    kernels = tuple(Kernel(each, 1, params.get("dtype", "float32")) for each in builtins.split())
    case_id = f"{name}/float/random/{spell_params(params)}"
    info = CaseInfo(case_id, Outcome.OK, params, operators=kernels, weak=weak)
    outcome = "pass" if not failed else "error" if message else "mismatch"
    return Observation(info, outcome, failed, message, unexpected=failed, blame=Blame(blame))


def test_a_weak_pass_is_no_evidence_but_is_counted():
    shapes = [], [3], [2, 17], [0, 8]
    cases = [
        seen(
            "mul", "MUL", dtype == "int16" and 0 not in shape, 0 in shape, dtype=dtype, shape=shape
        )
        for dtype in ("int16", "int32")
        for shape in shapes
    ]
    (cause,) = find_causes("npu", cases)
    assert verdict(cause) == "dtype = int16: 3 of 4 fail (1 too weak to show it), 0 of 4 others"
    assert title(cause) == "MUL on unquantized int16 gives wrong values"
    assert cause.smallest.info.params["shape"] == []


def test_counts_take_in_the_failures_of_other_causes():
    cases = [seen("s", "ABS", n > 3, message="no" * (n == 9), n=n) for n in range(10)]
    wrong, error = find_causes("npu", cases)
    assert verdict(wrong) == "n > 3: 6 of 6 fail (1 under another cause), 0 of 4 others"
    assert verdict(error) == "n = 9: 1 of 1 fail, 5 of 9 others"


def test_other_operators_or_blame_make_other_causes():
    cases = [seen("s", op, True, op=op) for op in ("L2_NORMALIZATION", "AVERAGE_POOL_2D")]
    cases += [
        seen("s", "ABS", True, blame=blame, n=len(blame)) for blame in ("converter", "opgrid")
    ]
    cases += [seen("s", "EXP LOG", True, n=1), seen("s", "SIN COS", True, n=2)]
    assert [len(cause.failures) for cause in find_causes("npu", cases)] == [1] * 6


def test_an_error_that_many_builtins_share_is_one_cause():
    cases = [seen(f"s{n}", f"OP{n}", True, message="no device") for n in range(12)]
    (cause,) = find_causes("npu", cases)
    assert len(cause.failures) == 12


def test_a_larger_model_follows_the_operator_that_fails_alone_only_if_it_is_alike():
    def traits(info):
        return {"MUL": [frozenset([(Feature("trait", "rank"), info.params["rank"])])]}

    cases = [seen("mul", "MUL", rank > 3, rank=rank) for rank in range(6)]
    cases += [seen("gate", "MUL TANH", rank > 3, rank=rank) for rank in range(6)]
    cases += [seen("norm", "MUL RSQRT", True, rank=1)]
    product, norm = find_causes("npu", cases, traits)
    assert (product.sets, norm.sets) == (["gate", "mul"], ["norm"])
    assert verdict(product).endswith("2 in larger models that hold such an operator")
    assert verdict(product.within("mul")) == (
        "rank > 3: 2 of 2 fail, 0 of 4 others; 2 more in other sets"
    )


POINTS = [{"a": a, "b": b, "c": c} for a in range(4) for b in "xyz" for c in (True, False)]


@given(st.lists(st.sampled_from(["fail", "pass", "pass", "weak"]), min_size=24, max_size=24))
def test_whatever_fails_each_clause_has_a_strong_pass_on_its_other_side(fates):
    pairs = zip(POINTS, fates, strict=True)
    cases = [seen("s", "ABS", fate == "fail", fate == "weak", **point) for point, fate in pairs]
    passes = [dict(case_facts(each.info, "abc")) for each in cases if each.is_evidence]
    causes = find_causes("npu", cases)
    assert sum(len(cause.failures) for cause in causes) == fates.count("fail")
    for cause in causes:
        terms, counts = cause.condition.terms, cause.counts
        unmet = [[term for term in terms if not term.holds_for(facts)] for facts in passes]
        assert all([term] in unmet for term in terms)
        assert counts.inside + counts.outside == 24
        assert counts.failing_inside + counts.failing_outside == fates.count("fail")
