"""Find the sets that need no TensorFlow, for `--source direct`."""

from collections.abc import Iterable
from pathlib import Path

from opgrid.generators.declare.sets import OpSet
from opgrid.generators.declare.sources import DIRECT
from opgrid.generators.driver.loading import SetLoader, plain_loader, sets_in_package

_SETS = sets_in_package("opgrid.ops.kernels")  # now, so that workers are forked with them


def direct_sets() -> list[OpSet]:
    return _SETS


def set_loader(paths: Iterable[Path] = (), *_: object) -> SetLoader:
    return plain_loader(direct_sets, paths, DIRECT)
