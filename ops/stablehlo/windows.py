"""StableHLO's builtins that move or reduce windows of a tensor."""

from typing import Any

import numpy as np

from opgrid import Domain, Tensors, grid, op_set
from opgrid.generators.converter import xla
from opgrid.ops.common import INDEX_TYPES, KINDS
from opgrid.ops.modes import FINITE
from .operators import NUMBERS, keep_stablehlo

USUAL = ["float32", "int32"]
# No window, and no set of repeated indices, holds more than this many elements.
MOST_TERMS = 6
SUMMED = Domain(terms=2 * MOST_TERMS)
DOMAINS = {
    "add": SUMMED,
    "multiply": Domain(draw=lambda rng, shape: rng.choice([-1, 1.25, 2], shape)),
}


def arrays(**lists) -> str:
    return ", ".join(f"{k} = array<i64: {', '.join(map(str, v))}>" for k, v in lists.items())


def region(body, dtype) -> str:
    scalar = xla.mlir_type((), dtype)
    step, result = f"%y = stablehlo.{body} %old, %new : {scalar}\n", "%y"
    if body == "replace":
        step, result = "", "%new"
    return (
        f"({{ ^bb0(%old: {scalar}, %new: {scalar}): {step} stablehlo.return {result} : {scalar} }})"
    )


# Shape, then the padding before, after and between elements. A negative one crops.
PADS = [
    ((67,), (2,), (1,), (0,)),
    ((17,), (0,), (3,), (2,)),
    ((3, 17), (1, -2), (0, 3), (1, 0)),
    ((4, 5), (-1, -3), (-2, 1), (1, 2)),
    ((3, 5), (0, 0), (-1, -2), (0, 0)),
    ((2, 3, 4), (1, 0, 2), (0, 1, -1), (0, 2, 1)),
    ((2, 1, 2, 1, 2, 3), (0, 1, 0, 0, 0, 1), (0, 0, 0, 1, 0, 0), (0, 0, 1, 0, 0, 0)),
]


@op_set(emits="STABLEHLO_PAD", float64=False)
@grid(pad=PADS, kind=KINDS, dtype=USUAL)
@grid(pad=[PADS[2]], kind=["runtime"], dtype=[*NUMBERS, "bool"])
def stablehlo_pad(t: Tensors, pad, kind, dtype):
    keep_stablehlo(t)
    shape, low, high, between = pad
    result = [n + a + b + (n - 1) * gap for n, a, b, gap in zip(*pad, strict=True)]
    attributes = arrays(edge_padding_low=low, edge_padding_high=high, interior_padding=between)
    operands = [t.input("x", shape, dtype), t.operand("fill", (), kind, dtype)]
    return xla.call(f'"stablehlo.pad"({{operands}}) {{{attributes}}}', operands, [(result, dtype)])


# For an operand of 5x4x17: slice sizes, collapsed axes, indexed axes, the output's offset axes,
# the shape of the indices, and their axis that holds one index.
GATHERS = {
    "rows": ((1, 4, 17), [0], [0], [1, 2], (2, 1), 1),
    "elements": ((1, 1, 1), [0, 1, 2], [0, 1, 2], [], (67, 3), 1),
    "windows": ((2, 3, 5), [], [0, 1, 2], [1, 2, 3], (3, 3), 1),
    "permuted": ((1, 2, 3), [0], [2, 0], [0, 2], (2, 3, 4), 0),
    "implicit": ((5, 1, 2), [1], [1], [0, 3], (2, 3), 2),
}
EXPLICIT = list(GATHERS)[:-1]


@op_set(emits="STABLEHLO_GATHER", float64=False)
@grid("implicit index axis", pattern=["implicit"], dtype=["float32"], values="random")
@grid("patterns", pattern=EXPLICIT, index_type=INDEX_TYPES, starts=["inside", "past"], dtype=USUAL)
@grid("dtypes", pattern=["windows"], dtype=[*NUMBERS, "bool"])
@grid("constants", pattern=["rows", "windows"], kind=["constant"], dtype=USUAL)
def stablehlo_gather(
    t: Tensors, pattern, dtype, index_type="int32", starts="inside", kind="runtime"
):
    """Slices at given starts. A start from which the slice does not fit is clamped."""
    keep_stablehlo(t)
    sizes, collapsed, indexed, offsets, index_shape, vector_axis = GATHERS[pattern]
    x = t.input("x", (5, 4, 17), dtype)
    room = np.array([x.shape[axis] - sizes[axis] + 1 for axis in indexed])
    room = room.reshape([-1 if axis == vector_axis else 1 for axis in range(len(index_shape))])
    domain = Domain(
        draw=lambda rng, shape: rng.integers(0, room * (3 if starts == "past" else 1), shape)
    )
    indices = t.operand("indices", index_shape, kind, index_type, domain)
    result = [size for axis, size in enumerate(index_shape) if axis != vector_axis]
    kept = [size for axis, size in enumerate(sizes) if axis not in collapsed]
    for axis, size in zip(offsets, kept, strict=True):
        result.insert(axis, size)
    numbers = (
        f"#stablehlo.gather<offset_dims = {offsets}, collapsed_slice_dims = {collapsed}, "
        f"start_index_map = {indexed}, index_vector_dim = {vector_axis}>"
    )
    attributes = f"{{dimension_numbers = {numbers}, {arrays(slice_sizes=sizes)}}}"
    return xla.call('"stablehlo.gather"({operands}) ' + attributes, [x, indices], [(result, dtype)])


