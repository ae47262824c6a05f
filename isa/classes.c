// Sorts operations into classes by their mnemonics.
#include "isa/classes.h"

#include "support/hash.h"

#include <stdio.h>
#include <string.h>

// Patterns are separated by spaces. `*` stands for any letters, and `?` for one. v_dual_NAME is matched as v_NAME.
// clang-format off
static const struct {
  u64 classes;
  const char *patterns, *exceptions;
} class_rows[] = {
  {CLASS_MOVE,            "?_mov_b* s_movk_* v_accvgpr_* v_readfirstlane_*", ""},
    {CLASS_PAIR_MOVE,       "v_pk_mov_b32", ""},
  {CLASS_MOVES_BITS,       "?_*mov* v_accvgpr_* v_*lane* v_cndmask_* s_cselect_* ?*_and* ?*_or* v_perm* ?_*lshl* ?_*lshr* "
                          "?_bf* v_align* ?_pack_* v_swap* v_bitop*", "*add* ds_* *_atomic_*"},
  {CLASS_COMPARE,         "?_cmp*", ""},
  {CLASS_FLOAT_COMPARE,   "?_cmp*_f16 ?_cmp*_f32 ?_cmp*_f64", ""},
  {CLASS_CMPX,            "v_cmpx_*", ""},
  {CLASS_BIT_TEST,        "s_bitcmp*", ""},
  {CLASS_SELECT,          "s_cselect_* v_cndmask_*", ""},
  {CLASS_INTEGER_ADD,     "?_add_u* ?_add_i* ?_add_co_* ?_add_nc_* ?_addc_* s_addk_*", ""},
  {CLASS_TAKES_CARRY,     "v_addc_* v_subb* v_*_co_ci_*", ""},
  {CLASS_SHIFT_LEFT,      "v_lshlrev_*", ""},
    {CLASS_SHIFT_RIGHT,     "s_lshr_b32 v_lshrrev_b32", ""},
  {CLASS_SHIFT_ADD,        "v_lshl_add_*", ""},
  {CLASS_LOGIC,           "?_and* ?_or* ?_xor* ?_not* ?_nor* ?_nand* ?_xnor*", ""},
  {CLASS_AND,             "?_and_b*", ""},
  {CLASS_OR,              "?_or_b* s_or_saveexec_*", ""},
  {CLASS_SAVES_EXEC,      "s_*_saveexec_*", ""},
  {CLASS_OPENS_IF,        "s_and_saveexec_* s_and_b* v_cmpx_*", ""},
  {CLASS_ACCUMULATES,     "?_*mac_* v_dot*c_* v_cvt_pkaccum_*", ""},
  {CLASS_SWAPS_REGISTERS, "v_*swap*", ""},
  {CLASS_MIN_MAX,         "?_min* ?_max* v_pk_min* v_pk_max* v_med3_*", ""},
  {CLASS_FLOAT_ARITHMETIC, "v_*_f16 v_*_f32 v_*_f64 v_*_bf16", "v_cmp* v_cvt_i* v_cvt_u* v_cvt_pk_i* v_cvt_pk_u*"},
  {CLASS_DOT,             "v_dot*", ""},
  {CLASS_XDL,             "v_*mfma* v_*mma*", "*_f32 v_mfma_f64_*"},
  {CLASS_DGEMM,           "v_mfma_f64_*", ""},
    {CLASS_DOUBLE,          "v_*_f64*", ""},
  {CLASS_FMA_F64,         "v_fma_f64 v_fmac_f64", ""},
  {CLASS_DIV_FMAS,        "v_div_fmas_*", ""},

  {CLASS_CROSSES_LANES,   "v_*lane* ds_*permute_* ds_swizzle_* *_load_tr* ds_read_*_tr_* v_cvt_scale_*", ""},
  {CLASS_READ_LANE,       "v_readlane_*", ""},
  {CLASS_READ_FIRST_LANE, "v_readfirstlane_*", ""},
  {CLASS_WRITE_LANE,      "v_writelane_*", ""},
  {CLASS_PERMLANE,        "v_permlane*", ""},
  {CLASS_LANE_NUMBER,     "v_mbcnt_*", ""},

  {CLASS_EXCHANGE,        "*_atomic_swap* ds_*xchg*", ""},
  {CLASS_ATOMIC_ADD,      "*_atomic_*add* *_atomic_*sub* ds_*add_* ds_*sub_*", "ds_rsub_*"},
    {CLASS_PCIE_ATOMIC,     "*_atomic_add *_atomic_add_x2 *_atomic_add_u?? *_atomic_swap* *_atomic_cmpswap*", "*_f??"},
    {CLASS_COMMUTES,        "*_atomic_add* *_atomic_sub* *_atomic_*min* *_atomic_*max* *_atomic_and* *_atomic_or* *_atomic_xor* "
                          "ds_add_* ds_sub_* ds_min_* ds_max_* ds_and_* ds_or_* ds_xor_*", "*_f?? *_bf16 *_atomic_f* *clamp* *csub*"},
  {CLASS_SCRATCH,           "scratch_*", ""},
  {CLASS_BUFFER,          "buffer_* tbuffer_*", ""},
  {CLASS_TENSOR,          "tensor_*", ""},
  {CLASS_BY_LANE_NUMBER,  "*_addtid*", ""},

  {CLASS_GET_PC,          "s_getpc_b64 s_get_pc_i64", ""},
  {CLASS_SLEEP,           "s_sleep*", ""},
  {CLASS_SCALAR_NOP,      "s_nop", ""},
  {CLASS_VECTOR_NOP,      "v_nop", ""},
  {CLASS_ALU_WAIT,        "s_wait_alu s_waitcnt_depctr", ""},
  {CLASS_ALU_DELAY,       "s_delay_alu", ""},
  {CLASS_CLAUSE,          "s_clause", ""},
  {CLASS_BARRIER_WAIT,    "s_barrier_wait", ""},
  {CLASS_MESSAGE,         "s_sendmsg*", ""},
  {CLASS_SETREG,          "s_setreg_*", ""},
  {CLASS_GETREG,          "s_getreg_*", ""},
  {CLASS_SET_VGPR_MSB,    "s_set_vgpr_msb", ""},
  {CLASS_SET_VSKIP,       "s_setvskip", ""},
  {CLASS_SET_PRIORITY,    "s_setprio*", ""},
  {CLASS_SCALAR_RELATIVE_MOVE, "s_movrel*", ""},
};
// clang-format on

