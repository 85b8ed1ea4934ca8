"""A folder for a report of a bug of litert-converter: its script converts what JAX lowered."""

import inspect

from opgrid.generators.declare.sets import OpSet
from opgrid.generators.frameworks import converter_private
from opgrid.generators.frameworks.jax import JaxTensors, stablehlo_of
from opgrid.generators.frameworks.program import program_of
from opgrid.generators.settings import Settings
from opgrid.search.tester import TestedCase
from .frameworks import framework_repro
from .runtime import Files

_CONVERSION = """
{converter}

model = convert_stablehlo((HERE / "program.mlir").read_text(), {inputs}, {outputs})
"""


def jax_repro(op_set: OpSet, tested: TestedCase, settings: Settings) -> Files:
    program = program_of(op_set, tested.case, settings.seed, JaxTensors)
    converter = inspect.getsource(converter_private).partition("\n\n")[2]  # less its docstring
    conversion = _CONVERSION.format(
        converter=converter, inputs=list(program.inputs), outputs=list(program.dtypes)
    )
    files = framework_repro(op_set, tested, settings, program, conversion)
    return files | {"program.mlir": stablehlo_of(program).encode()}
