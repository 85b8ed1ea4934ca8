"""The weights and state of recurrent cells, for either source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opgrid import Builder, Domain

CLIP = 0.25


@dataclass(frozen=True)
class CellLayout:
    """`kind` is "rnn", "gru" or "lstm". A state is a tuple that starts with the output."""

    kind: str
    activation: str = "tanh"
    features: Sequence[str] = ()  # of an LSTM: cifg, peephole, projection, clip, diagonal

    @property
    def gates(self) -> str:
        gates = {"rnn": "h", "gru": "zrh", "lstm": "ifco"}[self.kind]
        return gates[1:] if "cifg" in self.features else gates

    def state_sizes(self, units: int) -> dict[str, int]:
        outputs = units - 2 if "projection" in self.features else units
        return {"h0": outputs, "c0": units} if self.kind == "lstm" else {"h0": outputs}

    def shapes(self, depth: int, units: int) -> dict[str, tuple[int, ...]]:
        """By name: w_ for the input, u_ for the last output, p_ for peepholes and b_ for biases."""
        outputs = self.state_sizes(units)["h0"]
        recurrent = (units,) if "diagonal" in self.features else (units, outputs)
        shapes: dict[str, tuple[int, ...]] = {}
        for gate in self.gates:
            shapes |= {f"w_{gate}": (units, depth), f"u_{gate}": recurrent, f"b_{gate}": (units,)}
            if "peephole" in self.features and gate != "c":
                shapes[f"p_{gate}"] = (units,)
        if "projection" in self.features:
            shapes |= {"w_out": (outputs, units), "b_out": (outputs,)}
        return shapes

    def weights(
        self,
        t: Any,
        depth: int,
        units: int,
        prefix: str = "",
        power: float = 0.5,
        int8: bool = False,
    ) -> dict[str, Any]:
        """Scaled so that gates seldom saturate, and errors do not grow from step to step."""
        made = {}
        for name, shape in self.shapes(depth, units).items():
            limit = shape[1] ** -power if len(shape) == 2 else 1
            dtype = Builder.quantized("int8", limit / 127) if int8 and name[0] != "b" else "float32"
            made[name] = t.constant(prefix + name, shape, dtype, Domain(typical=(-limit, limit)))
        return made

    def operands(self, weights: Mapping[str, Any]) -> list[Any]:
        """The weights in the order of the fused builtins, with None for those it lacks."""
        lstm = "w_i w_f w_c w_o u_i u_f u_c u_o p_i p_f p_o b_i b_f b_c b_o w_out b_out"
        return [
            weights.get(name) for name in (lstm if self.kind == "lstm" else "w_h u_h b_h").split()
        ]
