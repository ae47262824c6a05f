"""What the scheduler and the memory models promise, whatever the threads and the seed."""

import re
import shlex

import numpy as np
from harness import CASES, TARGETS, TestCase, compile_kernel, in_parallel, run, run_tool

# Every workgroup updates LDS and a few global words with no order at all, often enough to take many rounds.
SCRAMBLE = """
#include "gpu.h"
KERNEL scramble(GLOBAL unsigned *out, GLOBAL unsigned *tickets) {
  SHARED unsigned tile[64];
  unsigned x = GROUP * 256 + TID;
  for (int step = 0; step < 12; step++) {
    keep_order();
    tile[(TID + step) % 64] += x;
    x = x * 5 + tile[TID % 64] + out[(x >> 8) % 4096];
    out[(GROUP * 64 + TID * 17 + step) % 4096] = x;
    if (step % 4 == 0 && TID == 0) x += fetch_add(tickets, 1, RELAXED, DEVICE);
  }
}
"""


def case(name, target, bug):
    """The code and the flags of one of the cases, or None where it does not apply."""
    source = CASES / name
    header = dict(re.findall(r"^// ([a-z-]+): (.*)", source.read_text(), re.M))
    if target not in header.get("targets", target):
        return None
    return [compile_kernel(source, target, [f"-DBUG={bug}"]), *shlex.split(header["run"])], header


class Threads(TestCase):
    def scramble(self, target, name, *flags):
        saved = self.folder / name
        launch = ("--grid", 40, "--block", 256, "--arg", "4096xu32=iota", "--arg", "1xu32", "--save", f"0={saved}")
        return run(compile_kernel(SCRAMBLE, target), *launch, *flags), saved.read_bytes()

    def test_a_racy_kernel_gives_the_same_bytes_on_1_2_and_8_threads(self):
        for target in ("gfx942", "gfx1201"):
            (one, output), *more = (self.scramble(target, "out", "--threads", count) for count in (1, 2, 8))
            self.assertEqual({finding["space"] for finding in one.findings}, {"lds", "global"})
            for result, other in more:
                self.assertEqual((result.report_bytes, other), (one.report_bytes, output))

    def test_checkers_do_not_change_what_a_racy_kernel_computes_but_the_seed_does(self):
        checked, unchecked, reseeded = (
            self.scramble("gfx1100", "out", *flags)[1] for flags in ((), ("--no-check", "all"), ("--seed", 7))
        )
        self.assertEqual(checked, unchecked)
        self.assertNotEqual(checked, reseeded)


class Models(TestCase):
    def test_correct_hand_overs_are_clean_and_right_under_every_model_and_ten_seeds(self):
        def check(job):
            (launch, header), model, number = job
            argument, expression = header["output"].split(" ", 1)
            saved = self.folder / f"{number}.npy"
            result = run(*launch, "--memory-model", model, "--seeds", 10, "--save", f"{argument}={saved}")
            self.assert_outcome(result, "clean")
            values = np.load(saved).tolist()
            self.assertEqual(values, [eval(expression, {"i": i}) for i in range(len(values))], (launch, model))

        names = [path.relative_to(CASES) for path in sorted(CASES.glob("global/*.c"))] + ["machine/direct_to_lds.c"]
        forms = filter(None, in_parallel(lambda pair: case(*pair, 0), [(n, t) for n in names for t in TARGETS]))
        jobs = [(form, model) for form in forms if "output" in form[1] for model in ("coherent", "sc", "weak")]
        self.assertGreater(len(jobs), 150)
        in_parallel(check, [(*job, number) for number, job in enumerate(jobs)])

    def test_a_missing_write_back_corrupts_the_output_under_weak_alone_and_seeds_names_the_first(self):
        np.save(self.folder / "right.npy", np.arange(100, 132, dtype=np.int32))
        for target in ("gfx942", "gfx950", "gfx1250"):
            launch = [*case("global/no_writeback.c", target, 1)[0], "--no-check", "all", "--seeds", 20]
            launch += ["--expect", f"0=@{self.folder / 'right.npy'}"]
            self.assert_outcome(run(*launch, "--memory-model", "sc"), "clean")
            first, again = (run(*launch, "--memory-model", "weak") for _ in range(2))
            self.assert_outcome(first, "wrong-output")
            self.assertEqual(first.report_bytes, again.report_bytes)
            command = next(line for line in first.stderr.splitlines() if "--seed " in line)
            words = shlex.split(command[command.index("consan-emu") :])[1:]
            self.assertEqual(run_tool(*words).status, 5)

    def test_a_load_that_is_not_waited_for_gives_the_old_register_under_weak(self):
        source = """
        #include "gpu.h"
        KERNEL early(GLOBAL int *out, GLOBAL int *in) {
          int value = -1, copy;
          __asm__ volatile("global_load_dword %0, %2, off\\n\\tv_mov_b32 %1, %0\\n\\ts_waitcnt vmcnt(0)"
                           : "+v"(value), "=&v"(copy) : "v"(in) : "memory");
          out[0] = copy;
          out[1] = value;
        }"""
        launch = [compile_kernel(source, "gfx942"), "--grid", 1, "--block", 1, "--arg", "2xi32", "--arg", "1xi32=5"]
        seen = set()
        for seed in range(8):
            run(*launch, "--memory-model", "weak", "--seed", seed, "--save", f"0={self.folder / 'out.npy'}")
            seen.add(tuple(np.load(self.folder / "out.npy").tolist()))
        self.assertIn((-1, 5), seen)
        self.assertLessEqual(seen, {(-1, 5), (5, 5)})


