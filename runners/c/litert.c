/* runtime.h over LiteRT's C API. The arguments are none, --gpu, --npu KEY=VALUE..., or
 * DELEGATE.so [KEY=VALUE...]. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "litert_api.h"
#include "runtime.h"

/* The library does not tell its version. Define this as a string, such as "2.4.1". */
#ifndef LITERT_VERSION
#define LITERT_VERSION NULL
#endif

enum { MAX_PORTS = 256, MAX_OPTIONS = 64 };
/* Extra bytes for an output whose size is known only after the run. */
enum { ROOM_TO_GROW = 16 << 20 };
/* How many tensors may_be_folded visits for one output. This bounds its time and its stack. */
enum { MAX_VISITS = 1000 };

/* By LiteRT's number of each type. Its tensor buffers hold no others. */
static const struct { const char *name; size_t width; } TYPES[] = {
    [1] = {"float32", 4},  [2] = {"int32", 4},     [3] = {"uint8", 1},      [4] = {"int64", 8},
    [6] = {"bool", 1},     [7] = {"int16", 2},     [8] = {"complex64", 8},  [9] = {"int8", 1},
    [10] = {"float16", 2}, [11] = {"float64", 8},  [13] = {"uint64", 8},    [16] = {"uint32", 4},
    [17] = {"uint16", 2},  [19] = {"bfloat16", 2},
};
enum { TYPE_COUNT = sizeof TYPES / sizeof *TYPES };

static Handle environment, options, model, compiled, signature;
static int hardware = HARDWARE_CPU;

/* The signature's inputs, and then its outputs. */
static struct port {
  Handle tensor;
  int type;
  bool has_open_size, may_grow;
  size_t owner; /* the first port with this tensor, whose buffer it uses */
  size_t room;  /* the bytes of its own buffer */
} ports[2 * MAX_PORTS];
static Handle buffers[2 * MAX_PORTS];
static size_t input_count, output_count;
static Layout output_layouts[MAX_PORTS];
static char reason[512];

static struct {
  Handle (*create)(char **keys, char **values, size_t count, void (*report)(const char *));
  void (*destroy)(Handle);
  char *keys[MAX_OPTIONS], *values[MAX_OPTIONS];
  size_t option_count;
} plug_in;

static enum opgrid_status fail(enum opgrid_status status, const char *what, const char *detail) {
  snprintf(reason, sizeof reason, "%s%s", what, detail);
  return status;
}

#define TRY(function, ...) \
  do { \
    if (function(__VA_ARGS__) != 0) return fail(OPGRID_ERROR, #function, " failed"); \
  } while (0)

#define PASS_ON(step) \
  do { \
    enum opgrid_status status = step; \
    if (status != OPGRID_OK) return status; \
  } while (0)

const char *opgrid_reason(void) { return reason; }

#include "npu.h"

static const char *npu_share;

/* An external delegate, as TFLite defines them, becomes an accelerator of LiteRT's. */

static void report(const char *message) { fail(OPGRID_ERROR, "the delegate says: ", message); }

static Handle new_delegate(void) {
  return plug_in.create(plug_in.keys, plug_in.values, plug_in.option_count, report);
}

static int get_name(Handle self, const char **name) { return (void)self, *name = "external", 0; }
static int get_version(Handle self, Version *v) { return (void)self, *v = (Version){1, 0, 0}, 0; }
/* LiteRT asks an NPU's accelerator only about models that its own compilers prepared. */
static int get_hardware(Handle self, int *set) { return (void)self, *set = HARDWARE_GPU, 0; }

static int wrap_delegate(Handle context, Handle env, Handle self, Handle given, Handle *wrapper) {
  (void)context, (void)env, (void)self, (void)given;
  Handle delegate = new_delegate();
  return delegate ? LiteRtWrapDelegate(delegate, plug_in.destroy, wrapper) : 1;
}

static enum opgrid_status register_delegate(const char *path, int count, char **pairs) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) return fail(OPGRID_ERROR, "cannot load the delegate: ", dlerror());
  *(void **)&plug_in.create = dlsym(library, "tflite_plugin_create_delegate");
  *(void **)&plug_in.destroy = dlsym(library, "tflite_plugin_destroy_delegate");
  if (!plug_in.create || !plug_in.destroy)
    return fail(OPGRID_ERROR, path, " has no tflite_plugin_create_delegate");
  if (count > MAX_OPTIONS) return fail(OPGRID_ERROR, "a delegate takes up to 64 options", "");
  for (int i = 0; i < count; i++) {
    char *equals = strchr(pairs[i], '=');
    if (!equals) return fail(OPGRID_ERROR, "an option must be KEY=VALUE: ", pairs[i]);
    *equals = 0;
    plug_in.keys[i] = pairs[i];
    plug_in.values[plug_in.option_count++] = equals + 1;
  }
  fail(OPGRID_ERROR, "the delegate did not start", "");
  Handle accelerator, trial = new_delegate();
  if (!trial) return OPGRID_ERROR;
  plug_in.destroy(trial);
  TRY(LiteRtCreateAccelerator, &accelerator);
  TRY(LiteRtSetAcceleratorGetName, accelerator, get_name);
  TRY(LiteRtSetAcceleratorGetVersion, accelerator, get_version);
  TRY(LiteRtSetAcceleratorGetHardwareSupport, accelerator, get_hardware);
  TRY(LiteRtSetDelegateFunction, accelerator, wrap_delegate);
  TRY(LiteRtRegisterAccelerator, environment, accelerator, NULL, NULL);
  return OPGRID_OK;
}

