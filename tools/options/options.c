// The table of options, and its parser. It is not getopt, whose global state belongs to the user's program when we run
// inside one as its HIP library.
#include "tools/options/options.h"

#include "tools/common/input_limits.h"
#include "tools/launch/code_file.h"
#include "tools/options/trace.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

// Some minutes on one core. A loop that runs away ends as `timeout` instead of stalling a CI job.
#define DEFAULT_BUDGET 50000000000

const char *const check_names[] = {"race", "bounds", "barrier", "wait", "hazard", "registers", "uninitialized", NULL};
const char *const memory_model_names[] = {"coherent", "sc", "weak", NULL};
const char *const engine_names[] = {"inline-shadow", "record-replay", "sampled", "supercollider", NULL};
static const char *const preset_names[] = {"low", "default", "high", "higher", "max", NULL};
static const char *const numerics_names[] = {"chip", "fast", NULL};
const char *const register_mode_names[] = {"hardware", "unlimited", NULL};

#define PARSER(name)                                                                                                   \
  static bool name(UNUSED const struct option_row *row, UNUSED const char *value, void *field,                         \
                   UNUSED struct error *error)

PARSER(parse_switch) { return *(bool *)field = true; }

PARSER(parse_text) {
  *(const char **)field = value;
  return true;
}

PARSER(parse_list) {
  VEC_PUSH((word_list *)field, value);
  return true;
}

PARSER(parse_target) {
  free(*(char **)field);
  *(char **)field = canonical_target(value);
  CONTAINER_OF(field, struct options, target)->features = strchr(value, ':');
  return true;
}

PARSER(parse_trace) { return parse_traced_wave(value, field, error); }

PARSER(parse_u64) { return parse_count(value, row->least, row->most, field, error); }

PARSER(parse_u32) {
  u64 number;
  if (!parse_count(value, row->least, row->most, &number, error)) return false;
  *(u32 *)field = (u32)number;
  return true;
}

PARSER(parse_real) {
  char *end;
  f64 number = *(f64 *)field = strtod(value, &end);
  return (!*end && number >= 0 && isfinite(number)) || fail(error, "'%s' is not a number of 0 or more", value);
}

PARSER(parse_seconds) {
  return (parse_real(row, value, field, error) && *(f64 *)field > 0) ||
         fail(error, "'%s' is not a number above 0", value);
}

PARSER(parse_extents) {
  u32 *extents = field;
  extents[0] = extents[1] = extents[2] = 1;
  const char *rest = value;
  for (int i = 0; i < 3 && isdigit((u8)*rest); i++) {
    char *end;
    u64 extent = strtoull(rest, &end, 10);
    if (!extent || extent > UINT32_MAX) return fail(error, "each size must be from 1 to %u", UINT32_MAX);
    extents[i] = (u32)extent;
    if (!*end) return true;
    if (!strchr(",xX", *end)) break;
    rest = end + 1 + (end[1] == ' ');
  }
  return fail(error, "'%s' is not one to three sizes, such as 256, 4,2 or 4x2x2", value);
}

PARSER(parse_origin) {
  struct origin *origin = field;
  *origin = (struct origin){0};
  for (const char *rest = value; origin->dimensions < 3 && isdigit((u8)*rest);) {
    char *end;
    u64 offset = strtoull(rest, &end, 10);
    origin->offset[origin->dimensions++] = (u32)offset;
    if (offset > UINT32_MAX || (*end && *end != ',')) break;
    if (!*end) return true;
    rest = end + 1;
  }
  return fail(error, "'%s' is not one to three offsets below 2^32, such as 0 or 16,8", value);
}

static bool find_choice(const struct option_row *row, const char *word, size_t length, u32 *index,
                        struct error *error) {
  for (*index = 0; row->choices[*index]; ++*index)
    if (strlen(row->choices[*index]) == length && !strncasecmp(row->choices[*index], word, length)) return true;
  struct text_stream list;
  text_begin(&list);
  for (u32 i = 0; row->choices[i]; i++) fprintf(list.out, "%s%s", i ? ", " : "", row->choices[i]);
  fail(error, "'%.*s' is not one of %s", (int)length, word, text_end(&list));
  free(list.text);
  return false;
}

