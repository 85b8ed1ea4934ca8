"""What a page shows of the inputs on which a case fails."""

import json
from typing import Any

from opgrid.flatmodel.arrays import Array, Feed, dtype_name
from opgrid.semantics.comparison.difference import CloseUp
from opgrid.suite.cases import Invocation

_MOST_INPUTS, _MOST_VALUES, _MOST_COLUMNS = 8, 24, 3


def first_values(inputs: Feed) -> list[list[str]]:
    """Return a row for each input: its name, its type and shape, and its first values."""
    return [
        [
            name,
            f"{dtype_name(x)} {list(x.shape)}",
            ", ".join([*map(_text, x.flat[:_MOST_VALUES]), *["..."] * (x.size > _MOST_VALUES)]),
        ]
        for name, x in list(inputs.items())[:_MOST_INPUTS]
    ]


def beside_its_inputs(close_up: CloseUp, output: str, call: Invocation | None) -> dict[str, Any]:
    """Add to each of the worst elements the inputs that have the output's shape, at that place."""
    shown = {"output": output} | vars(close_up)
    if not (call and output in call.outputs):
        return shown
    shape = call.outputs[output].right.shape
    alike = [(name, x) for name, x in call.inputs.items() if x.shape == shape][:_MOST_COLUMNS]
    places = (tuple(json.loads(row[0])) for row in close_up.worst)
    values = [[_text(x[place]) for _, x in alike] for place in places]
    return shown | {"inputs": [name for name, _ in alike], "at_worst": values}


def _text(value: Array | bytes) -> str:
    return repr(value[:40])[1:] if isinstance(value, bytes) else str(value)
