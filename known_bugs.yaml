# One rule for each bug, as narrow as the bug. docs/guides/known-bugs.md describes the fields.
version: 3
shared:
  # Where a bug was seen.
  - &generator
    backend: generator
    versions: {tensorflow: &tensorflow ">=2.22,<2.23", ai-edge-litert: &litert ">=2.4,<2.5"}
  # A wrong answer of the reference kernels, and the runtimes that are built on those kernels.
  - &kernels
    backend: [generator, litert-reference, litert-builtin, litert-xnnpack, tflite-runtime]
    versions: {tensorflow: *tensorflow, ai-edge-litert: *litert, tflite-runtime: ">=2.14,<2.15"}
  - &xnnpack
    backend: litert-xnnpack
    versions: {ai-edge-litert: *litert}
  - &optimized
    backend: [litert-builtin, litert-xnnpack]
    versions: {ai-edge-litert: *litert}
  - &threaded
    backend: [litert-reference, litert-builtin, litert-xnnpack]
    versions: {ai-edge-litert: *litert}
  - &unchecked  # a model that must be refused
    backend: [litert-reference, litert-builtin, litert-xnnpack]
    versions: {ai-edge-litert: *litert}
    blame: backend
  - &torch
    backend: generator
    versions: {litert-torch: ">=0.10,<0.11"}
    blame: converter
  - &stablehlo  # the converter behind both PyTorch and JAX
    backend: generator
    versions: {litert-converter: ">=0.5,<0.6"}
    blame: converter
  # Wrong values.
  - &largest [+-3.4028235e+38, +-6.55e+04]  # of float32 and float16
  - &finite +-0..3.4028235e+38
  - &an_input  # a random value or an edge value, in the wrong place
    [+-0..256, +-1e+4, +-32766..32768, +-65537, +-16777217..16777218, +-2147483646..2147483648,
    +-4294967297, +-5e+9, +-9007199254740993, +-9223372036854775807, +-1e+30, +-3.4028235e+38,
    +-inf, nan, true, false]
  # The edge values of these sets are too small to overflow, or are only moved.
  - &bounded_edges
    [atrous_conv2d/*/edges/*, attention/*/edges/*, avg_pool/*/edges/*, avg_pool1d/*/edges/*,
    batch_normalization/*/edges/*, cond/*/edges/*, cond_nested/*/edges/*, conv/*/edges/*,
    conv1d/*/edges/*, conv1d_transpose/*/edges/*, conv2d_transpose/*/edges/*, conv3d/*/edges/*,
    conv3d_transpose/*/edges/*, conv_bias_relu6/*/edges/*, conv_with_shared_weights/*/edges/*,
    convolution/*/edges/*, depthwiseconv/*/edges/*, depthwiseconv_strides/*/edges/*,
    dynamic_rnn/*/edges/*, einsum/*/edges/*, fully_connected/*/edges/*,
    fully_connected_4bit_hybrid/*/edges/*, fuse_activation/*/edges/*, fuse_batch_norm/*/edges/*,
    fused_batch_norm/*/edges/*, global_batch_norm/*/edges/*, grouped_conv/*/edges/*,
    identify_dilated_conv/*/edges/*, identify_dilated_conv1d/*/edges/*, l2_pool/*/edges/*,
    lstm/*/edges/*, max_pool/*/edges/*, max_pool1d/*/edges/*, moments/*/edges/*, rms_norm/*/edges/*,
    separable_conv2d/*/edges/*, sparse_weights/*/edges/*, stablehlo_case/*/edges/*, stft/*/edges/*,
    tensor_list_resize/*/edges/*, tensor_list_set_item/*/edges/*, tensor_scatter_add/*/edges/*,
    tensor_scatter_update/*/edges/*, tensordot/*/edges/*, transpose_conv/*/edges/*,
    unroll_batch_matmul/*/edges/*, while/*/edges/*, while_carry/*/edges/*, while_nested/*/edges/*,
    while_resize/*/edges/*]
bugs:
  # Wrong results.

  - name: softplus-overflows
    <<: *generator
    cases: [softplus/float/edges/*, softplus/float/nonfinite/*]
    operators: LOG
    blame: converter
    outcome: disputed
    got: inf
    want: 88.72..inf
    cause: The converter lowers softplus to log(1 + exp(x)), and exp overflows past 88.72.
    link: https://github.com/tensorflow/tensorflow/issues/120300

  - name: softplus-loses-small-results
    <<: *generator
    cases: [softplus/float/*, log_sigmoid/float/*]
    operators: LOG
    blame: converter
    outcome: disputed
    want: +-0..1e-3
    max_absolute_error: 6e-8  # half an ULP of 1 + exp(x)
    cause: The converter lowers softplus to log(1 + exp(x)), and the sum loses a small exp(x).

  - name: logarithm-of-a-clamped-infinity
    <<: *kernels
    cases: [softplus/float/*, log_sigmoid/float/*]
    operators: LOG
    blame: reference
    outcome: disputed
    got: +-88.72..88.73
    want: +-88.72..inf
    same_sign: true
    cause: ADD clamps infinity to the largest finite float, and LOG takes its logarithm.

  - name: infinity-is-clamped
    <<: *kernels
    cases: ["*/float/edges/*", "*/fp16/edges/*", "*/dynamic/edges/*", "*/nonfinite/*",
      "div/float/*second=zeros*", "fuse_binary_after/float/*op=div,*value=zeros"]
    not_cases: *bounded_edges
    operators: [ADD, ADD_N, SUB, MUL, DIV, POW, CONV_2D, CONV_3D, CONV_3D_TRANSPOSE,
      DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED, AVERAGE_POOL_2D, L2_POOL_2D, MAX_POOL_2D]
    blame: reference
    outcome: disputed
    got: *largest
    want: +-inf
    same_sign: true
    cause: >-
      Kernels that can fuse an activation clamp to the largest finite float even when they fuse
      none, so they never return infinity.

  - name: int8-div-of-zero
    <<: *kernels
    cases: ["*/int8_io/*", "*/uint8_io/*", "*/16x8/*"]
    not_cases:  # no zero is divided, or its quotient is not used
      [reciprocal/*, xdivy/*, divide_no_nan/*, "div/*/random/calibration=one_sided,*"]
    operators: DIV
    blame: reference
    outcome: disputed
    got: [-128, 127, 0, 255, -32768, 32767]
    cause: >-
      For a numerator at or next to the zero point the kernel shifts by more than 31 bits, and
      returns an end of the range.

  - name: int8-div-of-zero-is-off-by-one
    <<: *kernels
    cases: [div/int8_io/*, div/uint8_io/*, kernel_div/int8_io/*, kernel_div/uint8_io/*,
      graphs*/*int8_io/*+div.*, witness_div/*.2b56, witness_div/*.0405, witness_div/*.52b2,
      witness_div/*.6fdd]
    operators: DIV
    blame: reference
    outcome: disputed
    max_error: 1
    cause: As int8-div-of-zero, but the shift lands one step from the zero point.

  - name: int16-div-of-zero-is-one
    <<: *kernels
    cases: [div/16x8/*, kernel_div/16x8/*, graphs*/16x8/*+div.*, witness_div/*.7caa,
      witness_div/*.875c]
    operators: DIV
    blame: reference
    outcome: disputed
    got: 1
    want: 0
    cause: As int8-div-of-zero-is-off-by-one. A rounding shift by 32 bits or more rounds 0 up.

  - name: int8-div-of-zero-between-floats
    <<: *kernels
    cases: "*/int8/*"
    operators: DIV
    blame: reference
    outcome: disputed
    want: +-0..1
    max_error: 255
    cause: As int8-div-of-zero, but the end of the range is dequantized.

  - name: runtime-filter-is-asymmetric
    <<: *generator
    cases: ["*/int8/*", "*/int8_io/*", "*/uint8_io/*"]
    blame: converter
    outcome: converter_error
    message: the runtime int8 weights of \w+ have a zero point
    cause: >-
      The converter gives runtime weights a zero point like any activation, which the quantization
      spec forbids. CONV_2D refuses it, and DEPTHWISE_CONV_2D ignores it.

  - name: runtime-filter-is-int16
    <<: *generator
    cases: [conv/16x8/*, depthwiseconv/16x8/*]
    params: {filter: runtime}
    blame: converter
    outcome: converter_error
    message: the runtime int16 weights of \w+ are wider
    cause: The converter makes a runtime filter int16, and the kernel reads its bytes as int8.

  - name: int16-select-ignores-scales
    <<: *generator
    cases: "*/16x8/*"
    blame: converter
    outcome: converter_error
    message: SELECT(_V2)? must keep its data's scale
    cause: >-
      The 16x8 quantizer gives the two branches and the output different scales, though the builtin
      only copies integers.

  - name: division-by-constant-zero-is-finite
    <<: *generator
    cases: div/float/*
    params: {second: zeros}
    operators: MUL
    blame: converter
    outcome: disputed
    got: *finite  # x times the largest float
    want: [+-inf, nan]
    same_sign: true
    cause: >-
      The converter turns x / c into x * (1 / c), and folds 1 / 0 to the largest finite float.
    link: https://github.com/tensorflow/tensorflow/issues/124150

  - name: product-with-zeros-drops-nan
    <<: *generator
    cases: ["mul/float/nonfinite/first=zeros,*", "mul/float/nonfinite/second=zeros,*"]
    blame: converter
    outcome: disputed
    got: 0
    want: nan
    cause: The converter folds x * 0 to 0, which is wrong where x is NaN or infinite.

  - name: power-of-a-half-becomes-sqrt
    <<: *generator
    cases: pow/float/nonfinite/*
    params: {second: halves}
    operators: SQRT
    blame: converter
    outcome: disputed
    got: nan
    want: inf
    cause: The converter turns pow(x, 0.5) into SQRT, which differs at minus infinity.

  - name: maximum-with-zeros-loses-its-broadcast
    <<: *generator
    cases:
      - maximum/float/*/second=zeros,shapes=17_2x2x17
      - maximum/float/*/first=zeros,shapes=2x2x17_17
    operators: RELU
    blame: converter
    outcome: disputed
    check: shape
    got: "[17]"
    cause: >-
      The converter turns maximum(x, zeros) into RELU even when the zeros are larger than x, so the
      output has the shape of x.

  - name: maximum-with-larger-zeros-is-rejected
    <<: *generator
    cases: ["maximum/float/*/second=zeros,shapes=17_2x2x17",
      "maximum/float/*/first=zeros,shapes=2x2x17_17", graphs/*/*+maximum.*]
    blame: converter
    outcome: converter_error
    message: "'tfl\\.relu' op requires the same shape"
    cause: As maximum-with-zeros-loses-its-broadcast, but the converter rejects its own rewrite.

  - name: quantized-comparison-needs-a-moderate-scale
    <<: *kernels
    cases: "*/int8_io/*"
    params: {calibration: [tiny, wide]}
    operators: [EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL]
    blame: reference
    outcome: disputed
    got: [true, false]
    cause: >-
      The kernels compare real values in fixed point with 8 fractional bits, so steps far below
      1/256 vanish, and they rescale with a routine that holds only for scales below 1.

  - name: int16-comparison-loses-its-steps
    <<: *kernels
    cases: "*/16x8/*"
    operators: [EQUAL, NOT_EQUAL]
    blame: reference
    outcome: disputed
    got: [true, false]
    cause: >-
      As quantized-comparison-needs-a-moderate-scale. The steps of int16 are usually far below
      1/256, so neighbouring values compare as equal.

  - name: int16-order-ignores-scales
    <<: *kernels
    cases: "*/16x8/*"
    operators: [GREATER, GREATER_EQUAL, LESS, LESS_EQUAL]
    blame: reference
    outcome: disputed
    got: [true, false]
    cause: >-
      Unlike those for int8, the int16 kernels compare the integers as they are, though the operands'
      scales differ (kernels/comparisons.cc).

  - name: plain-int16-not-equal-writes-nothing
    <<: *kernels
    cases: kernel_not_equal/float/*
    params: {dtype: int16}
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: >-
      Unlike EQUAL, the kernel has no branch for int16 without scales, and leaves its output
      unwritten (kernels/comparisons.cc).

  - name: quantize-overflows-before-it-saturates
    <<: *kernels
    cases: quantize/*/edges/*
    params: {huge: true}
    operators: QUANTIZE
    blame: reference
    outcome: disputed
    got: [-128, 127, 0, 255, -32768, 32767]
    want: [-128, 127, 0, 255, -32768, 32767]
    cause: >-
      The kernel casts x / scale to int32 before it clamps, so a value past 2^31 steps may land at
      the wrong end of the range.

  - name: narrow-range-is-ignored
    <<: *generator
    cases: quantize/*
    params: {narrow: true, bits: [4, 8]}
    operators: QUANTIZE
    blame: converter
    outcome: disputed
    max_error: 1.01
    cause: >-
      A fake_quant with narrow_range becomes a QUANTIZE that saturates at the type's limit, one
      step below the narrow range.

  - name: add-n-clamps-partial-sums
    <<: *kernels
    cases: add_n/float/nonfinite/*
    operators: ADD_N
    blame: reference
    outcome: disputed
    got: +-3.4028235e+38
    want: nan
    cause: >-
      The kernel clamps each partial sum to the largest finite float, so opposite infinities never
      meet to make NaN.

  - name: root-of-a-clamped-infinity
    <<: *kernels
    cases: l2_pool/float/nonfinite/*
    operators: SQRT
    blame: reference
    outcome: disputed
    got: 1.8446743e+19
    want: inf
    cause: AVERAGE_POOL_2D clamps infinity to the largest finite float, and SQRT takes its root.

  - name: hybrid-depthwise-reads-past-its-one-scale
    <<: *kernels
    cases: depthwiseconv/dynamic/*
    params: {filter: per_tensor}
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: >-
      The dynamic-range kernel reads a scale for each channel though the filter has only one, so all
      channels but the first are scaled by whatever follows in memory.

  - name: hybrid-depthwise-reads-past-its-one-direct-scale
    <<: *kernels
    cases: kernel_depthwise_conv_2d/dynamic/*
    params: {weights: int8.tensor}
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: As hybrid-depthwise-reads-past-its-one-scale, in a model that is written directly.

  - name: int16-depthwise-reads-int4-as-int8
    <<: *kernels
    cases: kernel_depthwise_conv_2d/16x8/*
    params: {weights: int4*}
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: >-
      With int16 data the kernel accepts an int4 filter but does not unpack it, so it reads twice
      as many bytes as there are.

  - name: hybrid-bidirectional-rnn-is-wrong-time-major
    <<: *kernels
    cases: bidirectional_sequence_rnn/dynamic/*
    params: {time_major: true}
    skip: true
    blame: reference
    outcome: [disputed, mismatch, crash]
    signal: SIGSEGV
    cause: >-
      With time-major input the hybrid kernel runs the whole sequence once for each of its steps,
      and keeps the state in between (kernels/bidirectional_sequence_rnn.cc). It may also crash.

  - name: packed-rows-must-fill-their-bytes
    <<: *kernels
    cases: kernel_embedding_lookup_hybrid/*width=13
    not_cases: "*table=int8*"
    operators: EMBEDDING_LOOKUP
    blame: reference
    outcome: disputed
    got: +-0..8  # another element of the table, or what the output held
    cause: >-
      EMBEDDING_LOOKUP counts a row of int4 or int2 in whole bytes, so rows that end inside a byte
      come from the wrong place.

  - name: int4-gather-copies-whole-bytes
    <<: *kernels
    cases: "kernel_gather/*/axis=2,dtype=qint4*"
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: Along the last axis a slice is half a byte, so the kernel leaves its output unwritten.

  - name: dilated-conv-assumes-same-padding
    <<: *generator
    cases: identify_dilated_conv/*
    params: {padding: [before, after, uneven]}
    operators: [CONV_2D, DEPTHWISE_CONV_2D]
    blame: converter
    outcome: disputed
    got: +-0..7.4e+18  # another sum of 18 products, each at most 4.1e17
    cause: >-
      The converter folds SPACE_TO_BATCH_ND into a dilated convolution with SAME padding though the
      graph pads elsewhere, so the whole output is shifted.

  - name: layer-divided-by-constant-zero
    <<: *generator
    cases: fuse_binary_after/float/*
    params: {op: div, value: zeros}
    blame: converter
    outcome: disputed
    got: +-1e+30..3.4028235e+38
    want: +-inf
    same_sign: true
    cause: The converter turns a division by a constant zero into a product with a huge finite number.
    link: https://github.com/tensorflow/tensorflow/issues/124150

  - name: sparse-fully-connected-is-wrong-in-16x8
    <<: *kernels
    cases: sparse_weights/16x8/*
    params: {layer: matmul, block: 16}
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: >-
      The converter hands block-sparse weights to FULLY_CONNECTED without a DENSIFY, and the int16
      kernel, unlike the int8 one, does not decode them.

  - name: sparse-blocks-overhang-the-weights
    <<: *generator
    cases: sparse_weights/float/*
    params: {layer: matmul, size: 17x5}
    blame: converter
    outcome: disputed
    got: *finite  # the sums of other weights
    cause: >-
      If enough blocks happen to be zeros, the converter stores weights in blocks of four though
      their depth is no multiple of four, and so moves them to other places.

  - name: broadcast-args-narrows-int64
    <<: *kernels
    cases: broadcast_args/*
    params: {a: 4294967297x1, dtype: int64}
    operators: BROADCAST_ARGS
    blame: reference
    outcome: disputed
    got: 1
    want: 4294967297
    cause: The kernel passes int64 sizes through 32 bits.

  - name: tensor-scatter-multiplies-by-a-mask
    <<: *generator
    cases: [tensor_scatter_add/float/nonfinite/*, tensor_scatter_update/float/nonfinite/*]
    operators: SCATTER_ND
    blame: converter
    outcome: disputed
    got: nan
    cause: >-
      The converter clears the elements to be replaced by multiplying them by zero, so an old NaN
      or infinity leaves a NaN.

  - name: one-hot-narrows-int64-indices
    <<: *kernels
    cases: one_hot/float/edges/*
    params: {index_dtype: int64}
    operators: ONE_HOT
    blame: reference
    outcome: disputed
    got: *an_input
    cause: The kernel casts each index to 32 bits, so one such as 2^32 + 1 turns an element on.

  - name: int8-writes-ignore-scales
    <<: *generator
    cases: [one_hot/int8_io/*, sparse_to_dense/int8_io/*, matrix_set_diag/int8_io/*,
      embedding_lookup/int8_io/*kind=runtime*, embedding_lookup/int8_io/*form=one_hot*,
      graphs/*int8*/*+one_hot.*]
    blame: converter
    outcome: converter_error
    message: (EMBEDDING_LOOKUP|MATRIX_SET_DIAG|ONE_HOT|SPARSE_TO_DENSE) must keep its data's scale
    cause: >-
      The quantizer gives the operands and the output different scales, though the builtin only
      copies integers.

  - name: int8-matrix-diag-ignores-zero-point
    <<: *kernels
    cases: [matrix_diag/int8_io/*, kernel_matrix_diag/*int8_io/*, witness_matrix_diag/*.cb16,
      witness_matrix_diag/*.243e, witness_matrix_diag/*.4e92, witness_matrix_diag/*.8844]
    operators: MATRIX_DIAG
    blame: reference
    outcome: disputed
    got: 0
    cause: Off the diagonal the kernel writes the integer 0, not the zero point.

  - name: int8-scatter-nd-ignores-zero-point
    <<: *kernels
    cases: [scatter_nd/int8_io/*, kernel_scatter_nd/*int8_io/*, witness_scatter_nd/*.2974,
      witness_scatter_nd/*.5fd6]
    operators: SCATTER_ND
    blame: reference
    outcome: disputed
    got: 0
    cause: Where no update lands the kernel writes the integer 0, not the zero point.

  - name: plain-uint8-mean-is-zero
    <<: *kernels
    cases: mean/float/*
    params: {dtype: uint8}
    operators: MEAN
    blame: reference
    outcome: disputed
    got: 0
    cause: >-
      The converter emits MEAN for uint8 without scales. The kernel takes every uint8 tensor for a
      quantized one, and returns zeros.

  - name: extremes-start-from-the-largest-float
    <<: *kernels
    cases: [reduce_max/float/nonfinite/*, reduce_min/float/nonfinite/*]
    operators: [REDUCE_MAX, REDUCE_MIN]
    blame: reference
    outcome: disputed
    got: +-3.4028235e+38
    want: [+-inf, nan]
    same_sign: true
    cause: >-
      REDUCE_MAX and REDUCE_MIN start from the largest finite float, so they return it for an axis
      that holds only NaN or the infinity beyond it.

  - name: optimized-extremes-start-again-after-nan
    <<: *optimized
    cases: [reduce_max/*/nonfinite/*, reduce_min/*/nonfinite/*, reduce_logsumexp/*/nonfinite/*,
      norm/*/nonfinite/*order=inf*, normalize/*/nonfinite/*order=inf*,
      "norm/*/nonfinite/axis=*x*,order=1,*"]  # of a matrix, this is the largest sum of a column
    operators: [REDUCE_MAX, REDUCE_MIN]
    blame: backend
    outcome: mismatch
    got: [+-0..100, +-3.4028235e+38, +-inf]  # a later input, or an input divided by that
    want: nan
    cause: >-
      A NaN replaces the running extreme, and the next element replaces the NaN. So the result is
      neither NaN nor the extreme of the other elements.
    link: https://github.com/tensorflow/tensorflow/issues/120298

  - name: optimized-convolutions-clamp-nan
    <<: *optimized
    cases: [conv3d/*/nonfinite/*, convolution/*/nonfinite/*, depthwiseconv/*/nonfinite/*,
      with_space_to_batch/*/nonfinite/*]
    operators: [CONV_3D, DEPTHWISE_CONV_2D]
    blame: backend
    outcome: mismatch
    got: 3.4028235e+38
    want: nan
    cause: As infinity-is-clamped, by comparisons that turn NaN into the largest finite float too.

  - name: argmax-is-misled-by-nan
    <<: *kernels
    cases: arg_min_max/float/nonfinite/*
    params: {axis: [1, 3, -1]}  # the last
    operators: [ARG_MAX, ARG_MIN]
    blame: reference
    outcome: disputed
    got: 0..4  # another index of the row
    cause: Along the last axis, a NaN at some positions hides the extreme that follows it.
    link: https://github.com/tensorflow/tensorflow/issues/118532

  - name: unique-takes-nan-for-any-value
    <<: *kernels
    cases: unique/float/nonfinite/*
    operators: UNIQUE
    blame: reference
    outcome: disputed
    check: [elements, shape]
    got: [0..66, "[*]"]  # an earlier index, and fewer values
    cause: >-
      The kernel looks values up by their order, in which NaN is neither less nor greater than any,
      so NaN merges with another value.

  - name: quantized-product-rounds-at-each-factor
    <<: *kernels
    cases: [reduce_prod/int8/*, reduce_prod/int8_io/*, reduce_prod/uint8_io/*,
      kernel_reduce_prod/int8_io/*]
    operators: REDUCE_PROD
    blame: reference
    outcome: disputed
    max_error: 32  # half a step of a small product, times the larger factors after it
    cause: >-
      The kernel rescales and rounds the running product after each factor, and the later factors
      magnify the error.

  - name: int16-product-drifts
    <<: *kernels
    cases: [reduce_prod/16x8/*, kernel_reduce_prod/16x8/*, graphs*/16x8/*+reduce_prod.*,
      reduction_of_one/16x8/*builtin=REDUCE_PROD, witness_reduce_prod/*.c5bc,
      witness_reduce_prod/*.f4d0, witness_reduce_prod/*.121f, witness_reduce_prod/*.e468]
    operators: REDUCE_PROD
    blame: reference
    outcome: disputed
    max_error: 204
    cause: >-
      The kernel rescales the running product after each factor with a multiplier cut to 16 bits,
      which costs up to a step for each of as many as 204 factors.

  - name: int16-product-overflows
    <<: *kernels
    cases: [reduce_prod/16x8/edges/*, kernel_reduce_prod/16x8/edges/*]
    operators: REDUCE_PROD
    blame: reference
    outcome: disputed
    got: -32768..32767
    want: [-32768, 32767]
    cause: >-
      The kernel holds the running product in 32 bits without saturating, so one far past the
      output's range wraps around. It mostly lands at the wrong end of that range.

  - name: l2-normalize-fuses-several-axes
    <<: *generator
    cases: l2norm/float/*
    params: {axis: [none, "0x1", "-1x0"]}
    operators: L2_NORMALIZATION
    blame: converter
    outcome: disputed
    got: +-0..1.000001
    same_sign: true
    cause: >-
      The converter fuses a norm over all axes, or over a list that starts with the last, into
      L2_NORMALIZATION, which normalizes along the last axis alone.
    link: https://github.com/google-ai-edge/LiteRT/issues/9212

  - name: int8-l2-normalize-fuses-several-axes
    <<: *generator
    cases: l2norm/int8_io/*
    params: {axis: [none, "0x1", "-1x0"]}
    operators: L2_NORMALIZATION
    blame: converter
    outcome: disputed
    max_error: 128  # from 0 to 1
    same_sign: true
    cause: As l2-normalize-fuses-several-axes, on int8.
    link: https://github.com/google-ai-edge/LiteRT/issues/9212

  - name: l2-normalize-drops-epsilon
    <<: *generator
    cases: l2norm/*
    params: {epsilon: "1e-06", size: small}
    operators: L2_NORMALIZATION
    blame: converter
    outcome: disputed
    got: +-0..1.000001
    same_sign: true
    cause: The fusion discards any epsilon under 1e-3, and the kernel acts as if it were 1e-12.

  - name: l2-normalize-maximum-drops-nan
    <<: *kernels
    cases: l2norm/float/nonfinite/*
    operators: MAXIMUM
    blame: reference
    outcome: disputed
    got: [+-0..4.1e+6, +-3.4028235e+38]  # an input over the root of epsilon
    want: nan
    cause: MAXIMUM of a NaN sum and epsilon gives epsilon, so the NaN's neighbours stay finite.
    link: https://github.com/tensorflow/tensorflow/issues/120293

  - name: reference-lrn-window-is-short
    <<: *kernels
    operators: LOCAL_RESPONSE_NORMALIZATION
    params: {radius: [0, 1, 2, 5]}
    blame: reference
    outcome: disputed
    got: *finite
    want: *finite
    same_sign: true
    cause: The reference kernel's window leaves out its last channel, the one at c + radius.

  - name: rfft-of-length-one
    <<: *kernels
    cases: [rfft/*, rfft2d/*]
    params: {length: [1, 4x1]}
    operators: RFFT2D
    blame: reference
    outcome: disputed
    max_absolute_error: 40  # both answers are sums of at most four inputs
    cause: >-
      The kernel accepts an innermost length of 1, but transforms as if it were at least 2, and
      returns x - xi for x.

  - name: nms-repeats-boxes-without-area
    <<: *kernels
    cases: non_max_suppression_v*
    params: {flat: true}
    operators: [NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5]
    blame: reference
    outcome: disputed
    got: 0..9  # an index, a count or a score
    cause: >-
      The kernel queues a selected box again and relies on its overlap with itself to drop it. A box
      without area has none, so it fills the rest of the output.

  - name: nms-suppresses-at-the-threshold
    <<: *kernels
    cases: non_max_suppression_v*
    params: {overlap: "0.0"}
    operators: [NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5]
    blame: reference
    outcome: disputed
    got: 0..33  # an index, a count or a score
    cause: >-
      The kernel drops a box whose overlap equals the threshold, which TensorFlow keeps, so a
      threshold of 0 drops disjoint boxes too.

  - name: soft-nms-is-given-a-threshold
    <<: *generator
    cases: non_max_suppression_v5/*
    params: {sigma: "0.5", overlap: "0.2501"}
    operators: NON_MAX_SUPPRESSION_V5
    blame: converter
    outcome: disputed
    got: 0..33  # an index, a count or a score
    cause: >-
      With a positive sigma TensorFlow ignores the overlap threshold. NON_MAX_SUPPRESSION_V5 applies
      it, and the converter passes it on unchanged.

  - name: lrn-running-sum-cancels
    <<: *optimized
    cases: local_response_norm/float/edges/*
    not_cases: ["*alpha=0.0,*", "*beta=0.0,*"]
    params: {radius: [1, 2, 5], shape: ["*x17", "*x33", "*x67"]}  # the window must slide
    operators: LOCAL_RESPONSE_NORMALIZATION
    blame: backend
    outcome: mismatch
    got: [+-0..2e+18, nan]  # an input over the bias alone, or a power of a negative sum
    same_sign: true
    cause: >-
      The optimized kernel slides its window by adding one square and subtracting another, so a
      large square wipes out the small ones that follow it.

  - name: lrn-running-sum-turns-negative
    <<: *optimized
    cases: local_response_norm/float/edges/*
    not_cases: "*alpha=0.0,*"
    params: {beta: "1.0", radius: [1, 2, 5], shape: ["*x17", "*x33", "*x67"]}
    operators: LOCAL_RESPONSE_NORMALIZATION
    blame: backend
    outcome: mismatch
    got: +-0..2e+18
    cause: >-
      As lrn-running-sum-cancels. What is left may be negative, and its power of -1 then has the
      wrong sign where another power would be NaN.

  - name: lrn-running-sum-drifts
    <<: *optimized
    cases: local_response_norm/float/random/*
    params: {radius: [0, 1, 2]}
    operators: LOCAL_RESPONSE_NORMALIZATION
    blame: backend
    outcome: mismatch
    max_error: 64
    cause: As in lrn-running-sum-cancels, a narrow window keeps the rounding errors of earlier ones.

  - name: lrn-running-sum-drifts-and-is-squared
    <<: *optimized
    cases: local_response_norm/float/random/*
    params: {radius: [0, 1, 2], beta: "2.0"}
    operators: LOCAL_RESPONSE_NORMALIZATION
    blame: backend
    outcome: mismatch
    max_error: 128
    cause: As lrn-running-sum-drifts. A power of 2 doubles that error.

  - name: hashtable-size-is-not-reshaped
    <<: *generator
    cases: static_hashtable/*
    params: {use: size, size_shape: scalar}
    operators: HASHTABLE_SIZE
    blame: converter
    outcome: disputed
    check: shape
    got: "[1]"
    want: "[]"
    cause: >-
      TensorFlow's size is a scalar, and the converter does not reshape the vector that
      HASHTABLE_SIZE gives.

  - name: fused-lstm-keeps-its-state
    <<: *generator
    cases: unidirectional_sequence_lstm/*
    operators: UNIDIRECTIONAL_SEQUENCE_LSTM
    blame: converter
    outcome: disputed
    when_invoked_again: true
    got: +-0..1  # the output of a cell that did not start at rest
    cause: >-
      The converter fuses a function without state into an operator that keeps its state in variable
      tensors, so the second invocation goes on where the first one ended.
    link: https://github.com/tensorflow/tensorflow/issues/47813

  - name: dequantized-lstm-state-is-not-written-again
    <<: *kernels
    cases: unidirectional_sequence_lstm/fp16/*
    operators: UNIDIRECTIONAL_SEQUENCE_LSTM
    blame: reference
    outcome: disputed
    when_invoked_again: true
    got: +-0..1
    cause: >-
      DEQUANTIZE of a constant runs only in the first invocation, though the LSTM has since written
      its state into the result.

  - name: hybrid-matmul-keeps-the-sums-of-its-first-weights
    <<: *kernels
    cases: kernel_batch_matmul/dynamic/*
    params: {asymmetric: true, second: runtime}
    operators: BATCH_MATMUL
    blame: reference
    outcome: disputed
    when_invoked_again: true
    max_absolute_error: 16  # the data's zero point times the change in a column's sum
    cause: >-
      For asymmetric data the kernel adds up each column of the weights once, and uses those sums
      again though the weights are fed at run time.

  - name: lstm-without-activation
    <<: *kernels
    cases: unidirectional_sequence_lstm_variants/*
    params: {activation: none}
    operators: UNIDIRECTIONAL_SEQUENCE_LSTM
    blame: reference
    outcome: disputed
    got: +-0..1e+5  # a gate times a short sum of weighted inputs, each up to 1e4
    cause: >-
      With no activation the kernel never copies the cell state into its scratch buffer, and
      multiplies the output gate by what the buffer held before.

  - name: integer-lstm-peepholes-go-by-the-projections-size
    <<: *kernels
    cases: kernel_lstm_integer_variants/*
    params: {features: peephole_projection}
    blame: reference
    outcome: disputed
    max_error: 64  # only one term of each gate is wrong
    cause: >-
      The kernel takes the number of outputs for the length of the peephole weights, and not the
      number of cells. After a projection those differ, so the weights meet the wrong cells.

  - name: integer-lstm-clips-without-the-zero-point
    <<: *kernels
    cases: kernel_lstm_integer_variants/*
    params: {features: projection_clip, zero_point: -7}
    blame: reference
    outcome: disputed
    max_error: 9  # the zero point, and what it does to the next step
    cause: >-
      The kernel clips the projection's stored integers, so both limits are off by the zero point.

  - name: integer-lstm-mirrors-the-hidden-zero-point
    <<: *kernels
    cases: kernel_lstm_integer_variants/*
    params: {features: projection, hidden_zero_point: 100}
    blame: reference
    outcome: disputed
    max_error: 64  # only the lowest values are cut off
    cause: >-
      Before a projection the kernel subtracts the zero point where it should add it. The projection
      makes up for that, but values that the tensor could hold have saturated by then.

  - name: integer-lstm-skips-the-tanh-of-a-small-cell
    <<: *kernels
    cases: kernel_lstm_integer_variants/*
    params: {cell_bits: 17}
    blame: reference
    outcome: disputed
    max_error: 160  # a gate of up to 1 in place of the tanh of a state within 1/4
    cause: >-
      The kernel has a tanh only for cell scales from 2^-15 to 2^-9. For a finer one, which the
      quantizer gives to a small state, it goes on with what its scratch buffer held.

  - name: stablehlo-sort-and-compare-have-no-kernel
    <<: *generator
    cases: [stablehlo_sort/*, stablehlo_compare/*]
    blame: reference
    outcome: reference_error
    message: Didn't find op for builtin opcode 'STABLEHLO_(SORT|COMPARE)'
    skip: true
    cause: The schema has both builtins, but LiteRT registers a kernel for neither.

  - name: attention-mixes-up-its-queries
    <<: *kernels
    cases: odml_attention_custom/*
    params: {sizes: [2x3x7x2x2x12, 1x4x17x6x2x8]}
    operators: odml.scaled_dot_product_attention
    blame: reference
    outcome: disputed
    got: +-0..6  # values of up to 1.5, by the weights of up to four queries
    cause: >-
      Where the keys have several heads, the custom kernel transposes the queries and the weights
      for a product that expects them as they were. That is right only for a single query.

  - name: optimized-8-bit-mul-wraps
    <<: *optimized
    cases: [kernel_mul/int8_io/edges/*, kernel_mul/uint8_io/edges/*]
    params: {zero_point: highest}
    operators: MUL
    blame: backend
    outcome: mismatch
    got: [-128, 0]
    want: [127, 255]
    cause: >-
      The vector loop saturates the rescaled product to 16 bits and then adds the zero point without
      saturating, so one near 32,767 steps or past it lands at the wrong end of the range.

  - name: stablehlo-maximum-drops-nan
    <<: *kernels
    cases: [stablehlo_maximum/float/nonfinite/*, stablehlo_minimum/float/nonfinite/*]
    operators: [STABLEHLO_MAXIMUM, STABLEHLO_MINIMUM]
    blame: reference
    outcome: disputed
    got: [+-0..4, +-inf]  # the other operand
    want: nan
    cause: The kernels pick by one comparison, which loses a NaN in one of the two operands.

  - name: while-overwrites-carried-tensors
    <<: *kernels
    cases: while_carry/*
    params: {last: first, dtype: float32}
    operators: WHILE
    blame: reference
    outcome: disputed
    got: *an_input
    cause: >-
      WHILE copies the body's outputs to its inputs one by one, so a tensor that the body only
      passes on to another place is overwritten before it is read.

  - name: clamped-infinities-do-not-cancel
    <<: *kernels
    cases: [variable/float/nonfinite/*, while_nested/float/nonfinite/*]
    operators: [ADD, SUB]
    blame: reference
    outcome: disputed
    got: +-3.4028235e+38
    want: nan
    cause: >-
      An earlier step's infinity was clamped (see infinity-is-clamped), so the opposite infinity
      no longer makes it NaN.

  - name: clamped-infinity-is-computed-on
    <<: *kernels
    cases:
      - batch_norm_with_global_normalization/*/nonfinite/*
      - batch_normalization/*/nonfinite/*
      - l2_loss/*/nonfinite/*
      - log1p/*/nonfinite/*
      - log_poisson_loss/*/nonfinite/*
      - normalize_moments/*/nonfinite/*
      - polyval/*/nonfinite/*
      - sigmoid_cross_entropy_with_logits/*/nonfinite/*
      - softsign/*/nonfinite/*
      - weighted_cross_entropy_with_logits/*/nonfinite/*
      - weighted_moments/*/nonfinite/*
      - xlog1py/*/nonfinite/*
    blame: reference
    outcome: disputed
    got: *finite
    want: [+-inf, nan]
    same_sign: true
    cause: >-
      ADD, SUB or MUL clamps an infinity inside a lowered function to the largest finite float, and
      the later operators make an ordinary number of it.

  - name: clamped-infinity-has-a-root
    <<: *kernels
    cases: [norm/*/nonfinite/*, normalize/*/nonfinite/*, rms_norm/*/nonfinite/*]
    blame: reference
    outcome: disputed
    got: [+-1e+12..2e+19, +-1e+30..3.4028235e+38]
    want: [+-inf, nan]
    cause: >-
      MUL, ADD or POW clamps an infinite power to the largest finite float, so the norm is finite,
      and infinity divided by it is not NaN.

  - name: clamped-norm-does-not-divide-to-zero
    <<: *kernels
    cases: [normalize/*/nonfinite/*, rms_norm/*/nonfinite/*]
    blame: reference
    outcome: disputed
    got: +-0..1e-12  # an input over the cube root of the largest float, at most
    want: 0
    cause: The norm is finite (see clamped-infinity-has-a-root), so dividing by it does not give 0.

  - name: expm1-cancels
    <<: *generator
    backend: [generator, litert-xnnpack]  # for zips whose bounds leave out the lowering
    cases: [expm1/float/*, selu/float/*]
    params: {span: whole}
    operators: EXP
    blame: converter
    outcome: [disputed, mismatch]
    want: +-0..0.3
    max_absolute_error: 2.4e-7  # one ULP of exp(x), times 1.76 in selu
    cause: The converter lowers expm1 and selu through exp(x) - 1, which cancels near zero.
    link: https://github.com/tensorflow/tensorflow/issues/120302

  - name: log1p-rounds-its-argument
    <<: *generator
    cases: log1p/float/*
    params: {span: whole}
    operators: LOG
    blame: converter
    outcome: disputed
    want: +-0..0.2
    max_absolute_error: 1.2e-7  # one ULP of 1 + x
    cause: The converter lowers log1p to log(1 + x), and the sum loses the digits of a small x.

  - name: xlog1py-rounds-its-argument
    <<: *generator
    cases: xlog1py/float/*
    params: {span: whole}
    operators: LOG
    blame: converter
    outcome: disputed
    max_error: 16777216  # at worst 1 + y is 1, and the whole result is lost
    same_sign: true
    cause: The converter lowers xlog1py to x log(1 + y), and the sum loses the digits of a small y.

  - name: log-sigmoid-overflows
    <<: *generator
    cases: [log_sigmoid/float/edges/*, log_sigmoid/float/nonfinite/*]
    operators: LOG
    blame: converter
    outcome: disputed
    got: -inf
    want: -inf..-88.72
    cause: log_sigmoid is -softplus(-x), whose lowering overflows in exp past 88.72.
    link: https://github.com/tensorflow/tensorflow/issues/120300

  - name: lgamma-loses-digits
    <<: *generator
    backend: [generator, litert-xnnpack]  # for zips whose bounds leave out the lowering
    cases: lgamma/float/*
    params: {span: whole}
    blame: converter
    outcome: [disputed, mismatch]
    want: +-0..3
    max_absolute_error: 7.7e-6  # 8 epsilons of terms as large as 8
    cause: >-
      The converter lowers lgamma to a Lanczos sum in float32, whose large terms cancel. The
      absolute error of about 2e-6 shows where the result is small.

  - name: merged-bidirectional-lstm-overruns-its-state
    <<: *kernels
    cases: bidirectional_sequence_lstm/*
    params: {merge: true, time_major: false, sizes: 2x*}
    blame: reference
    outcome: [disputed, mismatch]
    skip: true
    cause: >-
      With batch-major input the kernel steps through its output state by the merged output's
      width, so every batch but the first reads and writes past its own state.

  # The quantizer chooses bad scales.

  - name: int16-sum-keeps-its-operands-scale
    <<: *generator
    cases: "*/16x8/*"
    operators: SUM
    blame: converter
    outcome: disputed
    message: "badly scaled: the output of SUM holds"
    cause: The 16x8 quantizer gives a sum the scale of its terms, so most sums saturate.

  - name: operand-takes-the-range-of-one-reader
    <<: *generator
    cases: [dead_tensor/*, reduce_logsumexp/*, sigmoid_cross_entropy_with_logits/*, xdivy/*,
      keras_rnn/*unroll=true, graphs/*]
    blame: converter
    outcome: disputed
    message: "badly scaled: (.*, as the output of [A-Z_0-9]+ does,|an input holds .*) but its values"
    cause: >-
      Where an operator must keep its scale, as MINIMUM and SELECT must, the quantizer gives its
      operand the range of its result. The operand then saturates for its other readers too.

  - name: int16-constant-takes-the-range-of-one-reader
    <<: *generator
    cases: constant/16x8/*
    params: {extra: output}
    blame: converter
    outcome: disputed
    output: y1  # the constant
    got: -4..-3.8
    want: -4..-3.8
    cause: >-
      As operand-takes-the-range-of-one-reader. The 16x8 quantizer gives a constant the range of
      its MAXIMUM, so a constant that is an output too saturates if it reaches further below zero.

  - name: huge-constant-ruins-a-scale
    <<: *generator
    cases: [masked/*, pool_after_fill/*, keras_attention/*, graphs/*]
    not_cases: "*fill=moderate*"
    blame: converter
    outcome: disputed
    message: "badly scaled: .* has a step of .*, beside huge ones|badly scaled: the output of RSQRT has a step"
    cause: >-
      The quantizer stretches a range to hold a mask's huge value, which could as well saturate.
      The data is then left with a few steps, or with none.
    link: https://github.com/PINTO0309/onnx2tf/issues/444

  - name: int16-softmax-of-huge-steps-is-even
    <<: *kernels
    cases: [masked/16x8/*fill=billions*, masked/16x8/*fill=lowest*]
    operators: SOFTMAX
    blame: reference
    outcome: disputed
    got: 5461  # a sixth
    cause: With a step of thousands the kernel's multiplier overflows, and every class gets the same.

  - name: no-range-is-under-a-millionth
    <<: *generator
    cases: "*/*/*calibration=tiny*"
    blame: converter
    outcome: disputed
    message: 'badly scaled: .* has a step of \d(\.\d+)?e-09 '
    cause: The quantizer widens every range by 1e-6, so smaller values lose their steps.

  - name: weights-make-room-for-an-int64-bias
    <<: *generator
    cases: "*/16x8/*calibration=tiny*"
    blame: converter
    outcome: disputed
    message: "badly scaled: the weights of .* to fit its bias into 31 bits"
    cause: >-
      The 16x8 quantizer makes the weights' steps coarser until the bias would fit an int32, though
      it stores an int64. With small inputs, the weights are left with a few steps.

  - name: joined-tensors-take-the-first-range
    <<: *generator
    cases: aware_join/*
    params: {join: [concat, stack, maximum, select], ranges: inside, last: false}
    blame: converter
    outcome: disputed
    got: 0..1.01
    cause: >-
      Two fake-quantized tensors that must share a scale get that of the first, though the second
      does not fit it.
    link: https://github.com/tensorflow/model-optimization/issues/1053

  - name: range-after-a-reshape-is-dropped
    <<: *generator
    cases: aware_move/dynamic/*
    params: {move: reshape, ranges: around}
    blame: converter
    outcome: disputed
    want: 0..1.01  # the second range's ends
    max_absolute_error: 6.1
    cause: A fake quantization of a reshaped quantized tensor is dropped, and with it its clamp.

  - name: range-after-a-reshape-is-dropped-in-steps
    <<: *generator
    cases: aware_move/int8_io/*
    params: {move: reshape, ranges: around}
    blame: converter
    outcome: disputed
    want: [0, 21]  # the second range's ends, in the first one's steps
    max_absolute_error: 128
    cause: As range-after-a-reshape-is-dropped, where the output is an integer.

  - name: int16-shared-bias-keeps-its-first-scale
    <<: *generator
    cases: keras_rnn/16x8/*unroll=true
    operators: FULLY_CONNECTED
    blame: converter
    outcome: disputed
    max_error: 8192  # the steps' scales differ by up to a third, and so does the bias
    cause: >-
      The steps of an unrolled cell share one bias, and the 16x8 quantizer stores it for the first
      step's scale. The others read it with theirs.

  # Crashes and hangs.

  - name: calibrating-a-loop-crashes
    <<: *generator
    cases: [loop_in_every_mode/*int8*loop=fixed, loop_in_every_mode/*int8*loop=counted,
      loop_in_every_mode/16x8/*loop=fixed, loop_in_every_mode/16x8/*loop=counted,
      keras_rnn/int8_io/random/cell=GRU, keras_rnn/16x8/random/cell=GRU]
    blame: converter
    outcome: crash
    signal: SIGSEGV
    cause: The calibrator crashes on a model with a WHILE.
    link: https://github.com/tensorflow/tensorflow/issues/87468

  - name: quantized-add-aborts-when-operands-cancel
    <<: *generator
    params: {calibration: correlated}
    cases: add/*
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: >-
      When the output's range is tiny beside the inputs', the output multiplier reaches 1 and the
      kernel aborts instead of refusing the model.
    link: https://github.com/tensorflow/tensorflow/issues/60815

  - name: shifting-int16-add-does-not-broadcast
    <<: *generator
    cases: kernel_add/16x8/*
    params: {powers: true, shapes: 1x3x4x17_17}
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: >-
      With pot_scale_int16 and scales that are powers of two, ADD takes a kernel that aborts on
      operands of different shapes. SUB broadcasts them.

  - name: int16-zeros-get-scale-zero
    <<: *generator
    cases: [add/16x8/*, sub/16x8/*]
    params: {second: zeros}
    blame: converter
    outcome: crash
    signal: SIGABRT
    cause: The 16x8 quantizer gives a constant of zeros the scale 0, on which the kernels abort.

  - name: long-quantized-softmax-aborts
    <<: *generator
    cases: [large_softmax/int8_io/*, large_softmax/uint8_io/*]
    params: {shape: 1x32003}
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: Once a row's exponentials sum to 512, the reference kernel shifts by 32 bits and aborts.

  - name: plain-uint8-equal-aborts
    <<: *generator
    cases: equal/float/*
    params: {dtype: uint8}
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: The kernel takes every uint8 tensor as quantized, and aborts on the scale 0 of a plain one.

  - name: bit-and-logic-broadcast-aborts-at-rank-9
    <<: *generator
    cases: [bitwise_xor/*, right_shift/*, logical_and/*, logical_or/*, logical_xor/*]
    params: {shapes: 2x1x2x1x1x2x1x1x3_*}
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: >-
      The converter does not check the rank for these ops as it does for arithmetic, and their
      kernels abort when they must broadcast nine dimensions.

  - name: reverse-sequence-crashes-on-empty-batch
    <<: *generator
    cases: reverse_sequence/*
    params: {shape: "0x5"}
    blame: reference
    outcome: crash
    signal: SIGSEGV
    cause: The kernel crashes when the batch, and so the list of lengths, is empty.

  - name: reverse-crashes-without-axes
    <<: *generator
    cases: reverse_v2/*
    params: {axes: scalar}
    blame: reference
    outcome: crash
    signal: SIGSEGV
    cause: >-
      The kernel reads the last of an empty list of axes, for which TensorFlow returns the input.

  - name: optimized-depthwise-needs-a-bias
    <<: *optimized
    cases: kernel_depthwise_conv_2d/*
    not_cases: "*/16x8/*"
    params: {bias: absent}
    blame: backend
    outcome: crash
    signal: SIGSEGV
    cause: The operator may lack its bias, and the optimized kernels read one all the same.

  - name: if-crashes-after-an-empty-output
    <<: *kernels
    cases: cond/*
    params: {branches: resize, pred: "false", shape: "0x3"}
    skip: true
    blame: reference
    outcome: [crash, timeout]
    signal: SIGSEGV
    cause: >-
      IF crashes or hangs when its inputs grow after an invocation in which they were empty, if the branch
      computes its output and the other branch's has another shape.

  - name: stablehlo-gather-of-scalar-indices
    <<: *kernels
    cases: stablehlo_gather/float/random/dtype=float32,pattern=implicit
    skip: true
    blame: reference
    outcome: [crash, timeout, disputed, mismatch]
    signal: [SIGSEGV, SIGBUS, SIGABRT]
    cause: >-
      When index_vector_dim equals the rank of the indices, as it may, the kernel reads and writes
      one place past their shape (kernels/tensor_slice_util.cc). It crashes, hangs or returns.

  # The converter fails.

  - name: atan2-does-not-broadcast
    <<: *generator
    cases: [atan2/*/shapes=3x17_17, atan2/*/shapes=3x1_2x1x17]
    blame: converter
    outcome: converter_error
    message: requires the same type for all operands|unresolved materialization
    cause: The converter emits ATAN2 for operands of different shapes, and then rejects it.

  - name: prelu-fusion-past-rank-4
    <<: *generator
    cases: prelu/*
    params: {shapes: 2x2x1x3x5_2x1x1x5, slopes: constant}
    blame: converter
    outcome: converter_error
    message: broadcastable shapes within the rank 4
    cause: The converter fuses PRELU at any rank, and then rejects it past rank 4.

  - name: unsigned-zeros-like-is-rejected
    <<: *generator
    cases: zeros_like/*
    params: {dtype: uint32}
    blame: converter
    outcome: converter_error
    message: integer return type must be signless
    cause: The converter lowers the op to a fill with an unsigned constant that it cannot hold.

  - name: per-tensor-depthwise-fails-in-16x8
    <<: *generator
    cases: depthwiseconv/16x8/*
    params: {filter: per_tensor}
    blame: converter
    outcome: converter_error
    message: Quantized dimension for tensor property and quantization parameters do not match
    cause: The 16x8 quantizer expects the filter's channel axis even when per-channel scales are off.

  - name: depthwise-has-no-hybrid-int4
    <<: *generator
    cases: [depthwiseconv/dynamic/*, depthwiseconv/int8_io/*]
    params: {filter: int4_per_tensor}
    blame: converter
    outcome: [reference_error, converter_error]
    message: Type FLOAT32 with filter type INT4 not currently supported
    cause: >-
      The converter pairs float data with an int4 filter, also to calibrate, and the kernel has no
      such variant.

  - name: per-channel-int4-matmul-is-rejected
    <<: *generator
    cases: [fully_connected/*, fully_connected_4bit_hybrid/*]
    params: {filter: int4}
    blame: converter
    outcome: converter_error
    message: "'tfl.transpose' op has mismatched quantized axes"
    cause: >-
      The converter transposes fake-quantized weights without moving their quantized axis, and then
      rejects its own rewrite.

  - name: one-element-addend-is-folded-into-matmul
    <<: *generator
    cases: [fuse_binary_before/float/*, fuse_single_values/float/*]
    params: {op: add, operand: "1"}
    blame: converter
    outcome: converter_error
    message: "'tfl.fully_connected' op expect 'input' num_elements % \\d+ == 0"
    cause: >-
      The converter folds (x + c) @ w into a bias c @ w without broadcasting c, and then rejects its
      own rewrite.
    link: https://github.com/tensorflow/tensorflow/issues/61150

  - name: int16-padv2-keeps-a-float-fill
    <<: *generator
    cases: [padv2/16x8/*, shared_fill/16x8/*limit=2.0, graphs/16x8/*+pad_with_ones.*,
      pool_after_fill/16x8/*by=pad*]
    blame: converter
    outcome: [converter_error, reference_error]
    message: constant_values->type \(INT16 != FLOAT32\)|Unsupported input type INT16 for input tensor \d of type FLOAT32
    cause: >-
      The 16x8 quantizer leaves PADV2's fill value in float32. The kernel refuses a constant one,
      and the converter cannot give a runtime one an int16 input.

  - name: slice-rewrite-does-not-clamp
    <<: *generator
    cases: strided_slice/*
    params: {shape: [nonex35, "0x9"], end: 9x34, strides: 1x1}
    blame: converter
    outcome: [converter_error, reference_error]
    message: Invalid begin and size
    cause: >-
      The converter turns a strided slice with unit strides into SLICE, which, unlike it, refuses
      an end past the size of a dynamic axis.

  - name: int16-band-part-is-not-calibrated
    <<: *generator
    cases: matrix_band_part/16x8/*
    blame: converter
    outcome: converter_error
    message: Max and min for dynamic tensors should be recorded during calibration
    cause: The 16x8 quantizer finds no range for a tensor that the band's lowering adds, and gives up.

  - name: block-must-cover-all-inner-axes
    <<: *generator
    cases: [space_to_batch_nd/*, batch_to_space_nd/*]
    params: {layout: 2x4x3x2_2_1x1}
    blame: converter
    outcome: [converter_error, reference_error]
    message: block_shape->dims->data\[0\] != spatial_dims_num
    cause: >-
      The converter accepts a block with fewer axes than lie between batch and depth, and the
      kernel refuses it.

  - name: tensor-list-concat-of-unknown-length
    <<: *generator
    cases: tensor_list_concat/*
    params: {length: none}
    blame: converter
    outcome: converter_error
    message: requires the first dimension of input tensor
    cause: The converter unpacks the list to concatenate it, so it needs a static length.

  - name: stablehlo-maximum-of-small-integers
    <<: *generator
    cases: stablehlo_composite/*
    params: {body: maximum, dtype: [int8, int16, uint8]}
    blame: converter
    outcome: converter_error
    message: failed to legalize operation 'tfl\.maximum'
    cause: The converter rewrites StableHLO's maximum as its own op, which rejects these types.

  - name: nchw-bias-add-assumes-rank-4
    <<: *generator
    cases: bias_add/*
    params: {layout: NCHW}
    blame: converter
    outcome: converter_error
    message: "'tf.Transpose' op"
    cause: The converter changes the layout with a transpose of rank 4, whatever the input's rank.

  - name: tensordot-becomes-a-rank-6-matmul
    <<: *generator
    cases: tensordot/*
    params: {contraction: high_rank, second: runtime}
    blame: converter
    outcome: converter_error
    message: must have rank between \[2, 5\]
    cause: >-
      The converter folds the reshapes around a rank-2 product into BATCH_MATMUL, and then rejects
      the rank of its own rewrite.

  - name: converter-rejects-its-16-bit-concatenation
    <<: *generator
    cases: [aware_activations_joined/*bits=16*, "aware_join/*bits=16,join=concat*"]
    blame: converter
    outcome: converter_error
    message: "'tfl.concatenation' op operand #0 cannot be .*quant.uniform<i16"
    cause: The converter gives a concatenation int16 operands, and its own verifier rejects those.
    link: https://github.com/tensorflow/tensorflow/issues/62014

  - name: aware-weights-keep-their-zero-point
    <<: *generator
    cases: aware_layers/*weights=lopsided
    blame: converter
    outcome: converter_error
    message: have a zero point other than 0|zero_point->data\[i\] != 0
    cause: >-
      Weights that are fake-quantized to an uneven range get a zero point, which the quantization
      spec forbids.
    link: https://github.com/tensorflow/tensorflow/issues/51853

  - name: int16-branch-that-never-ran
    <<: *generator
    cases: [branch_in_every_mode/16x8/*taken=first, branch_in_every_mode/16x8/*taken=second]
    blame: converter
    outcome: converter_error
    message: Max and min for dynamic tensors should be recorded during calibration
    cause: The 16x8 quantizer gives up on a branch that calibration never took.

  - name: int16-variable-gets-two-scales
    <<: *generator
    cases: [state_in_every_mode/16x8/*, keras_rnn/16x8/*state=kept*]
    blame: converter
    outcome: converter_error
    message: a variable has two scales
    cause: The 16x8 quantizer writes a variable with one scale, and reads it with another.

  # The converter emits what the kernel refuses.

  - name: float-floor-div-refuses-zero
    <<: *generator
    cases: floor_div/float/*
    params: {second: zeros, dtype: float32}
    blame: reference
    outcome: reference_error
    message: Division by 0
    cause: The kernel refuses a zero divisor for floats too, where the answer is infinity.

  - name: float16-converts-without-a-kernel
    <<: *generator
    operators: [DIV, EXP, SUB]
    params: {dtype: float16}
    blame: converter
    outcome: reference_error
    message: got 10|[Tt]ype 10 is (currently )?not supported
    cause: The converter emits DIV, EXP and SUB on float16, which no version of them has.

  - name: int16-squared-difference-has-no-kernel
    <<: *generator
    cases: [squared_difference/16x8/*, reduce_variance/16x8/*, graphs/16x8/*+squared_difference.*]
    blame: converter
    outcome: reference_error
    message: SquaredDifference only supports
    cause: The 16x8 quantizer emits int16 SQUARED_DIFFERENCE, whose kernel refuses it at invoke.

  - name: fake-quant-of-16-bits-cannot-run
    <<: *generator
    cases: [quantize/*, aware_*]
    params: {bits: 16}
    blame: converter
    outcome: [converter_error, reference_error]
    message: output->type == kTfLiteUInt8|params\.zero_point != 0
    cause: >-
      The converter gives a 16-bit fake_quant the type uint16, which QUANTIZE refuses, or int16
      with a zero point, which every other kernel refuses.

  - name: depthwise-refuses-int32-bias-in-16x8
    <<: *generator
    cases: depthwiseconv/16x8/*
    params: {filter: int32_bias}
    blame: converter
    outcome: reference_error
    message: bias->type != kTfLiteInt64
    cause: >-
      The converter gives the int32 bias that was asked for, though with int16 data this operator
      takes only int64.

  - name: hybrid-grouped-conv-needs-channel-scales
    <<: *generator
    cases: grouped_conv/dynamic/*
    params: {filter: per_tensor}
    blame: reference
    outcome: reference_error
    message: scale->size != filter->dims->data\[0\]
    cause: The converter gives the filter one scale, and the grouped kernel demands one for each channel.

  - name: float16-matmul-has-no-kernel
    <<: *generator
    cases: [fully_connected/float/*, batchmatmul/float/*]
    params: {dtype: float16}
    blame: converter
    outcome: reference_error
    message: FLOAT16 != FLOAT32|lhs_data->type == kTfLiteFloat32
    cause: The converter emits FULLY_CONNECTED and BATCH_MATMUL on float16, which neither kernel takes.

  - name: transpose-conv-refuses-int4
    <<: *generator
    cases: transpose_conv/int8_io/*
    params: {filter: int4_per_tensor}
    blame: converter
    outcome: reference_error
    message: weights->type != kTfLiteInt8
    cause: >-
      The converter pairs int8 data with an int4 filter, which no version of TRANSPOSE_CONV has.

  - name: sparse-depthwise-gets-int32-bias-in-16x8
    <<: *generator
    cases: sparse_weights/16x8/*
    params: {layer: depthwise}
    blame: converter
    outcome: reference_error
    message: bias->type != kTfLiteInt64
    cause: With sparsity on, the converter leaves an int32 bias, and this kernel takes only int64.

  - name: unpack-refuses-empty-input
    <<: *kernels
    cases: unpack/*
    params: {shape: 0x*}
    blame: reference
    outcome: [reference_error, error]
    message: NumElements\(input\) > 0 was not true
    cause: The kernel demands at least one element, even when the unpacked axis is not the empty one.

  - name: int16-scatter-nd-has-no-kernel
    <<: *generator
    cases: scatter_nd/16x8/*
    blame: converter
    outcome: reference_error
    message: Updates of type 'INT16' are not supported
    cause: The 16x8 quantizer emits an int16 SCATTER_ND, which the kernel refuses.

  - name: int8-reverse-sequence-has-no-kernel
    <<: *generator
    cases: reverse_sequence/int8_io/*
    blame: converter
    outcome: reference_error
    message: Type 'INT8' is not supported by reverse_sequence
    cause: The quantizer emits an int8 REVERSE_SEQUENCE, which the kernel refuses.

  - name: reverse-is-given-separate-axes
    <<: *generator
    cases: reverse_v2/*
    params: {axes: "0x2"}
    blame: converter
    outcome: reference_error
    message: Non-contiguous `axes` not supported
    cause: The converter emits one REVERSE_V2 for axes that are not neighbours, which is illegal.

  - name: string-slice-keeps-its-first-shape
    <<: *generator
    cases: slice/float/*
    params: {dtype: string, kind: constant, box: [nonex7_*, 0x7_*]}
    blame: reference
    outcome: reference_error
    message: output_shape_vector\[idx\] != SizeOfDimension
    cause: >-
      When the input of a string slice with constant bounds is resized, the kernel checks the
      output's old shape instead of resizing it.

  - name: float16-reduction-has-no-kernel
    <<: *generator
    params: {dtype: float16}
    operators: [MEAN, SUM, REDUCE_MAX, REDUCE_MIN]
    blame: converter
    outcome: reference_error
    message: \((MEAN|SUM|REDUCE_MAX|REDUCE_MIN)\) failed to prepare
    cause: The converter emits float16 reductions, and the kernels fail on them without a reason.

  - name: rfft-is-given-any-length
    <<: *generator
    cases: ["rfft/*/length=none,shape=3x12", "rfft2d/*/length=none,shape=4x6"]
    blame: converter
    outcome: reference_error
    message: IsPowerOfTwo
    cause: The converter emits RFFT2D for any length, though only powers of two are legal.

  - name: segment-sum-is-given-ids-with-gaps
    <<: *generator
    cases: segment_sum/*
    params: {ids: [gap, late]}
    blame: converter
    outcome: reference_error
    message: delta == 0 \|\| delta == 1|current_segment_id != 0
    cause: >-
      The converter emits SEGMENT_SUM for any ids, though it may not skip a segment as TensorFlow's
      may.

  - name: stablehlo-kernel-lacks-bfloat16
    <<: *generator
    cases: [stablehlo_*, kernel_stablehlo_*]
    params: {dtype: bfloat16}
    blame: reference
    outcome: reference_error
    message: "Data Type: BFLOAT16\\) currently not supported"
    cause: The converter writes StableHLO ops of any type, and these kernels have no bfloat16.

  - name: stablehlo-shift-left-lacks-types
    <<: *generator
    cases: [stablehlo_shift_left/*, kernel_stablehlo_shift_left/*]
    params: {dtype: [int64, "uint*"]}
    blame: reference
    outcome: reference_error
    message: "Type: U?INT\\d+\\) currently not supported"
    cause: The converter writes StableHLO ops of any type, and this kernel has only int8, 16 and 32.

  - name: stablehlo-scatter-with-a-tflite-body
    <<: *generator
    cases: stablehlo_scatter/*
    params: {route: default, body: add}
    blame: reference
    outcome: reference_error
    message: Only update, Add, Multiply
    cause: By default the converter rewrites the body with TFLite's ADD, which the kernel refuses.

  - name: stablehlo-reduce-window-lacks-types
    <<: *generator
    cases: stablehlo_reduce_window/*
    params: {dtype: [float16, bfloat16, uint16, uint32, uint64]}
    blame: converter
    outcome: reference_error
    message: unsupported kernel data type
    cause: The converter writes StableHLO ops of any type, and this kernel lacks these.

  - name: while-loses-strings-that-it-passes-on
    <<: *generator
    cases: while_carry/*
    params: {dtype: string, iterations: ["1", "2", "4"]}
    blame: reference
    outcome: reference_error
    message: Invalid tensor size
    cause: After a body has passed a string tensor on unchanged, an output of WHILE holds no data.

  - name: lgamma-of-a-dynamic-shape
    <<: *generator
    cases: [lgamma/*, lbeta/*]
    params: {shape: ["nonex*", "0x*"]}
    blame: converter
    outcome: reference_error
    message: and \[0,\d+\], are not broadcastable
    cause: The lowering gives a constant the input's shape, and its unknown dimension becomes 0.

  - name: int8-divide-no-nan-refuses-zero
    <<: *generator
    cases: divide_no_nan/int8_io/*
    blame: converter
    outcome: reference_error
    message: data\[i\] != zero_point
    cause: >-
      The lowering divides before it selects, though a quantized DIV may not have a zero divisor.

  # The schema has what the kernel refuses.

  - name: float8-kernels-are-left-out
    <<: *kernels
    cases: [kernel_*dtype=float8_*, kernel_cast/*to=float8_*]
    not_cases: [kernel_bitcast/*, kernel_broadcast_to/*, kernel_fill/*]  # these only copy bytes
    skip: true
    blame: reference
    outcome: [reference_error, error]
    message: FLOAT8_E\w+'? (is|are) .*(un|not )supported|is_supported_type was not true
    cause: >-
      LiteRT's wheel registers the versions that added float8, but their kernels are compiled only
      with TFLITE_ENABLE_EXTRA_REFERENCE_KERNELS.

  - name: float16-runs-only-on-xnnpack
    <<: *kernels
    backend: [generator, litert-reference, litert-builtin, tflite-runtime]
    cases: [kernel_abs/*, kernel_average_pool_2d/*, kernel_batch_matmul/*, kernel_ceil/*,
      kernel_conv_2d/*, kernel_depth_to_space/*, kernel_depthwise_conv_2d/*, kernel_elu/*,
      kernel_fully_connected/*, kernel_hard_swish/*, kernel_leaky_relu/*, kernel_log/*,
      kernel_mean/*, kernel_prelu/*, kernel_reduce_max/*, kernel_reduce_min/*, kernel_relu/*,
      kernel_relu6/*, kernel_relu_n1_to_1/*, kernel_rsqrt/*, kernel_split/*, kernel_sqrt/*,
      kernel_square/*, kernel_squared_difference/*, kernel_sum/*]
    params: {dtype: float16}
    skip: true
    blame: reference
    outcome: [reference_error, error]
    message: (?i)float16|not supported|was not true
    cause: XNNPACK runs these builtins in float16, and LiteRT's own kernels refuse them.

  - name: empty-dense-layer-drops-its-bias
    <<: *kernels
    cases: kernel_fully_connected_empty/*biased=true*
    blame: reference
    outcome: disputed
    got: 0
    cause: For rows of depth 0 the kernel writes zeros, and adds no bias.

  # Direct sets that write an illegal model, which the kernels rightly refuse.

  - name: narrow-fake-quant-is-illegal
    <<: *generator
    cases: fake_quant/*
    params: {narrow: true}
    blame: model
    outcome: reference_error
    message: narrow_range FakeQuant is not currently supported
    cause: A narrow range is only for weights, which a converter quantizes itself.

  - name: concatenation-with-an-activation-is-illegal
    <<: *generator
    cases: kernel_concatenation/*activation=*
    blame: model
    outcome: reference_error
    message: params->activation != kTfLiteActNone
    cause: The options of CONCATENATION have a fused activation, but only NONE is legal.

  # Bugs between operators, most of them found by random graphs.

  - name: transpose-swaps-the-operands
    <<: *generator
    cases: ["after_transpose/float/*function=reciprocal,*",
      "after_transpose/float/*function=subtracted,*", "after_transpose/float/*function=divisor,*",
      graphs/*/*+transpose.*+reciprocal.*, graphs/*/*+transpose.*+sub.*-*.t*,
      graphs/*/*+transpose.*+div.*-*.t*]
    blame: converter
    outcome: disputed
    got: +-0..100
    cause: >-
      The converter moves a transpose behind an operation with a constant, and puts the constant
      second. So c - transpose(x) becomes x - c, and a reciprocal is dropped.

  - name: product-with-ones-becomes-the-wrong-sum
    <<: *generator
    cases: [product_with_ones/float/*batch=1*, product_with_ones/float/*batch=2*,
      graphs/*/*+matmul.one-*]
    blame: converter
    outcome: disputed
    check: shape
    got: "[*]"
    cause: >-
      The converter turns a product with a row of ones into a sum, and ignores their batch axes and
      that the other operand is transposed.

  - name: int16-fill-takes-another-readers-scale
    <<: *generator
    cases: [shared_fill/16x8/*limit=1.0, graphs/16x8/*+pad_with_ones.*]
    blame: converter
    outcome: reference_error
    message: params\.scale != op_context\.constant_values->params\.scale
    cause: >-
      The 16x8 quantizer gives PADV2's fill the scale that another reader of the same constant needs.

  - name: l2-normalize-of-all-axes-is-fused
    <<: *generator
    cases: ["after_transpose/float/*function=l2_normalize_all,*", graphs/*/*+l2_normalize_all.*]
    operators: L2_NORMALIZATION
    blame: converter
    outcome: disputed
    got: +-0..1.000001
    same_sign: true
    cause: >-
      As l2-normalize-fuses-several-axes, also where a transpose has made the last axis short.
    link: https://github.com/tensorflow/tensorflow/issues/61968

  - name: sum-of-a-broadcast-takes-the-wrong-axis
    <<: *generator
    cases: ["reduced_broadcast/float/*axis=0,*reduce=sum", graphs/*/*+broadcast_to.*+reduce_sum.*]
    blame: converter
    outcome: disputed
    got: +-0..100
    cause: >-
      The converter moves a sum in front of a broadcast that added an axis, and keeps the number of
      the axis, so it adds up other elements.

  - name: sum-of-a-broadcast-does-not-fit
    <<: *generator
    cases: ["reduced_broadcast/float/*axis=1,*reduce=sum", graphs/*/*+broadcast_to.*+reduce_sum.*]
    blame: converter
    outcome: [converter_error, reference_error]
    message: Output shape must be broadcastable from input shape
    cause: >-
      As sum-of-a-broadcast-takes-the-wrong-axis, but the broadcast that is left does not fit.

  - name: product-with-zeros-loses-a-dynamic-size
    <<: *generator
    cases: ["dynamic_product/float/*factor=0.0,*", graphs/*/*none*+mul.*zero-*]
    blame: converter
    outcome: disputed
    check: shape
    got: ["[0*", "* 0*"]
    cause: >-
      The converter folds x * 0 to a constant, in which each dynamic size is 0.

  - name: folded-constant-loses-its-rank
    <<: *generator
    cases: ["raised_constant_before/float/*layer=dense,*",
      "raised_constant_after/float/*layer=depthwise,*rank=5", graphs/*/*-raised*+dense.*,
      graphs/*/*-raised*+tensordot.*, graphs/*/*+tensordot.*-raised*,
      graphs/*/*+depthwise.*-raised*]
    blame: converter
    outcome: disputed
    check: shape
    got: "[*]"
    cause: >-
      The converter folds an operation with a constant into the layer beside it, though the constant
      raised the rank of the result.
    link: https://github.com/tensorflow/tensorflow/issues/57697

  - name: folded-constant-leaves-the-wrong-rank
    <<: *generator
    cases: [raised_constant_before/float/*shape=1x2x3, raised_constant_after/float/*rank=5,
      graphs/*/*-raised*+conv.*, graphs/*/*-raised*+depthwise.*,
      graphs/*/*-raised*+transpose_conv.*, graphs/*/*+conv.*-raised*,
      graphs/*/*+depthwise.*-raised*, graphs/*/*+transpose_conv.*-raised*]
    blame: converter
    outcome: [converter_error, reference_error]
    message: Invalid ranks|NumDimensions\(input\) != 4|op inferred type|expect output type has rank = 4
    cause: >-
      As folded-constant-loses-its-rank, but the convolution is left with an operand or a result
      that is not of rank 4.
    link: https://github.com/tensorflow/tensorflow/issues/57697

  - name: one-element-becomes-a-transposed-bias
    <<: *generator
    cases: ["raised_constant_after/float/*layer=transpose_conv,*rank=4",
      graphs/*/*+transpose_conv.*]
    blame: converter
    outcome: [converter_error, reference_error]
    message: NumElements\(bias\) != SizeOfDimension\(weights, 0\)
    cause: >-
      The converter makes a constant of one element the bias of TRANSPOSE_CONV, without repeating it
      for each channel.

  - name: power-of-one-loses-its-broadcast
    <<: *generator
    cases: ["rewritten_splat/float/*after=dense,*form=pow", graphs/*/*+pow.*one-*]
    blame: converter
    outcome: disputed
    check: shape
    got: "[*]"
    cause: >-
      After a layer the converter drops pow(x, ones), even where the ones are larger than x.

  - name: wider-addend-is-moved-into-a-reshape
    <<: *generator
    cases: ["rewritten_splat/float/*after=dense,constant=2x3,form=add",
      graphs/*/*+tensordot.*-wider*, graphs/*/*+dense.*+add.*]
    blame: converter
    outcome: converter_error
    message: "'tfl.reshape' op requires 'output' number of elements"
    cause: >-
      The converter moves an addition in front of the reshape after a layer, though the constant
      widens the result, and then rejects its own rewrite.

  - name: leaky-relu-fusion-ignores-a-broadcast
    <<: *generator
    cases: ["rewritten_splat/float/*constant=1x1,form=leaky_relu", graphs/*/*+mul.*+maximum.*]
    blame: converter
    outcome: converter_error
    message: "'tfl.leaky_relu' op requires the same shape"
    cause: >-
      The converter fuses maximum(c * x, x) to LEAKY_RELU though c raises the rank, and then rejects
      it.

  - name: squeeze-is-folded-into-a-transpose
    <<: *generator
    cases: [squeezed_softmax/float/*, graphs/*/*softmax.*+squeeze.*,
      graphs/*/*+transpose.*+squeeze.*]
    blame: converter
    outcome: converter_error
    message: "'tfl.transpose' op (expect output type|perm tensor elements size)"
    cause: >-
      The converter gives a transpose, as after a softmax, the shape of the squeeze that follows it,
      and then rejects it.

  - name: one-hot-product-becomes-a-lookup
    <<: *generator
    cases: [one_hot_product/float/*, graphs/*/*+one_hot.*]
    blame: converter
    outcome: [converter_error, reference_error]
    message: "Embedding Lookup: index out of bounds"
    cause: >-
      The converter turns one_hot(i) @ w into EMBEDDING_LOOKUP, which refuses the indices for which
      one_hot gives zeros.

  - name: int8-reverse-ignores-scales
    <<: *generator
    cases: [move_after_fixed_scale/int8_io/*move=reverse, graphs/*int8*/*+reverse.*]
    blame: converter
    outcome: converter_error
    message: REVERSE_V2 must keep its data's scale
    cause: >-
      The quantizer gives the operand and the output of REVERSE_V2 different scales, though the
      builtin only copies integers.

  - name: clip-narrows-a-shared-tensor
    <<: *generator
    cases: clip_beside_a_reader/int8/*limit=2.0
    operators: RELU6
    blame: converter
    outcome: disputed
    got: 1.9..2.1
    cause: >-
      The quantizer gives a clip's range to its operand, though another operator reads that too, and
      saturates a constant to fit it.

  - name: dead-int16-tensor-gets-a-subnormal-scale
    <<: *generator
    cases: "*/16x8/*"
    blame: converter
    outcome: converter_error
    message: has the subnormal scale
    cause: >-
      For a tensor that was all zeros in calibration, the 16x8 quantizer divides the smallest normal
      float by 32,767. Kernels overflow on such a scale, or flush it to zero.

  - name: softmax-of-a-dead-tensor-aborts
    <<: *generator
    cases: [dead_tensor/int8/*softmax, graphs*/*int8*/*softmax.*]
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: >-
      For a tiny input scale the int8 SOFTMAX and LOG_SOFTMAX abort where they should report an
      error. So does SOFTMAX of a long row, see long-quantized-softmax-aborts.

  - name: int16-constant-operand-aborts-the-quantizer
    <<: *generator
    cases: ["shared_scale_constant/16x8/*shape=1x1x2x2x3", graphs/16x8/*+maximum.*,
      graphs/16x8/*+minimum.*, graphs/16x8/*+concat.*]
    blame: converter
    outcome: crash
    signal: SIGABRT
    cause: >-
      The 16x8 quantizer aborts on a constant of more than four axes that must share the scale of
      its operator's data.

  - name: int16-port-without-an-operator
    <<: *generator
    cases: [idle_port/16x8/*, graphs/16x8/*]
    blame: converter
    outcome: converter_error
    message: Unsupported (in|out)put type INT16 for (in|out)put tensor .* of type FLOAT32
    cause: >-
      The 16x8 quantizer leaves a constant output or an unused input in float32, and the converter
      then fails to give it the type of the ports.

  - name: write-in-place-spoils-a-shared-view
    <<: *kernels
    cases: [shared_view/float/*shifted=true*, torch_nn_group_norm/*sample=2]
    blame: reference
    outcome: disputed
    got: +-0..40
    cause: >-
      The memory planner lets an operator write over a reshaped view, though the tensor behind it is
      read later. It needs a tensor that already shares its operand's memory.

  - name: softmax-in-place-spoils-a-shared-view
    <<: *kernels
    cases: [graphs*/float/*+squeeze.*+expand_dims.*+softmax.*,
      graphs*/float/*+reshape.*+expand_dims.*+softmax.*]
    operators: SOFTMAX
    blame: reference
    outcome: disputed
    got: 0..1  # a probability, where the softmax's operand should be
    cause: As write-in-place-spoils-a-shared-view, where SOFTMAX writes over a view of a view.

  - name: long-int16-sums-overflow
    <<: *kernels
    cases: long_int16_sum/16x8/*side=300
    operators: [AVERAGE_POOL_2D, MEAN, SUM]
    blame: reference
    outcome: disputed
    got: -19100..-19000
    cause: >-
      AVERAGE_POOL_2D, MEAN and SUM add int16 values in 32 bits, which overflow past 2^16 large
      terms.
    link: https://github.com/tensorflow/tensorflow/issues/23598

  - name: optimized-product-of-one-is-copied
    <<: *optimized
    cases: [reduction_of_one/*builtin=REDUCE_PROD, graphs*/*+reduce_prod.*,
      witness_reduce_prod/*.e509, witness_reduce_prod/*.fe6b, witness_reduce_prod/*.37f2,
      witness_reduce_prod/*.27a0, witness_reduce_prod/*.bdcf, witness_reduce_prod/*.f2c6,
      witness_reduce_prod/*.bac6, witness_reduce_prod/*.e468, witness_reduce_prod/*.e937,
      witness_reduce_prod/*.2f10]
    operators: REDUCE_PROD
    blame: backend
    outcome: mismatch
    max_error: 32768
    cause: >-
      Over an axis of one element, or over no axis, the optimized quantized kernel copies the
      integers, and ignores the output's scale.

  - name: xnnpack-keeps-a-quantized-scalar
    <<: *xnnpack
    cases: [raised_scalar/int8/*, graphs*/*int8*/*.scalar.*]
    blame: backend
    outcome: mismatch
    check: shape
    got: "[]"
    cause: >-
      Where a quantized constant of one element raises a scalar's rank, XNNPACK's later operators
      still give a scalar.

  - name: xnnpack-loses-a-raised-rank-and-fails
    <<: *xnnpack
    cases: graphs*/*int8*/*-raised*
    operators: TRANSPOSE
    blame: backend
    outcome: error
    message: failed to reshape runtime
    cause: >-
      As xnnpack-keeps-a-quantized-scalar. XNNPACK fuses quantized arithmetic with constants of one
      element into a table, whose output has its input's rank, and a later TRANSPOSE does not fit.

  - name: xnnpack-claims-a-multiplier-of-256
    <<: *xnnpack
    cases: [graphs*/*int8*/*+log_softmax.*+dense.*, graphs*/*int8*/*+log_softmax.*+tensordot.*,
      graphs*/*int8*/*+tensordot.*+relu*]
    operators: FULLY_CONNECTED
    blame: backend
    outcome: error
    message: failed to create XNNPACK runtime
    cause: >-
      XNNPACK claims a quantized layer whose multiplier is 256 or more, and then refuses it. The
      log-softmax of one element is 0, so the layer after it gets a tiny output scale. So does a
      layer whose activation leaves only zeros.

  # Bugs of the catalogue whose rules go by parameters, as random graphs show them.

  - name: maximum-with-zeros-loses-its-broadcast-in-a-graph
    <<: *generator
    cases: [graphs/*/*+maximum.*zero-*, graphs/*/*.zero+*maximum.*]
    blame: converter
    outcome: disputed
    check: shape
    got: "[*]"
    cause: >-
      As maximum-with-zeros-loses-its-broadcast.

  - name: one-element-addend-is-folded-in-a-graph
    <<: *generator
    cases: [graphs/*/*-single*+dense.*, graphs/*/*-single*+tensordot.*]
    blame: converter
    outcome: converter_error
    message: "'tfl.fully_connected' op expect 'input' num_elements"
    cause: >-
      As one-element-addend-is-folded-into-matmul.
    link: https://github.com/tensorflow/tensorflow/issues/61150

  - name: zeros-get-scale-zero-in-a-graph
    <<: *generator
    cases: graphs/16x8/*zero*
    blame: converter
    outcome: crash
    signal: SIGABRT
    cause: >-
      As int16-zeros-get-scale-zero.

  - name: dead-sum-aborts-in-a-graph
    <<: *generator
    cases: graphs/*int8*/*+batch_norm.t2+relu6.t3+*
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: >-
      As quantized-add-aborts-when-operands-cancel. With some constants, the ReLU that is fused into
      the normalization's ADD leaves only zeros, and so a tiny range.

  - name: operands-cancel-in-a-graph
    <<: *generator
    cases: graphs/*int8*/*+squared_difference.t0.t0*
    blame: reference
    outcome: crash
    signal: SIGABRT
    cause: >-
      As quantized-add-aborts-when-operands-cancel, in SQUARED_DIFFERENCE.

  - name: optimized-q3-12-gates-lose-two-bits
    backend: [litert-builtin, litert-xnnpack, tflite-runtime]
    versions: {ai-edge-litert: *litert, tflite-runtime: ">=2.14,<2.15"}
    cases: [kernel_tanh/16x8/*fixed=*, kernel_logistic/16x8/*fixed=*]
    operators: [TANH, LOGISTIC]
    blame: backend
    outcome: mismatch
    max_error: 12.5
    cause: >-
      For data in Q3.12 the optimized kernels compute in that format, so TANH is up to 12 steps off
      and LOGISTIC 6. The reference kernels stay within a step and a half.
    link: https://github.com/tensorflow/tensorflow/issues/48202

  # XNNPACK.

  - name: xnnpack-softplus-overflows
    <<: *xnnpack
    cases: [softplus/float/*, log_sigmoid/float/*]
    operators: LOG
    blame: backend
    outcome: mismatch
    got: [+-88.37..88.38, +-inf]
    want: +-88.37..inf
    same_sign: true
    cause: The same overflow as softplus-overflows, but XNNPACK's exp and log end at another value.
    link: https://github.com/tensorflow/tensorflow/issues/120300

  - name: xnnpack-exp-of-nan
    <<: *xnnpack
    cases: [exp/*/nonfinite/*, expm1/*/nonfinite/*, selu/*/nonfinite/*, softplus/*/nonfinite/*,
      log_sigmoid/*/nonfinite/*, reduce_logsumexp/*/nonfinite/*]
    operators: EXP
    blame: backend
    outcome: mismatch
    got: [0, -1, -1.7581..-1.758, -inf]  # 0, or what the lowered function makes of that
    want: nan
    cause: XNNPACK clamps the argument with comparisons that NaN fails, and returns 0.
    link: https://github.com/tensorflow/tensorflow/issues/120299

  - name: xnnpack-log-of-infinity-and-nan
    <<: *xnnpack
    cases: [log/*/nonfinite/*, log1p/*/nonfinite/*, softplus/*/nonfinite/*, log_sigmoid/*/nonfinite/*,
      reduce_logsumexp/*/nonfinite/*, xlogy/*/nonfinite/*, xlog1py/*/nonfinite/*]
    operators: LOG
    blame: backend
    outcome: mismatch
    got: +-0..356  # 88.38 or 88.78, times a factor of up to 4
    want: [+-inf, nan]
    cause: >-
      Without AVX-512, XNNPACK's logarithm reads the exponent from the bits, and so takes infinity
      and NaN for numbers near the largest float (src/f32-vlog/rational-3-3.c.in).

  - name: xnnpack-meets-a-clamped-infinity
    <<: *xnnpack
    cases: [log_poisson_loss/*/nonfinite/*, sigmoid_cross_entropy_with_logits/*/nonfinite/*,
      weighted_cross_entropy_with_logits/*/nonfinite/*, "normalize/*/nonfinite/*order=3*"]
    blame: backend
    outcome: mismatch
    got: +-inf
    want: nan
    cause: >-
      A MUL or POW that is left to the CPU clamps its infinity (see infinity-is-clamped), so it no
      longer makes NaN with the other infinity in XNNPACK's SUB or DIV.

  - name: xnnpack-average-pool-clamps-nan
    <<: *xnnpack
    cases: avg_pool/*/nonfinite/*
    operators: AVERAGE_POOL_2D
    blame: backend
    outcome: mismatch
    got: -inf
    want: nan
    cause: XNNPACK clamps the mean between the infinities, by a comparison that NaN fails.

  - name: xnnpack-max-pool-starts-again-after-nan
    <<: *xnnpack
    cases: max_pool/*/nonfinite/*
    operators: MAX_POOL_2D
    blame: backend
    outcome: mismatch
    got: [+-0..4, +-inf]  # a later input, or a limit of the clamp
    cause: >-
      A NaN replaces the running maximum, and the next element or the clamp replaces the NaN. So
      the result is neither NaN nor the largest of the other elements.

  - name: xnnpack-sigmoid-before-it-underflows
    <<: *xnnpack
    cases: ["*/edges/*", graphs*]
    operators: [LOGISTIC, SOFTMAX]
    blame: backend
    outcome: mismatch
    want: +-0..6e-38
    max_absolute_error: 2e-38
    cause: On some CPUs XNNPACK's sigmoid and softmax are off by up to 30% near e^-87, which
      is still a normal float.

  - name: xnnpack-sigmoid-of-huge-values
    <<: *xnnpack
    cases: "*/edges/*"
    operators: LOGISTIC
    blame: backend
    outcome: mismatch
    got: nan
    want: [0, 1, 1e+30..3.4028235e+38]  # silu multiplies by the input
    cause: On some CPUs XNNPACK's sigmoid gives NaN for inputs near 1e30.
    link: https://github.com/tensorflow/tensorflow/issues/118391

  - name: xnnpack-depthwise-reads-beside-its-window
    <<: *xnnpack
    cases: depthwiseconv/float/nonfinite/*
    params: {kernel: 2x3}
    operators: DEPTHWISE_CONV_2D
    blame: backend
    outcome: mismatch
    got: nan
    cause: >-
      A NaN or an infinity spoils the output beside those whose window holds it. It shows where
      the filter has fewer taps than XNNPACK's kernel, which gives the others a weight of zero.

  - name: xnnpack-roots-of-the-largest-float
    <<: *xnnpack
    cases: [sqrt/float/edges/*, rsqrt/float/edges/*, pow/float/edges/*]
    operators: [SQRT, RSQRT]
    blame: backend
    outcome: mismatch
    got: [2.7e+19..2.8e+19, 8.1e-20..8.2e-20]
    want: [1.8446743e+19, 5.42101e-20..5.421012e-20]
    cause: XNNPACK's root and reciprocal root of the largest float are 1.5 times too large.

  - name: xnnpack-root-of-a-clamped-infinity
    <<: *xnnpack
    cases: norm/float/nonfinite/*order=2,*
    operators: SQRT
    blame: backend
    outcome: mismatch
    got: 2.7e+19..2.8e+19
    want: inf
    cause: As clamped-infinity-has-a-root, and then as xnnpack-roots-of-the-largest-float.

  - name: xnnpack-rsqrt-of-zero
    <<: *xnnpack
    cases: rsqrt/float/edges/*
    operators: RSQRT
    blame: backend
    outcome: mismatch
    got: nan
    want: +-inf
    cause: XNNPACK's reciprocal root of zero is NaN, not infinity.

  - name: xnnpack-sine-of-huge-angles
    <<: *xnnpack
    cases: [sin/float/edges/*, cos/float/edges/*]
    params: {dtype: float32}
    operators: [COS, SIN]
    blame: backend
    outcome: mismatch
    got: [+-1000..10000, nan]
    cause: XNNPACK's sine and cosine of huge angles lie far outside -1 to 1, or are NaN.

  - name: xnnpack-float16-sine-of-large-angles
    <<: *xnnpack
    cases: [sin/float/edges/*, cos/float/edges/*]
    params: {dtype: float16}
    operators: [COS, SIN]
    blame: backend
    outcome: mismatch
    got: +-0..240
    cause: >-
      On CPUs with float16 arithmetic, the sine and cosine of large angles are wrong, and may lie
      outside -1 to 1.

  - name: xnnpack-claims-rank-7-matmul
    <<: *xnnpack
    cases: fully_connected/*
    params: {shape: 2x1x2x1x2x3x5}
    blame: backend
    outcome: error
    message: failed to delegate FULLY_CONNECTED
    cause: XNNPACK claims an operator with more dimensions than it holds, and then fails to prepare it.
    link: https://github.com/google/XNNPACK/issues/11036

  - name: xnnpack-claims-densified-int8-weights
    <<: *xnnpack
    cases: [sparse_weights/dynamic/*, sparse_weights/int8_io/*]
    params: {layer: [conv, pointwise, matmul]}
    operators: DENSIFY
    blame: backend
    outcome: error
    message: failed to delegate (CONV_2D|FULLY_CONNECTED)
    cause: XNNPACK claims an operator whose int8 weights come from DENSIFY, and then fails to prepare it.

  - name: xnnpack-cannot-output-unpacked-constants
    <<: *xnnpack
    cases: [kernel_densify/*, kernel_dequantize/*kind=constant*, large_dequantize/*kind=constant*,
      graphs_direct/fp16/*+constant.*.shown*, witness_dequantize/*.9a61, witness_dequantize/*.15fb,
      witness_dequantize/*.3480, witness_dequantize/*.ff46]
    blame: backend
    outcome: error
    message: failed to setup XNNPACK runtime
    cause: >-
      XNNPACK takes a DENSIFY or DEQUANTIZE of a constant to unpack weights, and fails if the result
      is an output of the model.

  - name: xnnpack-hybrid-matmul-of-runtime-weights-is-zero
    <<: *xnnpack
    cases: kernel_batch_matmul/dynamic/*
    params: {second: runtime}
    operators: BATCH_MATMUL
    blame: backend
    outcome: mismatch
    got: 0
    cause: XNNPACK claims a hybrid BATCH_MATMUL whose int8 operand is fed at run time, and gives zeros.

  - name: xnnpack-multiplies-no-empty-matrices
    <<: *xnnpack
    cases: ["batchmatmul/*/batches=0_1,*", "batchmatmul/*,inner=0",
      witness_batch_matmul/*.8d1d]
    blame: backend
    outcome: error
    message: failed to reshape runtime
    cause: XNNPACK claims BATCH_MATMUL, and then fails when it is resized to an empty batch or inner size.

  - name: xnnpack-joins-and-splits-fail-past-rank-6
    <<: *xnnpack
    cases: [concat/*, split/*]
    params: {shape: 2x1x3x2x1x2x3}
    blame: backend
    outcome: error
    message: failed to delegate (CONCATENATION|SPLIT) node
    cause: XNNPACK claims the operator though its tensors have more than six axes, and then fails.

  - name: xnnpack-empty-batch-gets-arbitrary-shape
    <<: *xnnpack
    cases: [avg_pool/*, max_pool/*, depth_to_space/*, space_to_depth/*]
    params: {shape: [0x5x6x3, 0x1x2x1]}
    skip: true
    blame: backend
    outcome: error
    message: array is too big|negative dimensions|BytesRequired number of|failed to get resize output
    cause: >-
      For an empty batch the other sizes of the output differ from run to run, as if never set, and
      may be too large to allocate.

  - name: xnnpack-claims-rank-7-reductions
    <<: *xnnpack
    params: {shape: "*x*x*x*x*x*x*"}
    operators: [MEAN, SUM, REDUCE_MAX, REDUCE_MIN, SOFTMAX]
    blame: backend
    outcome: error
    message: failed to delegate
    cause: XNNPACK claims the operator, and then fails because its tensors have at most six axes.

  - name: xnnpack-log-of-the-largest-floats
    <<: *xnnpack
    cases: [log/float/edges/*, log1p/float/edges/*, xlogy/float/edges/*, xlog1py/float/edges/*]
    operators: LOG
    blame: backend
    outcome: mismatch
    max_error: 66000
    min_error: 32000  # 0.39% of any result is 32,800 to 65,600 ULP
    cause: >-
      XNNPACK's logarithm first multiplies by the root of 2, which overflows. Without AVX-512 it
      then gives 88.376, though the logarithm of the largest float is 88.723.

  - name: xnnpack-log-of-the-largest-float-is-infinite
    <<: *xnnpack
    cases: [log/float/edges/*, log1p/float/edges/*, xlogy/float/edges/*, xlog1py/float/edges/*]
    operators: LOG
    blame: backend
    outcome: mismatch
    got: +-inf
    want: *finite
    same_sign: true
    cause: As xnnpack-log-of-the-largest-floats, but with AVX-512 the result is infinite.

  # Bugs that the witnesses of layers and pools show.

  - name: hybrid-matmul-mixes-up-its-batches
    <<: *kernels
    cases: [witness_batch_matmul/*.ff4c, witness_batch_matmul/*.ec9e]
    operators: BATCH_MATMUL
    blame: reference
    outcome: disputed
    max_absolute_error: 1300  # the data's zero point times the gap between two columns' sums
    cause: >-
      The hybrid kernel steps through the data's scales and the weights' sums by one matrix along
      every batch axis, so with several such axes it takes those of another matrix.

  - name: hybrid-matmul-keeps-its-sums-in-a-witness
    <<: *kernels
    cases: witness_batch_matmul/*.03c9
    operators: BATCH_MATMUL
    blame: reference
    outcome: disputed
    when_invoked_again: true
    max_absolute_error: 26
    cause: As hybrid-matmul-keeps-the-sums-of-its-first-weights.

  - name: hybrid-cells-keep-the-sums-of-their-first-weights
    <<: *kernels
    cases: [witness_bidirectional_sequence_rnn/*.4735, witness_lstm/*.4dc6]
    blame: reference
    outcome: disputed
    when_invoked_again: true
    max_absolute_error: 3e-3
    cause: >-
      For asymmetric data the hybrid RNN and LSTM kernels add up each row of the weights once, and
      use those sums again though the weights are fed at run time.

  - name: optimized-hybrid-conv-keeps-the-sums-of-its-first-filter
    <<: *optimized
    cases: [witness_conv_2d/*.7fb4, witness_conv_2d/*.6137, witness_conv_2d/*.e555]
    operators: CONV_2D
    blame: backend
    outcome: mismatch
    when_invoked_again: true
    max_absolute_error: 0.75
    cause: >-
      With a scale for each channel the optimized kernel adds up each filter once, and uses those
      sums again though the filter is fed at run time.

  - name: hybrid-depthwise-reads-past-its-one-scale-in-a-witness
    <<: *kernels
    cases: [witness_depthwise_conv_2d/*.553b, witness_depthwise_conv_2d/*.c185,
      witness_depthwise_conv_2d/*.d37a, witness_depthwise_conv_2d/*.410b,
      witness_depthwise_conv_2d/*.d83a]
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: As hybrid-depthwise-reads-past-its-one-scale.

  - name: hybrid-bidirectional-rnn-is-wrong-in-a-witness
    <<: *kernels
    cases: witness_bidirectional_sequence_rnn/*.d2d5
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: As hybrid-bidirectional-rnn-is-wrong-time-major.

  - name: packed-rows-must-fill-their-bytes-in-a-witness
    <<: *kernels
    cases: [witness_embedding_lookup/*.6c5e, witness_embedding_lookup/*.2997,
      witness_embedding_lookup/*.55df]
    operators: EMBEDDING_LOOKUP
    blame: reference
    outcome: disputed
    got: +-0..24  # another element of the table
    cause: As packed-rows-must-fill-their-bytes.

  - name: plain-integer-max-pool-clamps-to-unset-limits
    <<: *kernels
    cases: [witness_max_pool_2d/*.be4f, witness_max_pool_2d/*.b9a9, witness_max_pool_2d/*.b500,
      witness_max_pool_2d/*.8dcb, witness_max_pool_2d/*.b036, witness_max_pool_2d/*.51fa,
      witness_max_pool_2d/*.996d, witness_max_pool_2d/*.0514, witness_max_pool_2d/*.f1d4,
      witness_max_pool_2d/*.19a7]
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: >-
      For integers without a scale, working out the limits of a fused activation divides by 0 and
      fails. MAX_POOL_2D ignores that, and clamps to variables that were never set.

  - name: optimized-dense-layer-overflows-its-shift
    <<: *optimized
    cases: witness_fully_connected/*.6cca
    operators: FULLY_CONNECTED
    blame: backend
    outcome: mismatch
    got: [-95, 101]  # the limits of the activation
    want: [-95, 101]
    cause: >-
      For a multiplier over 1 the optimized kernel first shifts the sum left in 32 bits, so a large
      sum wraps and lands at the wrong limit.

  - name: optimized-dense-layer-overflows-its-shift-in-a-graph
    <<: *optimized
    cases: graphs*/int8/*+relu*
    operators: FULLY_CONNECTED
    blame: backend
    outcome: mismatch
    got: 9.96e-7..9.97e-7  # 127 steps of the scale that the quantizer gives to a tensor of zeros
    want: 0
    cause: As optimized-dense-layer-overflows-its-shift, where an activation leaves only zeros.

  - name: optimized-depthwise-needs-a-bias-in-a-witness
    <<: *optimized
    cases: [witness_depthwise_conv_2d/*.0292, witness_depthwise_conv_2d/*.05df,
      witness_depthwise_conv_2d/*.0666, witness_depthwise_conv_2d/*.07d6,
      witness_depthwise_conv_2d/*.07fc, witness_depthwise_conv_2d/*.0bdc,
      witness_depthwise_conv_2d/*.0e8b, witness_depthwise_conv_2d/*.0f91,
      witness_depthwise_conv_2d/*.10f3, witness_depthwise_conv_2d/*.1200,
      witness_depthwise_conv_2d/*.1326, witness_depthwise_conv_2d/*.1b14,
      witness_depthwise_conv_2d/*.222e, witness_depthwise_conv_2d/*.242d,
      witness_depthwise_conv_2d/*.2443, witness_depthwise_conv_2d/*.2ac0,
      witness_depthwise_conv_2d/*.2b8d, witness_depthwise_conv_2d/*.39f9,
      witness_depthwise_conv_2d/*.3e95, witness_depthwise_conv_2d/*.409e,
      witness_depthwise_conv_2d/*.48ea, witness_depthwise_conv_2d/*.5199,
      witness_depthwise_conv_2d/*.6067, witness_depthwise_conv_2d/*.61d2,
      witness_depthwise_conv_2d/*.6955, witness_depthwise_conv_2d/*.6ccb,
      witness_depthwise_conv_2d/*.6ebd, witness_depthwise_conv_2d/*.7378,
      witness_depthwise_conv_2d/*.738a, witness_depthwise_conv_2d/*.7542,
      witness_depthwise_conv_2d/*.7799, witness_depthwise_conv_2d/*.78d1,
      witness_depthwise_conv_2d/*.78fc, witness_depthwise_conv_2d/*.864f,
      witness_depthwise_conv_2d/*.8c64, witness_depthwise_conv_2d/*.8d24,
      witness_depthwise_conv_2d/*.92f7, witness_depthwise_conv_2d/*.9535,
      witness_depthwise_conv_2d/*.96c1, witness_depthwise_conv_2d/*.a16b,
      witness_depthwise_conv_2d/*.a4f9, witness_depthwise_conv_2d/*.a6ea,
      witness_depthwise_conv_2d/*.b62c, witness_depthwise_conv_2d/*.ba26,
      witness_depthwise_conv_2d/*.c37a, witness_depthwise_conv_2d/*.c644,
      witness_depthwise_conv_2d/*.c8ff, witness_depthwise_conv_2d/*.cf01,
      witness_depthwise_conv_2d/*.d3b8, witness_depthwise_conv_2d/*.d4a5,
      witness_depthwise_conv_2d/*.d7f1, witness_depthwise_conv_2d/*.e1a4,
      witness_depthwise_conv_2d/*.e348, witness_depthwise_conv_2d/*.ed76,
      witness_depthwise_conv_2d/*.ee1a, witness_depthwise_conv_2d/*.f0e6,
      witness_depthwise_conv_2d/*.f57d, witness_depthwise_conv_2d/*.fa53,
      witness_depthwise_conv_2d/*.fcc4, witness_depthwise_conv_2d/*.8189,
      witness_depthwise_conv_2d/*.91ef, witness_depthwise_conv_2d/*.42e9,
      witness_depthwise_conv_2d/*.cdf4, witness_depthwise_conv_2d/*.ff53,
      witness_depthwise_conv_2d/*.333c, witness_depthwise_conv_2d/*.7d48,
      witness_depthwise_conv_2d/*.f8a4]
    blame: backend
    outcome: crash
    signal: SIGSEGV
    cause: As optimized-depthwise-needs-a-bias.

  - name: xnnpack-hybrid-matmul-is-zero-in-a-witness
    <<: *xnnpack
    cases: [witness_batch_matmul/*.03c9, witness_batch_matmul/*.ec9e, witness_batch_matmul/*.6bb9,
      witness_batch_matmul/*.49cb, witness_batch_matmul/*.ee9b]
    operators: BATCH_MATMUL
    blame: backend
    outcome: mismatch
    got: 0
    cause: As xnnpack-hybrid-matmul-of-runtime-weights-is-zero.

  - name: xnnpack-pools-where-no-window-fits
    <<: *xnnpack
    cases: [witness_max_pool_2d/*.4734, witness_max_pool_2d/*.f81f, witness_max_pool_2d/*.a936]
    operators: MAX_POOL_2D
    blame: backend
    outcome: mismatch
    check: shape
    got: "[1, 1, 1, 1]"
    cause: >-
      Where an unpadded window is larger than the image, XNNPACK gives one output along that axis in
      place of none.

  - name: xnnpack-claims-a-hybrid-layer-on-a-scalar
    <<: *xnnpack
    cases: [witness_fully_connected/*.a6d4, witness_fully_connected/*.8d82,
      witness_fully_connected/*.24d9]
    blame: backend
    outcome: error
    message: failed to create XNNPACK Value for tensor -1
    cause: >-
      XNNPACK claims a hybrid FULLY_CONNECTED whose data is a scalar, and then fails because it
      quantizes the data along a last axis.

  - name: xnnpack-claims-rank-7-matmul-in-a-witness
    <<: *xnnpack
    cases: [witness_fully_connected/*.db0f, witness_fully_connected/*.5c5d]
    blame: backend
    outcome: error
    message: failed to delegate FULLY_CONNECTED
    link: https://github.com/google/XNNPACK/issues/11036
    cause: As xnnpack-claims-rank-7-matmul.

  - name: xnnpack-empty-batch-gets-arbitrary-shape-in-a-witness
    <<: *xnnpack
    cases: [witness_average_pool_2d/*.c035, witness_max_pool_2d/*.21b1]
    skip: true
    blame: backend
    outcome: error
    message: array is too big|negative dimensions|BytesRequired number of|failed to get resize output
    cause: As xnnpack-empty-batch-gets-arbitrary-shape.

  # Bugs that the other witnesses show.

  - name: small-int16-quotient-lands-at-the-clamp
    <<: *kernels
    cases: witness_div/*.fd68
    operators: DIV
    blame: reference
    outcome: disputed
    got: 6  # the upper limit of RELU6, in this case's steps
    want: 0
    cause: >-
      As int8-div-of-zero. A quotient far below one step also needs a shift by more than 31 bits,
      and the fused activation clamps the huge result.

  - name: int16-exp-table-overflows
    <<: *kernels
    cases: witness_exp/*.b0ce
    operators: EXP
    blame: reference
    outcome: disputed
    got: [-32768, 0, 32511]  # the last lies between such an entry and the table's end
    want: 32767
    cause: >-
      The kernel corrects each entry of its table by the error of interpolating before it saturates
      the entry. Over a wide input range that correction is larger than the entry, or is NaN
      (LUTPopulateInt16 in kernels/internal/common.h).

  - name: quantized-comparison-needs-a-scale-below-one
    <<: *kernels
    cases: [witness_greater/*.6f89, witness_greater/*.b22a, witness_greater/*.42d2,
      witness_greater/*.1ffd, witness_greater/*.e274, witness_greater_equal/*.61c7,
      witness_greater_equal/*.af30, witness_greater_equal/*.9a4e, witness_greater_equal/*.dce2,
      witness_greater_equal/*.987d, witness_less/*.1b83, witness_less/*.0ae8,
      witness_less_equal/*.fc1f, witness_less_equal/*.d0a3, witness_less_equal/*.88cb,
      witness_less_equal/*.962a, witness_less_equal/*.fb78]
    operators: [GREATER, GREATER_EQUAL, LESS, LESS_EQUAL]
    blame: reference
    outcome: disputed
    got: [true, false]
    cause: >-
      As quantized-comparison-needs-a-moderate-scale. The kernels rescale each operand with a
      routine that holds only for scales below 1.

  - name: quantize-of-int32-overflows-before-it-saturates
    <<: *kernels
    cases: [witness_quantize/*.ff74, witness_quantize/*.ef77, witness_quantize/*.306b,
      witness_quantize/*.a5d5]
    operators: QUANTIZE
    blame: reference
    outcome: disputed
    got: [-128, 127, -32768, 32767, -5..0]  # the ends of int32 wrap to about 0
    want: [-128, 127, -32768, 32767]
    cause: >-
      For a multiplier of 1 or more the kernel first shifts its int32 operand to the left without
      saturating, so a large value wraps, and mostly lands at the wrong end of the range.

  - name: optimized-8-bit-mul-wraps-at-either-end
    backend: litert-builtin
    versions: {ai-edge-litert: *litert}
    cases: [witness_mul/*.5b77, witness_mul/*.b1f4]
    operators: MUL
    blame: backend
    outcome: mismatch
    got: [127, 0]
    want: [-93, 255]  # -93 is the zero point, where a fused RELU clamps
    cause: >-
      As optimized-8-bit-mul-wraps. A negative zero point wraps a product near -32,768 steps in the
      same way.

  - name: xnnpack-keeps-a-quantized-vector
    <<: *xnnpack
    cases: witness_mul/*.6c44
    operators: MUL
    blame: backend
    outcome: mismatch
    check: shape
    got: "[17]"
    cause: >-
      As xnnpack-keeps-a-quantized-scalar. XNNPACK turns quantized arithmetic with a constant of one
      element into a table, whose output has its input's rank and not the constant's.

  - name: xnnpack-quantizes-float16-with-a-rounded-scale
    <<: *xnnpack
    cases: witness_quantize/*.bd9d
    operators: QUANTIZE
    blame: backend
    outcome: mismatch
    max_error: 1
    cause: >-
      XNNPACK rounds the reciprocal of the scale to float16, so a value near a tie may go to the
      farther step.

  - name: xnnpack-claims-rank-7-witnesses
    <<: *xnnpack
    cases: [witness_mean/*.d7d2, witness_mean/*.a5d4, witness_mean/*.b9c4, witness_mean/*.3033,
      witness_reduce_max/*.043b, witness_reduce_min/*.c9c3, witness_reduce_min/*.5303,
      witness_softmax/*.a207, witness_split/*.1da5, witness_sum/*.baee, witness_sum/*.f429]
    blame: backend
    outcome: error
    message: failed to delegate
    cause: >-
      As xnnpack-claims-rank-7-reductions and xnnpack-joins-and-splits-fail-past-rank-6. XNNPACK
      claims the operator, and then fails because its tensors have at most six axes.

  - name: xnnpack-claims-reductions-of-a-scalar
    <<: *xnnpack
    cases: [witness_reduce_max/*.b2af, witness_reduce_min/*.bd57, witness_reduce_min/*.5ab1,
      witness_sum/*.1559]
    blame: backend
    outcome: error
    message: failed to reshape runtime
    cause: >-
      LiteRT's kernels ignore the axes when they reduce a scalar. XNNPACK claims the operator, and
      then fails because a scalar has none of them.

  - name: xnnpack-empty-batch-of-a-witness-gets-arbitrary-shape
    <<: *xnnpack
    cases: [witness_depth_to_space/*.54e9, witness_depth_to_space/*.a202,
      witness_space_to_depth/*.0305]
    skip: true
    blame: backend
    outcome: error
    message: array is too big|negative dimensions|BytesRequired number of|failed to get resize output
    cause: >-
      As xnnpack-empty-batch-gets-arbitrary-shape. The other sizes of the output are never set.

  - name: int8-scatter-nd-adds-stored-integers
    <<: *kernels
    cases: [witness_scatter_nd/*.d24a, witness_scatter_nd/*.5a43, witness_scatter_nd/*.dce5,
      witness_scatter_nd/*.e9e1]
    operators: SCATTER_ND
    blame: reference
    outcome: disputed
    max_error: 255
    cause: >-
      The kernel adds the updates' integers to 0 in 8 bits. So the zero point counts once for each
      update that lands on a place, and the sum wraps.

  - name: lstm-projects-into-a-buffer-for-its-cells
    <<: *kernels
    cases: [witness_lstm/*.dde0, witness_lstm/*.71bc, witness_lstm/*.24f2, witness_lstm/*.6d3c]
    skip: true
    blame: reference
    outcome: [disputed, mismatch]
    cause: >-
      The float kernel puts the projection's bias into a buffer with one value for each cell. With
      more outputs than cells it writes past the end.

  # On 64-bit Arm.

  - name: neon-dequantize-misses-zero
    <<: *optimized
    settings: {machine: aarch64}
    operators: DEQUANTIZE
    blame: backend
    outcome: mismatch
    want: 0
    got: +-0..1e-6
    cause: >-
      The kernel rounds scale * zero_point, and subtracts that from the unrounded scale * q in a
      fused multiply-add. So the zero point gives that rounding error, and not 0.

  - name: neon-argmax-forgets-all-before-a-nan
    <<: *optimized
    settings: {machine: aarch64}
    cases: arg_min_max/float/nonfinite/*
    params: {axis: [1, 3, -1]}  # the last
    operators: [ARG_MAX, ARG_MIN]
    blame: backend
    outcome: mismatch
    got: 4  # the first index after one whole vector
    cause: >-
      The kernel takes the extreme of four lanes with an instruction that passes a NaN on, where it
      counts on one that ignores it. The elements after the last whole vector then always win.

  # With several threads.

  - name: threaded-detection-skips-a-class
    <<: *threaded
    settings: {threads: 2}
    cases: detection_postprocess/*
    params: {regular: true}
    blame: backend
    outcome: mismatch
    got: -1..5  # another box's corners, class and score, or a lower count
    cause: >-
      In the regular suppression, each of N threads starts with one of the first N classes. The
      counter of the next class starts at N and is raised before it is read, so class N is skipped.

  - name: three-threads-skip-the-fourth-class
    <<: *threaded
    settings: {threads: 3}
    cases: detection_postprocess/*
    params: {regular: true, classes: 4}
    blame: backend
    outcome: mismatch
    got: -1..5
    cause: As threaded-detection-skips-a-class, which needs more classes than threads.

  - name: threaded-add-n-cancels-infinities
    <<: *threaded
    settings: {threads: 2..1024}
    cases: add_n/float/nonfinite/*
    params: {count: [9, 17]}
    operators: ADD_N
    blame: backend
    outcome: mismatch
    got: *finite
    want: [nan, +-inf]
    cause: >-
      As add-n-clamps-partial-sums, but each thread clamps a sum of its own. Two of those can cancel,
      and leave an ordinary number.

  # tflite-runtime.

  - name: old-mul-aborts-past-rank-4
    params: {shapes: "*x*x*x*x*_*"}
    operators: MUL
    backend: tflite-runtime
    versions: {tflite-runtime: ">=2.14,<2.15"}
    blame: backend
    outcome: crash
    signal: SIGABRT
    cause: The kernel aborts when it has to broadcast more than four dimensions.

  # Converting PyTorch and JAX: wrong results.

  - name: torch-nearest-rounds-its-places
    <<: *torch
    cases: ["torch_layer_resize/*how=nearest,*", torch_nn_interpolate_nearest/*,
      torch_nn_upsample_nearest/*]
    outcome: disputed
    operators: RESIZE_NEAREST_NEIGHBOR
    check: elements
    cause: >-
      Nearest interpolation becomes a resize with half-pixel centres, which is PyTorch's `nearest-
      exact`. It picks other pixels unless the size grows by a whole factor.

  - name: torch-max-pool-indices-are-zero
    <<: *torch
    cases: [torch_nn_max_pool1d/*, torch_nn_max_pool2d/*, torch_nn_max_pool3d/*]
    outcome: disputed
    output: y1
    got: 0
    cause: The indices of a max pool become a constant of zeros.

  - name: torch-max-pool-gets-same-padding
    <<: *torch
    cases: [torch_nn_max_pool2d/*]
    outcome: disputed
    operators: MAX_POOL_2D
    check: shape
    cause: A max pool with explicit padding gets SAME padding where that gives more windows.

  - name: torch-product-with-zero-drops-nan
    <<: *torch
    cases: [torch_addr/*]
    outcome: disputed
    got: 0
    want: nan
    cause: The converter folds a product with 0 to 0, also where the other factor is NaN.

  - name: quantized-infinite-mask-vanishes
    <<: *torch
    cases: [torch_layer_attention/int8_io/*causal=true, torch_layer_attention/16x8/*causal=true]
    outcome: disputed
    operators: SELECT_V2
    check: elements
    cause: >-
      ai-edge-quantizer turns a mask's minus infinity into 0, so causal attention sees every token.

  - name: rem-takes-the-divisors-sign
    <<: *stablehlo
    cases: [jax_lax_rem/*, jax_numpy_fmod/*]
    outcome: disputed
    operators: FLOOR_MOD
    check: elements
    cause: >-
      StableHLO's remainder has the sign of the dividend, and becomes FLOOR_MOD, which has the
      divisor's.

  - name: cube-root-of-a-negative-is-nan
    <<: *stablehlo
    cases: [jax_lax_cbrt/*]
    outcome: disputed
    operators: POW
    got: nan
    want: -2..0
    cause: The cube root becomes a power of a third, which is NaN below zero.

  - name: dot-ignores-the-order-of-its-axes
    <<: *stablehlo
    cases: [jax_lax_dot_general/*form=1]
    outcome: disputed
    operators: FULLY_CONNECTED
    check: elements
    cause: A product over several axes pairs them in ascending order, whatever order it was given.

  - name: logical-shift-keeps-the-sign
    <<: *stablehlo
    cases: [jax_lax_shift_right_logical/*]
    outcome: disputed
    operators: RIGHT_SHIFT
    got: -100..-1
    cause: A logical shift becomes RIGHT_SHIFT, which copies the sign bit.

  - name: stablehlo-expm1-and-log1p-cancel
    <<: *stablehlo
    cases: [jax_lax_expm1/*, jax_lax_log1p/*]
    outcome: disputed
    want: +-0..1e-4
    max_absolute_error: 1.2e-7  # one ULP of 1
    cause: They become exp(x) - 1 and log(1 + x), which lose the digits of a small x.

  - name: torch-rfft-of-length-one
    <<: *kernels
    cases: [torch_fft_fft/*sample=3, torch_fft_rfft/*sample=3]
    outcome: disputed
    operators: RFFT2D
    blame: reference
    max_absolute_error: 9
    cause: As rfft-of-length-one.

  # Converting PyTorch and JAX: models that do not run.

  - name: lowered-operators-have-no-kernel
    <<: *stablehlo
    cases: [jax_lax_sort/*, jax_numpy_*sort/*, jax_numpy_median/*, torch_msort/*,
      torch_*quantile/*, torch_nn_conv_transpose3d/*]
    outcome: reference_error
    message: builtin opcode 'STABLEHLO_(SORT|CONVOLUTION)'
    cause: The converter writes a StableHLO operator for which LiteRT has no kernel.

  - name: lowered-scatter-has-a-tflite-body
    <<: *stablehlo
    cases: [torch_index_add/*, torch_index_put/*, torch_scatter_add/*, torch_scatter_reduce_*]
    outcome: reference_error
    message: Only update, Add, Multiply
    cause: >-
      The converter rewrites a scatter's body with TFLite's operators, which the kernel refuses.

  - name: lowered-window-has-a-long-body
    <<: *stablehlo
    cases: [jax_lax_cumlogsumexp/*]
    outcome: reference_error
    message: Only one kernel is allowed
    cause: >-
      The converter keeps a window whose body has several operators, and the kernel takes one.

  - name: lowered-reverse-has-separate-axes
    <<: *stablehlo
    cases: [jax_lax_rev/*form=1]
    outcome: reference_error
    message: Non-contiguous `axes`
    cause: The converter writes one REVERSE_V2 for axes that are not neighbours, which is illegal.

  - name: lowered-gather-does-not-clamp
    <<: *stablehlo
    cases: [jax_numpy_take/*form=1]
    outcome: reference_error
    message: indices_has_only_positive_elements
    cause: StableHLO's gather clamps its indices, and becomes GATHER_ND, which refuses them.

  - name: lowered-transposed-conv-does-not-fit
    <<: *stablehlo
    cases: ["jax_lax_conv_transpose/*padding=SAME,stride=2", torch_nn_conv_transpose1d/*]
    outcome: reference_error
    message: computed_input_height != |num_input_elements != num_output_elements
    cause: A transposed convolution with uneven padding gets an output of the wrong size.

  - name: torch-rfft-is-given-any-length
    <<: *torch
    cases: [torch_fft_rfft/*]
    outcome: reference_error
    message: IsPowerOfTwo
    cause: The converter writes RFFT2D for any length, though only powers of two are legal.

  - name: torch-negative-padding-is-mirrored
    <<: *torch
    cases: [torch_nn_pad_re*]
    outcome: reference_error
    message: MirrorPad paddings must be non-negative
    cause: Negative padding crops in PyTorch, and becomes a MIRROR_PAD that refuses it.

  # Converting PyTorch and JAX: the converter fails.

  - name: export-fails-without-a-reason
    <<: *stablehlo
    cases: [jax_lax_bitwise_*, jax_lax_nextafter/*, jax_lax_population_count/*,
      jax_lax_shift_left/*, jax_lax_fori_loop/*, jax_lax_scan/*, jax_lax_while_loop/*, torch_bitwise_*,
      torch_logical_xor/*, torch_nn_conv3d/*]
    outcome: converter_error
    message: Failed to export flatbuffer
    cause: >-
      The passes leave a loop or an operator that the exporter cannot write, and it does not say
      which.

  - name: torch-alpha-is-not-lowered
    <<: *torch
    cases: [torch_add/*, torch_sub/*, torch_rsub/*]
    outcome: converter_error
    message: unexpected keyword argument 'alpha'
    cause: The lowerings of add and sub do not take `alpha`.

  - name: torch-sort-keeps-an-int64-comparator
    <<: *torch
    cases: [torch_sort/*, torch_argsort/*]
    outcome: converter_error
    message: comparator block argument
    cause: Narrowing int64 to int32 misses the arguments of a sort's comparator.

  - name: torch-shape-depends-on-values
    <<: *torch
    cases: [torch_argwhere/*, torch_nonzero/*, torch_tensor_split/*, torch_index_put/*,
      torch_take/*]
    outcome: converter_error
    message: ConcretizationTypeError|NonConcreteBooleanIndexError|GuardOnDataDependentSymNode
    cause: A shape that depends on values ends in an internal error, and not in a refusal.

  - name: torch-scalar-index-breaks-a-call
    <<: *torch
    cases: [torch_gather/*, torch_index_select/*, torch_scatter_add/*, torch_scatter_reduce_*]
    outcome: converter_error
    message: incorrect number of operands for callee
    cause: >-
      For a tensor without axes the lowering drops an operand that it does not need, and still
      passes it.

  - name: torch-lowering-assumes-axes
    <<: *torch
    cases: [torch_topk/*, torch_unfold/*]
    outcome: converter_error
    message: out of bounds for array of dimension 0|list index out of range
    cause: The lowerings of topk and unfold fail on a tensor without axes.

  - name: torch-one-padding-for-all-axes
    <<: *torch
    cases: [torch_nn_avg_pool2d/*, torch_nn_conv1d/*]
    outcome: converter_error
    message: must specify pads for same number of dims|for argument 'padding'
    cause: >-
      The lowerings of a pool and a convolution mishandle one padding that stands for all axes.

  - name: torch-split-into-one-part
    <<: *torch
    cases: [torch_split/*]
    outcome: converter_error
    message: "'list' object has no attribute 'dtype'"
    cause: The lowering of a split that leaves one part takes its list for a tensor.

  - name: torch-unfold-pads-six-axes
    <<: *torch
    cases: [torch_unfold/*]
    outcome: converter_error
    message: operand 0 is at most 5-D
    cause: The converter writes a PAD of six axes, and its own verifier rejects that.

  - name: torch-fft-is-lowered-as-real
    <<: *torch
    cases: [torch_fft_fft/*]
    outcome: converter_error
    message: "'stablehlo.fft' op inferred type"
    cause: A full transform of real values is lowered as one that gives half of the spectrum.

  - name: torch-conv3d-crashes-the-converter
    <<: *torch
    cases: [torch_nn_conv3d/*sample=2]
    outcome: crash
    signal: SIGSEGV
    cause: The converter crashes on this 3D convolution.

  # Models that LiteRT should refuse.

  - name: unknown-activation-is-ignored
    <<: *unchecked
    cases: ["refuse_*breaks=activation,*"]
    outcome: mismatch
    not_cases: refuse_depthwise_conv_2d/float/*
    operators: [ADD, SUB, MUL, DIV, AVERAGE_POOL_2D, L2_POOL_2D, MAX_POOL_2D, CONV_2D, CONV_3D,
      CONV_3D_TRANSPOSE, DEPTHWISE_CONV_2D, TRANSPOSE_CONV]
    cause: A fused activation that is no clamp is taken for none.

  - name: unknown-activation-without-a-bias
    <<: *unchecked
    cases: ["refuse_depthwise_conv_2d/float/*breaks=activation,*"]
    outcome: [mismatch, crash]
    signal: SIGSEGV
    cause: As unknown-activation-is-ignored, and then optimized-depthwise-needs-a-bias.

  - name: changed-scale-is-not-checked
    <<: *unchecked
    cases: ["refuse_*breaks=scale,*"]
    outcome: mismatch
    operators: [AVERAGE_POOL_2D, BROADCAST_TO, DEPTH_TO_SPACE, DYNAMIC_UPDATE_SLICE, GATHER,
      GATHER_ND, MATRIX_DIAG, MATRIX_SET_DIAG, MAX_POOL_2D, MAXIMUM, MINIMUM, ONE_HOT,
      PAD, RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, SCATTER_ND,
      SELECT, SELECT_V2, SLICE, SPACE_TO_DEPTH, SPARSE_TO_DENSE, SPLIT, SPLIT_V,
      SQUEEZE, STABLEHLO_PAD, STRIDED_SLICE, TILE, TOPK_V2, TRANSPOSE, UNIQUE]
    cause: These kernels copy integers into an output of another scale, and so give wrong values.

  - name: xnnpack-takes-what-the-kernels-refuse
    <<: *xnnpack
    cases: ["refuse_max_pool_2d/float/*breaks=rank,*", "refuse_reduce_max/*breaks=scale,*",
      "refuse_reduce_min/*breaks=scale,*"]
    outcome: mismatch
    blame: backend
    cause: XNNPACK claims these operators before the kernels' own checks have run.

  - name: depthwise-ignores-its-weights-zero-point
    <<: *unchecked
    cases: ["refuse_depthwise_conv_2d/*breaks=zero_point,*"]
    outcome: mismatch
    cause: The kernel takes int8 weights with a zero point, and computes as if it were 0.

  - name: shrunk-axis-is-clamped
    <<: *unchecked
    cases: ["refuse_strided_slice/*breaks=too_*,operand=1"]
    outcome: mismatch
    cause: An index outside its axis is moved to the axis's end, where TensorFlow refuses it.

  - name: booleans-are-summed
    <<: *unchecked
    cases: ["refuse_sum/*breaks=type,*"]
    outcome: mismatch
    cause: The reference kernel adds booleans as if that were `or`.

  - name: broadcast-args-aborts
    <<: *unchecked
    cases: ["refuse_broadcast_args/*breaks=too_*,operand=1"]
    outcome: crash
    signal: SIGABRT
    cause: Shapes that do not broadcast fail an assertion, where an error is due.

  - name: operands-are-read-past-their-end
    <<: *unchecked
    cases: ["refuse_atan2/*breaks=shape,*",
      "refuse_bidirectional_sequence_rnn/*breaks=shape,operand=2",
      "refuse_fully_connected/*breaks=shape,operand=1",
      "refuse_matrix_set_diag/*breaks=shape,*", "refuse_stablehlo_shift_left/*breaks=shape,*",
      "refuse_reverse_sequence/*breaks=too_high,*", "refuse_fake_quant/*breaks=type,*"]
    outcome: [mismatch, crash]
    skip: true
    signal: [SIGSEGV, SIGABRT]
    cause: >-
      The kernel does not check this operand's shape, type or values, and reads or writes past a
      tensor's end.

  - name: xnnpack-reads-a-missing-operand
    <<: *xnnpack
    cases: ["refuse_slice/*breaks=missing,*"]
    outcome: crash
    signal: SIGSEGV
    skip: true
    blame: backend
    cause: XNNPACK seems to read past the list of operands, since it crashes only at times.

  - name: xnnpack-reads-past-a-short-bias
    <<: *xnnpack
    cases: ["refuse_conv_2d/float/*breaks=shape,operand=2"]
    outcome: mismatch
    skip: true
    blame: backend
    cause: XNNPACK takes a bias with fewer elements than the filter has channels.
