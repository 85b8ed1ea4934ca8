/* A board's runtime that knows no names, and only float32 ABS. FAULT in the environment breaks it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

static struct opgrid_tensor result;
static float values[256];

static int has_fault(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

enum opgrid_status opgrid_load(const void *model, size_t size) {
  return size > 8 && !memcmp((const char *)model + 4, "TFL3", 4) ? OPGRID_OK : OPGRID_ERROR;
}

enum opgrid_status opgrid_invoke(const struct opgrid_tensor *inputs, int count) {
  if (count != 1 || inputs->position || strcmp(inputs->dtype, "float32")) return OPGRID_UNSUPPORTED;
  if (has_fault("hang_up") && inputs->size == 3 * 17 * sizeof(float)) _Exit(3);
  result = *inputs;
  result.data = memcpy(values, inputs->data, inputs->size);
  for (size_t i = 0; i < inputs->size / sizeof(float); i++) {
    values[i] = fabsf(values[i]);
    if (has_fault("one_ulp") && i == 9) values[i] = nextafterf(values[i], -INFINITY);
    if (has_fault("no_nan") && isnan(values[i])) values[i] = 0;
  }
  if (has_fault("flat")) result.rank = 1, result.shape[0] = (int)(result.size / sizeof(float));
  return OPGRID_OK;
}

enum opgrid_status opgrid_output(struct opgrid_tensor *output) {
  *output = result;
  return OPGRID_OK;
}

const char *opgrid_reason(void) { return "only \"float32\"\n"; }
const char *opgrid_delegation(void) { return "unknown"; }
