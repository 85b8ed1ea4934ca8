"""How one model is quantized, and the file from which it can be built again."""

from pathlib import Path
from typing import Annotated, Any, Final, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from opgrid.base.errors import InputError, check_version, why
from opgrid.base.yaml_file import load_yaml

RECIPE_VERSION = 2
OPTIONS: dict[str, tuple[Any, Any]] = {  # the first of each is the plain conversion's
    "activations": ("int8", "16x8"),
    "weights": ("per_channel", "per_tensor"),
    "ranges": ("min_max", "clipped"),
    "weight_correction": (False, True),
}
FLOAT: Final = "float"
QUANTIZED: Final = "quantized"
# These two keep a layer's data in float, and store its weights in 8 bits, or in blocks of 4.
DYNAMIC: Final = "dynamic"
INT4: Final = "int4"

Point = dict[str, Any]  # the options, and under "layers" a level for each layer's name


class Range(BaseModel):
    """What calibration saw of one tensor."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    min_max: tuple[FiniteFloat, FiniteFloat]
    clipped: tuple[FiniteFloat, FiniteFloat]

    @model_validator(mode="after")
    def _is_ordered(self) -> "Range":
        if any(low > high for low, high in (self.min_max, self.clipped)):
            raise ValueError("a range must start with its lower end")
        return self


class Recipe(BaseModel):
    """How one model is quantized. docs/guides/tuning.md describes the fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Annotated[int, Field(ge=1)] = RECIPE_VERSION
    activations: Literal["int8", "16x8"] = "int8"
    weights: Literal["per_channel", "per_tensor"] = "per_channel"
    ranges: Literal["min_max", "clipped"] = "min_max"
    weight_correction: bool = False
    integer: bool = False  # inputs and outputs are integers too, and no layer may stay in float
    shapes: dict[str, tuple[Annotated[int, Field(ge=1, lt=1 << 31)], ...]] = {}
    layers: dict[str, Literal["float", "quantized", "dynamic", "int4"]]
    statistics: dict[str, Range]

    def text(self) -> bytes:
        content = self.model_dump(mode="json")
        return yaml.safe_dump(content, sort_keys=False, default_flow_style=False).encode()


def read_recipe(path: Path) -> Recipe:
    document = load_yaml(path)
    if isinstance(document.content, dict):
        check_version(path, document.content.get("version"), RECIPE_VERSION)
    try:
        return Recipe.model_validate(document.content)
    except ValidationError as error:
        line = document.line(error.errors()[0]["loc"])
        raise InputError(f"{path}, line {line}: {why(error)}") from error
