"""Make op sets of the functions that a file registers. `generators.loading` calls this module."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from opgrid.generators.converter.graph import BuiltGraph
from opgrid.generators.declare.expand import CaseSpec
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.driver.summary import Summary
from opgrid.generators.settings import Flags
from opgrid.suite.cases import NEEDS_A_RULE, NO_VALID_CASE, Record
from opgrid.suite.ids import SET_NAME
from .aliases import upstream_imports
from .building import INVALID_POINT, build, forget_layer_names
from .converting import mlir_convert
from .data import RANDOM_SEED
from .options import options_of
from .points import Points, declared_size, points_of
from .registry import REGISTERED, Call, MakeTests, listener, set_name_of

_MOST_FAILING = 0.8
_EXPECTED_FAILURE = "invalid-point"
# By stage. Upstream's generator never runs the reference kernels, so they cannot fail its run.
_OF_THE_REFERENCE = {
    "reference": "reference-kernels-fail",
    "cross-check": "reference-differs-from-tensorflow",
}


@contextmanager
def loading(file: Path, flags: Flags) -> Iterator[list[Callable[[], OpSet]]]:
    """Around the loading of a file. The list then has a maker for each set that it registered."""
    before = dict(REGISTERED)
    makers: list[Callable[[], OpSet]] = []
    with upstream_imports(file.parent):
        yield makers
    for name, function in REGISTERED.items():
        if before.get(name) is not function:
            makers.append(_Adapted(set_name_of(name), function, file, flags).op_set)


@dataclass(frozen=True)
class _Adapted:
    """The function runs anew for each case, so that whatever it sets up is in force."""

    name: str
    function: MakeTests
    file: Path
    flags: Flags

    def op_set(self) -> OpSet:
        if not SET_NAME.fullmatch(self.name):
            raise ValueError(f"the set name {self.name!r} must be 1 to 80 of A-Za-z0-9_")
        if not self._calls:
            raise ValueError(f"make_{self.name}_tests never calls make_zip_of_tests")
        # Every worker loads every set, so points are listed only on demand.
        return OpSet(self.name, self.function, script=self, size=declared_size(self._calls))

    def cases(self) -> Sequence[CaseSpec]:
        return self._points.cases

    def build(self, case: CaseSpec, seed: int) -> BuiltGraph:
        results: list[BuiltGraph | None] = []

        def on_call(call: Call) -> None:
            wanted = len(results) == case.place[0]
            results.append(build(call, case.place, seed) if wanted else None)

        forget_layer_names()
        self._run(on_call)
        (built,) = filter(None, results)
        return built

    def excuse(self, record: Record) -> str:
        if record.stage == INVALID_POINT:
            return _EXPECTED_FAILURE  # `review` counts them
        if record.stage == "converter":
            known = (each for call in self._calls for each in call.options.known_bugs.items())
            return next((str(bug) for text, bug in known if re.search(text, record.label)), "")
        return _OF_THE_REFERENCE.get(record.stage, "") if record.outcome in NEEDS_A_RULE else ""

    def review(self, summary: Summary) -> str:
        attempted = self._points.attempted
        invalid = sum(summary.outcomes[outcome] for outcome in NO_VALID_CASE)
        failures = attempted - (summary.outcomes.total() - invalid)
        expected = sum(call.expected_tf_failures for call in self._calls)
        if failures > _MOST_FAILING * attempted:
            return f"TensorFlow fails in {failures} of {attempted} cases, which is over 80%"
        if failures != expected and not (self.flags.edgetpu or self.flags.tf_ptq):
            repeats = attempted - len(self._points.cases)
            text = f"TensorFlow fails {failures} times, and {expected} were expected"
            why = f"; as upstream, {repeats} points with an earlier one's label count as failures"
            return text + why * bool(repeats)
        return ""

    @cached_property
    def _calls(self) -> list[Call]:
        calls: list[Call] = []
        self._run(calls.append)
        return calls

    @cached_property
    def _points(self) -> Points:
        return points_of(self.name, self._calls)

    def _run(self, on_call: Callable[[Call], None]) -> None:
        options = replace(options_of(self.flags, self.name), tflite_convert_function=mlir_convert)
        np.random.seed(RANDOM_SEED)
        random.seed(RANDOM_SEED)
        token = listener.set(on_call)
        try:
            with upstream_imports(self.file.parent):
                self.function(options)
        finally:
            listener.reset(token)
