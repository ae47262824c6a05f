"""`campaign` and `ledger`."""

import functools
import json
import math
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import EMU, ROOT, compile_kernel, run_tool
from samples import CommandTest, launch, stand_in_library

# The first barrier is needed, the second is redundant, and the third is never reached.
SOURCE = """#include "gpu.h"
KERNEL reverse(GLOBAL int *out, int never) {
  SHARED int tile[128];
  tile[TID] = 127 - TID;
  sync();
  out[TID] = tile[127 - TID];
  sync();
  if (never) sync();
}
KERNEL racy(GLOBAL int *out, int never) {
  SHARED volatile int tile[128];
  tile[TID] = TID;
  out[TID] = tile[127 - TID];
  sync();
}
"""
NAMED = """#include "gpu.h"
SHARED __amdgpu_named_workgroup_barrier_t filled;
extern "C" KERNEL named(GLOBAL int *out) {
  SHARED int tile[128];
  __builtin_amdgcn_s_barrier_init((void *)&filled, 4);
  __builtin_amdgcn_s_barrier_join((void *)&filled);
  sync();
  tile[TID] = 127 - TID;
  __builtin_amdgcn_fence(RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier_signal_var((void *)&filled, 4);
  __builtin_amdgcn_s_barrier_wait(1);
  __builtin_amdgcn_fence(ACQUIRE, "workgroup");
  out[TID] = tile[127 - TID];
}
"""
REDUNDANT = {"source": "* in kernel.c:7", "expect": "equivalent", "why": "nothing follows it"}
SPEC = {"workloads": ["reverse-*.json"], "engines": "all", "trials": 3, "options": ["--preset", "higher"]}


def flags(kernel, target):
    code = compile_kernel(SOURCE, target)
    return [code, "--kernel", kernel, "--grid", 1, "--block", 128, "--arg", "128xi32", "--arg", "i32=0"]


@functools.cache
def finished():
    """A folder with launches, spec.json, and its results in whole/."""
    keeper = tempfile.TemporaryDirectory()
    folder = Path(keeper.name)
    for target in ("gfx942", "gfx1201"):
        run_tool(*flags("reverse", target), "--expect", "0=iota", "--save-launch", folder / f"reverse-{target}.json")
    (folder / "spec.json").write_text(json.dumps(SPEC))
    result = run_tool("campaign", folder / "spec.json", "-o", folder / "whole")
    assert result.status == 0, result.stderr
    return folder, keeper


def tearDownModule():
    if finished.cache_info().currsize:
        finished()[1].cleanup()
        finished.cache_clear()  # the same process may run another class of this file


def ledger_of(*folders):
    result = run_tool("ledger", *folders, "--json", "-")
    assert result.status in (0, 1), result.stderr
    return json.loads(result.stdout)


def rows_of(folder, venue="emulated"):
    return [json.loads(path.read_text()) for path in sorted((folder / venue).glob("*.json"))]


class CampaignTest(CommandTest):
    @property
    def shared(self):
        return finished()[0]

    def campaign(self, spec, *options):
        spec = {"workloads": [str(self.shared / "reverse-*.json")], **spec}
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return run_tool("campaign", self.write("spec.json", spec), "-o", self.folder / "out", *options)


