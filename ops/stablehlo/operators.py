"""StableHLO's builtins, and others that the converter makes only from StableHLO."""

import numpy as np
import tensorflow as tf

from opgrid import Domain, Tensors, grid, op_set
from opgrid.generators.converter import xla
from opgrid.ops.common import FACTORS, SHAPES, Function, OpSet
from opgrid.ops.control.flow import FLOATS, INTEGERS
from opgrid.ops.modes import FINITE, WEIGHTLESS

NUMBERS = [*FLOATS, *INTEGERS]
# On a CPU, XLA's maximum and minimum may lose a NaN, so they are no reference for such inputs.
STATIC_SHAPES = [*(shape for shape in SHAPES if all(shape)), (2, 1, 3, 1, 2, 5)]


def keep_stablehlo(t: Tensors, keep: bool = True) -> None:
    """Without this the converter rewrites what it can as TFLite's own builtins."""
    if keep:
        t.configure(supported_ops=[tf.lite.OpsSet.EXPERIMENTAL_STABLEHLO_OPS])


def in_xla(name: str) -> Function:
    return lambda *xs: xla.call(f'"stablehlo.{name}"({{operands}})', xs, [xla.type_of(xs[-1])])


def binary(name: str, function: Function, dtypes: list[str], domain: Domain) -> OpSet:
    usual = [dtype for dtype in ("float32", "int32") if dtype in dtypes]

    # StableHLO does not broadcast.
    @op_set(name=f"stablehlo_{name}", emits=f"STABLEHLO_{name.upper()}")
    @grid("dtypes", shape=[(67,)], dtype=dtypes)
    @grid("shapes", shape=STATIC_SHAPES, dtype=usual)
    @grid("constants", shape=[(3, 17)], dtype=usual, other=["constant"])
    def build(t: Tensors, shape, dtype, other="runtime"):
        keep_stablehlo(t)
        second = domain
        if name == "shift_left":  # a count past the type's width has no defined result
            second = Domain(low=0, high=np.iinfo(dtype).bits - 1)
        x = t.input("x", shape, dtype, domain)
        return function(x, t.operand("other", shape, other, dtype, second))

    return build


binaries = [
    binary("add", tf.add, NUMBERS, Domain(terms=2)),
    binary("multiply", tf.multiply, NUMBERS, Domain(factors=2)),
    binary("maximum", tf.maximum, NUMBERS, Domain()),
    binary("minimum", tf.minimum, NUMBERS, Domain()),
    binary("and", in_xla("and"), [*INTEGERS, "bool"], Domain()),
    binary("shift_left", in_xla("shift_left"), INTEGERS, Domain()),
]


@op_set(emits="RELU_0_TO_1", values=FINITE, float64=False)
@grid("shapes", shape=STATIC_SHAPES, modes=["float", "int8_io"])
@grid("modes", shape=[(3, 17)], modes=WEIGHTLESS)
@grid("ranges", shape=[(67,)], calibration=["one_sided", "tiny", "wide"], modes="int8_io")
def relu_0_to_1(t: Tensors, shape):
    x = t.input("x", shape, domain=Domain(typical=(-1, 2)))
    return in_xla("clamp")(tf.zeros(shape), x, tf.ones(shape))


BODIES = ["subtract", "multiply", "add"]
OTHER_DTYPES = ["float16", "int8", "int16", "int64", "uint8"]


@op_set(emits="STABLEHLO_COMPOSITE", float64=False)
@grid("shapes", body=BODIES, shape=[(), (3, 17), (2, 1, 3, 1, 11)], dtype=["float32", "int32"])
@grid("dtypes", body=["maximum"], shape=[(67,)], dtype=OTHER_DTYPES, values=FINITE)
@grid("bool", body=["and"], shape=[(67,)], dtype=["bool"])
def stablehlo_composite(t: Tensors, body, shape, dtype):
    """A runtime that does not know a composite's name must run its decomposition."""
    a, b = (t.input(name, shape, dtype, FACTORS) for name in "ab")
    type_ = xla.mlir_type(shape, dtype)
    decomposition = f"""func.func private @body(%p: {type_}, %q: {type_}) -> {type_} {{
        %y = stablehlo.{body} %p, %q : {type_}
        return %y : {type_}
    }}"""
    composite = '"stablehlo.composite"({operands}) {name = "odml.opgrid", decomposition = @body}'
    return xla.call(composite, [a, b], [(shape, dtype)], decomposition)


@op_set(emits="STABLEHLO_CASE", float64=False)
@grid(index=[-1, 0, 1, 2, 3], shape=[(), (3, 17), (2, 1, 3, 1, 11)], dtype=["float32", "int32"])
@grid(index=[1], shape=[(67,)], dtype=["int64"])
def stablehlo_case(t: Tensors, index, shape, dtype):
    """A choice of branch by index. An index that is out of range takes the last branch."""
    a, b = (t.input(name, shape, dtype, FACTORS) for name in "ab")
    type_ = xla.mlir_type(shape, dtype)
    branches = ", ".join(
        f"{{ %y = stablehlo.{body} %a1, %a2 : {type_}\n stablehlo.return %y : {type_} }}"
        for body in BODIES
    )
    case = f'"stablehlo.case"(%a0) ({branches}) : (tensor<i32>) -> {type_}'
    return xla.call(case, [t.given("index", index), a, b], [(shape, dtype)])


@op_set(emits="STABLEHLO_RNG_BIT_GENERATOR", values=FINITE, float64=False)
@grid(
    algorithm=["THREE_FRY", "PHILOX", "DEFAULT"],
    words=[2, 3],
    shape=[(), (67,), (4, 16), (1021,)],
    dtype=["uint32", "uint64", "int32", "int64"],
    where=lambda algorithm, words: words == 2 or algorithm != "THREE_FRY",
)
def stablehlo_rng_bit_generator(t: Tensors, algorithm, words, shape, dtype):
    """StableHLO asks for uniform bits, and leaves them and the next state to the implementation."""
    state = t.input("state", (words,), "uint64", Domain(typical=(0, 2**63)))
    attribute = f"{{rng_algorithm = #stablehlo<rng_algorithm {algorithm}>}}"
    operation = '"stablehlo.rng_bit_generator"({operands}) ' + attribute
    after, bits = xla.call(operation, [state], [xla.type_of(state), (shape, dtype)])
    return {"after": after, "bits": bits}
