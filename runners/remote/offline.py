"""Write cases as plain files, and read outputs back, for devices with no live link."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from opgrid.base.errors import InputError
from opgrid.base.ownership import FileList, starting_with
from opgrid.flatmodel.arrays import Array, Feed, dtype_name, from_bytes, to_bytes
from opgrid.runners.backends.interface import Unsupported
from opgrid.runners.backends.sessions import BackendError
from opgrid.suite.cases import Case, Invocation
from opgrid.suite.zips.archives import MAX_MEMBER_BYTES

_DESCRIPTION = starting_with(rb'\{\s*"format": 1,\s*"id": "[^"]*",\s*"invocations"', "a case.json")


def write_case(case: Case, out: Path) -> None:
    """Write the model, its inputs, and a description that names the files to write back."""

    def described(array: Array, file: str) -> dict[str, object]:
        return {"file": file, "dtype": dtype_name(array), "shape": array.shape}

    files, invocations = {"model.tflite": case.model}, []
    for number, invocation in enumerate(case.invocations):
        inputs = {n: described(a, _file(number, "input", n)) for n, a in invocation.inputs.items()}
        outputs = {
            n: described(e.value, _file(number, "output", n)) for n, e in invocation.outputs.items()
        }
        files |= {_file(number, "input", n): to_bytes(a) for n, a in invocation.inputs.items()}
        invocations.append({"inputs": inputs, "outputs": outputs})
    description = {"format": 1, "id": case.id, "invocations": invocations}
    files["case.json"] = json.dumps(description, indent=1).encode()
    folder = out / _folder(case)
    # opgrid 0.1 kept no list, so its description vouches for the folder.
    own = FileList(folder, "unpack", unlisted=lambda _: _DESCRIPTION.is_at(folder / "case.json"))
    own.write(files, durable=False)


class Offline:
    name = "outputs"

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        if not self._folder.is_dir():
            raise InputError(f"--outputs {folder} is not a folder, nor a board's log")
        self.settings = {"outputs": folder}

    def load_case(self, case: Case) -> "_Replay":
        folder = self._folder / _folder(case)
        if (folder / "unsupported.txt").is_file():
            raise Unsupported((folder / "unsupported.txt").read_text(errors="replace"))
        return _Replay(folder, enumerate(case.invocations))


@dataclass(frozen=True)
class _Replay:
    folder: Path
    invocations: Iterator[tuple[int, Invocation]]

    def seconds(self) -> float:
        return 0  # the time to read a file says nothing of the device

    def invoke(self, inputs: Feed) -> Feed:
        number, invocation = next(self.invocations)
        return {
            name: _read(self.folder / _file(number, "output", name), expected.value)
            for name, expected in invocation.outputs.items()
        }


def _read(raw: Path, like: Array) -> Array:
    """Read an output. A missing one is an error: a board that died half-way must not pass."""
    path = next((each for each in (raw, raw.with_suffix(".npy")) if each.is_file()), None)
    if path is None:
        raise BackendError(f"there is no {raw.parent.name}/{raw.name}, or .npy")
    try:
        if path.stat().st_size > MAX_MEMBER_BYTES:
            raise ValueError("it is larger than the limit of 1 GiB")
        if path.suffix == ".npy":
            return np.load(path, allow_pickle=False)
        return from_bytes(path.read_bytes(), dtype_name(like), like.shape)
    except (ValueError, EOFError) as error:
        raise BackendError(f"{path.parent.name}/{path.name}: {error}") from error


def _folder(case: Case) -> str:
    return quote(case.info.case_id.stem, safe="")


def _file(invocation: int, kind: str, name: str) -> str:
    return f"{invocation}.{kind}.{quote(name, safe='')}.bin"
