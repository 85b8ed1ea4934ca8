"""Whether a suite passes correct variants of the kernels. It fails on any false alarm.

python benchmarks/strength.py zips [SET ...] [--jobs 2]

A false alarm is a case that passes on the reference kernels, and mismatches once one of them is
replaced by a variant from `faults.py`. Nonfinite cases are left out.
"""

import argparse
import functools
import sys
from dataclasses import dataclass
from pathlib import Path

from faults import VARIANTS
from simulator import Change, Simulation, can_simulate

from opgrid import read_cases
from opgrid.base.workers import in_worker
from opgrid.base.workers.pool import Death, Workers, default_jobs
from opgrid.flatmodel.model import Model, read_model
from opgrid.runners.backends.interface import BackendInfo
from opgrid.runners.judge import Terms, judge
from opgrid.suite.cases import Case
from opgrid.suite.results import Result

CHANGES = {change.name: change for change in VARIANTS}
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


@functools.lru_cache(maxsize=1)
def usable_cases(suite: Path) -> list[tuple[Case, Model]]:
    """In an order that spreads over the grids, since a search stops at its first alarm."""
    parse = functools.lru_cache(maxsize=1)(read_model)
    cases = (case for case in read_cases(suite) if case.info.case_id.values != "nonfinite")
    pairs = [(case, model) for case in cases if can_simulate(model := parse(case.model))]
    return sorted(pairs, key=lambda pair: pair[0].info.case_id.stem)


def outcome(case: Case, change: Change, builtin: str = "") -> Result:
    def load(case: Case) -> Simulation:
        return Simulation(case.model, change, builtin)

    return judge(case, load, Terms(BackendInfo("planted")))


def fails(result: Result) -> bool:
    return any(not mismatch.as_reference for mismatch in result.mismatches)


def attempt(trial: Trial) -> Finding:
    change, failing, tried, errors = CHANGES[trial.change], {}, 0, []
    for case, model in usable_cases(trial.suite):
        reached = {op.name for op in model.main.operators if change.applies(op)}
        tried += bool(reached)
        for builtin in sorted(reached - failing.keys()):
            result = outcome(case, change, builtin)
            if fails(result) and not fails(outcome(case, NOTHING)):
                failing[builtin] = f"{case.id}: {result.message}"
            elif result.outcome == "error":
                errors.append(f"{case.id}: {result.message}")
    trouble = f"{len(errors)} errors, as {errors[0]}" if errors else ""
    return Finding(trial, tried, failing, trouble)


def died(trial: Trial, death: Death) -> Finding:
    return Finding(trial, 1, {}, death.message)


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
    work = functools.partial(in_worker.for_each, attempt)
    with Workers(work, died, arguments.jobs, timeout=600) as workers:
        findings = [finding for finding in workers.map(batches) if finding.tried]
    sys.exit(0 if report_variants(findings) else 1)


if __name__ == "__main__":
    main()
