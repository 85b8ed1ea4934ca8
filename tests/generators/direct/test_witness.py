"""The stored form of a witness."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from helpers import make
from opgrid.generators.direct.witness import (
    Witness,
    WrittenTensor,
    arrays_of,
    line_of,
    witness_from,
)
from opgrid.ops.kernels.witnesses import FOLDER

ENDS = st.lists(st.integers(-128, 127), min_size=2, max_size=2).map(sorted)
TENSORS = st.builds(
    WrittenTensor,
    type=st.sampled_from(["int8", "float32"]),
    shape=st.lists(st.integers(0, 5), max_size=4).map(tuple),
    kind=st.sampled_from(["input", "constant"]),
    scale=st.none() | st.floats(1e-6, 100) | st.just("0.1..0.3"),
    zero_point=st.integers(-128, 127),
    values=st.lists(st.just("-3..5") | st.lists(st.integers()).map(tuple), max_size=2).map(tuple),
)
WITNESSES = st.builds(
    Witness,
    builtin=st.just("ADD"),
    options=st.dictionaries(st.text(), st.integers() | st.booleans() | st.text()),
    operands=st.lists(st.none() | TENSORS, max_size=3).map(tuple),
    results=st.tuples(TENSORS),
    seed=st.integers(0, 999),
)


@given(WITNESSES)
def test_a_line_gives_the_same_witness_again(witness):
    assert witness_from(line_of(witness)) == witness


@given(ENDS, st.integers(4, 40), st.integers(0, 999))
def test_a_range_of_integers_holds_both_ends_and_nothing_beyond(ends, size, seed):
    tensor = WrittenTensor(type="int8", shape=(size,), values=("{}..{}".format(*ends),))
    (values,) = arrays_of(Witness(builtin="ABS", operands=(tensor,), results=(), seed=seed), 0)
    assert [values.min(), values.max()] == ends


def test_each_stored_name_is_its_own_and_ends_in_the_digest_of_its_content():
    for file in FOLDER.glob("*.jsonl"):
        stored = list(map(witness_from, file.read_text().splitlines()))
        assert len({each.name for each in stored}) == len(stored), file.name
        for witness in stored:
            assert witness.named(witness.name.rpartition(".")[0]) == witness, witness.name


def test_the_seed_of_a_suite_does_not_change_a_witness():
    first, second = (make("witness_floor/*", seed=seed) for seed in (0, 1))
    assert first
    for case_id in first:
        a, b = first[case_id].unpacked(), second[case_id].unpacked()
        for one, other in zip(a.invocations, b.invocations, strict=True):
            assert all(np.array_equal(x, other.inputs[name]) for name, x in one.inputs.items())
