"""`opgrid explain`"""

import shlex
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError, unknown
from opgrid.cli import model_options, options
from opgrid.cli.progress import counted
from opgrid.cli.searching import chosen_backend
from opgrid.semantics.comparison.profiles import Profile

if TYPE_CHECKING:
    from opgrid.flatmodel.arrays import Feed
    from opgrid.networks.data import Dataset
    from opgrid.suite.cases import Case

_DEFAULT_SUITE = Path("zips")
_OF_A_MODEL = (
    *("data", "signature", "inputs", "outputs", "batch_size", "shapes", "invocations", "seed"),
    *("expect", "original"),
)


def command(
    context: typer.Context,
    what: Annotated[str, typer.Argument(metavar="CASE_ID_OR_MODEL", show_default=False)],
    suite: Annotated[
        Path | None,
        typer.Option(metavar="ZIP_OR_DIR", help=f"Where the case is. Default: {_DEFAULT_SUITE}."),
    ] = None,
    backend: options.Backend = None,
    backend_option: options.BackendOptions = None,
    delegate: options.Delegate = None,
    delegate_option: options.DelegateOptions = None,
    python: options.Python = None,
    command: options.Command = None,
    profile: Annotated[
        Profile, typer.Option(metavar="strict|fp16", help="The arithmetic that is allowed.")
    ] = options.STRICT,
    accuracy: options.Accuracy = None,
    timeout: options.Timeout = 60,
    data: model_options.Data = None,
    expect: Annotated[
        Path | None,
        typer.Option(metavar="OUTPUTS.npz", help="What the framework gave for --data."),
    ] = None,
    original: Annotated[
        Path | None,
        typer.Option("--float", metavar="MODEL", help="Show where quantizing this one lost most."),
    ] = None,
    signature: model_options.Signature = None,
    inputs: model_options.Inputs = None,
    outputs: model_options.Outputs = None,
    batch_size: model_options.BatchSize = None,
    shapes: model_options.Shapes = None,
    invocations: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="Batches of a model's data. Default: 1."),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Show each operator's interval beside a back end's values, and the first that leaves it.

    The default back end is litert-reference. With --expect no back end runs: it says whether the
    model means what the framework gave.
    """
    from opgrid.cli.explain_summary import print_explanation
    from opgrid.diagnosis.explanation import case_subject, explain, model_subject
    from opgrid.networks.data import Sizes, load_data
    from opgrid.networks.loading import load_network
    from opgrid.networks.model_file import ModelFile
    from opgrid.runners.backends.litert import REFERENCE

    if profile.bit_exact or profile.flat:
        raise InputError(f"the profile {profile} has no intervals to explain; use strict or fp16")
    if _is_case_id(what):
        for option in context.command.params:
            if option.name in _OF_A_MODEL and context.params[option.name]:
                raise InputError(f"a case has its own model and inputs; drop {option.opts[0]}")
        case = _shipped_case(what, suite or _DEFAULT_SUITE)
        subject, info = partial(case_subject, case), case.info
    elif suite:
        raise InputError(f"--suite needs a case id, and {what!r} is not <set>/<mode>/<values>/...")
    elif what.lower().endswith(".zip"):
        hint = shlex.join(["opgrid", "explain", "CASE_ID", "--suite", what])
        raise InputError(f"{what} is a suite; write: {hint}")
    else:
        flatbuffer = load_network(ModelFile(Path(what), signature, inputs or (), outputs or ()))
        sizes, count = Sizes.parse(batch_size, shapes), invocations or 1
        if expect and (backend or delegate or command or not data):
            raise InputError("--expect needs the --data that the framework got, and no back end")
        if original:
            if backend or delegate or command or expect:
                raise InputError("--float runs both models on the reference kernels, and only so")
            in_float = load_network(ModelFile(original, signature, inputs or (), outputs or ()))
            feeds = list(islice(load_data(data, in_float, sizes, count, seed).feeds(), count))
            _against_original(flatbuffer, in_float, feeds)
            return
        samples = load_data(data, flatbuffer, sizes, count, seed)
        if expect:
            raise typer.Exit(_against_framework(flatbuffer, samples, expect, invocations))
        feeds = list(islice(samples.feeds(), count))
        subject, info = partial(model_subject, flatbuffer, feeds), None

    if not (backend or delegate or command):
        context.params["backend"] = REFERENCE
    target = chosen_backend(context)
    assert target
    # Each operator is judged by the back end's own accuracy, once it is known who ran it.
    found = explain(subject(profile, target.judge.terms.accuracy("part")), target.judge, timeout)
    fed = "" if info else ", fed your data" if data else ", fed seeded values"
    print(f"{what} on {target.name}{fed}\n")
    print_explanation(found, info)
    if not found.passed:
        raise typer.Exit(1)


def _against_original(quantized: bytes, original: bytes, feeds: list["Feed"]) -> None:
    from opgrid.base.workers.isolated import in_isolation
    from opgrid.cli.noise_summary import print_noise
    from opgrid.networks.noise import noise_of

    print_noise(in_isolation(partial(noise_of, quantized, original, feeds), "running both models"))


def _against_framework(flatbuffer: bytes, data: "Dataset", file: Path, batches: int | None) -> int:
    from opgrid.networks.expectation import against_framework

    findings = against_framework(flatbuffer, data, file, batches or len(data))
    for each in findings:
        print(f"{each.output} {each.text}")
    agrees, seen = all(each.agrees for each in findings), len(data)
    seen = min(batches * data.batch, seen) if batches else seen
    verdict = "means" if agrees else "is not shown to mean"
    print(
        f"\nOn {seen:,} of {counted(len(data), 'sample')}, the model {verdict} what {file} holds."
    )
    return int(not agrees)


def _is_case_id(text: str) -> bool:
    from opgrid.suite.ids import CaseId

    try:
        CaseId.parse(text)
    except ValueError:
        return False
    return not text.endswith(".tflite")  # which may lie in folders that look like an id


def _shipped_case(case_id: str, suite: Path) -> "Case":
    from opgrid.suite.ids import matches
    from opgrid.suite.selection import shipped
    from opgrid.suite.zips.locations import find_suites

    with suppress(OSError):  # such as a name that is too long
        if (own := suite / f"{case_id.partition('/')[0]}.zip").is_file():
            suite = own  # spares reading the index of every other zip
    ids = [entry.info.id for entry in shipped(find_suites([suite]))]
    count = sum(matches(case_id, each) for each in ids)
    if not count:
        near = [each for each in ids if each.partition("/")[0] == case_id.partition("/")[0]]
        problem = unknown("case", case_id, near)
        raise InputError(f"{problem}\nIt was looked for in {suite}; --suite names another place.")
    if count > 1:
        raise InputError(f"{case_id} matches {count:,} cases; name one")
    cases = options.chosen_cases([suite], [case_id])
    return next(entry.suite.fetch(entry.info) for entry in cases).parse()
