"""What each back end does with each kernel."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opgrid.suite.cases import CaseInfo, Kernel, tested_kernels
from opgrid.suite.outcomes import AS_THE_REFERENCE, KNOWN_BUG, UNEXPECTED, RunOutcome
from .columns import Column

IN_PART = "partly delegated"
_DECLINED = ("unsupported", "not_delegated", "partly", "refused", "skipped")
_EXCUSED = (KNOWN_BUG, "baseline", "nonfinite")  # only 0.1 wrote the last
_ORDER = ("pass", "compiled", UNEXPECTED, *_EXCUSED, AS_THE_REFERENCE, *_DECLINED, IN_PART)


@dataclass(frozen=True)
class KernelScore:
    counts: dict[str, int]  # by outcome, and failures by their standing

    @property
    def level(self) -> str:
        """The mark that it gets on a page: bad, known, good or none."""
        if UNEXPECTED in self.counts:
            return "bad"
        if self.counts.keys() & set(_EXCUSED):
            return "known"
        if self.counts.keys() & {"pass", "compiled"}:
            return "good"
        return "known" if AS_THE_REFERENCE in self.counts else "none"


@dataclass(frozen=True)
class KernelRow:
    kernel: Kernel
    cases: int
    alone: bool  # it is rated by the cases in which it stands alone, since there are some
    scores: list[KernelScore]  # for each back end


def kernel_rows(infos: Iterable[CaseInfo], columns: Sequence[Column]) -> list[KernelRow]:
    alone, among = (defaultdict[Kernel, list[CaseInfo]](list) for _ in range(2))
    for info in infos:
        for kernel in set(info.operators) if info.shipped else ():
            (alone if stands_alone(info.operators, kernel) else among)[kernel].append(info)
    return [
        KernelRow(
            kernel,
            len(alone[kernel]) + len(among[kernel]),
            bool(alone[kernel]),
            [_score(column, alone[kernel] or among[kernel]) for column in columns],
        )
        for kernel in sorted({*alone, *among}, key=lambda k: (k.name, k.dtype, k.version))
    ]


def stands_alone(kernels: tuple[Kernel, ...], kernel: Kernel) -> bool:
    return tested_kernels(kernels) == {kernel}


def _score(column: Column, infos: Sequence[CaseInfo]) -> KernelScore:
    counts = Counter[str]()
    for result, count in column.tally(infos):
        counts[result.outcome] += count
        counts[result.standing] += count
        if result.outcome == RunOutcome.PASS and result.delegation == "part":
            counts[IN_PART] += count
    return KernelScore({word: counts[word] for word in _ORDER if counts[word]})
