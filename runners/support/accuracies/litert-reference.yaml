# What LiteRT's reference kernels lose by design. docs/guides/accuracy.md describes the fields.
version: 1
losses:
  - operators: LOGISTIC
    types: float32
    absolute: 1.53e-8
    reason: Below -9 it returns e^x, which is off by under e^-18.

  - operators: SQRT
    types: [int8, int16]
    steps: 0.5
    reason: It cuts the root off where it could round it.

  - operators: [EXP, LOG, RSQRT, GELU]
    types: int16
    table: 512
    reason: They interpolate in a table of 513 entries, which is coarse near a pole.

  - operators: [LOGISTIC, TANH]
    types: int16
    steps: 3
    reason: They interpolate in a table of 256 entries.

  - operators: SOFTMAX
    types: int16
    relative: 4.4e-4
    steps: 3
    reason: Tables of 513 entries give each exponential and the reciprocal of the sum.

  - operators: SOFTMAX
    types: int16
    relative: 9.2e-5
    times_depth: true
    reason: Each term of the sum has 15 bits, and is at least e^-10.

  - operators: [EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL]
    types: [int8, uint8, int16]
    when: {same_scales: false}
    of: operands
    steps: 0.25
    reason: >-
      Real values are compared with 8 fractional bits. Where scales are so fine that this blurs
      more than half a step, it is a bug.

  - operators: SQUARED_DIFFERENCE
    types: int8
    when: {same_scales: false}
    of: operands
    steps: 0.006
    reason: So that the square fits 32 bits, the operands keep only 6 bits below the coarser step.

  - operators: RESIZE_BILINEAR
    types: [int8, uint8, int16]
    ratio_bits: 10
    reason: The ratio of the sizes, and so each place, is held in fixed point.
