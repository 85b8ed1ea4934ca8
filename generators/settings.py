"""What each worker of the generator is told. Importing this does not import TensorFlow."""

import datetime
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Flags:
    """Ways to build and convert that hold for a whole run."""

    flex: bool = False
    custom_ops: bool = False
    forward_compat: bool = False
    quantizer: Literal["", "old", "new"] = ""  # by default the new, but the old in upstream's sets
    edgetpu: bool = False
    tf_ptq: str = ""  # TensorFlow's quantization mode
    skip_high_dimensions: bool = False
    accepted_labels: tuple[tuple[str, str], ...] = ()  # upstream's known bugs

    def chosen(self) -> dict[str, str]:
        """Return the flags that are not at their default."""
        return {name: str(value) for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    flags: Flags = Flags()
    save_graphdefs: bool = False
    batch: bool = True
    audit: bool = False

    @property
    def shaping(self) -> object:
        """The settings that affect the bytes of a zip."""
        today = self.flags.forward_compat and datetime.date.today()
        return self.seed, self.save_graphdefs, self.flags, today
