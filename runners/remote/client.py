"""A back end in another process: another Python environment, or any command."""

import json
import os
import platform
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.versions import PACKAGE
from opgrid.base.workers.exits import describe_exit
from opgrid.flatmodel.arrays import Feed
from opgrid.flatmodel.signature import read_ports
from opgrid.runners.backends.interface import BackendSpec, Unsupported
from opgrid.runners.backends.sessions import BackendError, RemoteCrash, ReportedError
from .protocol import PROTOCOL_VERSION, ProtocolError, Wire, number

# Imports this copy of opgrid by its path, so the other environment needs no install.
_BOOTSTRAP = """
import importlib.util, sys
if sys.version_info < (3, 10): sys.exit("the agent needs Python 3.10 or later")
del sys.path[0]
spec = importlib.util.spec_from_file_location("opgrid", sys.argv.pop(1))
sys.modules["opgrid"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["opgrid"])
importlib.import_module("opgrid.runners.agent").main()
"""
# Ends the command and its children when we close this pipe or die, however we die.
_WATCHDOG = 'read _; kill -s KILL -- "-$0" 2>/dev/null'
_STDERR_TAIL = 1 << 16


def _crash(status: int) -> RemoteCrash:
    """A shell or ssh reports its child's signal as 128 plus the number."""
    return RemoteCrash(*describe_exit(128 - status if 128 < status < 160 else status))


def agent(spec: BackendSpec, python: str = sys.executable) -> "Remote":
    package = PACKAGE / "__init__.py"
    arguments = replace(spec, python="").arguments()
    return Remote([python, "-c", _BOOTSTRAP, str(package), *arguments], python)


class Remote:
    """A back end and its session in one, because the protocol holds one model at a time."""

    def __init__(self, command: Sequence[str], shown_as: str) -> None:
        self._command, self._shown_as = command, shown_as
        self._stderr = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._process: Any = None
        self._delegation: str | None = None
        self.connect()

    def connect(self) -> None:
        """Start the command, unless it is running."""
        if self._process:
            return
        self._stderr.truncate(0)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "process_group": 0}
        try:
            self._process = subprocess.Popen(
                self._command, stdout=subprocess.PIPE, stderr=self._stderr, **pipes
            )
        except OSError as error:
            raise InputError(f"cannot start {self._shown_as}: {error.strerror}") from error
        self._watchdog = subprocess.Popen(["sh", "-c", _WATCHDOG, str(self._process.pid)], **pipes)
        self._wire = Wire(self._process.stdout, self._process.stdin)
        try:
            self._handshake()
        except (EOFError, BrokenPipeError):
            ending = f"{_crash(self._close(patience=5))} before the handshake"
            raise InputError(f"{self._shown_as}: {ending}\n{self._printed()}".strip()) from None
        except (ProtocolError, BackendError) as error:
            self._close()
            raise InputError(f"{self._shown_as}: {error}") from error

    def load(self, model: bytes) -> "Remote":
        self.connect()
        self._delegation = None
        with self._exchange():
            if "ports" in self._offers:
                self._send_ports(model)
            self._wire.send("load", payload=model)
            self._reply("ok", 1)
        return self

    def compile(self) -> None:
        if "compile" in self._offers:
            with self._exchange():
                self._wire.send("compile")
                self._note_delegation(self._reply("compiled", 2)[1])

    def invoke(self, inputs: Feed) -> Feed:
        with self._exchange():
            self._wire.send("invoke", len(inputs))
            self._wire.send_tensors(inputs)
            _, count, delegation = self._reply("outputs", 3)
            self._note_delegation(delegation)
            return self._wire.receive_tensors(count)

    def seconds(self) -> float | None:
        if "time" not in self._offers:
            return None
        with self._exchange():
            self._wire.send("time")
            return number(self._reply("nanoseconds", 2)[1], 1 << 62) / 1e9

    def delegation(self) -> str | None:
        return self._delegation

    def _send_ports(self, model: bytes) -> None:
        try:
            inputs, outputs = read_ports(model)
        except (ValueError, IndexError, struct.error):  # the runtime should say what is wrong
            inputs = outputs = {}
        self._wire.send("ports", len(inputs), len(outputs))
        for name, port in (*inputs.items(), *outputs.items()):
            place = name, port.tensor_name, port.position, port.dtype
            self._wire.send("port", *place, *port.one_scale, len(port.shape), *port.shape)

    def _note_delegation(self, word: str) -> None:
        self._delegation = None if word == "unknown" else word

    def _handshake(self) -> None:
        with suppress(BrokenPipeError):  # what it said before it left is the better message
            self._wire.send("opgrid", PROTOCOL_VERSION)
        _, version, self.name = self._reply("opgrid", 3)
        if version != str(PROTOCOL_VERSION):
            raise ProtocolError(f"it speaks protocol version {version}, not {PROTOCOL_VERSION}")
        self.versions: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        lines = list(iter(self._wire.receive, ["ready"]))
        for words in lines:
            if words[0] in ("version", "setting") and len(words) == 3:
                (self.versions if words[0] == "version" else self.settings)[words[1]] = words[2]

        def said(verb: str) -> list[str]:
            return [word for words in lines if words[0] == verb for word in words[1:]]

        self.code, self._offers = "".join(said("code")), said("offers")
        self.stateless, self.compile_only = ["stateless"] in lines, ["compile-only"] in lines
        self.signatures = "signatures" in self._offers
        for machine in set(said("machine")) - {platform.machine()}:
            self.settings["machine"] = machine
        try:
            self.supports = json.loads("".join(said("supports")) or "null")
            self.accuracy = json.loads("".join(said("accuracy")) or "null")
        except (ValueError, RecursionError) as error:
            raise ProtocolError(f"what it declares is not JSON: {error}") from error

    def _reply(self, verb: str, length: int) -> list[str]:
        words = self._wire.receive()
        if words[0] in ("error", "unsupported") and len(words) == 2:
            text = self._wire.payload(words).decode(errors="replace")
            raise (ReportedError if words[0] == "error" or verb == "opgrid" else Unsupported)(text)
        if words[0] != verb or len(words) != length:
            raise ProtocolError(f"expected {verb!r} and {length - 1} words, got {words[:12]}")
        return words

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        """Wrap one request. Pass the command's stderr on, as if this process had printed it."""
        self._stderr.truncate(0)
        try:
            yield
        except (EOFError, BrokenPipeError):
            raise _crash(self._close(patience=5)) from None
        except ProtocolError:
            self._close()  # the stream cannot be trusted again
            raise
        finally:
            sys.stderr.write(self._printed())

    def _printed(self) -> str:
        size = os.fstat(self._stderr.fileno()).st_size
        tail = os.pread(self._stderr.fileno(), _STDERR_TAIL, max(size - _STDERR_TAIL, 0))
        return tail.decode(errors="replace")

    def _close(self, patience: float = 0) -> int:
        process, self._process = self._process, None
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        self._watchdog.communicate()
        process.stdout.close()
        with suppress(BrokenPipeError):
            process.stdin.close()
        return process.wait()
