import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgrid.suite.ids import CaseId, matches, spell, spell_params
from opgrid.suite.modes import Mode

numbers = st.one_of(st.integers(), st.floats(), st.booleans(), st.none())
values = st.recursive(numbers, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=6)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ((2, 3), "2x3"),
        ((), "scalar"),
        (None, "none"),
        ((None, 3), "nonex3"),
        (((1, 1), (0, 2)), "1x1_0x2"),
        (True, "true"),
        (1e-5, "1e-05"),
        (-np.inf, "-inf"),
        (np.int32, "int32"),
        (np.float32(0.5), "0.5"),
        ("SAME", "SAME"),
    ],
)
def test_spelling(value, text):
    assert spell(value) == text


@pytest.mark.parametrize("value", ["a b", "a/b", "", "<b>", {"a": 1}, len])
def test_values_that_cannot_stand_in_an_id_are_refused(value):
    with pytest.raises(ValueError, match="cannot"):
        spell(value)


@given(st.dictionaries(st.from_regex("[a-z_]{1,5}", fullmatch=True), values, max_size=4))
def test_ids_are_sorted_safe_and_parse_back(params):
    case_id = CaseId("conv", Mode.INT8, "edges", spell_params(params))
    pairs = [pair.split("=") for pair in case_id.params.split(",") if pair]
    assert [key for key, _ in pairs] == sorted(params)
    assert all(re.fullmatch(r"[A-Za-z0-9_.+-]+", text) for _, text in pairs)
    assert CaseId.parse(str(case_id)) == case_id
    assert re.fullmatch(r"conv_[0-9a-f]{12}", case_id.stem)


@given(st.text("ab*?[.", max_size=6), st.text("ab?[.", max_size=6))
def test_only_the_star_is_special(pattern, text):
    regex = ".*".join(map(re.escape, pattern.split("*")))
    assert matches(pattern, text) == bool(re.fullmatch(regex, text))
