"""Rules that explain failures: one rule for each bug, as narrow as the bug."""

import functools
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from signal import Signals
from typing import Annotated, Any, Literal, Self

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)

from opgrid.base.errors import InputError, check_version, unknown
from opgrid.base.versions import PACKAGE
from opgrid.base.yaml_file import load_yaml, validated
from opgrid.flatmodel.model import BUILTINS
from opgrid.semantics.comparison.difference import Check, Extent
from .blame import Blame
from .cases import CaseInfo
from .ids import selected, spell
from .outcomes import Outcome, RunOutcome
from .results import Mismatch

RULES_VERSION = 3
GENERATOR = "generator"  # stands for the back end in failures of `opgrid generate`
_OF_GENERATOR = {str(outcome) for outcome in Outcome if outcome.needs_rule}
# A rule for a disputed case excuses the back ends that it names, where they repeat the bug.
_OF_BACK_ENDS = {str(outcome) for outcome in RunOutcome if outcome.failed} | {str(Outcome.DISPUTED)}
RULE_OUTCOMES = _OF_GENERATOR | _OF_BACK_ENDS
_EITHER_SIGN = "+-"
_OF_VALUES = ("elements", "rms", "gain", "bias")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _spelled(value: Any) -> list[str]:
    return [item if isinstance(item, str) else spell(item) for item in _listed(value)]


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return text


def _among(kind: str, known: Collection[str], free: Callable[[str], bool] = lambda _: False) -> Any:
    def check(names: list[str]) -> list[str]:
        for name in names:
            if name not in known and not free(name):
                raise ValueError(unknown(kind, name, known))
        return names

    return AfterValidator(check)


def _a_party(word: Any) -> Blame:
    """Rules are for the bugs of others, so none blames a set or opgrid."""
    parties = [Blame.CONVERTER, Blame.MODEL, Blame.REFERENCE, Blame.BACKEND]
    if word is not None and word not in parties:
        raise ValueError(unknown("blame", str(word), list(map(str, parties))))
    return Blame(word or "")


def _specifier(text: str) -> str:
    try:
        SpecifierSet(text)
    except ValueError as error:
        raise ValueError(f"{text!r} is no version range; write one like '>=2.4,<2.5'") from error
    return text


def _span(entry: str) -> tuple[float, float] | None:
    """Return the ends of a range such as `-1..1`, a number twice, or None for other text."""
    low, dots, high = entry.removeprefix(_EITHER_SIGN).partition("..")
    try:
        return float(low), float(high if dots else low)
    except ValueError:
        return None


def _values(entries: list[str]) -> list[str]:
    for entry in entries:
        span = _span(entry)
        if ".." in entry and not (span and span[0] <= span[1]):
            raise ValueError(f"{entry!r} is no range; write one like '-1..1', the lower end first")
    return entries


def _exactly_spelled(value: Any) -> list[str]:
    if any(isinstance(item, list | dict) for item in _listed(value)):
        raise ValueError("expected numbers, ranges or text; quote a shape, as in '[2, 3]'")
    return [str(item) for item in _listed(value)]


Values = Annotated[
    list[str], BeforeValidator(_exactly_spelled), AfterValidator(_values), Field(min_length=1)
]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1)]


@dataclass(frozen=True)
class Failure:
    """One thing that went wrong with a case, as rules see it. A wrong output has many."""

    outcome: str
    text: str = ""
    signal: str = ""
    blame: Blame = Blame.NOBODY  # where a comparison has shown it
    # Of a wrong output:
    output: str = ""
    check: str = ""
    extent: Extent | None = None
    invocation: int = 0


def failures_of(outcome: str, wrong: Mismatch, blame: Blame = Blame.NOBODY) -> list[Failure]:
    """Return what rules must explain of a wrong output."""
    return [
        Failure(outcome, wrong.text, "", blame, wrong.output, wrong.check, extent, wrong.invocation)
        for extent in wrong.every_extent
    ]


