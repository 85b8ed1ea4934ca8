"""Each layer's error and delegation, as node data for Model Explorer."""

import json
import re
from collections.abc import Iterable

from opgrid.diagnosis.layers import Layers
from opgrid.runners.figures import INFINITE
from opgrid.suite.cases import TENSOR

# An error is given over its bound, so a layer passes up to 1.
_BY_ERROR = [{"value": 1, "bgColor": "#a6dba0"}, {"value": 1e300, "bgColor": "#f4a582"}]
_BY_DELEGATION = {"whole": "#a6dba0", "part": "#fee08b", "none": "#d9d9d9"}


def node_data(tables: Iterable[Layers]) -> dict[str, bytes]:
    """Return the files by name. Model Explorer finds a node by its output tensor's name."""
    files: dict[str, object] = {}
    for table in tables:
        named = (row for row in table.rows if TENSOR in row.info.params)
        results = {row.info.params[TENSOR]: row.result for row in named if row.result}
        errors = {
            name: {"value": score}
            if (score := each.figures.get("score", INFINITE)) < INFINITE
            else {"value": each.outcome, "bgColor": _BY_ERROR[-1]["bgColor"]}
            for name, each in results.items()
            if "score" in each.figures or each.outcome.failed
        }
        shares = {
            name: {"value": each.delegation, "bgColor": _BY_DELEGATION[each.delegation]}
            for name, each in results.items()
            if each.delegation in _BY_DELEGATION
        }
        stem = re.sub(r"[^\w.]+", "-", f"{table.rows[0].info.case_id.set}.{table.backend}")[-200:]
        if errors:
            files[f"{stem}.error.json"] = {"results": errors, "thresholds": _BY_ERROR}
        if shares:
            files[f"{stem}.delegation.json"] = {"results": shares}
    return {name: json.dumps(content, indent=1).encode() for name, content in files.items()}
