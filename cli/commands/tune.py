"""`opgrid tune`"""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from opgrid.base.errors import InputError, unknown
from opgrid.cli import model_options, options
from opgrid.cli.progress import counted, search_bar

if TYPE_CHECKING:
    from opgrid.base.trials import Trial
    from opgrid.networks.data import Sizes
    from opgrid.networks.tuning.recipe import Recipe
    from opgrid.networks.tuning.results import MetricOnSplit
    from opgrid.networks.tuning.tune import Tuning

_TRIALS, _WARM_POINTS = 100, 10


def command(
    model: model_options.Model,
    out: options.SearchFolder,
    data: model_options.Data = None,
    signature: model_options.Signature = None,
    inputs: model_options.Inputs = None,
    outputs: model_options.Outputs = None,
    batch_size: model_options.BatchSize = None,
    shapes: model_options.Shapes = None,
    backend: options.Backend = None,
    backend_option: options.BackendOptions = None,
    delegate: options.Delegate = None,
    delegate_option: options.DelegateOptions = None,
    python: options.Python = None,
    command: options.Command = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="top1, agreement, cosine, error or module:function."),
    ] = None,
    relative: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The loss allowed. Default: 0.01.", min=0)
    ] = None,
    absolute: Annotated[
        float | None,
        typer.Option(metavar="LOSS", help="The loss allowed, in the metric's units.", min=0),
    ] = None,
    at_least: Annotated[
        float | None, typer.Option(metavar="VALUE", help="What the metric must reach.")
    ] = None,
    integer: Annotated[
        bool, typer.Option("--integer", help="No float anywhere, not in inputs and outputs either.")
    ] = False,
    objective: Annotated[
        Literal["size", "latency"], typer.Option(help="What to make small.")
    ] = "size",
    holdout: Annotated[
        float,
        typer.Option(metavar="SHARE", help="Data that the search never sees.", min=0, max=0.9),
    ] = 0.25,
    calibration_samples: Annotated[
        int, typer.Option(metavar="N", help="How many give the ranges.", min=1)
    ] = 100,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPTION",
            help="Do not vary activations, weights, ranges, weight_correction or quantized_data.",
        ),
    ] = None,
    trials: options.Trials = None,
    time: options.Time = None,
    history: options.History = None,
    callback: options.Callbacks = None,
    apply: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Build this configuration; do not search.")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Quantize your model as far as its accuracy allows. It seeks the smallest or fastest.

    Without --trials or --time it makes 100 trials.
    """
    from opgrid.base.trials import Budget, open_study, read_history, user_callback
    from opgrid.base.workers.pool import start_fork_server
    from opgrid.networks.data import Sizes, load_data
    from opgrid.networks.extract import Extraction, extract
    from opgrid.networks.loading import load_network
    from opgrid.networks.model_file import ModelFile
    from opgrid.networks.tuning import results
    from opgrid.networks.tuning.calibration import layers_of
    from opgrid.networks.tuning.families import WEIGHTS_ALONE, proposer_for
    from opgrid.networks.tuning.metrics import Criterion
    from opgrid.networks.tuning.recipe import OPTIONS
    from opgrid.networks.tuning.setup import Goal, open_tuning, prepared
    from opgrid.runners.backends.choices import choose
    from opgrid.runners.worker import probe
    from opgrid.suite.zips.packing import digest

    budget = Budget(trials or (None if time else _TRIALS), options.parse_time(time))
    given = {"relative": relative, "absolute": absolute, "at_least": at_least}
    amounts: Any = {kind: amount for kind, amount in given.items() if amount is not None}
    if len(amounts) > 1 or not all(map(math.isfinite, (*amounts.values(), holdout))):
        raise InputError("give one finite criterion: --relative, --absolute or --at-least")
    kept = [name for each in keep or () for name in each.split(",")]
    for name in set(kept) - {*OPTIONS, WEIGHTS_ALONE}:
        raise unknown("option", name, [*OPTIONS, WEIGHTS_ALONE])
    if not (data or apply):
        raise InputError("give samples with --data")
    names = [backend] if backend else [] if delegate or command else ["litert-xnnpack"]
    (spec,) = choose(names, backend_option, delegate, delegate_option, python, command, None)
    earlier = [trial for path in history or () for trial in read_history(path, "tune")]
    callbacks = [user_callback(name) for name in callback or ()]
    start_fork_server(
        ["opgrid.cli.app", "opgrid.networks.importing", "opgrid.networks.tuning.quantizing"]
    )

    file = ModelFile(model, signature, inputs or (), outputs or ())
    sizes = Sizes.parse(batch_size, shapes)
    flatbuffer = load_network(file)
    ((kind, amount),) = amounts.items() or [("relative", 0.01)]
    criterion = Criterion(amount, kind)
    goal = Goal(metric, criterion, objective, holdout, calibration_samples, seed, integer)
    if apply:
        recipe = _apply(flatbuffer, apply, sizes, out)
        if not data:
            print("Its accuracy was not measured. Give samples with --data for that.")
            return
        sizes = sizes if sizes.batch or sizes.shapes else Sizes(None, recipe.shapes)
        samples = load_data(data, flatbuffer, sizes, 0, seed)
        with open_tuning(prepared(flatbuffer, samples), samples, spec, goal) as tuning:
            if (applied := tuning.evaluate(recipe)).failure:
                print(f"FAILED: the model does not run on {probe(spec).name}: {applied.failure}")
                raise typer.Exit(1)
            _print_accuracy(tuning, parts := results.metric_on_splits(tuning, applied))
        raise typer.Exit(not all(part.meets for part in parts))
    samples = load_data(data, flatbuffer, sizes, 0, seed)
    flatbuffer, identity = prepared(flatbuffer, samples), probe(spec)
    layers, varied = layers_of(flatbuffer), [name for name in OPTIONS if name not in kept]
    with open_tuning(flatbuffer, samples, spec, goal) as tuning:
        subject = identity.for_study() | {
            "kind": "tune",
            "metric": tuning.metric,
            "options": varied,
        }
        subject |= {"model": digest(flatbuffer), "data": samples.digest(), "objective": objective}
        subject["split"] = [holdout, calibration_samples, seed]
        subject |= {"integer": True} if integer else {}
        own = results.claim_folder(out)
        with open_study(out, subject, callbacks) as study:
            warm = _warm_start(earlier, tuning, kept)
            proposer = proposer_for(flatbuffer, tuning, kept, seed, warm)
            with search_bar(budget.trials, len(study.trials), min) as show:
                study.callbacks.append(
                    lambda trial: show(trial.score if tuning.rank(trial) < 1 else None)
                )
                best = tuning.run(
                    study, proposer, budget, lambda r, e: results.write_model(own, r, e.model)
                )
        results.write_trials(tuning, study.trials, own)
        tuned = tuning.evaluate(tuning.recipe(best.point)) if best else None
        if not (best and tuned) or tuned.failure:
            reason = tuned.failure if tuned else study.trials[0].details["message"]
            print(f"FAILED: no quantized model ran on {identity.name}: {reason}")
            raise typer.Exit(1)
        results.write_model(own, tuning.recipe(best.point), tuned.model)
        parts = results.metric_on_splits(tuning, tuned)
        results.write_tuning_page(tuning, study.trials, best, tuned.levels, layers, parts, out)
    print(f"{counted(len(study.trials), 'trial')} on {identity.name}")
    _print_outcome(tuning, best, tuned.levels, parts, out)
    samples = (
        load_data(data, tuned.model, Sizes(None, samples.shapes), 0, seed) if integer else samples
    )
    extract(tuned.model, samples, Extraction(file.name, seed=seed), out / results.SUITE)
    print(f"Suite: {out / results.SUITE}")
    if not all(part.meets for part in parts):
        raise typer.Exit(1)


def _apply(flatbuffer: bytes, path: Path, sizes: "Sizes", out: Path) -> "Recipe":
    from opgrid.base.trials import holds_study
    from opgrid.base.workers.isolated import in_isolation
    from opgrid.networks.data import Sizes, load_data
    from opgrid.networks.tuning.held import held_levels, in_words
    from opgrid.networks.tuning.quantizing import quantize, quantized_anyway
    from opgrid.networks.tuning.recipe import read_recipe
    from opgrid.networks.tuning.results import MODEL, claim_folder
    from opgrid.networks.tuning.setup import prepared

    recipe = read_recipe(path)
    if holds_study(out):
        raise InputError(
            f"{out} holds a search, whose other files would not fit; choose another --out"
        )
    sizes = sizes if sizes.batch or sizes.shapes else Sizes(None, recipe.shapes)
    flatbuffer = prepared(flatbuffer, load_data(None, flatbuffer, sizes, 1, 0))
    model = in_isolation(partial(quantize, flatbuffer, recipe), "quantizing the model")
    claim_folder(out).write({MODEL: model})
    if layers := ", ".join(quantized_anyway(model, recipe)):
        print(f"Quantized all the same, as their neighbours are: {layers}")
    print(f"Model: {out / MODEL}, {len(model):,} bytes; {in_words(held_levels(model))}")
    return recipe


def _warm_start(earlier: list["Trial"], tuning: "Tuning", kept: list[str]) -> list[dict[str, Any]]:
    """Return an earlier search's best points, to be measured again here."""
    names, plain = list(tuning.template.layers), vars(tuning.template)
    fitting = [trial for trial in earlier if list(trial.point.get("layers", ())) == names]
    if earlier and not fitting:
        raise InputError("--history is of a model with other layers")
    best = sorted(fitting, key=tuning.rank)[:_WARM_POINTS]
    return [trial.point | {name: plain[name] for name in kept if name in plain} for trial in best]


