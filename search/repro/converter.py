"""A folder for a report of a converter bug: its script converts the SavedModel itself."""

import enum
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opgrid.base.versions import tool_versions
from opgrid.flatmodel.arrays import Feed
from opgrid.generators.converter.convert import configure
from opgrid.generators.converter.source import Shared, converter_source, prepare
from opgrid.generators.converter.tf_import import quietly, tf
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.settings import Settings
from opgrid.generators.source import Draft, Task
from opgrid.runners.backends.litert import SIGNATURE_RUNNER
from opgrid.search.tester import TestedCase
from opgrid.suite.outcomes import Stage
from .runtime import DATA, SCRIPT, Files, generator_data, npz, script

_RUNNER = """
import tensorflow as tf
from ai_edge_litert import interpreter as lite

converter = tf.lite.TFLiteConverter.from_saved_model(str(HERE / "saved_model"))
{settings}
interpreter = lite.Interpreter(
    model_content=converter.convert(),
    experimental_op_resolver_type=lite.OpResolverType.BUILTIN_REF,
)
interpreter.allocate_tensors()"""
_SAMPLES = (
    'converter.representative_dataset = lambda: (s["input"] for s in load("calibration.npz"))'
)


@quietly()
def converter_repro(op_set: OpSet, tested: TestedCase, settings: Settings) -> Files:
    info = tested.packed.info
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
        arrays = {
            f"{i}|input|{k}": v for i, sample in enumerate(samples) for k, v in sample.items()
        }
        files["calibration.npz"] = npz(arrays)
        lines.append(_SAMPLES)
    if info.shipped or info.stage is Stage.REFERENCE:
        files[DATA] = generator_data(tested.packed, lambda: _inputs(task, settings))
    seen, versions = (
        f"{info.outcome}: {info.message}",
        tool_versions("tensorflow", "ai-edge-litert"),
    )
    runner = _RUNNER.format(settings="\n".join(lines)) + SIGNATURE_RUNNER
    return files | {SCRIPT: script(info.id, seen, versions, runner, DATA in files)}


def _inputs(task: Task, settings: Settings) -> Sequence[Feed]:
    (attempt,) = converter_source([task], settings)
    return attempt.draft.inputs if isinstance(attempt.draft, Draft) else []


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
