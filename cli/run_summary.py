"""What `opgrid run` prints at its end."""

import shlex
from collections import Counter
from collections.abc import Sequence
from statistics import median

from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import read_sets
from opgrid.diagnosis.latency import duration
from opgrid.diagnosis.wording import listed
from opgrid.runners.rounding import roundings
from opgrid.runners.run import Run
from opgrid.runners.tally import Tally, judged_share, percent, too_few_judged
from opgrid.suite.cases import LAYER, UNCHANGED
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result
from .causes import print_causes, table
from .progress import counted

_CAUSES_SHOWN, _UNSTABLE_SHOWN, _ROWS_SHOWN = 10, 5, 20
_OF_REFUSALS: dict[str, str] = {RunOutcome.PASS: "refused", RunOutcome.MISMATCH: "answered"}
_EXCUSES = {
    "known_bug": "under known bugs",
    "baseline": "in the baseline",
}


def run_problems(
    run: Run,
    tally: Tally,
    absent: Sequence[str],
    stale: Sequence[str],
    accepting: bool,
    required: float,
) -> list[str]:
    """List what fails the run besides unexpected results. `accepting`: a baseline is written."""
    problems: list[str] = []
    if tally.total == run.size and (accepting or not tally.unexpected):
        for name, judged in tally.judged.items():
            problems += filter(None, [too_few_judged(name, judged, run.cases.count, required)])
    if absent:
        some = ", ".join(absent[:3]) + (", ..." if len(absent) > 3 else "")
        problems.append(f"absent, though passed in the baseline: {len(absent):,} ({some})")
    if stale:
        problems.append(f"stale rules: {', '.join(stale)}")
    return problems


def print_summary(
    run: Run, tally: Tally, stale: Sequence[str], causes: Sequence[Cause], by_set: bool
) -> None:
    if tally.by_set:
        print(*_table(run, tally, by_set or len(tally.by_set) <= _ROWS_SHOWN), "", sep="\n")
    for name, counts in tally.refusals.items():
        kinds = (
            f"{n:,} {_OF_REFUSALS.get(kind, kind)}"
            for kind in (*RunOutcome, "unexpected")
            if (n := counts[kind])
        )
        print(f"Models that {name} must refuse: {', '.join(kinds)}")
    for name, share in tally.shares.items():
        if 0 < share.taken < share.cases and not run.options.compile_only:
            takes, right = percent(share.taken, share.cases), percent(share.right, share.taken)
            print(f"{name} takes {takes} of the cases, and is right in {right} of those")
    for name, count in tally.by_accuracy.items():
        print(f"Passes on {name} that need its declared accuracy: {count:,}")
    for name, counts in tally.delegation.items():
        shares = ", ".join(f"{counts[share]:,} {share}" for share in ("whole", "part", "none"))
        print(f"Delegated on {name}: {shares}")
    for name, (loads, runs) in tally.times.items():
        invoke = f", {duration(median(runs))} to invoke" if any(runs) else ""
        print(f"The median case on {name}: {duration(median(loads))} to load{invoke}")
    if tally.unstable:
        print(f"Outputs changed between runs in {counted(len(tally.unstable), 'case')}:")
        for result in tally.unstable[:_UNSTABLE_SHOWN]:
            print(f"  {result.id} on {result.backend}: {', '.join(result.unstable)}")
    for name, results in tally.with_schemes.items():
        print(f"The int8 rounding that {name} matches bit for bit:")
        for rounding in roundings(results):
            print(f"  {rounding.answer}: {', '.join(rounding.builtins)}")
    if tally.excuses:
        excused = (f"{count:,} {_EXCUSES[excuse]}" for excuse, count in tally.excuses.items())
        print(f"Failures that do not fail the run: {', '.join(excused)}")
    for name, count in tally.like_reference.items():
        hint = "--reference-bugs-are-errors fails on these"
        print(f"Wrong in the same way as the reference, on {name}: {count:,} ({hint})")
    accepted = (each for target in run.targets for each in target.policy.baseline.values())
    if any(each.outcome == RunOutcome.MISMATCH and each.severity is None for each in accepted):
        print("The baseline does not say how bad its mismatches were, so it excuses any mismatch")
        print("in those cases. Write it again with --write-baseline.")
    then, now = _seeds_that_differ(run)
    if then:
        print(f"The baseline was written at seed {then}, and these cases have seed {now}.")
        print("Other values fail in other ways, so write a baseline for each seed.")
    for name, missing in _layers_without_a_case(run).items() if tally.is_extracted else ():
        print(f"Layers of {name} that have no case, and so were not judged alone: {missing}")
    if stale:
        print(f"Stale rules, whose cases all passed: {', '.join(stale)}")
    if tally.unexpected and (idle := run.idle_rules()):
        print(f"Rules of yours that cover none of these cases: {', '.join(idle)}")
    if tally.unexpected and (others := run.rules_for_others()):
        named = listed([f"{rule.name} (for {', '.join(rule.backend)})" for rule in others])
        print(f"Rules of yours for other back ends, versions or settings: {named}")
    if tally.total == 1 and tally.last_failure:  # the repeat of one case explains it in any event
        result = tally.last_failure
        known = f" (known bug: {result.known_bug})" if result.known_bug else ""
        print(f"\n{result.id} on {result.backend}{known}", *result.explanation(), sep="\n  ")
        return
    layers = [t for cause in causes for t in cause.failures if t.info.layer is not None]
    # A layer that gives wrong values comes before one that only failed to load.
    in_order = sorted(layers, key=lambda each: (each.outcome != "mismatch", each.info.layer))
    for first in {(t.backend, t.info.case_id.set): t for t in reversed(in_order)}.values():
        kind = "wrong layer" if first.outcome == RunOutcome.MISMATCH else "layer that fails"
        print(f"The first {kind} on {first.backend}: {first.info.id}")
    print_causes(causes, _CAUSES_SHOWN)
    if not layers:
        _print_how_to_shrink(run, causes)
    smallest = (cause.smallest.result for cause in causes)
    wrong = next((r for r in smallest if r and r.mismatches and not r.must_refuse), None)
    has_intervals = not (run.options.profile.flat or run.options.profile.bit_exact)
    if wrong and has_intervals and (command := _command_on("explain", wrong, run)):
        print(f"\nTo see which operator of a wrong case is at fault:\n  {command}")


