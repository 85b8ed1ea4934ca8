"""What a suite proves: each requirement of each kernel, with the case that shows it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class LedgerLine:
    builtin: str
    kernel: str  # such as "ADD of qint8, qint8, broadcasting"
    requirement: str  # it completes "The kernel ..."
    witness: str = ""  # a case's id
    reason: str = ""  # why it can have no witness
    dtype: str = ""  # of the kernel's data, as a record names it, such as "qint8"

    @property
    def is_hole(self) -> bool:
        return not (self.witness or self.reason)


def grouped(
    lines: Iterable[LedgerLine], by: Literal["builtin", "kernel", "witness"]
) -> dict[str, list[LedgerLine]]:
    groups = defaultdict(list)
    for line in lines:
        groups[getattr(line, by)].append(line)
    return dict(groups)
