// The entry point. It is compiled for any CPU, so that it can step aside when the rest needs a newer one.
#include "tools/cli/commands.h"

#ifdef PORTABLE_FROM_COMMAND
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/platform/x86.h>
#include <unistd.h>

// The Debian package has a second build, for any CPU.
static int hand_over_to_portable_build(char **words) {
  char command[PATH_MAX], portable[2 * PATH_MAX];
  if (realpath("/proc/self/exe", command)) {
    snprintf(portable, sizeof portable, "%s/%s", dirname(command), PORTABLE_FROM_COMMAND);
    execv(portable, words);
  }
  fputs("consan-emu: error: this build needs an x86-64-v3 CPU (AVX2, FMA and BMI2), and this one is older\n"
        "  build one for any CPU with: meson setup build -Dportable=true\n",
        stderr);
  return 2;
}
#endif

int main(UNUSED int count, char **words) {
#ifdef PORTABLE_FROM_COMMAND
  if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(FMA) || !CPU_FEATURE_ACTIVE(BMI2))
    return hand_over_to_portable_build(words);
#endif
  return run_command_line(words + (*words != NULL));
}
