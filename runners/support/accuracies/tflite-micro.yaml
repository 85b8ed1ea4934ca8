# What tflite-micro loses by design. Most of its kernels are LiteRT's reference kernels.
version: 1
extends: litert-reference
