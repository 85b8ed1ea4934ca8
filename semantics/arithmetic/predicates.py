"""Comparisons of intervals. Where the operands overlap, the result holds False and True."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from .interval import Interval


def less(x: Interval, y: Interval) -> Interval:
    return _truth(x, y, x.ideal < y.ideal, x.high < y.low, x.low < y.high)


def less_equal(x: Interval, y: Interval) -> Interval:
    return _truth(x, y, x.ideal <= y.ideal, x.high <= y.low, x.low <= y.high)


def equal(x: Interval, y: Interval) -> Interval:
    if x.is_exact and y.is_exact:
        return Interval.exact(x.ideal == y.ideal, x.precision)
    if x.is_complex:
        real, imag = equal(x.real, y.real), equal(x.imag, y.imag)
        return x.between(real.ideal & imag.ideal, real.low & imag.low, real.high & imag.high)
    surely = (x.low == y.high) & (x.high == y.low)
    return _truth(x, y, x.ideal == y.ideal, surely, (x.low <= y.high) & (y.low <= x.high))


def negated(truth: Interval) -> Interval:
    return truth.decreasing(np.logical_not)


def nonzero(x: Interval) -> Interval:
    return negated(equal(x, Interval.exact(np.zeros((), x.ideal.dtype))))


def _truth(x: Interval, y: Interval, ideal: Array, surely: Array, possibly: Array) -> Interval:
    for or_nan in (x.or_nan, y.or_nan):  # every comparison with NaN is false
        surely = surely if or_nan is None else surely & ~or_nan
    if (surely == possibly).all():
        return Interval.exact(surely, x.precision)
    return x.between(ideal, surely, possibly)
