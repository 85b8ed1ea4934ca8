"""A user's model as the command line names it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ModelFile:
    path: Path
    signature: str | None = None
    inputs: Sequence[str] = ()  # the nodes of a GraphDef
    outputs: Sequence[str] = ()

    @property
    def name(self) -> str:
        return plain_name(self.path.resolve().stem) or "model"


def plain_name(text: str) -> str:
    """Return a name that an id and a file can hold."""
    return re.sub(r"\W", "_", text, flags=re.ASCII)[:80]
