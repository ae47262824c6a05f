"""Each wait and hazard rule, in assembly. The distances come from the manuals' tables and from LLVM's passes.

In a row, <FIX> is what the code needs at that place. With it the code must be clean. Without it there must be one
finding, which asks for exactly that; and the same with one wait state less, or with a count that is one too high.
"""

import re
import unittest

from harness import TestCase, in_parallel
from snippets import Snippets

CDNA = "gfx942 gfx950"
OLD = "gfx942 gfx1100"  # one s_waitcnt for all counters
NEW = "gfx1201 gfx1250"

LOAD = "global_load_dword {}, v0, s[2:3]"
A, B = LOAD.format("v10"), LOAD.format("v11")
STORE = "global_store_dword v0, v0, s[2:3]"
LDS_A, LDS_B = "ds_read_b32 v10, v0", "ds_read_b32 v11, v0"
FLAT = "flat_load_dword v10, v[2:3]"
SCALAR = "s_load_dword s10, s[2:3], 0"
USE = "v_mov_b32 v20, v10"
EXPERT = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2"
REPLAY = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"

WAITS = {
    "a load is awaited before it is read": [
        (OLD, f"{A}; <s_waitcnt vmcnt(0)>; {USE}"),
        (NEW, f"{A}; <s_wait_loadcnt 0x0>; {USE}"),
        (OLD, f"{LDS_A}; <s_waitcnt lgkmcnt(0)>; {USE}"),
        (NEW, f"{LDS_A}; <s_wait_dscnt 0x0>; {USE}"),
        (OLD, f"{SCALAR}; <s_waitcnt lgkmcnt(0)>; s_mov_b32 s20, s10"),
        (NEW, f"{SCALAR}; <s_wait_kmcnt 0x0>; v_mov_b32 v20, s10"),
        (OLD, "global_load_dwordx4 v[8:11], v0, s[2:3]; <s_waitcnt vmcnt(0)>; global_store_dword v0, v11, s[2:3]"),
        (
            "gfx942",
            "global_load_dword a3, v0, s[2:3]; v_mov_b32 v9, v3; <s_waitcnt vmcnt(0)>; v_accvgpr_read_b32 v9, a3",
        ),
        ("gfx1100", f"{A}; <s_waitcnt vmcnt(0)>; v_dual_mov_b32 v20, v1 :: v_dual_mov_b32 v21, v10"),
        ("gfx942", "global_atomic_add v10, v0, v0, s[2:3] sc0; <s_waitcnt vmcnt(0)>; " + USE),
        (OLD, "ds_bpermute_b32 v10, v0, v0; <s_waitcnt lgkmcnt(0)>; " + USE),
        (OLD, "s_load_dwordx2 vcc, s[2:3], 0; <s_waitcnt lgkmcnt(0)>; s_cbranch_vccz 0"),
        (
            "gfx1250",
            f"s_set_vgpr_msb 0x40; {A}; s_set_vgpr_msb 0; {USE}; s_set_vgpr_msb 1; <s_wait_loadcnt 0x0>; {USE}",
        ),
        ("gfx1201", "s_barrier_signal_isfirst -1; <s_wait_kmcnt 0x0>; s_cselect_b32 s9, 1, 0; s_barrier_wait -1"),
        ("gfx1201", "s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s9, 1, 0"),
    ],
    "loads of one kind complete in order": [
        (OLD, f"{A}; {B}; <s_waitcnt vmcnt(1)>; {USE}"),
        (NEW, f"{A}; {B}; <s_wait_loadcnt 0x1>; {USE}"),
        (OLD, f"{LDS_A}; {LDS_B}; ds_write_b32 v0, v0; <s_waitcnt lgkmcnt(2)>; {USE}"),
        (NEW, f"{A}; {LDS_B}; s_wait_loadcnt_dscnt 0; v_add_f32 v20, v10, v11"),
    ],
    "stores share the counter of loads only on GFX9": [
        ("gfx942", f"{A}; {STORE}; <s_waitcnt vmcnt(1)>; {USE}"),
        ("gfx1030 gfx1100", f"{A}; {STORE}; s_waitcnt_vscnt null, 0; <s_waitcnt vmcnt(0)>; {USE}"),
        (NEW, f"{A}; {STORE}; s_wait_storecnt 0; <s_wait_loadcnt 0x0>; {USE}"),
    ],
    "scalar loads complete in any order": [
        (OLD, f"{SCALAR}; s_load_dword s11, s[2:3], 4; <s_waitcnt lgkmcnt(0)>; s_mov_b32 s20, s10"),
        (NEW, f"{SCALAR}; s_load_dword s11, s[2:3], 4; <s_wait_kmcnt 0x0>; s_mov_b32 s20, s10"),
        (OLD, f"{LDS_A}; {SCALAR}; <s_waitcnt lgkmcnt(0)>; {USE}"),
        (OLD, f"{LDS_A}; {SCALAR}; {LDS_B}; <s_waitcnt lgkmcnt(1)>; {USE}"),
        (OLD, f"{SCALAR}; <s_waitcnt lgkmcnt(0)>; s_load_dword s10, s[2:3], 4"),
    ],
    "a flat load needs both counters": [
        (OLD, f"{FLAT}; <s_waitcnt vmcnt(0) lgkmcnt(0)>; {USE}"),
        (OLD, f"{FLAT}; s_waitcnt vmcnt(0); <s_waitcnt lgkmcnt(0)>; {USE}"),
        (OLD, f"{FLAT}; s_waitcnt lgkmcnt(0); <s_waitcnt vmcnt(0)>; {USE}"),
        (NEW, f"{FLAT}; <s_wait_loadcnt 0x0; s_wait_dscnt 0x0>; {USE}"),
        ("gfx942", f"{A}; flat_load_dword v11, v[2:3]; <s_waitcnt vmcnt(0)>; {USE}"),
        ("gfx1100", f"{A}; flat_load_dword v11, v[2:3]; <s_waitcnt vmcnt(1)>; {USE}"),
    ],
    "a full counter acts as a wait": [
        ("gfx942", f"{LDS_A}; .rept 14; {LDS_B}; .endr; <s_waitcnt lgkmcnt(14)>; {USE}"),
        ("gfx942", f"{LDS_A}; .rept 15; {LDS_B}; .endr; {USE}"),
        ("gfx1100", f"{LDS_A}; .rept 15; {LDS_B}; .endr; <s_waitcnt lgkmcnt(15)>; {USE}"),
        (OLD, f"{A}; .rept 62; {B}; .endr; <s_waitcnt vmcnt(62)>; {USE}"),
        (OLD, f"{A}; .rept 63; {B}; .endr; {USE}"),
    ],
    "a destination is overwritten only by what lands later": [
        (OLD, f"{A}; <s_waitcnt vmcnt(0)>; v_mov_b32 v10, 0"),
        (OLD, f"{A}; <s_waitcnt vmcnt(0)>; {LDS_A}"),
        (OLD, f"{FLAT}; <s_waitcnt vmcnt(0) lgkmcnt(0)>; {FLAT}"),
        (OLD, f"{A}; {A}; <s_waitcnt vmcnt(0)>; {USE}"),
        (NEW, f"{A}; <s_wait_loadcnt 0x0>; {A}"),
        (f"{OLD} {NEW}", f"{LDS_A}; {LDS_A}"),
    ],
    "halves of a register are apart, except with ECC": [
        (
            "gfx1100",
            "global_load_d16_hi_b16 v10, v0, s[2:3]; v_mov_b16 v20.l, v10.l; <s_waitcnt vmcnt(0)>; "
            "v_mov_b16 v20.l, v10.h",
        ),
        (
            "gfx1201",
            "global_load_d16_b16 v10, v0, s[2:3]; global_load_d16_hi_b16 v10, v0, s[2:3]; "
            "<s_wait_loadcnt 0x1>; global_store_b16 v0, v10, s[2:3]",
        ),
        (
            "gfx942",
            "global_load_short_d16_hi v10, v0, s[2:3]; <s_waitcnt vmcnt(0)>; global_store_short v0, v10, s[2:3]",
        ),
    ],
    "only the path that a wave takes counts": [
        (OLD, f"{A}; s_cbranch_execnz 1f; s_waitcnt vmcnt(0); 1:; <s_waitcnt vmcnt(0)>; {USE}"),
        (OLD, f"s_cbranch_execnz 1f; {A}; 1:; {USE}"),
        (OLD, f"s_mov_b32 s9, 3; 1:; <s_waitcnt vmcnt(0)>; {USE}; {A}; s_sub_u32 s9, s9, 1; s_cbranch_scc0 1b"),
        (OLD, f"s_branch 2f; 1:; {A}; s_setpc_b64 s[30:31]; 2:; s_call_b64 s[30:31], 1b; <s_waitcnt vmcnt(0)>; {USE}"),
    ],
}

