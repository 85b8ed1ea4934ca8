"""Causes and tables, as the terminal shows them."""

from collections.abc import Sequence

from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.proposal import proposed_refusal
from opgrid.diagnosis.wording import details, title
from opgrid.suite.known_bugs import RULES_VERSION
from .progress import counted

_MOST_REFUSALS = 10


def print_causes(causes: Sequence[Cause], most: int) -> None:
    for number, cause in enumerate(causes[:most], 1):
        where = f", on {cause.backend}" if cause.smallest.result else ""
        heading = f"\nCause {number} of {len(causes)}{where}: {title(cause)}"
        print(heading, *details(cause), sep="\n  ")
    if len(causes) > most:
        print(f"\nand {counted(len(causes) - most, 'more cause')}; the report shows all")
    if refusals := [cause for cause in causes if cause.is_refusal]:
        _print_refusals(refusals)


def _print_refusals(causes: Sequence[Cause]) -> None:
    count = sum(len(cause.failures) for cause in causes)
    print(f"\nThe errors of {counted(count, 'case')} read like refusals. If they are, save this as")
    print("bugs.yaml, and add --known-bugs bugs.yaml. --resume keeps the results.\n")
    print(f"version: {RULES_VERSION}\nunsupported:")
    print(*list(dict.fromkeys(map(proposed_refusal, causes)))[:_MOST_REFUSALS], sep="", end="")


def table(rows: Sequence[Sequence[str]], labels: int) -> list[str]:
    """The first `labels` columns are text, and the others numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i < labels else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
