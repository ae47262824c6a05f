"""Proofs of hangs: loops that never end are found, and loops that do end are left to run."""

import re
import signal
import subprocess
import time

from harness import EMU, TestCase, compile_kernel, in_parallel, run

SOURCE = r"""
#include "gpu.h"
#define K(name) KERNEL name(GLOBAL int *out, GLOBAL int *flags, int n)
#define peek(at) load(at, RELAXED, DEVICE)
#define nap() __builtin_amdgcn_s_sleep(1)
#define WAVE (__builtin_amdgcn_readfirstlane(TID) / 64)

// These never end.
K(counted) { int tries = 0; while (!peek(&flags[TID % 4])) tries++; out[TID] = tries; }
K(counted_in_memory) {
  if (TID == 0) while (!peek(flags)) { fetch_add(&flags[1], 1, RELAXED, DEVICE); out[GROUP]++; }
}
K(timed_but_unbounded) {
  long waited = 0;
  while (!peek(flags)) waited = __builtin_readcyclecounter();
  out[TID] = waited;
}
K(backing_off) {
  for (int delay = 1; !peek(flags); delay = delay < 16 ? 2 * delay : 16)
    for (int i = 0; i < delay; i++) nap();
}
K(in_turn) { int tries = 0; for (int i = 0; !peek(&flags[i]); i = (i + 1) % 5) tries++; out[TID] = tries; }
static __attribute__((noinline)) int look(GLOBAL int *flag) { return peek(flag); }
K(through_a_call) { while (!look(flags)) nap(); }
K(failing_swap) {
  for (int seen = 7; !__scoped_atomic_compare_exchange_n(flags, &seen, 8, 0, RELAXED, RELAXED, DEVICE);) seen = 7;
}
K(never_unlocked) { while (TID == 0 && exchange(flags, 1, RELAXED, DEVICE)) {} }
K(lanes_share_a_lock) {
  while (exchange(flags, 1, RELAXED, DEVICE)) {}
  store(flags, 0, RELAXED, DEVICE);
}
K(broadcast) {
  SHARED int seen;
  int tries = 0;
  do {
    sync();
    if (TID == 0) seen = peek(flags);
    sync();
    tries++;
  } while (!seen);
  out[TID] = tries;
}
K(writer_behind_a_barrier) {
  SHARED int ready;
  if (TID == 0) ready = 0;
  sync();
  if (WAVE == 0) while (!load(&ready, RELAXED, WORKGROUP)) {}
  sync();
  if (TID == 64) store(&ready, 1, RELAXED, WORKGROUP);
}
typedef int int16 __attribute__((ext_vector_type(16)));
K(indexing_registers) {
  int16 row = *(GLOBAL int16 *)&out[TID % 16 * 16];
  while (row[__builtin_amdgcn_readfirstlane(peek(flags)) & 15] == 0) {}
}
K(no_exit) { for (;;) out[GROUP % 2 * 128 + TID] = peek(flags); }
K(step_of_zero) { for (int i = 0; i != flags[0] + 5; i += flags[1]) keep_order(); }
K(no_memory) { for (unsigned x = TID;; x = x * 5 + 1) __asm__ volatile("" : "+v"(x)); }

// These end.
K(bounded) { int tries = 0; while (tries < n && !peek(flags)) tries++; out[GROUP * 128 + TID] = tries; }
K(bounded_in_one_lane) {
  int left = n, step = TID % 32 == 13;
  while (!peek(flags) && !__builtin_amdgcn_ballot_w64(step && left == 0)) left -= step;
}
K(bounded_by_the_clock) {
  for (long start = __builtin_readsteadycounter(); !peek(flags) && __builtin_readsteadycounter() - start < 10L * n;) {}
}
K(bounded_in_memory) { while (TID == 0 && !peek(flags) && fetch_add(&flags[1 + GROUP], 1, RELAXED, DEVICE) < n) {} }
K(bounded_in_an_array) {
  volatile int tries[4] = {0};
  while (!peek(flags) && tries[TID % 4] < n) tries[TID % 4]++;
}
K(freed_by_a_count_of_tries) {
  if (TID) return;
  if (GROUP == 0) while (!peek(flags)) fetch_add(&flags[1], 1, RELAXED, DEVICE);
  while (peek(&flags[1]) < n / 8) {}
  store(flags, 1, RELAXED, DEVICE);
}
K(freed_past_a_barrier) {
  for (int turn = 0; !peek(flags); turn += WAVE) {
    __builtin_amdgcn_s_barrier();
    if (turn == n / 8) { store(flags, 1, RELAXED, DEVICE); return; }
  }
}
K(slow_writer) {
  if (GROUP == 0) while (!peek(flags)) {}
  for (int i = 0; i < n; i++) nap();
  store(flags, 1, RELAXED, DEVICE);
}

// These depend on the launch.
K(meet) {
  if (TID == 0) fetch_add(flags, 1, RELAXED, DEVICE);
  while (TID == 0 && peek(flags) < n) {}
  sync();
}
K(follow) {
  if (TID) return;
  while (peek(flags) != GROUP) {}
  store(flags, GROUP + 1, RELAXED, DEVICE);
}
K(lock) {
  if (TID) return;
  while (exchange(flags, 1, ACQUIRE, DEVICE)) {}
  ++*out;
  release_fence();
  store(flags, 0, RELAXED, DEVICE);
}
"""
BUILDS = (("gfx942", "-O0"), ("gfx950", "-O3"), ("gfx1100", "-O1"), ("gfx1201", "-O2"), ("gfx1250", "-O0"))
ENDLESS, FINITE, _ = (re.findall(r"^K\((\w+)", part, re.MULTILINE) for part in SOURCE.split("\n// These")[1:])


