"""Write what a hunt found: findings.jsonl, a folder for each finding, and a suite of them all."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.base.ownership import FileList
from opgrid.diagnosis.grouping import find_causes
from opgrid.diagnosis.observations import Observation
from opgrid.diagnosis.wording import title, verdict
from opgrid.search.findings_zip import write_suite
from opgrid.search.graphs.transcript import op_set_source
from opgrid.search.repro.choose import repro_files
from opgrid.search.repro.runtime import SCRIPT, Files
from opgrid.search.shrinking.shrink import with_fewest_elements
from opgrid.search.tester import CaseTester, TestedCase
from opgrid.suite.outcomes import RunOutcome
from .causes import FoundCause, is_graph, operators_of
from .loop import Hunt
from .trials import as_observation

FINDINGS_VERSION = 2
FINDINGS, OP_SET = "findings.jsonl", "op_set.py"
# What opgrid 0.1 wrote for a graph hunt, and kept no list of.
_OF_A_FINDING = (
    "op_set.py repro.py backend.py model.tflite data.npz calibration.npz saved_model/**/*"
)
UNLISTED = (FINDINGS, *(f"findings/*/{name}" for name in _OF_A_FINDING.split()))


@dataclass(frozen=True)
class Finding:
    smallest: TestedCase
    verdict: Observation  # how the smallest case fails
    failures: int  # the trials that failed by this cause
    conditions: list[str]  # in a set, sentences that say which of its cases fail
    recurs: bool  # when the smallest case is made and run again
    folder: str  # under --out
    files: Files  # in that folder

    @property
    def operators(self) -> list[str]:
        return operators_of(self.smallest)

    def path_of(self, name: str) -> str | None:
        return f"{self.folder}/{name}" if name in self.files else None

    @property
    def script(self) -> str | None:
        return self.path_of(SCRIPT)

    @property
    def op_set_source(self) -> str:
        return self.files.get(OP_SET, b"").decode()


def findings_of(hunt: Hunt) -> list[Finding]:
    """Return a finding for each cause. Those without a rule come first."""
    tester, causes = hunt.tester, sorted(hunt.causes.merged(), key=_is_known)

    def smallest_of(number: int) -> TestedCase:
        start = causes[number].smallest
        may_shrink = number < hunt.pace.most_shrunk
        return with_fewest_elements(tester, start.op_set, start) if may_shrink else start

    with ThreadPoolExecutor(tester.slots) as threads:
        smallest = list(threads.map(smallest_of, range(len(causes))))
    repeated = tester.test([each.case for each in smallest])
    findings: list[Finding] = []
    for cause, tested, again in zip(causes, smallest, repeated, strict=True):
        assert tested.verdict
        finding = Finding(
            smallest=tested,
            verdict=tested.verdict,
            failures=len(cause.trials),
            conditions=[] if is_graph(tested) else _conditions(hunt, cause),
            recurs=again.failure_kind == tested.failure_kind,
            folder=f"findings/{len(findings) + 1}",
            files=_files_of(tester, tested),
        )
        findings.append(finding)
    return findings


def write_findings(tester: CaseTester, findings: Sequence[Finding], out: Path) -> None:
    """`out` must be a claimed folder. The files of earlier findings are removed."""
    files = {
        f"{each.folder}/{name}": data for each in findings for name, data in each.files.items()
    }
    files[FINDINGS] = "".join(json.dumps(_line(each)) + "\n" for each in findings).encode()
    own = FileList(out, "hunt")
    own.write(files, durable=False)
    own.keep_only(files)
    write_suite(tester, [each.smallest for each in findings], out)


def _line(finding: Finding) -> dict[str, Any]:
    """docs/guides/hunting.md describes the fields."""
    info = finding.verdict.info
    return {
        "format": FINDINGS_VERSION,
        "id": info.id,
        "blame": finding.verdict.blame,
        "operators": finding.operators,
        "builtins": sorted({kernel.name for kernel in info.operators}),
        "outcome": finding.verdict.outcome,
        "message": finding.verdict.message,
        "known_bug": finding.verdict.known_bug,
        "failures": finding.failures,
        "script": finding.script,
        "op_set": finding.path_of(OP_SET),
    }


def _files_of(tester: CaseTester, tested: TestedCase) -> Files:
    try:
        files = repro_files(tester, tested.op_set, tested)
    except InputError:  # a back end or a case that no script can stand for
        files = {}
    if is_graph(tested):
        name, seed = "_".join(["found", *operators_of(tested)[:3]]), tester.generation.settings.seed
        files[OP_SET] = op_set_source(tested.op_set, tested.case, name, seed).encode()
    return files


def _conditions(hunt: Hunt, cause: FoundCause) -> list[str]:
    """Say what tells this cause's trials from those that passed, as a report does."""
    passes = [trial for trial in hunt.study.trials if trial.outcome == RunOutcome.PASS]
    observations = list(map(as_observation, [*cause.trials, *passes]))
    backend = hunt.tester.target.name if hunt.tester.target else ""
    return [f"{title(each)} ({verdict(each)})" for each in find_causes(backend, observations)]


def _is_known(cause: FoundCause) -> bool:
    return bool(cause.smallest.verdict and cause.smallest.verdict.known_bug)
