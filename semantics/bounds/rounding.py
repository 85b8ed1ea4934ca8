"""Find the elements of an 8-bit kernel's output that no correct rounding can change."""

import numpy as np

from opgrid.flatmodel.arrays import Array
from opgrid.flatmodel.model import Lattice
from opgrid.semantics.bound import Amount

# Double rounding adds a quarter of a step to the usual half, so this near an integer all agree.
_WITHIN = 0.2
_FUSED = {1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}  # each activation's ends, by the schema's code


def is_8_bit(lattice: Lattice | None) -> bool:
    """A 16-bit kernel's multipliers and tables are themselves off by a good part of a step."""
    return lattice is not None and lattice.dtype in ("int8", "uint8")


def activated(exact: Array, options: object) -> Array:
    ends = _FUSED.get(getattr(options, "fusedActivationFunction", 0))
    return np.clip(exact, *ends) if ends else exact


def rounds_one_way(exact: Array, error: Amount, integers: Array, lattice: Lattice) -> Array:
    """Where all real values within `error` of `exact` lie near these integers, or saturate."""
    ends = (np.abs(lattice.position(exact + shift) - integers) for shift in (-error, error))
    return np.asarray(np.maximum(*ends) < _WITHIN)


def unsaturated(real: Array, lattice: Lattice) -> Array:
    """Saturated elements hide a wrong rounding, and would only water down the share that moved."""
    integers, (low, high) = lattice.nearest(real), lattice.limits
    return np.asarray((integers > low) & (integers < high))
