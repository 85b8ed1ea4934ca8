import json
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from helpers import members, rezip
from opgrid import InputError, read_cases
from opgrid.base.logs import scrub
from opgrid.report.drawings import with_drawings
from opgrid.report.pages import ZipReport
from opgrid.semantics.arithmetic.interval import Draws
from opgrid.semantics.comparison.accepted import Accepted, Leaning
from opgrid.semantics.comparison.tolerance import Tolerance, Units
from opgrid.suite.cases import INVOCATIONS, Case, CaseInfo, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips import packing
from opgrid.suite.zips.format_1 import FirstTolerance
from opgrid.suite.zips.packing import Header, Packed, pack
from opgrid.suite.zips.writer import write_zip
from opgrid.suite.zips.zipfile_private import inflated

BITS = st.integers(0, 7)
X = np.array([1e-20, -2.5], np.float32)


def case(values="random", outcome="ok", mode="float", y=X, bound=None, accepted=None):
    info = CaseInfo(f"toy/{mode}/{values}/n=1", Outcome(outcome), {"n": 1})
    expected = Expected(y, accepted) if accepted else Expected.within(bound or Tolerance(), y)
    return Case(info, b"model", (Invocation({"x": X}, {"y": expected}),))


def written(tmp_path, *packed):
    write_zip(tmp_path / "toy.zip", Header(packing.FORMAT_VERSION, "toy"), packed, ZipReport)
    return tmp_path / "toy.zip"


def exported_output(packed):
    script = packed.files[packed.info.model.replace(".bin", "_tests.txt")].decode()
    return re.search(r'output {\s*key: "y"\s*value: "(.*)"', script)[1].split(",")


def test_a_worker_may_compress_the_members(tmp_path):
    """This fails if `zipfile` no longer keeps its members as opgrid expects."""
    large = np.random.default_rng(0).random(400_000, np.float32)
    cases = [pack(case()), pack(case("edges", y=large), as_text_too=False)]
    plain = written(tmp_path, *cases).read_bytes()
    compressed = [each.compressed() for each in with_drawings(cases)]
    assert not any(each.files for each in compressed)
    assert written(tmp_path, *compressed).read_bytes() == plain
    assert list(read_cases(tmp_path / "toy.zip"))[1].accepts([{"y": large}])


@given(st.data())
def test_a_member_with_a_changed_bit_is_never_read(tmp_path_factory, data):
    path = written(tmp_path_factory.mktemp("zip"), packed := pack(case()))
    whole, name = bytearray(path.read_bytes()), packed.info.tensors
    entry = zipfile.ZipFile(path).getinfo(name)
    assert inflated(bytes(whole), entry) == packed.files[name]
    start = entry.header_offset + len(entry.FileHeader())
    whole[start + data.draw(st.integers(0, entry.compress_size - 2))] ^= 1 << data.draw(BITS)
    assert inflated(bytes(whole), entry) in (None, packed.files[name])


def test_a_case_reads_back(tmp_path):
    bound = FirstTolerance(ulps=2, magnitude=np.array([1.0, 2.0]), terms=7)
    failure = Packed(CaseInfo("toy/float/random/n=2", Outcome.CRASH))
    (read,) = read_cases(written(tmp_path, pack(case(bound=bound)), failure))
    output = read.invocations[0].outputs["y"]
    assert (read.id, read.params, read.model) == ("toy/float/random/n=1", {"n": 1}, b"model")
    assert output.value.tobytes() == read.invocations[0].inputs["x"].tobytes() == X.tobytes()
    assert (output.tolerance.ulps, output.tolerance.terms, list(output.tolerance.magnitude)) == (
        2,
        7,
        [1, 2],
    )


@pytest.mark.parametrize(
    "accepted",
    [
        Accepted(X, X, X),
        Accepted(X, X - 1, X + 2, or_nan=X > 0, typical=abs(X)),
        Accepted(X, X - 1, X + 2, moments=(0.0, 0.5)),
        Accepted(X, X - 1, X + 2, moments=(0.0, 0.5), draws=Draws(2, fresh=True)),
    ],
)
def test_accepted_values_read_back(tmp_path, accepted):
    (read,) = read_cases(written(tmp_path, pack(case(accepted=accepted))))
    np.testing.assert_equal(vars(read.invocations[0].outputs["y"].accepted), vars(accepted))


def test_the_limits_of_gain_and_bias_read_back(tmp_path):
    right = Accepted(X, X - 1, X + 2, typical=abs(X), leaning=Leaning(X > 0, 0.25, 0.5))
    (read,) = read_cases(written(tmp_path, pack(case(accepted=right))))
    leaning = read.invocations[0].outputs["y"].accepted.leaning
    np.testing.assert_equal(vars(leaning), vars(right.leaning))


