"""The text of a bug report, with the model in plain sight."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Operator, Tensor, read_model
from opgrid.runners.support.facts import options_in_words
from opgrid.suite.cases import Case
from opgrid.suite.results import Result

_MOST_VALUES, _MOST_OPERATORS = 128, 12  # that are written out
_DEEDS = {"mismatch": "wrong result", "error": "error on a valid model", "timeout": "hang"}


def issue_text(case: Case, result: Result, versions: Mapping[str, str]) -> bytes:
    """Return Markdown for the runtime's issue tracker."""
    model = read_model(case.model)
    operators = model.main.operators[:_MOST_OPERATORS]
    names = ", ".join(dict.fromkeys(op.name for op in operators)) or "A model without operators"
    number = result.mismatches[0].invocation if result.mismatches else 0
    invocation = case.invocations[number]
    tensors = [
        *(f"input {name} = {_values(x)}" for name, x in invocation.inputs.items()),
        *(f"wanted output {name} = {_values(y.right)}" for name, y in invocation.outputs.items()),
    ]
    by_reference = "LiteRT's reference kernels pass it.\n" * (result.reference == "pass")
    sections = [
        f"# {names}: {_DEEDS.get(result.outcome, result.outcome)}",
        "## What happens",
        _fenced([result.message, *result.log.splitlines()[-10:]]) + f"\n{by_reference}".rstrip(),
        "## The model",
        _fenced([line for operator in operators for line in _described(operator)]),
        f"## The values{f', in invocation {number}' * (len(case.invocations) > 1)}",
        _fenced(tensors),
        "## To see it",
        "Run `python repro.py` in the attached folder. It needs only NumPy and the runtime. It "
        "prints what is wrong, and exits with 0 once that is mended.",
        "## Versions",
        _fenced([*(f"{name} {version}" for name, version in versions.items()), f"case {case.id}"]),
    ]
    return "\n\n".join(sections).encode(errors="replace") + b"\n"


def _described(operator: Operator) -> Iterator[str]:
    options = ", ".join(f"{k}={v}" for k, v in options_in_words(operator.options).items())
    yield f"{operator.name}, version {operator.version}" + f": {options}" * bool(options)
    for role, tensors in (("operand", operator.inputs), ("result", operator.outputs)):
        yield from (f"  {role} {at}: {_tensor(each)}" for at, each in enumerate(tensors))


def _tensor(tensor: Tensor | None) -> str:
    if tensor is None:
        return "absent"
    text = f"{tensor.name!r}, {tensor.dtype}{list(tensor.shape)}"
    if lattice := tensor.lattice:
        scale, zero_point = (_values(np.squeeze(x)) for x in (lattice.scale, lattice.zero_point))
        text += f", scale {scale}, zero point {zero_point}"
    return text if tensor.constant is None else f"{text} = {_values(tensor.constant)}"


def _values(x: Array) -> str:
    if x.size > _MOST_VALUES:
        return f"({x.size:,} values)"
    return " ".join(np.array2string(x, separator=", ", floatmode="unique").split())


def _fenced(lines: list[str]) -> str:
    """The fence is longer than any in the text, which so stays text."""
    text = "\n".join(lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"
