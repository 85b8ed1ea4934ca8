"""How a step says that a case ends here."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from opgrid.base.logs import first_line, scrub
from opgrid.base.workers import in_worker
from opgrid.semantics.bounds.derive import BoundError
from opgrid.suite.cases import Outcome
from .user_errors import describe, raised_by


class CaseFailure(Exception):
    def __init__(self, outcome: Outcome, stage: str, message: str, log: str = "") -> None:
        super().__init__(message)
        self.outcome, self.stage = outcome, stage
        self.message = first_line(scrub(message))
        self.log = scrub(log or message)


@contextmanager
def failing_as(outcome: Outcome, stage: str, place: str = "") -> Iterator[None]:
    """Run one stage. Any error in it, but a full disk, ends the case.

    `outcome` is for an error of TensorFlow or LiteRT. A fault of the set or of ours has its own.
    """
    in_worker.announce(stage)
    try:
        yield
    except CaseFailure:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        if "No space left on device" in str(error):  # TensorFlow's own file errors
            raise OSError(errno.ENOSPC, "No space left on device") from error
        culprit = "set" if isinstance(error, BoundError) else raised_by(error)
        if culprit == "opgrid":
            log = "".join(traceback.format_exception(error))
            raise CaseFailure("opgrid_error", stage, describe(error), log) from error
        if culprit == "set":
            raise CaseFailure("set_error", stage, describe(error, place)) from error
        text = describe(error, place) if outcome == "tf_error" else str(error) or repr(error)
        raise CaseFailure(outcome, stage, text) from error
