from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from helpers import write
from opgrid import InputError
from opgrid.semantics.comparison.accepted import Accepted
from opgrid.semantics.comparison.compare import compare
from opgrid.semantics.comparison.difference import Extent, finite_or_none, kinds_of
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.known_bugs import GENERATOR, Failure, Rule, failures_of, load_rules, read_rules
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import Outcome
from opgrid.suite.results import Mismatch

RULE = """\
version: 1
bugs:
  - name: one
    cases: conv/*
    outcome: disputed
    cause: Because.
"""
CONV = CaseInfo(
    "conv/int8/edges/shape=2x3",
    Outcome.OK,
    {"shape": [2, 3], "stride": 1},
    operators=(Kernel("CONV_2D", 3, "int8"),),
)


def rule(tmp_path, text):
    return read_rules(write(tmp_path / "bugs.yaml", text)).bugs[0]


def test_the_shipped_rules_load():
    assert "softplus-overflows" in [each.name for each in load_rules().bugs]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULE.replace("disputed", "wrong"), "line 5: field 'outcome'"),
        (RULE + "    couse: x\n", "line 7: field 'couse': is not a known field"),
        (RULE.replace("    cause: Because.\n", ""), "line 3: field 'cause': is missing"),
        (RULE + "    message: '('\n", "line 7: field 'message': not a regular expression"),
        (RULE + "    versions: {numpy: two}\n", "line 7: field 'versions.numpy'"),
        (RULE + "    cases: add/*\n", "line 7: field 'cases' is repeated"),
        (RULE.replace("disputed", "crash"), "line 3: a rule for a crash must give"),
        (RULE.replace("disputed", "converter_error"), "must give the 'message'"),
        (RULE.replace("    cases: conv/*\n", ""), "say which cases"),
        (RULE + RULE.partition("bugs:\n")[2], "line 7: field 'name': 'one' is used twice"),
        (RULE.replace("conv/*", "*/int8/*"), "line 4: not valid YAML.*quote a pattern"),
        (RULE.replace("version: 1", "version: 4"), "format version 4"),
        (RULE + "    got: 2..1\n", "line 7: field 'got'.*is no range"),
        (RULE + "    got: [[2, 3]]\n", "line 7: field 'got'.*quote a shape"),
        (RULE + "    check: size\n", "line 7: field 'check'"),
        (RULE + "    signal: SIGABORT\n", "line 7: field 'signal'.*did you mean SIGABRT"),
        (RULE + "    operators: ADDD\n", "line 7: field 'operators'.*did you mean ADD"),
        ("- name: one", "line 1: expected"),
        ("[" * 30 + "]" * 30, "nested deeper"),
        ("bugs: &a [*a]", "more than the limit"),
        ("bugs: !!python/object/apply:print [1]", "not valid YAML"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_rule_names_line_and_field(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rule(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "bugs.yaml").write_bytes(RULE.replace("\n", "\r\n").encode(encoding))
    assert read_rules(tmp_path / "bugs.yaml").bugs[0].cause == "Because."


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(RULE)), st.text("-:{}[]*&!#'\n x1\0", max_size=4))
def test_a_damaged_file_loads_or_is_refused(tmp_path, place, noise):
    try:
        rules = read_rules(write(tmp_path / "bugs.yaml", RULE[:place] + noise + RULE[place:]))
    except InputError as error:
        assert "bugs.yaml" in str(error)
    else:
        assert len(rules.bugs) <= 1


@pytest.mark.parametrize(
    ("extra", "covers"),
    [
        ("params: {shape: 2x3}", True),
        ("params: {stride: [1, 2]}", True),
        ("params: {stride: 2}", False),
        ("params: {dilation: 1}", False),
        ("operators: [ADD, CONV_2D]", True),
        ("operators: ADD", False),
    ],
)
def test_every_condition_must_hold(tmp_path, extra, covers):
    assert rule(tmp_path, f"{RULE}    {extra}\n").covers(CONV) == covers


def test_shapes_are_not_read_as_numbers(tmp_path):
    assert rule(tmp_path, RULE + "    params: {s: [0x3, 3_4, 7]}\n").params["s"] == [
        "0x3",
        "3_4",
        "7",
    ]


