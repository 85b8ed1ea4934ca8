"""PyTorch's layers with constant weights, in each mode of ai-edge-quantizer."""

import torch
from torch import nn
from torch.nn import functional

from opgrid import ALL_MODES, Domain, grid, op_set
from opgrid.ops.common import BOTH, below
from opgrid.ops.modes import RANDOM

SIGNALS = Domain(low=-2, high=2)
STATIC = ["float", "int8_io", "16x8"]
IMAGE = (1, 4, 7, 6)


@op_set(source="torch", modes=ALL_MODES, values=RANDOM)
@grid(shape=[(5, 64), (2, 3, 32)], bias=BOTH)
def torch_layer_linear(t, shape, bias):
    layer = t.module("linear", lambda: nn.Linear(shape[-1], 20, bias))
    return layer(t.input("x", shape, domain=SIGNALS))


@op_set(source="torch", modes=["float", "dynamic", "int4"], values=RANDOM)
def torch_layer_embedding(t):
    return t.module("table", lambda: nn.Embedding(11, 64))(
        t.input("ids", (2, 5), "int32", below(11))
    )


@op_set(source="torch", modes=[*STATIC, "dynamic"], values=RANDOM)
@grid(groups=[1, 2, 4], stride=[1, 2])
@grid(groups=[1], stride=[1, 2], transposed=[True])
def torch_layer_conv(t, groups, stride, transposed=False):
    kind = nn.ConvTranspose2d if transposed else nn.Conv2d

    def make():
        return nn.Sequential(kind(4, 8, 3, stride, 1, groups=groups), nn.BatchNorm2d(8), nn.ReLU())

    return t.module("block", make)(t.input("x", IMAGE, domain=SIGNALS))


UNWEIGHTED = {
    "max_pool": lambda x: functional.max_pool2d(x, 3, 2, 1),
    "max_pool_unpadded": lambda x: functional.max_pool2d(x, 3, 2),
    "avg_pool": lambda x: functional.avg_pool2d(x, 2),
    "global_pool": lambda x: functional.adaptive_avg_pool2d(x, 1),
    "gelu": functional.gelu,
    "silu": functional.silu,
    "hardswish": functional.hardswish,
    "tanh": torch.tanh,
    "softmax": lambda x: x.softmax(-1),
    "sum": lambda x: x.sum(1),
    "concat": lambda x: torch.cat([x.tanh(), 3 * x], 1),
    "pad": lambda x: functional.pad(x, (1, 2), value=1.5),
}


@op_set(source="torch", modes=STATIC, values=RANDOM)
@grid(layer=list(UNWEIGHTED))
def torch_layer_unweighted(t, layer):
    return UNWEIGHTED[layer](t.input("x", IMAGE, domain=SIGNALS))


NORMS = {
    "layer": lambda: nn.LayerNorm(6),
    "rms": lambda: nn.RMSNorm(6, 1e-5),
    "group": lambda: nn.GroupNorm(2, 4),
}


@op_set(source="torch", modes=STATIC, values=RANDOM)
@grid(norm=list(NORMS))
def torch_layer_norm(t, norm):
    return t.module("norm", NORMS[norm])(t.input("x", IMAGE, domain=SIGNALS))


@op_set(source="torch", modes=STATIC, values=RANDOM)
@grid(causal=BOTH)
def torch_layer_attention(t, causal):
    q, k, v = (t.input(name, (1, 2, 6, 4), domain=SIGNALS) for name in "qkv")
    return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


@op_set(source="torch", values=RANDOM)
@grid(cell=["RNN", "GRU", "LSTM"], both_ways=BOTH)
def torch_layer_recurrent(t, cell, both_ways):
    layer = t.module("cell", lambda: getattr(nn, cell)(4, 3, bidirectional=both_ways))
    return layer(t.input("x", (3, 2, 4), domain=SIGNALS))[0]


@op_set(source="torch", values=RANDOM)
@grid(
    how=["nearest", "nearest-exact", "bilinear", "bicubic", "area"],
    sizes=[(2, 3), (3, 6), (4, 2), (5, 3)],
)
@grid(how=["bilinear", "bicubic"], sizes=[(2, 3), (5, 3)], corners=[True])
def torch_layer_resize(t, how, sizes, corners=None):
    """`sizes` are the width before and after. Only some are a whole multiple of each other."""
    x = t.input("x", (1, 2, 2, sizes[0]))
    return functional.interpolate(x, (2, sizes[1]), mode=how, align_corners=corners)
