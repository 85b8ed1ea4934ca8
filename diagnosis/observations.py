"""One case as the generator or a back end saw it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opgrid.flatmodel.model import BUILTINS, TYPE_NAMES
from opgrid.runners.backends.registry import BUILT_IN
from opgrid.suite.blame import Blame
from opgrid.suite.cases import CaseInfo
from opgrid.suite.known_bugs import GENERATOR
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.results import Result

_BOILERPLATE = re.compile("|".join({each.boilerplate for each in BUILT_IN.values()} - {""}))
_CULPRITS = {
    Blame.CONVERTER: "the converter",
    Blame.MODEL: "the model, which is illegal",
    Blame.REFERENCE: "LiteRT's reference kernels",
    Blame.SET: "the op set",
    Blame.OPGRID: "opgrid",
    Blame.NOBODY: "the converter or LiteRT's reference kernels",
}
WRONG_DTYPE = "wrong dtype"
# Runtimes name the operator or the type that they stumble over.
_NAMES = re.compile(
    rf"\b(?:{'|'.join([*BUILTINS.values(), *map(str.upper, TYPE_NAMES.values())])})\b"
)
_REFUSAL = re.compile(
    r"unsupported|unimplemented|not[ _]?(?:yet |currently )?(?:support|implement)|n't support"
    r"|unknown op|no (?:such )?kernel",
    re.IGNORECASE,
)
_OUTPUT = re.compile(r"'y\d+:0'")
_NUMBERS = re.compile(r"(?<![A-Za-z_\d])\d+(?:\.\d+)?(?:[x, ]+\d+)*")


class Observation(NamedTuple):  # quick to make, and there is one for each result
    info: CaseInfo
    outcome: str
    failed: bool = False
    message: str = ""
    signal: str = ""
    known_bug: str = ""
    unexpected: bool = False
    blame: Blame = Blame.NOBODY
    result: Result | None = None  # of a back end's failure

    @property
    def builtins(self) -> frozenset[str]:
        return self.info.builtins

    @property
    def lone_builtin(self) -> str:
        return self.info.lone_builtin

    @property
    def is_evidence(self) -> bool:
        """Whether it passed, and would not have passed with any output."""
        return not (self.failed or self.info.weak)

    @property
    def resembles(self) -> str:
        return (self.result or self.info).resembles

    @property
    def copied_bug(self) -> str:
        """The bug of the reference kernels that a back end repeats, with no rule to excuse it."""
        result = self.result
        return (
            result.reference_bug if result and result.like_reference and result.unexpected else ""
        )

    @property
    def backend(self) -> str:
        return self.result.backend if self.result else GENERATOR

    @property
    def culprit(self) -> str:
        """Who is at fault, in words."""
        if self.result and self.result.left_to_host:
            return "the CPU kernels behind the delegate"
        return self.backend if self.blame is Blame.BACKEND else _CULPRITS[self.blame]

    @property
    def symptom(self) -> str:
        return symptom_of(self.outcome, self.message)

    @property
    def kind(self) -> tuple[object, ...]:
        """What failures must share to have one cause, and so one true title."""
        if not (bug := self.known_bug or self.copied_bug):
            return self.outcome, self.symptom, self.culprit, self.unexpected
        form = self.symptom if self.outcome in (RunOutcome.MISMATCH, Outcome.DISPUTED) else ""
        stage = (self.result or self.info).stage
        return bug, self.outcome, form, stage, self.signal, self.is_illegal, self.unexpected

    @property
    def is_illegal(self) -> bool:
        return self.message.startswith("the model is illegal")

    @property
    def is_refusal(self) -> bool:
        """Whether it is a back end's error that reads like a statement of what it lacks."""
        return self.outcome == RunOutcome.ERROR and bool(_REFUSAL.search(self.message))

    @property
    def message_pattern(self) -> str:
        """A regular expression for the start of every message with this symptom."""
        return _pattern(self.message[:120].rstrip("0123456789x,. ") or self.message)

    @property
    def refusal_words(self) -> str:
        """The few words of a refusal that say what it is about."""
        *_, last = _REFUSAL.finditer(self.message)
        start = self.message.rfind(" ", 0, last.start()) + 1
        before = re.split(r"[:;()\[\]]|\. ", self.message[:start])[-1].split()[-3:]
        return " ".join([*before, *self.message[start:].split()[:8]])

    @property
    def refusal_pattern(self) -> str:
        return _pattern(self.refusal_words)


def symptom_of(outcome: str, message: str) -> str:
    """The message, less what differs between cases that fail alike."""
    if outcome in (RunOutcome.MISMATCH, Outcome.DISPUTED):
        form = re.search(r"got (shape|dtype) ", message)
        return f"wrong {form[1]}" if form else "wrong values"
    text = _OUTPUT.sub("'y'", _BOILERPLATE.sub("", message))
    text = _NUMBERS.sub("N", _NAMES.sub("X", text) if outcome == RunOutcome.ERROR else text)
    return text if len(text) <= 200 else f"{text[:200].rsplit(' ', 1)[0]} ..."


def _pattern(text: str) -> str:
    def with_any_numbers(part: str) -> str:
        return r"[\d.x, ]+".join(re.escape(p).replace("\\ ", " ") for p in _NUMBERS.split(part))

    return r"[\w.]+".join(map(with_any_numbers, _NAMES.split(text)))


def generator_observations(infos: Sequence[CaseInfo]) -> list[Observation]:
    return [
        _failure_of(info, info) if info.outcome.failed else Observation(info, info.outcome)
        for info in infos
        if info.outcome not in (Outcome.UNCONVERTIBLE, Outcome.UNVERIFIED)
    ]


def backend_observations(
    infos: Sequence[CaseInfo], results: Mapping[str, Result]
) -> list[Observation]:
    """Observe a back end's results, except the refusals that were expected."""
    observations = []
    for info in infos:
        result = results.get(info.id)
        if result is None or (result.outcome.declined and not result.unexpected):
            continue
        if result.outcome.succeeded and not result.unexpected:
            observations.append(Observation(info, result.outcome))
        else:
            observations.append(_failure_of(info, result))
    return observations


def _failure_of(info: CaseInfo, told: CaseInfo | Result) -> Observation:
    result = told if isinstance(told, Result) else None
    return Observation(
        info,
        told.outcome,
        failed=True,
        message=told.message,
        signal=told.signal,
        known_bug=told.known_bug,
        unexpected=told.unexpected,
        # A result that only fell behind its baseline is no failure, and so has no blame.
        blame=told.blame or (Blame.BACKEND if result else Blame.NOBODY),
        result=result,
    )
