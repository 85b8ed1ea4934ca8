"""The two cases that hold a user's whole model."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from opgrid.flatmodel.arrays import DTYPES, Array, Feed, float_info, is_inexact
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import add_outputs
from opgrid.flatmodel.model import Model, Tensor, read_model
from opgrid.generators.reference import run_reference_or_optimized
from opgrid.generators.source import Draft
from opgrid.runners.support.accuracy import shipped_accuracy
from opgrid.semantics.comparison.difference import distance
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.semantics.evaluation.variants import variant_outputs

_ANY_ERROR = 1e300
_MARGIN = 3  # a few variants do not show how far the next may go
_LEAST_STEPS, _LEAST_ULPS = 3, 64


def opened_draft(
    flatbuffer: bytes, feeds: Sequence[Feed], watched: Mapping[str, Tensor], allowed: float | None
) -> Draft:
    """Each layer is an output too, so that a run can judge it on the back end's own operands."""
    own, root = set(read_model(flatbuffer).outputs), unpack_model(flatbuffer)
    shown = {name: t.index for name, t in watched.items() if name not in own and t.dtype in DTYPES}
    add_outputs(root, shown)
    model = read_model(flatbuffer := pack_model(root))
    tolerances = {
        name: _in_real_units(tensor, allowed if name in own else None)
        for name, tensor in model.outputs.items()
    }
    return Draft(flatbuffer, model, feeds, tolerances=tolerances)


def unchanged_draft(flatbuffer: bytes, feeds: Sequence[Feed], allowed: float | None) -> Draft:
    """Here layers may be fused. Without `allowed`, it raises NoMeaning if an operator has none."""
    model = read_model(flatbuffer)
    if allowed is not None:
        tolerances = {name: _in_real_units(y, allowed) for name, y in model.outputs.items()}
        return Draft(flatbuffer, model, feeds, tolerances=tolerances)
    losses = shipped_accuracy(["litert-builtin", "litert-xnnpack"]).at
    variants = list(variant_outputs(model, feeds, losses))
    wanted = run_reference_or_optimized(flatbuffer, model, feeds, traced=False).outputs

    def tolerance(name: str) -> Tolerance:
        pairs = (pair for variant in variants for pair in zip(variant, wanted, strict=True))
        spread = max(_largest(distance(got[name], want[name])) for got, want in pairs)
        size = max(_largest(want[name]) for want in wanted)
        return _around_variants(model, model.outputs[name], _MARGIN * spread, size)

    return Draft(flatbuffer, model, feeds, tolerances={n: tolerance(n) for n in model.outputs})


def _largest(x: Array) -> float:
    sizes = np.abs(x.astype(complex)) if x.dtype.kind != "O" else np.zeros(1)
    return float(sizes[np.isfinite(sizes)].max(initial=0))


def _around_variants(model: Model, output: Tensor, spread: float, size: float) -> Tolerance:
    if output.lattice:
        return Tolerance(steps=max(spread, _LEAST_STEPS), units=Units.of(output.lattice))
    if not is_inexact(output.dtype):
        return Tolerance(steps=spread)
    eps = float(float_info(output.dtype).eps)
    if not model.is_quantized:  # in epsilons, so that it grows under the profile fp16
        return Tolerance(magnitude=max(spread / eps, _LEAST_ULPS * size))
    step = Units.of(model.output_lattice(output)).scale
    return Tolerance(floor=max(spread, _LEAST_STEPS * step), magnitude=_LEAST_ULPS * size)


def _in_real_units(tensor: Tensor, given: float | None) -> Tolerance:
    allowed = _ANY_ERROR if given is None else given
    if tensor.lattice:
        units = Units.of(tensor.lattice)
        return Tolerance(steps=math.floor(min(allowed / units.scale, 1 << 32)), units=units)
    return Tolerance(floor=allowed) if is_inexact(tensor.dtype) else Tolerance(steps=allowed)
