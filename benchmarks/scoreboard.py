"""Write the scoreboard's table of the default suite.

python benchmarks/scoreboard.py SUITE OUT [WORD...]

Results that are in OUT already are kept. With words, only runtimes whose names hold one are run.
"""

import re
import shlex
import sys
from collections import Counter
from pathlib import Path

from editions import PAGE, RUNTIMES, opgrid

from opgrid.suite.results import read_results

ON_THE_WHOLE = ("`litert-reference`", "`litert-builtin`", "`litert-xnnpack`", "`tflite-micro`")
SHARD = "1/40"  # for the others, which are slow
MORE_RUNTIMES = {
    "`litert-xnnpack` on Arm": "--backend litert-xnnpack --python .venv-arm/python",
    "the GPU, fp16": RUNTIMES["the GPU, f32"] + " --backend-option precision=fp16 --profile fp16",
}
COLUMNS = ("pass", "mismatch", "error", "crash, timeout", "unsupported", "not_delegated", "skipped")


def cells(path: Path) -> list[str]:
    results = list(read_results(path))
    counts = Counter(result.outcome for result in results)
    numbers = [sum(counts[outcome] for outcome in column.split(", ")) for column in COLUMNS]
    unexpected = sum(result.unexpected for result in results)
    return [f"{each:,}" for each in (len(results), *numbers, unexpected)]


def main(suite: Path, out: Path, *only: str) -> None:
    rows = [["Back end", "Cases", *COLUMNS, "Unexpected"], ["---", *["--:"] * (len(COLUMNS) + 2)]]
    for name, flags in (RUNTIMES | MORE_RUNTIMES).items():
        path = out / (re.sub(r"\W+", "-", name).strip("-") + ".jsonl")
        if not path.exists() and any(word in name for word in only or [""]):
            part = [] if name in ON_THE_WHOLE else ["--shard", SHARD]
            opgrid("run", suite, *shlex.split(flags), *part, "--timeout=20", "--results", path)
        if path.exists():
            rows.append([name, *cells(path)])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    PAGE.write_text(re.sub(r"\| Back end \| Cases .*\n(\|.*\n)*", table, PAGE.read_text(), count=1))
    print(table)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), *sys.argv[3:])
