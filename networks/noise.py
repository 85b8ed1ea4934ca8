"""Hold a quantized model against its float original, tensor by tensor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Array, Feed, is_inexact, widen
from opgrid.flatmodel.model import Model, Tensor, as_tensor_holds, read_model
from opgrid.generators.reference import run_reference_or_optimized
from opgrid.semantics.evaluation.scale_faults import scale_faults
from opgrid.semantics.evaluation.well_scaled import without_huge_values
from .parts import layers_in, name_of


@dataclass(frozen=True)
class NoisyLayer:
    number: int
    operator: str
    tensor: str
    decibels: float  # the signal-to-noise ratio of its output
    drop: float  # from that of its noisiest operand


@dataclass(frozen=True)
class Noise:
    layers: Sequence[NoisyLayer]
    unmatched: int  # layers for which the float model has no tensor
    cosines: dict[str, float]  # by output
    faults: Sequence[str]  # of scales, the likeliest culprit first


def noise_of(quantized: bytes, original: bytes, feeds: Sequence[Feed]) -> Noise:
    """`feeds` are the float model's. Tensors are matched by name."""
    model, in_float = read_model(quantized), read_model(original)
    if (
        model.inputs.keys() ^ in_float.inputs.keys()
        or model.outputs.keys() ^ in_float.outputs.keys()
    ):
        raise InputError("the two models have other inputs or outputs")
    held = [{n: as_tensor_holds(f[n], t) for n, t in model.inputs.items()} for f in feeds]
    got, right = _real_values(quantized, model, held), _real_values(original, in_float, feeds)
    by_name = {tensor.name: values for tensor, values in right.items()}
    wanted = {t: by_name[name] for t in got if (name := _namesake(t.name, by_name))}
    for ports, theirs in ((model.inputs, in_float.inputs), (model.outputs, in_float.outputs)):
        wanted |= {t: right[theirs[n]] for n, t in ports.items() if theirs[n] in right and t in got}
    wanted = {tensor: x for tensor, x in wanted.items() if x.shape == got[tensor].shape}
    ratios = {tensor: _decibels(got[tensor], x) for tensor, x in wanted.items()}
    numbers, layers = dict[Tensor, int](), []
    for number, op in layers_in(model):
        numbers |= dict.fromkeys(op.outputs, number)
        for y in (tensor for tensor in op.outputs[:1] if tensor in ratios):
            before = min((ratios[x] for x in op.inputs if x in ratios), default=np.inf)
            drop = before - ratios[y] if np.isfinite(before) else 0
            layers.append(NoisyLayer(number, name_of(op), y.name, ratios[y], drop))
    faults = scale_faults(model, {t: x[np.isfinite(x)] for t, x in wanted.items() if t.lattice})
    return Noise(
        layers,
        sum(y in got and y not in ratios for _, op in layers_in(model) for y in op.outputs[:1]),
        {n: _cosine(got[t], wanted[t]) for n, t in model.outputs.items() if t in wanted},
        [f"layer {numbers[f.tensor]}: {f.text}" if f.tensor in numbers else f.text for f in faults],
    )


def _real_values(flatbuffer: bytes, model: Model, feeds: Sequence[Feed]) -> dict[Tensor, Array]:
    traces = run_reference_or_optimized(flatbuffer, model, feeds).traces
    found = {}
    for tensor in (model.main.tensors[index] for index in traces[0]):
        if tensor.lattice or is_inexact(tensor.dtype):
            real = tensor.lattice.real if tensor.lattice else widen
            parts = [real(trace[tensor.index]).real.ravel() for trace in traces]
            found[tensor] = np.concatenate(parts).astype(np.float32)
    return found


def _namesake(name: str, known: dict[str, Array]) -> str:
    """TensorFlow's quantizer makes a name unique by adding a digit."""
    return next((each for each in (name, name[:-1] * name[-1:].isdigit()) if each in known), "")


def _decibels(got: Array, want: Array) -> float:
    """A mask's huge values would drown all others, and so are left out."""
    usual = np.abs(want) <= without_huge_values(want[np.isfinite(want)]).size
    signal, noise = (np.square(x[usual], dtype=float).sum() for x in (want, got - want))
    with np.errstate(all="ignore"):
        return float(10 * np.log10(signal / noise)) if noise else np.inf


def _cosine(got: Array, want: Array) -> float:
    a, b = got.astype(float), want.astype(float)
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))
