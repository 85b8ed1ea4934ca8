"""Run suites on back ends. Every result goes down one stream, in one order."""

import shlex
from collections import deque
from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..suite.bounds.bound import Profile
from ..suite.cases import Record
from ..suite.errors import InputError
from ..suite.known_bugs import Ledger, load_rules, read_rules
from ..suite.packing import digest
from ..suite.reader import RawCase
from ..suite.results import FAILURES, Result, read_results
from ..suite.selection import Cases, Entry
from ..suite.versions import environment
from .backend import Choice, Identity
from .baseline import read_baseline
from .executor import Executor
from .judging import Judging, probe
from .policy import Policy, Strictness

# A batch should outweigh its trip to a worker, yet results should come steadily.
_BATCH_SECONDS, _BATCH_CASES, _BATCH_BYTES = 0.05, 32, 1 << 20
_KEY_PARTS = {
    "opgrid": "another version of opgrid or of its libraries",
    "code": "another build of the back end",
    "rules": "other known-bug rules",
    "timeout": "another --timeout",
}


@dataclass(frozen=True)
class Lane:
    """One back end's part of a run."""

    judging: Judging
    policy: Policy
    rule_files: Sequence[Path]
    baseline_file: Path | None
    rules_digest: str

    @property
    def name(self) -> str:
        return self.judging.backend.name

    def finish(self, given: Path, record: Record, result: Result) -> Result:
        """Add what the parent knows: the rules' verdict, and how to repeat a failure."""
        backend = self.judging.backend
        result = self.policy.apply(record, result)
        result = replace(result, versions=backend.versions, settings=backend.settings)
        if result.outcome not in FAILURES and not result.regressed:
            return result
        words = ["opgrid", "run", str(given), *self.judging.choice.arguments()]
        words += [word for file in self.rule_files for word in ("--known-bugs", str(file))]
        if self.judging.profile != "strict":
            words += ["--profile", self.judging.profile]
        if result.regressed or result.worse:
            words += ["--baseline", str(self.baseline_file)]
        return replace(result, repeat=shlex.join([*words, "--only", result.id]))


def open_lanes(
    choices: Sequence[Choice],
    profile: Profile,
    rule_files: Sequence[Path],
    strictness: Strictness,
    baseline_file: Path | None,
    executor: Executor | None = None,
) -> list[Lane]:
    """Raises InputError for a bad file or an unusable back end, before any case runs."""
    rules = load_rules(rule_files)
    backends = [probe(choice, executor) for choice in choices]
    names = [backend.name for backend in backends]
    baseline = read_baseline(baseline_file, profile, names) if baseline_file else {}
    skips = [rule for rule in rules.bugs if rule.skip and not strictness.known_bugs_are_errors]

    def lane(choice: Choice, backend: Identity) -> Lane:
        skipping = Ledger.of(skips, backend.name, backend.versions)
        policy = Policy.of(backend, rules.bugs, strictness, baseline.get(backend.name, {}))
        judging = Judging(choice, backend, profile, rules.unsupported, skipping)
        rules_digest = digest(repr((rules, skipping.rules)).encode())[:8]
        return Lane(judging, policy, rule_files, baseline_file, rules_digest)

    return list(map(lane, choices, backends))


