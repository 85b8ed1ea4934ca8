"""The stored witnesses fail real kernels that misread a model, and the search finds new ones."""

import random

import pytest

from helpers import ROOT, in_process, make, run
from opgrid.generators.direct.witness import Witness, WrittenTensor
from opgrid.search.requirements.confirming import objection_to
from opgrid.search.requirements.lowering import lowered
from opgrid.search.requirements.search import KernelSearch
from opgrid.semantics.requirements.catalogue import Survey

MISREAD = ROOT / "tests/data/misread.py"
FAULTS = [
    ("conv_2d", "no_activation"),
    ("depthwise_conv_2d", "relu6_as_relu"),
    ("fully_connected", "relu6_as_relu"),
    ("transpose_conv", "one_stride"),
    ("less", "one_zero_point"),
]


@pytest.mark.parametrize(("builtin", "fault"), FAULTS)
def test_a_misread_model_fails_in_each_8_bit_type(tmp_path, builtin, fault):
    modes = "--mode=int8_io", "--mode=uint8_io"
    made = in_process(
        "generate", f"witness_{builtin}", "--source=direct", *modes, "--out", tmp_path
    )
    assert made.returncode == 0, made.stdout + made.stderr
    suite = tmp_path / f"witness_{builtin}.zip"
    right, wrong = (
        run(tmp_path, suite, "--backend", f"{MISREAD}:{name}", "--jobs", 1).lines
        for name in ("nothing", fault)
    )
    caught = [
        case
        for case, line in wrong.items()
        if right[case]["outcome"] == "pass" and line["outcome"] in ("mismatch", "error")
    ]
    assert {case.split("/")[1] for case in caught} == {"int8_io", "uint8_io"}


def searched(stored=(), patience=30):
    """From one calibrated pool without an activation, which shows little."""
    lattice = {"type": "int8", "scale": 0.1, "zero_point": 4}
    form = Witness(
        builtin="AVERAGE_POOL_2D",
        options={"filter_height": 2, "filter_width": 2},
        operands=(WrittenTensor(**lattice, shape=(1, 4, 4, 3), values=("-128..127",)),),
        results=(WrittenTensor(**lattice),),
    )
    survey, (model, feeds) = Survey(), lowered(form)
    forms = survey.kernels[survey.add(model.main.operators[0], model, feeds, runs=True)]
    search = KernelSearch(forms, [form], [form], random.Random(0))
    search.run(stored, patience, lambda text: "" if text in WANTED else "not asked for")
    return search


WANTED = {"clamps at the upper limit of RELU6", "does not take stride_w for stride_h"}


def test_the_search_finds_what_is_missing_and_nothing_twice():
    assert searched(patience=0).missing.keys() == WANTED
    search = searched()
    assert not search.missing
    assert not any(map(objection_to, search.found))
    assert any(each.options.get("fused_activation_function") == "RELU6" for each in search.found)
    again = searched(search.found)
    assert not again.missing
    assert not again.found


def test_an_integer_lstms_bias_counts_in_the_unit_of_its_sum():
    """The output gate's bias stores four times that scale here, and LiteRT agrees with us."""
    (made,) = make("witness_lstm/*cell_clip_over_1.d9bd").values()
    assert made.info.outcome == "ok"
