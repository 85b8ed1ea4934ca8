"""The object from which a graph function gets its inputs, constants and variables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrid.base.errors import unknown
from opgrid.flatmodel.arrays import DTYPES, Feed, Shape
from opgrid.generators.declare.tensors import ANY, InputSpec, check_tensor, shapes_to_run
from opgrid.generators.declare.values import Domain, random_values, rng_for
from .tf_import import tf

MAX_ELEMENTS = 1 << 24


class Tensors:
    """Makes a case's tensors. Their values come from the case's id and the seed."""

    def __init__(self, seed: int, model_key: str) -> None:
        self._seed, self._model_key = seed, model_key
        self._inputs: dict[str, InputSpec] = {}
        self._constants: Feed = {}
        self._converter_options: dict[str, Any] = {}

    def input(
        self, name: str, shape: Sequence[int | None], dtype: Any = "float32", domain: Domain = ANY
    ) -> Any:
        """Make a tensor that is fed at run time. A dimension of None or 0 runs at two sizes."""
        shapes = shapes_to_run(name, shape)
        return self._input(name, [dim or None for dim in shape], shapes, dtype, domain)

    def constant(
        self, name: str, shape: Sequence[int], dtype: Any = "float32", domain: Domain = ANY
    ) -> Any:
        """Make a tensor of random values that is stored in the model."""
        dtype = self._check(name, shape, dtype, domain)
        rng = rng_for(self._seed, self._model_key, name)
        self._constants[name] = random_values(rng, tuple(shape), dtype, domain)
        return tf.constant(self._constants[name], dtype, name=name)

    def variable(
        self, name: str, shape: Sequence[int], dtype: Any = "float32", domain: Domain = ANY
    ) -> Any:
        """Make a `tf.Variable` of random values. If the graph assigns to it, it is state."""
        return tf.Variable(self.constant(name, shape, dtype, domain), name=f"{name}_variable")

    def operand(
        self,
        name: str,
        shape: Sequence[Any],
        kind: str,
        dtype: Any = "float32",
        domain: Domain = ANY,
    ) -> Any:
        """Make an input, constant or variable: `kind` is "runtime", "constant" or "variable"."""
        makers = {"runtime": self.input, "constant": self.constant, "variable": self.variable}
        if kind not in makers:
            raise unknown("kind of operand", kind, makers)
        return makers[kind](name, shape, dtype, domain)

    def given(self, name: str, value: Any, kind: str = "runtime", dtype: Any = "int32") -> Any:
        """Make an operand with exactly this value, such as an axis or a shape."""
        shape, domain = np.shape(value), Domain(draw=lambda rng, shape: value)
        if kind == "runtime":
            return self._input(name, shape, (shape,), dtype, domain)
        return self.operand(name, shape, kind, dtype, domain)

    def configure(self, **options: Any) -> None:
        """Set attributes of this case's `TFLiteConverter`, after those of its mode."""
        self._converter_options |= options

    def _input(
        self, name: str, declared: Any, shapes: tuple[Shape, ...], dtype: Any, domain: Domain
    ) -> Any:
        dtype = self._check(name, max(shapes, key=math.prod), dtype, domain)
        placeholder = tf.compat.v1.placeholder(dtype, declared, name=name)
        self._inputs[name] = InputSpec(name, shapes, dtype, domain, placeholder.name)
        return placeholder

    def _check(self, name: str, shape: Sequence[int], dtype: Any, domain: object) -> str:
        check_tensor(name, shape, domain, self._inputs.keys() | self._constants, MAX_ELEMENTS)
        dtype_name = tf.as_dtype(dtype).name
        if dtype_name not in DTYPES:
            raise unknown("dtype", dtype_name, DTYPES)
        return dtype_name