enum opgrid_status opgrid_open(int count, char **arguments, struct opgrid_identity *identity) {
  static char name[256] = "litert-c";
  bool on_npu = count && strcmp(arguments[0], "--npu") == 0;
  bool has_delegate = count && !on_npu && strcmp(arguments[0], "--gpu") != 0;
  if (count) {
    const char *slash = strrchr(arguments[0], '/'), *file = slash ? slash + 1 : arguments[0];
    snprintf(name, sizeof name, "litert-c+%s", has_delegate ? file : on_npu ? "npu" : "gpu");
    hardware = on_npu ? HARDWARE_NPU : HARDWARE_GPU;
  }
  if (on_npu) PASS_ON(read_npu_options(count - 1, arguments + 1));
  *identity = (struct opgrid_identity){name, "ai-edge-litert", LITERT_VERSION,
                                       count ? "litert-builtin" : NULL,
                                       count ? NULL : "litert-xnnpack"};
  /* Beside a delegate XNNPACK stays off, or it would take the operators first. A model that is
   * compiled ahead of time must not meet the plug-in again. */
  EnvironmentOption given[] = {
      {OPTION_ACCELERATORS, {ANY_INTEGER, {has_delegate ? 0 : hardware}}},
      {OPTION_DISPATCH, {ANY_STRING, {.text = npu[DISPATCH]}}},
      {OPTION_PLUG_INS, {ANY_STRING, {.text = npu[PLUG_INS]}}},
  };
  TRY(LiteRtCreateEnvironment, !on_npu ? 1 : compiles_ahead() ? 2 : 3, given, &environment);
  TRY(LiteRtCreateOptions, &options);
  TRY(LiteRtSetOptionsHardwareAccelerators, options, hardware | HARDWARE_CPU);
  return has_delegate ? register_delegate(arguments[0], count - 1, arguments + 1) : OPGRID_OK;
}

static void release_buffers(void) {
  for (size_t i = 0; i < 2 * MAX_PORTS; i++) {
    if (buffers[i] && ports[i].owner == i) LiteRtDestroyTensorBuffer(buffers[i]);
    buffers[i] = NULL;
  }
}

static size_t bytes_of(int type, const Layout *layout) {
  size_t size = TYPES[type].width;
  for (unsigned axis = 0; axis < layout->rank; axis++) size *= (size_t)layout->shape[axis];
  return size;
}

