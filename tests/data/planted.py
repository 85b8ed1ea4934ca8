"""Back ends whose CONV_2D is wrong under a condition on its options, types and shapes."""

import numpy as np
from ai_edge_litert import interpreter

from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.litert_private import InterpreterSession

SAME, RELU6 = 0, 3


def faulty_when(condition, fault=None):
    def run(model, inputs):
        outputs = InterpreterSession.load(interpreter, model, "BUILTIN_REF").invoke(inputs)
        for op in read_model(model).main.operators:
            if op.name == "CONV_2D" and condition(op.options, *op.inputs[:2]):
                return (fault or scrambled)(outputs)
        return outputs

    return run


def scrambled(outputs):
    return {
        name: np.where(value > 0, -100, 100).astype(value.dtype) for name, value in outputs.items()
    }


def raising(outputs):
    raise RuntimeError(f"<b>tile {outputs['y'].size}</b> overflows </script><img src=x>")


def dilation(options):
    return max(options.dilationHFactor, options.dilationWFactor)


strided = faulty_when(lambda o, x, w: max(o.strideH, o.strideW) > 1)
relu6_in_16x8 = faulty_when(
    lambda o, x, w: x.dtype == "int16" and o.fusedActivationFunction == RELU6
)
dilated_int8 = faulty_when(
    lambda o, x, w: x.dtype == "int8" and dilation(o) > 1 and o.padding == SAME
)
deep = faulty_when(lambda o, x, w: x.shape[-1] > 8 and o.padding != SAME, raising)
pointwise = faulty_when(lambda o, x, w: w.shape[1:3] == (1, 1) and x.dtype == "float32")
two_bugs = faulty_when(lambda o, x, w: o.strideH > 1 or o.fusedActivationFunction == RELU6)
erratic = faulty_when(lambda o, x, w: w.constant.tobytes()[0] % 4 == 0)
