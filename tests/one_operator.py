"""Models of one operator, quantized too, and what LiteRT's kernels give for them."""

from dataclasses import dataclass, field

import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.arrays import dtype_name
from opgrid.flatmodel.model import Graph, Model, Operator, Tensor, read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.direct.quantization import Quantized
from opgrid.runners.backends.litert_private import InterpreterSession
from opgrid.runners.support.accuracy import shipped_accuracy
from opgrid.semantics.comparison.accepted import accepted, outside, rms_ratio
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.semantics.records.losses import no_losses

REFERENCE, OPTIMIZED, XNNPACK = KERNELS = "BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"
BACK_ENDS = {REFERENCE: "litert-reference", OPTIMIZED: "litert-builtin", XNNPACK: "litert-xnnpack"}


@dataclass
class Operand:
    """`kind` is "input", "constant", "state" or "result". The last two lend only type and shape."""

    value: np.ndarray
    kind: str = "input"
    scale: object = None
    zero_point: int = 0
    axis: int = 0


@dataclass
class Built:
    flatbuffer: bytes
    feed: dict = field(default_factory=dict)

    @property
    def model(self):
        return read_model(self.flatbuffer)

    def run(self, kernels, invocations=1):
        session = InterpreterSession.load(interpreter, self.flatbuffer, kernels)
        return [session.invoke(self.feed) for _ in range(invocations)]

    def meaning(self, invocations=1, losses=no_losses):
        model = self.model
        return [
            {name: accepted(x, model.outputs[name].dtype) for name, x in outputs.items()}
            for outputs in evaluate(model, [self.feed] * invocations, losses=losses)
        ]

    def check(self, kernels=KERNELS, invocations=1):
        """Assert that these kernels are within their accuracy. Return what output 0 accepts."""
        for each in kernels:
            meant = self.meaning(invocations, shipped_accuracy([BACK_ENDS[each]]).at)
            for outputs, rights in zip(self.run(each, invocations), meant, strict=True):
                for name, right in rights.items():
                    got = outputs[name]
                    assert got.shape == right.ideal.shape, each
                    wrong = outside(got, right)
                    assert not wrong.any(), (each, got[wrong], right.low[wrong], right.high[wrong])
                    assert rms_ratio(got, right) <= 1, each
        return self.meaning(invocations)[-1]["y0"]


def constant(values, dtype="int32"):
    return Operand(np.asarray(values, dtype), "constant")


def result(dtype="float32", scale=None, zero_point=0, shape=()):
    return Operand(np.zeros(shape, dtype), "result", scale, zero_point)


def floats(rng, shape, kind="input", size=1.0):
    return Operand(rng.uniform(-size, size, shape).astype(np.float32), kind)


def integers(rng, shape, scale, zero_point=0, kind="input", dtype="int8", axis=0):
    high = np.iinfo(dtype).max
    values = rng.integers(max(np.iinfo(dtype).min, -high), high, shape, dtype, endpoint=True)
    return Operand(values, kind, scale, zero_point, axis)


def build(builtin, operands, results, options_type="", version=1, **options):
    """Write the operator just as it is given. Unlike `opgrid.Builder`, this asks no meaning."""
    tensors = {}

    def tensor(name, x):
        dtype, shape = dtype_name(x.value), x.value.shape
        lattice = None
        if x.scale is not None:
            lattice = Quantized(dtype, x.scale, x.zero_point, x.axis).lattice(shape)
        value = x.value if x.kind == "constant" else None
        tensors[name] = Tensor(len(tensors), name, dtype, shape, lattice, value, x.kind == "state")
        return tensors[name]

    inputs = tuple(x and tensor(f"x{i}", x) for i, x in enumerate(operands))
    outputs = tuple(tensor(f"y{i}", y) for i, y in enumerate(results))
    table = getattr(schema, f"{options_type}T")(**options) if options_type else None
    feed = {f"x{i}": x.value for i, x in enumerate(operands) if x and x.kind == "input"}
    operator = Operator(builtin, version, False, inputs, outputs, table)
    fed = {name: tensors[name] for name in feed}
    graph = Graph(tuple(tensors.values()), (operator,), tuple(fed.values()), outputs)
    return Built(write_model(Model([graph], fed, {y.name: y for y in outputs})), feed)


def absolute(shape, dynamic=()):
    """A model of one ABS, from `x` to `y`."""
    x, y = (Tensor(i, "xy"[i], "float32", shape, None, None, dynamic=dynamic) for i in (0, 1))
    graph = Graph((x, y), (Operator("ABS", 1, False, (x,), (y,), None),), (x,), (y,))
    return write_model(Model([graph], {"x": x}, {"y": y}))


def quantization(scale, zero_point=0, axis=0):
    made = schema.QuantizationParametersT()
    made.scale = np.ravel(scale).astype(np.float32).tolist()
    made.zeroPoint, made.quantizedDimension = [zero_point] * len(made.scale), axis
    return made


def quantized_layer(rng, builtin, dtype="int8", powers_of_two=False, size=6, **options):
    """A CONV_2D, DEPTHWISE_CONV_2D or FULLY_CONNECTED whose outputs fill their range."""

    def scales(shape=()):
        exponents = rng.uniform(-7, -6, shape)
        return np.float32(2 ** (np.round(exponents) if powers_of_two else exponents))

    def zero_point():
        return {"int8": int(rng.integers(-20, 20)), "uint8": 120, "int16": 0}[dtype]

    data, weights, axis, options_type = {
        "CONV_2D": ((2, size, size, 3), (8, 2, 3, 3), 0, "Conv2DOptions"),
        "DEPTHWISE_CONV_2D": ((2, size, size, 4), (1, 3, 2, 8), 3, "DepthwiseConv2DOptions"),
        "FULLY_CONNECTED": ((size * size, 17), (8, 17), 0, "FullyConnectedOptions"),
    }[builtin]
    if "CONV" in builtin:
        options = {"strideH": 1, "strideW": 1} | options
    if "DEPTHWISE" in builtin:
        options["depthMultiplier"] = 2
    x = integers(rng, data, scales(), zero_point(), dtype=dtype)
    if dtype == "uint8":
        w = integers(rng, weights, scales(), 128, "constant", dtype)
    else:
        w = integers(rng, weights, scales(8), 0, "constant", axis=axis)
    sums = rng.integers(-999, 999, 8, "int64" if dtype == "int16" else "int32")
    bias = Operand(sums, "constant", x.scale * w.scale)
    y = result(dtype, 4 * scales(), zero_point(), (1,) * len(data))
    return build(builtin, [x, w, bias], [y], options_type, **options)
