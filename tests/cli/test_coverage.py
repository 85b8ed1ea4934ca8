import re
import subprocess
import sys

import pytest

from helpers import SHARED, in_process, needs_shared, opgrid

TOTALS = r"(\d+) builtins \((\d+) have.*?(\d+) builtin-versions.* (\d+) builtin-types"


def test_it_lists_what_is_held_and_what_is_missing(sample):
    report = opgrid("coverage", sample / "conv.zip").stdout
    assert re.search(r"CONV_2D +1 +float32 \(1\)\nCONV_2D +3 +int8 \(1\)", report)
    assert re.search(r"builtins: ABS, ADD, ", report)
    assert re.search(r"versions: CONV_2D 2/4/5", report)
    held, with_a_kernel, versions, types = map(int, re.search(TOTALS, report).groups())
    assert (held, versions, types) == (1, 2, 2)
    assert with_a_kernel > 150


def test_a_version_counts_only_if_the_reference_kernels_ran_what_it_added(tmp_path):
    cases = [
        "kernel_abs/float/random/",
        "kernel_abs/float/random/op_version=2",  # that version added int8
        "kernel_concatenation/float/random/dtype=float8_e5m2",  # the kernel refuses it
    ]
    in_process(
        "generate",
        "kernel_abs",
        "kernel_concatenation",
        *(f"--only={c}" for c in cases),
        "--out",
        tmp_path,
    )
    report = in_process("coverage", tmp_path).stdout
    assert re.search(r"ABS +1 +float32 \(1\)\nABS +2 +float32 \(1\); not counted", report)
    assert re.search(r"CONCATENATION +7 +float8_e5m2 \(1\); not counted", report)
    assert re.search(TOTALS, report)[3] == "1"


@pytest.mark.slow
@needs_shared
def test_its_totals_equal_an_independent_count(sample):
    command = [sys.executable, SHARED / "tools/check_zip.py", "--coverage", sample]
    theirs = re.findall(r"\d+", subprocess.run(command, capture_output=True, text=True).stdout)
    assert list(re.search(TOTALS, opgrid("coverage", sample).stdout).group(1, 3, 4)) == theirs
