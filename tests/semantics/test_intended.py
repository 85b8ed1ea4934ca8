"""What LiteRT's own tests and source intend, where TensorFlow's operator does something else."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from one_operator import OPTIMIZED, REFERENCE, Operand, build, constant, result

from opgrid.semantics.arithmetic.interval import Misfit
from opgrid.semantics.comparison.accepted import outside

LARGEST = np.finfo(np.float32).max
BLOCK = Operand(np.arange(24, dtype=np.float32).reshape(3, 2, 4))
RELU = schema.ActivationFunctionType.RELU


def accepts(meant, values):
    return [not outside(np.float32(each), meant).any() for each in values]


@pytest.mark.parametrize(("name", "sign"), [("REDUCE_MAX", -1), ("REDUCE_MIN", 1)])
def test_only_an_empty_axis_may_give_the_largest_finite_float(name, sign):
    def extreme(values):
        return build(
            name, [Operand(np.float32(values)), constant([0])], [result()], "ReducerOptions"
        )

    answers = sign * np.float32([np.inf, LARGEST, np.nextafter(LARGEST, 0), 0, -np.inf, np.nan])
    assert accepts(extreme([]).check([REFERENCE, OPTIMIZED]), answers) == [True] * 2 + [False] * 4
    assert accepts(extreme([sign * np.inf]).meaning()[0]["y0"], answers) == [True] + [False] * 5


def test_soft_suppression_drops_what_overlaps_too_much_and_scales_the_rest():
    # The second box overlaps the first by 3/4, and the third by 1/4.
    boxes = Operand(np.float32([[0, 0, 1, 4], [0, 0, 1, 3], [0, 3, 1, 4]]))
    limits = [constant(each, "float32") for each in (0.5, 0, 0.5)]  # overlap, score and sigma
    operands = [boxes, Operand(np.float32([0.9, 0.8, 0.7])), constant(3), *limits]
    built = build("NON_MAX_SUPPRESSION_V5", operands, [result("int32"), result(), result("int32")])
    indices = built.check([REFERENCE])
    assert indices.low.tolist() == indices.high.tolist() == [0, 2, 0]
    scores = built.meaning()[0]["y1"].ideal
    np.testing.assert_allclose(scores, [0.9, 0.7 * np.exp(-1 / 16), 0], rtol=1e-6)


def segment_sum(ids):
    return build("SEGMENT_SUM", [BLOCK, constant(ids)], [result()])


def reverse(axes):
    return build("REVERSE_V2", [BLOCK, constant(axes)], [result()])


def rfft2d(lengths):
    return build("RFFT2D", [BLOCK, constant(lengths)], [result("complex64")])


def fake_quant(narrow):
    options = {"min": 0, "max": 255, "numBits": 8, "narrowRange": narrow}
    return build("FAKE_QUANT", [BLOCK], [result()], "FakeQuantOptions", 2, **options)


def concatenation(activation):
    options = {"fusedActivationFunction": activation}
    return build("CONCATENATION", [BLOCK, BLOCK], [result()], "ConcatenationOptions", **options)


@pytest.mark.parametrize(
    ("model", "legal", "illegal", "reason"),
    [
        (segment_sum, [0, 1, 1], [0, 2, 2], "rise by at most 1"),
        (segment_sum, [0, 0, 0], [1, 1, 2], "start at 0"),
        (segment_sum, [0, 1, 2], [0, 1, 0], "rise by at most 1"),
        (reverse, [-1, 1], [0, -1], "neighbours"),
        (rfft2d, [2, 4], [2, 6], "powers of two"),
        (rfft2d, [1, 8], [3, 4], "powers of two"),
        (fake_quant, False, True, "narrow range"),
        (concatenation, 0, RELU, "fused activation"),
    ],
)
def test_no_answer_is_demanded_of_what_the_kernel_refuses_on_purpose(model, legal, illegal, reason):
    model(legal).check([REFERENCE])
    with pytest.raises(RuntimeError):
        model(illegal).run(REFERENCE)
    with pytest.raises(Misfit, match=reason):
        model(illegal).meaning()
