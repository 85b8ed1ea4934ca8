"""Run a model on LiteRT's reference kernels, keeping every tensor on the way."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import ml_dtypes  # noqa: F401  (the interpreter needs NumPy to know bfloat16)
from ai_edge_litert import interpreter

from opgrid.flatmodel.arrays import DTYPES, Array, Feed
from opgrid.flatmodel.model import Model
from opgrid.runners.backends.litert import FAILED_TO_INVOKE, KERNELS, NO_CUSTOM_KERNEL
from opgrid.runners.backends.litert_private import InterpreterSession
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Stage
from .failure import CaseFailure, in_stage
from .source import Draft

ON_REFERENCE = "running the model on LiteRT's reference kernels"
Trace = Mapping[int, Array]  # the main graph's tensors after one invocation, by index
_OPTIMIZED = "the reference kernels refuse it, so the optimized kernels gave the expected values"


@dataclass(frozen=True, eq=False)
class ReferenceRun:
    outputs: list[Feed]
    traces: list[Trace]
    optimized: bool = False  # the reference kernels refused the model


def reference_outputs(draft: Draft) -> tuple[ReferenceRun | None, str]:
    """Run the reference kernels. Return the run (None if there is none) and a remark."""
    if draft.skipped_by:
        return None, "a known bug keeps it from the reference kernels"
    try:
        with in_stage(Stage.REFERENCE):
            # A converted model must run on all kernel sets, unless its weights come in blocks.
            if draft.opinion and draft.mode is not Mode.INT4:
                run = _run(draft.flatbuffer, draft.model, draft.inputs, traced=False)
            else:
                run = run_reference_or_optimized(draft.flatbuffer, draft.model, draft.inputs, False)
    except CaseFailure as failure:
        if draft.opinion and NO_CUSTOM_KERNEL.search(failure.log):
            return None, failure.message
        raise
    return run, _OPTIMIZED if run.optimized else ""


def run_reference(flatbuffer: bytes, model: Model, invocations: Sequence[Feed]) -> ReferenceRun:
    return _run(flatbuffer, model, invocations)


def run_reference_or_optimized(
    flatbuffer: bytes, model: Model, invocations: Sequence[Feed], traced: bool = True
) -> ReferenceRun:
    """Fall back to the optimized kernels: some, such as blockwise dense, exist only there."""
    try:
        return _run(flatbuffer, model, invocations, traced=traced)
    except (RuntimeError, ValueError) as error:
        # An error in an invocation stands, because an optimized kernel may just check less.
        if FAILED_TO_INVOKE not in str(error):
            with suppress(RuntimeError, ValueError):
                return _run(flatbuffer, model, invocations, optimized=True, traced=traced)
        raise


def _run(
    flatbuffer: bytes,
    model: Model,
    invocations: Sequence[Feed],
    optimized: bool = False,
    traced: bool = True,
) -> ReferenceRun:
    kernels = KERNELS["builtin" if optimized else "reference"]
    session = InterpreterSession.load(
        interpreter, flatbuffer, kernels, experimental_preserve_all_tensors=traced
    )
    operators = model.main.operators
    # The interpreter need not allocate a tensor that nothing reads.
    read = {*model.main.outputs, *(t for op in operators for t in op.inputs)}
    computed = [
        t for op in operators for t in op.outputs if traced and t in read and t.dtype in DTYPES
    ]
    run = ReferenceRun([], [], optimized)
    for inputs in invocations:
        run.outputs.append(session.invoke(inputs))
        ports = model.inputs.items()
        trace = {tensor.index: inputs[name] for name, tensor in ports if name in inputs}
        run.traces.append(trace | {t.index: session.tensor(t.index) for t in computed})
    return run
