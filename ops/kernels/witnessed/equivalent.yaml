# The requirements whose mutant no case can tell from a right kernel, and why.
# `kernels` and `requirements` are regular expressions, which must match from the start.

- kernels: (ABS|RELU|RELU6|RELU_0_TO_1|SQRT|SOFTMAX|LOGISTIC|SQUARED_DIFFERENCE) of
  requirements: saturates at the lowest value
  why: Its result is never negative, and every quantized type can hold 0.

- kernels: (TANH|L2_NORMALIZATION) of
  requirements: saturates at the lowest value
  why: Its result is never under -1, which is the lowest value of its fixed range.

- kernels: LOG_SOFTMAX of
  requirements: saturates at the highest value
  why: Its result is never over 0, which is the highest value of its fixed range.

- kernels: L2_POOL_2D of
  requirements: clamps at the lower limit
  why: Its result is never negative.

- kernels: (ARG_MAX|ARG_MIN|SOFTMAX|LOG_SOFTMAX) of
  requirements: (uses|gives) the zero point of operand 0|does not take the zero point .* for that of operand 0
  why: Adding one number to all of its input changes nothing.

- kernels: L2_NORMALIZATION of
  requirements: does not take the scale of the result for that of operand 0
  why: Multiplying all of its input by one number changes nothing.

- kernels: (GELU|SOFTMAX|TANH|LOGISTIC|SQRT|LOG) of qint16
  requirements: does not round
  why: A 16-bit function may be a step off either way, so each way of rounding is right.

- kernels: MATRIX_SET_DIAG of
  requirements: reads the first element of operand 0
  why: That element lies on the diagonal, which is replaced.

- kernels: \w*LSTM of ([\w ]+, ){16}none
  requirements: does not take (proj_clip for|\w+ for proj_clip)
  why: It has no projection to clip.

- kernels: STABLEHLO_RNG_BIT_GENERATOR of
  requirements: ""
  why: StableHLO leaves the bits and the next state open. Only their distribution is judged.

- kernels: WHERE of u?int
  requirements: does not hold operand 0 in float
  why: It asks only whether a value is 0, and no integer rounds to 0.

- kernels: CAST of float64 to float32
  requirements: does not hold operand 0 in float32
  why: That is what it is asked to do.

- kernels: CAST of u?int[24] to bool
  requirements: gives the packed values
  why: It asks only whether a value is 0.

- kernels: PAD of (float32|qint16)
  requirements: does not take the first entry of operand 1
  why: The padding after the data is all zeros, and shows only in the shape, which each case checks.

- kernels: FULLY_CONNECTED of quint8, quint8, int32 to qint16, quint8|LSTM of (\w+, ){4}\w+( to|$)
  requirements: writes the last element of result [1-9]
  why: That result is a scratch buffer.

- kernels: \w*LSTM of qint8
  requirements: is right where fused_activation_function is RELU
  why: No runtime takes such a model, since the integer cell has only tanh.

- kernels: POW of int32
  requirements: does not hold operand 1 in uint32
  why: An integer exponent may not be negative.

- kernels: BITCAST of float32 to \w+64
  requirements: is right where (operand 0 (has rank 0|is an array of one)|the last size)
  why: The last size must be 2, since two values make one.

- kernels: STABLEHLO_SHIFT_LEFT of
  requirements: does not hold operand 1 in
  why: A shift is by less than the type's width, which each narrower type can hold.

- kernels: RANGE of
  requirements: is right where operand \d \(shape\) is of int
  why: No runtime takes such a model, since the operands must have the result's type.

- kernels: BROADCAST_ARGS of
  requirements: is right where operand \d \(shape\) is of int
  why: No runtime takes such a model, since the operands must have the result's type.

- kernels: (CONV_2D|TRANSPOSE_CONV|FULLY_CONNECTED) of .*qint16.*, int32
  requirements: accumulates in more than 32 bits
  why: With an int32 bias, the schema makes the accumulator int32 too.

- kernels: PRELU of .*broadcasting
  requirements: is right where (operand 0 has rank 0|its operands differ in shape)
  why: No runtime takes such a model, since only the slopes may be broadcast.

- kernels: FAKE_QUANT of
  requirements: does not take narrow_range for false
  why: No runtime takes such a model, since a narrow range is only for weights.

- kernels: RANDOM_STANDARD_NORMAL of
  requirements: writes the last element
  why: A single draw may have any value.

- kernels: SOFTMAX of float16
  requirements: is right where it sums over 1100 terms
  why: In float16 a sum of that many terms may be off by more than its own size.

- kernels: SOFTMAX of qint8
  requirements: is right where it sums over 1100 terms
  why: LiteRT's kernels take no such model. They abort once the exponentials add up to 512.

- kernels: EMBEDDING_LOOKUP_SPARSE of
  requirements: does not take the last entry of operand 2 \(shape\) for 1
  why: That entry is the size of a bag, which changes no sum.
