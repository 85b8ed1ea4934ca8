"""Write a graph as the source of an op set, by recording the calls that build it."""

import json
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.declare.values import Domain
from opgrid.generators.direct.builder import Builder
from opgrid.generators.direct.quantization import Quantized
from opgrid.generators.graphs.description import parse
from opgrid.generators.graphs.to_builder import to_builder
from opgrid.generators.graphs.to_tensorflow import to_tensorflow


def op_set_source(op_set: OpSet, case: CaseSpec, name: str, seed: int) -> str:
    """The set has the same graph. Its random values are others, since they come from its ids."""
    log, graph, mode = _Transcript(), parse(case.params["graph"]), case.id.mode
    if op_set.origin.converts:
        from opgrid.generators.converter.tensors import Tensors
        from opgrid.generators.converter.tf_import import tf

        with tf.Graph().as_default():
            t = _Recorded(Tensors(seed, case.id.model_key), "t", log)
            results = to_tensorflow(_Recorded(tf, "tf", log), t, graph)
        imports, source, argument = "import tensorflow as tf\n", "", "t"
    else:
        results = to_builder(_Recorded(Builder(seed, case.id.model_key, mode), "b", log), graph)
        imports, source, argument = "", ', source="direct"', "b"
    body = "".join(f"    {line}\n" for line in (*log.lines, f"return {log.source(results)}"))
    imports = "import numpy as np\n" * ("np." in body) + imports
    return (
        f"# {case.id}\n{imports}\nfrom opgrid import Domain, op_set\n\n\n"
        f'@op_set(modes="{mode}", values=["random", "edges"]{source})\n'
        f"def {name}({argument}):\n{body}"
    )


@dataclass
class _Transcript:
    lines: list[str] = field(default_factory=list)
    # By identity. Each result is kept too, so that no other object takes its id.
    _names: dict[int, tuple[str, Any]] = field(default_factory=dict)

    def note(self, call: str, result: Any) -> None:
        name = call if isinstance(result, Quantized) else f"v{len(self.lines)}"
        if name != call:
            self.lines.append(f"{name} = {call}")
        self._names[id(result)] = name, result
        for number, item in enumerate(result if isinstance(result, list | tuple) else ()):
            self._names[id(item)] = f"{name}[{number}]", item

    def source(self, value: Any) -> str:
        if id(value) in self._names:
            return self._names[id(value)][0]
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.source, value))}]"
        if isinstance(value, Domain):
            return f"Domain({value.low}, {value.high}, typical={value.typical})"
        if isinstance(value, np.ndarray):  # a splat
            return f"np.full({list(value.shape)}, {value.flat[0]})"
        return json.dumps(value) if isinstance(value, str) else repr(value)


@dataclass(frozen=True)
class _Recorded:
    """Stands for a module or an object, and notes each call of its functions."""

    _real: Any
    _source: str
    _log: _Transcript

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._real, name)
        leads_to_calls = callable(value) or isinstance(value, ModuleType)
        return _Recorded(value, f"{self._source}.{name}", self._log) if leads_to_calls else value

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        texts = [*map(self._log.source, arguments)]
        texts += [f"{name}={self._log.source(value)}" for name, value in named.items()]
        result = self._real(*arguments, **named)
        self._log.note(f"{self._source}({', '.join(texts)})", result)
        return result
