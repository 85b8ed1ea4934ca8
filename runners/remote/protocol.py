"""The protocol between opgrid and a runtime in another process. See docs/reference/protocol.md."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO
from urllib.parse import quote, unquote

from opgrid.flatmodel.arrays import Feed, dtype_name, from_bytes, to_bytes

PROTOCOL_VERSION = 1
MAX_LINE_BYTES = 4096
MAX_PAYLOAD_BYTES = 1 << 30


class ProtocolError(Exception):
    """The other side sent something that the protocol does not allow."""


@dataclass(frozen=True)
class Wire:
    """A message is a line of words. If bytes follow it, its last word is their number."""

    incoming: IO[bytes]
    outgoing: IO[bytes]

    def send(self, *words: object, payload: bytes | None = None) -> None:
        sized = words if payload is None else (*words, len(payload))
        self.outgoing.write(" ".join(quote(str(word)) or "%00" for word in sized).encode() + b"\n")
        self.outgoing.write(payload or b"")
        self.outgoing.flush()

    def receive(self) -> list[str]:
        """Return the next line's words. Raise EOFError when the other side has gone."""
        line = self.incoming.readline(MAX_LINE_BYTES)
        if len(line) < MAX_LINE_BYTES and not line.endswith(b"\n"):
            raise EOFError
        words = line.decode(errors="replace").split()
        if not words or not line.endswith(b"\n"):
            raise ProtocolError(f"expected a message, got {line[:80]!r}")
        return [unquote(word).rstrip("\0") for word in words]

    def payload(self, words: list[str]) -> bytes:
        size = number(words[-1], MAX_PAYLOAD_BYTES)
        data = self.incoming.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def send_tensors(self, tensors: Feed) -> None:
        for name, array in tensors.items():
            header = ("tensor", name, dtype_name(array), array.ndim, *array.shape)
            self.send(*header, payload=to_bytes(array))

    def receive_tensors(self, count: str) -> Feed:
        tensors = {}
        for _ in range(number(count, 4096)):
            words = self.receive()
            if words[0] != "tensor" or len(words) < 5 or len(words) != 5 + number(words[3], 64):
                raise ProtocolError(f"expected a tensor, got {' '.join(words)[:80]!r}")
            shape = [number(word, MAX_PAYLOAD_BYTES) for word in words[4:-1]]
            try:
                tensors[words[1]] = from_bytes(self.payload(words), words[2], shape)
            except ValueError as error:
                raise ProtocolError(f"{words[1]}: {error}") from error
        return tensors


def number(word: str, limit: int) -> int:
    if not (word.isascii() and word.isdigit() and int(word) <= limit):
        raise ProtocolError(f"expected a number up to {limit:,}, got {word[:80]!r}")
    return int(word)


def encode_feeds(feeds: Sequence[Feed]) -> bytes:
    """Store the tensors of some invocations, in the form in which they are sent."""
    wire = Wire(io.BytesIO(), stored := io.BytesIO())
    for feed in feeds:
        wire.send("tensors", len(feed))
        wire.send_tensors(feed)
    return stored.getvalue()


def decode_feeds(data: bytes) -> list[Feed]:
    """Raises ProtocolError or EOFError if the bytes are damaged."""
    wire, feeds = Wire(stored := io.BytesIO(data), io.BytesIO()), []
    while stored.tell() < len(data):
        feeds.append(wire.receive_tensors(wire.receive()[-1]))
    return feeds
