/* The part of litert.c for an NPU's compiler plug-in and dispatch library. Only it includes this. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PLUG_INS, DISPATCH, COMPILE, MAKER, CHIP, FLAGS, TOOL, NPU_OPTIONS };
static const char *const NPU_OPTION_NAMES[] = {"plugins", "dispatch", "compile", "maker",
                                               "chip",    "flags",    "tool"};
static const char *npu[NPU_OPTIONS] = {"", "", "load", "", "", "", "apply_plugin_main"};
static char npu_log[1 << 16]; /* what LiteRT printed while it compiled */

static bool compiles_ahead(void) { return strcmp(npu[COMPILE], "ahead") == 0; }

static enum opgrid_status read_npu_options(int count, char **pairs) {
  for (int i = 0; i < count; i++) {
    size_t length = strcspn(pairs[i], "=");
    int n = 0;
    while (n < NPU_OPTIONS && (strlen(NPU_OPTION_NAMES[n]) != length ||
                               strncmp(NPU_OPTION_NAMES[n], pairs[i], length) != 0))
      n++;
    if (n == NPU_OPTIONS || !pairs[i][length])
      return fail(OPGRID_ERROR, "--npu has no such KEY=VALUE: ", pairs[i]);
    npu[n] = pairs[i] + length + 1;
  }
  if (!compiles_ahead() && strcmp(npu[COMPILE], "load") != 0)
    return fail(OPGRID_ERROR, "compile must be load or ahead, not ", npu[COMPILE]);
  if (!*npu[PLUG_INS] || !*npu[DISPATCH])
    return fail(OPGRID_ERROR, "--npu needs plugins=DIR and dispatch=DIR", "");
  if (compiles_ahead() && (!*npu[MAKER] || !*npu[CHIP]))
    return fail(OPGRID_ERROR, "compile=ahead needs maker=NAME and chip=NAME", "");
  return OPGRID_OK;
}

/* With the CPU allowed, LiteRT only logs that a plug-in failed. So stderr goes to a file. */

static FILE *captured;
static int real_stderr;

static void start_listening(void) {
  if (!(captured = tmpfile())) return;
  real_stderr = dup(2);
  dup2(fileno(captured), 2);
}

static void stop_listening(void) {
  *npu_log = 0;
  if (!captured) return;
  dup2(real_stderr, 2);
  close(real_stderr);
  rewind(captured);
  npu_log[fread(npu_log, 1, sizeof npu_log - 1, captured)] = 0;
  fclose(captured);
  fputs(npu_log, stderr);
}

static enum opgrid_status check_plug_in(bool failed) {
  if (!strstr(npu_log, "Initialize plugin at"))
    return fail(OPGRID_ERROR, "the plug-in did not load", "");
  if (!failed && strstr(npu_log, "Partitioned subgraph<0>") && !strstr(npu_log, "Plugin errs") &&
      !strstr(npu_log, "Failed to apply compiler plugins"))
    return OPGRID_OK;
  char *first = strstr(npu_log, "\nERROR: ");
  return fail(OPGRID_ERROR, "the plug-in failed: ",
              first ? strtok(first + strlen("\nERROR: "), "\n") : "it gave no reason");
}

/* Have LiteRT's tool compile a model into a file, and load that. `flags` is split at spaces. */
static enum opgrid_status load_ahead(const void *data, size_t size, Handle *loaded) {
  static const char SCRIPT[] =
      "exec \"$0\" --cmd=apply --libs=\"$1\" --soc_manufacturer=\"$2\" --soc_model=\"$3\" $4 "
      "--model=\"$5\" --o=\"$6\"";
  const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
  char source[512], target[sizeof source + 4];
  snprintf(source, sizeof source, "%s/opgrid-XXXXXX", folder);
  int file = mkstemp(source), status = -1;
  if (file < 0) return fail(OPGRID_ERROR, "cannot write a file in ", folder);
  snprintf(target, sizeof target, "%s.npu", source);
  bool is_written = write(file, data, size) == (ssize_t)size;
  close(file);
  start_listening();
  pid_t child = is_written ? fork() : -1;
  if (!child) {
    execlp("sh", "sh", "-c", SCRIPT, npu[TOOL], npu[PLUG_INS], npu[MAKER], npu[CHIP], npu[FLAGS],
           source, target, (char *)NULL);
    _exit(127);
  }
  if (child > 0) waitpid(child, &status, 0);
  stop_listening();
  enum opgrid_status result = check_plug_in(status != 0);
  if (result == OPGRID_OK && LiteRtCreateModelFromFile(environment, target, loaded))
    result = fail(OPGRID_ERROR, "the compiled model does not load", "");
  unlink(source);
  unlink(target);
  if (child > 0 && WIFSIGNALED(status)) raise(WTERMSIG(status)); /* a crash stays a crash */
  return result;
}

struct operators { size_t dispatched, plumbing, others; };

static struct operators operators_of(Handle some_model) {
  struct operators found = {0};
  Handle graph, op;
  size_t count = 0;
  if (!LiteRtGetModelSubgraph(some_model, 0, &graph)) LiteRtGetNumSubgraphOps(graph, &count);
  for (size_t i = 0; i < count && !LiteRtGetSubgraphOp(graph, i, &op); i++) {
    int code = -1;
    const char *name = "";
    if (!LiteRtGetOpCode(op, &code) && code == OP_CUSTOM) LiteRtGetCustomCode(op, &name);
    if (code == OP_CUSTOM && (!*name || strcmp(name, "DISPATCH_OP") == 0))
      found.dispatched++;
    else if (code == OP_QUANTIZE || code == OP_DEQUANTIZE)
      found.plumbing++;
    else
      found.others++;
  }
  return found;
}

/* As for any delegate, to take only the QUANTIZE and DEQUANTIZE is to take nothing. */
static const char *share_of(struct operators before, struct operators after) {
  if (!after.dispatched || (before.others && after.others == before.others)) return "none";
  return after.plumbing || after.others ? "part" : "whole";
}
