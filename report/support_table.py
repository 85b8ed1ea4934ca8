"""A Markdown table of supported operators, for a vendor's own docs."""

import re

from opgrid.diagnosis.support import Evidence, Inferred
from opgrid.runners.support.declaration import Limits, spelled
from opgrid.suite.results import Result


def support_table(inferred: Inferred, evidence: Evidence, about: Result, compiled: bool) -> str:
    support, good = inferred.support, "Compiled" if compiled else "Passed"
    facts = [f"{name} {value}" for name, value in (about.versions | about.settings).items()]
    how = "only compiled, so no output was checked" if compiled else f"profile {about.profile}"
    lines = [
        f"# Operators that {_text(about.backend)} supports",
        "",
        f"From a run of opgrid: {_text(', '.join([*facts, how]))}.",
        "The limits are those of what ran. The counts are of cases that hold the operator.",
    ]
    if support.port_types:
        lines.append(f"A model's inputs and outputs must be {', '.join(support.port_types)}.")
    if inferred.unexplained:
        lines.append(f"Cases that were refused within these limits: {len(inferred.unexplained):,}.")
    lines += ["", f"| Operator | Types | Limits | {good} | Failed |", "| --- " * 5 + "|"]
    for name, entries in (support.operators or {}).items():
        for entry in entries:
            types = entry.types or []
            tallies = evidence.succeeded, evidence.failed
            counts = (f"{sum(each[name, dtype] for dtype in types):,}" for each in tallies)
            cells = _text(name), ", ".join(types), _text(_in_words(entry)), *counts
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _in_words(limits: Limits) -> str:
    words = [f"rank up to {limits.max_rank}", *["static shapes"] * limits.static_shapes]
    return "; ".join(words + [f"not with {spelled(each)}" for each in limits.exceptions])


def _text(text: str) -> str:
    """Escape what Markdown would act on. An underscore inside a word is plain text."""
    return re.sub(r"[\\`*\[\]<|&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
