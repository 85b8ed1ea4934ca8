"""For each requirement of each kernel that a suite holds, find the case that is its witness."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job
from opgrid.base.workers.pool import Death
from opgrid.generators.editions.frozen import Edition
from opgrid.semantics.records.builtin import type_name
from opgrid.semantics.requirements.catalogue import requirements_of
from opgrid.semantics.requirements.forms import KernelForms
from opgrid.semantics.requirements.witnessing import Testbed
from opgrid.suite.ledger import LedgerLine
from opgrid.suite.selection import SelectedCase
from .gathering import BuiltinCases, Use, by_builtin, surveyed
from .reasons import Reasons, load_reasons

_SECONDS = 1800  # for one builtin


def ledger_of(
    entries: Iterable[SelectedCase], executor: Executor, builtins: Sequence[str] = ()
) -> list[LedgerLine]:
    """`builtins` leaves out the others that share a model with them, such as QUANTIZE."""
    wanted = (own for own in by_builtin(entries) if not builtins or own.builtin in builtins)
    work = sorted(wanted, key=lambda each: -len(each.cases))
    job = Job(_ledgers, _died, _SECONDS, window=len(work) + 1, preload=[__name__])
    with executor.start(job) as workers:
        lines = [line for own in workers.map([each] for each in work) for line in own]
    return sorted(lines, key=lambda line: line.kernel)


def within(edition: Edition, ledger: Iterable[LedgerLine]) -> list[LedgerLine]:
    """Of an edition, only what it claims to show can be a hole."""
    shown = (each for case in edition.cases for each in case.about.shows)
    claimed = {(each.kernel, text) for each in shown for text in each.requirements}
    return [
        line
        if line.witness or (line.kernel, line.requirement) in claimed
        else replace(line, reason=line.reason or f"{edition.name} does not claim it")
        for line in ledger
    ]


def _ledgers(batch: Sequence[BuiltinCases]) -> list[list[LedgerLine]]:
    (own,) = batch
    in_worker.begin(0)
    (survey, uses), reasons = surveyed(own), load_reasons()
    return [[line for kind in uses for line in _lines(survey.kernels[kind], uses[kind], reasons)]]


def _lines(forms: KernelForms, uses: Sequence[Use], reasons: Reasons) -> Iterator[LedgerLine]:
    kernel, requirements = str(forms.kind), requirements_of(forms)
    witnesses: dict[str, str] = {}
    for use in uses:
        missing = [each for each in requirements if each.text not in witnesses]
        if not missing:
            break
        testbed = testbed_of(use)
        witnesses |= {each.text: use.case.id for each in missing if testbed.catches(each.mutant)}
    tensor = forms.record.typed_tensor(forms.example)
    dtype = type_name(tensor) if tensor else ""
    for text in dict.fromkeys(each.text for each in requirements):
        reason = "" if text in witnesses else reasons.of(kernel, text)
        yield LedgerLine(forms.kind.builtin, kernel, text, witnesses.get(text, ""), reason, dtype)


def testbed_of(use: Use) -> Testbed:
    return Testbed(use.model, use.operator, use.feeds, use.case.accepts)


def _died(own: BuiltinCases, death: Death) -> list[LedgerLine]:
    raise InputError(f"the mutants of {own.builtin} could not be tried: {death.message}")
