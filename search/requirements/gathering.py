"""Gather, for one builtin, the cases of a suite that can speak for its kernels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, Operator, read_model
from opgrid.flatmodel.signature import PLUMBING
from opgrid.ops.kernels.witnesses import stored_witnesses
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.requirements.catalogue import Survey
from opgrid.semantics.requirements.kinds import KernelKind
from opgrid.suite.cases import Case, CaseInfo
from opgrid.suite.outcomes import Outcome
from opgrid.suite.selection import SelectedCase
from opgrid.suite.zips.reader import RawCase
from .lowering import lowered

# Of a builtin that never stands alone, such as a variable's, so many cases will do.
_MOST_IN_COMPANY = 100
_MOST_OPERATORS = 24  # in such a case; each mutant runs all of them
_MOST_BYTES = 1 << 20  # of one case; a mutant would take too long on a larger one


@dataclass(frozen=True)
class BuiltinCases:
    builtin: str
    cases: Sequence[RawCase]


@dataclass(frozen=True, eq=False)
class Use:
    """One operator of one case."""

    case: Case
    model: Model
    operator: Operator

    @property
    def feeds(self) -> list[Feed]:
        return [each.inputs for each in self.case.invocations]


def by_builtin(entries: Iterable[SelectedCase]) -> list[BuiltinCases]:
    """A case speaks for a builtin that stands alone in it, beside QUANTIZE and DEQUANTIZE."""
    alone: dict[str, list[RawCase]] = defaultdict(list)
    in_company: dict[str, list[RawCase]] = defaultdict(list)
    for entry in entries:
        names = _tested_names(entry.info)
        is_finite = entry.info.case_id.values != "nonfinite"
        if entry.info.must_refuse or not (entry.info.has_bounds and is_finite):
            continue
        if len(names) > _MOST_OPERATORS:
            continue
        is_alone = len(names) == 1 or (len(names) == 2 and set(names) <= set(PLUMBING))
        wanted = [n for n in set(names) if is_alone or len(in_company[n]) < _MOST_IN_COMPANY]
        if (
            wanted
            and len((raw := entry.suite.fetch(entry.info)).data) + len(raw.model) < _MOST_BYTES
        ):
            for name in wanted:
                (alone if is_alone else in_company)[name].append(raw)
    names = sorted((alone.keys() | in_company.keys()) & RECORDS.keys())
    return [BuiltinCases(name, alone.get(name) or in_company[name]) for name in names]


def surveyed(own: BuiltinCases) -> tuple[Survey, dict[KernelKind, list[Use]]]:
    """Return the builtin's kernels, and the uses of each. Witnesses and small cases come first.

    The stored witnesses count among the forms, so a poor suite is asked as much as a rich one.
    """
    survey, uses = Survey(), defaultdict(list)
    for witness in stored_witnesses(own.builtin):
        model, feeds = lowered(witness)
        survey.add(model.main.operators[0], model, feeds, runs=True)
    for use in _uses(own):
        kind = survey.add(use.operator, use.model, use.feeds, use.case.info.outcome is Outcome.OK)
        uses[kind].append(use)
    return survey, uses


def _uses(own: BuiltinCases) -> Iterator[Use]:
    models: dict[str, Model] = {}
    for raw in sorted(own.cases, key=_best_witnesses_first):
        case = raw.parse()
        if case.info.model_sha256 not in models:
            models[case.info.model_sha256] = read_model(case.model)
        model = models[case.info.model_sha256]
        for operator in model.operators():
            if operator.name == own.builtin:
                yield Use(case, model, operator)


def _best_witnesses_first(raw: RawCase) -> tuple[bool, bool, int]:
    info = raw.info
    return info.outcome is not Outcome.OK, not info.id.startswith("witness_"), len(raw.data)


def _tested_names(info: CaseInfo) -> list[str]:
    names = [kernel.name for kernel in info.operators]
    return [name for name in names if name not in PLUMBING] or names
