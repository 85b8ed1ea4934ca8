/* An external delegate that takes float32 ABS. The option fault=wrong|abort|refuse|overwrite
 * breaks it. With fault=static it takes no dynamic tensors, as most delegates do not.
 *
 * It declares the leading fields of LiteRT's C structs itself, so it builds without headers. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK, FAILED };
enum { BUILTIN_ABS = 101, TYPE_FLOAT32 = 1, ALLOW_DYNAMIC_TENSORS = 1 };

struct list { int size; int items[]; };
struct node { struct list *inputs, *outputs; };

struct tensor {
  int type;
  float *values;
  struct list *shape;
  float scale;
  int32_t zero_point;
  int allocation;
  size_t bytes;
  void *unused[8];
};

struct context;
typedef int step(struct context *, struct node *);

struct kernel {
  void *init, *free;
  step *prepare, *invoke;
  void *profiling_string;
  int32_t builtin;
  const char *name;
  int version;
  void *unused[3];
};

struct delegate {
  void *data;
  int (*prepare)(struct context *, struct delegate *);
  void *buffer_callbacks[3];
  int64_t flags;
  void *builder;
};

struct context {
  size_t tensor_count;
  int (*get_plan)(struct context *, struct list **);
  struct tensor *tensors;
  void *implementation;
  int (*resize)(struct context *, struct tensor *, struct list *);
  void *report_error, *add_tensors;
  int (*get_node)(struct context *, int, struct node **, struct kernel **);
  int (*replace)(struct context *, struct kernel, const struct list *, struct delegate *);
};

static char fault[16];

static int has_fault(const char *name) { return strcmp(fault, name) == 0; }

static struct list *new_list(int size) {
  struct list *list = malloc(sizeof *list + size * sizeof(int));
  list->size = size;
  return list;
}

static int shape_output(struct context *context, struct node *node) {
  const struct list *shape = context->tensors[node->inputs->items[0]].shape;
  struct list *copy = new_list(shape->size);
  memcpy(copy->items, shape->items, shape->size * sizeof(int));
  return context->resize(context, &context->tensors[node->outputs->items[0]], copy);
}

static int compute(struct context *context, struct node *node) {
  const struct tensor *input = &context->tensors[node->inputs->items[0]];
  float *output = context->tensors[node->outputs->items[0]].values;
  if (has_fault("abort")) {
    fputs("the delegate gives up\n", stderr);
    abort();
  }
  for (size_t i = 0; i < input->bytes / sizeof(float); i++)
    output[i] = fabsf(input->values[i]) * (has_fault("wrong") ? 1.0001f : 1.0f);
  if (has_fault("overwrite")) memcpy(input->values, output, input->bytes);
  return OK;
}

static int take_first_abs(struct context *context, struct delegate *delegate) {
  struct list *plan;
  if (has_fault("refuse")) {
    fputs("fp16 is not supported, using fp32\nNPU: no such layer\n", stderr);
    return FAILED;
  }
  if (context->get_plan(context, &plan) != OK) return FAILED;
  for (int i = 0; i < plan->size; i++) {
    struct node *node;
    struct kernel *kernel;
    if (context->get_node(context, plan->items[i], &node, &kernel) != OK) return FAILED;
    if (kernel->builtin != BUILTIN_ABS) continue;
    if (context->tensors[node->inputs->items[0]].type != TYPE_FLOAT32) continue;
    struct kernel ours = {.prepare = shape_output, .invoke = compute, .name = "Abs", .version = 1};
    struct list *taken = new_list(1);
    taken->items[0] = plan->items[i];
    int status = context->replace(context, ours, taken, delegate);
    free(taken);
    return status;
  }
  return OK;
}

struct delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                               void (*report)(const char *)) {
  fault[0] = 0;
  for (size_t i = 0; i < count; i++) {
    if (strcmp(keys[i], "fault") != 0) {
      report("unknown option");
      return NULL;
    }
    snprintf(fault, sizeof fault, "%s", values[i]);
  }
  struct delegate *delegate = calloc(1, sizeof *delegate);
  delegate->prepare = take_first_abs;
  delegate->flags = has_fault("static") ? 0 : ALLOW_DYNAMIC_TENSORS;
  return delegate;
}

void tflite_plugin_destroy_delegate(struct delegate *delegate) { free(delegate); }
