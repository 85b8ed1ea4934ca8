"""What each back end does with each kernel."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opgrid.suite.cases import Kernel, Record, tested_kernels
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


def kernel_rows(records: Iterable[Record], columns: Sequence[Column]) -> list[KernelRow]:
    alone, among = (defaultdict[Kernel, list[Record]](list) for _ in range(2))
    for record in records:
        for kernel in set(record.operators) if record.shipped else ():
            (alone if stands_alone(record, kernel) else among)[kernel].append(record)
    return [
        KernelRow(
            kernel,
            len(alone[kernel]) + len(among[kernel]),
            bool(alone[kernel]),
            [_score(column, alone[kernel] or among[kernel]) for column in columns],
        )
        for kernel in sorted({*alone, *among}, key=lambda k: (k.name, k.dtype, k.version))
    ]


def stands_alone(record: Record, kernel: Kernel) -> bool:
    return tested_kernels(record.operators) == {kernel}


def _score(column: Column, records: Sequence[Record]) -> KernelScore:
    counts = Counter[str]()
    for record in records:
        if result := column.results.get(record.id):
            failure = INHERITED if is_inherited(record, result) else FAIL
            counts[failure if result.outcome.failed else result.outcome] += 1
            counts[IN_PART] += result.outcome == RunOutcome.PASS and result.delegation == "part"
    return KernelScore({word: counts[word] for word in _ORDER if counts[word]})
