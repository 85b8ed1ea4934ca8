"""How many trials a guided hunt and a random one take to their first finding.

python benchmarks/hunt.py zips [--seeds 10] [--most 640]

`zips` shows that the fixed grids miss each fault. A hunt that finds nothing counts as `--most`.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from hidden_faults import FAULTS

from opgrid.base.trials import Budget, open_study
from opgrid.base.workers.executor import Local
from opgrid.base.workers.pool import default_jobs, start_fork_server
from opgrid.runners.backends.interface import BackendSpec
from opgrid.runners.run import Run, RunOptions, open_backends
from opgrid.suite.known_bugs import load_rules
from opgrid.suite.selection import CaseFilter, SelectedCases
from opgrid.suite.zips.locations import find_suites


def first_finding(tester, sampler, most: int) -> int:
    from opgrid.search.hunt.loop import OF_POINTS, Hunt
    from opgrid.search.hunt.trials import is_unexpected

    budget, found = Budget(most, None), []

    def stop_if_planted(trial):
        if is_unexpected(trial) and trial.details["blame"] == "backend":
            found.append(trial.number)
            budget.trials = 0

    with (
        tempfile.TemporaryDirectory() as out,
        open_study(Path(out), {}, [stop_if_planted]) as study,
    ):
        Hunt(tester, study, sampler, replace(OF_POINTS, most_shrunk=0)).run(budget)
    return min(found, default=most)


def main() -> None:
    from opgrid.generators.settings import Settings

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("faults", nargs="*", default=list(FAULTS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0, help="tune on others than you report")
    parser.add_argument("--most", type=int, default=640)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    start_fork_server(["opgrid.cli.app", "opgrid.compat.adapter", "opgrid.runners.worker"])

    from opgrid.compat.adapter import set_loader
    from opgrid.generators.declare.expand import GridFilter
    from opgrid.generators.driver.generate import Generation
    from opgrid.generators.driver.loading import load_sets
    from opgrid.search.hunt.guide import Guide, PointSampler
    from opgrid.search.hunt.spaces import spaces_of
    from opgrid.search.tester import open_tester

    executor = Local(default_jobs())
    for fault in arguments.faults:
        name, has_signal = FAULTS[fault]
        choice = BackendSpec(f"{Path(__file__).with_name('hidden_faults.py')}:{fault}")
        targets = open_backends([choice], RunOptions())
        cases = SelectedCases.of(find_suites([arguments.suite / f"{name}.zip"]), CaseFilter())
        on_grid = sum(r.reference == "pass" for r in Run(cases, targets, executor).results())
        op_set = load_sets(set_loader())[name]
        generation = Generation(set_loader(), [op_set], GridFilter(), Settings(), load_rules().bugs)
        spaces, means = spaces_of(op_set, GridFilter()), {}
        print(f"{fault}: {'a' if has_signal else 'no'} signal; {on_grid} cases of the grid fail")
        with open_tester(generation, targets[0], executor, arguments.suite) as tester:
            for label, kind in (("random", PointSampler), ("guided", Guide)):
                seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
                counts = [first_finding(tester, kind(spaces, [s]), arguments.most) for s in seeds]
                means[label] = statistics.mean(counts)
                print(f"  {label}  mean {means[label]:4.0f}  {sorted(counts)}")
        print(f"  random over guided: {means['random'] / means['guided']:.2f}")


if __name__ == "__main__":
    main()
