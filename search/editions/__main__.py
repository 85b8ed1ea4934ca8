"""Freeze the editions that have a scope and no checksum yet, and print their checksums.

opgrid generate --source direct --large --out build/direct
python -m opgrid.search.editions build/direct
"""

import sys
from pathlib import Path

from opgrid.base.workers.executor import Local
from opgrid.base.workers.pool import default_jobs
from opgrid.flatmodel.model import read_model
from opgrid.generators.editions.frozen import Edition, write_editions
from opgrid.search.requirements.gathering import by_builtin
from opgrid.suite.editions import CHECKSUMS
from opgrid.suite.outcomes import Outcome
from opgrid.suite.selection import CaseFilter, SelectedCase, SelectedCases
from opgrid.suite.zips.locations import find_suites
from .choosing import choose
from .freezing import frozen
from .scopes import SCOPES, Scope


def main() -> None:
    scopes = {name: scope for name, scope in SCOPES.items() if not CHECKSUMS.get(name)}
    cases = SelectedCases.of(find_suites(map(Path, sys.argv[1:])), CaseFilter())
    builtins = frozenset().union(*(scope.builtins for scope in scopes.values()))
    small = (entry for entry in cases if not entry.info.id.startswith("large_"))
    work = [each for each in by_builtin(small) if each.builtin in builtins]
    editions = []
    for name, chosen in choose(scopes, work, Local(default_jobs())).items():
        own = [
            frozen(entry.suite.fetch(entry.info).parse(), chosen.get(entry.info.id, ()))
            for entry in cases
            if entry.info.id in chosen or _is_taken_whole(entry, scopes[name])
        ]
        editions.append(Edition(name, scopes[name].text, own))
    write_editions(editions)
    for edition in editions:
        print(f'"{edition.name}": "{edition.checksum}",  # {len(edition.cases):,} cases')


def _is_taken_whole(entry: SelectedCase, scope: Scope) -> bool:
    """Real sizes and composites are past a scope's limits, and are in it all the same."""
    info = entry.info
    if not (info.id.startswith(scope.whole_sets) and info.outcome is Outcome.OK and info.checked):
        return False
    if info.id.startswith(("large_", "odml_")):
        return all(kernel.name.isupper() for kernel in info.operators)
    return scope.holds(read_model(entry.suite.fetch(info).parse().model))


if __name__ == "__main__":
    main()