WAIT_WARNINGS = {
    "a replay needs its addresses": [
        ("gfx1250", f"{REPLAY}; {A}; <s_wait_xcnt 0x0>; v_mov_b32 v0, 4"),
        ("gfx1250", f"{REPLAY}; {FLAT}; {B}; <s_wait_xcnt 0x1>; v_mov_b32 v2, 4"),
        ("gfx1250", f"{REPLAY}; {SCALAR}; <s_wait_xcnt 0x0>; s_mov_b32 s2, 4"),
        ("gfx1250", f"{REPLAY}; {STORE}; s_wait_loadcnt 0; <s_wait_xcnt 0x0>; s_mov_b32 exec_lo, 1"),
        ("gfx1250", f"{REPLAY}; {A}; s_wait_loadcnt 0; v_mov_b32 v0, 4"),
        ("gfx1250", f"{REPLAY}; flat_store_b32 v[2:3], v6; flat_load_b32 v2, v[2:3]; v_mov_b32 v6, 0"),
        ("gfx1250", f"{A}; v_mov_b32 v0, 4"),
    ],
    "a load of one half may disturb the other on GFX11": [
        ("gfx1100", "global_load_d16_hi_b16 v10, v0, s[2:3]; <s_waitcnt vmcnt(0)>; v_mov_b16 v10.l, 0"),
    ],
}

