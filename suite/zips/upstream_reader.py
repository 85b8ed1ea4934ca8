"""Read the zips that upstream's generator writes, by the rules of its C++ driver."""

import ast
import hashlib
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opgrid.base.errors import InputError
from opgrid.flatmodel.arrays import Array, blank, from_bytes, is_inexact, numpy_dtype
from opgrid.flatmodel.model import Tensor, read_model
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.ids import plain, spell, spell_params
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome
from .archives import Archive
from .packing import MANIFEST, digest
from .reader import RawCase

_BLOCK = re.compile(r"^(reshape|invoke)\s*\{", re.MULTILINE)
_ENTRY = re.compile(r'(input|output|output_shape)\s*\{\s*key:\s*"([^"]*)"\s*value:\s*"([^"]*)"')
_LISTED_GROUP = re.compile(r"^(inputs|outputs),", re.MULTILINE)
_LISTED_SHAPE = re.compile(r"^name,(.*?)\r?\ndtype,.*\nshape,([\d,]*)", re.MULTILINE)


@dataclass(frozen=True)
class UpstreamSuite:
    archive: Archive
    name: str

    def infos(self) -> Iterator[CaseInfo]:
        seen = set()
        for _, line in self.archive.lines(MANIFEST):
            stem, _, label = line.decode(errors="replace").partition(" ")
            case_id, params = _identify(self.name, label or stem)
            if case_id in seen:  # labels that differ only in what an id cannot spell
                case_id += f",file={hashlib.sha256(line).hexdigest()[:8]}"
            seen.add(case_id)
            script_name = f"{stem}_tests.txt"
            script = self.archive.read(script_name).replace(b"\r\n", b"\n")
            loads = re.search(rb'load_model:\s*"([^"]*)"', script)
            if not loads:
                raise InputError(f"{self.archive}: {script_name} has no load_model")
            folder = posixpath.dirname(stem.replace("\\", "/"))
            model = posixpath.join(folder, loads[1].decode(errors="replace"))
            content = digest(self.archive.read(model), script)
            yield CaseInfo(
                case_id, Outcome.OK, params, model=model, tensors=script_name, digest=content
            )
        if not seen:
            raise InputError(f"{self.archive}: {MANIFEST} lists no case")

    def fetch(self, info: CaseInfo) -> RawCase:
        model, script = self.archive.read(info.model), self.archive.read(info.tensors)
        listing = info.tensors.removesuffix("_tests.txt") + ".inputs"
        shapes = []
        # The driver lets only the last block state shapes. The listing has those of the others.
        if script.count(b"invoke") > 1 and self.archive.has(listing):
            shapes = _listed_shapes(self.archive.read(listing).decode(errors="replace"))
        return RawCase(info, model, script, str(self.archive), partial(_parse, shapes))


def _listed_shapes(listing: str) -> list[dict[str, str]]:
    """Return the shapes of each invocation's outputs, from a `.inputs` file."""
    pieces = _LISTED_GROUP.split(listing)
    groups = zip(pieces[1::2], pieces[2::2], strict=True)
    return [dict(_LISTED_SHAPE.findall(body)) for group, body in groups if group == "outputs"]


def _identify(suite_name: str, label: str) -> tuple[str, dict[str, Any]]:
    """Return the id and parameters of a label like `./abs_dtype=tf.float32,input_shape=[2,3]`."""
    set_name = re.sub(r"\W", "_", suite_name, flags=re.ASCII)
    named = next((part for part in reversed(re.split(r"[\\/]", label)) if "=" in part), "")
    pieces = re.split(r"(?:^|,)(\w+)=", named.removeprefix(f"{suite_name}_"), flags=re.ASCII)
    params = {key: label_value(text) for key, text in zip(pieces[1::2], pieces[2::2], strict=True)}
    params = params or {"name": label_value(posixpath.basename(label))}
    mode = Mode.DYNAMIC if params.get("dynamic_range_quantize") is True else Mode.FLOAT
    if "fully_quantize=True" in label:
        mode = Mode.INT16X8 if params.get("quant_16x8") is True else Mode.INT8
    return f"{set_name}/{mode}/random/{spell_params(params)}", params


def label_value(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = plain(ast.literal_eval(text))
        spell(value)
        return value
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", text.replace("tf.", "")).strip("_") or "_"


def _parse(
    listed: Sequence[dict[str, str]], info: CaseInfo, flatbuffer: bytes, script: bytes
) -> Case:
    model, content = read_model(flatbuffer), script.decode(errors="replace")
    loose = info.case_id.mode.is_integer
    shapes = {name: tensor.shape for name, tensor in model.inputs.items()}
    invocations: list[Invocation] = []
    stated = {n: t for kind, n, t in _ENTRY.findall(content) if kind == "output_shape"}
    pieces = _BLOCK.split(content)
    for block, body in zip(pieces[1::2], pieces[2::2], strict=True):
        entries: dict[str, dict[str, str]] = {"input": {}, "output": {}, "output_shape": {}}
        for kind, name, text in _ENTRY.findall(body):
            if name not in (model.inputs if kind == "input" else model.outputs):
                raise ValueError(f"the model has no {kind.partition('_')[0]} named {name!r}")
            entries[kind][name] = text
        if block == "reshape":
            shapes |= {name: _shape(text) for name, text in entries["input"].items()}
            continue
        inputs = {
            name: _values(entries["input"].get(name), tensor.dtype, shapes[name])
            for name, tensor in model.inputs.items()
        }
        own = listed[len(invocations)] if len(invocations) < len(listed) else {}
        known = stated | own | entries["output_shape"]
        outputs = {
            name: _expected(text, known.get(name), model.outputs[name], loose)
            for name, text in entries["output"].items()
        }
        invocations.append(Invocation(inputs, outputs))
    if not any(invocation.outputs for invocation in invocations):
        raise ValueError(f"{info.tensors} holds no expected output")
    return Case(info, flatbuffer, tuple(invocations))


def _expected(text: str, shape_text: str | None, tensor: Tensor, loose: bool) -> Expected:
    shape = tensor.shape if shape_text is None else _shape(shape_text)
    if tensor.lattice and tensor.dtype in ("int8", "int16"):  # these are written dequantized
        value = tensor.lattice.nearest(_values(text, "float64", shape))
        units = Units(scale=float(tensor.lattice.scale.max()))
    else:
        value, units = _values(text, tensor.dtype, shape), Units(fully_quantized=loose)
    return Expected.within(Tolerance(units=units, upstream=True), value)


def _shape(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split(",") if size.strip())


def _values(text: str | None, dtype: str, shape: tuple[int, ...]) -> Array:
    if text is None:  # an input that the model does not read
        return blank(dtype, shape)
    if dtype == "string":
        return from_bytes(bytes.fromhex(text), dtype, shape)
    fields = [field for field in text.split(",") if field.strip()]
    if len(fields) != math.prod(shape):
        raise ValueError(f"{len(fields)} values do not fill the shape {list(shape)}")
    if is_inexact(dtype):
        numbers: list[Any] = [(complex if "complex" in dtype else float)(f) for f in fields]
    else:  # upstream writes integers with decimals too
        numbers = [int(field.partition(".")[0]) for field in fields]
    with np.errstate(over="ignore"):
        return np.array(numbers, numpy_dtype(dtype)).reshape(shape)
