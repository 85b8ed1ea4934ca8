"""Run a hunt, and print what it found."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.ownership import FileList
from opgrid.base.trials import Budget, Callback, Subject, Trial, open_study
from opgrid.generators.graphs.sets import is_graph_set
from opgrid.search.graphs.sampler import GraphSampler
from opgrid.search.hunt.findings import FINDINGS, UNLISTED, Finding, findings_of, write_findings
from opgrid.search.hunt.guide import Guide, PointSampler
from opgrid.search.hunt.loop import OF_GRAPHS, OF_POINTS, Hunt, Sampler
from opgrid.search.hunt.page import write_hunt_page
from opgrid.search.hunt.spaces import Space, spaces_of
from opgrid.search.hunt.trials import DROPPED, INVALID, with_current_blame
from opgrid.search.tester import CaseTester
from .progress import counted, search_bar
from .searching import print_case


@dataclass(frozen=True)
class HuntOptions:
    names: Sequence[str]  # of the sets, as the user gave them
    in_graphs: bool
    guided: bool
    out: Path
    subject: Subject
    trials: int | None
    seconds: float | None
    history: Sequence[Trial]
    callbacks: Sequence[Callback]


def run_hunt(tester: CaseTester, given: HuntOptions) -> str:
    """Return why the hunt fails, or an empty string."""
    spaces = _spaces(tester, given)
    sizes = [str(space.size) for space in spaces]
    searched = list(tester.sets) if given.in_graphs else [given.names, sizes]
    subject = given.subject | {"search space": searched}
    FileList(given.out, "hunt").claim(formerly=UNLISTED)
    with open_study(given.out, subject, given.callbacks, with_current_blame) as study:
        sampler = _sampler(
            tester, given, spaces, seed=[abs(given.subject["seed"]), len(study.trials)]
        )
        hunt = Hunt(tester, study, sampler, OF_GRAPHS if given.in_graphs else OF_POINTS)
        with search_bar(given.trials, len(study.trials), max) as show:
            study.callbacks.append(lambda t: show(None if "known_bug" in t.details else t.score))
            hunt.run(Budget(given.trials, given.seconds), given.history)
        findings = findings_of(hunt)
        write_findings(tester, findings, given.out)
        failure = _why_it_fails(hunt, findings, given.out)
        write_hunt_page(hunt, findings, failure, given.out)
    _print_summary(hunt, findings, given)
    return failure


def _spaces(tester: CaseTester, given: HuntOptions) -> list[Space]:
    """Return the spaces of the sets. Graphs are drawn, and have none."""
    sets, selection = tester.generation.sets, tester.generation.selection
    if given.in_graphs:
        if all(map(is_graph_set, sets)):
            return []
        raise InputError(
            "a set of yours has the name of the random graphs; rename it to hunt in it"
        )
    if spaces := [space for op_set in sets for space in spaces_of(op_set, selection)]:
        return spaces
    raise InputError("no point of these sets matches the selection")


def _sampler(
    tester: CaseTester, given: HuntOptions, spaces: Sequence[Space], seed: Sequence[int]
) -> Sampler:
    if given.in_graphs:
        return GraphSampler(tester.generation.sets, tester.generation.selection, seed)
    return Guide(spaces, seed, given.history) if given.guided else PointSampler(spaces, seed)


def _print_summary(hunt: Hunt, findings: Sequence[Finding], given: HuntOptions) -> None:
    trials, noun = hunt.study.trials, "graph" if given.in_graphs else "trial"
    outcomes = Counter(trial.outcome for trial in trials).most_common()
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
    print(f"{counted(len(trials), noun)} {_where(hunt)}: {counts}")
    if rules := [trial.details["known_bug"] for trial in trials if "known_bug" in trial.details]:
        print(f"  {len(rules):,} met a known bug: {', '.join(sorted(set(rules)))}")
    for number, finding in enumerate(_without_a_rule(findings), 1):
        heading = f"\nFinding {number}, in {counted(finding.failures, noun)}"
        print(heading, *finding.conditions, f"At fault: {finding.verdict.culprit}", sep="\n  ")
        print_case(finding.smallest)
        if not finding.recurs:
            print("    It passed when it was run again.")
        if finding.script:
            print("  Repeat:", shlex.join(["python", str(given.out / finding.script)]))
    if hunt.vanished:
        print("\nThese failed before the hunt resumed, and pass now:", *hunt.vanished, sep="\n  ")
    print(f"\nReport: {given.out / 'index.html'}")


def _why_it_fails(hunt: Hunt, findings: Sequence[Finding], out: Path) -> str:
    if new := _without_a_rule(findings):
        return f"{counted(len(new), 'finding')} without a rule, in {out / FINDINGS}"
    if hunt.vanished:
        return f"{counted(len(hunt.vanished), 'failure')} that did not recur"
    usable = (trial for trial in hunt.study.trials if trial.outcome not in (INVALID, DROPPED))
    judged = any(trial.score is not None or not hunt.tester.target for trial in usable)
    return "" if judged else f"nothing was judged {_where(hunt)}"


def _without_a_rule(findings: Sequence[Finding]) -> list[Finding]:
    return [each for each in findings if not each.verdict.known_bug]


def _where(hunt: Hunt) -> str:
    return f"on {hunt.tester.target.name}" if hunt.tester.target else "in the generator"
