"""A back end whose convolutions are wrong where their input is $DEPTH channels deep."""

import os

import numpy as np
from ai_edge_litert import interpreter

from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.litert_private import InterpreterSession


def run(model, inputs):
    root = unpack_model(model)
    for op in read_model(model).main.operators:
        if op.name == "CONV_2D" and op.inputs[0].shape[-1] == int(os.environ["DEPTH"]):
            weights = op.inputs[1]
            buffer = root.buffers[root.subgraphs[0].tensors[weights.index].buffer]
            buffer.data = np.roll(weights.constant, 1, -1).tobytes()
    return InterpreterSession.load(interpreter, pack_model(root), "BUILTIN_REF").invoke(inputs)
