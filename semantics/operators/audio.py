"""The custom ops that turn sound into the features of a speech model."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.activations import LIBRARY_ULPS, RECIPROCAL_ULPS
from opgrid.semantics.arithmetic.interval import Interval, Misfit
from opgrid.semantics.arithmetic.sums import sum_of_products
from opgrid.semantics.records import roles
from opgrid.semantics.records.builtin import FLOAT, Node, Overflow, builtin

_LEAST_BAND = 1e-12


@builtin("AudioSpectrogram", types=FLOAT, overflow=Overflow.SPOILS_ALL)
def audio_spectrogram(op: Node, x: Interval) -> Interval:
    """The magnitude of each frame's Fourier transform, or its square, as [channel, frame, bin].

    `x` is [sample, channel]. A frame has `window_size` samples, and one starts every `stride`. It
    is weighted by the periodic Hann window, and padded with zeros to a power of two.

    Budget: each part of a bin has the error of a direct sum over the frame, which covers a fast
    transform too. The window and the transform's factors are cosines, so each adds a cosine's
    error for each sample. The squares, their sum and the root then round.
    """
    options, eps = op.custom_options, op.precision.eps
    size, stride = options.get("window_size", 0), options.get("stride", 0)
    if size < 2 or stride < 1:
        raise Misfit("it needs a window of two samples or more, and a positive stride")
    starts = np.arange(0, x.shape[0] - size + 1, stride)
    frames = x.transpose(1, 0)[:, starts[:, None] + np.arange(size)]
    window = (1 - np.cos(2 * np.pi * np.arange(size) / size)) / 2
    magnitude = np.abs(np.fft.rfft(frames.ideal * window, 1 << (size - 1).bit_length()))

    each = frames.radius * window + frames.magnitude * eps * (size * window + 2 * LIBRARY_ULPS)
    error = np.sqrt(2) * each.sum(-1, keepdims=True)
    power = abs(op.exact(magnitude).widened(0, error)).increasing(np.square).widened(2)
    unsure = np.broadcast_to(~np.isfinite(error), power.shape)
    if not options.get("magnitude_squared"):
        power = power.clipped(0, np.inf).increasing(np.sqrt).widened(RECIPROCAL_ULPS)
    return power.open(unsure).nan_too(unsure)


@builtin(
    "Mfcc",
    types=FLOAT,
    operands=[roles.POSITIVE_DATA, roles.index(lambda op: [16000])],
    overflow=Overflow.SPOILS_ALL,
)
def mfcc(op: Node, power: Interval, rate: Interval) -> Interval:
    """The first terms of the cosine transform (DCT-II) of the logarithms of a spectrum's bands.

    The last axis of `power` has squared magnitudes, from 0 Hz to half the sample rate. A band is a
    sum of magnitudes under a triangle, and at least 1e-12. The triangles overlap by half, and are
    evenly spaced in mels between the two frequency limits. The transform of N bands is scaled by
    `sqrt(2 / N)`.

    Budget: the errors of the roots, the logarithms and both sums. A kernel may work out its weights
    in the data's type too. So a triangle's height has the error of a difference of mels, and a
    cosine that of its angle.
    """
    options, bins = op.custom_options, power.shape[-1]
    bands, count = (
        options.get(f"{name}_count", 0) for name in ("filterbank_channel", "dct_coefficient")
    )
    lower, upper = (options.get(f"{name}_frequency_limit", 0) for name in ("lower", "upper"))
    highest = rate.certain("the sample rate").item() / 2
    if not (0 <= lower < upper <= highest and 0 < count <= bands and bins > 1):
        raise Misfit("its limits must lie within the spectrum, and no more terms than bands")
    hertz = highest / (bins - 1)
    # TensorFlow starts one bin above the one that is nearest to the lower limit.
    used = np.arange(int(lower / hertz + 1.5), int(upper / hertz) + 1)
    triangles = _triangles(op, _mels(used * hertz), _mels(lower), _mels(upper), bands)
    magnitudes = power[..., used].increasing(np.sqrt, start=0).widened(RECIPROCAL_ULPS)
    sums = sum_of_products(np.matmul, magnitudes, triangles, (triangles.high > 0).sum(0) + 1)
    logs = sums.clipped(_LEAST_BAND, np.inf).increasing(np.log).widened(LIBRARY_ULPS)

    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(count))
    cosines = op.exact(np.cos(angles)).widened(LIBRARY_ULPS, 2 * op.precision.eps * angles)
    scale = op.exact(np.sqrt(2 / bands)).widened(RECIPROCAL_ULPS)
    return sum_of_products(np.matmul, logs, cosines * scale, bands + 1)


def _mels(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))


def _triangles(op: Node, mels: Array, lowest: Array, highest: Array, bands: int) -> Interval:
    """The weight of each bin in each band."""
    spacing = (highest - lowest) / (bands + 1)
    distance = np.abs((mels[:, None] - lowest) / spacing - np.arange(1, bands + 1))
    # The bin and the peak each have a logarithm's error, and that of the steps around it.
    error = 2 * (LIBRARY_ULPS + 2) * op.precision.eps * highest / spacing
    return op.exact(1 - distance).widened(0, error).clipped(0, 1)