class CaseMatch(BaseModel):
    """Cases that meet every condition given."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cases: Texts = []
    not_cases: Texts = []
    params: dict[str, Annotated[list[str], BeforeValidator(_spelled)]] = {}
    # Custom ops are not in capitals.
    operators: Annotated[
        Texts, _among("builtin", BUILTINS.values(), lambda n: not n.isupper())
    ] = []

    def may_cover(self, set_name: str) -> bool:
        start, fixed = f"{set_name}/", (pattern.partition("*")[0] for pattern in self.cases or "*")
        return any(start.startswith(text) or text.startswith(start) for text in fixed)

    def covers(self, info: CaseInfo) -> bool:
        return (
            selected(self.cases, info.id)
            and not (self.not_cases and selected(self.not_cases, info.id))
            and all(
                name in info.params and selected(patterns, spell(info.params[name]))
                for name, patterns in self.params.items()
            )
            and (not self.operators or any(k.name in self.operators for k in info.operators))
        )


class Rule(CaseMatch):
    """One known bug. docs/guides/known-bugs.md describes the fields."""

    name: Text
    cause: Text
    outcome: Annotated[Texts, _among("outcome", RULE_OUTCOMES)]
    blame: Annotated[Blame, BeforeValidator(_a_party)] = Blame.NOBODY
    backend: Texts = ["*"]
    versions: dict[str, Annotated[str, AfterValidator(_specifier)]] = {}
    settings: dict[str, Values] = {}
    message: Annotated[Text, AfterValidator(_regex)] | None = None
    signal: Annotated[Texts, _among("signal", Signals.__members__)] = []
    min_error: Annotated[float, Field(gt=0)] | None = None
    max_error: Annotated[float, Field(gt=0)] | None = None
    max_absolute_error: Annotated[float, Field(gt=0)] | None = None
    output: Texts = []
    check: Annotated[list[Check], BeforeValidator(_listed)] = []
    got: Values = []
    want: Values = []
    same_sign: bool = False
    when_invoked_again: bool = False
    link: str | None = None
    skip: bool = False
    _file_version: int = PrivateAttr(RULES_VERSION)

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.cases or self.params or self.operators):
            raise ValueError("say which cases it covers, with 'cases', 'params' or 'operators'")
        if self.skip and self.operators:
            raise ValueError("a rule with 'skip' must go by 'cases' or 'params', not 'operators'")
        for outcome in self.outcome:
            if outcome.endswith("error") and not self.message:
                raise ValueError(f"a rule for {outcome} must give the 'message'")
            if outcome == "crash" and not (self.message or self.signal):
                raise ValueError("a rule for a crash must give the 'signal' or the 'message'")
        return self

    def applies_to(self, backend: str, versions: Mapping[str, str]) -> bool:
        outcomes = _OF_GENERATOR if backend == GENERATOR else _OF_BACK_ENDS
        return (
            any(outcome in outcomes for outcome in self.outcome)
            and selected(self.backend, backend)
            and self._was_seen_on(versions)
        )

    def holds_with(self, settings: Mapping[str, str]) -> bool:
        return all(
            name in settings and _is_among((settings[name], settings[name]), values)
            for name, values in self.settings.items()
        )

    def _was_seen_on(self, versions: Mapping[str, str]) -> bool:
        """Check the versions. A rule for several back ends lists packages that this one lacks."""
        own = [tool for tool in self.versions if tool in versions]
        tools = own if own and self._file_version > 1 else self.versions
        return all(_within(versions.get(tool), self.versions[tool]) for tool in tools)

    def explains(self, failure: Failure) -> bool:
        return (
            failure.outcome in self.outcome
            and (not (self.blame and failure.blame) or self.blame is failure.blame)
            and (not self.message or re.search(self.message, failure.text) is not None)
            and (not failure.extent or self._explains_output(failure, failure.extent))
            and (not self.signal or failure.outcome != "crash" or failure.signal in self.signal)
        )

    def covers(self, info: CaseInfo) -> bool:
        """A rule about an operator in every set also holds in a user's model, on any values."""
        is_general = self.operators and not self.params and (self.got or self.want)
        if is_general and info.is_extracted and self.is_for_every_set:
            return self.would_cover(info)
        return super().covers(info)

    @property
    def is_for_every_set(self) -> bool:
        return any(pattern.startswith("*/") for pattern in self.cases)

    @property
    def is_about_refusing(self) -> bool:
        return bool(self.cases) and all(each.startswith("refuse_") for each in self.cases)

    def would_cover(self, info: CaseInfo) -> bool:
        """Whether the case has the rule's operators and mode, whatever its set and parameters."""
        modes = [each.split("/")[1] if "/" in each else "*" for each in self.cases]
        held = any(kernel.name in self.operators for kernel in info.operators)
        if not info.operators or not self.operators:  # then only a message can tell
            held = bool(self.message)
        return held and selected(modes, info.case_id.mode)

    def _explains_output(self, failure: Failure, extent: Extent) -> bool:
        cap = self.max_absolute_error
        # A rule about values must not excuse a wrong shape or dtype, unless `check` says so.
        checks = self.check or (
            _OF_VALUES if self.got or self.want or self.same_sign or cap else ()
        )
        least_error, most_error, distance = (
            math.inf if each is None else each for each in (*extent.error, extent.distance)
        )
        # Zero and NaN go with either sign.
        opposite = _number(extent.got[0]) * _number(extent.want[0]) < 0
        return (
            selected(self.output, failure.output)
            and (not checks or failure.check in checks)
            and _is_among(extent.got, self.got)
            and _is_among(extent.want, self.want)
            and (failure.invocation > 0 or not self.when_invoked_again)
            and not (self.same_sign and opposite)
            and (self.min_error is None or least_error >= self.min_error)
            and (self.max_error is None or most_error <= self.max_error)
            and (cap is None or distance <= cap)
        )