def _command_on(name: str, failure: Result, run: Run) -> str:
    """Return "" for outputs that were computed offline, since nothing can be run again there."""
    (spec,) = (target.judge.spec for target in run.targets if target.name == failure.backend)
    words = ["opgrid", name, failure.id, "--suite", failure.suite, *spec.arguments()]
    return "" if spec.outputs else shlex.join([*words, *run.options.interval_arguments()])


def _layers_without_a_case(run: Run) -> dict[str, str]:
    missing = {
        facts.header.set: [
            f"{info.layer} {info.params['op']}"
            for info in facts.infos
            if info.layer is not None and not info.shipped
        ]
        for facts in read_sets(run.cases.sources)
    }
    return {name: listed(layers, most=5) for name, layers in missing.items() if layers}


def _print_how_to_shrink(run: Run, causes: Sequence[Cause]) -> None:
    failures = (each for cause in causes for each in cause.failures)
    whole = next((each for each in failures if each.info.params.get(LAYER) == UNCHANGED), None)
    if not (whole and whole.result and whole.info.is_extracted):
        return
    if command := _command_on("shrink", whole.result, run):
        print(f"\nNo layer is wrong alone. To find those that fail together:\n  {command}")


def print_verdict(run: Run, tally: Tally, problems: Sequence[str]) -> None:
    if tally.unexpected:
        print(f"\nFAILED: {counted(tally.unexpected, 'unexpected result')}")
    for problem in problems:
        print(f"FAILED: {problem}")
    if not (tally.unexpected or problems):
        caveats = [
            judged_share(name, judged, run.cases.count)
            for name, judged in tally.judged.items()
            if judged < run.cases.count / 2
        ]
        if run.options.compile_only:
            caveats.append("only compiled, so no output was checked")
        if tally.unstable:
            caveats.append(f"outputs changed between runs in {len(tally.unstable):,}")
        if copied := tally.like_reference.total():
            caveats.append(f"{copied:,} wrong in the same way as the reference")
        print("; ".join([f"OK: {counted(tally.total, 'result')}, none unexpected", *caveats]))


def _seeds_that_differ(run: Run) -> tuple[str, str]:
    """Return the baseline's seeds and the suite's, for the sets in which they differ."""
    pairs = {
        (line.seed, run.cases.seeds.get(case_id.partition("/")[0]))
        for target in run.targets
        for case_id, line in target.policy.baseline.items()
    }
    differing = [pair for pair in pairs if None not in pair and pair[0] != pair[1]]
    then, now = (", ".join(sorted({str(pair[side]) for pair in differing})) for side in (0, 1))
    return then, now


def _table(run: Run, tally: Tally, by_set: bool) -> list[str]:
    totals = {target.name: Counter[str]() for target in run.targets}
    for (_, backend), counts in tally.by_set.items():
        totals[backend].update(counts)
    best = RunOutcome.COMPILED if run.options.compile_only else RunOutcome.PASS
    others = [each for each in (*RunOutcome, "unexpected") if each != best]
    columns = [best, *(c for c in others if any(total[c] for total in totals.values()))]
    entries = sorted(tally.by_set.items(), key=lambda entry: entry[0][0]) if by_set else []
    entries += [(("total", backend), counts) for backend, counts in totals.items()]
    rows = [["set", "back end", *columns]]
    rows += [
        [*key, *(f"{counts[c]:,}" if counts[c] else "." for c in columns)]
        for key, counts in entries
    ]
    return table(rows, 2) + ([] if by_set else ["(--by-set gives a row for each set)"])
