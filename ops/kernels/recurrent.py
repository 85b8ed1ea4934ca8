"""The fused recurrent builtins, with float, hybrid and integer kernels."""

from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH
from opgrid.ops.geometry import FUSED_NAMES
from opgrid.ops.modes import FINITE, RANDOM
from .cells import CLIP, CellLayout
from .layers import signed_bytes

STEPS = 3
DATA = Domain(low=-4, high=4)
SIGNALS = Domain(low=-1e4, high=1e4, typical=(-2, 2))
SIZES = [(1, 3, 4), (2, 17, 5), (3, 5, 17)]  # batch, depth, units
SEQUENCES = [(1, 1, 1), (4, 1, 17), (3, 5, 3)]  # time, batch, depth
ACTIVATIONS = list(FUSED_NAMES)
_EACH = ("cifg", "peephole", "projection", "clip")
FEATURES = [(), *((each,) for each in _EACH), _EACH]
HYBRID: dict[str, Any] = {"asymmetric": BOTH, "modes": "dynamic"}


def cell_operands(b: Builder, cell: CellLayout, sizes, prefix="", power=1.0) -> tuple[Any, Any]:
    """The weights and the state. With `power` 1 no step magnifies an error."""
    batch, depth, units = sizes
    weights = cell.weights(b, depth, units, prefix, power, int8=b.mode == "dynamic")
    state = [b.state(prefix + name, (batch, n)) for name, n in cell.state_sizes(units).items()]
    return cell.operands(weights), state


def cell_options(cell: CellLayout, asymmetric: bool) -> dict[str, Any]:
    clip = CLIP * ("clip" in cell.features)
    clips = {"cell_clip": clip, "proj_clip": clip} if cell.kind == "lstm" else {}
    activation = FUSED_NAMES[cell.activation]
    return {
        "fused_activation_function": activation,
        "asymmetric_quantize_inputs": asymmetric,
    } | clips


def one_step(b: Builder, cell: CellLayout, sizes, asymmetric: bool):
    x, (weights, state) = b.input("x", sizes[:2], domain=DATA), cell_operands(b, cell, sizes)
    b.invocations = STEPS if b.mode == "dynamic" else 1
    return b.op(cell.kind.upper(), x, *weights, *state, **cell_options(cell, asymmetric))


def one_way(b: Builder, cell: CellLayout, shape, units, time_major, remembers, asymmetric):
    time, batch, depth = shape
    x = b.input("x", shape if time_major else (batch, time, depth), domain=SIGNALS)
    weights, state = cell_operands(b, cell, (batch, depth, units), power=0.5)
    options = cell_options(cell, asymmetric) | {"time_major": time_major}
    if cell.kind == "lstm":
        state += [None] * 4  # the layer norms
        options["diagonal_recurrent_tensors"] = "diagonal" in cell.features
    b.invocations = STEPS if remembers else 1
    return b.op(f"UNIDIRECTIONAL_SEQUENCE_{cell.kind.upper()}", x, *weights, *state, **options)


def both_ways(b: Builder, cell: CellLayout, sizes, time_major, merge, asymmetric):
    x = b.input(
        "x", (*((STEPS, sizes[0]) if time_major else (sizes[0], STEPS)), sizes[1]), domain=DATA
    )
    (w0, state0), (w1, state1) = (
        cell_operands(b, cell, sizes, prefix) for prefix in ("fw_", "bw_")
    )
    if cell.kind == "rnn":  # the auxiliary input and its weights are left out
        operands = [*w0, *state0, *w1, *state1, *[None] * 3]
    else:
        operands = [*w0, *w1, *state0, *state1, *[None] * 9]
    options = cell_options(cell, asymmetric) | {"time_major": time_major, "merge_outputs": merge}
    builtin = f"BIDIRECTIONAL_SEQUENCE_{cell.kind.upper()}"
    return b.op(builtin, x, *operands, to=None if merge else [None, None], **options)


@op_set(emits="RNN", source="direct", values=FINITE)
@grid("activations", sizes=SIZES, activation=ACTIVATIONS)
@grid("hybrid", sizes=SIZES, activation=["relu", "tanh"], **HYBRID)
def rnn_cell(b: Builder, sizes, activation, asymmetric=False):
    return one_step(b, CellLayout("rnn", activation), sizes, asymmetric)


