"""StableHLO's sort, and the comparison that its comparator is made of."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opgrid.flatmodel.arrays import Array
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning, hull, moved
from opgrid.semantics.arithmetic.predicates import equal, less, less_equal, negated
from opgrid.semantics.records.builtin import BOOL, FLOAT, FLOAT64, HALVES, INTEGER, Node, builtin

_PLAIN = FLOAT | HALVES | FLOAT64 | INTEGER | BOOL
_TOTAL_ORDER = schema.StablehloComparisonType.STABLEHLO_COMPARISON_TYPE_FLOAT_TOTAL_ORDER
_MOST_PAIRS = 1 << 24


@builtin("STABLEHLO_COMPARE", types=_PLAIN)
def compare(op: Node, x: Interval, y: Interval) -> Interval:
    """`x == y`, `!=`, `>=`, `>`, `<=` or `<`, by its direction. Only `!=` holds for NaN.

    Budget: none. Operands whose intervals overlap may give either answer.
    """
    if op.option("compareType") == _TOTAL_ORDER:
        raise NoMeaning("the total order of floats is not covered")
    same = equal(x, y)
    results = same, negated(same), less_equal(y, x), less(y, x), less_equal(x, y), less(x, y)
    return results[int(op.option("comparisonDirection"))]


@builtin("STABLEHLO_SORT", types=_PLAIN, moves=True)
def sort(op: Node, *operands: Interval) -> list[Interval]:
    """All operands in one new order along `dimension`, in which the comparator never objects.

    The comparator takes two elements of each operand, and says whether the first go before the
    second. With `is_stable`, those that it does not tell apart keep their order.

    Budget: none, since it only copies. Each place accepts any element that may end there: after a
    tie without `is_stable`, or in a row that the comparator does not order, as one with NaN.
    """
    axis = op.options.dimension
    rows = [moved(lambda values: np.moveaxis(values, axis, -1), x) for x in operands]
    places = np.arange(rows[0].shape[-1])
    if rows[0].ideal.size * places.size > _MOST_PAIRS:
        raise NoMeaning("rows with over 2^24 pairs of elements are not covered")
    # The comparator works on scalars, so broadcasting gives it every pair at once.
    pairs = [each for x in rows for each in (x[..., :, None], x[..., None, :])]
    [before] = op.machine.call(op.options.comparatorSubgraphIndex, pairs)
    rank, surely = before.ideal.sum(-2), before.low
    if op.options.isStable:
        surely = surely | (~before.high.swapaxes(-1, -2) & (places[:, None] < places))
    is_order = before.ideal == (rank[..., :, None] < rank[..., None, :])
    surely = surely & is_order.all((-2, -1), keepdims=True)
    earliest, latest = surely.sum(-2), places.size - 1 - surely.sum(-1)
    fits = (earliest[..., None, :] <= places[:, None]) & (places[:, None] <= latest[..., None, :])
    ideal = np.argsort(rank, kind="stable")
    # For each place its candidates, filled up with the ideal one.
    candidates = np.sort(np.where(fits, places, -1))[..., ::-1][..., : fits.sum(-1).max(initial=0)]
    orders = [ideal, *(np.where(each < 0, ideal, each) for each in np.moveaxis(candidates, -1, 0))]

    def taken(x: Interval, order: Array) -> Interval:
        return moved(lambda v: np.moveaxis(np.take_along_axis(v, order, -1), -1, axis), x)

    return [hull(*(taken(x, order) for order in orders)) for x in rows]
