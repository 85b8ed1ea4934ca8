"""Ship a model that a runtime must refuse. No kernel runs it here, since that could do anything."""

from dataclasses import replace

from opgrid.semantics.arithmetic.interval import Misfit, NoMeaning
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.semantics.evaluation.legality import why_illegal
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.packing import Packed, pack
from .source import Draft


def packed_refusal(info: CaseInfo, draft: Draft) -> Packed:
    """A model is shipped only if its records say what is wrong with it."""
    if not (reason := _what_is_wrong(draft)):
        return Packed(replace(info, outcome=Outcome.NOT_EMITTED, message="no record forbids it"))
    info = replace(info, must_refuse=True, message=reason)
    return pack(Case(info, draft.flatbuffer, (Invocation(draft.inputs[0], {}),)), as_text_too=False)


def _what_is_wrong(draft: Draft) -> str:
    if violations := why_illegal(draft.model):
        return str(violations[0])
    try:
        evaluate(draft.model, draft.inputs[:1])
    except NoMeaning as error:
        return str(error) if isinstance(error, Misfit) else ""
    return ""
