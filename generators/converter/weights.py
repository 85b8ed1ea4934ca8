"""Match the graph's constants with the model's, which may be transposed and rounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from opgrid.flatmodel.arrays import FLOATS, Array, Feed, float_info, widen
from opgrid.flatmodel.model import Model, Tensor
from opgrid.generators.failure import CaseFailure
from opgrid.semantics.bound import Amount
from opgrid.semantics.bounds.error_model import finite_size
from opgrid.suite.outcomes import Stage

_MAX_PERMUTED_RANK = 5
_SYMMETRIC_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


@dataclass(frozen=True, eq=False)
class StoredWeights:
    """`replaced` maps the graph's constants to the values that the model really holds.

    `uncertain` lists, by tensor index, the model's constants that are not within rounding of any
    of the graph's, with their rounding error. Folding made them, or else a converter bug did, and
    then the cross-check fails.
    """

    replaced: Feed
    uncertain: dict[int, Amount]


def stored_weights(model: Model, constants: Feed) -> StoredWeights:
    """Match the constants. Raise `CaseFailure` for weights that the quantization spec forbids."""
    _check_against_spec(model)
    stored = StoredWeights({}, {})
    sources = {name: widen(value) for name, value in constants.items()}
    rounded_shapes = set()
    for tensor in model.main.tensors:
        if tensor.constant is None or not (tensor.lattice or tensor.dtype in FLOATS):
            continue
        real = tensor.lattice.real(tensor.constant) if tensor.lattice else widen(tensor.constant)
        error = _rounding_error(tensor, real)
        found = [
            (distance, name, restored)
            for name, source in sources.items()
            for distance, restored in _matching_layouts(source, real, error)
            if name not in stored.replaced
        ]
        if not found:
            # The converter gives a layer without a bias one of zeros, which is exact.
            if real.any() or tensor.dtype not in ("int32", "int64"):
                stored.uncertain[tensor.index] = error
            continue
        distance, name, restored = min(found, key=lambda match: match[0])
        if distance:
            stored.replaced[name] = restored
            rounded_shapes.add(tensor.shape)
    # A filter may be stored both plain and folded. TensorFlow then folds the rounded one.
    for index in stored.uncertain:
        if model.main.tensors[index].shape in rounded_shapes:
            stored.uncertain[index] = 2 * stored.uncertain[index]
    _allow_for_folded_sums(model, sources, stored)
    return stored


def _check_against_spec(model: Model) -> None:
    """Reject weights that break the int8 spec: a kernel may rely on it, so any answer goes."""
    for op in model.operators():
        w = op.inputs[1] if op.name in _SYMMETRIC_WEIGHTS else None
        if not (w and w.lattice):
            continue
        if w.dtype == "int8" and w.lattice.zero_point.any():
            problem = "have a zero point other than 0"
        elif w.dtype == "int16" and op.name != "FULLY_CONNECTED":
            problem = "are wider than 8 bits"
        else:
            continue
        kind = "runtime" if w.constant is None else "constant"
        message = f"the {kind} {w.dtype} weights of {op.name} {problem}"
        raise CaseFailure(Stage.CONVERTER, message)


def _allow_for_folded_sums(model: Model, sources: Feed, stored: StoredWeights) -> None:
    """Widen the error of a folded bias: `(x + c) @ w` gets `c @ w`, whose terms may cancel."""
    for op in model.main.operators:
        if op.name != "FULLY_CONNECTED" or len(op.inputs) < 3:
            continue
        _, w, bias = op.inputs
        if not (w and bias) or w.constant is None or w.dtype != "float32":
            continue
        if bias.index in stored.uncertain and w.index not in stored.uncertain:
            largest = max(finite_size(source).max(initial=0) for source in sources.values())
            terms = largest * (1 + finite_size(widen(w.constant)).sum(-1))
            error = w.shape[-1] * float(np.finfo(np.float32).eps) * terms
            stored.uncertain[bias.index] = stored.uncertain[bias.index] + error


def _rounding_error(tensor: Tensor, real: Array) -> Array:
    """Return how far storing a value may have moved it."""
    size = finite_size(real)
    folding = 2 * float(np.finfo(np.float32).eps) * size
    if tensor.lattice:
        # Half a step, and the whole of one at an end that nudging the zero point moved.
        assert tensor.constant is not None
        low, high = tensor.lattice.limits
        at_an_end = (tensor.constant <= low + 1) | (tensor.constant == high)
        return np.where(at_an_end, 1, 0.501) * tensor.lattice.scale + folding
    info = float_info(tensor.dtype)
    return folding + float(info.eps) / 2 * np.where(size > 0, np.maximum(size, info.tiny), 0)


def _matching_layouts(source: Array, real: Array, error: Array) -> Iterator[tuple[float, Array]]:
    """Yield (distance, `real` in the source's layout) for each transposition that matches."""
    squeezed = source.squeeze()
    if source.size != real.size or source.size == 0 or squeezed.ndim > _MAX_PERMUTED_RANK:
        return
    for order in permutations(range(squeezed.ndim)):
        moved = squeezed.transpose(order)
        with np.errstate(invalid="ignore"):
            distance = np.where(moved.ravel() == real.ravel(), 0, abs(moved.ravel() - real.ravel()))
        if np.all(distance <= error.ravel()):
            restored = real.reshape(moved.shape).transpose(np.argsort(order))
            yield float(distance.max()), restored.reshape(source.shape)
