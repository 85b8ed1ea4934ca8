"""Which kernels a suite holds, counted from its flatbuffers."""

from collections import Counter
from collections.abc import Iterable

from opgrid.base.errors import InputError
from opgrid.flatmodel.model import read_model
from .cases import Kernel
from .selection import Entry


def count_kernels(entries: Iterable[Entry]) -> Counter[Kernel]:
    """For each builtin, version and type of first input, the number of cases that hold it."""
    counts: Counter[Kernel] = Counter()
    previous, kernels = None, set[Kernel]()
    for entry in entries:
        flatbuffer = entry.suite.archive.read(entry.record.model)
        if flatbuffer != previous:  # neighbours often share a model
            try:
                operators = read_model(flatbuffer).operators()
            except ValueError as error:
                raise InputError(f"{entry.suite.archive}: {entry.record.model}: {error}") from error
            previous, kernels = flatbuffer, {Kernel.of(op) for op in operators if not op.custom}
        counts.update(kernels)
    return counts