// For an enum.
PARSER(parse_choice) { return find_choice(row, value, strlen(value), field, error); }

// For a bool, which the second choice sets.
PARSER(parse_either) {
  u32 index;
  if (!find_choice(row, value, strlen(value), &index, error)) return false;
  *(bool *)field = index;
  return true;
}

// Sets a bit for each choice in the list, or clears it for an option that starts with --no-.
PARSER(parse_set) {
  u32 bits = 0, all = 0, index;
  for (u32 i = 0; row->choices[i]; i++) all |= 1U << i;
  for (const char *word = value; *word; word += strspn(word, ", ")) {
    size_t length = strcspn(word, ", ");
    if (length == strlen("all") && !strncasecmp(word, "all", length)) bits = all;
    else if (find_choice(row, word, length, &index, error)) bits |= 1U << index;
    else return false;
    word += length;
  }
  *(u32 *)field = starts_with(row->name, "--no-") ? *(u32 *)field & ~bits : *(u32 *)field | bits;
  return true;
}

PARSER(parse_trace_path) {
  CONTAINER_OF(field, struct options, trace_path)->device.engines |= 1 << CONSAN_RECORD_REPLAY;
  return parse_text(row, value, field, error);
}

PARSER(parse_schedule) {
  return consan_is_schedule(value)
             ? parse_text(row, value, field, error)
             : fail(error, "'%s' is no schedule; they look like rounds, lockstep, reversed@3, held-2 or steps=0:3,1:2",
                    value);
}

// ConSan's presets.
PARSER(parse_preset) {
  static const u32 strides[][2] = {{1024, 1024}, {256, 256}, {16, 16}, {1, 4}, {1, 1}};
  struct consan_sampling *sampling = field;
  u32 index;
  if (!find_choice(row, value, strlen(value), &index, error)) return false;
  sampling->workgroup_stride = strides[index][0];
  sampling->cell_stride = strides[index][1];
  return true;
}

// For a field in which 0 means that none was given.
PARSER(parse_offset) { return parse_u32(row, value, field, error) && ++*(u32 *)field; }

#define AT(member) .field = offsetof(struct options, member)
#define RANGE(from, to) .least = (from), .most = (to)
#define ONCE .is_not_repeated = true
#define TUNES(engine) .engines = 1 << CONSAN_##engine

