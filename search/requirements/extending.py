"""Run the search for every kernel of some builtins, and add what it finds to the stored files."""

import json
import random
import resource
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from opgrid.base.files import whole_file
from opgrid.base.workers import in_worker
from opgrid.base.workers.pool import Death, Workers, default_jobs
from opgrid.generators.direct.witness import Witness, line_of
from opgrid.ops.kernels.witnesses import file_of, stored_witnesses
from opgrid.semantics.requirements.catalogue import known_operands
from opgrid.semantics.requirements.kinds import KernelKind, stands_alone
from opgrid.suite.outcomes import Outcome
from opgrid.suite.selection import shipped
from opgrid.suite.zips.locations import find_suites
from .gathering import BuiltinCases, Use, by_builtin, surveyed
from .lowering import as_witness, lowered
from .reasons import Refusal, load_reasons, replace_refusals
from .search import KernelSearch

_HOUR, _MOST_BYTES = 3600, 1 << 30
_MOST_PLACES = 64  # in the lists of indices of a form, which a witness would spell out


@dataclass
class _Found:
    builtin: str
    witnesses: list[Witness] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    missing: int = 0
    log: list[dict[str, object]] = field(default_factory=list)


def extend(
    suite: Path, builtins: Sequence[str], patience: int, seed: int, log: Path | None
) -> None:
    """Stored witnesses stay, since their ids are released."""
    wanted = {name.upper() for name in builtins}
    entries = (
        e
        for e in shipped(find_suites([suite]))
        if not wanted or wanted & {k.name for k in e.info.operators}
    )
    work = [each for each in by_builtin(entries) if not wanted or each.builtin in wanted]
    work.sort(key=lambda each: -len(each.cases))
    with Workers(
        partial(_search_all, patience, seed), _died, default_jobs(), _HOUR, window=100
    ) as workers:
        for found in workers.map([each] for each in work):
            if found.witnesses:
                every = _with_own_names([*stored_witnesses(found.builtin), *found.witnesses])
                with whole_file(file_of(found.builtin)) as file:
                    file.writelines(f"{line_of(each)}\n".encode() for each in every)
            replace_refusals(found.builtin, found.refusals)
            if log:
                with log.open("a") as lines:
                    lines.writelines(json.dumps(each) + "\n" for each in found.log)
            counts = len(found.witnesses), len(found.refusals), found.missing
            print(
                "{}: {} new witnesses, {} refused, {} missing".format(found.builtin, *counts),
                flush=True,
            )


def _with_own_names(witnesses: Sequence[Witness]) -> list[Witness]:
    """A digest is short, so two may be alike. The later witness then gets another name."""
    by_name: dict[str, Witness] = {}
    for witness in witnesses:
        while witness.name in by_name:
            witness = witness.named(witness.name.rpartition(".")[0] + "_again")
        by_name[witness.name] = witness
    return list(by_name.values())


def _search_all(patience: int, seed: int, batch: Sequence[BuiltinCases]) -> list[_Found]:
    (own,) = batch
    in_worker.begin(0)
    # A candidate may ask for a huge tensor. That must raise MemoryError, and not end the machine.
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    survey, uses = surveyed(own)
    forms_by_kind = {kind: _forms_among(each) for kind, each in uses.items()}
    stored = defaultdict(list)
    for witness in stored_witnesses(own.builtin):
        stored[KernelKind.of(lowered(witness)[0].main.operators[0])].append(witness)
    found, reasons = _Found(own.builtin), load_reasons()
    every_form = [form for forms in forms_by_kind.values() for form in forms]
    for kind, forms in sorted(forms_by_kind.items()):
        if not survey.kernels[kind].stands_alone:
            continue
        search = KernelSearch(
            survey.kernels[kind], forms, every_form, random.Random(f"{seed} {kind}")
        )
        search.run(stored[kind], patience, partial(reasons.why_equivalent, str(kind)))
        found.witnesses += search.found
        for text, objection in search.refused.items():
            found.refusals.append(
                Refusal(str(kind), text, f"{objection.outcome}: {objection.message}")
            )
        found.missing += len(search.missing)
        found.log += ({"kernel": str(kind), "missing": text} for text in search.missing)
        for objection, witness in search.objections:
            found.log.append({"kernel": str(kind), **vars(objection), "witness": line_of(witness)})
    return [found]


def _forms_among(uses: Sequence[Use]) -> list[Witness]:
    """Return each distinct form once."""
    forms: dict[str, Witness] = {}
    for use in uses:
        if use.case.info.outcome is Outcome.OK and stands_alone(use.operator):
            operands = known_operands(use.operator, use.model, use.feeds[0])
            if witness := as_witness(use.operator, operands):
                tensors = [each for each in witness.operands if each]
                lists = [
                    each.values[0]
                    for each in tensors
                    if each.values
                    and each.type.startswith("int")
                    and not each.scale
                    and not isinstance(each.values[0], str)
                ]
                if all(len(each) <= _MOST_PLACES for each in lists):
                    key = [(t.shape, t.kind) for t in tensors], witness.options, lists
                    forms.setdefault(repr(key), witness)
    return list(forms.values())


def _died(own: BuiltinCases, death: Death) -> _Found:
    raise SystemExit(f"the search for {own.builtin} died: {death.message}\n{death.stderr}")
