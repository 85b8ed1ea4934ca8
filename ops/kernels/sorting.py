"""StableHLO's sort and comparison. LiteRT has no kernel for either, so ideal values ship."""

from typing import Any

from opgrid import Builder, Domain, grid, op_set
from opgrid.ops.common import BOTH
from opgrid.ops.modes import RANDOM
from opgrid.semantics.operators import RECORDS

DIRECTIONS = ["EQ", "NE", "GE", "GT", "LE", "LT"]
TYPES = sorted(RECORDS["STABLEHLO_SORT"].types)
WITH_TIES = Domain(draw=lambda rng, shape: rng.integers(0, 4, shape))


def _compare(b: Builder, x, y, direction: str):
    is_float = "float" in x.dtype
    kind = 1 if is_float else 3 if x.dtype.startswith("int") else 4  # the schema's codes
    options: dict[str, Any] = {"comparison_direction": DIRECTIONS.index(direction)}
    return b.op("STABLEHLO_COMPARE", x, y, compare_type=kind, **options)


@op_set(emits="STABLEHLO_COMPARE", source="direct", values=RANDOM)
@grid("directions", direction=DIRECTIONS, dtype=["float32", "int32"])
@grid("types", direction=["LE"], dtype=TYPES)
def stablehlo_compare(b: Builder, direction, dtype):
    x, y = (b.input(name, (3, 17), dtype, WITH_TIES) for name in "xy")
    return _compare(b, x, y, direction)


@op_set(emits="STABLEHLO_SORT", source="direct", values=RANDOM)
@grid("axes", shape=[(67,), (3, 4, 5)], axis=[0, -1], direction=["LT", "GT"])
@grid("types", shape=[(3, 17)], axis=[1], dtype=TYPES)
@grid("payload", shape=[(17, 5)], axis=[0, 1], direction=["LT", "GT"], stable=BOTH, payload=[True])
def stablehlo_sort(
    b: Builder, shape, axis, direction="LT", dtype="float32", stable=False, payload=False
):
    """A payload follows its keys. For a stable sort many of those are equal."""
    operands = [b.input("keys", shape, dtype, WITH_TIES if stable else Domain())]
    operands += [b.input("payload", shape, "int32")] if payload else []
    options: dict[str, Any] = {
        "dimension": axis,
        "is_stable": stable,
        "comparator_subgraph_index": lambda x, y, *_: _compare(b, x, y, direction),
    }
    return b.op("STABLEHLO_SORT", *operands, to=[each.dtype for each in operands], **options)