class Campaign(CampaignTest):
    def test_a_row_keeps_applied_reached_execution_output_and_diagnosis_apart(self):
        rows = [row for row in rows_of(self.shared / "whole") if row["trial"] == 0]

        def summary(target, fault):
            chosen = (row for row in rows if (row["target"], row.get("fault")) == (target, fault))
            keys = ("applied", "reached", "execution", "output")
            return [(*map(row.get, keys), row["diagnosis"]["inline-shadow"]) for row in chosen]

        self.assertEqual(summary("gfx942", None), [(None, None, "finished", "correct", [])])
        needed, redundant = (True, True, "finished", "wrong", ["race/no-sync"]), (True, True, "finished", "correct", [])
        self.assertEqual(summary("gfx942", "drop-barrier"), [needed, redundant, (True, False, *redundant[2:])])
        self.assertEqual(summary("gfx1201", "drop-barrier-signal")[0], (True, True, "hang", "none", []))

    def test_a_hang_or_an_unreached_fault_is_no_detection_and_rates_have_wilson_intervals(self):
        by_fault = ledger_of(self.shared / "whole")["by_fault"]
        hanging, dropped = by_fault["drop-barrier-signal"], by_fault["drop-barrier"]
        self.assertEqual((hanging["outcomes"]["emulated"], hanging["reached"]), ({"hang": 2}, 2))
        self.assertEqual({counts["detected"] for counts in hanging["detections"].values()}, {0})
        self.assertEqual((dropped["faults"], dropped["reached"]), (6, 4))
        for engine, detected, trials in (("record-replay", 2, 4), ("sampled", 6, 12)):
            counts = dropped["detections"][engine]
            self.assertEqual((counts["detected"], counts["trials"]), (detected, trials))
            for bound in counts["wilson"]:  # the bounds are where the score is 1.96
                score = abs(detected / trials - bound) / math.sqrt(bound * (1 - bound) / trials)
                self.assertAlmostEqual(score, 1.96, places=2)

    def test_one_launch_needs_no_spec_and_lists_what_nothing_noticed(self):
        result = run_tool("campaign", *flags("reverse", "gfx942"), "--fault", "drop-barrier", "-o", self.folder / "out")
        self.assertEqual(result.status, 0, result.stderr)
        self.assertRegex(result.stdout, r"nothing noticed(.|\n)*drop-barrier .* in kernel\.c:7 ")
        # With no expected output, the control's is the measure.
        outcomes = ledger_of(self.folder / "out")["total"]["outcomes"]["emulated"]
        self.assertEqual(outcomes, {"wrong-output": 1, "diagnosed": 1, "finished": 1})

    def test_a_campaign_writes_its_ledger_in_any_form_but_a_shard_does_not(self):
        out, spec = self.folder / "out", {"faults": ["drop-barrier"]}
        self.assertEqual(self.campaign(spec, "--json", out / "ledger.json").status, 0)
        self.assertEqual(json.loads((out / "ledger.json").read_text()), ledger_of(out))
        self.assert_refused(self.campaign(spec, "--shard", "0/2", "--html", "-"), "--html does not apply to a shard")

    def test_an_expectation_is_judged_both_ways(self):
        for expectations, unmet in (
            ([REDUNDANT, {"expect": "race"}], []),
            ([{"expect": "race"}], ["inline-shadow missed it"]),
            ([{"expect": "hang"}], ["it did not hang"] * 2),
            ([{**REDUNDANT, "source": "*"}], ["inline-shadow found a race", "changed the result"]),
        ):
            result = self.campaign({"faults": ["drop-barrier"], "expectations": expectations}, "--target", "gfx942")
            problems = [entry["problem"].split(", but ")[-1] for entry in ledger_of(self.folder / "out")["unmet"]]
            self.assertEqual((result.status, problems), (int(bool(unmet)), unmet))

    def test_an_expectation_that_matches_no_fault_draws_a_warning(self):
        spec = {"faults": ["drop-barrier"], "expectations": [REDUNDANT, {"source": "kernal.c:5", "expect": "race"}]}
        warnings = [line for line in self.campaign(spec).stderr.splitlines() if "warning" in line]
        self.assertEqual(warnings, ['consan-emu: warning: entry 2 of "expectations" matches no fault'])

    def test_a_spec_whose_workloads_are_misspelt_is_not_taken_for_a_launch(self):
        spec = self.write("spec.json", {"workload": ["a.json"]})
        self.assert_refused(run_tool("campaign", spec, "-o", self.folder / "out"), 'unknown member "workload"')

    def test_the_ledgers_columns_line_up_after_a_name_with_accents(self):
        workload = {"name": "déjà-vu-réduit", "launch": str(self.shared / "reverse-gfx942.json")}
        lines = self.campaign({"workloads": [workload], "faults": ["drop-barrier"]}).stdout.splitlines()
        at = next(number for number, line in enumerate(lines) if "déjà" in line)
        self.assertEqual(lines[at - 1].index("faults"), lines[at].index("3"))

    def test_nothing_counts_beside_a_control_that_is_not_clean(self):
        result = run_tool("campaign", *flags("racy", "gfx942"), "--fault", "drop-barrier", "-o", self.folder / "out")
        ledger = ledger_of(self.folder / "out")
        self.assertEqual((result.status, ledger["controls"]), (1, {"runs": 1, "clean": 0}))
        self.assertNotIn("inline-shadow", ledger["total"]["detections"])

    def test_a_named_barrier_that_counts_too_few_members_or_is_dropped_gives_a_race(self):
        named = [compile_kernel(NAMED, "gfx1250", name="named.cpp"), "--grid", 1, "--block", 128, "--arg", "128xi32"]
        result = run_tool(
            "campaign", *named, "--fault", "barrier-participants", "--fault", "drop-barrier", "-o", self.folder / "out"
        )
        self.assertEqual(result.status, 0, result.stdout)
        rows = [row for row in rows_of(self.folder / "out") if "s_barrier_signal|occurrence=4" in row.get("site", "")]
        found = {row["fault"]: row["diagnosis"]["inline-shadow"] for row in rows}
        self.assertEqual(found, dict.fromkeys(("drop-barrier", "barrier-participants"), ["race/no-sync"]))

    def test_a_rows_code_is_what_inject_writes(self):
        row = next(row for row in rows_of(self.shared / "whole") if row.get("fault") == "move-barrier")
        source, patched = self.shared / f"reverse-{row['target']}.json", self.folder / "patched.json"
        run_tool("inject", source, "--fault", row["fault"], "--site", row["site"], "-o", patched)
        report = json.loads(run_tool(patched, "--json", "-").stdout)
        self.assertEqual(report["dispatches"][0]["code_object"], row["code_object"])

    def test_a_bad_spec_is_refused_before_anything_is_written(self):
        for spec, options, words in (
            ({"fault": []}, [], 'unknown member "fault"'),
            ({"faults": ["drop-barier"]}, [], "not a kind of fault"),
            ({"faults": [{"fault": "drop-wait", "site": "fnv1a64:0|*"}]}, [], "no workload has such a site"),
            ({"faults": [{"fault": "weaken-order", "value": 3}]}, [], "release or acquire"),
            ({"engines": ["exact"]}, [], "not one of"),
            ({"faults": ["barrier-participants"]}, [], "no chosen fault fits"),
            ({"faults": ["drop-wait", {"fault": "weaken-order", "value": 3}]}, [], 'entry 2 of "faults"'),
            ({"expectations": [{"expect": "race"}, {"expect": "Race"}]}, [], 'entry 2 of "expectations"'),
            ({"workloads": [{"name": ["a", "b"], "launch": "x.json"}]}, [], '"name" must be a text'),
            ({"seeds": 0}, [], "above 0"),
            ({"workloads": ["absent-*.json"]}, [], "no launch file matches"),
            ({"expectations": [{"expect": "equivalent"}]}, [], "why"),
            ({"format": "consan-emu-campaign", "version": 2}, [], "newer"),
            ({}, ["--shard", "3/2"], "I/N"),
        ):
            self.assert_refused(self.campaign(spec, *options), words)
            self.assertFalse((self.folder / "out").exists())


