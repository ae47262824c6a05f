// v1 is zero, v2 an operand and v3 a result; s[4:5] is the memory, s8 the last value read and s9 the digest.
#include "tests/emu/small_program.h"

#include "support/hash.h"
#include "tests/checkers/sync_assembly.h"
#include "tests/loader/samples.h"

#include <unistd.h>

enum { BATCH = 100, DIGEST_BASE = 31 };

static const struct target *target;
static struct sample code;

static u32 below(u64 *state, u32 count) { return (u32)((*state = hash_pair(*state, count)) >> 32) % count; }

static struct small_step looping_step(u64 *state, u32 count) {
  enum step_kind kind = below(state, 3) ? STEP_EXCHANGE : STEP_PEEK;
  u32 word = below(state, FLAGS), value = below(state, 2), checked = below(state, 2);
  return (struct small_step){kind, word, value, checked, below(state, count + 1)};
}

// No two stores have the same value, which would be no race.
static struct small_step forward_step(u64 *state, u32 kinds, u32 thread, u32 at, u32 count) {
  struct small_step step = {.target = at + 1};
  do step.kind = below(state, STEP_STORE + 1);
  while (!(kinds >> step.kind & 1));
  bool is_plain = step.kind >= STEP_LOAD;
  step.word = (is_plain ? FLAGS : 0) + !below(state, 3);
  step.value = 1 + (is_plain ? thread * MOST_STEPS + at : below(state, 2));
  step.checked = below(state, 3) / 2;
  if (step.kind == STEP_PEEK && below(state, 2)) step.target = at;
  else if (step_reads(&step) && below(state, 2)) step.target += below(state, count - at);
  return step;
}

static struct small_program generate(u64 seed, bool has_loops) {
  u64 state = seed;
  struct small_program program = {seed, 2 + below(&state, 2), .has_loops = has_loops};
  program.is_one_group = !has_loops && !below(&state, 4);
  program.resident = has_loops && !below(&state, 3) ? 1 + below(&state, program.threads - 1) : program.threads;
  u32 kinds = below(&state, 3) ? ~0U : 1 + below(&state, (2 << STEP_STORE) - 1); // few kinds often need one schedule
  for (u32 thread = 0; thread < program.threads; thread++) {
    u32 count = program.step_count[thread] = 1 + below(&state, MOST_STEPS);
    for (u32 at = 0; at < count; at++)
      program.steps[thread][at] =
          has_loops ? looping_step(&state, count) : forward_step(&state, kinds, thread, at, count);
  }
  return program;
}

u32 apply_step(const struct small_program *program, u32 thread, u32 at, struct small_memory *memory) {
  const struct small_step *step = &program->steps[thread][at];
  u32 *word = &memory->words[step->word], old = *word;
  if (step_writes(step)) *word = step->value + (step->kind == STEP_ADD || step->kind == STEP_BLIND_ADD ? old : 0);
  u32 next = step_reads(step) && old == step->checked ? step->target : at + 1;
  if (step_reads(step) && !program->has_loops && next != at)
    memory->digests[thread] = memory->digests[thread] * DIGEST_BASE + old + 1;
  return next;
}

static void emit_drain(const struct sync_code *role) {
  emit_wait(role, QUEUE_LOAD, 0);
  emit_wait(role, QUEUE_STORE, 0);
}

static void emit_step(const struct sync_code *role, const struct small_step *step) {
  static const char *const texts[] = {"atomic_swap v3, v1, v2", "atomic_add v3, v1, v2", "load_dword v3, v1",
                                      "atomic_add v1, v2",      "store_dword v1, v2",    "load_dword v3, v1",
                                      "store_dword v1, v2"};
  bool is_atomic = step->kind < STEP_LOAD, is_cdna = target->generation == GFX9;
  const char *returns = step->kind > STEP_ADD ? "" : is_cdna ? "sc0" : "th:TH_ATOMIC_RETURN";
  bool has_scope = is_atomic && (!is_cdna || step->kind == STEP_PEEK || step->kind == STEP_SET);
  if (is_atomic && target->memory.write_back) fprintf(role->out, "%s\n", target->memory.write_back);
  emit_drain(role);
  fprintf(role->out, "v_mov_b32 v2, %u\nglobal_%s, s[4:5] offset:%u %s %s\n", step->value, texts[step->kind],
          4 * step->word, returns, has_scope ? target->memory.device_scope_bits : "");
  emit_drain(role);
  if (is_atomic) fprintf(role->out, "%s\n", target->memory.invalidate_device);
  emit_drain(role);
}

