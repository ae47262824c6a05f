// What the analysis takes each load of guesses_kernels.c to be for.
#include "checkers/guesses/guesses.h"
#include "tests/loader/samples.h"

enum { PURPOSES = GUESS_POLL | GUESS_FEEDS_BRANCH | GUESS_SEEDS_SWAP };

static struct code_object *compile(const char *source, const char *flags) {
  char *command = format_text(CLANG "%s in -o out", flags);
  struct sample sample = make_sample(source, command);
  struct error error;
  struct code_object *object = code_object_open(sample.bytes, sample.size, &error);
  cr_assert(object, "%s", error.message);
  free(sample.bytes);
  free(command);
  return object;
}

static struct program *decode(struct code_object *object, u32 kernel) {
  struct error error;
  struct program *program = program_create_with_guesses(object, &object->kernels[kernel], 0, &error);
  cr_assert(program, "%s", error.message);
  return program;
}

#define EACH_INSN(each, program)                                                                                       \
  VEC_EACH (block, &(program)->blocks)                                                                                 \
    for (const struct insn *each = (*block)->insns; each <= block_last(*block); each++)

static void check_kernel(struct code_object *object, u32 kernel, const char *flags) {
  const char *name = object->kernels[kernel].name;
  struct program *program = decode(object, kernel);
  u32 found = 0, wanted = *name == 'p' ? GUESS_POLL : *name == 'f' ? GUESS_FEEDS_BRANCH : 0;
  if (*name == 's') wanted = GUESS_SEEDS_SWAP;
  EACH_INSN (insn, program) {
    if (!insn->memory.is_swap) found |= insn->guesses & PURPOSES;
    // Every atomic load of these kernels is a poll or a copy of one.
    if (*name == 'p' && insn->memory.reads && insn->unit == UNIT_VMEM && insn->memory.scope == SCOPE_DEVICE)
      cr_expect(insn->guesses & GUESS_POLL, "%s %s: %s", name, flags, insn->text);
    if (strstr(name, "peeled") && insn->memory.reads && insn->unit == UNIT_LDS)
      cr_expect(insn->guesses & GUESS_POLL, "%s %s: %s", name, flags, insn->text);
  }
  cr_expect_eq(found, wanted, "%s %s: %#x, not %#x", name, flags, found, wanted);
  program_destroy(program);
}

Test(guesses, polls_flags_and_seeds_are_told_from_data_at_every_optimisation_level) {
  static const char *const builds[] = {
      "gfx942 -O0",  "gfx942 -O2",  "gfx950 -O1",  "gfx1100 -O0", "gfx1100 -O3", "gfx1100 -O1 -mwavefrontsize64",
      "gfx1201 -Os", "gfx1201 -O2", "gfx1250 -O0", "gfx1250 -O2"};
  for (size_t i = 0; i < COUNT_OF(builds); i++) {
    char *flags = format_text("-xc -ffreestanding -I'%s' -I'%s/cases' -mcpu=%s", TESTS_FOLDER, TESTS_FOLDER, builds[i]);
    struct code_object *object = compile("#include \"checkers/guesses_kernels.c\"", flags);
    cr_assert_gt(object->kernel_count, 20);
    for (u32 kernel = 0; kernel < object->kernel_count; kernel++) check_kernel(object, kernel, builds[i]);
    code_object_close(object);
    free(flags);
  }
}

Test(purpose, the_dwords_of_a_scalar_load_that_no_path_reads_are_dead) {
  struct code_object *object = compile(KERNEL "k() { __asm__(\""
                                              "s_load_dwordx8 s[8:15], s[0:1], 0\\n"
                                              "s_mov_b32 s9, s8\\n"
                                              "again: s_add_u32 s2, s9, s10\\n"
                                              "s_cbranch_scc0 done\\n"
                                              "s_mov_b64 s[4:5], s[12:13]\\n"
                                              "s_branch again\\n"
                                              "done: v_mov_b32 v0, s15\"); }",
                                       "-xc -O2 -mcpu=gfx942");
  struct program *program = decode(object, 0);
  cr_assert_eq(program->entry->insns[0].memory.dead_dwords, 1 << 1 | 1 << 3 | 1 << 6);
  program_destroy(program);
  code_object_close(object);
}
