"""A user's back ends, in both released forms."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import opgrid


class Session:
    def __init__(self, model):
        interpreter = Interpreter(
            model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        self.runner = interpreter.get_signature_runner("serving_default")

    def invoke(self, inputs):
        if any(value.dtype == np.int8 for value in inputs.values()):
            raise opgrid.Unsupported("no int8 here")
        return self.runner(**inputs)

    def delegation(self):
        return "whole"


class Backend:
    versions = {"my-sdk": "1.2"}  # noqa: RUF012

    def __init__(self, options):
        self.settings = options

    def load(self, model):
        return Session(model)


def wrong(model, inputs):
    return {name: value + 1 for name, value in Session(model).invoke(inputs).items()}
