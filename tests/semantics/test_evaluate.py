"""What the evaluator does around the records: rounding, thresholds, control flow and its modes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_models import answer, chain, graph, model, operator, tensor

from opgrid.runners.backends.litert_kernels import registered_versions
from opgrid.semantics.comparison.accepted import outside, wrong_moment
from opgrid.semantics.evaluation.against_graph import GraphFacts, evaluate_against_graph
from opgrid.semantics.evaluation.evaluate import NoMeaning, evaluate, evaluate_tensors
from opgrid.semantics.operators import RECORDS


def ends(right):
    return list(zip(right.low.tolist(), right.high.tolist(), strict=True))


def test_every_builtin_with_a_kernel_has_a_record():
    builtins = registered_versions().keys()
    assert len(builtins) >= 172
    assert sorted(builtins - RECORDS.keys()) == []


def test_every_record_is_described():
    assert [name for name, record in RECORDS.items() if not record.description] == []


def test_only_a_tie_has_two_integers():
    built = chain(tensor(), ("QUANTIZE", tensor("int8", 0.5, 3)))
    assert ends(answer(built, [0.24, 0.25, 0.26, 1e9])) == [(3, 3), (3, 4), (4, 4), (127, 127)]


@given(scale=st.floats(0.3, 3), zero_point=st.integers(-20, 20), factor=st.integers(3, 100))
def test_a_product_must_be_rounded_and_not_truncated(scale, zero_point, factor):
    x, y = np.arange(-128, 128), tensor("int8", 0.1, constant=factor)
    built = chain(tensor("int8", 0.1), ("MUL", tensor("int8", scale, zero_point), y))
    position = np.clip(x * factor * 0.01 / scale + zero_point, -128, 127)
    right = answer(built, x)
    assert not outside(np.rint(position).astype(np.int8), right).any()
    # A first rounding to a quarter step may move a value by an eighth.
    assert outside(np.floor(position).astype(np.int8), right)[position % 1 > 0.63].all()


def test_a_floor_accepts_both_sides_only_near_a_whole_number():
    steps = ("EXP", tensor()), ("MUL", tensor(), tensor(constant=1e5)), ("FLOOR", tensor())
    right = answer(chain(tensor(), *steps), np.log([1.5, 1.500005]))
    assert ends(right) == [(149999, 150000), (150000, 150000)]


def test_a_comparison_follows_the_rounding_of_its_operand():
    half, two = tensor("int8", 0.5, constant=1), tensor("int8", 1, constant=2)
    steps = ("MUL", tensor("int8", 1), half), ("GREATER", tensor("bool"), two)
    right = answer(chain(tensor("int8", 1), *steps), [4, 5, 6])
    assert ends(right) == [(False, False), (False, True), (True, True)]


def test_a_tensor_less_itself_is_zero():
    root = tensor()
    built = chain(tensor(), ("SQRT", root), ("SUB", tensor(), root))
    assert ends(answer(built, [2])) == [(0, 0)]


def test_an_uncertain_index_picks_from_both_places():
    x, root, index, y = tensor(), tensor(), tensor("int32"), tensor()
    operators = [
        operator("SQRT", [x], [root]),
        operator("CAST", [root], [index]),
        operator("GATHER", [tensor(constant=[10, 20, 30, 40]), index], [y]),
    ]
    assert ends(answer(model(graph([x], operators, [y])), [4, 5])) == [(20, 30), (30, 30)]


def test_a_shape_must_be_certain():
    steps = ("SQRT", tensor()), ("CAST", tensor("int32")), ("FILL", tensor(), tensor(constant=1))
    assert answer(chain(tensor(), *steps), [5]).ideal.shape == (2,)
    with pytest.raises(NoMeaning, match=r"FILL: a shape.* rounded"):
        answer(chain(tensor(), *steps), [4])


def adding(amount):
    return chain(tensor(), ("ADD", tensor(), tensor(constant=amount))).main


def root_below_two():
    return chain(tensor(), ("SQRT", tensor()), ("LESS", tensor("bool"), tensor(constant=2))).main


def test_an_uncertain_condition_takes_both_branches():
    test, y = root_below_two(), tensor()
    branch = operator(
        "IF", [*test.outputs, *test.inputs], [y], thenSubgraphIndex=1, elseSubgraphIndex=2
    )
    built = model(graph(test.inputs, [*test.operators, branch], [y]), adding(10), adding(20))
    assert [ends(answer(built, [x])) for x in (3, 4, 5)] == [[(13, 13)], [(14, 24)], [(25, 25)]]


def test_a_loop_may_end_at_any_uncertain_test():
    x, y = tensor(), tensor()
    loop = operator("WHILE", [x], [y], condSubgraphIndex=1, bodySubgraphIndex=2)
    built = model(graph([x], [loop], [y]), root_below_two(), adding(1))
    assert ends(answer(built, [0.5])) == [(4.5, 4.5)]
    assert ends(answer(built, [0])) == [(4, 5)]


def test_a_variable_lasts_across_invocations():
    def handle():
        made = tensor("resource")
        return made, operator("VAR_HANDLE", [], [made], container=b"", sharedName=b"v")

    (inner, find_inner), (outer, find_outer) = handle(), handle()
    start = [find_inner, operator("ASSIGN_VARIABLE", [inner, tensor(constant=100)], [])]
    x, old, new = tensor(), tensor(), tensor()
    operators = [
        operator("CALL_ONCE", [], [], initSubgraphIndex=1),
        find_outer,
        operator("READ_VARIABLE", [outer], [old]),
        operator("ADD", [old, x], [new]),
        operator("ASSIGN_VARIABLE", [outer, new], []),
    ]
    built = model(graph([x], operators, [new]), graph([], start, []))
    runs = evaluate_tensors(built, [{x.name: np.float32(1)}, {x.name: np.float32(2)}])
    assert [(run[old.index].ideal, run[new.index].ideal) for run in runs] == [
        (100, 101),
        (101, 103),
    ]


@given(values=st.lists(st.floats(-1000, 1000, width=32), min_size=1, max_size=8))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_float16_arithmetic_holds_both_precisions(values):
    built = chain(tensor(), ("SQUARE", tensor()), ("ADD", tensor(), tensor(constant=0.1)))
    right = answer(built, values, arithmetic="float16")
    for dtype in (np.float16, np.float32):
        got = np.asarray(values, dtype) ** 2 + dtype(0.1)
        assert not outside(got.astype(np.float32), right).any()


def test_in_float16_only_what_an_overflowed_operand_touches_is_open():
    built = chain(tensor(), ("MUL", tensor(), tensor(constant=0)))
    right = answer(built, [1e30, 2], arithmetic="float16")
    assert outside(np.float32([-1, -1]), right).tolist() == [False, True]
    assert outside(np.float32([-1, -1]), answer(built, [1e30, 2])).all()


@pytest.mark.parametrize("step", [("BITCAST", tensor("int32")), ("QUANTIZE", tensor("int8", 4e-6))])
def test_float16_holds_neither_the_bits_of_a_float_nor_a_tiny_scale(step):
    answer(chain(tensor(), step), [0.5])
    with pytest.raises(NoMeaning):
        answer(chain(tensor(), step), [0.5], arithmetic="float16")


@given(weight=st.floats(-1, 1), x=st.floats(-3, 3, width=32))
def test_the_original_graph_lies_within_what_was_quantized(weight, x):
    stored = tensor("int8", 1 / 127, constant=round(weight * 127))
    steps = (
        ("QUANTIZE", tensor("int8", 0.01)),  # saturates past 1.27
        ("MUL", tensor("int8", 0.02), stored),
        ("DEQUANTIZE", tensor()),
    )
    right = answer(
        chain(tensor(), *steps), [x], by=partial(evaluate_against_graph, graph=GraphFacts())
    )
    assert not outside(np.float32([weight * x]), right).any()
    assert outside(np.float32([weight * x + np.copysign(0.1, weight * x)]), right).all()


def test_a_scaled_random_tensor_is_judged_by_its_moments():
    steps = ("RANDOM_UNIFORM", tensor()), ("MUL", tensor(), tensor(constant=4))
    right = answer(chain(tensor("int32"), *steps), [1000])
    sample = np.random.default_rng(1).random(1000, np.float32)
    assert not outside(4 * sample, right).any()
    assert wrong_moment(4 * sample, right) is None
    assert wrong_moment(3 * sample, right)[0] == "mean"


def test_what_has_no_meaning_says_why():
    x, y = tensor(), tensor()
    for op, reason in (
        (replace(operator("ABS", [x], [y]), custom=True), "ABS is a custom operator"),
        (operator("DELEGATE", [x], [y]), "without a record"),
        (operator("ADD", [x, x], [y], fusedActivationFunction=5), "fused activation 5"),
        (operator("ADD", [x, tensor(constant=[1, 2, 3])], [y]), "do not fit"),
        (operator("GATHER", [x, tensor("int32", constant=2)], [y]), "outside an axis of 2"),
    ):
        with pytest.raises(NoMeaning, match=reason):
            evaluate(model(graph([x], [op], [y])), [{x.name: np.ones(2, np.float32)}])
