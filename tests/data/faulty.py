"""Back ends with planted faults, as a user would write them."""

import os
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import opgrid


def right(model, inputs):
    return Interpreter(model_content=model).get_signature_runner()(**inputs)


def one_element_off(model, inputs):
    outputs = right(model, inputs)
    outputs["y"].flat[20] += 1
    return outputs


def half_precision(model, inputs):
    with np.errstate(over="ignore"):
        return right(model, {k: v.astype("f2").astype(v.dtype) for k, v in inputs.items()})


def exact_softplus(model, inputs):
    return {"y": np.logaddexp(0, inputs["x"].astype(float)).astype("f4")}


def refuses(model, inputs):
    raise opgrid.Unsupported("not today")


def by_input(model, inputs):
    """For the abs set: floats behave as $FLOATS says, and integers are right."""
    x, fate = inputs["x"], os.environ["FLOATS"]
    if x.dtype != np.float32 or fate == "right":
        return {"y": np.abs(x)}
    if fate == "abort":
        os.write(2, b"last words")
        os.abort()
    if fate == "hang":
        Path(os.environ.get("PID_FILE", os.devnull)).write_text(str(os.getpid()))
        time.sleep(1000)
    if fate == "raise":
        raise ValueError("<bad> & \x01")
    if fate == "refuse":
        raise opgrid.Unsupported
    return {
        "wrong": {"y": x},
        "drops_nan": {"y": np.nan_to_num(abs(x))},
        "extra": {"y": abs(x), "z": x},
        "32_ulp": {"y": abs(x) * np.float32(1 + 2**-18)},
        "64_ulp": {"y": abs(x) * np.float32(1 + 2**-17)},
        "flat": {"y": abs(x)[None]},
        "misnamed": {"z": x},
        "bare": x,
        "double": {"y": abs(x).astype("f8")},
    }[fate]


def zeros(model, inputs):
    return {name: np.zeros_like(value) for name, value in right(model, inputs).items()}


def finite_inputs(model, inputs):
    return right(model, {name: np.nan_to_num(value, posinf=1) for name, value in inputs.items()})


class Whole:
    """A back end that keeps its sessions, and so can run cases with state."""

    def __init__(self, options):
        self.versions, self.settings = {"whole": "1.0"}, options

    def load(self, model):
        runner = Interpreter(model_content=model).get_signature_runner()
        return type("Session", (), {"invoke": lambda self, inputs: runner(**inputs)})()
