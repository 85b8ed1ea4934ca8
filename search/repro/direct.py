"""A folder for a report of a bug in the reference kernels, on a model that was written directly."""

from opgrid.base.versions import tool_versions
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.direct.source import direct_source
from opgrid.generators.settings import Settings
from opgrid.generators.source import Draft, Task
from opgrid.runners.backends.interface import BackendInfo, BackendSpec
from opgrid.runners.backends.litert import REFERENCE
from opgrid.search.tester import TestedCase
from .runtime import DATA, MODEL, SCRIPT, Files, generator_data, runner_of, script


def direct_repro(op_set: OpSet, tested: TestedCase, settings: Settings) -> Files:
    (attempt,) = direct_source([Task(op_set, [tested.case])], settings)
    info, draft = tested.packed.info, attempt.draft
    assert isinstance(draft, Draft)
    versions = tool_versions("ai-edge-litert")
    kernels = {"kernels": "builtin" if info.optimized else "reference", "threads": "1"}
    backend = BackendInfo(REFERENCE, versions, kernels)
    runner = runner_of(BackendSpec(REFERENCE), backend, draft.flatbuffer)
    return {
        SCRIPT: script(info.id, f"{info.outcome}: {info.message}", versions, runner),
        MODEL: draft.flatbuffer,
        DATA: generator_data(tested.packed, lambda: draft.inputs),
    }
