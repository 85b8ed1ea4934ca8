"""How often diagnosis names the true condition of a planted fault.

python benchmarks/diagnosis.py zips [--jobs 2] [--every 1]

Each fault of `faults.py` is planted in each of its builtins, and run on the sets in which that
builtin stands alone. Its trigger is the test that turns it on. The trigger is its true condition if
nine in ten of the strong cases fail whose one operator meets it; other faults need certain values
too. The condition is named if there is one cause for that builtin alone, and its clauses pick
exactly the strong cases that the trigger does. It is narrower if they also leave out some that
pass, such as a resize to the same size.

Apart from the search, each clause is checked for evidence: a strong passing case that meets the
other clauses and not this one. It fails on a clause without evidence, or if under 90% are named.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faults import FAULTS
from strength import fails, outcome, usable_cases

from opgrid.base.workers import in_worker
from opgrid.base.workers.pool import Death, Workers, default_jobs
from opgrid.diagnosis.causes import Cause
from opgrid.diagnosis.columns import read_sets
from opgrid.diagnosis.features import Traits, case_facts, traits_of
from opgrid.diagnosis.grouping import find_causes
from opgrid.diagnosis.observations import Observation
from opgrid.diagnosis.wording import title, verdict
from opgrid.suite.blame import Blame
from opgrid.suite.cases import tested_builtins
from opgrid.suite.zips.locations import find_suites

Planting = tuple[str, str]  # a fault and a builtin
CHANGES = {fault.name: fault for fault in FAULTS}


@dataclass(frozen=True)
class Seen:
    observation: Observation
    triggered: bool
    traits: Traits


def observe(jobs: Sequence[tuple[Path, Planting]]) -> list[list[Seen]]:
    """All jobs of a batch have one suite."""
    cases = [pair for pair in usable_cases(jobs[0][0]) if pair[0].info.outcome == "ok"]
    infos = [case.info for case, _ in cases]
    traits = [traits_of(model, case.info) for case, model in cases]
    found = []
    for position, (_, (fault, builtin)) in enumerate(jobs):
        in_worker.begin(position)
        change, seen = CHANGES[fault], []
        for (case, model), info, own in zip(cases, infos, traits, strict=True):
            triggered = any(op.name == builtin and change.applies(op) for op in model.operators())
            observation = Observation(info, "pass")
            if triggered and (result := outcome(case, change, builtin)).outcome != "pass":
                if not fails(result):  # it could not be simulated
                    continue
                said = {"unexpected": True, "blame": Blame.BACKEND, "result": result}
                observation = Observation(info, result.outcome, True, result.message, **said)
            seen.append(Seen(observation, triggered, own))
        found.append(seen)
    return found


def lost(job: tuple[Path, Planting], death: Death) -> list[Seen]:
    print(f"{job} was lost: {death.message}")
    return []


def clauses_met(cause: Cause, seen: Seen) -> list[bool]:
    info = seen.observation.info
    facts = dict(case_facts(info, info.params))
    if seen.observation.lone_builtin in cause.operators:
        facts |= dict(seen.traits[seen.observation.lone_builtin][0])
    return [term.holds_for(facts) for term in cause.condition.terms]


def without_evidence(cause: Cause, cases: Sequence[Seen]) -> int:
    passes = (clauses_met(cause, each) for each in cases if each.observation.is_evidence)
    shown = {met.index(False) for met in passes if met.count(False) == 1}
    return len(cause.condition.terms) - len(shown)


def grade(builtin: str, cases: Sequence[Seen]) -> tuple[str, list[Cause]]:
    traits = {each.observation.info.id: each.traits for each in cases}
    causes = find_causes("planted", [e.observation for e in cases], lambda r: traits[r.id])
    alone = [each for each in cases if each.observation.lone_builtin == builtin]
    strong = [each for each in alone if each.observation.failed or each.observation.is_evidence]
    if not any(each.observation.failed for each in strong):
        return "never fails alone", causes
    if sum(e.observation.failed for e in strong) < 0.9 * sum(e.triggered for e in strong):
        return "depends on values", causes
    own = [cause for cause in causes if cause.smallest.lone_builtin == builtin]
    picked = [(all(clauses_met(own[0], each)), each.triggered) for each in strong]
    if len(own) > 1 or (True, False) in picked:
        return "missed", causes
    return "narrower" if (False, True) in picked else "named", causes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path, help="a folder of zips")
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("--every", type=int, default=1, help="try every Nth builtin")
    arguments = parser.parse_args()
    homes = defaultdict(set)
    for facts in read_sets(find_suites([arguments.suite])):
        for names in {tested_builtins(r.operators) for r in facts.infos if r.shipped}:
            homes[names].add(arguments.suite / f"{facts.header.set}.zip")
    grades, clauses, unfounded = defaultdict(int), 0, 0
    with Workers(observe, lost, arguments.jobs, timeout=600) as workers:
        for builtin in sorted({b for f in FAULTS for b in f.builtins})[:: arguments.every]:
            plantings = [(fault.name, builtin) for fault in FAULTS if builtin in fault.builtins]
            batches = [[(s, p) for p in plantings] for s in sorted(homes[frozenset([builtin])])]
            found = list(workers.map(batches))
            for number, (fault, _) in enumerate(plantings):
                cases = [each for own in found[number :: len(plantings)] for each in own]
                word, causes = grade(builtin, cases)
                grades[word] += 1
                clauses += sum(len(cause.condition.terms) for cause in causes)
                unfounded += sum(without_evidence(cause, cases) for cause in causes)
                print(f"{fault} in {builtin}: {word}", flush=True)
                for cause in causes:
                    print(f"    {title(cause)}\n        {verdict(cause)}")
    share = grades["named"] / (grades["named"] + grades["narrower"] + grades["missed"])
    print(", ".join(f"{count} {word}" for word, count in grades.items()))
    print(f"named exactly: {share:.1%}; clauses without evidence: {unfounded} of {clauses}")
    sys.exit(int(share < 0.9 or unfounded > 0))


if __name__ == "__main__":
    main()
