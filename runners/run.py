"""Run suites on back ends, and yield all results as one stream in a fixed order."""

import shlex
from collections import deque
from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.versions import JUDGING_CODE, environment
from opgrid.base.workers.executor import Executor, Job
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import CaseInfo
from opgrid.suite.known_bugs import GENERATOR, Rule, load_rules, read_rules
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.results import Result, read_results
from opgrid.suite.selection import SelectedCase, SelectedCases
from opgrid.suite.zips.packing import digest
from opgrid.suite.zips.reader import RawCase
from .baseline import baseline_for
from .host import Host
from .judge import Terms, under_todays_entries
from .policy import Policy, Strictness
from .support.accuracy import declared_accuracy, read_accuracy
from .support.declaration import declared_support, read_support
from .worker import Judge, probe

# A batch should outweigh its trip to a worker, yet results should come steadily.
_BATCH_SECONDS, _BATCH_CASES, _BATCH_BYTES = 0.1, 128, 1 << 20
_LONGEST_SELECTION = 200  # characters, since every line of the results repeats it
_KEY_PARTS = {
    "opgrid": "another version of opgrid or of its libraries",
    "code": "another build of the back end",
    "rules": "other rules that skip, or other `unsupported:` entries beside a declared support",
    "timeout": "another --timeout",
    "procedure": "another --repeat, --compile-only, --nonfinite-are-errors or declaration",
}


DEFAULT_TIMEOUT = 60


@dataclass(frozen=True)
class RunOptions:
    """How every back end of a run is judged."""

    profile: Profile = Profile.STRICT
    rule_files: Sequence[Path] = ()
    strictness: Strictness = field(default_factory=Strictness)
    baseline_file: Path | None = None
    support_file: Path | None = None  # it replaces what the back end itself declares
    accuracy_file: Path | None = None  # likewise
    repeat: int = 1
    compile_only: bool = False
    keeps_outputs: bool = False
    timeout: float = DEFAULT_TIMEOUT

    def arguments(self) -> list[str]:
        """Return the command-line arguments that ask for these options."""
        words = [word for file in self.rule_files for word in ("--known-bugs", str(file))]
        words += ["--repeat", str(self.repeat)] * (self.repeat > 1)
        words += ["--compile-only"] * self.compile_only
        words += ["--support", str(self.support_file)] * bool(self.support_file)
        words += self.interval_arguments()
        words += ["--timeout", f"{self.timeout:g}"] * (self.timeout != DEFAULT_TIMEOUT)
        words += ["--baseline", str(self.baseline_file)] * bool(self.baseline_file)
        return words + self.strictness.arguments()

    def interval_arguments(self) -> list[str]:
        """Return those of the arguments that decide which values are right."""
        words = ["--accuracy", str(self.accuracy_file)] * bool(self.accuracy_file)
        return words + ["--profile", self.profile] * (self.profile is not Profile.STRICT)


@dataclass(frozen=True)
class BackendUnderTest:
    """One back end's part of a run."""

    judge: Judge
    policy: Policy
    host: Host
    options: RunOptions
    rules_digest: str

    @property
    def backend(self) -> BackendInfo:
        return self.judge.terms.backend

    @property
    def name(self) -> str:
        return self.backend.name

    def job(self) -> Job[RawCase, Result]:
        return self.judge.job(self.options.timeout)

    def finish(self, given: Path, raw: RawCase, result: Result) -> Result:
        """Add what the parent knows to a worker's result: whose failure it is, and the verdict."""
        if self.host.fails_alike(raw, result):
            result = result.but(fails_on_host=True)
        return self.with_verdict(given, raw.info, result)

    def with_verdict(self, given: Path, info: CaseInfo, result: Result) -> Result:
        result = self.policy.verdict(info, result).but(
            versions=self.backend.versions, settings=self.backend.settings, suite=str(given)
        )
        if result.outcome.failed or result.regressed or result.unstable:
            return result.but(repeat=self.command([given], [result.id]))
        return result

    def command(self, suites: Sequence[Path], ids: Sequence[str]) -> str:
        """Return the command that runs these cases again, in one process and with this verdict."""
        words = ["opgrid", "run", *map(str, suites), *self.judge.spec.arguments()]
        words += self.options.arguments() + ["--jobs", "1"] * (len(ids) > 1)
        return shlex.join([*words, *(word for each in ids for word in ("--only", each))])


