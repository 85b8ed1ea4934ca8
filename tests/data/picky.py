"""Back ends around LiteRT's interpreter, with limits and whims of their own."""

import itertools

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import opgrid
from opgrid.flatmodel.model import read_model

_calls = itertools.count()


class Plain:
    def __init__(self, options):
        self.options = options

    def load(self, model):
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return opgrid.wrap_interpreter(
            Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        )


class Picky(Plain):
    """Takes no int16, and no convolution that is dilated in height."""

    def load(self, model):
        for operator in read_model(model).operators():
            if operator.name != "CONV_2D" or operator.inputs[0].dtype == "int16":
                raise opgrid.Unsupported("no such layer")
            if operator.options.dilationHFactor > 1:
                raise opgrid.Unsupported("no dilation")
        return super().load(model)


class Boastful(Picky):
    supports = {"operators": {"conv_2d": {"types": ["float32"]}}}  # noqa: RUF012


class Drifting(Plain):
    """Each second pair of calls is one ULP off, which the bounds of a convolution allow."""

    def load(self, model):
        self.session = super().load(model)
        return self

    def invoke(self, inputs):
        odd = next(_calls) // 2 % 2
        outputs = self.session.invoke(inputs)
        return {name: np.nextafter(y, np.float32(9e9)) if odd else y for name, y in outputs.items()}
