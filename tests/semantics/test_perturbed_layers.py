"""A meaning's interval holds the result of any operands within the operands' intervals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_operator import Operand, build, constant, result

from opgrid.semantics.arithmetic.interval import SINGLE, Interval
from opgrid.semantics.comparison.accepted import accepted, outside
from opgrid.semantics.evaluation.evaluate import Evaluator
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import Node

IMAGE, ROWS, ONE = (1, 4, 5, 2), (3, 6), {"strideH": 1, "strideW": 2}
POOL = ("Pool2DOptions", ONE | {"filterHeight": 2, "filterWidth": 3})
RESPONSE = {"radius": 1, "bias": 1.0, "alpha": 0.5, "beta": 0.75}
SEGMENTS = [ROWS, [2, 0, 2], [3]]
# A tuple is the shape of an uncertain operand, and a list is a constant.
OPERATORS = {
    "CONV_2D": ([IMAGE, (3, 2, 2, 2), (3,)], "Conv2DOptions", ONE),
    "DEPTHWISE_CONV_2D": ([IMAGE, (1, 2, 2, 4), (4,)], "DepthwiseConv2DOptions", ONE),
    "TRANSPOSE_CONV": ([[1, 4, 9, 3], (3, 2, 2, 2), IMAGE], "TransposeConvOptions", ONE),
    "BATCH_MATMUL": ([ROWS, (2, 6, 2)], "", {}),
    "AVERAGE_POOL_2D": ([IMAGE], *POOL),
    "MAX_POOL_2D": ([IMAGE], *POOL),
    "L2_POOL_2D": ([IMAGE], *POOL),
    **dict.fromkeys(
        ["MEAN", "REDUCE_PROD", "REDUCE_MIN", "CUMSUM", "ARG_MAX", "ARG_MIN"], ([ROWS, [1]], "", {})
    ),
    **{f"UNSORTED_SEGMENT_{name}": (SEGMENTS, "", {}) for name in ("SUM", "PROD", "MAX")},
    "TOPK_V2": ([ROWS, [4]], "", {}),
    "SOFTMAX": ([ROWS], "SoftmaxOptions", {"beta": 2.0}),
    "LOG_SOFTMAX": ([ROWS], "", {}),
    "L2_NORMALIZATION": ([ROWS], "", {}),
    "LOCAL_RESPONSE_NORMALIZATION": ([IMAGE], "LocalResponseNormalizationOptions", RESPONSE),
    "RESIZE_BILINEAR": ([IMAGE, [7, 3]], "", {}),
    "RFFT2D": ([ROWS, [4, 4]], "", {}),
    "NON_MAX_SUPPRESSION_V5": ([(6, 4), (6,), [4], (), (), ()], "", {}),
    "RNN": ([ROWS, (2, 6), (2, 2), (2,), (3, 2)], "RNNOptions", {"fusedActivationFunction": 4}),
}
SPECIAL = [0, 1e-40, 3e38, -3e38, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("name", OPERATORS)
@settings(max_examples=6)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-6, 0.05, 2]), st.booleans())
def test_intervals_hold_the_results_of_perturbed_operands(name, seed, radius, special):
    rng, (shapes, table, options) = np.random.default_rng(seed), OPERATORS[name]
    operands = [
        Operand(np.zeros(each, np.float32)) if isinstance(each, tuple) else constant(each)
        for each in shapes
    ]
    operator = build(name, operands, [result()], table, **options).model.main.operators[0]
    node = Node(operator, SINGLE, Evaluator(None))

    def interval(x):
        if x.kind == "constant":
            return Interval.exact(x.value)
        shape = x.value.shape
        ideal = rng.normal(size=shape) if shape else rng.uniform(0.1, 0.5, shape)
        if special and shape:
            ideal.flat[rng.integers(ideal.size)] = rng.choice(SPECIAL)
        below, above = rng.uniform(0, radius if shape else min(radius, 0.05), (2, *shape))
        return Interval(*map(np.asarray, (ideal, ideal - below, ideal + above)))

    def point(x):
        return Interval.exact(np.choose(rng.integers(3, size=x.shape), [x.low, x.ideal, x.high]))

    def meant(given):
        results = RECORDS[name].meaning(node, *given)
        return [results] if isinstance(results, Interval) else results

    intervals = list(map(interval, operands))
    with np.errstate(all="ignore"):
        wide = [accepted(x, x.ideal.dtype.name) for x in meant(intervals)]
        for _ in range(3):
            for got, right in zip(meant(list(map(point, intervals))), wide, strict=True):
                wrong = outside(got.ideal, right)
                assert not wrong.any(), (got.ideal[wrong], right.low[wrong], right.high[wrong])
