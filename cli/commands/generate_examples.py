"""`opgrid generate-examples`"""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from opgrid.cli import options
from opgrid.cli.generate_summary import print_counts, print_problems
from opgrid.cli.progress import progress_bar

_PTQ_LIMIT = (
    "in the mode for HLO, TensorFlow 2.22 leaves some ops as Flex ops, which it can neither "
    "calibrate nor run: such a case fails if it is quantized, and is unverified if not"
)


def _flag(name: str, text: str) -> Any:
    return typer.Option(f"--{name}", help=text)


def command(
    context: typer.Context,
    output_path: Annotated[Path, typer.Argument(metavar="OUTPUT_PATH", help="The zip's folder.")],
    zip_to_output: Annotated[
        str, typer.Option("--zip_to_output", metavar="NAME.zip", help="Also names the set.")
    ],
    test_sets: Annotated[
        str, typer.Option("--test_sets", metavar="A,B", help="Put these sets in the zip instead.")
    ] = "",
    no_tests_limit: Annotated[
        bool, _flag("no_tests_limit", "Allow over 500 combinations.")
    ] = False,
    known_bugs_are_errors: Annotated[
        bool, _flag("known_bugs_are_errors", "Fail on known converter errors too.")
    ] = False,
    ignore_converter_errors: Annotated[
        bool, _flag("ignore_converter_errors", "Fail on no converter error.")
    ] = False,
    save_graphdefs: Annotated[bool, _flag("save_graphdefs", "Add each GraphDef.")] = False,
    run_with_flex: Annotated[bool, _flag("run_with_flex", "Allow TensorFlow ops.")] = False,
    make_edgetpu_tests: Annotated[
        bool, _flag("make_edgetpu_tests", "Only 8-bit cases, with uint8 inputs and outputs.")
    ] = False,
    make_tf_ptq_tests: Annotated[
        bool, _flag("make_tf_ptq_tests", "Only 8-bit grids, in TensorFlow's quantization mode.")
    ] = False,
    hlo_aware_conversion: Annotated[
        bool, _flag("hlo_aware_conversion", "Always on, as it is upstream.")
    ] = True,
    make_forward_compat_test: Annotated[
        bool, _flag("make_forward_compat_test", "Build graphs as TensorFlow will in 30 days.")
    ] = False,
    mlir_quantizer: Annotated[bool, _flag("mlir_quantizer", "Use the new quantizer.")] = False,
    skip_high_dimension_inputs: Annotated[
        bool, _flag("skip_high_dimension_inputs", "An option that op files read.")
    ] = False,
    ops: options.Ops = None,
    jobs: options.Jobs = None,
    known_bugs: options.KnownBugs = None,
) -> None:
    """Write one zip, with upstream's arguments."""
    from opgrid.suite.known_bugs import load_rules

    started, rules = time.monotonic(), load_rules(known_bugs or ()).bugs
    paths = options.start_generator(ops).paths

    from opgrid.compat.examples import make_examples
    from opgrid.compat.options import Options

    if make_tf_ptq_tests:
        print(f"opgrid: warning: {_PTQ_LIMIT}", file=sys.stderr)
    # The others are upstream's, by name. It too parses --hlo_aware_conversion and never reads it.
    own = ("test_sets", "ops", "jobs", "known_bugs", "hlo_aware_conversion")
    asked = Options(**{name: value for name, value in context.params.items() if name not in own})
    names = [name for name in test_sets.split(",") if name]
    executor = options.chosen_executor(context, jobs, None)
    summary = make_examples(asked, names, paths, rules, executor, progress_bar)
    if summary.sets:
        print_counts(summary, time.monotonic() - started)
        print(f"Zip: {output_path / zip_to_output}")
    if print_problems(summary, [output_path / zip_to_output], every_set_must_ship=False):
        raise typer.Exit(1)
