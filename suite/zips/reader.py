"""Read a suite in our format. Nothing in it is executed or unpickled."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, check_version, why
from opgrid.suite.cases import Case, Record
from opgrid.suite.ids import CaseId
from . import format_1
from .archives import Archive
from .packing import FORMAT_VERSION, HEADER, INDEX, RECORD, Header, unpack

_HEADER = TypeAdapter(Header)


@dataclass(frozen=True)
class RawCase:
    """A case's bytes. Reading them is quick, and parsing them can be left to a worker."""

    record: Record
    model: bytes
    data: bytes
    origin: str
    parser: Callable[[Record, bytes, bytes], Case] = unpack

    def parse(self) -> Case:
        try:
            return self.parser(self.record, self.model, self.data)
        except (ValueError, OverflowError, KeyError) as error:
            raise InputError(f"{self.origin}: {self.record.id}: {why(error)}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        """Go to a worker with the record as JSON, which is far quicker than its nested classes."""
        rest = self.model, self.data, self.origin, self.parser
        if self.record.invocations:
            return _from_json, (RECORD.dump_json(self.record, exclude_defaults=True), *rest)
        return RawCase, (self.record, *rest)


def _from_json(record: bytes, *rest: Any) -> RawCase:
    return RawCase(RECORD.validate_json(record), *rest)


@dataclass(frozen=True)
class OwnSuite:
    archive: Archive

    def header(self) -> Header:
        try:
            content = json.loads(self.archive.read(HEADER))
            check_version(self.archive, content["format"], FORMAT_VERSION)
            return _HEADER.validate_python(content)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{self.archive}: {HEADER} is not valid: {why(error)}") from error

    def records(self) -> Iterator[Record]:
        version = self.header().format
        for number, line in self.archive.lines(INDEX):
            try:
                record = RECORD.validate_json(line)
                CaseId.parse(record.id)
                if record.shipped != record.outcome.ships:
                    raise ValueError(f"the outcome {record.outcome} does not fit the field 'model'")
            except ValueError as error:
                raise InputError(f"{self.archive}: {INDEX}, line {number}: {why(error)}") from error
            if record.shipped:
                self.archive.require(record.model)
                self.archive.require(record.tensors)
            yield format_1.with_blame(record) if version == 1 else record

    def fetch(self, record: Record) -> RawCase:
        read = self.archive.read
        return RawCase(record, read(record.model), read(record.tensors), str(self.archive))
