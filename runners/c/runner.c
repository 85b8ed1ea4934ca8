/* Serve a runtime to `opgrid run --command`, on stdin and stdout. docs/guides/devices.md builds it. */
#define _POSIX_C_SOURCE 200809L
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

enum { MAX_LINE = 4096, MAX_TENSORS = 4096, MAX_PAYLOAD = 1 << 30 };

static FILE *answers;
static struct opgrid_tensor *ports; /* the model's inputs, and then its outputs */
static int input_count, output_count;
static long long nanoseconds; /* of the last load or invoke */

static void die(const char *why) {
  fprintf(stderr, "runner: %s\n", why);
  exit(2);
}

static void *allocate(size_t size) {
  void *memory = calloc(size + 1, 1);
  if (!memory) die("out of memory");
  return memory;
}

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Read a line, and return its first word. */
static const char *read_line(void) {
  static char line[MAX_LINE + 1];
  if (!fgets(line, sizeof line, stdin)) exit(0);
  const char *word = strchr(line, '\n') ? strtok(line, " \n") : NULL;
  if (!word) die("a line is empty or too long");
  return word;
}

static const char *next_word(void) {
  const char *word = strtok(NULL, " \n");
  if (!word) die("a line has too few words");
  return word;
}

static long next_number(long limit) {
  char *end;
  long number = strtol(next_word(), &end, 10);
  if (*end || number < 0 || number > limit) die("a number is out of range");
  return number;
}

static char *next_name(void) {
  const char *word = next_word();
  char *name = allocate(strlen(word));
  for (char *end = name; *word; end++) {
    unsigned byte = (unsigned char)*word++;
    if (byte == '%' && word[0] && word[1] && sscanf(word, "%2x", &byte) == 1) word += 2;
    *end = (char)byte;
  }
  return name;
}

static void *read_payload(size_t *size) {
  *size = (size_t)next_number(MAX_PAYLOAD);
  void *data = allocate(*size);
  if (fread(data, 1, *size, stdin) != *size) exit(0);
  return data;
}

/* Return 0 if the rank is more than a tensor can hold. The stream stays in step. */
static int read_shape(struct opgrid_tensor *tensor) {
  tensor->rank = (int)next_number(64);
  for (int axis = 0; axis < tensor->rank; axis++)
    tensor->shape[axis % OPGRID_MAX_RANK] = (int32_t)next_number(MAX_PAYLOAD);
  return tensor->rank <= OPGRID_MAX_RANK;
}

static double next_real(void) {
  char *text = next_name();
  double number = strtod(text, NULL);
  free(text);
  return number;
}

static void read_ports(void) {
  for (int i = 0; i < input_count + output_count; i++) {
    free((void *)ports[i].name);
    free((void *)ports[i].tensor_name);
    free((void *)ports[i].dtype);
  }
  free(ports);
  input_count = (int)next_number(MAX_TENSORS);
  output_count = (int)next_number(MAX_TENSORS);
  ports = allocate((input_count + output_count) * sizeof *ports);
  for (struct opgrid_tensor *port = ports; port < ports + input_count + output_count; port++) {
    if (strcmp(read_line(), "port") != 0) die("expected a port");
    port->name = next_name();
    port->tensor_name = next_name();
    port->position = (int)next_number(MAX_TENSORS);
    port->dtype = next_name();
    port->scale = (float)next_real();
    port->zero_point = (int32_t)next_real();
    if (!read_shape(port)) port->rank = 0;
  }
}

static int read_input(struct opgrid_tensor *tensor) {
  if (strcmp(read_line(), "tensor") != 0) die("expected a tensor");
  const char *name = next_name();
  *tensor = (struct opgrid_tensor){.position = -1, .tensor_name = ""};
  for (int i = 0; i < input_count; i++)
    if (strcmp(ports[i].name, name) == 0) *tensor = ports[i];
  tensor->name = name;
  tensor->dtype = next_name();
  int fits = read_shape(tensor);
  tensor->data = read_payload(&tensor->size);
  return fits;
}

static void send_name(const char *name) {
  fputs(*name ? " " : " %00", answers);
  for (const unsigned char *c = (const unsigned char *)name; *c; c++)
    fprintf(answers, isalnum(*c) || strchr("-_.", *c) ? "%c" : "%%%02X", *c);
}

