"""What the tensors that a set's function makes have in common, whichever source builds them."""

import math
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.arrays import DTYPES, Feed, Shape
from .values import Domain, random_values, rng_for

ANY = Domain()
MAX_ELEMENTS = 1 << 24
# The sizes at which a dimension of an input is run. None goes up from the model's default of 1,
# then down. The converter folds away whatever is statically empty, so 0 is dynamic too.
_SIZES: dict[int | None, tuple[int, int]] = {None: (3, 2), 0: (0, 3)}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


@dataclass(frozen=True)
class InputSpec:
    name: str
    shapes: tuple[Shape, ...]  # invocations take these in turn
    dtype: str  # of its real values
    domain: Domain
    tensor: str  # its name in the graph

    def shape_at(self, invocation: int) -> Shape:
        return self.shapes[invocation % len(self.shapes)]

    @property
    def largest_shape(self) -> Shape:
        return max(self.shapes, key=math.prod)


def shapes_to_run(name: str, shape: Sequence[int | None]) -> tuple[Shape, ...]:
    """Return one shape, or two if a dimension is None or 0."""
    if isinstance(shape, int):
        raise ValueError(f"the shape of {name!r} must be a tuple or list, not {shape}")
    runs: Any = zip(*(_SIZES.get(dim, (dim, dim)) for dim in shape), strict=True)
    return tuple(dict.fromkeys(runs)) or ((),)


def check_tensor(
    name: str, shape: Sequence[Any], domain: object, taken: Container[str], most_elements: int
) -> None:
    if None in shape:
        raise ValueError(f"the constant {name!r} cannot have a None dimension")
    if not isinstance(domain, Domain):
        raise ValueError(f"the domain of {name!r} must be a Domain(...)")
    if not _NAME.fullmatch(name):
        raise ValueError(f"the tensor name {name!r} must be a letter, then any of A-Za-z0-9_")
    if name in taken:
        raise ValueError(f"the tensor name {name!r} is used twice")
    if math.prod(shape) > most_elements:
        raise ValueError(f"{name!r} has more than the limit of {most_elements:,} elements")


def named_outputs(returned: Any) -> dict[str, Any]:
    if isinstance(returned, tuple | list):
        returned = {f"y{i}": value for i, value in enumerate(returned)}
    named = dict(returned) if isinstance(returned, Mapping) else {"y": returned}
    if not named or any(value is None for value in named.values()):
        raise InputError("the function must return a tensor, or a tuple or dict of tensors")
    return named


class GraphTensors:
    """Makes a graph's tensors, in any framework. Values come from the case's id and the seed."""

    def __init__(self, seed: int, model_key: str) -> None:
        self._seed, self._model_key = seed, model_key
        self._inputs: dict[str, InputSpec] = {}
        self._constants: Feed = {}
        self._given = set[str]()  # the names of those whose values are not drawn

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
        return self._stored(name, dtype)

    def operand(
        self,
        name: str,
        shape: Sequence[Any],
        kind: str,
        dtype: Any = "float32",
        domain: Domain = ANY,
    ) -> Any:
        """Make an input, constant or variable: `kind` is "runtime", "constant" or "variable"."""
        if kind not in (makers := self._makers()):
            raise unknown("kind of operand", kind, makers)
        return makers[kind](name, shape, dtype, domain)

    def given(self, name: str, value: Any, kind: str = "runtime", dtype: Any = "int32") -> Any:
        """Make an operand with exactly this value, such as an axis or a shape."""
        shape, domain = np.shape(value), Domain(draw=lambda rng, shape: value)
        self._given.add(name)
        if kind == "runtime":
            return self._input(name, shape, (shape,), dtype, domain)
        return self.operand(name, shape, kind, dtype, domain)

    def _makers(self) -> dict[str, Callable[..., Any]]:
        return {"runtime": self.input, "constant": self.constant}

    def _input(
        self, name: str, declared: Any, shapes: tuple[Shape, ...], dtype: Any, domain: Domain
    ) -> Any:
        dtype = self._check(name, max(shapes, key=math.prod), dtype, domain)
        self._inputs[name] = InputSpec(name, shapes, dtype, domain, name)
        return self._fed(name, declared)

    def _check(self, name: str, shape: Sequence[int], dtype: Any, domain: object) -> str:
        check_tensor(name, shape, domain, self._inputs.keys() | self._constants, MAX_ELEMENTS)
        if (dtype_name := self._dtype_name(dtype)) not in DTYPES:
            raise unknown("dtype", dtype_name, DTYPES)
        return dtype_name

    # What each framework does in its own way.

    def _fed(self, name: str, declared: Sequence[int | None]) -> Any:
        raise NotImplementedError

    def _stored(self, name: str, dtype: str) -> Any:
        raise NotImplementedError

    def _dtype_name(self, dtype: Any) -> str:
        raise NotImplementedError
