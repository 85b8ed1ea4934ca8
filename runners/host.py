"""Ask the CPU kernels behind a delegate whether a failure is really theirs."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from opgrid.base.errors import InputError
from opgrid.base.workers.executor import Local, Mapper
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.runners.backends.registry import BUILT_IN
from opgrid.suite.matching import RuleMatcher
from opgrid.suite.results import Result
from opgrid.suite.zips.reader import RawCase
from .worker import Judge


class Host:
    """Runs cases without the delegate, in a worker that starts when it is first needed."""

    def __init__(self, judge: Judge, timeout: float) -> None:
        self._judge, self._timeout = judge, timeout

    def fails_alike(self, raw: RawCase, result: Result) -> bool:
        """After a crash nobody can say what was delegated, and a part may have been."""
        backend = self._judge.terms.backend
        has_host = backend.host != backend.name and backend.host in BUILT_IN
        if has_host and result.outcome.failed and result.delegation not in ("whole", "none"):
            with suppress(InputError):  # the host cannot be opened on this machine
                (alone,) = self._workers.map([[raw]])
                return _is_alike(result, alone)
        return False

    @cached_property
    def _workers(self) -> Mapper:
        spec, terms = self._judge.spec, self._judge.terms
        name = terms.backend.host
        spec = (
            replace(spec, delegate="", delegate_options=()) if spec.delegate else BackendSpec(name)
        )
        judge = Judge(
            spec, replace(terms, backend=BackendInfo(name), declared=None), RuleMatcher(())
        )
        return Local().start(judge.job(self._timeout))  # it is closed at exit


def _is_alike(result: Result, host: Result) -> bool:
    if (result.outcome, result.signal, result.stage) != (host.outcome, host.signal, host.stage):
        return False
    if not result.mismatches:
        return result.message == host.message
    theirs = {(each.output, each.invocation, each.check) for each in host.mismatches}
    return all((each.output, each.invocation, each.check) in theirs for each in result.mismatches)
