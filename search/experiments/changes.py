"""The things that an experiment may change, each towards its plainest form."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from opgrid.diagnosis.conditions import Term
from opgrid.diagnosis.features import Feature
from opgrid.flatmodel.options import options_of
from opgrid.generators.direct.witness import PRODUCT, Witness, WrittenTensor
from opgrid.search.requirements.edits import shape_of, value_operands
from opgrid.search.requirements.windows import with_fitting_result_shape
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.semantics.requirements.kinds import PLACES
from .specimens import array_of, holding, taken, with_operands

_BOTH_WAYS = {
    "largest_stride": ("stride_h", "stride_w"),
    "largest_dilation": ("dilation_h_factor", "dilation_w_factor"),
    "largest_filter_size": ("filter_height", "filter_width"),
}
_ACTIVATION, _MULTIPLIER = "fused_activation_function", "depth_multiplier"
_PLAIN: dict[str, Any] = {_ACTIVATION: "NONE", "beta": 1.0}  # other options are plain at 0 or false
_TRIED_APART = {*(name for pair in _BOTH_WAYS.values() for name in pair), "padding", _MULTIPLIER}


@dataclass(frozen=True)
class Switch:
    """If the changed case passes, the failure needs `term`."""

    term: Term
    changed: Witness


@dataclass(frozen=True)
class Size:
    """A number that can be made smaller, down to 1."""

    feature: Feature
    now: int
    cut_to: Callable[[int], Witness]


# Gives the place of the latest wrong element along an axis. A cut keeps that, or it would pass for
# no better reason than that the element is gone.
Worst = Callable[[int], int]
Change = Callable[[Witness], Iterator[Switch | Size]]


def _from(start: int, count: int, length: int) -> Any:
    return np.sort((start + np.arange(count)) % length)


def _is(name: str, value: Any) -> Term:
    return Term(Feature("trait", name), "=", value)


def _operands(specimen: Witness, *roles: Role) -> list[int]:
    record = RECORDS[specimen.builtin]
    return [i for i, t in enumerate(specimen.operands) if t and record.operand(i).role in roles]


def _tensors(specimen: Witness) -> list[WrittenTensor]:
    return [each for at in value_operands(specimen) if (each := specimen.operands[at])]


def _with_options(specimen: Witness, **options: Any) -> Witness:
    changed = replace(specimen, options=specimen.options | options)
    is_transposed = _operands(specimen, Role.SHAPE) == [0] and _operands(specimen, Role.WEIGHTS)
    return with_fitting_result_shape(random.Random(0), changed) if is_transposed else changed


def ordinary_values(kind: str, specimen: Witness) -> Iterator[Switch]:
    """`kind` is that of the case's values."""
    is_positive = RECORDS[specimen.builtin].operand(0).positive

    def tamed(tensor: WrittenTensor) -> WrittenTensor:
        x, rng = array_of(tensor), np.random.default_rng(len(tensor.shape))
        if tensor.scale or tensor.type == "bool":
            return tensor
        is_ordinary = (x == 0) | ((np.abs(x) > 1e-3) & (np.abs(x) < 120))
        usual = rng.integers(1, 9, x.shape) * (1 if is_positive or "u" in tensor.type else -1)
        return holding(tensor, np.where(is_ordinary, x, usual))

    term = Term(Feature("values", "values"), "=", kind)
    changed = with_operands(specimen, _operands(specimen, Role.DATA), tamed)
    if kind != "random" and changed != specimen:
        yield Switch(term, changed)


def in_float(specimen: Witness) -> Iterator[Switch]:
    def real(tensor: WrittenTensor) -> WrittenTensor:
        if tensor.type == "bool":
            return tensor
        plain = WrittenTensor(type="float32", shape=tensor.shape, kind=tensor.kind)
        if not tensor.values:
            return plain
        scale = np.asarray(tensor.scale or 1)
        axes = [-1 if n == tensor.axis else 1 for n in range(len(tensor.shape))]
        return holding(plain, (array_of(tensor) - tensor.zero_point) * scale.reshape(axes))

    tensors = _tensors(specimen)
    data = next((each for each in tensors if each.type != "bool"), None)
    if not data or all(t.type in ("float32", "bool") for t in tensors):
        return
    results = (real(t) if t.scale or t.type == data.type else t for t in specimen.results)
    changed = replace(
        with_operands(specimen, value_operands(specimen), real), results=tuple(results)
    )
    if any(each.scale for each in tensors):
        yield Switch(_is("quantized", True), changed)
    else:
        yield Switch(
            _is("type_family", "int") if "int" in data.type else _is("type", data.type), changed
        )


