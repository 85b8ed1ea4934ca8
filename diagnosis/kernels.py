"""What each back end does with each kernel."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opgrid.suite.cases import CaseInfo, Kernel, tested_kernels
from opgrid.suite.outcomes import RunOutcome
from .columns import Column
from .observations import is_inherited

FAIL, INHERITED, IN_PART = "fail", "as the reference", "partly delegated"
_DECLINED = ("unsupported", "not_delegated", "partly", "refused", "skipped")
_ORDER = ("pass", "compiled", FAIL, INHERITED, *_DECLINED, IN_PART)


@dataclass(frozen=True)
class KernelScore:
    counts: dict[str, int]  # by outcome and by the three words above

    @property
    def level(self) -> str:
        """good, known (it is mixed), bad or none"""
        passed = self.counts.keys() & {"pass", "compiled"}
        if FAIL in self.counts:
            return "known" if passed else "bad"
        return "good" if passed else "none"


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
            (alone if stands_alone(info, kernel) else among)[kernel].append(info)
    return [
        KernelRow(
            kernel,
            len(alone[kernel]) + len(among[kernel]),
            bool(alone[kernel]),
            [_score(column, alone[kernel] or among[kernel]) for column in columns],
        )
        for kernel in sorted({*alone, *among}, key=lambda k: (k.name, k.dtype, k.version))
    ]


def stands_alone(info: CaseInfo, kernel: Kernel) -> bool:
    return tested_kernels(info.operators) == {kernel}


def _score(column: Column, infos: Sequence[CaseInfo]) -> KernelScore:
    counts = Counter[str]()
    for info in infos:
        if result := column.results.get(info.id):
            failure = INHERITED if is_inherited(info, result) else FAIL
            counts[failure if result.outcome.failed else result.outcome] += 1
            counts[IN_PART] += result.outcome == RunOutcome.PASS and result.delegation == "part"
    return KernelScore({word: counts[word] for word in _ORDER if counts[word]})