static void send_failure(enum opgrid_status status, const char *why) {
  const char *verb = status == OPGRID_UNSUPPORTED ? "unsupported" : "error";
  fprintf(answers, "%s %zu\n%s", verb, strlen(why), why);
}

static void send_outputs(void) {
  int count = output_count, copied = 0;
  /* Fetch all before the first is sent, so that a failure can still be the answer. */
  struct opgrid_tensor *outputs = allocate(count * sizeof *outputs);
  enum opgrid_status status = OPGRID_OK;
  for (int i = 0; i < count && status == OPGRID_OK; i++) {
    outputs[i] = ports[input_count + i];
    if ((status = opgrid_output(&outputs[i])) != OPGRID_OK) break;
    outputs[i].data = memcpy(allocate(outputs[i].size), outputs[i].data, outputs[i].size);
    copied++;
  }
  if (status == OPGRID_OK)
    fprintf(answers, "outputs %d %s\n", count, opgrid_delegation());
  else
    send_failure(status, opgrid_reason());
  for (int i = 0; i < count && status == OPGRID_OK; i++) {
    fputs("tensor", answers);
    send_name(outputs[i].name);
    fprintf(answers, " %s %d", outputs[i].dtype, outputs[i].rank);
    for (int axis = 0; axis < outputs[i].rank; axis++)
      fprintf(answers, " %ld", (long)outputs[i].shape[axis]);
    fprintf(answers, " %zu\n", outputs[i].size);
    fwrite(outputs[i].data, 1, outputs[i].size, answers);
  }
  for (int i = 0; i < copied; i++) free((void *)outputs[i].data);
  free(outputs);
}

static void introduce(int count, char **arguments) {
  struct opgrid_identity identity = {0};
  if (strcmp(next_word(), "1") != 0) die("it speaks protocol version 1 only");
  if (opgrid_open(count, arguments, &identity) != OPGRID_OK) {
    send_failure(OPGRID_ERROR, opgrid_reason());
    exit(2);
  }
  fputs("opgrid 1", answers);
  send_name(identity.name);
  fputs("\n", answers);
  if (identity.version) fprintf(answers, "version %s %s\n", identity.tool, identity.version);
  if (identity.fallback) fprintf(answers, "setting fallback %s\n", identity.fallback);
  if (identity.same_as) fprintf(answers, "setting same_as %s\n", identity.same_as);
  fputs("offers compile time ports\nready\n", answers);
}

static void load(void) {
  static void *current;
  size_t size;
  void *model = read_payload(&size);
  long long started = now();
  enum opgrid_status status = opgrid_load(model, size);
  nanoseconds = now() - started;
  free(current);
  current = model;
  if (status == OPGRID_OK)
    fputs("ok\n", answers);
  else
    send_failure(status, opgrid_reason());
}

static void invoke(void) {
  int count = (int)next_number(MAX_TENSORS), fits = 1;
  struct opgrid_tensor *inputs = allocate(count * sizeof *inputs);
  for (int i = 0; i < count; i++) fits &= read_input(&inputs[i]);
  long long started = now();
  enum opgrid_status status = fits ? opgrid_invoke(inputs, count) : OPGRID_UNSUPPORTED;
  nanoseconds = now() - started;
  if (status == OPGRID_OK)
    send_outputs();
  else
    send_failure(status, fits ? opgrid_reason() : "an input has more than 8 dimensions");
  for (int i = 0; i < count; i++) {
    free((void *)inputs[i].name);
    free((void *)inputs[i].dtype);
    free((void *)inputs[i].data);
  }
  free(inputs);
}

int main(int count, char **arguments) {
  /* Whatever the runtime prints goes to stderr, and cannot corrupt an answer. */
  answers = fdopen(dup(1), "wb");
  if (!answers || dup2(2, 1) < 0) die("cannot open stdout");
  if (strcmp(read_line(), "opgrid") != 0) die("expected the handshake");
  introduce(count - 1, arguments + 1);
  while (fflush(answers) == 0) {
    const char *verb = read_line();
    if (strcmp(verb, "load") == 0)
      load();
    else if (strcmp(verb, "ports") == 0)
      read_ports();
    else if (strcmp(verb, "invoke") == 0)
      invoke();
    else if (strcmp(verb, "compile") == 0)
      fprintf(answers, "compiled %s\n", opgrid_delegation());
    else if (strcmp(verb, "time") == 0)
      fprintf(answers, "nanoseconds %lld\n", nanoseconds);
    else
      die("unknown request");
  }
  return 0;
}
