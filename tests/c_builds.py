"""How the tests compile the C runner."""

from importlib import metadata
from pathlib import Path

import ai_edge_litert

from helpers import ROOT, compiled

C99 = ["-std=c99", "-pedantic", "-Wextra"]
LIBRARY = Path(ai_edge_litert.__file__).parent
VERSION = f'-DLITERT_VERSION="{metadata.version("ai-edge-litert")}"'
LITERT = [VERSION, f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lLiteRt", "-ldl"]


def build_runner(out):
    compiled("runners/c/runner.c", out / "runner", ROOT / "runners/c/litert.c", *C99, *LITERT)
    compiled("tests/data/abs_delegate.c", out / "abs.so", "-shared", "-fPIC")
