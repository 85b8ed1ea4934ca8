"""The command that makes a case of a zip again, as far as the zip's header tells."""

from typing import Any

from opgrid.suite.zips.packing import FOUND, OP_FILES, SELECTED, SOURCE, Header

_OPTIONS = {
    ("flex", "True"): ["--flex"],
    ("custom_ops", "True"): ["--custom-ops"],
    ("forward_compat", "True"): ["--forward-compat"],
    ("quantizer", "old"): ["--old-quantizer"],
    (SELECTED, "True"): [],
}


def remake_command(header: Header) -> dict[str, Any] | None:
    """Return its name and its options, or None if no command would give the same case.

    An edition is frozen, and upstream's flags are not those of `opgrid generate`.
    """
    flags = dict(header.flags)
    files, source, is_found = (flags.pop(name, "") for name in (OP_FILES, SOURCE, FOUND))
    if header.edition or not header.format or not flags.items() <= _OPTIONS.keys():
        return None
    words = [word for each in flags.items() for word in _OPTIONS[each]]
    words += [word for name in files.split("/") if name for word in ("--ops", name)]
    words += ["--source", source] * bool(source) + ["--seed", str(header.seed)] * bool(header.seed)
    # What a hunt or a shrink found may lie in no grid, and then only `repro` takes its id.
    return {"name": "repro" if is_found else "generate", "options": words, "ops": bool(files)}
