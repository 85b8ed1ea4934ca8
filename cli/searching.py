"""What `hunt`, `shrink` and `repro` share: one back end, and a lab to try cases in."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..suite.errors import InputError
from . import options

if TYPE_CHECKING:
    from ..generators.declare import OpSet
    from ..runners.run import Lane
    from ..search.lab import Examined, Lab


def chosen_lane(context: typer.Context) -> "Lane | None":
    """From the command's own back-end options. None if it was given none."""
    from ..runners.choices import choose
    from ..runners.policy import Strictness
    from ..runners.run import open_lanes

    given = context.params
    names = ("backend_option", "delegate", "delegate_option", "python", "command")
    if not (given["backend"] or any(given[name] for name in names)):
        return None
    backends = [given["backend"]] if given["backend"] else []
    choices = choose(backends, *(given[name] for name in names), None)  # type: ignore[call-arg]
    rule_files = [Path(file) for file in given.get("known_bugs") or ()]
    (lane,) = open_lanes(choices, given.get("profile", "strict"), rule_files, Strictness(), None)
    return lane


def chosen_lab(
    context: typer.Context, sets: Sequence[str], ops: Sequence[Path] | None, out: Path
) -> "Lab":
    from ..runners.pool import start_fork_server
    from ..suite.known_bugs import load_rules

    given, sources = context.params, options.chosen_sources(ops)
    rules = load_rules(map(Path, given["known_bugs"] or ())).bugs
    start_fork_server([*sources.preload(), "opgrid.runners.judging"])

    from ..generators.expand import Selection
    from ..generators.generate import Generation
    from ..generators.loading import choose_sets
    from ..generators.settings import Settings
    from ..search.findings import SUITE
    from ..search.lab import open_lab

    chosen, errors = choose_sets(sets, sources)
    if errors:
        raise InputError("\n".join(errors))
    selection = Selection(tuple(given.get("only") or ()), options.chosen_modes(given.get("modes")))
    settings = Settings(sources, given["seed"])
    generation = Generation(chosen, selection, settings, rules, given["timeout"])
    one_device = 1 if given["command"] else None
    executor = options.chosen_executor(context, given.get("jobs"), None, default=one_device)
    return context.with_resource(open_lab(generation, chosen_lane(context), executor, out / SUITE))


def failing_case(
    context: typer.Context, case_id: str, ops: Sequence[Path] | None, out: Path
) -> tuple["Lab", "OpSet", "Examined"]:
    if case_id.count("/") < 3:
        raise InputError(f"{case_id!r} is not <set>/<mode>/<values>/<parameters>")
    lab = chosen_lab(context, [case_id.partition("/")[0]], ops, out)

    from ..generators.expand import case_named
    from ..suite.cases import NO_VALID_CASE

    (op_set,) = lab.generation.sets
    (examined,) = lab.examine([case_named(op_set, case_id)])
    record = examined.packed.record
    if record.outcome in NO_VALID_CASE:
        raise InputError(f"{case_id} is no valid case: {record.message}")
    if not (examined.verdict and examined.verdict.failed):
        raise InputError(does_not_fail(case_id, (examined.result or record).outcome, lab.lane))
    return lab, op_set, examined


def does_not_fail(case_id: str, outcome: str, lane: "Lane | None") -> str:
    where = f"on {lane.name}" if lane else "in the generator, and no back end was named"
    return f"{case_id} does not fail {where}: its outcome is {outcome}"


def print_case(examined: "Examined") -> None:
    verdict = examined.verdict
    lines = [f"{verdict.outcome}: {verdict.message}"] if verdict and verdict.failed else []
    if verdict and verdict.result:
        lines = verdict.result.explanation()
    if verdict and verdict.known_bug:
        lines.append(f"Known bug: {verdict.known_bug}")
    print(f"  {examined.packed.record.id}", *lines, sep="\n    ")
