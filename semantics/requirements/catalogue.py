"""Derive each kernel's requirements from its record, by families that know no one builtin.

To add a way of being wrong, write a family and list it here. It then applies to every kernel.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, Operator
from . import (
    in_corners,
    in_magnitudes,
    in_proportions,
    in_shapes,
    in_values,
    of_numbers,
    of_operands,
    of_options,
)
from .calls import KernelCall, Operands, Results
from .forms import BuiltinForms, KernelForms, options_read
from .kinds import KernelKind, stands_alone
from .requirement import Family, Requirement
from .situations import Demanded, Situation, Situations, as_requirements, requirement_in

FORM_SITUATIONS: list[Situations] = [
    in_shapes.storage,
    in_shapes.ranks_and_sizes,
    in_shapes.broadcasts,
    in_shapes.windows,
    in_shapes.option_values,
    in_shapes.places,
    in_shapes.counts,
    in_corners.long_lists,
    in_corners.odd_entries,
    in_corners.pairs_of_axes,
    in_corners.pairs_of_switches,
    in_corners.broadcast_batches,
    in_corners.scalars,
    in_proportions.images,
    in_proportions.groups,
    in_proportions.many_channels,
    in_proportions.results,
    in_proportions.padding_that_would_win,
    in_proportions.entries,
]
VALUE_SITUATIONS: list[Situations] = [
    in_values.values,
    in_values.packed_limits,
    in_values.long_sums,
    in_values.scales,
    in_corners.odd_values,
    in_magnitudes.magnitudes,
    in_magnitudes.rows,
    in_magnitudes.neighbours,
]
# These hold for the kernels that take every form.
OF_FORM: list[Family] = [
    of_operands.axes_dropped,
    of_operands.entries_confused,
    of_operands.entries_ignored,
    of_options.ignored,
    of_options.taken_for_a_neighbour,
    of_numbers.narrowed_indices,
    *(partial(as_requirements, each) for each in FORM_SITUATIONS),
]
# These hold for all.
OF_VALUES: list[Family] = [
    of_operands.partly_written,
    of_operands.ignored,
    of_operands.cached,
    of_operands.state_lost,
    *(partial(as_requirements, each) for each in VALUE_SITUATIONS),
    of_numbers.quantization_misread,
    of_numbers.badly_unpacked,
    of_numbers.badly_rounded,
    of_numbers.narrowed,
    of_numbers.short_accumulators,
    of_options.fused_activations,
]


def requirements_of(forms: KernelForms) -> list[Requirement]:
    families = [*(OF_FORM if forms.takes_every_form else ()), *OF_VALUES]
    return [requirement for family in families for requirement in family(forms)]


def hopes_of(forms: KernelForms) -> list[Requirement]:
    """Return the requirements that a kernel gains once a case is found that meets them."""
    families = [*(FORM_SITUATIONS if forms.takes_every_form else ()), *VALUE_SITUATIONS]
    every = (situation for family in families for situation in family(forms))
    rare = (each for each in every if each.demanded is Demanded.IF_FOUND)
    return [requirement_in(each) for each in rare if each.text not in forms.seen]


def situations_of(forms: KernelForms) -> list[Situation]:
    families = [*FORM_SITUATIONS, *VALUE_SITUATIONS] if forms.example.outputs else []
    return [situation for family in families for situation in family(forms)]


@dataclass
class Survey:
    """Gathers the kernels of some models, and the forms that each takes."""

    kernels: dict[KernelKind, KernelForms] = field(default_factory=dict)
    _builtins: dict[str, BuiltinForms] = field(default_factory=lambda: defaultdict(BuiltinForms))
    _unseen: dict[KernelKind, list[Situation]] = field(default_factory=dict)
    _watched: set[tuple[KernelKind, str]] = field(default_factory=set)

    def add(
        self, operator: Operator, model: Model, feeds: Sequence[Feed], runs: bool
    ) -> KernelKind:
        """`runs` says that a runtime took the model. Only then is its form known to be legal."""
        kind, operands = KernelKind.of(operator), known_operands(operator, model, feeds[0])
        if kind not in self.kernels:
            self.kernels[kind] = KernelForms(kind, operator, self._builtins[operator.name])
            every = situations_of(self.kernels[kind])
            self._unseen[kind] = [each for each in every if each.demanded is not Demanded.ALWAYS]
        forms = self.kernels[kind]
        if not (runs and stands_alone(operator)):
            return kind
        forms.stands_alone = True
        shapes = [operator.outputs[0].shape, *(x.shape for x in operands[:1] if x is not None)]
        if not (is_empty := any(0 in shape for shape in shapes)):
            forms.note_sizes(operands)
        # Which options a meaning reads may depend on those that are switched on.
        switches = (
            kind,
            str([v for v in vars(operator.options or self).values() if type(v) is bool]),
        )
        if switches not in self._watched and operator.options:
            self._watched.add(switches)
            forms.of_builtin.options |= options_read(operator, model, feeds)
        later = (known_operands(operator, model, feed) for feed in feeds[1:2])
        calls = [uncomputed_call(operator, each) for each in (operands, *later)]
        possible = (each for each in self._unseen[kind] if each.of_nothing or not is_empty)
        if met := {each.text for each in possible if any(map(each.holds, calls))}:
            self._unseen[kind] = [each for each in self._unseen[kind] if each.text not in met]
            forms.seen |= met
            forms.of_builtin.seen |= met
        return kind


def known_operands(operator: Operator, model: Model, feed: Feed) -> Operands:
    """Return the constants and the inputs among the operands, and None for the others."""
    fed = {tensor: feed[name] for name, tensor in model.inputs.items() if name in feed}
    for other in model.main.operators:  # a float input that is only quantized keeps its shape
        if other.name == "QUANTIZE" and other.inputs[0] in fed and other.outputs[0].lattice:
            source = other.inputs[0]
            real = source.lattice.real(fed[source]) if source.lattice else fed[source]
            fed[other.outputs[0]] = other.outputs[0].lattice.nearest(real)
    return [fed.get(tensor, tensor.constant) if tensor else None for tensor in operator.inputs]


def uncomputed_call(operator: Operator, operands: Operands) -> KernelCall:
    """Return a call that is enough to tell which situations hold."""

    def compute(*_: object) -> Results:
        raise AssertionError("a situation must not compute the operator")

    return KernelCall(operator, operands, None, compute)
