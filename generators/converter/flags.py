"""What the flags that hold for a whole run do to each conversion."""

import datetime
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from opgrid.generators.settings import Flags
from opgrid.suite.modes import Mode
from .tf_import import tf
from .tf_private import TF_QUANTIZATION_MODE

_HORIZON = datetime.timedelta(days=30)


def flag_options(flags: Flags, mode: Mode) -> dict[str, Any]:
    """Return the converter options that the flags imply. A case's own override them."""
    options: dict[str, Any] = {}
    if flags.flex and not mode.is_integer:
        options["supported_ops"] = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    if flags.custom_ops:
        options["allow_custom_ops"] = True
    if flags.quantizer == "old" and mode.is_integer:
        options["experimental_new_quantizer"] = False
    if flags.tf_ptq:
        options[TF_QUANTIZATION_MODE] = flags.tf_ptq
    return options


def horizon(flags: Flags) -> AbstractContextManager[Any]:
    """Return a context in which, under the flag, TensorFlow builds ops as it will in a month."""
    if not flags.forward_compat:
        return nullcontext()
    return tf.compat.forward_compatibility_horizon(
        *(datetime.date.today() + _HORIZON).timetuple()[:3]
    )