class RaceFindings(TestCase):
    def only_finding(self, name, target):
        (finding,) = run(*case(name, target, 1)[0]).findings
        return finding

    def test_an_lds_race_counts_every_lane_and_names_the_lanes_that_meet(self):
        finding = self.only_finding("lds/reverse.c", "gfx942")
        write, read = sorted(finding["sites"], key=lambda site: site["line"])
        self.assertEqual(finding["count"], 1024)
        self.assertEqual(finding["offset"], 4 * (64 * write["wave"] + write["lane"]))
        self.assertEqual(finding["offset"], 4 * (255 - 64 * read["wave"] - read["lane"]))

    def test_a_broken_hand_over_names_its_chain_and_the_mend_for_the_target(self):
        mends = {
            ("global/no_writeback.c", "gfx942"): "buffer_wbl2 sc1",
            ("global/no_writeback.c", "gfx1250"): "global_wb scope:SCOPE_DEV",
            ("global/no_acquire.c", "gfx1100"): "buffer_gl1_inv; buffer_gl0_inv",
            ("global/release_not_awaited.c", "gfx1201"): "s_wait_storecnt 0",
        }
        for (name, target), mend in mends.items():
            finding = self.only_finding(name, target)
            self.assertIn(mend, finding["fix"])
            self.assertIn("__threadfence()", finding["fix"])
            self.assertIn("1", finding["buffer"])
            self.assertEqual([link["role"] for link in finding["chain"]], ["release", "acquire"])
            self.assertEqual(*([site["workgroup"] for site in finding[part]] for part in ("chain", "sites")))


