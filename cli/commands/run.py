"""`opgrid run`"""

import shlex
from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
import typer.core

from opgrid.base.errors import InputError
from opgrid.cli import options
from opgrid.cli.progress import progress_bar


class Parser(typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Remove the last run's JUnit file first, so that even wrong usage leaves none."""
        paths = [value for flag, value in pairwise(args) if flag == "--junit"]
        paths += [word.partition("=")[2] for word in args if word.startswith("--junit=")]
        if paths and not {"-h", "--help"} & set(args):
            from opgrid.runners.results_file import JUNIT_FILE

            JUNIT_FILE.remove(Path(paths[-1]))
        return super().parse_args(ctx, args)


def command(
    context: typer.Context,
    suites: options.Suites,
    backend: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=options.BACKEND_HELP)
    ] = None,
    backend_option: options.BackendOptions = None,
    delegate: options.Delegate = None,
    delegate_option: options.DelegateOptions = None,
    python: options.Python = None,
    command: options.Command = None,
    outputs: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Judge outputs computed offline: a folder or a log."),
    ] = None,
    only: options.Only = None,
    modes: options.Modes = None,
    operators: options.Operators = None,
    shard: options.Shard = "1/1",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = 60,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Stop at the first unexpected result.")
    ] = False,
    repeat: Annotated[
        int,
        typer.Option(min=1, max=100_000, metavar="N", help="Run each case N times, and compare."),
    ] = 1,
    compile_only: Annotated[
        bool, typer.Option("--compile-only", help="Only load each model. Nothing can pass.")
    ] = False,
    support: Annotated[
        Path | None, typer.Option(metavar="FILE.yaml", help="What the back end claims to support.")
    ] = None,
    profile: options.Profile = options.STRICT,
    accuracy: options.Accuracy = None,
    known_bugs: options.KnownBugs = None,
    known_bugs_are_errors: options.KnownBugsAreErrors = False,
    nonfinite_are_errors: Annotated[
        bool,
        typer.Option(
            "--nonfinite-are-errors", help="Of the usual answers for NaN, accept only TensorFlow's."
        ),
    ] = False,
    reference_bugs_are_errors: Annotated[
        bool,
        typer.Option(
            "--reference-bugs-are-errors",
            help="Fail on what is wrong as the reference kernels are.",
        ),
    ] = False,
    require: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Fail if fewer of the cases are judged, such as 80%."),
    ] = None,
    stale_rules_are_errors: Annotated[
        bool,
        typer.Option("--stale-rules-are-errors", help="Fail on a rule whose cases all passed."),
    ] = False,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail only on what is worse than this.")
    ] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept these outcomes as the baseline.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="A line for each result.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run in the --results file.")
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE.xml", help="JUnit XML.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="DIR", help="HTML pages.")] = None,
    statement: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Of an edition: a page that others can verify."),
    ] = None,
    product: Annotated[
        str, typer.Option(metavar="NAME", help="What the statement calls the runtime.")
    ] = "",
    by_set: options.BySet = False,
) -> None:
    """Run suites on back ends, and judge every output."""
    from opgrid.base.workers.pool import start_fork_server
    from opgrid.runners import baseline as baselines
    from opgrid.runners.backends.choices import choose
    from opgrid.runners.tally import parse_share

    required = parse_share(require)
    if resume and not results:
        raise InputError("--resume needs --results")
    if scheduler and outputs:
        raise InputError("--outputs reads a folder here, so it excludes --scheduler")
    if write_baseline and fail_fast:
        raise InputError("--write-baseline needs a whole run, so it excludes --fail-fast")
    if statement and (fail_fast or resume):
        raise InputError("--statement needs all outputs of one run, so no --fail-fast or --resume")
    specs = choose(backend, backend_option, delegate, delegate_option, python, command, outputs)
    # ml_dtypes takes most of a second, which each new worker of a long run would pay again.
    for_long_runs = ["ml_dtypes"] * any(path.is_dir() for path in suites)
    start_fork_server(["opgrid.cli.app", "opgrid.runners.worker", *for_long_runs])

    from opgrid.cli.run_summary import print_summary, print_verdict, run_problems
    from opgrid.cli.stating import StatementWriter
    from opgrid.diagnosis.columns import Collector
    from opgrid.report.pages import INDEX, prepare_report, write_report
    from opgrid.runners.junit import JUnit
    from opgrid.runners.policy import Strictness
    from opgrid.runners.results_file import ResultsFile, prepare_outputs
    from opgrid.runners.run import Run, RunOptions, open_backends
    from opgrid.runners.second_look import SecondLook
    from opgrid.runners.tally import Tally
    from opgrid.suite.completeness import stopped_after
    from opgrid.suite.known_bugs import load_rules

    cases = options.chosen_cases(suites, only, shard, modes, operators)
    strictness = Strictness(known_bugs_are_errors, nonfinite_are_errors, reference_bugs_are_errors)
    # A command usually reaches one device, which can serve one case at a time.
    executor = options.chosen_executor(context, jobs, scheduler, default=1 if command else None)
    how = RunOptions(
        profile=profile,
        rule_files=known_bugs or (),
        strictness=strictness,
        baseline_file=baseline,
        support_file=support,
        accuracy_file=accuracy,
        repeat=repeat,
        compile_only=compile_only,
        keeps_outputs=bool(statement),
        timeout=timeout,
    )
    run = Run(cases, open_backends(specs, how, executor), executor)
    outputs_by_kind = {"results": results, "baseline": write_baseline, "junit": junit}
    prepare_outputs({kind: path for kind, path in outputs_by_kind.items() if path})

    if write_baseline and write_baseline.is_file():  # it is merged, so it must be readable
        baselines.read_baseline(write_baseline, profile)
    for path in filter(None, (baseline, write_baseline)):
        if path.is_file() and path.stat().st_size:
            baselines.check_edition(path, cases.edition)
    stating = StatementWriter(statement, run, product) if statement else None
    if report:
        prepare_report(report)

    collector = Collector(everything=bool(report))
    tally, xml = Tally(), JUnit(junit) if junit else None
    outcomes: dict[str, dict[str, baselines.BaselineLine]] = defaultdict(dict)
    log = context.with_resource(closing(ResultsFile(results))) if results else None
    reused = log.reuse(run) if log and resume else 0
    stream = log.logged(run, reused) if log else run.results()
    try:
        with progress_bar(run.size) as advance, closing(stream):
            for result in stream:
                tally.add(result)
                collector.add(result)
                advance(result.backend)
                if xml:
                    xml.add(result)
                if stating:
                    stating.add(result)
                if baseline or write_baseline:
                    outcomes[result.backend][result.id] = baselines.BaselineLine.of(result)
                if fail_fast and result.unexpected:
                    break
    finally:
        if tally.total < run.size:
            print(f"UNFINISHED: {stopped_after(tally.total, run.size)}\n", flush=True)

    finished = tally.total == run.size
    stale = run.stale_rules() if finished else []
    absent = run.absent(outcomes) if finished and not write_baseline else []
    accepting = bool(write_baseline)
    refused = stale if stale_rules_are_errors else []
    problems = run_problems(run, tally, absent, refused, accepting, required)
    causes = collector.unexpected_causes(cases.sources)
    if causes and tally.total > 1:
        from opgrid.cli.second_looks import looked_at_again

        causes = looked_at_again(causes, collector, run, suites, tally.deadly, log)
    print_summary(run, tally, stale, causes, by_set)
    if resume:
        print(f"Reused {reused:,} of {run.size:,} results from {results}")
    if xml:
        for problem in problems:
            xml.add_case("opgrid", problem.partition(":")[0], "failure", problem)
        xml.write()
    if report:
        write_report(cases.sources, collector.columns, report, load_rules(known_bugs or ()).bugs)
        print(f"\nReport: {report / INDEX}")
    if write_baseline and not problems:
        lines = {
            t.name: SecondLook(t, cases, executor).for_baseline(outcomes[t.name])
            for t in run.targets
        }
        baselines.write_baseline(write_baseline, profile, lines, cases)
        if varying := sum(line.varies for own in lines.values() for line in own.values()):
            print(f"Failures that varied when repeated, and may now be of any kind: {varying:,}")
        flag = shlex.join(["--baseline", str(write_baseline)])
        print(f"Accepted these outcomes. Run with {flag} from now on.")
    else:
        print_verdict(run, tally, problems)
    if stating:  # last, since a run that is OK need not conform
        stating.write()
    if problems or (tally.unexpected and not write_baseline):
        raise typer.Exit(1)
