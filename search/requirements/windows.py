"""Vary a convolution's or a pool's window: its sizes, strides and image, all at once."""

import random
from dataclasses import replace
from typing import Any

from opgrid.generators.direct.witness import Witness
from opgrid.semantics.operators import RECORDS
from opgrid.semantics.records.roles import Role
from opgrid.semantics.requirements.forms import KernelForms
from .edits import shape_of, with_operand


def with_another_window(rng: random.Random, witness: Witness, forms: KernelForms) -> Witness:
    """Draw height and width anew. Each style is one that kernels treat apart."""
    image = [rng.randint(4, 9), rng.randint(4, 9)]
    taps, strides = [rng.randint(2, 5), rng.randint(2, 5)], [rng.randint(1, 3), rng.randint(1, 3)]
    dilations = [rng.choice((1, 1, 2, 3)), rng.choice((1, 1, 2, 3))]
    padding = rng.choice(("SAME", "SAME", "VALID"))
    style = rng.choice(("any", "any", "any", "pointwise", "3 by 3", "sparse", "whole", "beyond"))
    if style != "any":
        dilations = [1, 1]
    if style == "pointwise":
        taps, strides = [1, 1], [1, 1]
    elif style == "3 by 3":
        taps = [3, 3]
    elif style == "sparse":
        taps, strides = [rng.randint(1, 2), rng.randint(1, 2)], [rng.randint(3, 4), 3]
    elif style == "whole":
        image, padding = taps, "VALID"
    elif style == "beyond":
        image, taps, padding = [2, 3], [rng.randint(4, 5), rng.randint(4, 7)], "SAME"
    options: dict[str, Any] = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    if "dilationHFactor" in forms.of_builtin.options:
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    if hasattr(forms.example.options, "filterHeight"):
        options |= {"filter_height": taps[0], "filter_width": taps[1]}
    for position, _ in forms.operands([Role.DATA, Role.WEIGHTS]):
        shape = list(shape_of(witness, position))
        if forms.record.operand(position).role is Role.WEIGHTS:
            shape[1:3] = taps  # in three dimensions too, since the depth comes first there
        elif forms.record.operand(0).role is Role.SHAPE:
            shape[-3:-1] = (max(size // step, 1) for size, step in zip(image, strides, strict=True))
            shape[-3:-1] = [1, 1] if style == "whole" else shape[-3:-1]
        else:
            shape[-3:-1] = image
        witness = with_operand(witness, position, shape=tuple(shape))
    return replace(witness, options=witness.options | options)


def with_fitting_result_shape(rng: random.Random, witness: Witness) -> Witness:
    """A transposed convolution's result must be an image whose windows are just its input.

    LiteRT does not check that, and what it then gives is nothing that another runtime must give.
    """
    weights, (batch, *grid, _) = shape_of(witness, 1), shape_of(witness, 2)
    channel_axis = RECORDS[witness.builtin].operand(1).channel_axis
    outputs, taps = (
        (weights[3], weights[:3]) if channel_axis is None else (weights[0], weights[1:3])
    )
    sizes = []
    for axis, count, width in zip("dhw"[-len(grid) :], grid, taps, strict=True):
        stride = witness.options.get(f"stride_{axis}", 1)
        reach = (width - 1) * witness.options.get(f"dilation_{axis}_factor", 1) + 1
        least = (count - 1) * stride + (reach if witness.options.get("padding") == "VALID" else 1)
        sizes.append(least + rng.choice((0, stride - 1)))
    shape = batch, *sizes, outputs
    return with_operand(witness, 0, shape=(len(shape),), values=(shape,))
