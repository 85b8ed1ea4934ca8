"""TensorFlow, imported quietly and with its numerics pinned. Import it from here first."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# oneDNN changes low bits and the accepted layouts, and a GPU changes more.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# All sessions share the threads that the first one asks for. With one, sums have one order.
os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# XLA runs each StableHLO op once, on a few numbers, so quick compiling matters and quick code not.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters",
)


@contextmanager
def quietly() -> Iterator[None]:
    """Native code logs to file descriptor 2, where no setting reaches it."""
    stderr, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(null)


# TensorFlow would import Keras, which takes seconds. `tf.keras` still loads it on first use.
_hidden = [name for name in ("keras.src.optimizers",) if name not in sys.modules]
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
_collecting = gc.isenabled()
gc.disable()  # it would search all that is imported, again and again
try:
    with quietly():
        import tensorflow as tf
finally:
    gc.freeze()
    if _collecting:
        gc.enable()
    for _name in _hidden:
        del sys.modules[_name]

logging.getLogger("tensorflow").setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module=r"tensorflow\.")

tf.debugging.disable_traceback_filtering()  # it wraps every op, and we shorten errors ourselves

__all__ = ["quietly", "tf"]
