"""Everything that opgrid takes from outside TensorFlow's public API."""

import ctypes
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.signature import SIGNATURE
from .tf_import import tf

# isort: split
from google.protobuf.text_format import Merge as parse_text_proto
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.lite.python import convert, lite
from tensorflow.python import pywrap_tfe
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.eager import context
from tensorflow.python.framework import c_api_util, op_def_registry, ops

__all__ = ["SavedModel", "gen_xla_ops", "parse_text_proto"]  # beside what is defined here

Dataset = Callable[[], Iterator[list[Array]]]  # calibration samples, in the inputs' order

# Converter options, for `Tensors.configure`.
PER_TENSOR = {
    "_experimental_disable_per_channel": True,
    "_experimental_disable_per_channel_quantization_for_dense_layers": True,
}
LOW_BIT = {"_experimental_low_bit_qat": True}  # keeps a fake quantization's number of bits
DYNAMIC_UPDATE_SLICE = {"_experimental_enable_dynamic_update_slice": True}
SINGLE_BATCH_RANK_REDUCTION = {"_experimental_unsafe_single_batch_rank_reduction": True}
TF_QUANTIZATION_MODE = "_experimental_tf_quantization_mode"
INT32_BIAS = {"_experimental_full_integer_quantization_bias_type": tf.int32}  # 16x8 has int64

# A symbol's name says nothing of what it does to its buffer, so only tested releases are trusted.
TESTED_VERSIONS = SpecifierSet(">=2.22,<2.23")
_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
_MOST_RESULTS = 64  # of one kernel
_STAMPERS = (
    "_ZN6tflite15UpdateOpVersionEPh",
    "_ZN6tflite35UpdateMinimumRuntimeVersionForModelEPh",
)


@functools.cache
def is_stateful(op: str) -> bool:
    definition = op_def_registry.get(op)
    return definition is None or definition.is_stateful


def add_node(graph: Any, op: str, name: str, operands: list[Any], **attributes: Any) -> Any:
    """Return the new node's output. An op's Python wrappers take longer than making its node."""
    return graph._create_op_internal(op, operands, name=name, attrs=attributes).outputs[0]


@functools.cache
def version_stamper() -> Callable[[bytes], bytes] | None:
    """Return the converter's function that sets operator and runtime versions, or None."""
    try:
        if not TESTED_VERSIONS.contains(Version(tf.__version__), prereleases=False):
            return None
        (path,) = Path(tf.sysconfig.get_lib()).glob("libtensorflow_cc.so*")
        functions = [getattr(ctypes.CDLL(str(path)), name) for name in _STAMPERS]
    except (ValueError, OSError, AttributeError):
        return None

    def stamp(flatbuffer: bytes) -> bytes:
        memory = ctypes.create_string_buffer(flatbuffer, len(flatbuffer))
        for function in functions:
            function(memory)
        return memory.raw

    return stamp


def quantize_calibrated(
    flatbuffer: bytes, float_layers: Sequence[str], wide: bool, per_channel: bool, integer: bool
) -> bytes:
    """Quantize a model whose tensors hold their ranges. `integer` is about its ports."""
    integers = tf.int16 if wide else tf.int8
    return convert.mlir_quantize(
        flatbuffer,
        disable_per_channel=not per_channel,
        disable_per_channel_for_dense_layers=not per_channel,
        inference_type=convert.convert_inference_tf_type_to_tflite_type(integers),
        input_data_type=integers if integer else tf.float32,
        output_data_type=integers if integer else tf.float32,
        denylisted_nodes=list(float_layers) or None,
    )


class QuickConverter(lite.TFLiteSavedModelConverterV2):  # type: ignore[misc]
    """The converter of `from_saved_model`, without its metrics and two loads of the model."""

    def __init__(self, folder: Path, tags: Any = None, signature: str = SIGNATURE) -> None:
        super().__init__(str(folder), tags or {tf.saved_model.SERVING}, [signature])

    def convert(self) -> bytes:
        saved = SavedModel.FromString(Path(self.saved_model_dir, "saved_model.pb").read_bytes())
        return self._convert_from_saved_model(saved.meta_graphs[0].graph_def)

    def _save_conversion_params_metric(self, *_: Any) -> None:
        pass


class StagedConverter(QuickConverter):
    """`convert` in its two stages. Equal buffers are not merged."""

    def lower(self) -> bytes:
        """Convert, and return the flatbuffer before calibration."""
        return self.convert()

    def finish(self, flatbuffer: bytes, samples: Dataset) -> bytes:
        """Calibrate and quantize, as the options ask, what `lower` gave or a part of it."""
        self.representative_dataset = samples
        self._experimental_use_buffer_offset = True  # by now, it only skips the merging of buffers
        return bytes(super()._optimize_tflite_model(flatbuffer, *self._second_stage))

    def _optimize_tflite_model(self, model: bytes, mode: Any, debug: Any, quant_io: bool) -> bytes:
        self._second_stage = mode, debug, quant_io
        return model


class BareSession:
    """A session on a GraphDef that makes no Python object for its operations."""

    def __init__(self, definition: Any, config: Any) -> None:
        self._graph = tf.Graph()
        options = c_api_util.ScopedTFImportGraphDefOptions()
        with (
            self._graph._c_graph.get() as c_graph,
            c_api_util.tf_buffer(definition.SerializeToString()) as serialized,
        ):
            c_api.TF_DeleteImportGraphDefResults(
                c_api.TF_GraphImportGraphDefWithResults(c_graph, serialized, options.options)
            )
            settings = c_api.TF_NewSessionOptions(target=b"", config=config)
            try:
                self._session = c_api.TF_NewSession(c_graph, settings)
            finally:
                c_api.TF_DeleteSessionOptions(settings)
        self._operations = {c_api.TF_OperationName(op): op for op in self._graph.new_operations()}

    def run(
        self, fetches: Sequence[str], feed: Mapping[str, Array], targets: Sequence[str] = ()
    ) -> list[Array]:
        """Each fed array must have exactly its tensor's type."""
        fed = {self._tensor(name): value for name, value in feed.items()}
        wanted = list(map(self._tensor, fetches))
        operations = [self._operations[name] for name in targets]
        return c_api.TF_SessionRun_wrapper(self._session, None, fed, wanted, operations, None)

    def close(self) -> None:
        c_api.TF_DeleteSession(self._session)

    def _tensor(self, name: str) -> Any:
        operation, _, index = name.partition(":")
        return c_api_util.tf_output(self._operations[operation], int(index))


class BareKernels:
    """Calls TensorFlow's CPU kernels. Eager execution would first wrap each one in a function."""

    def __init__(self, config: Any) -> None:
        context.ensure_initialized()  # tensors are made in TensorFlow's own context
        options = pywrap_tfe.TFE_NewContextOptions()
        try:
            pywrap_tfe.TFE_ContextOptionsSetConfig(options, config.SerializeToString())
            pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction(options, False)
            self._context = pywrap_tfe.TFE_NewContext(options)
        finally:
            pywrap_tfe.TFE_DeleteContextOptions(options)

    def tensor(self, value: Array, dtype: int) -> Any:
        return ops.EagerTensor(value, _CPU, dtype)

    def call(self, op: str, operands: list[Any], attributes: tuple[Any, ...]) -> list[Any]:
        """`attributes` has each name, and then its value."""
        results = pywrap_tfe.TFE_Py_Execute(
            self._context, _CPU, op, operands, attributes, _MOST_RESULTS
        )
        return list(results)

    def forget(self) -> None:
        """Free the kernels, of which one is kept for each op and attributes."""
        pywrap_tfe.TFE_ContextClearCaches(self._context)
