"""What an operator's page holds as JSON: the cases of every set that have it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from opgrid.diagnosis.columns import Column
from opgrid.diagnosis.kernels import stands_alone
from opgrid.diagnosis.observations import is_inherited
from opgrid.suite.cases import Kernel, Record
from .rendering import page_name


def by_operator(records: Iterable[Record]) -> Iterator[tuple[str, list[Record]]]:
    holding = defaultdict(list)
    for record in records:
        for name in {kernel.name for kernel in record.operators} if record.shipped else ():
            holding[name].append(record)
    yield from holding.items()


def kernel_label(kernel: Kernel) -> str:
    return f"{kernel.dtype or 'none'} v{kernel.version}"


def operator_data(
    name: str, records: Sequence[Record], columns: Sequence[Column]
) -> dict[str, Any]:
    def case(record: Record) -> dict[str, Any]:
        kernels = [kernel for kernel in dict.fromkeys(record.operators) if kernel.name == name]
        return _present(
            id=record.id,
            outcome=record.outcome,
            unexpected=record.unexpected,
            kernels=list(map(kernel_label, kernels)),
            alone=stands_alone(record, kernels[0]),
            results=[_result(record, column) for column in columns],
        )

    return {
        "backends": [column.label for column in columns],
        "pages": {name: page_name(name) for name in sorted({r.case_id.set for r in records})},
        "cases": list(map(case, records)),
    }


def _result(record: Record, column: Column) -> dict[str, Any] | None:
    if (result := column.results.get(record.id)) is None:
        return None
    return _present(
        outcome=result.outcome,
        unexpected=result.unexpected,
        delegation=result.delegation == "part" and "part",
        inherited=is_inherited(record, result),
    )


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
