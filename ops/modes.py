"""The modes, kinds of values and calibrations that several families share."""

from opgrid.generators.declare.values import CALIBRATIONS
from opgrid.suite.modes import INTEGER_MODES

__all__ = ["CALIBRATIONS"]  # beside what is defined here

# The modes for a model without weights, which the fp16 and dynamic modes would leave unchanged.
WEIGHTLESS = ("float", *INTEGER_MODES)
# One mode for each kind of kernel; int8 and uint8_io differ from int8_io only in I/O types.
KERNEL_MODES = ("float", "int8_io", "16x8")
INTEGER_KERNELS = ("int8_io", "16x8")
FINITE = ["random", "edges"]
SIDES = ["ordinary", "one_sided"]
RANGES = ["one_sided", "tiny", "wide"]
QUANTIZED = ("dynamic", "int8_io", "16x8")
# Where only the geometry varies, other values would find nothing more.
RANDOM = "random"