class Merging(CampaignTest):
    def test_a_campaign_killed_at_random_moments_and_resumed_gives_the_same_ledger(self):
        out, choose = self.folder / "out", random.Random(6)
        command = [EMU, "campaign", self.shared / "spec.json", "-o", out]
        total, partial = len(rows_of(self.shared / "whole")), 0
        for wanted in sorted(choose.sample(range(total * 3 // 4), 5)):
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
                while process.poll() is None and len(list(out.glob("emulated/*.json"))) < wanted:
                    time.sleep(choose.uniform(0.002, 0.01))
                process.kill()
                process.communicate()
            partial += "missing" in run_tool("ledger", out).stderr
        self.assertGreater(partial, 0)
        self.assertRegex(run_tool(*command[1:]).stderr, r"[1-9]\d* already done")
        self.assertEqual(ledger_of(out), ledger_of(self.shared / "whole"))

    def test_shards_merge_to_the_ledger_of_one_run(self):
        """Through the Slurm script, with the variables that Slurm would set."""
        for task in (1, 2, 3):
            variables = {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_ARRAY_TASK_COUNT": "3", "CONSAN_EMU": str(EMU)}
            script = [ROOT / "examples/campaign.sbatch", self.shared / "spec.json", self.folder]
            subprocess.run(script, env=variables, check=True, capture_output=True)
        shards = sorted(self.folder.glob("shard-*"))
        self.assertEqual(ledger_of(*shards), ledger_of(self.shared / "whole"))
        self.assert_refused(run_tool("ledger", *shards[1:]), "missing", "emulated/000001-0.json")

    def test_a_missing_damaged_stale_or_mixed_row_is_refused_by_name_and_run_again(self):
        self.campaign({"faults": ["drop-barrier"]})
        other, copy = self.folder / "out", shutil.copytree(self.shared / "whole", self.folder / "copy")
        row = copy / "emulated/000002-0.json"
        good = row.read_text()
        for text, words in (
            (None, "missing"),
            (good[:100], "damaged"),
            ("", "damaged"),
            (good.replace('"reached": true', '"reached": false'), "damaged"),
            ((other / "emulated" / row.name).read_text(), "stale"),
            ((copy / "emulated/000003-0.json").read_text(), "mixed"),
        ):
            row.unlink() if text is None else row.write_text(text)
            self.assert_refused(run_tool("ledger", copy), row.name, words)
        self.assertIn("1 row to run", run_tool("campaign", self.shared / "spec.json", "-o", copy).stderr)
        self.assertEqual(row.read_text(), good)
        self.assert_refused(run_tool("ledger", copy, other), str(other), "mixed")
        self.assert_refused(run_tool("campaign", self.shared / "spec.json", "-o", other), "choose another folder")
        shutil.copy(row, copy / "emulated/009999-0.json")
        self.assert_refused(run_tool("ledger", copy), "009999-0.json", "stale")

    def test_a_fault_that_could_not_be_applied_is_unmet_and_no_mixed_row(self):
        self.campaign({"faults": ["drop-barrier"]})
        path = self.folder / "out/emulated/000002-0.json"
        kept = ("format", "version", "plan", "build", "venue", "subject", "trial")
        row = {key: json.loads(path.read_text())[key] for key in kept} | {"applied": False}
        checksum = 0xCBF29CE484222325  # FNV-1a
        for byte in json.dumps(row, sort_keys=True, separators=(",", ":")).encode():
            checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
        path.write_text(json.dumps(row | {"checksum": f"{checksum:016x}"}))
        unmet = ledger_of(self.folder / "out")["unmet"]
        self.assertEqual([entry["problem"] for entry in unmet], ["it could not be applied"])

    def test_rows_of_two_builds_are_mixed(self):
        tool = Path(shutil.copy(EMU, self.folder))
        with tool.open("ab") as file:
            file.write(b"another build")
        shard = ["campaign", self.shared / "spec.json", "-o", self.folder / "other", "--shard", "0/99"]
        subprocess.run([tool, *shard], check=True, capture_output=True)
        self.assert_refused(run_tool("ledger", self.shared / "whole", self.folder / "other"), "mixed", "build")

    def test_names_stay_text_in_every_form(self):
        workload = {"name": "<b>|\x1b", "launch": str(self.shared / "reverse-gfx942.json")}
        self.campaign({"workloads": [workload], "faults": ["drop-barrier"]})
        for options, shown in (
            ([], r"<b>|\x1b"),
            (["--markdown", "-"], r"\<b\>\|\\x1b"),
            (["--html", "-"], "&#60;b&#62;"),
        ):
            text = run_tool("ledger", self.folder / "out", *options).stdout
            self.assertIn(shown, text)
            self.assertIn("1/2 (9-91%)", text)


class OnHardware(CampaignTest):
    def on_gpu(self, mode, **variables):
        command = ["campaign", *launch("reverse"), "--fault", "shrink-registers", "--fault", "drop-wait"]
        command += ["-o", self.folder / "out"]
        if mode is None:
            return run_tool(*command)
        environment = {"STAND_IN": mode, "STAND_IN_STATE": str(self.folder / "state"), **variables}
        return run_tool(*command, "--hardware", "--hip-library", stand_in_library(), "--timeout", 1.5, env=environment)

    def test_physical_columns_stand_beside_emulated_ones_and_never_in_for_them(self):
        verdict = "analysis verdict applicable=true analysis_complete=true static_complete=true dynamic_complete=true"
        self.assertIn(
            "every fault is taken as reached",
            self.on_gpu("", STAND_IN_LOG=f"[rocjitsu-dbi-hooks] ConSan {verdict}\n").stdout,
        )
        self.assertRegex(self.on_gpu(None).stdout, r"inline-shadow +other-checks +physical ConSan")
        physical, emulated = (rows_of(self.folder / "out", venue) for venue in ("hardware", "emulated"))
        self.assertEqual([row["code_object"] for row in physical], [row["code_object"] for row in emulated])
        self.assertEqual({(row["source"], str(row["diagnosis"])) for row in physical}, {("hardware", "{'consan': []}")})
        shutil.copy(self.folder / "out/emulated/000001-0.json", self.folder / "out/hardware")
        self.assert_refused(run_tool("ledger", self.folder / "out"), "hardware/000001-0.json", "mixed")

    def test_a_device_that_fails_its_health_check_stops_the_campaign_until_it_is_reset(self):
        self.assert_refused(self.on_gpu("absent"), "no GPU")
        self.assert_refused(self.on_gpu("hang-and-lose"), "no longer answers")
        (row,) = rows_of(self.folder / "out", "hardware")
        self.assertEqual((row["execution"], row["healthy_afterwards"], row["diagnosis"]), ("device-lost", False, {}))
        self.assertIn("1 already done", self.on_gpu("").stderr)

    def test_our_own_hip_library_is_never_called_physical(self):
        inner = [EMU, "campaign", *launch("add"), "--fault", "drop-wait", "-o", self.folder / "out", "--hardware"]
        result = run_tool("--", *inner)
        self.assertIn("emulated HIP", result.stdout, result.stderr)
        self.assertNotIn("physical", result.stdout)


class Corpus(CampaignTest):
    def test_the_exact_engines_detect_every_fault_that_is_not_equivalent_in_a_slice_of_the_corpus(self):
        """`tools/dev campaign` runs all of it."""
        spec = shutil.copy(ROOT / "corpus/campaign.json", self.folder)
        for workload, target in (("stream_k", "gfx942"), ("scan", "gfx1100"), ("lock", "gfx1250")):
            build = [ROOT / "corpus/build.py", self.folder / "launches", "--workload", workload, "--target", target]
            subprocess.run(build, check=True)
        faults = [f"--fault={kind}" for kind in ("*barrier*", "weaken-*")]
        result = run_tool("campaign", spec, "-o", self.folder / "out", "--trials", 1, *faults)
        self.assertEqual(result.status, 0, result.stdout + result.stderr)
        ordering = ledger_of(self.folder / "out")["ordering"]
        for engine in ("inline-shadow", "record-replay"):
            self.assertEqual(ordering["detections"][engine]["detected"], ordering["reached"] - ordering["equivalent"])
        self.assertGreater(ordering["reached"] - ordering["equivalent"], 30)
