"""Turn an edition's models and inputs into cases, with the accepted values of this release."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from opgrid.base.errors import InputError
from opgrid.base.files import prepare_output_folder
from opgrid.base.versions import tool_versions
from opgrid.base.workers import in_worker
from opgrid.base.workers.executor import Executor, Job
from opgrid.base.workers.pool import Death
from opgrid.flatmodel.model import read_model
from opgrid.generators.failure import CaseFailure
from opgrid.generators.pipeline import finish
from opgrid.generators.source import Draft
from opgrid.runners.remote.protocol import decode_feeds
from opgrid.suite.cases import CaseInfo, kernels_of
from opgrid.suite.editions import CHECKSUMS
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.packing import FORMAT_VERSION, Header, Packed
from opgrid.suite.zips.writer import SUITE_ZIP, write_zip
from .frozen import Edition, FrozenCase

_Item = TypeVar("_Item")

SECONDS = 300  # for one case, even under an emulator
_BATCH_CASES, _BATCH_BYTES = 64, 1 << 20


def write_edition_zip(edition: Edition, executor: Executor, out: Path) -> Path:
    path = out / f"{edition.name}.zip"
    prepare_output_folder(out)
    SUITE_ZIP.check_replaceable(path)
    tools = tool_versions("ai-edge-litert", "numpy")
    header = Header(
        FORMAT_VERSION, edition.name, 0, tools, {}, edition.name, CHECKSUMS[edition.name]
    )
    with executor.start(
        Job(partial(in_worker.for_each, built), _without_kernels, SECONDS, preload=[__name__])
    ) as workers:
        write_zip(path, header, workers.map(batches(edition.cases, lambda case: case)), None)
    return path


def built(case: FrozenCase, on_reference: bool = True) -> Packed:
    """If the reference kernels fail, as another release of them may, the ideal values ship."""
    model, feeds = read_model(case.model), decode_feeds(case.inputs)
    info = CaseInfo(case.about.id, Outcome.OK, case.about.params, operators=kernels_of(model))
    draft = Draft(
        case.model,
        model,
        feeds,
        mode=info.case_id.mode,
        stateful=model.has_state and len(feeds) > 1,
        skipped_by="" if on_reference else "not run",
        large=True,  # an edition is for opgrid's judge, and so has no text for upstream's driver
    )
    try:
        packed = finish(info, draft).packed
    except CaseFailure as failure:
        if on_reference:
            return built(case, on_reference=False)
        raise InputError(f"{info.id} cannot be judged: {failure.message}") from failure
    return (
        packed
        if on_reference
        else replace(packed, info=replace(packed.info, known_bug="", message=""))
    )


def batches(
    items: Sequence[_Item], case_of: Callable[[_Item], FrozenCase]
) -> Iterator[list[_Item]]:
    batch, size = list[_Item](), 0
    for item in items:
        batch.append(item)
        size += len(case_of(item).model) + len(case_of(item).inputs)
        if len(batch) == _BATCH_CASES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield from filter(None, [batch])


def _without_kernels(case: FrozenCase, _: Death) -> Packed:
    return built(case, on_reference=False)
