"""The four engines, ConSan's limits, and traces."""

import random
import re
import struct
import zlib

from harness import CASES, TestCase, compile_kernel, in_parallel, run, run_tool
from hip_programs import scenarios

EXACT = ("inline-shadow", "record-replay")
ENGINES = (*EXACT, "sampled", "supercollider")

# An engine that misses a read which came too early would leave it to this check.
ONLY_RACES = ("--no-check", "uninitialized")

# Each kernel has one race, which some engine is known to miss.
SOURCE = """#include "gpu.h"
SHARED volatile int tile[1024];
KERNEL reverse(GLOBAL int *out) { tile[TID] = TID + 1; out[GROUP * 128 + TID] = tile[127 - TID]; }
KERNEL late(GLOBAL int *out) { if (GROUP > 7) tile[TID] = TID + 1, out[GROUP * 128 + TID] = tile[127 - TID]; }
KERNEL ordered(GLOBAL int *out) { tile[TID] = TID + 1; sync(); out[GROUP * 128 + TID] = tile[127 - TID]; }
KERNEL one_cell(GLOBAL int *out) { if (TID % 64 == 0 && GROUP == 2) tile[21] = TID + 1; }
KERNEL equal_values(GLOBAL int *out) { if (TID % 64 == 0) tile[0] = 7; }
KERNEL pairs(GLOBAL int *out) { tile[TID / 2] = TID / 2; }
KERNEL in_global(GLOBAL int *out) { if (TID == 0) *out = GROUP + 1; }
KERNEL tenth_turn(GLOBAL int *out) {
  _Pragma("nounroll") for (int turn = 0; turn < 10; turn++) {
    if (TID % 64 == 0) tile[turn == 9 ? 0 : 1 + TID] = TID + turn;
    sync();
  }
}
KERNEL far_apart(GLOBAL int *out) {
  if (TID % 64 == 0) tile[0] = TID + 1;
  _Pragma("nounroll") for (int turn = 0; turn < 20; turn++) tile[1 + TID] = turn;
}
KERNEL ticket(GLOBAL int *out) {
  if (TID == 0) tile[0] = fetch_add(out, 1, RELAXED, DEVICE);
  out[1 + tile[0] * 64 + TID % 64] = 0;
}
KERNEL rows(GLOBAL int *out) { if (TID == 0) tile[0] = TID_Y + 1; }
KERNEL in_flight(GLOBAL int *out) {
  tile[TID] = TID + 1;
  __builtin_amdgcn_s_barrier();
  keep_order();
  out[GROUP * 128 + TID] = tile[127 - TID];
}
"""
READERS = """#include "gpu.h"
SHARED volatile int cell;
KERNEL readers(GLOBAL int *out, int writer) {
  if (TID % 64 == 0) out[TID] = cell;
  if (TID == writer) cell = 1;
}
"""


def run_kernel(kernel, *options, target="gfx942", block="128"):
    launch = ("--kernel", kernel, "--grid", 4, "--block", block, "--arg", "512xi32", *ONLY_RACES)
    return run(compile_kernel(SOURCE, target), *launch, *options)


def finders(result):
    """The engines that found an error."""
    return {engine["engine"] for engine in result.report["coverage"] if engine["findings"]}


def case_launch(name, target, bug):
    path = CASES / f"{name}.c"
    flags = re.search(r"^// run: (.*)$", path.read_text(), re.MULTILINE)[1].split()
    return [compile_kernel(path, target, [f"-DBUG={bug}"]), *flags]


