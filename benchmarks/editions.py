"""Run each edition on each runtime that is installed, and rewrite the scoreboard's first table.

python benchmarks/editions.py build/editions
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from opgrid.report.statement import read_statement
from opgrid.runners.statement import HOLDS
from opgrid.runners.support.declaration import OUTSIDE
from opgrid.suite.editions import CHECKSUMS

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/results/scoreboard.md"
INTEL = next(ROOT.glob(".venv-intel/lib/*/*/ai_edge_litert/vendors/intel_openvino"), "")
INTEL_OPTIONS = [
    *("device=npu", "compile=ahead", "maker=IntelOpenVINO", "chip=LNL"),
    *(f"plugins={INTEL}/compiler", f"dispatch={INTEL}/dispatch"),
    "flags=--intel_openvino_graph_backends=cpu",
]
RUNTIMES = {
    "`litert-reference`": "--backend litert-reference",
    "`litert-builtin`": "--backend litert-builtin",
    "`litert-xnnpack`": "--backend litert-xnnpack",
    "`litert-compiled` on the CPU": "--backend litert-compiled",
    "`tflite-micro`": "--backend tflite-micro",
    "`tflite-runtime`": "--backend tflite-runtime --python .venv-tflite-runtime/bin/python",
    "`openvino`": "--backend openvino",
    "OpenCV": "--backend examples/opencv.py:OpenCV",
    "MNN": "--backend examples/mnn.py:Mnn",
    "the C runner": "--command build/runner",
    "LiteRT.js": "--command 'node examples/litert_js/server.mjs'",
    "`litert-builtin` on Arm": "--backend litert-builtin --python .venv-arm/python",
    "the GPU, f32": "--backend litert-compiled --backend-option device=gpu",
    "Intel's NPU plug-in": "--backend litert-compiled --python .venv-intel/bin/python "
    + " ".join(f"--backend-option {option}" for option in INTEL_OPTIONS),
}


def opgrid(*arguments: object) -> None:
    command = [sys.executable, "-m", "opgrid", *map(str, arguments)]
    environment = os.environ | {"OV_CPU_MAX_ISA": "AVX2"}  # or OpenVINO may compute in bfloat16
    subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=False)


def cell(path: Path) -> str:
    if not path.exists():
        return "not run"
    statement = read_statement(path).statement
    standings = statement.standings
    passed, inside = standings[HOLDS], standings.total() - standings[OUTSIDE]
    wrong = sum(standings[kind] for kind in ("mismatch", "error", "crash", "timeout"))
    return f"conforms ({passed:,})" if statement.conforms else f"{passed / inside:.1%} ({wrong:,})"


def main(out: Path, *only: str) -> None:
    """A statement that is in `out` already is kept. `only` are words of the runtimes to run."""
    rows = [["Runtime", *(f"`{name}`" for name in CHECKSUMS)], ["---", *["--:"] * len(CHECKSUMS)]]
    for edition in CHECKSUMS:
        if not (out / edition).exists():
            opgrid("generate", "--edition", edition, "--out", out / edition)
    for name, flags in RUNTIMES.items():
        stem = re.sub(r"\W+", "-", name).strip("-")
        paths = [out / f"{stem}.{edition}.html" for edition in CHECKSUMS]
        for edition, path in zip(CHECKSUMS, paths, strict=True):
            if not path.exists() and any(word in name for word in only or [""]):
                opgrid(
                    "run", out / edition, *shlex.split(flags), "--timeout=20", "--statement", path
                )
        if any(map(Path.exists, paths)):
            rows.append([name, *map(cell, paths)])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    PAGE.write_text(re.sub(r"(\| Runtime \|.*\n)(\|.*\n)*", table, PAGE.read_text(), count=1))
    print(table)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
