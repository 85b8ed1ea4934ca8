"""Upstream's entry points: one zip from one set or several."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.workers.executor import Executor, Local
from opgrid.base.workers.pool import default_jobs
from opgrid.generators.declare.expand import GridFilter
from opgrid.generators.driver.generate import Generation, Progress, generate_one_zip
from opgrid.generators.driver.loading import choose_sets
from opgrid.generators.driver.summary import Summary
from opgrid.generators.settings import Settings
from opgrid.suite.known_bugs import Rule, load_rules
from opgrid.suite.outcomes import Stage
from .adapter import set_loader
from .converting import mlir_convert
from .options import ExtraConvertOptions, Options, flags_of
from .registry import HOMES, REGISTERED, Call, listener

MAX_COMBINATIONS = 500
_SUFFIX = re.compile(r"(_(with-flex|forward-compat|edgetpu|mlir-quant|))?(_xnnpack)?$")


def make_zip_of_tests(
    options: Options,
    test_parameters: Sequence[Mapping[str, Sequence[Any]]],
    make_graph: Callable[..., Any],
    make_test_inputs: Callable[..., Any],
    extra_convert_options: ExtraConvertOptions | None = None,
    use_frozen_graph: bool = False,
    expected_tf_failures: int = 0,
    extra_toco_options: ExtraConvertOptions | None = None,
) -> None:
    """Make a case of each point of the grids. Call it from a registered function."""
    on_call = listener.get()
    if on_call is None:  # a script has called its set's function itself
        caller = next((f.function for f in inspect.stack(0) if f.function in REGISTERED), None)
        if caller is None:
            raise InputError("call make_zip_of_tests from a registered make_<set>_tests function")
        _generate_or_raise(replace(options, tflite_convert_function=None), [caller[5:-6]])
        return
    extra = extra_convert_options or extra_toco_options or ExtraConvertOptions()
    functions = make_graph, make_test_inputs
    on_call(
        Call(options, test_parameters, *functions, extra, use_frozen_graph, expected_tf_failures)
    )


def generate_examples(options: Options) -> None:
    """Write the zip of the set that `zip_to_output` names. Raise RuntimeError if it fails."""
    _generate_or_raise(options, ())


def generate_multi_set_examples(options: Options, test_sets: Sequence[str]) -> None:
    """Write several sets into one zip."""
    _generate_or_raise(options, test_sets)


def make_examples(
    options: Options,
    test_sets: Sequence[str],
    ops: Sequence[Path],
    rules: Sequence[Rule],
    executor: Executor,
    progress: Progress,
) -> Summary:
    """Write one zip. The summary's `problems` and `unexpected` follow upstream's rules."""
    settings = Settings(0, flags_of(options), options.save_graphdefs)
    loader = set_loader(ops, settings.flags)
    sets, problems = choose_sets(_set_names(options, test_sets), loader)
    count = sum(op_set.points for op_set in sets)
    if count > MAX_COMBINATIONS and not options.no_tests_limit:
        limit = f"the limit for a zip is {MAX_COMBINATIONS}, which --no_tests_limit lifts"
        return Summary(problems=[f"there are {count:,} combinations; {limit}"])
    path = Path(options.output_path, options.zip_to_output)
    generation = Generation(loader, sets, GridFilter(), settings, rules)
    summary = generate_one_zip(generation, executor, path, progress)
    strict = options.known_bugs_are_errors
    refused = [
        r for r in summary.not_converted if (strict if r.known_bug else r.label or r.unexpected)
    ]
    others = [info for info in summary.unexpected if info.stage is not Stage.CONVERTER]
    summary.unexpected = others + ([] if options.ignore_converter_errors else refused)
    summary.problems += problems
    return summary


def _set_names(options: Options, test_sets: Sequence[str]) -> list[str]:
    if not (options.output_path and str(options.zip_to_output).endswith(".zip")):
        raise InputError("give an output path, and a zip_to_output that ends in .zip")
    names = test_sets or [Path(options.zip_to_output).stem]
    return [_SUFFIX.sub("", name.strip(), count=1) for name in names]


def _generate_or_raise(options: Options, test_sets: Sequence[str]) -> None:
    if options.tflite_convert_function not in (None, mlir_convert):
        raise InputError("set tflite_convert_function in the set's function: workers must see it")
    functions = (f"make_{name}_tests" for name in _set_names(options, test_sets))
    files = [HOMES[each] for each in functions if each in HOMES]
    executor, quietly = Local(default_jobs()), nullcontext(lambda name: None)
    summary = make_examples(
        options, test_sets, files, load_rules().bugs, executor, lambda _: quietly
    )
    failures = [f"{info.id}: {info.outcome}: {info.message}" for info in summary.unexpected]
    if failures or summary.problems:
        raise RuntimeError("\n".join([*summary.problems, *failures[:10]]))
