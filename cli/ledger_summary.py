"""What `opgrid coverage --requirements` prints."""

from collections.abc import Sequence

from opgrid.runners.tally import percent
from opgrid.semantics.operators import RECORDS
from opgrid.suite.ledger import LedgerLine, grouped
from .causes import table
from .progress import counted

_HOLES_SHOWN, _NAMES_SHOWN = 50, 12


def print_ledger(ledger: Sequence[LedgerLine], operators: Sequence[str]) -> None:
    """With `operators`, it lists every requirement, and else only the holes."""
    if operators:
        _print_requirements(ledger)
    rows = [["builtin", "kernels", "requirements", "witnessed", "with a reason", "holes"]]
    for name, own in sorted(grouped(ledger, "builtin").items()):
        rows.append([name, *(f"{count:,}" if count else "." for count in _counts(own))])
    print(*table(rows, 1), sep="\n")
    if not operators:
        _print_holes([line for line in ledger if line.is_hole])
    _print_absent(ledger, operators or sorted(RECORDS))
    kernels, total, witnessed, reasons, holes = _counts(ledger)
    print(
        f"\n{counted(total, 'requirement')} of {counted(kernels, 'kernel')}: "
        f"{witnessed:,} witnessed, {reasons:,} with a reason ({percent(reasons, total)}), "
        f"{counted(holes, 'hole')}"
    )


def _counts(lines: Sequence[LedgerLine]) -> tuple[int, int, int, int, int]:
    return (
        len({line.kernel for line in lines}),
        len(lines),
        sum(bool(line.witness) for line in lines),
        sum(bool(line.reason) for line in lines),
        sum(line.is_hole for line in lines),
    )


def _print_requirements(ledger: Sequence[LedgerLine]) -> None:
    for kernel, own in grouped(ledger, "kernel").items():
        print(kernel)
        for line in own:
            proof = line.witness or (f"No witness: {line.reason}" if line.reason else "HOLE")
            print(f"  It {line.requirement}.  {proof}")
        print()


def _print_holes(holes: Sequence[LedgerLine]) -> None:
    if holes:
        print("\nNo case shows that:")
    for line in holes[:_HOLES_SHOWN]:
        print(f"  {line.kernel} {line.requirement}.")
    if len(holes) > _HOLES_SHOWN:
        more = counted(len(holes) - _HOLES_SHOWN, "more hole")
        print(f"  and {more}; --operator NAME lists all of one builtin")


def _print_absent(ledger: Sequence[LedgerLine], wanted: Sequence[str]) -> None:
    """A kernel that the suite lacks has no holes, so it must not go unmentioned."""
    held = {name: {line.dtype for line in own} for name, own in grouped(ledger, "builtin").items()}
    builtins = [name for name in wanted if name not in held]
    gaps = {name: sorted(RECORDS[name].types - own) for name, own in sorted(held.items())}
    types = [f"{name} {'/'.join(gap)}" for name, gap in gaps.items() if gap]
    if builtins or types:
        print("\nThe suite has no kernel to judge for these, so they are not counted:")
    for label, names in (("builtins", builtins), ("types", types)):
        rest = f", and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
        if names:
            print(f"  {label}: {', '.join(names[:_NAMES_SHOWN])}{rest}")
