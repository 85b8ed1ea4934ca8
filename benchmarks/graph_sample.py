"""Draw the sample of random graphs that the catalogue holds, and write its two text files.

It keeps graphs that pass on LiteRT's three kernel sets with six seeds. A graph that meets a bug
would only repeat it in a form that no narrow rule describes; the bug has a named set instead.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from opgrid.generators.graphs.description import operators, text_of
from opgrid.generators.graphs.sets import MODES, NAMES
from opgrid.search.graphs.strategy import examples, graphs
from opgrid.search.shrinking.choices import keep_caches_out_of_sight
from opgrid.suite.ids import CaseId
from opgrid.suite.modes import Mode
from opgrid.suite.selection import CaseFilter, SelectedCases
from opgrid.suite.zips.locations import find_suites

OPS = Path(__file__).parent.parent / "ops"
FILES = {"converter": OPS / "composite/graphs.txt", "direct": OPS / "kernels/graphs_direct.txt"}
DRAWN, SEEDS = 60, range(6)  # graphs for each mode
BACKENDS = ["litert-reference", "litert-builtin", "litert-xnnpack"]
# XNNPACK's known errors in these depend on the CPU, so passing here would promise nothing.
BY_CPU = {"sin", "cos", "log", "rsqrt"}
# These leave an output unread, and then the converter's int8 model varies from run to run.
VARYING = {"second_half", "unstack"}


def drawn(source):
    for number, mode in enumerate(MODES[source]):
        rng = np.random.default_rng([number, len(source)])
        stream = examples(graphs(Mode(mode), source == "direct"), rng)
        usable = (graph for graph in stream if not BY_CPU & set(operators(graph)))
        varies = source == "converter" and Mode(mode).activations == "int8"
        for graph in islice(usable, DRAWN):
            if not (varies and VARYING & set(operators(graph))):
                yield mode, text_of(graph)


def passing(seed, folder):
    suite, results = folder / str(seed), folder / f"{seed}.jsonl"
    for command in (
        ["generate", *NAMES.values(), "--seed", str(seed), "--out", suite],
        ["run", suite, "--results", results, *(f"--backend={name}" for name in BACKENDS)],
    ):
        subprocess.run([sys.executable, "-m", "opgrid", *command], capture_output=True)
    lines = map(json.loads, results.read_text().splitlines())
    good = Counter(line["id"] for line in lines if line.get("outcome") in ("pass", "not_delegated"))
    infos = (each.info for each in SelectedCases.of(find_suites([suite]), CaseFilter()))
    return {r.id for r in infos if r.outcome == "ok" and not r.weak and good[r.id] == len(BACKENDS)}


def write(source, sample):
    FILES[source].write_text("".join(f"{mode} {text}\n" for mode, text in sample))


def main():
    keep_caches_out_of_sight()
    samples = {source: list(drawn(source)) for source in FILES}
    for source, sample in samples.items():
        write(source, sample)
    with tempfile.TemporaryDirectory() as folder:
        kept = set.intersection(*(passing(seed, Path(folder)) for seed in SEEDS))
    for source, sample in samples.items():
        ids = [str(CaseId(NAMES[source], mode, "random", f"graph={text}")) for mode, text in sample]
        write(source, [line for line, case_id in zip(sample, ids, strict=True) if case_id in kept])
        print(f"{NAMES[source]}: kept {len(kept.intersection(ids))} of {len(sample)}")


if __name__ == "__main__":
    main()
