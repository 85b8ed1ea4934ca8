"""A folder for a report of a converter bug: its script converts the SavedModel itself."""

import enum
import tempfile
from pathlib import Path
from typing import Any

from opgrid.base.versions import tool_versions
from opgrid.generators.converter.convert import configure
from opgrid.generators.converter.export import export
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.sets import OpSet
from opgrid.generators.failure import CaseFailure
from opgrid.generators.pipeline import request_for
from opgrid.generators.settings import Settings
from opgrid.search.tester import TestedCase
from opgrid.suite.zips.packing import unpack
from .runtime import DATA, SCRIPT, Files, data_of, npz, script


def converter_repro(op_set: OpSet, tested: TestedCase, settings: Settings) -> Files:
    request, record = request_for(op_set, tested.case, settings, 0, {}), tested.packed.record
    if isinstance(request, CaseFailure):
        raise request
    with tempfile.TemporaryDirectory() as name:
        export(request.built, request.export, Path(name, "saved_model"))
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
    if record.shipped:
        case = unpack(record, *(tested.packed.files[n] for n in (record.model, record.tensors)))
        files[DATA] = data_of(case, "strict", set())
    elif samples:  # enough to show that the model does not run
        files[DATA] = npz({f"0|input|{name}": value for name, value in samples[0].items()})
    seen, versions = f"{record.outcome}: {record.message}", tool_versions("tensorflow")
    values = {"settings": lines, "calibrated": bool(samples), "has_data": DATA in files}
    return files | {SCRIPT: script(record.id, seen, versions, "converter", **values)}


def _assignments(owner: str, changed: Any, plain: Any) -> list[str]:
    return [
        f"{owner}.{name} = {source}"
        for name, value in vars(changed).items()
        if (source := _source(value)) and source != _source(getattr(plain, name, None))
    ]


def _source(value: Any) -> str:
    """Empty for what has no literal."""
    if isinstance(value, enum.Enum):
        return f"tf.lite.{type(value).__name__}.{value.name}"
    if isinstance(value, tf.DType):
        return f"tf.{value.name}"
    if isinstance(value, list | tuple | set):
        return f"[{', '.join(sorted(map(_source, value)))}]"
    return repr(value) if isinstance(value, bool | int | float | str) else ""