@op_set(emits="LSTM", source="direct", values=FINITE)
@grid("features", sizes=SIZES, features=FEATURES)
@grid("hybrid", sizes=SIZES[1:], features=FEATURES, **HYBRID)
def lstm_cell(b: Builder, sizes, features=(), asymmetric=False):
    return one_step(b, CellLayout("lstm", features=features), sizes, asymmetric)


@op_set(emits="LSTM", source="direct", values=FINITE)
@grid(sizes=SIZES)
def kernel_lstm_basic(b: Builder, sizes):
    """The kernel with one matrix for all gates, whose state is passed in and out."""
    batch, depth, units = sizes
    x = b.input("x", (batch, depth), domain=DATA)
    h, c = (b.input(name, (batch, units), domain=Domain(low=-1, high=1)) for name in "hc")
    w = b.constant("w", (4 * units, depth + units), domain=Domain(typical=(-0.5, 0.5)))
    options: dict[str, Any] = {"kernel_type": "BASIC", "fused_activation_function": "TANH"}
    return b.op("LSTM", x, h, w, b.constant("b", (4 * units,)), c, to=[None] * 4, **options)[:2]


@op_set(source="direct", modes="int8_io", values=FINITE)
@grid(sizes=SIZES, sequence=BOTH, features=[(), ("cifg",), ("clip",)])
def kernel_lstm_integer(b: Builder, sizes, sequence, features):
    """int8 data and weights, with gates and cell in int16."""
    (batch, depth, units), cell = sizes, CellLayout("lstm", features=features)
    data, output = b.quantized("int8", 2**-6, -9), b.quantized("int8", 2**-7, 3)
    x = b.input("x", (*[STEPS] * sequence, batch, depth), data)
    weights = {}
    for name, shape in cell.shapes(depth, units).items():
        scale = (units if name[0] == "u" else depth) ** -0.5 / 127
        dtype = (
            b.quantized("int32", scale * 2**-6) if name[0] == "b" else b.quantized("int8", scale)
        )
        weights[name] = b.constant(name, shape, dtype)
    state = (
        b.state("h", (batch, units), output),
        b.state("c", (batch, units), b.quantized("int16", 2**-11)),
    )
    options: dict[str, Any] = (
        cell_options(cell, False) | {"proj_clip": 0} | ({"time_major": True} if sequence else {})
    )
    options["intermediates"] = [*[b.quantized("int16", 2**-12)] * 4, output]
    b.invocations = 1 if sequence else STEPS
    builtin = "UNIDIRECTIONAL_SEQUENCE_LSTM" if sequence else "LSTM"
    return b.op(builtin, x, *cell.operands(weights), *state, *[None] * 4, to=output, **options)


_VARIANTS = [
    *[("peephole",), ("projection",), ("norm",), ("cifg", "peephole"), ("projection", "clip")],
    *[("peephole", "projection"), ("cifg", "norm", "projection"), ("norm", "peephole", "clip")],
]


