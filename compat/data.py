"""The helpers that op files call. They draw from NumPy's global state, as those files expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import COMPLEXES, DTYPES, FLOATS, INTEGERS, numpy_dtype
from opgrid.generators.converter.tf_import import tf

RANDOM_SEED = 342
MAP_TF_TO_NUMPY_TYPE = {
    tf.as_dtype(name): np.bytes_ if name == "string" else numpy_dtype(name).type for name in DTYPES
}
# Older op files take the NumPy type from index 0.
TF_TYPE_INFO = {key: (value, key.name.upper()) for key, value in MAP_TF_TO_NUMPY_TYPE.items()}
_CAPITALS = [chr(code) for code in range(ord("A"), ord("Z") + 1)]


def create_tensor_data(dtype: Any, shape: Any, min_value: Any = -100, max_value: Any = 100) -> Any:
    """Return random values. An integer range includes its maximum; strings are capitals."""
    kind = tf.as_dtype(dtype)

    def reals() -> Any:
        return min_value + (max_value - min_value) * np.random.random_sample(shape)

    values: Any
    if kind.name in FLOATS:
        values = reals()
    elif kind.name in COMPLEXES:
        values = reals() + 1j * reals()
    elif kind.name in INTEGERS:
        values = np.random.randint(min_value, max_value + 1, shape)
    elif kind.name in ("bool", "string"):
        values = np.random.choice([True, False] if kind.is_bool else _CAPITALS, shape)
    else:
        raise ValueError(f"there is no random data of type {kind.name}")
    typed = np.asarray(values).astype(MAP_TF_TO_NUMPY_TYPE[kind])
    return typed[()] if shape is None else typed


def create_scalar_data(dtype: Any, min_value: Any = -100, max_value: Any = 100) -> Any:
    """Return a random array of rank 0. A string has one to five letters."""
    if tf.as_dtype(dtype) == tf.string:
        return np.array("".join(np.random.choice(_CAPITALS, np.random.randint(1, 6))), np.bytes_)
    return np.asarray(create_tensor_data(dtype, None, min_value, max_value))


def freeze_graph(session: Any, outputs: Sequence[Any]) -> Any:
    """Return the session's GraphDef, with its variables as constants."""
    freeze = tf.compat.v1.graph_util.convert_variables_to_constants
    return freeze(session, session.graph.as_graph_def(), [each.op.name for each in outputs])


def get_input_shapes_map(input_tensors: Sequence[tuple[str, Any, Any]]) -> dict[str, list[Any]]:
    """Map the name of each `(name, shape, type)` to its shape, unless it has no dimensions."""
    shapes = {name: tf.TensorShape(shape) for name, shape, _ in input_tensors}
    return {name: shape.as_list() for name, shape in shapes.items() if shape.rank}
