"""Read a suite in our format. Nothing in it is executed or unpickled."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from opgrid.base.errors import InputError, check_version, why
from opgrid.suite.cases import Case, CaseInfo
from . import format_1
from .archives import Archive
from .index import parse_line
from .packing import HEADER, INDEX, WITH_SHARED_WEIGHTS, Header, unpack
from .weights import whole_model

_HEADER = TypeAdapter(Header)


@dataclass(frozen=True)
class RawCase:
    """A case's bytes. Reading them is quick, and parsing them can be left to a worker."""

    info: CaseInfo
    model: bytes
    data: bytes
    origin: str
    parser: Callable[[CaseInfo, bytes, bytes], Case] = unpack

    def parse(self) -> Case:
        try:
            return self.parser(self.info, self.model, self.data)
        except (ValueError, OverflowError, KeyError) as error:
            raise InputError(f"{self.origin}: {self.info.id}: {why(error)}") from error


@dataclass(frozen=True)
class OwnSuite:
    archive: Archive

    def header(self) -> Header:
        try:
            content = json.loads(self.archive.read(HEADER))
            check_version(self.archive, content["format"], WITH_SHARED_WEIGHTS)
            return _HEADER.validate_python(content)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{self.archive}: {HEADER} is not valid: {why(error)}") from error

    def infos(self) -> Iterator[CaseInfo]:
        version = self.header().format
        for number, line in self.archive.lines(INDEX):
            try:
                info = parse_line(line)
                _ = info.case_id  # it must parse
                if info.shipped != info.outcome.ships:
                    raise ValueError(f"the outcome {info.outcome} does not fit the field 'model'")
            except (ValueError, RecursionError) as error:
                raise InputError(f"{self.archive}: {INDEX}, line {number}: {why(error)}") from error
            if info.shipped:
                for member in (info.model, info.tensors, *(name for _, name in info.weights)):
                    self.archive.require(member)
            yield format_1.with_blame(info) if version == 1 else info

    def fetch(self, info: CaseInfo) -> RawCase:
        try:
            model = whole_model(info, self.archive.read)
        except ValueError as error:
            raise InputError(f"{self.archive}: {info.id}: {error}") from error
        return RawCase(info, model, self.archive.read(info.tensors), str(self.archive))