def arguments(kernel, *flags, build=("gfx1201", "-O2"), grid=2, block=128, n=0):
    code = compile_kernel(SOURCE, build[0], [build[1]])
    buffers = ("--arg", "256xi32", "--arg", "8xi32", "--arg", f"i32={n}")
    return code, "--kernel", kernel, "--grid", grid, "--block", block, *buffers, *flags


def launch(kernel, *flags, **shape):
    return run(*arguments(kernel, "--max-instructions", 100_000_000, *flags, **shape))


def finding_of(result):
    return next(finding for finding in result.findings if finding["kind"] in ("hang", "timeout"))


class Proofs(TestCase):
    def assert_all(self, kernels, flags, outcome, *errors):
        cases = [(kernel, build) for build in BUILDS for kernel in kernels]

        # Enough tries for several attempts at a proof.
        def try_case(case):
            return launch(case[0], *flags, build=case[1], n=2000 if case[1][1] == "-O0" else 20000)

        for case, result in zip(cases, in_parallel(try_case, cases), strict=True):
            with self.subTest(case):
                self.assert_outcome(result, outcome, *errors)

    def test_a_loop_that_cannot_end_is_proved_whatever_else_it_counts(self):
        self.assert_all(ENDLESS, (), "hang", "hang/spin")

    def test_a_loop_that_a_counter_a_clock_or_another_wave_will_end_is_no_hang(self):
        self.assert_all(FINITE, ("--no-check", "race"), "clean")

    def test_the_proof_holds_under_every_memory_model(self):
        for model in ("sc", "weak"):
            for kernel in ("counted", "counted_in_memory", "broadcast", "never_unlocked"):
                with self.subTest((model, kernel)):
                    self.assert_outcome(launch(kernel, "--memory-model", model), "hang", "hang/spin")

    def test_the_report_is_the_same_for_any_number_of_threads(self):
        for kernel, grid in (("meet", 5000), ("broadcast", 40), ("no_memory", 40)):
            one, three = (launch(kernel, "--threads", threads, grid=grid, n=grid) for threads in (1, 3))
            self.assertEqual((one.outcome, one.report_bytes), ("hang", three.report_bytes))

    def test_a_loop_that_no_other_workgroup_could_end_is_a_spin_in_a_grid_of_any_size(self):
        for kernel in ("no_memory", "writer_behind_a_barrier", "never_unlocked", "no_exit", "step_of_zero"):
            with self.subTest(kernel):
                self.assert_outcome(
                    launch(kernel, "--resident", 100, "--no-check", "race", grid=100_000), "hang", "hang/spin"
                )


