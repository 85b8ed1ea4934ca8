"""Read the lines that the C checker prints, as a terminal captured them."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from opgrid.base.errors import InputError, check_version
from opgrid.flatmodel.arrays import Array, Feed, from_bytes
from opgrid.runners.backends.interface import Unsupported
from opgrid.runners.backends.sessions import BackendError, RemoteCrash, ReportedError
from opgrid.suite.cases import Case
from .c_source import log_name

LOG_VERSION = 1
# A terminal may put a time before each line, and other programs print between them.
_BEGIN = re.compile(rb"opgrid (\d{1,9}) case (\d{1,9}) ([0-9a-f]{16})")
_OURS = re.compile(rb"opgrid (?:loaded|output|data|delegation|unsupported|error|end)\b[ -~]*")
_MAX_LINE_BYTES = 1 << 16


class BoardLog:
    name = "outputs"

    def __init__(self, path: str) -> None:
        self._path, self.settings = Path(path), {"outputs": path}
        self._starts: dict[str, int] = {}  # a later attempt at a case replaces an earlier one
        for start, line in self._lines(0):
            if begun := _BEGIN.search(line):
                check_version(path, int(begun[1]), LOG_VERSION)
                self._starts[begun[3].decode()] = start
        if not self._starts:
            raise InputError(f"--outputs {path} holds no line from opgrid's C checker")

    def load_case(self, case: Case) -> "_Replay":
        if log_name(case) not in self._starts:
            raise BackendError("the log does not hold this case, or holds another version of it")
        replay = _Replay(case, self._said(self._starts[log_name(case)]))
        replay.expect("loaded")
        return replay

    def _lines(self, start: int) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as file:
            file.seek(start)
            while line := file.readline(_MAX_LINE_BYTES):
                yield start, line
                start += len(line)

    def _said(self, start: int) -> list[list[str]]:
        """Return one case's lines as words, the last first."""
        lines = (line for _, line in self._lines(start))
        begun = _BEGIN.search(next(lines))
        assert begun
        checksum, said = zlib.crc32(begun[0]), list[list[str]]()
        for line in lines:
            if _BEGIN.search(line):
                break
            if ours := _OURS.search(line):
                words = ours[0].decode().split()[1:]
                if words[0] == "end":
                    if words[1:2] != [str(checksum)]:
                        raise BackendError("its lines in the log are damaged; run it again")
                    return said[::-1]
                checksum = zlib.crc32(ours[0].rstrip(), checksum)
                said.append(words)
        raise RemoteCrash(f"the board stopped in it; go on from case {int(begun[2]) + 1}")


@dataclass
class _Replay:
    case: Case
    said: list[list[str]]
    number: int = 0
    share: str = "unknown"

    def seconds(self) -> float:
        return 0

    def delegation(self) -> str | None:
        return None if self.share == "unknown" else self.share

    def invoke(self, inputs: Feed) -> Feed:
        names = sorted(self.case.invocations[self.number].outputs)
        outputs = {name: self._output(name) for name in names}
        self.number, self.share = self.number + 1, "".join(self.expect("delegation"))
        return outputs

    def expect(self, verb: str) -> list[str]:
        found, *words = self.said.pop() if self.said else ["end"]
        if found == verb:
            return words
        if found == "unsupported":
            raise Unsupported(" ".join(words))
        if found == "error":
            raise ReportedError(" ".join(words))
        raise BackendError(f"expected {verb}, got {found}")

    def _output(self, name: str) -> Array:
        words, digits = self.expect("output"), []
        while self.said and self.said[-1][0] == "data":
            digits += self.expect("data")
        try:
            return from_bytes(bytes.fromhex("".join(digits)), words[0], [*map(int, words[1:])])
        except (ValueError, IndexError) as error:
            raise BackendError(f"{name}: {error}") from error
