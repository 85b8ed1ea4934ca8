"""Operators that resize images or take a signal's spectrum."""

from typing import Any

import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.ops import spaces
from opgrid.ops.common import Function, OpSet, by_direct
from opgrid.ops.modes import FINITE, KERNEL_MODES, RANGES, WEIGHTLESS

CENTERS = ["legacy", "corners", "half_pixel"]
HALF, UNALIGNED = ["half_pixel"], ["legacy", "half_pixel"]
# An infinity times a weight of zero is NaN, and a kernel may skip that product.
# Doubling an image of these needs no rounding.
SIXTEENS = Domain(draw=lambda rng, shape: 16 * rng.integers(0, 16, shape))
SIZES = [(7, 9), (2, 3), (8, 3), (6, 8), (1, 5)]
DEPTHS = [(2, 2, 3, 17), (1, 1, 2, 33), (1, 9, 7, 1)]
DYNAMIC = [(1, 2, 1, 67), (None, 3, 2, 2), (1, None, None, 5)]
ODD_SHAPES = [(1, 1, 1, 17), (0, 2, 3, 2)]
FED_SIZES = [(4, 7), (5, 3)]


def _source(dtype) -> str:
    """The kernels take plain uint8, and the converter does not."""
    return by_direct(dtype == "uint8")


def resize(name: str, function: Function, domain: Domain, **options: Any) -> OpSet:
    @op_set(name=name, emits=name.upper(), modes=KERNEL_MODES, source=_source, **options)
    # Up, down, both, doubled (which has a kernel of its own), and to a single row.
    @grid("sizes", shape=[(1, 3, 4, 3)], size=SIZES, centers=CENTERS)
    @grid("depths", shape=DEPTHS, size=[(4, 6)], centers=CENTERS)
    @grid("dynamic shapes", shape=DYNAMIC, size=[(3, 4)], centers=CENTERS[1:])
    @grid("runtime size", shape=[(2, 5, 3, 2)], size=FED_SIZES, centers=CENTERS, kind=["runtime"])
    # Optimized kernels have a path for this ratio too.
    @grid("eightfold", shape=[(1, 2, 3, 8)], size=[(16, 24)], centers=HALF)
    @grid("odd shapes", shape=ODD_SHAPES, size=[(3, 2)], centers=CENTERS[:2], modes="float")
    @grid("modes", shape=[(1, 3, 5, 2)], size=[(6, 10)], centers=HALF, modes=WEIGHTLESS)
    @grid("ranges", shape=[(1, 3, 5, 2)], size=[(6, 10)], centers=HALF, calibration=RANGES)
    @grid("uint8", shape=[(2, 2, 3, 17)], size=[(4, 6)], centers=UNALIGNED, dtype=["uint8"])
    @spaces.RESIZE
    def build(t, shape, size, centers, kind="constant", dtype="float32"):
        x = t.input("x", shape, dtype, SIXTEENS if dtype == "uint8" else domain)
        size = t.given("size", size, kind)
        corners, half = centers == "corners", centers == "half_pixel"
        if dtype == "uint8":
            return t.op(name.upper(), x, size, half_pixel_centers=half)
        y = function(images=x, size=size, align_corners=corners, half_pixel_centers=half)
        return tf.cast(y, dtype)

    return build


resize_bilinear = resize(
    "resize_bilinear", tf.raw_ops.ResizeBilinear, Domain(terms=4), values=FINITE
)
resize_nearest_neighbor = resize(
    "resize_nearest_neighbor", tf.raw_ops.ResizeNearestNeighbor, Domain()
)

SIGNAL = Domain(terms=1024)
LENGTHS = [(1, 8), (2, 2), (4, 8), (8, 4), (2, 32), (16, 2)]


# The length crops or pads the signal. The kernel takes only powers of two.
@op_set(emits="RFFT2D", values=FINITE)
@grid("lengths", shape=[(8,), (67,), (3, 17), (2, 3, 16), (None, 33)], length=[2, 4, 16, 32, 128])
@grid("default length", shape=[(16,), (512,), (2, 1, 2, 8), (2, 1, 3, 1, 4), (0, 8)], length=[None])
@grid("odd lengths", shape=[(3, 12)], length=[1, None], values="random")
def rfft(t: Tensors, shape, length):
    return tf.signal.rfft(t.input("x", shape, domain=SIGNAL), length and [length])


@op_set(emits="RFFT2D", values=FINITE)
@grid("lengths", shape=[(4, 8), (5, 17), (3, 8, 4), (2, 2, 3, 5), (None, 4, 8)], length=LENGTHS)
@grid("default length", shape=[(16, 32), (2, 1, 3, 2, 4), (0, 2, 4)], length=[None])
@grid("runtime length", shape=[(4, 8), (2, 9, 17)], length=[(4, 8)], kind=["runtime"])
@grid("odd lengths", shape=[(4, 6)], length=[(4, 1), None], values="random")
def rfft2d(t: Tensors, shape, length, kind="constant"):
    x = t.input("x", shape, domain=SIGNAL)
    return tf.signal.rfft2d(x, length and t.given("length", length, kind))


WINDOWS = {"hann": tf.signal.hann_window, "hamming": tf.signal.hamming_window, "none": None}


@op_set(emits="RFFT2D", values=FINITE)
@grid("frames", shape=[(67,), (2, 33)], frame=[8, 13], step=[3, 8], length=[None, 8, 32])
@grid("windows", shape=[(2, 1, 33), (None, 33)], frame=[16], step=[4], window=list(WINDOWS))
@grid("padding", shape=[(33,), (2, 17)], frame=[8], step=[5], pad_end=[True])
def stft(t: Tensors, shape, frame, step, length=None, window="hann", pad_end=False):
    x = t.input("x", shape, domain=SIGNAL)
    return tf.signal.stft(x, frame, step, length, WINDOWS[window], pad_end)
