"""Place a search's trials on a chart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

LEFT, RIGHT, TOP, BOTTOM = 0, 100, 0, 100  # in percent
_MOST_MARKS = 1500


@dataclass(frozen=True)
class Chart:
    marks: list[tuple[float, float, bool]]  # whether each is flagged
    line: str  # an SVG path
    limit: float | None
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    chosen: tuple[float, float] | None


def chart(
    points: Sequence[tuple[float, float, bool]],
    line: Sequence[tuple[float, float]],
    limit: float | None,
    logarithmic: tuple[float, float] | None = None,
    chosen: tuple[float, float] | None = None,
) -> Chart:
    """Lay out a chart. `logarithmic` gives a log scale, and clamps values to its two ends."""

    def level(value: float) -> float:
        return math.log10(min(max(value, logarithmic[0]), logarithmic[1])) if logarithmic else value

    x_of, x_ticks = _axis([x for x, _, _ in points], LEFT, RIGHT)
    levels = [level(y) for y in (*(y for _, y, _ in points), *([] if limit is None else [limit]))]
    y_of, y_ticks = _axis(levels, BOTTOM, TOP, whole=bool(logarithmic))
    stride = len(points) // _MOST_MARKS + 1
    shown = [point for i, point in enumerate(points) if i % stride == 0 or point[2]][
        : 2 * _MOST_MARKS
    ]
    return Chart(
        [(x_of(x), y_of(level(y)), flagged) for x, y, flagged in shown],
        " ".join(f"{'L' if i else 'M'}{x_of(x)},{y_of(level(y))}" for i, (x, y) in enumerate(line)),
        None if limit is None else y_of(level(limit)),
        [(x_of(tick), f"{tick:,.10g}") for tick in x_ticks],
        [(y_of(tick), f"{10**tick if logarithmic else tick:g}") for tick in y_ticks],
        chosen and (x_of(chosen[0]), y_of(level(chosen[1]))),
    )


def _axis(
    values: Sequence[float], start: float, end: float, whole: bool = False
) -> tuple[Callable[[float], float], list[float]]:
    low, high = min(values, default=0), max(values, default=1)
    rough = (high - low) / 5 or abs(high) / 5 or 1
    unit = 10.0 ** math.floor(math.log10(rough))
    step = max(next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough), whole)
    first, last = math.floor(low / step), max(math.ceil(high / step), math.floor(low / step) + 1)

    def place(value: float) -> float:
        return round(start + (end - start) * (value / step - first) / (last - first), 2)

    return place, [round(n * step, 12) for n in range(first, last + 1)]
