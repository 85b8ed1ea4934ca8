"""What correct kernels may give for a whole network, where intervals would widen past all use.

A variant makes one choice inside each operator's interval, and goes on from that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from opgrid.flatmodel.arrays import Array, Feed
from opgrid.flatmodel.model import Model, Operator, Tensor
from opgrid.semantics.arithmetic.interval import Interval
from opgrid.semantics.records.losses import Losses
from .evaluate import Evaluator


def variant_outputs(model: Model, feeds: Sequence[Feed], losses: Losses) -> Iterator[list[Feed]]:
    """Yield each variant's outputs. Raises NoMeaning."""
    # Integer kernels may round down or up throughout. Float errors have no such bias.
    for leaning in (0.0, 0.5, 1.0) if model.is_quantized else (0.5,):
        meaning = _Variant(model, losses=losses, leaning=leaning).outputs(feeds)
        yield [{name: x.ideal for name, x in own.items()} for own in meaning]


@dataclass(eq=False)
class _Variant(Evaluator):
    leaning: float = 0.5  # how often a quantized element takes the upper end
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(self, operator: Operator, values: dict[Tensor, Interval]) -> None:
        super().run(operator, values)
        self.constants.clear()  # a large model's weights, in float64, would fill the memory
        for tensor in operator.outputs:
            x = values[tensor]
            chosen = self._chosen(x, tensor) if x.ideal.dtype.kind == "f" else x.ideal
            values[tensor] = Interval.exact(chosen, x.precision)

    def _chosen(self, x: Interval, tensor: Tensor) -> Array:
        upward = self.rng.random(x.shape) < (self.leaning if tensor.lattice else 0.5)
        end = np.where(upward, x.high, x.low)
        if x.typical is not None and not tensor.lattice:  # a long sum never comes near its ends
            near = np.clip(end, x.ideal - x.typical, x.ideal + x.typical)
            end = np.where(x.typical > 0, near, end)
        return np.where(np.isfinite(end) & np.isfinite(x.ideal), end, x.ideal)
