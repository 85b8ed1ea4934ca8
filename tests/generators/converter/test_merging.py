"""A model from a batch is the lone conversion's. These also show when a private call breaks."""

import tempfile
from functools import partial
from itertools import chain
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

from helpers import made_cases, op_file
from opgrid.compat.adapter import set_loader
from opgrid.generators.audit import audited
from opgrid.generators.converter import convert, tf_private
from opgrid.generators.converter.export import export
from opgrid.generators.converter.graph import build_graph
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.expand import GridFilter, expand, shard_of
from opgrid.generators.declare.sets import CaseSpec
from opgrid.generators.driver.loading import load_sets
from opgrid.generators.driver.scheduling import batches, in_order
from opgrid.suite.ids import CaseId
from opgrid.suite.known_bugs import Rule
from opgrid.suite.modes import Mode

MIXED = [
    "conv/*/random/shape=1x3x4x17",
    "conv/*/random/filter=ones,shape=1x3x4x17",
    "conv/*/random/dilation=2x1,shape=1x5x6x3",
    "conv/*/random/bias=false,filter=*,shape=1x3x4x17",
    "mul/*/random/*shapes=67_67",  # the version of int8 MUL goes by its scales
    "abs/*/random/*shape=67",
    "topk/float/random/k=3,k_type=int64,shape=4x17",  # does not convert
    "unidirectional_sequence_lstm/int8/random/kernel=integer,*",  # their biases are equal
    "conv_with_shared_weights/16x8/random/depth=3,scaled=*",  # two layers read one bias
]


@pytest.fixture
def lone(monkeypatch):
    """The requests that were converted alone."""
    requests, alone = [], convert._convert_alone

    def counting(request, new_converter):
        requests.append(request)
        return alone(request, new_converter)

    monkeypatch.setattr(convert, "_convert_alone", counting)
    return requests


@pytest.mark.slow
def test_batches_are_used_and_change_no_byte(lone):
    together = made_cases(MIXED)
    assert len(together) > 60
    assert len(lone) < len(together) / 3
    assert [m.packed for m in together] == [m.packed for m in made_cases(MIXED, batch=False)]


@pytest.mark.slow
def test_the_audit_agrees_with_the_public_converter():
    for made in made_cases(MIXED, audit=True):
        params = made.packed.info.params
        is_direct = params.get("dtype") == "int32" and params.get("activation", "none") != "none"
        assert made.audit == (None if is_direct else ""), made.packed.info.id


@pytest.mark.slow
def test_control_flow_lists_and_stablehlo_share_batches_and_change_no_byte(lone):
    patterns = [
        "cond/float/random/branches=pick,*pred=true,shape=2x17",
        "while_nested/float/random/dtype=float32,iterations=0,*",
        "tensor_list_resize/float/random/*element=scalar,kind=constant,length=4,size=1",
        "stablehlo_case/float/random/*index=-1,shape=scalar",
        "stablehlo_add/float/random/dtype=float*,shape=67",
    ]
    together = made_cases(patterns)
    assert len(together) > 12
    assert not lone
    twice = made_cases(patterns, audit=True)
    assert [(made.packed, "") for made in together] == [(m.packed, m.audit) for m in twice]


@pytest.mark.slow
def test_a_scale_that_two_readers_contest_is_settled_as_in_a_lone_conversion():
    """In a batch, the quantizer would give each of these other scales or operators."""
    graphs = ["int8_io/random/*cumsum.t2.second.forward*", "uint8_io/random/*sign.t4+transpose*"]
    company = ["abs/int8_io/random/*", "abs/uint8_io/random/*"]
    made = made_cases([*(f"graphs/{each}" for each in graphs), *company], audit=True)
    assert sum(each.packed.info.id.startswith("graphs/") for each in made) >= 2
    assert {each.audit for each in made} <= {"", None}


def test_the_audit_accepts_a_model_that_the_converter_gives_only_sometimes():
    ours, other = (m.packed.files[m.packed.info.model] for m in made_cases(MIXED[5:6])[:2])
    assert audited(ours, iter([other, other, ours]).__next__) == (ours, "")
    kept, difference = audited(ours, lambda: other)
    assert (kept, bool(difference)) == (other, True)


