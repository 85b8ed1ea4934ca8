"""Case ids, `<set>/<mode>/<values>/<key=value,...>`, and the patterns that select them."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .modes import Mode

ALL_VALUES = ("random", "edges", "nonfinite")

SET_NAME = re.compile(r"[A-Za-z0-9_]{1,80}")
_SPELLING = re.compile(r"[A-Za-z0-9_.+-]+")
_KEPT = re.compile(r"kept_(from|to|bits)=")


@dataclass(frozen=True)
class CaseId:
    set: str
    mode: Mode
    values: str
    params: str

    def __str__(self) -> str:
        return f"{self.set}/{self.mode}/{self.values}/{self.params}"

    @classmethod
    def parse(cls, text: str) -> "CaseId":
        parts = text.split("/", 3)
        if len(parts) != 4:
            raise ValueError(f"{text!r} is not <set>/<mode>/<values>/<parameters>")
        return cls(parts[0], Mode(parts[1]), *parts[2:])

    @property
    def model_key(self) -> str:
        """The id less its values. Cases with one key share one model."""
        return f"{self.set}/{self.mode}/{self.unshrunk.params}"

    @property
    def unshrunk(self) -> "CaseId":
        """The id that decides the random values, of which a shrunk case keeps only some."""
        if "kept_" not in self.params:
            return self
        pairs = (pair for pair in self.params.split(",") if not _KEPT.match(pair))
        return replace(self, params=",".join(pairs))

    @property
    def stem(self) -> str:
        """A short name for the case's files that is legal on every file system."""
        return f"{self.set}_{hashlib.sha256(str(self).encode()).hexdigest()[:12]}"


def plain(value: Any) -> Any:
    """Convert a parameter to JSON types: tuples become lists, and dtypes their names."""
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, float):
        return value if np.isfinite(value) else repr(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if hasattr(value, "as_datatype_enum"):  # a tf.DType, recognised without importing TensorFlow
        return value.name
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    raise ValueError(
        f"a {type(value).__name__} cannot be a parameter; "
        "use numbers, booleans, None, names, dtypes, or tuples of them"
    )


def spell(value: Any) -> str:
    """Format a parameter as ids write it: `2x3`, `scalar`, `none`, `true`, `1x1_0x2`."""
    if type(value) is int:  # most are
        return str(value)
    value = value if type(value) is list else plain(value)
    if isinstance(value, list):
        nested = any(
            type(item) is not int and isinstance(plain(item), list | str) for item in value
        )
        return ("_" if nested else "x").join(map(spell, value)) or "scalar"
    text = value if isinstance(value, str) else repr(value).lower()
    if not _SPELLING.fullmatch(text):
        raise ValueError(f"{value!r} cannot stand in a case id, which allows only A-Za-z0-9_.+-")
    return text


def unspell(text: str, examples: Iterable[Any]) -> Any:
    """Undo `spell`, taking the value's structure from the examples. Raise ValueError if not."""
    forms = list(examples)
    for example in forms:
        if spell(example) == text:
            return example
    if forms and all(isinstance(each, str) for each in forms):
        return text
    tuples = [each for each in forms if isinstance(each, tuple | list)]
    if not (tuples and (len(tuples) == len(forms) or "x" in text or text == "scalar")):
        words = {"none": None, "true": True, "false": False}
        number = int if text.lstrip("-").isdigit() else float
        return words[text] if text in words else number(text)
    if text == "scalar":
        return ()
    rows = [row for each in tuples for row in each if isinstance(row, tuple | list)]
    if any(isinstance(item, tuple | list) for row in rows for item in row):  # a shape and margins
        shape, *pairs = (unspell(piece, [()]) for piece in text.split("_"))
        return shape, tuple(pairs)
    return tuple(unspell(piece, [()] if rows else []) for piece in text.split("_" if rows else "x"))


def typed(value: Any) -> Any:
    """Turn the lists of a parameter from JSON back into tuples."""
    return tuple(map(typed, value)) if isinstance(value, list) else value


def spell_loosely(value: Any) -> str:
    """Format a parameter that was read from a suite, and so may be any JSON."""
    if type(value) is str:  # a name spells as itself, and any other text stays as it is
        return value
    if type(value) is list and value and all(type(item) is int for item in value):
        return "x".join(map(str, value))
    try:
        return spell(value)
    except ValueError:
        return str(value)


def spell_params(params: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={spell(params[key])}" for key in sorted(params))


def matches(pattern: str, text: str) -> bool:
    """Return whether the pattern covers the whole text. Only `*` is special."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text[position:].endswith(last)


def selected(patterns: Iterable[str], case_id: str) -> bool:
    """Return whether `--only` keeps the case. Without patterns, every case is kept."""
    patterns = tuple(patterns)
    return not patterns or any(matches(pattern, case_id) for pattern in patterns)
