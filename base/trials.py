"""The trials of a search, and the file that stores them so that the search can resume."""

import json
import shlex
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from .errors import InputError, why
from .files import cannot, locked, whole_file
from .json_lines import json_lines
from .user_code import load_attribute

TRIALS_VERSION = 3
TRIALS = "trials.jsonl"
_DATABASE = "history.sqlite"  # where version 1 kept the trials and their subject


@dataclass(frozen=True)
class Trial:
    """One point of a search, and what came of it. docs/guides/hunting.md describes the fields."""

    number: int
    key: str
    point: dict[str, Any]
    outcome: str
    score: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


Callback = Callable[[Trial], object]
# Gives a stored trial the details of this version. It raises ValueError for damaged ones.
Upgrade = Callable[[Trial], Trial]


@dataclass
class Budget:
    trials: int | None
    seconds: float | None
    _started: float = field(default_factory=time.monotonic)

    def room(self, done: int, wanted: int = 1) -> int:
        """Return how many of the wanted trials still fit. Time counts from this start."""
        if self.seconds is not None and time.monotonic() - self._started > self.seconds:
            return 0
        return wanted if self.trials is None else max(min(wanted, self.trials - done), 0)

    def extend(self, seconds: float) -> None:
        self._started += seconds


_TRIAL = TypeAdapter(Trial)
Subject = dict[str, Any]  # what must be the same for a search to resume; "kind" names the command


@dataclass(frozen=True)
class Study:
    """A search's trials so far. Each is stored before any callback sees it."""

    path: Path
    subject: Subject
    trials: list[Trial]
    callbacks: list[Callback]

    def add(
        self, key: str, point: dict[str, Any], outcome: str, score: float | None, **details: Any
    ) -> Trial:
        trial = Trial(len(self.trials) + 1, key, point, outcome, score, details)
        try:
            with self.path.open("ab") as file:
                file.write(_line(trial, self.subject))
        except OSError as error:
            raise cannot("write", self.path, error) from error
        self.trials.append(trial)
        for callback in self.callbacks:
            callback(trial)
        return trial


@contextmanager
def open_study(
    folder: Path, subject: Subject, callbacks: Sequence[Callback], upgrade: Upgrade | None = None
) -> Iterator[Study]:
    """Start a study of this subject in the folder, or resume the one that is there."""
    path, subject = folder / TRIALS, json.loads(json.dumps(subject))
    with locked(folder, "search"):
        stored, trials = _read(folder, upgrade) if holds_study(folder) else ({}, [])
        if changed := sorted(key for key in stored if stored[key] != subject.get(key)):
            flag = shlex.join(["--history", str(folder)])
            advice = f"choose another --out, and give {flag} to learn from it"
            raise InputError(f"{path} was made with another {', '.join(changed)}; {advice}")
        with whole_file(path) as file:  # rewritten in this version, without a truncated last line
            file.writelines(_line(trial, subject) for trial in trials)
        if database := _database(folder):
            database.unlink()
        yield Study(path, subject, trials, list(callbacks))


def holds_study(folder: Path) -> bool:
    return (folder / TRIALS).exists() or bool(_database(folder))


def read_history(path: Path, kind: str, upgrade: Upgrade | None = None) -> list[Trial]:
    """Return the trials of an earlier search, given its trials file or its folder."""
    subject, trials = _read(path.parent if path.name == _DATABASE else path, upgrade)
    if subject.get("kind") != kind:
        raise InputError(f"{path} is not a history of `opgrid {kind}`")
    return trials


def user_callback(name: str) -> Callback:
    """Load a trial callback from `module:function` or `file.py:function`."""
    function = load_attribute(name)

    def call(trial: Trial) -> None:
        try:
            function(trial)
        except Exception as error:
            raise InputError(
                f"the callback {name} raised {type(error).__name__}: {error}"
            ) from error

    return call


def _read(path: Path, upgrade: Upgrade | None) -> tuple[Subject, list[Trial]]:
    try:
        if database := _database(path):
            rows = _version_1_rows(database)
        else:
            file = path / TRIALS if path.is_dir() else path
            rows = [row for _, row in json_lines(file, TRIALS_VERSION, whole=False)]
        subject = dict(rows[0]["study"]) if rows else {}
        trials = map(_TRIAL.validate_python, rows)
        return subject, list(map(upgrade, trials) if upgrade else trials)
    except (sqlite3.Error, ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"cannot use the history {path}: {why(error)}") from error


def _database(path: Path) -> Path | None:
    file = path / _DATABASE if path.is_dir() else path
    with suppress(OSError), file.open("rb") as opened:
        return file if opened.read(6) == b"SQLite" else None
    return None


def _version_1_rows(path: Path) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        rows = database.execute("SELECT *, subject AS study FROM trials, study ORDER BY number")
        return [{**r, **{k: json.loads(r[k]) for k in ("point", "details", "study")}} for r in rows]


def _line(trial: Trial, subject: Subject) -> bytes:
    study = {"study": subject} if trial.number == 1 else {}
    return json.dumps({"format": TRIALS_VERSION} | asdict(trial) | study).encode() + b"\n"
