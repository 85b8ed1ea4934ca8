/* A compiler plug-in and a dispatch library for LiteRT 2.4, in one file. Its NPU has ABS, NEG and
 * DEQUANTIZE, and a program is one operator. The variable NPU_FAULT plants a fault:
 *   wrong     NEG gives the absolute value      crash      NEG crashes on the device
 *   fail      NEG does not compile              abort      NEG crashes the compiler
 *   refuse    NEG is refused, with a reason     unloadable the plug-in does not start */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "litert_api.h"

int LiteRtPushOp(Handle chosen, Handle op, size_t partition);
int LiteRtGetNumModelSubgraphs(Handle model, size_t *count);
int LiteRtGetTensorBufferHostMemory(Handle buffer, void **data);
int LiteRtCreateTensorBufferRequirements(int count, const int *kinds, size_t size, int rank,
                                         const uint32_t *strides, Handle *requirements);
typedef struct { float scale; int64_t zero_point; } Quantization;
int LiteRtGetPerTensorQuantization(Handle tensor, Quantization *quantization);

enum { OP_NEG = 59, OP_ABS = 101, FLOAT32 = 1, INT8 = 9, MAX_PROGRAMS = 16, FAILURE = 3 };

typedef struct { int code; size_t elements; Quantization quantization; } Program;
typedef struct { size_t count; Program programs[MAX_PROGRAMS]; } Compilation;
typedef struct { Program program; Handle input, output; } Execution;

static int has_fault(const char *name) {
  const char *fault = getenv("NPU_FAULT");
  return fault && strcmp(fault, name) == 0;
}

static int succeed(void) { return 0; }

/* The compiler. */

static size_t elements_of(const TensorType *type) {
  size_t count = 1;
  for (unsigned axis = 0; axis < type->layout.rank; axis++)
    count *= type->layout.shape[axis] > 0 ? (size_t)type->layout.shape[axis] : 0;
  return count;
}

/* Return whether the NPU can run this operator. */
static int translate(Handle op, Program *program) {
  Handle operand;
  TensorType type;
  if (LiteRtGetOpCode(op, &program->code) || LiteRtGetOpInput(op, 0, &operand) ||
      LiteRtGetRankedTensorType(operand, &type) || !(program->elements = elements_of(&type)))
    return 0;
  if (program->code == OP_DEQUANTIZE)
    return type.element == INT8 && !LiteRtGetPerTensorQuantization(operand, &program->quantization);
  return type.element == FLOAT32 && (program->code == OP_ABS || program->code == OP_NEG);
}

/* Each operator is a partition of its own. */
static int choose(Handle self, const char *chip, Handle graph, Handle chosen) {
  size_t count;
  if (LiteRtGetNumSubgraphOps(graph, &count)) return FAILURE;
  for (size_t i = 0; i < count; i++) {
    Handle op;
    Program program;
    if (!LiteRtGetSubgraphOp(graph, i, &op) && translate(op, &program)) LiteRtPushOp(chosen, op, i);
  }
  return 0;
}

static int compile(Handle self, const char *chip, Handle partitions, Compilation **result) {
  Compilation made = {0};
  if (LiteRtGetNumModelSubgraphs(partitions, &made.count) || made.count > MAX_PROGRAMS)
    return FAILURE;
  for (size_t i = 0; i < made.count; i++) {
    Handle graph, op;
    if (LiteRtGetModelSubgraph(partitions, i, &graph) || LiteRtGetSubgraphOp(graph, 0, &op) ||
        !translate(op, &made.programs[i]))
      return FAILURE;
    if (made.programs[i].code != OP_NEG) continue;
    if (has_fault("abort")) abort();
    if (has_fault("refuse")) fputs("ERROR: this chip does not support NEG\n", stderr);
    if (has_fault("fail") || has_fault("refuse")) return FAILURE;
  }
  *result = memcpy(malloc(sizeof made), &made, sizeof made);
  return 0;
}

static int get_version(Version *version) { return *version = (Version){1, 0, 0}, 0; }
static const char *get_maker(void) { return "Toy"; }
static int get_hardware(Handle self, int *hardware) { return *hardware = HARDWARE_NPU, 0; }
static int get_count(Compilation *self, size_t *count) { return *count = self->count, 0; }

