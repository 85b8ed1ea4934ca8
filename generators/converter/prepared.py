"""What the converter's source needs of a graph, be it a set's own or an upstream op file's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, read_model
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.failure import CaseFailure, Converted, in_stage
from opgrid.generators.source import Draft, Unsnapped
from opgrid.suite.outcomes import Stage
from .convert import Request
from .graph import BuiltGraph


@dataclass(frozen=True, eq=False)
class ConvertedCase:
    """A case whose model exists. Its stages fill in the last three fields."""

    spec: CaseSpec
    graph: "Prepared"
    flatbuffer: bytes
    model: Model
    inputs: Sequence[Feed] = ()  # for each invocation, as real values
    outputs: Sequence[Feed] = ()  # TensorFlow's, before any rounding
    unsnapped: Unsnapped | None = None


class Prepared(Protocol):
    """A task whose graph is built. The methods are its stages after conversion, in order."""

    @property
    def request(self) -> Request: ...

    @property
    def graphdef(self) -> Any: ...

    def checked_model(self, converted: Converted) -> Model:
        """Read what the converter made. Raise CaseFailure if it made nothing, or nothing fit."""

    def inputs(self, case: ConvertedCase) -> Sequence[Feed]: ...

    def outputs(self, case: ConvertedCase) -> Sequence[Feed]: ...

    def unsnapped(self, case: ConvertedCase) -> Unsnapped | None:
        """Return what the model's scales are judged by, if they are to be judged."""

    def draft(self, case: ConvertedCase) -> Draft: ...


def model_with_ports_of(built: BuiltGraph, converted: Converted) -> Model:
    if isinstance(converted, CaseFailure):
        raise converted
    with in_stage(Stage.CONVERTER):
        model = read_model(converted)
    if set(model.outputs) != set(built.outputs) or not set(model.inputs) <= set(built.inputs):
        ports = f"{sorted(model.inputs)} -> {sorted(model.outputs)}"
        raise CaseFailure(Stage.CONVERTER, f"the signature has {ports}")
    return model
