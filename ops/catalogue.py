"""Find the catalogue's sets. Any module in a family's folder may declare some."""

from opgrid.generators.declare.sets import OpSet
from opgrid.generators.driver.loading import sets_in_package

_SETS = sets_in_package("opgrid.ops")  # now, so that workers are forked with them


def built_in_sets() -> list[OpSet]:
    return _SETS
