"""A user's samples, fitted to a model's inputs. Nothing is unpickled."""

import functools
import math
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opgrid.base.errors import InputError, unknown
from opgrid.base.files import cannot
from opgrid.flatmodel.arrays import (
    DTYPES,
    Array,
    Feed,
    Shape,
    as_tensor,
    is_inexact,
    numpy_dtype,
    to_bytes,
)
from opgrid.flatmodel.codec import unpack_model
from opgrid.flatmodel.cutting import signature_of
from opgrid.flatmodel.model import Tensor, read_model
from opgrid.suite.zips.packing import digest
from .seeding import seeded

MAX_DATA_BYTES = 4 << 30
LABELS = "y"


@dataclass(frozen=True, eq=False)
class Dataset:
    """The first axis of each array runs over samples. An invocation takes a batch of them."""

    samples: Feed
    shapes: dict[str, Shape]
    labels: Array | None = None

    def __len__(self) -> int:
        return min(map(len, self.samples.values()), default=1)

    def take(self, rows: Array) -> "Dataset":
        labels = None if self.labels is None else self.labels[rows]
        return Dataset(
            {name: each[rows] for name, each in self.samples.items()}, self.shapes, labels
        )

    @property
    def batch(self) -> int:
        """The batch size: the inputs' common first dimension, or else 1."""
        return _batch_of(self.shapes)

    def digest(self) -> str:
        labels = [] if self.labels is None else [self.labels]
        return digest(*(to_bytes(each) for each in (*self.samples.values(), *labels)))

    def feeds(self) -> Iterator[Feed]:
        """Yield the samples in batches. The last is filled up from the first samples."""
        for start in range(0, len(self), self.batch):
            rows = np.arange(start, start + self.batch) % len(self)
            yield {
                name: each[rows].reshape(self.shapes[name]) for name, each in self.samples.items()
            }


@dataclass(frozen=True)
class Sizes:
    """The sizes that the user gave for dynamic dimensions."""

    batch: int | None
    shapes: Mapping[str, Shape]  # by input; under "", of the only one

    @classmethod
    def parse(cls, batch: int | None, texts: list[str] | None) -> "Sizes":
        shapes = {}
        for text in texts or ():
            name, _, sizes = text.rpartition("=")
            parts = sizes.replace(",", "x").strip("[]() ").split("x")
            if not all(part.strip().isdecimal() and 0 < int(part) < 1 << 31 for part in parts):
                raise InputError(f"--shape {text}: write NAME=1x224x224x3")
            shapes[name] = tuple(map(int, parts))
        return cls(batch, shapes)


def load_data(path: Path | None, flatbuffer: bytes, sizes: Sizes, count: int, seed: int) -> Dataset:
    """Load the samples, or without a path draw seeded ones for `count` invocations."""
    tensors, declared = read_model(flatbuffer).inputs, _input_shapes(flatbuffer)
    if path and not tensors:
        raise InputError(f"the model has no input, so it cannot take {path}")
    for name, tensor in tensors.items():
        if tensor.dtype not in DTYPES:
            raise InputError(f"the input {name} has the type {tensor.dtype}, which cannot be fed")
    parts = (
        [(file, _keyed(read_arrays(file), tensors, file)) for file in _files(path)] if path else []
    )
    shapes = _fixed_shapes(declared, sizes, parts[0][1] if parts else {})
    rows = {n: s[1:] if s and s[0] == _batch_of(shapes) else s for n, s in shapes.items()}
    if not parts:
        if count * sum(map(math.prod, shapes.values())) > MAX_DATA_BYTES // 8:
            raise InputError("inputs of these shapes are past the limit of 4 GiB")
        total = count * _batch_of(shapes)
        drawn = seeded(flatbuffer, shapes, count, seed)
        return Dataset({n: each.reshape(total, *rows[n]) for n, each in drawn.items()}, shapes)
    samples = {
        name: np.concatenate(
            [_fitted(own[name], t, rows[name], f"{file}: {name}") for file, own in parts]
        )
        for name, t in tensors.items()
    }
    counts = {name: len(each) for name, each in samples.items()}
    labels = None
    if all("" in own for _, own in parts):
        labels = np.concatenate([np.atleast_1d(own[""]) for _, own in parts])
        counts[f"the labels {LABELS}"] = len(labels)
    if len(set(counts.values())) > 1 or 0 in counts.values():
        listed = ", ".join(f"{number} for {name}" for name, number in counts.items())
        raise InputError(
            f"{path} must hold as many samples for each input, and some: it has {listed}"
        )
    return Dataset(samples, shapes, labels)


def _input_shapes(flatbuffer: bytes) -> dict[str, tuple[int | None, ...]]:
    root = unpack_model(flatbuffer)
    tensors = {name: root.subgraphs[0].tensors[i] for name, i in signature_of(root)[0].items()}
    return {
        name: tuple(None if size < 0 else size for size in t.shapeSignature or t.shape or ())
        for name, t in tensors.items()
    }


