"""`opgrid generate`"""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from opgrid.base.errors import InputError
from opgrid.cli import options
from opgrid.cli.generate_summary import print_counts, print_hints, print_problems, print_table
from opgrid.cli.progress import progress_bar


def command(
    context: typer.Context,
    sets: options.SetNames = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the zips go. Default: zips, or the edition's name."
        ),
    ] = None,
    edition: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Make this frozen suite: micro-1, mobile-1 or llm-1."),
    ] = None,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    seed: options.Seed = 0,
    shard: options.Shard = "1/1",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = 60,
    ops: options.Ops = None,
    save_graphdefs: Annotated[
        bool, typer.Option("--save-graphdefs", help="Add each case's GraphDef as .pbtxt.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Make unchanged sets too.")] = False,
    combine: Annotated[
        str | None, typer.Option(metavar="NAME.zip", help="Put all sets in this one zip.")
    ] = None,
    flex: Annotated[bool, typer.Option("--flex", help="Allow TensorFlow ops in models.")] = False,
    custom_ops: Annotated[
        bool, typer.Option("--custom-ops", help="Allow custom ops in models.")
    ] = False,
    forward_compat: Annotated[
        bool, typer.Option("--forward-compat", help="Build graphs as TensorFlow will in 30 days.")
    ] = False,
    old_quantizer: Annotated[
        bool, typer.Option("--old-quantizer", help="Use the first quantizer.")
    ] = False,
    no_batch: Annotated[bool, typer.Option("--no-batch", help="Convert each case alone.")] = False,
    audit: Annotated[bool, typer.Option("--audit", help="Convert both ways, and compare.")] = False,
    known_bugs: options.KnownBugs = None,
    known_bugs_are_errors: options.KnownBugsAreErrors = False,
    source: options.Source = None,
    large: options.Large = False,
    must_refuse: options.MustRefuse = False,
    by_set: options.BySet = False,
) -> None:
    """Write a zip of cases for each set, and index.html."""
    if edition is not None:
        _generate_edition(context, edition, out or Path(edition))
        return
    out = out or Path("zips")

    from opgrid.base.files import prepare_output_folder
    from opgrid.generators.declare.expand import shard_of
    from opgrid.generators.declare.sources import origin_named
    from opgrid.generators.driver.stamps import recall_run, remember_run
    from opgrid.generators.settings import Flags, Settings
    from opgrid.suite.known_bugs import load_rules
    from opgrid.suite.selection import parse_shard

    started, source = time.monotonic(), options.source_of_sets(source, sets, ops, must_refuse)
    rules, part = load_rules(known_bugs or ()).bugs, parse_shard(shard)
    selection = options.chosen_points(only, modes, operators)
    if combine and (Path(combine).name != combine or not combine.endswith(".zip")):
        raise InputError(f"--combine {combine}: give a file name that ends in .zip, with no folder")
    flags = Flags(flex, custom_ops, forward_compat, "old" if old_quantizer else "")
    settings = Settings(seed, flags, save_graphdefs, not no_batch, audit)
    executor = options.chosen_executor(context, jobs, scheduler)
    request = sets, ops, part, selection, settings.shaping, rules, source, large, must_refuse
    summary = None if force or audit or ops or combine else recall_run(out, request)
    if summary is None:
        loader = options.start_generator(ops, flags, source)

        from opgrid.generators.driver.generate import Generation, generate, generate_one_zip
        from opgrid.generators.driver.loading import choose_sets

        chosen, errors = choose_sets(sets, loader, large, must_refuse)
        generation = Generation(
            loader, shard_of(chosen, *part), selection, settings, rules, timeout
        )
        if combine:
            prepare_output_folder(out)
            summary = generate_one_zip(generation, executor, out / combine, progress_bar)
        else:
            summary = generate(generation, executor, out, force or audit, progress_bar)
            remember_run(out, request, summary)
        summary.problems += errors

    zips = [out / combine] if combine else [out / f"{name}.zip" for name in sorted(summary.sets)]
    if by_set:
        print_table(zips)
    print_counts(summary, time.monotonic() - started)
    if not selection:
        print_hints(
            summary, whole_catalogue=not (sets or source or flags.chosen()) and part[1] == 1
        )
    print(f"Zip: {out / combine}" if combine else f"Report: {out / 'index.html'}")
    # Many sets have a mode that the converter cannot make, so a selection may leave some empty.
    # And some catalogues try each op, to find out which convert or can be broken.
    is_a_survey = (origin_named(source).apart or must_refuse) and not ops
    every_set_must_ship = not ((selection or is_a_survey) and summary.shipped.total())
    if print_problems(summary, zips, every_set_must_ship, known_bugs_are_errors):
        real = [info for info in summary.unexpected if not info.outcome.invalid]
        if real and not flags.chosen():  # `repro` takes none of those
            given = [word for path in ops or () for word in ("--ops", str(path))]
            given += ["--source", source] if ops and source else []
            given += ["--seed", str(seed)] * bool(seed)
            print("Next:", shlex.join(["opgrid", "repro", real[0].id, *given, "--out", "repro"]))
        raise typer.Exit(1)
    suite = zips[0] if combine else out
    print("Next:", shlex.join(["opgrid", "run", str(suite), "--backend", "litert-xnnpack"]))


def _generate_edition(context: typer.Context, name: str, out: Path) -> None:
    from opgrid.base.workers.pool import start_fork_server

    for option in context.command.params:
        value = context.params[option.name or ""]
        is_given = value and value != option.default
        if is_given and option.name not in ("edition", "out", "jobs", "scheduler", "force"):
            raise InputError(f"an edition is frozen, so --edition excludes {option.opts[0]}")
    start_fork_server(["opgrid.cli.app", "opgrid.generators.editions.building"])

    from opgrid.generators.editions.building import write_edition_zip
    from opgrid.generators.editions.frozen import read_edition
    from opgrid.suite.editions import CHECKSUMS

    started, edition = time.monotonic(), read_edition(name)
    executor = options.chosen_executor(context, context.params["jobs"], context.params["scheduler"])
    path = write_edition_zip(edition, executor, out)
    print(f"{name}: {len(edition.cases):,} cases, in {time.monotonic() - started:.0f} s")
    print(f"Checksum: {CHECKSUMS[name]}\nZip: {path}")
    words = [
        "opgrid",
        "run",
        str(out),
        "--backend",
        "litert-builtin",
        "--statement",
        f"{name}.html",
    ]
    print("Next:", shlex.join(words))