class Engines(TestCase):
    def test_each_engine_finds_a_plain_race_and_none_in_its_mended_form(self):
        for engine in ENGINES:
            rule = "value-changed" if engine == "supercollider" else "race/no-sync"
            self.assert_outcome(run_kernel("reverse", "--engine", engine, "--preset", "max"), "diagnosed", rule)
            clean = run_kernel("ordered", "--engine", engine, "--preset", "max")
            self.assert_outcome(clean, "clean")
            self.assertEqual(clean.report.get("inconclusive", False), engine not in EXACT)
            self.assertEqual("inconclusive" in clean.stderr, engine not in EXACT)

    def test_a_race_that_makes_a_wild_pointer_is_reported_with_the_fault(self):
        """The other waves use the ticket while the first still waits for it."""
        for engine in EXACT:
            result = run_kernel("ticket", "--engine", engine, block="1024")
            self.assert_outcome(result, "fault", "out-of-bounds", "race/no-sync")

    def test_all_tells_which_engines_found_what_and_how_much_each_checked(self):
        result = run_kernel("reverse", "--engine", "all", "--workgroup-stride", 4, "--cell-stride", 1)
        found = {finding["kind"]: finding["engines"] for finding in result.findings}
        self.assertEqual(found, {"race": [*EXACT, "sampled"], "value-changed": ["supercollider"]})
        # Four workgroups of two waves, each with a store and a load in LDS and a global store.
        coverage = {engine["engine"]: (engine["checked"], engine["accesses"]) for engine in result.report["coverage"]}
        self.assertEqual(coverage, dict.fromkeys(ENGINES, (24, 24)) | {"sampled": (6, 24)})

    def test_sampling_finds_a_race_exactly_when_its_workgroup_and_cell_are_chosen(self):
        for group, cell in ((2, 5), (1, 5), (2, 4)):
            strides = ("--workgroup-stride", 4, "--workgroup-offset", group, "--cell-stride", 8, "--cell-offset", cell)
            result = run_kernel("one_cell", "--engine", "sampled", *strides)
            self.assertEqual(result.outcome, "diagnosed" if (group, cell) == (2, 21 % 8) else "clean")

    def test_full_banks_hide_a_late_turn_of_a_loop(self):
        for banks, outcome in ((18, "clean"), (20, "diagnosed")):
            result = run_kernel("tenth_turn", "--engine", "sampled", "--preset", "max", "--banks", banks)
            self.assertEqual(result.outcome, outcome)

    def test_supercollider_sees_only_a_changed_value_within_its_delay(self):
        collide = ("--engine", "supercollider")
        self.assert_outcome(run_kernel("far_apart", *collide, "--delay", 21), "diagnosed", "value-changed")
        self.assert_outcome(run_kernel("far_apart", *collide, "--delay", 20), "clean")
        self.assert_outcome(run_kernel("equal_values", *collide, "--same-value-races"), "clean")
        self.assert_outcome(run_kernel("in_global", *collide), "diagnosed", "value-changed")

    def test_a_race_in_late_workgroups_alone_is_found_by_supercollider_too(self):
        launch = ("--kernel", "late", "--grid", 12, "--block", 128, "--arg", "1536xi32", *ONLY_RACES)
        for engine, rule in (("inline-shadow", "race/no-sync"), ("supercollider", "value-changed")):
            self.assert_outcome(run(compile_kernel(SOURCE, "gfx942"), *launch, "--engine", engine), "diagnosed", rule)

    def test_consans_limits_hide_what_it_cannot_see_and_count_equal_values(self):
        everything = ("--engine", "all", "--preset", "max")
        for kernel, launch, without, within in (
            ("in_global", {}, set(ENGINES), set()),
            ("tenth_turn", {}, {*EXACT, "supercollider"}, {"inline-shadow", "supercollider"}),
            ("equal_values", {}, set(), {*EXACT, "sampled"}),
            ("pairs", {}, set(), {*EXACT, "sampled"}),
            ("in_flight", {"target": "gfx1201"}, {*EXACT, "sampled"}, set()),
        ):
            self.assertEqual(finders(run_kernel(kernel, *everything, **launch)), without, kernel)
            self.assertEqual(finders(run_kernel(kernel, *everything, "--consan-limits", **launch)), within, kernel)
        self.assertEqual(run_kernel("rows", block="64,2").outcome, "diagnosed")
        limited = run_kernel("rows", "--consan-limits", block="64,2")
        self.assertEqual((limited.outcome, limited.report["inconclusive"]), ("clean", True))

    def test_consan_seldom_watches_any_workgroup_of_a_small_grid(self):
        flags = ("--engine", "sampled", "--cell-stride", 1, "--same-value-races")
        self.assertEqual(run_kernel("equal_values", *flags).outcome, "diagnosed")
        outcomes = [run_kernel("equal_values", *flags, "--consan-limits", "--seed", n).outcome for n in range(10)]
        self.assertGreater(outcomes.count("clean"), 7)

    def test_consans_inline_shadow_forgets_a_reader_before_the_last(self):
        """One wave runs after the other. If the later one writes, the last reader is itself."""
        launch = (compile_kernel(READERS, "gfx942"), "--grid", 1, "--block", 128, "--arg", "128xi32", "--arg")
        outcomes = [
            sorted(run(*launch, f"i32={writer}", *limits, *ONLY_RACES).outcome for writer in (0, 64))
            for limits in ((), ["--consan-limits"])
        ]
        self.assertEqual(outcomes, [["diagnosed", "diagnosed"], ["clean", "diagnosed"]])

    def test_sampling_and_supercollider_raise_no_alarm_on_synchronised_code(self):
        cases = ("lds_flag", "lock", "chain", "last_group", "swap_loop", "counter")
        runs = [
            (case, target, model) for case in cases for target, model in (("gfx942", "sc"), ("gfx1100", "coherent"))
        ]

        def outcome(item):
            case, target, model = item
            sampling = ("--workgroup-stride", 1, "--cell-stride", 2, "--banks", 2)
            return run(*case_launch(f"global/{case}", target, 0), "--engine", "all", *sampling, "--memory-model", model)

        for item, result in zip(runs, in_parallel(outcome, runs), strict=True):
            self.assertEqual(result.outcome, "clean", (item, result.stderr))


