"""Hunt in random graphs, and print graphs a second, bugs against time, and how findings shrink.

    python benchmarks/graphs.py --out build/graphs --seeds 1 2 3

Each finding's script is then run, to confirm it with nothing but TensorFlow and LiteRT.
"""

import argparse
import json
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import time
from pathlib import Path

STARTED = time.monotonic()
CHECKPOINTS = (0.1, 0.2, 0.5, 1)  # shares of the time


def note(trial):
    """The hunt's callback."""
    with Path(os.environ["OPGRID_TRIAL_TIMES"]).open("a") as file:
        print(time.monotonic() - STARTED, file=file)


def hunt(out, seed, seconds, backend):
    times = out.with_suffix(".times")
    command = [sys.executable, "-m", "opgrid", "hunt", "graphs", "--out", out, "--seed", str(seed)]
    command += ["--time", str(seconds), "--callback", f"{__file__}:note"]
    command += ["--backend", backend] if backend else []
    if not out.exists():
        with out.with_suffix(".log").open("w") as log:
            environment = os.environ | {"OPGRID_TRIAL_TIMES": str(times)}
            subprocess.run(command, stdout=log, stderr=log, env=environment)
    trials, findings = (
        list(map(json.loads, (out / name).read_text().splitlines()))
        for name in ("trials.jsonl", "findings.jsonl")
    )
    return list(zip(map(float, times.read_text().split()), trials, strict=True)), findings


def run_script(path):
    sys.modules["opgrid"] = None
    with (path.parent / "output.txt").open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
        runpy.run_path(str(path))


def is_confirmed(finding, out):
    """Whether the script fails in the way that the finding says."""
    path, context = out / finding["script"], multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow"])
    process = context.Process(target=run_script, args=[path])
    process.start()
    process.join()
    output = (path.parent / "output.txt").read_text(errors="replace")
    if finding["outcome"] == "crash":
        return process.exitcode < 0
    if finding["outcome"] in ("disputed", "mismatch"):  # Python's binding refuses an empty output
        return process.exitcode == 1 and bool(re.search(", wanted |Invalid tensor size", output))
    return process.exitcode == 1 and finding["message"].partition("Node")[0][:40] in output


def report(out, timed, findings, seconds):
    count, failures = (
        len(timed),
        [(at, t["details"]) for at, t in timed if "shrunk" in t["details"]],
    )
    unusable = sum(trial["outcome"] in ("invalid", "dropped") for _, trial in timed)
    print(f"{out.name}: {count:,} graphs, {count / timed[-1][0]:.1f} a second")
    print(f"  {unusable / count:.1%} invalid or dropped, and {len(failures):,} fail")
    for share in CHECKPOINTS:
        so_far = [details for at, details in failures if at <= share * seconds or share == 1]
        causes = sum("first" in details for details in so_far)
        rules = {details["known_bug"] for details in so_far if "known_bug" in details}
        print(f"  after {share * seconds:4.0f} s: {causes} causes, {len(rules)} with a rule")
    small = sum(len(finding["operators"]) <= 3 for finding in findings)
    print(f"  {len(findings)} findings once merged; {small} have three operators or fewer")
    unconfirmed = [each["id"] for each in findings if not is_confirmed(each, out)]
    print(
        f"  the scripts of {len(findings) - len(unconfirmed)} confirm them",
        *unconfirmed,
        sep="\n    not ",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="hunts that are there are reused")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--backend")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for seed in given.seeds:
        out = given.out.absolute() / f"seed-{seed}"
        report(out, *hunt(out, seed, given.seconds, given.backend), given.seconds)


if __name__ == "__main__":
    main()
