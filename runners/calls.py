"""Load and invoke one case on a back end, once or several times, and time each step."""

import statistics
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import Feed, to_bytes
from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.signature import read_ports
from opgrid.runners.backends.interface import Session
from opgrid.runners.backends.litert_private import DelegatedSession
from opgrid.runners.backends.sessions import (
    BackendError,
    check_unchanged,
    checked_outputs,
    delegation_of,
)
from opgrid.semantics.facts import is_random
from opgrid.suite.cases import Case
from opgrid.suite.outcomes import Stage

# This custom op keeps its cache inside its kernel, where no tensor of the model shows it.
_HIDES_STATE = "odml.update_kv_cache"

Loader = Callable[[Case], Session]


@dataclass
class Answers:
    """What a back end did with one case, before anything is compared."""

    outputs: list[Feed] = field(default_factory=list)  # for each invocation that it finished
    # By invocation: the first wrong outputs of a repeat, where they differ from the first run's.
    wrong_repeats: dict[int, Feed] = field(default_factory=dict)
    unstable: dict[str, None] = field(default_factory=dict)  # outputs that changed between repeats
    stage: Stage = Stage.LOAD  # the last that it came to
    error: BaseException | None = None
    printed: str = ""  # in that stage, if it ended in an error or only compiled
    delegations: set[str] = field(default_factory=set)
    load_seconds: list[float] = field(default_factory=list)
    run_seconds: list[float] = field(default_factory=list)  # of all invocations, for each repeat

    @property
    def delegation(self) -> str:
        return "part" if len(self.delegations) > 1 else "".join(self.delegations)


def call(case: Case, load: Loader, repeat: int = 1, compile_only: bool = False) -> Answers:
    """Put a case to a back end. An error of the back end's is part of its answers."""
    calls = _Calls(case, load, Answers())
    try:
        if compile_only:
            calls.compile()
        else:
            calls.run(repeat)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        calls.note_error(error)
    calls.session = None  # a crash in its clean-up belongs to this case
    return calls.answers


def typical_seconds(seconds: list[float]) -> float:
    """The median, to three digits. The first of several runs warms caches up, so it is left out."""
    return float(f"{statistics.median(seconds[1:] or seconds or [0]):.3g}")


@dataclass
class _Calls:
    case: Case
    loader: Loader
    answers: Answers
    session: Session | None = None

    def compile(self) -> None:
        self._load(compiling=True)
        self.answers.delegations.add(delegation_of(self.session))
        self.answers.printed = in_worker.printed()

    def run(self, repeat: int) -> None:
        reload = repeat > 1 and _keeps_state(self.case)
        for run in range(repeat):
            if run:
                in_worker.renew()
            if reload or not run:
                self._load()
            self.answers.run_seconds.append(0)
            for number, invocation in enumerate(self.case.invocations):
                outputs = self._invoke(invocation.inputs)
                _check_names(self.case, number, outputs)
                if run:
                    self._note_repeat(number, outputs)
                else:
                    self.answers.outputs.append(outputs)

    def note_error(self, error: BaseException) -> None:
        if isinstance(error, AssertionError) and not str(error):
            frames = traceback.extract_tb(error.__traceback__)
            # Without a message, only its place tells a failed `assert` from another.
            error.args = (f"in {frames[-1].name}: {frames[-1].line}",)
        # The traceback's frames would keep the session alive.
        self.answers.error, self.answers.printed = error.with_traceback(None), in_worker.printed()
        # Only our own sessions stay reliable after an error.
        is_ours = isinstance(self.session, DelegatedSession)
        self.answers.delegations = {delegation_of(self.session)} if is_ours else set()

    def _load(self, compiling: bool = False) -> None:
        self.answers.stage, self.session = Stage.LOAD, None
        in_worker.announce(Stage.LOAD)
        started = time.perf_counter()
        self.session = self.loader(self.case)
        if compiling and hasattr(self.session, "compile"):
            self.session.compile()
        self.answers.load_seconds.append(self._seconds_since(started))

    def _invoke(self, inputs: Feed) -> Feed:
        assert self.session is not None
        self.answers.stage = Stage.INVOKE
        in_worker.announce(Stage.INVOKE)
        lent = {name: value.copy() for name, value in inputs.items()}
        started = time.perf_counter()
        returned = self.session.invoke(dict(lent))
        self.answers.run_seconds[-1] += self._seconds_since(started)
        check_unchanged(inputs, lent)
        self.answers.delegations.add(delegation_of(self.session))
        # A back end may return its own buffers, and fill them again.
        return {name: value.copy() for name, value in checked_outputs(returned).items()}

    def _note_repeat(self, number: int, outputs: Feed) -> None:
        """Keep only a wrong repeat, since there may be very many."""
        answers, wanted = self.answers, self.case.invocations[number].outputs
        if not (changed := _changed(answers.outputs[number], outputs)):
            return
        if not any(is_random(kernel.name) for kernel in self.case.info.operators):
            answers.unstable |= dict.fromkeys(changed)
        if not all(expected.accepts(outputs[name]) for name, expected in wanted.items()):
            answers.wrong_repeats.setdefault(number, outputs)

    def _seconds_since(self, started: float) -> float:
        """Prefer the session's own clock, which leaves out the link to a device."""
        elapsed = time.perf_counter() - started
        clock = getattr(self.session, "seconds", None)
        own = clock() if callable(clock) else None
        return elapsed if own is None else float(own)


def _check_names(case: Case, number: int, outputs: Feed) -> None:
    wanted = case.invocations[number].outputs
    if missing := [name for name in wanted if name not in outputs]:
        raise BackendError(f"no output is named {missing[0]!r}; got {list(outputs)}")
    # Upstream's zips need not state every output, so check extra names against the model.
    if len(outputs) > len(wanted) and (extra := outputs.keys() - read_ports(case.model)[1].keys()):
        raise BackendError(f"the model has no output named {min(extra, key=str)!r}")


def _keeps_state(case: Case) -> bool:
    model = read_model(case.model)
    hidden = any(is_random(op.name) or op.name == _HIDES_STATE for op in model.operators())
    return case.info.stateful or model.has_state or hidden


def _changed(first: Feed, now: Feed) -> list[str]:
    def differs(name: str) -> bool:
        a, b = first[name], now[name]
        return a.shape != b.shape or to_bytes(a) != to_bytes(b)

    return [name for name in first | now if name not in first or name not in now or differs(name)]
