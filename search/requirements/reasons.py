"""Why some requirements can have no witness: the mutant is equivalent, or LiteRT takes no model."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from opgrid.base.files import whole_file
from opgrid.ops.kernels.witnesses import FOLDER

_EQUIVALENT = FOLDER / "equivalent.yaml"  # written by hand
_REFUSED = FOLDER / "refused.json"  # written by the search


@dataclass(frozen=True)
class Equivalence:
    kernels: str  # regular expressions, which must match from the start
    requirements: str
    why: str


@dataclass(frozen=True, order=True)
class Refusal:
    kernel: str
    requirement: str
    message: str


@dataclass(frozen=True)
class Reasons:
    equivalences: Sequence[Equivalence]
    refusals: dict[tuple[str, str], Refusal]

    def of(self, kernel: str, requirement: str) -> str:
        """Return the stated reason, or an empty string."""
        refusal = self.refusals.get((kernel, requirement))
        refused = f"LiteRT's kernels take no such model ({refusal.message})" if refusal else ""
        return self.why_equivalent(kernel, requirement) or refused

    def why_equivalent(self, kernel: str, requirement: str) -> str:
        for each in self.equivalences:
            if re.match(each.kernels, kernel) and re.match(each.requirements, requirement):
                return each.why
        return ""


def load_reasons() -> Reasons:
    equivalences = [Equivalence(**each) for each in yaml.safe_load(_EQUIVALENT.read_text())]
    return Reasons(equivalences, {(each.kernel, each.requirement): each for each in _refusals()})


def replace_refusals(builtin: str, refusals: Sequence[Refusal]) -> None:
    others = [each for each in _refusals() if each.kernel.partition(" ")[0] != builtin]
    rows = (json.dumps([*vars(each).values()]) for each in sorted([*others, *refusals]))
    with whole_file(_REFUSED) as file:
        file.write(("[\n" + ",\n".join(rows) + "\n]\n").encode())


def _refusals() -> list[Refusal]:
    return [Refusal(*row) for row in json.loads(_REFUSED.read_text())]
