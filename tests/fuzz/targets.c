// The libFuzzer targets, one for each parser of ours, in one program. FUZZ_TARGET names the one to run, and the others
// start from the code object in FUZZ_KERNEL. Bad input may be refused; it may not crash, leak or take long.
#include "checkers/trace/format.h"
#include "isa/parse.h"
#include "support/alloc.h"
#include "tests/fuzz/words.h"
#include "tools/campaign/campaign.h"
#include "tools/diff/diff.h"
#include "tools/launch/arguments.h"
#include "tools/launch/code_file.h"
#include "tools/launch/launch_file.h"
#include "tools/launch/npy.h"
#include "tools/report/render.h"
#include "tools/report/suppress.h"
#include "tools/run/emulate.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { MOST_BYTES = 16 << 20, BUDGET = 20000, MOST_WORDS = 32 };

// What is made of the input is written here, and thrown away.
static FILE *sink;

// The command ends with an error when memory runs out. Here the input is abandoned, and leaks then mean nothing.
static jmp_buf abandon;
static bool has_abandoned;

_Noreturn void out_of_memory(void) {
  has_abandoned = true;
  longjmp(abandon, 1);
}

__attribute__((visibility("default"))) int __lsan_is_turned_off(void) { return has_abandoned; }

static void look_into(struct code_object *object) {
  struct source_frame frames[8];
  for (u32 i = 0; i < object->kernel_count; i++)
    for (u64 at = 0; at < 256; at += 32)
      code_object_locate(object, object->kernels[i].entry + at, frames, COUNT_OF(frames));
  u8 *image = object->image_size < MOST_BYTES ? calloc(object->image_size + 1, 1) : NULL;
  if (image) code_object_load(object, image, 1ULL << 32);
  free(image);
}

static void fuzz_metadata(const struct blob *input, struct error *error) {
  struct code_object *object = code_object_open(input->bytes, input->size, error);
  if (!object) return;
  look_into(object);
  code_object_close(object);
}

static void fuzz_container(const struct blob *input, struct error *error) {
  struct container *container = container_open(input->bytes, input->size, error);
  size_t count = 0;
  const struct container_entry *entries = container ? container_entries(container, &count) : NULL;
  for (size_t i = 0; i < MIN(count, 16); i++) {
    const void *bytes = entries[i].size < MOST_BYTES ? container_extract(container, &entries[i], error) : NULL;
    if (bytes) fuzz_metadata(&(struct blob){.bytes = (u8 *)bytes, .size = entries[i].size}, error);
  }
  if (container) container_close(container);
}

static void fuzz_text(const struct blob *input, UNUSED struct error *error) {
  struct arena arena = {0};
  parse_insn((const char *)input->bytes, input->size, &(struct insn){0}, &(struct syntax){.arena = &arena});
  arena_free(&arena);
}

// The first word chooses the target.
static void fuzz_words(const struct blob *input, struct error *error) {
  if (input->size < 8) return;
  const struct target *target = target_at(input->bytes[0] % 16) ?: target_named("gfx1250");
  u32 lanes = target->has_both_wave_sizes && input->bytes[1] % 2 ? 64 : target->wave_size;
  if (check_words(target, lanes, (const u32 *)input->bytes + 1, input->size / 4 - 1, &(struct word_counts){0}, error))
    return;
  fprintf(stderr, "%s\n", error->message);
  abort();
}

static void render(const struct report *report) {
  render_terminal(sink, report, true);
  render_sarif(sink, report, "input");
  render_junit(sink, report);
  render_html(sink, report);
}

static bool start_launch(struct launch *launch, const struct blob *code, struct error *error) {
  *launch = (struct launch){.grid = {2, 1, 1}, .block = {64, 1, 1}};
  launch->object = code_object_open(code->bytes, code->size, error);
  if (!launch->object || !launch->object->kernel_count || launch->object->image_size > MOST_BYTES) return false;
  launch->kernel = launch->object->kernels;
  return blob_allocate(&launch->arguments, explicit_argument_bytes(launch->kernel), error);
}

// The input is a code object, whose first kernel is run under every check.
static void fuzz_kernel(const struct blob *input, struct error *error) {
  struct launch launch;
  bool ok = start_launch(&launch, input, error);
  for (u32 i = 0; ok && i < MIN(launch.kernel->explicit_count, 8); i++)
    launch_set_argument(&launch, i, "256xi32=iota", error);
  struct consan_options settings = {.checks = CONSAN_CHECKS_DEFAULT | CONSAN_CHECK_UNINITIALIZED,
                                    .memory_model = input->size % 3,
                                    .threads = 1,
                                    .max_instructions = BUDGET};
  struct emulation emulation = {0};
  if (ok && emulate(&emulation, &launch, &settings, error)) render(emulation.report);
  emulation_free(&emulation);
  launch_free(&launch);
}

