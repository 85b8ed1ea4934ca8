"""A runtime that does what the model and the specs say is not blamed."""

import numpy as np
import pytest

from helpers import make, make_case
from opgrid.semantics.compare import compare

ONE = np.float32(1)


def passes(case, function):
    """Whether the function of the inputs meets TensorFlow's answer, as a runtime must."""
    (invocation,) = case.invocations
    expected = invocation.outputs["y"]
    right = expected.value if expected.tensorflow is None else expected.tensorflow
    with np.errstate(all="ignore"):
        return compare(function(**invocation.inputs), right, expected.bound) is None


@pytest.mark.parametrize(
    ("name", "lowered", "fused"),
    [
        ("softplus", lambda x: np.log(ONE + np.exp(x)), lambda x: np.logaddexp(x, 0)),
        ("log_sigmoid", lambda x: -np.log(ONE + np.exp(-x)), lambda x: -np.logaddexp(-x, 0)),
        ("expm1", lambda x: np.nextafter(np.exp(x), np.inf) - ONE, lambda x: np.expm1(x)),
        ("log1p", lambda x: np.log(ONE + x), lambda x: np.log1p(x)),
    ],
)
def test_a_poor_lowering_is_only_the_converters_fault(name, lowered, fused):
    case = make_case(f"{name}/float/edges/shape=67")
    assert case.record.outcome == "disputed"
    assert passes(case, lowered)
    assert passes(case, fused)
    assert not passes(case, lambda x: np.zeros_like(x))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint32", "int64"])
def test_any_uniform_bits_pass(dtype):
    point = f"algorithm=PHILOX,dtype={dtype},shape=4x16,words=2"
    case = make_case(f"stablehlo_rng_bit_generator/float/edges/{point}")
    assert case.record.outcome == "ok"
    bits, after = (case.invocations[0].outputs[name] for name in ("bits", "after"))
    info = np.iinfo(dtype)
    drawn = np.random.default_rng(0).integers(info.min, info.max, (4, 16), dtype)
    assert compare(drawn, bits.value, bits.bound) is None
    assert compare(0 * drawn, bits.value, bits.bound) is not None
    assert compare(np.arange(2, dtype="uint64"), after.value, after.bound) is None


@pytest.mark.parametrize(
    "pattern", ["padv2/float/*/fill=-inf,*", "is_inf/float/*=67", "lgamma/float/nonfinite/*=67"]
)
def test_infinite_constants_are_kept(pattern):
    for packed in make(pattern).values():
        said = packed.record.message + packed.record.log
        assert not any(t in said for t in ("got nan", "wanted -inf", "True")), packed.record.id


@pytest.mark.parametrize(
    "case_id",
    [
        "depthwiseconv/int8_io/random/filter=runtime,shape=1x5x6x3",
        "einsum/int8_io/random/equation=ij_j_i",
        "conv/16x8/random/filter=runtime,shape=1x5x6x3",
    ],
)
def test_weights_that_the_spec_forbids_do_not_ship(case_id):
    record = make(case_id)[case_id].record
    assert (record.outcome, record.shipped) == ("converter_error", False)
