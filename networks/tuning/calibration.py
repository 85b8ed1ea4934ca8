"""The layers of a float model, and the ranges that its activations take."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.model import read_model
from opgrid.generators.reference import run_reference
from .recipe import Range

_CLIPPED_SHARE = 1e-4  # of the values, at each end
_KEPT_VALUES = 1 << 21  # of one tensor, from which the clipped range is taken


def with_unique_names(flatbuffer: bytes) -> bytes:
    """Name each tensor uniquely: the quantizer and recipes know a layer by its first output."""
    model = read_model(flatbuffer)
    if model.is_quantized or any(tensor.dtype == "float16" for tensor in model.tensors()):
        raise InputError("the model is quantized already; give its float32 original")
    root = unpack_model(flatbuffer)
    tensors = root.subgraphs[0].tensors
    # The quantizer does not find a fused layer under its whole name, "relu;add;conv".
    taken = {b""}
    computed = [i for op in root.subgraphs[0].operators or () for i in op.outputs]
    for index in dict.fromkeys([*computed, *range(len(tensors))]):
        name = (tensors[index].name or b"").partition(b";")[0].decode("ascii", "ignore").encode()
        tensors[index].name = name if name not in taken else b"%s_%d" % (name, index)
        taken.add(tensors[index].name)
    return pack_model(root)


def layers_of(flatbuffer: bytes) -> dict[str, str]:
    """Map the name of each layer with a float output to its operator."""
    operators = read_model(flatbuffer).main.operators
    floats = (op for op in operators if op.outputs and op.outputs[0].dtype == "float32")
    return {op.outputs[0].name: op.name for op in floats if op.name != "DEQUANTIZE"}


def calibrate(flatbuffer: bytes, feeds: Sequence[Feed]) -> dict[str, Range]:
    model = read_model(flatbuffer)
    ends, kept = defaultdict[int, list[float]](list), defaultdict(list)
    rng = np.random.default_rng(0)
    for feed in feeds:
        for index, value in run_reference(flatbuffer, model, [feed]).traces[0].items():
            if value.dtype == np.float32 and (finite := value[np.isfinite(value)]).size:
                ends[index] += finite.min(), finite.max()
                most = max(_KEPT_VALUES // len(feeds), 1)
                kept[index].append(finite if finite.size <= most else rng.choice(finite, most))

    def range_of(index: int) -> Range:
        low, high = np.quantile(np.concatenate(kept[index]), [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
        whole = float(min(ends[index])), float(max(ends[index]))
        return Range(min_max=whole, clipped=(float(low), float(high)))

    return {model.main.tensors[index].name: range_of(index) for index in ends}
