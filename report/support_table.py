"""A Markdown page of what a back end supports, for a vendor's own docs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opgrid.diagnosis.support import FAILED, PASSED, REFUSED, NameAndType, Tried
from opgrid.runners.support.declaration import Limits, Support, spelled
from opgrid.semantics.operators import RECORDS
from opgrid.suite.ids import CaseId
from opgrid.suite.results import Result


@dataclass(frozen=True)
class AboutTheRun:
    first: Result  # for the back end's name, versions and settings
    only_compiled: bool
    warnings: Sequence[str]


def support_table(support: Support, cases: Sequence[Tried], run: AboutTheRun) -> str:
    about, good = run.first, "Compiled" if run.only_compiled else "Passed"
    facts = [f"{name} {value}" for name, value in (about.versions | about.settings).items()]
    unchecked = "only compiled, so no output was checked"
    facts.append(unchecked if run.only_compiled else f"profile {about.profile}")
    lines = [f"# Operators that {escaped(about.backend)} supports", ""]
    lines += [line for text in run.warnings for line in (f"**{escaped(text)}**", "")]
    lines += [f"From a run of opgrid: {escaped(', '.join(facts))}.", ""]
    lines += ["## Supported", "", "The limits are those of the cases that passed."]
    lines.append("The counts are of the cases inside those limits whose only operator it is.")
    lines.append("Where there is none, they are of larger models, where another may be at fault.")
    if support.port_types:
        lines.append(f"A model's inputs and outputs must be {', '.join(support.port_types)}.")
    heads = "Operator", "Types", "Status", "Limits", good, "Failed", "Refused"
    lines += _table(heads, _supported(support, cases))
    if lacking := list(_not_supported(support, cases)):
        lines += ["", "## Not supported", "", "No case showed that these work."]
        lines += _table(("Operator", "Types", "Why"), lacking)
    rated = {*(support.operators or ()), *(name for name, _, _ in lacking)}
    if untested := sorted(name for name in RECORDS.keys() - rated if name.isupper()):
        lines += ["", "## Not tested", ""]
        lines.append("This run says nothing of these operators, nor of any type that is not above.")
        lines += ["", ", ".join(untested)]
    return "\n".join(lines) + "\n"


def _supported(support: Support, cases: Sequence[Tried]) -> Iterator[Sequence[str]]:
    holding = _by_kernel(each for each in cases if each.is_inside(support))
    for name, entries in (support.operators or {}).items():
        for entry in entries:
            types = entry.types or []
            own = {each for dtype in types for each in holding[name, dtype]}
            alone = [each for each in own if each.tested == {name}]
            counts = Counter(each.verdict for each in alone or own)
            numbers = (f"{counts[verdict]:,}" for verdict in (PASSED, FAILED, REFUSED))
            status = _status(alone) if alone else "tried only in larger models"
            yield escaped(name), ", ".join(types), status, escaped(_in_words(entry)), *numbers


def _status(cases: Sequence[Tried]) -> str:
    failures = [each for each in cases if each.verdict == FAILED]
    if not failures:
        return "refused at times" if any(each.verdict == REFUSED for each in cases) else "works"
    if all(CaseId.parse(each.case_id).values == "nonfinite" for each in failures):
        return "fails only with NaN or infinity"
    return "has failures" if 2 * len(failures) < len(cases) else "mostly fails"


def _not_supported(support: Support, cases: Sequence[Tried]) -> Iterator[tuple[str, str, str]]:
    """A kernel that was only tried beside other operators may not be the one at fault."""
    operators = (support.operators or {}).items()
    listed = {(name, t) for name, entries in operators for e in entries for t in e.types or ()}
    rows = defaultdict[tuple[str, str], list[tuple[str, int]]](list)
    for (name, dtype), own in sorted(_by_kernel(cases).items()):
        alone = [each.verdict for each in own if each.tested == {name} and each.verdict != PASSED]
        if alone and (name, dtype) not in listed:
            rows[name, " or ".join(sorted(set(alone), reverse=True))].append((dtype, len(alone)))
    for (name, verdicts), own_types in rows.items():
        types, counts = zip(*own_types, strict=True)
        yield escaped(name), ", ".join(types), f"{verdicts}: {sum(counts):,} cases"


def _by_kernel(cases: Iterable[Tried]) -> dict[NameAndType, list[Tried]]:
    holding = defaultdict(list)
    for each in cases:
        for kernel in {use.kernel for use in each.uses}:
            holding[kernel].append(each)
    return holding


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))]


def _in_words(limits: Limits) -> str:
    words = [f"rank up to {limits.max_rank}", *["static shapes only"] * limits.static_shapes]
    return "; ".join([*words, *map(_as_a_limit, limits.exceptions)])


def _as_a_limit(exception: Mapping[str, Any]) -> str:
    """Turn one that is itself a negation around, since "not with no ..." is hard to read."""
    (name, test), *others = exception.items()
    if others or not (test is False or str(test).startswith("!=")):
        return f"not with {spelled(exception)}"
    return f"only with {spelled({name: True if test is False else test.removeprefix('!=')})}"


def escaped(text: str) -> str:
    """Escape what Markdown would act on. An underscore inside a word is plain text."""
    return re.sub(r"[\\`*\[\]<|&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
