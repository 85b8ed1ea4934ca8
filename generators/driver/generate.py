"""Drive the workers over a list of sets, and write one zip for each."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.files import prepare_folder
from opgrid.base.versions import tool_versions
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job
from opgrid.base.workers.pool import Death
from opgrid.generators.declare.expand import NO_MATCH, GridFilter, Plan
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.failure import CaseFailure
from opgrid.generators.pipeline import GeneratedCase, failed, make_cases
from opgrid.generators.settings import Settings
from opgrid.report.drawings import with_drawings
from opgrid.report.pages import ZipReport, prepare_report, write_index
from opgrid.suite.known_bugs import GENERATOR, Rule
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.packing import FORMAT_VERSION, OP_FILES, SOURCE, Header, Packed
from opgrid.suite.zips.writer import SUITE_ZIP, write_zip
from .excuses import with_known_bug
from .loading import SetLoader, load_sets, user_files
from .scheduling import batches, in_order
from .stamps import folder_key, recall, remember, set_key
from .summary import Summary

# Takes the number of cases. Its context gives a function to call with each case's set name.
Progress = Callable[[int], AbstractContextManager[Callable[[str], None]]]


@dataclass(frozen=True)
class Generation:
    loader: SetLoader
    sets: Sequence[OpSet]
    selection: GridFilter
    settings: Settings
    rules: Sequence[Rule]
    timeout: float = 60

    @property
    def libraries(self) -> tuple[str, ...]:
        return self.loader.origin.all_libraries

    @cached_property
    def generator_rules(self) -> Sequence[Rule]:
        return RuleMatcher.of(self.rules, [GENERATOR], tool_versions(*self.libraries)).rules

    def header(self, name: str) -> Header:
        """A direct set's zip is the same, whether TensorFlow is installed or not."""
        own = [each for each in self.sets if each.name == name] or self.sets
        origin = next((each.origin for each in own if each.origin.converts), own[0].origin)
        flags = self.settings.flags.chosen() if origin.takes_flags else {}
        if files := sorted({each.home.name for each in own if not each.built_in}):
            flags[OP_FILES] = "/".join(files)
            flags |= {SOURCE: origin.name} if origin.apart else {}
        tools = tool_versions(*origin.all_libraries)
        return Header(FORMAT_VERSION, name, self.settings.seed, tools, flags)

    def job(self, for_a_zip: bool = False) -> Job[CaseSpec, GeneratedCase]:
        # A crash that does not recur alone is dropped: a case must not depend on earlier ones.
        return Job(
            partial(_made_for_a_zip if for_a_zip else _made, self.loader, self.settings),
            _died,
            self.timeout,
            forgiving=True,
            window=32,  # the cases that are known to crash are each a batch
            preload=[self.loader.origin.preload],
            libraries=self.libraries,
            files=user_files(self.loader),
        )


def generate(
    generation: Generation, executor: Executor, out: Path, force: bool, progress: Progress
) -> Summary:
    """Write `out/<set>.zip` for each set that has changed, and the index."""
    total, stale, rules = Summary(), {}, generation.generator_rules
    options = generation.selection, generation.settings.shaping
    for op_set in generation.sets:
        # A user's set may read any file, so it is always made again.
        key = set_key(op_set, options, _rules_for(op_set, rules)) if op_set.built_in else ""
        if key and not force and (earlier := recall(out / f"{op_set.name}.zip", key)):
            total.merge(earlier)
        else:
            stale[op_set.name] = key
    plan = Plan.of([s for s in generation.sets if s.name in stale], generation.selection)
    if generation.sets and not (plan.sets or total.sets):
        raise InputError(NO_MATCH)
    prepare_report(out, [op_set.name for op_set in plan.sets])
    for op_set in plan.sets:  # before any work is done
        SUITE_ZIP.check_replaceable(out / f"{op_set.name}.zip")
    for op_set, cases, summary in _generated_sets(generation, plan, executor, progress):
        path = out / f"{op_set.name}.zip"
        write_zip(
            path, generation.header(op_set.name), cases, partial(ZipReport, rules=generation.rules)
        )
        total.merge(summary)
        if key := stale[op_set.name]:
            remember(path, key, summary)
    _refresh_index(out, generation.rules)
    return total