@op_set(source="direct", modes="int8_io", values=RANDOM)
@grid("features", sizes=[(2, 5, 8), (3, 17, 19)], sequence=BOTH, features=_VARIANTS)
@grid(
    "zero points",
    sizes=[(2, 5, 8)],
    sequence=BOTH,
    features=[("projection",)],
    hidden_zero_point=[100],
)
@grid(
    "zero points",
    sizes=[(2, 5, 8)],
    sequence=BOTH,
    features=[("projection",), ("projection", "clip")],
    zero_point=[-7],
)
@grid("cell scales", sizes=[(2, 5, 8)], sequence=BOTH, features=[()], cell_bits=[9, 15, 17])
def kernel_lstm_integer_variants(
    b: Builder, sizes, sequence, features, zero_point=0, hidden_zero_point=0, cell_bits=11
):
    """The integer cell with peepholes, layer norms or a projection, for two steps."""
    (batch, depth, units), cell = sizes, CellLayout("lstm", features=features)
    output, normed = b.quantized("int8", 2**-7, zero_point), "norm" in features
    hidden = b.quantized("int8", 0.006, hidden_zero_point) if "projection" in features else output
    x = b.input("x", (*[2] * sequence, batch, depth), b.quantized("int8", 2**-6, -9))
    # Small recurrent weights keep one step's rounding from spreading over the next.
    scales = {"w": depth**-0.5 / 64, "u": 1 / units / 127, "p": 2**-14, "w_out": 3 / units / 127}
    scales |= {"b": 2**-24 if normed else scales["w"] * 2**-6, "b_out": scales["w_out"] * 0.006}
    weights = {}
    for name, shape in cell.shapes(depth, units).items():
        dtype = b.quantized(
            {"b": "int32", "p": "int16"}.get(name[0], "int8"), scales.get(name, scales[name[0]])
        )
        limit = {"b": 0.2 if name == "b_out" else 1}.get(name[0])
        domain = Domain(typical=(-limit, limit)) if limit else Domain()
        weights[name] = b.constant(name, shape, dtype, domain)
    norms = [
        b.constant(f"n_{gate}", (units,), b.quantized("int16", 2**-14), Domain(typical=(0.5, 1.5)))
        if normed and gate in cell.gates
        else None
        for gate in "ifco"
    ]
    state = (
        b.state("h", (batch, cell.state_sizes(units)["h0"]), output),
        b.state("c", (batch, units), b.quantized("int16", 2**-cell_bits)),
    )
    options: dict[str, Any] = cell_options(cell, False)
    options |= {"time_major": True} if sequence else {}
    sums = (0.0004, 0.0005, 0.0003, 0.0006) if normed else (2**-12,) * 4
    options["intermediates"] = [*(b.quantized("int16", scale) for scale in sums), hidden]
    b.invocations = 1 if sequence else 2
    builtin = "UNIDIRECTIONAL_SEQUENCE_LSTM" if sequence else "LSTM"
    return b.op(builtin, x, *cell.operands(weights), *state, *norms, to=output, **options)


@op_set(emits="UNIDIRECTIONAL_SEQUENCE_LSTM", source="direct", values=FINITE)
@grid(
    "features",
    shape=SEQUENCES[1:],
    units=[4, 17],
    time_major=BOTH,
    features=[*FEATURES[1:], ("diagonal",)],
)
@grid("activations", shape=[(3, 5, 3)], units=[7], time_major=BOTH, activation=ACTIVATIONS)
@grid("state", shape=[(2, 3, 17)], units=[7], time_major=BOTH, remembers=[True], values=RANDOM)
@grid("hybrid", shape=[(2, 3, 17)], units=[7], time_major=BOTH, features=FEATURES, **HYBRID)
def unidirectional_sequence_lstm_variants(
    b: Builder,
    shape,
    units,
    time_major,
    features=(),
    activation="tanh",
    remembers=False,
    asymmetric=False,
    cell="lstm",
):
    """The fused LSTM, with options that the converter cannot set."""
    layout = CellLayout(cell, activation, features)
    return one_way(b, layout, shape, units, time_major, remembers, asymmetric)


@op_set(emits="UNIDIRECTIONAL_SEQUENCE_RNN", source="direct", values=FINITE)
@grid("shapes", shape=[*SEQUENCES, (2, 4, 67)], units=[4, 33], time_major=BOTH)
@grid("activations", shape=SEQUENCES[1:], units=[17], time_major=BOTH, activation=ACTIVATIONS)
@grid("state", shape=[(2, 3, 17)], units=[7], time_major=BOTH, remembers=[True], values=RANDOM)
@grid("hybrid", shape=[(2, 3, 17)], units=[4, 33], time_major=BOTH, **HYBRID)
def unidirectional_sequence_rnn(
    b: Builder,
    shape,
    units,
    time_major,
    activation="tanh",
    remembers=False,
    asymmetric=False,
    cell="rnn",
):
    return one_way(b, CellLayout(cell, activation), shape, units, time_major, remembers, asymmetric)


@op_set(emits="BIDIRECTIONAL_SEQUENCE_RNN", source="direct", values=FINITE)
@grid("layouts", sizes=SIZES[:2], activation=["relu", "tanh"], time_major=BOTH, merge=BOTH)
@grid("hybrid", sizes=SIZES[:2], activation=["tanh"], time_major=BOTH, merge=BOTH, **HYBRID)
def bidirectional_sequence_rnn(b: Builder, sizes, activation, time_major, merge, asymmetric=False):
    return both_ways(b, CellLayout("rnn", activation), sizes, time_major, merge, asymmetric)


