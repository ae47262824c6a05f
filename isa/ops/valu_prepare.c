// Turns the operands and modifiers of a vector ALU instruction into its plan (see valu_plan.h).
#include "isa/constant.h"
#include "isa/inspect.h"
#include "isa/ops/valu_plan.h"

struct valu_planner {
  struct insn *insn;
  struct syntax *syntax;
  struct valu_plan *plan;
  const struct valu_row *row;
  enum generation generation;
  u32 sources;
  u8 source_at[MAX_SOURCES]; // operand numbers
  u32 op_sel;
  bool result_is_high;
};

// Some of the bits of a register.
struct slice {
  u8 shift, bits;
  bool extends_sign;
};

static bool named(const struct valu_planner *p, const char *part) { return strstr(p->insn->mnemonic, part); }
static bool is_packed(const struct valu_planner *p) { return starts_with(p->insn->mnemonic, "v_pk_"); }
static struct slice half_slice(bool high) { return (struct slice){high ? 16 : 0, 16, false}; }

static struct slice sdwa_slice(struct syntax *syntax, const char *name) {
  const struct modifier *select = take_modifier(syntax, name);
  if (!select || select->text[0] == 'D') return (struct slice){0, 32, false}; // DWORD
  u8 bits = select->text[0] == 'B' ? 8 : 16;                                  // BYTE_0 or WORD_0, and on
  return (struct slice){(u8)(bits * (select->text[strlen(select->text) - 1] - '0') & 31), bits, false};
}

static enum constant_type constant_type_of(enum valu_type type) {
  switch (type) {
  case U16:
  case I16:
  case F16: return CONSTANT_B16;
  case BF16: return CONSTANT_BF16;
  case U64: return CONSTANT_U64;
  case I64: return CONSTANT_I64;
  case F64: return CONSTANT_F64;
  default: return CONSTANT_B32;
  }
}

static void type_constant(const struct valu_planner *p, struct operand *operand, enum valu_type type,
                          bool reads_only_high) {
  bool is_inline = operand->kind == OPERAND_CONSTANT && !operand->is_literal;
  // Packed integers are given an f32. So is bf16, for op_sel to take its top (RDNA4 7.7.2); but LLVM 22 expects bf16 in
  // the low half.
  bool gets_f32 = (is_packed(p) && !is_float(type)) || (type == BF16 && reads_only_high);
  constant_as(operand, is_16_bit(type) && gets_f32 ? CONSTANT_B32 : constant_type_of(type));
  if (is_inline && named(p, "pk_fmac") && p->generation >= GFX11) operand->value = (operand->value & 0xffff) * 0x10001;
}

static struct source_plan plan_source(u32 number, enum valu_type type, struct slice slice, bool abs, bool neg) {
  if (is_16_bit(type) && slice.bits >= 16) slice = (struct slice){slice.shift, 16, type == I16};
  u32 sign = is_16_bit(type) ? 0x8000 : SIGN32;
  struct source_plan source = {.operand = (u8)number, .type = type, .keep = abs ? ~sign : ~0U, .flip = neg ? sign : 0};
  if (slice.shift || slice.extends_sign) {
    source.left = 32 - slice.bits - slice.shift;
    source.right = 32 - slice.bits;
  }
  if (!slice.extends_sign) source.keep &= (u32)low_bits(slice.bits);
  if (is_16_bit(type) && type != I16) source.keep &= 0xffff;
  source.modified = source.right || source.keep != ~0U || source.flip;
  return source;
}

static void mark_halves(struct operand *operand, bool low, bool high) {
  bool one_half = operand->kind == OPERAND_VECTOR && low != high;
  operand->low_half = one_half && low;
  operand->high_half = one_half && high;
}