def test_a_rule_explains_only_its_own_failure(tmp_path):
    capped = rule(tmp_path, RULE + "    max_error: 3\n    message: steps\n")
    assert capped.explains(replace(wrong("1", "4", 3), text="3 steps"))
    assert not capped.explains(replace(wrong("1", "5", 4), text="4 steps"))
    assert not capped.explains(replace(wrong("1", "4", 3), text="3 ULP"))
    assert not capped.explains(Failure("crash", "steps"))
    abort = rule(tmp_path, RULE.replace("disputed", "crash") + "    signal: SIGABRT\n")
    assert abort.explains(Failure("crash", signal="SIGABRT"))
    assert not abort.explains(Failure("crash", signal="SIGSEGV"))


def test_back_end_and_versions(tmp_path):
    narrow = rule(
        tmp_path,
        RULE.replace("disputed", "mismatch")
        + "    backend: litert-*\n    versions: {litert: '>=2,<3'}\n",
    )
    assert narrow.applies_to("litert-xnnpack", {"litert": "2.4.1"})
    assert not narrow.applies_to("litert-xnnpack", {"litert": "3.0"})
    assert not narrow.applies_to("litert-xnnpack", {})
    assert not narrow.applies_to("generator", {"litert": "2.4.1"})


def test_a_rule_is_stale_when_all_its_cases_passed(tmp_path):
    matcher = RuleMatcher([rule(tmp_path, RULE)])
    assert matcher.stale() == []
    assert matcher.note(CONV, []) == ""
    assert matcher.stale() == ["one"]
    assert matcher.note(CONV, [Failure("disputed")]) == "one"
    assert matcher.note(CONV, [Failure("disputed"), Failure("crash")]) == ""
    assert matcher.stale() == []


def wrong(got, want, error=None, check="elements", outcome="disputed"):
    distance = None
    with suppress(ValueError):
        distance = finite_or_none(abs(complex(got) - complex(want)))
    extent = Extent((got, got), (want, want), (error, error), distance)
    return Failure(outcome, output="y", check=check, extent=extent)


@given(
    arrays("float32", 40, elements=st.floats(-8, 8, width=32)),
    arrays("float32", 40, elements=st.floats(-1, 1, width=32)),
    st.floats(1e-3, 1),
)
def test_a_cap_holds_for_every_wrong_element(want, errors, cap):
    got = want + errors
    wrong = [Mismatch.of(d, "y", 0, 1) for d in kinds_of(compare(got, Accepted(want, want, want)))]
    failures = [failure for each in wrong for failure in failures_of("mismatch", each)]
    capped = Rule(name="n", cause="c", cases="*", outcome="mismatch", max_absolute_error=cap)
    largest = np.abs(got.astype(float) - want).max()
    assert all(map(capped.explains, failures)) == (largest <= cap)


@pytest.mark.parametrize(("third", "explained"), [(129, True), (130, False)])
def test_one_step_off_and_an_end_of_the_range_may_have_a_rule_each(third, explained):
    want, got = np.uint8([128] * 3), np.uint8([255, 129, third])
    wrong = [Mismatch.of(d, "y", 0, 1) for d in kinds_of(compare(got, Accepted(want, want, want)))]
    failures = [failure for each in wrong for failure in failures_of("mismatch", each)]
    rules = [
        Rule(name="n", cause="c", cases="*", outcome="mismatch", **field)
        for field in ({"got": 255}, {"max_error": 1})
    ]
    assert all(any(rule.explains(each) for rule in rules) for each in failures) == explained


@pytest.mark.parametrize(
    ("field", "explained"),
    [("got: [0, 7]", True), ("got: 0", False), ("want: 1..2", False), ("same_sign: true", False)],
)
def test_wrong_values_are_matched_in_every_element(tmp_path, field, explained):
    want, got = np.float32([1e-30, 1.5, -300]), np.float32([0, 0, 7])
    wrong = Mismatch.of(compare(got, Accepted(want, want, want)), "y", 0, 1)
    narrow = rule(tmp_path, f"{RULE}    {field}\n")
    assert all(map(narrow.explains, failures_of("disputed", wrong))) == explained


