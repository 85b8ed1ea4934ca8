"""What an operator's page holds as JSON: the cases of every set that have it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from opgrid.diagnosis.columns import Column
from opgrid.diagnosis.kernels import stands_alone
from opgrid.diagnosis.observations import is_inherited
from opgrid.suite.cases import CaseInfo, Kernel
from .rendering import page_name


def by_operator(infos: Iterable[CaseInfo]) -> Iterator[tuple[str, list[CaseInfo]]]:
    holding = defaultdict(list)
    for info in infos:
        for name in {kernel.name for kernel in info.operators} if info.shipped else ():
            holding[name].append(info)
    yield from holding.items()


def kernel_label(kernel: Kernel) -> str:
    return f"{kernel.dtype or 'none'} v{kernel.version}"


def operator_data(
    name: str, infos: Sequence[CaseInfo], columns: Sequence[Column]
) -> dict[str, Any]:
    def case(info: CaseInfo) -> dict[str, Any]:
        kernels = [kernel for kernel in dict.fromkeys(info.operators) if kernel.name == name]
        return _present(
            id=info.id,
            outcome=info.outcome,
            unexpected=info.unexpected,
            kernels=list(map(kernel_label, kernels)),
            alone=stands_alone(info, kernels[0]),
            results=[_result(info, column) for column in columns],
        )

    return {
        "backends": [column.label for column in columns],
        "pages": {name: page_name(name) for name in sorted({r.case_id.set for r in infos})},
        "cases": list(map(case, infos)),
    }


def _result(info: CaseInfo, column: Column) -> dict[str, Any] | None:
    if (result := column.results.get(info.id)) is None:
        return None
    return _present(
        outcome=result.outcome,
        unexpected=result.unexpected,
        delegation=result.delegation == "part" and "part",
        inherited=is_inherited(info, result),
    )


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
