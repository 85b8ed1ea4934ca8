"""PyTorch's programs, converted by litert-torch."""

from . import quiet  # noqa: F401

# isort: split
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import litert_torch
import numpy as np
import torch

from opgrid.flatmodel.arrays import Array, dtype_name, numpy_dtype
from opgrid.generators.declare.values import Domain
from opgrid.generators.parts import prefix
from .program import FrameworkTensors, Program
from .source import Framework, framework_source
from .torch_private import remember_composite_ops

remember_composite_ops()

_WEIGHTS, _VARIANCES = Domain(typical=(-0.5, 0.5)), Domain(typical=(0.5, 2))


class TorchTensors(FrameworkTensors):
    def module(self, name: str, make: Callable[[], Any]) -> Callable[..., Any]:
        """Make a `torch.nn.Module` once, whose weights are constants of the case."""
        if name not in self._kept:
            layer = make().eval()
            floats = {key: x for key, x in layer.state_dict().items() if x.is_floating_point()}
            self._kept[name] = layer, {key: (tuple(x.shape), x.dtype) for key, x in floats.items()}
        layer, forms = self._kept[name]
        state = {
            key: self.constant(
                f"{name}_{key.replace('.', '_')}",
                shape,
                dtype,
                _VARIANCES if key.endswith("running_var") else _WEIGHTS,
            )
            for key, (shape, dtype) in forms.items()
        }
        return lambda *inputs, **named: torch.func.functional_call(layer, state, inputs, named)

    @staticmethod
    def tensor(values: Array) -> Any:
        if dtype_name(values) == "bfloat16":
            return torch.tensor(values.astype(np.float32)).bfloat16()
        return torch.tensor(values)

    @staticmethod
    def array(tensor: Any) -> Array:
        tensor = tensor.detach().resolve_conj().resolve_neg().clone()
        if tensor.dtype == torch.bfloat16:
            return tensor.float().numpy().astype(numpy_dtype("bfloat16"))
        return np.asarray(tensor.numpy(), order="C")

    def _dtype_name(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.")


class Programs(torch.nn.Module):  # type: ignore[misc]
    """Several programs side by side. Each has a prefix on the names of its tensors."""

    def __init__(self, programs: Mapping[str, Program]) -> None:
        super().__init__()
        self._programs = programs
        for mark, program in programs.items():
            for name, values in program.constants.items():
                self.register_buffer(f"stored_{mark}{name}", TorchTensors.tensor(values))
        self.eval()

    def samples(self) -> dict[str, Any]:
        return {
            mark + name: TorchTensors.tensor(values)
            for mark, program in self._programs.items()
            for name, values in program.samples.items()
        }

    def forward(self, **inputs: Any) -> dict[str, Any]:
        outputs: dict[str, Any] = {}
        for mark, program in self._programs.items():
            values = {name: inputs[mark + name] for name in program.inputs}
            values |= {name: self.get_buffer(f"stored_{mark}{name}") for name in program.constants}
            outputs |= {mark + name: y for name, y in program.call(values).items()}
        return outputs


def _converted(module: Programs) -> bytes:
    return bytes(litert_torch.convert(module, sample_kwargs=module.samples()).model_content())


def _convert(program: Program) -> bytes:
    module = Programs({"": program})
    try:
        return _converted(module)
    except Exception:
        _check_capture(module)
        raise


def _check_capture(module: Programs) -> None:
    """What PyTorch itself cannot export is no fault of the converter."""
    try:
        torch.export.export(module, (), module.samples())
    except Exception as error:
        raise NotImplementedError(f"torch.export cannot capture it: {error!r}") from None


def _convert_together(programs: Sequence[Program]) -> bytes:
    return _converted(Programs({prefix(number): each for number, each in enumerate(programs)}))


PYTORCH = Framework("PyTorch", TorchTensors, _convert, _convert_together)
torch_source = partial(framework_source, PYTORCH)
