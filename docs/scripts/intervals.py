"""Write docs/reference/intervals.md, which pins each record's intervals. `make docs` runs this."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from opgrid.flatmodel.arrays import is_inexact
from opgrid.flatmodel.model import Lattice, Operator, Tensor
from opgrid.flatmodel.signature import PLUMBING
from opgrid.generators.declare.expand import GridFilter, expand
from opgrid.generators.declare.sets import CaseSpec, OpSet, names
from opgrid.generators.declare.sources import SOURCES
from opgrid.generators.settings import Settings
from opgrid.generators.source import Draft, Task
from opgrid.ops.kernels.catalogue import direct_sets
from opgrid.semantics.arithmetic.interval import HALF, Amount, Interval, NoMeaning, precision_of
from opgrid.semantics.evaluation.evaluate import Arithmetic, Evaluator
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import type_name
from opgrid.semantics.records.roles import Role

PAGE = Path(__file__).parent.parent / "reference" / Path(__file__).with_suffix(".md").name
EXACT = "exact"
INTRODUCTION = """\
# Intervals

How much room each [record](operators.md) leaves below and above the ideal value, for each of its
kernels, on one small case of the catalogue at seed 0. `make docs` writes this page. A test works
the figures out again and fails if one has moved by over 2%, so no budget changes unseen.

- `-3 +3 ULP` is the room below and above. It is summed over the finite elements, and divided by
  epsilon times the sum of their sizes. Under `fp16`, float32 counts in the ULP of float16.
