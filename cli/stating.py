"""The part of `opgrid run` that writes a statement."""

from dataclasses import dataclass, field
from pathlib import Path

from opgrid.base.files import prepare_folder
from opgrid.generators.editions.frozen import read_edition
from opgrid.report.statement import STATEMENT_FILE, write_statement
from opgrid.runners.run import Run
from opgrid.runners.statement import HOLDS, Stated, check_can_be_stated, statement_of
from opgrid.runners.support.declaration import OUTSIDE
from opgrid.suite.results import Result


@dataclass
class StatementWriter:
    path: Path
    run: Run
    product: str
    _cases: list[Stated] = field(default_factory=list)
    _outputs: list[bytes] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_can_be_stated(self.run)
        STATEMENT_FILE.check_replaceable(self.path)
        prepare_folder(self.path.parent)

    def add(self, result: Result) -> None:
        self._cases.append(Stated.of(result))
        self._outputs.append(result.outputs)

    def write(self) -> None:
        statement = statement_of(self.run, self._cases, self.product)
        edition = read_edition(statement.edition)
        write_statement(self.path, statement, self._outputs, edition.scope, edition.witnessed)
        print(f"\nStatement: {self.path}\n{statement.verdict}")
        missing = [case for case in self._cases if case.standing not in (HOLDS, OUTSIDE)]
        for case in {case.standing: case for case in reversed(missing)}.values():
            print(f"  {case.standing}, such as {case.id}: {case.message[:200]}".removesuffix(": "))
