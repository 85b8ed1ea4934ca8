"""The object from which a graph function gets its inputs, constants and variables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from opgrid.generators.declare.tensors import ANY, GraphTensors
from opgrid.generators.declare.values import Domain
from .tf_import import tf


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
        placeholder = tf.compat.v1.placeholder(self._inputs[name].dtype, declared, name=name)
        self._inputs[name] = replace(self._inputs[name], tensor=placeholder.name)
        return placeholder

    def _stored(self, name: str, dtype: str) -> Any:
        return tf.constant(self._constants[name], dtype, name=name)

    def _dtype_name(self, dtype: Any) -> str:
        return tf.as_dtype(dtype).name
