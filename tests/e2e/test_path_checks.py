"""Register limits, and what the findings of the instruction path hold: sites, distances and exact counts."""

import re
import subprocess
import unittest

import numpy as np
from harness import TARGETS, TestCase, run_tool
from snippets import Snippets

SAVE_V1 = "s_nop 7; global_store_dword v0, v1, s[2:3]"
LOAD = "global_load_dword v10, v0, s[2:3]"


class RegisterLimits(TestCase):
    def check(self, target, code, value, *words, options=(), **directives):
        """The code leaves `value` in v1, and has findings that hold `words`, or none."""
        code += f"; {SAVE_V1}"
        declared = {"next_free_vgpr": 8, "next_free_sgpr": 16, **({"accum_offset": 8} if "gfx9" in target else {})}
        saved = self.folder / "out.npy"
        result = Snippets(target, [code], **declared | directives).run(code, "--save", f"0={saved}", *options)
        self.assertEqual({finding["kind"] for finding in result.findings}, {"register-overflow"} if words else set())
        for word in words:
            self.assertIn(word, result.stderr)
        self.assertEqual(np.load(saved)[0], value)
        return result

    def test_past_the_allocation_a_source_reads_v0(self):
        for target in TARGETS:
            code = "v_mov_b32 v0, 5; v_mov_b32 v100, 7; v_add_f32 v1, 0, v100; v_mov_b32 v1, v100; v_mov_b32 v0, 0"
            self.check(target, code, 5, "v100 is past the", "past the allocation", "reads v0")
            self.check(target, code, 7, options=["--registers", "unlimited"])
            self.check(target, code, 5, options=["--no-check", "registers"])

    def test_a_destination_past_the_allocation_cancels_the_whole_instruction(self):
        code = "s_mov_b64 vcc, 3; v_add_co_u32 v8, vcc, v0, v0; s_nop 7; v_mov_b32 v1, vcc_lo"
        self.check("gfx942", code, 3, "v8 is past the 8 VGPRs", "skips the instruction")
        self.check("gfx1100", "v_mov_b32 v23, 3; v_lshlrev_b64 v[23:24], 0, 9; v_mov_b32 v1, v23", 3, "v[23:24]")
        self.check("gfx942", "v_mov_b32 v1, 3; v_add_co_u32 v1, s[40:41], v1, v1", 3, "s[40:41] is past the")

    def test_a_cancelled_load_still_counts(self):
        code = (
            "v_mov_b32 v1, 9; global_load_dword v1, v0, s[2:3]; global_load_dword v99, v0, s[2:3]; s_waitcnt vmcnt(1)"
        )
        self.check("gfx1100", code, 0, "v99")

    def test_a_vopd_source_past_the_allocation_keeps_its_bank(self):
        code = "v_mov_b32 v1, 6; v_dual_mov_b32 v4, v101 :: v_dual_mov_b32 v5, v0; v_mov_b32 v1, v4"
        self.check("gfx1100", code, 6, "v101")

    def test_inside_the_granule_a_register_works_and_is_reported(self):
        code = "v_mov_b32 v20, 7; v_mov_b32 v1, v20"
        self.check("gfx1100", code, 7, "inside the granule", "up to 24")
        self.check("gfx1102", code, 0, "past the allocation of 16")
        self.check("gfx1100", code, 7, next_free_vgpr=21)
        self.check("gfx1100/64", "v_mov_b32 v11, 7; v_mov_b32 v1, v11", 7, "inside the granule", "up to 12")
        self.check("gfx942", "s_mov_b32 s25, 7; v_mov_b32 v1, s25", 7, "inside the granule", "up to 32")

    def test_past_the_allocation_an_sgpr_reads_s0(self):
        code = "s_mov_b32 s0, 5; s_mov_b32 s40, 7; v_mov_b32 v1, s40"
        self.check("gfx942", code, 5, "s40 is past the 24 SGPRs", "reads s0", "drops the write")
        self.check("gfx1100", code, 7)

    def test_agprs_lie_behind_the_vgprs(self):
        code = "v_accvgpr_write_b32 a{0}, 7; v_accvgpr_read_b32 v1, a{0}"
        self.check("gfx942", code.format(7), 7, next_free_vgpr=16)
        self.check("gfx942", code.format(8), 0, "a8 is past the 8 AGPRs", next_free_vgpr=16)
        self.check(
            "gfx942", "v_mov_b32 v9, 7; v_accvgpr_read_b32 v1, a1", 7, "the AGPRs begin at v8", next_free_vgpr=16
        )

    def test_the_register_that_m0_chooses_is_checked(self):
        code = "v_mov_b32 v1, 0; s_mov_b32 m0, {}; v_movreld_b32 v4, 7; v_movrels_b32 v1, v4"
        self.check("gfx1100", code.format(3), 7)
        self.check("gfx1100", code.format(4), 7, "v8, chosen by M0,", "inside the granule")
        self.check("gfx1100", code.format(20), 0, "v24, chosen by M0,", "skips the instruction")
        self.check("gfx1100", code.format(20), 7, options=["--registers", "unlimited"])
        indexed = (
            "v_mov_b32 v1, 1; s_mov_b32 s8, 9; s_set_gpr_idx_on s8, gpr_idx(DST); v_mov_b32 v1, 7; s_set_gpr_idx_off"
        )
        self.check("gfx942", indexed, 1, "v10, chosen by M0,")
        scalar = (
            "s_mov_b32 s0, 5; s_mov_b32 m0, 40; s_nop 0; s_movreld_b32 s8, 7; s_movrels_b32 s9, s8; v_mov_b32 v1, s9"
        )
        self.check("gfx942", scalar, 5, "s48, chosen by M0,")

    def test_an_indexed_read_is_only_a_warning(self):
        result = self.check("gfx1100", "s_mov_b32 m0, 99; v_movrels_b32 v1, v4", 0, "v103")
        self.assertEqual(result.outcome, "clean")

    def test_a_register_on_a_path_not_taken_is_no_finding(self):
        self.check("gfx942", "v_mov_b32 v1, 2; s_cbranch_execnz 1f; v_mov_b32 v100, 0; 1:", 2)