// In the order of --help.
// clang-format off
static const struct option_row rows[] = {
  {"--kernel", "NAME", OPTIONS_SELECT, parse_text, AT(kernel), .help = "a mangled or plain name, or a glob"},
  {"--target", "GFX", OPTIONS_SELECT, parse_target, AT(target), .help = "one of the file's targets; for a program, all runs each"},

  {"--grid", "X[,Y[,Z]]", OPTIONS_LAUNCH, parse_extents, AT(grid), .help = "workgroups"},
  {"--block", "X[,Y[,Z]]", OPTIONS_LAUNCH, parse_extents, AT(block),
   .help = "work-items in each (default: the kernel's required size, or 256)"},
  {"--cluster", "X[,Y[,Z]]", OPTIONS_LAUNCH, parse_extents, AT(cluster), .help = "workgroups in a cluster (gfx1250)"},
  {"--global-offset", "X[,Y[,Z]]", OPTIONS_LAUNCH, parse_origin, AT(origin),
   .help = "OpenCL's first work-item; one number for each dimension of get_work_dim()"},
  {"--lds", "BYTES", OPTIONS_LAUNCH, parse_u32, AT(lds), RANGE(0, MAX_LDS_BYTES), .help = "dynamic LDS"},
  {"--stack", "BYTES", OPTIONS_LAUNCH, parse_u32, AT(stack), RANGE(1, MAX_STACK_BYTES),
   .help = "each work-item's dynamic stack"},
  {"--arg", "SPEC", OPTIONS_LAUNCH, parse_list, AT(arguments), .help = "the next argument; missing ones are guessed"},

  {"--print", "N", OPTIONS_BUFFERS, parse_list, AT(prints), ONCE, .help = "print argument N, counted from 0"},
  {"--save", "N=FILE", OPTIONS_BUFFERS, parse_list, AT(saves), ONCE,
   .help = "write it: raw bytes, unless FILE ends in .npy"},
  {"--expect", "N=FILL", OPTIONS_BUFFERS | OPTIONS_EXPECT, parse_list, AT(expects), .help = "check it against a FILL"},
  {"--rtol", "X", OPTIONS_BUFFERS | OPTIONS_EXPECT, parse_real, AT(rtol), .help = "the relative error that --expect allows (default: 0)"},
  {"--atol", "X", OPTIONS_BUFFERS | OPTIONS_EXPECT, parse_real, AT(atol), .help = "the absolute error, likewise"},
  {"--keep-buffers", NULL, OPTIONS_BUFFERS, parse_switch, AT(keep_buffers), ONCE,
   .help = "put each buffer's bytes in the JSON report, for diff"},
  {"--save-launch", "FILE", OPTIONS_BUFFERS | OPTIONS_PROGRAM, parse_text, AT(save_launch), ONCE,
   .help = "write this launch, or a program's first, in a form that runs elsewhere"},
  {"--capture", "DIR", OPTIONS_PROGRAM, parse_text, AT(capture), ONCE,
   .help = "write each launch of a program, or those of --kernel"},

      {"--devices", "N", OPTIONS_CHECK, parse_u32, AT(device.gpus), RANGE(1, CONSAN_MOST_GPUS),
   .help = "how many GPUs a program sees, or a kernel is launched on (default: 1)"},
  {"--check-launches", "N", OPTIONS_PROGRAM, parse_u32, AT(checked_launches), RANGE(1, UINT32_MAX),
   .help = "check the first N launches of each kernel and shape; the rest only run"},
  {"--autotune-configs", "N", OPTIONS_PROGRAM, parse_u32, AT(autotune_configs), RANGE(1, UINT32_MAX),
   .help = "try only the first N configurations of Triton's autotuner"},
  {"--allow-no-launch", NULL, OPTIONS_PROGRAM, parse_switch, AT(allow_no_launch),
   .help = "a program that launches no kernel may be clean"},

  {"--check", "LIST", OPTIONS_CHECK | OPTIONS_SCAN, parse_set, AT(device.checks), .choices = check_names,
   .help = "add checks that were dropped; all are on"},
  {"--no-check", "LIST", OPTIONS_CHECK | OPTIONS_SCAN, parse_set, AT(device.checks), .choices = check_names,
   .help = "drop checks, or all"},
  {"--same-value-races", NULL, OPTIONS_CHECK, parse_switch, AT(device.same_value_races),
   .help = "unordered writes of one value are races too"},
  {"--memory-model", "NAME", OPTIONS_CHECK, parse_choice, AT(device.memory_model), .choices = memory_model_names,
   .help = "what a load sees (default: coherent)"},
  {"--registers", "MODE", OPTIONS_CHECK | OPTIONS_SCAN, parse_either, AT(device.unlimited_registers), .choices = register_mode_names,
   .help = "whether registers past the allocation work (default: hardware)"},
  {"--numerics", "MODE", OPTIONS_CHECK, parse_either, AT(device.fast_sums), .choices = numerics_names,
   .help = "matrix and dot sums as the chip gives them (default), or as fused multiply-adds"},
  {"--seed", "N", OPTIONS_CHECK, parse_u64, AT(device.seed), RANGE(0, INT64_MAX), ONCE,
   .help = "the schedule (default: 0)"},
  {"--seeds", "N", OPTIONS_CHECK, parse_u32, AT(seeds), RANGE(1, UINT32_MAX), ONCE,
   .help = "try N schedules from --seed on, until one is not clean"},
    {"--schedule", "NAME", OPTIONS_CHECK, parse_schedule, AT(device.schedule), ONCE,
   .help = "this one alone, as a finding names it; rounds is the usual first"},
  {"--explore", NULL, OPTIONS_CHECK, parse_switch, AT(device.explores), ONCE, .help = "try every schedule of a small launch"},
  {"--threads", "N", OPTIONS_CHECK | OPTIONS_SCAN, parse_u32, AT(device.threads), RANGE(1, MAX_THREADS),
   .help = "default: every core. Never changes a result"},
  {"--max-instructions", "N", OPTIONS_CHECK, parse_u64, AT(device.max_instructions), RANGE(0, INT64_MAX),
   .help = "the budget in wave instructions (default: 50 billion; 0: none)"},
  {"--resident", "N", OPTIONS_CHECK, parse_u32, AT(device.resident), RANGE(1, UINT32_MAX),
   .help = "a cap on resident workgroups"},
  {"--trace-wave", "[X,Y,Z:]N", OPTIONS_CHECK, parse_trace, AT(device.trace),
   .help = "print what wave N of that workgroup (default: the first) runs and changes"},

  {"--engine", "LIST", OPTIONS_CHECK, parse_set, AT(device.engines), .choices = engine_names,
   .help = "what looks for races (default: inline-shadow); all compares them on one execution"},
  {"--trace", "FILE", OPTIONS_CHECK, parse_trace_path, AT(trace_path), ONCE,
   .help = "run the record-replay engine, and keep its trace for `replay`"},
  {"--consan-limits", NULL, OPTIONS_CHECK, parse_switch, AT(device.consan_limits),
   .help = "see only what ConSan would: LDS, its retention, no wait counters"},
  {"--preset", "NAME", OPTIONS_CHECK, parse_preset, AT(device.sampling), .choices = preset_names,
   TUNES(SAMPLED), .help = "both strides of the sampled engine"},
  {"--workgroup-stride", "N", OPTIONS_CHECK, parse_u32, AT(device.sampling.workgroup_stride), RANGE(1, INT32_MAX),
   TUNES(SAMPLED), .help = "it takes one workgroup in N (default: 256)"},
  {"--workgroup-offset", "N", OPTIONS_CHECK, parse_offset, AT(device.sampling.workgroup_offset), RANGE(0, INT32_MAX),
   TUNES(SAMPLED), .help = "which one (default: by the seed)"},
  {"--cell-stride", "N", OPTIONS_CHECK, parse_u32, AT(device.sampling.cell_stride), RANGE(1, INT32_MAX),
   TUNES(SAMPLED), .help = "and one 4-byte cell in N (default: 256)"},
  {"--cell-offset", "N", OPTIONS_CHECK, parse_offset, AT(device.sampling.cell_offset), RANGE(0, INT32_MAX),
   TUNES(SAMPLED), .help = "which one (default: by the seed)"},
  {"--banks", "N", OPTIONS_CHECK, parse_u32, AT(device.sampling.banks), RANGE(1, INT32_MAX),
   TUNES(SAMPLED), .help = "and the first N accesses of an instruction in a workgroup (default: 8)"},
  {"--delay", "N", OPTIONS_CHECK, parse_u32, AT(device.delay), RANGE(1, 4096),
   TUNES(SUPERCOLLIDER), .help = "SuperCollider watches a value for N accesses of its workgroup (default: 256)"},

  {"--json", "FILE", OPTIONS_REPORT | OPTIONS_JSON, parse_text, AT(report_paths[FORM_JSON]), ONCE,
   .help = "the report as JSON; - is standard output"},
  {"--sarif", "FILE", OPTIONS_REPORT, parse_text, AT(report_paths[FORM_SARIF]), ONCE, .help = "as SARIF 2.1.0"},
  {"--junit", "FILE", OPTIONS_REPORT, parse_text, AT(report_paths[FORM_JUNIT]), ONCE, .help = "as JUnit XML"},
  {"--html", "FILE", OPTIONS_REPORT | OPTIONS_LEDGER, parse_text, AT(report_paths[FORM_HTML]), ONCE,
   .help = "as one page, with a timeline for each race"},
  {"--suppress", "FILE", OPTIONS_REPORT, parse_list, AT(suppress),
   .help = "set known findings aside: a suppression file, or an earlier JSON report"},
  {"--write-baseline", "FILE", OPTIONS_REPORT, parse_text, AT(write_baseline), ONCE,
   .help = "write today's findings as a suppression file"},
  {"--strict", NULL, OPTIONS_REPORT | OPTIONS_CAMPAIGN, parse_switch, AT(device.strict), .help = "warnings count as errors"},
  {"--quiet", NULL, OPTIONS_REPORT, parse_switch, AT(quiet), .help = "say nothing about a clean run"},

  {"--timing", NULL, OPTIONS_TIMING, parse_switch, AT(timing),
   .help = "say how long the emulation took, and how much of it more threads cannot share"},

  {"--repeat", "N", OPTIONS_HARDWARE, parse_u32, AT(repeat), RANGE(1, MAX_REPEATS),
   .help = "run it N times on the GPU, each in a fresh process"},
  {"--timeout", "SECONDS", OPTIONS_HARDWARE, parse_seconds, AT(time_limit), .help = "for each run (default: 60)"},
  {"--device", "N", OPTIONS_HARDWARE, parse_u32, AT(gpu), RANGE(0, INT32_MAX), .help = "which GPU (default: 0)"},
  {"--hip-library", "FILE", OPTIONS_HARDWARE, parse_text, AT(hip_library), .help = "the runtime, if not the machine's own"},
  {"--log", "FILE", OPTIONS_HARDWARE, parse_text, AT(log), ONCE, .help = "keep all that the runtime and ConSan print"},

  {"--fault", "KIND", OPTIONS_FAULT, parse_list, AT(faults), .help = "a kind of fault, such as drop-barrier"},
  {"--site", "ID", OPTIONS_INJECT, parse_text, AT(site), .help = "an identity that `sites` prints"},
  {"--value", "X", OPTIONS_INJECT, parse_text, AT(fault_value), .help = "the fault's parameter, where its default will not do"},
  {"-o", "PATH", OPTIONS_INJECT | OPTIONS_CAMPAIGN, parse_text, AT(output), ONCE, .help = "where the result goes"},
  {"--shard", "I/N", OPTIONS_CAMPAIGN, parse_text, AT(shard), .help = "run only part I of N, counted from 0 or from 1"},
  {"--hardware", NULL, OPTIONS_CAMPAIGN, parse_switch, AT(on_hardware), .help = "run the rows on this machine's GPU"},
  {"--trials", "N", OPTIONS_CAMPAIGN, parse_u32, AT(trials), RANGE(1, 1 << 20),
   .help = "seeds for sampled and supercollider (default: 30), or runs on a GPU"},
  {"--markdown", "FILE", OPTIONS_LEDGER, parse_text, AT(markdown), .help = "the ledger as Markdown"},

  {"--help", NULL, UINT32_MAX, parse_switch, AT(help), .help = "this text; COMMAND --help is about one command"},
  {"--version", NULL, UINT32_MAX, parse_switch, AT(version), .help = "the version"},
};
// clang-format on

