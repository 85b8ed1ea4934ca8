"""Find op sets: in the catalogue's package, and in users' own files."""

import ast
import functools
import os
import pkgutil
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from opgrid.base.errors import InputError, unknown
from opgrid.base.files import cannot
from opgrid.base.user_code import local_imports
from opgrid.base.workers import in_worker
from opgrid.generators.declare.sets import Grid, OpSet
from opgrid.generators.declare.sources import DIRECT, SOURCES, Origin, origin_named
from opgrid.generators.settings import Flags
from opgrid.generators.user_errors import describe
from opgrid.suite.modes import Mode


@dataclass(frozen=True)
class _Loaded:
    sets: list[OpSet] = field(default_factory=list)
    failures: list[tuple[Path, str]] = field(default_factory=list)


@dataclass(frozen=True)
class SetLoader:
    """Finds op sets. Workers get this instead of the sets, whose functions do not pickle."""

    catalogue: Callable[[], list[OpSet]]
    # Wraps the import of a user's file, and gives a factory for each set in upstream's style.
    adapter: Callable[[Path, Flags], AbstractContextManager[list[Callable[[], OpSet]]]]
    paths: tuple[Path, ...]
    flags: Flags
    source: str | None = None  # only the sets of this one

    @property
    def origin(self) -> Origin:
        return origin_named(self.source)

    def offers(self, op_set: OpSet) -> bool:
        return op_set.origin.name == self.source if self.source else not op_set.origin.apart


def plain_loader(
    catalogue: Callable[[], list[OpSet]], paths: Iterable[Path], source: str
) -> SetLoader:
    """Return the loader of a source that takes no op file in upstream's style."""
    return SetLoader(catalogue, _as_it_is, tuple(p.absolute() for p in paths), Flags(), source)


def _as_it_is(file: Path, flags: Flags) -> AbstractContextManager[list[Callable[[], OpSet]]]:
    return nullcontext([])


@functools.cache
def load_sets(loader: SetLoader) -> dict[str, OpSet]:
    """Return the sets by name, sorted. A user's set replaces a built-in one of the same name."""
    sets = _by_name(loader.catalogue()) | _by_name(_load_own(loader).sets)
    return {name: _narrowed(sets[name], loader.flags) for name in sorted(sets)}


def choose_sets(
    names: Sequence[str] | None, loader: SetLoader, large: bool = False, must_refuse: bool = False
) -> tuple[list[OpSet], list[str]]:
    """Return the named sets, or else all, and the errors in op files that fail the run."""
    sets, own = load_sets(loader), _load_own(loader)
    # A file that failed may have been meant to replace a built-in set, which must not stand in.
    doubtful = {name for name in names or () if name not in sets or sets[name].built_in}
    errors, blocked = [], set()
    for file, error in own.failures:
        meant = {name for name in doubtful if _may_declare(file, name)}
        blocked |= meant
        if meant or not (names and own.sets):
            errors.append(error)
        else:
            print(f"opgrid: warning: {error}", file=sys.stderr)
    usual = [
        name
        for name, each in sets.items()
        if loader.offers(each) and (large or not each.large) and must_refuse == each.must_refuse
    ]
    wanted = [name for name in dict.fromkeys(names or usual) if name not in blocked]
    if errors and not (wanted and own.sets):
        raise InputError("\n".join(errors))
    for name in wanted:
        if name not in sets:
            hint = "" if loader.paths else " (a set of your own needs --ops)"
            hint += " (--source direct leaves out most sets)" * (loader.source == DIRECT)
            raise InputError(f"{unknown('set', name, sets)}{hint}")
        if not loader.offers(sets[name]):
            raise InputError(f"the set {name} needs --source {sets[name].origin.name}")
    return [sets[name] for name in wanted], errors


def user_files(loader: SetLoader) -> list[Path]:
    """List what a cluster worker needs: op files, their neighbours and what they use."""
    folders = {path if path.is_dir() else path.parent for path in loader.paths}
    beside = {file for folder in folders for file in folder.glob("*.py")}
    used = {each for path in loader.paths for file in _files(path) for each in local_imports(file)}
    named = {each for file in used for each in _files_named_in(file)}
    return sorted(file.absolute() for file in beside | used | named if file.is_file())


