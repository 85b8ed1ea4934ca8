"""Build the model that a recipe describes, with the converter's own quantizer."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import drop_unread_buffers
from opgrid.flatmodel.model import Model, read_model
from opgrid.generators.converter.tf_private import quantize_calibrated
from opgrid.semantics.facts import channel_axis
from .calibration import layers_of
from .correction import corrected
from .recipe import DYNAMIC, FLOAT, INT4, QUANTIZED, Recipe
from .weights import with_quantized_weights


def quantize(flatbuffer: bytes, recipe: Recipe) -> bytes:
    model, root = read_model(flatbuffer), unpack_model(flatbuffer)
    tensors = dict.fromkeys(tensor.name for tensor in model.main.tensors)
    layers = layers_of(flatbuffer)
    for kind, named, known in (
        ("layer", recipe.layers, layers),
        ("tensor", recipe.statistics, tensors),
    ):
        for name in named.keys() - known.keys():
            raise unknown(kind, name, known)
    for name in sorted(layers.keys() - recipe.layers.keys()):
        raise InputError(f"the configuration gives no level for the layer {name!r}")
    if recipe.integer and set(recipe.layers.values()) != {QUANTIZED}:
        raise InputError("with `integer: true`, every layer's level must be quantized")
    if QUANTIZED in recipe.layers.values():
        flatbuffer = _with_quantized_layers(model, root, recipe)
    if {DYNAMIC, INT4} & set(recipe.layers.values()):
        flatbuffer = with_quantized_weights(flatbuffer, recipe.layers)
    return flatbuffer


def _with_quantized_layers(model: Model, root: Any, recipe: Recipe) -> bytes:
    tensors = {tensor.name.decode(): tensor for tensor in root.subgraphs[0].tensors}
    # With this mark, which models from PyTorch have, the quantizer leaves all weights in float.
    root.metadata = [m for m in root.metadata or () if m.name != b"keep_stablehlo_constant"]
    wide = recipe.activations == "16x8"
    for name, seen in recipe.statistics.items():
        low, high = getattr(seen, recipe.ranges)
        if wide:
            low, high = min(low, -high), max(high, -low)
        tensors[name].quantization = schema.QuantizationParametersT(min=[low], max=[high])
    in_float = [name for name, level in recipe.layers.items() if level != QUANTIZED]
    per_channel = recipe.weights == "per_channel"
    for op in model.main.operators if recipe.weight_correction else ():
        if (axis := channel_axis(op.name)) is None:
            continue
        weights = op.inputs[1]
        if weights and weights.constant is not None and op.outputs[0].name not in in_float:
            values = corrected(weights.constant, axis, per_channel)
            tensors[weights.name].buffer = len(root.buffers)
            root.buffers.append(schema.BufferT(values.astype(np.float32).tobytes()))
    quantized = quantize_calibrated(pack_model(root), in_float, wide, per_channel, recipe.integer)
    return _fixed_for_int16_kernels(quantized) if wide else quantized


def quantized_anyway(quantized: bytes, recipe: Recipe) -> list[str]:
    """List the layers that were quantized though the recipe says float: mostly pools."""
    operators = read_model(quantized).main.operators
    on_lattice = {
        op.outputs[0].name for op in operators if op.name != "QUANTIZE" and op.outputs[0].lattice
    }
    return [name for name, level in recipe.layers.items() if level == FLOAT and name in on_lattice]


def _fixed_for_int16_kernels(flatbuffer: bytes) -> bytes:
    """Fix the quantizer's zero points of -1 and int32 biases: kernels need 0, and some int64."""
    root = unpack_model(flatbuffer)
    tensors = root.subgraphs[0].tensors
    for tensor in tensors:
        ranged = tensor.type == schema.TensorType.INT16 and tensor.quantization
        if ranged and tensor.quantization.zeroPoint == [-1]:
            tensor.quantization.zeroPoint = [0]
    for op in read_model(flatbuffer).main.operators:
        is_layer = channel_axis(op.name) is not None
        bias = op.inputs[-1] if is_layer and op.outputs[0].dtype == "int16" else None
        if bias and bias.dtype == "int32" and bias.lattice and bias.constant is not None:
            widened = tensors[bias.index]
            widened.type, widened.buffer = schema.TensorType.INT64, len(root.buffers)
            root.buffers.append(schema.BufferT(bias.constant.astype(np.int64).tobytes()))
    drop_unread_buffers(root)
    return pack_model(root)
