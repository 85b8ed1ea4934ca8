"""A set for each op in the installed PyTorch's OpInfo database, with that database's samples."""

import functools
import re
from typing import Any

import numpy as np
import torch

from opgrid import grid, op_set
from opgrid.generators.frameworks.torch_private import (
    Arguments,
    TestedOp,
    leaves,
    mapped,
    tested_ops,
)
from opgrid.ops.common import OpSet

SAMPLES, MOST_ELEMENTS = 4, 2048
FED = (torch.float32, torch.int32, torch.int64, torch.uint8, torch.bool)
# The ops that get no set, as patterns for the start of a name and its variant.
LEFT_OUT = (
    # PyTorch's own internals.
    r"_(?!_)|torch\.|native_|unsafe_|jiterator|hash_tensor|.*(backward|grad$)",
    # These have no one right answer.
    r"(new_)?empty|rand|normal|uniform|cauchy|exponential|geometric|log_normal|bernoulli",
    r"multinomial|.*(dropout|rrelu|fractional|lowrank)",
    # These take or give no tensor that a model can hold, or are about a tensor's storage.
    r"(new_)?(zero|ones|full)|eye|arange|l..space|signal\.|tri._indices",
    r"allclose|equal|broadcast_shapes|scalar_tensor|chalf",
    r"as_strided|resize|resolve_|sparse|to_sparse|to |item|alias|bmm triton",
    # LiteRT has no matrix decompositions.
    r"linalg\.(?!cross|diagonal|vec|multi_dot|norm $)",
    r"chol|lu|qr|geqrf|ormqr|svd|pinverse|logdet|triangular|matrix_exp|norm nuc",
    # These repeat other ops.
    r"m?[TH] |masked\.|(?!index)\w+_copy $|__r|polygamma poly\w+[1-4]",
    # Models for devices hold none of these.
    r"special\.\w*(polynomial|bessel|airy|zeta)|fft\.(i?h|i?r?fft[2n])",
)


def _is_usable(arguments: Arguments) -> bool:
    tensors = [x for x in leaves(arguments) if torch.is_tensor(x)]
    return bool(tensors) and all(
        x.layout == torch.strided and x.dtype in FED and 0 < x.numel() <= MOST_ELEMENTS
        for x in tensors
    )


def _has_values(op: TestedOp, arguments: Arguments) -> bool:
    positional, named = mapped(lambda x: x.clone() if torch.is_tensor(x) else x, arguments)
    outputs = leaves(op.call(*positional, **named))
    return bool(outputs) and all(torch.is_tensor(y) and y.numel() for y in outputs)


@functools.cache
def _chosen(op: TestedOp, dtype: Any) -> list[Arguments]:
    """Spread the choice over all samples, since neighbours differ least."""
    usable = [each for each in op.samples(dtype) if _is_usable(each)]
    places = np.unique(np.linspace(0, len(usable) - 1, SAMPLES).round()) if usable else ()
    return [each for place in places if _has_values(op, each := usable[int(place)])]


def _op_set(op: TestedOp, dtype: Any) -> OpSet:
    def build(t, sample):
        arguments, values = _with_arrays(op, dtype, sample)
        numbered = enumerate(values)

        def fed(x):
            if not torch.is_tensor(x):
                return x
            number, value = next(numbered)
            return t.given(f"x{number}", value, dtype=x.dtype)

        positional, named = mapped(fed, arguments)
        outputs = leaves(op.call(*positional, **named))
        return outputs if len(outputs) > 1 else outputs[0]

    build.__doc__ = f"{op.name} {op.variant}".strip() + ", on samples of PyTorch's own tests."
    words = re.findall("[A-Za-z0-9]+", f"{op.name} {op.variant}".replace("nn.functional", "nn"))
    samples = grid(sample=range(SAMPLES), where=lambda sample: sample < len(_chosen(op, dtype)))
    return op_set(name="_".join(["torch", *words]), values="random", source="torch")(samples(build))


@functools.cache
def _with_arrays(op: TestedOp, dtype: Any, sample: int) -> tuple[Arguments, list[Any]]:
    """Read the values once, since a tensor has none to read while a function is traced."""
    arguments = _chosen(op, dtype)[sample]
    return arguments, [x.numpy().copy() for x in leaves(arguments) if torch.is_tensor(x)]


def _is_left_out(op: TestedOp) -> bool:
    return any(re.match(pattern, f"{op.name} {op.variant}") for pattern in LEFT_OUT)


SETS = [
    _op_set(op, dtype)
    for op in tested_ops()
    if not _is_left_out(op) and (dtype := next((d for d in FED if d in op.dtypes), None))
]
