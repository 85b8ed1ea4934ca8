"""The pipeline serves any source of drafts."""

import subprocess
import sys

HAND_MADE = """
import sys
sys.modules["tensorflow"] = None

import numpy as np
from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.writer import TensorSpec, write_operator
from opgrid.generators.pipeline import finish
from opgrid.generators.source import Draft
from opgrid.suite.cases import Record
from opgrid.suite.outcomes import Outcome

x, y = (TensorSpec(name, "float32", (3,)) for name in "xy")
model = write_operator("ABS", 1, [x], [y], "", {})
draft = Draft(model, read_model(model), [{"x": np.float32([-1, 0, 2.5])}])
case = finish(Record("mine/float/random/", Outcome.OK), draft).packed.unpacked()
print(case.record.outcome, case.model == model, case.invocations[0].outputs["y"].value.tolist())
"""


def test_a_hand_made_draft_becomes_a_case_without_tensorflow():
    result = subprocess.run([sys.executable, "-c", HAND_MADE], capture_output=True, text=True)
    assert result.stdout == "ok True [1.0, 0.0, 2.5]\n", result.stderr
