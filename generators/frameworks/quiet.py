"""Settings that PyTorch and JAX read as they are imported. Import this before them."""

import logging
import os
import warnings

# One thread, so that sums have one order and the workers can be forked.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # or the converter tells of oneDNN as it loads
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TORCH_LOGS", "-all")
os.environ.setdefault("LITERT_TORCH_SHOW_PROGRESS", "0")
# XLA runs each function on a few numbers, so quick compiling matters and quick code not.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

for _library in ("absl", "torchao"):
    logging.getLogger(_library).setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module=r"(torch|torchao|jax|litert_\w+|copyreg|opgrid)(\.|$)")
