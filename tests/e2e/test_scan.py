"""consan-emu scan, and what its findings share with a run's: their groups, and the compiler's bugs."""

import itertools
import shutil

from harness import ROOT, TestCase, compile_kernel, run
from snippets import Snippets

LOAD, USE = "global_load_dword v10, v0, s[2:3]", "v_mov_b32 v20, v10"


def examples(target, mended):
    return compile_kernel(ROOT / "examples/findings.c", target, [f"-DMENDED={mended}"])


class Scan(TestCase):
    def test_it_finds_what_a_run_finds_with_no_launch(self):
        for kernel, kind in (("missing_wait", "missing-wait"), ("hazard", "hazard")):
            scanned = run("scan", examples("gfx942", 0), "--kernel", kernel)
            self.assert_outcome(scanned, "diagnosed", kind)
            ran = run(examples("gfx942", 0), "--kernel", kernel, "--grid", 1, "--block", 64)
            self.assertEqual(*([site["pc"] for site in result.findings[0]["sites"]] for result in (scanned, ran)))
            self.assert_outcome(run("scan", examples("gfx942", 1), "--kernel", kernel), "clean")

    def test_it_takes_the_paths_that_a_run_does_not(self):
        code = f"s_cbranch_execnz 1f; {LOAD}; 1:; {USE}"
        built = Snippets("gfx942", [code])
        self.assert_outcome(built.run(code), "clean")
        self.assert_outcome(run("scan", built.path), "diagnosed", "missing-wait")

    def test_a_damaged_file_in_a_folder_is_named_and_the_rest_are_scanned(self):
        (self.folder / "deep").mkdir()
        good = shutil.copy(examples("gfx942", 1), self.folder / "deep/good.hsaco")
        (self.folder / "notes.txt").write_text("no code")
        self.assert_outcome(run("scan", self.folder, "--kernel", "hazard"), "clean")
        (self.folder / "cut.hsaco").write_bytes(good.read_bytes()[:300])
        result = run("scan", self.folder, "--kernel", "hazard")
        self.assert_outcome(result, "unsupported")
        self.assertIn("cut.hsaco", result.stderr)
        shutil.copy(examples("gfx942", 0), self.folder / "faulty.hsaco")
        self.assert_outcome(run("scan", self.folder, "--kernel", "hazard"), "diagnosed", "hazard")

    def test_the_report_is_the_same_on_any_number_of_threads(self):
        files = [examples(target, 0) for target in ("gfx942", "gfx1201", "gfx1250")]
        self.assertEqual(*(run("scan", *files, "--threads", count).report_bytes for count in (1, 3)))


class BeyondMachineCode(TestCase):
    def test_the_manuals_flags_make_an_index_past_an_lds_array_a_trap(self):
        source = """#include "gpu.h"
            KERNEL k(GLOBAL int *out, int past) {
              SHARED volatile int a[64], b[64];
              a[TID] = b[TID] = 1;
              out[TID] = a[TID + past] + b[TID];
            }"""
        code = compile_kernel(source, "gfx942", ["-fsanitize=array-bounds", "-fsanitize-trap=array-bounds"])
        launch = [code, "--grid", 1, "--block", 64, "--arg", "64xi32", "--arg"]
        self.assert_outcome(run(*launch, "i32=0"), "clean")
        self.assert_outcome(run(*launch, "i32=1"), "fault", "trap")


class OneCause(TestCase):
    def test_pairs_that_one_barrier_mends_are_one_finding_that_keeps_them_all(self):
        source = """#include "gpu.h"
            KERNEL k(GLOBAL int *out) {
              SHARED volatile int a[256], b[256];
              a[TID] = 1;
              b[TID] = 2;
              keep_order();
              out[TID] = a[255 - TID];
              out[256 + TID] = b[255 - TID];
            }"""
        for flags in ([], ["-g0"]):
            result = run(compile_kernel(source, "gfx942", flags), "--grid", 1, "--block", 256, "--arg", "512xi32")
            self.assertEqual((result.errors, len(result.pairs)), (["race/no-sync"], 2), result.stderr)

    def test_uses_that_one_wait_mends_are_one_finding_that_names_it(self):
        loads = "; ".join(f"ds_read_b32 v{10 + i}, v0" for i in range(3))
        uses = "; ".join(f"v_mov_b32 v20, v{10 + i}" for i in range(3))
        together, mended = f"{loads}; {uses}", f"{loads}; s_waitcnt lgkmcnt(0); {uses}"
        in_turn = f"{LOAD}; {USE}; {LOAD}; {USE}"
        branched = f"{loads}; s_cbranch_scc0 1f; {USE}; 1:; v_mov_b32 v20, v11"
        built = Snippets("gfx942", [together, mended, in_turn, branched])

        def scan(code):
            return run("scan", built.path, "--kernel", built.names[code])

        for result in (built.run(together), scan(together)):
            self.assertEqual((result.errors, len(result.pairs)), (["missing-wait"], 3), result.stderr)
            first_use = result.findings[0]["sites"][1]["pc"]
            self.assertIn(f"`s_waitcnt lgkmcnt(0)` before .text+{first_use} mends all 3", result.findings[0]["fix"])
        self.assert_outcome(scan(mended), "clean")
        for code in (in_turn, branched):
            self.assertEqual(scan(code).errors, ["missing-wait"] * 2, code)

    def test_a_register_is_named_as_its_instruction_spells_it(self):
        for name in ("a3", "v131"):
            code = f"global_load_dword {name}, v0, s[2:3]; global_store_dword v0, {name}, s[2:3]"
            result = Snippets("gfx942", [code]).run(code, "--no-check", "registers")
            self.assertIn(f"{name} is read before", result.findings[0]["message"])

    def test_a_bug_of_the_compiler_is_named(self):
        source = """#include <gpuintrin.h>
            #include "gpu.h"
            KERNEL k(GLOBAL int *out) {
              SHARED int tile[256];
              tile[TID] = TID;
              __gpu_sync_threads();
              out[TID] = tile[255 - TID];
            }"""
        result = run(compile_kernel(source, "gfx1100"), "--grid", 1, "--block", 256, "--arg", "256xi32")
        self.assert_outcome(result, "diagnosed", "race/in-flight")
        self.assertIn("__gpu_sync_threads", result.findings[0]["compiler"])

    def test_a_late_result_is_blamed_on_the_compiler_only_across_a_call(self):
        source = """#include "gpu.h"
            __attribute__((%s)) static void use(void) { __asm__ volatile("v_add_f32 v9, v10, v11" ::: "v9"); }
            KERNEL k(void) {
              __asm__ volatile("%s" ::: "v10", "v11");
              use();
            }"""
        producers = "v_mov_b32 v10, 0\\ns_mov_b64 exec, -1\\nv_mov_b32 v11, 0", "v_mov_b32 v11, 0\\nv_rcp_f32 v10, v0"
        for code, is_blamed in itertools.product(producers, (True, False)):
            text = source % ("noinline" if is_blamed else "always_inline", code)
            path = compile_kernel(text, "gfx1100", ["-mwavefrontsize64"])
            (finding,) = run(path, "--grid", 1, "--block", 64).findings
            self.assertEqual((finding["kind"], "across a call" in finding.get("compiler", "")), ("hazard", is_blamed))