// Of the first pattern in a list.
static bool matches(const char *pattern, const char *name) {
  const char *after_star = NULL, *retry = NULL;
  for (;;) {
    bool is_over = !*pattern || *pattern == ' ';
    if (*pattern == '*') after_star = ++pattern, retry = name;
    else if (!*name) return is_over;
    else if (*pattern == '?' || *pattern == *name) pattern++, name++;
    else if (after_star) pattern = after_star, name = ++retry;
    else return false;
  }
}

static bool matches_any(const char *patterns, const char *name) {
  for (const char *pattern = patterns; *pattern; pattern += strspn(pattern, " ")) {
    if (matches(pattern, name)) return true;
    pattern += strcspn(pattern, " ");
  }
  return false;
}

static u64 classes_by_rows(const char *mnemonic) {
  char single[64];
  if (starts_with(mnemonic, "v_dual_")) {
    snprintf(single, sizeof single, "v_%s", mnemonic + strlen("v_dual_"));
    mnemonic = single;
  }
  u64 classes = 0;
  for (size_t i = 0; i < COUNT_OF(class_rows); i++)
    if (matches_any(class_rows[i].patterns, mnemonic) && !matches_any(class_rows[i].exceptions, mnemonic))
      classes |= class_rows[i].classes;
  return classes;
}

// A kernel has few distinct mnemonics, so each thread remembers the latest.
static u64 classes_of(const char *mnemonic) {
  static _Thread_local struct {
    u64 hash, classes;
  } remembered[512];
  u64 hash = fnv1a(mnemonic, strlen(mnemonic)), slot = hash_mix(hash) % COUNT_OF(remembered);
  if (remembered[slot].hash != hash) remembered[slot].classes = classes_by_rows(mnemonic);
  remembered[slot].hash = hash;
  return remembered[slot].classes;
}

// Bit 14 of a GFX9 VOP3 word is the op_sel of its result, and a conversion that fills one byte uses bit 13 too.
static bool shifts_result(const struct insn *insn) {
  if (insn->flags & INSN_SDWA) return strstr(insn->text, "dst_sel:") && !strstr(insn->text, "dst_sel:DWORD");
  bool is_vop3 = insn->word >> 26 == 0x34 && insn->word >> 23 != 0x1a7;
  if (!is_vop3 || !strstr(insn->text, "op_sel:")) return false;
  bool fills_byte = matches_any("*sr_fp8* *sr_bf8* *pk_fp4*", insn->mnemonic);
  return bit_field(insn->word, 14, 1) || (fills_byte && bit_field(insn->word, 13, 1));
}

// GFX9: passes of four cycles (CDNA3 tables 28 and 32, and the same in CDNA4). GFX12.5: cycles.
static u8 matrix_passes(const struct insn *insn, enum pipeline pipeline) {
  const char *name = insn->mnemonic;
  // An operand of 8-bit elements takes eight registers on GFX9, and one of 4-bit elements does on GFX12.5.
  bool is_mixed = strstr(name, "f8f6f4");
  u32 widest = MAX(insn->operand[1].count, insn->operand[2].count);
  if (pipeline == PIPELINE_CDNA5) {
    if (strstr(name, "_iu")) return 16;
    return (is_mixed ? widest <= 8 : matches("v_wmma*16x16x64*", name)) ? 4 : 8;
  }
  if (strstr(name, "_4x4x")) return insn_is(insn, CLASS_DGEMM) ? 4 : 2;
  if (insn_is(insn, CLASS_DGEMM)) return pipeline == PIPELINE_CDNA4 ? 16 : 8;
  bool is_slow = pipeline == PIPELINE_CDNA2 || !insn_is(insn, CLASS_XDL) || matches_any("*_2b_* *_4b_*", name) ||
                 (is_mixed && widest == 8);
  return (u8)((strstr(name, "_32x32x") ? 8 : 4) << is_slow);
}

void classify_insn(struct insn *insn, const struct target *target) {
  insn->classes |= classes_of(insn->mnemonic);
  if (insn->flags & (INSN_DPP | INSN_MATRIX)) insn->classes |= CLASS_CROSSES_LANES;
  if (insn->flags & INSN_MATRIX) insn->passes = matrix_passes(insn, target->pipeline);
  if (insn_is(insn, CLASS_MESSAGE) && strstr(insn->text, "DEALLOC_VGPRS")) insn->classes |= CLASS_DEALLOCATION;
  if (insn->unit == UNIT_VALU && target->generation == GFX9 && shifts_result(insn))
    insn->classes |= CLASS_SHIFTED_RESULT;
}
