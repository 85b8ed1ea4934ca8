"""Compare a model that was converted in a batch with the same graph converted alone."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opgrid.flatmodel.codec import unpack_model
from .failure import CaseFailure, Converted

# If an output of SPLIT or UNPACK is unread, the quantizer gives one of two models by chance.
_TRIES = 16


def audited(ours: Converted, convert_alone: Callable[[], Converted]) -> tuple[Converted, str]:
    """Return the conversion to keep, and the first difference between the two or ""."""
    alone = convert_alone()
    if isinstance(ours, CaseFailure) or isinstance(alone, CaseFailure):
        first, second = (getattr(each, "outcome", "a model") for each in (ours, alone))
        return (ours, "") if first == second else (alone, f"{first}, but alone {second}")
    if ours == alone or any(ours == convert_alone() for _ in range(_TRIES)):
        return ours, ""
    return alone, next(differences(unpack_model(ours), unpack_model(alone)), "the bytes differ")


def differences(ours: Any, alone: Any, path: str = "model") -> Iterator[str]:
    """Yield the differences between two of the schema's objects."""
    if hasattr(ours, "Pack") and type(ours) is type(alone):
        for name, value in vars(ours).items():
            yield from differences(value, getattr(alone, name), f"{path}.{name}")
    elif isinstance(ours, list) and isinstance(alone, list) and len(ours) == len(alone):
        for index, pair in enumerate(zip(ours, alone, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif not np.array_equal(ours, alone):
        yield f"{path} is {_brief(ours)}, but alone {_brief(alone)}"


def _brief(value: Any) -> str:
    return f"{len(value)} long" if isinstance(value, list) else f"{value!s:.60}"