class Refusal(BaseModel):
    """Text by which a back end says that it does not support a model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    message: Annotated[Text, AfterValidator(_regex)]
    backend: Texts = ["*"]
    stage: Literal["load", "invoke"] | None = None
    stderr: bool = True  # whether what the runtime printed counts, beside its error

    def recognises(self, backend: str, stage: str, error: str, printed: str) -> bool:
        text = f"{error}\n{printed}" if self.stderr else error
        at_stage = self.stage in (None, stage)
        return at_stage and selected(self.backend, backend) and bool(re.search(self.message, text))


_Optional = BeforeValidator(lambda entries: [] if entries is None else entries)


class RuleBook(BaseModel):
    """The content of a known-bugs file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Annotated[int, Field(ge=1)] = 1
    shared: Any = None  # a place for YAML anchors
    bugs: Annotated[list[Rule], _Optional] = []
    unsupported: Annotated[list[Refusal], _Optional] = []


def load_rules(extra_files: Iterable[Path] = ()) -> RuleBook:
    """Load the user's rules, then the ones that ship with opgrid."""
    rules: dict[str, Rule] = {}
    refusals: list[Refusal] = []
    for book in (*map(read_rules, extra_files), shipped_rules()):
        refusals += book.unsupported
        for rule in book.bugs:
            rules.setdefault(rule.name, rule)
    return RuleBook(version=RULES_VERSION, bugs=list(rules.values()), unsupported=refusals)


@functools.cache
def shipped_rules() -> RuleBook:
    return read_rules(PACKAGE / "known_bugs.yaml")


def read_rules(path: Path) -> RuleBook:
    document = load_yaml(path)
    content = document.content
    if not isinstance(content, dict):
        raise InputError(
            f"{path}, line 1: expected 'version: {RULES_VERSION}' and a list under 'bugs:'"
        )
    check_version(path, content.get("version"), RULES_VERSION)
    if content.get("version") != RULES_VERSION and isinstance(content.get("bugs"), list):
        for written in content["bugs"]:
            _bring_to_version_3(written)
    book = validated(RuleBook, path, document)
    seen = set()
    for position, rule in enumerate(book.bugs):
        if rule.name in seen:
            line = document.line(("bugs", position, "name"))
            raise InputError(f"{path}, line {line}: field 'name': {rule.name!r} is used twice")
        seen.add(rule.name)
        rule._file_version = book.version
    return book


def _bring_to_version_3(rule: Any) -> None:
    """One word, `kernel`, blamed the reference or a back end, and `rounding` was its own check."""
    if not isinstance(rule, dict):
        return
    if rule.get("blame") == "kernel":
        names = [str(name) for name in _listed(rule.get("backend", "*"))]
        rule["blame"] = Blame.REFERENCE if selected(names, GENERATOR) else Blame.BACKEND
    if "check" in rule:
        rule["check"] = ["rms" if name == "rounding" else name for name in _listed(rule["check"])]


def _is_among(ends: tuple[str, str], entries: Sequence[str]) -> bool:
    """Whether one entry holds a whole range. NaN, booleans, shapes and dtypes match as text."""

    def holds(entry: str) -> bool:
        span, numbers = _span(entry), map(_number, ends)
        sizes = map(abs, numbers) if entry.startswith(_EITHER_SIGN) else numbers
        return span is not None and all(span[0] <= size <= span[1] for size in sizes)

    as_text = ends[0] == ends[1] and selected(entries, ends[0])
    return not entries or as_text or any(map(holds, entries))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _within(version: str | None, wanted: str) -> bool:
    try:
        return version is not None and SpecifierSet(wanted).contains(version, prereleases=True)
    except InvalidVersion:
        return False