- `~5` is the [typical error](../concepts/meaning.md#the-rms-check), in the same unit.
- `slack` is the mean room of a quantized result in steps, before it is rounded to the nearest.
- `steps` is the mean room after that rounding, and `units` that of plain integers or booleans.
- A kernel is named by its type, and by that of its weights if that is another.
- The room includes what the operands bring along. Outputs that differ in it have a figure each.
"""


@dataclass(frozen=True)
class Row:
    builtin: str
    kernel: str
    strict: str
    fp16: str
    case: str


@dataclass(eq=False)
class _Watching(Evaluator):
    """Keeps each quantized result as it is before its rounding, which would hide a small change."""

    unrounded: dict[Lattice, tuple[Interval, Amount]] = field(default_factory=dict)

    def requantized(self, x: Interval, lattice: Lattice, slack: Amount) -> Interval:
        self.unrounded[lattice] = x, slack
        return super().requantized(x, lattice, slack)


def page() -> str:
    found = rows()
    exact = defaultdict(list)
    lines = [INTRODUCTION, "| Builtin | Kernel | `strict` | `fp16` | Case |", "| --- " * 5 + "|"]
    for row in found:
        if row.strict == row.fp16 == EXACT:
            exact[row.builtin].append(row.kernel)
        else:
            cells = row.builtin, row.kernel, row.strict, row.fp16, f"`{row.case}`"
            lines.append(f"| {' | '.join(cells)} |")
    lines += ["", "## Exact under both profiles", "", "| Builtin | Kernels |", "| --- | --- |"]
    lines += [f"| {builtin} | {', '.join(kernels)} |" for builtin, kernels in exact.items()]
    lines += ["", "## Legal types without a case here", "", "| Builtin | Types |", "| --- | --- |"]
    for name, record in sorted(RECORDS.items()):
        pinned = {row.kernel.partition(" by ")[0] for row in found if row.builtin == name}
        if lacking := record.types - pinned - {""}:
            lines.append(f"| {name} | {', '.join(sorted(lacking))} |")
    return "\n".join(lines) + "\n"


@functools.cache
def rows() -> list[Row]:
    found = _rows_of(direct_sets(), set(RECORDS))
    if lacking := RECORDS.keys() - {row.builtin for row in found}:
        from opgrid.compat.adapter import set_loader  # this imports TensorFlow
        from opgrid.generators.driver.loading import load_sets

        found += _rows_of(load_sets(set_loader(())).values(), lacking)
    # A record that no set can emit may have the very function of another.
    for name in RECORDS.keys() - {row.builtin for row in found}:
        twins = [row for row in found if RECORDS[row.builtin].meaning is RECORDS[name].meaning]
        found += [replace(row, builtin=name) for row in twins]
    return sorted(found, key=lambda row: (row.builtin, row.kernel))


def _rows_of(sets: Iterable[OpSet], builtins: set[str]) -> list[Row]:
    found: dict[tuple[str, str], Row] = {}
    for task, draft in _drafts(_plainest_cases(sets, builtins)):
        case, model = task.cases[0], draft.model
        tested = set(task.op_set.emitted_by(case)) or builtins.difference(PLUMBING)
        # The values inside a subgraph are not kept.
        seen = (op for op in model.operators() if op in model.main.operators or not op.outputs)
        for operator in seen:
            if operator.name in tested & builtins:
                key = operator.name, _kernel(operator)
                if key not in found:
                    rooms = _room(draft, operator, "declared"), _room(draft, operator, "float16")
                    found[key] = Row(*key, *rooms, str(case.id))
    return list(found.values())


def _plainest_cases(sets: Iterable[OpSet], builtins: set[str]) -> list[Task]:
    """Choose a case for each builtin, mode, type and type of weights. The plainest come first."""

    def drawbacks(task: Task) -> tuple[object, ...]:
        case = task.cases[0]
        is_kernel_set = task.op_set.name.startswith("kernel_")
        return not is_kernel_set, case.grid != "types", case.id.params.count("="), str(case.id)

    candidates = defaultdict(list)
    for op_set in sets:
        for case in _cases_of(op_set, builtins):
            types = [str(case.params.get(name, "")).split(".")[0] for name in ("dtype", "weights")]
            # The integer LSTMs' sets name no builtin, and a switch chooses between two.
            switches = tuple(value for value in case.params.values() if isinstance(value, bool))
            for name in op_set.emitted_by(case) or [(op_set.name, switches)]:
                if name in builtins or not op_set.emits:
                    # Each conversion is slow, and a builtin without a type needs only one.
                    is_typed = name not in RECORDS or any(RECORDS[name].types)
                    kernel = (case.id.mode, *types) if is_typed else ()
                    candidates[name, kernel].append(Task(op_set, [case]))
    return sorted((min(tasks, key=drawbacks) for tasks in candidates.values()), key=drawbacks)


def _cases_of(op_set: OpSet, builtins: set[str]) -> Iterable[CaseSpec]:
    if op_set.emits:
        is_wanted = callable(op_set.emits) or not builtins.isdisjoint(names(op_set.emits))
    else:
        is_wanted = op_set.name.startswith("kernel_") and builtins == RECORDS.keys()
    only_random = GridFilter([f"{op_set.name}/*/random/*"])
    return expand(op_set, only_random) if is_wanted and not op_set.large else ()


def _drafts(tasks: list[Task]) -> Iterator[tuple[Task, Draft]]:
    """Leave out what cannot be built or converted."""
    for source in SOURCES:
        own = [task for task in tasks if task.op_set.origin_of(task.cases[0]).name == source]
        own = [replace(task, position=position) for position, task in enumerate(own)]
        attempts = SOURCES[source].load("drafts")(own, Settings(seed=0)) if own else ()
        for attempt in sorted(attempts, key=lambda each: each.position):
            if isinstance(attempt.draft, Draft):
                yield own[attempt.position], attempt.draft


def _kernel(operator: Operator) -> str:
    record = RECORDS[operator.name]
    typed = record.typed_tensor(operator)
    weights = (t for i, t in enumerate(operator.inputs) if record.operand(i).role is Role.WEIGHTS)
    tensors = filter(None, [typed, next(filter(None, weights), None)])
    return " by ".join(dict.fromkeys(map(type_name, tensors))) or "no type"


def _room(draft: Draft, operator: Operator, arithmetic: Arithmetic) -> str:
    """Describe the operator's outputs the last time that it runs, when state has had an effect."""
    machine = _Watching(draft.model, arithmetic)
    with np.errstate(all="ignore"):
        try:
            runs = machine.invoke(draft.inputs)
            *_, values = (each for each in runs if each.keys() >= set(operator.outputs))
        except NoMeaning:
            return "no meaning"
        rooms = (_room_of(values[tensor], tensor, machine) for tensor in operator.outputs)
        return "; ".join(dict.fromkeys(room for room in rooms if room != EXACT)) or EXACT


def _room_of(x: Interval, tensor: Tensor, machine: _Watching) -> str:
    if x.random:
        return "random"
    if tensor.lattice in machine.unrounded:
        x, slack = machine.unrounded[tensor.lattice]
        below, above = (np.mean(each / tensor.lattice.scale + slack) for each in _distances(x))
        return f"-{below:.3g} +{above:.3g} slack"
    if x.is_exact or not x.ideal.size or np.array_equal(x.low, x.high):
        return EXACT
    below, above = _distances(x)
    if not is_inexact(tensor.dtype):
        step, unit = (tensor.lattice.scale, "steps") if tensor.lattice else (1, "units")
        return f"-{np.mean(below / step):.3g} +{np.mean(above / step):.3g} {unit}"
    is_halved = machine.arithmetic == "float16" and tensor.dtype in ("float32", "complex64")
    finite = np.isfinite(below + above)
    if not finite.any():
        return "any value"
    eps = HALF.eps if is_halved else precision_of(tensor.dtype).eps
    ulp = eps * (np.abs(x.ideal)[finite].sum() or 1)
    # The profile `fp16` has no check of the typical error.
    has_typical = x.typical is not None and machine.arithmetic != "float16"
    typical = f" ~{np.sum(x.typical * finite, where=finite) / ulp:.3g}" if has_typical else ""
    return f"-{below[finite].sum() / ulp:.3g} +{above[finite].sum() / ulp:.3g}{typical} ULP"


def _distances(x: Interval) -> tuple[np.ndarray, np.ndarray]:
    ideal, low, high = (each * 1.0 for each in (x.ideal, x.low, x.high))
    return np.asarray(np.abs(ideal - low)), np.asarray(np.abs(high - ideal))


if __name__ == "__main__":
    PAGE.write_text(page())
