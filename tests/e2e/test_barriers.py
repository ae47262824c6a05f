"""Misuse of the workgroup barrier, named barriers and the cluster barrier."""

from harness import TestCase, compile_kernel, run

SOURCE = r"""
#include "gpu.h"
#define K(name) KERNEL name(GLOBAL int *out)
#define WAVE (__builtin_amdgcn_readfirstlane(TID) / 32)
#define signal __builtin_amdgcn_s_barrier_signal
#define wait __builtin_amdgcn_s_barrier_wait

K(divergent) {
  if (WAVE < 2) { __asm__ volatile("s_nop 1"); sync(); __asm__ volatile("s_nop 1"); }
  else { __asm__ volatile("s_nop 2"); sync(); __asm__ volatile("s_nop 2"); }
}
K(leaving_in_turn) { for (int i = 0; i < WAVE; i++) sync(); }
#ifdef __GFX12__
K(split) { for (int i = 0; i < 5; i++) { signal(-1); out[TID] += i; wait(-1); } }
K(first) { out[TID] = __builtin_amdgcn_s_barrier_signal_isfirst(-1); wait(-1); }
K(signals_twice) { signal(-1); if (WAVE == 0) signal(-1); wait(-1); }
K(ends_after_signal) { signal(-1); if (WAVE) wait(-1); }
K(waits_twice) { signal(-1); wait(-1); wait(-1); }
#endif
#ifdef __gfx1250__
SHARED __amdgpu_named_workgroup_barrier_t full, empty;
#define init(barrier, count) __builtin_amdgcn_s_barrier_init((void *)&barrier, count)
#define join(barrier) __builtin_amdgcn_s_barrier_join((void *)&barrier)
#define arrive(barrier, count) __builtin_amdgcn_s_barrier_signal_var((void *)&barrier, count)
#define leave() __builtin_amdgcn_s_barrier_leave(1)

K(ring) {
  if (WAVE < 2) join(empty); else join(full);
  sync();
  for (int i = 0; i < 5; i++)
    if (WAVE < 2) { arrive(full, 2); wait(1); }
    else { wait(1); arrive(empty, 2); }
}
K(some_leave) {
  if (WAVE == 0) init(full, 4);
  join(full);
  sync();
  for (int i = 0; i < WAVE; i++) { join(full); arrive(full, 0); wait(1); }
  leave();
}
K(not_joined) { arrive(full, 4); wait(1); }
K(not_initialized) { arrive(full, 0); }
K(not_allocated) { __asm__ volatile("s_barrier_signal 9"); }
K(leaves_after_signal) { join(full); sync(); if (WAVE == 0) { arrive(full, 4); leave(); } }
K(runs_ahead) {
  join(full);
  sync();
  if (WAVE == 0) { arrive(full, 1); arrive(full, 1); }
  sync();
  wait(1);
}
K(count_too_high) { join(full); sync(); arrive(full, 5); wait(1); }
K(crossed) { join(full); sync(); if (WAVE) { arrive(full, 4); wait(1); } sync(); arrive(full, 4); }

K(cluster) { for (int i = 0; i < 3; i++) __builtin_amdgcn_s_cluster_barrier(); }
K(cluster_signalled_by_all) { signal(-3); wait(-3); }
K(cluster_left) { if (WAVE == 0) signal(-3); }
K(cluster_never_signalled) { if (WAVE == 0 && GROUP) signal(-3); wait(-3); }
#endif
"""


def launch(kernel, *flags, target="gfx1250", level="-O2", grid=1, block=128):
    code = compile_kernel(SOURCE, target, [level])
    return run(code, "--kernel", kernel, "--grid", grid, "--block", block, "--arg", "128xi32", *flags)


class Barriers(TestCase):
    def assert_quiet(self, result):
        self.assertEqual((result.outcome, result.findings), ("clean", []), result.stderr)

    def test_barriers_that_are_used_well_give_no_finding(self):
        for level in ("-O0", "-O2"):
            for kernel in ("leaving_in_turn", "split", "first", "ring", "some_leave"):
                for seed in (0, 3):
                    with self.subTest((kernel, level, seed)):
                        self.assert_quiet(launch(kernel, "--seed", seed, level=level))
            self.assert_quiet(launch("cluster", "--cluster", 4, grid=8, level=level))

    def test_waves_that_meet_at_different_barriers_get_a_warning(self):
        for target in ("gfx942", "gfx1201"):
            result = launch("divergent", target=target, block=256)
            self.assertEqual((result.outcome, result.warnings), ("clean", ["barrier/divergent"]))

    def test_each_misuse_is_named(self):
        for kernel, cause in (
            ("signals_twice", "double-signal"),
            ("ends_after_signal", "signal-without-wait"),
            ("not_joined", "not-joined"),
            ("not_initialized", "not-initialized"),
            ("not_allocated", "not-allocated"),
            ("leaves_after_signal", "signal-without-wait"),
            ("runs_ahead", "double-signal"),
        ):
            with self.subTest(kernel):
                self.assertEqual(set(launch(kernel).errors) - {"hang/barrier"}, {f"barrier/{cause}"})
                self.assertEqual(set(launch(kernel, "--no-check", "barrier").errors) - {"hang/barrier"}, set())

    def test_a_workgroup_signals_the_cluster_barrier_once_and_waits(self):
        self.assertIn("barrier/double-signal", launch("cluster_signalled_by_all", "--cluster", 2, grid=2).errors)
        self.assert_outcome(launch("cluster_left", "--cluster", 2, grid=2), "diagnosed", "barrier/signal-without-wait")

    def test_a_barrier_that_cannot_complete_is_a_hang_that_says_what_is_missing(self):
        for kernel, flags, role, detail in (
            ("waits_twice", (), "the workgroup barrier, which has 0 of 4", "a wait is no signal"),
            ("count_too_high", (), "named barrier [12], which has 4 of 5", "waits here or has ended"),
            ("crossed", (), "the workgroup barrier, which has 1 of 4", "3 waves could signal it"),
            ("cluster_never_signalled", ("--cluster", 2), "the cluster barrier, which has 1 of 2", "waits here"),
        ):
            with self.subTest(kernel):
                result = launch(kernel, *flags, grid=2)
                self.assert_outcome(result, "hang", "hang/barrier")
                self.assertRegex(result.findings[-1]["sites"][0]["role"], role)
                self.assertIn(detail, result.findings[-1]["detail"])

    def test_in_a_workgroup_of_one_wave_barriers_do_nothing_and_the_wave_is_first(self):
        for kernel in ("signals_twice", "ends_after_signal", "waits_twice"):
            self.assert_quiet(launch(kernel, target="gfx1201", block=32))
        code = compile_kernel(SOURCE, "gfx1201", ["-O2"])
        self.assert_quiet(
            run(code, "--kernel", "first", "--grid", 1, "--block", 32, "--arg", "32xi32", "--expect", "0=1")
        )
