"""The pytest plug-in's options and fixtures.

Every pytest run in the environment loads this module, so it imports nothing more until
`--opgrid-suite` is given.
"""

from typing import Any

import pytest

_OPTIONS: list[tuple[str, dict[str, Any]]] = [
    ("suite", {"action": "append", "metavar": "ZIP_OR_DIR", "help": "the cases to run"}),
    ("only", {"action": "append", "metavar": "PATTERN", "help": "keep case ids that match"}),
    ("mode", {"action": "append", "metavar": "MODE", "help": "keep these modes"}),
    ("operator", {"action": "append", "metavar": "NAME", "help": "keep cases with this operator"}),
    ("backend", {"metavar": "NAME", "help": "a name, module:function or file.py:function"}),
    ("backend-option", {"action": "append", "metavar": "KEY=VALUE"}),
    ("delegate", {"metavar": "LIB.so", "help": "an external delegate"}),
    ("delegate-option", {"action": "append", "metavar": "KEY=VALUE"}),
    ("python", {"metavar": "PATH", "help": "run the back end in this Python"}),
    ("command", {"metavar": "CMD", "help": "a shell command that serves the protocol"}),
    ("outputs", {"metavar": "DIR", "help": "judge outputs computed offline"}),
    ("repeat", {"type": int, "default": 1, "metavar": "N", "help": "run each case N times"}),
    ("compile-only", {"action": "store_true"}),
    ("support", {"metavar": "FILE.yaml", "help": "what the back end claims to support"}),
    ("accuracy", {"metavar": "FILE.yaml", "help": "what it declares that it loses on purpose"}),
    ("profile", {"default": "strict", "metavar": "NAME", "help": "how tight the bounds are"}),
    ("timeout", {"type": float, "default": 60, "metavar": "SECONDS"}),
    ("known-bugs", {"action": "append", "metavar": "FILE"}),
    ("known-bugs-are-errors", {"action": "store_true"}),
    ("nonfinite-are-errors", {"action": "store_true"}),
    ("reference-bugs-are-errors", {"action": "store_true"}),
    ("require", {"metavar": "SHARE", "help": "fail if a smaller share of the cases is judged"}),
    ("baseline", {"metavar": "FILE", "help": "fail only on what is worse than this"}),
]
_NAME = "opgrid-session"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opgrid", "opgrid: each option means what it does in `opgrid run`")
    for name, details in _OPTIONS:
        group.addoption(f"--opgrid-{name}", **details)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("opgrid_suite"):
        from .pytest_session import SuiteSession

        config.pluginmanager.register(SuiteSession(config), _NAME)
    elif any(
        config.getoption(f"opgrid_{n}") for n in ("backend", "delegate", "command", "outputs")
    ):
        raise pytest.UsageError("opgrid: name the cases with --opgrid-suite")


@pytest.fixture
def opgrid_case(request: pytest.FixtureRequest) -> Any:
    """Each case of --opgrid-suite in turn: its `id`, `params`, `model` and `invocations`."""
    return _session(request).load(request.param)


@pytest.fixture
def opgrid_check(request: pytest.FixtureRequest) -> Any:
    """`check(case)` runs a case on --opgrid-backend; `check(case, outputs)` judges your own."""
    session = _session(request)
    return lambda case, outputs=None: session.check(request.node, case, outputs)


def _session(request: pytest.FixtureRequest) -> Any:
    return request.config.pluginmanager.get_plugin(_NAME) or pytest.skip("needs --opgrid-suite")
