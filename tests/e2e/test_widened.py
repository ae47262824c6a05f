"""Atomics on bytes and halves, which compilers widen to the dword around them, at the very end of their memory."""

import numpy as np
from harness import TARGETS, TestCase, compile_kernel, run
from launches import Launch

SOURCE = """#include "gpu.h"
KERNEL add_bytes(GLOBAL char *out) { fetch_add(out + TID % 5, 1, RELAXED, DEVICE); }
KERNEL or_bytes(GLOBAL char *out) { __scoped_atomic_fetch_or(out + TID % 5, 4, RELAXED, DEVICE); }
KERNEL and_bytes(GLOBAL char *out) { __scoped_atomic_fetch_and(out + TID % 5, 1, RELAXED, DEVICE); }
KERNEL add_halves(GLOBAL _Float16 *out) { fetch_add(out + TID % 5, 1, RELAXED, DEVICE); }
KERNEL in_lds(GLOBAL char *out) {
  SHARED __attribute__((aligned(4))) char counts[5];
  if (TID < 5) counts[TID] = 3;
  sync();
  fetch_add(counts + TID % 5, 1, RELAXED, WORKGROUP);
  sync();
  if (TID < 5) out[TID] = counts[TID];
}
KERNEL add_word(GLOBAL int *out) { fetch_add(out + 1, 1, RELAXED, DEVICE); }
KERNEL next_byte(GLOBAL char *out) { fetch_add(out + 5, 1, RELAXED, DEVICE); }
KERNEL load_word(GLOBAL int *out) { out[0] = out[1 + TID]; }
"""


class Widened(TestCase):
    def launch(self, target, kernel, dtype, block, expected=None):
        wanted = {} if expected is None else {0: np.full(5, expected, dtype)}
        launch = Launch(compile_kernel(SOURCE, target), 1, [np.full(5, 3, dtype)], wanted, block)
        return run(*launch.flags(self.folder), "--kernel", kernel)

    def test_they_are_clean_and_take_effect(self):
        rows = [("add_bytes", np.int8, 23), ("or_bytes", np.int8, 7), ("and_bytes", np.int8, 1)]
        rows += [("add_halves", np.float16, 23), ("in_lds", np.int8, 23)]
        for target in TARGETS:
            for kernel, dtype, expected in rows:
                with self.subTest(target=target, kernel=kernel):
                    self.assert_outcome(self.launch(target, kernel, dtype, 100, expected), "clean")

    def test_what_needs_the_bytes_past_the_end_is_an_error(self):
        for kernel in ("add_word", "next_byte", "load_word"):
            with self.subTest(kernel=kernel):
                self.assertIn("out-of-bounds", self.launch("gfx942", kernel, np.int8, 1).errors)
