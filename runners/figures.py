"""How large a case's errors are, also when it passes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from opgrid.flatmodel.arrays import Feed
from opgrid.suite.cases import LAYER, UNCHANGED, WHOLE, Case, is_layer_output

INFINITE = 1e30  # stands for an infinite error, which JSON cannot hold


def figures_of(case: Case, outputs: Sequence[Feed]) -> dict[str, float]:
    """Measure a case's errors. docs/reference/results-file.md describes the figures."""
    ratios, agreeing = [], []
    errors: dict[str, float] = defaultdict(float)
    for invocation, got in zip(case.invocations, outputs, strict=False):
        for name, expected in invocation.outputs.items():
            want = expected.right
            if found := expected.errors(got[name]):
                errors[name] = max(errors[name], found[0].max())
                ratios.append(np.minimum(found[2].ravel(), INFINITE))
                if want.ndim and want.shape[-1] > 1 and not is_layer_output(name):
                    agreeing.append(np.ravel(got[name].argmax(-1) == want.argmax(-1)))
    if not ratios:
        return {}
    figures = {
        "error": max((e for name, e in errors.items() if not is_layer_output(name)), default=0)
    }
    if case.params.get(LAYER) in (WHOLE, UNCHANGED):
        figures |= {"top-1 agreement": np.concatenate(agreeing).mean()} if agreeing else {}
        figures |= {f"error of {name}": error for name, error in errors.items()}
    else:
        every = np.concatenate(ratios)
        figures |= {"score": every.max(), "mean": every.mean()}
    return {name: float(f"{min(value, INFINITE):.4g}") for name, value in figures.items()}