def open_backends(
    specs: Sequence[BackendSpec], options: RunOptions, executor: Executor | None = None
) -> list[BackendUnderTest]:
    """Open the back ends. Raise InputError for a bad file or back end before any case runs."""
    rules, strictness = load_rules(options.rule_files), options.strictness
    from_file = read_support(options.support_file) if options.support_file else None
    accuracy = read_accuracy(options.accuracy_file) if options.accuracy_file else None
    backends = [probe(spec, executor) for spec in specs]
    names, file = [backend.name for backend in backends], options.baseline_file
    baseline = baseline_for(file, options.profile, names) if file else {}
    skips = [rule for rule in rules.bugs if rule.skip and not strictness.known_bugs_are_errors]

    def target(spec: BackendSpec, backend: BackendInfo) -> BackendUnderTest:
        _check_procedure(options, spec, backend)
        terms = Terms(
            backend=backend,
            profile=options.profile,
            refusals=rules.unsupported,
            repeat=options.repeat,
            compile_only=options.compile_only,
            nonfinite_are_errors=strictness.nonfinite_are_errors,
            declared=accuracy or declared_accuracy(backend.name, backend.accuracy),
        )
        # What is undefined on the CPU kernels is so behind a delegate too.
        names = [*backend.names, backend.host]
        skipping = RuleMatcher.of(skips, names, backend.versions, backend.settings)
        support = from_file or declared_support(backend.name, backend.supports)
        judge = Judge(spec, terms, skipping, support, keeps_outputs=options.keeps_outputs)
        # Other rules can be applied to stored results. These decide what runs, or what is promised.
        deciding = skipping.rules, rules.unsupported if support else ()
        return BackendUnderTest(
            judge=judge,
            policy=Policy.of(backend, rules.bugs, strictness, baseline.get(backend.name, {})),
            host=Host(judge, options.timeout),
            options=options,
            rules_digest=digest(repr(deciding).encode())[:8],
        )

    return list(map(target, specs, backends))


def _check_procedure(procedure: RunOptions, spec: BackendSpec, backend: BackendInfo) -> None:
    if backend.compile_only and not procedure.compile_only:
        raise InputError(f"{backend.name} can only compile models: use `opgrid run --compile-only`")
    if procedure.compile_only and (spec.outputs or backend.stateless):
        what = "--outputs" if spec.outputs else f"{backend.name}, which keeps no loaded model,"
        raise InputError(f"{what} has no step of loading, so --compile-only would test nothing")
    if procedure.repeat > 1 and (spec.outputs or procedure.compile_only):
        flag = "--outputs" if spec.outputs else "--compile-only"
        raise InputError(f"--repeat invokes each case again, so it excludes {flag}")


