"""How far each output moves when a delegate holds inputs and weights as float16."""

from collections.abc import Mapping, Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, dtype_name, widen
from opgrid.semantics.bound import coarsen
from .evaluate import GraphEvaluator
from .tf_import import tf

_NARROWED = ("float32", "float64", "bfloat16", "complex64", "complex128")


def fp16_errors(
    evaluator: GraphEvaluator,
    inputs: Sequence[Feed],
    constants: Mapping[str, Array],
    exact: Sequence[Feed],
) -> list[Feed]:
    """Measure with subnormals kept and flushed. Infinite where float16 gives no answer."""
    errors: list[Feed] = [{} for _ in inputs]
    feeds = [{**evaluator.constants, **constants}, *inputs]
    for flush in (False, True):
        halved = [{name: _rounded_to_fp16(v, flush) for name, v in feed.items()} for feed in feeds]
        if _same(halved, feeds):
            continue
        feeds = halved
        try:
            moved = evaluator.run_again(halved[1:], halved[0])
        except tf.errors.OpError:  # the rounded values are not valid for the op
            moved = [{} for _ in inputs]
        for total, before, after in zip(errors, exact, moved, strict=True):
            for name, value in before.items():
                if dtype_name(value) != "string":
                    total[name] = np.maximum(total.get(name, 0), _change(value, after.get(name)))
    return [{name: coarsen(gap) for name, gap in each.items()} for each in errors]  # type: ignore[misc]


def _rounded_to_fp16(value: Array, flush: bool) -> Array:
    if dtype_name(value) not in _NARROWED:
        return value
    if value.dtype.kind == "c":
        halved = _rounded_to_fp16(value.real, flush).astype(value.dtype)
        halved.imag = _rounded_to_fp16(value.imag, flush)
        return halved
    with np.errstate(over="ignore", invalid="ignore"):
        half = value.astype(np.float16)
        if flush:
            half = np.where(np.abs(half) < np.finfo(np.float16).tiny, half * 0, half)
    return half.astype(value.dtype)


def _same(first: Sequence[Feed], second: Sequence[Feed]) -> bool:
    return all(
        value is other[name] or value.tobytes() == other[name].tobytes()
        for feed, other in zip(first, second, strict=True)
        for name, value in feed.items()
    )


def _change(before: Array, after: Array | None) -> Array:
    if after is None or after.shape != before.shape:
        return np.full(before.shape, np.inf)
    a, b = widen(before), widen(after)
    with np.errstate(invalid="ignore", over="ignore"):
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
