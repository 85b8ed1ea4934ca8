"""JUnit XML, which CI systems display. Only what fails the run is a failure in it."""

import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

from opgrid.base.files import cannot, scratch_folder, whole_file
from opgrid.suite.outcomes import RunOutcome
from opgrid.suite.results import Result

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class JUnit:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts: Counter[str] = Counter()
        self._seconds = 0.0
        # The counts come first in the file and are known last, so the cases wait on disk.
        self._body = tempfile.TemporaryFile(dir=scratch_folder())  # noqa: SIM115

    def add(self, result: Result) -> None:
        kind = "" if result.outcome in (RunOutcome.PASS, RunOutcome.COMPILED) else "skipped"
        if result.unexpected:
            kind = "error" if result.outcome.failed and not result.mismatches else "failure"
        excuse = f" ({result.known_bug or result.excuse})" if result.excuse else ""
        self.add_case(
            f"{result.backend}.{result.id.partition('/')[0]}",
            result.id,
            kind,
            f"{result.outcome}{excuse}: {result.message}",
            "\n".join(result.explanation()),
            result.seconds,
        )

    def add_case(
        self, group: str, name: str, kind: str, message: str, text: str = "", seconds: float = 0
    ) -> None:
        self._counts.update(["tests", kind])
        self._seconds += seconds
        inner = kind and f"<{kind} message={quoteattr(message)}>{escape(text)}</{kind}>"
        names = f"classname={quoteattr(group)} name={quoteattr(name)}"
        case = f'<testcase {names} time="{seconds:.5f}">{inner}</testcase>\n'
        try:
            self._body.write(_NOT_XML.sub("?", case).encode())
        except OSError as error:
            raise cannot("write", self._path, error) from error

    def write(self) -> None:
        c = self._counts
        counts = f'tests="{c["tests"]}" failures="{c["failure"]}" errors="{c["error"]}"'
        counts += f' time="{self._seconds:.3f}"'
        head = f'<testsuites {counts}>\n<testsuite name="opgrid" {counts} skipped="{c["skipped"]}">'
        with self._body, whole_file(self._path) as file:
            file.write(f'<?xml version="1.0" encoding="utf-8"?>\n{head}\n'.encode())
            self._body.seek(0)
            shutil.copyfileobj(self._body, file)
            file.write(b"</testsuite>\n</testsuites>\n")
