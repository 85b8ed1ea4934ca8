"""Store the chosen cases of an edition."""

import zlib
from collections.abc import Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.model import read_model
from opgrid.generators.editions.frozen import About, FrozenCase, Shown
from opgrid.runners.remote.protocol import encode_feeds
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import type_name
from opgrid.suite.cases import Case

# Large tensors repeat their start, so that they take no room. No real size divides the period.
_PERIOD = 4 * 2039  # bytes
_LARGE = 8 * _PERIOD


def frozen(case: Case, shows: Sequence[Shown]) -> FrozenCase:
    """A case that is no witness is there for its size, and stands as one requirement."""
    feeds, model = [each.inputs for each in case.invocations], case.model
    if not shows:
        root = unpack_model(model)
        for buffer in root.buffers:
            buffer.data = None if buffer.data is None else _periodic(np.asarray(buffer.data))
        model = pack_model(root)
        feeds = [{name: _periodic(x) for name, x in feed.items()} for feed in feeds]
        op = read_model(model).main.operators[0]
        name = op.options.name.decode() if op.name == "STABLEHLO_COMPOSITE" else op.name
        data = RECORDS[op.name].typed_tensor(op)
        shows = [Shown(name, type_name(data) if data else "", name, (f"passes {case.id}",))]
    return FrozenCase(About(case.id, case.params, tuple(shows)), model, encode_feeds(feeds))


def _periodic(values: Array) -> Array:
    """What compresses anyway, as a mask does, has a pattern that must stay."""
    stored = values.tobytes()
    if len(stored) < _LARGE or len(zlib.compress(stored, 1)) < len(stored) / 8:
        return values
    repeated = np.resize(np.frombuffer(stored[:_PERIOD], np.uint8), len(stored))
    return repeated.view(values.dtype).reshape(values.shape)
