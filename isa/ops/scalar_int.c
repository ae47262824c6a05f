// The scalar ALU's integer instructions, and those that change EXEC or index the scalar registers. Each
// row is the pseudocode in the manuals' chapter "Instructions".
#include "isa/ops/scalar.h"

static bool is_sopk(u32 word) { return word >> 28 == 0xb && word >> 23 < 0x17d; }

bool prepare_scalar(struct insn *insn, struct syntax *syntax) {
  const struct scalar_row *row = insn->op->data;
  insn->detail = syntax->config->target;
  u32 first = row->uses & NO_RESULT ? 0 : 1;
  mark_operands(insn, first);
  if (row->uses & READS_RESULT) insn->operand[0].read = true;
  if (row->uses & READS_SCC) insn->implicit_reads |= IMPLICIT_SCC;
  if (row->uses & (WRITES_SCC | TESTS_RESULT | NO_RESULT)) insn->implicit_writes |= IMPLICIT_SCC;
  if (is_sopk(insn->word)) insn->operand[1].value = row->is_signed ? (u32)(i16)insn->word : (u16)insn->word;
  for (u32 i = first; i < insn->operand_count; i++) constant_as(&insn->operand[i], row->source_types[i - first]);
  return true;
}

static u64 with_carry(u64 sum, bool *scc) {
  *scc = sum >> 32 != 0;
  return sum;
}

static i64 with_overflow(i64 sum, bool *scc) {
  *scc = sum != (i32)sum;
  return sum;
}

// The pseudocode of s_max has > in the manuals of CDNA2, RDNA2 and RDNA3, and >= in the later ones.
static bool first_wins_tie(const struct insn *insn) {
  enum pipeline pipeline = ((const struct target *)insn->detail)->pipeline;
  return pipeline != PIPELINE_CDNA2 && pipeline != PIPELINE_RDNA2 && pipeline != PIPELINE_RDNA3;
}

static u32 magnitude(u32 value) { return value >> 31 ? -value : value; }
static i32 first_one(u64 value) { return value ? __builtin_ctzll(value) : -1; }
static i32 leading_zeros(u64 value, i32 width) { return value ? __builtin_clzll(value) - (64 - width) : -1; }
static u32 field_width(u32 control) { return control >> 16 & 127; }

static i64 signed_field(i64 shifted, u32 width) {
  if (!width || width >= 64) return width ? shifted : 0;
  return (i64)((u64)shifted << (64 - width)) >> (64 - width);
}

static u64 reversed(u64 value) {
  value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  return __builtin_bswap64((value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f));
}

// Each group of `from` bits becomes a group of `to` bits: all ones if any of it was set.
static u64 regrouped(u64 value, u32 from, u32 to) {
  u64 result = 0;
  EACH_BIT (bit, value) result |= low_bits(to) << (bit / from * to);
  return result;
}

// clang-format off
SOP1("s_mov_b32 s_movk_i32",   u32, i32, 0, a);
SOP1("s_mov_b64",              u64, u64, 0, a);
SOP1("s_cmov_b32 s_cmovk_i32", u32, i32, READS_SCC | READS_RESULT, scc ? (u32)a : d);
SOP1("s_cmov_b64",             u64, u64, READS_SCC | READS_RESULT, scc ? a : d);
SOP2("s_cselect_b32", u32, READS_SCC, scc ? a : b);
SOP2("s_cselect_b64", u64, READS_SCC, scc ? a : b);

