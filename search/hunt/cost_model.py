"""Predict a case's reward from its parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opgrid.base.errors import needs_extra
from opgrid.flatmodel.arrays import Array
from opgrid.suite.ids import CaseId

Features = dict[str, float]


class CostModel:
    """A linear trend, which extrapolates to untried sizes, and a forest for its residuals."""

    def __init__(self) -> None:
        with needs_extra("search", "a guided hunt"):
            from sklearn.ensemble import ExtraTreesRegressor
            from sklearn.feature_extraction import DictVectorizer
            from sklearn.linear_model import Ridge
        self._trend = Ridge(alpha=2)
        self._forest = ExtraTreesRegressor(24, min_samples_leaf=2, max_features=0.5, random_state=0)
        self._columns = DictVectorizer(dtype=np.float32, sparse=False)

    def fit(self, features: Sequence[Features], rewards: Sequence[float]) -> None:
        rows = self._columns.fit_transform(features)
        self._trend.fit(rows.astype(np.float64), rewards)
        self._forest.fit(rows, rewards - self._trend.predict(rows))

    def hopes(self, features: Sequence[Features]) -> Array:
        """Return the predicted rewards, plus the standard deviation between the trees."""
        rows = self._columns.transform(features)
        rests = np.array([t.predict(rows, check_input=False) for t in self._forest.estimators_])
        return self._trend.predict(rows) + rests.mean(0) + rests.std(0)


def features_of(case_id: CaseId, params: Mapping[str, Any]) -> Features:
    """Encode a case on similar scales. Sizes become logarithms, so a power law is linear."""
    found = {f"{part}={getattr(case_id, part)}": 1.0 for part in ("set", "mode", "values")}
    for name, value in params.items():
        if name != "reseed":
            found.update(_described(name, value))
    found["volume"] = sum(value for name, value in found.items() if name.endswith(":log"))
    return found


def _described(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, list):
        yield f"{name}:rank", len(value)
        yield f"{name}:size", sum(math.log10(max(item, 1)) for item in value if type(item) is int)
        for position, item in enumerate(reversed(value)):  # shapes line up at their ends
            yield from _described(f"{name}.{position}", item)
    elif name == "octaves":
        yield name, value / 24
    elif type(value) is int:
        yield f"{name}:log", math.copysign(math.log10(1 + abs(value)), value)
        yield f"{name}:tail", value % 8 / 32
    elif type(value) is float and math.isfinite(value):
        yield name, math.copysign(math.log10(1 + abs(value)), value)
    else:
        yield f"{name}={value}", 1
