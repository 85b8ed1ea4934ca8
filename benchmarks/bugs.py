"""Print the table of docs/results/bugs.md: each known bug, with the smallest case that shows it.

python benchmarks/bugs.py zips zips/results.jsonl
"""

import argparse
import math
from collections import defaultdict
from pathlib import Path

from opgrid.suite.cases import CaseInfo
from opgrid.suite.known_bugs import load_rules
from opgrid.suite.results import read_results
from opgrid.suite.zips.locations import find_suites


def size(info: CaseInfo) -> tuple[int, int, int, str]:
    tensors = (tensor for each in info.invocations for tensor in each.inputs.values())
    elements = sum(math.prod(tensor.shape) for tensor in tensors)
    return len(info.operators), elements, len(info.id), info.id


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("results", type=Path)
    arguments = parser.parse_args()
    sizes, cases, seen_in = {}, defaultdict(set), defaultdict(set)
    for source in find_suites([arguments.suite]):
        with source.open() as suite:
            for info in suite.infos():
                sizes[info.id] = size(info)
                for name in (info.known_bug, info.reference_bug):
                    cases[name].add(info.id)
                    seen_in[name].add("generate")
    for result in read_results(arguments.results):
        cases[result.known_bug].add(result.id)
        seen_in[result.known_bug].add(result.backend.removeprefix("litert-"))
    print("| Bug | Blame | Shows in | Cases | Smallest case | Cause |")
    print("| --- " * 6 + "|")
    for rule in load_rules().bugs:
        if found := cases[rule.name]:
            name = f"[{rule.name}]({rule.link})" if rule.link else rule.name
            cells = [name, rule.blame, ", ".join(sorted(seen_in[rule.name])), f"{len(found):,}"]
            cells += [f"`{min(found, key=sizes.get)}`", rule.cause.replace("|", "\\|")]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