def _batch_of(shapes: Mapping[str, Shape]) -> int:
    firsts = {shape[0] if shape else 1 for shape in shapes.values()}
    return max(firsts.pop(), 1) if len(firsts) == 1 else 1


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(p for p in path.glob("[!.]*") if p.suffix.lower() in (".npz", ".npy"))
    if not found:
        raise InputError(f"{path} holds no .npz or .npy file")
    return found


def read_arrays(file: Path) -> Feed:
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
        else:
            size = file.stat().st_size
        if size > MAX_DATA_BYTES:
            raise InputError(f"{file} is past the limit of 4 GiB")
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except OSError as error:
        raise cannot("read", file, error) from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        # NumPy takes any file that it does not recognise for a pickle.
        reason = "it starts like neither" if "pickle" in str(error) else error
        reason = "it would have to be unpickled" if "Object arrays" in str(error) else reason
        raise InputError(f"{file} is no .npz or .npy file of plain arrays: {reason}") from error


def _keyed(arrays: Feed, tensors: Mapping[str, Tensor], file: Path) -> Feed:
    """Key the arrays by input name, and the labels by ""."""
    keyed, used = {}, {LABELS}
    for name, tensor in tensors.items():
        keys = (name, tensor.name, *(("x", "arr_0") if len(tensors) == 1 else ()))
        if (key := next((key for key in keys if key in arrays), None)) is None:
            also = " or 'x'" * (len(tensors) == 1)
            raise InputError(
                f"{file} has no array {name!r}{also}; it has {', '.join(arrays) or 'none'}"
            )
        keyed[name] = arrays[key]
        used.add(key)
    if unused := ", ".join(sorted(arrays.keys() - used)):
        _warn_once(
            f"no input takes the data's {unused}"
            + f"; labels go in {LABELS!r}" * (LABELS not in arrays)
        )
    return keyed | ({"": arrays[LABELS]} if LABELS in arrays and LABELS not in tensors else {})


@functools.cache
def _warn_once(text: str) -> None:
    print(f"opgrid: warning: {text}", file=sys.stderr)


def _fixed_shapes(
    declared: Mapping[str, tuple[int | None, ...]], sizes: Sizes, example: Feed
) -> dict[str, Shape]:
    for name in sizes.shapes:
        if name not in declared and (name or len(declared) > 1):
            raise unknown("input", name, declared)
    shapes = {}
    for name, own in declared.items():
        if given := sizes.shapes.get(name, sizes.shapes.get("")):
            if len(given) != len(own) or any(
                a not in (None, b) for a, b in zip(own, given, strict=True)
            ):
                raise InputError(
                    f"the shape {_shown(given)} does not fit {name}, which is {_shown(own)}"
                )
            own = given
        elif own and own[0] is None:
            own = (sizes.batch or 1, *own[1:])
        elif own and sizes.batch not in (None, own[0]):
            raise InputError(
                f"--batch-size does not apply: {name} has the fixed shape {_shown(own)}"
            )
        seen = ((None,) * len(own) + (example[name].shape if name in example else ()))[-len(own) :]
        own = tuple(found if size is None else size for size, found in zip(own, seen, strict=False))
        if None in own:
            raise InputError(f"{name} has the dynamic shape {_shown(own)}; fix it with --shape")
        shapes[name] = tuple(size or 0 for size in own)
    return shapes


def _fitted(array: Array, tensor: Tensor, row: Shape, subject: str) -> Array:
    if array.shape[max(array.ndim - len(row), 0) :] != row or array.ndim > len(row) + 2:
        raise InputError(f"{subject} has the shape {_shown(array.shape)}, not Nx{_shown(row)}")
    array, kind = array.reshape(-1, *row), array.dtype.kind
    if kind == "f" and np.isnan(array).any():
        raise InputError(f"{subject} holds NaN, on which runtimes differ with good reason")
    if tensor.lattice and kind == "f":
        return tensor.lattice.nearest(array)
    if tensor.dtype == "string" and kind in "SU":
        return as_tensor(array)
    if tensor.dtype != "string" and kind in "fiubc":
        with np.errstate(all="ignore"):
            cast = array.real.astype(numpy_dtype(tensor.dtype)) if kind != "c" else array
        if is_inexact(tensor.dtype) and kind in ("fc" if "complex" in tensor.dtype else "f"):
            return cast.astype(numpy_dtype(tensor.dtype))
        exact = not (is_inexact(tensor.dtype) or tensor.lattice) and np.array_equal(cast, array)
        if array.dtype.name == tensor.dtype or (exact and kind != "c"):
            return cast
    takes = f"{tensor.dtype}, or floats to quantize" if tensor.lattice else tensor.dtype
    raise InputError(f"{subject} has the dtype {array.dtype.name}, and the model takes {takes}")


def _shown(shape: tuple[int | None, ...]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"
