"""An edition as it is stored: its very models and inputs.

Nothing is drawn or built again, so no change to NumPy, to a set or to the CPU can alter an edition.
"""

import io
import lzma
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, unknown
from opgrid.runners.remote.protocol import Wire, decode_feeds
from opgrid.suite.editions import CHECKSUMS, checksum_of

FOLDER = Path(__file__).with_name("stored")


@dataclass(frozen=True)
class Shown:
    """The requirements of one kernel for which a case is the edition's witness."""

    builtin: str
    dtype: str
    kernel: str
    requirements: tuple[str, ...]


@dataclass(frozen=True)
class About:
    id: str
    params: dict[str, Any] = field(default_factory=dict)
    shows: tuple[Shown, ...] = ()


@dataclass(frozen=True)
class FrozenCase:
    about: About
    model: bytes
    inputs: bytes  # as `encode_feeds` gives them


@dataclass(frozen=True)
class Edition:
    name: str
    scope: str  # in a few sentences
    cases: Sequence[FrozenCase]

    @property
    def witnessed(self) -> dict[str, Counter[tuple[str, str]]]:
        """For each case, how many requirements it is the witness of, by builtin and type."""
        counts = {case.about.id: Counter[tuple[str, str]]() for case in self.cases}
        for about in (case.about for case in self.cases):
            for each in about.shows:
                counts[about.id][each.builtin, each.dtype] += len(each.requirements)
        return counts

    @property
    def checksum(self) -> str:
        return checksum_of((c.about.id, c.model, decode_feeds(c.inputs)) for c in self.cases)


_INDEX = TypeAdapter(dict[str, tuple[str, list[About]]])  # by edition: its scope and its cases


def read_edition(name: str) -> Edition:
    if name not in CHECKSUMS:
        raise unknown("edition", name, CHECKSUMS)
    (path,) = (each for each in FOLDER.glob("*.xz") if name in each.stem.split("+"))
    with lzma.open(path) as file:
        wire = Wire(file, io.BytesIO())
        index = _INDEX.validate_json(wire.payload(wire.receive()))
        scope, cases = index[name]
        wanted = {about.id for about in cases}
        every = dict.fromkeys(about.id for _, own in index.values() for about in own)
        models, inputs = (_payloads(wire, every, wanted) for _ in range(2))
    edition = Edition(name, scope, [FrozenCase(a, models[a.id], inputs[a.id]) for a in cases])
    if edition.checksum != CHECKSUMS[name]:
        raise InputError(f"{path} does not have the checksum of {name}; install opgrid again")
    return edition


def write_editions(editions: Sequence[Edition]) -> None:
    """Editions that are frozen together have many cases in common, and so share one file."""
    cases = {case.about.id: case for edition in editions for case in edition.cases}
    index = {each.name: (each.scope, [case.about for case in each.cases]) for each in editions}
    wire = Wire(io.BytesIO(), stored := io.BytesIO())
    wire.send("index", payload=_INDEX.dump_json(index, exclude_defaults=True))
    for case in cases.values():  # like is stored with like, which compresses best
        wire.send("model", payload=case.model)
    for case in cases.values():
        wire.send("inputs", payload=case.inputs)
    (FOLDER / f"{'+'.join(index)}.xz").write_bytes(lzma.compress(stored.getvalue()))


def _payloads(wire: Wire, ids: Iterable[str], wanted: set[str]) -> dict[str, bytes]:
    every = ((case_id, wire.payload(wire.receive())) for case_id in ids)
    return {case_id: payload for case_id, payload in every if case_id in wanted}
