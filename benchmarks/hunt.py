"""How many trials a guided hunt and a random one take to their first finding.

python benchmarks/hunt.py zips [--seeds 10] [--most 640]

`zips` shows that the fixed grids miss each fault. A hunt that finds nothing counts as `--most`.
"""

import argparse
import statistics
import sys
import tempfile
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
    from opgrid.search.hunt.loop import Hunt, is_finding

    def is_planted(trial):
        return is_finding(trial) and trial.details["blame"] == "backend"

    with tempfile.TemporaryDirectory() as folder, open_study(Path(folder), {}, ()) as study:
        Hunt(tester, study, sampler).run(Budget(most, None), enough=is_planted)
        return next((trial.number for trial in study.trials if is_planted(trial)), most)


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
    from opgrid.search.hunt.guide import Guide, Sampler
    from opgrid.search.hunt.spaces import spaces_of
    from opgrid.search.tester import open_tester

    executor = Local(default_jobs())
    for fault in arguments.faults:
        name, has_signal = FAULTS[fault]
        choice = BackendSpec(f"{Path(__file__).with_name('hidden_faults.py')}:{fault}")
        targets = open_backends([choice], RunOptions())
        cases = SelectedCases.of(find_suites([arguments.suite / f"{name}.zip"]), CaseFilter())
        on_grid = sum(r.reference == "pass" for r in Run(cases, targets, executor, 60).results())
        op_set = load_sets(set_loader())[name]
        generation = Generation(set_loader(), [op_set], GridFilter(), Settings(), load_rules().bugs)
        spaces, means = spaces_of(op_set, GridFilter()), {}
        print(f"{fault}: {'a' if has_signal else 'no'} signal; {on_grid} cases of the grid fail")
        with open_tester(generation, targets[0], executor, arguments.suite) as tester:
            for label, kind in (("random", Sampler), ("guided", Guide)):
                seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
                counts = [first_finding(tester, kind(spaces, [s]), arguments.most) for s in seeds]
                means[label] = statistics.mean(counts)
                print(f"  {label}  mean {means[label]:4.0f}  {sorted(counts)}")
        print(f"  random over guided: {means['random'] / means['guided']:.2f}")


if __name__ == "__main__":
    main()
