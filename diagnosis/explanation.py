"""Find the operator at which a back end leaves a model's meaning."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import DTYPES, Feed
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import CannotCut, add_outputs
from opgrid.flatmodel.model import Model, read_model
from opgrid.runners.expectations import under_profile, with_accuracy
from opgrid.runners.operators import JudgedOutput, expected_of, judge_operators
from opgrid.runners.support.accuracy import Accuracy
from opgrid.runners.tracing import Trace, trace
from opgrid.runners.worker import Judge
from opgrid.semantics.arithmetic.interval import NoMeaning
from opgrid.semantics.comparison.profiles import Profile
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.semantics.evaluation.legality import Violation, why_illegal
from opgrid.semantics.facts import unpacks
from opgrid.suite.cases import Case
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result

_Outputs = Sequence[dict[str, Expected]]  # for each invocation


@dataclass(frozen=True, eq=False)
class Subject:
    """A model and its invocations. `outputs` is empty if nothing says what they should be."""

    flatbuffer: bytes
    feeds: Sequence[Feed]
    outputs: _Outputs


@dataclass(frozen=True, eq=False)
class JudgedRun:
    """One run of the model, judged by the model's own outputs."""

    result: Result
    wrong: Sequence[str]  # a line for each wrong output

    @property
    def ran(self) -> bool:
        return self.result.outcome in (RunOutcome.PASS, RunOutcome.NOT_DELEGATED)

    @property
    def failed(self) -> bool:
        return self.result.outcome.failed or bool(self.wrong)


@dataclass(frozen=True, eq=False)
class Explanation:
    subject: Subject
    steps: Sequence[JudgedOutput]
    unchanged: JudgedRun
    opened: JudgedRun  # with every intermediate tensor as an output
    violations: Sequence[Violation] = ()  # why the model is illegal

    @property
    def first_wrong(self) -> JudgedOutput | None:
        wrong = (step for step in self.steps if step.difference)
        return min(wrong, key=lambda step: step.invocation, default=None)

    @property
    def unseen_sources(self) -> list[JudgedOutput]:
        """The operators that feed the first wrong one through values that nobody saw."""
        wanted = set(self.first_wrong.operator.inputs) if self.first_wrong else set()
        found = []
        for step in reversed(self.steps):
            if step.tensor in wanted and not step.judged:
                found.append(step)
                wanted.update(step.operator.inputs)
        return found[::-1]

    @property
    def passed(self) -> bool:
        """Whether some operator was judged, and nothing went wrong."""
        failed = self.violations or self.first_wrong or self.unchanged.failed or self.opened.failed
        return not failed and any(step.judged for step in self.steps)


def case_subject(case: Case, profile: Profile, accuracy: Accuracy) -> Subject:
    """Judge the outputs as `opgrid run` does."""
    if case.info.signatures:
        raise InputError(f"{case.id} calls several signatures, and only one can be explained")
    outputs: _Outputs = ()
    with suppress(NoMeaning):
        adapted = with_accuracy(under_profile(case, profile), profile, accuracy)
        outputs = [each.outputs for each in adapted.invocations]
    feeds = [each.inputs for each in case.invocations]
    return Subject(case.model, feeds, outputs)


def model_subject(
    flatbuffer: bytes, feeds: Sequence[Feed], profile: Profile, accuracy: Accuracy
) -> Subject:
    """Judge the outputs by the meaning of the whole model, if it has one."""
    model = read_model(flatbuffer)
    outputs: _Outputs = ()
    with suppress(NoMeaning):
        meanings = [evaluate(model, feeds, losses=accuracy.at)]
        meanings += (
            [evaluate(model, feeds, "float16", accuracy.at)] if profile.half_precision else []
        )
        outputs = [
            {
                name: expected_of(model, tensor, *(each[name] for each in meant))
                for name, tensor in model.outputs.items()
                if tensor.dtype in DTYPES
            }
            for meant in zip(*meanings, strict=True)
        ]
    return Subject(flatbuffer, feeds, outputs)


def explain(subject: Subject, target: Judge, timeout: float) -> Explanation:
    """Run the model as it is, then with its intermediates as outputs, and judge both runs."""
    try:
        model = read_model(subject.flatbuffer)
        hidden = _hidden_tensors(model)
        models = [subject.flatbuffer, *([_opened(subject.flatbuffer, hidden)] if hidden else [])]
    except (ValueError, CannotCut) as error:
        raise InputError(f"cannot explain this model: {error}") from error
    if target.terms.backend.stateless and len(subject.feeds) > 1 and model.has_state:
        raise InputError(f"the model has state, and {target.terms.backend.name} keeps none")
    traces = trace(target, models, subject.feeds, timeout)
    ports = {name: tensor.index for name, tensor in model.outputs.items()} | hidden
    observed = [
        {index: got[name] for name, index in ports.items() if name in got}
        for got in traces[-1].outputs
    ]
    observed += [{}] * (len(subject.feeds) - len(observed))
    steps = judge_operators(
        model,
        subject.feeds,
        observed,
        target.terms.profile,
        target.terms.accuracy(traces[-1].result.delegation).at,
    )
    if violations := why_illegal(model):  # no answer can be demanded of those operators
        illegal = {each.operator for each in violations}
        steps = [
            JudgedOutput(step.position, step.operator, tensor=step.tensor, shape=step.shape)
            if step.operator in illegal
            else step
            for step in steps
        ]
        subject = replace(subject, outputs=())
    runs = [JudgedRun(each.result, list(_wrong_outputs(subject, each))) for each in traces]
    return Explanation(subject, steps, runs[0], runs[-1], violations)


def _hidden_tensors(model: Model) -> dict[str, int]:
    """Name the computed tensors that are read, but are no outputs.

    Unpacked weights are left out: as outputs they would stop being constants to a delegate.
    """
    operators, fed = model.main.operators, set(model.main.inputs)
    read = {tensor for op in operators for tensor in op.inputs} - set(model.outputs.values())
    hidden: dict[str, int] = {}
    for op in operators:
        if not unpacks(op.name) or fed.intersection(op.inputs):
            fed.update(op.outputs)
            shown = (t for t in op.outputs if t in read and t.dtype in DTYPES)
            hidden |= {f"opgrid_tensor_{t.index}": t.index for t in shown}
    return hidden


def _opened(flatbuffer: bytes, hidden: dict[str, int]) -> bytes:
    root = unpack_model(flatbuffer)
    add_outputs(root, hidden)
    return pack_model(root)


def _wrong_outputs(subject: Subject, traced: Trace) -> Iterator[str]:
    for number, (wanted, got) in enumerate(zip(subject.outputs, traced.outputs, strict=False)):
        when = f" in invocation {number}" if len(subject.feeds) > 1 else ""
        for name, expected in wanted.items():
            if name not in got:
                yield f"no output is named {name!r}{when}"
            elif found := expected.check(got[name]):
                yield f"{name}{when}: {found}"
