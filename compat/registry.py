"""The functions that op files register, and what they ask of `make_zip_of_tests`."""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .options import ExtraConvertOptions, Options

MakeTests = Callable[[Options], object]
_Function = TypeVar("_Function", bound=MakeTests)

REGISTERED: dict[str, MakeTests] = {}
# The file that registered each function. A decorator may hide where it was written.
HOMES: dict[str, Path] = {}


@dataclass(frozen=True)
class Call:
    """The arguments of one call of `make_zip_of_tests`."""

    options: Options
    test_parameters: Sequence[Mapping[str, Sequence[Any]]]
    make_graph: Callable[..., Any]
    make_test_inputs: Callable[..., Any]
    extra: ExtraConvertOptions
    use_frozen_graph: bool
    expected_tf_failures: int


# While opgrid runs a set's function, this receives its calls of `make_zip_of_tests`.
listener: ContextVar[Callable[[Call], None] | None] = ContextVar("listener", default=None)


def register_make_test_function(name: str | None = None) -> Callable[[_Function], _Function]:
    """Declare the set `x` from a function `make_x_tests(options)`."""
    if callable(name):
        raise ValueError("write @register_make_test_function() with parentheses")

    def register(function: _Function) -> _Function:
        key = name or function.__name__
        REGISTERED[key] = function
        running = (frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
        if module := next((code for code in running if code.co_name == "<module>"), None):
            HOMES[key] = Path(module.co_filename).absolute()
        return function

    return register


def get_test_function(test_function_name: str) -> MakeTests | None:
    return REGISTERED.get(test_function_name)


def set_name_of(function_name: str) -> str:
    return re.sub(r"^make_|_tests$", "", function_name)