def as_traced(value):
    """A trace keeps neither a launch's arguments nor the host's places."""
    if isinstance(value, dict):
        lost = ("argument", "argument_name", "stream", "host", "allocated_at")
        return {key: as_traced(member) for key, member in value.items() if key not in lost}
    return list(map(as_traced, value)) if isinstance(value, list) else value


class Traces(TestCase):
    def record(self, *launch):
        self.trace = self.folder / "run.trace"
        return run(*launch, "--trace", self.trace)

    def test_a_replay_has_the_findings_of_the_inline_shadow_for_every_cause(self):
        causes = set()
        for case, target, *options in (
            ("lds/reverse", "gfx950"),
            ("lds/same_value", "gfx1100"),
            ("lds/fence_after_barrier", "gfx1201"),
            ("global/no_acquire", "gfx1250"),
            ("global/no_writeback", "gfx942"),
            ("global/narrow_scope", "gfx1201"),
            ("global/stale_poll", "gfx942"),
            ("global/lock", "gfx1100", "--memory-model", "weak"),
        ):
            launch = [*case_launch(case, target, 1), *options, "--no-check", "all", "--check", "race"]
            inline, recorded, replayed = run(*launch), self.record(*launch), run("replay", self.trace)
            self.assertEqual(inline.outcome, "diagnosed", case)
            self.assertEqual(as_traced(recorded.findings), as_traced(inline.findings), case)
            self.assertEqual(replayed.findings, as_traced(inline.findings), case)
            self.assertEqual((replayed.status, replayed.report["coverage"]), (1, recorded.report["coverage"]))
            causes |= {finding["cause"] for finding in replayed.findings}
        self.assertGreaterEqual(len(causes), 7, causes)

    def test_a_programs_trace_keeps_its_streams_and_copies(self):
        for word, outcome in (("nothing", "diagnosed"), ("copy", "diagnosed"), ("event", "clean")):
            program = ("--", scenarios(), "two_streams", word)
            inline, _ = run(*program), run("--trace", self.folder / "program.trace", *program)
            replayed = run("replay", self.folder / "program.trace")
            self.assertEqual((replayed.outcome, replayed.findings), (outcome, as_traced(inline.findings)))

    def test_a_trace_is_the_same_bytes_for_any_thread_count(self):
        traces = set()
        for threads in (1, 3):
            self.assert_outcome(self.record(*case_launch("global/lock", "gfx942", 0), "--threads", threads), "clean")
            traces.add(self.trace.read_bytes())
        self.assertEqual(len(traces), 1)
        self.assert_outcome(run("replay", self.trace), "clean")

    def test_the_replay_of_a_run_that_did_not_finish_is_not_clean(self):
        self.record(*case_launch("lds/back_edge", "gfx942", 0), "--max-instructions", 500)
        self.assert_outcome(run("replay", self.trace), "timeout")

    def test_a_trace_needs_the_race_check(self):
        self.assert_refused(self.record(*case_launch("lds/reverse", "gfx942", 1), "--no-check", "race"), "race check")

    def test_a_damaged_trace_is_refused_by_name(self):
        self.record(*case_launch("lds/reverse", "gfx942", 1))
        whole, choose, damaged = self.trace.read_bytes(), random.Random(1), self.folder / "damaged.trace"
        flips = [
            whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in choose.sample(range(12, len(whole)), 8)
        ]
        for content, words in (
            *((flipped, "damaged") for flipped in flips),
            *((whole[:size], "truncated") for size in (5, 12, 20, len(whole) - 1)),
            (whole + b"more", "damaged"),
            (whole[:8] + b"\3" + whole[9:], "version 3"),
            (b"", "not a trace"),
            (b'{"format": 1}', "not a trace"),
        ):
            damaged.write_bytes(content)
            self.assert_refused(run_tool("replay", damaged), "damaged.trace", words)

    def test_records_that_no_run_makes_are_refused_though_their_checksum_is_right(self):
        settings, forged = b"\1\0\0", self.folder / "forged.trace"
        for records in (b"\x63", b"\x10\0\0\0", settings + b"\x10\0\0\0", settings + b"\x09\x7f", settings + b"\2\x7f"):
            frame = b"\x28\xb5\x2f\xfd\x20" + bytes([len(records)]) + (len(records) << 3 | 1).to_bytes(3, "little")
            sizes = struct.pack("<II", len(records), len(frame + records))
            chunk = sizes + struct.pack("<I", zlib.crc32(sizes + frame + records)) + frame + records
            forged.write_bytes(b"CONSANTR\1\0\0\0" + chunk)
            result = run_tool("replay", forged)
            self.assert_refused(result, "forged.trace", "damaged in the chunk")
            self.assertNotIn("zstd", result.stderr)
