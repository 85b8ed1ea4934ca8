# scaled_tanh/float/random/gain=0.5,shape=scalar
# mismatch: y: 1 of 1 (100.0%) elements wrong; at [] got 0.5129523, wanted -0.48704767: off by 3.36e+07 ULP against a bound of 16
# source c12e6031679faa08
import faulthandler
import os
import sys
import traceback
from collections import defaultdict
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
LOG = HERE / "repro.log"

# What the libraries print goes to the log. It is shown after an error, and a crash is told too.
if os.access(HERE, os.W_OK):
    terminal = open(os.dup(2), "w", buffering=1)
    os.dup2(os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), 2)
    faulthandler.enable(terminal)

    def show_error(kind, error, frames):
        terminal.writelines(LOG.read_text(errors="replace").splitlines(True)[-10:])
        traceback.print_exception(kind, error, frames, file=terminal)

    sys.excepthook = show_error


def load(file):
    """For each invocation, its inputs, its wanted outputs and how far they may be off, by name."""
    steps = {}
    for key, value in np.load(HERE / file).items():
        step, kind, name = key.split("|", 2)
        steps.setdefault(step, defaultdict(dict))[kind][name] = value
    return list(steps.values())


model = (HERE / "model.tflite").read_bytes()
import importlib

module = "backend" if (HERE / "backend.py").exists() else 'my_backends.py'
target = getattr(importlib.import_module(module), 'wrong')
if isinstance(target, type):
    run = target({}).load(model).invoke
else:
    run = lambda inputs: target(model, inputs)


def differs(name, got, step):
    wanted, allowed = step["wanted"][name], step["allowed"].get(name, 0)
    if got.shape != wanted.shape:
        print(f"{name}: got shape {got.shape}, wanted {wanted.shape}")
        return True
    with np.errstate(all="ignore"):
        if wanted.dtype.kind == "S":
            wrong = got.astype("S") != wanted
        else:
            wide = complex if wanted.dtype.kind in "fc" else object
            a, b = got.astype(wide), wanted.astype(wide)
            wrong = ~np.asarray((abs(a - b) <= allowed) | (a == b) | ((a != a) & (b != b)), bool)
        if name in step["low"]:
            wrong = wrong & ~((step["low"][name] <= got) & (got <= step["high"][name]))
            wrong = wrong & ~((got != got) & step["nan"].get(name, False))
    for index in map(tuple, np.argwhere(wrong)[:10].tolist()):
        print(f"{name}{list(index)}: got {got[index]}, wanted {wanted[index]}")
    print(f"{name}: {wrong.sum()} of {wrong.size} elements are wrong")
    return wrong.any()


failed = False
for step in load("data.npz"):
    outputs = run(step["input"])
    for name in step["wanted"]:
        failed |= differs(name, np.asarray(outputs[name]), step)
sys.exit(int(failed))