LANE = "v_readfirstlane_b32 s10, v0"
CMPX = "v_cmpx_eq_u32 0, v0"
WRITE = "v_mov_b32 v10, 0"
DPP = "v_mov_b32_dpp v20, v10 row_shr:1"
RCP = "v_rcp_f32 v10, v1"
WIDE = "buffer_store_dwordx4 v[8:11], off, s[4:7], {}"
XDL2 = "v_mfma_f32_4x4x4_16b_f16 v[8:11], v[4:5], v[6:7], {}"
XDL4 = "v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], {}"
XDL8 = "v_mfma_f32_32x32x8_f16 v[8:23], v[4:5], v[6:7], {}"
XDL16 = "v_mfma_f32_32x32x4_2b_f16 v[8:39], v[4:5], v[6:7], 0"
SGEMM = "v_mfma_f32_16x16x4_f32 v[8:11], v4, v6, {}"
DGEMM = "v_mfma_f64_16x16x4_f64 v[8:15], v[4:5], v[6:7], {}"
DGEMM4 = "v_mfma_f64_4x4x4_4b_f64 v[10:11], v[4:5], v[6:7], v[10:11]"
MIXED = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[40:{0}], v[40:{0}], 0 {1}"
READ = "v_mov_b32 v50, v10"
DOT = "v_dot2_f32_f16 v10, v4, v5, v10"
WMMA = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[8:15]"
MASK = "v_cndmask_b32 v9, 0, 1, s[10:11]"


def nops(count: int) -> str:
    return "<" + "; ".join(["v_nop"] * count) + ">"


