"""consan-emu -- PROGRAM, on the scenarios of tests/hip/program.hip."""

import re
import shlex
import shutil
import signal
import subprocess

from harness import EMU, ROOT, TestCase, compile_kernel, run, run_tool
from hip_programs import compile_hip, scenarios

LIBRARY = EMU.parent / "tools/hip/libamdhip64.so"


def play(*words, options=(), **settings):
    return run(*options, "--", scenarios(), *words, **settings)


def kernels(result):
    return [dispatch["kernel"] for dispatch in result.report["dispatches"]]


class Calls(TestCase):
    def test_correct_programs_get_their_results_and_no_finding(self):
        names = [name for name in play().stdout.split() if name.startswith("clean_")]
        self.assertGreater(len(names), 10)
        for name in names:
            for target in ("gfx942", "gfx1201"):
                with self.subTest(name, target=target):
                    result = play(name, options=["--target", target])
                    self.assert_outcome(result, "clean")
                    self.assertEqual(result.findings, [])

    def test_the_device_is_a_target_that_the_program_holds(self):
        name = "clean_properties_agree_with_attributes_and_kernels"
        self.assertIn(play(name).stdout, ("gfx942:sramecc+:xnack- 9.4\n", "gfx1201 12.0\n"))
        self.assertEqual(play(name, options=["--target", "GFX942:xnack-"]).stdout, "gfx942:sramecc+:xnack- 9.4\n")
        self.assert_refused(play(name, options=["--target", "gfx950"]), "no code for gfx950", "gfx1201")
        self.assert_refused(play(name, options=["--target", "gfx803"]), "not a target")

    def test_a_module_launches_with_either_form_of_arguments(self):
        source = """#include "gpu.h"
            __attribute__((visibility("protected"))) int bias;
            KERNEL scale(GLOBAL int *out, char factor, int offset) { out[TID] = out[TID] * factor + offset + bias; }"""
        result = play("module", compile_kernel(source, "gfx1100"))
        self.assert_outcome(result, "clean")
        self.assertEqual(result.report["dispatches"][0]["target"], "gfx1100")

    def test_a_call_that_we_lack_is_named(self):
        result = play("lacking_call")
        self.assert_outcome(result, "unsupported", "unsupported")
        self.assertIn("hipIpcGetMemHandle", result.stderr)

    def test_the_library_exports_hip_and_nothing_else(self):
        def exports(library):
            listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
            return set(re.findall(r" [TW] (\S+)", listing)), listing

        ours, listing = exports(LIBRARY)
        self.assertEqual(
            [line for line in listing.splitlines() if not re.search(r" \w*hip| consan[A-Z]| __gnu_[fh]2", line)], []
        )
        amds, _ = exports(subprocess.check_output(["cc", "-print-file-name=libamdhip64.so.5"], text=True).strip())
        self.assertEqual({name for name in amds - ours if "hip" in name.split("@")[0]}, set())

    def test_the_manual_lists_the_calls_that_are_defined(self):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
        defined = {name for name in re.findall(r" T (hip[A-Z]\w+)", listing) if not name.endswith("_spt")}
        table = (ROOT / "docs/hip.md").read_text().split("## The calls")[1].split("\n\nAny other")[0]
        self.assertEqual(set(re.findall(r"\bhip[A-Z]\w+", table)), defined)


class DeviceLibrary(TestCase):
    def test_printf_formats_as_c_does(self):
        lines = [
            f"{-i:3}|wor   |{i / 8:5.2f}|{chr(97 + i // 50)}|{-(1 << 40)}|{i:x}|{i:4}|100%" for i in range(0, 256, 50)
        ]
        result = play("prints")
        first, *middle, last = result.stdout.splitlines()
        self.assertEqual((first, sorted(middle), last), ("before", sorted(lines), "after"))
        self.assert_outcome(result, "clean")

    def test_buffered_printf_prints_from_a_compressed_bundle_that_has_an_rpath(self):
        source = """#include <hip/hip_runtime.h>
            __device__ char format[] = "%d from memory\\n";
            __global__ void say(int n) { printf("%s %d %.1f\\n", "word", n, 2.5f), printf(format, -n); }
            int main() { say<<<1, 1>>>(1), say<<<1, 1>>>(2); }"""
        amds = subprocess.check_output(["cc", "-print-file-name=libamdhip64.so.5"], text=True).rpartition("/")[0]
        flags = ["-mprintf-kind=buffered", "--offload-compress", f"-Wl,--disable-new-dtags,-rpath,{amds}", "-w"]
        program = compile_hip(source, ["gfx1100"], flags)
        result = run("--", program)
        self.assertEqual(result.stdout, "word 1 2.5\n-1 from memory\nword 2 2.5\n-2 from memory\n")
        self.assert_outcome(result, "clean")
        by_name = run("--", program.name, env={"PATH": f"/nowhere:{program.parent}"})
        self.assertEqual((by_name.status, by_name.stdout), (0, result.stdout), by_name.stderr)
        moved = self.folder / "a folder with spaces"
        (moved / "tools/hip").mkdir(parents=True)
        for library in LIBRARY.parent.glob("lib*.so*"):
            if library.is_file():
                shutil.copy(library, moved / "tools/hip", follow_symlinks=False)
        again = subprocess.run([shutil.copy(EMU, moved), "--", program], capture_output=True, text=True)
        self.assertEqual((again.returncode, again.stdout), (0, result.stdout), again.stderr)

    def test_a_failed_assert_tells_its_condition_and_is_a_fault(self):
        result = play("asserts")
        self.assert_outcome(result, "fault", "trap")
        self.assertIn("assertion `value == 1' failed", result.stderr)


