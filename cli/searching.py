"""What `hunt`, `shrink` and `repro` share: one back end, and a tester to try cases in."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from opgrid.base.errors import InputError
from . import options
from .options import Profile

if TYPE_CHECKING:
    from opgrid.generators.declare.sets import OpSet
    from opgrid.runners.run import BackendUnderTest
    from opgrid.search.tester import CaseTester, TestedCase


def chosen_backend(context: typer.Context) -> "BackendUnderTest | None":
    """Open the back end that the command's options name. Return None if they name none."""
    from opgrid.runners.backends.choices import choose
    from opgrid.runners.run import RunOptions, open_backends

    given = context.params
    names = ("backend_option", "delegate", "delegate_option", "python", "command")
    if not (given["backend"] or any(given[name] for name in names)):
        return None
    backends = [given["backend"]] if given["backend"] else []
    specs = choose(backends, *(given[name] for name in names), None)  # type: ignore[call-arg]
    rule_files = [Path(file) for file in given.get("known_bugs") or ()]
    options = RunOptions(
        Profile(given["profile"]),
        rule_files,
        timeout=given["timeout"],
        accuracy_file=Path(given["accuracy"]) if given["accuracy"] else None,
    )
    (target,) = open_backends(specs, options)
    return target


def chosen_tester(
    context: typer.Context, sets: Sequence[str], ops: Sequence[Path] | None, out: Path
) -> "CaseTester":
    from opgrid.suite.known_bugs import load_rules

    given = context.params
    rules = load_rules(map(Path, given["known_bugs"] or ())).bugs
    loader = options.start_generator(ops, source=_source_for(sets, ops, given["source"]))

    from opgrid.generators.driver.generate import Generation
    from opgrid.generators.driver.loading import choose_sets
    from opgrid.generators.settings import Settings
    from opgrid.search.findings_zip import SUITE
    from opgrid.search.tester import open_tester

    chosen, errors = choose_sets(sets, loader)
    if errors:
        raise InputError("\n".join(errors))
    selection = options.chosen_points(*map(given.get, ("only", "modes", "operators")))
    generation = Generation(
        loader, chosen, selection, Settings(given["seed"]), rules, given["timeout"]
    )
    one_device = 1 if given["command"] else None
    executor = options.chosen_executor(
        context, given.get("jobs"), given.get("scheduler"), one_device
    )
    return context.with_resource(
        open_tester(generation, chosen_backend(context), executor, out / SUITE)
    )


def _source_for(sets: Sequence[str], ops: Sequence[Path] | None, given: str | None) -> str | None:
    """Direct sets need no TensorFlow, so they can be searched where it is not installed."""
    from opgrid.generators.declare.sources import DIRECT, origin_named

    if source := options.source_of_sets(given, sets, ops):
        return source
    if ops:
        return None if origin_named(None).is_installed else DIRECT
    direct = {each.name for each in origin_named(DIRECT).load("loader")().catalogue()}
    return DIRECT if sets and direct.issuperset(sets) else None


def failing_case(
    context: typer.Context, case_id: str, ops: Sequence[Path] | None, out: Path
) -> tuple["CaseTester", "OpSet", "TestedCase"]:
    if case_id.count("/") < 3:
        raise InputError(f"{case_id!r} is not <set>/<mode>/<values>/<parameters>")
    tester = chosen_tester(context, [case_id.partition("/")[0]], ops, out)

    from opgrid.generators.declare.expand import case_named

    (op_set,) = tester.generation.sets
    (tested,) = tester.test([case_named(op_set, case_id)])
    info = tested.packed.info
    if info.outcome.invalid:
        raise InputError(f"{case_id} is no valid case: {info.message}")
    if not (tested.verdict and tested.verdict.failed):
        raise InputError(does_not_fail(case_id, (tested.result or info).outcome, tester.target))
    return tester, op_set, tested


def does_not_fail(case_id: str, outcome: str, target: "BackendUnderTest | None") -> str:
    where = f"on {target.name}" if target else "in the generator, and no back end was named"
    return f"{case_id} does not fail {where}: its outcome is {outcome}"


def print_case(tested: "TestedCase") -> None:
    verdict = tested.verdict
    lines = [f"{verdict.outcome}: {verdict.message}"] if verdict and verdict.failed else []
    if verdict and verdict.result:
        lines = verdict.result.explanation()
    if verdict and verdict.known_bug:
        lines.append(f"Known bug: {verdict.known_bug}")
    print(f"  {tested.packed.info.id}", *lines, sep="\n    ")