// Source `i` of the text is source `slot` of the row.
static void plan_single_source(struct valu_planner *p, u32 i, u32 part, u32 slot) {
  static const char *const sdwa_names[] = {"src0_sel", "src1_sel", "src2_sel"};
  struct operand *operand = &p->insn->operand[p->source_at[i]];
  enum valu_type type = p->row->source[slot];
  bool is_result = !p->source_at[i] && operand->written;
  bool high = is_result ? p->result_is_high : operand->high_half || p->op_sel >> i & 1;
  if (type == MIXED) type = !(take_bits(p->syntax, "op_sel_hi", 0) >> i & 1) ? F32 : named(p, "bf16") ? BF16 : F16;
  struct slice slice = is_16_bit(type) ? half_slice(high) : sdwa_slice(p->syntax, sdwa_names[i]);
  if (p->syntax->encoding == ENCODING_SDWA && !is_result) slice = sdwa_slice(p->syntax, sdwa_names[i]);
  slice.extends_sign = operand->sext && slice.bits < 32;
  type_constant(p, operand, type, high);
  struct source_plan *source = &p->plan->source[part][slot];
  *source = plan_source(p->source_at[i], type, slice, operand->abs, operand->neg);
  if (p->row->traits & TWO_WORDS) source->word = high;
  u32 end = slice.shift + (is_16_bit(type) ? MIN(slice.bits, 16) : slice.bits);
  if (!is_result) mark_halves(operand, slice.shift < 16, end > 16);
}

static void plan_packed_source(struct valu_planner *p, u32 i) {
  struct operand *operand = &p->insn->operand[p->source_at[i]];
  enum valu_type type = p->row->source[i];
  const struct modifier *listed = take_modifier(p->syntax, "op_sel_hi");
  bool high[2] = {p->op_sel >> i & 1, !listed || i >= listed->list_count || listed->list[i]};
  bool neg[2] = {take_bits(p->syntax, "neg_lo", 0) >> i & 1, take_bits(p->syntax, "neg_hi", 0) >> i & 1};
  bool two_words = p->row->traits & TWO_WORDS;
  // gfx1250 reads one word of a scalar and repeats it (CDNA5 7.7.1).
  bool has_second_word = operand->kind == OPERAND_VECTOR || p->generation < GFX12_5;
  type_constant(p, operand, type, high[0] && high[1]);
  for (u32 part = 0; part < 2; part++) {
    struct slice slice = two_words ? (struct slice){0, 32, false} : half_slice(high[part]);
    p->plan->source[part][i] = plan_source(p->source_at[i], type, slice, operand->abs, neg[part] != operand->neg);
    p->plan->source[part][i].word = two_words && has_second_word && high[part];
  }
  if (!two_words && !operand->written) mark_halves(operand, !high[0] || !high[1], high[0] || high[1]);
}

// GFX9 keeps the other half only in the instructions that it added to VOP3; the older ones clear the high half.
static bool keeps_other_half(const struct valu_planner *p) {
  if (p->generation >= GFX10 || p->result_is_high) return true;
  return p->syntax->encoding == ENCODING_ONLY && p->insn->word >> 31 && !named(p, "_legacy_");
}

static void plan_result(struct valu_planner *p) {
  struct valu_plan *plan = p->plan;
  struct slice slice = {0, 32, false};
  bool keeps = false;
  if (p->syntax->encoding == ENCODING_SDWA) {
    slice = sdwa_slice(p->syntax, "dst_sel");
    const struct modifier *unused = take_modifier(p->syntax, "dst_unused");
    keeps = unused && !strcmp(unused->text, "UNUSED_PRESERVE");
    plan->extends_sign = unused && !strcmp(unused->text, "UNUSED_SEXT");
  } else if (is_16_bit(p->row->result) && plan->parts == 1 && !plan->is_scalar) {
    slice = half_slice(p->result_is_high);
    keeps = keeps_other_half(p);
  }
  plan->result_bits = slice.bits;
  plan->result_shift = slice.shift;
  plan->kept = keeps ? ~((u32)low_bits(slice.bits) << slice.shift) : 0;
  if (p->row->result == MASK) return;
  struct operand *result = &p->insn->operand[0];
  mark_halves(result, ~plan->kept & 0xffff, ~plan->kept >> 16);
  result->read |= plan->kept != 0;
}

static u32 written_operands(const struct valu_planner *p) {
  if (p->row->result == MASK) return p->insn->operand_count > p->sources; // since GFX10 v_cmpx writes only EXEC
  return p->row->traits & WRITES_CARRY ? 2 : 1;
}