class Findings(TestCase):
    def test_two_streams_race_unless_an_event_or_the_host_orders_them(self):
        for word in ("nothing", "copy", "destroy"):
            self.assert_outcome(play("two_streams", word), "diagnosed", "race/no-sync")
        for word in ("event", "host"):
            self.assert_outcome(play("two_streams", word), "clean")

    def test_the_null_stream_does_not_order_a_non_blocking_one(self):
        self.assert_outcome(play("non_blocking_stream"), "diagnosed", "race/no-sync")

    def test_a_graphs_edges_are_its_only_order(self):
        self.assert_outcome(play("diamond"), "clean")
        self.assert_outcome(play("diamond", "without an edge"), "diagnosed", "race/no-sync")

    def test_a_pooled_block_may_be_used_only_between_its_allocation_and_its_free(self):
        self.assert_outcome(play("pooled"), "clean")
        for word in ("early", "late", "hipFree"):
            self.assert_outcome(play("pooled", word), "diagnosed", "use-after-free")

    def test_freed_memory_and_long_copies_are_reported(self):
        for word, kind in (("kernel", "use-after-free"), ("copy", "use-after-free"), ("long", "out-of-bounds")):
            result = play("bad_range", word)
            self.assert_outcome(result, "diagnosed", kind)
            self.assertEqual((result.findings[0]["buffer"], result.report["exit_status"]), ("hipMalloc #1", 0))

    def test_a_wait_that_nobody_can_end_ends_the_run(self):
        self.assert_outcome(play("never_raised", "device", timeout=60), "hang", "hang/spin")
        self.assert_outcome(play("never_raised", "pinned", timeout=60), "timeout")

    def test_only_the_chosen_kernels_are_checked(self):
        self.assert_outcome(play("race_then", options=["--kernel", "reverse<true>"]), "clean")
        self.assert_outcome(play("race_then", options=["--kernel", "reverse<false>"]), "diagnosed", "race/no-sync")
        self.assert_outcome(play("race_then", options=["--kernel", "absent"]), "unsupported")

    def test_the_report_is_the_same_on_any_number_of_threads(self):
        for name in ("race_then", "prints", "two_streams", "clean_kernels_allocate_small_and_large_blocks"):
            one, three = (play(name, options=["--threads", count]) for count in (1, 3))
            self.assertEqual((one.report_bytes, one.stdout), (three.report_bytes, three.stdout))

    def test_thousands_of_launches_all_run(self):
        result = play("tiny_launches", 3000)
        self.assert_outcome(result, "clean")
        self.assertEqual(result.report["dispatches"][0]["launches"], 3000)


class Processes(TestCase):
    def test_a_finding_outlives_any_end_of_the_program(self):
        for word, status in (("return", 0), ("abort", 134), ("kill", 137), ("term", 143)):
            result = play("race_then", word)
            self.assert_outcome(result, "diagnosed", "race/no-sync")
            self.assertEqual(result.report["exit_status"], status)

    def test_a_program_that_fails_has_the_wrong_output(self):
        result = play("clean_launch_then", "fail")
        self.assert_outcome(result, "wrong-output")
        self.assertEqual(result.report["exit_status"], 9)

    def test_there_is_no_verdict_unless_kernels_ran(self):
        self.assert_outcome(run("--", "true"), "unsupported")
        self.assert_outcome(play("clean_launch_then", "vanish"), "unsupported")

    def test_children_count_in_one_report(self):
        once, program = play("race_then"), shlex.quote(str(scenarios()))
        script = f"{program} race_then & (cd /; {program} race_then); {program} clean_launch_then; wait"
        result = run("--", "sh", "-c", script)
        self.assert_outcome(result, "diagnosed", "race/no-sync")
        self.assertEqual([f["count"] for f in result.findings], [2 * f["count"] for f in once.findings])
        self.assertEqual(len(kernels(result)), 3)
        self.assert_outcome(play("forks"), "diagnosed", "race/no-sync")

    def test_a_request_to_stop_is_passed_on_and_leaves_a_report(self):
        command = [EMU, "--json", "-", "--", "sh", "-c", "echo started; exec sleep 60"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tool:
            self.assertEqual(tool.stderr.readline(), "started\n")
            tool.send_signal(signal.SIGTERM)
            self.assertIn('"interrupted": true', tool.communicate(timeout=30)[0])
        self.assertEqual(tool.returncode, 6)

    def test_the_session_leaves_nothing_behind(self):
        play("race_then", "kill", env={"TMPDIR": str(self.folder)})
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_bad_usage_names_its_cause(self):
        self.assert_refused(run_tool("--", "./absent"), "cannot run ./absent")
        self.assert_refused(run_tool("--"), "a program must follow")
        self.assert_refused(run_tool("--grid", 1, "--", "true"), "--grid does not apply")
        self.assert_refused(run_tool("--capture", "/dev/null/x", "--", "true"), "/dev/null/x")


class Captures(TestCase):
    def test_a_captured_launch_has_the_findings_of_the_program(self):
        whole = play("race_then", options=["--capture", "new folder/launches"], cwd=self.folder)
        clean, racy = sorted((self.folder / "new folder/launches").iterdir())
        self.assert_outcome(run(clean), "clean")
        alone = run(racy)
        self.assert_outcome(alone, "diagnosed", "race/no-sync")
        self.assertEqual(*([(f["id"], f["count"]) for f in result.findings] for result in (alone, whole)))

    def test_a_saved_launch_keeps_variables_and_pointers_inside_buffers(self):
        saved = self.folder / "walk.json"
        self.assertEqual(play("linked_list", options=["--kernel", "walk", "--save-launch", saved]).stdout, "sum 1024\n")
        result = run(saved)
        self.assertEqual(result.stdout, "sum 1024\n")
        self.assert_outcome(result, "clean")
