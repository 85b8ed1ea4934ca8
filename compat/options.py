"""Upstream's two bags of options. Op files change them and add attributes, so they are mutable."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opgrid.generators.settings import Flags

# The labels for which upstream's command accepts a converter error.
_ACCEPTED_BY_UPSTREAM = {
    r"(div|relu|squared_difference).*dtype=tf\.int64": "no-int64-kernel",
    r"(concat|space_to_depth).*type=tf\.uint8": "no-plain-uint8-kernel",
    r"resize_bilinear.*dtype=tf\.int32": "no-int32-kernel",
    r"(l2norm|prelu).*fully_quantize=True": "not-quantizable",
    r"unidirectional_sequence_(rnn|lstm).*is_dynamic_rnn=True": "dynamic-rnn-is-not-fused",
}


@dataclass
class ExtraConvertOptions:
    allow_custom_ops: bool = False
    inference_input_type: Any = None
    inference_output_type: Any = None
    # Only the first converter read these three.
    drop_control_dependency: bool = False
    rnn_states: Any = None
    split_tflite_lstm_inputs: Any = None


ExtraTocoOptions = ExtraConvertOptions


@dataclass
class Options:
    output_path: Any = None
    zip_to_output: Any = None
    known_bugs: dict[str, str] = field(default_factory=dict)
    known_bugs_are_errors: bool = False
    ignore_converter_errors: bool = False
    no_tests_limit: bool = False
    save_graphdefs: bool = False
    no_conversion_report: bool = False
    run_with_flex: bool = False
    make_edgetpu_tests: bool = False
    make_tf_ptq_tests: bool = False
    hlo_aware_conversion: bool = True
    make_forward_compat_test: bool = False
    mlir_quantizer: bool = False
    skip_high_dimension_inputs: bool = False
    tflite_convert_function: Callable[..., Any] | None = None
    expected_ops_in_converted_model: list[str] = field(default_factory=list)
    enable_dynamic_update_slice: bool = False
    unfold_batchmatmul: bool = False
    experimental_low_bit_qat: bool = False
    experimental_unsafe_single_batch_rank_reduction: bool = False
    multi_gen_state: Any = None
    # Older files read these.
    use_experimental_converter: bool = True
    disable_batchmatmul_unfold: bool = False


def flags_of(options: Options) -> Flags:
    ptq = "DEFAULT" if options.hlo_aware_conversion else "LEGACY_INTEGER"
    return Flags(
        flex=options.run_with_flex,
        forward_compat=options.make_forward_compat_test,
        quantizer="new" if options.mlir_quantizer else "",
        edgetpu=options.make_edgetpu_tests,
        tf_ptq=ptq if options.make_tf_ptq_tests else "",
        skip_high_dimensions=options.skip_high_dimension_inputs,
        accepted_labels=tuple((key, str(bug)) for key, bug in options.known_bugs.items()),
    )


def options_of(flags: Flags, set_name: str) -> Options:
    """Build the options that an upstream set's function receives."""
    return Options(
        output_path="",
        zip_to_output=f"{set_name}.zip",
        known_bugs=_ACCEPTED_BY_UPSTREAM | dict(flags.accepted_labels),
        run_with_flex=flags.flex,
        make_edgetpu_tests=flags.edgetpu,
        make_tf_ptq_tests=bool(flags.tf_ptq),
        hlo_aware_conversion=flags.tf_ptq != "LEGACY_INTEGER",
        make_forward_compat_test=flags.forward_compat,
        mlir_quantizer=flags.quantizer == "new",
        skip_high_dimension_inputs=flags.skip_high_dimensions,
    )
