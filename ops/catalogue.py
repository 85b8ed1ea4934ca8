"""Find the catalogue's sets. Any module in a family's folder may declare some."""

import pkgutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from opgrid.generators.declare.sets import OpSet
from opgrid.generators.driver.loading import declared_in

_FOUND = pkgutil.walk_packages([str(Path(__file__).parent)], "opgrid.ops.")
_MODULES = [import_module(module.name) for module in _FOUND if module.name != __name__]


def built_in_sets() -> list[OpSet]:
    return [replace(each, built_in=True) for module in _MODULES for each in declared_in(module)]