class Pictures(TestCase):
    def test_waves_are_grouped_by_what_they_wait_for(self):
        finding = finding_of(launch("writer_behind_a_barrier", grid=3, block=256))
        self.assertEqual(
            [(site["role"], site["waves"]) for site in finding["sites"]],
            [("polls LDS byte 0, which holds 0", 6), ("waits at the workgroup barrier, which has 6 of 8 signals", 18)],
        )
        self.assertIn("before the barrier", finding["fix"])

    def test_a_lock_is_told_from_a_flag_and_lanes_that_fight_for_it_are_named(self):
        self.assertIn("lock that nothing will release", finding_of(launch("never_unlocked"))["message"])
        self.assertIn("Lanes of one wave", finding_of(launch("lanes_share_a_lock"))["detail"])
        self.assertIn("value that nothing will write", finding_of(launch("failing_swap"))["message"])

    def test_a_timeout_shows_those_who_wait_and_those_who_run(self):
        result = run(*arguments("slow_writer", "--max-instructions", 300_000, n=10**9))
        self.assert_outcome(result, "timeout")
        roles = [(site["role"], site["workgroup"][0]) for site in finding_of(result)["sites"]]
        self.assertEqual(roles[0], ("polls byte 0 of argument 1, which holds 0", 0))
        self.assertEqual(set(roles[1:]), {("runs", 1)})

    def test_ctrl_c_shows_the_same_picture(self):
        command = [EMU, *map(str, arguments("slow_writer", n=2 * 10**9))]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while cpu_ticks(process.pid) < 15:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            self.assertRegex(process.communicate()[1], "(?s)interrupted.*polls byte 0 of argument 1.*: runs")


def cpu_ticks(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return int(stat.read().rpartition(")")[2].split()[11])


OCCUPANCY = r"""
#include "gpu.h"
__attribute__((amdgpu_flat_work_group_size(BLOCK, BLOCK))) KERNEL k(GLOBAL int *flag) {
  SHARED volatile int tile[LDS / 4];
  __asm__ volatile("" ::: VGPR);
  tile[0] = 0;
  while (!load(flag, RELAXED, DEVICE)) {}
}
"""


class Occupancy(TestCase):
    def test_a_grid_barrier_works_up_to_the_resident_limit_and_hangs_past_it(self):
        self.assert_outcome(launch("meet", "--resident", 40, grid=40, n=40), "clean")
        result = launch("meet", "--resident", 40, grid=41, n=41)
        self.assert_outcome(result, "hang", "hang/occupancy")
        self.assertIn("at most 40 workgroups", finding_of(result)["fix"])

    def test_as_many_waves_fit_as_llvm_says(self):
        # The target, its mode and its lanes, then the block, the last register and the LDS.
        for target, mode, lanes, block, vgpr, lds, limit in (
            ("gfx942", [], 64, 256, "v130", 4, "VGPRs"),
            ("gfx942", [], 64, 256, "v1", 20000, "LDS"),
            ("gfx950", [], 64, 1024, "v1", 4, "wave slots"),
            ("gfx1100", [], 32, 128, "v200", 4, "VGPRs"),
            ("gfx1100", ["-mwavefrontsize64"], 64, 256, "v100", 4, "VGPRs"),
            ("gfx1201", [], 32, 128, "v1", 40000, "LDS"),
            ("gfx1201", ["-mcumode"], 32, 128, "v1", 40000, "LDS"),
            ("gfx1250", [], 32, 128, "v250", 4, "VGPRs"),
        ):
            with self.subTest((target, mode, block, vgpr, lds)):
                flags = [*mode, f"-DBLOCK={block}", f'-DVGPR="{vgpr}"', f"-DLDS={lds}"]
                assembly = compile_kernel(OCCUPANCY, target, [*flags, "-S"])
                simd_waves = int(re.search(r"; Occupancy: (\d+)", assembly.read_text())[1])
                code = compile_kernel(assembly, target, mode)
                result = run(code, "--grid", 10**6, "--block", block, "--arg", "1xi32", "--no-check", "all")
                self.assert_outcome(result, "hang", "hang/occupancy")
                groups, said = re.search(r"(\d+) on each .* by (.*)\.", finding_of(result)["detail"]).groups()
                self.assertEqual((int(groups) * block // lanes, said), (4 * simd_waves, limit))

    def test_seeds_find_a_kernel_that_needs_earlier_workgroups_to_start_first(self):
        self.assert_outcome(launch("follow", "--resident", 8, grid=50), "clean")
        result = launch("follow", "--resident", 8, "--seeds", 4, grid=50)
        self.assert_outcome(result, "hang", "hang/occupancy")
        self.assertIn("seed 1 is the first", result.stderr)

    def test_ten_times_the_waiters_on_a_lock_run_about_ten_times_the_instructions(self):
        counts = []
        for grid in (300, 3000):
            result = launch("lock", "--print", 0, grid=grid, block=32)
            self.assert_outcome(result, "clean")
            self.assertIn(str(grid), result.stdout)
            counts.append(result.report["dispatches"][0]["instructions"])
        self.assertLess(counts[1], 13 * counts[0])
