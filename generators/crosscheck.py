"""Give each output its bound, and hold the reference kernels' answer against TensorFlow's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed, dtype_name, is_inexact, numpy_dtype, widen
from opgrid.flatmodel.model import Lattice, Model, Tensor
from opgrid.generators.converter.graph import BuiltGraph
from opgrid.generators.converter.weights import StoredWeights
from opgrid.generators.declare.expand import CaseSpec
from opgrid.generators.declare.inputs import as_tensor_holds
from opgrid.generators.declare.sets import OpSet, call_by_name
from opgrid.semantics.bound import Bound, coarsen, tolerance
from opgrid.semantics.bounds.derive import BoundError, Trace, UnknownOperator, derive
from opgrid.semantics.bounds.formula import Formula, Stated
from opgrid.semantics.compare import Difference, compare
from opgrid.suite.cases import Expected
from opgrid.suite.ids import INTEGER_MODES
from .reference import ReferenceRun


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known about a case once both oracles have spoken."""

    op_set: OpSet
    case: CaseSpec
    built: BuiltGraph
    model: Model
    weights: StoredWeights
    inputs: list[Feed]  # as real values
    exact: list[Feed]  # TensorFlow's outputs, not yet rounded to their types
    half_drift: list[Feed]
    reference: ReferenceRun | None  # None if it has no kernel for the model


@dataclass(frozen=True, eq=False)
class Verdict:
    outputs: list[dict[str, Expected]]
    disputes: list[tuple[str, Difference]]


def cross_check(evidence: Evidence) -> Verdict:
    verdict = Verdict([], [])
    shipped, against_exact = _bounds(evidence)
    for i, exact in enumerate(evidence.exact):
        outputs = {}
        for name, tensor in evidence.model.outputs.items():
            lattice = _output_lattice(evidence.model, tensor)
            meaning = _as_output(
                exact[name], evidence.built.outputs[name].dtype.name, tensor, lattice
            )
            value = evidence.reference.outputs[i][name] if evidence.reference else meaning
            check = against_exact[i][name]
            bound = replace(
                shipped[i][name],
                half_drift=evidence.half_drift[i].get(name, 0),
                fully_quantized=evidence.case.id.mode in INTEGER_MODES,
            )
            differs = compare(value, meaning, check)
            outputs[name] = Expected(value, bound, meaning if differs else None)
            allowance = lattice and evidence.op_set.allowance.get(lattice.dtype.removeprefix("u"))
            if differs and allowance:
                differs = compare(value, meaning, replace(check, steps=check.steps + allowance[0]))
            if differs:
                verdict.disputes.extend((name, each) for each in (differs, *differs.others))
        verdict.outputs.append(outputs)
    return verdict


def is_weak(outputs: Sequence[dict[str, Expected]]) -> bool:
    """Whether a kernel that writes only zeros would pass."""

    def zeros(expected: Expected) -> Array:
        if dtype_name(expected.value) == "string":
            return np.full(expected.value.shape, b"", object)
        return np.zeros_like(expected.value)

    def is_plainly_large(expected: Expected) -> bool:  # spares nearly every comparison
        value, bound = expected.value, expected.bound
        if value.dtype.kind not in "fiub" or bound.distribution is not None:
            return False
        return bool(np.any(np.abs(widen(value)) > tolerance(value, bound, "strict")))

    expected = [e for each in outputs for e in each.values()]
    return not any(is_plainly_large(e) or compare(zeros(e), e.value, e.bound) for e in expected)


def _bounds(evidence: Evidence) -> tuple[list[dict[str, Bound]], list[dict[str, Bound]]]:
    """The bounds to ship, and those between the reference and exact arithmetic."""
    model, formula = evidence.model, evidence.op_set.bound
    traces = evidence.reference.traces if evidence.reference else _traces_of_meaning(evidence)
    if traces and (formula is None or model.is_quantized):
        try:
            shipped = derive(model, traces)
            if not (model.is_quantized or evidence.weights.uncertain):
                return shipped, shipped
            return shipped, derive(model, traces, evidence.weights.uncertain)
        except UnknownOperator:
            if formula is None and evidence.reference:
                raise
    of_model = of_function = _all_stated(evidence, formula)
    if formula and (formula.lowering or formula.peak):
        of_function = _all_stated(evidence, replace(formula, lowering=0, peak=0))
    return of_model, _with_halved_weights(of_function, evidence)


