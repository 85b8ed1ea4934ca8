"""Gather the cases of suites, and each back end's results, for diagnosis."""

import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.interface import BackendInfo
from opgrid.runners.judge import Terms, under_todays_entries
from opgrid.runners.policy import Policy, Strictness
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import CaseInfo
from opgrid.suite.completeness import Completeness
from opgrid.suite.known_bugs import GENERATOR, RuleBook
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result, read_results
from opgrid.suite.zips.locations import Suite, SuiteLocation
from opgrid.suite.zips.packing import Header
from opgrid.suite.zips.reader import OwnSuite
from opgrid.suite.zips.weights import whole_model
from .causes import Cause, most_pressing
from .features import Traits, traits_of
from .grouping import find_causes
from .observations import backend_observations, generator_observations

_LEFT_TO_CPU = (RunOutcome.PARTLY, RunOutcome.REFUSED)  # the compiler's log says why


@dataclass
class Column:
    """One back end's results."""

    label: str
    about: Result  # its first, for versions, settings and profile
    results: dict[str, Result] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    times: dict[str, tuple[float, float]] = field(default_factory=dict)  # to load and to invoke
    suites: set[str] = field(default_factory=set)  # as the run was given them
    unfinished: str = ""  # how far its run came, if not to the end

    def add(self, result: Result) -> None:
        case_id = sys.intern(result.id)
        self.digests[case_id] = sys.intern(result.digest)
        self.suites.add(result.suite)
        if result.outcome == RunOutcome.PASS and result.invoke_seconds:
            self.times[case_id] = result.load_seconds, result.invoke_seconds
        details = (
            result.figures
            or result.schemes
            or result.unstable
            or result.by_accuracy
            or result.outcome in _LEFT_TO_CPU
        )
        if result.outcome.failed or result.unexpected or details:
            self.results[case_id] = result.but(versions={}, settings={}, key={})
        else:
            fields = result.backend, result.outcome, result.delegation, result.message
            self.results[case_id] = _interned(*fields, result.known_bug)

    def tally(self, infos: Iterable[CaseInfo]) -> list[tuple[Result, int]]:
        """Return these cases' results, each with its count. Most share a few objects."""
        own = [result for info in infos if (result := self.results.get(info.id))]
        by_identity = dict(zip(map(id, own), own, strict=True))
        return [(by_identity[key], count) for key, count in Counter(map(id, own)).items()]


@dataclass(frozen=True)
class SetFacts:
    header: Header
    infos: Sequence[CaseInfo]
    source: SuiteLocation


class Collector:
    """Collects a run's results. Unless `everything`, only sets with unexpected ones are kept."""

    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._columns: dict[str, Column] = {}
        self._current: tuple[str, str] = "", ""
        self._pending: list[Result] = []
        self._completeness = Completeness()
        self._unexpected_sets: set[tuple[str, str]] = set()

    def add(self, result: Result) -> None:
        self._completeness.add(result)
        key = result.backend, result.id.partition("/")[0]
        if key != self._current:
            self._current, self._pending = key, []
        if result.unexpected:
            self._unexpected_sets.add(key)
        self._pending.append(result)
        if self._everything or key in self._unexpected_sets:
            column = self._columns.setdefault(result.backend, Column(result.backend, result))
            for each in self._pending:
                column.add(each)
            self._pending = []

    def update(self, result: Result) -> None:
        """Replace a failure that was collected."""
        self._columns[result.backend].add(result)

    @property
    def columns(self) -> list[Column]:
        shortfall = self._completeness.shortfall
        return [replace(column, unfinished=shortfall) for column in self._columns.values()]

    def unexpected_causes(self, sources: Sequence[SuiteLocation]) -> list[Cause]:
        names = {name for _, name in self._unexpected_sets}
        sets = [f for f in read_sets(sources if names else ()) if f.header.set in names]
        return [cause for cause in run_causes(sets, self.columns) if cause.unexpected]


class TraitReader:
    """Reads a zip's models when a condition first needs the traits of one."""

    def __init__(self, sets: Sequence[SetFacts]) -> None:
        self._sources = {facts.header.set: facts.source for facts in sets}
        self._read: set[SuiteLocation] = set()
        self._by_model: dict[str, Traits] = {}

    def __call__(self, info: CaseInfo) -> Traits:
        if (source := self._sources[info.case_id.set]) not in self._read:
            self._read.add(source)
            with source.open() as suite:
                for each in suite.infos():
                    if each.shipped and _model_key(each) not in self._by_model:
                        with suppress(ValueError):  # a damaged model is some back end's failure
                            model = read_model(whole_model(each, suite.archive.read))
                            self._by_model[_model_key(each)] = traits_of(model, each)
        return self._by_model.get(_model_key(info), {})


