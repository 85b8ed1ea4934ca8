"""A progress bar with rate and time left. In a log it is a line every half minute."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress
from rich.console import Console
from rich.text import Text

_LOG_INTERVAL = 30


class _Pace(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return Text(_pace(task))


def _pace(task: progress.Task) -> str:
    """Format the mean rate since the start. A recent rate would jump: results come in bursts."""
    rate = (task.completed - task.fields["done_before"]) / (task.elapsed or 1)
    if not (rate and task.percentage > 5):  # before that, start-up would rule the estimate
        return f"{rate:.0f} a second"
    return f"{rate:.0f} a second, {timedelta(seconds=round((task.remaining or 0) / rate))} left"


@contextmanager
def progress_bar(total: int | None, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Yield a function to call after each case, with the name of its set."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description:<20}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        _Pace(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task_id = bar.add_task("starting", total=total, completed=done, done_before=done)
    task = bar.tasks[0]
    logged = time.monotonic()

    def advance(name: str) -> None:
        nonlocal logged
        bar.update(task_id, advance=1, description=name)
        if bar.disable and time.monotonic() - logged > _LOG_INTERVAL:
            logged = time.monotonic()
            print(f"{task.completed:.0f}/{total or '?'} ({name}), {_pace(task)}", file=sys.stderr)

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance


@contextmanager
def search_bar(
    total: int | None, done: int, better: Callable[[float, float], float]
) -> Iterator[Callable[[float | None], None]]:
    """Yield a function to call with each trial's score, or None if it does not count."""
    best: float | None = None

    def show(score: float | None) -> None:
        nonlocal best
        if score is not None:
            best = score if best is None else better(best, score)
        now, top = ("-" if each is None else f"{each:.5g}" for each in (score, best))
        advance(f"now {now:<9} best {top:<9}")

    with progress_bar(total, done) as advance:
        yield show


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
