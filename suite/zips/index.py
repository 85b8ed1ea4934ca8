"""Write and read one line of a zip's index."""

import json
from typing import Any

from pydantic import TypeAdapter

from opgrid.suite.cases import CaseInfo

_CASE_INFO = TypeAdapter(CaseInfo)
_LAYOUT = b',"invocations":'  # opgrid writes it last, after the digest


def compact(content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def index_line(info: CaseInfo) -> bytes:
    head = _CASE_INFO.dump_python(info, mode="json", exclude_defaults=True, exclude={"layout"})
    return compact(head)[:-1] + (_LAYOUT + info.layout if info.layout else b"") + b"}\n"


def parse_line(line: bytes) -> CaseInfo:
    """Raises ValueError."""
    head, _, layout = line.partition(_LAYOUT)
    if layout.endswith(b"}]}") and b',"digest":"' in head[-48:]:
        return _CASE_INFO.validate_json(head + b"}").but(layout=layout[:-1])
    # The case has no invocations, or another tool has saved the line.
    info, invocations = _CASE_INFO.validate_json(line), json.loads(line).get("invocations")
    return info.but(layout=compact(invocations) if invocations else b"")
