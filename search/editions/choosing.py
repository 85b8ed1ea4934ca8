"""Find few cases that between them witness all that the cases in a scope can."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from opgrid.base.errors import InputError
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job
from opgrid.base.workers.pool import Death
from opgrid.generators.editions.frozen import Shown
from opgrid.search.requirements.coverage import testbed_of
from opgrid.search.requirements.gathering import BuiltinCases, Use, surveyed
from opgrid.search.requirements.lowering import as_witness
from opgrid.search.requirements.plain import is_plain
from opgrid.search.submodular import fewest
from opgrid.semantics.records.builtin import type_name
from opgrid.semantics.requirements.catalogue import known_operands, requirements_of
from opgrid.semantics.requirements.forms import KernelForms
from opgrid.semantics.requirements.kinds import stands_alone
from opgrid.semantics.requirements.requirement import Requirement
from opgrid.suite.outcomes import Outcome
from .scopes import Scope

Chosen = dict[str, dict[str, list[Shown]]]  # by edition, and by the id of a case

_SECONDS = 1800  # for one builtin


def choose(scopes: Mapping[str, Scope], work: Sequence[BuiltinCases], executor: Executor) -> Chosen:
    """Several editions are chosen at once, since trying the mutants is what takes the time."""
    chosen: Chosen = {name: defaultdict(list) for name in scopes}
    job = Job(partial(_choose_for, scopes), _died, _SECONDS, window=len(work), preload=[__name__])
    with executor.start(job) as workers:
        for own in workers.map([each] for each in sorted(work, key=lambda w: -len(w.cases))):
            for name, case_id, shown in own:
                chosen[name][case_id].append(shown)
    return chosen


def _choose_for(
    scopes: Mapping[str, Scope], batch: Sequence[BuiltinCases]
) -> list[list[tuple[str, str, Shown]]]:
    in_worker.begin(0)
    survey, uses = surveyed(batch[0])
    return [
        [each for kind in uses for each in _of_kernel(scopes, survey.kernels[kind], uses[kind])]
    ]


def _of_kernel(
    scopes: Mapping[str, Scope], forms: KernelForms, uses: Sequence[Use]
) -> Iterator[tuple[str, str, Shown]]:
    requirements = requirements_of(forms)
    tensor = forms.record.typed_tensor(forms.example)
    names = forms.kind.builtin, type_name(tensor) if tensor else "", str(forms.kind)
    sound = [u for u in uses if u.case.info.outcome is Outcome.OK and u.case.info.checked != 0]
    known: dict[Use, set[str]] = {}
    for name, scope in scopes.items():
        inside = [use for use in sound if scope.holds(use.model)]
        # A runtime that takes only plain models must still meet all that these can show.
        plain = fewest(_candidates([u for u in inside if _is_plain(u)], requirements, known))
        shown = set[str]().union(*plain.values())
        rest = {u: own - shown for u, own in _candidates(inside, requirements, known).items()}
        for use, texts in (plain | fewest({u: own for u, own in rest.items() if own})).items():
            yield name, use.case.id, Shown(*names, tuple(sorted(texts)))


def _is_plain(use: Use) -> bool:
    if not stands_alone(use.operator):
        return False
    written = as_witness(use.operator, known_operands(use.operator, use.model, use.feeds[0]))
    has_long_places = any(t and t.dtype == "int64" for t in use.operator.inputs[:2])
    return written is not None and is_plain(written) and not has_long_places


def _candidates(
    uses: Sequence[Use], requirements: Sequence[Requirement], known: dict[Use, set[str]]
) -> dict[Use, set[str]]:
    """Return all that each stored witness shows, and each other case that adds to them."""
    shows, seen = dict[Use, set[str]](), set[str]()
    for use in uses:
        if use not in known:
            testbed = testbed_of(use)
            missing = (each for each in requirements if each.text not in seen)
            if use.case.id.startswith("witness_") or any(
                testbed.catches(m.mutant) for m in missing
            ):
                known[use] = {each.text for each in requirements if testbed.catches(each.mutant)}
        if use in known:
            shows[use] = known[use]
            seen |= known[use]
    return shows


def _died(own: BuiltinCases, death: Death) -> list[tuple[str, str, Shown]]:
    raise InputError(f"the mutants of {own.builtin} could not be tried: {death.message}")
