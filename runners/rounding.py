"""Find out which known way to requantize a back end uses, for each builtin."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import read_model
from opgrid.semantics.comparison.requantization import SCHEMES, matching_schemes
from opgrid.suite.cases import Case, CaseInfo
from opgrid.suite.results import Result

# Other cases could be matched too, but that would slow a run down, and few of them hold a tie.
TELLING_SET = "requantization"

Matches = dict[str, tuple[str, ...]]  # the names of schemes, by builtin


@dataclass(frozen=True)
class Rounding:
    """The builtins that match the same schemes."""

    schemes: tuple[str, ...]
    builtins: tuple[str, ...]

    @property
    def answer(self) -> str:
        return " or ".join(self.schemes) or "none of the known"


def tells_rounding(info: CaseInfo) -> bool:
    return info.id.startswith(f"{TELLING_SET}/")


def matched_schemes(case: Case, outputs: Sequence[Feed]) -> Matches:
    """Return the schemes that give these outputs of the case's invocations, bit for bit."""
    model, pairs = read_model(case.model), zip(case.invocations, outputs, strict=False)
    return _common(filter(None, (matching_schemes(model, each.inputs, got) for each, got in pairs)))


def roundings(results: Iterable[Result]) -> list[Rounding]:
    """Sum up one back end's results. A builtin matches a scheme only if all of its cases do."""
    common = _common(match for result in results for match in result.schemes.items())
    groups = defaultdict(list)
    for builtin, schemes in sorted(common.items()):
        groups[schemes].append(builtin)
    found = (Rounding(schemes, tuple(builtins)) for schemes, builtins in groups.items())
    return sorted(found, key=lambda each: (not each.schemes, -len(each.builtins)))


def _common(matches: Iterable[tuple[str, Container[str]]]) -> Matches:
    common: Matches = {}
    for builtin, schemes in matches:
        common[builtin] = tuple(name for name in common.get(builtin, SCHEMES) if name in schemes)
    return common
