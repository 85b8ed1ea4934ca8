"""A statement's file: a page for people, which also holds all that `opgrid verify` needs."""

import base64
import hashlib
import io
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import TypeAdapter

from opgrid.base.errors import InputError, check_version, why
from opgrid.base.files import cannot, whole_file
from opgrid.base.ownership import starting_with
from opgrid.runners.remote.protocol import MAX_PAYLOAD_BYTES, ProtocolError, Wire
from opgrid.runners.statement import HOLDS, STATEMENT_VERSION, Statement
from opgrid.runners.support.declaration import OUTSIDE, support_text
from .rendering import render

STATEMENT_FILE = starting_with(rb".{0,1000}<title>Conformance statement", "a statement")
# For each case's id, how many requirements it is the witness of, by builtin and type.
Witnessed = Mapping[str, Mapping[tuple[str, str], int]]

_STATEMENT = TypeAdapter(Statement)
_DATA = re.compile(rb'<script type="application/octet-stream" id="data">([^<]*)</script>')
_SEAL = re.compile(rb"<!-- sha256 of all above: ([0-9a-f]{64}) -->\s*\Z")


@dataclass(frozen=True)
class Row:
    builtin: str
    dtype: str
    standings: Counter[str]  # of its requirements' witnesses

    @property
    def missing(self) -> dict[str, int]:
        return {kind: n for kind, n in self.standings.items() if kind not in (HOLDS, OUTSIDE)}


def write_statement(
    path: Path, statement: Statement, outputs: Sequence[bytes], scope: str, witnessed: Witnessed
) -> None:
    wire = Wire(io.BytesIO(), stored := io.BytesIO())
    content = _STATEMENT.dump_python(statement, mode="json", by_alias=True, exclude_defaults=True)
    content |= {"format": statement.format, "opgrid": statement.opgrid}
    wire.send("statement", payload=json.dumps(content).encode())
    for each in outputs:
        wire.send("outputs", payload=each)
    page = _page(statement, scope, witnessed, base64.b64encode(zlib.compress(stored.getvalue())))
    STATEMENT_FILE.check_replaceable(path)
    with whole_file(path) as file:
        file.write(page + b"<!-- sha256 of all above: %s -->\n" % _digest(page))


@dataclass(frozen=True)
class StatementFile:
    path: Path
    statement: Statement
    outputs: Sequence[bytes]  # of each case that passed; empty for the others
    page: bytes

    def check_page(self, scope: str, witnessed: Witnessed) -> None:
        """Whoever edits a page can seal it again, so its words are held against its data."""
        again = _page(self.statement, scope, witnessed, b"")
        if _claims(self.page) != _claims(again):
            raise InputError(f"{self.path} was edited: its page does not say what its data says")


def read_statement(path: Path) -> StatementFile:
    try:
        if path.stat().st_size > MAX_PAYLOAD_BYTES:
            raise InputError(f"{path} is past the limit of 1 GiB")
        text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    except OSError as error:
        raise cannot("read", path, error) from error
    if not STATEMENT_FILE.recognises(path):
        raise InputError(f"{path} is no statement; `opgrid run --statement` writes one")
    if not (seal := _SEAL.search(text[-200:])):
        raise InputError(f"{path} is cut short, or was saved again by another program")
    page = text[: len(text) - len(seal[0])]
    if _digest(page) != seal[1] or not (data := _DATA.search(page)):
        raise InputError(f"{path} was edited: it does not match its own digest")
    try:
        stored = zlib.decompressobj().decompress(base64.b64decode(data[1]), MAX_PAYLOAD_BYTES)
        wire = Wire(io.BytesIO(stored), io.BytesIO())
        content = json.loads(wire.payload(wire.receive()))
        check_version(path, content["format"], STATEMENT_VERSION)
        statement = _STATEMENT.validate_python(content)
        outputs = [wire.payload(wire.receive()) for _ in statement.cases]
    except (
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RecursionError,
        ProtocolError,
        zlib.error,
    ) as error:
        raise InputError(f"{path} was edited: its data is damaged ({why(error)})") from error
    return StatementFile(path, statement, outputs, page)


def _page(statement: Statement, scope: str, witnessed: Witnessed, data: bytes) -> bytes:
    by_kernel: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for case in statement.cases:
        for key, count in witnessed[case.id].items():
            by_kernel[key][case.standing] += count
    rows = [Row(*key, own) for key, own in sorted(by_kernel.items()) if own.keys() != {OUTSIDE}]
    losses = statement.accuracy.model_dump(exclude_defaults=True)
    page = render(
        "statement.html",
        statement=statement,
        scope=scope,
        rows=rows,
        untested=len(by_kernel) - len(rows),
        support=support_text(statement.support) if statement.support else "",
        accuracy=yaml.safe_dump(losses, sort_keys=False, default_flow_style=None) if losses else "",
        waivers=Counter(case.waiver for case in statement.cases if case.waiver),
        missing=[case for case in statement.cases if case.standing not in (HOLDS, OUTSIDE)],
        holds=HOLDS,
        outside=OUTSIDE,
        data=data.decode(),
    )
    return "".join(page).encode(errors="replace") + b"\n"


def _claims(page: bytes) -> list[bytes]:
    """All that a page says of the run. Its words are part of the statement's format."""
    return re.findall(rb"<main>.*</main>", page, re.DOTALL)


def _digest(page: bytes) -> bytes:
    return hashlib.sha256(page).hexdigest().encode()
