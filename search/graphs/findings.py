"""Write the causes that a graph hunt found: findings.jsonl, a folder for each, and a page."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from opgrid.base.errors import InputError
from opgrid.base.ownership import FileList
from opgrid.generators.graphs.description import operators
from opgrid.report.pages import INDEX
from opgrid.report.rendering import bugs_of, write_page
from opgrid.search.hunt.findings import write_findings
from opgrid.search.repro.choose import repro_files
from opgrid.search.repro.runtime import SCRIPT, Files
from opgrid.search.shrinking.shrink import with_fewest_elements
from opgrid.search.tester import TestedCase
from .causes import GraphCause, graph_of
from .loop import GraphHunt
from .transcript import op_set_source

FINDINGS_VERSION = 1
FINDINGS, _FOLDER, _OP_SET = "findings.jsonl", "findings", "op_set.py"
# What opgrid 0.1 wrote for a graph hunt, and kept no list of.
_OF_A_FINDING = (
    "op_set.py repro.py backend.py model.tflite data.npz calibration.npz saved_model/**/*"
)
UNLISTED = (FINDINGS, *(f"findings/*/{name}" for name in _OF_A_FINDING.split()))


@dataclass(frozen=True)
class GraphFinding:
    """A line of findings.jsonl. docs/graphs.md describes the fields."""

    id: str
    blame: str
    at_fault: str
    operators: list[str]
    builtins: list[str]
    outcome: str
    message: str
    known_bug: str
    failures: int
    script: str | None
    op_set: str


def write_graph_findings(hunt: GraphHunt, out: Path) -> list[GraphFinding]:
    """`out` must be a claimed folder. Findings without a rule come first."""
    causes = sorted(hunt.causes.merged(), key=_is_known)

    def smallest_of(cause: GraphCause) -> TestedCase:
        return with_fewest_elements(hunt.tester, hunt.set_of(cause.smallest), cause.smallest)

    with ThreadPoolExecutor(hunt.tester.slots) as threads:
        smallest = list(threads.map(smallest_of, causes))
    findings, files = list[GraphFinding](), Files()
    for number, (cause, tested) in enumerate(zip(causes, smallest, strict=True), 1):
        finding, its_files = _with_files(hunt, tested, cause.failures, f"{_FOLDER}/{number}")
        findings.append(finding)
        files |= its_files
    lines = (json.dumps({"format": FINDINGS_VERSION} | asdict(each)) for each in findings)
    files[FINDINGS] = "".join(f"{line}\n" for line in lines).encode()
    own = FileList(out, "hunt")
    own.write(files, durable=False)
    own.keep_only(files)
    write_findings(hunt.tester, smallest, out)
    write_page(
        out / INDEX,
        "graph_hunt.html",
        backend=hunt.tester.target.name if hunt.tester.target else "",
        outcomes=Counter(trial.outcome for trial in hunt.study.trials).most_common(),
        trials=len(hunt.study.trials),
        bugs=bugs_of(hunt.tester.generation.rules),
        findings=[(each, files[each.op_set].decode()) for each in findings],
    )
    return findings


def _with_files(
    hunt: GraphHunt, tested: TestedCase, failures: int, folder: str
) -> tuple[GraphFinding, Files]:
    op_set, generation = hunt.set_of(tested), hunt.tester.generation
    record, verdict, names = tested.packed.record, tested.verdict, operators(graph_of(tested))
    assert verdict
    name = "_".join(["found", *names[:3]])
    files = {_OP_SET: op_set_source(op_set, tested.case, name, generation.settings.seed).encode()}
    try:
        files |= repro_files(hunt.tester, op_set, tested)
    except InputError:  # a back end that no script can stand for
        script = None
    else:
        script = f"{folder}/{SCRIPT}"
    finding = GraphFinding(
        record.id,
        verdict.blame,
        verdict.culprit,
        names,
        sorted({kernel.name for kernel in record.operators}),
        verdict.outcome,
        verdict.message,
        verdict.known_bug,
        failures,
        script,
        f"{folder}/{_OP_SET}",
    )
    return finding, {f"{folder}/{name}": content for name, content in files.items()}


def _is_known(cause: GraphCause) -> bool:
    return bool(cause.smallest.verdict and cause.smallest.verdict.known_bug)
