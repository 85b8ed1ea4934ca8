"""This opgrid beside another release: `generate`, `run` and `report`, one after the other.

python benchmarks/release.py OTHER_PYTHON [--op-files DIR] [--every N] [--keep DIR]

OTHER_PYTHON is an interpreter in which the other release is installed. Each side runs and reports
on its own default suite. The report has the results of LiteRT's three kernel sets. The converter's
route is timed on every N-th of the sets that go that way in both. DIR holds upstream's op files,
from `tflite/testing/op_tests` in LiteRT's tree.
"""

import argparse
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from measure import measure

ROUNDS = 3  # of a short task, by turns, since a machine's speed drifts
KERNEL_SETS = ("litert-builtin", "litert-reference", "litert-xnnpack")
UPSTREAMS_SETS = """
    abs add_n arg_min_max avg_pool concat conv_relu depth_to_space expand_dims fully_connected
    gather less mul pad prelu relu reshape softmax split squeeze tanh tile topk transpose unpack
    where
"""


@dataclass(frozen=True)
class Side:
    label: str
    python: str
    folder: Path

    @property
    def suite(self) -> Path:
        return self.folder / "zips"

    def results(self, backend: str) -> Path:
        return self.folder / f"{backend}.jsonl"


def cases_in(folder: Path) -> Iterator[dict]:
    for path in folder.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            yield from map(json.loads, archive.read("cases.jsonl").splitlines())


def converted_sets(folder: Path) -> Iterator[str]:
    for path in folder.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            if "tensorflow" in json.loads(archive.read("suite.json"))["tools"]:
                yield path.stem


def generate(side: Side, name: str, *arguments: object) -> tuple[float, int]:
    """Return the seconds, and the number of cases."""
    out = side.folder / name
    taken = measure("generate", *arguments, "--out", out, "--force", python=side.python)
    count = sum(1 for _ in cases_in(out))
    print(f"  {side.label:<6}{taken}  {count:7,} cases")
    return taken.seconds, count


def cases_a_second(side: Side, name: str, *arguments: object) -> float:
    seconds, count = generate(side, name, *arguments)
    return count / seconds


def invocations_a_second(side: Side, backend: str) -> float:
    arguments = "--backend", backend, "--results", side.results(backend)
    taken = measure("run", side.suite, *arguments, python=side.python)
    counts = [len(case["invocations"]) for case in cases_in(side.suite) if "model" in case]
    print(f"  {side.label:<6}{taken}  {len(counts):7,} cases, {sum(counts):7,} invocations")
    return sum(counts) / taken.seconds


def report_seconds(side: Side) -> float:
    arguments = side.suite, *map(side.results, KERNEL_SETS), "--out", side.folder / "pages"
    taken = measure("report", *arguments, python=side.python)
    print(f"  {side.label:<6}{taken}")
    return taken.seconds


def compare(other: str, folder: Path, op_files: Path | None, every: int) -> None:
    sides = Side("other", other, folder / "other"), Side("ours", sys.executable, folder / "ours")

    def ratio(what: str, figure: Callable[[Side], float], rounds: int = ROUNDS) -> None:
        print(what)
        taken = [[figure(side) for side in sides] for _ in range(rounds)]
        theirs, ours = map(median, zip(*taken, strict=True))
        print(f"  ratio {ours / theirs:.2f}")

    ratio("the default suite, seconds", lambda side: generate(side, "zips")[0], rounds=1)
    shared = sorted(set.intersection(*(set(converted_sets(side.suite)) for side in sides)))[::every]
    ratio("the converter's route, cases a second", lambda s: cases_a_second(s, "route", *shared))
    if op_files:
        given = *UPSTREAMS_SETS.split(), "--ops", op_files
        ratio("upstream's op files, cases a second", lambda s: cases_a_second(s, "theirs", *given))
    for name in KERNEL_SETS:
        rounds = ROUNDS if name == KERNEL_SETS[0] else 1
        ratio(f"{name}, invocations a second", partial(invocations_a_second, backend=name), rounds)
    ratio("the report, seconds", report_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", metavar="OTHER_PYTHON")
    parser.add_argument("--op-files", type=Path, metavar="DIR")
    parser.add_argument("--every", type=int, default=4, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep what both sides write")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as name:
        compare(arguments.python, arguments.keep or Path(name), arguments.op_files, arguments.every)


if __name__ == "__main__":
    main()
