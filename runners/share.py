"""The share of its cases on which a back end was judged. Declining a case is not passing it."""

import re

from opgrid.base.errors import InputError


def parse_share(text: str | None) -> float:
    if text is None:
        return 0
    if match := re.fullmatch(r"(\d*\.?\d+) ?(%?)", text.strip()):
        share = float(match[1]) / (100 if match[2] else 1)
        if share <= 1:
            return share
    raise InputError(f"--require {text}: write a share up to 100%, such as 80% or 0.8")


def judged_share(backend: str, judged: int, total: int) -> str:
    percent = 1000 * judged // total / 10
    return f"only {judged:,} of {total:,} cases ({percent:g}%) were judged on {backend}"


def too_few_judged(backend: str, judged: int, total: int, required: float) -> str:
    """Why the run fails, or an empty string."""
    if not judged:
        return f"nothing was judged on {backend}: it gave no output of its own"
    if judged < round(required * total, 6):
        return f"{judged_share(backend, judged, total)}: {required * 100:g}% are required"
    return ""