def _files_named_in(source: Path) -> Iterator[Path]:
    """Yield the files in or below its folder that a string in the source names."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                file = Path(os.path.normpath(source.parent / node.value))
                if file.is_relative_to(source.parent) and os.path.isfile(file):  # noqa: PTH113  (Path raises for long text)
                    yield file


@functools.cache
def _load_own(loader: SetLoader) -> _Loaded:
    loaded = _Loaded()
    if loader.paths:  # Python would trust a helper's .pyc after a quick edit of the same size
        sys.dont_write_bytecode = True
    for path in map(in_worker.here, dict.fromkeys(loader.paths)):
        before = len(loaded.sets), len(loaded.failures)
        for file in _files(path):
            _load_file(file, loader, loaded)
        if before == (len(loaded.sets), len(loaded.failures)):
            raise InputError(f"{path} declares no op set; decorate a function with @op_set(...)")
    return loaded


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.glob("*.py") if not file.name.startswith((".", "_")))


def _load_file(file: Path, loader: SetLoader, loaded: _Loaded) -> None:
    try:
        source = file.read_bytes()
    except OSError as error:
        raise cannot("read", file, error) from error
    # Last on the path: a file may import its neighbours, but `select.py` must not hide Python's.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = types.ModuleType(f"opgrid_user_ops_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    makers: list[Callable[[], OpSet]] = []
    with _noting_failure(file, loaded):
        with loader.adapter(file, loader.flags) as makers:
            exec(compile(source, str(file), "exec"), vars(module))
        loaded.sets.extend(declared_in(module))
    for make in makers:
        with _noting_failure(file, loaded):
            loaded.sets.append(replace(make(), home=file))


@contextmanager
def _noting_failure(file: Path, loaded: _Loaded) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        text = describe(error) + _source_hint(error)
        loaded.failures.append((file, text if ", line " in text else f"{file}: {text}"))


def _source_hint(error: BaseException) -> str:
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    origin = next((each for each in SOURCES.values() if each.apart and missing in each.needs), None)
    return f" (its sets need --source {origin.name})" if origin else ""


def _may_declare(file: Path, name: str) -> bool:
    pattern = rf"""make_{re.escape(name)}_tests|(def |["']){re.escape(name)}_?[("']"""
    return re.search(pattern, file.read_text(errors="replace")) is not None


def declared_in(module: types.ModuleType) -> list[OpSet]:
    """Return a module's sets: its top-level OpSet values, alone or in a list."""
    lists = (v if isinstance(v, list | tuple) else [v] for v in vars(module).values())
    home = Path(module.__file__ or "")
    found = {id(item): item for each in lists for item in each if isinstance(item, OpSet)}
    return [replace(op_set, home=home) for op_set in found.values()]


def sets_in_package(package: str) -> list[OpSet]:
    """Import every module below one of the catalogue's packages, and return their sets."""
    others = tuple(o.package for o in SOURCES.values() if o.apart and o.package != package)
    found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    names = (each.name for each in found if not each.name.startswith(others))
    modules = [import_module(name) for name in names if not name.endswith(".catalogue")]
    return [replace(each, built_in=True) for module in modules for each in declared_in(module)]


def _narrowed(op_set: OpSet, flags: Flags) -> OpSet:
    """For Edge TPU and TF PTQ, keep only the grids with 8-bit cases, in those targets' modes."""
    if op_set.script or not (op_set.origin.takes_flags and (flags.edgetpu or flags.tf_ptq)):
        return op_set
    modes = (Mode.UINT8_IO,) if flags.edgetpu else (Mode.INT8, Mode.FLOAT)

    def is_kept(grid: Grid) -> bool:
        return any(Mode(mode).activations == "int8" for mode in grid.modes or op_set.modes)

    grids = tuple(replace(grid, modes=modes) for grid in op_set.grids if is_kept(grid))
    return replace(op_set, grids=grids)


def _by_name(sets: Sequence[OpSet]) -> dict[str, OpSet]:
    # Names become file names, so they must differ in more than upper and lower case.
    found: dict[str, OpSet] = {}
    for op_set in sets:
        earlier = found.setdefault(op_set.name.lower(), op_set)
        here, there = op_set.place, earlier.place
        if earlier.build is not op_set.build and (earlier.home == op_set.home or here != there):
            raise InputError(f"the set {op_set.name!r} is declared twice: {there} and {here}")
    return {op_set.name: op_set for op_set in found.values()}
