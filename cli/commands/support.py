"""`opgrid support`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError, unknown
from opgrid.cli.progress import counted

if TYPE_CHECKING:
    from opgrid.diagnosis.support import Tried
    from opgrid.suite.cases import CaseInfo
    from opgrid.suite.results import Result


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="A file of `opgrid run --results`.")
    ],
    suite: Annotated[
        list[Path] | None,
        typer.Option(metavar="ZIP_OR_DIR", help="The suite, if it has moved since the run."),
    ] = None,
    backend: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which one, if the file holds several.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.yaml", help="By default beside RESULTS. The table is FILE.md."),
    ] = None,
) -> None:
    """Write what a back end supports, and propose what it may declare of its accuracy."""
    from opgrid.base.ownership import FileList
    from opgrid.diagnosis.accuracy import propose_accuracy
    from opgrid.diagnosis.support import FAILED, PASSED, REFUSED, infer_support
    from opgrid.report.first_support_table import is_as_written
    from opgrid.report.support_table import AboutTheRun, support_table
    from opgrid.runners.support.declaration import support_text

    out = out or results.with_suffix(".support.yaml")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out {out} must end in .yaml")
    own, shortfall = _of_one_back_end(results, backend)
    cases, infos, in_suite = _tried(own, suite or [])
    if not any(each.verdict == PASSED and not each.is_weak for each in cases):
        raise InputError(f"no case in {results} passed or compiled, so it shows no support")
    support, warnings = infer_support(cases), []
    if shortfall:
        warnings.append(f"Unfinished: {shortfall}. Operators and failures may be missing.")
    elif len(own) < in_suite:
        warnings.append(f"The run chose only {len(own):,} of the suite's {in_suite:,} cases.")
    compiled = any(result.outcome == "compiled" for result in own.values())
    table = support_table(support, cases, AboutTheRun(next(iter(own.values())), compiled, warnings))
    texts = {out.name: support_text(support), out.with_suffix(".md").name: table}
    proposed = propose_accuracy((info, own[info.id]) for info in infos)
    for_accuracy = out.with_name(f"{out.stem.removesuffix('.support')}.accuracy.yaml")
    if proposed.losses:
        texts[for_accuracy.name] = proposed.text()
    own_files = FileList(out.parent, "support", unlisted=is_as_written)
    own_files.write({name: text.encode() for name, text in texts.items()})
    operators = counted(len(support.operators or ()), "operator")
    print(*warnings, f"Wrote {out} and {out.with_suffix('.md')}: {operators}", sep="\n")
    if proposed.losses:
        print(f"Proposed {for_accuracy}: small losses in {counted(len(proposed.losses), 'kernel')}")
    if proposed.too_wrong:
        print(f"Too far off to be a matter of accuracy: {', '.join(proposed.too_wrong)}")
    failures, refusals = ([e for e in cases if e.verdict == each] for each in (FAILED, REFUSED))
    if outside := sum(not each.is_inside(support) for each in failures):
        print(f"The limits leave out {outside:,} of {len(failures):,} failures.", end=" ")
        print("With --support those cases are skipped, so widen the limits as you mend them.")
    if left := [each.case_id for each in refusals if each.is_inside(support)]:
        print(f"No limit explains {len(left):,} of {len(refusals):,} refusals.", end=" ")
        print("They will fail with --support, until you add one:", *left[:10], sep="\n  ")


def _of_one_back_end(path: Path, backend: str | None) -> "tuple[dict[str, Result], str]":
    """Return its results by id, and how far the run came if it stopped early."""
    from opgrid.suite.completeness import Completeness
    from opgrid.suite.results import read_results

    completeness = Completeness()
    by_backend: dict[str, dict[str, Result]] = {}
    for result in read_results(path):
        by_backend.setdefault(result.backend, {})[result.id] = result
        completeness.add(result)
    if not by_backend:
        raise InputError(f"{path} holds no result")
    if backend is None and len(by_backend) > 1:
        raise InputError(f"{path} holds {', '.join(by_backend)}; choose one with --backend")
    if backend is not None and backend not in by_backend:
        raise unknown("back end", backend, by_backend)
    return by_backend[backend or next(iter(by_backend))], completeness.shortfall


def _tried(
    results: "dict[str, Result]", suites: list[Path]
) -> "tuple[list[Tried], list[CaseInfo], int]":
    """Return the cases that were tried, those that have a result, and the number in the suites."""
    from opgrid.diagnosis.support import Tried
    from opgrid.flatmodel.model import read_model
    from opgrid.suite.selection import shipped
    from opgrid.suite.zips.locations import find_suites

    suites = suites or [Path(name) for name in sorted({r.suite for r in results.values()}) if name]
    if not suites or not all(path.exists() for path in suites):
        raise InputError("the suite of these results is not found; name it with --suite")
    cases, infos, waiting, count = list[Tried](), [], dict(results), 0
    for entry in shipped(find_suites(suites)):
        count += 1
        if result := waiting.pop(entry.info.id, None):
            if result.digest != entry.info.digest:
                raise InputError(f"the results are of another version of {result.id}")
            infos.append(entry.info)
            model = read_model(entry.suite.fetch(entry.info).parse().model)
            cases += filter(None, [Tried.of(entry.info, result, model)])
    if waiting:
        raise InputError(f"the suite lacks {min(waiting)}, which the results hold")
    return cases, infos, count