def _model_key(info: CaseInfo) -> str:
    return info.model_sha256 or info.id


def read_columns(paths: Sequence[Path]) -> list[Column]:
    """Read results files. Shards of one back end's run are joined into one column."""
    columns: list[Column] = []
    for path in paths:
        collector = Collector(everything=True)
        for result in read_results(path):
            collector.add(result)
        if not collector.columns:
            raise InputError(f"{path} holds no result")
        for column in collector.columns:
            namesakes = [c for c in columns if c.about.backend == column.label]
            if twin := next((c for c in namesakes if _is_other_shard(c, column)), None):
                twin.results |= column.results
                twin.digests |= column.digests
                twin.times |= column.times
                twin.suites |= column.suites
                twin.unfinished = twin.unfinished or column.unfinished
                continue
            if namesakes:
                taken = any(c.label == f"{column.label} ({path.stem})" for c in namesakes)
                column.label += f" ({len(namesakes) + 1 if taken else path.stem})"
            columns.append(column)
    return columns


def read_sets(sources: Sequence[SuiteLocation]) -> Iterator[SetFacts]:
    for source in sources:
        with source.open() as suite:
            found = sets_in(suite, source)
        yield from found


def sets_in(suite: Suite, source: SuiteLocation) -> list[SetFacts]:
    header = suite.header() if isinstance(suite, OwnSuite) else Header(0)
    by_set = defaultdict(list)
    for info in suite.infos():
        by_set[info.case_id.set].append(info)
    return [SetFacts(replace(header, set=name), own, source) for name, own in by_set.items()]


def check_digests(sets: Sequence[SetFacts], columns: Sequence[Column]) -> None:
    digests = {info.id: info.digest for facts in sets for info in facts.infos}
    for column in columns:
        shared = column.digests.keys() & digests.keys()
        if not shared:
            raise InputError(f"the results of {column.label} are for none of this suite's cases")
        if stale := sorted(each for each in shared if column.digests[each] != digests[each]):
            remedy = "run this suite again"
            raise InputError(f"{column.label} was run on another version of {stale[0]}; {remedy}")


def chosen_in(sets: Sequence[SetFacts], columns: Sequence[Column]) -> Sequence[SetFacts]:
    """If the runs chose only some of the cases, return the sets with just those."""
    ran = {case_id for column in columns for case_id in column.results}
    is_whole = all(info.id in ran for facts in sets for info in facts.infos if info.shipped)
    if is_whole or not columns or any(c.unfinished and not c.about.selection for c in columns):
        return sets
    chosen = (replace(facts, infos=[r for r in facts.infos if r.id in ran]) for facts in sets)
    return [facts for facts in chosen if facts.infos]


def with_new_rules(column: Column, sets: Sequence[SetFacts], rules: RuleBook) -> Column:
    """Let rules that the run did not have excuse its unexpected failures. None is taken back."""
    about = column.about
    backend = BackendInfo(about.backend, about.versions, about.settings)
    policy = Policy.of(backend, rules.bugs, Strictness(), {})
    terms = Terms(backend, refusals=rules.unsupported)
    results = dict(column.results)
    for info in (info for facts in sets for info in facts.infos):
        stored = results.get(info.id)
        is_new = stored and stored.unexpected and not (stored.known_bug or stored.regressed)
        if stored and is_new:
            anew = policy.verdict(info, under_todays_entries(stored, terms))
            results[info.id] = stored if anew.unexpected else anew
    return replace(column, results=results)


def run_causes(sets: Sequence[SetFacts], columns: Sequence[Column]) -> list[Cause]:
    infos, traits = [info for facts in sets for info in facts.infos], TraitReader(sets)
    found = (find_causes(c.label, backend_observations(infos, c.results), traits) for c in columns)
    return most_pressing(cause for causes in found for cause in causes)


def generator_causes(infos: Sequence[CaseInfo]) -> list[Cause]:
    return find_causes(GENERATOR, generator_observations(infos))


def all_causes(sets: Sequence[SetFacts], columns: Sequence[Column]) -> list[Cause]:
    infos = [info for facts in sets for info in facts.infos]
    return most_pressing([*generator_causes(infos), *run_causes(sets, columns)])


def _is_other_shard(first: Column, second: Column) -> bool:
    a, b = first.about, second.about
    alike = (a.versions, a.settings, a.profile) == (b.versions, b.settings, b.profile)
    return alike and first.results.keys().isdisjoint(second.results)


@functools.lru_cache(maxsize=4096)
def _interned(backend: str, outcome: RunOutcome, delegation: str, message: str, bug: str) -> Result:
    return Result(
        "", backend, outcome, "", Profile.STRICT, message, delegation=delegation, known_bug=bug
    )
