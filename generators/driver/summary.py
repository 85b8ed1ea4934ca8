"""The totals of a run of the generator, for one set or for all."""

from collections import Counter
from dataclasses import dataclass, field, replace

from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Stage


@dataclass
class Summary:
    outcomes: Counter[str] = field(default_factory=Counter)
    shipped: Counter[str] = field(default_factory=Counter)  # by set
    as_declared: Counter[str] = field(default_factory=Counter)  # shipped, and not rewritten
    weak: int = 0
    known_bugs: Counter[str] = field(default_factory=Counter)
    unexpected: list[CaseInfo] = field(default_factory=list)
    not_converted: list[CaseInfo] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # of whole sets and files
    rules_passed: set[str] = field(default_factory=set)  # those that cover a case that passed
    rules_not_passed: set[str] = field(default_factory=set)
    audited: int = 0
    audit_differences: list[tuple[str, str]] = field(default_factory=list)
    sets: list[str] = field(default_factory=list)
    unchanged_sets: int = 0

    def add(self, info: CaseInfo) -> None:
        self.outcomes[info.outcome] += 1
        self.shipped[info.case_id.set] += info.shipped
        self.as_declared[info.case_id.set] += info.shipped and not info.rewritten
        self.weak += info.weak
        if info.known_bug:
            self.known_bugs[info.known_bug] += 1
        if info.unexpected:
            self.unexpected.append(info.but(layout=b"", log=""))
        if info.stage is Stage.CONVERTER:
            self.not_converted.append(replace(info, params={}, log=""))

    def merge(self, other: "Summary") -> None:
        for name, value in vars(other).items():
            if isinstance(value, Counter | set):
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) + value)

    @property
    def stale_rules(self) -> list[str]:
        return sorted(self.rules_passed - self.rules_not_passed)
