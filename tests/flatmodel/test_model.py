"""Our packing and cutting, held against the schema's generated code and the real interpreter."""

import re

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import OperatorT

from helpers import make
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.cutting import CannotCut, Cutter, signature_of
from opgrid.flatmodel.model import read_model
from opgrid.generators.audit import differences
from opgrid.runners.backends.litert_private import InterpreterSession

MODELS = [
    "conv/int8_io/random/shape=1x3x4x17",
    "squeeze/float/random/axes=1,dtype=int8,shape=nonex1xnonex7x1",  # options that hold a vector
    "sparse_weights/float/random/layer=conv,size=17x5",
    "stablehlo_and/float/random/dtype=int32,shape=2x1x33",  # the second union of options
    "unidirectional_sequence_lstm/int8/random/kernel=integer,shape=4x1x17,time_major=false,units=17",
    "variable/float/random/shape=3x17,use=accumulate",
]


def model_of(case_id):
    packed = make(case_id)[case_id]
    return packed.files[packed.info.model]


def listed(value):
    """The generated reader gives arrays where ours gives lists, and bytes for text."""
    if isinstance(value, np.ndarray | list):
        return [listed(item) for item in value]
    if hasattr(value, "Pack"):
        return type(value).__name__, {name: listed(item) for name, item in vars(value).items()}
    return value


@pytest.mark.slow
@pytest.mark.parametrize("case_id", MODELS)
def test_the_generated_code_reads_what_we_pack_and_the_reverse(case_id):
    data = model_of(case_id)
    theirs = schema.ModelT.InitFromPackedBuf(data, 0)
    builder = flatbuffers.Builder()
    builder.Finish(theirs.Pack(builder), b"TFL3")
    ours = unpack_model(bytes(builder.Output()))
    assert listed(ours) == listed(theirs)
    assert listed(schema.ModelT.InitFromPackedBuf(pack_model(ours), 0)) == listed(theirs)
    interpreter.Interpreter(model_content=pack_model(ours))  # it verifies bounds and alignment


def test_weights_are_aligned():
    data = pack_model(unpack_model(model_of(MODELS[0])))
    start = np.frombuffer(data, np.uint8).ctypes.data
    filled = [each.data for each in unpack_model(data).buffers if each.data is not None]
    assert len(filled) > 1
    assert {(each.ctypes.data - start) % 16 for each in filled} == {0}


def test_a_part_computes_what_it_did_in_the_whole():
    whole = model_of("softplus/float/random/shape=67")
    operators = read_model(whole).main.operators
    assert [op.name for op in operators] == ["EXP", "ADD", "LOG"]
    cutter = Cutter(unpack_model(whole))
    part = cutter.cut({"a": operators[0].outputs[0].index}, {"b": operators[1].outputs[0].index})
    session = InterpreterSession.load(interpreter, pack_model(part), "BUILTIN_REF")
    values = np.arange(67, dtype=np.float32)
    assert np.array_equal(session.invoke({"a": values})["b"], values + 1)
    assert cutter.unused == {0, 2}


def test_a_part_takes_its_subgraphs_along_under_names_of_its_own():
    point = "dtype=float32,iterations=0,nesting=while_in_while,shape=scalar"
    root = unpack_model(whole := model_of(f"while_nested/float/random/{point}"))
    names = [re.sub(r"\d", "", graph.name.decode()) for graph in root.subgraphs]
    inner = ["main/while_/body/while_/cond", "main/while_/body/while_/body"]
    assert names == ["main", "main/while_/cond", "main/while_/body", *inner]
    assert pack_model(Cutter(root).cut(*signature_of(root))) == whole


def test_a_subgraph_with_a_side_effect_is_not_cut():
    root = unpack_model(
        model_of("cond/float/random/branches=pick,dtype=uint8,pred=true,shape=2x17")
    )
    root.subgraphs[1].operators = [*(root.subgraphs[1].operators or ()), OperatorT()]
    with pytest.raises(CannotCut):
        Cutter(root).cut(*signature_of(root))


def test_a_difference_is_named_by_its_path():
    first, second = (unpack_model(model_of(MODELS[0])) for _ in range(2))
    assert not list(differences(first, second))
    second.operatorCodes[0].version += 1
    (found,) = differences(first, second)
    assert found.startswith("model.operatorCodes[0].version is 3, but alone 4")
