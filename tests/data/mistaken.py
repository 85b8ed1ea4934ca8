"""Back ends with a CONV_2D of their own, each with one mistake. They share no code with mutants."""

import numpy as np

from opgrid.flatmodel.model import read_model

LIMITS = {0: (-np.inf, np.inf), 1: (0, np.inf), 3: (0, 6)}


def convolution(mistake):
    def run(flatbuffer, inputs):
        model = read_model(flatbuffer)
        (op,), (x,), (name,) = model.main.operators, inputs.values(), model.outputs
        (data, weights, bias), result, options = op.inputs, op.outputs[0].lattice, op.options
        x = x.astype(int) - (0 if mistake == "zero point" else data.lattice.zero_point)
        windows = np.lib.stride_tricks.sliding_window_view(x, weights.shape[1:3], (1, 2))
        rows = windows[:, :: options.strideH]
        windows = rows[:, :, :: options.strideW]
        if mistake == "stride":
            windows = rows[:, :, :: options.strideH][:, :, : windows.shape[2]]
        total = np.einsum("nhwcij,oijc->nhwo", windows, weights.constant.astype(int))
        total = total + bias.constant
        if mistake == "accumulator":
            total = total.astype(np.int16)
        code = options.fusedActivationFunction
        as_relu = mistake == "relu6" or (mistake == "strided relu6" and options.strideW > 1)
        code = 0 if mistake == "activation" else 1 if as_relu and code == 3 else code
        real = np.clip(total * data.lattice.scale * weights.lattice.scale.ravel(), *LIMITS[code])
        steps = np.rint(real / result.scale) + result.zero_point
        steps += {"offset": 2, "noise": 7 * (np.arange(steps.shape[2])[:, None] % 3)}.get(
            mistake, 0
        )
        return {name: np.clip(steps, -128, 127).astype(np.int8)}

    return run


right = convolution("")
relu6_as_relu = convolution("relu6")
no_activation = convolution("activation")
no_zero_point = convolution("zero point")
one_stride = convolution("stride")
short_accumulator = convolution("accumulator")
strided_relu6_as_relu = convolution("strided relu6")
offset = convolution("offset")
noisy = convolution("noise")
