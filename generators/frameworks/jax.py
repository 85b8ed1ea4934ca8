"""JAX's programs, lowered to StableHLO and converted by litert-converter."""

from . import quiet  # noqa: F401

# isort: split
import re
from functools import partial
from typing import Any

import jax
import numpy as np

from opgrid.flatmodel.arrays import Array
from .converter_private import convert_stablehlo
from .program import FrameworkTensors, Program
from .source import Framework, framework_source

# Any of these may cancel, however it is lowered.
_SUMS = re.compile("dot|conv_|reduce|cum|fft|scatter|jit|custom|while|scan|cond")


class JaxTensors(FrameworkTensors):
    @staticmethod
    def tensor(values: Array) -> Any:
        return jax.numpy.asarray(values)

    @staticmethod
    def array(tensor: Any) -> Array:
        return np.array(tensor, order="C")

    def _dtype_name(self, dtype: Any) -> str:
        return jax.numpy.dtype(dtype).name


def _traced(program: Program) -> Any:
    def function(*inputs: Any) -> tuple[Any, ...]:
        constants = {name: JaxTensors.tensor(x) for name, x in program.constants.items()}
        return tuple(
            program.call(dict(zip(program.inputs, inputs, strict=True)) | constants).values()
        )

    return jax.jit(function, keep_unused=True).trace(*program.samples.values())


def stablehlo_of(program: Program) -> str:
    return _traced(program).lower().as_text()


def _convert(program: Program) -> bytes:
    return convert_stablehlo(stablehlo_of(program), list(program.inputs), list(program.dtypes))


def _is_one_function(program: Program) -> bool:
    names = [each.primitive.name for each in _traced(program).jaxpr.eqns]
    return len(names) == 1 and len(program.inputs) <= 2 and not _SUMS.search(names[0])


JAX = Framework(
    "JAX",
    JaxTensors,
    _convert,
    in_float64=partial(jax.enable_x64, True),
    is_one_function=_is_one_function,
)
jax_source = partial(framework_source, JAX)
