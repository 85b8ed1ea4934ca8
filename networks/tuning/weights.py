"""Quantize only the weights of some layers. Their data stays in float."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import integer_limits
from opgrid.flatmodel.model import Model, Operator, Tensor, read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.direct.quantization import Quantized
from opgrid.semantics.operators import RECORDS
from .recipe import DYNAMIC, INT4

BLOCK = 32
# The builtins that have kernels for this. Their weights are operand 1, with channels on this axis.
_CHANNEL_AXES = {"FULLY_CONNECTED": 0, "CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "EMBEDDING_LOOKUP": 0}
_FEWEST_WEIGHTS = 256  # below this, the scales would take what is saved


def float_weights(op: Operator) -> Tensor | None:
    """Return the layer's weights, if they can be quantized alone."""
    weights = (
        op.inputs[1] if op.name in _CHANNEL_AXES and op.outputs[0].dtype == "float32" else None
    )
    if not (weights and weights.dtype == "float32" and weights.constant is not None):
        return None
    return weights if weights.constant.size >= _FEWEST_WEIGHTS and not weights.sparse else None


def takes_blocks(op: Operator) -> bool:
    weights = float_weights(op)
    return bool(weights and op.name == "FULLY_CONNECTED" and weights.shape[-1] % BLOCK == 0)


def with_quantized_weights(flatbuffer: bytes, levels: Mapping[str, str]) -> bytes:
    model = read_model(flatbuffer)
    tensors, operators = list(model.main.tensors), []
    made: dict[tuple[Tensor, int, bool], Tensor] = {}
    for op in model.main.operators:
        level = levels.get(op.outputs[0].name) if op.outputs else None
        if level in (DYNAMIC, INT4) and (weights := float_weights(op)):
            how = weights, _CHANNEL_AXES[op.name], level == INT4 and takes_blocks(op)
            if how not in made:
                made[how] = replace(_quantized(*how), index=len(tensors))
                tensors.append(made[how])
            op = replace(op, inputs=(op.inputs[0], made[how], *op.inputs[2:]))
            op = replace(op, version=RECORDS[op.name].versions_used(op)[-1])
        operators.append(op)
    unread = {each[0] for each in made} - {t for op in operators for t in op.inputs}
    tensors = [
        replace(t, name="", shape=(0,), constant=None) if t in unread else t for t in tensors
    ]
    main = replace(model.main, tensors=tuple(tensors), operators=tuple(operators))
    return write_model(Model([main, *model.graphs[1:]], model.inputs, model.outputs))


def _quantized(weights: Tensor, axis: int, in_blocks: bool) -> Tensor:
    assert weights.constant is not None
    dtype, sizes = "int4" if in_blocks else "int8", np.abs(weights.constant)
    if in_blocks:
        largest = sizes.reshape(len(sizes), -1, BLOCK).max(-1)
    else:
        largest = np.moveaxis(sizes, axis, 0).reshape(sizes.shape[axis], -1).max(-1)
    most = integer_limits(dtype)[1]
    scale = np.maximum(largest / most, 2**-14 if in_blocks else 1e-30)
    lattice = Quantized(dtype, scale, 0, axis, BLOCK * in_blocks).lattice(weights.shape)
    stored = np.clip(lattice.nearest(weights.constant), -most, most)
    return replace(weights, dtype=dtype, lattice=lattice, constant=stored)
