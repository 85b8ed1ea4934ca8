"""Models of every kind that LiteRT loads, built with the schema's own classes."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from helpers import SHARED, in_process, needs_shared, run
from opgrid import InputError, read_cases
from opgrid.flatmodel.model import read_model
from opgrid.networks.data import Sizes, load_data
from opgrid.networks.extract import Extraction, extract
from opgrid.networks.loading import load_network
from opgrid.networks.model_file import ModelFile

WEIGHTS = np.array([1, 2, 3, 4], "f4")


class Net:
    def __init__(self):
        self.root = schema.ModelT(3, [], [], buffers=[schema.BufferT()])
        self.new_graph()

    def new_graph(self):
        self.graph = schema.SubGraphT([], [], [], [])
        self.root.subgraphs.append(self.graph)

    def tensor(self, shape, dtype="float32", data=None, scale=None):
        kind, number = getattr(schema.TensorType, dtype.upper()), len(self.graph.tensors)
        tensor = schema.TensorT(list(shape), kind, name=f"t{number}")
        if data is not None:
            tensor.buffer = len(self.root.buffers)
            self.root.buffers.append(schema.BufferT(np.frombuffer(data.tobytes(), "u1")))
        if scale:
            tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        self.graph.tensors.append(tensor)
        return number

    def input(self, shape, dtype="float32", scale=None):
        self.graph.inputs.append(self.tensor(shape, dtype, scale=scale))
        return self.graph.inputs[-1]

    def constant(self, array):
        return self.tensor(array.shape, array.dtype.name, array)

    def op(self, name, inputs, shape, dtype="float32", options=None, scale=None):
        """Its result is the graph's output, until another operator follows."""
        code = getattr(schema.BuiltinOperator, name)
        self.graph.outputs = [self.tensor(shape, dtype, scale=scale)]
        op = schema.OperatorT(len(self.root.operatorCodes), inputs, self.graph.outputs)
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
            op.builtinOptions = options
        version = 2 if name == "BROADCAST_TO" else 1
        self.root.operatorCodes.append(schema.OperatorCodeT(min(code, 127), None, version, code))
        self.graph.operators.append(op)
        return self.graph.outputs[0]

    def sign(self, key):
        ends = self.graph.inputs, self.graph.outputs
        ports = ([schema.TensorMapT(f"p{i}", i) for i in end] for end in ends)
        signature = schema.SignatureDefT(*ports, key, self.root.subgraphs.index(self.graph))
        self.root.signatureDefs = [*(self.root.signatureDefs or ()), signature]

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def adding():
    net = Net()
    net.op("ADD", [net.input([4]), net.constant(WEIGHTS)], [4])
    return net


def extracted(tmp_path, data):
    """The cases, with the whole model last."""
    (tmp_path / "m.tflite").write_bytes(data)
    model = load_network(ModelFile(tmp_path / "m.tflite"))
    samples = load_data(None, model, Sizes(None, {}), 3, 0)
    extract(model, samples, Extraction("m"), tmp_path / "m.zip")
    return [case for case in read_cases(tmp_path / "m.zip") if case.params["layer"] != "unchanged"]


def assert_adds(cases):
    assert len(cases) == 2
    for case in cases:
        (x,), (y, *_) = case.invocations[0].inputs.values(), case.invocations[0].outputs.values()
        assert np.array_equal(y.value, x + WEIGHTS)


