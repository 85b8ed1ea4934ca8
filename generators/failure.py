"""The exception by which a step of the pipeline fails one case."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from opgrid.base.logs import first_line, scrub
from opgrid.base.workers import in_worker
from opgrid.suite.outcomes import Outcome, Stage
from .user_errors import describe, raised_by


class CaseFailure(Exception):
    """Fails one case. The outcome defaults to an error of the tool that runs at this stage."""

    def __init__(self, stage: Stage, text: str, log: str = "", outcome: Outcome | None = None):
        super().__init__(text)
        self.outcome, self.stage = outcome or stage.error, stage
        self.illegal_model = False  # no answer can be demanded for it
        self.message, self.log = first_line(scrub(text)), scrub(log or text)


Converted = bytes | CaseFailure  # a flatbuffer, or the reason why there is none


@contextmanager
def in_stage(stage: Stage, place: str = "") -> Iterator[None]:
    """Run one stage. Turn any error but a full disk into a CaseFailure that blames its source."""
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
        culprit = raised_by(error)
        if culprit == "opgrid":
            log = "".join(traceback.format_exception(error))
            raise CaseFailure(stage, describe(error), log, Outcome.OPGRID_ERROR) from error
        if culprit == "set":
            raise CaseFailure(stage, describe(error, place), "", Outcome.SET_ERROR) from error
        text = (str(error) or repr(error)) if stage.in_litert else describe(error, place)
        raise CaseFailure(stage, text) from error