/* Whether a tensor follows from constants and shapes alone. In doubt the answer is yes. */
static bool may_be_folded(Handle tensor, int *visits) {
  for (size_t i = 0; i < input_count; i++)
    if (ports[i].tensor == tensor) return false;
  bool is_computed;
  DefiningOp from;
  int code;
  size_t count;
  if (++*visits > MAX_VISITS || LiteRtGetTensorDefiningOp(tensor, &is_computed, &from) ||
      !is_computed || LiteRtGetOpCode(from.op, &code) || code == OP_SHAPE || code == OP_RANK ||
      LiteRtGetNumOpInputs(from.op, &count))
    return true;
  for (size_t i = 0; i < count; i++) {
    Handle operand;
    if (!LiteRtGetOpInput(from.op, i, &operand) && !may_be_folded(operand, visits)) return false;
  }
  return count > 0;
}

static enum opgrid_status describe_port(size_t index) {
  struct port *port = &ports[index];
  if (index < input_count)
    TRY(LiteRtGetSignatureInputTensorByIndex, signature, index, &port->tensor);
  else
    TRY(LiteRtGetSignatureOutputTensorByIndex, signature, index - input_count, &port->tensor);
  /* A tensor keeps only the last buffer that it is given, so its ports must share one. */
  for (port->owner = 0; ports[port->owner].tensor != port->tensor;) port->owner++;
  TensorType type = {0};
  if (LiteRtGetRankedTensorType(port->tensor, &type) != 0)
    TRY(LiteRtGetUnrankedTensorType, port->tensor, &type.element);
  port->type = type.element;
  /* LiteRT takes a tensor of unknown rank for a scalar, so a scalar counts. */
  port->has_open_size = type.layout.rank == 0;
  for (unsigned axis = 0; axis < type.layout.rank; axis++)
    if (type.layout.shape[axis] < 0) port->has_open_size = true;
  if (index < input_count) return OPGRID_OK;
  if (type.element < 0 || type.element >= TYPE_COUNT || !TYPES[type.element].name)
    return fail(OPGRID_UNSUPPORTED, "a tensor buffer cannot hold an output's type", "");
  /* From a constant, LiteRT copies as many bytes as the buffer holds. So that must be exact. */
  int visits = 0;
  port->may_grow = port->has_open_size && !may_be_folded(port->tensor, &visits);
  return OPGRID_OK;
}

/* If a delegate takes no dynamic tensors, LiteRT fails without a word. opgrid knows that by this
 * line with no error before it. It goes to stderr, so that it cannot overtake such an error. */
static int noted(int status) {
  if (status == RUNTIME_FAILURE && hardware != HARDWARE_CPU)
    fputs("the graph was not prepared for the delegate\n", stderr);
  return status;
}

/* Prepare the operators if that is due, and learn the shapes of the outputs. */
static enum opgrid_status prepare(void) {
  if (noted(LiteRtGetCompiledModelOutputTensorLayouts(compiled, 0, output_count, output_layouts,
                                                      true)))
    return fail(OPGRID_ERROR, "LiteRtGetCompiledModelOutputTensorLayouts failed", "");
  return OPGRID_OK;
}

static enum opgrid_status compile(void) {
  if (noted(LiteRtCreateCompiledModel(environment, model, options, &compiled)))
    return fail(OPGRID_ERROR, "LiteRtCreateCompiledModel failed", "");
  return OPGRID_OK;
}

/* The plug-in replaces the operators that it takes, and with them the signature. */
static enum opgrid_status compile_for_npu(const void *data, size_t size) {
  struct operators before = operators_of(model);
  if (compiles_ahead()) {
    LiteRtDestroyModel(model);
    model = NULL;
    PASS_ON(load_ahead(data, size, &model));
    PASS_ON(compile());
  } else {
    start_listening();
    enum opgrid_status compilation = compile();
    stop_listening();
    PASS_ON(compilation);
    PASS_ON(check_plug_in(false));
  }
  npu_share = share_of(before, operators_of(model));
  TRY(LiteRtGetModelSignature, model, 0, &signature);
  return OPGRID_OK;
}

