"""Read what a back end declares, from a file or from an attribute of its own."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from opgrid.base.errors import InputError, check_version, why
from opgrid.base.yaml_file import load_yaml, validated

_Declared = TypeVar("_Declared", bound=BaseModel)


def from_file(kind: type[_Declared], path: Path, version: int, body: str) -> _Declared:
    """`body` tells the user what the file should hold besides its version."""
    document = load_yaml(path)
    if not isinstance(document.content, dict):
        raise InputError(f"{path}, line 1: expected 'version: 1' and {body}")
    check_version(path, document.content.get("version"), version)
    return validated(kind, path, document)


def from_attribute(kind: type[_Declared], text: str, version: int, where: str) -> _Declared | None:
    """The attribute came as JSON, and is empty if the back end has none."""
    try:
        declared = kind.model_validate(json.loads(text)) if text else None
    except ValidationError as error:
        raise InputError(f"{where}: {why(error)}") from error
    check_version(where, getattr(declared, "version", None), version)
    return declared