HAZARDS = {
    "in expert mode the code orders VALU and memory instructions": [
        (NEW, f"{EXPERT}; v_mov_b32 v0, 0; <s_wait_alu depctr_va_vdst(0)>; {A}"),
        (NEW, f"{EXPERT}; v_mov_b32 v0, 0; .rept 7; s_nop 0; .endr; <s_wait_alu depctr_va_vdst(0)>; {A}"),
        (NEW, f"{EXPERT}; v_mov_b32 v0, 0; v_mov_b32 v9, 0; <s_wait_alu depctr_va_vdst(1)>; {A}"),
        (NEW, f"{EXPERT}; {STORE}; <s_wait_alu depctr_vm_vsrc(0)>; v_mov_b32 v0, 0"),
        (NEW, f"{EXPERT}; {A}; s_wait_loadcnt 0; v_mov_b32 v0, 0"),
        (NEW, f"v_mov_b32 v0, 0; {A}; v_mov_b32 v0, 0"),
    ],
    "scalar state settles": [
        (CDNA, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0; <s_nop 1>; s_getreg_b32 s9, hwreg(HW_REG_MODE)"),
        (CDNA, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0; s_getreg_b32 s9, hwreg(HW_REG_HW_ID)"),
        (CDNA, "s_setvskip 0, 0; <s_nop 1>; s_getreg_b32 s9, hwreg(HW_REG_MODE)"),
        (CDNA, "s_setvskip 0, 0; s_getreg_b32 s9, hwreg(HW_REG_HW_ID)"),
        (CDNA, "s_mov_b32 m0, 0; <s_nop 0>; s_movrels_b32 s9, s2"),
        (CDNA, "s_mov_b32 m0, 0; <s_nop 0>; global_load_lds_dword v0, s[2:3]"),
        (CDNA, "s_mov_b32 m0, 0; <s_nop 0>; ds_read_addtid_b32 v9"),
        ("gfx1250", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0; <s_nop 0>; s_set_vgpr_msb 0"),
    ],
    "an SGPR from the VALU comes late": [
        (CDNA, f"{LANE}; s_mov_b32 s9, s10"),
        (CDNA, f"{LANE}; <s_nop 3>; v_readlane_b32 s9, v1, s10"),
        (CDNA, f"{LANE}; s_mov_b32 s9, 0; v_nop; <s_nop 2>; buffer_load_dword v9, off, s[4:7], s10"),
        (CDNA, "v_cmp_eq_u32 vcc, 0, v0; <s_nop 3>; v_div_fmas_f32 v9, v1, v1, v1"),
        (CDNA, "v_cmp_eq_u32 vcc, 0, v0; <s_nop 4>; v_mov_b32 v9, src_vccz"),
        (CDNA, "v_add_co_u32 v8, vcc, v0, v1; v_addc_co_u32 v9, vcc, v0, v1, vcc"),
    ],
    "EXEC from the VALU comes late": [
        (CDNA, f"{CMPX}; <s_nop 4>; {DPP}"),
        (CDNA, f"{CMPX}; <s_nop 3>; {LANE}"),
        (CDNA, f"{CMPX}; <s_nop 3>; {XDL4.format(0)}"),
        (CDNA, f"{CMPX}; {WRITE}; {STORE}"),
        ("gfx950", f"{CMPX}; <s_nop 3>; v_permlane32_swap_b32 v8, v9"),
        (f"gfx1100 {NEW}", f"{CMPX}; s_nop 7; <v_nop>; v_permlane16_b32 v9, v1, s2, s3"),
    ],
    "lanes move only after a result is written": [
        (CDNA, f"{WRITE}; <s_nop 1>; {DPP}"),
        (CDNA, f"{WRITE}; <s_nop 0>; v_readlane_b32 s9, v10, 0"),
        ("gfx950", f"{WRITE}; <s_nop 1>; v_permlane16_swap_b32 v10, v9"),
        (f"gfx1100 {NEW}", f"{WRITE}; {DPP}; v_readlane_b32 s9, v20, 0"),
    ],
    "a part of a register is not forwarded": [
        (CDNA, f"v_mov_b32_sdwa v10, v1 dst_sel:WORD_1; <s_nop 0>; {USE}"),
        (CDNA, f"v_mov_b32_sdwa v10, v1 dst_sel:DWORD src0_sel:WORD_1; {USE}"),
        (CDNA, f"v_fma_f16 v10, v1, v1, v1 op_sel:[0,0,0,1]; <s_nop 0>; {USE}"),
        (CDNA, f"v_fma_f16 v10, v1, v1, v1 op_sel:[1,0,0,0]; {USE}"),
        (CDNA, f"v_cvt_pk_fp8_f32 v10, v1, v1 op_sel:[0,0,1]; <s_nop 0>; {USE}"),
    ],
    "a transcendental result comes late": [
        (CDNA, f"{RCP}; <s_nop 0>; {USE}"),
        (f"{CDNA} gfx1250", f"{RCP}; v_sqrt_f32 v9, v10"),
        ("gfx1151 gfx1201", f"{RCP}; {USE}"),
        ("gfx1250", f"{RCP}; <v_nop>; {USE}"),
        ("gfx1250", f"{RCP}; <v_nop>; v_mov_b32 v1, 0"),
    ],
    "a wide store reads its data late": [
        (CDNA, f"global_store_dwordx3 v0, v[8:10], s[2:3]; <s_nop 1>; {WRITE}"),
        (CDNA, f"global_store_dwordx2 v0, v[10:11], s[2:3]; {WRITE}"),
        (CDNA, f"{WIDE.format(0)}; <s_nop 1>; {WRITE}"),
        ("gfx942", f"{WIDE.format('s6')}; {WRITE}"),
        ("gfx950", f"{WIDE.format('s6')}; <s_nop 0>; {WRITE}"),
    ],
    "a dot product forwards only to its own kind": [
        (CDNA, f"{DOT}; {DOT}"),
        (CDNA, f"{DOT}; <s_nop 2>; v_dot2_f32_f16 v9, v10, v5, v9"),
        (CDNA, f"{DOT}; <s_nop 2>; {USE}"),
        (CDNA, f"{DOT}; <s_nop 2>; {WRITE}"),
    ],
    "an MFMA takes its passes": [
        (CDNA, f"v_mov_b32 v4, 0; <s_nop 1>; {XDL4.format(0)}"),
        (CDNA, f"{XDL2.format(0)}; <s_nop 4>; {READ}"),
        ("gfx90a", f"v_mfma_f32_16x16x16f16 v[8:11], v[4:5], v[6:7], 0; <s_nop 10>; {READ}"),
        ("gfx90a", f"v_mfma_f32_4x4x1f32 v[8:11], v4, v6, 0; <s_nop 4>; {READ}"),
        ("gfx90a", f"v_mfma_f64_4x4x4f64 v[10:11], v[4:5], v[6:7], 0; <s_nop 5>; {READ}"),
        ("gfx90a", f"{WIDE.format(0)}; <s_nop 0>; {WRITE}"),
        ("gfx90a gfx1030", f"{RCP}; {USE}; {LANE}; v_mov_b32 v9, s10"),
        ("gfx942", f"{XDL4.format(0)}; <s_nop 6>; {READ}"),
        ("gfx950", f"{XDL4.format(0)}; <s_nop 7>; {READ}"),
        ("gfx942", f"{XDL8.format(0)}; <s_nop 10>; ds_write_b32 v0, v10"),
        ("gfx942", f"{XDL16}; <s_nop 15; s_nop 2>; {WRITE}"),
        ("gfx950", f"{XDL16}; <s_nop 15; s_nop 3>; {READ}"),
        ("gfx950", f"{MIXED.format(47, '')}; <s_nop 11>; {READ}"),
        ("gfx950", f"{MIXED.format(43, 'cbsz:4 blgp:4')}; <s_nop 7>; {READ}"),
        ("gfx942", f"v_smfmac_f32_16x16x32_f16 v[8:11], v[4:5], v[12:15], v1; <s_nop 6>; {READ}"),
        (CDNA, f"{SGEMM.format(0)}; <s_nop 9>; {READ}"),
        (CDNA, f"{SGEMM.format(0)}; <s_nop 9>; v_mfma_f32_16x16x4_f32 v[12:15], v10, v6, 0"),
        ("gfx942", f"{DGEMM.format(0)}; <s_nop 10>; {READ}"),
        ("gfx950", f"{DGEMM.format(0)}; <s_nop 15; s_nop 2>; {READ}"),
        (CDNA, f"{DGEMM.format(0)}; <s_nop 15; s_nop 1>; global_store_dword v0, v10, s[2:3]"),
        (CDNA, f"{DGEMM4}; <s_nop 5>; {READ}"),
        (CDNA, f"{DGEMM4}; <s_nop 1>; v_fma_f64 v[20:21], v[4:5], v[4:5], v[4:5]"),
        (CDNA, f"{XDL8.format('v[40:55]')}; <s_nop 6>; v_mov_b32 v41, 0"),
    ],
    "an MFMA forwards its sum only to the same registers": [
        (CDNA, f"{XDL4.format(0)}; {XDL4.format('v[8:11]')}; {SGEMM.format('v[8:11]')}"),
        (CDNA, f"{XDL2.format(0)}; <s_nop 1>; {XDL2.format('v[8:11]')}"),
        (CDNA, f"{DGEMM4}; <s_nop 3>; {DGEMM4}"),
        ("gfx942", f"{XDL8.format(0)}; <s_nop 8>; {XDL4.format('v[8:11]')}"),
        ("gfx950", f"{XDL8.format(0)}; <s_nop 9>; {XDL4.format('v[8:11]')}"),
        (CDNA, f"{SGEMM.format(0)}; <s_nop 7>; {DGEMM.format('v[8:15]')}"),
    ],
    "a WMMA's result is multiplied only after other VALU work": [
        (
            "gfx1100",
            "v_wmma_f32_16x16x16_f16 v[8:15], v[16:23], v[16:23], v[8:15]; <v_nop>; "
            "v_wmma_f32_16x16x16_f16 v[24:31], v[8:15], v[16:23], v[24:31]",
        ),
        (
            "gfx1201",
            "v_wmma_f32_16x16x16_f16 v[8:15], v[16:19], v[16:19], v[8:15]; <v_nop>; "
            "v_wmma_f32_16x16x16_f16 v[24:31], v[8:11], v[16:19], v[24:31]",
        ),
        ("gfx1250", f"{WMMA}; {WMMA}"),
        ("gfx1250", f"{WMMA}; {nops(5)}; v_wmma_f32_16x16x32_f16 v[32:39], v[8:15], v[24:31], 0"),
        ("gfx1250", f"{WMMA}; {nops(4)}; {READ}"),
        ("gfx1250", f"{WMMA}; {nops(4)}; v_mov_b32 v16, 0"),
        ("gfx1250", f"v_wmma_i32_16x16x64_iu8 v[8:15], v[16:23], v[24:31], v[8:15]; {nops(8)}; {READ}"),
        ("gfx1250", f"v_swmmac_f32_16x16x64_f16 v[8:15], v[16:23], v[24:39], v1; {nops(2)}; {READ}"),
    ],
    "an SGPR that the VALU has read commits late on RDNA4": [
        ("gfx1201", "v_mov_b32 v9, s11; s_mov_b32 s10, 0; <s_wait_alu depctr_sa_sdst(0)>; s_mov_b32 s9, s10"),
        ("gfx1201", "s_mov_b32 s10, 0; v_mov_b32 v9, s10"),
        ("gfx1201", f"v_mov_b32 v9, s10; {LANE}; <s_wait_alu depctr_va_sdst(0)>; v_mov_b32 v9, s10"),
        ("gfx1201", f"v_mov_b32 v9, s10; {LANE}; s_mov_b32 s9, s10; v_mov_b32 v9, s10"),
        (
            "gfx1201",
            "v_mov_b32 v9, vcc_lo; v_cmp_eq_u32 vcc_lo, 0, v0; <s_wait_alu depctr_va_vcc(0)>; "
            "v_cndmask_b32 v9, v0, v1, vcc_lo",
        ),
        ("gfx1201", "v_mov_b32 v9, s10; s_mov_b32 s10, 0; s_load_b32 s20, s[2:3], 0; v_mov_b32 v9, s10"),
        ("gfx1100 gfx1250", "v_mov_b32 v9, s10; s_mov_b32 s10, 0; v_mov_b32 v9, s10"),
    ],
    "wave64 has more on RDNA3": [
        (
            "gfx1100/64",
            f"{WRITE}; s_mov_b64 exec, 1; v_mov_b32 v11, 0; <s_waitcnt_depctr depctr_va_vdst(0)>; "
            "v_add_f32 v9, v10, v11",
        ),
        ("gfx1100/64", f"{WRITE}; v_mov_b32 v11, 0; s_mov_b64 exec, 1; v_add_f32 v9, v10, v11"),
        ("gfx1100/64", f"{WRITE}; s_mov_b64 exec, 1; v_mov_b32 v11, 0; v_lshlrev_b64 v[8:9], 1, v[10:11]"),
        (
            "gfx1100/64",
            f"{WRITE}; s_mov_b64 exec, 1; v_mov_b32 v11, 0; .rept 4; v_nop; .endr; "
            "<s_waitcnt_depctr depctr_va_vdst(0)>; v_add_f32 v9, v10, v11",
        ),
        ("gfx1100/64", f"{WRITE}; s_mov_b64 exec, 1; v_mov_b32 v11, 0; .rept 5; v_nop; .endr; v_add_f32 v9, v10, v11"),
        (
            "gfx1100/64",
            f"{WRITE}; s_mov_b64 exec, 1; v_lshlrev_b64 v[9:10], 1, v[0:1]; v_mov_b32 v11, 0; .rept 4; v_nop; .endr; "
            "v_add_f32 v9, v10, v11",
        ),
        ("gfx1100", f"{WRITE}; s_mov_b32 exec_lo, 1; v_mov_b32 v11, 0; v_add_f32 v9, v10, v11"),
    ],
    "the scratch base is mistaken for s102": [
        (
            "gfx1250",
            "s_mov_b32 s102, 0; <s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)>; "
            "s_mov_b32 s9, src_flat_scratch_base_lo",
        ),
    ],
}

HAZARD_WARNINGS = {
    "on CDNA5 only a VALU instruction parts a transcendental from its use": [
        ("gfx1250", f"{RCP}; s_nop 7; <v_nop>; {USE}"),
        ("gfx1250", f"{RCP}; s_nop 0; <v_nop>; v_mov_b32 v1, 0"),
    ],
    "expert mode is broken as shipped code breaks it": [
        (NEW, f"{EXPERT}; v_mov_b32 v0, 0; .rept 8; s_nop 0; .endr; <s_wait_alu depctr_va_vdst(0)>; {A}"),
        (NEW, f"{EXPERT}; {STORE}; .rept 8; s_nop 0; .endr; <s_wait_alu depctr_vm_vsrc(0)>; v_mov_b32 v0, 0"),
        (NEW, f"{EXPERT}; {LDS_A}; <s_wait_alu depctr_vm_vsrc(0)>; v_mov_b32 v0, 0"),
    ],
    "the VALU reads its own SGPR late": [
        (CDNA, f"{LANE}; <s_nop 1>; v_mov_b32 v9, s10"),
        (CDNA, f"{LANE}; s_branch 1f; s_nop 7; 1:; <s_nop 0>; v_mov_b32 v9, s10"),
        (CDNA, "v_cmp_eq_u32 vcc, 0, v0; <s_nop 1>; v_cndmask_b32 v9, v0, v1, vcc"),
    ],
    "a transcendental result comes late on RDNA3": [
        ("gfx1100", f"{RCP}; .rept 5; v_mov_b32 v9, 0; .endr; <s_waitcnt_depctr depctr_va_vdst(0)>; {USE}"),
        ("gfx1100", f"{RCP}; .rept 6; v_mov_b32 v9, 0; .endr; {USE}"),
        ("gfx1100", f"{RCP}; v_exp_f32 v8, v1; v_exp_f32 v9, v1; {USE}"),
        ("gfx1100", f"{RCP}; {STORE}; {USE}"),
    ],
    "a wave64 mask is still being read": [
        ("gfx1100/64", f"{MASK}; s_mov_b64 s[10:11], 0; <s_waitcnt_depctr depctr_sa_sdst(0)>; s_mov_b32 s9, s10"),
        ("gfx1100/64", f"{MASK}; {LANE}; <s_waitcnt_depctr depctr_va_sdst(0)>; v_mov_b32 v9, s10"),
        (
            "gfx1100/64",
            f"{MASK}; s_mov_b32 s10, 0; s_mov_b32 s11, 0; <s_waitcnt_depctr depctr_sa_sdst(0)>; v_mov_b32 v9, s11",
        ),
        ("gfx1100/64", "v_mov_b32 v9, s10; s_mov_b64 s[10:11], 0; s_mov_b32 s9, s10"),
    ],
    "a nop comes before the VGPRs are given up": [
        ("gfx1100 gfx1201", f"{STORE}; <s_nop 0>; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"),
    ],
    "a clause keeps its sources where faults are replayed": [
        ("gfx942:xnack+", f"{SCALAR}; <s_nop 0>; s_load_dword s2, s[4:5], 0"),
        ("gfx942:xnack+", f"{A}; <s_nop 0>; {LOAD.format('v0')}"),
        ("gfx942", f"{A}; {LOAD.format('v0')}"),
    ],
}

TABLES = [
    (WAITS, "missing-wait", "error"),
    (WAIT_WARNINGS, "missing-wait", "warning"),
    (HAZARDS, "hazard", "error"),
    (HAZARD_WARNINGS, "hazard", "warning"),
]


def barely_short(fix: str) -> str:
    """The most that is still too little."""
    if "cnt" in fix and "depctr" not in fix:
        return re.sub(r"(0x|\()(\d+)", lambda match: f"{match[1]}{int(match[2]) + 1}", fix, count=1)
    head, _, last = fix.rpartition("; ")
    count = re.fullmatch(r"s_nop ([1-9]\d*)", last)
    return f"{head}; s_nop {int(count[1]) - 1}" if count else head


def forms(row: str) -> list[tuple[str, str | None]]:
    """Each with the text that its finding's fix must hold; None for a clean one."""
    match = re.search("<(.*)>", row)
    if not match:
        return [(row, None)]
    fix, count = match[1], match[1].count("v_nop")
    wanted = f"`v_nop` {count} times" if count > 1 else f"`{fix}`"
    short = [(row.replace(match[0], barely_short(fix)), "put `")] if barely_short(fix) else []
    return [(row.replace(match[0], fix), None), (row.replace(match[0], ""), wanted), *short]


class PathRules(TestCase):
    built: dict[str, Snippets]

    @classmethod
    def setUpClass(cls):
        codes = {}
        for targets, row in (row for table, _, _ in TABLES for rows in table.values() for row in rows):
            for target in targets.split():
                codes.setdefault(target, []).extend(code for code, _ in forms(row))
        cls.built = dict(zip(codes, in_parallel(lambda target: Snippets(target, codes[target]), codes), strict=True))

    def check(self, rows, kind, severity):
        for targets, row in rows:
            for target, (code, fix) in ((target, form) for target in targets.split() for form in forms(row)):
                with self.subTest(target=target, code=code):
                    result = self.built[target].run(code)
                    found = [(finding["kind"], finding["severity"]) for finding in result.findings]
                    self.assertEqual(found, [(kind, severity)] if fix else [], result.stderr)
                    if fix:
                        self.assertIn(fix, result.findings[0]["fix"])


for table, kind, severity in TABLES:
    for sentence, rows in table.items():
        name = "test_" + re.sub(r"\W+", "_", sentence.lower())
        setattr(PathRules, name, lambda self, arguments=(rows, kind, severity): self.check(*arguments))

if __name__ == "__main__":
    unittest.main()
