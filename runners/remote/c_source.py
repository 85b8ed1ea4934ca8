"""Write cases as C arrays, for a board with no link and no file system."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.files import whole_file
from opgrid.base.ownership import FileList, starting_with
from opgrid.base.versions import PACKAGE, file_digest
from opgrid.flatmodel.arrays import Array, dtype_name, is_inexact, to_bytes
from opgrid.flatmodel.signature import Port, read_ports
from opgrid.runners.expectations import under_profile, with_accuracy
from opgrid.runners.support.accuracy import Accuracy
from opgrid.semantics.arithmetic.interval import NoMeaning
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.cases import Case
from opgrid.suite.expected import Expected

_MAX_RANK = 8  # as in runtime.h
_BYTES_A_LINE = 24
_CASES = starting_with(rb"/\* Written by `opgrid unpack", "a file of cases")
# The digests of the files that opgrid 0.1 copied, and kept no list of.
_UNLISTED = {
    "cases.h": "a7838819e6e674bb",
    "check.c": "d3332a1ad0b9cbc6",
    "litert.c": "11806426e636bea2",
    "litert_api.h": "45d154a804f92af2",
    "main.c": "67dab62fa5db7693",
    "runner.c": "6a11909299f273e0",
    "runtime.h": "bde57062f055b779",
}


def write_c_folder(cases: Iterable[Case], profile: Profile, accuracy: Accuracy, out: Path) -> int:
    """Write cases.c beside the checker and the runner. Return the bytes that its arrays hold."""
    fixed = {path.name: path.read_bytes() for path in (PACKAGE / "runners" / "c").glob("*.[ch]")}
    own = FileList(out, "unpack", lambda path: file_digest(path) == _UNLISTED.get(path.name))
    own.check(sorted(fixed))
    _CASES.check_replaceable(out / "cases.c")
    with whole_file(out / "cases.c") as file:
        source = _Source(file)
        source.line('/* Written by `opgrid unpack --format c`. */\n#include "cases.h"\n')
        rows = [_case(source, _judged_under(case, profile, accuracy)) for case in cases]
        source.line(f"const struct opgrid_case opgrid_cases[] = {_rows(rows)};")
        source.line(f"const int opgrid_case_count = {len(rows)};")
    own.write(fixed)
    return source.size


class _Source:
    """Defines each distinct array once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size = file, 0
        self._names: dict[bytes, str] = {}
        self._tables = 0

    def line(self, text: str) -> None:
        self._file.write(f"{text}\n".encode())

    def array(self, data: bytes) -> str:
        key = hashlib.sha256(data).digest()
        if key not in self._names:
            name = self._names[key] = f"data{len(self._names)}"
            starts = range(0, len(data), _BYTES_A_LINE)
            rows = [",".join(map(str, data[at : at + _BYTES_A_LINE])) for at in starts]
            self.line(f"OPGRID_DATA static const unsigned char {name}[] = {_rows(rows or ['0'])};")
            self.size += len(data)
        return self._names[key]

    def table(self, struct: str, rows: Sequence[str]) -> str:
        """Define an array of structs, and return the pointer and count that refer to it."""
        if not rows:
            return "NULL, 0"
        self._tables += 1
        self.line(f"static const struct {struct} table{self._tables}[] = {_rows(rows)};")
        return f"table{self._tables}, {len(rows)}"


def _judged_under(case: Case, profile: Profile, accuracy: Accuracy) -> Case:
    try:
        return with_accuracy(under_profile(case, profile), profile, accuracy)
    except NoMeaning as error:
        raise InputError(f"{case.id} has no bounds in float16, so leave it out: {error}") from error


def _case(source: _Source, case: Case) -> str:
    at_input, at_output = read_ports(case.model)
    calls = []
    for call in case.invocations:
        if any(x.ndim > _MAX_RANK for x in call.inputs.values()):
            raise InputError(f"{case.id} has more than {_MAX_RANK} dimensions, so leave it out")
        inputs = [_tensor(source, name, at_input[name], x) for name, x in call.inputs.items()]
        outputs = [_expected(source, n, at_output[n], e) for n, e in sorted(call.outputs.items())]
        tables = source.table("opgrid_tensor", inputs), source.table("opgrid_expected", outputs)
        calls.append(_braced(*tables))
    texts = _string(case.id), _string(log_name(case))
    model = source.array(case.model), len(case.model)
    return _braced(*texts, *model, source.table("opgrid_invocation", calls))


def log_name(case: Case) -> str:
    """Name a case on a serial line: short, and different if its model or inputs are."""
    return hashlib.sha256(f"{case.id} {case.info.digest}".encode()).hexdigest()[:16]


def _tensor(source: _Source, name: str, port: Port, x: Array) -> str:
    data = to_bytes(x)
    shape = x.shape if x.ndim <= _MAX_RANK else ()
    described = _string(name), port.position, _string(dtype_name(x)), len(shape)
    held = _braced(*shape or [0]), source.array(data), len(data)
    scale, zero_point = port.one_scale
    return _braced(*described, *held, _string(port.tensor_name), f"{scale:.9e}f", zero_point)


def _expected(source: _Source, name: str, port: Port, expected: Expected) -> str:
    right = expected.accepted
    dtype, parts = dtype_name(right.low), 2 if right.low.dtype.kind == "c" else 1
    element = np.dtype(np.uint8) if dtype == "string" else right.low.real.dtype
    infinity = int.from_bytes(element.type(np.inf).tobytes(), "little") if is_inexact(dtype) else 0
    or_nan = "NULL"
    if right.or_nan is not None and right.or_nan.any():
        flags = np.broadcast_to(right.or_nan, right.low.shape).repeat(parts)
        or_nan = source.array(flags.astype(np.uint8).tobytes())
    ends = _tensor(source, name, port, right.low), source.array(to_bytes(right.high))
    return _braced(*ends, or_nan, element.itemsize, int(element.kind == "i"), f"{infinity:#x}u")


def _string(text: str) -> str:
    """Octal escapes end after three digits, and leave no quote or trigraph."""
    plain = b" _-.,=:/"
    spelled = (
        chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in text.encode()
    )
    return '"' + "".join(spelled) + '"'


def _braced(*items: object) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _rows(rows: Sequence[str]) -> str:
    return "{\n" + "".join(f"  {row},\n" for row in rows) + "}"
