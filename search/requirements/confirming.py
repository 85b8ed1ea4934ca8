"""Hold a candidate against LiteRT's kernels, in a process where a crash does no harm."""

from dataclasses import dataclass
from functools import partial

from opgrid.base.workers.forked import in_a_fork
from opgrid.generators.declare.expand import GridFilter, expand
from opgrid.generators.direct.witness import Witness, line_of
from opgrid.generators.pipeline import make_cases
from opgrid.generators.settings import Settings
from opgrid.ops.kernels.witnesses import witness_set
from opgrid.suite.outcomes import Outcome


@dataclass(frozen=True)
class Objection:
    """Why a candidate is not kept. Unless LiteRT refused it, that deserves a look."""

    outcome: Outcome
    message: str


_CRASHED: Objection | None = Objection(Outcome.CRASH, "it crashed, hung or ran out of memory")


def objection_to(witness: Witness) -> Objection | None:
    """Make the case just as `generate` would."""
    return in_a_fork(partial(_objection, witness), _CRASHED)


def _objection(witness: Witness) -> Objection | None:
    op_set = witness_set(witness.builtin, [line_of(witness.named("candidate"))])
    cases = list(expand(op_set, GridFilter()))
    (made,) = make_cases(lambda: {op_set.name: op_set}, Settings(), cases)
    info = made.packed.info
    return None if info.outcome is Outcome.OK else Objection(info.outcome, info.message)
