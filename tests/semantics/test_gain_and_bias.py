"""The errors of a long sum may not lean one way, yet every correct method passes."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from one_operator import KERNELS, Operand, build, result

from opgrid.search.repro.runtime import data_of, script
from opgrid.semantics.arithmetic.interval import Interval, hull
from opgrid.semantics.arithmetic.sums import divided, sum_of, sum_of_products
from opgrid.semantics.comparison.accepted import accepted, leanings
from opgrid.semantics.comparison.compare import compare
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome

DATA = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "gated": lambda rng, shape: rng.standard_normal(shape) * rng.standard_normal(shape),
    "outliers": lambda rng, shape: (
        rng.standard_normal(shape) * np.where(np.arange(shape[1]) % 144, 1, 8)
    ),
    "uneven rows": lambda rng, shape: rng.standard_normal(shape) * rng.uniform(0, 1, (shape[0], 1)),
}
AWKWARD_DATA = {
    "saturated": lambda rng, shape: np.clip(rng.normal(3, 6, shape), 0, 5.9),
    "clustered": lambda rng, shape: rng.uniform(1000, 1001, shape),
    "on a grid": lambda rng, shape: np.clip(np.rint(rng.normal(0, 45, shape)), -128, 127) / 64,
    "mostly tiny": lambda rng, shape: np.exp(rng.normal(0, 4, shape)),
    "equal rows": lambda rng, shape: np.tile(rng.standard_normal(shape[1]), (shape[0], 1)),
}


def dense(rng, data, rows, depth, units, least=-7, activation=0):
    """A dynamic-range layer with int4 values for weights, and a scale for each channel."""
    x = np.float32((DATA | AWKWARD_DATA)[data](rng, (rows, depth)))
    stored = np.int8(np.clip(np.rint(rng.normal(0, 2.5, (units, depth))), least, 7))
    scale = np.float32(rng.uniform(0.01, 0.03, units))
    operands = [Operand(x), Operand(stored, "constant", scale), None]
    built = build(
        "FULLY_CONNECTED",
        operands,
        [result(shape=(rows, units))],
        "FullyConnectedOptions",
        version=12,
        fusedActivationFunction=activation,
    )
    return built, x, stored * np.float64(scale)[:, None]


def roundings(x):
    """The data as each correct kernel sees it. The budget names neither blocks nor 127.3 steps."""
    yield x
    for group in (x.size, x.shape[1], 32):
        part = x.reshape(-1, group)
        low, high = part.min(1, keepdims=True, initial=0), part.max(1, keepdims=True, initial=0)
        for steps in (127, 127.3, 127.5):
            step = np.fmax(np.maximum(high, -low) / np.float32(steps), 1e-30)
            yield (np.clip(np.rint(part / step), -128, 127) * step).reshape(x.shape)
        step = np.fmax((high - low) / np.float32(255), 1e-30)
        zero = np.rint(-low / step)
        yield ((np.clip(np.floor(part / step + 0.5) + zero, 0, 255) - zero) * step).reshape(x.shape)


def float_sums(x, w):
    """In order, backwards, with FMA, and as BLAS does."""
    products = x[:, None] * w
    yield np.cumsum(products, -1)[..., -1]
    yield np.cumsum(products[..., ::-1], -1)[..., -1]
    fused = np.zeros(products.shape[:2], np.float32)
    for k in range(x.shape[1]):
        fused = np.float32(fused + np.outer(np.float64(x[:, k]), w[:, k]))
    yield fused
    yield x @ w.T


def float_layer(x, w):
    exact = (Interval.exact(np.float64(each)) for each in (x, w))
    return sum_of_products(lambda a, b: a @ b.T, *exact, x.shape[1])


def used(got, right):
    return max((abs(value) / limit for _, value, limit in leanings(got, right)), default=0)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("shape", [(1, 576, 576), (1, 1536, 576), (4, 576, 192), (32, 576, 576)])
def test_a_gain_of_two_percent_fails_a_hybrid_layer(data, shape):
    built, *_ = dense(np.random.default_rng(0), data, *shape)
    right = built.meaning()[0]["y0"]
    for kernels in KERNELS:
        got = built.run(kernels)[0]["y0"]
        assert compare(got, right) is None
        assert compare(got * np.float32(1.02), right)
        assert compare(got * np.float32(0.98), right)


@pytest.mark.parametrize("data", DATA | AWKWARD_DATA)
@pytest.mark.parametrize(("least", "activation"), [(-7, 0), (0, 0), (-7, 1)])
def test_every_way_to_round_the_data_passes(data, least, activation):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        built, x, w = dense(rng, data, (1, 16)[seed % 2], 576, 128, least, activation)
        right = built.meaning()[0]["y0"]
        for rounded in roundings(x):
            got = np.float32(rounded @ w.T)
            assert compare(np.maximum(got, 0) if activation else got, right) is None


def test_a_hybrid_bias_under_the_typical_error_fails():
    built, *_ = dense(np.random.default_rng(0), "normal", 4, 576, 576)
    right, got = built.meaning()[0]["y0"], built.run(KERNELS[0])[0]["y0"]
    assert compare(got + right.typical / 8, right).check == "bias"
    assert compare(got * np.float32(1.005), right).check == "gain"


@pytest.mark.parametrize("data", DATA | AWKWARD_DATA)
@pytest.mark.parametrize("least", [-1, 0])
def test_every_order_of_a_float_sum_passes(data, least):
    rng = np.random.default_rng(0)
    x = np.float32((DATA | AWKWARD_DATA)[data](rng, (16, 576)))
    w = np.float32(rng.uniform(least, 1, (128, 576)))
    right = accepted(float_layer(x, w), "float32")
    assert right.leaning
    assert all(compare(got, right) is None for got in float_sums(x, w))


@pytest.fixture
def layer():
    rng = np.random.default_rng(0)
    x, w = (np.float32(rng.standard_normal((rows, 576))) for rows in (16, 128))
    return float_layer(x, w), x @ w.T


def test_a_float_gain_or_bias_under_the_typical_error_fails(layer):
    right, got = accepted(layer[0], "float32"), layer[1]
    assert compare(got * np.float32(1 + 2e-5), right).check == "gain"
    assert compare(got - right.typical / 4, right).check == "bias"


def test_a_mean_is_checked_too():
    x = np.random.default_rng(0).uniform(0, 1, (1024, 576)).astype(np.float32)
    total = sum_of(lambda v: v.sum(1), Interval.exact(np.float64(x)), 575)
    right, got = accepted(divided(total, 576), "float32"), x.mean(1)
    assert compare(got, right) is None
    assert compare(got + right.typical / 2, right).check == "gain"


def test_a_widened_sum_may_lean_by_that_much_and_no_more(layer):
    x, got = layer
    wide = replace(x.off_by(0.01), typical=x.typical + 0.05 * np.abs(x.ideal))
    right = accepted(wide, "float32")
    assert compare(got * np.float32(1.0099), right) is None
    assert used(got * np.float32(1.02), right) > 1
    assert accepted(hull(x, wide), "float32").leaning is None


@pytest.mark.parametrize(("gain", "bias", "status"), [(0, 0, 0), (2e-5, 0, 1), (0, 0.25, 1)])
def test_a_repro_script_fails_where_a_run_does(layer, tmp_path, gain, bias, status):
    right, got = accepted(layer[0], "float32"), layer[1]
    info = CaseInfo("toy/float/random/n=1", Outcome.OK, layout=b"[]")
    answer = got * np.float32(1 + gain) + right.typical * np.float32(bias)
    case = Case(info, b"", (Invocation({"x": answer}, {"y": Expected(got, right)}),))
    (tmp_path / "data.npz").write_bytes(data_of(case, {"gain"}))
    (path := tmp_path / "repro.py").write_bytes(script("", "", {}, "run = lambda i: {'y': i['x']}"))
    ran = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert (ran.returncode, "the errors have a bias" in ran.stdout) == (status, True)
