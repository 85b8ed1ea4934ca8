"""Quantize a float model with ai-edge-quantizer's recipes."""

import threading
from collections.abc import Sequence

from ai_edge_quantizer import Quantizer, recipe
from tqdm import tqdm

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import SIGNATURE
from opgrid.suite.modes import Mode

# Otherwise its progress bars make a semaphore in each worker, which is left behind.
tqdm.set_lock(threading.RLock())

RECIPES = {
    Mode.DYNAMIC: "dynamic_wi8_afp32",
    Mode.INT4: "dynamic_wi4b32_afp32",
    Mode.INT8: "static_wi8_ai8",
    Mode.INT8_IO: "static_wi8_ai8",
    Mode.INT16X8: "static_wi8_ai16",
}


def ports_left_in_float(mode: Mode) -> tuple[str, ...]:
    return ("INPUT", "OUTPUT") if mode.is_integer and mode.ports == "float32" else ()


def quantized(flatbuffer: bytes, mode: Mode, calibration: Sequence[Feed]) -> bytes:
    quantizer = Quantizer(bytearray(flatbuffer), getattr(recipe, RECIPES[mode])())
    for port in ports_left_in_float(mode):
        quantizer.update_quantization_recipe(".*", port, algorithm_key="no_quantize")
    ranges = (
        quantizer.calibrate({SIGNATURE: calibration}, num_threads=1) if mode.is_integer else None
    )
    result = quantizer.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
    return bytes(result.quantized_model)
