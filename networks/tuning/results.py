"""What `opgrid tune` leaves in its folder."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opgrid.base.ownership import FileList
from opgrid.base.trials import Trial, holds_study
from opgrid.report.curves import chart
from opgrid.report.pages import INDEX
from opgrid.report.rendering import write_page
from .evaluation import Evaluated
from .held import in_words
from .metrics import loss
from .recipe import FLOAT, OPTIONS, QUANTIZED, Recipe
from .tune import Tuning

MODEL, CONFIG, TABLE, SUITE = "model.tflite", "config.yaml", "trials.csv", "conformance.zip"


@dataclass(frozen=True)
class MetricOnSplit:
    part: str
    samples: int
    in_float: float
    tuned: float
    meets: bool
    limit: float  # the worst value that meets the criterion


def claim_folder(out: Path) -> FileList:
    own = FileList(out, "tune")
    # Only a search wrote more than the model. Beside `--apply`'s, a configuration is the user's.
    own.claim(formerly=[MODEL, CONFIG, TABLE] if holds_study(out) else [MODEL])
    return own


def write_model(own: FileList, recipe: Recipe, model: bytes) -> None:
    own.write({CONFIG: recipe.text(), MODEL: model})


def metric_on_splits(tuning: Tuning, tuned: Evaluated) -> list[MetricOnSplit]:
    """The held-out samples come first, since the search has fitted the model to the others."""
    found = []
    for part, rows in (("held out", tuning.held_out), ("searched", tuning.searched)):
        if len(rows):
            before, after = (tuning.measured(each, rows) for each in (tuning.in_float, tuned))
            allowed = (
                tuning.allowed if tuning.metric == "error" else tuning.criterion.allowed(before)
            )
            meets = loss(tuning.metric, after, before) <= allowed + 1e-12
            limit = allowed if tuning.metric == "error" else before - allowed
            found.append(MetricOnSplit(part, len(rows), before, after, meets, limit))
    return found


def write_trials(tuning: Tuning, trials: Sequence[Trial], own: FileList) -> None:
    figures = ("size", "latency", "metric", "loss", "noise")
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["trial", "outcome", "meets", *figures, *OPTIONS, "layers", "message"])
    for trial in trials:
        row = [trial.number, trial.outcome, tuning.rank(trial) < 1]
        row += [trial.details.get(name, "") for name in figures]
        row += [*(trial.point[name] for name in OPTIONS), trial.key.rpartition(",")[2]]
        message = trial.details.get("message", "")
        writer.writerow([*row, f"'{message}" if message.startswith(tuple("=+-@\t\r")) else message])
    own.write({TABLE: text.getvalue().encode()})


def write_tuning_page(
    tuning: Tuning,
    trials: Sequence[Trial],
    best: Trial,
    held: Mapping[str, str],
    layers: Mapping[str, str],
    parts: Sequence[MetricOnSplit],
    out: Path,
) -> None:
    done = [trial for trial in trials if trial.outcome == "ok"]
    points = sorted((t.score or 0, t.details["loss"], tuning.rank(t) >= 1) for t in done)
    front: list[tuple[float, float]] = []
    for cost, lost, _ in points:
        if not front or lost < front[-1][1]:
            front.append((cost, lost))
    write_page(
        out / INDEX,
        "tuning.html",
        tuning=tuning,
        best=best,
        held=held,
        held_in_words=in_words(dict(held)),
        files=(MODEL, CONFIG, TABLE, SUITE),
        options={name: best.point[name] for name in OPTIONS},
        trials=len(trials),
        failures=[trial for trial in trials if trial.outcome != "ok"],
        parts=parts,
        curve=chart(points, front, tuning.allowed, chosen=(best.score or 0, best.details["loss"])),
        layers=[(name, op, _probe(done, name)) for name, op in layers.items()],
    )


def _probe(trials: Sequence[Trial], layer: str) -> Trial | None:
    """Return the trial with default options that quantizes this layer and the fewest others."""
    plain = (t for t in trials if all(t.point[name] == each[0] for name, each in OPTIONS.items()))
    holding = [
        t
        for t in plain
        if t.point["layers"][layer] == QUANTIZED and FLOAT in t.point["layers"].values()
    ]
    return min(holding, key=lambda trial: trial.key.count("q"), default=None)