@pytest.mark.slow
def test_the_audit_finds_a_wrong_version_and_ships_the_lone_model(monkeypatch):
    right = [made.packed for made in made_cases(MIXED[:1])]
    monkeypatch.setattr("opgrid.generators.converter.merging.version_stamper", lambda: bytes)
    twice = made_cases([MIXED[0], MIXED[1]], audit=True)
    assert any("operatorCodes[0].version is 1" in made.audit for made in twice)
    assert all(packed in [made.packed for made in twice] for packed in right)


@pytest.mark.slow
def test_without_the_stamper_all_is_converted_alone(lone, monkeypatch):
    together = made_cases(MIXED[5:6])
    assert tf_private.version_stamper()
    monkeypatch.setattr(convert, "version_stamper", lambda: None)
    lone.clear()
    assert [m.packed for m in made_cases(MIXED[5:6])] == [m.packed for m in together]
    assert len(lone) == len(together)


def test_a_cut_model_holds_what_the_public_converter_wrote():
    """Read by the generated code, so that no fault in the cutting can cancel out."""

    def content(data):
        root = schema.ModelT.InitFromPackedBuf(data, 0)
        graph = root.subgraphs[0]

        def tensor(index):
            t = graph.tensors[index]
            data = root.buffers[t.buffer].data
            return str([t.type, t.shape, vars(t.quantization), data is not None and bytes(data)])

        return [
            (
                vars(root.operatorCodes[op.opcodeIndex]),
                vars(op.builtinOptions),
                [tensor(index) for index in (*op.inputs, *op.outputs)],
            )
            for op in graph.operators
        ]

    conv = load_sets(set_loader())["conv"]
    patterns = ["conv/dynamic/random/*shape=1x3x4x17"]
    cases = expand(conv, GridFilter(patterns))
    for case, made in list(zip(cases, made_cases(patterns), strict=True))[:2]:
        with tempfile.TemporaryDirectory() as folder:
            export(build_graph(conv, case, 0), "saved_model", Path(folder, "model"))
            converter = tf.lite.TFLiteConverter.from_saved_model(f"{folder}/model")
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            assert content(converter.convert()) == content(made.packed.files[f"{case.id.stem}.bin"])


def test_only_the_guilty_case_gets_the_converters_error(tmp_path, lone):
    body = """
        @op_set(values="random")
        @grid(n=range(1, 9))
        def toy(t, n):
            return (tf.math.erf if n == 5 else tf.abs)(t.input("x", [n]))
    """
    infos = [made.packed.info for made in made_cases(["toy/*"], [op_file(tmp_path, body)])]
    assert [info.outcome for info in infos] == ["ok"] * 4 + ["unconvertible"] + ["ok"] * 3
    assert "case4" not in infos[4].log
    assert len(lone) == 1


def specs(count, **params):
    return [
        CaseSpec(CaseId("s", Mode.FLOAT, "random", f"n={n}"), params | {"n": n})
        for n in range(count)
    ]


def test_what_is_known_to_crash_goes_alone_and_results_keep_their_order():
    rule = Rule(name="a", cause="b", outcome="crash", signal="SIGABRT", params={"n": 70})
    deal = partial(batches, count=3000, slots=2, rules=[rule])
    alone, first, *_, last = deal(specs(3000))
    assert alone == [specs(3000)[70]]
    assert len(last) < 100 < len(first)
    assert list(in_order(specs(3000), deal, chain.from_iterable)) == specs(3000)


def test_a_known_converter_error_is_marked_unless_its_rule_is_for_any_set():
    def marked(pattern):
        rule = Rule(name="a", cause="b", outcome="converter_error", message="c", cases=[pattern])
        dealt = batches(specs(9), 9, 1, [rule])
        return [case.params["n"] for batch in dealt for case in batch if case.may_not_convert]

    assert (marked("s/*/n=7"), marked("*/float/*")) == ([7], [])


def test_large_tensors_make_small_batches():
    assert max(map(len, batches(specs(100, shape=(1024, 1024)), 100, 1, []))) <= 5


def test_shards_divide_the_sets_evenly():
    sets = list(load_sets(set_loader()).values())
    shards = [shard_of(sets, index, 3) for index in (1, 2, 3)]
    assert sorted(s.name for shard in shards for s in shard) == [s.name for s in sets]
    assert max(map(len, shards)) < 1.1 * min(map(len, shards))
    assert shard_of(sets[:2], 3, 3) == []
