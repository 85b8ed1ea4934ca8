"""Read the steps that a quantization-aware graph asks for."""

from typing import Any

import numpy as np

from .graph import BuiltGraph, new_session

_FAKE_QUANT = "FakeQuantWithMinMax"
_KINDS = (_FAKE_QUANT, "QuantizeAndDequantize")


def asked_steps(built: BuiltGraph) -> list[float]:
    """Return the step of each fake quantization of data whose range is fixed."""
    if not any(op.startswith(_KINDS) for op in built.ops):
        return []
    found = (op for op in built.graph.get_operations() if op.type.startswith(_KINDS))
    of_data = (op for op in found if _depends_on_an_input(op.inputs[0]))
    return [step for op in of_data for step in _steps(op, built)]


def _steps(op: Any, built: BuiltGraph) -> list[float]:
    if op.type.endswith("Args"):
        low, high = op.get_attr("min"), op.get_attr("max")
    elif len(op.inputs) == 3 and not any(map(_depends_on_an_input, op.inputs[1:])):
        with new_session(built.graph) as session:
            session.run(built.initializers)
            low, high = session.run(list(op.inputs[1:]))
    else:
        return []
    levels = 2 ** op.get_attr("num_bits") - 1 - op.get_attr("narrow_range")
    if op.type.startswith(_FAKE_QUANT):
        return list(np.ravel(np.subtract(high, low) / levels))
    # It leaves zero where it is, and so the longer side sets the step.
    sides = (levels // 2, (levels + 1) // 2) if op.get_attr("signed_input") else (levels, levels)
    return list(np.ravel(np.maximum(high / sides[0], -low / sides[1])))


def _depends_on_an_input(tensor: Any) -> bool:
    waiting, seen = [tensor.op], set()
    while waiting:
        if (op := waiting.pop()) not in seen:
            seen.add(op)
            waiting += [each.op for each in op.inputs]
    return any(op.type == "Placeholder" for op in seen)