static void find_operands(struct valu_planner *p) {
  struct insn *insn = p->insn;
  u32 next = written_operands(p);
  mark_operands(insn, next);
  p->plan->writes_mask_operand = next;
  bool accumulates = named(p, "mac_") || named(p, "accum_") || (named(p, "_dot") && named(p, "c_"));
  for (u32 i = 0; i < p->sources; i++) p->source_at[i] = (u8)(accumulates && i == 2 ? 0 : next++);
  insn->operand[0].read |= accumulates;
  if (!(p->row->traits & READS_MASK)) return;
  p->plan->mask_in = (u8)next;
  if (next < insn->operand_count) return;
  // The slot past the last operand stands for the VCC that the text leaves out.
  insn->operand[next].reg = SGPR_VCC;
  insn->implicit_reads |= IMPLICIT_VCC;
}

static bool plan_lane_moves(struct valu_planner *p) {
  struct insn *insn = p->insn;
  if (p->syntax->encoding == ENCODING_SDWA) insn->flags |= INSN_SDWA;
  const struct dpp_plan *dpp = p->plan->dpp = plan_dpp(p->syntax);
  if (!dpp) return true;
  insn->flags |= INSN_DPP;
  if (p->row->result != MASK) insn->operand[0].read |= dpp->keeps_lanes;
  return insn->operand[p->source_at[0]].kind == OPERAND_VECTOR;
}

static bool needs_general_path(const struct valu_planner *p) {
  const struct valu_plan *plan = p->plan;
  bool narrowed = plan->result_bits < (is_16_bit(p->row->result) ? 16 : 32) || plan->extends_sign;
  return !p->row->plain || plan->clamp || plan->omod != 0 || plan->is_scalar || narrowed;
}

static gang_fn *gang_handler_of(const struct valu_plan *plan, u32 lanes) {
  if (plan->dpp || plan->group == general_group) return NULL;
  for (u32 part = 0; part < plan->parts && !expects_modifiers(plan->row); part++)
    for (u32 i = 0; i < MAX_SOURCES; i++)
      if (plan->source[part][i].modified) return NULL;
  return lanes == 32 ? plan->row->wave32 : plan->row->wave64;
}

bool prepare_valu(struct insn *insn, struct syntax *syntax) {
  const struct valu_row *row = insn->op->data;
  struct valu_plan *plan = ARENA_NEW(syntax->arena, struct valu_plan);
  struct valu_planner p = {insn, syntax, plan, row, .generation = syntax->config->target->generation};
  bool pairs_up = row->traits & PAIRS_UP;
  while (p.sources < MAX_SOURCES && row->source[p.sources] != NONE) p.sources++;
  if (pairs_up) p.sources = 2;
  p.op_sel = take_bits(syntax, "op_sel", 0);
  p.result_is_high = insn->operand[0].high_half || p.op_sel >> p.sources & 1 || named(&p, "mixhi");

  plan->row = row;
  plan->parts = pairs_up || is_packed(&p) ? 2 : 1;
  plan->is_gfx12 = p.generation >= GFX12;
  plan->is_scalar = row->result != MASK && insn->operand[0].kind != OPERAND_VECTOR;
  plan->writes_exec = named(&p, "v_cmpx_");
  plan->truth_table = (u8)take_number(syntax, "bitop3", 0);
  plan->clamp = take_flag(syntax, "clamp");
  plan->omod = take_flag(syntax, "div") ? 0.5F : (f32)take_number(syntax, "mul", 0);
  if (pairs_up && p.generation >= GFX11) plan->omod = 0; // a packed result ignores it (RDNA4 7.2.3.1)
  plan->flushes_f32 = row->traits & RDNA4_FLUSHES && p.generation == GFX12;
  if (plan->is_scalar) insn->flags |= INSN_ALL_LANES;
  if (plan->writes_exec) insn->implicit_writes |= IMPLICIT_EXEC;

  find_operands(&p);
  for (u32 i = 0; i < p.sources; i++) {
    if (pairs_up) plan_single_source(&p, i, i, 0);
    else if (plan->parts == 2) plan_packed_source(&p, i);
    else plan_single_source(&p, i, 0, i);
  }
  if (pairs_up && is_packed(&p)) take_flag(syntax, "op_sel_hi"); // v_pk_mov_b32 has no use for it
  plan_result(&p);
  if (!plan_lane_moves(&p)) return unsupported(insn, "DPP needs a vector register");
  plan->group = needs_general_path(&p) ? general_group : row->plain;
  insn->run = plan->dpp ? run_dpp : run_by_groups;
  insn->run_gang = gang_handler_of(plan, syntax->config->lanes);
  insn->detail = plan;
  return finish_valu(insn, syntax);
}