@pytest.mark.parametrize("or_nan", [np.True_, np.False_])
def test_a_scalar_that_may_be_nan_reads_back(tmp_path, or_nan):
    """NumPy's operations on arrays of rank 0 give scalars, which are no arrays."""
    y = np.array(2, np.float32)
    packed = pack(case(y=y, accepted=Accepted(y, y - 1, y + 1, or_nan)))
    (read,) = read_cases(written(tmp_path, packed))
    output = read.invocations[0].outputs["y"]
    passes = [output.check(np.array(got, np.float32)) is None for got in (3, 4, np.nan)]
    assert passes == [True, False, or_nan]


@pytest.mark.parametrize(
    ("arguments", "listed"),
    [
        ({}, True),
        ({"bound": Tolerance(floor=1)}, False),
        ({"values": "edges"}, True),
        ({"values": "edges", "bound": Tolerance(floor=1)}, False),
        ({"values": "nonfinite"}, False),
        ({"outcome": "disputed"}, False),
    ],
)
def test_what_the_manifest_lists(tmp_path, arguments, listed):
    assert ("manifest.txt" in members(written(tmp_path, pack(case(**arguments))))) == listed


@given(arrays(st.sampled_from(["f2", "f4", "f8", "c8", "i8", "u8"]), st.integers(1, 5)))
def test_exported_text_reads_back_exactly(y):
    parse = {"f": float, "c": complex}.get(y.dtype.kind, int)
    read = np.array([parse(text) for text in exported_output(pack(case(y=y)))], y.dtype)
    for part in (y.real, y.imag) if y.dtype.kind == "c" else ():
        part[np.abs(part) < np.finfo(y.dtype).tiny] = 0
    np.testing.assert_array_equal(read, y)


def test_quantized_outputs_are_exported_as_the_driver_reads_them():
    bound = Tolerance(units=Units(scale=0.5, zero_point=3))
    signed = pack(case(mode="int8_io", y=np.array([5], np.int8), bound=bound))
    assert exported_output(signed) == ["1"]
    assert "fully_quantize=True" in signed.manifest_line
    assert exported_output(pack(case(y=np.array([5], np.uint8), bound=bound))) == ["5"]


def test_unknown_fields_are_ignored(tmp_path):
    files = members(written(tmp_path, pack(case())))
    line = json.loads(files["cases.jsonl"]) | {"later": 1}
    line["invocations"][0]["outputs"]["y"]["bound"] = {"later": 1}
    # A later writer's digest covers its bounds.
    stored = INVOCATIONS.validate_python(line["invocations"])
    line["digest"] = packing._case_digest(files[line["model"]], files[line["tensors"]], stored)
    files["cases.jsonl"] = json.dumps(line)
    assert len(list(read_cases(rezip(tmp_path / "new.zip", files)))) == 1


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("suite.json", '{"format": 4}', "format version 4"),
        ("suite.json", "[]", "suite.json is not valid"),
        ("cases.jsonl", '\n{"id": "a/b/c/d"}', "line 2: outcome"),
        (".bin", None, "is missing"),
        (".bin", "other", "does not match its digest"),
        (".tensors", "", "do not hold"),
    ],
)
def test_damage_is_refused(tmp_path, suffix, content, message):
    files = members(written(tmp_path, pack(case())))
    name = next(name for name in files if name.endswith(suffix))
    files = {n: data for n, data in (files | {name: content}).items() if data is not None}
    with pytest.raises(InputError, match=message):
        list(read_cases(rezip(tmp_path / "bad.zip", files)))


def test_markup_stays_text_in_the_report(tmp_path):
    info = CaseInfo(
        "toy/float/random/", Outcome.CRASH, message="<b>m</b>", log="<script>x</script>"
    )
    page = members(written(tmp_path, Packed(info)))["report.html"].decode()
    assert r"\u003cscript>x" in page
    assert "<script>x" not in page
    assert "<b>m" not in page


def test_logs_lose_times_paths_and_addresses():
    log = (
        "W0000 00:00:17.5  99 once.cc:1] logged only once\n"
        "F0000 00:00:17.6  99 add.cc:7] at 0x7f00aabbcc00 in /var/t/opgrid-scratch-x1/m\n"
        '"/home/someone/ops/mine.py":3 tflite/kernels/conv.cc:390'
    )
    assert scrub(log) == (
        'add.cc:7] at <address> in <temporary>\n"mine.py":3 tflite/kernels/conv.cc:390'
    )


@pytest.mark.parametrize("style", [{"sort_keys": True, "separators": (",", ":")}, {"indent": None}])
def test_an_index_that_another_tool_saved_reads_alike(tmp_path, style):
    files = members(written(tmp_path, pack(case())))
    (before,) = read_cases(tmp_path / "toy.zip")
    line = json.loads(files["cases.jsonl"])
    files["cases.jsonl"] = json.dumps(line, **style)
    (after,) = read_cases(rezip(tmp_path / "new.zip", files))
    assert after.info.invocations == before.info.invocations != ()
