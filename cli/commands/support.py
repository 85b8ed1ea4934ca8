"""`opgrid support`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgrid.base.errors import InputError, unknown
from opgrid.cli.progress import counted

if TYPE_CHECKING:
    from opgrid.diagnosis.support import Evidence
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
    from opgrid.diagnosis.support import infer_support
    from opgrid.report.support_table import is_as_written, support_table
    from opgrid.runners.support.declaration import support_text

    out = out or results.with_suffix(".support.yaml")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--out {out} must end in .yaml")
    own = _of_one_back_end(results, backend)
    evidence, infos = _evidence(own, suite or [])
    if not evidence.succeeded:
        raise InputError(f"no case in {results} passed or compiled, so it shows no support")
    inferred = infer_support(evidence)
    compiled = any(result.outcome == "compiled" for result in own.values())
    table = support_table(inferred, evidence, next(iter(own.values())), compiled)
    texts = {out.name: support_text(inferred.support), out.with_suffix(".md").name: table}
    proposed = propose_accuracy((info, own[info.id]) for info in infos)
    for_accuracy = out.with_name(f"{out.stem.removesuffix('.support')}.accuracy.yaml")
    if proposed.losses:
        texts[for_accuracy.name] = proposed.text()
    own_files = FileList(out.parent, "support", unlisted=is_as_written)
    own_files.write({name: text.encode() for name, text in texts.items()})
    operators = counted(len(inferred.support.operators or ()), "operator")
    print(f"Wrote {out} and {out.with_suffix('.md')}: {operators}")
    if proposed.losses:
        print(f"Proposed {for_accuracy}: small losses in {counted(len(proposed.losses), 'kernel')}")
    if proposed.too_wrong:
        print(f"Too far off to be a matter of accuracy: {', '.join(proposed.too_wrong)}")
    if left := inferred.unexplained:
        print(f"No limit explains {len(left):,} of {len(evidence.refusals):,} refusals.", end=" ")
        print("They will fail with --support, until you add one:", *left[:10], sep="\n  ")


def _of_one_back_end(path: Path, backend: str | None) -> "dict[str, Result]":
    from opgrid.suite.results import read_results

    by_backend: dict[str, dict[str, Result]] = {}
    for result in read_results(path):
        by_backend.setdefault(result.backend, {})[result.id] = result
    if not by_backend:
        raise InputError(f"{path} holds no result")
    if backend is None and len(by_backend) > 1:
        raise InputError(f"{path} holds {', '.join(by_backend)}; choose one with --backend")
    if backend is not None and backend not in by_backend:
        raise unknown("back end", backend, by_backend)
    return by_backend[backend or next(iter(by_backend))]


def _evidence(
    results: "dict[str, Result]", suites: list[Path]
) -> "tuple[Evidence, list[CaseInfo]]":
    from opgrid.diagnosis.support import Evidence
    from opgrid.flatmodel.model import read_model
    from opgrid.suite.selection import shipped
    from opgrid.suite.zips.locations import find_suites

    suites = suites or [Path(name) for name in sorted({r.suite for r in results.values()}) if name]
    if not suites or not all(path.exists() for path in suites):
        raise InputError("the suite of these results is not found; name it with --suite")
    evidence, infos, waiting = Evidence(), [], dict(results)
    for entry in shipped(find_suites(suites)):
        if result := waiting.pop(entry.info.id, None):
            if result.digest != entry.info.digest:
                raise InputError(f"the results are of another version of {result.id}")
            infos.append(entry.info)
            evidence.add(result, read_model(entry.suite.fetch(entry.info).parse().model))
    if waiting:
        raise InputError(f"the suite lacks {min(waiting)}, which the results hold")
    return evidence, infos
