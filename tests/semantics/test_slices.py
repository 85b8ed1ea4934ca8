"""Huge elementwise work gives the same intervals in slices as in one piece."""

import numpy as np
import pytest

from helpers import make
from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.direct.builder import Builder
from opgrid.generators.direct.quantization import Quantized
from opgrid.semantics import slices
from opgrid.semantics.comparison.accepted import accepted
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.semantics.operators import RECORDS
from opgrid.suite.modes import Mode

ELEMENTWISE = sorted(name for name, each in RECORDS.items() if each.elementwise or each.broadcasts)


@pytest.mark.slow
@pytest.mark.parametrize("builtin", ELEMENTWISE)
def test_each_record_that_says_so_is_elementwise(builtin, monkeypatch):
    cases = make(f"witness_{builtin.lower()}/*").values()
    cases = [each.unpacked() for each in cases if each.info.shipped]
    monkeypatch.setattr(slices, "SLICE", 13)
    compared = 0
    for case in cases:
        model, feed = read_model(case.model), case.invocations[0].inputs
        if slices.is_sliced(model, feed) and max(x.size for x in feed.values()) < 300:
            ((name, got),) = slices.accepted_in_slices(model, feed).items()
            whole = accepted(evaluate(model, [feed])[0][name], model.outputs[name].dtype)
            for end in ("ideal", "low", "high"):
                np.testing.assert_array_equal(getattr(got, end), getattr(whole, end), strict=True)
            assert np.any(got.or_nan) == np.any(whole.or_nan)
            compared += 1
    assert compared


@pytest.mark.parametrize(
    "build",
    [
        lambda b, x: b.op("SOFTMAX", x, beta=1.0),
        lambda b, x: b.op("ADD", x, b.constant("row", (5,))),
        lambda b, x: b.op("QUANTIZE", x, to=Quantized("int8", [0.5, 1, 2, 4], [0] * 4, axis=0)),
        lambda b, x: (b.op("ABS", x), b.op("NEG", x)),
        lambda b, x: [x, b.op("ABS", b.input("y", (2,)))][1],
        lambda b, x: [b.input("unread", (3, 1, 1)), b.op("ABS", x)][1],
    ],
)
def test_other_models_are_evaluated_whole(build, monkeypatch):
    monkeypatch.setattr(slices, "SLICE", 13)
    b = Builder(0, "", Mode.FLOAT)
    model = read_model(write_model(b._model(build(b, b.input("x", (4, 5))))))
    assert not slices.is_sliced(model, {n: np.ones(t.shape) for n, t in model.inputs.items()})
