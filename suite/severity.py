"""How bad a mismatch is, and whether it has got worse."""

import math

from .results import Result

# By output and check: the largest error (None if it is not finite), and how many elements.
Severity = dict[str, dict[str, tuple[float | None, int]]]

# Errors vary a little between builds and CPUs. Growth by more than this factor is new.
FAR_WORSE = 4
# Accepting a failed check also accepts lower ranks, which it would hide. Other checks rank 1.
_RANKS = {"nonfinite": 0, "elements": 2, "range": 2, "dtype": 3, "shape": 3}


def severity(result: Result) -> Severity:
    found: Severity = {}
    for mismatch in result.mismatches:
        checks = found.setdefault(mismatch.output, {})
        check = "nonfinite" if mismatch.nonfinite else mismatch.check
        error, wrong = checks.get(check, (0, 0))
        error = max(_size(error), _size(mismatch.error))
        checks[check] = float(f"{error:.3g}") if error < 1e300 else None, wrong + mismatch.wrong
    return found


def worsening(before: Severity, now: Severity) -> str:
    """Return how `now` is worse in kind, or far worse in size, or "" if it is not."""
    for output, checks in now.items():
        accepted = before.get(output, {})
        for check, (error, wrong) in checks.items():
            if check not in accepted:
                if all(_RANKS.get(each, 1) <= _RANKS.get(check, 1) for each in accepted):
                    return f"{output} now fails the check of its {check}"
                continue
            old_error, old_wrong = accepted[check]
            if _size(error) > FAR_WORSE * _size(old_error):
                return f"the error of {output} grew from {old_error:g} to {_size(error):g}"
            if wrong > FAR_WORSE * old_wrong:
                return f"the wrong elements of {output} grew from {old_wrong:,} to {wrong:,}"
    return ""


def _size(error: float | None) -> float:
    return math.inf if error is None else error
