"""--check uninitialized, misaligned accesses, the ends of scratch memory, and --trace-wave."""

import re

from harness import TestCase, compile_kernel, in_parallel, run, run_tool

SOURCE = r"""
#include "gpu.h"
// `fresh` has never been written.
#define K(name) KERNEL name(GLOBAL int *out, GLOBAL int *fresh, int n)
#define PART_OF_A_TILE(type) SHARED type tile[128]; if (TID < 127) tile[TID] = TID; sync()
struct padded { char tag; double value; short small; };
struct bits { unsigned low : 3, high : 9; };
typedef int int16 __attribute__((ext_vector_type(16)));
typedef float float3 __attribute__((ext_vector_type(3)));

K(lds_copied) { PART_OF_A_TILE(int); out[TID] = tile[127 - TID]; }
K(lds_byte) { PART_OF_A_TILE(char); ((GLOBAL char *)out)[TID] = tile[127 - TID]; }
K(lds_summed) {
  PART_OF_A_TILE(float);
  float sum = 0;
  for (int i = 0; i < 128; i++) sum += tile[i] * n;
  ((GLOBAL float *)out)[TID] = sum;
}
K(lds_tested) { PART_OF_A_TILE(int); if (tile[127 - TID] == 12345) out[TID] = 1; }
K(lds_index) { PART_OF_A_TILE(int); out[TID] = out[128 + (tile[127 - TID] & 127)]; }
K(lds_counter) { SHARED int count; out[TID] = fetch_add(&count, 1, RELAXED, WORKGROUP) & 0; }
K(lds_shuffled) { PART_OF_A_TILE(int); out[TID] = __builtin_amdgcn_ds_bpermute(0, tile[127 - TID]); }
K(lds_of_an_earlier_workgroup) {
  SHARED volatile int tile[128];
  if (GROUP == 0) tile[TID] = 1;
  out[GROUP * 128 + TID] = tile[TID];
}
K(global_copied) { if (TID) fresh[TID] = 1; out[TID] = ((volatile GLOBAL int *)fresh)[TID]; }
K(global_scalar) { out[TID] = fresh[3] + 1; }
K(global_counter) { fetch_add(fresh, 1, RELAXED, DEVICE); }
K(global_through_lds) { SHARED int tile[128]; tile[TID] = fresh[TID]; sync(); out[TID] = tile[127 - TID]; }
K(global_in_indexed_registers) {
  int16 row = ((GLOBAL int16 *)fresh)[TID % 64] + 1;
  out[TID] = row[n];
}
K(scratch_array) {
  volatile int array[40];
  for (int i = 0; i < 39; i++) array[i] = i;
  out[TID] = array[TID % 40];
}

K(fine_padding) {
  SHARED struct padded tile[128];
  GLOBAL struct padded *record = (GLOBAL struct padded *)fresh + TID;
  struct padded local;
  local.tag = 1, local.value = TID, local.small = 2;
  tile[TID] = local;
  sync();
  *record = tile[127 - TID];
  sync();
  local = ((GLOBAL struct padded *)fresh)[TID ^ 64];
  local.value += local.tag + local.small;
  ((GLOBAL struct padded *)out)[TID] = local;
}
K(fine_bit_fields) {
  SHARED struct bits tile[128];
  tile[TID].low = TID;
  sync();
  if (tile[127 - TID].low == 2) out[TID] = tile[TID].low;
}
K(fine_three_floats) {
  SHARED float tile[512];
  for (int i = 0; i < 3; i++) tile[4 * TID + i] = i;
  sync();
  float3 value = ((LOCAL float3 *)tile)[127 - TID];
  ((GLOBAL float3 *)out)[TID] = value * value;
}
K(fine_selected) { PART_OF_A_TILE(int); int value = tile[127 - TID]; out[TID] = TID ? value : 0; }
K(fine_guarded) { PART_OF_A_TILE(int); int value = tile[127 - TID]; if (TID && value > 5) out[TID] = value; }
K(fine_byte_atomic) {
  GLOBAL char *byte = (GLOBAL char *)&fresh[TID];
  *byte = 0;
  fetch_add(byte, 1, RELAXED, DEVICE);
  out[TID] = *byte;
}
K(fine_exchanged) { exchange(&fresh[TID], 1, RELAXED, DEVICE); keep_order(); out[TID] = fresh[TID]; }
K(fine_handed_on) {
  fresh[GROUP * 128 + TID] = TID;
  sync();
  out[GROUP * 128 + TID] = fresh[GROUP * 128 + 127 - TID];
}
static __attribute__((noinline)) int depth(int n) {
  volatile int frame[8];
  frame[n % 8] = n;
  return n ? depth(n - 1) + frame[n % 8] : 0;
}
K(fine_spills_of_idle_lanes) { if (TID % 3) out[TID] = depth(TID % 5); }

K(recursing) { out[TID] = depth(n); }
K(private_overrun) { volatile int array[40]; array[n] = 1; out[TID] = array[n]; }
K(odd_lds_atomic) {
  SHARED long tile[4];
  LOCAL long *at = (LOCAL long *)((LOCAL char *)tile + n);
  out[TID] = fetch_add(at, 1, RELAXED, WORKGROUP);
}
K(odd_global_atomic) { GLOBAL int *at = (GLOBAL int *)((GLOBAL char *)out + n); fetch_add(at, 1, RELAXED, DEVICE); }
K(odd_scalar_load) { out[TID] = *(GLOBAL int *)((GLOBAL char *)fresh + n); }
K(odd_vector_load) { out[TID] = *(GLOBAL int *)((GLOBAL char *)fresh + n + 4 * TID); }
K(traced) { out[GROUP * 128 + TID] = TID * 1000 + GROUP; }
"""
BUILDS = (("gfx942", "-O0"), ("gfx950", "-O3"), ("gfx1100", "-O1"), ("gfx1201", "-O2"), ("gfx1250", "-O0"))


