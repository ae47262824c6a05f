// Opening code objects, whole and damaged.
#include "loader/code_object.h"
#include "loader/demangle.h"
#include "support/hash.h"
#include "tests/loader/samples.h"

static const char with_variables[] =
    "int table[4] = {5, 6, 7, 8}, *second = &table[1], zeros[1000];\n"
    "static inline void inner(int *out) {\n"
    "  __builtin_amdgcn_s_sleep(3);\n"
    "}\n"
    "static inline void outer(int *out) { inner(out); }\n" KERNEL "fill(int *out, short n) {\n"
    "  outer(out);\n"
    "  *out = *second + zeros[n] + __builtin_amdgcn_workgroup_size_x();\n"
    "}";

static struct code_object *open_sample(const char *source, const char *commands) {
  struct sample sample = make_sample(source, commands);
  struct error error;
  struct code_object *object = code_object_open(sample.bytes, sample.size, &error);
  cr_assert(object, "%s", error.message);
  free(sample.bytes);
  return object;
}

Test(code_object, gives_the_version_target_and_arguments_that_it_was_compiled_with) {
  const char *targets[] = {"gfx942", "gfx1250", "gfx11-generic"};
  for (u32 version = 4; version <= 6; version++) {
    char *command =
        format_text(CLANG "-O2 -mcpu=%s -mcode-object-version=%u -xc in -o out", targets[version - 4], version);
    struct code_object *object = open_sample(with_variables, command);
    cr_assert_eq(object->version, version);
    cr_assert_str_eq(object->target, targets[version - 4]);
    cr_assert_eq(object->kernel_count, 1);
    const struct kernel *kernel = object->kernels;
    cr_assert_str_eq(kernel->name, "fill");
    cr_assert_eq(kernel->entry, code_object_symbol_named(object, "fill")->address);
    cr_assert_eq(kernel->explicit_count, 2);
    cr_assert(kernel->arguments[1].offset == 8 && kernel->arguments[1].size == 2);
    cr_assert(version == 4 || kernel->arguments[2].hidden);
    code_object_close(object);
    free(command);
  }
}

Test(code_object, a_pointer_to_a_variable_follows_the_load_address) {
  struct code_object *object = open_sample(with_variables, CLANG "-O2 -mcpu=gfx942 -xc in -o out");
  u8 *image = allocate(object->image_size);
  u64 base = 0x123400000000, second = code_object_symbol_named(object, "second")->address;
  code_object_load(object, image, base);
  u64 pointed = *(u64 *)(image + second) - base;
  cr_assert_str_eq(code_object_symbol_at(object, pointed)->name, "table");
  cr_assert_eq(*(int *)(image + pointed), 6);
  cr_assert(second >= object->writable_address && object->text_address < object->writable_address);
  free(image);
  code_object_close(object);
}

Test(code_object, an_inlined_instruction_gives_each_call_that_led_to_it) {
  const char *debug_flags[] = {"-g", "-gline-tables-only", "-gdwarf-4", "-g -gz=zlib"};
  for (size_t i = 0; i < COUNT_OF(debug_flags); i++) {
    char *command = format_text(CLANG "-O2 -mcpu=gfx942 %s -xc in -o out", debug_flags[i]);
    struct code_object *object = open_sample(with_variables, command);
    const u8 *sleep = memmem(object->text, object->text_size, &(u32){0xbf8e0003}, 4);
    struct source_frame frames[8];
    cr_assert_eq(code_object_locate(object, object->text_address + (sleep - object->text), frames, 8), 3, "%s",
                 command);
    char *stack = format_text("%s %s:%u, %s %s:%u, %s %s:%u", frames[0].function, frames[0].file, frames[0].line,
                              frames[1].function, frames[1].file, frames[1].line, frames[2].function, frames[2].file,
                              frames[2].line);
    cr_assert_str_eq(stack, "inner in:3, outer in:5, fill in:7");
    cr_assert_eq(object->hash, fnv1a(object->bytes, object->size));
    free(stack);
    free(command);
    code_object_close(object);
  }
}

Test(code_object, a_descriptor_without_metadata_is_a_kernel) {
  struct code_object *object = open_sample(".globl bare\n.p2align 8\nbare: s_endpgm\n.rodata\n.p2align 6\n"
                                           ".amdhsa_kernel bare\n.amdhsa_kernarg_size 16\n.amdhsa_next_free_vgpr 1\n"
                                           ".amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel",
                                           CLANG "-w -mcpu=gfx1100 -xassembler in -o out");
  cr_assert_eq(object->kernel_count, 1);
  cr_assert_str_eq(object->kernels->name, "bare");
  cr_assert(!object->kernels->has_metadata && object->kernels->kernarg_size == 16);
  cr_assert_eq(object->kernels->entry, object->text_address);
  code_object_close(object);
}

