// The findings that known compilers cause in correct source. docs/compiler-bugs.md says where each was seen.
#pragma once

#include "checkers/findings.h"

struct compiler_bug {
  enum language language;
  u32 last_clang; // the newest major version that is known to have it, or 0 for Triton, whose files name none
  u32 pipelines;  // a bit for each
  const char *kind;
  bool (*matches)(const struct kept_finding *kept);
  const char *text;   // what the compiler does, and the way round
  bool is_on_purpose; // so it is only a warning
};

const struct compiler_bug *compiler_bug_behind(const struct kept_finding *kept); // or NULL
