"""Decide whether a drawn model can be a witness: it must be legal, and have one clear answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Array, Feed, all_finite, unpacked, widen
from opgrid.flatmodel.model import Model
from opgrid.generators.direct.witness import Witness
from opgrid.semantics.arithmetic.interval import NoMeaning
from opgrid.semantics.comparison.accepted import accepted, checked_share
from opgrid.semantics.comparison.compare import is_accepted
from opgrid.semantics.evaluation.evaluate import LoadedModel, evaluate
from opgrid.semantics.evaluation.legality import why_illegal
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.semantics.requirements.catalogue import (
    known_operands,
)
from opgrid.semantics.requirements.kinds import KernelKind
from opgrid.semantics.requirements.witnessing import Testbed
from .lowering import lowered

MOST_ELEMENTS = 6000  # of an operand or a result
# What an illegal form may raise before the evaluator can call it a misfit.
ILLEGAL = (
    NoMeaning,
    InputError,
    ValueError,
    IndexError,
    ZeroDivisionError,
    AttributeError,
    OverflowError,
    MemoryError,
)


@dataclass(frozen=True, eq=False)
class Candidate:
    witness: Witness
    testbed: Testbed
    elements: int
    is_blunt: bool  # most of its results are alike, so that a real fault would easily hide


def candidate_of(witness: Witness, kind: KernelKind) -> Candidate | None:
    """Return None unless the model is legal, of this kernel, and has one clear answer."""
    try:
        model, feeds = lowered(witness)
        meaning = evaluate(model, feeds)
        if any(x.ideal.size > MOST_ELEMENTS for own in meaning for x in own.values()):
            return None
        model, feeds = lowered(witness, [x.shape for x in meaning[0].values()])
        rights = [
            {n: accepted(x, model.outputs[n].dtype) for n, x in own.items()} for own in meaning
        ]
        every = [right for own in rights for right in own.values()]
        # A later result may be a scratch buffer, whose values are open.
        is_clear = all(checked_share(next(iter(own.values()))) >= 0.5 for own in rights)
    except ILLEGAL:
        return None
    (operator,) = model.main.operators
    is_finite = all_finite([*feeds, *({"": each.ideal} for each in every)])
    if KernelKind.of(operator) != kind or not (is_clear and is_finite):
        return None
    if why_illegal(model) or _overflows(model, feeds):
        return None

    def passes(outputs: Sequence[Feed]) -> bool:
        pairs = zip(outputs, rights, strict=True)
        return all(is_accepted(got[n], right) for got, own in pairs for n, right in own.items())

    elements = sum(math.prod(tensor.shape) for tensor in model.main.tensors)
    is_blunt = _is_blunt(every[0].ideal) or not feeds[0]
    return Candidate(witness, Testbed(model, operator, feeds, passes), elements, is_blunt)


def _is_blunt(result: Array) -> bool:
    if result.size < 4 or result.dtype.kind == "O":
        return result.size < 4
    commonest = np.unique(result, return_counts=True)[1].max()
    return bool(commonest > 0.8 * result.size)


def _overflows(model: Model, feeds: Sequence[Feed]) -> bool:
    """C leaves the overflow of a signed integer undefined, so no witness may lean on it."""
    (operator,) = model.main.operators
    record, result = RECORDS[operator.name], operator.outputs[0]
    if result.lattice or not result.dtype.startswith("int") or record.moves or record.reads_bits:
        return False
    limits = np.iinfo(unpacked(result.dtype))
    for feed in feeds:
        operands = list(known_operands(operator, model, feed))
        for position, x in enumerate(operands):
            if (
                x is not None
                and x.dtype.kind in "iuf"
                and record.operand(position).role is Role.DATA
            ):
                operands[position] = widen(x)
        try:
            exact = widen(LoadedModel(model).ideal_results(operator, operands)[0])
        except NoMeaning:  # it has no counterpart in real numbers, as a shift has not
            return False
        if ((exact < float(limits.min)) | (exact > float(limits.max))).any():
            return True
    return False
