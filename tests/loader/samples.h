// Files for the loader's tests, made by the real toolchain.
#pragma once

#include "support/alloc.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#define CLANG "clang-22 --target=amdgcn-amd-amdhsa -nogpulib "
#define KERNEL "__attribute__((amdgpu_kernel, visibility(\"protected\"))) void "

struct sample {
  u8 *bytes;
  size_t size;
};

// Runs `commands` in an empty folder that holds `source` as "in", and returns the file "out" that they leave.
static inline struct sample make_sample(const char *source, const char *commands) {
  char *script = format_text(
      "set -e; d=$(mktemp -d); trap 'rm -r $d' EXIT; cd $d; cat >in <<'END'\n%s\nEND\n%s; cat out", source, commands);
  FILE *pipe = popen(script, "r"); // NOLINT(bugprone-command-processor)
  struct sample sample = {allocate_raw(1 << 22), 0};
  sample.size = fread(sample.bytes, 1, 1 << 22, pipe);
  cr_assert_eq(pclose(pipe), 0, "%s", commands);
  free(script);
  sample.bytes = reallocate(sample.bytes, sample.size + !sample.size); // so that ASan sees a read past the end
  return sample;
}

#define ASSERT_HOLDS(text, part) cr_assert(strstr(text, part), "'%s' lacks '%s'", text, part)
