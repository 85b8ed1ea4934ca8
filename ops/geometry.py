"""Sliding windows: which fit, and their options for models that are written directly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# The schema's name of each fused activation.
FUSED_NAMES = {
    "none": "NONE",
    "relu": "RELU",
    "relu1": "RELU_N1_TO_1",
    "relu6": "RELU6",
    "tanh": "TANH",
}


def fits(shape, kernel, padding, dilation=(1, 1, 1)) -> bool:
    """Whether the window leaves an output."""
    axes = zip(shape[1:-1], kernel, dilation, strict=False)
    return padding != "VALID" or all((width - 1) * gap < size for size, width, gap in axes)


def plain_window(shape, kernel, stride, dilation, padding):
    """A window that fits, and is dilated only if it is unstrided and larger than 1x1."""
    dilated = max(dilation) > 1
    sensible = not dilated or (np.max(stride) == 1 and max(kernel) > 1)
    return sensible and fits(shape, kernel, padding, dilation)


def window_options(
    stride: Sequence[int], padding: str, activation: str, dilation: Sequence[int] = ()
) -> dict[str, Any]:
    axes = "dhw"[-len(stride) :]
    return {
        "padding": padding,
        "fused_activation_function": FUSED_NAMES[activation],
        **{f"stride_{axis}": step for axis, step in zip(axes, stride, strict=True)},
        **{f"dilation_{axis}_factor": gap for axis, gap in zip(axes, dilation, strict=False)},
    }