SOP2("s_add{,_co}_u32",            u32, WRITES_SCC, with_carry((u64)a + b, &scc));
SOP2("s_sub{,_co}_u32",            u32, WRITES_SCC, with_carry((u64)a - b, &scc));
SOP2("s_addc_u32 s_add_co_ci_u32", u32, CARRIES,    with_carry((u64)a + b + scc, &scc));
SOP2("s_subb_u32 s_sub_co_ci_u32", u32, CARRIES,    with_carry((u64)a - b - scc, &scc));
SOP2("s_add{,_co}_i32",            i32, WRITES_SCC, with_overflow((i64)a + b, &scc));
SOP2("s_sub{,_co}_i32",            i32, WRITES_SCC, with_overflow((i64)a - b, &scc));
SOP2("s_addk{,_co}_i32",           i32, WRITES_SCC | READS_RESULT, with_overflow((i64)d + a, &scc));
SOP2("s_lshl1_add_u32",            u32, WRITES_SCC, with_carry(((u64)a << 1) + b, &scc));
SOP2("s_lshl2_add_u32",            u32, WRITES_SCC, with_carry(((u64)a << 2) + b, &scc));
SOP2("s_lshl3_add_u32",            u32, WRITES_SCC, with_carry(((u64)a << 3) + b, &scc));
SOP2("s_lshl4_add_u32",            u32, WRITES_SCC, with_carry(((u64)a << 4) + b, &scc));
SOP2("s_add_nc_u64",  u64, 0, a + b);
SOP2("s_sub_nc_u64",  u64, 0, a - b);
SOP2("s_mul_i32",     u32, 0, a * b);
SOP2("s_mul_u64",     u64, 0, a * b);
SOP2("s_mulk_i32",    i32, READS_RESULT, (i64)d * a);
SOP2("s_mul_hi_u32",  u32, 0, (u64)a * b >> 32);
SOP2("s_mul_hi_i32",  i32, 0, (i64)a * b >> 32);
SOP2("s_abs_i32",     u32, TESTS_RESULT, magnitude(a));
SOP2("s_absdiff_i32", u32, TESTS_RESULT, magnitude(a - b));
SOP2("s_min_i32",     i32, WRITES_SCC, (scc = a < b) ? a : b);
SOP2("s_min_u32",     u32, WRITES_SCC, (scc = a < b) ? a : b);
SOP2("s_max_i32",     i32, WRITES_SCC, (scc = a > b || (a == b && first_wins_tie(insn))) ? a : b);
SOP2("s_max_u32",     u32, WRITES_SCC, (scc = a > b || (a == b && first_wins_tie(insn))) ? a : b);

#define BITWISE(stem, expression)                                                                                      \
  SOP2("s_" stem "_b32", u32, TESTS_RESULT, expression);                                                               \
  SOP2("s_" stem "_b64", u64, TESTS_RESULT, expression)
BITWISE("not",              ~a);
BITWISE("and",              a & b);
BITWISE("or",               a | b);
BITWISE("xor",              a ^ b);
BITWISE("nand",             ~(a & b));
BITWISE("nor",              ~(a | b));
BITWISE("xnor",             ~(a ^ b));
BITWISE("{andn2,and_not1}", a & ~b);
BITWISE("{orn2,or_not1}",   a | ~b);
BITWISE("wqm",              regrouped(a, 4, 4));
BITWISE("quadmask",         regrouped(a, 4, 1));

SCALAR("s_lshl_b32", u32, u32, u32, TESTS_RESULT, a << (b & 31));
SCALAR("s_lshl_b64", u64, u64, u32, TESTS_RESULT, a << (b & 63));
SCALAR("s_lshr_b32", u32, u32, u32, TESTS_RESULT, a >> (b & 31));
SCALAR("s_lshr_b64", u64, u64, u32, TESTS_RESULT, a >> (b & 63));
SCALAR("s_ashr_i32", i32, i32, u32, TESTS_RESULT, a >> (b & 31));
SCALAR("s_ashr_i64", i64, i64, u32, TESTS_RESULT, a >> (b & 63));
SCALAR("s_bfe_u32",  u32, u32, u32, TESTS_RESULT, bit_field(a, b & 31, field_width(b)));
SCALAR("s_bfe_u64",  u64, u64, u32, TESTS_RESULT, bit_field(a, b & 63, field_width(b)));
SCALAR("s_bfe_i32",  i32, i32, u32, TESTS_RESULT, signed_field(a >> (b & 31), field_width(b)));
SCALAR("s_bfe_i64",  i64, i64, u32, TESTS_RESULT, signed_field(a >> (b & 63), field_width(b)));
SCALAR("s_bfm_b32",  u32, u32, u32, 0, low_bits(a & 31) << (b & 31));
SCALAR("s_bfm_b64",  u64, u32, u32, 0, low_bits(a & 63) << (b & 63));

