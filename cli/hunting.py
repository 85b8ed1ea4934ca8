"""Run a hunt in sets or in random graphs, and print what it found."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from opgrid.base.errors import InputError
from opgrid.base.ownership import FileList
from opgrid.base.trials import Budget, Callback, Study, Subject, Trial, open_study
from .progress import counted, search_bar
from .searching import print_case

if TYPE_CHECKING:
    from opgrid.search.tester import CaseTester


@dataclass(frozen=True)
class Search:
    """What the command's options ask for."""

    tester: "CaseTester"
    out: Path
    subject: Subject
    guided: bool
    trials: int | None
    seconds: float | None
    earlier: Sequence[Trial]
    callbacks: Sequence[Callback]

    @contextmanager
    def study(self, space: object) -> Iterator[Study]:
        from opgrid.search.graphs.findings import UNLISTED

        FileList(self.out, "hunt").claim(formerly=UNLISTED)
        with open_study(self.out, self.subject | {"search space": space}, self.callbacks) as study:
            yield study

    @contextmanager
    def budget(self, study: Study) -> Iterator[Budget]:
        with search_bar(self.trials, len(study.trials), max) as show:
            study.callbacks.append(lambda t: show(None if "known_bug" in t.details else t.score))
            yield Budget(self.trials, self.seconds)

    def seed(self, study: Study) -> list[int]:
        return [abs(self.subject["seed"]), len(study.trials)]


def hunt_sets(search: Search, names: Sequence[str]) -> str:
    """Return why the hunt fails, or an empty string."""
    from opgrid.cli.causes import cause_lines
    from opgrid.diagnosis.wording import title
    from opgrid.search.hunt.findings import SUITE, findings_of, write_findings
    from opgrid.search.hunt.guide import Guide, Sampler
    from opgrid.search.hunt.loop import Hunt, is_finding
    from opgrid.search.hunt.page import write_hunt_page
    from opgrid.search.hunt.spaces import spaces_of

    tester, out = search.tester, search.out
    generation, target = tester.generation, tester.target
    spaces = [space for each in generation.sets for space in spaces_of(each, generation.selection)]
    if not (spaces and target):
        raise InputError("no point of these sets matches the selection")
    with search.study([names, [str(space.size) for space in spaces]]) as study:
        hunt = Hunt(
            tester, study, (Guide if search.guided else Sampler)(spaces, search.seed(study))
        )
        with search.budget(study) as budget:
            hunt.run(budget, search.earlier)
        findings = findings_of(hunt)
        write_findings(tester, [finding.smallest for finding in findings], out)
        write_hunt_page(hunt, findings, out)

    _print_outcomes(study, "trial", f"on {target.name}")
    for number, finding in enumerate(findings, 1):
        cause = finding.cause
        print(f"\nFinding {number}: {title(cause)}", *cause_lines(cause), sep="\n  ")
        print_case(finding.smallest)
        if not finding.recurs:
            print("    It passed when it was run again.")
    print(f"\nReport: {out / 'index.html'}")
    if any(map(is_finding, study.trials)):
        return f"{counted(len(findings), 'finding')}, in {out / SUITE}"
    judged = any(trial.score is not None for trial in study.trials)
    return "" if judged else f"nothing was judged on {target.name}"


def hunt_graphs(search: Search) -> str:
    """Return why the hunt fails, or an empty string."""
    from opgrid.generators.graphs.sets import is_graph_set
    from opgrid.search.graphs.findings import FINDINGS, write_graph_findings
    from opgrid.search.graphs.guide import GraphGuide, GraphSampler
    from opgrid.search.graphs.loop import DROPPED, INVALID, GraphHunt

    tester, out = search.tester, search.out
    sets, selection = tester.generation.sets, tester.generation.selection
    if not all(map(is_graph_set, sets)):
        raise InputError(
            "a set of yours has the name of the random graphs; rename it to hunt in it"
        )
    with search.study([each.name for each in sets]) as study:
        sampler = (GraphGuide if search.guided else GraphSampler)(
            sets, selection, search.seed(study)
        )
        hunt = GraphHunt(tester, study, sampler)
        with search.budget(study) as budget:
            hunt.run(budget, search.earlier)
        findings = write_graph_findings(hunt, out)

    where = f"on {tester.target.name}" if tester.target else "in the generator"
    _print_outcomes(study, "graph", where)
    new = [finding for finding in findings if not finding.known_bug]
    for number, finding in enumerate(new, 1):
        print(f"\nFinding {number}, in {counted(finding.failures, 'graph')}")
        culprit = finding.at_fault
        lines = finding.id, f"{finding.outcome}: {finding.message}", f"At fault: {culprit}"
        print(*(f"  {line}" for line in lines), sep="\n")
        if finding.script:
            print("  Repeat:", shlex.join(["python", str(out / finding.script)]))
    if known := [finding.known_bug for finding in findings if finding.known_bug]:
        print(f"\n{counted(len(known), 'known bug')}: {', '.join(known)}")
    print(f"\nReport: {out / 'index.html'}")
    if new:
        return f"{counted(len(new), 'finding')} without a rule, in {out / FINDINGS}"
    usable = (trial for trial in study.trials if trial.outcome not in (INVALID, DROPPED))
    judged = any(trial.score is not None or not tester.target for trial in usable)
    return "" if judged else f"nothing was judged {where}"


def _print_outcomes(study: Study, noun: str, where: str) -> None:
    outcomes = Counter(trial.outcome for trial in study.trials).most_common()
    print(f"{counted(len(study.trials), noun)} {where}: ", end="")
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes))
    if known := sum("known_bug" in trial.details for trial in study.trials):
        print(f"  {known:,} met a known bug")
