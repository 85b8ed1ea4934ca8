"""Judge each layer of a user's whole model on the tensors that the back end itself gave it."""

from collections.abc import Sequence
from dataclasses import replace

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import read_model
from opgrid.semantics.comparison.difference import kinds_of
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import DISPUTED_LAYERS, Case, layer_output
from opgrid.suite.results import Mismatch
from .operators import judge_operators
from .support.accuracy import Accuracy


def wrong_layers(
    case: Case, outputs: Sequence[Feed], profile: Profile, accuracy: Accuracy
) -> tuple[Mismatch, ...]:
    """A layer that even the reference kernels get wrong is left to its own case."""
    if profile.flat or profile.bit_exact:
        return ()
    model, feeds = read_model(case.model), [each.inputs for each in case.invocations]
    observed = [{model.outputs[name].index: y for name, y in own.items()} for own in outputs]
    return tuple(
        replace(mismatch, text=f"{mismatch.text} ({step.operator.name}, on its own operands)")
        for step in judge_operators(model, feeds, observed, profile, accuracy.at)
        if step.position not in case.params.get(DISPUTED_LAYERS, ())
        for kind in kinds_of(step.difference)
        for mismatch in [
            Mismatch.of(kind, layer_output(step.position), step.invocation, len(feeds))
        ]
    )
