"""Serve a back end over stdin and stdout: `python -m opgrid.runners.agent --backend NAME`.

This module and all that it imports need only Python 3.10, NumPy and the runtime.
"""

import argparse
import os
from contextlib import suppress
from typing import Any

from opgrid.base.errors import InputError
from opgrid.runners.backends.fingerprint import fingerprint, loaded_files
from opgrid.runners.backends.interface import Backend, BackendSpec, Unsupported, identify, pairs
from opgrid.runners.backends.registry import open_local
from opgrid.runners.backends.sessions import checked_outputs, delegation_of, error_text
from .protocol import PROTOCOL_VERSION, ProtocolError, Wire


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve an opgrid back end on stdin and stdout.")
    parser.add_argument("--backend", required=True)
    parser.add_argument("--backend-option", action="append", metavar="KEY=VALUE")
    parser.add_argument("--delegate", default="")
    parser.add_argument("--delegate-option", action="append", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    # Whatever the runtime prints goes to stderr, and cannot corrupt a message.
    wire = Wire(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError):
        try:
            if wire.receive() != ["opgrid", str(PROTOCOL_VERSION)]:
                raise InputError(f"this agent speaks protocol version {PROTOCOL_VERSION} only")
            spec = BackendSpec(
                arguments.backend,
                pairs(arguments.backend_option),
                arguments.delegate,
                pairs(arguments.delegate_option),
            )
            before = loaded_files()
            backend = open_local(spec)
            _introduce(wire, backend, spec, fingerprint(spec, before))
            _serve(wire, backend)
        except (InputError, ProtocolError) as error:
            wire.send("error", payload=str(error).encode())


def _introduce(wire: Wire, backend: Backend, spec: BackendSpec, code: str) -> None:
    identity = identify(backend, spec)
    wire.send("opgrid", PROTOCOL_VERSION, identity.name)
    for kind, entries in (("version", identity.versions), ("setting", identity.settings)):
        for name, value in entries.items():
            wire.send(kind, name, value)
    if code:
        wire.send("code", code)
    if identity.stateless:
        wire.send("stateless")
    wire.send("ready")


def _serve(wire: Wire, backend: Backend) -> None:
    session: Any = None
    while True:
        words = wire.receive()
        if words[0] not in ("load", "invoke"):
            raise ProtocolError(f"unknown request {words[0]!r}")
        request: Any = (
            wire.payload(words) if words[0] == "load" else wire.receive_tensors(words[-1])
        )
        try:
            if words[0] == "load":
                session = backend.load(request)
                wire.send("ok")
            else:
                outputs = checked_outputs(session.invoke(request))
                wire.send("outputs", len(outputs), delegation_of(session) or "unknown")
                wire.send_tensors(outputs)
        except Exception as error:
            verb = "unsupported" if isinstance(error, Unsupported) else "error"
            wire.send(verb, payload=error_text(error).encode(errors="replace"))
