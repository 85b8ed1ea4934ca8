"""A folder for a report of a converter bug: its script converts the SavedModel itself."""

import enum
import tempfile
from pathlib import Path
from typing import Any

from opgrid.generators.converter.convert import configure
from opgrid.generators.converter.source import Shared, prepare
from opgrid.generators.converter.tf_import import quietly, tf
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.settings import Settings
from opgrid.generators.source import Task
from opgrid.search.tester import TestedCase
from .generated import calibration_file, converting_script
from .runtime import Files

_CONVERSION = """
import tensorflow as tf

converter = tf.lite.TFLiteConverter.from_saved_model(str(HERE / "saved_model"))
{settings}
model = converter.convert()"""
_SAMPLES = (
    'converter.representative_dataset = lambda: (s["input"] for s in load("calibration.npz"))'
)


@quietly()
def converter_repro(op_set: OpSet, tested: TestedCase, settings: Settings) -> Files:
    task = Task(op_set, [tested.case])
    request = prepare(task, settings, Shared()).request
    with tempfile.TemporaryDirectory() as name:
        request.export(Path(name, "saved_model"))
        paths = (path for path in Path(name).rglob("*") if path.is_file())
        files = {str(path.relative_to(name)): path.read_bytes() for path in paths}
        plain, converter = (
            tf.lite.TFLiteConverter.from_saved_model(f"{name}/saved_model") for _ in range(2)
        )
    configure(converter, request.mode, (), request.built.converter_options)
    lines = _assignments("converter", converter, plain)
    lines += _assignments("converter.target_spec", converter.target_spec, plain.target_spec)
    samples = list(request.calibration) if converter.representative_dataset else []
    if samples:
        files["calibration.npz"] = calibration_file(samples)
        lines.append(_SAMPLES)
    source = _CONVERSION.format(settings="\n".join(lines))
    return files | converting_script(op_set, tested, settings, source)


def _assignments(owner: str, changed: Any, plain: Any) -> list[str]:
    return [
        f"{owner}.{name} = {source}"
        for name, value in vars(changed).items()
        if (source := _source(value)) and source != _source(getattr(plain, name, None))
    ]


def _source(value: Any) -> str:
    """Return Python source for a converter option's value, or "" if it has no literal form."""
    if isinstance(value, enum.Enum):
        return f"tf.lite.{type(value).__name__}.{value.name}"
    if isinstance(value, tf.DType):
        return f"tf.{value.name}"
    if isinstance(value, list | tuple | set):
        return f"[{', '.join(sorted(map(_source, value)))}]"
    return repr(value) if isinstance(value, bool | int | float | str) else ""
