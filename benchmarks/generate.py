"""How fast `opgrid generate` makes models, beside a generator that takes upstream's steps.

python benchmarks/generate.py [SET...] [--every 40] [--jobs 2 1]
python benchmarks/generate.py --scale
python benchmarks/generate.py --large

Both sides get the float, dynamic and int8 cases. The baseline's cost is the same for each model,
so it makes every N-th one. It makes one case for a model and its import is not timed; opgrid makes
all of a model's cases, cross-checks them, and is timed from start to exit. The direct source has no
converter, and makes its whole default suite.
"""

import argparse
import io
import os
import resource
import sys
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from measure import measure

from opgrid.suite.selection import shipped
from opgrid.suite.zips.locations import find_suites

MODES = ("float", "dynamic", "int8", "int8_io", "uint8_io")
LARGEST_SET = 1400  # cases
SCALED_SET = """
import tensorflow as tf
from opgrid import Domain, grid, op_set

@op_set(modes=["float", "int8_io"], values=["random", "edges"])
@grid(copy=range({copies}), depth=range(1, 11), channels=[1, 2, 8, 17, 33])
def scaled(t, copy, depth, channels):
    small = Domain(terms=2048, factors=2)
    w = t.constant("w", (3, 3, depth, channels), domain=small)
    return tf.nn.conv2d(t.input("x", (1, 5, 6, depth), domain=small), w, 1, "SAME")
"""
AT_THE_LIMITS = """
from opgrid import op_set

@op_set(modes="float", values="random")
def converted(t):
    import tensorflow as tf

    return tf.nn.tanh(t.input("x", (1 << 24,)))

@op_set(source="direct", modes="float", values="random")
def direct(b):
    return b.op("TANH", b.input("x", (1 << 25,)))
"""


def converted_models(folder: Path) -> list[str]:
    """The id of one case for each model that was shipped as right."""
    infos = (entry.info for entry in shipped(find_suites([folder])))
    return list({r.case_id.model_key: r.id for r in infos if r.outcome == "ok"}.values())


@contextmanager
def quiet():
    saved = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)


def catalogue():
    from opgrid.compat.adapter import set_loader
    from opgrid.generators.declare.expand import GridFilter, expand
    from opgrid.generators.driver.loading import load_sets

    sets = load_sets(set_loader())
    cases = (case for s in sets.values() for case in expand(s, GridFilter(modes=MODES)))
    return sets, [case for case in cases if sets[case.id.set].origin_of(case).converts]


def baseline_rate(ids: list[str]) -> float:
    import baseline

    sets, cases = catalogue()
    wanted = set(ids)
    chosen = [case for case in cases if str(case.id) in wanted]
    made, seconds = 0, 0.0
    with quiet(), zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for case in chosen:
            started = time.perf_counter()
            try:
                baseline.make(sets[case.id.set], case, archive)
            except Exception:  # a model that only opgrid can make counts for neither side of this
                continue
            made, seconds = made + 1, seconds + time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"baseline   {made:>6,} models  {made / seconds:6.1f} a second  {peak:4.0f} MB")
    return made / seconds


def where_the_time_goes(ids: list[str]) -> None:
    from opgrid.generators import pipeline
    from opgrid.generators.converter import evaluate, source
    from opgrid.generators.settings import Settings
    from opgrid.suite.ids import CaseId

    keys = {CaseId.parse(each).model_key for each in ids}
    catalogue_sets, every_case = catalogue()
    cases = [case for case in every_case if case.id.model_key in keys]
    spent = Counter()
    steps = [
        ("graph", source, "build_graph"),
        ("converter", source, "convert"),
        ("TensorFlow", evaluate.GraphEvaluator, "__init__"),
        ("TensorFlow", evaluate.GraphEvaluator, "run"),
        ("reference kernels", pipeline, "reference_outputs"),
        ("meaning", pipeline, "meaning_of"),
        ("cross-check", pipeline, "cross_check"),
        ("packing and text", pipeline, "pack"),
    ]

    def timed(label, function):
        def call(*arguments, **named):
            started = time.perf_counter()
            try:
                return function(*arguments, **named)
            finally:
                spent[label] += time.perf_counter() - started

        return call

    with ExitStack() as stack, quiet():
        for label, owner, name in steps:
            stack.enter_context(mock.patch.object(owner, name, timed(label, getattr(owner, name))))
        timed("all", pipeline.make_cases)(lambda: catalogue_sets, Settings(), cases)
    whole = spent.pop("all")
    spent["the rest"] = whole - spent.total()
    print("a worker's time:", ", ".join(f"{k} {v / whole:.0%}" for k, v in spent.items()))


def compare(folder: Path, sets: list[str], every: int, jobs: list[int]) -> None:
    rates, models = {}, []
    for count in jobs:
        arguments = [*sets, "--out", folder, "--mode", ",".join(MODES), "--jobs", count]
        arguments += ["--source", "converter"]
        taken = measure("generate", *arguments, "--force")
        models = converted_models(folder)
        rates[count] = len(models) / taken.seconds
        print(f"{count} workers  {len(models):>6,} models  {rates[count]:6.1f} a second  {taken}")
    print(f"unchanged  {measure('generate', *arguments).seconds:.1f} s")
    plain = baseline_rate(models[::every])
    print("ratio:", ", ".join(f"{rate / plain:.1f} at {n} workers" for n, rate in rates.items()))
    where_the_time_goes(models[::every])
    for count in jobs:
        out = folder / "direct"
        taken = measure("generate", "--source", "direct", "--out", out, "--jobs", count, "--force")
        rate = len(converted_models(out)) / taken.seconds
        print(f"direct, {count} workers  {rate:6.1f} a second, {rate / plain:.1f} times  {taken}")


def scale(folder: Path) -> None:
    for cases in (LARGEST_SET, 10 * LARGEST_SET):
        (folder / "scaled.py").write_text(SCALED_SET.format(copies=cases // 200))
        taken = measure("generate", "scaled", "--ops", folder / "scaled.py", "--out", folder)
        print(f"{cases:>7,} cases  {taken}")


def large(folder: Path) -> None:
    (ops := folder / "large.py").write_text(AT_THE_LIMITS)
    for name, source in (("converted", "converter"), ("direct", "direct")):
        made = measure("generate", name, "--source", source, "--ops", ops, "--out", folder)
        print(f"{name:<10} generate {made}")
        ran = measure("run", folder / f"{name}.zip", "--backend", "litert-builtin")
        print(f"{name:<10} run      {ran}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help="default: the whole catalogue")
    parser.add_argument("--every", type=int, default=40, metavar="N")
    parser.add_argument("--jobs", type=int, nargs="+", default=[2, 1])
    parser.add_argument("--scale", action="store_true", help="a grid, and one ten times its size")
    parser.add_argument("--large", action="store_true", help="tensors at the limits of size")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as name:
        if arguments.scale:
            scale(Path(name))
        elif arguments.large:
            large(Path(name))
        else:
            compare(Path(name), arguments.sets, arguments.every, arguments.jobs)


if __name__ == "__main__":
    main()
