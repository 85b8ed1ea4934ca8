"""Everything that opgrid takes from outside PyTorch's public API."""

from . import quiet  # noqa: F401

# isort: split
import functools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch._export import utils as export_utils
from torch.utils import _pytree

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
leaves, mapped = _pytree.tree_leaves, _pytree.tree_map


@dataclass(frozen=True)
class TestedOp:
    """An op as PyTorch's OpInfo database describes it."""

    name: str
    variant: str
    call: Callable[..., Any]
    dtypes: frozenset[Any]
    _samples: Callable[..., Any]

    def samples(self, dtype: Any) -> Iterator[Arguments]:
        """They are the same each time, whatever was drawn before."""
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(0)
        found = list(self._samples("cpu", dtype, False))
        return (((each.input, *each.args), dict(each.kwargs)) for each in found)


def tested_ops() -> list[TestedOp]:
    from torch.testing._internal.common_methods_invocations import op_db  # it takes seconds

    return [
        TestedOp(
            op.name,
            op.variant_test_name,
            op.op,
            frozenset(op.dtypes),
            functools.partial(op.sample_inputs_func, op),
        )
        for op in op_db
    ]


def remember_composite_ops() -> None:
    """Each export looks up all of ATen's ops four times, which is a third of a conversion."""
    export_utils._materialize_cpp_cia_ops = functools.cache(export_utils._materialize_cpp_cia_ops)
