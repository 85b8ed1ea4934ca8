"""Name a cause's fault: find the mutants that fail as its cases do, and pass as the others do."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Job
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.model import read_model
from opgrid.runners.as_if import refuted_faults
from opgrid.runners.judge import Terms, prepared
from opgrid.runners.run import BackendUnderTest, Run
from opgrid.runners.second_look import fetched
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.requirements.kinds import KernelKind
from opgrid.suite.cases import Case, CaseInfo, tested_kernels
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.zips.reader import RawCase
from .causes import Cause, shared_faults
from .confirmation import Repeated

_CAUSES, _FAILURES, _PASSES = 10, 8, 400  # at most; the last two are for each cause
_MOST_BYTES = 1 << 18  # of one case; its mutants would take too long on a larger one
_BATCH_CASES = 32


def tried_on_mutants(causes: Sequence[Cause], run: Run) -> Repeated:
    """Return some failures of the leading causes, each with its `as_if`."""
    leading = [cause for cause in causes[:_CAUSES] if _has_wrong_values(cause)]
    return {
        (target.name, result.id): result
        for target in run.targets
        for result in _tried([c for c in leading if c.backend == target.name], target, run)
    }


def _has_wrong_values(cause: Cause) -> bool:
    of_one_builtin = len(cause.operators) == 1 and cause.operators[0] in RECORDS
    return of_one_builtin and all(each.symptom == "wrong values" for each in cause.direct)


def _tried(causes: Sequence[Cause], target: BackendUnderTest, run: Run) -> Iterator[Result]:
    samples = [_sample(cause) for cause in causes]
    raws = _small_cases(run, {result.id for sample in samples for result in sample})
    if not raws:
        return
    samples = [[result for result in sample if result.id in raws] for sample in samples]
    job = replace(target.judge, tries_mutants=True).job(target.options.timeout)
    with run.executor.start(job) as workers:

        def again(failures: Sequence[Result]) -> list[Result]:
            pairs = zip(failures, workers.map([raws[each.id]] for each in failures), strict=True)
            return [first.but(as_if=second.as_if or ()) for first, second in pairs]

        # Most causes match no mutant, which their first case shows.
        firsts = [again(sample[:1]) for sample in samples]
        tried = [
            first + again(sample[1:]) if shared_faults(first) else first
            for first, sample in zip(firsts, samples, strict=True)
        ]
    for cause, results in zip(causes, tried, strict=True):
        refuted = _refuted(cause, results, raws, target.judge.terms, run)
        for result in results:
            yield result.but(as_if=tuple(f for f in result.as_if or () if f not in refuted))


def _sample(cause: Cause) -> list[Result]:
    """Choose failures of one operator, from each of the cause's types in turn."""
    by_types = defaultdict(list)
    for each in sorted(cause.direct, key=lambda each: _witnesses_first(each.info)):
        is_wrong = each.outcome == RunOutcome.MISMATCH and each.lone_builtin
        if each.result and is_wrong and _suits_mutants(each.info):
            by_types[_types(each.info)].append(each.result)
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_types.values())))
    return list(islice(in_turn, max(_FAILURES, len(by_types))))


def _refuted(
    cause: Cause, tried: Sequence[Result], raws: Mapping[str, RawCase], terms: Terms, run: Run
) -> set[str]:
    """Of the faults that the failures share, return those that a passing case rules out."""
    if not (faults := shared_faults(tried)):
        return set()
    failing = [raws[result.id] for result in tried]
    operators = (op for raw in failing for op in read_model(raw.parse().model).operators())
    kernels = {KernelKind.of(op) for op in operators if op.name in cause.operators}
    types = {_types(raw.info) for raw in failing}
    alike = (info for info in cause.passes if _types(info) in types and _suits_mutants(info))
    ids = {info.id for info in sorted(alike, key=_witnesses_first)[:_PASSES]}
    passes = list(_small_cases(run, ids).values())
    refuter = _Refuter(faults, kernels, terms)
    job = Job(refuter.of_all, refuter.died, run.options.timeout, preload=[__name__])
    with run.executor.start(job) as workers:
        starts = range(0, len(passes), _BATCH_CASES)
        return set().union(*workers.map(passes[i : i + _BATCH_CASES] for i in starts))


@dataclass(frozen=True)
class _Refuter:
    faults: Collection[str]
    kernels: Collection[KernelKind]
    terms: Terms

    def of_all(self, batch: Sequence[RawCase]) -> list[set[str]]:
        return [self._of(position, raw) for position, raw in enumerate(batch)]

    def died(self, raw: RawCase, death: Death) -> set[str]:
        """What could not be checked is not claimed."""
        return set(self.faults)

    def _of(self, position: int, raw: RawCase) -> set[str]:
        in_worker.begin(position)
        case = prepared(raw.parse(), self.terms)
        if not isinstance(case, Case):
            return set()
        return refuted_faults(case, self.faults, self.kernels, self.terms)


def _small_cases(run: Run, ids: set[str]) -> dict[str, RawCase]:
    raws = fetched(run.cases, ids).items()
    return {name: raw for name, raw in raws if len(raw.data) + len(raw.model) < _MOST_BYTES}


def _suits_mutants(info: CaseInfo) -> bool:
    return info.checked is not None and info.case_id.values != "nonfinite"


def _types(info: CaseInfo) -> frozenset[tuple[str, str]]:
    return frozenset((kernel.name, kernel.dtype) for kernel in tested_kernels(info.operators))


def _witnesses_first(info: CaseInfo) -> tuple[bool, str]:
    """The stem is a digest, so the others are spread over their grids."""
    return not info.id.startswith("witness_"), info.case_id.stem
