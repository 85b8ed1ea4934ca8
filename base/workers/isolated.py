"""Call one function in a worker, where native code may print or crash."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from opgrid.base.errors import InputError
from opgrid.base.logs import scrub
from . import in_worker
from .executor import Job, Local
from .pool import Death

_Result = TypeVar("_Result")
PATIENCE = 3600  # seconds: a real model may take long


def in_isolation(function: Callable[[], _Result], doing: str) -> _Result:
    """Call the function in a worker. Any failure becomes an InputError that names `doing`."""
    preload = [getattr(function, "func", function).__module__]  # later workers start at once
    job = Job(partial(_call_each, doing), partial(_died, doing), PATIENCE, preload=preload)
    with Local().start(job) as workers:
        return next(workers.map([[function]]))


def _call_each(doing: str, functions: Sequence[Callable[[], Any]]) -> list[Any]:
    in_worker.begin(0)
    try:
        return [function() for function in functions]
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{doing} failed: {scrub(str(error))[:1500] or repr(error)}") from None


def _died(doing: str, _: object, death: Death) -> Any:
    raise InputError(f"{doing} failed: {death.message}\n{death.stderr}".strip())