def generate_one_zip(
    generation: Generation, executor: Executor, path: Path, progress: Progress
) -> Summary:
    prepare_folder(path.parent)
    total, plan = Summary(), Plan.of(generation.sets, generation.selection)
    if not plan.sets:
        raise InputError(NO_MATCH)

    def every_case() -> Generator[Packed, None, None]:
        for _, cases, summary in _generated_sets(generation, plan, executor, progress):
            yield from cases
            total.merge(summary)

    name = plan.sets[0].name if len(plan.sets) == 1 else path.stem
    with closing(every_case()) as cases:
        write_zip(path, generation.header(name), cases, partial(ZipReport, rules=generation.rules))
    return total


def _generated_sets(
    generation: Generation, plan: Plan, executor: Executor, progress: Progress
) -> Iterator[tuple[OpSet, Iterator[Packed], Summary]]:
    """Yield each set with its cases. Consuming those fills its summary."""
    if not plan.sets:
        return
    rules, count = generation.generator_rules, sum(plan.sizes)
    cases_in_order = with_skips(plan.cases(), rules)
    with progress(count) as advance, executor.start(generation.job(for_a_zip=True)) as workers:
        deal = partial(batches, count=count, slots=executor.slots, rules=rules)
        results = in_order(cases_in_order, deal, workers.map)
        for op_set, size in zip(plan.sets, plan.sizes, strict=True):
            summary = Summary(sets=[op_set.name])
            matcher = RuleMatcher(rules, summary.rules_passed, summary.rules_not_passed)
            cases = _with_known_bugs(op_set, islice(results, size), matcher, summary, advance)
            if not generation.selection:
                cases = _with_set_review(op_set, cases, summary)
            yield op_set, cases, summary


def with_skips(cases: Iterable[CaseSpec], rules: Sequence[Rule]) -> Iterator[CaseSpec]:
    matcher = RuleMatcher([rule for rule in rules if rule.skip])
    for case in cases:
        may = not case.label and matcher.near(case.id.set)
        rule = matcher.skips(case.as_info()) if may else None
        yield replace(case, skipped_by=rule.name) if rule else case


def _with_set_review(op_set: OpSet, cases: Iterable[Packed], summary: Summary) -> Iterator[Packed]:
    yield from cases
    if op_set.script and (problem := op_set.script.review(summary.outcomes)):
        summary.problems.append(f"{op_set.name}: {problem}")


def _with_known_bugs(
    op_set: OpSet,
    results: Iterable[GeneratedCase],
    matcher: RuleMatcher,
    summary: Summary,
    advance: Callable[[str], None],
) -> Iterator[Packed]:
    for made in results:
        info = with_known_bug(made, matcher)
        if op_set.script and not info.known_bug:
            info = replace(info, known_bug=op_set.script.excuse(info))
        summary.add(info)
        summary.audited += made.audit is not None
        if made.audit:
            summary.audit_differences.append((info.id, made.audit))
        advance(info.case_id.set)
        yield made.packed if info is made.packed.info else replace(made.packed, info=info)


def _rules_for(op_set: OpSet, rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.may_cover(op_set.name)]


def _refresh_index(out: Path, rules: Sequence[Rule]) -> None:
    key = folder_key(out)
    if not recall(out / "index.html", key):
        write_index(out, rules)
        remember(out / "index.html", key, Summary())


def _made(loader: SetLoader, settings: Settings, cases: Sequence[CaseSpec]) -> list[GeneratedCase]:
    return make_cases(partial(load_sets, loader), settings, cases)


def _made_for_a_zip(
    loader: SetLoader, settings: Settings, cases: Sequence[CaseSpec]
) -> list[GeneratedCase]:
    """Also draw and compress the cases, since one process writes the zips of all workers."""
    made = _made(loader, settings, cases)
    in_worker.begin_untimed()
    drawn = list(with_drawings(each.packed for each in made))
    return [replace(each, packed=own.compressed()) for each, own in zip(made, drawn, strict=True)]


def _died(case: CaseSpec, death: Death) -> GeneratedCase:
    failure = CaseFailure(Stage(death.stage), death.message, death.stderr, Outcome(death.outcome))
    return failed(case.as_info(), failure, death.signal)
