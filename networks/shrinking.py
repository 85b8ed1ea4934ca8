"""Cut a failing model down to the fewest neighbouring layers that still fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from opgrid.base.errors import InputError
from opgrid.base.workers.executor import Mapper
from opgrid.base.workers.isolated import in_isolation
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.codec import unpack_model
from opgrid.flatmodel.cutting import CannotCut, Cutter
from opgrid.flatmodel.model import Operator, read_model
from opgrid.generators.reference import ON_REFERENCE
from opgrid.generators.source import Draft
from opgrid.suite.cases import LAYER, Case, CaseInfo
from opgrid.suite.results import Result
from opgrid.suite.zips.packing import Packed
from opgrid.suite.zips.reader import RawCase
from .parts import finished, info_of, layers_in, name_of, part_draft, traced
from .wholes import unchanged_draft

_SHORT = 3  # layers; the intervals of a longer chain are too wide
Layers = list[tuple[int, Operator]]


@dataclass(frozen=True)
class Shrunk:
    layers: Layers
    packed: Packed
    result: Result


def shrink_model(case: Case, failure: Result, judges: Mapper) -> Shrunk | None:
    """Return the smallest part that ends as `failure` did. None if no cut-out part does."""
    feeds = [each.inputs for each in case.invocations]
    flatbuffer, traces = in_isolation(partial(traced, case.model, feeds), ON_REFERENCE)
    model = read_model(flatbuffer)
    cut = partial(part_draft, model, Cutter(unpack_model(flatbuffer)), traces=traces)
    search = _Search(case.info.case_id.set, cut, failure, judges)
    layers = list(layers_in(model))
    before = len(layers) + 1
    while len(layers) < before:  # what is gone from one end may let more go from the other
        before = len(layers)
        layers = search.trimmed(layers, lambda own, count: own[:-count])
        layers = search.trimmed(layers, lambda own, count: own[count:])
    for layer in layers[1:-1]:  # those of another branch stand between neighbours
        if search.fails(rest := [each for each in layers if each is not layer]):
            layers = rest
    return search.smallest


@dataclass
class _Search:
    name: str
    cut: Callable[[Sequence[Operator]], Draft]
    failure: Result
    judges: Mapper
    smallest: Shrunk | None = None
    _passing: set[tuple[int, ...]] = field(default_factory=set)

    def trimmed(self, layers: Layers, without: Callable[[Layers, int], Layers]) -> Layers:
        count = len(layers) // 2
        while count:
            if count < len(layers) and self.fails(shorter := without(layers, count)):
                layers = shorter
            else:
                count //= 2
        return layers

    def fails(self, layers: Layers) -> bool:
        numbers, operators = zip(*layers, strict=True)
        if numbers in self._passing:
            return False
        params = {LAYER: f"{numbers[0]}to{numbers[-1]}", "op": name_of(operators[-1])}
        info = info_of(self.name, dict(params), operators)
        try:
            draft = self.cut(operators)
            make = partial(_case_of, info, draft.flatbuffer, draft.inputs, len(layers) <= _SHORT)
            packed = in_isolation(make, ON_REFERENCE)
        except (CannotCut, InputError):
            packed = Packed(info)
        if (info := packed.info).shipped:
            raw = RawCase(info, packed.files[info.model], packed.files[info.tensors], "a part")
            (result,) = self.judges.map([[raw]])
            if result.outcome is self.failure.outcome and not result.like_reference:
                self.smallest = Shrunk(layers, packed, result)
                return True
        self._passing.add(numbers)
        return False


def _case_of(info: CaseInfo, flatbuffer: bytes, feeds: Sequence[Feed], is_short: bool) -> Packed:
    if is_short:
        return finished(info, Draft(flatbuffer, read_model(flatbuffer), feeds))
    return finished(info, unchanged_draft(flatbuffer, feeds, None))
