"""Find the sets that need no TensorFlow, for `--source direct`."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from opgrid.generators.declare.sets import DIRECT, OpSet
from opgrid.generators.driver.loading import SetLoader, sets_in_package
from opgrid.generators.settings import Flags

_SETS = sets_in_package("opgrid.ops.kernels")  # now, so that workers are forked with them


def direct_sets() -> list[OpSet]:
    return _SETS


def direct_loader(paths: Iterable[Path] = ()) -> SetLoader:
    return SetLoader(direct_sets, _as_it_is, tuple(p.absolute() for p in paths), Flags(), DIRECT)


def _as_it_is(file: Path, flags: Flags) -> AbstractContextManager[list[Any]]:
    return nullcontext([])
