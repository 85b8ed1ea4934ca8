"""Records of elementwise, moving and lookup builtins, held against LiteRT's reference kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from one_operator import REFERENCE, Operand, build, result

from opgrid.flatmodel.arrays import strings

FLOATS = arrays(np.float32, 9, elements=st.floats(-50, 50, width=32))
BLOCK = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


def assert_kernel_agrees(name, operands, dtype="float32", table="", version=1, **options):
    built = build(name, list(map(Operand, operands)), [result(dtype)], table, version, **options)
    built.check([REFERENCE])


@pytest.mark.parametrize(
    "name",
    [
        "ABS",
        "CEIL",
        "COS",
        "ELU",
        "EXP",
        "GELU",
        "HARD_SWISH",
        "LOG",
        "RELU6",
        "ROUND",
        "SIN",
        "SQRT",
        "SQUARE",
        "TANH",
    ],
)
@settings(max_examples=5)
@given(x=FLOATS)
def test_functions(name, x):
    assert_kernel_agrees(name, [x])


def test_logistic():
    """Below -9 the reference kernel returns e^x, which is up to 1,000 ULP too large."""
    assert_kernel_agrees("LOGISTIC", [np.linspace(-9, 50, 99, dtype=np.float32)])


@pytest.mark.parametrize("name", ["ADD", "ATAN2", "MAXIMUM", "MUL", "SQUARED_DIFFERENCE", "SUB"])
@settings(max_examples=5)
@given(x=FLOATS, y=FLOATS)
def test_arithmetic(name, x, y):
    assert_kernel_agrees(name, [x, y])


@given(
    bounds=arrays(np.int32, (2, 3), elements=st.integers(-6, 6)),
    strides=arrays(np.int32, 3, elements=st.sampled_from([-2, -1, 1, 3])),
    masks=st.tuples(st.integers(0, 7), st.integers(0, 7)),
)
def test_strided_slice(bounds, strides, masks):
    options = {"table": "StridedSliceOptions", "beginMask": masks[0], "endMask": masks[1]}
    assert_kernel_agrees("STRIDED_SLICE", [BLOCK, *bounds, strides], **options)


@pytest.mark.parametrize(("axis", "shared"), [(0, 0), (1, 0), (1, 1), (-1, 1), (2, -1)])
def test_gather(axis, shared):
    indices = np.int32([[0, 2], [1, 1], [2, 0]])
    options = {"table": "GatherOptions", "axis": axis, "batchDims": shared}
    assert_kernel_agrees("GATHER", [BLOCK, indices], **options)


@pytest.mark.parametrize("row_bytes", [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300])
def test_lsh_projection_hashes_rows_of_any_length(row_bytes):
    rng = np.random.default_rng(row_bytes)
    seeds, rows = rng.random((2, 16), np.float32), rng.integers(0, 256, (3, row_bytes), np.uint8)
    assert_kernel_agrees("LSH_PROJECTION", [seeds, rows], "int32", "LSHProjectionOptions", type=1)


@given(size=st.integers(1, 4), skip=st.integers(0, 2), shorter_too=st.booleans())
def test_skip_gram(size, skip, shorter_too):
    options = {"ngramSize": size, "maxSkipSize": skip, "includeAllNgrams": shorter_too}
    sentence = strings(["a bb  c\td e"], [1])
    assert_kernel_agrees("SKIP_GRAM", [sentence], object, "SkipGramOptions", **options)