SOP1("s_brev_b32",                    u32, u32, 0, reversed(a) >> 32);
SOP1("s_brev_b64",                    u64, u64, 0, reversed(a));
SOP1("s_bcnt0_i32_b32",               u32, u32, TESTS_RESULT, __builtin_popcount(~a));
SOP1("s_bcnt0_i32_b64",               u32, u64, TESTS_RESULT, __builtin_popcountll(~a));
SOP1("s_bcnt1_i32_b32",               u32, u32, TESTS_RESULT, __builtin_popcount(a));
SOP1("s_bcnt1_i32_b64",               u32, u64, TESTS_RESULT, __builtin_popcountll(a));
SOP1("s_ff0_i32_b32",                 i32, u32, 0, first_one(~a));
SOP1("s_ff0_i32_b64",                 i32, u64, 0, first_one(~a));
SOP1("s_{ff1,ctz}_i32_b32",           i32, u32, 0, first_one(a));
SOP1("s_{ff1,ctz}_i32_b64",           i32, u64, 0, first_one(a));
SOP1("s_flbit_i32_b32 s_clz_i32_u32", i32, u32, 0, leading_zeros(a, 32));
SOP1("s_flbit_i32_b64 s_clz_i32_u64", i32, u64, 0, leading_zeros(a, 64));
SOP1("s_{flbit,cls}_i32",             i32, i32, 0, leading_zeros((u32)(a ^ a >> 31), 32));
SOP1("s_{flbit,cls}_i32_i64",         i32, i64, 0, leading_zeros((u64)(a ^ a >> 63), 64));
SOP1("s_sext_i32_i8",                 u32, u32, 0, signed_field(a, 8));
SOP1("s_sext_i32_i16",                u32, u32, 0, signed_field(a, 16));
SOP1("s_bitset0_b32",                 u32, u32, READS_RESULT, d & ~(1U << (a & 31)));
SOP1("s_bitset0_b64",                 u64, u32, READS_RESULT, d & ~(1ULL << (a & 63)));
SOP1("s_bitset1_b32",                 u32, u32, READS_RESULT, d | 1U << (a & 31));
SOP1("s_bitset1_b64",                 u64, u32, READS_RESULT, d | 1ULL << (a & 63));
SOP1("s_bitreplicate_b64_b32",        u64, u32, 0, regrouped(a, 1, 2));

SOP2("s_pack_ll_b32_b16", u32, 0, (a & 0xffff) | b << 16);
SOP2("s_pack_lh_b32_b16", u32, 0, (a & 0xffff) | (b & 0xffff0000));
SOP2("s_pack_hl_b32_b16", u32, 0, a >> 16 | b << 16);
SOP2("s_pack_hh_b32_b16", u32, 0, a >> 16 | (b & 0xffff0000));

#define COMPARE(relation, expression)                                                                                  \
  SOPC("s_cmp{,k}_" relation "_i32", i32, expression);                                                                 \
  SOPC("s_cmp{,k}_" relation "_u32", u32, expression)
COMPARE("eq", a == b);
COMPARE("lg", a != b);
COMPARE("gt", a > b);
COMPARE("ge", a >= b);
COMPARE("lt", a < b);
COMPARE("le", a <= b);
SOPC("s_cmp_eq_u64", u64, a == b);
SOPC("s_cmp_lg_u64", u64, a != b);
SCALAR("s_bitcmp0_b32", u32, u32, u32, NO_RESULT, ~a >> (b & 31) & 1);
SCALAR("s_bitcmp1_b32", u32, u32, u32, NO_RESULT, a >> (b & 31) & 1);
SCALAR("s_bitcmp0_b64", u32, u64, u32, NO_RESULT, ~a >> (b & 63) & 1);
SCALAR("s_bitcmp1_b64", u32, u64, u32, NO_RESULT, a >> (b & 63) & 1);
// clang-format on

static bool prepare_exec_change(struct insn *insn, UNUSED struct syntax *syntax) {
  mark_operands(insn, 1);
  constant_as(&insn->operand[1], strstr(insn->mnemonic, "_b64") ? CONSTANT_U64 : CONSTANT_B32);
  insn->implicit_reads |= IMPLICIT_EXEC;
  insn->implicit_writes |= IMPLICIT_EXEC | IMPLICIT_SCC;
  return true;
}

// `expression` gives EXEC from the source `a` and the old `exec`; the destination gets `kept`, one of the two masks.
#define EXEC_CHANGE_NAMED(handler, spellings, T, expression, kept)                                                     \
  static insn_fn handler SHOWN_AS(handler, spellings);                                                                 \
  static enum step handler(struct wave *wave, const struct insn *insn) {                                               \
    T a = SCALAR_SOURCE(T, 1), exec;                                                                                   \
    memcpy(&exec, &wave->sgpr[SGPR_EXEC], sizeof exec);                                                                \
    T changed = (expression);                                                                                          \
    memcpy(&wave->sgpr[SGPR_EXEC], &changed, sizeof changed);                                                          \
    memcpy(&wave->sgpr[insn->operand[0].reg], &(kept), sizeof(kept));                                                  \
    wave->sgpr[SGPR_SCC] = changed != 0;                                                                               \
    return STEP_NEXT;                                                                                                  \
  }                                                                                                                    \
  static gang_fn OP_JOIN(handler, _gang) SHOWN_AS(OP_JOIN(handler, _gang), spellings);                                 \
  FOR_GANGS(OP_JOIN(handler, _gang), handler)                                                                          \
  OP(.names = (spellings), .run = (handler), .run_gang = OP_JOIN(handler, _gang), .prepare = prepare_exec_change)
