"""Search for one kernel's missing witnesses: draw candidates, and keep those that show most."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from opgrid.generators.direct.witness import Witness
from opgrid.semantics.requirements.calls import KernelCall
from opgrid.semantics.requirements.catalogue import (
    hopes_of,
    known_operands,
    requirements_of,
    situations_of,
    uncomputed_call,
)
from opgrid.semantics.requirements.forms import KernelForms
from opgrid.semantics.requirements.requirement import Needs, Requirement
from opgrid.semantics.requirements.situations import Situation, requirement_in
from opgrid.suite.outcomes import Outcome
from .candidates import ILLEGAL, MOST_ELEMENTS, Candidate, candidate_of
from .confirming import Objection, objection_to
from .forms import in_types_of, varied
from .lowering import lowered, written_options
from .plain import is_for_small_runtimes, is_plain
from .values import with_result_lattices, with_values

_MOST_IF_LONG = 80_000  # of an operand, since narrow weights need many terms to fill 32 bits
_DRAWN, _TRIED = 10, 3  # in a round: the forms that are drawn, and the legal ones that are tried
_REDRAWN = 4
_PATIENCE_FOR_PLAIN, _PATIENCE_FOR_HOPES = 3, 4
_OBJECTIONS = 6  # after so many, a requirement counts as one that LiteRT does not take


@dataclass
class KernelSearch:
    forms: KernelForms
    own_forms: Sequence[Witness]  # the kernel's operators in the suite
    other_forms: Sequence[Witness]  # those of the builtin's other kernels
    rng: random.Random
    missing: dict[str, Requirement] = field(default_factory=dict)
    refused: dict[str, Objection] = field(default_factory=dict)  # by requirement
    objections: list[tuple[Objection, Witness]] = field(default_factory=list)
    _kept: dict[Candidate, list[Requirement]] = field(default_factory=dict)  # with what it shows
    _is_hoping: bool = False  # then nothing is kept, or stated, that LiteRT objects to
    _disputed: set[Candidate] = field(default_factory=set)
    _objected: dict[str, list[tuple[Objection, Candidate]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def run(
        self, stored: Sequence[Witness], patience: int, reason_for: Callable[[str], str]
    ) -> None:
        """Stop when nothing is missing, or after `patience` rounds without a gain."""
        self.missing = {
            each.text: each for each in requirements_of(self.forms) if not reason_for(each.text)
        }
        self.own_forms = [*self.own_forms, *stored]
        known = list(filter(None, (candidate_of(each, self.forms.kind) for each in stored)))
        if is_for_small_runtimes(self.forms):
            self._search(known, min(patience, _PATIENCE_FOR_PLAIN), only_plain=True)
        self._search(known, patience, only_plain=False)
        for text in list(self.missing):
            if text in self.missing and len(self._objected[text]) >= _OBJECTIONS / 2:
                self._settle(self.missing[text])
        lacking, self.missing = self.missing, {each.text: each for each in hopes_of(self.forms)}
        self._is_hoping = True
        self._search([], min(patience, _PATIENCE_FOR_HOPES), is_for_small_runtimes(self.forms))
        self.missing = lacking
        self._drop_needless()

    def _search(self, known: Sequence[Candidate], patience: int, only_plain: bool) -> None:
        for candidate in known:
            if is_plain(candidate.witness) or not only_plain:
                self._remove(self._shown_by(candidate))
        idle = 0
        while self.missing and self.own_forms and idle < patience:
            before = len(self.missing)
            self._round(idle, only_plain)
            idle = 0 if len(self.missing) < before else idle + 1

    def _drop_needless(self) -> None:
        """Later finds may show all that an earlier one was kept for."""
        for candidate in list(self._kept):
            others = [each for each in self._kept if each not in {candidate, *self._disputed}]
            if is_plain(candidate.witness):
                others = [each for each in others if is_plain(each.witness)]
            heirs = []
            for requirement in self._kept[candidate]:
                heir = next(
                    (each for each in others if each.testbed.catches(requirement.mutant)), None
                )
                if heir is None:
                    break
                heirs.append((heir, requirement))
            else:
                del self._kept[candidate]
                for heir, requirement in heirs:
                    self._kept[heir].insert(0, requirement)

    @property
    def found(self) -> list[Witness]:
        return [
            replace(each.witness, options=written_options(each.testbed.operator)).named(
                _stem(shown)
            )
            for each, shown in self._kept.items()
        ]

    def _round(self, idle: int, only_plain: bool) -> None:
        candidates = self._candidates(_DRAWN + 3 * idle, only_plain)
        shown = {each: self._shown_by(each) for each in candidates}
        for candidate in sorted(
            shown, key=lambda each: -len(shown[each]) / math.log(30 + each.elements)
        ):
            shown[candidate] = [each for each in shown[candidate] if each.text in self.missing]
            if not shown[candidate] or (candidate.is_blunt and idle <= 2):
                continue
            if objection := objection_to(candidate.witness):
                self._note(objection, candidate, shown[candidate])
                continue
            self._kept[candidate] = shown[candidate]
            self._remove(shown[candidate])
            return

    def _note(
        self, objection: Objection, candidate: Candidate, shown: Sequence[Requirement]
    ) -> None:
        """Give up on a requirement that shows only in candidates which LiteRT does not pass."""
        self.objections.append((objection, candidate.witness))
        for requirement in () if self._is_hoping else shown:
            self._objected[requirement.text].append((objection, candidate))
            if (
                len(self._objected[requirement.text]) >= _OBJECTIONS
                and len(shown) <= 2
                and requirement.text in self.missing
            ):
                self._settle(requirement)

    def _settle(self, requirement: Requirement) -> None:
        """A case that LiteRT answers wrongly is still a witness, and a finding too."""
        objected = self._objected[requirement.text]
        wrong = [each for objection, each in objected if objection.outcome is Outcome.DISPUTED]
        if wrong:
            smallest = min(wrong, key=lambda each: (each.is_blunt, each.elements))
            self._kept[smallest] = self._shown_by(smallest)
            self._disputed.add(smallest)
            self._remove(self._kept[smallest])
        else:
            ((commonest, _),) = Counter(each for each, _ in objected).most_common(1)
            self.refused[requirement.text] = commonest
            self._remove([requirement])

    def _remove(self, shown: Sequence[Requirement]) -> None:
        for requirement in shown:
            self.missing.pop(requirement.text, None)

    def _shown_by(self, candidate: Candidate) -> list[Requirement]:
        try:
            return [
                each for each in self.missing.values() if candidate.testbed.catches(each.mutant)
            ]
        except MemoryError:  # a mutant of a size can ask for a huge tensor
            return []

    def _candidates(self, draws: int, only_plain: bool) -> list[Candidate]:
        """Draw forms, and try first those that meet the most situations which are missing."""
        every = {requirement_in(each).text: each for each in situations_of(self.forms)}
        wanted = {text: each for text, each in every.items() if text in self.missing}
        ranked = []
        for _ in range(draws):
            aim = self.rng.choice(list(self.missing.values()))
            drawn = self._aimed(aim, wanted.get(aim.text))
            if drawn and (is_plain(drawn[0]) or not only_plain):
                witness, calls = drawn
                with suppress(*ILLEGAL):
                    met = sum(any(map(each.holds, calls)) for each in wanted.values())
                    ranked.append((met, witness))
        candidates: list[Candidate] = []
        for _, witness in sorted(ranked, key=lambda each: -each[0]):
            try:
                with np.errstate(all="ignore"):
                    witness = with_result_lattices(self.rng, witness, self.forms)
            except ILLEGAL:
                continue
            if candidate := candidate_of(witness, self.forms.kind):
                candidates.append(candidate)
            if len(candidates) == _TRIED:
                break
        return candidates

    def _aimed(
        self, aim: Requirement, situation: Situation | None
    ) -> tuple[Witness, list[KernelCall]] | None:
        """Drawing is cheap, so draw again until the situation holds, if the aim is one."""
        drawn = None
        for _ in range(_REDRAWN):
            with suppress(*ILLEGAL):
                if witness := self._drawn(aim):
                    model, feeds = lowered(witness)
                    (operator,) = model.main.operators
                    operands = (known_operands(operator, model, feed) for feed in feeds)
                    calls = [uncomputed_call(operator, each) for each in operands]
                    is_met = situation is None or any(map(situation.holds, calls))
                    drawn = witness, calls
                    if is_met:
                        break
        return drawn

    def _drawn(self, aim: Requirement) -> Witness | None:
        rng, template = self.rng, self.rng.choice(self.own_forms)
        source = rng.choice(
            [
                [each.witness for each in self._kept if each not in self._disputed],
                self.own_forms,
                self.other_forms,
                self.other_forms,
            ]
        )
        witness: Witness | None = rng.choice(source or self.own_forms)
        if witness and source is self.other_forms:
            witness = (
                template if self.forms.has_state else in_types_of(template, witness, self.forms)
            )
        if witness is None:
            return None
        witness = varied(rng, witness, self.forms, aim)
        is_long = aim.needs is Needs.LENGTH
        most = _MOST_IF_LONG if is_long and "accumulates" in aim.text else MOST_ELEMENTS
        if any(each and math.prod(each.shape) > most for each in witness.operands):
            return None
        return with_values(rng, witness, self.forms, is_long)


def _stem(shown: Sequence[Requirement]) -> str:
    """Name a witness by the last thing that it shows, which is the most particular."""
    words = re.findall(r"[A-Za-z0-9]+", re.sub(r"^is right where|\(\w+\)", "", shown[-1].text))
    return "_".join(word for word in words if word not in ("the", "of", "its", "is", "a"))[
        :48
    ].lower()