# For an operand of 5x17: indices, the updates' shape, their window axes, the operand's axes that
# they lack, and its indexed axes.
SCATTERS = {
    "rows": ([[3], [0]], (2, 17), [1], [0], [0]),
    "columns": ([[16], [2], [7]], (5, 3), [0], [1], [1]),
    "elements": ([[16, 4], [0, 1], [3, 2]], (3,), [], [0, 1], [1, 0]),
    "windows": ([[0, 1], [3, 10]], (2, 2, 7), [1, 2], [], [0, 1]),
    "repeated": ([[1], [4], [1], [1]], (4, 17), [1], [0], [0]),
    "outside": ([[5], [2], [9]], (3, 17), [1], [0], [0]),
}
REDUCERS = ["add", "multiply", "maximum", "minimum"]
BODIES = ["replace", *REDUCERS]


@op_set(emits="STABLEHLO_SCATTER", values=FINITE, float64=False)
@grid(
    "patterns",
    pattern=list(SCATTERS),
    body=BODIES,
    where=lambda pattern, body: (pattern, body) != ("repeated", "replace"),  # either may win
)
@grid("dtypes", pattern=["windows"], body=BODIES[:2], dtype=NUMBERS, index_type=["int64"])
@grid("default route", pattern=["rows"], body=BODIES[:2], route=["default"], values="random")
@grid("nonfinite", pattern=["windows", "repeated"], body=["add"], values="nonfinite")
def stablehlo_scatter(t: Tensors, pattern, body, dtype="float32", index_type="int32", route="kept"):
    keep_stablehlo(t, route == "kept")
    at, shape, window, inserted, indexed = SCATTERS[pattern]
    domain = DOMAINS.get(body, Domain())
    x, updates = t.input("x", (5, 17), dtype, domain), t.input("updates", shape, dtype, domain)
    numbers = (
        f"#stablehlo.scatter<update_window_dims = {window}, inserted_window_dims = {inserted}, "
        f"scatter_dims_to_operand_dims = {indexed}, index_vector_dim = 1>"
    )
    rest = f"{region(body, dtype)} {{scatter_dimension_numbers = {numbers}}}"
    operands = [x, t.given("indices", at, dtype=index_type), updates]
    return xla.call('"stablehlo.scatter"({operands}) ' + rest, operands, [xla.type_of(x)])


# Shape, window, strides, dilation of the input and of the window, and padding.
WINDOWS = {
    "line": ((67,), (3,), (1,), (1,), (1,), [[0, 0]]),
    "strided": ((7, 17), (2, 3), (3, 2), (1, 1), (1, 1), [[0, 0], [0, 0]]),
    "padded": ((4, 17), (3, 2), (1, 1), (1, 1), (1, 1), [[2, 0], [0, 1]]),
    "cropped": ((6, 17), (2, 2), (1, 2), (1, 1), (1, 1), [[-1, 0], [1, -3]]),
    "dilated": ((4, 9), (2, 3), (1, 1), (2, 1), (3, 2), [[0, 1], [1, 0]]),
    "deep": ((2, 3, 1, 4, 5), (1, 2, 1, 1, 3), (1,) * 5, (1,) * 5, (1,) * 5, [[0, 0]] * 5),
}


def identity(body, dtype) -> Any:
    """StableHLO leaves open how often the initial value is used, so it must change nothing."""
    if body in ("maximum", "minimum"):
        limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if "int" in dtype else (-np.inf, np.inf)
        return limits[body == "minimum"]
    return int(body in ("multiply", "and"))


@op_set(emits="STABLEHLO_REDUCE_WINDOW", values=FINITE, float64=False)
@grid("windows", pattern=list(WINDOWS), body=REDUCERS, dtype=USUAL)
@grid("dtypes", pattern=["dilated"], body=["add", "maximum"], dtype=NUMBERS)
@grid("bool", pattern=["dilated"], body=["and", "or"], dtype=["bool"], route=["default"])
@grid("default route", pattern=["dilated"], body=REDUCERS, dtype=["float32"], route=["default"])
@grid("nonfinite", pattern=["line", "dilated"], body=["add"], dtype=["float32"], values="nonfinite")
def stablehlo_reduce_window(t: Tensors, pattern, body, dtype, route="kept"):
    keep_stablehlo(t, route == "kept")
    shape, window, strides, spread, gaps, padding = WINDOWS[pattern]
    result = [
        ((n - 1) * base + sum(pads) - (size - 1) * gap) // stride + 1
        for n, size, stride, base, gap, pads in zip(*WINDOWS[pattern], strict=True)
    ]
    attributes = arrays(
        window_dimensions=window,
        window_strides=strides,
        base_dilations=spread,
        window_dilations=gaps,
    )
    attributes += f", padding = dense<{padding}> : tensor<{len(shape)}x2xi64>"
    x = t.input("x", shape, dtype, DOMAINS.get(body, Domain()))
    start = t.given("start", identity(body, dtype), "constant", dtype)
    operation = f'"stablehlo.reduce_window"({{operands}}) {region(body, dtype)} {{{attributes}}}'
    return xla.call(operation, [x, start], [(result, dtype)])
