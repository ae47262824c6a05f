"""`hardware` on a stand-in GPU, ConSan's logs, and `diff`. The logs are written from ConSan's format strings."""

import gzip
import json
import shutil
import subprocess

import numpy as np
from harness import EMU, ROOT, compile_kernel, in_parallel, run, run_tool
from samples import SOURCE, CommandTest, code, launch, stand_in_library

PREFIX = "[rocjitsu-dbi-hooks] ConSan "
VERDICT = "analysis verdict applicable=true analysis_complete=true static_complete=true dynamic_complete=true"


def log_of(*records):
    return "the program starts\n" + "".join(f"[rank 0] {PREFIX}{record}\nit goes on\n" for record in records)


def conflict_records(result):
    """The race of an emulated run in the words of each engine, with its accesses in the other order."""
    second, first = result.findings[0]["sites"]
    identity = f"code_object={first['code_object']}"
    a, b = ({"read": 1, "write": 2}[site["role"]] for site in (first, second))
    kinds = f"first_kind={a} second_kind={b} first_owner=0 second_owner=1"
    older = f"first_inst={first['pc']} second_inst={second['pc']} first_lds=[0,4) second_lds=[0,4) {kinds}"
    return {
        "current": [
            f"conflict reader=7 {kinds} first_bytes=[0,4) second_bytes=[0,4) {identity} "
            f"first_instruction={first['pc']} second_instruction={second['pc']} "
            "workgroup=(0,0,0) first_lanes=unavailable second_lanes=0x1"
        ],
        "record-replay": [f"MOI auto replay diagnostic reader=7 index=0 kind=1 {identity} {older}"],
        "inline-shadow": [f"MOI auto diagnostic reader=7 kind=1 {older}", f"MOI auto report reader=7 {identity}"],
        "sampled": [
            f"MOI auto report reader=7 {identity} sampled_conflicts=1",
            f"MOI auto sampled reader=7 index=3 kind={a} owner=0 instruction={first['pc']}",
            f"MOI auto sampled reader=7 index=4 kind={b} owner=1 instruction={second['pc']}",
            "MOI auto sampled conflict reader=7 first_index=3 second_index=4",
        ],
    }


class Hardware(CommandTest):
    def test_a_saved_launch_runs_and_leaves_the_same_buffers(self):
        emulated = run(*launch("add"), "--save-launch", self.folder / "launch.json")
        result = self.on_stand_in(self.folder / "launch.json", "--print", 0)
        self.assert_outcome(result, "clean")
        self.assertEqual(result.stdout.split()[3:], [str(i + 7) for i in range(128)])
        report = result.report
        self.assertEqual((report["source"], report["device"]["name"]), ("hardware", "Stand-in 9000"))
        self.assertEqual(report["buffers"], emulated.report["buffers"])
        self.assertEqual(self.diff(emulated, result).status, 0)

    def test_the_runtime_is_found_on_the_library_path(self):
        shutil.copy(stand_in_library(), self.folder / "libamdhip64.so.6")
        environment = {"LD_LIBRARY_PATH": str(self.folder), "STAND_IN_STATE": str(self.folder / "state")}
        self.assertEqual(run("hardware", *launch("add"), env=environment).report["device"]["name"], "Stand-in 9000")

    def test_each_ending_is_told_apart(self):
        for mode, ending, status, healthy in (
            ("fault", "memory-fault", 4, True),
            ("abort", "memory-fault", 4, True),
            ("trap", "trap", 4, True),
            ("hang", "timeout", 6, True),
            ("crash", "crashed", 7, True),
            ("lose", "device-lost", 8, False),
            ("hang-and-lose", "device-lost", 8, False),
        ):
            result = self.on_stand_in(
                *launch("add"), "--repeat", 3, "--timeout", 1.5 if "hang" in mode else 60, mode=mode
            )
            report = result.report
            found = (report["ending"], result.status, report["healthy_afterwards"], len(report["runs"]))
            self.assertEqual(found, (ending, status, healthy, 1), mode)
            self.assertNotIn("buffers", report)

    def test_where_nothing_can_run_there_is_no_report(self):
        for result, words in (
            (self.on_stand_in(*launch("add"), mode="absent"), "no GPU"),
            (self.on_stand_in(*launch("add"), mode="refuse"), "does not load this code for gfx942"),
            (self.on_stand_in(*launch("add"), "--device", 1), "has 1 GPU"),
            (self.on_stand_in(*launch("add"), "--block", 2048), "hipModuleLaunchKernel"),
            (run("hardware", *launch("add"), "--hip-library", "libm.so.6"), "has no hipGetDeviceCount"),
        ):
            self.assert_refused(result, words)
            self.assertIsNone(result.report_bytes)

    def test_one_odd_run_among_repeats_is_a_difference(self):
        result = self.on_stand_in(*launch("add"), "--repeat", 3, "--keep-buffers", mode="vary")
        first, second, third = (each["hashes"] for each in result.report["runs"])
        self.assertEqual((first == third, first == second), (True, False))
        (difference,) = self.diff(run(*launch("add"), "--keep-buffers"), result).report["differences"]
        self.assertEqual(difference["first"], {"index": 5, "a": "12", "b": "13"})

    def test_consans_log_is_kept_and_read(self):
        emulated = run(*launch("reverse"))
        text = log_of(*conflict_records(emulated)["current"], VERDICT)
        result = self.on_stand_in(*launch("reverse"), "--log", self.folder / "log", "--html", "-", log=text)
        self.assert_outcome(result, "diagnosed", "race")
        self.assertEqual(((self.folder / "log").read_text(), result.report["log"]), (text, text))
        self.assertEqual(len(self.diff(emulated, result).report["findings"]["both"]), 1)
        self.assert_outcome(self.on_stand_in(*launch("add"), log=log_of(VERDICT)), "clean")
        self.assert_outcome(
            self.on_stand_in(*launch("add"), log=log_of(VERDICT.replace("true", "false"))), "unsupported"
        )

    def test_an_incomplete_analysis_is_not_clean_once_its_conflicts_are_suppressed(self):
        emulated = run(*launch("reverse"))
        known = {"format": "consan-emu-suppressions", "version": 1, "suppress": [{"kind": "race"}]}
        flags = [*launch("reverse"), "--suppress", self.write("known.json", known)]
        for verdict, outcome in ((VERDICT, "clean"), (VERDICT.replace("true", "false"), "unsupported")):
            log = log_of(*conflict_records(emulated)["current"], verdict)
            self.assert_outcome(self.on_stand_in(*flags, log=log), outcome)


