"""Turn upstream's options and parameters into a mode, converter options and calibration data."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Feed
from opgrid.generators.converter.convert import configure
from opgrid.generators.converter.flags import flag_options
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.converter.tf_private import (
    DYNAMIC_UPDATE_SLICE,
    LOW_BIT,
    SINGLE_BATCH_RANK_REDUCTION,
    QuickConverter,
)
from opgrid.suite.modes import Mode
from .options import ExtraConvertOptions, Options, flags_of

InputTensors = Sequence[tuple[str, Any, Any]]  # name, shape and type
_SAMPLES = 100


def mode_of(options: Options, params: Mapping[str, Any]) -> Mode:
    if not params.get("fully_quantize"):
        return Mode.DYNAMIC if params.get("dynamic_range_quantize") else Mode.FLOAT
    if params.get("quant_16x8"):
        return Mode.INT16X8
    return Mode.UINT8_IO if options.make_edgetpu_tests else Mode.INT8


def converter_options(options: Options, extra: ExtraConvertOptions, mode: Mode) -> dict[str, Any]:
    chosen = flag_options(flags_of(options), mode)
    if mode.is_integer:
        chosen["experimental_new_quantizer"] = bool(options.mlir_quantizer)
    if mode in (Mode.INT8, Mode.INT16X8):
        chosen["inference_input_type"] = extra.inference_input_type or tf.float32
        chosen["inference_output_type"] = extra.inference_output_type or tf.float32
    switches: list[tuple[bool, Mapping[str, Any]]] = [
        (extra.allow_custom_ops, {"allow_custom_ops": True}),
        (options.unfold_batchmatmul, {"unfold_batchmatmul": True}),
        (options.enable_dynamic_update_slice, DYNAMIC_UPDATE_SLICE),
        (options.experimental_low_bit_qat, LOW_BIT),
        (options.experimental_unsafe_single_batch_rank_reduction, SINGLE_BATCH_RANK_REDUCTION),
    ]
    return chosen | {name: value for on, each in switches if on for name, value in each.items()}


class Samples:
    """Uniform calibration data, drawn lazily because a whole batch's would be large."""

    def __init__(self, inputs: InputTensors, params: Mapping[str, Any]) -> None:
        self._inputs, self._state = inputs, np.random.get_state()
        self._range = params.get("input_range", (-1, 1))

    def __iter__(self) -> Iterator[Feed]:
        random = np.random.RandomState()
        random.set_state(self._state)
        shapes = [
            (name, [1 if size is None else size for size in shape.as_list()], dtype.as_numpy_dtype)
            for name, shape, dtype in self._inputs
        ]
        low, high = self._range
        for _ in range(_SAMPLES):
            yield {name: random.uniform(low, high, s).astype(dtype) for name, s, dtype in shapes}


def mlir_convert(
    options: Options,
    saved_model_dir: str,
    input_tensors: InputTensors,
    output_tensors: Sequence[str],
    **kwargs: Any,
) -> tuple[bytes | None, str]:
    """Convert as the default `options.tflite_convert_function`. Return (model or None, log)."""
    params = kwargs.get("test_params", {})
    extra = kwargs.get("extra_convert_options") or kwargs.get("extra_toco_options")
    mode = mode_of(options, params)
    chosen = converter_options(options, extra or ExtraConvertOptions(), mode)
    converter = QuickConverter(Path(saved_model_dir))
    configure(converter, mode, Samples(input_tensors, params), chosen)
    try:
        return converter.convert(), ""
    except Exception as error:
        return None, str(error)