enum opgrid_status opgrid_load(const void *data, size_t size) {
  struct opgrid_identity unused;
  if (!environment && opgrid_open(0, NULL, &unused) != OPGRID_OK) return OPGRID_ERROR;
  if (compiled) LiteRtDestroyCompiledModel(compiled);
  if (model) LiteRtDestroyModel(model);
  release_buffers();
  compiled = model = NULL;
  TRY(LiteRtCreateModelFromBuffer, environment, data, size, &model);
  TRY(LiteRtGetModelSignature, model, 0, &signature);
  TRY(LiteRtGetNumSignatureInputs, signature, &input_count);
  TRY(LiteRtGetNumSignatureOutputs, signature, &output_count);
  if (input_count > MAX_PORTS || output_count > MAX_PORTS)
    return fail(OPGRID_UNSUPPORTED, "the model has more than 256 inputs or outputs", "");
  for (size_t i = 0; i < input_count + output_count; i++) PASS_ON(describe_port(i));
  PASS_ON(hardware == HARDWARE_NPU ? compile_for_npu(data, size) : compile());
  /* A delegate says while it loads why an operator will fail, and only a failure in this step is
   * shown with those words. Open sizes must wait for the inputs. */
  for (size_t i = 0; i < input_count; i++)
    if (ports[i].has_open_size) return OPGRID_OK;
  return prepare();
}

static enum opgrid_status new_buffer(size_t index, const TensorType *type, size_t size) {
  ports[index].room = size;
  TRY(LiteRtCreateManagedTensorBuffer, environment, BUFFER_IN_HOST_MEMORY, type, size ? size : 1,
      &buffers[index]);
  return OPGRID_OK;
}

/* Host memory stays where it is after the unlock. */
static enum opgrid_status contents(size_t index, const void **data) {
  void *locked;
  TRY(LiteRtLockTensorBuffer, buffers[index], &locked, LOCK_TO_READ);
  TRY(LiteRtUnlockTensorBuffer, buffers[index]);
  *data = locked;
  return OPGRID_OK;
}

static enum opgrid_status bind_input(size_t index, const struct opgrid_tensor *given) {
  TensorType type = {0};
  while (!TYPES[type.element].name || strcmp(TYPES[type.element].name, given->dtype) != 0)
    if (++type.element == TYPE_COUNT)
      return fail(OPGRID_UNSUPPORTED, "a tensor buffer cannot hold the type ", given->dtype);
  Layout now;
  TRY(LiteRtGetCompiledModelInputTensorLayout, compiled, 0, index, &now);
  size_t shape_bytes = given->rank * sizeof *given->shape;
  if ((int)now.rank != given->rank || memcmp(now.shape, given->shape, shape_bytes) != 0)
    TRY(LiteRtCompiledModelResizeInputTensorNonStrict, compiled, 0, index, given->shape,
        (size_t)given->rank);
  type.layout.rank = given->rank;
  memcpy(type.layout.shape, given->shape, shape_bytes);
  void *data;
  PASS_ON(new_buffer(index, &type, given->size));
  TRY(LiteRtLockTensorBuffer, buffers[index], &data, LOCK_TO_WRITE);
  memcpy(data, given->data, given->size);
  TRY(LiteRtUnlockTensorBuffer, buffers[index]);
  return OPGRID_OK;
}

static enum opgrid_status bind_output(size_t index) {
  const struct port *port = &ports[index];
  if (port->owner != index) {
    buffers[index] = buffers[port->owner];
    return OPGRID_OK;
  }
  TensorType type = {port->type, output_layouts[index - input_count]};
  size_t extra = port->may_grow ? ROOM_TO_GROW : 0;
  size_t size = bytes_of(port->type, &type.layout);
  PASS_ON(new_buffer(index, &type, size + extra));
  /* Fresh memory is often zeros, and would hide a kernel that writes only part of its output. */
  void *data;
  TRY(LiteRtLockTensorBuffer, buffers[index], &data, LOCK_TO_WRITE);
  memset(data, 0x55, size);
  TRY(LiteRtUnlockTensorBuffer, buffers[index]);
  return OPGRID_OK;
}

static const char *output_name(int index) {
  const char *name = NULL;
  if ((size_t)index < output_count) LiteRtGetSignatureOutputName(signature, (size_t)index, &name);
  return name;
}

