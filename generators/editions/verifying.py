"""Check a statement: build its edition again, and judge the stored outputs anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.model import read_model
from opgrid.report.statement import StatementFile
from opgrid.runners.backends.interface import BackendInfo
from opgrid.runners.given import judge_outputs
from opgrid.runners.judge import Terms
from opgrid.runners.remote.protocol import ProtocolError, decode_feeds
from opgrid.runners.statement import Stated, Statement
from opgrid.runners.support.declaration import OUTSIDE
from opgrid.suite.editions import CHECKSUMS
from opgrid.suite.outcomes import RunOutcome
from .building import SECONDS, batches, built
from .frozen import FrozenCase, read_edition


@dataclass(frozen=True)
class _Claim:
    case: FrozenCase
    stated: Stated
    outputs: bytes


def false_claims(file: StatementFile, executor: Executor) -> list[str]:
    """List the cases that the statement makes look better than they are.

    Raises InputError if it is edited, or not about the edition that it names.
    """
    statement = file.statement
    if CHECKSUMS.get(statement.edition) != statement.checksum:
        named = f"{statement.edition!r} with the checksum {statement.checksum[:16]}"
        raise InputError(f"{file.path} is of another suite: this opgrid has no edition {named}")
    edition = read_edition(statement.edition)
    if [each.id for each in statement.cases] != [each.about.id for each in edition.cases]:
        raise InputError(f"{file.path} is of another suite: it lacks cases of {edition.name}")
    if statement.profile.flat:
        raise InputError(
            f"{file.path} was edited: no statement has the profile {statement.profile}"
        )
    file.check_page(edition.scope, edition.witnessed)
    claims = [
        claim
        for claim in map(_Claim, edition.cases, statement.cases, file.outputs)
        if claim.stated.outcome is RunOutcome.PASS or claim.stated.standing == OUTSIDE
    ]
    check = partial(_check_all, replace(statement, cases=()))
    with executor.start(Job(check, _died, SECONDS, preload=[__name__])) as workers:
        return list(filter(None, workers.map(batches(claims, lambda claim: claim.case))))


def _check_all(statement: Statement, claims: Sequence[_Claim]) -> list[str]:
    wrong = in_worker.for_each(partial(_what_is_false, statement), claims)
    return [why and f"{claim.stated.id}: {why}" for claim, why in zip(claims, wrong, strict=True)]


def _what_is_false(statement: Statement, claim: _Claim) -> str:
    support, is_left_out = statement.support, claim.stated.standing == OUTSIDE
    if is_left_out and support and support.excludes_model(read_model(claim.case.model)):
        return ""  # which spares working out its meaning
    # Only a bit-exact profile needs the reference kernels' own values.
    case = built(claim.case, on_reference=statement.profile.bit_exact).unpacked()
    if is_left_out:
        is_outside = support and support.excludes_case(case)
        return "" if is_outside else "it is inside the declared support, and was not run"
    backend = BackendInfo(statement.backend, signatures=True)
    terms = Terms(backend, statement.profile, declared=statement.accuracy)
    try:
        result = judge_outputs(case, decode_feeds(claim.outputs), terms)
    except (ProtocolError, EOFError, InputError):
        return "its outputs are missing or damaged"
    if result.outcome is not RunOutcome.PASS:
        return f"{result.outcome}: {result.message}"
    hides_a_loss = result.by_accuracy and not claim.stated.by_accuracy
    return "it passes only by the declared accuracy, and that is not stated" * hides_a_loss


def _died(claim: _Claim, death: Death) -> str:
    return f"{claim.stated.id}: it could not be judged ({death.message})"
