"""The pytest plug-in's work, once a suite is named."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import pytest

from opgrid.base.errors import InputError, unknown
from opgrid.base.workers.executor import Local
from opgrid.flatmodel.arrays import Feed
from opgrid.runners.backends.choices import choose
from opgrid.runners.backends.interface import BackendInfo
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import Case, CaseInfo
from opgrid.suite.known_bugs import load_rules
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.selection import CaseFilter, SelectedCases, parse_modes, parse_operators
from opgrid.suite.zips.locations import Suite, SuiteLocation, find_suites
from opgrid.suite.zips.reader import RawCase
from .baseline import check_edition
from .given import judge_outputs
from .judge import Terms
from .policy import Policy, Strictness
from .run import BackendUnderTest, Run, RunOptions, open_backends
from .support.accuracy import read_accuracy
from .tally import parse_share, too_few_judged

_JUDGED = "opgrid_judged"


class SuiteSession:
    def __init__(self, config: pytest.Config) -> None:
        given = vars(config.option).items()
        options = {k.removeprefix("opgrid_"): v for k, v in given if k.startswith("opgrid_")}
        self._options = options
        self._resources, self._open_suite = ExitStack(), ExitStack()
        self._current: tuple[SuiteLocation, Suite] | None = None
        self._verdicts: list[bool] = []
        self._target: BackendUnderTest | None = None
        self._workers: Any = None
        self._absent: list[str] = []
        config.add_cleanup(self._resources.close)
        config.add_cleanup(self._open_suite.close)
        with _as_usage_error():
            if options["profile"] not in set(Profile):
                raise unknown("profile", options["profile"], Profile)
            options["profile"] = Profile(options["profile"])
            self._required = parse_share(options["require"])
            sources = find_suites(map(Path, options["suite"]))
            picked = parse_modes(options["mode"]), parse_operators(options["operator"])
            keep = CaseFilter(tuple(options["only"] or ()), (1, 1), *picked)
            cases = SelectedCases.of(sources, keep)
            self._index = {entry.info.id: (entry.source, entry.info) for entry in cases}
            self._choose_back_end(cases)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "opgrid_case" in metafunc.fixturenames:
            metafunc.parametrize("opgrid_case", list(self._index), indirect=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Reports carry this, so that it also arrives from xdist's workers.
        if report.when == "call":
            self._verdicts += [bool(v) for key, v in report.user_properties if key == _JUDGED]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._problems() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for problem in self._problems():
            terminalreporter.write_line(f"opgrid: FAILED: {problem}", red=True)

    def load(self, case_id: str) -> Case:
        if self._index[case_id][1].signatures and self._target is None:
            pytest.skip("a case with several signatures needs a back end that calls them")
        with _as_failure():
            return self._fetch(case_id).parse()

    def check(self, test: pytest.Item, case: Case, outputs: Feed | Sequence[Feed] | None) -> None:
        __tracebackhide__ = True
        with _as_failure():
            result = self._run(case.info) if outputs is None else self._judge(case, outputs)
        test.user_properties.append((_JUDGED, result.judged))
        if result.unexpected:
            pytest.fail("\n".join(result.explanation()), pytrace=False)
        if result.excuse:
            pytest.xfail(f"{result.known_bug or result.excuse}: {result.message}")
        if result.outcome not in (RunOutcome.PASS, RunOutcome.COMPILED):
            pytest.skip(f"{result.outcome}: {result.message}")

    def _choose_back_end(self, cases: SelectedCases) -> None:
        o = self._options
        rule_files = [Path(file) for file in o["known_bugs"] or ()]
        strictness = Strictness(*(o[field.name] for field in fields(Strictness)))
        self._own = BackendInfo(o["backend"] or "pytest")
        baseline = Path(o["baseline"]) if o["baseline"] else None
        has_back_end = o["backend"] or o["delegate"] or o["command"] or o["outputs"]
        if baseline and not has_back_end:
            raise InputError("--opgrid-baseline needs the back end that it was written for")
        self._own_policy = Policy.of(self._own, load_rules(rule_files).bugs, strictness, {})
        accuracy = Path(o["accuracy"]) if o["accuracy"] else None
        self._own_accuracy = read_accuracy(accuracy) if accuracy else None
        if not has_back_end:
            return
        names = [o["backend"]] if o["backend"] else []
        details = ("backend_option", "delegate", "delegate_option", "python", "command", "outputs")
        specs = choose(names, *(o[name] for name in details))
        options = RunOptions(
            profile=o["profile"],
            rule_files=rule_files,
            strictness=strictness,
            baseline_file=baseline,
            support_file=Path(o["support"]) if o["support"] else None,
            accuracy_file=accuracy,
            repeat=max(o["repeat"], 1),
            compile_only=o["compile_only"],
            timeout=o["timeout"],
        )
        (self._target,) = open_backends(specs, options)
        if baseline:
            check_edition(baseline, cases.edition)
        self._absent = Run(cases, [self._target], Local()).absent({self._target.name: self._index})

    def _run(self, info: CaseInfo) -> Result:
        if self._target is None:
            raise InputError("name a back end with --opgrid-backend")
        if self._workers is None:
            workers = Local().start(self._target.job())
            self._workers = self._resources.enter_context(workers)
        raw = self._fetch(info.id)
        (result,) = self._workers.map([[raw]])
        return self._target.finish(self._index[info.id][0].given, raw, result)

    def _judge(self, case: Case, outputs: Feed | Sequence[Feed]) -> Result:
        profile = self._options["profile"]
        only_tensorflows = self._options["nonfinite_are_errors"]
        terms = Terms(
            self._own, profile, nonfinite_are_errors=only_tensorflows, declared=self._own_accuracy
        )
        return self._own_policy.verdict(case.info, judge_outputs(case, outputs, terms))

    def _fetch(self, case_id: str) -> RawCase:
        source, info = self._index[case_id]
        if self._current is None or self._current[0] != source:
            self._open_suite.close()
            self._current = source, self._open_suite.enter_context(source.open())
        return self._current[1].fetch(info)

    def _problems(self) -> list[str]:
        problems = [f"absent, though passed in the baseline: {case}" for case in self._absent[:10]]
        judged, total = sum(self._verdicts), len(self._verdicts)
        if total and (problem := too_few_judged(self._own.name, judged, total, self._required)):
            problems.append(problem)
        return problems


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(f"opgrid: {error}") from None


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.fail.Exception(f"opgrid: {error}", pytrace=False) from None