/* A buffer that is too small is our limit, unless the model states the output's size. */
static enum opgrid_status check_sizes(void) {
  TRY(LiteRtGetCompiledModelOutputTensorLayouts, compiled, 0, output_count, output_layouts, false);
  for (size_t i = 0; i < output_count; i++) {
    const struct port *port = &ports[input_count + i];
    if (bytes_of(port->type, &output_layouts[i]) > ports[port->owner].room)
      return fail(port->has_open_size ? OPGRID_UNSUPPORTED : OPGRID_ERROR,
                  "an output grew past its buffer: ", output_name((int)i));
  }
  return OPGRID_OK;
}

/* Only a delegate is held to this: LiteRT's own basic LSTM keeps its state in its inputs. */
static enum opgrid_status check_unchanged(size_t index, const struct opgrid_tensor *given) {
  for (size_t i = input_count; i < input_count + output_count; i++)
    if (ports[i].owner == index) return OPGRID_OK; /* it is judged as an output */
  const void *data;
  PASS_ON(contents(index, &data));
  if (memcmp(data, given->data, given->size) == 0) return OPGRID_OK;
  const char *share = opgrid_delegation();
  if (strcmp(share, "whole") != 0 && strcmp(share, "part") != 0) return OPGRID_OK;
  return fail(OPGRID_ERROR, "the runtime wrote into the input ", given->name);
}

enum opgrid_status opgrid_invoke(const struct opgrid_tensor *given, int count) {
  const struct opgrid_tensor *inputs[MAX_PORTS];
  release_buffers();
  for (size_t i = 0; i < input_count; i++) {
    const char *name;
    int found = 0;
    TRY(LiteRtGetSignatureInputName, signature, i, &name);
    while (found < count && strcmp(given[found].name, name) != 0) found++;
    if (found == count) return fail(OPGRID_ERROR, "no input is named ", name);
    inputs[i] = &given[found];
    PASS_ON(bind_input(i, inputs[i]));
  }
  PASS_ON(prepare());
  for (size_t i = input_count; i < input_count + output_count; i++) PASS_ON(bind_output(i));
  int failed = LiteRtRunCompiledModel(compiled, 0, input_count, buffers, output_count,
                                      buffers + input_count);
  PASS_ON(check_sizes());
  if (failed) return fail(OPGRID_ERROR, "LiteRtRunCompiledModel failed", "");
  for (size_t i = 0; i < input_count; i++) PASS_ON(check_unchanged(i, inputs[i]));
  /* A kernel may have moved an output out of its buffer. The run does not tell, but this fails. */
  return prepare();
}

enum opgrid_status opgrid_output(struct opgrid_tensor *output) {
  int i = 0;
  while (output_name(i) && strcmp(output_name(i), output->name) != 0) i++;
  if (!output_name(i)) return fail(OPGRID_ERROR, "no output is named ", output->name);
  const Layout *layout = &output_layouts[i];
  size_t index = input_count + (size_t)i;
  if (layout->rank > OPGRID_MAX_RANK)
    return fail(OPGRID_UNSUPPORTED, "an output has more than 8 dimensions: ", output->name);
  output->size = bytes_of(ports[index].type, layout);
  output->dtype = TYPES[ports[index].type].name;
  output->rank = layout->rank;
  memcpy(output->shape, layout->shape, sizeof output->shape);
  return contents(index, &output->data);
}

const char *opgrid_delegation(void) {
  Handle metrics, own;
  size_t count;
  int total, taken = 0, nodes;
  if (hardware == HARDWARE_NPU) return npu_share;
  if (hardware == HARDWARE_CPU || LiteRtCompiledModelGetDelegationMetrics(compiled, &metrics) ||
      LiteRtGetDelegationMetricsTotalNodeCount(metrics, &total) ||
      LiteRtGetNumDelegationMetricsAccelerators(metrics, &count))
    return "unknown";
  for (size_t i = 0; i < count; i++)
    if (!LiteRtGetDelegationMetricsAccelerator(metrics, i, &own) &&
        !LiteRtGetAcceleratorDelegationMetricsDelegatedNodeCount(own, &nodes))
      taken += nodes;
  return !taken ? "none" : taken < total ? "part" : "whole";
}