class Findings(TestCase):
    def test_a_hazard_names_producer_consumer_and_both_distances(self):
        code = "v_cmp_eq_u32 vcc, 0, v0; s_nop 1; v_div_fmas_f32 v9, v1, v1, v1"
        (finding,) = Snippets("gfx942", [code]).run(code).findings
        sites = [(site["role"], site["instruction"].split()[0]) for site in finding["sites"]]
        self.assertEqual(sites, [("producer", "v_cmp_eq_u32_e32"), ("consumer", "v_div_fmas_f32")])
        self.assertIn("2 found, 4 needed", finding["detail"])

    def test_a_warning_does_not_hide_an_error(self):
        code = "global_load_d16_hi_b16 v10, v0, s[2:3]; v_mov_b16 v10.l, 0; v_mov_b32 v9, v10"
        result = Snippets("gfx1100", [code]).run(code)
        self.assertEqual((result.warnings, result.errors), (["missing-wait"], ["missing-wait"]))

    def test_each_check_can_be_dropped_alone(self):
        code = f"{LOAD}; v_rcp_f32 v9, v10; v_mov_b32 v8, v9; s_mov_b32 s101, 0"
        kinds = {"wait": "missing-wait", "hazard": "hazard", "registers": "register-overflow"}
        for dropped in kinds:
            result = Snippets("gfx942", [code], next_free_sgpr=16).run(code, "--no-check", dropped)
            self.assert_outcome(result, "diagnosed", *(kind for name, kind in kinds.items() if name != dropped))

    def test_counts_are_exact_for_any_threads_and_model(self):
        code = f"s_mov_b32 s9, 6; 1:; v_mov_b32 v20, v10; {LOAD}; s_sub_u32 s9, s9, 1; s_cbranch_scc0 1b"
        snippets = Snippets("gfx1100", [code])
        options = [("--threads", 1), ("--threads", 4), ("--memory-model", "sc"), ("--memory-model", "weak")]
        results = [snippets.run(code, *option, grid=50, waves=3) for option in options]
        self.assertEqual([result.findings[0]["count"] for result in results], [6 * 50 * 3] * 4)
        self.assertEqual(results[0].report_bytes, results[1].report_bytes)

    def test_a_function_with_many_callers_returns_to_each_with_its_history(self):
        calls = ".rept 9; s_call_b64 s[30:31], 1b; v_mov_b32 v20, v10; .endr"
        code = f"s_branch 2f; 1:; {LOAD}; s_setpc_b64 s[30:31]; 2:; {calls}"
        result = Snippets("gfx1100", [code]).run(code, grid=4)
        self.assertEqual([finding["count"] for finding in result.findings], [4] * 9)

    def test_counts_stay_exact_in_code_with_more_histories_than_are_kept(self):
        """Each bit of the loop's counter decides whether one register is loaded, so every turn has its own history."""
        bits, turns = 16, 40000
        loads = "; ".join(
            f"s_bitcmp1_b32 s9, {i}; s_cbranch_scc0 2f; ds_read_b32 v{10 + i}, v0; 2:" for i in range(bits)
        )
        code = (
            f"s_mov_b32 s9, {turns - 1}; 1:; .rept 40; {LOAD.replace('v10', 'v9')}; .endr; {loads}; v_mov_b32 v8, v12"
        )
        code += "; s_waitcnt 0; s_sub_u32 s9, s9, 1; s_cbranch_scc0 1b"
        (finding,) = Snippets("gfx1100", [code]).run(code).findings
        self.assertEqual(finding["count"], sum(turn >> 2 & 1 for turn in range(turns)))


