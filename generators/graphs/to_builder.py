"""Lower a graph to builtins with a `Builder`, and quantize it as the case's mode says."""

from itertools import count
from typing import Any

import numpy as np

from opgrid.flatmodel.model import Tensor
from opgrid.generators.direct.quantization import Quantized
from opgrid.semantics.facts import channel_axis, required_lattice
from opgrid.semantics.operators import RECORDS
from opgrid.suite.modes import Mode
from .description import INPUT, Graph, outputs
from .plan import StepOutput, plan
from .table import ENTRIES
from .values import REAL, Value

_WEIGHT_STEPS = 127


def to_builder(b: Any, graph: Graph) -> list[Tensor]:
    """Build the graph, and return its outputs."""
    g, tensors = DirectGraph(b), list[Tensor]()
    for number, step in enumerate(plan(graph)):
        if entry := ENTRIES.get(step.node.name):
            given = (tensors[x.step] if isinstance(x, StepOutput) else x for x in step.arguments)
            tensors.append(entry.direct(g, *given))
        elif step.node.name == INPUT:
            tensors.append(g.input(f"x{number}", step.result))
        else:
            tensors.append(g.constant(step.result, REAL))
    return [g.output(tensors[number]) for number in outputs(graph)]


class DirectGraph:
    """What a direct lowering writes with. A builtin without an integer kernel runs in float."""

    def __init__(self, b: Any) -> None:
        self._b = b
        self._mode: Mode = b.mode
        self._names = (f"c{number}" for number in count())
        self._converted: dict[tuple[Tensor, bool], Tensor] = {}

    def input(self, name: str, x: Value) -> Tensor:
        is_quantized = x.dtype == REAL and self._mode.ports != REAL
        return self._b.input(
            name, x.shape, self._covering(x) if is_quantized else x.dtype, x.domain
        )

    def output(self, tensor: Tensor) -> Tensor:
        return self._as(tensor, self._mode.ports != REAL)

    def constant(self, x: Value, dtype: str | Quantized) -> Tensor:
        if dtype == REAL and self._mode.weights == "float16":
            return self._b.op("DEQUANTIZE", self.constant(x, "float16"))
        if x.low == x.high and isinstance(dtype, str):
            return self._b.given(next(self._names), np.full(x.shape, x.low), "constant", dtype)
        return self._b.constant(next(self._names), x.shape, dtype, x.domain)

    def weights(self, w: Value, axis: int = 0, hybrid: bool = True) -> Tensor:
        """Make weights with a scale for each output channel, if the mode quantizes them."""
        if self._mode.weights != "int8" or not (hybrid or self._mode.is_integer):
            return self.constant(w, REAL)
        scales = [
            w.peak / _WEIGHT_STEPS * (1 + channel % 3 / 4) for channel in range(w.shape[axis])
        ]
        return self.constant(w, self._b.quantized("int8", scales, axis=axis))

    def layer(self, builtin: str, x: Tensor, w: Value, **options: Any) -> Tensor:
        """Add a builtin that takes data, weights and a bias."""
        axis = channel_axis(builtin) or 0
        x, weights = self._as(x, self._mode.is_integer), self.weights(w, axis)
        dtype = REAL
        if x.lattice and weights.lattice:
            scales = (x.lattice.scale * weights.lattice.scale).ravel().tolist()
            dtype = self._b.quantized("int32" if x.dtype == "int8" else "int64", scales)
        # Small, so that the limits of the result hold.
        bias = self.constant(w.shaped([w.shape[axis]]).within(-w.peak / 64, w.peak / 64), dtype)
        return self._b.op(builtin, x, weights, bias, **options)

    def op(self, builtin: str, *operands: Any, **options: Any) -> Any:
        """An operand is a tensor, a `Value` for a constant, or integers such as axes."""
        record, activations = RECORDS[builtin], self._mode.activations
        too_wide = activations == "int16" and any(each.at_most_8_bits for each in record.operands)
        in_integers = f"q{activations}" in record.types and not too_wide
        given = [self._as(x, in_integers) if isinstance(x, Tensor) else x for x in operands]
        first = next((x.lattice for x in given if isinstance(x, Tensor) and x.lattice), None)
        # The quantization spec gives all operands of these builtins one scale.
        shared = None
        if first and required_lattice(builtin, first) is first:
            shared = self._b.quantized(first.dtype, float(first.scale), int(first.zero_point))

        def made(x: Any) -> Tensor:
            if isinstance(x, Value):
                is_quantized = x.dtype == REAL and first
                return self.constant(x, (shared or self._covering(x)) if is_quantized else x.dtype)
            if not isinstance(x, Tensor):
                return self._b.given(next(self._names), x, "constant")
            if shared and x.lattice and x.lattice is not first:
                return self._b.op("QUANTIZE", x, to=shared)
            return x

        if builtin in ("ADD", "SUB") and first and first.dtype == "int16":
            # As the quantizer does. Else scales near powers of two pick a kernel that only shifts.
            options["pot_scale_int16"] = False
        return self._b.op(builtin, *map(made, given), **options)

    def _as(self, x: Tensor, quantized: bool) -> Tensor:
        """Quantize or dequantize real values, once for all readers."""
        is_weights = x.lattice is not None and x.constant is not None
        if is_weights or (x.dtype != REAL if quantized else x.lattice is None):
            return x
        if (x, quantized) not in self._converted:
            self._converted[x, quantized] = (
                self._b.op("QUANTIZE", x, to=self._b.quantized(self._mode.activations))
                if quantized
                else self._b.op("DEQUANTIZE", x)
            )
        return self._converted[x, quantized]

    def _covering(self, x: Value) -> Quantized:
        lattice = Quantized(self._mode.activations).covering(np.array([x.low, x.high], float))
        return self._b.quantized(lattice.dtype, float(lattice.scale), int(lattice.zero_point))