#define EXEC_CHANGE(stem, expression, kept)                                                                            \
  EXEC_CHANGE_NAMED(OP_JOIN(exec_, __COUNTER__), "s_" stem "_b32", u32, expression, kept);                             \
  EXEC_CHANGE_NAMED(OP_JOIN(exec_, __COUNTER__), "s_" stem "_b64", u64, expression, kept)

// clang-format off
EXEC_CHANGE("and_saveexec",              a & exec,    exec);
EXEC_CHANGE("or_saveexec",               a | exec,    exec);
EXEC_CHANGE("xor_saveexec",              a ^ exec,    exec);
EXEC_CHANGE("nand_saveexec",             ~(a & exec), exec);
EXEC_CHANGE("nor_saveexec",              ~(a | exec), exec);
EXEC_CHANGE("xnor_saveexec",             ~(a ^ exec), exec);
EXEC_CHANGE("{andn1,and_not0}_saveexec", ~a & exec,   exec);
EXEC_CHANGE("{andn2,and_not1}_saveexec", a & ~exec,   exec);
EXEC_CHANGE("{orn1,or_not0}_saveexec",   ~a | exec,   exec);
EXEC_CHANGE("{orn2,or_not1}_saveexec",   a | ~exec,   exec);
EXEC_CHANGE("{andn1,and_not0}_wrexec",   ~a & exec,   changed);
EXEC_CHANGE("{andn2,and_not1}_wrexec",   a & ~exec,   changed);
// clang-format on

// The bits of M0 that are added to each register's number.
struct relative_move {
  u32 source_mask, result_mask;
  u8 result_shift, dwords;
};

static enum step run_relative_move(struct wave *wave, const struct insn *insn) {
  const struct relative_move *move = insn->op->data;
  const struct isa_config *config = insn->detail;
  u32 m0 = wave->sgpr[SGPR_M0], limit = config->allocated_sgprs < SGPR_VCC ? config->allocated_sgprs : SGPR_TTMP;
  u64 from = (u64)insn->operand[1].reg + (m0 & move->source_mask);
  u64 to = (u64)insn->operand[0].reg + (m0 >> move->result_shift & move->result_mask);
  if (move->source_mask) wave_indexed(wave, insn, insn->operand[1], from);
  if (move->result_mask) wave_indexed(wave, insn, insn->operand[0], to);
  if (move->source_mask && from + move->dwords > limit) from = 0; // out of range reads s0
  if (move->result_mask && to + move->dwords > limit) return STEP_NEXT;
  u64 value = sgpr_pair(wave, (u32)from) | insn->operand[1].value;
  memcpy(&wave->sgpr[to], &value, move->dwords * sizeof(u32));
  return STEP_NEXT;
}

static bool prepare_relative_move(struct insn *insn, struct syntax *syntax) {
  const struct relative_move *move = insn->op->data;
  mark_operands(insn, 1);
  constant_as(&insn->operand[1], move->dwords == 2 ? CONSTANT_U64 : CONSTANT_B32);
  insn->implicit_reads |= IMPLICIT_M0;
  insn->detail = syntax->config;
  return true;
}

#define RELATIVE_MOVE(spellings, ...)                                                                                  \
  OP(.names = (spellings), .run = run_relative_move, .prepare = prepare_relative_move, .flags = INSN_RELATIVE,         \
     .data = &(const struct relative_move){__VA_ARGS__})
RELATIVE_MOVE("s_movrels_b32", .dwords = 1, .source_mask = ~0U);
RELATIVE_MOVE("s_movrels_b64", .dwords = 2, .source_mask = ~0U);
RELATIVE_MOVE("s_movreld_b32", .dwords = 1, .result_mask = ~0U);
RELATIVE_MOVE("s_movreld_b64", .dwords = 2, .result_mask = ~0U);
RELATIVE_MOVE("s_movrelsd_2_b32", .dwords = 1, .source_mask = 0x3ff, .result_mask = 0x3ff, .result_shift = 16);
