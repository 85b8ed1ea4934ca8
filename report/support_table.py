"""A Markdown page of what a back end supports, for a vendor's own docs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opgrid.diagnosis.support import FAILED, PASSED, REFUSED, NameAndType, Tried
from opgrid.runners.support.declaration import Limits, Support, spelled
from opgrid.semantics.operators import RECORDS
from opgrid.suite.results import Result

_IN_COMPANY = "tried only in larger models"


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
    lines.append("A case that *failed* was not refused, but gave a wrong answer or an error.")
    if support.port_types:
        lines.append(f"A model's inputs and outputs must be {', '.join(support.port_types)}.")
    heads = "Operator", "Types", "Status", good, "Failed", "Refused", "Limits", "Beyond them"
    lines += _table(heads, _supported(support, cases))
    if lacking := list(_not_supported(support, cases)):
        lines += ["", "## Not supported", "", "No case showed that these work."]
        lines += _table(("Operator", "Types", "Its cases"), lacking)
    rated = {*(support.operators or ()), *(name for name, _, _ in lacking)}
    if untested := sorted(name for name in RECORDS.keys() - rated if name.isupper()):
        lines += ["", "## Not tested", ""]
        lines.append("No case could tell about these operators, or any type that is not above.")
        lines += ["", ", ".join(untested)]
    return "\n".join(lines) + "\n"


def _supported(support: Support, cases: Sequence[Tried]) -> Iterator[Sequence[str]]:
    """Types share a row only if they have the same limits and the same status."""
    inside, holding = {each for each in cases if each.is_inside(support)}, _by_kernel(cases)
    for name, entries in (support.operators or {}).items():
        for entry in entries:
            rows = defaultdict[str, list[str]](list)
            for dtype in entry.types or ():
                alone = [e for e in holding[name, dtype] if e in inside and e.tested == {name}]
                rows[_status(alone) if alone else _IN_COMPANY].append(dtype)
            for status, types in rows.items():
                own = {each for dtype in types for each in holding[name, dtype]}
                lone = {each for each in own if each.tested == {name}}
                counts = Counter(e.verdict for e in (lone & inside) or (own & inside))
                numbers = (f"{counts[verdict]:,}" for verdict in (PASSED, FAILED, REFUSED))
                limits, beyond = escaped(_in_words(entry)), _how_they_ended(lone - inside)
                yield escaped(name), ", ".join(types), status, *numbers, limits, beyond


def _how_they_ended(cases: Iterable[Tried]) -> str:
    counts = Counter(each.verdict for each in cases)
    return ", ".join(f"{counts[each]:,} {each}" for each in (FAILED, REFUSED) if counts[each])


def _status(cases: Sequence[Tried]) -> str:
    failures = [each for each in cases if each.verdict == FAILED]
    if not failures:
        return "refused at times" if any(each.verdict == REFUSED for each in cases) else "works"
    if all(each.is_extreme for each in failures):
        return "fails only with NaN or infinity"
    return "has failures" if 2 * len(failures) < len(cases) else "mostly fails"


def _not_supported(support: Support, cases: Sequence[Tried]) -> Iterator[tuple[str, str, str]]:
    """Beside another operator that is not supported, a kernel may not be the one at fault."""
    operators = (support.operators or {}).items()
    listed = {(name, t) for name, entries in operators for e in entries for t in e.types or ()}
    # By operator and kind of evidence: the types, and the cases that show it.
    types, evidence = defaultdict(list), defaultdict[tuple[str, bool, str], set[Tried]](set)
    for (name, dtype), own in sorted(_by_kernel(e for e in cases if e.verdict != PASSED).items()):
        if (name, dtype) in listed:
            continue
        alone = [each for each in own if each.tested == {name}]
        suspect = [e for e in own if {use.kernel for use in e.uses} - listed == {(name, dtype)}]
        if shown := alone or suspect:
            key = name, bool(alone), " ".join(sorted({each.verdict for each in shown}))
            types[key].append(dtype)
            evidence[key].update(shown)
    for key, own_types in types.items():
        where = "" if key[1] else ", in larger models whose other operators are supported"
        yield escaped(key[0]), ", ".join(own_types), _how_they_ended(evidence[key]) + where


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