@op_set(emits="BIDIRECTIONAL_SEQUENCE_LSTM", source="direct", values=FINITE)
@grid("features", sizes=SIZES[1:2], features=FEATURES, time_major=[True], merge=[False])
# With 2 x 8 units the states lie back to back, so a kernel that overruns one does so repeatably.
@grid("layouts", sizes=[(1, 3, 4), (2, 17, 8)], time_major=BOTH, merge=BOTH)
@grid("hybrid", sizes=SIZES[1:2], features=FEATURES, time_major=BOTH, merge=[False], **HYBRID)
def bidirectional_sequence_lstm(
    b: Builder, sizes, time_major, merge, features=(), asymmetric=False
):
    return both_ways(b, CellLayout("lstm", features=features), sizes, time_major, merge, asymmetric)


def _weights_of(size: int, stored: str) -> Domain:
    if stored == "uint8":
        return signed_bytes(1 / size / 127)
    return Domain(typical=(-1 / size, 1 / size))


@op_set(emits=lambda cell: cell.upper(), source="direct", modes="dynamic", values=FINITE)
@grid(cell=["rnn", "lstm"], sizes=SIZES[1:])
def kernel_cell_uint8(b: Builder, cell, sizes):
    """Old models label the int8 weights of a hybrid cell as uint8."""
    (batch, depth, units), layout = sizes, CellLayout(cell)
    weights = {}
    for name, shape in layout.shapes(depth, units).items():
        scale = 1 / 127 / shape[-1]
        labelled = () if name[0] == "b" else (b.quantized("uint8", scale), signed_bytes(scale))
        weights[name] = b.constant(name, shape, *labelled)
    state = [b.state(name, (batch, size)) for name, size in layout.state_sizes(units).items()]
    x, options = b.input("x", (batch, depth), domain=DATA), cell_options(layout, False)
    b.invocations = STEPS
    return b.op(cell.upper(), x, *layout.operands(weights), *state, **options)


_ONE_SVDF: dict[str, Any] = {"sizes": SIZES[1:2], "rank": [2], "memory": [5]}


@op_set(emits="SVDF", source="direct", values=FINITE)
@grid("ranks", sizes=SIZES, rank=[1, 2], memory=[2, 5], activation=["none", "relu"])
@grid("hybrid", sizes=SIZES[1:], rank=[1, 2], memory=[5], activation=["none", "relu"], **HYBRID)
@grid("int8", sizes=SIZES[1:], rank=[1, 2], memory=[2, 5], activation=["relu"], modes="int8_io")
@grid("below zero", **_ONE_SVDF, activation=["relu"], zero_point=[5], modes="int8_io")
@grid("uint8 weights", **_ONE_SVDF, activation=["none"], stored=["uint8"], modes="dynamic")
@grid("activations", **_ONE_SVDF, activation=["relu6", "tanh"])
def svdf(
    b: Builder, sizes, rank, memory, activation, asymmetric=False, zero_point=-128, stored="int8"
):
    batch, depth, units = sizes
    types: dict[str, Any] = dict.fromkeys(
        ["x", "feature", "time", "bias", "history", "y"], "float32"
    )
    if b.mode == "dynamic":
        types["feature"], types["time"] = (
            b.quantized(stored, 1 / n / 127) for n in (depth, memory)
        )
    elif b.mode == "int8_io":
        history, time = 2**-13, 2**-12 / memory
        types["x"], types["feature"] = (
            b.quantized("int8", 2**-5, -7),
            b.quantized("int8", 1 / depth / 127),
        )
        types["history"], types["time"] = b.quantized("int16", history), b.quantized("int16", time)
        types["bias"], types["y"] = (
            b.quantized("int32", history * time),
            b.quantized("int8", 2**-7, zero_point),
        )
    x = b.input("x", (batch, depth), types["x"], DATA)
    bias = b.constant("bias", (units,), types["bias"], Domain(typical=(-1, 1)))
    feature, weights = (
        b.constant(name, (units * rank, size), types[name], _weights_of(size, stored))
        for name, size in (("feature", depth), ("time", memory))
    )
    state = b.state("history", (batch, units * rank * memory), types["history"])
    b.invocations = STEPS
    options = cell_options(CellLayout("rnn", activation), asymmetric)
    return b.op("SVDF", x, feature, weights, bias, state, to=types["y"], rank=rank, **options)
