"""The set `requantization`, what a run makes of it, and the profile `exact`."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from one_operator import Operand, build, floats, result

from helpers import in_process, make, make_case
from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.runners.backends.registry import open_local
from opgrid.runners.judge import Terms, judge
from opgrid.runners.rounding import roundings
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.comparison.requantization import BUILTINS, outputs_by_scheme
from opgrid.suite.cases import Kernel
from opgrid.suite.outcomes import Outcome
from opgrid.suite.results import Result

CONV = "requantization/int8_io/random/builtin=conv_2d,shift=2"
RELU = "requantization/int8_io/random/builtin=relu,shift=2"
# Without negative results, a tie upward is a tie away from zero.
ALIKE_WHEN_POSITIVE = {("single", "float-away"), ("double", "double-up")}


@pytest.fixture(scope="module")
def packed():
    return make("requantization/*shift=2")


@pytest.fixture(scope="module")
def cases(packed):
    return {case_id: each.unpacked() for case_id, each in packed.items()}


class Changed:
    """A session whose one output goes through a function."""

    def __init__(self, session, change):
        self.session, self.change = session, change

    def invoke(self, inputs):
        return {name: self.change(y) for name, y in self.session.invoke(inputs).items()}


def judged(case, name, profile=Profile.STRICT, change=None):
    def load(case):
        session = open_local(BackendSpec(name)).load(case.model)
        return Changed(session, change) if change else session

    return judge(case, load, Terms(BackendInfo(name), profile))


def answers(results):
    return {builtin: each.answer for each in roundings(results) for builtin in each.builtins}


def test_each_builtin_has_a_case_that_tells_the_schemes_apart(cases):
    assert {case.info.operators[0].name for case in cases.values()} == set(BUILTINS)
    for case in cases.values():
        invocation = case.invocations[0]
        builtin, outputs = outputs_by_scheme(read_model(case.model), invocation.inputs)
        pairs = combinations(outputs, 2)
        alike = {(a, b) for a, b in pairs if np.array_equal(outputs[a]["y"], outputs[b]["y"])}
        assert alike == (ALIKE_WHEN_POSITIVE if builtin in ("RELU", "RELU6") else set())
        assert case.info.outcome == "ok"
        for scheme, each in outputs.items():
            assert invocation.outputs["y"].check(each["y"]) is None, (builtin, scheme)


def test_the_cases_depend_on_the_seed_alone(packed):
    assert make(RELU)[RELU].files == packed[RELU].files != make(RELU, seed=1)[RELU].files


def test_the_reference_kernels_round_twice_and_pass_exact(cases):
    results = [judged(case, "litert-reference", Profile.EXACT) for case in cases.values()]
    assert {each.outcome for each in results} == {"pass"}
    unsure = dict.fromkeys(["RELU", "RELU6"], "double or double-up")
    wanted = dict.fromkeys(BUILTINS, "double") | unsure | {"FULLY_CONNECTED": "float-away"}
    assert answers(results) == wanted


def test_xnnpack_passes_strict_and_fails_exact(cases):
    strict, exact = (
        judged(cases[CONV], "litert-xnnpack", p) for p in map(Profile, ("strict", "exact"))
    )
    assert (strict.outcome, exact.outcome) == ("pass", "mismatch")
    assert (exact.mismatches[0].error, exact.mismatches[0].bound) == (1, 0)
    assert strict.schemes == exact.schemes == {"CONV_2D": ("float-even",)}


def test_what_is_not_delegated_or_of_another_set_names_no_scheme(cases):
    assert judged(cases[RELU], "litert-xnnpack").outcome == "not_delegated"
    assert not judged(cases[RELU], "litert-xnnpack").schemes
    other = replace(cases[CONV], info=replace(cases[CONV].info, id="conv/int8_io/random/"))
    assert not judged(other, "litert-reference").schemes


def test_a_builtin_matches_only_what_all_of_its_cases_match():
    found = [("MUL", "single", "double"), ("MUL", "double"), ("RELU", "single"), ("RELU", "double")]
    blank = Result("", "", "pass", "", Profile.STRICT)
    results = [replace(blank, schemes={builtin: tuple(names)}) for builtin, *names in found]
    assert answers(results) == {"MUL": "double", "RELU": "none of the known"}


@pytest.mark.parametrize(("ulps", "outcome"), [(1, "pass"), (1000, "mismatch")])
def test_exact_judges_floats_as_strict_does(ulps, outcome):
    case = make_case("exp/float/random/shape=3x17")
    for profile in (Profile.STRICT, Profile.EXACT):
        found = judged(case, "litert-reference", profile, lambda y: y + ulps * np.spacing(y))
        assert found.outcome == outcome


def test_exact_holds_a_dequantized_output_to_the_reference_step():
    case = make_case("conv/int8/random/shape=1x3x4x17")
    step = np.float32(case.invocations[0].outputs["y"].units.scale)
    assert judged(case, "litert-reference", Profile.EXACT).outcome == "pass"
    for change in (lambda y: y + step, lambda y: y + step / 8):
        assert judged(case, "litert-reference", Profile.EXACT, change).outcome == "mismatch"


def test_exact_takes_the_meaning_where_the_reference_is_wrong(cases):
    invocation = cases[CONV].invocations[0]
    expected = invocation.outputs["y"]
    value = expected.value.copy()
    value.flat[0] ^= 64
    wrong = replace(invocation, outputs={"y": replace(expected, value=value)})
    info = replace(cases[CONV].info, outcome=Outcome.DISPUTED)
    case = replace(cases[CONV], info=info, invocations=(wrong,))
    assert judged(case, "litert-reference", Profile.EXACT).outcome == "pass"
    assert judged(case, "litert-reference", Profile.EXACT, lambda y: value).outcome == "mismatch"


def test_the_summary_and_the_report_name_the_scheme(tmp_path):
    assert (
        in_process(
            "generate", "requantization", "--only", CONV, "--out", tmp_path / "zips", "-j1"
        ).returncode
        == 0
    )
    backends = "--backend=litert-reference", "--backend=litert-xnnpack"
    files = "--results=results.jsonl", "--report=pages"
    ran = in_process("run", "zips", *backends, *files, "--profile=exact", "-j1", cwd=tmp_path)
    assert ran.returncode == 1
    assert "litert-reference matches bit for bit:\n  double: CONV_2D\n" in ran.stdout
    assert "litert-xnnpack matches bit for bit:\n  float-even: CONV_2D\n" in ran.stdout
    assert '"schemes":{"CONV_2D":["float-even"]}' in (tmp_path / "results.jsonl").read_text()
    assert "<td>float-even</td> <td>CONV_2D</td>" in (tmp_path / "pages/index.html").read_text()


def test_a_kernel_has_the_type_of_its_data(cases):
    transposed = cases[CONV.replace("conv_2d", "transpose_conv")]
    assert transposed.info.operators == (Kernel("TRANSPOSE_CONV", 3, "int8"),)
    x = floats(np.random.default_rng(0), (3,))
    select = build("SELECT_V2", [Operand(np.ones(3, bool)), x, x], [result()])
    assert Kernel.of(select.model.main.operators[0]).dtype == "float32"
