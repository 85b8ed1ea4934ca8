"""Run the converter with each mode's quantization options, on many cases at once."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opgrid.base.workers import in_worker
from opgrid.flatmodel.arrays import Feed
from opgrid.generators.failure import CaseFailure, Converted, in_stage
from opgrid.generators.parts import as_if_cut
from opgrid.generators.stages import for_each
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome, Stage
from .export import write_saved_model
from .graph import BuiltGraph
from .merging import (
    Parts,
    can_share,
    in_input_order,
    kind_of,
    merge,
    merge_samples,
    named_in,
    without_stray_data,
)
from .tf_import import tf
from .tf_private import QuickConverter, StagedConverter, version_stamper

# The converter's ways of saying that an op or a type has no TFLite kernel. Every op takes float32,
# and a quantized type is the converter's own choice: with those it rejects what it made itself.
_UNSUPPORTED = re.compile(
    r"'[\w.]+' op is neither a custom op nor a flex op"
    r"|Quantization (to 16x8-bit )?not yet supported for op: '\w+'"
    r"|'tfl\.\w+' op (operand|result) #\d+ must be [^\n]*, but got "
    r"(?![^\n]*(!quant\.|[<x]f32>))[^\n]*"
)
# A batch that takes longer is split, so that one hang does not cost the timeout at each halving.
_BATCH_SECONDS = 15


@dataclass(frozen=True, eq=False)
class Request:
    """One graph to convert."""

    built: BuiltGraph
    mode: Mode
    calibration: Iterable[Feed]
    export: Callable[[Path], None]  # writes its SavedModel to this folder
    position: int  # of its first case, in the worker's batch
    own_converter: Callable[[Path], bytes] | None = None
    may_fail: bool = False  # so it would spoil a batch

    def configure(self, converter: Any) -> None:
        configure(converter, self.mode, self.calibration, self.built.converter_options)


def convert(requests: Sequence[Request], together: bool = True) -> list[Converted]:
    """Return a flatbuffer, or the reason why there is none, for each request.

    Any failure in a batch splits it, so a reason always comes from a graph converted alone.
    """
    done: dict[Request, bytes] = {}
    if together and version_stamper():
        groups = defaultdict(list)
        for request in requests:
            if can_share(request.built, request.mode) and not (
                request.own_converter or request.may_fail
            ):
                groups[request.mode, kind_of(request.built)].append(request)
        for group in groups.values():
            done |= _convert_together(group)
    return [done.get(r) or _convert_alone(r, QuickConverter) for r in requests]


def convert_publicly(request: Request) -> Converted:
    """Convert one graph by TensorFlow's public API. An audit compares `convert` with this."""
    return _convert_alone(request, lambda path: tf.lite.TFLiteConverter.from_saved_model(str(path)))


def _convert_together(requests: Sequence[Request]) -> dict[Request, bytes]:
    """Convert a batch, splitting it on failure. Requests left out must be converted alone."""
    if len(requests) < 2:
        return {}
    in_worker.begin(None, at_most=_BATCH_SECONDS)
    try:
        with in_stage(Stage.CONVERTER):
            return _convert_batch(requests)
    except CaseFailure as failure:
        blamed = named_in(str(failure.__cause__))
    innocent = [request for i, request in enumerate(requests) if i not in blamed]
    if len(innocent) < len(requests):
        return _convert_together(innocent)
    middle = len(requests) // 2
    return _convert_together(requests[:middle]) | _convert_together(requests[middle:])


def _convert_batch(requests: Sequence[Request]) -> dict[Request, bytes]:
    """Lower the graphs as one, and cut the model into its parts. Some may be left out."""
    merged, mode = merge([request.built for request in requests]), requests[0].mode
    with _saved_model_folder() as folder:
        write_saved_model(merged.definition, merged.ports, folder)
        converter = StagedConverter(folder)
        requests[0].configure(converter)
        # With custom ops allowed, an op that has no builtin spoils only its own part. The
        # calibrator could not run such a model.
        drop_custom_ops = not mode.is_integer and not converter.allow_custom_ops
        converter.allow_custom_ops |= drop_custom_ops
        lowered = converter.lower()
    if mode.is_integer:
        return _quantize_batch(requests, converter, lowered)
    parts = Parts(lowered, len(requests))
    return {
        request: parts.model(number)
        for number, request in enumerate(requests)
        if not (drop_custom_ops and parts.has_custom_op(number))
    }


