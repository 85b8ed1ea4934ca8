"""Build a case's TensorFlow graph."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from opgrid.base.user_code import call_by_name
from opgrid.flatmodel.arrays import Feed
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.declare.tensors import InputSpec, named_outputs
from opgrid.semantics.arithmetic.interval import SINGLE
from .tensors import Tensors
from .tf_import import tf
from .tf_private import add_node

STATEFUL_INVOCATIONS = 3
_FEWEST_FOLDED_TERMS = 16  # covers the root and the division of a batch normalization
# Any of these may cancel, however it is lowered.
_SUMS = re.compile("Einsum|MatMul|Conv|Pool|FFT|Xla|Sum|Cumsum|Mean|AddN|ScatterNd")
_EXACT_OPS = ("Placeholder", "Identity", "Neg")
_WRITES_A_VARIABLE = re.compile(
    r"Assign\w*VariableOp|ResourceScatter\w+|ResourceStridedSliceAssign"
)


@dataclass(frozen=True, eq=False)
class BuiltGraph:
    graph: Any
    definition: Any  # its GraphDef
    inputs: dict[str, InputSpec]
    outputs: dict[str, Any]  # tensors, by signature name
    constants: Feed
    converter_options: Mapping[str, Any]
    variables: tuple[Any, ...]
    stateful: bool = False
    has_drawn_constants: bool = False  # those depend on the case's mode

    @property
    def invocations(self) -> int:
        if self.stateful:
            return STATEFUL_INVOCATIONS
        return max((len(spec.shapes) for spec in self.inputs.values()), default=1)

    @cached_property
    def ops(self) -> frozenset[str]:
        """The types of its nodes, those in its functions too."""
        return frozenset(node.op for node in nodes(self.definition))

    @cached_property
    def folding_error(self) -> float:
        """How far rounding may move a sum of products of the constants, such as `c @ w`."""
        stored = (node.attr["value"].tensor for node in self.definition.node if node.op == "Const")
        floats = [
            tf.make_ndarray(each) for each in stored if self.constants and each.dtype == tf.float32
        ]
        if len(floats) < 2:
            return 0
        *_, second, first = sorted(float(np.abs(x[np.isfinite(x)]).max(initial=0)) for x in floats)
        terms = max(_FEWEST_FOLDED_TERMS, *(max(x.shape, default=1) for x in floats))
        return terms * SINGLE.eps * first * max(second, 1)

    @cached_property
    def is_one_function(self) -> bool:
        """Whether one op computes the outputs from one or two inputs, and adds up no terms."""
        ops = [node.op for node in self.definition.node if node.op not in _EXACT_OPS]
        return len(ops) == 1 and len(self.inputs) <= 2 and not _SUMS.search(ops[0])

    @cached_property
    def initializers(self) -> list[str]:
        tables = self.graph.get_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS)
        return [op.name for op in (*(v.initializer for v in self.variables), *tables)]


def build_graph(op_set: OpSet, case: CaseSpec, seed: int) -> BuiltGraph:
    graph, tensors = tf.Graph(), Tensors(seed, case.id.model_key)
    with graph.as_default():
        returned = named_outputs(call_by_name(op_set.build, case.params, tensors))
        outputs = {name: _as_output(graph, value, name) for name, value in returned.items()}
    variables = tuple(graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES))
    definition = without_counters(graph.as_graph_def())
    initializers = {variable.initializer.name for variable in variables}
    stateful = any(
        _WRITES_A_VARIABLE.fullmatch(node.op) and node.name not in initializers
        for node in nodes(definition)
    )
    inputs, constants, options = tensors._inputs, tensors._constants, tensors._converter_options
    drawn = bool(constants.keys() - tensors._given)
    return BuiltGraph(
        graph, definition, inputs, outputs, constants, options, variables, stateful, drawn
    )


def _as_output(graph: Any, value: Any, name: str) -> Any:
    if tf.is_symbolic_tensor(value) and value.graph is graph and value.dtype.is_numpy_compatible:
        return add_node(graph, "Identity", name, [value])
    return tf.identity(value, name=name)


def without_counters(definition: Any) -> Any:
    """Renumber a GraphDef's functions, whose names hold a process-wide counter."""
    names = (function.signature.name for function in definition.library.function)
    numbered = [re.fullmatch(r"(.*)_(\d+)(\D*)", name) for name in names]
    in_order = sorted(filter(None, numbered), key=lambda match: int(match[2]))
    rename_functions(definition, {m[0]: f"{m[1]}_{i}{m[3]}" for i, m in enumerate(in_order)})
    return definition


def rename_functions(definition: Any, renamed: Mapping[str, str]) -> None:
    for function in definition.library.function:
        function.signature.name = renamed.get(function.signature.name, function.signature.name)
    definition.library.function.sort(key=lambda function: function.signature.name)
    for node in nodes(definition) if renamed else ():
        node.op = renamed.get(node.op, node.op)
        for attribute in node.attr.values():
            for reference in (attribute.func, *attribute.list.func):
                if reference.name in renamed:
                    reference.name = renamed[reference.name]


def nodes(definition: Any) -> Iterator[Any]:
    yield from definition.node
    for function in definition.library.function:
        yield from function.node_def


def new_session(graph: Any) -> Any:
    return tf.compat.v1.Session(graph=graph, config=session_config())


@cache
def session_config() -> Any:
    """Use one thread, so that sums have one order, and no Grappler, so ops run as written."""
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return config