static void emit_thread(const struct sync_code *role, const struct small_program *program, u32 thread) {
  FILE *out = role->out;
  fprintf(out, "s_mov_b32 exec_lo, 1\nv_mov_b32 v1, 0\ns_mov_b32 s9, 0\n");
  for (u32 at = 0; at < program->step_count[thread]; at++) {
    const struct small_step *step = &program->steps[thread][at];
    fprintf(out, ".L%lu_%u_%u:\n", program->seed, thread, at);
    emit_step(role, step);
    if (!step_reads(step)) continue;
    char *jump = format_text("s_cmp_eq_u32 s8, %u\ns_cbranch_scc1 .L%lu_%u_%u\n", step->checked, program->seed, thread,
                             step->target);
    fprintf(out, "v_readfirstlane_b32 s8, v3\n%s", step->target == at ? jump : "");
    if (!program->has_loops)
      fprintf(out, "s_mul_i32 s9, s9, %u\ns_add_u32 s9, s9, s8\ns_add_u32 s9, s9, 1\n", DIGEST_BASE);
    if (step->target != at && step->target != at + 1) fputs(jump, out);
    free(jump);
  }
  fprintf(out, ".L%lu_%u_%u:\nv_mov_b32 v2, s9\nglobal_store_dword v1, v2, s[4:5] offset:%u\n", program->seed, thread,
          program->step_count[thread], 4 * (WORDS + thread));
}

static void emit_program(FILE *assembly, const struct small_program *program) {
  struct sync_code roles[MOST_THREADS] = {0};
  for (u32 thread = 0; thread < program->threads; thread++) {
    struct sync_code *role = &roles[thread];
    *role = (struct sync_code){.target = target, .out = open_memstream(&role->text, &role->size)};
    emit_thread(role, program, thread);
    fclose(role->out);
  }
  char *name = format_text("k%lu", program->seed);
  u32 waves = program->is_one_group ? program->threads : 1;
  emit_kernel(assembly, name, false, roles, program->threads / waves, waves, 1);
  for (u32 thread = 0; thread < program->threads; thread++) free(roles[thread].text);
  free(name);
}

struct consan_device *start_small_program(const struct small_program *program, struct consan_options options,
                                          u64 *address) {
  options.checks = CONSAN_CHECK_RACE;
  options.threads = 1;
  options.resident = program->resident;
  struct consan_device *device = consan_device_create(&options);
  struct consan_module *module = consan_module_load(device, code.bytes, code.size);
  cr_assert(module, "%s", consan_last_error(device));
  *address = consan_allocate(device, sizeof(struct small_memory), "memory", 0);
  memset(consan_bytes(device, *address, sizeof(struct small_memory)), 0, sizeof(struct small_memory));
  char *name = format_text("k%lu", program->seed);
  u32 waves = program->is_one_group ? program->threads : 1;
  cr_assert(consan_queue_launch(device, 0,
                                &(struct consan_launch){.kernel = consan_module_kernel(module, name),
                                                        .grid = {program->threads / waves},
                                                        .block = {waves * target->wave_size},
                                                        .arguments = address,
                                                        .argument_bytes = sizeof *address}));
  free(name);
  return device;
}

void each_small_program(bool has_loops, u64 count, void (*check)(const struct small_program *program)) {
  const char *wanted = getenv("CONSAN_SMALL_PROGRAMS");
  for (u64 batch = 0; batch < (wanted ? strtoull(wanted, NULL, 10) : count) / BATCH; batch++) {
    target = target_named(batch % 2 ? "gfx1201" : "gfx942");
    struct small_program programs[BATCH];
    char path[] = "/tmp/consan-small-XXXXXX.s";
    FILE *assembly = fdopen(mkstemps(path, 2), "w");
    for (u32 i = 0; i < BATCH; i++) {
      programs[i] = generate(batch * BATCH + i, has_loops);
      emit_program(assembly, &programs[i]);
    }
    fclose(assembly);
    char *command = format_text(CLANG "-w -mcpu=%s %s -o out", target->name, path);
    code = make_sample("", command);
    for (u32 i = 0; i < BATCH; i++) check(&programs[i]);
    unlink(path); // after a failure it stays, to be read
    free(code.bytes);
    free(command);
  }
}
