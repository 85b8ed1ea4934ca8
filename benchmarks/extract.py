"""How the memory and the disk that `opgrid extract` takes grow with a model.

python benchmarks/extract.py [MODEL...]

Without a model, it builds chains of 4, 8 and 16 convolutions, each with 9.4 MB of weights.
"""

import sys
import tempfile
from pathlib import Path

from measure import measure

from opgrid import Builder, Domain
from opgrid.flatmodel.writer import write_model
from opgrid.suite.modes import Mode


def chain(depth: int, folder: Path) -> Path:
    b = Builder(0, "", Mode.FLOAT)
    x = b.input("x", (1, 7, 7, 512))
    for number in range(depth):
        weights = b.constant(f"w{number}", (512, 3, 3, 512), domain=Domain(-0.03, 0.03))
        bias = b.constant(f"b{number}", (512,))
        x = b.op("CONV_2D", x, weights, bias, stride_h=1, stride_w=1)
    (path := folder / f"chain_{depth}.tflite").write_bytes(write_model(b._model(x)))
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = [*map(Path, sys.argv[1:])] or [chain(depth, folder) for depth in (4, 8, 16)]
        for model in models:
            taken = measure("extract", model, "--out", out := folder / model.stem)
            size, disk = model.stat().st_size, sum(each.stat().st_size for each in out.iterdir())
            print(f"{model.name}, {size / 1e6:.0f} MB: {taken}  disk {disk / 1e6:4.0f} MB")


if __name__ == "__main__":
    main()
