"""`opgrid list`"""

import sys
from collections import Counter
from typing import Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options


def command(
    sets: options.SetNames = None,
    cases: Annotated[bool, typer.Option("--cases", help="Print case ids instead of sets.")] = False,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    ops: options.Ops = None,
    source: options.Source = None,
    large: options.Large = False,
    must_refuse: options.MustRefuse = False,
) -> None:
    """List the sets, or their case ids. A set that you name also shows its grids."""
    from opgrid.generators.declare.expand import NO_MATCH, Plan, expand
    from opgrid.generators.driver.loading import choose_sets

    selection = options.chosen_points(only, modes, operators)
    source = options.source_of_sets(source, sets, ops, must_refuse)
    chosen, errors = choose_sets(sets, options.chosen_loader(ops, None, source), large, must_refuse)
    for error in errors:
        print(f"opgrid: warning: {error}", file=sys.stderr)
    plan = Plan.of(chosen, selection)
    if not plan.sets:
        raise InputError(NO_MATCH)
    if cases:
        for case in plan.cases():
            print(case.id)
        return
    width = max(len(op_set.name) for op_set in plan.sets)
    for op_set, size in zip(plan.sets, plan.sizes, strict=True):
        print(f"{op_set.name:<{width}}  {size:>5} cases  {op_set.summary}".rstrip())
        grids = Counter(case.grid for case in expand(op_set, selection)) if sets else Counter()
        for name, count in grids.items() if any(grids) else ():
            print(f"{'':<{width}}  {count:>5}        - {name or 'other'}")
