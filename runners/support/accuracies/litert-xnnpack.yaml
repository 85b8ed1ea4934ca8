# What XNNPACK loses by design. It leaves many operators to LiteRT's optimized kernels.
version: 1
extends: litert-builtin
losses:
  - operators: [QUANTIZE, LEAKY_RELU]
    types: [int8, uint8]
    steps: 0.5
    reason: In 16-bit lanes a multiplier has 8 fractional bits, and an operand has up to 255 steps.

  - operators: LOG
    types: float32
    absolute: 4.8e-7
    reason: Reducing the argument rounds it up to four times, which the logarithm makes absolute.

  - operators: [SIN, COS]
    types: float32
    absolute: 7.7e-7
    reason: The angle is shifted and reflected by a pi of float32, and each step rounds.

  - operators: [SIN, COS]
    types: float32
    of: operands
    ulps: 0.5
    reason: On some CPUs the whole turns that are taken off the angle are rounded to float32.
