"""Write docs/results/framework-ops.md: which ops of PyTorch and JAX convert, load and are right.

opgrid generate --source torch --out build/frameworks
opgrid generate --source jax --out build/frameworks
python benchmarks/frameworks.py build/frameworks
"""

import argparse
from collections import defaultdict
from pathlib import Path

from opgrid.suite.blame import Blame
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome, Stage
from opgrid.suite.zips.locations import find_suites

PAGE = Path(__file__).parent.parent / "docs/results/framework-ops.md"
INTRODUCTION = """\
# PyTorch's and JAX's ops

`benchmarks/frameworks.py` writes this page from
[the two frameworks' suites](../guides/frameworks.md).
Each row is a set. It counts the cases, those that *convert*, those whose model *loads* and runs on
LiteRT's reference kernels, and those whose model is *right*: it means what the framework gives.
`known_bugs.yaml` has the cause of each bug. Where none is named, the converter refused the case.
"""


def counts(infos: list[CaseInfo]) -> list[int]:
    loaded = [each for each in infos if each.shipped or each.outcome is Outcome.NOT_EMITTED]
    converted = len(loaded) + sum(each.stage is Stage.REFERENCE for each in infos)
    right = sum(each.blame is not Blame.CONVERTER for each in loaded)
    return [len(infos), converted, len(loaded), right]


def section(name: str, sets: dict[str, list[CaseInfo]], tools: dict[str, str]) -> list[str]:
    rows = {set_name: counts(infos) for set_name, infos in sets.items()}
    whole = sum(cases == right for cases, *_, right in rows.values())
    some = sum(row[2] > 0 for row in rows.values())
    versions = ", ".join(f"{tool} {v}" for tool, v in tools.items() if tool != "opgrid")
    lines = [f"\n## {name}\n", f"With {versions}.\n"]
    lines.append(
        f"Of {len(rows)} sets, {some} have a model that loads, and {whole} are wholly right.\n"
    )
    lines += [
        "| Set | Cases | Convert | Load | Right | Bugs |",
        "| --- |" + " --: |" * 4 + " --- |",
    ]
    for set_name, row in rows.items():
        bugs = sorted({each.known_bug for each in sets[set_name]} - {""})
        lines.append(f"| {set_name} | {' | '.join(map(str, row))} | {', '.join(bugs)} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", type=Path, nargs="+")
    sets, tools = defaultdict(dict), {}
    for source in find_suites(parser.parse_args().suites):
        with source.open() as suite:
            header, infos = suite.header(), list(suite.infos())
        name = "PyTorch" if "torch" in header.tools else "JAX"
        tools[name] = header.tools
        if infos:
            sets[name][header.set] = infos
    sections = (section(name, sets[name], tools[name]) for name in sorted(sets, reverse=True))
    PAGE.write_text(INTRODUCTION + "\n".join(line for each in sections for line in each) + "\n")


if __name__ == "__main__":
    main()
