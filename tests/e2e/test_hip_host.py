"""No HIP program passes unchecked, and findings point into the host's code: the scenarios of tests/hip/host.hip."""

import json
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import EMU, TestCase, run, run_tool
from hip_programs import SOURCES, compile_hip

AMDS = Path(subprocess.check_output(["cc", "-print-file-name=libamdhip64.so.5"], text=True).strip()).resolve()


def program():
    return compile_hip(SOURCES / "host.hip", ["gfx1100", "gfx942"], [f"-Wl,--disable-new-dtags,-rpath,{AMDS.parent}"])


def play(*words, options=(), **settings):
    return run(*options, "--", program(), *words, **settings)


def in_shell(script, *options):
    return run(*options, "--", "sh", "-c", script.format(shlex.quote(str(program()))))


def gaps(result):
    return [gap["name"] for gap in result.report.get("gaps", [])]


def has_ended(pid):
    for _ in range(200):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


class LongStreams(TestCase):
    def test_a_launch_is_remembered_for_as_long_as_its_accesses_are(self):
        self.assert_outcome(play("far_back"), "clean")
        result = play("far_back", "other")
        self.assert_outcome(result, "diagnosed", "race/no-sync")
        self.assertEqual([site["kernel"][:3] for site in result.findings[0]["sites"]], ["fil", "add"])


class NothingEscapes(TestCase):
    def test_a_child_gets_our_library_under_an_rpath_and_another_search_path(self):
        result = in_shell(f"LD_LIBRARY_PATH={AMDS.parent} {{}} launches 3; true")
        self.assert_outcome(result, "clean")
        self.assertEqual(result.stdout, "3\n")

    def test_a_wheel_that_loads_its_own_copy_by_path_gets_ours(self):
        own = shutil.copy(AMDS, self.folder / "libamdhip64-1a2b3c.so.6")
        source = """#include <dlfcn.h>
            int main(int, char **words) { return !dlsym(dlopen(words[1], RTLD_NOW), "consanRun"); }"""
        self.assert_outcome(run("--allow-no-launch", "--", compile_hip(source, ["gfx942"]), own), "clean")

    def test_a_process_that_outlives_the_program_is_named(self):
        result = in_shell("{} launches 1; sleep 60 >/dev/null 2>&1 &")
        self.assert_outcome(result, "unsupported")
        self.assertEqual(gaps(result), ["outlived"])
        self.assertIn("sleep", result.stderr)

    def test_findings_and_failure_outrank_the_lack_of_a_launch(self):
        self.assert_outcome(play("bad_free"), "diagnosed", "invalid-free")
        self.assert_outcome(run("--", "false"), "wrong-output")
        self.assertEqual(gaps(play("launches", 0)), ["no-launch"])
        self.assert_outcome(play("launches", 0, options=["--allow-no-launch"]), "clean")


class Targets(TestCase):
    def test_the_default_shows_most_and_the_others_are_named(self):
        result = play("launches", 1)
        self.assertEqual([dispatch["target"] for dispatch in result.report["dispatches"]], ["gfx942"])
        self.assertIn("gfx1100", " ".join(result.report["notes"]))

    def test_all_runs_each(self):
        result = play("launches", 1, options=["--target", "all"])
        self.assertEqual(sorted(dispatch["target"] for dispatch in result.report["dispatches"]), ["gfx1100", "gfx942"])

    def test_a_feature_chooses_its_build(self):
        source = """#include <hip/hip_runtime.h>
            __global__ void nothing() {}
            int main() { nothing<<<1, 1>>>(); }"""
        both = compile_hip(source, ["gfx942:xnack+", "gfx942:xnack-"])
        runs = [run("--target", f"gfx942:xnack{sign}", "--", both) for sign in "+-"]
        self.assertEqual(len({result.report["dispatches"][0]["code_object"] for result in runs}), 2)


class TheHost(TestCase):
    def test_any_order_drops_the_order_of_a_stream(self):
        self.assert_outcome(play("any_order"), "clean")
        self.assert_outcome(play("any_order", "any"), "diagnosed", "race/no-sync")

    def test_its_store_to_managed_memory_races_with_a_kernel(self):
        self.assert_outcome(play("managed_write", "wait"), "clean")
        self.assert_outcome(play("managed_write"), "diagnosed", "race/no-sync")

    def test_its_system_calls_and_signal_handlers_work_as_they_would(self):
        result = play("system_calls")
        self.assert_outcome(result, "clean")
        self.assertEqual(result.stdout, "hello\n")
        self.assertEqual(play("system_calls", "crash").report["exit_status"], 42)

    def test_a_finding_has_the_lines_of_the_launches_and_of_the_allocation(self):
        finding = play("any_order", "any").findings[0]
        lines = (SOURCES / "host.hip").read_text().splitlines()
        stacks = [
            [frame for frame in site["host"] if frame["function"].startswith("any_order")] for site in finding["sites"]
        ]
        texts = sorted(lines[stack[0]["line"] - 1].split()[0][:7] for stack in stacks)
        self.assertEqual(texts, ["OK(hipE", "fill<<<"])
        self.assertTrue(any(frame["function"].startswith("any_order") for frame in finding["allocated_at"]))


class LongRuns(TestCase):
    def test_launches_past_the_limit_run_and_are_counted(self):
        result = play("launches", 10, options=["--check-launches", 3])
        dispatch = result.report["dispatches"][0]
        self.assertEqual((result.stdout, dispatch["launches"], dispatch["unchecked"]), ("10\n", 10, 7))

    def test_each_seed_reads_the_same_input(self):
        command = [EMU, "--seeds", "3", "--", program(), "echo"]
        done = subprocess.run(command, input="line\n", capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stdout), (0, "line\n" * 3), done.stderr)


class InCi(TestCase):
    def start(self):
        script = f"{shlex.quote(str(program()))} race_then_sleep; true"
        command = [EMU, "--json", self.folder / "report.json", "--", "sh", "-c", script]
        tool = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        return tool, int(tool.stdout.readline())

    def test_a_request_to_stop_reaches_a_grandchild_and_leaves_the_report(self):
        for number in (signal.SIGTERM, signal.SIGHUP):
            tool, grandchild = self.start()
            tool.send_signal(number)
            self.assertEqual(tool.wait(30), 6)
            report = json.loads((self.folder / "report.json").read_text())
            self.assertIn("race", [finding["kind"] for finding in report["findings"]])
            self.assertTrue(has_ended(grandchild))

    def test_a_killed_command_leaves_no_program_running(self):
        tool, grandchild = self.start()
        tool.kill()
        self.assertTrue(has_ended(grandchild))

    def test_each_sarif_result_has_a_file_and_none_is_suppressed(self):
        def results(*options):
            run_tool("--sarif", self.folder / "out", *options, "--", program(), "bad_free")
            return json.loads((self.folder / "out").read_text())["runs"][0]["results"]

        found = results("--write-baseline", self.folder / "known")
        self.assertTrue(found)
        for result in found:
            self.assertTrue(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
        self.assertNotIn("invalid-free", [result["ruleId"] for result in results("--suppress", self.folder / "known")])
