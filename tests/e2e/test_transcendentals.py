"""The transcendentals against AMD's captures from gfx1100 and gfx1201, in ROCm/rocm-systems (MIT)."""

import numpy as np
from harness import TARGETS, TestCase, compile_kernel, run, run_tool
from registers import Step, run_steps

MEASURED = ("gfx1100", "gfx1201")

# By MODE's denormal field and FP16_OVFL: the FNV-1a digests of v_log_f16 and v_exp_f16, over every input in order.
HALF_DIGESTS = {
    (0, 0): (0x7B139780C1BECC29, 0xA9B68CFE7B8372D8),
    (0, 1): (0x3999DFCE791D6C29, 0xBDC5546B38D182D8),
    (1, 0): (0xAB561022E31BA143, 0xA9B68CFE7B8372D8),
    (1, 1): (0xAB21F15C2191EB2B, 0xBDC5546B38D182D8),
    (2, 0): (0x7B139780C1BECC29, 0x7A49D8175530C589),
    (2, 1): (0x3999DFCE791D6C29, 0x36D64DCB7D64D589),
    (3, 0): (0xAB561022E31BA143, 0x7A49D8175530C589),
    (3, 1): (0xAB21F15C2191EB2B, 0x36D64DCB7D64D589),
}
HALVES = """#include "gpu.h"
KERNEL halves(GLOBAL _Float16 *logs, GLOBAL _Float16 *powers, int denormals, int saturates) {
  unsigned short bits = GROUP * 256 + TID;
  _Float16 x = __builtin_bit_cast(_Float16, bits);
  __asm__ volatile("s_setreg_b32 hwreg(1, 6, 2), %1\\ns_setreg_b32 hwreg(1, 23, 1), %2"
                   : "+v"(x) : "s"(denormals), "s"(saturates));
  logs[bits] = __builtin_elementwise_log2(x);
  powers[bits] = __builtin_elementwise_exp2(x);
}"""

# Inputs and results in f32. Zeros, denormals, infinities, NaNs and the ends of each range must match in every bit.
EDGES = {
    "rcp": "3f800000 3f800000  00800000 7e800000  7f000000 00000000  80000001 ff800000  ffa12345 ffe12345",
    "rsq": """00000000 7f800000  80000000 ff800000  80000001 ff800000  bf800000 ffc00000  ff800000 ffc00000
        7f800000 00000000  7fa12345 7fe12345""",
    "sqrt": """80000000 80000000  00000001 00000000  80000001 80000000  bf800000 ffc00000  ff800000 ffc00000
        7f800000 7f800000  ffa12345 ffe12345""",
    "log": "3f000000 bf800000  3f800000 00000000",
    "exp": "337fffff 3f800000  b37fffff 3f800000  43000000 7f800000  c2fc0000 00800000  c2fc0001 00000000",
    "sin": """80000000 80000000  00000001 00000006  80000001 80000006  3e800000 3f800000  3f000000 00000000
        3f800000 00000000  7f7fffff 00000000  ff7fffff 00000000  7f800000 ffc00000  ff800000 ffc00000""",
    "cos": "80000000 3f800000  3e800000 00000000  3f000000 bf800000  ff7fffff 3f800000  7f800000 ffc00000",
}
# Elsewhere the chips' tables decide the last bit.
NEAR = {
    "rcp": "3f81ffff 3f7c0fc3  3fc00000 3f2aaaaa  3f802922 3f7fadd6  3fb0333c 3f39f868  3ffff486 3f0005be",
    "rsq": "3f83ffff 3f7c1765  3f8040c4 3f7fbf55  3fc00000 3f5105ec  4003ffff 3f32416a  403fffff 3f13cd3b",
    "sqrt": "3f7a2707 3f7d0f30  3f80005f 3f800030  4005a8f7 3fb8fa71  3f8339a8 3f819a42  7f7fffff 5f7fffff",
    "log": "3f7bffff bcba1fa3  3f7ffffd b48a7fae  3f800005 3566d4c6  3f835d48 3d19508b  3fffffff 3f7fffff",
    "exp": "b3800000 3f7fffff  42ffffff 7f7fffa7  3f0567ec 3fb7b03d  c114ed44 3acecc1e  3f40006f 3fd7453e",
    "sin": "3e000000 3f3504f4  3dc084ad 3f0e9072  3df0010d 3f2bebe5  3e7f2800 3f7fff1f",
    "cos": "3e000000 3f3504f3  3aab9885 3f7ffdc8  3d2001fb 3f7853c7  3dc084ad 3f54a13b",
}


def digest(words):
    value = 0xCBF29CE484222325
    for word in words.tolist():
        value = (value ^ word) * 0x100000001B3 % 2**64
    return value


def distances(target, name, text):
    """In units of the last place, for each capture."""
    inputs, wanted = np.array([int(word, 16) for word in text.split()]).reshape(-1, 2).T
    before = np.zeros((32, 4), np.uint32)
    before[: len(inputs), 0] = inputs
    after = run_steps(target, 32, [Step(f"v_{name}_f32 v1, v0", before)])[0]
    return np.abs(after[: len(inputs), 1] - wanted).tolist()


class Transcendentals(TestCase):
    def test_log_and_exp_of_every_half_are_the_chips(self):
        files = [self.folder / "logs", self.folder / "powers"]
        buffers = [word for i, file in enumerate(files) for word in ("--arg", "65536xu16", "--save", f"{i}={file}")]
        for target in MEASURED:
            for (denormals, saturates), wanted in HALF_DIGESTS.items():
                mode = ["--arg", f"i32={denormals}", "--arg", f"i32={saturates}"]
                result = run(compile_kernel(HALVES, target), "--grid", 256, "--block", 256, *buffers, *mode)
                self.assert_outcome(result, "clean")
                got = tuple(digest(np.fromfile(file, np.uint16)) for file in files)
                self.assertEqual(got, wanted, (target, denormals, saturates))

    def test_they_are_called_exact_only_where_they_were_measured(self):
        for target, word in (("gfx1100", "exact"), ("gfx1201", "exact"), ("gfx942", "approximate")):
            self.assertRegex(run_tool("isa", target).stdout, rf"v_exp_f16 +{word}")

    def test_a_report_names_those_that_ran_and_are_approximate_on_its_target(self):
        launch = ["--grid", 1, "--block", 256, *["--arg", "256xu16"] * 2, "--arg", "i32=3", "--arg", "i32=0"]
        for target in TARGETS:
            (dispatch,) = run(compile_kernel(HALVES, target), *launch).report["dispatches"]
            self.assertEqual(dispatch.get("approximate", []), [] if target in MEASURED else ["v_exp_f16", "v_log_f16"])

    def test_the_edges_of_f32_are_the_chips_and_the_rest_is_one_unit_off_at_most(self):
        for target in MEASURED:
            for captures, allowed in ((EDGES, 0), (NEAR, 1)):
                for name, text in captures.items():
                    with self.subTest(target=target, name=name):
                        found = distances(target, name, text)
                        self.assertLessEqual(max(found), allowed, found)
