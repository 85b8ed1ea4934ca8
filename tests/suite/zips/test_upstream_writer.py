"""The rules by which upstream's C++ driver refuses a script."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from one_operator import absolute

from helpers import rezip
from opgrid import read_cases
from opgrid.flatmodel.arrays import strings
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.semantics.comparison.tolerance import Tolerance
from opgrid.suite.cases import Case, CaseInfo, Invocation
from opgrid.suite.expected import Expected
from opgrid.suite.outcomes import Outcome
from opgrid.suite.zips.packing import pack

MODEL = absolute((1, 1), dynamic=(0, 1))


def packed(*pairs, model=MODEL, names="y"):
    invocations = (
        Invocation({"x": x}, {name: Expected.within(Tolerance(), y) for name in names})
        for x, y in pairs
    )
    return pack(Case(CaseInfo("toy/float/random/n=1", Outcome.OK), model, tuple(invocations)))


def script(case):
    return case.files[f"{case.info.case_id.stem}_tests.txt"].decode()


def test_only_the_last_block_states_shapes_and_all_read_back(tmp_path):
    values = [np.ones(shape, "f4") for shape in ((2, 3), (1, 5), (3, 2))]
    case = packed(*zip(values, values, strict=True))
    assert [part.count("output_shape") for part in script(case).split("invoke")] == [0, 0, 0, 1]
    (read,) = read_cases(
        rezip(tmp_path / "toy.zip", case.files | {"manifest.txt": case.manifest_line})
    )
    assert [each.outputs["y"].value.shape for each in read.invocations] == [v.shape for v in values]


def test_a_tensor_with_two_names_is_expected_once():
    root, ones = unpack_model(MODEL), np.ones((1, 1), "f4")
    root.signatureDefs[0].outputs.append(schema.TensorMapT("z", 1))
    text = script(packed((ones, ones), model=pack_model(root), names="yz"))
    assert (text.count('"y"'), text.count('"z"')) == (2, 0)


@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_subnormal_part_of_a_complex_output_is_zero(shape):
    x, y = np.ones(shape, "c8"), np.full(shape, 2 + 1e-40j, "c8")
    assert 'value: "2+0j"' in script(packed((x, y)))


@pytest.mark.parametrize(
    ("x", "listed"),
    [
        (np.array([1e-40j], "c8"), False),
        (np.array([1e-40j, -0.0], "c16"), True),
        (strings([b""], ()), False),
        (strings([b""], (1,)), True),
    ],
)
def test_an_input_that_a_reader_would_change_is_not_listed(x, listed):
    assert bool(packed((x, x)).manifest_line) == listed