def _print_outcome(
    tuning: "Tuning", best: "Trial", held: dict[str, str], parts: list["MetricOnSplit"], out: Path
) -> None:
    from opgrid.networks.tuning.held import in_words

    size, latency = best.details["size"], best.details["latency"]
    chosen = ", ".join(f"{k} {v}".lower() for k, v in best.point.items() if k != "layers")
    _print_accuracy(tuning, parts)
    print(f"  {size:,} bytes ({len(tuning.in_float.model):,} in float), {latency:,.0f} µs")
    print(f"  {in_words(held)}; {chosen}")
    print(f"Model: {out / 'model.tflite'}\nReport: {out / 'index.html'}")
    if not parts[-1].meets:
        print(f"FAILED: no model kept the loss within {tuning.allowed:.4g}; this one came nearest")


def _print_accuracy(tuning: "Tuning", parts: list["MetricOnSplit"]) -> None:
    for part in parts:
        figures = f"{part.tuned:.4g} (float {part.in_float:.4g})"
        side = "most" if tuning.metric == "error" else "least"
        budget = f"{'meets' if part.meets else 'misses'} the budget of at {side} {part.limit:.4g}"
        print(
            f"  {tuning.metric} on {part.samples:,} {part.part} samples: {figures}, which {budget}"
        )
    if parts[-1].meets and not parts[0].meets:
        print("FAILED: it meets the budget only on the samples that it was tuned on.")
        print("  Try more data, or a smaller --relative or --absolute.")
    if len(parts) == 1:
        print("  No sample was held out, so that figure may flatter the model.")
