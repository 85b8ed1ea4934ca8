# An older build of LiteRT's kernels, with XNNPACK.
version: 1
extends: litert-xnnpack
