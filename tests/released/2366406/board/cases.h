/* The cases that `opgrid unpack --format c` writes to cases.c, and the checker in check.c. */
#ifndef OPGRID_CASES_H
#define OPGRID_CASES_H

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Put before each array. Define it to place them in a section of flash, for example. */
#ifndef OPGRID_DATA
#define OPGRID_DATA __attribute__((aligned(16)))
#endif

struct opgrid_expected {
  struct opgrid_tensor low; /* its data is NULL where only the host can judge */
  const void *high;
  const unsigned char *or_nan; /* for each element, whether NaN is right too; or NULL */
  int width;                   /* of an element; a complex number is two, and a string is bytes */
  int is_signed;
  uint64_t infinity; /* its bits, or 0 if the type is no float */
};

struct opgrid_invocation {
  const struct opgrid_tensor *inputs;
  int input_count;
  const struct opgrid_expected *outputs;
  int output_count;
};

struct opgrid_case {
  const char *id, *digest;
  const void *model;
  size_t model_size;
  const struct opgrid_invocation *invocations;
  int invocation_count;
};

extern const struct opgrid_case opgrid_cases[];
extern const int opgrid_case_count;

/* Run the cases from number `first` on, and return how many failed. `print` gets whole lines. */
int opgrid_check(int first, void (*print)(const char *line));

#ifdef __cplusplus
}
#endif
#endif
