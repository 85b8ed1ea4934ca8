"""The files that LiteRT's C++ zip-test driver reads, written beside our own."""

import struct
from collections.abc import Mapping

import numpy as np

from opgrid.flatmodel.arrays import Array, dtype_name, is_inexact, to_bytes, widen
from opgrid.flatmodel.signature import read_ports
from opgrid.semantics.comparison.difference import distance
from opgrid.semantics.comparison.tolerance import allowed_by_upstream
from opgrid.suite.cases import LAYER, WHOLE, Case, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome

_MOST_ELEMENTS = 1 << 18  # of a case; as text they take several times their size


def belongs_in_manifest(case: Case) -> bool:
    """Return whether the driver, with its one flat tolerance, can judge the case fairly."""
    values = case.info.case_id.values
    if case.params.get(LAYER) == WHOLE and case.info.measure:  # accumulated error fails it
        return False
    if case.info.signatures:  # the driver calls only one
        return False
    if sum(map(_elements, case.invocations)) > _MOST_ELEMENTS:
        return False
    if not all(_can_be_fed(x) for each in case.invocations for x in each.inputs.values()):
        return False
    if case.info.upstream_tolerance:
        return values == "random"
    if case.info.outcome != Outcome.OK or values == "nonfinite":
        return False
    outputs = [e for invocation in case.invocations for e in invocation.outputs.values()]
    if any(each.accepted.moments for each in outputs):
        return False  # the driver cannot know that any sample will do
    return all(map(_fits_upstream_tolerance, outputs))


def manifest_line(case: Case) -> str:
    case_id = case.info.case_id
    if case.info.label:
        return f"{case_id.stem} ./{case.info.label}/{case_id.stem}\n"
    # The driver finds its loose tolerance by this word, and names the test by the last part.
    loose = ",fully_quantize=True" if case_id.mode.is_integer else ""
    return f"{case_id.stem} {case_id}{loose}/{case_id.stem}\n"


def script_name(stem: str) -> str:
    return f"{stem}_tests.txt"


def files(case: Case) -> dict[str, bytes]:
    stem = case.info.case_id.stem
    script = [f'load_model: "{stem}.bin"']
    # The format does not say that state outlives a block, and some readers reload the model.
    invocations = case.invocations[:1] if case.info.stateful else case.invocations
    listing = [f"test_cases,{len(invocations)}"]
    repeated = _aliased_outputs(case)
    for number, invocation in enumerate(invocations, 1):
        inputs = invocation.inputs
        outputs = {
            name: _as_driver_reads(expected, case.info.outcome)
            for name, expected in invocation.outputs.items()
            if name not in repeated
        }
        # The driver never forgets a tensor's shape, and refuses a second one.
        shaped = outputs if number == len(invocations) else {}
        given, wanted = ({n: _values(a) for n, a in group.items()} for group in (inputs, outputs))
        script += [
            "reshape {",
            *(_entry("input", name, _shape(array)) for name, array in inputs.items()),
            "}",
            "invoke {",
            *(_entry("input", name, text) for name, text in given.items()),
            *(_entry("output", name, text) for name, text in wanted.items()),
            *(_entry("output_shape", name, _shape(array)) for name, array in shaped.items()),
            "}",
        ]
        listing += _listed("inputs", inputs, given) + _listed("outputs", outputs, wanted)
    return {
        script_name(stem): "\n".join([*script, ""]).encode(),
        f"{stem}.inputs": "\n".join([*listing, ""]).encode(),
    }


def _elements(invocation: Invocation) -> int:
    outputs = (each.value for each in invocation.outputs.values())
    return sum(each.size for each in (*invocation.inputs.values(), *outputs))


def _can_be_fed(value: Array) -> bool:
    if dtype_name(value) == "string":  # readers in Python turn an empty scalar string into a NUL
        return value.ndim > 0 or len(value.item()) > 0
    return value.dtype.kind != "c" or _flushed(value).tobytes() == value.tobytes()


def _flushed(value: Array) -> Array:
    """Zero the subnormal parts of complex values, on which the driver's parser throws."""
    flushed = value.copy()
    for part in (flushed.real, flushed.imag):
        part[np.abs(part) < np.finfo(value.dtype).tiny] *= 0
    return flushed


def _aliased_outputs(case: Case) -> set[str]:
    """Return outputs that alias an earlier one. The driver takes one expectation a tensor."""
    names = list(dict.fromkeys(name for each in case.invocations for name in each.outputs))
    if len(names) < 2:
        return set()
    try:
        ports = read_ports(case.model)[1]
    except (ValueError, IndexError, struct.error):  # the runtime should be the one to say so
        return set()
    first = {ports[name].position: name for name in reversed(names) if name in ports}
    return ports.keys() - set(first.values())


def _fits_upstream_tolerance(expected: Expected) -> bool:
    value, right = expected.value, expected.accepted
    if right.low is right.high:
        return True
    with np.errstate(all="ignore"):
        ours = np.fmax(distance(right.low, value), distance(right.high, value))
    return dtype_name(value) == "string" or bool(
        np.all(ours <= allowed_by_upstream(value, expected.units))
    )


def _as_driver_reads(expected: Expected, outcome: Outcome) -> Array:
    """Dequantize int8 and int16 outputs, as the driver expects. All others stay raw."""
    value, units = expected.value, expected.units
    if outcome == Outcome.DISPUTED and expected.tensorflow is not None:
        value = expected.tensorflow
    if units.scale and value.dtype in (np.int8, np.int16):
        return np.asarray((value.astype(np.float64) - units.zero_point) * units.scale, np.float32)
    return _flushed(value) if value.dtype.kind == "c" else value


def _entry(kind: str, name: str, text: str) -> str:
    return f'  {kind} {{\n    key: "{name}"\n    value: "{text}"\n  }}'


def _listed(kind: str, tensors: Mapping[str, Array], texts: Mapping[str, str]) -> list[str]:
    lines = [f"{kind},{len(tensors)}"]
    for name, array in tensors.items():
        lines += [f"name,{name}", f"dtype,{dtype_name(array)}", f"shape,{_shape(array)}"]
        lines.append(f"values,{texts[name]}")
    return lines


def _shape(array: Array) -> str:
    return ",".join(map(str, array.shape))


def _values(array: Array) -> str:
    """Format values so they read back exactly: 9 digits identify a float32, and 17 a float64."""
    dtype = dtype_name(array)
    if dtype == "string":
        return to_bytes(array).hex()
    if not is_inexact(dtype):
        return ("%d," * array.size % tuple(array.ravel().tolist()))[:-1]
    digits = 17 if dtype in ("float64", "complex128") else 9
    if array.dtype.kind == "c":
        return ",".join(f"{item:.{digits}g}" for item in array.ravel().tolist())
    return (f"%.{digits}g," * array.size % tuple(widen(array).ravel().tolist()))[:-1]
