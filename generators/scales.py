"""Judge the scales that a quantizer chose.

A case's inputs are snapped to the model's own steps, so the cross-check cannot see a bad scale: one
of 1e36 makes every input 0, on which the model and its graph agree. Here the graph gets the inputs
as they were drawn, and the model may differ from it only by what well-chosen scales would lose.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Model, Tensor, as_tensor_holds
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning
from opgrid.semantics.comparison.accepted import Accepted
from opgrid.semantics.comparison.compare import compare
from opgrid.semantics.comparison.difference import Difference
from opgrid.semantics.comparison.tolerance import around
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.semantics.evaluation.scale_faults import scale_faults
from opgrid.semantics.evaluation.well_scaled import (
    allowed_loss,
    calibrated_values,
    well_chosen_step,
)
from .source import Draft

BADLY_SCALED = "badly scaled"


def scale_errors(
    draft: Draft, meaning: Sequence[Mapping[str, Accepted]]
) -> dict[tuple[int, str], Difference]:
    """By invocation and output, in real values. `got` is what the model means."""
    if not (draft.opinion and (unsnapped := draft.opinion.unsnapped)):
        return {}
    model, wanted = draft.model, unsnapped.outputs
    pairs = _pairs(model, meaning, wanted)
    if all(_within_a_step(got, want, name, model) for (_, name), (got, want) in pairs):
        return {}

    def beyond(allowed: Sequence[Feed]) -> dict[tuple[int, str], Difference]:
        found = {}
        for (number, name), (got, want) in pairs:
            right = around(np.where(np.isfinite(want), want, got), allowed[number][name])
            if difference := compare(got, right, _step_for(want, name, model)):
                found[number, name] = difference
        return found

    try:
        # An operator that was left in float reads an input before it is rounded.
        feeds = [
            {name: as_tensor_holds(feed[name], tensor) for name, tensor in model.inputs.items()}
            for feed in unsnapped.inputs
        ]
        pairs = _pairs(model, evaluate(model, feeds), wanted)
        # Scales that suit these very inputs are quick to try, and clear most models.
        return beyond(loss_allowed(draft, unsnapped.inputs)) and beyond(loss_allowed(draft))
    except NoMeaning:  # with that rounding, a shape or a loop could be another
        return {}


def culprit(draft: Draft, output: str) -> str:
    """Say that an output is badly scaled, and where if a tensor on the way to it stands out."""
    assert draft.opinion and draft.opinion.unsnapped
    model = draft.model
    values = calibrated_values(model, draft.opinion.unsnapped.calibration())
    elsewhere = set(model.main.tensors) - _leading_to(model.outputs[output], model)
    # Since the output is wrong, a tensor that saturates only a little is a suspect too.
    suspects = scale_faults(model, values) + scale_faults(model, values, most_saturated=0)
    faults = [each for each in suspects if each.tensor not in elsewhere]
    return f"{BADLY_SCALED}: {faults[0].text}" if faults else BADLY_SCALED


def _leading_to(output: Tensor, model: Model) -> set[Tensor]:
    """With state, any tensor may do so, by a later invocation."""
    found = set(model.main.tensors) if model.has_state else {output}
    for operator in reversed(model.main.operators):
        if found.intersection(operator.outputs):
            found.update(filter(None, operator.inputs))
    return found


def loss_allowed(draft: Draft, calibration: Sequence[Feed] = ()) -> list[Feed]:
    """Return how far each real output element may be from the graph's. Raises NoMeaning."""
    assert draft.opinion and draft.opinion.unsnapped
    unsnapped = draft.opinion.unsnapped
    samples = calibration or unsnapped.calibration()
    return allowed_loss(draft.model, unsnapped.inputs, samples, draft.opinion.graph)


def _pairs(
    model: Model, meaning: Sequence[Mapping[str, Accepted | Interval]], wanted: Sequence[Feed]
) -> list[tuple[tuple[int, str], tuple[Array, Array]]]:
    """For each invocation and output of numbers, the model's real values and the graph's."""
    return [
        ((number, name), (_real(x.ideal, name, model), _as_floats(wanted[number][name])))
        for number, outputs in enumerate(meaning)
        for name, x in outputs.items()
        if x.ideal.dtype.kind not in "Oc" and x.ideal.shape == wanted[number][name].shape
    ]


def _within_a_step(got: Array, want: Array, name: str, model: Model) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((np.abs(got - want) <= _step_for(want, name, model)).all())


def _step_for(want: Array, name: str, model: Model) -> float:
    lattice = model.output_lattice(model.outputs[name])
    return well_chosen_step(want, lattice) if lattice else 0


def _real(stored: Array, name: str, model: Model) -> Array:
    lattice = model.outputs[name].lattice
    return _as_floats(lattice.real(stored) if lattice else stored)


def _as_floats(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
