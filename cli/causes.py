"""Causes and tables, as the terminal shows them."""

from collections.abc import Sequence

from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.wording import at_fault, listed, title, verdict
from .progress import counted


def print_causes(causes: Sequence[Cause], most: int) -> None:
    for number, cause in enumerate(causes[:most], 1):
        smallest = cause.smallest
        lines = [*_cause_lines(cause), f"Smallest: {smallest.info.id}"]
        if smallest.result:
            lines += [f"  {line}" for line in smallest.result.explanation()]
        else:
            lines.append(f"  {smallest.outcome} ({smallest.info.stage}): {smallest.message}")
            like = f"  It looks like the known bug {cause.resembles}."
            lines += [like] * bool(cause.resembles)
        lines += [f"It passes with {cause.difference}"] if cause.neighbour else []
        where = f", on {cause.backend}" if smallest.result else ""
        print(f"\nCause {number} of {len(causes)}{where}: {title(cause)}", *lines, sep="\n  ")
    if len(causes) > most:
        print(f"\nand {counted(len(causes) - most, 'more cause')}; the report shows all")


def _cause_lines(cause: Cause) -> list[str]:
    culprit = at_fault(cause)
    return [verdict(cause), f"At fault: {culprit}. Seen in {listed(cause.sets, rest='more sets')}"]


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
