"""Count a run's results, and the share of cases that were judged: declining is not passing."""

import re
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from opgrid.base.errors import InputError
from opgrid.suite.cases import LAYER, UNCHANGED, WHOLE
from opgrid.suite.outcomes import AS_THE_REFERENCE, RunOutcome
from opgrid.suite.results import Result

_OF_A_LAYER = re.compile(rf"/{LAYER}=(\d+,op=|{WHOLE}$|{UNCHANGED}$)")


@dataclass
class Share:
    """How many cases a back end took on, and in how many of those it was right."""

    cases: int = 0
    taken: int = 0
    right: int = 0

    def add(self, result: Result, count: int = 1) -> None:
        self.cases += count
        self.taken += count * (not (result.outcome.declined or result.left_to_host))
        self.right += count * (result.outcome == RunOutcome.PASS)


@dataclass
class Tally:
    shares: dict[str, Share] = field(default_factory=lambda: defaultdict(Share))  # by back end
    by_set: dict[tuple[str, str], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    # The outcomes of the models that must be refused, by back end.
    refusals: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    judged: Counter[str] = field(default_factory=Counter)  # by back end
    delegation: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    excuses: Counter[str] = field(default_factory=Counter)
    like_reference: Counter[str] = field(default_factory=Counter)  # excused ones, by back end
    by_accuracy: Counter[str] = field(default_factory=Counter)  # passes, by back end
    with_schemes: dict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    unstable: list[Result] = field(default_factory=list)
    # The load and invoke seconds of the cases that succeeded, by back end.
    times: dict[str, tuple["array[float]", "array[float]"]] = field(
        default_factory=lambda: defaultdict(lambda: (array("f"), array("f")))
    )
    deadly: set[tuple[str, str]] = field(default_factory=set)  # crashes and hangs: back end, id
    unexpected: int = 0
    last_failure: Result | None = None
    total: int = 0
    is_extracted: bool = False  # some case is a part of a user's model

    def add(self, result: Result) -> None:
        self.total += 1
        self.is_extracted |= bool(_OF_A_LAYER.search(result.id))
        if result.must_refuse:
            counts = self.refusals[result.backend]
        else:
            counts = self.by_set[result.id.partition("/")[0], result.backend]
            self.shares[result.backend].add(result)
        counts[result.outcome] += 1
        counts["unexpected"] += result.unexpected
        self.judged[result.backend] += result.judged
        if result.by_accuracy:
            self.by_accuracy[result.backend] += 1
        if result.schemes:
            self.with_schemes[result.backend].append(result)
        if result.outcome in (RunOutcome.CRASH, RunOutcome.TIMEOUT) and not result.alone:
            self.deadly.add((result.backend, result.id))
        if result.unstable:
            self.unstable.append(result.but(mismatches=(), log=""))
        if result.outcome.succeeded and result.load_seconds:
            self.times[result.backend][0].append(result.load_seconds)
            self.times[result.backend][1].append(result.invoke_seconds)
        if result.delegation:
            self.delegation[result.backend][result.delegation] += 1
        if result.standing == AS_THE_REFERENCE:
            self.like_reference[result.backend] += 1
        elif result.excuse:
            self.excuses[result.excuse] += 1
        if result.outcome != RunOutcome.PASS:
            self.last_failure = result
        self.unexpected += result.unexpected


def parse_share(text: str | None) -> float:
    if text is None:
        return 0
    if match := re.fullmatch(r"(\d*\.?\d+) ?(%?)", text.strip()):
        share = float(match[1]) / (100 if match[2] else 1)
        if share <= 1:
            return share
    raise InputError(f"--require {text}: write a share up to 100%, such as 80% or 0.8")


def percent(part: int, whole: int) -> str:
    """Round down, so that 100% means all."""
    return f"{1000 * part // whole / 10:g}%"


def judged_share(backend: str, judged: int, total: int) -> str:
    return f"only {judged:,} of {total:,} cases ({percent(judged, total)}) were judged on {backend}"


def too_few_judged(backend: str, judged: int, total: int, required: float) -> str:
    """Return why too few cases were judged for the run to pass, or ""."""
    if not judged:
        return f"nothing was judged on {backend}: it gave no output of its own"
    if judged < round(required * total, 6):
        return f"{judged_share(backend, judged, total)}: {required * 100:g}% are required"
    return ""
