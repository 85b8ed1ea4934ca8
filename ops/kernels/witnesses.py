"""The witnesses: one set for each file in `witnessed/`. See docs/concepts/requirements.md."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from opgrid import Builder, grid, op_set
from opgrid.generators.direct.witness import Witness, witness_from, written
from opgrid.ops.common import OpSet

FOLDER = Path(__file__).with_name("witnessed")


def file_of(builtin: str) -> Path:
    return FOLDER / f"{builtin.lower()}.jsonl"


def stored_witnesses(builtin: str) -> list[Witness]:
    file = file_of(builtin)
    return list(map(witness_from, file.read_text().splitlines())) if file.exists() else []


def witness_set(builtin: str, lines: list[str]) -> OpSet:
    by_name, by_mode = {}, defaultdict(list)
    for line in lines:
        witness = witness_from(line)
        by_name[witness.name] = witness
        by_mode[witness.mode].append(witness.name)

    def build(b: Builder, shows: str) -> Any:
        """Small cases that between them show whatever a kernel of this builtin may get wrong."""
        return written(b, by_name[shows])

    declared: Any = build
    for mode, names in sorted(by_mode.items(), reverse=True):
        declared = grid(f"witnesses in {mode}", shows=names, modes=mode)(declared)
    name = f"witness_{builtin.lower()}"
    return op_set(name=name, emits=builtin, values="edges", source="direct")(declared)


SETS = [
    witness_set(file.stem.upper(), file.read_text().splitlines())
    for file in sorted(FOLDER.glob("*.jsonl"))
]
