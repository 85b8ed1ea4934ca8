"""Serve a back end over stdin and stdout: `python -m opgrid.runners.agent --backend NAME`.

This module and all that it imports need only Python 3.10, NumPy and the runtime.
"""

import argparse
import os
import platform
import time
from contextlib import suppress
from typing import Any

from opgrid.base.errors import InputError
from opgrid.runners.backends.fingerprint import fingerprint, loaded_files
from opgrid.runners.backends.interface import Backend, BackendSpec, Unsupported, identify, pairs
from opgrid.runners.backends.registry import open_local
from opgrid.runners.backends.sessions import (
    check_unchanged,
    checked_outputs,
    delegation_of,
    error_text,
)
from opgrid.runners.remote.protocol import PROTOCOL_VERSION, ProtocolError, Wire

_PIECE = 1000  # characters that fit in a line, even if each is percent-encoded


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
    if identity.compile_only:
        wire.send("compile-only")
    for verb, text in (("supports", identity.supports), ("accuracy", identity.accuracy)):
        for start in range(0, len(text), _PIECE):
            wire.send(verb, text[start : start + _PIECE])
    wire.send("machine", platform.machine())
    wire.send("offers", "compile", "time", *["signatures"] * identity.signatures)
    wire.send("ready")


def _serve(wire: Wire, backend: Backend) -> None:
    session: Any = None
    seconds = 0.0  # of the last load or invoke
    while True:
        verb, *words = wire.receive()
        if verb == "time":
            own = session.seconds() if callable(getattr(session, "seconds", None)) else None
            wire.send("nanoseconds", round(1e9 * (seconds if own is None else own)))
            continue
        if (verb, len(words)) not in (("load", 1), ("compile", 0), ("invoke", 1)):
            raise ProtocolError(f"unknown request {verb!r}")
        model = wire.payload(words) if verb == "load" else b""
        inputs = wire.receive_tensors(words[0]) if verb == "invoke" else {}
        lent = {name: value.copy() for name, value in inputs.items()}
        started = time.perf_counter()
        try:
            if verb == "load":
                session = backend.load(model)
                seconds = time.perf_counter() - started
                wire.send("ok")
            elif verb == "compile":
                if hasattr(session, "compile"):
                    session.compile()
                seconds += time.perf_counter() - started
                wire.send("compiled", delegation_of(session) or "unknown")
            else:
                returned = session.invoke(lent)
                seconds = time.perf_counter() - started
                check_unchanged(inputs, lent)
                outputs = checked_outputs(returned)
                wire.send("outputs", len(outputs), delegation_of(session) or "unknown")
                wire.send_tensors(outputs)
        except Exception as error:
            answer = "unsupported" if isinstance(error, Unsupported) else "error"
            wire.send(answer, payload=error_text(error).encode(errors="replace"))


if __name__ == "__main__":
    main()
