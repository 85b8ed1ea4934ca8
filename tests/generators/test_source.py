"""The pipeline serves any source of drafts."""

import subprocess
import sys

from one_operator import absolute

HAND_MADE = """
import sys
sys.modules["tensorflow"] = None

import numpy as np
from opgrid.flatmodel.model import read_model
from opgrid.generators.pipeline import finish
from opgrid.generators.source import Draft
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome

model = sys.stdin.buffer.read()
draft = Draft(model, read_model(model), [{"x": np.float32([-1, 0, 2.5])}])
case = finish(CaseInfo("mine/float/random/", Outcome.OK), draft).packed.unpacked()
print(case.info.outcome, case.model == model, case.invocations[0].outputs["y"].value.tolist())
"""


def test_a_hand_made_draft_becomes_a_case_without_tensorflow():
    command = [sys.executable, "-c", HAND_MADE]
    result = subprocess.run(command, input=absolute((3,)), capture_output=True)
    assert result.stdout == b"ok True [1.0, 0.0, 2.5]\n", result.stderr
