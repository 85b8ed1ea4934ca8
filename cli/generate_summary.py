"""What the commands that generate print at their end."""

from typing import TYPE_CHECKING

from .progress import counted

if TYPE_CHECKING:
    from opgrid.generators.driver.summary import Summary

_SHOWN = 10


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


def print_hints(summary: "Summary", whole_catalogue: bool) -> None:
    for name, shipped in summary.shipped.items():
        if shipped and not summary.as_declared[name]:
            print(f"  no model of {name} holds the operators that its `emits` names")
    if whole_catalogue and summary.stale_rules:
        print(f"  stale rules, whose cases all passed: {', '.join(summary.stale_rules)}")


def print_problems(
    summary: "Summary", every_set_must_ship: bool = True, known_bugs_are_errors: bool = False
) -> bool:
    """Print what fails the run, and return whether there is anything."""
    lines = [f"FAILED: {problem}" for problem in summary.problems]
    if summary.unexpected:
        lines.append(f"FAILED: {counted(len(summary.unexpected), 'unexpected outcome')}")
        for record in summary.unexpected[:_SHOWN]:
            lines += [f"  {record.id}", f"    {record.outcome} ({record.stage}): {record.message}"]
        if len(summary.unexpected) > _SHOWN:
            lines.append(f"  and {len(summary.unexpected) - _SHOWN:,} more, listed in the report")
    if summary.audit_differences:
        lines.append("FAILED: a batch changed these models, so their lone conversions are shipped")
        for case_id, difference in summary.audit_differences:
            lines += [f"  {case_id}", f"    {difference}"]
    empty = [name for name in summary.sets if not summary.shipped[name]]
    if empty and (every_set_must_ship or not summary.outcomes):
        lines.append(f"FAILED: no case was shipped for {', '.join(empty)}")
    if known_bugs_are_errors and summary.known_bugs:
        lines.append("FAILED: known bugs count as errors")
        lines += [f"  {name}: {counted(n, 'case')}" for name, n in summary.known_bugs.most_common()]
    if lines:
        print("", *lines, sep="\n")
    return bool(lines)