@dataclass(frozen=True)
class Run:
    cases: SelectedCases
    targets: Sequence[BackendUnderTest]
    executor: Executor

    @property
    def options(self) -> RunOptions:
        return self.targets[0].options

    @property
    def size(self) -> int:
        return self.cases.count * len(self.targets)

    def replay(self, path: Path) -> Iterator[Result]:
        """Yield the stored results of this run, judged again by today's rules and baseline."""
        order = ((target, entry) for target in self.targets for entry in self.cases)
        for result in read_results(path):
            target, entry = next(order, (None, None))
            if target is None or entry is None:
                raise InputError(f"cannot resume: {path} holds more results than this run has")
            if difference := self._difference(result, target, entry.info):
                raise InputError(
                    f"cannot resume: {path} was made with {difference}; start anew without --resume"
                )
            result = under_todays_entries(result, target.judge.terms).but(planned=self.size)
            yield target.with_verdict(entry.source.given, entry.info, result)

    def results(self, done: int = 0) -> Generator[Result, None, None]:
        for position, target in enumerate(self.targets):
            skip = max(done - position * self.cases.count, 0)
            if skip < self.cases.count:
                yield from self._target_results(target, islice(self.cases, skip, None))

    def absent(self, present: Mapping[str, Container[str]]) -> list[str]:
        """List the selected cases that passed in the baseline, but are not in the suites."""
        return [
            f"{case_id} on {target.name}"
            for target in self.targets
            for case_id, accepted in target.policy.baseline.items()
            if accepted.outcome.succeeded
            and not accepted.gone
            and case_id not in present[target.name]
            and self.cases.would_keep(case_id)
        ]

    def stale_rules(self) -> list[str]:
        """List the rules that neither a back end here nor the generator needs."""
        matchers = [target.policy.own for target in self.targets]
        if any(matcher.stale() for matcher in matchers):
            for info in self.cases.left_out():
                for matcher in matchers:
                    matcher.note_not_run(info)
        needed = {
            r.name for matcher in matchers for r in matcher.rules if r.name not in matcher.stale()
        }
        needed |= {r.name for matcher in matchers for r in matcher.rules if GENERATOR in r.backend}
        return sorted({name for matcher in matchers for name in matcher.stale()} - needed)

    def idle_rules(self) -> list[str]:
        """List the user's rules for these back ends that covered no case so far."""
        own = {rule.name for file in self.options.rule_files for rule in read_rules(file).bugs}
        matchers = [target.policy.own for target in self.targets]
        used = {name for matcher in matchers for name in matcher.passed | matcher.not_passed}
        return sorted(own & {rule.name for matcher in matchers for rule in matcher.rules} - used)

    def rules_for_others(self) -> list[Rule]:
        """List the user's rules that name none of these back ends, nor the generator."""
        matchers = [m for target in self.targets for m in (target.policy.own, target.policy.host)]
        applied = {rule.name for matcher in matchers for rule in matcher.rules}
        own = (rule for file in self.options.rule_files for rule in read_rules(file).bugs)
        return [r for r in own if r.name not in applied and GENERATOR not in r.backend]

    def _target_results(
        self, target: BackendUnderTest, entries: Iterator[SelectedCase]
    ) -> Iterator[Result]:
        waiting: deque[tuple[Path, RawCase]] = deque()
        pace = _BATCH_SECONDS  # of one case, until there is a measurement

        def batches() -> Iterator[list[RawCase]]:
            batch, size = [], 0
            for entry in entries:
                batch.append(entry.suite.fetch(entry.info))
                waiting.append((entry.source.given, batch[-1]))
                size += len(batch[-1].model) + len(batch[-1].data)
                if len(batch) >= min(_BATCH_CASES, _BATCH_SECONDS / pace) or size > _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            if batch:
                yield batch

        about: Any = {"cases": self.cases.digest, "key": self._key(target), "planned": self.size}
        about["selection"] = shorten(shlex.join(self.cases.filter.arguments()), _LONGEST_SELECTION)
        with self.executor.start(target.job()) as workers:
            for result in workers.map(batches()):
                pace = 0.8 * pace + 0.2 * max(result.seconds, 1e-5)
                yield target.finish(*waiting.popleft(), result.but(**about))

    def _key(self, target: BackendUnderTest) -> dict[str, str]:
        """Return what decides a result besides the case, profile, versions and settings."""
        own = environment(("ai-edge-litert", "numpy"), JUDGING_CODE)
        terms, support = target.judge.terms, target.judge.support
        how = (
            terms.repeat,
            terms.compile_only,
            terms.nonfinite_are_errors,
            support,
            terms.accuracy("part").every_loss,
        )
        return {
            "opgrid": digest(repr(own).encode())[:8],
            "code": target.backend.code,
            "rules": target.rules_digest,
            "timeout": f"{self.options.timeout:g}",
            "procedure": digest(repr(how).encode())[:8],
        }

    def _difference(self, result: Result, target: BackendUnderTest, info: CaseInfo) -> str:
        backend = target.backend
        if result.cases != self.cases.digest:
            return "other cases"
        if result.backend != backend.name:
            return f"the back end {result.backend}, not {backend.name}"
        if (result.id, result.digest) != (info.id, info.digest):
            return f"{result.id} where this run has {info.id}"
        if info.has_bounds and result.profile != self.options.profile:
            return f"the profile {result.profile}, not {self.options.profile}"
        if (result.versions, result.settings) != (backend.versions, backend.settings):
            before, now = result.versions | result.settings, backend.versions | backend.settings
            changed = sorted(key for key in before | now if before.get(key) != now.get(key))
            return f"other versions or settings: {', '.join(changed)}"
        key = self._key(target)
        differing = (part for part in _KEY_PARTS if result.key.get(part) != key.get(part))
        return next((_KEY_PARTS[part] for part in differing), "")
