"""The API of upstream's test generator, on opgrid's pipeline. See docs/guides/switching.md."""

from .converting import mlir_convert
from .data import (
    MAP_TF_TO_NUMPY_TYPE,
    RANDOM_SEED,
    TF_TYPE_INFO,
    create_scalar_data,
    create_tensor_data,
    freeze_graph,
    get_input_shapes_map,
)
from .examples import generate_examples, generate_multi_set_examples, make_zip_of_tests
from .options import ExtraConvertOptions, ExtraTocoOptions, Options
from .registry import get_test_function, register_make_test_function

__all__ = [
    "MAP_TF_TO_NUMPY_TYPE",
    "RANDOM_SEED",
    "TF_TYPE_INFO",
    "ExtraConvertOptions",
    "ExtraTocoOptions",
    "Options",
    "create_scalar_data",
    "create_tensor_data",
    "freeze_graph",
    "generate_examples",
    "generate_multi_set_examples",
    "get_input_shapes_map",
    "get_test_function",
    "make_zip_of_tests",
    "mlir_convert",
    "register_make_test_function",
]
