"""How bad a failure is, and whether it has got worse."""

import math

from .results import Result

# By output and check: the largest error (None if it is not finite), and how many elements.
Severity = dict[str, dict[str, tuple[float | None, int]]]

# Accepting a failed check also accepts lower ranks, which it would hide. Other checks rank 1.
_RANKS = {"elements": 2, "range": 2, "dtype": 3, "shape": 3}


def severity(result: Result) -> Severity:
    found: Severity = {}
    for mismatch in result.mismatches:
        add(found.setdefault(mismatch.output, {}), mismatch.check, mismatch.error, mismatch.wrong)
    return found


def add(
    checks: dict[str, tuple[float | None, int]], check: str, error: float | None, wrong: int
) -> None:
    """Count more wrong elements under one of an output's checks."""
    worst, count = checks.get(check, (0, 0))
    worst = max(_size(worst), _size(error))
    checks[check] = float(f"{worst:.3g}") if worst < 1e300 else None, count + wrong


def worse_outcome(before: str, now: str) -> str:
    """Return how one failed outcome is worse than another, or "". Any new kind is, but one."""
    is_gentler = before in ("crash", "timeout") and now.endswith("error")
    return "" if now == before or is_gentler else f"its outcome was {before}"


def worsening(before: Severity, now: Severity) -> str:
    """Return how `now` is worse in kind or in size, or "" if it is not."""
    for output, checks in now.items():
        accepted = before.get(output, {})
        for check, (error, wrong) in checks.items():
            if check not in accepted:
                if all(_RANKS.get(each, 1) <= _RANKS.get(check, 1) for each in accepted):
                    return f"{output} now fails the check of its {check}"
                continue
            old_error, old_wrong = accepted[check]
            if wrong > old_wrong:
                return f"the wrong elements of {output} grew from {old_wrong:,} to {wrong:,}"
            if _size(error) > _size(old_error):
                return f"the error of {output} grew from {old_error:g} to {_size(error):g}"
    return ""


def _size(error: float | None) -> float:
    return math.inf if error is None else error
