"""This opgrid beside another release: `generate`, `run` and `report`, one after the other.

python benchmarks/release.py OTHER_PYTHON [--keep DIR]

OTHER_PYTHON is an interpreter in which the other release is installed. Each side runs and reports
on its own default suite. The report has the results of LiteRT's three kernel sets.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measure import Measured, measure

KERNEL_SETS = ("litert-builtin", "litert-reference", "litert-xnnpack")


def generate(label: str, python: str, out: Path, sets: list[str]) -> Measured:
    taken = measure("generate", *sets, "--out", out, "--force", python=python)
    kept = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6
    print(f"generate, {label:<16} {taken}  {taken.written - kept:5,.0f} MB of temporary files")
    return taken


def run(label: str, python: str, suite: Path, backend: str) -> float:
    results = suite.with_suffix(f".{backend}.jsonl")
    taken = measure("run", suite, "--backend", backend, "--results", results, python=python)
    rate = results.read_bytes().count(b"\n") / taken.seconds
    print(f"run, {label:<5} {backend:<16}{taken}  {rate:5,.0f} cases a second")
    return rate


def report(label: str, python: str, suite: Path) -> float:
    results = [suite.with_suffix(f".{backend}.jsonl") for backend in KERNEL_SETS]
    taken = measure("report", suite, *results, "--out", suite.with_suffix(".pages"), python=python)
    print(f"report, {label:<18} {taken}")
    return taken.seconds


def compare(other: str, folder: Path) -> None:
    sides = [("other", other, folder / "other"), ("ours", sys.executable, folder / "ours")]
    before, whole = (generate(*side, []).seconds for side in sides)
    names = [path.stem for path in sorted(sides[0][2].glob("*.zip"))]
    same = generate("the other's sets", sys.executable, folder / "same", names).seconds
    rates = [[run(*side, backend) for side in sides] for backend in KERNEL_SETS]
    slow, quick = (report(*side) for side in sides)
    print(f"the other's sets take {same / before:.2f} of its time, and all {whole / before:.2f}")
    print(f"{KERNEL_SETS[0]} judges {rates[0][1] / rates[0][0]:.2f} times the cases a second")
    print(f"the report takes {quick / slow:.2f} of the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", metavar="OTHER_PYTHON")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep what both sides write")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as name:
        compare(arguments.python, arguments.keep or Path(name))


if __name__ == "__main__":
    main()