// A command line, a word to a line. Words that name files are left out.
static void fuzz_arguments(const struct blob *input, struct error *error) {
  static struct blob code;
  if (!code.size && !read_file(getenv("FUZZ_KERNEL"), &code, error)) abort();
  char *text = format_text("%.*s", (int)input->size, (const char *)input->bytes), *words[MOST_WORDS + 1] = {0};
  char *rest = text;
  for (u32 count = 0; count < MOST_WORDS && rest;) {
    char *word = strsep(&rest, "\n");
    if (!strchr(word, '@')) words[count++] = word;
  }
  struct options options;
  struct launch launch;
  if (!start_launch(&launch, &code, error)) abort();
  bool ok = options_parse(&options, words, error);
  for (u32 i = 0; ok && i < MIN(options.arguments.count, launch.kernel->explicit_count); i++)
    launch_set_argument(&launch, i, options.arguments.items[i], error);
  options_free(&options);
  launch_free(&launch);
  free(text);
}

static void fuzz_npy(const struct blob *input, struct error *error) {
  struct blob blob;
  struct shape shape;
  if (!is_npy(input) || !blob_copy(&blob, input->bytes, input->size, error)) return;
  if (npy_decode(&blob, &shape, error)) array_print(sink, &shape, blob.bytes);
  blob_free(&blob);
}

static void fuzz_launch(const struct blob *input, struct error *error) {
  json_t *document = parse_json(input, error);
  struct launch launch;
  if (document && launch_from_json(&launch, document, error)) {
    json_decref(launch_to_json(&launch, error));
    launch_free(&launch);
  }
  json_decref(document);
}

// Each rule is also matched, against itself.
static void fuzz_spec(const struct blob *input, struct error *error) {
  struct campaign campaign = {.spec = parse_json(input, error)};
  if (campaign.spec && campaign_take_spec(&campaign, &(struct options){0}, error)) {
    JSON_EACH (rule, json_object_get(campaign.spec, "faults")) rule_matches(rule, rule);
    JSON_EACH (rule, json_object_get(campaign.spec, "expectations")) rule_matches(rule, rule);
  }
  campaign_free(&campaign);
}

// A ConSan log or a report: diff takes either, and a report is also a list of suppressions.
static void fuzz_result(const struct blob *input, struct error *error) {
  static struct report *first;
  struct report *result = result_from_bytes(input, error);
  if (!result) return;
  if (!first) first = report_copy(result, write_utf8);
  struct diff diff = diff_results((struct report *[]){first, result}, (const char *[]){"a", "b"});
  render_diff(sink, &diff);
  render(result);
  struct suppressions entries = {0};
  json_t *document = report_to_json(result, false);
  if (suppressions_from_json(&entries, document, "input", error)) suppressions_apply(&entries, result);
  json_decref(document);
  suppressions_free(&entries);
  arena_free(&diff.arena);
  report_destroy(result);
}

static void replay_file(const void *trace, size_t size) {
  struct consan_device *device = consan_device_create(&(struct consan_options){0});
  if (consan_replay(device, trace, size, &(struct consan_options){0})) consan_report(device);
  consan_device_destroy(device);
}

// A trace file, or else the records of one, which are given a frame so that they get past its checksum.
static void fuzz_trace(const struct blob *input, UNUSED struct error *error) {
  if (input->size && input->bytes[0] == TRACE_MAGIC[0]) return replay_file(input->bytes, input->size);
  struct trace {
    char magic[8] __attribute__((nonstring));
    u32 version;
    struct chunk_header header;
    u8 frame[];
  } *trace = allocate(sizeof *trace + ZSTD_compressBound(input->size));
  size_t stored = ZSTD_compress(trace->frame, ZSTD_compressBound(input->size), input->bytes, input->size, 1);
  *trace = (struct trace){TRACE_MAGIC, TRACE_VERSION, {(u32)input->size, (u32)stored, 0}};
  trace->header.crc = chunk_crc(0, &trace->header, trace->frame);
  replay_file(trace, sizeof *trace + stored);
  free(trace);
}

static const struct {
  const char *name;
  void (*run)(const struct blob *input, struct error *error);
} targets[] = {
    {"container", fuzz_container}, {"metadata", fuzz_metadata},   {"text", fuzz_text},   {"words", fuzz_words},
    {"kernel", fuzz_kernel},       {"arguments", fuzz_arguments}, {"npy", fuzz_npy},     {"launch", fuzz_launch},
    {"log", fuzz_result},          {"report", fuzz_result},       {"trace", fuzz_trace}, {"spec", fuzz_spec},
};

static void run_or_abandon(void (*run)(const struct blob *input, struct error *error), const struct blob *input) {
  if (!setjmp(abandon)) run(input, &(struct error){0});
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size) {
  const char *name = getenv("FUZZ_TARGET") ?: "";
  size_t at = 0;
  while (at < COUNT_OF(targets) && strcmp(targets[at].name, name) != 0) at++;
  if (!sink) let_kernels_print_to(sink = fopen("/dev/null", "w"));
  if (at == COUNT_OF(targets) || !sink) abort();
  run_or_abandon(targets[at].run, &(struct blob){.bytes = (u8 *)bytes, .size = size});
  return 0;
}