class OwnLibrary(CommandTest):
    def through_hip(self, *arguments):
        inner = self.folder / "hardware.json"
        return run("--", EMU, "hardware", *arguments, "--json", inner), inner

    def test_every_corpus_workload_gives_through_hip_what_it_gives_directly(self):
        subprocess.run([ROOT / "corpus/build.py", self.folder], capture_output=True, check=False)

        def differences(file):
            direct, through = file.with_suffix(".direct"), file.with_suffix(".through")
            run_tool(file, "--json", direct)
            run_tool("--no-check", "all", "--", EMU, "hardware", file, "--json", through)
            result = run_tool("diff", direct, through)
            return result.stdout + result.stderr if result.status or "no buffers" in result.stdout else ""

        files = [file for file in self.folder.glob("*.json") if "devices" not in json.loads(file.read_text())]
        self.assertEqual("".join(in_parallel(differences, files)), "")
        self.assertGreater(len(files), 60)

    def test_a_run_on_our_library_is_never_labelled_hardware(self):
        outer, inner = self.through_hip(code(), "--kernel", "bump", "--grid", 1, "--arg", "i32=10", "--print", "table")
        report = json.loads(inner.read_text())
        self.assertEqual((report["source"], outer.stdout), ("emulated-hip", "table: 4xi32\n11 12 13 14\n"))
        self.assertIn("not on a GPU", report["notes"][0])

    def test_a_programs_page_has_disassembly_and_its_json_has_none(self):
        page = self.folder / "page.html"
        result = run("--html", page, "--", EMU, "hardware", *launch("reverse"))
        self.assertEqual(("s_waitcnt" in page.read_text(), b"listing" in result.report_bytes), (True, False))

    def test_a_cluster_reaches_the_runtime(self):
        source = (
            '#include "gpu.h"\nKERNEL k(GLOBAL int *out) { out[GROUP] = __builtin_amdgcn_cluster_workgroup_id_x(); }'
        )
        flags = (compile_kernel(source, "gfx1250"), "--grid", 4, "--cluster", 2, "--block", 1, "--arg", "4xi32")
        self.assertEqual(self.through_hip(*flags, "--print", 0)[0].stdout.splitlines()[1:], ["0 1 0 1"])

    def test_a_fault_and_a_hang_end_there_as_they_do_directly(self):
        for flags in (launch("spin"), [code(), "--kernel", "count", "--grid", 1, "--arg", "null"]):
            self.assertEqual(self.diff(run(*flags), self.through_hip(*flags)[1]).status, 0)


