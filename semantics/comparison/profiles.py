"""The profiles under which a back end can be judged."""

from enum import StrEnum, auto


class Profile(StrEnum):
    """How much a back end may be off. `runners/expectations.py` acts on these properties."""

    STRICT = auto()
    FP16 = auto()
    EXACT = auto()
    UPSTREAM = auto()

    def __init__(self, name: str) -> None:
        self.half_precision = name == "fp16"  # float32 may be stored and computed as float16
        self.flat = name == "upstream"  # the one tolerance of upstream's driver replaces intervals
        self.bit_exact = name == "exact"  # integer and quantized outputs equal the reference's