class OtherSchedules(TestCase):
    def repeat(self, result):
        command = next(line for line in result.stderr.splitlines() if "--schedule " in line and "consan-emu " in line)
        return shlex.split(command[command.rindex("consan-emu ") :])[1:]

    def test_a_launch_that_no_timing_can_change_has_one_schedule_and_says_so(self):
        result = run(*case("lds/reverse.c", "gfx942", 0)[0])
        self.assertEqual(result.report["dispatches"][0]["schedules"], {"tried": 1, "complete": True})
        self.assertIn("every schedule", result.stderr)

    def test_a_finding_of_another_schedule_is_repeated_by_its_command_and_the_memory_is_the_firsts(self):
        launch = [*case("schedules/write_after_unlock.c", "gfx1201", 1)[0], "--print", 0]
        result, first = run(*launch), run(*launch, "--schedule", "rounds")
        self.assert_outcome(first, "clean")
        self.assertEqual((result.outcome, result.stdout), ("diagnosed", first.stdout))
        self.assertEqual(run(*self.repeat(result)).findings[0]["id"], result.findings[0]["id"])
        self.assertEqual(run(*launch, "--threads", 1).report_bytes, result.report_bytes)

    def test_three_threads_of_three_atomics_have_nine_factorial_over_216_orders(self):
        source = """#include "gpu.h"
        KERNEL draw(GLOBAL int *out, GLOBAL int *tickets) {
          int sum = 0;
          for (int i = 0; i < 3; i++) sum += fetch_add(tickets, 1, RELAXED, DEVICE);
          out[GROUP] = sum;
        }"""
        launch = [compile_kernel(source, "gfx942"), "--grid", 3, "--block", 1, "--arg", "3xi32", "--arg", "1xi32"]
        result = run(*launch, "--explore")
        self.assertEqual(result.report["dispatches"][0]["schedules"], {"tried": 1680, "complete": True})
        self.assertIn("all 1,680 schedules", result.stderr)
        stopped = run(*launch, "--explore", "--max-instructions", 100000)
        self.assertEqual(
            (stopped.outcome, stopped.report["dispatches"][0]["schedules"]["complete"]), ("unsupported", False)
        )
        self.assertNotEqual(run(*launch[:2], 100, *launch[3:6], "100xi32", *launch[7:], "--explore").status, 0)

    def test_an_explored_failure_is_replayed_from_one_option_and_drawn(self):
        page = self.folder / "page.html"
        result = run(*case("schedules/needle.c", "gfx942", 1)[0], "--html", page)
        self.assert_outcome(result, "fault", "trap")
        self.assertIn(result.findings[0]["schedule"], page.read_text())
        # Workgroup 1 must draw the third, seventh and eighth ticket.
        drawers = [step["workgroup"][0] for step in result.findings[0]["steps"]]
        self.assertEqual([ticket for ticket, group in enumerate(drawers) if group == 1], [2, 6, 7])
        self.assert_outcome(run(*self.repeat(result)), "fault", "trap")

    def test_expect_is_held_against_every_explored_schedule(self):
        source = '#include "gpu.h"\nKERNEL last(GLOBAL int *out) { exchange(out, GROUP, RELAXED, DEVICE); }'
        launch = [compile_kernel(source, "gfx942"), "--grid", 2, "--block", 1, "--arg", "1xi32"]
        for wanted in (0, 1):
            self.assert_outcome(run(*launch, "--expect", f"0={wanted}", "--explore"), "wrong-output")

    def test_a_launch_that_touches_little_of_a_huge_buffer_is_rewound_with_its_contents(self):
        source = """#include "gpu.h"
        KERNEL twice(GLOBAL int *pool, int shows) {
          GLOBAL int *row = pool + (100 << 20), *far = pool + (50 << 20) + 4095;
          int value = row[TID & 63];
          __asm__ volatile("" : "+v"(value));
          if (TID < 64) row[TID] = 2 * value;
          else if (far[TID & 1] == shows) pool[TID] = value;
        }"""
        launch = [compile_kernel(source, "gfx942"), "--grid", 1, "--block", 128, "--arg", f"{128 << 20}xi32=7"]
        self.assertEqual(run(*launch, "--arg", "i32=0").findings, [])
        self.assertEqual([finding["kind"] for finding in run(*launch, "--arg", "i32=7").findings], ["race"])

    def test_a_name_that_is_no_schedule_is_refused(self):
        launch = case("lds/reverse.c", "gfx942", 0)[0]
        for name in ("", "held", "held-x", "steps=1", "steps=0:1,,", "ahead@", "ahead@-1", "steps=99999999999:1"):
            self.assert_refused(run(*launch, "--schedule", name), "--schedule")

    def test_a_missing_invalidate_gives_a_stale_value_under_weak(self):
        source = """#include "gpu.h"
        KERNEL stale(GLOBAL int *out, GLOBAL int *data, GLOBAL int *flag) {
          if (GROUP == 0) {
            while (load(flag, ACQUIRE, DEVICE) != 1) {}
            data[0] = 7;
            store(flag, 2, RELEASE, DEVICE);
            return;
          }
          out[1] = data[1 + TID];
          store(flag, 1, RELEASE, DEVICE);
          while (load(flag, RELAXED, DEVICE) != 2) {}
          if (!BUG) acquire_fence();
          keep_order();
          out[0] = data[TID];
        }"""
        np.save(self.folder / "right.npy", np.array([7, 0], np.int32))
        launch = ["--grid", 2, "--block", 1, "--arg", "2xi32", "--arg", "2xi32", "--arg", "1xi32", "--no-check", "all"]
        launch += ["--memory-model", "weak", "--seeds", 20, "--expect", f"0=@{self.folder / 'right.npy'}"]
        for target in TARGETS:
            for bug, outcome in enumerate(("clean", "wrong-output")):
                self.assert_outcome(run(compile_kernel(source, target, [f"-DBUG={bug}"]), *launch), outcome)
