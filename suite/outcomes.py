"""How making a case, or running one, can end, and at which stage."""

from enum import StrEnum, auto

# The standing of a failure. Only the first fails a run.
UNEXPECTED, KNOWN_BUG, AS_THE_REFERENCE = "unexpected", "known bug", "as the reference"


class Outcome(StrEnum):
    """How making a case ended. docs/guides/generating.md describes each."""

    OK = auto()
    UNVERIFIED = auto()
    DISPUTED = auto()
    NOT_EMITTED = auto()
    UNCONVERTIBLE = auto()
    CONVERTER_ERROR = auto()
    ILLEGAL_MODEL = auto()
    REFERENCE_ERROR = auto()
    CRASH = auto()
    TIMEOUT = auto()
    TF_ERROR = auto()
    SET_ERROR = auto()
    OPGRID_ERROR = auto()

    def __init__(self, name: str) -> None:
        self.ships = name in ("ok", "unverified", "disputed")
        self.invalid = name in ("tf_error", "set_error", "opgrid_error")  # no rule excuses these
        self.failed = name not in ("ok", "unverified", "not_emitted", "unconvertible")
        self.needs_rule = self.failed and not self.invalid
        # A change to a lower rank is a regression.
        self.rank = {"ok": 3, "not_emitted": 3, "unverified": 2, "unconvertible": 1}.get(name, 0)


class RunOutcome(StrEnum):
    """How running a case on a back end ended. docs/guides/running.md describes each."""

    PASS = auto()
    MISMATCH = auto()
    UNSUPPORTED = auto()
    NOT_DELEGATED = auto()
    ERROR = auto()
    CRASH = auto()
    TIMEOUT = auto()
    SKIPPED = auto()
    # With --compile-only:
    COMPILED = auto()
    PARTLY = auto()
    REFUSED = auto()

    def __init__(self, name: str) -> None:
        self.failed = name in ("mismatch", "error", "crash", "timeout")
        self.succeeded = name in ("pass", "compiled", "partly")
        self.declined = not (self.failed or self.succeeded)
        self.computed = name in ("pass", "mismatch", "not_delegated")  # outputs were compared
        # A change to a lower rank is a regression.
        self.rank = {"pass": 4, "compiled": 3, "partly": 2}.get(name, 0 if self.failed else 1)


class Stage(StrEnum):
    """The step at which a case failed: first those of making it, then those of running it."""

    NONE = ""
    GRAPH = auto()
    INVALID_POINT = "invalid point"  # TensorFlow refuses a point of an upstream op file
    EXPORT = auto()
    OPTIONS = auto()
    CONVERTER = auto()
    TENSORFLOW = auto()
    REFERENCE = auto()
    MEANING = "bound"  # evaluating the model, and comparing outputs with that
    CROSS_CHECK = "cross-check"
    LOAD = auto()
    INVOKE = auto()

    @property
    def in_litert(self) -> bool:
        return self in (Stage.CONVERTER, Stage.REFERENCE)

    @property
    def error(self) -> Outcome:
        """The outcome if the tool that runs at this stage raises."""
        own = {
            Stage.CONVERTER: Outcome.CONVERTER_ERROR,
            Stage.REFERENCE: Outcome.REFERENCE_ERROR,
            Stage.OPTIONS: Outcome.SET_ERROR,
        }
        return own.get(self, Outcome.TF_ERROR)
