"""Which cases an edition may take."""

import math
from dataclasses import dataclass

from opgrid.flatmodel.arrays import is_inexact
from opgrid.flatmodel.model import Model, Operator, Tensor
from opgrid.runners.support.facts import facts_of
from opgrid.semantics.records.builtin import Types, types
from opgrid.suite.cases import Kernel


@dataclass(frozen=True, kw_only=True)
class Scope:
    text: str
    builtins: Types
    types: Types  # of an operator's data, quantized or not
    other_types: Types  # that its other tensors may have too
    max_rank: int
    max_elements: int
    hybrid: bool  # float data with integer weights
    blocks: bool = False  # weights with a scale for each block
    whole_sets: tuple[str, ...] = ()  # starts of ids whose cases no mutant measures

    def holds(self, model: Model) -> bool:
        fits = all(map(self._takes_tensor, model.tensors()))
        return fits and not model.other_signatures and all(map(self._takes, model.operators()))

    def _takes_tensor(self, tensor: Tensor) -> bool:
        return (
            tensor.dtype in self.types | self.other_types
            and not (tensor.dynamic or tensor.sparse)
            and len(tensor.shape) <= self.max_rank
            and 0 < math.prod(tensor.shape) <= self.max_elements
            and (self.blocks or not (tensor.lattice and tensor.lattice.block))
        )

    def _takes(self, operator: Operator) -> bool:
        dtype = Kernel.of(operator).dtype
        is_hybrid = is_inexact(dtype or "bool") and any(t and t.lattice for t in operator.inputs)
        return (
            operator.name in self.builtins
            and dtype in self.types | {"", "resource"}
            and not facts_of(operator)["runtime_sizes"]
            and (self.hybrid or not is_hybrid)
        )


_EVERYWHERE = """
    ABS ADD ARG_MAX BATCH_MATMUL BROADCAST_TO CAST CONCATENATION COS CUMSUM DEQUANTIZE DIV
    DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EQUAL EXP FULLY_CONNECTED GATHER GATHER_ND GREATER
    GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MEAN MINIMUM
    MUL NEG NOT_EQUAL PACK QUANTIZE REDUCE_MAX RELU RESHAPE RSQRT SELECT_V2 SIN SLICE SOFTMAX SPLIT
    SQRT SQUARE SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TRANSPOSE UNPACK
"""
_FOR_SIGNALS_AND_IMAGES = """
    ADD_N ARG_MIN AVERAGE_POOL_2D BATCH_TO_SPACE_ND CEIL CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE
    ELU EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD HARD_SWISH L2_NORMALIZATION L2_POOL_2D
    LEAKY_RELU LOG LOG_SOFTMAX MAX_POOL_2D MIRROR_PAD PAD PADV2 PRELU REDUCE_ALL REDUCE_MIN RELU6
    RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND SPACE_TO_BATCH_ND SPACE_TO_DEPTH
    SPLIT_V SQUEEZE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM
"""
_STATE_AND_FLOW = "ASSIGN_VARIABLE CALL_ONCE IF READ_VARIABLE VAR_HANDLE WHILE"

SCOPES = {
    "micro-1": Scope(
        text="For microcontrollers: their operators in float32, int8, int16, int32 and bool, on "
        "static shapes of up to 6 axes and 16,384 elements.",
        builtins=types(
            f"{_EVERYWHERE} {_FOR_SIGNALS_AND_IMAGES} {_STATE_AND_FLOW} "
            "BROADCAST_ARGS SHAPE SVDF ZEROS_LIKE"
        ),
        types=types("float32 int8 int16 int32 bool"),
        other_types=types("int4 int64 resource"),
        max_rank=6,
        max_elements=1 << 14,
        hybrid=False,
        whole_sets=("kernel_if/", "kernel_while/", "running_totals/"),
    ),
    "mobile-1": Scope(
        text="For delegates and NPUs: the operators of models for images, sound and text in "
        "float32, int8, uint8, int16, int32 and bool, also with quantized or float16 weights, "
        "on static shapes of up to 5 axes.",
        builtins=types(
            f"{_EVERYWHERE} {_FOR_SIGNALS_AND_IMAGES} CONV_3D GELU LOCAL_RESPONSE_NORMALIZATION "
            "ONE_HOT POW REDUCE_ANY REDUCE_PROD RELU_0_TO_1 RELU_N1_TO_1 SELECT SIGN TILE TOPK_V2"
        ),
        types=types("float32 int8 uint8 int16 int32 bool"),
        other_types=types("float16 int4 int64"),
        max_rank=5,
        max_elements=1 << 17,
        hybrid=True,
    ),
    "llm-1": Scope(
        text="For language models: their operators in float32, int8, int16, int32 and bool, with "
        "weights of 8, 4 and 2 bits, also in blocks; their composites; and their layers at "
        "real sizes.",
        builtins=types(f"{_EVERYWHERE} GELU POW SELECT TILE TOPK_V2"),
        types=types("float32 int8 int16 int32 bool"),
        other_types=types("float16 int2 int4 int64"),
        max_rank=5,
        max_elements=1 << 17,
        hybrid=True,
        blocks=True,
        whole_sets=("large_llm_", "odml_"),
    ),
}
