"""How a set writes a `.tflite` graph itself. docs/guides/kernel-sets.md is its manual."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.arrays import (
    DTYPES,
    FLOAT8S,
    PACKED_BITS,
    Array,
    Shape,
    as_tensor,
    integer_limits,
    numpy_dtype,
    unpacked,
)
from opgrid.flatmodel.model import BUILTINS, Graph, Model, Operator, Signature, Tensor
from opgrid.flatmodel.options import flexbuffer, options_of
from opgrid.flatmodel.signature import SIGNATURE
from opgrid.generators.declare.tensors import (
    ANY,
    InputSpec,
    check_tensor,
    named_outputs,
    shapes_to_run,
)
from opgrid.generators.declare.values import Domain, random_values, rng_for
from opgrid.semantics.evaluation.evaluate import LoadedModel, NoMeaning
from opgrid.semantics.facts import takes_condition
from opgrid.semantics.operators import RECORDS
from opgrid.suite.modes import Mode
from .quantization import Quantized, filling
from .results import Samples, Type, as_sample, results_of, stated_result, typed_tensor

MAX_ELEMENTS = 1 << 25
_ALL_DTYPES = (*DTYPES, *FLOAT8S, *PACKED_BITS, "resource")


@dataclass(eq=False)
class _OpenGraph:
    samples: dict[Tensor, Samples] = field(default_factory=dict)  # of its tensors, in order
    operators: list[Operator] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    is_signature: bool = False  # else it is a subgraph, whose inputs are operands

    def closed(self, outputs: Sequence[Tensor]) -> Graph:
        return Graph(tuple(self.samples), tuple(self.operators), tuple(self.inputs), tuple(outputs))


class Builder:
    """Makes the tensors and operators of a case. Values come from the case's id and the seed.

    `mode` is the case's mode. Set `invocations` to run the model several times, with its state.
    """

    def __init__(self, seed: int, model_key: str, mode: Mode) -> None:
        self.mode, self.invocations = mode, 1
        self._seed, self._model_key = seed, model_key
        self._inputs: dict[str, InputSpec] = {}
        self._names: set[str] = set()
        self._graph = self._main = _OpenGraph(is_signature=True)
        self._signatures: list[Signature] = []
        self._graphs = [self._main.closed(())]
        self._machine = LoadedModel(Model(self._graphs, {}, {}))

    @staticmethod
    def quantized(
        dtype: str, scale: Any = None, zero_point: Any = 0, axis: int = 0, block: int | Shape = 0
    ) -> Quantized:
        """Make a type whose integers stand for `scale * (integer - zero_point)`.

        A list has an entry for each channel along `axis`. With `block`, which is a size along the
        last axis or a shape, an array has an entry for each block. An output may leave its scale
        open, and then gets the range of its values.
        """
        return Quantized(dtype, scale, zero_point, axis, block)

    def input(
        self, name: str, shape: Sequence[int | None], dtype: Type = "float32", domain: Domain = ANY
    ) -> Tensor:
        """Make a tensor that is fed at run time. A dimension of None or 0 runs at two sizes."""
        shapes = shapes_to_run(name, shape)
        return self._input(name, [size or None for size in shape], shapes, dtype, domain)

    def constant(
        self,
        name: str,
        shape: Sequence[int],
        dtype: Type = "float32",
        domain: Domain = ANY,
        sparse: Shape = (),
    ) -> Tensor:
        """Make a tensor of random values that is stored in the model.

        `sparse` is the shape of its blocks. Two thirds of them are zeros, and are not stored.
        """
        tensor, domain = self._new(name, shape, shape, dtype, domain)
        rng = rng_for(self._seed, self._model_key, name)
        values = random_values(rng, tensor.shape, _real_dtype(tensor, "float64"), domain)
        if sparse:
            values = np.where(_third_of_the_blocks(rng, tensor.shape, sparse), values, 0)
        stored = tensor.lattice.nearest(values) if tensor.lattice else values
        if not tensor.lattice:
            stored = values = stored.astype(numpy_dtype(unpacked(tensor.dtype)))
        tensor = replace(tensor, constant=stored, sparse=tuple(sparse))
        return self._add(tensor, name, [as_sample(values, tensor)])

    def operand(
        self,
        name: str,
        shape: Sequence[Any],
        kind: str,
        dtype: Type = "float32",
        domain: Domain = ANY,
    ) -> Tensor:
        """Make an input or a constant: `kind` is "runtime" or "constant"."""
        if kind not in ("runtime", "constant"):
            raise unknown("kind of operand", kind, ["runtime", "constant"])
        return (self.input if kind == "runtime" else self.constant)(name, shape, dtype, domain)

    def given(
        self, name: str, value: Any, kind: str = "runtime", dtype: Type = "int32", then: Any = None
    ) -> Tensor:
        """Make an operand with exactly this value. Of a quantized one, give the integers.

        `then` is the value of a runtime operand in a second invocation.
        """
        shape, first = np.shape(value), _as_real(name, value, dtype)
        domain = Domain(draw=lambda rng, shape: first)
        if kind != "runtime":
            return self.operand(name, shape, kind, dtype, domain)
        if then is not None:
            self.invocations = max(self.invocations, 2)
            turns = first, _as_real(name, np.reshape(then, shape), dtype)
            domain = replace(domain, turns=[_in_own_type(each, dtype) for each in turns])
        return self._input(name, shape, (shape,), dtype, domain)

    def state(self, name: str, shape: Sequence[int], dtype: Type = "float32") -> Tensor:
        """Make a variable tensor, in which a recurrent builtin keeps state. It starts at zero."""
        tensor = replace(self._new(name, shape, shape, dtype, ANY)[0], is_state=True)
        return self._add(tensor, name, [np.zeros(tensor.shape)])

    def op(
        self,
        builtin: str,
        /,
        *operands: Tensor | None,
        to: Type | list[Any] | None = None,
        shape: Sequence[Any] | None = None,
        op_version: int | None = None,
        intermediates: Sequence[Type] = (),
        **options: Any,
    ) -> Any:
        """Add an operator, and return its output. None stands for an operand that is left out.

        to: the output's type, if it is not the usual one. With a list, it returns a list.
        shape: the output's shape, or a list of them. It is needed only without a known meaning.
        op_version: the version to write, in place of the lowest that has all that is used.
        intermediates: the types of the tensors that lend their scales to an integer LSTM.
        options: the schema's, in snake case. A subgraph is a function of the operands, and a
            comparator one of two scalars of each.
        """
        self._check_own([each for each in operands if each is not None], f"an operand of {builtin}")
        custom, types = not builtin.isupper(), to if isinstance(to, list) else [to]
        if not (custom or builtin in BUILTINS.values()):
            raise unknown("builtin", builtin, BUILTINS.values())
        passed = [each for each in operands[1 if takes_condition(builtin) else 0 :] if each]
        if "comparator_subgraph_index" in options:
            passed = [replace(each, shape=(), dynamic=()) for each in passed for _ in range(2)]
        options = {name: self._with_subgraphs(value, passed) for name, value in options.items()}
        table, stored = (
            (None, flexbuffer(options)) if custom else (options_of(builtin, options), b"")
        )
        lent = tuple(self._add(typed_tensor(each, [0]), "scale", []) for each in intermediates)
        operator = Operator(builtin, 1, custom, operands, (), table, stored, lent)
        if shape is None:
            results = self._evaluated(operator, types)
        else:
            shapes = zip(types, shape if isinstance(to, list) else [shape], strict=True)
            results = [stated_result(operator, *each) for each in shapes]
        outputs = [self._add(each.tensor, builtin.lower(), each.samples) for each in results]
        operator = replace(operator, outputs=tuple(outputs))
        if not op_version and builtin in RECORDS:
            op_version = RECORDS[builtin].versions_used(operator)[-1]
        self._graph.operators.append(replace(operator, version=op_version or 1))
        return outputs if isinstance(to, list) else outputs[0]

    def signature(self, key: str, function: Callable[..., Any], *constants: Tensor) -> None:
        """Add a signature. Invocations call all of them in turn, the default one first.

        `function` makes its own inputs and returns its outputs, under names that no other signature
        has. Its arguments are `constants`, which the file stores once.
        """
        if self._graph is not self._main or key in (SIGNATURE, *(s.key for s in self._signatures)):
            raise ValueError(f"the signature {key!r} must be made once, and in the main graph")
        self._check_own(constants, f"an argument of the signature {key!r}")
        if any(each.constant is None for each in constants):
            raise ValueError("signatures share only constants; keep state in a resource variable")
        self._graph = _OpenGraph(is_signature=True)
        shared = [self._add(each, each.name, self._main.samples[each]) for each in constants]
        graph, inputs, outputs = self._with_ports(function(*shared))
        if not inputs:
            raise ValueError(f"the signature {key!r} needs an input, by whose name it is called")
        self._signatures.append(Signature(key, len(self._graphs), inputs, outputs))
        self._graphs.append(graph)
        self._graph = self._main

    def _model(self, returned: Any) -> Model:
        self._graphs[0], inputs, outputs = self._with_ports(returned)
        return Model(self._graphs, inputs, outputs, self._signatures)

    def _with_ports(self, returned: Any) -> tuple[Graph, dict[str, Tensor], dict[str, Tensor]]:
        """Close the graph of a signature. Return it, with its inputs and outputs by name."""
        outputs = named_outputs(returned)
        self._check_own(list(outputs.values()), "an output")
        for name, tensor in outputs.items():
            _check_port(name, tensor)
            if any(name in each.outputs for each in self._signatures):
                raise ValueError(f"two signatures have the output {name!r}; return dicts")
        inputs = {tensor.name: tensor for tensor in self._graph.inputs}
        return self._graph.closed(list(dict.fromkeys(outputs.values()))), inputs, outputs

    def _evaluated(self, operator: Operator, types: Sequence[Type | None]) -> Sequence[Any]:
        if operator.name not in RECORDS:
            raise ValueError(f"{operator.name} has no known meaning, so give its `shape`")
        samples = [self._graph.samples[each] if each else None for each in operator.inputs]
        try:
            return results_of(self._machine, operator, samples, types)
        except NoMeaning as error:
            raise InputError(str(error)) from None

    def _with_subgraphs(self, value: Any, operands: Sequence[Tensor]) -> Any:
        if isinstance(value, list | tuple) and any(map(callable, value)):
            return [self._subgraph(function, operands) for function in value]
        return self._subgraph(value, operands) if callable(value) else value

    def _subgraph(self, function: Callable[..., Any], operands: Sequence[Tensor]) -> int:
        outer, self._graph = self._graph, _OpenGraph()
        for operand in operands:
            copy = replace(operand, constant=None, sparse=(), is_state=False)
            samples = outer.samples.get(operand) or [as_sample(np.zeros(()), operand)]
            self._graph.inputs.append(self._add(copy, "operand", samples))
        returned = function(*self._graph.inputs)  # nothing, if it only sets variables
        outputs = [] if returned is None else list(named_outputs(returned).values())
        self._check_own(outputs, "an output of a subgraph")
        self._graphs.append(self._graph.closed(outputs))
        self._graph = outer
        return len(self._graphs) - 1

    def _input(
        self, name: str, declared: Any, shapes: tuple[Shape, ...], dtype: Type, domain: Domain
    ) -> Tensor:
        if not self._graph.is_signature:
            raise ValueError(f"a subgraph cannot make the input {name!r}; pass it as an operand")
        tensor, domain = self._new(name, declared, max(shapes, key=math.prod), dtype, domain)
        _check_port(name, tensor)
        spec = InputSpec(name, shapes, _real_dtype(tensor, "float32"), domain, name)
        rng = rng_for(self._seed, self._model_key, name)
        drawn = domain.turns or [random_values(rng, shape, spec.dtype, domain) for shape in shapes]
        self._inputs[name] = spec
        self._graph.inputs.append(self._add(tensor, name, [as_sample(x, tensor) for x in drawn]))
        return self._graph.inputs[-1]

    def _new(
        self, name: str, declared: Any, largest: Sequence[int], dtype: Type, domain: Domain
    ) -> tuple[Tensor, Domain]:
        """Check a tensor that the set names. Return it, with the domain of its real values."""
        check_tensor(name, largest, domain, self._names, MAX_ELEMENTS)
        self._names.add(name)
        tensor = typed_tensor(dtype, declared)
        if tensor.lattice:
            return tensor, filling(domain, tensor.lattice)
        if tensor.dtype in PACKED_BITS:
            low, high = integer_limits(tensor.dtype)
            domain = replace(domain, low=max(low, domain.low), high=min(high, domain.high))
        return tensor, domain

    def _add(self, tensor: Tensor, name: str, samples: Samples) -> Tensor:
        if tensor.dtype not in _ALL_DTYPES:
            raise unknown("dtype", tensor.dtype, _ALL_DTYPES)
        index = len(self._graph.samples)
        # Some runtimes go by name, so no two tensors share one.
        is_own = tensor.constant is not None or tensor.is_state or name in self._inputs
        added = replace(tensor, index=index, name=name if is_own else f"{name}:{index}")
        self._graph.samples[added] = samples
        return added

    def _check_own(self, tensors: Sequence[Any], role: str) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise ValueError(f"{role} is a {type(tensor).__name__}; make a tensor with `given`")
            if tensor not in self._graph.samples:
                raise ValueError(f"{role}, {tensor.name}, belongs to another graph")


def _as_real(name: str, value: Any, dtype: Type) -> Any:
    if not isinstance(dtype, Quantized):
        return value
    value, (low, high) = np.asarray(value), integer_limits(dtype.dtype)
    if value.size and (value.dtype.kind not in "iu" or value.min() < low or value.max() > high):
        raise ValueError(f"{name!r} must hold integers from {low} to {high}")
    return dtype.lattice(value.shape).real(value)


def _in_own_type(real: Any, dtype: Type) -> Array:
    return (
        np.asarray(real)
        if isinstance(dtype, Quantized)
        else as_tensor(real).astype(numpy_dtype(dtype))
    )


def _real_dtype(tensor: Tensor, if_quantized: str) -> str:
    if tensor.dtype not in _ALL_DTYPES:
        raise unknown("dtype", tensor.dtype, _ALL_DTYPES)
    return if_quantized if tensor.lattice or tensor.dtype in FLOAT8S else unpacked(tensor.dtype)


def _check_port(name: str, tensor: Tensor) -> None:
    if tensor.dtype in (*FLOAT8S, *PACKED_BITS, "resource"):
        through = "QUANTIZE or DEQUANTIZE" if tensor.lattice else "CAST"
        raise ValueError(f"runtimes cannot pass {name!r} as {tensor.dtype}; go through {through}")


def _third_of_the_blocks(rng: np.random.Generator, shape: Shape, block: Shape) -> Array:
    if len(block) != len(shape) or any(n % size for n, size in zip(shape, block, strict=True)):
        raise ValueError(f"blocks of {list(block)} do not tile the shape {list(shape)}")
    kept = rng.random([n // size for n, size in zip(shape, block, strict=True)]) < 1 / 3
    kept.flat[:1] = True  # a tensor without data would be no constant
    return np.kron(kept, np.ones(block, bool))
