"""Keras's grouped, separable and transposed convolutions."""

from opgrid import grid, op_set
from opgrid.ops.modes import RANDOM
from .calling import MODES, SIGNALS, called

SHAPES = {1: (2, 7, 4), 2: (1, 5, 6, 4), 3: (1, 3, 4, 5, 4)}
PADDINGS = ["same", "valid"]


def _convolved(t, name, rank, *sizes, **options):
    def make(layers):
        return getattr(layers, name.format(rank))(*sizes, activation="relu", **options)

    return called(t, make, t.input("x", SHAPES[rank], domain=SIGNALS))


@op_set(values=RANDOM)
@grid("geometry", rank=[1, 2], groups=[1, 2, 4], padding=PADDINGS, dilation=[1, 2])
@grid("causal", rank=[1], groups=[1, 2], padding=["causal"], dilation=[1, 2])
@grid("volumes", rank=[3], groups=[1, 2], padding=["same"])
@grid("modes", rank=[2], groups=[1, 2], padding=["same"], filters=[60], modes=MODES)
def keras_conv(t, rank, groups, padding, dilation=1, filters=8):
    options = {"groups": groups, "padding": padding, "dilation_rate": dilation}
    return _convolved(t, "Conv{}D", rank, filters, 3, **options)


@op_set(values=RANDOM)
@grid("geometry", rank=[1, 2], stride=[1, 2], multiplier=[1, 2], padding=PADDINGS)
@grid("modes", rank=[2], stride=[1], multiplier=[2], padding=["same"], modes=MODES[3:])
def keras_separable_conv(t, rank, stride, multiplier, padding):
    options = {"strides": stride, "depth_multiplier": multiplier, "padding": padding}
    return _convolved(t, "SeparableConv{}D", rank, 5, 3, **options)


@op_set(values=RANDOM)
@grid("geometry", rank=[1, 2, 3], stride=[1, 2, 3], padding=PADDINGS)
@grid("output padding", rank=[1, 2], stride=[2], padding=PADDINGS, extra=[0, 1])
@grid("modes", rank=[2], stride=[2], padding=["same"], filters=[30], modes=MODES)
def keras_transposed_conv(t, rank, stride, padding, extra=None, filters=3):
    options = {"strides": stride, "padding": padding}
    return _convolved(t, "Conv{}DTranspose", rank, filters, 3, output_padding=extra, **options)
