"""Find the sets of `--source jax`."""

from collections.abc import Iterable
from pathlib import Path

import opgrid.generators.frameworks.jax  # noqa: F401  (before workers are forked)
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.declare.sources import JAX
from opgrid.generators.driver.loading import SetLoader, plain_loader, sets_in_package

_SETS = sets_in_package("opgrid.ops.jax")  # now, so that workers are forked with them


def jax_sets() -> list[OpSet]:
    return _SETS


def set_loader(paths: Iterable[Path] = (), *_: object) -> SetLoader:
    return plain_loader(jax_sets, paths, JAX)
