"""Select the cases of some suites by pattern and shard, in a fixed order."""

import hashlib
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.model import BUILTINS, read_model
from opgrid.suite.zips.locations import Suite, SuiteLocation
from opgrid.suite.zips.reader import OwnSuite
from .cases import CaseInfo, Kernel, kernels_of
from .completeness import CasesDigest
from .ids import matches, selected
from .modes import MODE_NAMES


@dataclass(frozen=True)
class CaseFilter:
    only: Sequence[str] = ()
    shard: tuple[int, int] = (1, 1)
    modes: Sequence[str] = ()
    operators: Sequence[str] = ()

    def keeps_id(self, case_id: str) -> bool:
        """Match patterns, modes and shard. Shards go by the id's hash, so they are stable."""
        index, count = self.shard
        return (
            selected(self.only, case_id)
            and (not self.modes or case_id.partition("/")[2].partition("/")[0] in self.modes)
            and (count == 1 or _hash(case_id) % count == index - 1)
        )

    def arguments(self) -> list[str]:
        """Return the command-line arguments that ask for this selection."""
        shards = ["/".join(map(str, self.shard))] * (self.shard[1] > 1)
        given = {"only": self.only, "mode": self.modes, "operator": self.operators, "shard": shards}
        return [word for name, own in given.items() for each in own for word in (f"--{name}", each)]

    def keeps(self, entry: "SelectedCase") -> bool:
        return self.keeps_id(entry.info.id) and (
            not self.operators or any(k.name.upper() in self.operators for k in entry.kernels())
        )


def parse_modes(given: Sequence[str] | None) -> tuple[str, ...]:
    modes = _words(given)
    for mode in modes:
        if mode not in MODE_NAMES:
            raise unknown("mode", mode, MODE_NAMES)
    return modes


def parse_operators(given: Sequence[str] | None) -> tuple[str, ...]:
    """Return the names in capitals. A name that is not in capitals may be a custom op's."""
    names = _words(given)
    for name in names:
        if name.isupper() and name not in BUILTINS.values():
            raise unknown("builtin", name, BUILTINS.values())
    return tuple(name.upper() for name in names)


def _words(given: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(word.strip() for each in given or () for word in each.split(","))


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text}: write I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class SelectedCase:
    source: SuiteLocation
    suite: Suite  # open until the next source's first entry is asked for
    info: CaseInfo

    def kernels(self) -> tuple[Kernel, ...]:
        """Return the case's operators. For upstream's zips they are read from the model."""
        listed = self.info.operators
        return listed or kernels_of(read_model(self.suite.fetch(self.info).parse().model))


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
            idle = [pattern for pattern in idle if not matches(pattern, entry.info.id)]
            if keep.keeps(entry):
                content.add(entry.info.id, entry.info.digest)
                hashes.append(_hash(entry.info.id))
        if not hashes:
            hint = f"; {idle[0]} must match a whole id, and * stands for any text" if idle else ""
            raise InputError(f"no shipped case matches the selection{hint}")
        unique, counts = np.unique(hashes, return_counts=True)
        if counts.max() > 1:
            twice = int(unique[counts.argmax()])
            first, second, *_ = (e for e in shipped(sources) if _hash(e.info.id) == twice)
            places = f"{first.source.given} and {second.source.given}"
            raise InputError(f"the case {first.info.id} is in both {places}; run them apart")
        return cls(sources, keep, len(hashes), str(content), idle)

    def __iter__(self) -> Iterator[SelectedCase]:
        return (entry for entry in shipped(self.sources) if self.filter.keeps(entry))

    def would_keep(self, case_id: str) -> bool:
        """Whether a case is selected, or would be if the suites had it."""
        return case_id in self._ids if self.filter.operators else self.filter.keeps_id(case_id)

    @cached_property
    def _ids(self) -> set[str]:
        return {entry.info.id for entry in self}

    @cached_property
    def seeds(self) -> dict[str, int]:
        """The seed of each set. Upstream's zips state none."""
        found: dict[str, int] = {}
        for source in self.sources:
            with source.open() as suite:
                if isinstance(suite, OwnSuite):
                    sets = {info.id.partition("/")[0] for info in suite.infos()}
                    found |= dict.fromkeys(sets, suite.header().seed)
        return found

    @cached_property
    def edition(self) -> str:
        """The name of the edition, if the suites are one and nothing else."""
        with self.sources[0].open() as suite:
            is_alone = len(self.sources) == 1
            return suite.header().edition if is_alone and isinstance(suite, OwnSuite) else ""

    def left_out(self) -> Iterator[CaseInfo]:
        if self.filter != CaseFilter():
            yield from (e.info for e in shipped(self.sources) if not self.filter.keeps(e))


def shipped(sources: Sequence[SuiteLocation]) -> Iterator[SelectedCase]:
    for source in sources:
        with source.open() as suite:
            yield from (SelectedCase(source, suite, info) for info in suite.infos() if info.shipped)


def _hash(case_id: str) -> int:
    return int.from_bytes(hashlib.sha256(case_id.encode()).digest()[:8])
