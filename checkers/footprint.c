// Works out the traits and the registers by which the wait and hazard rules know an instruction.
#include "checkers/footprint.h"

#include "checkers/registers.h"
#include "isa/inspect.h"
#include "isa/program.h"

static const u32 unit_traits[] = {
    [UNIT_SALU] = IS_SALU, [UNIT_CONTROL] = IS_SALU, [UNIT_VALU] = IS_VALU, [UNIT_SMEM] = IS_SMEM,
    [UNIT_LDS] = IS_LDS,   [UNIT_VMEM] = IS_VMEM,    [UNIT_FLAT] = IS_VMEM,
};

// clang-format off
static const struct {
  u64 classes;
  u32 traits;
} class_traits[] = {
  {CLASS_DOT, IS_DOT},           {CLASS_CMPX, IS_CMPX},            {CLASS_PERMLANE, IS_PERMLANE},
  {CLASS_FMA_F64, IS_FMA_F64},   {CLASS_DIV_FMAS, IS_DIV_FMAS},    {CLASS_TAKES_CARRY, IS_CARRY},
  {CLASS_SCALAR_NOP, IS_NOP},    {CLASS_SETREG, IS_SETREG},        {CLASS_GETREG, IS_GETREG},
  {CLASS_ALU_WAIT, IS_ALU_WAIT}, {CLASS_SET_VGPR_MSB, IS_SET_MSB}, {CLASS_SET_VSKIP, IS_SET_VSKIP},
  {CLASS_MESSAGE, IS_MESSAGE},   {CLASS_BUFFER, IS_BUFFER},        {CLASS_DEALLOCATION, IS_DEALLOCATION},
  {CLASS_XDL, IS_XDL},           {CLASS_DGEMM, IS_DGEMM},          {CLASS_SHIFTED_RESULT, IS_SHIFTED},
  {CLASS_READ_LANE | CLASS_READ_FIRST_LANE | CLASS_WRITE_LANE, IS_ONE_LANE},
  {CLASS_SCALAR_RELATIVE_MOVE | CLASS_MESSAGE | CLASS_BY_LANE_NUMBER, IS_EARLY_M0},
};
// clang-format on

static u32 traits_of(const struct insn *insn) {
  u32 traits = unit_traits[insn->unit];
  for (size_t i = 0; i < COUNT_OF(class_traits); i++)
    if (insn_is(insn, class_traits[i].classes)) traits |= class_traits[i].traits;
  if (insn->flags & INSN_TRANSCENDENTAL) traits |= IS_TRANS;
  if (insn->flags & INSN_DPP) traits |= IS_DPP;
  if (insn->flags & INSN_MATRIX) traits |= IS_MATRIX;
  if (insn->memory.is_copy) traits |= traits & IS_BUFFER ? IS_BUFFER_COPY : IS_EARLY_M0;
  return traits;
}

struct use_list {
  const struct isa_config *config;
  struct footprint *footprint;
  u32 count;
  struct use uses[2 * (MAX_OPERANDS + 8)];
};

static struct use *add_use(struct use_list *builder, u32 reg, u32 count, u32 roles) {
  builder->footprint->roles |= (u16)roles;
  struct use *use = &builder->uses[builder->count++];
  *use = (struct use){(u16)(2 * reg), (u16)(2 * (reg + count)), (u16)roles};
  return use;
}

static u32 vector_roles(const struct insn *insn, u32 traits, u32 at) {
  const struct operand *operand = &insn->operand[at];
  u32 roles = operand->written ? WRITES_VGPR : 0;
  if (!operand->read) return roles;
  if (!(traits & IS_VALU))
    return roles | READS_VGPR | (traits & IS_VMEM && insn->memory.writes && operand->count > 2 ? READS_WIDE_DATA : 0);
  bool uses_old_value = traits & IS_MATRIX || insn_is(insn, CLASS_DOT | CLASS_ACCUMULATES | CLASS_SWAPS_REGISTERS);
  if (operand->written && !uses_old_value) return roles | KEEPS_VGPR;
  if (!(traits & (IS_MATRIX | IS_DOT)) || at > 3) return roles | READS_VGPR;
  bool is_sparse = traits & IS_MATRIX && insn->operand[0].read;
  return roles | READS_VGPR | (at == 0 || (at == 3 && !is_sparse) ? READS_SUM : READS_FACTOR);
}

static void add_vector(struct use_list *builder, const struct insn *insn, u32 at) {
  const struct operand *operand = &insn->operand[at];
  u32 roles = vector_roles(insn, builder->footprint->traits, at);
  struct use *use = add_use(builder, FIRST_VGPR + operand->reg, operand->count, roles);
  // With ECC the halves of a register are read and written together.
  if (operand->count != 1 || builder->config->target->has_ecc) return;
  use->first += operand->high_half;
  use->end -= operand->low_half;
}

