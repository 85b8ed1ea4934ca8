/* The part of LiteRT 2.4's C API that litert.c calls. The wheel has the library, but no headers.
 * Every object is an opaque pointer, and every function returns 0 for success. */
#ifndef OPGRID_LITERT_API_H
#define OPGRID_LITERT_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HARDWARE_CPU = 1, HARDWARE_GPU = 2, HARDWARE_NPU = 4 };
enum { OPTION_PLUG_INS = 0, OPTION_DISPATCH = 1, OPTION_ACCELERATORS = 24 };
enum { ANY_INTEGER = 2, ANY_STRING = 8 };
enum { BUFFER_IN_HOST_MEMORY = 1, LOCK_TO_READ = 0, LOCK_TO_WRITE = 1 };
enum { RUNTIME_FAILURE = 3 };
enum { OP_DEQUANTIZE = 6, OP_CUSTOM = 32, OP_SHAPE = 77, OP_RANK = 110, OP_QUANTIZE = 114 };

typedef void *Handle;
typedef struct {
  int tag;
  struct { int type; union { int64_t integer; const char *text; } as; } value;
} EnvironmentOption;
typedef struct { int major, minor, patch; } Version;
typedef struct {
  unsigned rank : 7, has_strides : 1;
  int32_t shape[8];
  uint32_t strides[8];
} Layout;
typedef struct { int element; Layout layout; } TensorType;
typedef struct { Handle op; size_t output; } DefiningOp;

int LiteRtCreateEnvironment(int count, const EnvironmentOption *options, Handle *environment);
int LiteRtCreateOptions(Handle *options);
int LiteRtSetOptionsHardwareAccelerators(Handle options, int hardware);

int LiteRtCreateModelFromBuffer(Handle environment, const void *data, size_t size, Handle *model);
int LiteRtCreateModelFromFile(Handle environment, const char *path, Handle *model);
void LiteRtDestroyModel(Handle model);
int LiteRtGetModelSignature(Handle model, size_t index, Handle *signature);
int LiteRtGetNumSignatureInputs(Handle signature, size_t *count);
int LiteRtGetNumSignatureOutputs(Handle signature, size_t *count);
int LiteRtGetSignatureInputName(Handle signature, size_t index, const char **name);
int LiteRtGetSignatureOutputName(Handle signature, size_t index, const char **name);
int LiteRtGetSignatureInputTensorByIndex(Handle signature, size_t index, Handle *tensor);
int LiteRtGetSignatureOutputTensorByIndex(Handle signature, size_t index, Handle *tensor);
int LiteRtGetRankedTensorType(Handle tensor, TensorType *type);
int LiteRtGetUnrankedTensorType(Handle tensor, int *element);
int LiteRtGetTensorDefiningOp(Handle tensor, bool *has_one, DefiningOp *defining);
int LiteRtGetModelSubgraph(Handle model, size_t index, Handle *graph);
int LiteRtGetNumSubgraphOps(Handle graph, size_t *count);
int LiteRtGetSubgraphOp(Handle graph, size_t index, Handle *op);
int LiteRtGetCustomCode(Handle op, const char **name);
int LiteRtGetOpCode(Handle op, int *code);
int LiteRtGetNumOpInputs(Handle op, size_t *count);
int LiteRtGetOpInput(Handle op, size_t index, Handle *tensor);

int LiteRtCreateCompiledModel(Handle environment, Handle model, Handle options, Handle *compiled);
void LiteRtDestroyCompiledModel(Handle compiled);
int LiteRtGetCompiledModelInputTensorLayout(Handle compiled, size_t signature, size_t index,
                                            Layout *layout);
int LiteRtGetCompiledModelOutputTensorLayouts(Handle compiled, size_t signature, size_t count,
                                              Layout *layouts, bool allocate);
int LiteRtCompiledModelResizeInputTensorNonStrict(Handle compiled, size_t signature, size_t index,
                                                  const int *shape, size_t rank);
int LiteRtRunCompiledModel(Handle compiled, size_t signature, size_t input_count, Handle *inputs,
                           size_t output_count, Handle *outputs);

int LiteRtCreateManagedTensorBuffer(Handle environment, int kind, const TensorType *type,
                                    size_t size, Handle *buffer);
void LiteRtDestroyTensorBuffer(Handle buffer);
int LiteRtLockTensorBuffer(Handle buffer, void **data, int mode);
int LiteRtUnlockTensorBuffer(Handle buffer);

int LiteRtCompiledModelGetDelegationMetrics(Handle compiled, Handle *metrics);
int LiteRtGetDelegationMetricsTotalNodeCount(Handle metrics, int *count);
int LiteRtGetNumDelegationMetricsAccelerators(Handle metrics, size_t *count);
int LiteRtGetDelegationMetricsAccelerator(Handle metrics, size_t index, Handle *own);
int LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount(Handle own, int *count);

int LiteRtCreateAccelerator(Handle *accelerator);
int LiteRtSetAcceleratorGetName(Handle accelerator, int (*get)(Handle, const char **));
int LiteRtSetAcceleratorGetVersion(Handle accelerator, int (*get)(Handle, Version *));
int LiteRtSetAcceleratorGetHardwareSupport(Handle accelerator, int (*get)(Handle, int *));
int LiteRtSetDelegateFunction(Handle accelerator,
                              int (*create)(Handle context, Handle environment, Handle accelerator,
                                            Handle options, Handle *wrapper));
int LiteRtWrapDelegate(Handle delegate, void (*destroy)(Handle), Handle *wrapper);
int LiteRtRegisterAccelerator(Handle environment, Handle accelerator, void *data,
                              void (*release)(void *));

#endif
