"""The session that an op file gets, to work out its expected outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.generators.converter.graph import session_config
from opgrid.generators.converter.op_by_op import NeedsSession, OpByOp
from opgrid.generators.converter.tf_import import tf


class QuickSession(tf.compat.v1.Session):  # type: ignore[misc]
    """Answers the usual call, for a list of a plain graph's tensors, op by op."""

    def __init__(self, graph: Any) -> None:
        super().__init__(graph=graph, config=session_config())

    def run(self, fetches: Any, feed_dict: Any = None, *more: Any, **options: Any) -> Any:
        if type(fetches) is list and feed_dict and not (more or options):
            with suppress(NeedsSession):
                return self._op_by_op(fetches, feed_dict)
        return super().run(fetches, feed_dict, *more, **options)

    def _op_by_op(self, fetches: Sequence[Any], given: Mapping[Any, Any]) -> list[Array]:
        if not all(tf.is_symbolic_tensor(t) and t.graph is self.graph for t in (*fetches, *given)):
            raise NeedsSession
        feed = {tensor.name: _fitted(value, tensor) for tensor, value in given.items()}
        return OpByOp(self.graph.as_graph_def()).run([each.name for each in fetches], feed)


def _fitted(value: Any, tensor: Any) -> Array:
    """A session has its own rules for any other value, and its own errors."""
    if isinstance(value, np.ndarray | np.generic) and tensor.shape.is_compatible_with(value.shape):
        with suppress(TypeError, ValueError):
            return np.asarray(value, tensor.dtype.as_numpy_dtype)
    raise NeedsSession
