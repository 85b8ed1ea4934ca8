"""The trials of a search, and the callbacks that follow them: a log, a history and a monitor."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from opgrid.runners.backends.function import load_attribute
from .errors import InputError, check_version
from .files import cannot, whole_file

TRIALS_VERSION = 1
HISTORY, LOG = "history.sqlite", "trials.jsonl"


@dataclass(frozen=True)
class Trial:
    """One point of a search, and what came of it. docs/hunting.md describes the fields."""

    number: int
    key: str
    point: dict[str, Any]
    outcome: str
    score: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


Callback = Callable[[Trial], object]


@dataclass
class Budget:
    trials: int | None
    seconds: float | None
    _started: float = field(default_factory=time.monotonic)

    def room(self, done: int, wanted: int = 1) -> int:
        """How many of the wanted trials may still be made. Time counts from this start."""
        if self.seconds is not None and time.monotonic() - self._started > self.seconds:
            return 0
        return wanted if self.trials is None else max(min(wanted, self.trials - done), 0)


class Study:
    """A search's folder. Each trial is stored before any other callback sees it."""

    def __init__(
        self, database: sqlite3.Connection, log: Path, callbacks: Sequence[Callback]
    ) -> None:
        self._database, self._log, self._callbacks = database, log, list(callbacks)
        self.trials = _trials(database)  # the monitor: reports draw their curve from it
        with whole_file(log) as file:  # anew, without a line that a kill tore
            file.writelines(map(_line, self.trials))

    def follow(self, callback: Callback) -> None:
        self._callbacks.append(callback)

    def add(
        self, key: str, point: dict[str, Any], outcome: str, score: float | None, **details: Any
    ) -> Trial:
        trial = Trial(len(self.trials) + 1, key, point, outcome, score, details)
        row = trial.number, key, json.dumps(point), outcome, score, json.dumps(details)
        with self._database:
            self._database.execute("INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?)", row)
        try:
            with self._log.open("ab") as file:
                file.write(_line(trial))
        except OSError as error:
            raise cannot("write", self._log, error) from error
        self.trials.append(trial)
        for callback in self._callbacks:
            callback(trial)
        return trial


@contextmanager
def open_study(
    folder: Path, subject: Mapping[str, Any], callbacks: Sequence[Callback]
) -> Iterator[Study]:
    """Starts a study of this subject, or goes on with one. `subject["kind"]` names the command."""
    path, wanted = folder / HISTORY, json.loads(json.dumps(subject))
    with _database(path, "rwc") as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA synchronous = OFF")  # it outlives a kill, if not a power cut
        with database:
            database.execute("BEGIN EXCLUSIVE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.execute(f"PRAGMA user_version = {TRIALS_VERSION}")
                database.execute("CREATE TABLE study (subject TEXT)")
                columns = "number INTEGER PRIMARY KEY, key TEXT UNIQUE, point TEXT, outcome TEXT"
                database.execute(f"CREATE TABLE trials ({columns}, score REAL, details TEXT)")
                database.execute("INSERT INTO study VALUES (?)", [json.dumps(wanted)])
        stored = wanted | _subject(database, path)  # an earlier release noted fewer facts
        if changed := sorted(key for key in stored if stored[key] != wanted.get(key)):
            advice = f"choose another --out, and give --history {path} to learn from it"
            raise InputError(f"{path} was made with another {', '.join(changed)}; {advice}")
        with database:
            database.execute("UPDATE study SET subject = ?", [json.dumps(wanted)])
        yield Study(database, folder / LOG, callbacks)


def read_history(path: Path, kind: str) -> list[Trial]:
    """Of a file, or of the folder that holds it."""
    path = path / HISTORY if path.is_dir() else path
    with _database(path, "rw") as database:  # after a kill, a journal must be rolled back
        if _subject(database, path).get("kind") != kind:
            raise InputError(f"{path} is not a history of `opgrid {kind}`")
        return _trials(database)


def user_callback(name: str) -> Callback:
    """From `module:function` or `file.py:function`."""
    function = load_attribute(name)

    def call(trial: Trial) -> None:
        try:
            function(trial)
        except Exception as error:
            raise InputError(
                f"the callback {name} raised {type(error).__name__}: {error}"
            ) from error

    return call


@contextmanager
def _database(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", 1, uri=True)
        ) as opened:
            yield opened
    except sqlite3.Error as error:
        raise InputError(f"cannot use the history {path}: {error}") from error


def _subject(database: sqlite3.Connection, path: Path) -> dict[str, Any]:
    check_version(path, database.execute("PRAGMA user_version").fetchone()[0], TRIALS_VERSION)
    return dict(_parsed(*database.execute("SELECT subject FROM study").fetchone()))


def _trials(database: sqlite3.Connection) -> list[Trial]:
    rows = database.execute(
        "SELECT number, key, point, outcome, score, details FROM trials ORDER BY 1"
    )
    return [Trial(n, key, _parsed(p), o, score, _parsed(d)) for n, key, p, o, score, d in rows]


def _parsed(text: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise sqlite3.DataError(f"a row is damaged ({error})") from error


def _line(trial: Trial) -> bytes:
    return json.dumps({"format": TRIALS_VERSION} | asdict(trial)).encode() + b"\n"
