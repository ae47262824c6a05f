// The entry point. It is compiled for any CPU, so that it can say when the rest needs a newer one.
#include "tools/cli/commands.h"

int main(UNUSED int count, char **words) {
#ifdef NEEDS_X86_64_V3
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    fputs("consan-emu: error: this build needs an x86-64-v3 CPU (AVX2, FMA and BMI2), and this one is older\n"
          "  build one for any CPU with: meson setup build -Dportable=true\n",
          stderr);
    return 2;
  }
#endif
  return run_command_line(words + (*words != NULL));
}
