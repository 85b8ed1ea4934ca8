"""What the commands that generate print at their end."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .progress import counted

if TYPE_CHECKING:
    from opgrid.diagnosis.columns import SetFacts
    from opgrid.generators.driver.summary import Summary

_CAUSES_SHOWN, _NAMES_SHOWN = 4, 5


def print_counts(summary: "Summary", seconds: float) -> None:
    total, shipped = summary.outcomes.total(), summary.shipped.total()
    print(
        f"{counted(total, 'case')} in {counted(len(summary.sets), 'set')}, {shipped:,} shipped "
        f"({summary.weak:,} weak), in {seconds:.0f} s"
    )
    if total:
        print("  " + ", ".join(f"{n:,} {outcome}" for outcome, n in summary.outcomes.most_common()))
    if summary.known_bugs:
        bugs = counted(len(summary.known_bugs), "known bug")
        print(f"  {bugs} in {counted(summary.known_bugs.total(), 'case')}")
    if summary.unchanged_sets:
        print(f"  {counted(summary.unchanged_sets, 'set')} unchanged, and skipped")
    if summary.audited:
        differing = len(summary.audit_differences)
        print(f"  audit: {counted(summary.audited, 'model')} converted twice, {differing:,} differ")


def print_table(zips: Sequence[Path]) -> None:
    from .causes import table

    counts = {facts.header.set: Counter(r.outcome for r in facts.infos) for facts in _sets(zips)}
    columns = [outcome for outcome, _ in sum(counts.values(), Counter()).most_common()]
    rows = [
        [name, *(f"{own[c]:,}" if own[c] else "." for c in columns)] for name, own in counts.items()
    ]
    print(*table([["set", *columns], *rows], 1), "", sep="\n")


def print_hints(summary: "Summary", whole_catalogue: bool) -> None:
    if names := [n for n, count in summary.shipped.items() if count and not summary.as_declared[n]]:
        print(f"  no model of {_few(names)} holds the operators that its `emits` names")
    if whole_catalogue and summary.stale_rules:
        print(f"  stale rules, whose cases all passed: {_few(summary.stale_rules)}")


def print_problems(
    summary: "Summary",
    zips: Sequence[Path],
    every_set_must_ship: bool = True,
    known_bugs_are_errors: bool = False,
) -> bool:
    """Print what fails the run, and return whether there is anything."""
    lines = [f"FAILED: {problem}" for problem in summary.problems]
    if summary.unexpected:
        _print_causes(summary, zips)
        lines.append(f"FAILED: {counted(len(summary.unexpected), 'unexpected outcome')}")
    if summary.audit_differences:
        lines.append("FAILED: a batch changed these models, so their lone conversions are shipped")
        for case_id, difference in summary.audit_differences:
            lines += [f"  {case_id}", f"    {difference}"]
    empty = [name for name in summary.sets if not summary.shipped[name]]
    if empty and (every_set_must_ship or not summary.outcomes):
        lines.append(f"FAILED: no case was shipped for {', '.join(empty)}")
    elif empty:
        print(f"  no case was shipped for {_few(empty)}")
    if known_bugs_are_errors and summary.known_bugs:
        lines.append("FAILED: known bugs count as errors")
        lines += [f"  {name}: {counted(n, 'case')}" for name, n in summary.known_bugs.most_common()]
    if lines:
        print("", *lines, sep="\n")
    return bool(lines)


def _print_causes(summary: "Summary", zips: Sequence[Path]) -> None:
    from opgrid.diagnosis.columns import generator_causes
    from .causes import print_causes

    ids = {info.id for info in summary.unexpected}
    names = {info.case_id.set for info in summary.unexpected}
    own = [path for path in zips if path.stem in names] or zips
    causes = generator_causes([info for facts in _sets(own) for info in facts.infos])
    shown = [cause for cause in causes if any(each.info.id in ids for each in cause.failures)]
    print_causes(shown, _CAUSES_SHOWN)
    # By upstream's rules, an op without a builtin is an error too.
    for info in [each for each in summary.unexpected if not each.outcome.failed][:_NAMES_SHOWN]:
        print(f"\n{info.id}\n  {info.outcome} ({info.stage}): {info.message}")


def _sets(zips: Sequence[Path]) -> "Iterator[SetFacts]":
    from opgrid.diagnosis.columns import read_sets
    from opgrid.suite.zips.locations import find_suites

    return read_sets(find_suites(zips) if zips else ())


def _few(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
