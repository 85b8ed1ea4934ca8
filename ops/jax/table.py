"""Make a set of each function in a table. Its name is the function's, as in `jax_lax_rem`."""

import operator
from collections.abc import Mapping
from typing import Any

import jax

from opgrid import Domain, grid, op_set
from opgrid.ops.common import Function, OpSet
from opgrid.ops.modes import RANDOM

ANY = Domain()
POSITIVE, NONZERO = Domain(low=0.1, typical=(0.1, 6)), Domain(nonzero=True)
INSIDE_ONE = Domain(low=-0.95, high=0.95)
FLOATS, INTEGERS, NUMBERS = ["float32"], ["int32"], ["float32", "int32"]


def function_set(path: str, use: Function, values: Any = RANDOM, **axes: Any) -> OpSet:
    """`use(function, t, **point)` applies the function that `path` names below `jax`."""
    function = operator.attrgetter(path)(jax)

    def build(t, **point):
        return use(function, t, **point)

    build.__doc__ = f"jax.{path}"
    declare = op_set(name=f"jax_{path.replace('.', '_')}", values=values, source="jax")
    return declare(grid(**axes)(build))


def unary(module: str, names: str, domain: Domain = ANY, dtypes: Any = FLOATS) -> list[OpSet]:
    def use(function, t, dtype):
        return function(t.input("x", (3, 17), dtype, domain))

    return [function_set(f"{module}.{name}", use, dtype=dtypes) for name in names.split()]


def binary(
    module: str, names: str, first: Domain = ANY, second: Domain = ANY, dtypes: Any = FLOATS
) -> list[OpSet]:
    def use(function, t, dtype):
        return function(t.input("a", (3, 17), dtype, first), t.input("b", (3, 17), dtype, second))

    return [function_set(f"{module}.{name}", use, dtype=dtypes) for name in names.split()]


def along(
    module: str, names: str, axes: Any = (0, -1), domain: Domain = ANY, dtypes: Any = FLOATS
) -> list[OpSet]:
    def use(function, t, dtype, axis):
        return function(t.input("x", (3, 4, 5), dtype, domain), axis=axis)

    return [function_set(f"{module}.{n}", use, dtype=dtypes, axis=axes) for n in names.split()]


def called(module: str, calls: Mapping[str, list[Function]], shape: Any = (3, 4, 5)) -> list[OpSet]:
    """Each function has a list of ways to call it, `(function, x, t)`. `form` numbers them."""

    def one(name: str, forms: list[Function]) -> OpSet:
        def use(function, t, form):
            return forms[form](function, t.input("x", shape), t)

        return function_set(f"{module}.{name}", use, form=range(len(forms)))

    return [one(name, forms) for name, forms in calls.items()]
