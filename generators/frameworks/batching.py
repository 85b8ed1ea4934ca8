"""Convert many programs as one model, and cut that apart."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from opgrid.base.workers import in_worker
from opgrid.flatmodel.codec import pack_model
from opgrid.flatmodel.model import read_model
from opgrid.generators.failure import CaseFailure, in_stage
from opgrid.generators.parts import cut_apart
from opgrid.semantics.operators import RECORDS
from opgrid.suite.outcomes import Stage
from .program import Program

_LARGEST_BATCH = 24


def convert_in_batches(
    convert: Callable[[Sequence[Program]], bytes],
    programs: Mapping[int, Program],
    sets: Mapping[int, str],
) -> dict[int, bytes]:
    """Return the models by position. Those that are left out must be converted alone.

    One op that fails spoils its batch, and many ops fail. So a batch holds the points of one set.
    """
    done: dict[int, bytes] = {}
    for _, group in groupby(programs, sets.__getitem__):
        positions = list(group)
        for start in range(0, len(positions), _LARGEST_BATCH):
            batch = {at: programs[at] for at in positions[start : start + _LARGEST_BATCH]}
            done |= _converted(convert, batch)
    return done


def _converted(
    convert: Callable[[Sequence[Program]], bytes], batch: Mapping[int, Program]
) -> dict[int, bytes]:
    if len(batch) < 2:
        return {}
    in_worker.begin(None)
    try:
        with in_stage(Stage.CONVERTER):
            parts = cut_apart(convert(list(batch.values())), len(batch))
            models = dict(zip(batch, map(_if_versions_are_its_own, parts), strict=True))
    except CaseFailure:
        return {}
    return {position: model for position, model in models.items() if model}


def _if_versions_are_its_own(part: Any) -> bytes | None:
    """A batch gives a builtin the highest version of any part. Return None if that may be so."""
    flatbuffer = pack_model(part)
    needed: dict[str, int] = {}
    operators = list(read_model(flatbuffer).operators())
    for op in operators:
        own = RECORDS[op.name].versions_used(op)[-1] if op.name in RECORDS else 1
        needed[op.name] = max(own, needed.get(op.name, 1))
    return flatbuffer if all(op.version <= needed[op.name] for op in operators) else None
