"""Choose a small suite that covers the most of a large one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.workers.executor import Executor
from opgrid.diagnosis.columns import read_sets
from opgrid.flatmodel.signature import PLUMBING
from opgrid.report.pages import ZipReport, prepare_report, write_index
from opgrid.suite.cases import CaseInfo
from opgrid.suite.ids import SET_NAME, spell_loosely
from opgrid.suite.ledger import LedgerLine, grouped
from opgrid.suite.outcomes import Outcome
from opgrid.suite.selection import SelectedCase, SelectedCases
from opgrid.suite.zips.locations import SuiteLocation
from opgrid.suite.zips.packing import FORMAT_VERSION, SELECTED, Header, Packed, pack
from opgrid.suite.zips.reader import OwnSuite
from opgrid.suite.zips.upstream_writer import script_name
from opgrid.suite.zips.writer import SUITE_ZIP, write_zip
from .requirements.coverage import ledger_of
from .submodular import pick

# What covering one thing of each kind is worth. Each of the first four outweighs all below it.
WORTH = {
    "builtins with a witness": 1e15,
    "requirements in the main types": 1e12,
    "requirements in other types": 1e9,
    "builtins": 1e6,
    "builtin-versions": 30,
    "builtin-types": 20,
    "sets": 100,
    "values by builtin and type": 70,
    "values by set and type": 15,
    "shapes by set": 8,
    "options by builtin": 30,
    "parameter values": 1.5,
    "pairs of parameter values": 0.05,
}
# Most runtimes have these, and most models use them.
_MAIN_TYPES = ("float32", "int8", "int32", "int64")
_FIRST_WITNESSED = ("float32", "int8", "int16", "int32")  # quantized or not

Trait = tuple[object, ...]  # its kind comes first


@dataclass(frozen=True)
class Selected:
    count: int
    kept: dict[str, tuple[int, int]]  # for each kind, how many of how many
    lost: dict[str, list[str]]


def select(cases: SelectedCases, budget: int, out: Path, executor: Executor) -> Selected:
    earlier = _earlier_selection(cases.sources, out)
    shown_by = grouped(ledger_of(cases, executor, cases.filter.operators), "witness")
    numbers: dict[Trait, int] = {}
    ids, covers, merits = [], [], []
    for entry in cases:
        info = replace(entry.info, operators=entry.kernels())
        ids.append(info.id)
        own = dict.fromkeys([*_as_witness(shown_by.get(info.id, ())), *_traits(info)])
        covers.append([numbers.setdefault(trait, len(numbers)) for trait in own])
        merits.append(_merit(info))
    traits = list(numbers)
    chosen = pick(covers, {n: WORTH[str(t[0])] for t, n in numbers.items()}, merits, budget)
    written = _write(cases, {ids[item] for item in chosen}, out)
    for path in earlier - written:
        SUITE_ZIP.remove(path)
    write_index(out)
    covered = {number for item in chosen for number in covers[item]}
    totals, lost = defaultdict[str, int](int), defaultdict(list)
    for number, (kind, *what) in enumerate(traits):
        totals[str(kind)] += 1
        if number not in covered:
            lost[str(kind)].append(" ".join(map(str, what)))
    kept = {kind: (totals[kind] - len(lost[kind]), totals[kind]) for kind in WORTH}
    return Selected(len(chosen), kept, lost)


def _as_witness(lines: Sequence[LedgerLine]) -> Iterator[Trait]:
    for line in lines:
        types = "the main" if line.dtype.removeprefix("q") in _FIRST_WITNESSED else "other"
        yield "builtins with a witness", line.builtin
        yield f"requirements in {types} types", line.kernel, line.requirement


def _traits(info: CaseInfo) -> Iterator[Trait]:
    name, values = info.case_id.set, info.case_id.values
    yield "sets", name
    for kernel in info.operators:
        yield "builtins", kernel.name
        yield "builtin-versions", kernel.name, f"v{kernel.version}"
        yield "builtin-types", kernel.name, kernel.dtype
    if not _can_fail_a_run(info):
        return
    tested = [k for k in info.operators if k.name not in PLUMBING]
    for kernel in (kernel for kernel in tested if kernel.dtype in _MAIN_TYPES):
        yield "values by set and type", name, kernel.dtype, values
        if len(tested) == 1 and sum(map(math.prod, _output_shapes(info))) > 8:
            # Random floats show precision and edges show range; an integer's edges show both.
            if values == "edges" or kernel.dtype in _MAIN_TYPES[:2]:
                yield "values by builtin and type", kernel.name, kernel.dtype, values
            for key, value in info.params.items():
                if isinstance(value, str | bool) and key != "dtype" and kernel.dtype == "float32":
                    yield "options by builtin", kernel.name, key, value
    for shape in _output_shapes(info):
        yield "shapes by set", name, "batched" if len(shape) > 1 and shape[0] > 1 else "single"
        yield "shapes by set", name, "ragged" if math.prod(shape) % 8 else "even"
    spelled = [f"{key}={spell_loosely(value)}" for key, value in sorted(info.params.items())]
    spelled.append(f"mode={info.case_id.mode}")
    yield from (("parameter values", name, each) for each in spelled)
    yield from (("pairs of parameter values", name, *pair) for pair in combinations(spelled, 2))


def _can_fail_a_run(info: CaseInfo) -> bool:
    """Return whether a failure of this case would be news, and fail a run."""
    excused = info.outcome is Outcome.DISPUTED or info.case_id.values == "nonfinite"
    return not (info.weak or excused)


def _output_shapes(info: CaseInfo) -> list[tuple[int, ...]]:
    return [out.value.shape for each in info.invocations[-1:] for out in each.outputs.values()]


def _merit(info: CaseInfo) -> float:
    """Score a case by its number of output elements: a few dozen show far more than one."""
    outputs = sum(map(math.prod, _output_shapes(info)))
    return 4 * math.log2(1 + min(outputs, 128)) * _can_fail_a_run(info)


def _earlier_selection(sources: Sequence[SuiteLocation], out: Path) -> set[Path]:
    zips = set(out.glob("*.zip"))
    for path in sorted(zips):
        if any(source.path.resolve() == path.resolve() for source in sources):
            raise InputError(f"{out} holds the suite that is selected from; choose another --out")
        ours = [SuiteLocation(path, path, path.stem)] if SUITE_ZIP.is_at(path) else []
        facts = next(read_sets(ours), None)
        if facts is None or SELECTED not in facts.header.flags:
            raise InputError(
                f"{out} holds {path.name}, which is no earlier selection; choose another --out"
            )
    prepare_report(out)
    return zips


def _write(cases: SelectedCases, ids: set[str], out: Path) -> set[Path]:
    def packed(entry: SelectedCase) -> Packed:
        case = entry.suite.fetch(entry.info).parse()
        flat = not entry.info.has_bounds
        info = replace(entry.info, operators=entry.kernels(), upstream_tolerance=flat)
        # Only the generator knew all its reasons to keep a case from upstream's driver.
        script = script_name(info.case_id.stem)
        listed = not isinstance(entry.suite, OwnSuite) or entry.suite.archive.has(script)
        return pack(replace(case, info=info), as_text_too=listed)

    by_set: dict[str, tuple[Header, list[Packed]]] = {}
    chosen = (entry for entry in cases if entry.info.id in ids)
    for (suite, name), entries in groupby(chosen, lambda e: (e.suite, e.info.case_id.set)):
        if not SET_NAME.fullmatch(name):
            raise InputError(f"the set name {name!r} cannot name a zip")
        header = suite.header() if isinstance(suite, OwnSuite) else Header(FORMAT_VERSION)
        header = replace(
            header,
            format=FORMAT_VERSION,
            set=name,
            flags=header.flags | {SELECTED: "True"},
            edition="",
            checksum="",
        )
        by_set.setdefault(name, (header, []))[1].extend(map(packed, entries))
    prepare_report(out, by_set)
    for name, (header, own) in by_set.items():
        write_zip(out / f"{name}.zip", header, own, ZipReport)
    return {out / f"{name}.zip" for name in by_set}
