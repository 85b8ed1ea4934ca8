/* What runner.c and check.c need from a runtime. litert.c is one; write another for yours. */
#ifndef OPGRID_RUNTIME_H
#define OPGRID_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPGRID_MAX_RANK 8

enum opgrid_status { OPGRID_OK, OPGRID_UNSUPPORTED, OPGRID_ERROR };

struct opgrid_tensor {
  const char *name;  /* in the signature serving_default */
  int position;      /* among the main graph's inputs, or its outputs */
  const char *dtype; /* NumPy's name, "bfloat16" or "string" */
  int rank;
  int32_t shape[OPGRID_MAX_RANK];
  const void *data; /* row-major and little-endian */
  size_t size;      /* in bytes */
  const char *tensor_name; /* in the main graph */
  float scale;             /* 0 if it is not quantized, or has a scale for each channel */
  int32_t zero_point;
};

/* Replace the model and its state. The bytes stay valid until the next call. */
enum opgrid_status opgrid_load(const void *model, size_t size);

enum opgrid_status opgrid_invoke(const struct opgrid_tensor *inputs, int count);

/* An output comes as the model describes it. Fill in its data and size, and correct its shape and
 * dtype to what the runtime gave. The data must last until the next call. */
enum opgrid_status opgrid_output(struct opgrid_tensor *output);

/* Why the last call did not return OPGRID_OK. */
const char *opgrid_reason(void);

/* How much of the model ran on the accelerator: "whole", "part", "none" or "unknown". */
const char *opgrid_delegation(void);

/* Only runner.c needs the rest. */

struct opgrid_identity {
  const char *name;
  const char *tool, *version; /* for results and the rules of known bugs, or NULL */
  const char *fallback; /* the back end whose kernels run what a delegate leaves, or NULL */
  const char *same_as;  /* a back end with the same kernels, whose known bugs apply, or NULL */
};

/* Start the runtime, given the arguments of the command line. */
enum opgrid_status opgrid_open(int count, char **arguments, struct opgrid_identity *identity);

#ifdef __cplusplus
}
#endif
#endif