def _quantize_batch(
    requests: Sequence[Request], converter: StagedConverter, lowered: bytes
) -> dict[Request, bytes]:
    """Quantize the parts as one model, except those whose scales would leak into each other."""
    parts = Parts(lowered, len(requests))
    usable = [number for number in range(len(requests)) if not parts.has_contested_scale(number)]
    # The old quantizer, which 16x8 uses, gives one case's scale to another's equal bias.
    is_old = requests[0].mode.activations == "int16" or not converter.experimental_new_quantizer
    leaking = set(usable if is_old else parts.entangled())

    done = {}
    if together := [number for number in usable if number not in leaking]:
        samples = merge_samples([request.calibration for request in requests])
        whole = converter.finish(lowered, in_input_order(lowered, samples))
        quantized = Parts(whole, len(requests))
        done = {requests[number]: quantized.model(number) for number in together}
    apart = {
        requests[number]: parts.model(number)
        for number in usable
        if number in leaking and not parts.reuses_a_constant(number)
    }
    return done | _quantize_apart(apart, converter)


def _quantize_apart(
    lowered: Mapping[Request, bytes], converter: StagedConverter
) -> dict[Request, bytes]:
    """Quantize each lowered model by itself. One that fails is left out."""

    def samples_of(request: Request) -> tuple[bytes, Any]:
        with in_stage(Stage.CONVERTER):
            return lowered[request], in_input_order(lowered[request], request.calibration)

    def quantize(model_and_samples: tuple[bytes, Any]) -> bytes:
        with in_stage(Stage.CONVERTER):
            return converter.finish(*model_and_samples)

    def tidy(model: bytes) -> bytes:
        with in_stage(Stage.CONVERTER):
            return as_if_cut(model)

    sampled = for_each(samples_of, {request.position: request for request in lowered})
    models = for_each(tidy, for_each(quantize, sampled))
    pairs = zip(lowered, models.values(), strict=True)
    return {request: model for request, model in pairs if isinstance(model, bytes)}


def _convert_alone(request: Request, new_converter: Callable[[Path], Any]) -> Converted:
    built = request.built
    in_worker.begin(request.position)
    try:
        with _saved_model_folder() as folder:
            with in_stage(Stage.EXPORT):
                request.export(folder)
            with _blaming_the_converter(built.converter_options):
                if request.own_converter:
                    return request.own_converter(folder)
                # Outside any graph or session: there, it would fall back to the V1 converter.
                converter = new_converter(folder)
                request.configure(converter)
                flatbuffer = converter.convert()
    except CaseFailure as failure:
        return failure
    return (
        as_if_cut(flatbuffer) if can_share(built, request.mode) else without_stray_data(flatbuffer)
    )


@contextmanager
def _saved_model_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "saved_model"


@contextmanager
def _blaming_the_converter(options: Mapping[str, Any]) -> Iterator[None]:
    try:
        with in_stage(Stage.CONVERTER):
            yield
    except CaseFailure as failure:
        cause = failure.__cause__
        if failure.outcome is not Outcome.CONVERTER_ERROR or cause is None:
            raise
        # The converter's Python checks its options, and its native part raises other errors.
        if options and isinstance(cause, ValueError | TypeError | AttributeError):
            text = f"the converter rejects the options {', '.join(options)}: {cause}"
            raise CaseFailure(Stage.OPTIONS, text) from cause
        raise conversion_failure(str(cause) or type(cause).__name__) from cause


def configure(
    converter: Any, mode: Mode, calibration: Iterable[Feed], options: Mapping[str, Any]
) -> None:
    ops = tf.lite.OpsSet
    converter.exclude_conversion_metadata = True  # slow to write, and no runtime reads it
    if mode is not Mode.FLOAT:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode.weights == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode.is_integer:
        converter.representative_dataset = lambda: iter(calibration)
        converter.target_spec.supported_ops = [
            ops.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
            if mode.activations == "int16"
            else ops.TFLITE_BUILTINS_INT8
        ]
    if mode.ports != "float32":
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(mode.ports)
    for name, value in options.items():
        owner = converter.target_spec if hasattr(converter.target_spec, name) else converter
        if not hasattr(owner, name):
            raise CaseFailure(Stage.OPTIONS, f"the converter has no option {name!r}")
        setattr(owner, name, value)


def conversion_failure(text: str) -> CaseFailure:
    if unsupported := _UNSUPPORTED.search(text):
        return CaseFailure(Stage.CONVERTER, unsupported[0], text, Outcome.UNCONVERTIBLE)
    diagnostic = re.search(r"error: (?:loc\(.*?\): )?(.+)", text)
    message = re.sub(r"must be .{80,}, but got", "cannot be", diagnostic[1]) if diagnostic else text
    return CaseFailure(Stage.CONVERTER, message, text)
