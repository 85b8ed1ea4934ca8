"""A folder for a report of a bug of litert-torch: its script converts the exported program."""

import io
import textwrap

import torch

from opgrid.generators.declare.sets import OpSet
from opgrid.generators.frameworks.program import program_of
from opgrid.generators.frameworks.pytorch import Programs, TorchTensors
from opgrid.generators.settings import Settings
from opgrid.search.tester import TestedCase
from .frameworks import framework_repro
from .runtime import Files

_CONVERSION = """
import litert_torch
import torch

# The program is this:
{code}
program = torch.export.load(HERE / "program.pt2")
samples = program.example_inputs[1]
model = litert_torch.convert(program.module(), sample_kwargs=samples).model_content()
"""


def torch_repro(op_set: OpSet, tested: TestedCase, settings: Settings) -> Files:
    program = program_of(op_set, tested.case, settings.seed, TorchTensors)
    module, saved = Programs({"": program}), io.BytesIO()
    exported = torch.export.export(module, (), module.samples())
    torch.export.save(exported, saved)
    lines = (line.partition(";")[0] for line in exported.graph_module.code.strip().splitlines())
    conversion = _CONVERSION.format(code=textwrap.indent("\n".join(lines), "#   "))
    files = framework_repro(op_set, tested, settings, program, conversion)
    return files | {"program.pt2": saved.getvalue()}
