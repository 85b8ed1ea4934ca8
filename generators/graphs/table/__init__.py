"""The operators that graphs are made of, in a file for each family."""

from opgrid.generators.graphs.entry import ENTRIES
from . import elementwise, layers, movement, reductions

__all__ = ["ENTRIES", "NOT_IN_16X8", "elementwise", "layers", "movement", "reductions"]

# The 16x8 quantizer refuses a graph with one of these, or with anything but real values.
NOT_IN_16X8 = {
    *("add_n", "argmax", "argmin", "atan2", "ceil", "cos", "cumsum", "div", "elu", "floor"),
    *("floor_div", "floor_mod", "hard_swish", "l2_normalize", "l2_normalize_all", "log_softmax"),
    *("neg", "pow", "prelu", "reciprocal", "relu1", "relu_0_to_1", "round", "sign", "sin"),
    *("depth_to_space", "space_to_depth", "square", "top_two", "where"),
    *(name for name, each in ENTRIES.items() if each.family in ("cast", "comparison")),
}
