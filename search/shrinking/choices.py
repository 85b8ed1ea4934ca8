"""Let Hypothesis shrink anything that is made by a series of choices.

An *edit* is a function that makes a value with `choose(options)`. Options run from the plainest to
the present one, so an edit that always takes the last gives the value that we start from.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.database import InMemoryExampleDatabase

from opgrid.base.files import scratch_folder

T = TypeVar("T")
_VECTOR = 8


class Choose(Protocol):
    def __call__(self, options: Sequence[T], /) -> T: ...


class _Fails(Exception):
    pass


class Enough(BaseException):
    """Raise it in `fails` to end the search. Hypothesis would take an Exception for a failure."""


def minimal(edit: Callable[[Choose], T], fails: Callable[[T], bool]) -> T:
    """Return the plainest value that still fails, or else the one that the edit starts from."""
    keep_caches_out_of_sight()
    found = [edit(lambda options: options[-1])]

    @st.composite
    def edited(draw: st.DrawFn) -> T:
        def choose(options: Sequence[Any]) -> Any:
            last = len(options) - 1
            return options[last and min(draw(st.integers(0, (1 << last.bit_length()) - 1)), last)]

        return edit(choose)

    @settings(
        database=InMemoryExampleDatabase(),
        phases=[Phase.reuse, Phase.shrink],
        derandomize=False,
        deadline=None,
        report_multiple_bugs=False,
        print_blob=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    @given(edited())
    def test(value: T) -> None:
        if fails(value):
            found.append(value)
            raise _Fails

    # Bytes of ones take every last option. That stores the start as a failure, which the next
    # call shrinks. Hypothesis ends by running its smallest example again. It does not promise
    # how it decodes bytes, so pyproject.toml caps its version, and a test pins this decoding.
    with suppress(_Fails, Enough):
        test.hypothesis.fuzz_one_input(b"\xff" * 8192)  # type: ignore[attr-defined]
    if len(found) > 1:
        with suppress(_Fails, Enough):
            test()
    return found[-1]


def keep_caches_out_of_sight() -> None:
    """Hypothesis would write `.hypothesis` into the user's folder."""
    set_hypothesis_home_dir(scratch_folder() / "hypothesis")


def up_to(options: Iterable[T], present: T) -> list[T]:
    every = list(options)
    return every[: every.index(present) + 1]


def smaller_size(size: int, choose: Choose, least: int = 1) -> int:
    """Steps of one find a threshold, and steps of a vector's width keep a faulty remainder."""
    by_vectors = choose(range(least + (size - least) % _VECTOR, size + 1, _VECTOR))
    return min(by_vectors, choose(range(least, size + 1)))
