"""Read a file that holds a JSON object on each line."""

import json
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from .errors import InputError, check_version
from .files import cannot

MAX_LINE_BYTES = 1 << 24


def json_lines(
    path: Path, newest: int, whole: bool, parse: Callable[[bytes], Any] = json.loads
) -> Iterator[tuple[int, Any]]:
    """Yield numbered objects. Skip a truncated last line, unless the file must be `whole`.

    `parse` may return a dataclass in place of a dict, for a line whose version it has checked.
    """
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                if not (text := line.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                try:
                    content = parse(text)
                except (ValueError, RecursionError) as error:
                    cut = text.startswith(b"{") and not line.endswith(b"\n") and not file.read(1)
                    if cut and not whole:
                        return
                    raise InputError(f"{path}, line {number}: not valid JSON") from error
                if isinstance(content, dict):
                    check_version(path, content.get("format"), newest)
                elif not is_dataclass(content):
                    raise InputError(f"{path}, line {number}: not a JSON object")
                yield number, content
    except OSError as error:
        raise cannot("read", path, error) from error