const struct option_row *option_at(size_t index) { return index < COUNT_OF(rows) ? &rows[index] : NULL; }

// How many letters two names share at their two ends, which is enough to spot a slip of the finger.
static size_t likeness(const char *a, size_t a_length, const char *b) {
  size_t b_length = strlen(b), shorter = MIN(a_length, b_length), head = 0, tail = 0;
  while (head < shorter && a[head] == b[head]) head++;
  while (head + tail < shorter && a[a_length - 1 - tail] == b[b_length - 1 - tail]) tail++;
  return head + tail + 2 >= MAX(a_length, b_length) || head == shorter ? head + tail : 0;
}

static const struct option_row *find_row(const char *word, struct error *error) {
  if (!strcmp(word, "-h")) word = "--help";
  if (!strcmp(word, "--output") || starts_with(word, "--output=")) word = "-o";
  size_t length = strcspn(word, "="), best = strlen("--");
  const struct option_row *nearest = NULL;
  for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
    if (strlen(row->name) == length && !strncmp(row->name, word, length)) return row;
    size_t score = likeness(word, length, row->name);
    if (score > best) best = score, nearest = row;
  }
  if (nearest) fail(error, "unknown option %.*s; did you mean %s?", (int)length, word, nearest->name);
  else fail(error, "unknown option %.*s; --help lists them", (int)length, word);
  return NULL;
}