def _all_stated(evidence: Evidence, formula: Formula | None) -> list[dict[str, Bound]]:
    return [
        {n: _stated(evidence, formula, inputs, n, exact[n]) for n in evidence.model.outputs}
        for inputs, exact in zip(evidence.inputs, evidence.exact, strict=True)
    ]


def _traces_of_meaning(evidence: Evidence) -> list[Trace]:
    """A lone operator has no tensors on the way, so its bound needs no run."""
    model = evidence.model
    if len(list(model.operators())) != 1 or model.main.operators[0].custom:
        return []
    return [
        {t.index: as_tensor_holds(inputs[name], t) for name, t in model.inputs.items()}
        | {t.index: as_tensor_holds(exact[name], t) for name, t in model.outputs.items()}
        for inputs, exact in zip(evidence.inputs, evidence.exact, strict=True)
    ]


def _with_halved_weights(
    stated: list[dict[str, Bound]], evidence: Evidence
) -> list[dict[str, Bound]]:
    """Add the rounding of float16 weights that folding made, which TensorFlow cannot be given."""
    model, uncertain = evidence.model, evidence.weights.uncertain
    halved = {i: e for i, e in uncertain.items() if model.main.tensors[i].dtype == "float16"}
    if not (halved and evidence.reference and evidence.case.id.mode == "fp16"):
        return stated
    try:
        derived = derive(model, evidence.reference.traces, halved)
    except UnknownOperator:
        return stated
    return [
        {name: replace(bound, floor=moved[name].floor) for name, bound in bounds.items()}
        for bounds, moved in zip(stated, derived, strict=True)
    ]


def _stated(
    evidence: Evidence, formula: Formula | None, inputs: Feed, output: str, exact: Array
) -> Bound:
    tensor = evidence.model.outputs[output]

    def evaluate(function: Callable[..., Any]) -> Any:
        tensors = {
            name: value if dtype_name(value) == "string" else _finite(widen(value))
            for name, value in ({"result": exact} | evidence.built.constants | inputs).items()
        }
        with np.errstate(all="ignore"):
            return call_by_name(function, {"output": output, **evidence.case.params, **tensors})

    def amount(stated: Stated) -> Array:
        value = evaluate(stated) if callable(stated) else stated
        sizes = np.where(np.isfinite(widen(exact)), np.abs(value), 0)
        if not np.isfinite(sizes).all():
            raise BoundError("the set's bound is not finite")
        return sizes

    if formula and formula.distribution:
        return Bound(distribution=np.array(evaluate(formula.distribution), np.float64))
    if not (tensor.lattice or is_inexact(tensor.dtype)):
        return Bound()
    if formula is None or tensor.lattice:
        raise BoundError("no kernel runs this model here, so the set needs a bound=within(...)")
    magnitude = coarsen(amount(formula.magnitude) + amount(formula.lowering))
    return Bound(ulps=formula.ulps, magnitude=magnitude, peak=coarsen(amount(formula.peak)))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def _output_lattice(model: Model, tensor: Tensor) -> Lattice | None:
    for op in model.main.operators:
        source = op.inputs[0] if op.name == "DEQUANTIZE" and tensor in op.outputs else None
        if source and source.constant is None:
            return source.lattice
    return tensor.lattice


def _as_output(exact: Array, dtype: str, tensor: Tensor, lattice: Lattice | None) -> Array:
    """TensorFlow's answer as the model would give it: rounded, and clamped to its range."""
    if lattice and is_inexact(dtype):
        integers = lattice.nearest(exact)
        return integers if tensor.lattice else lattice.real(integers).astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        return exact.astype(numpy_dtype(dtype))
