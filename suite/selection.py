"""Select the cases of some suites by pattern and shard, in a fixed order."""

import hashlib
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.model import read_model
from opgrid.suite.zips.locations import Suite, SuiteLocation
from .cases import Kernel, Record, kernels_of
from .completeness import CasesDigest
from .ids import matches, selected


@dataclass(frozen=True)
class CaseFilter:
    only: Sequence[str] = ()
    shard: tuple[int, int] = (1, 1)

    def keeps(self, case_id: str) -> bool:
        """Match patterns and shard. Shards go by the id's hash, so they are stable."""
        index, count = self.shard
        return selected(self.only, case_id) and (count == 1 or _hash(case_id) % count == index - 1)


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text}: write I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class Entry:
    source: SuiteLocation
    suite: Suite  # open until the next source's first entry is asked for
    record: Record

    def kernels(self) -> tuple[Kernel, ...]:
        """Return the case's operators. For upstream's zips they are read from the model."""
        listed = self.record.operators
        return listed or kernels_of(read_model(self.suite.fetch(self.record).parse().model))


@dataclass(frozen=True)
class SelectedCases:
    sources: Sequence[SuiteLocation]
    filter: CaseFilter
    count: int
    digest: str
    idle_patterns: Sequence[str]

    @classmethod
    def of(cls, sources: Sequence[SuiteLocation], keep: CaseFilter) -> "SelectedCases":
        """Select cases. Read every index, so a damaged suite is refused before anything runs."""
        content, hashes = CasesDigest(), array("Q")
        idle = list(keep.only)
        for entry in shipped(sources):
            idle = [pattern for pattern in idle if not matches(pattern, entry.record.id)]
            if keep.keeps(entry.record.id):
                content.add(entry.record.id, entry.record.digest)
                hashes.append(_hash(entry.record.id))
        if not hashes:
            hint = f"; {idle[0]} must match a whole id, and * stands for any text" if idle else ""
            raise InputError(f"no shipped case matches the selection{hint}")
        unique, counts = np.unique(hashes, return_counts=True)
        if counts.max() > 1:
            twice = int(unique[counts.argmax()])
            first, second, *_ = (e for e in shipped(sources) if _hash(e.record.id) == twice)
            places = f"{first.source.given} and {second.source.given}"
            raise InputError(f"the case {first.record.id} is in both {places}; run them apart")
        return cls(sources, keep, len(hashes), str(content), idle)

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entry in shipped(self.sources) if self.filter.keeps(entry.record.id))

    def left_out(self) -> Iterator[Record]:
        if self.filter != CaseFilter():
            records = (entry.record for entry in shipped(self.sources))
            yield from (record for record in records if not self.filter.keeps(record.id))


def shipped(sources: Sequence[SuiteLocation]) -> Iterator[Entry]:
    for source in sources:
        with source.open() as suite:
            yield from (
                Entry(source, suite, record) for record in suite.records() if record.shipped
            )


def _hash(case_id: str) -> int:
    return int.from_bytes(hashlib.sha256(case_id.encode()).digest()[:8])
