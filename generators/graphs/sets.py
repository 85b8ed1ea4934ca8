"""The two sets whose one parameter, `graph`, is a graph's text."""

from collections.abc import Callable
from importlib import resources
from typing import Any

from opgrid.generators.declare.decorators import grid, op_set
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.declare.sources import CONVERTER, DIRECT
from opgrid.suite.modes import ALL_MODES, Mode

NAMES = {CONVERTER: "graphs", DIRECT: "graphs_direct"}
# uint8_io means the legacy kernels in a direct set, and a graph's lowering does not write those.
MODES = {CONVERTER: ALL_MODES, DIRECT: tuple(each for each in ALL_MODES if each != Mode.UINT8_IO)}


def graph_set(source: str, build: Callable[..., Any]) -> OpSet:
    """Declare a set. Its grids are the sample in a text file beside `build`'s module."""
    package = resources.files(build.__module__.rpartition(".")[0])
    lines = [line.split() for line in (package / f"{NAMES[source]}.txt").read_text().splitlines()]
    declared: Any = build
    for mode in reversed(MODES[source]):
        sample = [text for own, text in lines if own == mode]
        declared = grid(f"sample in {mode}", graph=sample, modes=mode, values="random")(declared)
    declare = op_set(
        name=NAMES[source], modes=MODES[source], values=["random", "edges"], source=source
    )
    return declare(declared)


def is_graph_set(op_set: OpSet) -> bool:
    return op_set.built_in and op_set.name in NAMES.values()
