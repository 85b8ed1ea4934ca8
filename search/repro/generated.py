"""What the scripts for a converter's bugs share: how they run the new model, and on what."""

from collections.abc import Sequence

import numpy as np

from opgrid.base.versions import tool_versions
from opgrid.flatmodel.arrays import Array, Feed
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.scales import BADLY_SCALED, loss_allowed
from opgrid.generators.settings import Settings
from opgrid.generators.source import Draft, Task
from opgrid.runners.backends.litert import SIGNATURE_RUNNER
from opgrid.search.tester import TestedCase
from opgrid.suite.outcomes import Stage
from .runtime import DATA, SCRIPT, Files, generator_data, npz, script

_INTERPRETER = """

from ai_edge_litert import interpreter as lite

interpreter = lite.Interpreter(
    model_content=model, experimental_op_resolver_type=lite.OpResolverType.{kernels}
)
interpreter.allocate_tensors()"""
_IN_REAL_VALUES = """

def run(inputs, invoke=run):
    # The scales are what is in question, so the data holds real values.
    stored = {}
    for name, port in signature.get_input_details().items():
        scale, zero_point = port["quantization"]
        stored[name] = inputs[name]
        if scale:
            limits = np.iinfo(port["dtype"])
            steps = np.rint(inputs[name] / scale) + zero_point
            stored[name] = np.clip(steps, limits.min, limits.max)
    outputs = invoke(stored)
    for name, port in signature.get_output_details().items():
        scale, zero_point = port["quantization"]
        real = (outputs[name].astype(float) - zero_point) * (scale or 1)
        outputs[name] = real.astype("float32")
    return outputs
"""


def converting_script(op_set: OpSet, tested: TestedCase, settings: Settings, source: str) -> Files:
    """Return a script and its data. `source` converts the graph, and calls the result `model`."""
    info, origin = tested.packed.info, op_set.origin_of(tested.case)

    def draft() -> Draft | None:
        (attempt,) = origin.load("drafts")([Task(op_set, [tested.case])], settings)
        return attempt.draft if isinstance(attempt.draft, Draft) else None

    files = Files()
    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if info.optimized else "BUILTIN_REF"
    runner = source.rstrip() + _INTERPRETER.format(kernels=kernels) + SIGNATURE_RUNNER
    if BADLY_SCALED in info.message and (made := draft()):
        files[DATA], runner = _unsnapped_data(made), runner + _IN_REAL_VALUES
    elif info.shipped or info.stage is Stage.REFERENCE:
        files[DATA] = generator_data(tested.packed, lambda: getattr(draft(), "inputs", []))
    versions = tool_versions(*origin.libraries, "ai-edge-litert")
    seen = f"{info.outcome}: {info.message}"
    return files | {SCRIPT: script(info.id, seen, versions, runner, DATA in files)}


def calibration_file(samples: Sequence[Feed]) -> bytes:
    return npz({f"{i}|input|{k}": x for i, sample in enumerate(samples) for k, x in sample.items()})


def _unsnapped_data(draft: Draft) -> bytes:
    assert draft.opinion and draft.opinion.unsnapped
    unsnapped, arrays = draft.opinion.unsnapped, dict[str, Array]()
    steps = zip(unsnapped.inputs, unsnapped.outputs, loss_allowed(draft), strict=True)
    for number, (inputs, outputs, allowed) in enumerate(steps):
        arrays |= {f"{number}|input|{name}": inputs[name] for name in draft.model.inputs}
        for name, room in allowed.items():
            arrays[f"{number}|wanted|{name}"] = outputs[name].astype(np.float32)
            arrays[f"{number}|dtype|{name}"] = np.array("float32")
            arrays[f"{number}|allowed|{name}"] = room
    return npz(arrays)
