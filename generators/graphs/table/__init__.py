"""The operators that graphs are made of, in a file for each family."""

from opgrid.generators.graphs.entry import ENTRIES
from . import elementwise, layers, movement, reductions

__all__ = ["ENTRIES", "elementwise", "layers", "movement", "reductions"]