bool options_parse(struct options *options, char **words, struct error *error) {
  *options =
      (struct options){.seeds = 1, .device = {.checks = CONSAN_CHECKS_DEFAULT, .max_instructions = DEFAULT_BUDGET}};
  for (const char *word; !options->program && (word = *words++);) {
    if (!strcmp(word, "--")) {
      options->program = words;
      continue;
    }
    if (word[0] != '-' || !word[1]) {
      VEC_PUSH(&options->operands, word);
      continue;
    }
    const struct option_row *row = find_row(word, error);
    if (!row) return false;
    const char *value = strchr(word, '=');
    if (value && !row->value_name) return fail(error, "%s takes no value", row->name);
    if (value) value++;
    else if (row->value_name && *words && !starts_with(*words, "--")) value = *words++;
    if (row->value_name && !(value && *value)) return fail(error, "%s needs a value: %s", row->name, row->value_name);
    if (!row->parse(row, value, (char *)options + row->field, error)) return fail_within(error, "%s", row->name);
    VEC_PUSH(&options->given, (struct given_option){row, value});
  }
  const struct consan_options *device = &options->device;
  if (device->explores && device->schedule)
    return fail(error, "--explore tries every schedule, and --schedule only one");
  return !device->explores || device->memory_model != CONSAN_MODEL_WEAK ||
         fail(error, "--explore tries the orders of accesses, and not what `weak` lets them see");
}