def one_scale(specimen: Witness) -> Iterator[Switch]:
    def for_all(tensor: WrittenTensor) -> WrittenTensor:
        return replace(tensor, scale=float(np.max(tensor.scale or 0)), axis=None)

    def fitting(bias: WrittenTensor) -> WrittenTensor:
        return replace(bias, scale=PRODUCT, axis=None) if bias.scale else bias

    for at in _operands(specimen, Role.WEIGHTS)[:1]:
        if (weights := specimen.operands[at]) and weights.axis is not None:
            changed = with_operands(specimen, [at], for_all)
            changed = with_operands(changed, _operands(specimen, Role.BIAS), fitting)
            yield Switch(_is(f"input{at}_per_channel", True), changed)


def with_a_bias(specimen: Witness) -> Iterator[Switch]:
    roles = [operand.role for operand in RECORDS[specimen.builtin].operands]
    if roles.count(Role.BIAS) != 1 or _operands(specimen, Role.BIAS):
        return
    (weights_at, *_), at = _operands(specimen, Role.WEIGHTS), roles.index(Role.BIAS)
    axis = RECORDS[specimen.builtin].operand(weights_at).channel_axis
    data = specimen.operands[_operands(specimen, Role.DATA)[0]]
    if data and axis is not None and at == len(roles) - 1:
        dtype = {"int8": "int32", "uint8": "int32", "int16": "int64"}.get(data.type, data.type)
        bias = WrittenTensor(type=dtype, kind="constant", scale=PRODUCT if data.scale else None)
        zeros = holding(bias, np.zeros(shape_of(specimen, weights_at)[axis], int))
        operands = (*specimen.operands[:at], zeros)
        yield Switch(_is("without_a_bias", True), replace(specimen, operands=operands))


def usual_storage(position: int, specimen: Witness) -> Iterator[Switch]:
    """Data is usually given at run time, and all else is constant."""
    role = RECORDS[specimen.builtin].operand(position).role
    usual: Any = "input" if role in (Role.DATA, Role.CONDITION) else "constant"
    tensor = specimen.operands[position] if position < len(specimen.operands) else None
    if tensor and tensor.kind not in (usual, "state"):
        changed = with_operands(specimen, [position], lambda each: replace(each, kind=usual))
        yield Switch(_is(f"input{position}_constant", usual == "input"), changed)


def default_option(name: str, specimen: Witness) -> Iterator[Switch]:
    value = specimen.options[name]
    plain = _PLAIN.get(name, type(value)())
    if value == plain:
        return
    term = Term(Feature("trait", name), "=" if value is True else "!=", value is True or plain)
    yield Switch(term, _with_options(specimen, **{name: plain}))


def other_clamp(specimen: Witness) -> Iterator[Switch]:
    if (own := specimen.options.get(_ACTIVATION, "NONE")) != "NONE":
        other = "RELU6" if own == "RELU_N1_TO_1" else "RELU_N1_TO_1"  # it clamps the most
        yield Switch(_is(_ACTIVATION, own), _with_options(specimen, **{_ACTIVATION: other}))


def other_padding(specimen: Witness) -> Iterator[Switch]:
    """The image grows by what SAME would pad, so that the same windows fit without that."""
    if not hasattr(options_of(specimen.builtin, {}), "padding"):
        return
    if specimen.options.get("padding", "SAME") == "SAME":
        changed = _with_options(specimen, padding="VALID")
        if _operands(specimen, Role.DATA)[:1] == [0] and len(shape_of(specimen, 0)) == 4:
            changed = with_operands(changed, [0], _grown)
        yield Switch(_is("padding", "SAME"), changed)


def _grown(image: WrittenTensor) -> WrittenTensor:
    return holding(image, np.pad(array_of(image), [(0, 0), (6, 6), (6, 6), (0, 0)], "wrap"))


def window(feature: str, specimen: Witness) -> Iterator[Size]:
    now = {n: specimen.options[n] for n in _BOTH_WAYS[feature] if n in specimen.options}

    def cut_to(size: int) -> Witness:
        return _with_options(specimen, **{name: min(n, size) for name, n in now.items()})

    yield Size(Feature("trait", feature), max(now.values(), default=1), cut_to)


