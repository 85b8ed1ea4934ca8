"""Judge outputs that were computed elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.arrays import Feed
from opgrid.runners.backends.interface import BackendInfo
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import Case
from opgrid.suite.outcomes import Stage
from opgrid.suite.results import Result
from . import judge as judging
from .judge import Terms
from .support.accuracy import read_accuracy


def judge(
    case: Case,
    outputs: Feed | Sequence[Feed],
    *,
    profile: str = "strict",
    accuracy: str | Path | None = None,
) -> Result:
    """Judge a case's outputs as `opgrid run` would, but with no rule and no baseline.

    `outputs` is a dict of arrays by name, or a list with one for each invocation. `accuracy` is
    what `--accuracy` takes. The result's `outcome` is "pass" if they are right, and its `message`
    says what is wrong.
    """
    if profile not in list(Profile):
        raise unknown("profile", profile, list(Profile))
    declared = read_accuracy(Path(accuracy)) if accuracy else None
    backend = BackendInfo("the given outputs", signatures=True)
    return judge_outputs(case, outputs, Terms(backend, Profile(profile), declared=declared))


def judge_outputs(case: Case, outputs: Feed | Sequence[Feed], terms: Terms) -> Result:
    """`outputs` are those of each invocation, or of the only one."""
    each = [outputs] if isinstance(outputs, Mapping) else list(outputs)
    if len(each) != len(case.invocations):
        raise InputError(f"give the outputs of each of {len(case.invocations)} invocations")
    return judging.judge(case, lambda _: _Given(iter(each)), terms).but(stage=Stage.NONE)


@dataclass(frozen=True)
class _Given:
    outputs: Iterator[Feed]

    def invoke(self, inputs: Feed) -> Feed:
        return next(self.outputs)
