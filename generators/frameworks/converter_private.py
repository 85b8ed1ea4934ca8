"""Everything that opgrid takes from litert-converter, which has no public API for StableHLO."""

import re
from collections.abc import Sequence

from litert_converter.mlir import ir, passmanager
from litert_converter.mlir._mlir_libs import converter_api_ext as api


def convert_stablehlo(text: str, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    context = ir.Context()
    api.prepare_mlir_context(context)
    with context, ir.Location.unknown():
        module = ir.Module.parse(text)
        names = {"input_names": list(inputs), "output_names": list(outputs)}
        api.set_signature(module.operation, signature_name="serving_default", **names)
        merged = api.merge_modules([module])
        api.run_convert_to_tfl_passes(merged, passmanager.PassManager(), api.ConvertToTFLConfig())
        try:
            return bytes(api.export_flatbuffer_to_bytes(merged.operation))
        except ValueError:  # which does not say why
            if left := sorted(
                set(re.findall(r"\b(?:stable|v)hlo\.(?!func|return|constant)\w+", str(merged)))
            ):
                raise NotImplementedError(f"it has no operator for {', '.join(left)}") from None
            raise
