"""Load a user's model as a flatbuffer with one signature."""

from functools import partial

from opgrid.base.errors import InputError
from opgrid.base.files import cannot
from opgrid.base.workers.isolated import in_isolation
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.model import read_model
from opgrid.suite.zips.archives import MAX_MEMBER_BYTES
from .model_file import ModelFile
from .normalizing import normalized


def load_network(file: ModelFile) -> bytes:
    """Return the model as a flatbuffer. Only formats other than `.tflite` need TensorFlow."""
    try:
        if not file.path.is_dir():
            with file.path.open("rb") as opened:
                if opened.read(8)[4:] == b"TFL3" or file.path.suffix == ".tflite":
                    if file.path.stat().st_size > MAX_MEMBER_BYTES:
                        raise InputError(f"{file.path} is past the limit of 1 GiB")
                    return _with_signature(file.path.read_bytes(), file)
    except OSError as error:
        raise cannot("read", file.path, error) from error
    return _with_signature(in_isolation(partial(_converted, file), f"converting {file.path}"), file)


def signatures_in(file: ModelFile) -> list[str]:
    """Name those of a `.tflite` file that `load_network` has read, if it has several."""
    if file.signature or not file.path.is_file():
        return []
    flatbuffer = file.path.read_bytes()
    found = unpack_model(flatbuffer).signatureDefs or () if flatbuffer[4:8] == b"TFL3" else ()
    keys = [(each.signatureKey or b"").decode(errors="replace") for each in found]
    return keys if len(keys) > 1 else []


def _converted(file: ModelFile) -> bytes:
    from .importing import convert

    return convert(file)


def _with_signature(flatbuffer: bytes, file: ModelFile) -> bytes:
    try:
        read_model(flatbuffer)
    except ValueError as error:
        raise InputError(f"{file.path}: {error}") from error
    root = unpack_model(flatbuffer)
    if any(t.externalBuffer for graph in root.subgraphs for t in graph.tensors or ()):
        raise InputError(f"{file.path} keeps weights in other files, which is not supported")
    return pack_model(normalized(root, file.signature))
