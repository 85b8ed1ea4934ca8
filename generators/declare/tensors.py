"""What the tensors that a set's function makes have in common, whichever source builds them."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Shape
from .values import Domain

ANY = Domain()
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
