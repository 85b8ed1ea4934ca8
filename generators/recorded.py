"""Make a case whose op file gave its inputs and outputs, and stated no bound."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, numpy_dtype, strings
from opgrid.flatmodel.model import Model, Tensor
from opgrid.generators.converter.graph import Recording
from opgrid.generators.declare.inputs import as_tensor_holds
from opgrid.semantics.bound import Bound
from opgrid.semantics.compare import compare
from opgrid.suite.cases import Case, Expected, Invocation, Record
from opgrid.suite.ids import INTEGER_MODES
from .failure import CaseFailure, failing_as
from .reference import ReferenceRun, run_reference

_NO_KERNEL = re.compile("unresolved custom op|(Select|Regular) TensorFlow op")


def recorded_case(
    record: Record, recording: Recording, flatbuffer: bytes, model: Model, skipped_by: str
) -> Case:
    """Its expected outputs are TensorFlow's, as upstream's would be."""
    if missing := set(recording.must_hold) - {op.name for op in model.operators()}:
        raise CaseFailure("converter_error", "converter", f"the model has no {min(missing)}")
    with failing_as("tf_error", "tensorflow"):
        inputs = _inputs(recording, model)
        meaning = {n: as_tensor_holds(v, model.outputs[n]) for n, v in recording.outputs.items()}
    run, reason = reference_or_reason(flatbuffer, model, [inputs], skipped_by)
    reference = run.outputs[0] if run else {}
    if recording.other_inputs:  # TensorFlow has not seen these
        if reason:
            raise CaseFailure("reference_error", "reference", reason)
        meaning = reference
    record = replace(record, upstream_tolerance=True)
    if reason:
        record = replace(record, outcome="unverified", message=reason)
    outputs = {}
    for name, value in meaning.items():
        bound = _bound(model.outputs[name], record.case_id.mode)
        outputs[name] = Expected(value, bound)
        if reference and (difference := compare(reference[name], value, bound, "upstream")):
            outputs[name] = Expected(reference[name], bound, tensorflow=value)
            message = f"{name}: {difference}"
            record = replace(record, outcome="disputed", stage="cross-check", message=message)
    return Case(record, flatbuffer, (Invocation(inputs, outputs),))


def _inputs(recording: Recording, model: Model) -> Feed:
    if recording.other_inputs:
        return recording.other_inputs(model)
    given = recording.inputs
    return {
        name: as_tensor_holds(given[name], tensor) if name in given else _blank(tensor)
        for name, tensor in model.inputs.items()
    }


def _blank(tensor: Tensor) -> Array:
    """For an input that nothing reads."""
    if tensor.dtype == "string":
        return strings([b""] * int(np.prod(tensor.shape)), tensor.shape)
    return np.zeros(tensor.shape, numpy_dtype(tensor.dtype))


def reference_or_reason(
    flatbuffer: bytes, model: Model, inputs: Sequence[Feed], skipped_by: str
) -> tuple[ReferenceRun | None, str]:
    """Raises CaseFailure if the reference kernels have the model's operators, and fail."""
    if skipped_by:
        return None, "a known bug keeps it from the reference kernels"
    try:
        with failing_as("reference_error", "reference"):
            return run_reference(flatbuffer, model, inputs), ""
    except CaseFailure as failure:
        if not _NO_KERNEL.search(failure.log):
            raise
        return None, failure.message


def _bound(tensor: Tensor, mode: str) -> Bound:
    bound, lattice = Bound(fully_quantized=mode in INTEGER_MODES), tensor.lattice
    if lattice is None:
        return bound
    return replace(
        bound, scale=float(lattice.scale.max()), zero_point=int(lattice.zero_point.max())
    )
