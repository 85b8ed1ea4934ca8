"""What the pages that list cases of several sets hold as JSON: an operator's, and that of all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from opgrid.diagnosis.columns import Column
from opgrid.diagnosis.kernels import stands_alone
from opgrid.suite.cases import CaseInfo, Kernel, tested_kernels
from opgrid.suite.ids import spell_loosely
from opgrid.suite.results import Result
from .rendering import page_name

_LONGEST_MESSAGE = 160


class _Verdict(NamedTuple):
    outcome: str
    standing: str
    known_bug: str
    message: str
    delegation: str = ""


class Row(NamedTuple):
    info: CaseInfo
    defaults: str  # the parameters that its id leaves out
    verdicts: tuple[_Verdict | None, ...]  # the generator's, and then each back end's


def rows_of(infos: Iterable[CaseInfo], columns: Sequence[Column]) -> list[Row]:
    def row(info: CaseInfo) -> Row:
        message = info.message[:_LONGEST_MESSAGE]
        made = _Verdict(info.outcome, info.standing, info.known_bug, message)
        results = (column.results.get(info.id) for column in columns)
        unsaid = (each for each in info.params.items() if f"{each[0]}=" not in info.id)
        defaults = " ".join(f"{name}={spell_loosely(value)}" for name, value in unsaid)
        return Row(info, defaults, (made, *(_verdict(r) if r else None for r in results)))

    return list(map(row, infos))


def _verdict(result: Result) -> _Verdict:
    message, in_part = result.message[:_LONGEST_MESSAGE], "part" * (result.delegation == "part")
    return _Verdict(result.outcome, result.standing, result.known_bug, message, in_part)


def by_operator(rows: Iterable[Row]) -> dict[str, list[Row]]:
    holding = defaultdict(list)
    for row in rows:
        for name in {kernel.name for kernel in row.info.operators} if row.info.shipped else ():
            holding[name].append(row)
    return holding


def kernel_label(kernel: Kernel) -> str:
    return f"{kernel.dtype or 'none'} v{kernel.version}"


def listing(rows: Sequence[Row], columns: Sequence[Column], operator: str = "") -> dict[str, Any]:
    """Many cases share their operators and their verdicts, so a case holds those by number."""
    models, verdicts = dict[tuple[Kernel, ...], int](), dict[_Verdict | None, int]()
    cases = [
        {
            "id": row.info.id,
            "defaults": row.defaults,
            "model": models.setdefault(row.info.operators, len(models)),
            "verdicts": [verdicts.setdefault(each, len(verdicts)) for each in row.verdicts],
        }
        for row in rows
    ]
    sets = sorted({row.info.case_id.set for row in rows})
    return {
        "backends": [column.label for column in columns],
        "operator": operator,
        "pages": {name: f"{'../' * bool(operator)}sets/{page_name(name)}" for name in sets},
        "models": [_model(kernels, operator) for kernels in models],
        "verdicts": [each and {k: v for k, v in each._asdict().items() if v} for each in verdicts],
        "cases": cases,
    }


def names_and_types(kernels: tuple[Kernel, ...]) -> dict[str, Any]:
    """What a page's filters know of a case's operators."""
    return {
        "operators": list(dict.fromkeys(kernel.name for kernel in kernels)),
        "types": sorted({kernel.dtype for kernel in tested_kernels(kernels)}),
    }


def _model(kernels: tuple[Kernel, ...], operator: str) -> dict[str, Any]:
    own = [kernel for kernel in dict.fromkeys(kernels) if kernel.name == operator]
    return {
        **names_and_types(kernels),
        "kernels": list(map(kernel_label, own)),
        "alone": bool(own) and stands_alone(kernels, own[0]),
    }