class Diff(CommandTest):
    def assert_causes(self, result, *causes):
        self.assertEqual((result.status, {each["cause"] for each in result.report["differences"]}), (1, set(causes)))
        for cause in causes:
            self.assertIn(f"{cause}: ", result.stdout)

    def against(self, kernel, output):
        """The emulated run against a GPU that leaves `output`."""
        flags = (*launch(kernel), "--keep-buffers")
        return self.diff(run(*flags), self.on_stand_in(*flags, output=self.write("output", output.tobytes())))

    def test_a_register_past_the_allocation_is_named_with_the_descriptors_count(self):
        file = compile_kernel(ROOT / "tests/cases/machine/registers_undeclared.c", "gfx942", ["-DBUG=1"])
        flags = (file, "--grid", 1, "--block", 64, "--arg", "64xi32", "--keep-buffers")
        result = self.diff(run(*flags, "--registers", "unlimited"), run(*flags))
        self.assert_causes(result, "register-overflow")
        self.assertRegex(result.stdout, r"(?s)v_mov_b32\w* v100.* 8\b")

    def test_a_hazard_a_missing_wait_and_a_race_are_named(self):
        for kernel, cause in (("too_soon", "hazard"), ("no_wait", "missing-wait"), ("reverse", "race")):
            result = self.against(kernel, np.full(128, 5, "f4"))
            self.assert_causes(result, cause)
            self.assertEqual(result.report["differences"][0]["evidence"]["kind"], cause)

    def test_an_approximate_instruction_explains_only_a_small_error(self):
        output = np.full(64, 0.25, "f4")
        output.view("u4")[[9, 20]] += np.array([1, 2], "u4")
        result = self.against("reciprocal", output)
        self.assert_causes(result, "approximate")
        (difference,) = result.report["differences"]
        self.assertEqual((difference["first"]["index"], difference["count"], difference["largest_ulps"]), (9, 2, 2))
        self.assertIn("v_rcp_f32", difference["explanation"])
        self.assert_causes(self.against("reciprocal", output * 2), "unexplained")

    def test_a_difference_with_no_evidence_is_unexplained(self):
        self.assert_causes(self.against("add", np.arange(128, dtype="i4")), "unexplained")
        self.assert_causes(
            self.diff(run(*launch("add")), self.on_stand_in(*launch("add"), mode="fault")), "unexplained"
        )

    def test_settings_that_hide_a_finding_or_cut_a_run_are_named(self):
        self.assert_causes(
            self.diff(run(*launch("reverse")), run(*launch("reverse"), "--no-check", "race,uninitialized")),
            "settings",
        )
        self.assert_causes(
            self.diff(run(*launch("add")), run(*launch("add"), "--max-instructions", 1, "--resident", 1)), "budget"
        )

    def test_an_engine_that_misses_or_adds_a_finding_is_named(self):
        other = run(*launch("reverse"), "--engine", "supercollider", "--seeds", 20)
        self.assert_causes(self.diff(run(*launch("reverse")), other), "not-sampled", "settings")

    def test_a_proved_hang_is_the_same_as_a_gpu_that_times_out(self):
        stuck = self.on_stand_in(*launch("add"), "--timeout", 1.5, mode="hang").report
        emulated = run(*launch("spin"))
        stuck |= {key: emulated.report[key] for key in ("launch", "dispatches")}
        self.assertEqual(self.diff(emulated, self.write("stuck.json", stuck)).status, 0)

    def test_each_engines_log_matches_the_emulated_race(self):
        emulated = run(*launch("reverse"))
        for engine, records in conflict_records(emulated).items():
            result = self.diff(self.write("log", log_of(*records, VERDICT)), emulated)
            self.assertEqual((result.status, len(result.report["findings"]["both"])), (0, 1), engine)
            moved = log_of(*records, VERDICT).replace(f"={emulated.findings[0]['sites'][0]['pc']}", "=0x4")
            self.assertEqual(len(self.diff(emulated, self.write("log", moved)).report["findings"]["only_b"]), 1, engine)

    def test_a_log_means_the_same_however_it_was_saved(self):
        emulated = run(*launch("reverse"))
        text = log_of(*conflict_records(emulated)["current"]) + PREFIX + VERDICT
        coloured = text.replace(" ConSan", " \033[1;31mConSan\033[0m")
        for form in (
            text,
            "\ufeff" + text,
            text.replace("\n", "\r\n"),
            coloured,
            text.replace(" ", "\xa0"),
            text.encode("utf-16"),
            '{"a": 1}\n' + text,
            gzip.compress(text.encode()),
        ):
            self.assertEqual(self.diff(emulated, self.write("a log.txt", form)).status, 0)

    def test_a_gzipped_log_that_is_cut_short_is_refused(self):
        packed = gzip.compress(log_of(VERDICT).encode())
        self.assert_refused(self.diff(run(*launch("add")), self.write("log.gz", packed[:-12])), "log.gz", "end of file")

    def test_the_report_of_a_run_on_gfx950_matches_a_kernel_of_its_shape(self):
        """ROCm/aorta, dashboard/runs/2026-08-12-31598906719/consan-racy: wave 0 writes at 0x8, wave 1 reads at 0x28."""
        source = """#include "gpu.h"
        KERNEL two_waves(GLOBAL int *out) {
          SHARED int tile[128]; tile[TID] = TID; keep_order(); out[TID] = tile[TID & 63];
        }"""
        flags = ("--grid", 1, "--block", 128, "--arg", "128xi32", "--engine", "record-replay", "--consan-limits")
        emulated = run(compile_kernel(source, "gfx950"), *flags)
        write, read = sorted(emulated.findings[0]["sites"], key=lambda site: site["role"], reverse=True)
        self.assertEqual((write["wave"], read["wave"]), (0, 1))
        line = f"{PREFIX}MOI auto replay diagnostic reader=18362752 index=0 kind=1 code_object={write['code_object']} "
        line += f"epoch=0 first_owner=0 second_owner=1 first_inst={write['pc']} second_inst={read['pc']} "
        line += "first_lds=[0,4) second_lds=[0,4) first_kind=2 second_kind=1 first_lane_mask=0x1 second_lane_mask=0x1"
        for is_complete, findings, status in ((True, [{"message": line}] * 64, 0), (True, [], 1), (False, [], 2)):
            coverage = [{"applicable": applies, "analysis_complete": is_complete} for applies in (False, True)]
            check = {"sanitizer": "consan", "state": "ran", "coverage": coverage, "findings": findings}
            report = self.write("report.json", {"schema": "aorta.sanitizer_report/0.1", "checks": [check]})
            self.assertEqual(self.diff(emulated, report).status, status)

    def test_a_conflict_with_no_place_is_no_clean_log(self):
        clean = run(*launch("add"))
        for record in ("SC report summary mismatches=1 complete=true", "auto report reader=1 conflicts=3"):
            log = self.write("log", log_of(record, VERDICT))
            self.assert_causes(self.diff(clean, log), "unexplained")
            self.assertEqual(self.diff(run(*launch("reverse")), log).status, 0)
        benign = log_of("MOI auto report plan reader=1 diagnostics=64", VERDICT)
        self.assertEqual(self.diff(clean, self.write("log", benign)).status, 0)

    def test_a_race_that_consan_does_not_see_or_sample_is_named(self):
        silent = self.write("log", log_of(VERDICT))
        self.assert_causes(self.diff(run(*launch("count")), silent), "outside-consan")
        self.assert_causes(self.diff(run(*launch("reverse")), silent), "not-sampled")

    def test_writes_of_one_value_are_a_race_only_to_consan(self):
        records = conflict_records(run(*launch("one_value"), "--same-value-races"))["current"]
        self.assert_causes(
            self.diff(run(*launch("one_value")), self.write("log", log_of(*records, VERDICT))), "same-value"
        )

    def test_an_incomplete_log_is_never_the_same(self):
        racy, clean = run(*launch("reverse")), run(*launch("add"))
        whole = log_of(*conflict_records(racy)["current"]) + PREFIX + VERDICT
        for length in range(whole.index(PREFIX) + len(PREFIX), len(whole), 23):
            self.assert_refused(self.diff(racy, self.write("log", whole[:length])), "incomplete")
        for key in ("applicable", "analysis_complete", "static_complete", "dynamic_complete"):
            log = self.write("log", log_of(VERDICT.replace(f"{key}=true", f"{key}=false")))
            self.assert_refused(self.diff(clean, log), f"{key}=false")

    def test_other_code_another_launch_and_a_newer_version_are_not_comparable(self):
        ours = run(*launch("reverse"))
        other = run(*launch("reverse", compile_kernel("\n" + SOURCE, "gfx942")))
        self.assert_refused(self.diff(ours, other), "not of the same code")
        self.assert_refused(
            self.diff(ours, self.write("log", log_of(*conflict_records(other)["current"], VERDICT))), "same code"
        )
        self.assert_refused(self.diff(ours, run(*launch("reverse"), "--block", 64)), "same block")
        self.assert_refused(self.diff(run(*launch("add")), run(*launch("add")[:-1], "i32=8")), "same arguments")
        self.assert_refused(self.diff(ours, self.write("new.json", ours.report | {"version": 2})), "newer consan-emu")
        self.assert_refused(self.diff(ours, self.write("cut.json", json.dumps(ours.report)[:300])), "not valid JSON")
        self.assert_refused(self.diff(ours, self.write("odd.json", ours.report | {"source": "GPU"})), "source")
        self.assert_refused(self.diff(ours, self.write("notes", "hello\n")), "neither")
        self.assert_refused(run_tool("diff", self.folder / "a.json"), "usage")