Test(code_object, holds_the_kernels_of_every_object_in_the_link_even_when_stripped) {
  struct code_object *object = open_sample(KERNEL "NAME(int *out) {}",
                                           "for k in a b; do " CLANG "-mcpu=gfx950 -DNAME=$k -c -xc in -o $k.o; done;"
                                           "ld.lld-22 -shared -s a.o b.o -o out");
  cr_assert_eq(object->kernel_count, 2);
  cr_assert(object->kernels[0].explicit_count == 1 && object->kernels[1].explicit_count == 1);
  code_object_close(object);
}

Test(code_object, a_wrong_kind_of_file_is_refused_with_what_to_do) {
  const char *cases[][2] = {
      {": >out", "empty"},
      {"cp in out", "not an ELF file"},
      {"cp /bin/true out", "not an AMDGPU code object"},
      {CLANG "-mcpu=gfx942 -xc in -c -o out", "ld.lld -shared"},
      {CLANG "-mcpu=gfx942 -xc in -c -emit-llvm -o out", "LLVM IR"},
      {CLANG "-mcpu=gfx942 -xc in -S -o out", "assembly"},
      {CLANG "-mcpu=gfx942 -xc in -c -o o; ld.lld-22 -shared o -o out", "'missing' is undefined"},
      {CLANG "-mcpu=gfx942 -xc in -c -o o; head -c 900 o >out", "truncated"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    struct sample sample = make_sample(
        "extern __attribute__((visibility(\"default\"))) int missing;" KERNEL "k(void) { missing = 1; }", cases[i][0]);
    struct error error;
    cr_assert_null(code_object_open(sample.bytes, sample.size, &error));
    ASSERT_HOLDS(error.message, cases[i][1]);
    free(sample.bytes);
  }
}

Test(code_object, a_damaged_file_is_refused_or_keeps_every_promise) {
  struct sample sample = make_sample(with_variables, CLANG "-O2 -g -mcpu=gfx942 -xc in -o out");
  u8 *bytes = allocate_raw(sample.size);
  u32 opened = 0, trials = 4000;
  for (u64 trial = 0; trial < trials; trial++) {
    memcpy(bytes, sample.bytes, sample.size);
    for (u64 i = 0; i < 6; i++) bytes[hash_pair(trial, i) % sample.size] = (u8)hash_pair(~trial, i);
    struct error error;
    struct code_object *object = code_object_open(bytes, sample.size, &error);
    if (!object) continue;
    opened++;
    u8 *image = object->image_size < 1 << 20 ? allocate(object->image_size) : NULL;
    if (image) code_object_load(object, image, 0);
    for (const struct kernel *kernel = object->kernels; kernel < object->kernels + object->kernel_count; kernel++) {
      if (kernel->entry - object->text_address >= object->text_size) cr_assert_fail("trial %lu", trial);
      for (u32 i = 0; i < kernel->argument_count; i++)
        if ((u64)kernel->arguments[i].offset + kernel->arguments[i].size > kernel->kernarg_size) cr_assert_fail();
      struct source_frame frames[4];
      for (u64 offset = 0; offset < 64; offset += 8) code_object_locate(object, kernel->entry + offset, frames, 4);
    }
    free(image);
    code_object_close(object);
  }
  cr_assert(opened > 0 && opened < trials);
  free(bytes);
  free(sample.bytes);
}

Test(demangle, gives_the_signature_or_else_the_symbol) {
  struct arena arena = {0};
  cr_assert_str_eq(demangle(&arena, "_Z5scaleIfEvPT_i"), "void scale<float>(float*, int)");
  cr_assert_str_eq(demangle(&arena, "_Z3addPDF16_S_"), "add(_Float16*, _Float16*)");
  cr_assert_str_eq(demangle(&arena, "_Z3addPDF16b"), "add(std::bfloat16_t*)");
  cr_assert_str_eq(demangle(&arena, "f"), "f");
  // Each argument names the one before it twice.
  const char *doubling = "_Z1f1AIiiE";
  for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
    doubling = arena_format(&arena, "%sS_IS%c_S%c_E", doubling, *digit, *digit);
  cr_assert_str_eq(demangle(&arena, doubling), doubling);
  arena_free(&arena);
}

Test(code_object, is_tritons_by_its_producer_wherever_the_linker_puts_that_string) {
  for (u32 i = 0; i < 8; i++) {
    char *command = format_text(CLANG "-O2 -g -fdebug-compilation-dir=/folder%u -mcpu=gfx942 -S -xc in -o a.s; "
                                      "sed -i 's/\\(asciz.\\)\".*clang version[^\"]*/\\1\"%s/' a.s; " CLANG
                                      "-mcpu=gfx942 a.s -o out",
                                i, i ? "triton" : "other");
    struct code_object *object = open_sample(KERNEL "triton(int *out) { *out = 1; }", command);
    cr_assert_eq(object->language, i ? LANGUAGE_TRITON : LANGUAGE_C);
    code_object_close(object);
    free(command);
  }
}
