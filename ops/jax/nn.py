"""The functions of `jax.nn`, and layers made of them in each mode of ai-edge-quantizer."""

import jax

from opgrid import ALL_MODES, Domain, grid, op_set
from opgrid.ops.common import WEIGHTS
from opgrid.ops.modes import RANDOM
from .table import along, called, unary

FUNCTIONS = [
    *unary("nn", "relu relu6 leaky_relu hard_sigmoid hard_silu hard_tanh sigmoid silu soft_sign"),
    *unary("nn", "elu celu selu softplus log_sigmoid mish squareplus sparse_plus sparse_sigmoid"),
    *along("nn", "softmax log_softmax logsumexp standardize"),
    *along("nn", "glu", axes=(1,)),
    *called(
        "nn",
        {
            "gelu": [lambda f, x, t: f(x), lambda f, x, t: f(x, approximate=False)],
            "one_hot": [lambda f, x, t: x[0] * f(t.given("classes", (4, -1, 0, 5)), 5)],
            "dot_product_attention": [
                lambda f, x, t: f(x, t.input("k", x.shape), t.input("v", x.shape)),
                lambda f, x, t: f(x, t.input("k", x.shape), t.input("v", x.shape), is_causal=True),
            ],
        },
    ),
]
SIGNALS = Domain(low=-2, high=2)


@op_set(source="jax", modes=ALL_MODES, values=RANDOM)
@grid(activation=["relu", "gelu", "softmax"])
def jax_layer_dense(t, activation):
    x, w = t.input("x", (5, 64), domain=SIGNALS), t.constant("w", (64, 20), domain=WEIGHTS)
    return getattr(jax.nn, activation)(x @ w + t.constant("bias", (20,)))


@op_set(source="jax", modes=["float", "dynamic", "int8", "int8_io", "16x8"], values=RANDOM)
@grid(groups=[1, 4])
def jax_layer_conv(t, groups):
    x, w = t.input("x", (1, 6, 7, 4), domain=SIGNALS), t.constant("w", (3, 3, 4 // groups, 8))
    layout = ("NHWC", "HWIO", "NHWC")
    y = jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, groups)
    return jax.nn.relu6(y + t.constant("bias", (8,)))
