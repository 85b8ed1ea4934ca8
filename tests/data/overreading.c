/* A runtime that says what it is told of an int8 input, and reads past the end of any other. */
#include <stdio.h>
#include <string.h>

#include "runtime.h"

static char reason[256];

enum opgrid_status opgrid_invoke(const struct opgrid_tensor *x, int count) {
  snprintf(reason, sizeof reason, "%d %s %g %d", x->position, x->tensor_name, x->scale,
           (int)x->zero_point);
  if (strcmp(x->dtype, "int8") == 0) return OPGRID_UNSUPPORTED;
  return ((const char *)x->data)[x->size + 2] ? OPGRID_OK : OPGRID_ERROR;
}

enum opgrid_status opgrid_open(int count, char **arguments, struct opgrid_identity *identity) {
  identity->name = "overreading";
  return OPGRID_OK;
}

enum opgrid_status opgrid_load(const void *model, size_t size) { return OPGRID_OK; }
enum opgrid_status opgrid_output(struct opgrid_tensor *output) { return OPGRID_ERROR; }
const char *opgrid_reason(void) { return reason; }
const char *opgrid_delegation(void) { return "unknown"; }
