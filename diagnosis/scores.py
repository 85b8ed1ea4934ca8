"""Count how far cases got, how back ends scored, and which kernels they support."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from opgrid.flatmodel.model import BUILTINS
from opgrid.runners.tally import Share
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import UNEXPECTED, Outcome, Stage
from .columns import Column

_NAMES = frozenset(BUILTINS.values())


@dataclass
class StageCounts:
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
    def of(cls, infos: Iterable[CaseInfo]) -> "StageCounts":
        stages = cls()
        for info in infos:
            ran = info.stage.in_litert or info.stage in (Stage.CROSS_CHECK, Stage.NONE)
            stages.cases += 1
            stages.tensorflow += ran
            stages.converter += ran and info.stage != Stage.CONVERTER
            stages.cross_check += info.outcome in (Outcome.OK, Outcome.NOT_EMITTED)
            stages.shipped += info.shipped
            stages.weak += info.weak
            stages.known += bool(info.known_bug)
            stages.unexpected += info.unexpected
        return stages


def stages_by_mode(infos: Iterable[CaseInfo]) -> dict[str, StageCounts]:
    by_mode = defaultdict(list)
    for info in infos:
        by_mode[info.case_id.mode].append(info)
    return {mode: StageCounts.of(own) for mode, own in by_mode.items()}


@dataclass(frozen=True)
class Score:
    column: Column
    outcomes: Counter[str]
    standings: Counter[str]  # of its failures
    share: Share
    judged: int
    by_accuracy: int  # passes that need the back end's declared accuracy

    @classmethod
    def of(cls, column: Column, infos: Iterable[CaseInfo]) -> "Score":
        outcomes, standings, share = Counter[str](), Counter[str](), Share()
        judged = by_accuracy = 0
        for result, count in column.tally(infos):
            outcomes[result.outcome] += count
            standings[result.standing] += count
            share.add(result, count)
            judged += count * result.judged
            by_accuracy += count * result.by_accuracy
        del standings[""]
        return cls(column, outcomes, standings, share, judged, by_accuracy)

    @property
    def unexpected(self) -> int:
        return self.standings[UNEXPECTED]

    @property
    def excused(self) -> int:
        return self.standings.total() - self.unexpected

    @property
    def only_compiled(self) -> bool:
        return any(self.outcomes[each] for each in ("compiled", "partly", "refused"))


@dataclass(frozen=True)
class Coverage:
    builtins: int
    versions: int
    types: int
    missing: list[str]

    @classmethod
    def of(cls, infos: Iterable[CaseInfo]) -> "Coverage":
        kernels = {k for r in infos if r.shipped for k in r.operators if k.name in _NAMES}
        names = {kernel.name for kernel in kernels}
        return cls(
            len(names),
            len({(kernel.name, kernel.version) for kernel in kernels}),
            len({(kernel.name, kernel.dtype) for kernel in kernels}),
            sorted(_NAMES - names - {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}),
        )
