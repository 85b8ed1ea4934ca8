"""Cut the model of many graphs, which were converted as one, back into a model for each."""

from typing import Any

from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import CannotCut, Cutter, signature_of

PREFIX = "case"


def prefix(position: int) -> str:
    """What the names of one graph's inputs and outputs start with."""
    return f"{PREFIX}{position}_"


def cut_apart(flatbuffer: bytes, count: int) -> list[Any]:
    """Return the unpacked model of each graph. Its operators keep the batch's versions."""
    cutter = Cutter(root := unpack_model(flatbuffer))
    ports: list[tuple[dict[str, int], ...]] = [({}, {}) for _ in range(count)]
    for end, named in enumerate(signature_of(root)):
        for name, index in named.items():
            position, _, own = name.removeprefix(PREFIX).partition("_")
            ports[int(position)][end][own] = index
    parts = [cutter.cut(*own) for own in ports]
    if cutter.unused:
        raise CannotCut("an operator leads to no output")
    return parts


def as_if_cut(flatbuffer: bytes) -> bytes:
    """Give a model converted alone the order and names of a cut one. Keep its versions."""
    try:
        cutter = Cutter(root := unpack_model(flatbuffer))
        whole = cutter.cut(*signature_of(root))
    except CannotCut:
        return flatbuffer
    return flatbuffer if cutter.unused else pack_model(whole)
