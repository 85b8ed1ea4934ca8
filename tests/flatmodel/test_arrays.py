import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgrid.flatmodel.arrays import DTYPES, dtype_name, from_bytes, numpy_dtype, strings, to_bytes

shapes = st.lists(st.integers(0, 3), max_size=3).map(tuple)


@given(st.sampled_from([d for d in DTYPES if d != "string"]), shapes, st.data())
def test_every_bit_survives(dtype, shape, data):
    size = math.prod(shape) * numpy_dtype(dtype).itemsize
    raw = data.draw(st.binary(min_size=size, max_size=size))
    array = from_bytes(raw, dtype, shape)
    assert (dtype_name(array), array.shape, to_bytes(array)) == (dtype, shape, raw)


@given(st.lists(st.binary(max_size=5), max_size=4))
def test_strings_survive(items):
    shape = (len(items),)
    assert from_bytes(to_bytes(strings(items, shape)), "string", shape).tolist() == items


def test_strings_use_tflites_buffer():
    assert to_bytes(strings([b"ab"], ())).hex() == "01000000" + "0c000000" + "0e000000" + "6162"


@pytest.mark.parametrize(
    ("data", "dtype", "shape"),
    [(b"123", "float32", (1,)), (b"1234", "int8", (-2, -2)), (bytes(12), "string", (1,))],
)
def test_bytes_that_do_not_fit_are_refused(data, dtype, shape):
    with pytest.raises(ValueError, match="do not hold"):
        from_bytes(data, dtype, shape)
