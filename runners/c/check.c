/* Run the cases of cases.c, check them, and print lines for `opgrid run --outputs`.
 * It needs no heap, no stdio and no floating point. */
#include <string.h>

#include "cases.h"

enum { BYTES_A_LINE = 48, MAX_LINE = 2 * BYTES_A_LINE + 64 };
enum verdict { PASS, UNJUDGED, UNSUPPORTED, FAIL, ERROR };
static const char *const VERDICTS[] = {"pass", "unjudged", "unsupported", "fail", "error"};

static void (*print_line)(const char *);
static char line[MAX_LINE + 2];
static size_t length;
static uint32_t checksum; /* CRC-32 of a case's lines, since a serial line may lose bytes */

static void put(char c) {
  if (length < MAX_LINE) line[length++] = c;
}

static void put_word(const char *word) {
  for (put(' '); *word; word++) put(*word < ' ' || *word > '~' ? '?' : *word);
}

static void put_number(unsigned long number) {
  char digits[24], *start = digits + sizeof digits - 1;
  *start = 0;
  do *--start = (char)('0' + number % 10);
  while (number /= 10);
  put_word(start);
}

static void begin(const char *verb) {
  memcpy(line, "opgrid", length = 6);
  put_word(verb);
}

static void end(void) {
  while (line[length - 1] == ' ') length--;
  for (size_t i = 0; i < length; i++) {
    checksum ^= (unsigned char)line[i];
    for (int bit = 0; bit < 8; bit++) checksum = checksum >> 1 ^ (checksum & 1 ? 0xedb88320u : 0);
  }
  memcpy(line + length, "\n", 2);
  print_line(line);
}

static void print_output(const struct opgrid_tensor *output) {
  const unsigned char *bytes = output->data;
  begin("output");
  put_word(output->dtype);
  for (int axis = 0; axis < output->rank; axis++) put_number((unsigned long)output->shape[axis]);
  end();
  for (size_t start = 0; start < output->size; start += BYTES_A_LINE) {
    begin("data ");
    for (size_t i = start; i < output->size && i < start + BYTES_A_LINE; i++) {
      put("0123456789abcdef"[bytes[i] >> 4]);
      put("0123456789abcdef"[bytes[i] & 15]);
    }
    end();
  }
}

/* Map an element to an unsigned number of the same order. Return 0 if it is NaN. */
static int ordered(const struct opgrid_expected *type, const void *data, size_t i, uint64_t *key) {
  const unsigned char *bytes = (const unsigned char *)data + i * type->width;
  uint64_t bits = 0, sign = (uint64_t)1 << (8 * type->width - 1);
  for (int byte = type->width - 1; byte >= 0; byte--) bits = bits << 8 | bytes[byte];
  uint64_t magnitude = bits & ~sign;
  if (type->infinity)
    *key = bits & sign ? sign - magnitude : sign + magnitude;
  else
    *key = type->is_signed ? bits ^ sign : bits;
  return !type->infinity || magnitude <= type->infinity;
}

static enum verdict judge(const struct opgrid_tensor *got, const struct opgrid_expected *right) {
  const struct opgrid_tensor *low = &right->low;
  if (!low->data) return UNJUDGED;
  if (strcmp(got->dtype, low->dtype) != 0 || got->rank != low->rank || got->size != low->size ||
      memcmp(got->shape, low->shape, low->rank * sizeof *low->shape) != 0)
    return FAIL;
  for (size_t i = 0; i < low->size / right->width; i++) {
    uint64_t value, least, most;
    int has_range = ordered(right, low->data, i, &least) & ordered(right, right->high, i, &most);
    if (ordered(right, got->data, i, &value)) {
      if (!has_range || value < least || value > most) return FAIL;
    } else if (has_range && !(right->or_nan && right->or_nan[i])) {
      return FAIL;
    }
  }
  return PASS;
}

static enum verdict stopped(enum opgrid_status status, enum verdict so_far) {
  enum verdict verdict = status == OPGRID_UNSUPPORTED ? UNSUPPORTED : ERROR;
  begin(VERDICTS[verdict]);
  put_word(opgrid_reason());
  end();
  return verdict > so_far ? verdict : so_far;
}

static enum verdict run(const struct opgrid_case *test) {
  enum verdict verdict = PASS;
  enum opgrid_status status = opgrid_load(test->model, test->model_size);
  if (status != OPGRID_OK) return stopped(status, verdict);
  begin("loaded");
  end();
  for (int number = 0; number < test->invocation_count; number++) {
    const struct opgrid_invocation *call = &test->invocations[number];
    status = opgrid_invoke(call->inputs, call->input_count);
    if (status != OPGRID_OK) return stopped(status, verdict);
    for (int i = 0; i < call->output_count; i++) {
      const struct opgrid_expected *right = &call->outputs[i];
      struct opgrid_tensor got = right->low;
      got.data = NULL;
      got.size = 0;
      if ((status = opgrid_output(&got)) != OPGRID_OK) return stopped(status, verdict);
      print_output(&got);
      enum verdict own = judge(&got, right);
      if (own > verdict) verdict = own;
    }
    begin("delegation");
    put_word(opgrid_delegation());
    end();
    if (verdict == PASS && strcmp(opgrid_delegation(), "none") == 0) verdict = UNSUPPORTED;
  }
  return verdict;
}

int opgrid_check(int first, void (*print)(const char *)) {
  unsigned long counts[ERROR + 1] = {0};
  print_line = print;
  for (int number = first; number < opgrid_case_count; number++) {
    checksum = 0xffffffffu;
    begin("1 case");
    put_number((unsigned long)number);
    put_word(opgrid_cases[number].digest);
    end();
    enum verdict verdict = run(&opgrid_cases[number]);
    counts[verdict]++;
    begin("end");
    put_number(~checksum & 0xffffffffu);
    put_word(VERDICTS[verdict]);
    if (verdict >= FAIL) put_word(opgrid_cases[number].id);
    end();
  }
  begin("done");
  for (int verdict = PASS; verdict <= ERROR; verdict++) {
    put_number(counts[verdict]);
    put_word(VERDICTS[verdict]);
  }
  end();
  return (int)(counts[FAIL] + counts[ERROR]);
}
