"""Judge random draws against an ideal sample. Both arrays have a row for each distribution."""

import math

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.drift import FALSE_ALARMS
from .difference import Difference

# A float draw may have been rounded, even to float16. This is a share of the largest ideal one.
_ROUNDING = 2.0**-9


def wrong_distribution(got: Array, ideal: Array, is_float: bool) -> Difference | None:
    """The Kolmogorov-Smirnov distance, within the bound of Dvoretzky, Kiefer and Wolfowitz."""
    rows, count = ideal.shape
    allowed = math.sqrt(math.log(2 * rows / FALSE_ALARMS) / (2 * count)) + 1 / count
    room = _ROUNDING * np.abs(ideal).max() if is_float else 0
    for row, (drawn, wanted) in enumerate(zip(np.sort(got), np.sort(ideal), strict=True)):
        gap = max(_lead(drawn, wanted, room), _lead(wanted, drawn, room))
        if gap > allowed:
            where = f" in row {row}" if rows > 1 else ""
            return Difference("distribution", f"off by {gap:.3g}{where}", f"at most {allowed:.3g}")
    return None


def _lead(first: Array, second: Array, room: float) -> float:
    """How far the share of `first` up to some value exceeds that of `second`. Both are sorted."""
    behind = np.searchsorted(second, first + room, side="right")
    return float((np.arange(1, first.size + 1) - behind).max() / first.size)


def dependent(got: Array, ideal: Array) -> Difference | None:
    """Whether a draw is high must say nothing of any later one, in its own row or another.

    The products of independent scores at one lag are a martingale, so Azuma's inequality holds.
    """
    scores = np.concatenate([_scores(*pair) for pair in zip(got, ideal, strict=True)])
    size, reach = scores.size, np.abs(scores).max()
    if size < 2 or not reach:
        return None
    totals = np.fft.irfft(np.abs(np.fft.rfft(scores, 2 * size)) ** 2)[1:size]
    pairs = np.arange(size - 1, 0, -1)
    # The ideal sample gives the share of high draws only to within one draw in each row.
    allowed = reach * np.sqrt(pairs * math.log(2 * size / FALSE_ALARMS) / 2) + len(ideal)
    worst = int(np.argmax(np.abs(totals) / allowed))
    if abs(totals[worst]) <= allowed[worst]:
        return None
    found, most = (each[worst] / pairs[worst] / np.mean(scores**2) for each in (totals, allowed))
    return Difference("correlation", f"{found:.2g} at a lag of {worst + 1}", f"0 +- {most:.2g}")


def _scores(drawn: Array, wanted: Array) -> Array:
    """1 for a high draw and 0 for a low one, less the mean. The cut is the most even one."""
    values, counts = np.unique(wanted, return_counts=True)
    if values.size < 2:
        return np.zeros(drawn.size)
    below = np.cumsum(counts)[:-1] / wanted.size
    cut = np.argmin(np.abs(below - 0.5))
    return np.asarray((drawn > values[cut] / 2 + values[cut + 1] / 2) - (1 - below[cut]))


def repeated(got: Array, earlier: Array, ideal: Array) -> Difference | None:
    """Two invocations may give the same draws only if that is likely enough to be chance."""
    if not np.array_equal(got, earlier):
        return None
    # No draw is likelier than its row's commonest value, whose share is known to within one draw.
    count = ideal.shape[1]
    shares = [min((np.unique(row, return_counts=True)[1].max() + 1) / count, 1) for row in ideal]
    if count * np.log(shares).sum() > math.log(FALSE_ALARMS):
        return None
    return Difference("repetition", "of the draws of the invocation before", "new ones")
