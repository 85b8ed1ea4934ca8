"""Models that a runtime must refuse: for each builtin, two witnesses broken in each way."""

import functools
from dataclasses import replace
from typing import Any

from opgrid import Builder, grid, op_set
from opgrid.generators.direct.witness import Witness, written
from opgrid.ops.common import OpSet
from opgrid.semantics.operators import RECORDS
from opgrid.suite.modes import Mode
from .breaking import WAYS
from .witnesses import FOLDER, stored_witnesses

MOST_OPERANDS = 4
# LiteRT takes these on purpose, and gives the answer that they would mean. So may any runtime.
TOLERATED = {
    "zero_point": ["FULLY_CONNECTED"],  # it subtracts the weights' zero point
    "scale": ["LOGISTIC", "TANH"],  # their tables are made for whatever scale the output has
    "type": ["REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"],  # of booleans they are "any" and "all"
}


@functools.cache
def _sound(builtin: str, mode: str) -> Witness | None:
    """Prefer the usual type, and options and axes to break. Among equals, the first stays first."""

    def merit(witness: Witness) -> tuple[bool, ...]:
        operands = [each for each in witness.operands if each]
        data = witness.operands[RECORDS[builtin].typed_by or 0]
        return (
            bool(data and data.type == Mode(mode).ports),
            all(0 not in each.shape for each in operands) and len(operands[0].shape) <= 4,
            "fused_activation_function" in witness.options or bool(witness.options.get("axis")),
            all(len(each.shape) > 0 for each in operands[:2]),
        )

    own = (each for each in stored_witnesses(builtin) if each.mode == mode and each.operands[0])
    return max(own, key=merit, default=None)


def _broken(builtin: str, mode: str, breaks: str, operand: int) -> Witness | None:
    sound = _sound(builtin, mode)
    has_it = sound and operand < len(sound.operands) and sound.operands[operand]
    return WAYS[breaks](sound, operand) if sound and has_it else None


def refusal_set(builtin: str) -> OpSet:
    def build(b: Builder, breaks: str, operand: int) -> Any:
        """Models that are wrong in one respect, and that a runtime must answer with an error."""
        sound, broken = _sound(builtin, b.mode), _broken(builtin, b.mode, breaks, operand)
        assert sound and broken
        # The broken operator has no meaning, so it keeps the sound one's version and shapes.
        other = Builder(0, "", b.mode)
        (operator,) = other._model(written(other, sound)).main.operators
        kept = {"shape": [each.shape for each in operator.outputs], "op_version": operator.version}
        return written(b, replace(broken, options=broken.options | kept))

    def applies(mode: str, breaks: str, operand: int) -> bool:
        is_tolerated = builtin in TOLERATED.get(breaks, ())
        return not is_tolerated and _broken(builtin, mode, breaks, operand) is not None

    points = grid(breaks=list(WAYS), operand=range(MOST_OPERANDS), where=applies)
    return op_set(
        name=f"refuse_{builtin.lower()}",
        emits=builtin,
        modes=[Mode.FLOAT, Mode.INT8_IO],
        values="edges",
        source="direct",
        must_refuse=True,
    )(points(build))


SETS = [refusal_set(file.stem.upper()) for file in sorted(FOLDER.glob("*.jsonl"))]