def dense_or_sparse(mnemonic):
    """With operands of the right sizes, and its result at v64."""
    m, k, blocks = re.search(r"_(\d+)x\d+x(\d+)(?:_(\d+)b)?", mnemonic).groups("1")
    bits, is_sparse = int(re.search(r"\d+$", mnemonic)[0]), "smfmac" in mnemonic
    inputs, sums = int(m) * int(k) * int(blocks) * bits // 2048, int(m) ** 2 * int(blocks) * max(bits, 32) // 2048
    a, b, d = (f"v[{at}:{at + count - 1}]" for at, count in ((8, inputs >> is_sparse), (16, inputs), (64, sums)))
    return f"{mnemonic} {d}, {a}, {b}, {'v1' if is_sparse else 0}"


class MatrixPasses(TestCase):
    def test_every_mfma_takes_the_passes_of_llvms_scheduling_model(self):
        for target in ("gfx942", "gfx950"):
            names = re.findall(r"^(v_s?mfma\S+) ", run_tool("isa", target).stdout, re.MULTILINE)
            lines = [dense_or_sparse(name) for name in names if not name.endswith(("f8f6f4", "f64"))]
            model = ["llvm-mca-22", "-mtriple=amdgcn", f"-mcpu={target}", "-resource-pressure=0"]
            table = subprocess.check_output(model, input="\n".join(lines), text=True)
            passes = [int(count) for count in re.findall(r"(\d+)\.00 +U +v_", table)]
            wanted = [
                count + (2 if "_f32 v" in line else 3 + (target == "gfx950" and count > 2))
                for line, count in zip(lines, passes, strict=True)
            ]
            code = "; ".join(f"{line}; v_mov_b32 v7, v64; s_nop 15" for line in lines)
            findings = Snippets(target, [code]).run(code).pairs
            self.assertGreater(len(wanted), 30)
            self.assertEqual([int(re.search(r"(\d+) needed", one["detail"])[1]) for one in findings], wanted)


if __name__ == "__main__":
    unittest.main()