void options_free(struct options *options) {
  for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++)
    if (row->parse == parse_list) VEC_FREE((word_list *)((char *)options + row->field));
  VEC_FREE(&options->operands);
  VEC_FREE(&options->given);
  free(options->target);
}

bool option_given(const struct options *options, const char *name) {
  VEC_EACH (given, &options->given) {
    if (!strcmp(given->row->name, name)) return true;
  }
  return false;
}

bool options_allow(const struct options *options, u32 groups, const char *what, struct error *error) {
  VEC_EACH (given, &options->given) {
    if (!(given->row->groups & groups)) return fail(error, "%s does not apply to %s", given->row->name, what);
  }
  return true;
}

static void add_word(FILE *out, const char *word) {
  fputc(' ', out);
  write_shell_word(out, word);
}

char *reproducing_command(const struct options *options, u64 seed, const char *schedule) {
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  bool is_ours = !strcmp(program_invocation_short_name, "consan-emu");
  write_shell_word(out, is_ours ? program_invocation_name : "consan-emu");
  VEC_EACH (operand, &options->operands) add_word(out, *operand);
  VEC_EACH (given, &options->given) {
    if (given->row->is_not_repeated) continue;
    add_word(out, given->row->name);
    if (given->value) add_word(out, given->value);
  }
  fprintf(out, " --seed %" PRIu64, seed);
  if (schedule) add_word(out, "--schedule"), add_word(out, schedule);
  if (options->program) add_word(out, "--");
  for (char **word = options->program; word && *word; word++) add_word(out, *word);
  return text_end(&stream);
}
