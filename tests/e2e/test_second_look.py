"""A racing load is an error only if its value reaches a result."""

from harness import TestCase, compile_kernel, run

SOURCE = """#include "gpu.h"
KERNEL k(GLOBAL int *x, GLOBAL int *out, int rounds, int keeps) {
  int own = x[TID / 128];
  __asm__ volatile("" : "+v"(own));
  if (TID == 0) x[0] = own + 100;
  if (keeps) out[TID] = own;
  _Pragma("nounroll") for (int i = 0; i < rounds; i++) __asm__ volatile(".rept 60\\ns_nop 0\\n.endr");
}"""


class SecondLook(TestCase):
    def test_the_length_of_a_launch_does_not_change_the_verdict(self):
        launch = [compile_kernel(SOURCE, "gfx942"), "--grid", 1, "--block", 128, "--arg", "1xi32=3", "--arg", "128xi32"]
        for rounds in (1, 200_000):  # 25 million instructions
            harmless, kept = (run(*launch, "--arg", f"i32={rounds}", "--arg", f"i32={keeps}") for keeps in (0, 1))
            self.assert_outcome(harmless, "clean")
            self.assert_outcome(kept, "diagnosed", "race/no-sync")