static void add_scalar(struct use_list *builder, const struct insn *insn, u32 at) {
  const struct operand *operand = &insn->operand[at];
  u32 traits = builder->footprint->traits;
  bool is_last = at + 1 == insn->operand_count;
  if (operand->reg < SGPR_REAL) {
    bool has_mask = traits & IS_CARRY ||
                    (traits & IS_VALU && insn_is(insn, CLASS_SELECT) && !(insn->implicit_reads & IMPLICIT_VCC));
    u32 reads = has_mask && is_last ? READS_MASK : READS_SGPR | (traits & IS_ONE_LANE && at == 2 ? READS_LANE : 0);
    add_use(builder, operand->reg, operand->count, (operand->read ? reads : 0) | (operand->written ? WRITES_SGPR : 0));
    if (traits & IS_BUFFER && operand->count == 1) builder->footprint->traits |= IS_OFFSET_BY_SGPR;
  } else if (operand->reg == SGPR_VCCZ || operand->reg == SGPR_EXECZ) {
    add_use(builder, operand->reg == SGPR_VCCZ ? SGPR_VCC : SGPR_EXEC, builder->config->lanes / 32, READS_ZERO);
  } else if (operand->reg / 2 == SGPR_FLAT_SCRATCH_BASE / 2) {
    // The hardware takes it for s[102:103] when it forwards results.
    add_use(builder, SGPR_FLAT_SCRATCH + operand->reg % 2, operand->count, READS_SCRATCH_BASE);
  }
}

static void add_implicit(struct use_list *builder, const struct insn *insn, u32 which, u32 roles) {
  u32 mask_registers = builder->config->lanes / 32;
  bool is_vector_read = insn->unit == UNIT_VALU && roles == READS_SGPR;
  if (which & IMPLICIT_SCC) add_use(builder, SGPR_SCC, 1, roles);
  if (which & IMPLICIT_M0) add_use(builder, SGPR_M0, 1, roles == READS_SGPR ? READS_M0 : roles);
  if (which & IMPLICIT_VCC) add_use(builder, SGPR_VCC, mask_registers, is_vector_read ? READS_MASK : roles);
  if (which & IMPLICIT_EXEC && !is_vector_read) add_use(builder, SGPR_EXEC, mask_registers, roles);
}

static void add_uses(struct use_list *builder, const struct insn *insn) {
  for (u32 at = 0; at < insn->operand_count; at++) {
    if (insn->operand[at].kind == OPERAND_VECTOR) add_vector(builder, insn, at);
    if (insn->operand[at].kind == OPERAND_SCALAR) add_scalar(builder, insn, at);
  }
  add_implicit(builder, insn, insn->implicit_reads, READS_SGPR);
  add_implicit(builder, insn, insn->implicit_writes, WRITES_SGPR);
}

void footprint_of(const struct insn *insn, struct arena *arena, struct footprint *footprint) {
  const struct isa_config *config = &insn->program->config;
  u32 traits = traits_of(insn);
  *footprint = (struct footprint){.insn = insn, .traits = traits, .passes = insn->passes};
  // Decoding has put other registers in the place of those that do not exist, and one finding is enough.
  if (insn->overflow.count && !is_allocated(config, &insn->overflow)) return;

  struct use_list builder = {.config = config, .footprint = footprint};
  EACH_HALF (half, insn) add_uses(&builder, half);
  if (traits & (IS_VALU | IS_VMEM | IS_LDS)) add_use(&builder, SGPR_EXEC, config->lanes / 32, OBEYS_EXEC);
  if (traits & (IS_SET_MSB | IS_SET_VSKIP)) add_use(&builder, FIRST_HWREG + HWREG_MODE, 1, WRITES_HWREG);
  if (traits & (IS_SETREG | IS_GETREG))
    add_use(&builder, FIRST_HWREG + hwreg_of(insn).id, 1, traits & IS_SETREG ? WRITES_HWREG : READS_HWREG);
  footprint->uses = arena_copy(arena, builder.uses, builder.count * sizeof(struct use));
  footprint->uses_end = footprint->uses + builder.count;
}

struct use shared_use(const struct footprint *a, u32 a_roles, const struct footprint *b, u32 b_roles) {
  if (!(a->roles & a_roles) || !(b->roles & b_roles)) return (struct use){0};
  EACH_USE (first, a, a_roles)
    EACH_USE (second, b, b_roles)
      if (uses_overlap(first, second))
        return (struct use){MAX(first->first, second->first), MIN(first->end, second->end), second->roles};
  return (struct use){0};
}

// A VGPR past accum_offset has the number of an AGPR.
static bool names_as_agpr(const struct insn *insn, u32 reg) {
  EACH_OPERAND (operand, insn)
    if (operand->agpr && reg - operand->reg < operand->count) return true;
  return false;
}

const char *use_name(struct arena *arena, const struct insn *insn, struct use use) {
  const struct isa_config *config = &insn->program->config;
  u32 reg = use.first / 2, count = (use.end + 1U) / 2 - reg;
  if (reg >= FIRST_VGPR) {
    bool agpr = names_as_agpr(insn, reg - FIRST_VGPR);
    struct operand operand = {OPERAND_VECTOR, (u8)count, (u16)(reg - FIRST_VGPR - (agpr ? config->agpr_base : 0)),
                              .agpr = agpr};
    return arena_format(arena, "%s%s", register_name(arena, &operand), use.first % 2 ? ".h" : use.end % 2 ? ".l" : "");
  }
  if (reg >= FIRST_HWREG) return "the hardware register";
  if (reg == SGPR_SCC) return "SCC";
  if (reg >= SGPR_EXEC) return "EXEC";
  if (reg == SGPR_M0) return "M0";
  if (reg >= SGPR_TTMP) return arena_format(arena, "ttmp%u", reg - SGPR_TTMP);
  if (reg >= SGPR_VCC) return "VCC";
  return register_name(arena, &(struct operand){OPERAND_SCALAR, (u8)count, (u16)reg, .agpr = false});
}
