"""How many planted kernel faults a suite catches, and whether it passes correct variants.

python benchmarks/strength.py zips [SET ...] [--jobs 2]

A (fault, set) pair exists where a model of the set runs the faulty kernel. It is caught if a case
that the unchanged kernels do not fail would fail `opgrid run` with a mismatch. Nonfinite cases,
errors and crashes do not count. A (fault, builtin) pair exists for each builtin that a fault
names, even if no model reaches it: those show holes in the grids.

It fails on any false alarm, or if under 98% of the pairs in which an output changed are caught.

A pair is direct if the faulty kernel stands alone in a model of the set. In the others it only
helps to lower another function, where a fault may have no effect or hide in a composed bound.
"""

import argparse
import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faults import FAULTS, VARIANTS
from simulator import Change, Simulation, can_simulate

from opgrid import read_cases
from opgrid.base.workers import in_worker
from opgrid.base.workers.pool import Death, Workers, default_jobs
from opgrid.flatmodel.model import Model, read_model
from opgrid.runners.backends.interface import BackendInfo
from opgrid.runners.judge import Terms, judge
from opgrid.semantics.comparison.difference import distance, form_difference
from opgrid.suite.cases import Case
from opgrid.suite.results import Result

CHANGES = {change.name: change for change in (*FAULTS, *VARIANTS)}
NOTHING = Change("nothing", frozenset(), bool, list)


@dataclass(frozen=True)
class Trial:
    suite: Path
    change: str


@dataclass(frozen=True)
class Finding:
    trial: Trial
    tried: int
    failing: dict[str, str]  # for each builtin, a case that fails, and how
    trouble: str = ""
    direct: bool = False
    felt: bool = False  # some output of some case changed


@functools.lru_cache(maxsize=1)
def usable_cases(suite: Path) -> list[tuple[Case, Model]]:
    """In an order that spreads over the grids, since a search stops at its first catch."""
    parse = functools.lru_cache(maxsize=1)(read_model)
    cases = (case for case in read_cases(suite) if case.info.case_id.values != "nonfinite")
    pairs = [(case, model) for case in cases if can_simulate(model := parse(case.model))]
    return sorted(pairs, key=lambda pair: pair[0].info.case_id.stem)


def outcome(case: Case, change: Change, builtin: str = "") -> Result:
    def load(case: Case) -> Simulation:
        return Simulation(case.model, change, builtin)

    return judge(case, load, Terms(BackendInfo("planted")))


def is_felt(case: Case, change: Change, builtin: str) -> bool:
    sessions = Simulation(case.model, change, builtin), Simulation(case.model, NOTHING)
    pairs = ([s.invoke(each.inputs) for s in sessions] for each in case.invocations)
    return any(
        form_difference(got[name], want[name]) or distance(got[name], want[name]).any()
        for got, want in pairs
        for name in want
    )


def fails(result: Result) -> bool:
    return any(not mismatch.as_reference for mismatch in result.mismatches)


def attempt(trial: Trial) -> Finding:
    change, failing, tried, errors = CHANGES[trial.change], {}, 0, []
    direct = felt = False
    for case, model in usable_cases(trial.suite):
        reached = {op.name for op in model.main.operators if change.applies(op)}
        tried += bool(reached)
        tested = [op for op in model.main.operators if op.name not in ("QUANTIZE", "DEQUANTIZE")]
        direct |= bool(reached) and len(tested) == 1
        for builtin in sorted(reached - failing.keys()):
            result = outcome(case, change, builtin)
            if fails(result) and not fails(outcome(case, NOTHING)):
                failing[builtin] = f"{case.id}: {result.message}"
            elif result.outcome == "error":
                errors.append(f"{case.id}: {result.message}")
            elif change in FAULTS and not (felt or failing):
                felt = is_felt(case, change, builtin)
    trouble = f"{len(errors)} errors, as {errors[0]}" if errors else ""
    return Finding(trial, tried, failing, trouble, direct, felt)


def attempt_all(trials: Sequence[Trial]) -> list[Finding]:
    findings = []
    for position, trial in enumerate(trials):
        in_worker.begin(position)
        findings.append(attempt(trial))
    return findings


def died(trial: Trial, death: Death) -> Finding:
    return Finding(trial, 1, {}, death.message)


def report_faults(findings: list[Finding], whole: bool) -> float:
    """Print the table, and return the share caught of the pairs in which an output changed."""
    pairs, missed, caught_in = Counter(), defaultdict(list), defaultdict(set)
    for finding in findings:
        name = finding.trial.change
        pairs[name] += 1
        caught_in[name] |= finding.failing.keys()
        if not finding.failing:
            marks = "!" * finding.direct + "~" * finding.felt + "*" * bool(finding.trouble)
            missed[name].append(finding.trial.suite.stem + marks)
    print("!: directly; ~: an output changed, within its bound; *: some case was not simulated")
    print(f"{'fault':<36} caught  sets that miss it")
    for fault in (fault for fault in FAULTS if pairs[fault.name]):
        score = f"{pairs[fault.name] - len(missed[fault.name])}/{pairs[fault.name]}"
        print(f"{fault.name:<34} {score:>8}  {' '.join(missed[fault.name])}".rstrip())
    holes = [f"{f.name}:{b}" for f in FAULTS for b in sorted(f.builtins - caught_in[f.name])]
    planted = sum(len(fault.builtins) for fault in FAULTS)
    caught = pairs.total() - sum(map(len, missed.values()))
    if whole:
        print(
            f"(fault, builtin) pairs: {planted - len(holes)} of {planted} caught; missed:", *holes
        )
    direct = [bool(finding.failing) for finding in findings if finding.direct]
    print(f"direct (fault, set) pairs: {sum(direct)} of {len(direct)} caught")
    print(f"(fault, set) pairs: {caught} of {pairs.total()} caught, {caught / pairs.total():.1%}")
    hidden = sum(finding.felt and not finding.failing for finding in findings)
    share = caught / (caught + hidden)
    print(f"pairs in which an output changed: {caught} of {caught + hidden} caught, {share:.1%}\n")
    return share


def report_variants(findings: list[Finding]) -> bool:
    for variant in VARIANTS:
        own = [finding for finding in findings if finding.trial.change == variant.name]
        alarms = [text for finding in own for text in finding.failing.values()]
        print(
            f"{variant.name:<34} {sum(f.tried for f in own):>6} cases, {len(alarms)} false alarms"
        )
        for line in (*alarms, *(f"not simulated: {f.trouble}" for f in own if f.trouble)):
            print(f"  {line[:300]}")
    return not any(finding.failing for finding in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path, help="a folder of zips")
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("sets", nargs="*", help="try only these")
    arguments = parser.parse_args()
    named = [arguments.suite / f"{name}.zip" for name in arguments.sets]
    suites = named or sorted(arguments.suite.glob("*.zip"))
    batches = ([Trial(suite, name) for name in CHANGES] for suite in suites)
    with Workers(attempt_all, died, arguments.jobs, timeout=600) as workers:
        findings = [finding for finding in workers.map(batches) if finding.tried]
    variants = {variant.name for variant in VARIANTS}
    share = report_faults([f for f in findings if f.trial.change not in variants], not named)
    sound = report_variants([f for f in findings if f.trial.change in variants])
    sys.exit(0 if sound and share >= 0.98 else 1)


if __name__ == "__main__":
    main()
