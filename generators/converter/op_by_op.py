"""Evaluate a plain graph by calling TensorFlow's kernels one after the other.

Starting a session takes several times as long as that. The kernels are the same, though here they
flush subnormal results to zero. A graph with state or control flow needs a session, and so does the
wording of any error.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from opgrid.flatmodel.arrays import Array
from .graph import session_config
from .tf_import import tf
from .tf_private import BareKernels, is_stateful

# These mean something only to a session, or have no kernel but XLA's.
_OF_SESSIONS = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "PlaceholderWith", "Xla")
_PLAIN_VALUES = ("type", "i", "f", "b", "s")


class NeedsSession(Exception):
    """The graph is not plain, or one of its kernels failed."""


class _Call(NamedTuple):
    name: str
    op: str
    operands: list[str]
    attributes: tuple[Any, ...]


class OpByOp:
    """Runs a GraphDef as `BareSession` does. Both methods may raise NeedsSession."""

    def __init__(self, definition: Any) -> None:
        if definition.library.function:
            raise NeedsSession
        self._placeholders: dict[str, int] = {}  # their types
        self._constants: dict[str, Any] = {}
        self._calls: list[_Call] = []
        for node in definition.node:  # in the order in which they were made
            if node.op == "Placeholder":
                self._placeholders[f"{node.name}:0"] = node.attr["dtype"].type
            elif node.op == "Const":
                stored = node.attr["value"].tensor
                self._constants[f"{node.name}:0"] = _tensor(tf.make_ndarray(stored), stored.dtype)
            else:
                self._calls.append(_call_of(node))

    def run(self, fetches: Sequence[str], feed: Mapping[str, Array]) -> list[Array]:
        if feed.keys() != self._placeholders.keys():
            raise NeedsSession
        kernels = _kernels()
        values = self._constants | {n: _tensor(x, self._placeholders[n]) for n, x in feed.items()}
        try:
            for name, op, operands, attributes in self._calls:
                results = [values[each] for each in operands]
                if op != "Identity":
                    results = kernels.call(op, results, attributes)
                for index, result in enumerate(results):
                    values[f"{name}:{index}"] = result
            return [values[name].numpy() for name in fetches]
        except (tf.errors.OpError, TypeError, ValueError, KeyError) as error:
            raise NeedsSession from error


def forget_kernels() -> None:
    if _kernels.cache_info().currsize:
        _kernels().forget()


@cache
def _kernels() -> BareKernels:
    return BareKernels(session_config())


def _tensor(value: Array, dtype: int) -> Any:
    try:
        return _kernels().tensor(value, dtype)
    except (TypeError, ValueError) as error:
        raise NeedsSession from error


def _call_of(node: Any) -> _Call:
    if is_stateful(node.op) or node.op.startswith(_OF_SESSIONS):
        raise NeedsSession
    operands = [name if ":" in name else f"{name}:0" for name in node.input]
    attributes = (each for name, held in node.attr.items() for each in (name, _value_of(held)))
    return _Call(node.name, node.op, operands, () if node.op == "Identity" else tuple(attributes))


def _value_of(attribute: Any) -> Any:
    kind = attribute.WhichOneof("value")
    if kind in _PLAIN_VALUES:
        return getattr(attribute, kind)
    filled = attribute.list.ListFields()  # one, or none if the list is empty
    if kind != "list" or any(field.name not in _PLAIN_VALUES for field, _ in filled):
        raise NeedsSession
    return [item for _, items in filled for item in items]
