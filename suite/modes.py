"""The modes in which a graph is converted."""

from enum import StrEnum
from typing import Self


class Mode(StrEnum):
    """How a model is quantized. The converter's options follow from a mode's three types."""

    # Its name in ids, then the types of weights, of activations, and of inputs and outputs.
    FLOAT = "float"
    FP16 = "fp16", "float16"
    DYNAMIC = "dynamic", "int8"
    INT4 = "int4", "int4"  # in blocks of 32; TensorFlow's converter cannot make it
    INT8 = "int8", "int8", "int8"
    INT8_IO = "int8_io", "int8", "int8", "int8"
    UINT8_IO = "uint8_io", "int8", "int8", "uint8"
    INT16X8 = "16x8", "int8", "int16", "int16"

    def __new__(cls, name: str, *_: str) -> Self:
        mode = str.__new__(cls, name)
        mode._value_ = name
        return mode

    def __init__(self, _: str, *types: str) -> None:
        self.weights, self.activations, self.ports, *_rest = *types, *["float32"] * 3
        self.is_integer = self.activations != "float32"  # such a mode needs calibration


MODE_NAMES = tuple(map(str, Mode))
ALL_MODES = tuple(str(mode) for mode in Mode if mode is not Mode.INT4)  # of TensorFlow's converter
INTEGER_MODES = tuple(str(mode) for mode in Mode if mode.is_integer)
