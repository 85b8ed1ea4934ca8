"""The tables of the overview."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opgrid.flatmodel.model import BUILTINS
from opgrid.suite.cases import Kernel, Record
from opgrid.suite.results import FAILURES
from .columns import Column
from .observations import is_inherited

_PLUMBING = ("QUANTIZE", "DEQUANTIZE")
_NAMES = frozenset(BUILTINS.values())


@dataclass
class Stages:
    """How many cases there are, and how many got past each stage."""

    cases: int = 0
    tensorflow: int = 0
    converter: int = 0
    cross_check: int = 0
    shipped: int = 0
    weak: int = 0
    known: int = 0
    unexpected: int = 0

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Stages":
        stages = cls()
        for record in records:
            ran = record.stage in ("", "converter", "reference", "cross-check")
            stages.cases += 1
            stages.tensorflow += ran
            stages.converter += ran and record.stage != "converter"
            stages.cross_check += record.outcome in ("ok", "not_emitted")
            stages.shipped += record.shipped
            stages.weak += record.weak
            stages.known += bool(record.known_bug)
            stages.unexpected += record.unexpected
        return stages


def stages_by_mode(records: Iterable[Record]) -> dict[str, Stages]:
    by_mode = defaultdict(list)
    for record in records:
        by_mode[record.case_id.mode].append(record)
    return {mode: Stages.of(own) for mode, own in by_mode.items()}


@dataclass(frozen=True)
class Score:
    column: Column
    outcomes: Counter[str]
    inherited: int  # failures that repeat a known bug of the converter or the reference kernels
    unexpected: int

    @classmethod
    def of(cls, column: Column, records: Iterable[Record]) -> "Score":
        pairs = [(r, column.results[r.id]) for r in records if r.id in column.results]
        failed = [(record, result) for record, result in pairs if result.outcome in FAILURES]
        return cls(
            column,
            Counter(result.outcome for _, result in pairs),
            sum(is_inherited(record, result) for record, result in failed),
            sum(result.unexpected for _, result in pairs),
        )

    @property
    def failed(self) -> int:
        return sum(self.outcomes[outcome] for outcome in FAILURES)


@dataclass(frozen=True)
class Support:
    """What one back end does with one kernel."""

    level: str  # good, known (it is mixed), bad or none
    text: str


def support_matrix(
    records: Sequence[Record], columns: Sequence[Column]
) -> list[tuple[Kernel, int, list[Support]]]:
    """A kernel is judged by the cases in which it stands alone, if there are any."""
    alone, among = (defaultdict[Kernel, list[Record]](list) for _ in range(2))
    for record in records:
        kernels = set(record.operators) if record.shipped else set()
        tested = {kernel for kernel in kernels if kernel.name not in _PLUMBING} or kernels
        for kernel in kernels:
            (alone if tested == {kernel} else among)[kernel].append(record)
    return [
        (
            kernel,
            len(alone[kernel]) + len(among[kernel]),
            [_support(c, alone[kernel] or among[kernel], bool(alone[kernel])) for c in columns],
        )
        for kernel in sorted({*alone, *among}, key=lambda k: (k.name, k.dtype, k.version))
    ]


def _support(column: Column, records: Sequence[Record], alone: bool) -> Support:
    pairs = ((r, column.results[r.id]) for r in records if r.id in column.results)
    results = [result for record, result in pairs if not is_inherited(record, result)]
    counts = Counter[str](result.outcome for result in results)
    passed, failed = counts["pass"], sum(counts[outcome] for outcome in FAILURES)
    if not (passed or failed):
        reason = next((o for o in ("not_delegated", "unsupported") if counts[o]), "not run")
        return Support("none", reason.replace("_", " "))
    notes = [f"{passed} pass" if passed else "", f"{failed} fail" if failed else ""]
    notes += [
        f"{counts[o]} {o.replace('_', ' ')}" for o in ("unsupported", "not_delegated") if counts[o]
    ]
    if part := sum(r.outcome == "pass" and r.delegation == "part" for r in results):
        notes.append(f"{part} partly delegated")
    text = ", ".join(filter(None, notes)) + ("" if alone else " *")
    return Support("good" if not failed else "known" if passed else "bad", text)


@dataclass(frozen=True)
class Coverage:
    builtins: int
    versions: int
    types: int
    missing: list[str]

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Coverage":
        kernels = {k for r in records if r.shipped for k in r.operators if k.name in _NAMES}
        names = {kernel.name for kernel in kernels}
        return cls(
            len(names),
            len({(kernel.name, kernel.version) for kernel in kernels}),
            len({(kernel.name, kernel.dtype) for kernel in kernels}),
            sorted(_NAMES - names - {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}),
        )
