"""Choose a draft's bounds: fixed by its source, derived from the model, or its set's formula."""

from contextlib import suppress
from dataclasses import replace
from itertools import repeat

from opgrid.flatmodel.model import as_tensor_holds
from opgrid.semantics.bound import Bound
from opgrid.semantics.bounds.derive import Trace, UnknownOperator, derive
from opgrid.semantics.bounds.formula import Formula, stated_bound
from opgrid.suite.modes import Mode
from .reference import ReferenceRun
from .source import Draft, Opinion

ByInvocation = list[dict[str, Bound]]
Bounds = tuple[ByInvocation, ByInvocation]  # to ship, and between the reference and the opinion


def bounds_of(draft: Draft, reference: ReferenceRun | None, mode: Mode) -> Bounds:
    opinion = draft.opinion or Opinion(())
    if draft.bounds is None:
        shipped, checks = _derived(draft, opinion, reference) or _by_formula(draft, reference, mode)
    else:
        shipped = checks = [dict(draft.bounds) for _ in draft.inputs]
    return [
        {
            name: replace(bound, half_drift=errors.get(name, 0), fully_quantized=mode.is_integer)
            for name, bound in bounds.items()
        }
        for bounds, errors in zip(shipped, opinion.fp16_errors or repeat({}), strict=False)
    ], checks


def _derived(draft: Draft, opinion: Opinion, reference: ReferenceRun | None) -> Bounds | None:
    model, operators = draft.model, list(draft.model.operators())
    traces: list[Trace] = reference.traces if reference else []
    if not reference and len(operators) == 1 and not operators[0].custom:  # it needs no run
        traces = [
            {t.index: inputs[name] for name, t in model.inputs.items()}
            | {t.index: as_tensor_holds(exact[name], t) for name, t in model.outputs.items()}
            for inputs, exact in zip(draft.inputs, opinion.exact, strict=True)
        ]
    if not traces or (draft.formula and not model.is_quantized):
        return None
    try:
        shipped = derive(model, traces)
        if not (draft.opinion and (model.is_quantized or opinion.weight_errors)):
            return shipped, shipped
        return shipped, derive(model, traces, opinion.weight_errors)
    except UnknownOperator:
        if draft.formula is None and reference:
            raise
        return None


def _by_formula(draft: Draft, reference: ReferenceRun | None, mode: Mode) -> Bounds:
    model, formula, opinion = draft.model, draft.formula, draft.opinion
    assert opinion

    def evaluated(formula: Formula | None) -> ByInvocation:
        return [
            {n: stated_bound(formula, t, n, exact[n], operands) for n, t in model.outputs.items()}
            for operands, exact in zip(opinion.operands, opinion.exact, strict=True)
        ]

    shipped = checks = evaluated(formula)
    if formula and (formula.lowering or formula.peak):  # the converter is allowed neither
        checks = evaluated(replace(formula, lowering=0, peak=0))
    # TensorFlow cannot be given the float16 weights that folding made, so their rounding is added.
    errors = opinion.weight_errors.items()
    fp16 = {i: error for i, error in errors if model.main.tensors[i].dtype == "float16"}
    if fp16 and reference and mode.weights == "float16":
        with suppress(UnknownOperator):
            checks = [
                {name: replace(bound, floor=moved[name].floor) for name, bound in bounds.items()}
                for bounds, moved in zip(checks, derive(model, reference.traces, fp16), strict=True)
            ]
    return shipped, checks
