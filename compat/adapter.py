"""Make op sets of the functions that an op file in upstream's style registers."""

import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from opgrid.generators.converter.keras_private import forget_layers
from opgrid.generators.converter.prepared import Prepared
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.driver.loading import SetLoader
from opgrid.generators.settings import Flags, Settings
from opgrid.generators.source import Task
from opgrid.ops.catalogue import built_in_sets
from opgrid.suite.cases import CaseInfo
from opgrid.suite.ids import SET_NAME
from opgrid.suite.outcomes import Outcome, Stage
from .aliases import upstream_imports
from .converting import mlir_convert
from .data import RANDOM_SEED
from .options import options_of
from .points import Points, declared_size, points_of
from .registry import REGISTERED, Call, MakeTests, listener, set_name_of
from .source import prepare_point

_MOST_FAILING = 0.8
_EXPECTED_FAILURE = "invalid-point"
# Excuses by stage. Upstream never runs the reference kernels, so they cannot fail its run.
_OF_THE_REFERENCE = {
    Stage.REFERENCE: "reference-kernels-fail",
    Stage.CROSS_CHECK: "reference-differs-from-tensorflow",
}


def set_loader(
    paths: Iterable[Path] = (), flags: Flags | None = None, source: str | None = None
) -> SetLoader:
    """Return a loader of the catalogue and of these op files, in our style or in upstream's."""
    files = tuple(path.absolute() for path in paths)
    return SetLoader(built_in_sets, loading, files, flags or Flags(), source)


@contextmanager
def loading(file: Path, flags: Flags) -> Iterator[list[Callable[[], OpSet]]]:
    """Wrap an op file's import. Afterwards the list has a factory for each registered set."""
    before = dict(REGISTERED)
    makers: list[Callable[[], OpSet]] = []
    with upstream_imports(file.parent):
        yield makers
    for name, function in REGISTERED.items():
        if before.get(name) is not function:
            makers.append(_Adapted(set_name_of(name), function, file, flags).op_set)


@dataclass(frozen=True)
class _Adapted:
    """An upstream set. Its function runs again for each case, so that its setup applies."""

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
        size = declared_size(self._calls)
        return OpSet(self.name, self.function, script=self, size=size)

    def cases(self) -> Sequence[CaseSpec]:
        return self._points.cases

    def prepare(self, task: Task, settings: Settings) -> Prepared:
        results: list[Prepared | None] = []

        def on_call(call: Call) -> None:
            wanted = len(results) == task.cases[0].place[0]
            results.append(prepare_point(call, task, settings.seed) if wanted else None)

        forget_layers()
        had_keras = "keras" in sys.modules
        self._run(on_call)
        if not had_keras and "keras" in sys.modules:  # as it loaded, it drew from the seeded state
            return self.prepare(task, settings)
        (built,) = filter(None, results)
        return built

    def excuse(self, info: CaseInfo) -> str:
        if info.stage is Stage.INVALID_POINT:
            return _EXPECTED_FAILURE  # `review` counts them
        if info.stage is Stage.CONVERTER:
            known = (each for call in self._calls for each in call.options.known_bugs.items())
            return next((str(bug) for text, bug in known if re.search(text, info.label)), "")
        return _OF_THE_REFERENCE.get(info.stage, "") if info.outcome.needs_rule else ""

    def review(self, outcomes: Counter[str]) -> str:
        attempted = self._points.attempted
        invalid = sum(outcomes[outcome] for outcome in Outcome if outcome.invalid)
        failures = attempted - (outcomes.total() - invalid)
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
