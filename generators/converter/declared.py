"""The graph of a set that is declared with `@op_set`: its inputs, and TensorFlow's opinion."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.model import Model, as_tensor_holds
from opgrid.generators.declare.calibration import calibration_samples
from opgrid.generators.declare.inputs import case_inputs, unsnapped_inputs
from opgrid.generators.failure import CaseFailure, Converted, in_stage
from opgrid.generators.source import Draft, Opinion, Task, Unsnapped, as_model_gives
from opgrid.semantics.evaluation.against_graph import GraphFacts
from opgrid.suite.outcomes import Stage
from .convert import Request
from .evaluate import Evaluators, GraphEvaluator
from .fake_quantization import asked_steps
from .graph import BuiltGraph
from .prepared import ConvertedCase, model_with_ports_of


@dataclass(frozen=True, eq=False)
class DeclaredGraph:
    """See `Prepared` for the methods."""

    task: Task
    request: Request
    seed: int
    evaluators: Evaluators

    @property
    def graphdef(self) -> Any:
        return self.request.built.definition

    def checked_model(self, converted: Converted) -> Model:
        built = self.request.built
        if isinstance(converted, CaseFailure):
            # The converter is to blame only for a graph that TensorFlow itself can run.
            with in_stage(Stage.TENSORFLOW):
                first = self.task.cases[0]
                self._run(case_inputs(built.inputs, built.invocations, first, self.seed, None))
        return model_with_ports_of(built, converted)

    def inputs(self, case: ConvertedCase) -> Sequence[Feed]:
        specs = self.request.built.inputs
        return case_inputs(specs, self._invocations(case), case.spec, self.seed, case.model)

    def outputs(self, case: ConvertedCase) -> Sequence[Feed]:
        return self._run(case.inputs)

    def unsnapped(self, case: ConvertedCase) -> Unsnapped | None:
        built, count = self.request.built, self._invocations(case)
        if not (inputs := unsnapped_inputs(built.inputs, count, case.spec, self.seed, case.model)):
            return None
        calibration = partial(calibration_samples, built.inputs, case.spec, self.seed)
        return Unsnapped(inputs, self._run(inputs), calibration)

    def draft(self, case: ConvertedCase) -> Draft:
        built, op_set, model, spec = self.request.built, self.task.op_set, case.model, case.spec
        opinion = Opinion(
            _as_model_gives(case.outputs, built, model),
            exact=case.outputs,
            operands=[{**spec.params, **built.constants, **feed} for feed in case.inputs],
            graph=GraphFacts(built.folding_error, asked_steps(built)),
            is_one_function=built.is_one_function,
            in_own_types=partial(_outputs_in_own_types, case.inputs, built, model),
            unsnapped=case.unsnapped,
        )
        return Draft(
            case.flatbuffer,
            model,
            [
                {n: as_tensor_holds(feed[n], t) for n, t in model.inputs.items()}
                for feed in case.inputs
            ],
            mode=spec.id.mode,
            opinion=opinion,
            formula=op_set.bound,
            emits=op_set.emitted_by(spec),
            stateful=built.stateful or (len(case.inputs) > 1 and model.has_variable_tensors),
            skipped_by=spec.skipped_by,
            place=op_set.place,
        )

    def _invocations(self, case: ConvertedCase) -> int:
        """The converter may give a model state that its graph does not have."""
        return max(self.request.built.invocations, 1 + case.model.has_variable_tensors)

    def _run(self, inputs: Sequence[Feed]) -> Sequence[Feed]:
        return self.evaluators.of(self.request.built, self.task.op_set.float64).run(inputs)


def _outputs_in_own_types(inputs: Sequence[Feed], built: BuiltGraph, model: Model) -> list[Feed]:
    with closing(GraphEvaluator(built, float64=False)) as evaluator:
        return _as_model_gives(evaluator.run(inputs), built, model)


def _as_model_gives(outputs: Sequence[Feed], built: BuiltGraph, model: Model) -> list[Feed]:
    dtypes = {name: built.outputs[name].dtype.name for name in model.outputs}
    return [{n: as_model_gives(own[n], dtypes[n], n, model) for n in dtypes} for own in outputs]
