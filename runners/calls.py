"""Load and invoke one case on a back end, once or several times, and time each step."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import Feed, to_bytes
from opgrid.flatmodel.model import read_model
from opgrid.runners.backends.interface import Session
from opgrid.runners.backends.sessions import checked_outputs, delegation_of
from opgrid.suite.cases import Case
from opgrid.suite.outcomes import Stage
from opgrid.suite.results import Result

_RANDOM = ("RANDOM_", "MULTINOMIAL")
_WITH_STATE = ("VAR_HANDLE", "HASHTABLE", "odml.update_kv_cache", *_RANDOM)


@dataclass
class Calls:
    """After an error, `stage` and `session` tell how far it came."""

    case: Case
    loader: Callable[[Case], Session]
    stage: Stage = Stage.LOAD
    session: Session | None = None
    _delegations: set[str] = field(default_factory=set)
    _loads: list[float] = field(default_factory=list)
    _runs: list[float] = field(default_factory=list)
    _unstable: dict[str, None] = field(default_factory=dict)

    def compile(self) -> None:
        self._load(compiling=True)
        self._delegations.add(delegation_of(self.session))
        self.session = None

    def outputs(self, repeat: int) -> Iterator[tuple[int, Feed]]:
        """Yield each invocation's number and outputs, and those of a repeat if they differ."""
        names = [kernel.name for kernel in self.case.record.operators]
        is_random = any(name.startswith(_RANDOM) for name in names)
        reload = repeat > 1 and _keeps_state(self.case)
        first: list[Feed] = []
        for run in range(repeat):
            if run:
                in_worker.renew()
            if reload or not run:
                self._load()
            self._runs.append(0)
            for number, invocation in enumerate(self.case.invocations):
                outputs = self._invoke(invocation.inputs)
                if not run:
                    # A back end may return its own buffers, and fill them again.
                    first.append({name: value.copy() for name, value in outputs.items()})
                    yield number, first[-1]
                elif changed := _changed(first[number], outputs):
                    self._unstable |= dict.fromkeys([] if is_random else changed)
                    yield number, outputs
        self.session = None  # a crash in its clean-up belongs to this case

    def noted_in(self, result: Result) -> Result:
        """Add the delegation, the times and the unstable outputs to a result."""
        shares = self._delegations
        return result.but(
            delegation="part" if len(shares) > 1 else "".join(shares),
            load_seconds=_typical(self._loads),
            invoke_seconds=_typical(self._runs),
            unstable=tuple(self._unstable),
        )

    def _load(self, compiling: bool = False) -> None:
        self.stage, self.session = Stage.LOAD, None
        in_worker.announce(self.stage)
        started = time.perf_counter()
        self.session = self.loader(self.case)
        if compiling and hasattr(self.session, "compile"):
            self.session.compile()
        self._loads.append(self._seconds_since(started))

    def _invoke(self, inputs: Feed) -> Feed:
        assert self.session is not None
        self.stage = Stage.INVOKE
        in_worker.announce(self.stage)
        copies = {name: value.copy() for name, value in inputs.items()}
        started = time.perf_counter()
        returned = self.session.invoke(copies)
        self._runs[-1] += self._seconds_since(started)
        self._delegations.add(delegation_of(self.session))
        return checked_outputs(returned)

    def _seconds_since(self, started: float) -> float:
        """Prefer the session's own clock, which leaves out the link to a device."""
        elapsed = time.perf_counter() - started
        clock = getattr(self.session, "seconds", None)
        own = clock() if callable(clock) else None
        return elapsed if own is None else float(own)


def _typical(seconds: list[float]) -> float:
    """The median, to three digits. The first of several runs warms caches up, so it is left out."""
    return float(f"{statistics.median(seconds[1:] or seconds or [0]):.3g}")


def _keeps_state(case: Case) -> bool:
    model = read_model(case.model)
    with_state = any(operator.name.startswith(_WITH_STATE) for operator in model.operators())
    return case.record.stateful or with_state or any(t.is_state for t in model.tensors())


def _changed(first: Feed, now: Feed) -> list[str]:
    def differs(name: str) -> bool:
        a, b = first[name], now[name]
        return a.shape != b.shape or to_bytes(a) != to_bytes(b)

    return [name for name in first | now if name not in first or name not in now or differs(name)]