@pytest.mark.parametrize(
    ("field", "explained", "unexplained"),
    [
        ("got: 0", wrong("-0.0", "1"), wrong("1e-30", "1")),
        ("got: [nan, -inf]", wrong("nan", "1"), wrong("inf", "1")),
        ("got: true", wrong("True", "False"), wrong("False", "True")),
        ("got: 3.4028235e+38", wrong("3.4028235e+38", "inf"), wrong("3.4028233e+38", "inf")),
        ("want: -1..1e-3", wrong("5", "-1.0"), wrong("5", "nan")),
        ("want: +-2..inf", wrong("5", "-inf"), wrong("5", "-1.0")),
        ("max_absolute_error: 1e-7", wrong("0.0", "1e-09"), wrong("nan", "1e-09")),
        ("max_absolute_error: 2", wrong("(1-1j)", "(1+0j)"), wrong("(1-3j)", "(1+0j)")),
        ("min_error: 8", wrong("1", "9", 8), wrong("1", "8", 7)),
        ("same_sign: true", wrong("-1", "-inf"), wrong("1", "-inf")),
        ("check: shape", wrong("[1]", "[]", check="shape"), wrong("1", "2")),
        ("got: '*'", wrong("1", "2"), wrong("[1]", "[]", check="shape")),
        ("output: y", wrong("1", "2"), replace(wrong("1", "2"), output="z")),
    ],
)
def test_typed_fields(tmp_path, field, explained, unexplained):
    typed = rule(tmp_path, f"{RULE}    {field}\n")
    assert typed.explains(explained)
    assert not typed.explains(unexplained)


def test_cases_can_be_left_out(tmp_path):
    assert not rule(tmp_path, RULE + "    not_cases: conv/int8/*\n").covers(CONV)
    assert rule(tmp_path, RULE + "    not_cases: conv/float/*\n").covers(CONV)


@pytest.mark.parametrize("version", [1, 2])
def test_only_version_1_asks_for_every_package(tmp_path, version):
    text = RULE.replace("version: 1", f"version: {version}") + "    versions: {a: '<2', b: '<2'}\n"
    both = rule(tmp_path, text)
    assert both.applies_to(GENERATOR, {"a": "1"}) == (version == 2)
    assert not both.applies_to(GENERATOR, {"a": "1", "b": "2"})
    assert not both.applies_to(GENERATOR, {"c": "1"})


def test_shipped_rules_say_where_they_were_seen():
    seen = {"tensorflow": "2.22.0", "ai-edge-litert": "2.4.1", "tflite-runtime": "2.14.0"}
    for each in load_rules().bugs:
        assert each.versions, each.name
        assert not each.applies_to("my-npu", seen), each.name
        assert all(">=" in span and "<" in span for span in each.versions.values()), each.name
        if GENERATOR in each.backend:
            others = {"litert-torch", "litert-converter", "ai-edge-quantizer"} & set(each.versions)
            assert others or {"tensorflow", "ai-edge-litert"} <= set(each.versions), each.name


def test_shipped_rules_for_wrong_values_are_capped_by_typed_fields():
    for each in load_rules().bugs:
        # A bad scale ruins any value, so its rule names the tensor. An answer to a model that must
        # be refused has no right value.
        is_of_no_value = "badly scaled" in (each.message or "") or (
            each.cases and all(pattern.startswith("refuse_") for pattern in each.cases)
        )
        if {"disputed", "mismatch"} & set(each.outcome) and not (each.skip or is_of_no_value):
            # Another converter's rules name a few cases of one op, which it turns into another.
            is_other_op = each.check and "tensorflow" not in each.versions
            assert each.got or each.max_error or each.max_absolute_error or is_other_op, each.name
            assert not each.message, each.name


@pytest.mark.parametrize(
    ("case_id", "operator", "failure", "name"),
    [
        ("mine/float/edges/", "CONV_2D", wrong("3.4028235e+38", "inf"), "infinity-is-clamped"),
        ("mine/float/edges/", "ADD", wrong("-3.4028235e+38", "inf"), ""),
        ("conv/float/edges/", "CONV_2D", wrong("3.4028235e+38", "inf"), ""),
        ("mine/int8_io/random/", "DIV", wrong("-128", "3", 131), "int8-div-of-zero"),
        ("mine/int8_io/random/", "DIV", wrong("9", "3", 6), ""),
        ("reciprocal/int8_io/random/", "DIV", wrong("-128", "3", 131), ""),
    ],
)
def test_shipped_rules_hold_for_a_users_set_and_no_further(case_id, operator, failure, name):
    info = CaseInfo(case_id, Outcome.DISPUTED, operators=(Kernel(operator, 1, ""),))
    assert RuleMatcher(load_rules().bugs).note(info, [failure]) == name