CHANGES = {
    "toco": lambda n: setattr(n.graph.operators[0], "mutatingVariableInputs", [False, False]),
    "metadata_buffer": lambda n: setattr(n.root, "metadataBuffer", [0]),
    "external": lambda n: vars(n.root).update(externalBuffers=[], externalBufferGroups=[]),
    "variant_tensors": lambda n: setattr(n.graph.tensors[1], "variantTensors", []),
    "data_in_buffer_0": lambda n: setattr(n.root.buffers[0], "data", [1, 2, 3]),
    "nameless_signature": lambda n: n.sign(None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_field_of_the_schema(tmp_path, change):
    CHANGES[change](net := adding())
    assert_adds(extracted(tmp_path, net.bytes()))


@pytest.mark.parametrize("buffers", [None, []])
def test_no_buffers(tmp_path, buffers):
    net = Net()
    net.op("ABS", [net.input([4])], [4])
    net.root.buffers = buffers
    assert len(extracted(tmp_path, net.bytes())) == 2


def test_data_behind_the_flatbuffer(tmp_path):
    net = adding()
    net.root.buffers[1] = schema.BufferT(offset=1024, size=16)
    vars(net.graph.operators[0]).update(largeCustomOptionsOffset=1040, largeCustomOptionsSize=3)
    data = net.bytes().ljust(1024, b"\0") + WEIGHTS.tobytes() + b"abc"
    cases = extracted(tmp_path, data)
    assert_adds(cases)
    (op,) = schema.ModelT.InitFromPackedBuf(cases[0].model).subgraphs[0].operators
    assert (op.customOptions.tobytes(), op.largeCustomOptionsOffset) == (b"abc", 0)
    with pytest.raises(InputError, match="damaged"):
        extracted(tmp_path, data[:1030])


def test_the_signature_is_in_a_later_subgraph_and_calls_the_first(tmp_path):
    net = adding()
    net.new_graph()
    net.op("NEG", [net.input([4])], [4])
    net.sign("other")
    net.new_graph()
    net.op(
        "IF", [net.constant(np.array([True])), net.input([4])], [4], options=schema.IfOptionsT(0, 1)
    )
    net.sign("serving_default")
    assert_adds(extracted(tmp_path, net.bytes()) * 2)


def dense(net, weights, units, depth):
    options = schema.FullyConnectedOptionsT()
    net.op("FULLY_CONNECTED", [net.input([2, depth]), weights, -1], [2, units], options=options)


def test_two_bit_weights(tmp_path):
    net = Net()
    weights = net.tensor([4, 4], "int2", np.full(4, 0b11_10_01_00, "u1"), scale=0.5)
    inputs = [net.input([2, 4], "int8", 0.1), weights, -1]
    net.op("FULLY_CONNECTED", inputs, [2, 4], "int8", schema.FullyConnectedOptionsT(), 0.2)
    layer, _ = extracted(tmp_path, net.bytes())
    assert read_model(layer.model).main.operators[0].inputs[1].constant[0].tolist() == [
        0,
        1,
        -2,
        -1,
    ]


def test_a_layer_that_cannot_be_bounded_leaves_the_others(tmp_path):
    net = Net()
    cast = net.op("CAST", [net.tensor([4], "int2", np.ones(1, "u1"))], [4])
    net.op("ADD", [net.input([4]), cast], [4])
    assert [case.params["layer"] for case in extracted(tmp_path, net.bytes())] == [1, "all"]


@pytest.mark.parametrize("scale", [0.5, None])
def test_a_move_that_changes_the_scale_is_not_blamed_on_the_kernel(tmp_path, scale):
    net = Net()
    operands = [net.input([2, 3], "int8", scale), net.constant(np.int32([1, 0]))]
    net.op("TRANSPOSE", operands, [3, 2], "int8", scale=2.0)
    assert extracted(tmp_path, net.bytes()) == []


def test_weights_quantized_by_blocks(tmp_path):
    net, scales = Net(), np.arange(1, 9, dtype="f2").reshape(4, 2) / 8
    net.tensor([1])  # which the layer's model lacks, so that the others get new indices
    weights = net.tensor([4, 64], "int4", np.arange(128, dtype="u1"))
    net.graph.tensors[weights].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(net.constant(scales), -1, 32),
    )
    dense(net, weights, 4, 64)
    layer, _ = extracted(tmp_path, net.bytes())
    assert "optimized kernels" in layer.info.message
    stored, first = read_model(layer.model).main.operators[0].inputs[1], layer.invocations[0]
    assert np.array_equal(stored.lattice.scale[:, ::32], scales)
    exact = first.inputs["x0"] @ stored.lattice.real(stored.constant).T
    expected = first.outputs["y0"]
    np.testing.assert_allclose(expected.right, exact, rtol=1e-6)
    assert (layer.info.outcome, expected.check(expected.value)) == ("ok", None)


F, I = "float32", "int32"  # noqa: E741
DOMAINS = {  # the shape and type of each input, and the output's shape
    "LOG": ([([9], F)], [9]),
    "SQRT": ([([9], F)], [9]),
    "FLOOR_DIV": ([([9], I), ([9], I)], [9]),
    "GATHER_ND": ([([1, 5], F), ([7, 2], I)], [7]),
    "SCATTER_ND": ([([3, 2], I), ([3], F), ([2], I)], [1, 5]),
    "RESHAPE": ([([2, 6], "string"), ([2], I)], [3, 4]),
    "BROADCAST_TO": ([([3], F), ([2], I)], [5, 3]),
    "TILE": ([([2, 3], F), ([2], I)], [4, 9]),
    "TRANSPOSE": ([([2, 3, 4], F), ([3], I)], [3, 4, 2]),
    "PAD": ([([2, 3], F), ([2, 2], I)], [5, 3]),
    "SLICE": ([([4, 5], F), ([2], I), ([2], I)], [2, 3]),
    "RANGE": ([([], I)] * 3, [6]),
    "EXPAND_DIMS": ([([2, 3], F), ([], I)], [2, 3, 1]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DOMAINS)
def test_inputs_lie_in_the_operators_domain(tmp_path, name):
    (inputs, shape), net = DOMAINS[name], Net()
    dtype = F if name == "SCATTER_ND" else inputs[0][1]
    net.op(name, [net.input(*each) for each in inputs], shape, dtype)
    for invocation in extracted(tmp_path, net.bytes())[-1].invocations:
        y = next(iter(invocation.outputs.values())).value
        assert list(y.shape) == shape
        assert dtype == "string" or np.isfinite(y).all()


def test_a_domain_deep_in_the_model(tmp_path):
    net = Net()
    negated = net.op("NEG", [net.input([9])], [9])
    net.op(
        "RSQRT", [net.op("QUANTIZE", [negated], [9], "int8", scale=0.01)], [9], "int8", scale=0.02
    )
    assert (extracted(tmp_path, net.bytes())[0].invocations[0].inputs["x0"] < 0).all()


def test_a_kernel_overrides_the_declared_type(tmp_path):
    net = Net()
    x = net.input([4], "int32")
    net.op("ADD", [net.op("ADD", [x, x], [4], "float32"), x], [4], "int32")
    assert len(extracted(tmp_path, net.bytes())) == 3


def test_a_model_without_inputs(tmp_path):
    net = Net()
    net.op("NEG", [net.constant(WEIGHTS)], [4])
    assert len(extracted(tmp_path, net.bytes())) == 2


def test_what_litert_cannot_run_is_named(tmp_path):
    net = Net()
    net.op("ADD", [net.input([4], "int8"), net.constant(WEIGHTS)], [4])
    with pytest.raises(InputError, match=r"LiteRT's reference kernels failed: .*ADD"):
        extracted(tmp_path, net.bytes())


@pytest.mark.slow
@needs_shared
def test_models_from_literts_tree(tmp_path):
    for path in (SHARED / "models/odd").glob("*.tflite"):
        made = in_process("extract", path, "--out", tmp_path / "cut")
        assert made.returncode == 0, made.stderr
    outcomes = run(tmp_path, tmp_path / "cut", "--backend=litert-reference").outcomes
    failed = [case for case, outcome in outcomes.items() if outcome not in ("pass", "skipped")]
    # Its hidden zero point is -128, so it meets integer-lstm-mirrors-the-hidden-zero-point.
    assert failed == ["lstm_quantized/int8_io/random/layer=1,op=LSTM"]
