"""LiteRT's real kernels, given a model of which one thing is misread. No mutant is involved."""

from ai_edge_litert import interpreter

from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.runners.backends.litert_private import InterpreterSession


def misreading(change):
    def run(flatbuffer, inputs):
        model = unpack_model(flatbuffer)
        (graph,) = model.subgraphs
        (operator,) = graph.operators
        change(operator.builtinOptions, [graph.tensors[i] for i in operator.inputs if i >= 0])
        changed = pack_model(model)
        return InterpreterSession.load(interpreter, changed, "BUILTIN_REF").invoke(inputs)

    return run


@misreading
def nothing(options, operands):
    pass


@misreading
def no_activation(options, operands):
    options.fusedActivationFunction = 0


@misreading
def relu6_as_relu(options, operands):
    if options.fusedActivationFunction == 3:
        options.fusedActivationFunction = 1


@misreading
def one_stride(options, operands):
    options.strideW = options.strideH


@misreading
def one_zero_point(options, operands):
    if operands[0].quantization:
        operands[1].quantization.zeroPoint = operands[0].quantization.zeroPoint
