# What LiteRT's optimized kernels lose by design. docs/guides/accuracy.md describes the fields.
version: 1
extends: litert-reference
losses:
  - operators: MEAN
    types: [int8, uint8]
    when: {rank: 4}
    steps: 0.5
    reason: The input's zero point is rescaled and rounded apart from the sum.
