"""One model that LiteRT's CompiledModel has loaded, on any device."""

from typing import TYPE_CHECKING, Any

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import SIGNATURE
from .interface import Delegation, Unsupported
from .printed import listening
from .sessions import check_unchanged

if TYPE_CHECKING:
    from opgrid.flatmodel.model import Model, Tensor

_BOUND_TYPES = ("float32", "float16", "bfloat16", "int64", "int32", "int8", "uint8", "bool")
_TOO_SMALL = "Custom allocation is too small"


class CompiledSession:
    def __init__(self, compiled: Any, model: "Model", delegation: Delegation | None) -> None:
        self.compiled, self._model, self._delegation = compiled, model, delegation
        self._growing = growing_outputs(model)
        # This prepares the operators. A delegate says while it loads why one will fail, and only
        # a failure in this step is shown with those words. Open sizes must wait for the inputs.
        if not any(map(_has_open_size, model.inputs.values())):
            compiled.get_output_tensor_details(SIGNATURE)

    def delegation(self) -> Delegation | None:
        return self._delegation

    def invoke(self, inputs: Feed) -> Feed:
        from .compiled_buffers import run_signature

        outputs = self._model.outputs.values()
        for tensor in (*self._model.inputs.values(), *outputs):
            if tensor.dtype not in _BOUND_TYPES:
                raise Unsupported(f"CompiledModel's Python binding takes no {tensor.dtype} tensor")
        with listening() as printed:
            try:
                results, afterwards = run_signature(self.compiled, SIGNATURE, inputs, self._growing)
            except RuntimeError as error:
                if _TOO_SMALL in printed() and any(map(_has_open_size, outputs)):
                    raise Unsupported("an output grew past its buffer") from error
                raise
        if self._delegation in ("whole", "part"):  # the CPU's basic LSTM keeps its state in inputs
            check_unchanged(inputs, afterwards)
        return results


def _has_open_size(tensor: "Tensor") -> bool:
    """LiteRT takes a tensor of unknown rank for a scalar, so a scalar counts."""
    return bool(tensor.dynamic) or not tensor.shape


def growing_outputs(model: "Model") -> list[str]:
    """Name the outputs that need a larger buffer than LiteRT asks for.

    What follows from constants and shapes alone must not get one. LiteRT may fold it into a
    constant, and then copies as many bytes from that constant as the buffer holds.
    """
    varying = {tensor.index for tensor in model.main.inputs}
    for operator in model.main.operators:
        operands = {tensor.index for tensor in operator.inputs if tensor}
        if operator.name not in ("SHAPE", "RANK") and (operands & varying or not operands):
            varying |= {tensor.index for tensor in operator.outputs}
    return [name for name, y in model.outputs.items() if y.index in varying and _has_open_size(y)]


def any_model() -> bytes:
    from opgrid.flatmodel.model import Graph, Model, Operator, Tensor
    from opgrid.flatmodel.writer import write_model

    x, y = (Tensor(i, name, "float32", (4,), None, None) for i, name in enumerate("xy"))
    graph = Graph((x, y), (Operator("ABS", 1, False, (x,), (y,), None),), (x,), (y,))
    return write_model(Model([graph], {"x": x}, {"y": y}))