@dataclass(frozen=True)
class Run:
    cases: Cases
    lanes: Sequence[Lane]
    executor: Executor
    timeout: float

    @property
    def size(self) -> int:
        return self.cases.count * len(self.lanes)

    def replay(self, path: Path) -> Iterator[Result]:
        """The results of an earlier start of this very run, held against today's baseline."""
        order = ((lane, entry) for lane in self.lanes for entry in self.cases)
        for result in read_results(path):
            lane, entry = next(order, (None, None))
            if lane is None or entry is None:
                raise InputError(f"cannot resume: {path} holds more results than this run has")
            if difference := self._difference(result, lane, entry.record):
                raise InputError(
                    f"cannot resume: {path} was made with {difference}; start anew without --resume"
                )
            yield self._finish(lane, entry.source.given, entry.record, result)

    def results(self, done: int = 0) -> Generator[Result, None, None]:
        for position, lane in enumerate(self.lanes):
            skip = max(done - position * self.cases.count, 0)
            if skip < self.cases.count:
                yield from self._lane_results(lane, islice(self.cases, skip, None))

    def absent(self, present: Mapping[str, Container[str]]) -> list[str]:
        """Cases that passed in the baseline, are selected, and are not in the suites."""
        return [
            f"{case_id} on {lane.name}"
            for lane in self.lanes
            for case_id, accepted in lane.policy.baseline.items()
            if accepted.outcome == "pass"
            and case_id not in present[lane.name]
            and self.cases.filter.keeps(case_id)
        ]

    def stale_rules(self) -> list[str]:
        """Call it after the last result. A rule is stale only if no back end here needs it."""
        ledgers = [lane.policy.own for lane in self.lanes]
        if any(ledger.stale() for ledger in ledgers):
            for record in self.cases.left_out():
                for ledger in ledgers:
                    ledger.note_not_run(record)
        needed = {
            r.name for ledger in ledgers for r in ledger.rules if r.name not in ledger.stale()
        }
        return sorted({name for ledger in ledgers for name in ledger.stale()} - needed)

    def idle_rules(self) -> list[str]:
        """The user's rules for these back ends that covered no case so far."""
        own = {rule.name for file in self.lanes[0].rule_files for rule in read_rules(file).bugs}
        ledgers = [lane.policy.own for lane in self.lanes]
        used = {name for ledger in ledgers for name in ledger.passed | ledger.not_passed}
        return sorted(own & {rule.name for ledger in ledgers for rule in ledger.rules} - used)

    def _lane_results(self, lane: Lane, entries: Iterator[Entry]) -> Iterator[Result]:
        waiting: deque[tuple[Path, Record]] = deque()
        pace = _BATCH_SECONDS  # of one case, until there is a measurement

        def batches() -> Iterator[list[RawCase]]:
            batch, size = [], 0
            for entry in entries:
                batch.append(entry.suite.fetch(entry.record))
                waiting.append((entry.source.given, replace(entry.record, invocations=())))
                size += len(batch[-1].model) + len(batch[-1].data)
                if len(batch) >= min(_BATCH_CASES, _BATCH_SECONDS / pace) or size > _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            if batch:
                yield batch

        about: Any = {"cases": self.cases.digest, "key": self._key(lane)}
        with self.executor.start(lane.judging.job(self.timeout)) as workers:
            for result in workers.map(batches()):
                pace = 0.8 * pace + 0.2 * max(result.seconds, 1e-5)
                yield self._finish(lane, *waiting.popleft(), replace(result, **about))

    def _finish(self, lane: Lane, given: Path, record: Record, result: Result) -> Result:
        return lane.finish(given, record, replace(result, planned=self.size))

    def _key(self, lane: Lane) -> dict[str, str]:
        """What decides a result, beside the case, the profile and what the back end states."""
        own = environment(("ai-edge-litert", "numpy"), ("suite", "runners"))
        return {
            "opgrid": digest(repr(own).encode())[:8],
            "code": lane.judging.backend.code,
            "rules": lane.rules_digest,
            "timeout": f"{self.timeout:g}",
        }

    def _difference(self, result: Result, lane: Lane, record: Record) -> str:
        backend = lane.judging.backend
        if result.cases != self.cases.digest:
            return "other cases"
        if result.backend != backend.name:
            return f"the back end {result.backend}, not {backend.name}"
        if (result.id, result.digest) != (record.id, record.digest):
            return f"{result.id} where this run has {record.id}"
        if record.has_bounds and result.profile != lane.judging.profile:
            return f"the profile {result.profile}, not {lane.judging.profile}"
        if (result.versions, result.settings) != (backend.versions, backend.settings):
            before, now = result.versions | result.settings, backend.versions | backend.settings
            changed = sorted(key for key in before | now if before.get(key) != now.get(key))
            return f"other versions or settings: {', '.join(changed)}"
        differing = (part for part, now in self._key(lane).items() if result.key.get(part) != now)
        return next((_KEY_PARTS[part] for part in differing), "")
