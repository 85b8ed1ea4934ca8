"""Many NPUs and microcontrollers refuse all but plain models, so a witness should be one."""

from opgrid.generators.direct.witness import Witness
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.builtin import type_name
from opgrid.semantics.records.roles import Role
from opgrid.semantics.requirements.forms import KernelForms

_USUAL_TYPES = ("float32", "qint8", "qint16")
_USUALLY_CONSTANT = (Role.WEIGHTS, Role.BIAS, Role.SHAPE, Role.AXIS)
_HIGHEST_RANK = 4


def is_for_small_runtimes(forms: KernelForms) -> bool:
    tensor = forms.record.typed_tensor(forms.example)
    return forms.takes_every_form and tensor is not None and type_name(tensor) in _USUAL_TYPES


def is_plain(witness: Witness) -> bool:
    """Whether it has four axes at most, and constant weights, sizes and axes."""
    record = RECORDS[witness.builtin]
    return all(
        len(tensor.shape) <= _HIGHEST_RANK
        and (tensor.kind != "input" or record.operand(position).role not in _USUALLY_CONSTANT)
        for position, tensor in enumerate(witness.operands)
        if tensor
    )