static int start_compiler(Handle context, Handle *self) {
  *self = context;
  return has_fault("unloadable") ? FAILURE : 0;
}

static int get_program(Compilation *self, size_t index, const void **bytes, size_t *size) {
  *bytes = &self->programs[index];
  *size = sizeof(Program);
  return 0;
}

static int get_call(Compilation *self, size_t index, const void **name, size_t *size,
                    size_t *program) {
  *name = "main";
  *size = 4;
  *program = index;
  return 0;
}

/* The device. */

typedef struct { int file; const char *base; size_t offset, size; } Bytes;

static int get_name(const char **name) { return *name = "Toy", 0; }
static int get_capabilities(int *capabilities) { return *capabilities = 1, 0; }
static int open_device(Handle context, Handle options, Handle *self) { return *self = context, 0; }

static int get_needs(Execution *self, int index, const TensorType *type, Handle *needs) {
  int kind = BUFFER_IN_HOST_MEMORY;
  size_t size = elements_of(type) * (type->element == INT8 ? 1 : sizeof(float));
  return LiteRtCreateTensorBufferRequirements(1, &kind, size, 0, NULL, needs);
}

static int add_buffer(Handle device, Handle buffer, uint64_t *ticket) {
  return *ticket = (uintptr_t)buffer, 0;
}

static int load(Handle context, Handle device, int kind, const Bytes *bytes, const char *name,
                int inputs, int outputs, Execution **self) {
  *self = calloc(1, sizeof **self);
  memcpy(&(*self)->program, bytes->base + bytes->offset, sizeof(Program));
  return 0;
}

static int unload(Execution *self) { return free(self), 0; }

static int set_input(Execution *self, int index, uint64_t ticket) {
  return self->input = (Handle)(uintptr_t)ticket, 0;
}

static int set_output(Execution *self, int index, uint64_t ticket) {
  return self->output = (Handle)(uintptr_t)ticket, 0;
}

static int execute(Execution *self) {
  const Program *program = &self->program;
  void *input, *output;
  if (LiteRtGetTensorBufferHostMemory(self->input, &input) ||
      LiteRtGetTensorBufferHostMemory(self->output, &output))
    return FAILURE;
  if (program->code == OP_NEG && has_fault("crash")) abort();
  int negates = program->code == OP_NEG && !has_fault("wrong");
  Quantization q = program->quantization;
  for (size_t i = 0; i < program->elements; i++) {
    float *y = (float *)output + i;
    if (program->code == OP_DEQUANTIZE)
      *y = q.scale * (float)(((int8_t *)input)[i] - q.zero_point);
    else
      *y = negates ? -((float *)input)[i] : __builtin_fabsf(((float *)input)[i]);
  }
  return 0;
}

/* LiteRT asks each library for a table of functions, which starts with its size and version. */

typedef struct { uint16_t size, major, minor, unused; void *functions[26]; } Interface;

int LiteRtCompilerPluginQueryInterface(int which, Version version, Interface **interface) {
  static Interface table = {8 + 18 * sizeof(void *), 1, 0, 0, {
      [0] = get_version, [1] = get_maker, [2] = start_compiler, [3] = succeed, [4] = get_hardware,
      [7] = choose, [8] = compile, [9] = free, [10] = get_program, [11] = get_count,
      [12] = get_call, [13] = get_count}};
  *interface = &table;
  return which ? FAILURE : 0;
}

int LiteRtDispatchQueryInterface(int which, Version version, Interface **interface) {
  static Interface table = {sizeof table, 1, 0, 0, {
      [0] = succeed, [1] = get_name, [2] = get_name, [3] = get_capabilities, [4] = open_device,
      [5] = succeed, [6] = get_needs, [7] = get_needs, [8] = add_buffer, [9] = succeed,
      [10] = load, [11] = unload, [13] = set_input, [14] = set_output, [15] = succeed,
      [16] = succeed, [17] = execute, [23] = succeed}};
  enum { UNSUPPORTED = 5 };
  *interface = &table;
  return which ? UNSUPPORTED : 0;
}