def multiplier(specimen: Witness) -> Iterator[Size]:
    if _MULTIPLIER in specimen.options:
        depth, outputs = (shape_of(specimen, at)[-1] for at in (0, 1))
        now = outputs // max(depth, 1)

        def cut_to(size: int) -> Witness:
            kept = np.arange(outputs).reshape(depth, now)[:, :size].ravel()
            changed = with_operands(specimen, [1, 2], lambda each: taken(each, -1, kept))
            return _with_options(changed, **{_MULTIPLIER: size})

        yield Size(Feature("trait", _MULTIPLIER), now, cut_to)


def output_channels(worst: Worst, specimen: Witness) -> Iterator[Size]:
    weights = RECORDS[specimen.builtin].operand(1)
    if weights.role is Role.WEIGHTS and weights.channel_axis == 0 and 0 in value_operands(specimen):
        start, now = worst(-1), shape_of(specimen, 1)[0]

        def cut_to(size: int) -> Witness:
            kept = _from(start, size, now)
            return with_operands(specimen, [1, 2], lambda each: taken(each, 0, kept))

        yield Size(Feature("trait", "output_shape", "last"), now, cut_to)


def depth(worst: Worst, specimen: Witness) -> Iterator[Size]:
    """The last size of the data, and of each operand that is tied to it."""
    if _operands(specimen, Role.DATA)[:1] != [0] or not (shape := shape_of(specimen, 0)):
        return
    times = specimen.options.get(_MULTIPLIER, 1)
    start = worst(-1) // times
    tied = (
        [0, 1, 2]
        if _MULTIPLIER in specimen.options
        else _operands(specimen, Role.DATA, Role.WEIGHTS)
    )

    def cut_to(size: int) -> Witness:
        def cut(each: WrittenTensor) -> WrittenTensor:
            factors = {shape[-1]: 1, shape[-1] * times: times}
            factor = factors.get(each.shape[-1]) if each.shape else None
            return (
                taken(each, -1, _from(start * factor, size * factor, each.shape[-1]))
                if factor
                else each
            )

        return with_operands(specimen, tied, cut)

    yield Size(Feature("trait", "depth"), shape[-1], cut_to)


def batch(worst: Worst, specimen: Witness) -> Iterator[Size]:
    if _operands(specimen, Role.DATA) == [0] and len(shape := shape_of(specimen, 0)) == 4:
        start = worst(0)

        def cut_to(size: int) -> Witness:
            kept = _from(start, size, shape[0])
            return with_operands(specimen, [0], lambda each: taken(each, 0, kept))

        yield Size(Feature("trait", "batch"), shape[0], cut_to)


def no_broadcast(specimen: Witness) -> Iterator[Switch]:
    shapes = [each.shape for each in _tensors(specimen)]
    if RECORDS[specimen.builtin].broadcasts and len(shapes) == len(set(shapes)) == 2:
        whole = np.broadcast_shapes(*shapes)
        changed = with_operands(
            specimen, [0, 1], lambda each: holding(each, np.broadcast_to(array_of(each), whole))
        )
        yield Switch(_is("broadcasts", True), changed)


def two_axes(worst: Worst, specimen: Witness) -> Iterator[Switch]:
    """Of an operator that no operand or option ties to a rank."""
    rank = max((len(each.shape) for each in _tensors(specimen)), default=2)
    is_tied = _operands(specimen, *PLACES, Role.WEIGHTS) or RECORDS[specimen.builtin].ranks
    if rank == 2 or is_tied or hasattr(options_of(specimen.builtin, {}), "axis"):
        return

    def reshaped(each: WrittenTensor) -> WrittenTensor:
        x = array_of(each)
        leading = tuple(worst(axis) % x.shape[axis] for axis in range(-x.ndim, -2))
        return holding(each, x[leading] if rank > 2 else np.atleast_2d(x))

    term = Term(Feature("trait", "rank"), ">", 2) if rank > 2 else _is("rank", rank)
    yield Switch(term, with_operands(specimen, value_operands(specimen), reshaped))


def changes_for(specimen: Witness, kind_of_values: str, worst: Worst) -> list[Change]:
    options = [
        name
        for name, value in specimen.options.items()
        if name not in _TRIED_APART and (name in _PLAIN or isinstance(value, bool | int))
    ]
    return [
        partial(ordinary_values, kind_of_values),
        in_float,
        one_scale,
        with_a_bias,
        *(partial(usual_storage, position) for position in range(3)),
        other_clamp,
        *(partial(default_option, name) for name in options),
        *(partial(window, feature) for feature in _BOTH_WAYS),
        other_padding,
        multiplier,
        no_broadcast,
        partial(batch, worst),
        partial(output_channels, worst),
        partial(depth, worst),
        partial(two_axes, worst),
    ]
