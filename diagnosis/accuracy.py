"""Propose a declaration of accuracy from a run: the small losses that would make it pass."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import yaml

from opgrid.runners.support.accuracy import ACCURACY_VERSION, DeclaredLoss, shipped_names
from opgrid.semantics.operators import RECORDS
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Mismatch, Result

# Past these, an error is more likely a bug than a design.
_MOST_STEPS = {"int8": 4, "uint8": 4, "int16": 256}
_MOST_ULPS, _MOST_ABSOLUTE = 4096, 1e-4

_HEADING = """\
# Proposed from a run. Keep only what your kernels lose on purpose, and give each its reason:
# a loss that stands here is no longer found as a bug. docs/guides/accuracy.md describes the fields.
"""


@dataclass(frozen=True)
class ProposedAccuracy:
    losses: list[DeclaredLoss]
    too_wrong: list[str]  # the kernels with mismatches that no small loss explains
    extends: str | None

    def text(self) -> str:
        content = {"version": ACCURACY_VERSION, "extends": self.extends}
        content = {key: value for key, value in content.items() if value}
        losses = [each.model_dump(exclude_defaults=True) for each in self.losses]
        body = yaml.safe_dump(
            content | {"losses": losses}, sort_keys=False, default_flow_style=None
        )
        return _HEADING + body


def propose_accuracy(run: Iterable[tuple[CaseInfo, Result]]) -> ProposedAccuracy:
    """Only a model of one operator tells whose error it shows."""
    by_kernel: dict[tuple[str, str], list[Result]] = defaultdict(list)
    extends = None
    for info, result in run:
        names = result.backend, result.settings.get("same_as")
        extends = next((name for name in names if name in shipped_names()), None)
        own = result.outcome is RunOutcome.MISMATCH and not (
            result.known_bug or result.left_to_host
        )
        if own and info.checked is not None and (kernel := _lone_kernel(info)):
            by_kernel[kernel.name, kernel.dtype].append(result)
    losses, too_wrong = [], []
    for (name, dtype), results in sorted(by_kernel.items()):
        if amounts := _amounts(dtype, [each for result in results for each in result.mismatches]):
            reason = f"Seen in {len(results)} of the cases, such as {results[0].id}"
            stated = {"operators": name, "types": dtype, "reason": reason}
            losses.append(DeclaredLoss.model_validate(stated | amounts))
        else:
            too_wrong.append(f"{name} on {dtype}")
    return ProposedAccuracy(losses, too_wrong, extends)


def _lone_kernel(info: CaseInfo) -> Kernel | None:
    tested = info.builtins
    kernels = [kernel for kernel in info.operators if kernel.name in tested]
    return kernels[0] if len(kernels) == 1 and kernels[0].name in RECORDS else None


def _amounts(dtype: str, mismatches: Sequence[Mismatch]) -> dict[str, float]:
    """Return the amounts that cover every wrong element, or nothing if any is far off."""
    amounts: dict[str, float] = defaultdict(float)
    for mismatch in mismatches:
        if mismatch.check != "elements":
            return {}
        for extent in mismatch.every_extent:
            error, distance = extent.error[1] or math.inf, extent.distance or math.inf
            if mismatch.unit == "steps" and error <= _MOST_STEPS.get(dtype, 0):
                amounts["steps"] = max(amounts["steps"], math.ceil(error - 0.01))
            elif mismatch.unit == "ULP" and error <= _MOST_ULPS:
                amounts["ulps"] = max(amounts["ulps"], math.ceil(error))
            elif mismatch.unit == "ULP" and distance <= _MOST_ABSOLUTE:  # a result near zero
                amounts["absolute"] = max(amounts["absolute"], float(f"{1.05 * distance:.2g}"))
            else:
                return {}
    return dict(amounts)
