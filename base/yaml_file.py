"""Load a YAML file that a person wrote, and find the line of any value in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from .errors import InputError
from .files import cannot

MAX_BYTES = 4 << 20
MAX_DEPTH = 20
MAX_VALUES = 500_000  # with aliases expanded

_Model = TypeVar("_Model", bound=BaseModel)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_number(self, node: yaml.ScalarNode) -> int | str:
        """Read only decimal integers as numbers, because `0x3` and `3_4` are shapes here."""
        return self.construct_yaml_int(node) if node.value.lstrip("+-").isdigit() else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)


@dataclass(frozen=True)
class Document:
    content: Any
    root: yaml.Node | None

    def line(self, keys: Sequence[str | int]) -> int:
        """Return the line of the value under `keys`, or of its nearest parent that exists."""
        node, line = self.root, 0
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                found = [(k, v) for k, v in node.value if k.value == key]
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                found = [(item, item) for item in node.value[key : key + 1]]
            else:
                found = []
            if not found:
                break
            line, node = found[0][0].start_mark.line, found[0][1]
        return line + 1


def load_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise cannot("read", path, error) from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 4 MiB")
    try:
        _check_depth(path, data)
        root = yaml.compose(data, _Loader)
        _check_values(path, root)
        return Document(yaml.load(data, _Loader), root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; quote a pattern that starts with *" if "alias" in str(error) else ""
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}{hint}") from error
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text ({error.reason})") from error
    except ValueError as error:  # a date or number that cannot exist
        raise InputError(f"{path}: not valid YAML: {error}") from error


def validated(model: type[_Model], path: Path, document: Document) -> _Model:
    """Return the content as a pydantic model, or raise InputError with each problem's line."""
    try:
        return model.model_validate(document.content)
    except ValidationError as error:
        problems = [_problem(path, document.line(e["loc"]), e) for e in error.errors()[:10]]
        raise InputError("\n".join(problems)) from error


def _problem(path: Path, line: int, error: Any) -> str:
    names = [part for part in error["loc"] if isinstance(part, str)]
    subject = ".".join(names[1:] if len(error["loc"]) > 1 else names)
    message = {"missing": "is missing", "extra_forbidden": "is not a known field"}.get(
        error["type"], error["msg"].removeprefix("Value error, ")
    )
    return f"{path}, line {line}: " + (f"field {subject!r}: " if subject else "") + message


def _check_depth(path: Path, data: bytes) -> None:
    """Check nesting on the event stream, because building deep nodes overflows the stack."""
    depth = 0
    for event in yaml.parse(data, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"{path}, line {line}: nested deeper than the limit of {MAX_DEPTH}")


def _check_values(path: Path, root: yaml.Node | None) -> None:
    """Refuse aliases that expand without end, and a repeated key, which YAML would drop."""
    pending, count = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
            count += len(node.value)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in seen:
                        line = key.start_mark.line + 1
                        raise InputError(f"{path}, line {line}: field {key.value!r} is repeated")
                    seen.add(key.value)
                pending += (key, value)
            count += len(node.value)
        if count > MAX_VALUES:
            raise InputError(f"{path} holds more than the limit of {MAX_VALUES:,} values")
