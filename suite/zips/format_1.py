"""Bring the cases of a zip of format 1 up to date as they are read."""

from dataclasses import replace

from opgrid.suite.blame import Evidence, blame_for
from opgrid.suite.cases import Record
from opgrid.suite.outcomes import Outcome


def with_blame(record: Record) -> Record:
    """Format 1 knew no meaning, so nothing tells which of two differing answers is wrong."""
    if record.outcome is Outcome.DISPUTED:
        return record
    return replace(record, blame=blame_for(Evidence(record.outcome, record.stage)))
