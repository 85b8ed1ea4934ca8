"""The object from which a graph function gets its inputs, constants and variables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from opgrid.generators.declare.tensors import ANY, GraphTensors
from opgrid.generators.declare.values import Domain
from .tf_import import tf
from .tf_private import add_node


class Tensors(GraphTensors):
    """Makes a case's tensors. Their values come from the case's id and the seed."""

    def __init__(self, seed: int, model_key: str) -> None:
        super().__init__(seed, model_key)
        self._converter_options: dict[str, Any] = {}

    def variable(
        self, name: str, shape: Sequence[int], dtype: Any = "float32", domain: Domain = ANY
    ) -> Any:
        """Make a `tf.Variable` of random values. If the graph assigns to it, it is state."""
        return tf.Variable(self.constant(name, shape, dtype, domain), name=f"{name}_variable")

    def configure(self, **options: Any) -> None:
        """Set attributes of this case's `TFLiteConverter`, after those of its mode."""
        self._converter_options |= options

    def _makers(self) -> dict[str, Callable[..., Any]]:
        return super()._makers() | {"variable": self.variable}

    def _fed(self, name: str, declared: Sequence[int | None]) -> Any:
        attribute = tf.compat.v1.AttrValue
        dtype = attribute(type=tf.as_dtype(self._inputs[name].dtype).as_datatype_enum)
        shape = attribute(shape=tf.TensorShape(declared).as_proto())
        graph = tf.compat.v1.get_default_graph()
        placeholder = add_node(graph, "Placeholder", name, [], dtype=dtype, shape=shape)
        self._inputs[name] = replace(self._inputs[name], tensor=placeholder.name)
        return placeholder

    def _stored(self, name: str, dtype: str) -> Any:
        return tf.constant(self._constants[name], dtype, name=name)

    def _dtype_name(self, dtype: Any) -> str:
        return tf.as_dtype(dtype).name
