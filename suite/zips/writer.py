"""Write one suite zip. The same cases always give the same bytes."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Protocol

from opgrid.base.files import scratch_folder, whole_file
from opgrid.base.ownership import starting_with
from .index import index_line
from .packing import HEADER, INDEX, MANIFEST, WITH_SHARED_WEIGHTS, Header, Packed
from .weights import cut_out
from .zipfile_private import add, add_deflated

# The first member is the header, dated 1980. So a zip that was packed again by hand is the user's.
SUITE_ZIP = starting_with(rb"PK\x03\x04.{6}\0\0\x21\0.{16}suite\.json", "a suite")

_GROUP_BYTES = 1 << 20


class Page(Protocol):
    def add(self, case: Packed) -> None: ...

    def render(self) -> Iterator[str]: ...


def write_zip(
    path: Path, header: Header, cases: Iterable[Packed], new_page: Callable[[Header], Page] | None
) -> None:
    """Stream the cases into a zip that takes its final name only when it is complete."""
    SUITE_ZIP.check_replaceable(path)
    manifest = list[bytes]()
    pages: dict[str, Page] = {}
    written = set[str]()
    with (
        SpooledTemporaryFile(_GROUP_BYTES, dir=str(scratch_folder())) as index,
        whole_file(path) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        add(archive, HEADER, [json.dumps(_fields_of(header), indent=2).encode(), b"\n"])
        for group in _groups(cases):
            shares = header.format == WITH_SHARED_WEIGHTS
            stored = [_without_weights(case, written) for case in group] if shares else group
            for case in stored:
                _add_files(archive, case)
            index.writelines(index_line(case.info) for case in stored)
            manifest += (case.manifest_line.encode() for case in group)
            for case in group:
                if new_page:
                    if (set_name := case.info.case_id.set) not in pages:
                        pages[set_name] = new_page(replace(header, set=set_name))
                    pages[set_name].add(case)
        index.seek(0)
        add(archive, INDEX, iter(lambda: index.read(_GROUP_BYTES), b""))
        if any(manifest):  # the driver treats an empty manifest as an error
            add(archive, MANIFEST, manifest)
        if new_page and not pages:
            pages[header.set] = new_page(header)
        for set_name, page in pages.items():
            add(
                archive,
                report_name(set_name, len(pages)),
                (piece.encode() for piece in page.render()),
            )


def _add_files(archive: zipfile.ZipFile, case: Packed) -> None:
    for name, data in case.files.items():
        add(archive, name, [data])
    for member in case.deflated:
        add_deflated(archive, member)


def _without_weights(case: Packed, written: set[str]) -> Packed:
    """Leave out the weights that are `written`, and add the others to those."""
    if not case.info.shipped:
        return case
    files = dict(case.files)
    info, members = cut_out(case.info, files.pop(case.info.model))
    files |= {name: data for name, data in members.items() if name not in written}
    written.update(members)
    return replace(case, info=info, files=files)


def _fields_of(header: Header) -> dict[str, object]:
    """Only an edition has the fields that name one."""
    absent = () if header.edition else ("edition", "checksum")
    return {name: value for name, value in asdict(header).items() if name not in absent}


def _groups(cases: Iterable[Packed]) -> Iterator[list[Packed]]:
    """Each step is quicker for many cases in a row, as `generators/stages.py` explains."""
    group, size = list[Packed](), 0
    for case in cases:
        group.append(case)
        size += sum(map(len, case.files.values())) + sum(each.size for each in case.deflated)
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group


def report_name(set_name: str, sets_in_zip: int) -> str:
    return f"report_{set_name}.html" if sets_in_zip > 1 else "report.html"
