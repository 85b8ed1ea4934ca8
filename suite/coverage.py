"""Which kernels the cases of a suite hold, and which versions of builtins they really test."""

from collections import Counter
from collections.abc import Iterable

from opgrid.flatmodel.model import BUILTINS, read_model
from opgrid.semantics.operators import RECORDS
from .cases import Kernel
from .outcomes import Outcome
from .selection import SelectedCase


def coverage_of(entries: Iterable[SelectedCase]) -> tuple[Counter[Kernel], set[tuple[str, int]]]:
    """Return the number of cases with each builtin kernel, and the tested names and versions.

    A version is tested if the reference kernels ran a model that declares it and uses what it
    added. Converters also write a version on operators that need an earlier or a later one.
    """
    counts, tested = Counter[Kernel](), set[tuple[str, int]]()
    builtins = RECORDS.keys() & BUILTINS.values()
    for entry in entries:
        kernels = {kernel for kernel in entry.kernels() if kernel.name in builtins}
        counts.update(kernels)
        ran = entry.info.outcome != Outcome.UNVERIFIED and not entry.info.optimized
        if ran and any((kernel.name, kernel.version) not in tested for kernel in kernels):
            model = read_model(entry.suite.fetch(entry.info).parse().model)
            tested.update(
                (op.name, op.version)
                for op in model.operators()
                if op.name in builtins and op.version in RECORDS[op.name].versions_used(op)
            )
    return counts, tested
