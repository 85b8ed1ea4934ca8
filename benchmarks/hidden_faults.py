"""Back ends with a fault that the fixed grids miss. `hunt.py` searches for each."""

import numpy as np
from ai_edge_litert import interpreter

from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.litert_private import InterpreterSession

EPSILON = np.finfo(np.float32).eps


def planted(builtin, change):
    """The reference kernels, but `change(op, x, y)` gives the output of one builtin."""

    def run(model, inputs):
        outputs = InterpreterSession.load(interpreter, model, "BUILTIN_REF").invoke(inputs)
        operators = read_model(model).main.operators
        if operators[-1].name != builtin:
            return outputs
        with np.errstate(all="ignore"):
            return {
                "y": change(operators[-1], inputs["x"], outputs["y"]).astype(outputs["y"].dtype)
            }

    return run


def drifted(y, terms, strain):
    """At a strain of 1, about the error that a float sum of so many terms may have."""
    return y * (1 + 2 * EPSILON * terms * np.float64(strain) ** 4) if y.dtype == np.float32 else y


def spoiled(y, condition):
    return np.where(y > 0, -y, y + 9) if condition else y


# The error grows towards the faulty region.


def _long_wide_products(op, x, y):
    terms = op.inputs[1].shape[1]
    return drifted(y, terms, terms * y.size / 3.2e6)


def _large_filters(op, x, y):
    channels, *window = op.inputs[1].shape
    return drifted(y, np.prod(window), np.prod(window) * channels / 8e4)


def _large_windows(op, x, y):
    o = op.options
    area = min(o.filterHeight, x.shape[1]) * min(o.filterWidth, x.shape[2])
    return drifted(y, area, area * x.shape[3] / 8000)


long_wide_products = planted("FULLY_CONNECTED", _long_wide_products)
large_filters = planted("CONV_2D", _large_filters)
large_windows = planted("AVERAGE_POOL_2D", _large_windows)

# All is exact, right up to the faulty region.

odd_tile = planted(
    "DEPTHWISE_CONV_2D",
    lambda op, x, y: spoiled(y, x.shape[3] % 16 == 13 and op.inputs[1].shape[2] == 6),
)
wide_margin = planted(
    "PAD", lambda op, x, y: spoiled(y, x.ndim == 3 and y.shape[2] - x.shape[2] > 32)
)
short_run = planted(
    "SLICE", lambda op, x, y: spoiled(y, x.ndim == 4 and x.shape[3] > 64 and y.shape[3] % 16 == 11)
)

# Each fault's set, and whether there is a signal.
FAULTS = {
    "long_wide_products": ("fully_connected", True),
    "large_filters": ("conv", True),
    "large_windows": ("avg_pool", True),
    "odd_tile": ("depthwiseconv", False),
    "wide_margin": ("pad", False),
    "short_run": ("slice", False),
}
