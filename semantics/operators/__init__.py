"""One record for each builtin, in one module for each family. Importing this fills `RECORDS`."""

import importlib
import pkgutil

from opgrid.semantics.records.builtin import RECORDS

__all__ = ["RECORDS"]

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
