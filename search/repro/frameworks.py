"""What the reports of bugs in converting PyTorch and JAX share."""

from opgrid.generators.declare.sets import OpSet
from opgrid.generators.frameworks.program import Program
from opgrid.generators.frameworks.quantizing import RECIPES, ports_left_in_float
from opgrid.generators.frameworks.source import calibration_of
from opgrid.generators.settings import Settings
from opgrid.search.tester import TestedCase
from .generated import calibration_file, converting_script
from .runtime import Files


def framework_repro(
    op_set: OpSet, tested: TestedCase, settings: Settings, program: Program, conversion: str
) -> Files:
    """`conversion` is the source that makes the float model, as `model`."""
    mode, files, lines = tested.case.id.mode, Files(), [conversion]
    if mode in RECIPES:
        lines += ["from ai_edge_quantizer import Quantizer, recipe", ""]
        lines.append(f"quantizer = Quantizer(bytearray(model), recipe.{RECIPES[mode]}())")
        lines += [
            f'quantizer.update_quantization_recipe(".*", "{port}", algorithm_key="no_quantize")'
            for port in ports_left_in_float(mode)
        ]
        if mode.is_integer:
            samples = calibration_of(program, tested.case, settings.seed)
            files["calibration.npz"] = calibration_file(samples)
            lines.append('samples = [each["input"] for each in load("calibration.npz")]')
            lines.append('ranges = quantizer.calibrate({"serving_default": samples})')
        lines.append(
            f"model = bytes(quantizer.quantize({'ranges' * mode.is_integer}).quantized_model)"
        )
    return files | converting_script(op_set, tested, settings, "\n".join(lines))
