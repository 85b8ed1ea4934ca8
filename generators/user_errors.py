"""Find whose code raised an exception, and describe it by the op file's line that caused it."""

import sysconfig
import traceback
from typing import Literal

from opgrid.base.errors import InputError
from opgrid.base.versions import GENERATING_CODE, PACKAGE

_OURS = tuple(str(PACKAGE / name) for name in (*GENERATING_CODE, "networks", "__init__.py"))
_LIBRARIES = (*_OURS, *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
_TOOLS = ("tensorflow", "keras", "ai_edge_", "torch", "jax", "litert_")


def raised_by(error: BaseException) -> Literal["tool", "set", "opgrid"]:
    """Blame a tool (a framework, LiteRT), the set or opgrid. Other libraries blame the caller."""
    if type(error).__module__.startswith(_TOOLS):
        return "tool"
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in reversed(frames):
        if str(frame.f_globals.get("__name__")).startswith(_TOOLS):
            return "tool"
        if frame.f_code.co_filename.startswith(_OURS) or _is_op_file(frame.f_code.co_filename):
            break
    in_set = any(_is_op_file(frame.f_code.co_filename) for frame in frames)
    return "set" if in_set or isinstance(error, InputError) else "opgrid"


def describe(error: BaseException, place: str = "") -> str:
    """Format as `file, line N: ErrorType: text`. Use `place` if no op file is on the stack."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    # A session wraps an op's error in pages of stack trace; the one that it wrapped is plain.
    original = error.__context__ if hasattr(error.__context__, "error_code") else error
    text = str(getattr(original, "message", original))
    if not isinstance(error, InputError):
        text = f"{type(error).__name__}: {text}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if _is_op_file(frame.filename):
            return f"{frame.filename}, line {frame.lineno}: {text}"
    return f"{place}: {text}" if place else text


def _is_op_file(file: str) -> bool:
    in_catalogue = file.startswith(str(PACKAGE / "ops"))
    return in_catalogue or (file.startswith("/") and not file.startswith(_LIBRARIES))