def arguments(kernel, *flags, build=("gfx1201", "-O2"), grid=1, n=0):
    code = compile_kernel(SOURCE, build[0], [build[1]])
    buffers = ("--arg", "1024xi32", "--arg", "1024xi32=uninitialized", "--arg", f"i32={n}")
    return code, "--kernel", kernel, "--grid", grid, "--block", 128, *buffers, *flags


def launch(kernel, *flags, **shape):
    return run(*arguments(kernel, *flags, **shape))


class Uninitialized(TestCase):
    def results(self, prefixes, *flags, builds=BUILDS):
        kernels = [name for name in re.findall(r"^K\((\w+)\)", SOURCE, re.MULTILINE) if name.startswith(prefixes)]
        cases = [(kernel, build) for build in builds for kernel in kernels]

        def try_case(case):
            grid = 2 if case[0] in ("lds_of_an_earlier_workgroup", "fine_handed_on") else 1
            return launch(case[0], "--check", "uninitialized", *flags, build=case[1], grid=grid)

        return zip(cases, in_parallel(try_case, cases), strict=True)

    def test_a_use_of_unwritten_memory_is_traced_to_its_read(self):
        for case, result in self.results(("lds_", "global_", "scratch_")):
            with self.subTest(case):
                self.assert_outcome(result, "diagnosed", "uninitialized")
                spaces = {finding["space"] for finding in result.findings if finding["kind"] == "uninitialized"}
                self.assertEqual(spaces, {case[0].partition("_")[0]})

    def test_what_compilers_read_and_never_use_is_no_finding(self):
        weak = self.results("fine_", "--memory-model", "weak", builds=BUILDS[3:4])
        for case, result in (*self.results("fine_"), *weak):
            with self.subTest(case):
                self.assert_outcome(result, "clean")

    def test_the_finding_names_the_byte_and_the_lane_and_the_check_can_be_dropped(self):
        (finding,) = launch("lds_copied").findings
        self.assertEqual((finding["offset"], finding["count"], finding["sites"][0]["lane"]), (508, 1, 0))
        self.assert_outcome(launch("lds_copied", "--no-check", "uninitialized"), "clean")


class Limits(TestCase):
    def test_recursion_past_the_stack_is_reported(self):
        for build in BUILDS[:4:3]:
            self.assert_outcome(launch("recursing", "--stack", 4096, build=build, n=10), "clean")
            result = launch("recursing", "--stack", 4096, "--max-instructions", 10**6, build=build, n=200)
            self.assertIn("outside the work-item's stack", result.findings[0]["message"])

    def test_an_index_past_a_private_array_is_reported(self):
        self.assert_outcome(launch("private_overrun", n=39), "clean")
        result = launch("private_overrun", n=50)
        self.assert_outcome(result, "diagnosed", "out-of-bounds")
        self.assertEqual(result.findings[0]["space"], "scratch")

    def test_only_atomics_and_scalar_loads_mind_their_alignment(self):
        for build in BUILDS[1:4:2]:
            for kernel, odd, outcome in (
                ("odd_lds_atomic", 4, "fault"),
                ("odd_global_atomic", 2, "fault"),
                ("odd_scalar_load", 2, "diagnosed"),
            ):
                with self.subTest((kernel, build)):
                    self.assert_outcome(launch(kernel, "--no-check", "uninitialized", build=build, n=8), "clean")
                    result = launch(kernel, "--no-check", "uninitialized", build=build, n=odd)
                    self.assert_outcome(result, outcome, "misaligned")
            self.assert_outcome(launch("odd_vector_load", "--no-check", "uninitialized", build=build, n=1), "clean")


class Trace(TestCase):
    def test_the_named_wave_shows_every_instruction_and_what_it_changes(self):
        plain, traced = launch("traced", grid=3), launch("traced", "--trace-wave", "2:1", grid=3)
        self.assertEqual(plain.report_bytes, traced.report_bytes)
        steps = re.findall(r"^  0x[0-9a-f]+ +(\w+)", traced.stderr, re.MULTILINE)
        self.assertEqual((12 * len(steps), steps[-1]), (plain.report["dispatches"][0]["instructions"], "s_endpgm"))
        self.assertIn(f"[0-31] = 0x{32 * 1000 + 2:08x}, then +1000 a lane", traced.stderr)
        self.assertIn("kernel.c:", traced.stderr)

    def test_a_wave_that_does_not_exist_is_said_to_be_missing(self):
        self.assertIn("nothing was traced", launch("traced", "--trace-wave", "5:0").stderr)
        for text in ("x", "1,2,3,4:0", "1:", ":1", "32"):
            self.assert_refused(run_tool(*arguments("traced", "--trace-wave", text)), "--trace-wave")
