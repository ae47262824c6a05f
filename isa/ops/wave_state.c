// Instructions that read or set a wave's hardware registers: MODE, register indexing, its place, and the clocks.
#include "isa/constant.h"
#include "isa/inspect.h"
#include "isa/op.h"
#include "isa/wave.h"

enum {
  MODE_VGPR_MSB = 12,     // eight bits, on GFX12.5
  MODE_INDEX_ENABLE = 27, // on GFX9, followed by VSKIP and the branch stack's pointer
};

// What s_getreg and s_setreg name.
struct hwreg_field {
  u32 (*read)(const struct wave *wave, const struct hwreg_field *field);
  const struct target *target;
  u32 id, first, mask;        // the mask is in place
  u32 fixed_mask, fixed_bits; // the bits of MODE that are settled while decoding
};

static u32 read_mode(const struct wave *wave, const struct hwreg_field *field) {
  return (wave->mode & ~field->fixed_mask) | field->fixed_bits;
}

// Workgroups are dealt to the units in turn, and their waves to the SIMDs.
static u32 unit_of(const struct wave *wave, const struct hwreg_field *field) {
  return (u32)(wave->identity.group_number % field->target->units);
}
static u32 simd_of(const struct wave *wave) { return wave->identity.wave_in_group % 4; }
static u32 slot_of(const struct wave *wave) { return wave->identity.wave_in_group / 4; }

enum { DIES = 8, ENGINES = 4, ENGINE_UNITS = 8 };

static u32 read_die(const struct wave *wave, const struct hwreg_field *field) { return unit_of(wave, field) % DIES; }

static u32 read_hw_id(const struct wave *wave, const struct hwreg_field *field) {
  u32 unit = unit_of(wave, field) / DIES;
  return slot_of(wave) | simd_of(wave) << 4 | unit / ENGINES << 8 | unit % ENGINES << 13;
}

static u32 read_hw_id1(const struct wave *wave, const struct hwreg_field *field) {
  u32 unit = unit_of(wave, field);
  return slot_of(wave) | simd_of(wave) << 8 | unit % ENGINE_UNITS << 10 | unit / ENGINE_UNITS << 18;
}

static u32 read_apertures(UNUSED const struct wave *wave, UNUSED const struct hwreg_field *field) {
  return SHARED_APERTURE | PRIVATE_APERTURE >> 16;
}

static u32 read_cluster(const struct wave *wave, UNUSED const struct hwreg_field *field) {
  return wave->identity.cluster_groups ? 1 << 6 | wave->identity.group_in_cluster << 21 : 0;
}

static u32 read_short_clock(const struct wave *wave, UNUSED const struct hwreg_field *field) {
  return (u32)bit_field(wave->clock, 0, 20);
}
static u32 read_clock_low(const struct wave *wave, UNUSED const struct hwreg_field *field) { return (u32)wave->clock; }
static u32 read_clock_high(const struct wave *wave, UNUSED const struct hwreg_field *field) {
  return (u32)(wave->clock >> 32);
}

// One without `read` may be written, and holds nothing that we model.
static const struct hwreg {
  u32 id;
  enum generation since, until;
  u32 flags;
  u32 (*read)(const struct wave *wave, const struct hwreg_field *field);
} hwregs[] = {
    {HWREG_MODE, GFX9, GFX12_5, 0, read_mode},
    {3, GFX9, GFX11, 0, NULL}, // TRAPSTS: the exception flags
    {4, GFX9, GFX9, 0, read_hw_id},
    {15, GFX9, GFX11, 0, read_apertures},
    {18, GFX12, GFX12_5, 0, NULL}, // EXCP_FLAG_USER
    {20, GFX9, GFX9, 0, read_die},
    {20, GFX10, GFX10, 0, NULL}, // FLAT_SCR_LO and FLAT_SCR_HI: a wave here has no scratch memory but its own
    {21, GFX10, GFX10, 0, NULL},
    {23, GFX10, GFX12_5, 0, read_hw_id1},
    {26, GFX12, GFX12_5, 0, NULL}, // SCHED_MODE
    {28, GFX12_5, GFX12_5, 0, read_cluster},
    {29, GFX10, GFX11, INSN_CLOCK, read_short_clock},
    {29, GFX12, GFX12_5, INSN_CLOCK, read_clock_low},
    {30, GFX12, GFX12_5, INSN_CLOCK, read_clock_high},
};

// MODE keeps the destination's two bits first, and s_set_vgpr_msb last (CDNA5 3.4.3).
static u32 msb_as_in_mode(u8 msb) { return (u32)(u8)(msb << 2 | msb >> 6) << MODE_VGPR_MSB; }
static u8 msb_from_mode(u32 mode) {
  u8 bits = (u8)(mode >> MODE_VGPR_MSB);
  return (u8)(bits >> 2 | bits << 6);
}

static struct hwreg_field *take_hwreg(struct insn *insn, struct syntax *syntax) {
  const struct target *target = syntax->config->target;
  struct hwreg_bits named = hwreg_of(insn);
  take_all_modifiers(syntax);
  for (const struct hwreg *hwreg = hwregs; hwreg < hwregs + COUNT_OF(hwregs); hwreg++) {
    if (hwreg->id != named.id || target->generation < hwreg->since || target->generation > hwreg->until) continue;
    struct hwreg_field *field = ARENA_NEW(syntax->arena, struct hwreg_field);
    *field = (struct hwreg_field){.read = hwreg->read, .target = target, .id = named.id, .first = named.first};
    field->mask = (u32)(low_bits(named.bits) << named.first);
    if (target->generation == GFX9) {
      field->fixed_mask = ~0U << MODE_INDEX_ENABLE;
      field->fixed_bits = (u32)(syntax->mode.index_mode != 0) << MODE_INDEX_ENABLE;
      field->fixed_bits |= (u32)(syntax->mode.vskip == VSKIP_ON) << (MODE_INDEX_ENABLE + 1);
    } else if (target->generation == GFX12_5) {
      field->fixed_mask = msb_as_in_mode(0xff);
      field->fixed_bits = msb_as_in_mode(syntax->mode.vgpr_msb);
    }
    insn->flags |= hwreg->flags;
    insn->detail = field;
    return field;
  }
  return NULL;
}

static enum step run_getreg(struct wave *wave, const struct insn *insn) {
  const struct hwreg_field *field = insn->detail;
  wave->sgpr[insn->operand[0].reg] = (field->read(wave, field) & field->mask) >> field->first;
  return STEP_NEXT;
}

static bool prepare_getreg(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 1);
  const struct hwreg_field *field = take_hwreg(insn, syntax);
  return (field && field->read) || unsupported(insn, "this hardware register is not modelled");
}

static enum step run_set_mode(struct wave *wave, const struct insn *insn) {
  const struct hwreg_field *field = insn->detail;
  u32 bits = scalar32(wave, &insn->operand[insn->operand_count - 1]) << field->first;
  if ((bits ^ field->fixed_bits) & field->fixed_mask & field->mask) {
    wave->problem = "it changes how MODE selects vector registers or skips instructions";
    return STEP_UNSUPPORTED;
  }
  wave->mode = (wave->mode & ~field->mask) | (bits & field->mask);
  return STEP_NEXT;
}

static bool prepare_setreg(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 0);
  struct hwreg_field *field = take_hwreg(insn, syntax);
  if (!field || (field->read && field->id != HWREG_MODE))
    return unsupported(insn, "a write to this hardware register is not modelled");
  if (!field->read) insn->run = NULL;
  if (insn->size == 4) return true;
  insn->operand[insn->operand_count - 1] =
      (struct operand){.kind = OPERAND_CONSTANT, .reg = SGPR_ZERO, .is_literal = true, .value = syntax->words[1]};
  if (field->id == HWREG_MODE && field->target->generation == GFX12_5) {
    u32 mode = (field->fixed_bits & ~field->mask) | (syntax->words[1] << field->first & field->mask);
    field->fixed_bits = mode & field->fixed_mask;
    syntax->mode.vgpr_msb = msb_from_mode(mode);
  }
  return true;
}

static bool prepare_float_mode(struct insn *insn, struct syntax *syntax) {
  struct hwreg_field *field = ARENA_NEW(syntax->arena, struct hwreg_field);
  field->first = *(const u32 *)insn->op->data;
  field->mask = 0xfU << field->first;
  insn->detail = field;
  insn->unit = UNIT_CONTROL;
  mark_operands(insn, 0);
  return true;
}

OP(.names = "s_getreg_b32", .run = run_getreg, .prepare = prepare_getreg);
OP(.names = "s_setreg{,_imm32}_b32", .run = run_set_mode, .prepare = prepare_setreg);
OP(.names = "s_round_mode", .run = run_set_mode, .prepare = prepare_float_mode, .data = &(const u32){MODE_ROUND_F32});
OP(.names = "s_denorm_mode", .run = run_set_mode, .prepare = prepare_float_mode, .data = &(const u32){MODE_DENORM_F32});

// The high byte of the immediate repeats the previous setting, for debuggers. CDNA5 3.3.2.3 has the low one.
static bool prepare_vgpr_msb(struct insn *insn, struct syntax *syntax) {
  syntax->mode.vgpr_msb = (u8)insn->word;
  insn->unit = UNIT_CONTROL;
  mark_operands(insn, 0);
  return true;
}

OP(.names = "s_set_vgpr_msb", .prepare = prepare_vgpr_msb);

// M0 holds the index in its low byte, and in bits 12 to 15 the fields that it applies to (CDNA3 6.6.1).
struct index_row {
  bool sets_index, sets_fields;
};

static u32 indexed_fields(const struct insn *insn) {
  const struct index_row *row = insn->op->data;
  return (u32)bit_field(insn->word, row->sets_index ? 8 : 0, 4);
}

static enum step run_set_index(struct wave *wave, const struct insn *insn) {
  const struct index_row *row = insn->op->data;
  u32 *m0 = &wave->sgpr[SGPR_M0];
  if (row->sets_index) *m0 = (*m0 & ~0xffU) | (u8)scalar32(wave, &insn->operand[0]);
  if (row->sets_fields) *m0 = (*m0 & ~0xf000U) | indexed_fields(insn) << 12;
  return STEP_NEXT;
}

static bool prepare_set_index(struct insn *insn, struct syntax *syntax) {
  const struct index_row *row = insn->op->data;
  mark_operands(insn, 0);
  take_all_modifiers(syntax);
  insn->implicit_reads |= IMPLICIT_M0;
  insn->implicit_writes |= IMPLICIT_M0;
  if (row->sets_fields && (row->sets_index || syntax->mode.index_mode)) syntax->mode.index_mode = indexed_fields(insn);
  return true;
}

static bool prepare_index_off(struct insn *insn, struct syntax *syntax) {
  syntax->mode.index_mode = 0;
  insn->unit = UNIT_CONTROL;
  return true;
}

#define SET_INDEX(spellings, ...)                                                                                      \
  OP(.names = (spellings), .run = run_set_index, .prepare = prepare_set_index,                                         \
     .data = &(const struct index_row){__VA_ARGS__})
SET_INDEX("s_set_gpr_idx_on", .sets_index = true, .sets_fields = true);
SET_INDEX("s_set_gpr_idx_idx", .sets_index = true);
SET_INDEX("s_set_gpr_idx_mode", .sets_fields = true);
OP(.names = "s_set_gpr_idx_off", .prepare = prepare_index_off);

static enum step run_set_vskip(struct wave *wave, const struct insn *insn) {
  u32 bit = scalar32(wave, &insn->operand[1]) % 32;
  return scalar32(wave, &insn->operand[0]) >> bit & 1 ? STEP_TAKEN : STEP_NEXT;
}

static bool prepare_set_vskip(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 0);
  struct operand *bits = &insn->operand[0], *index = &insn->operand[1];
  if (bits->kind != OPERAND_CONSTANT || index->kind != OPERAND_CONSTANT) {
    syntax->mode.vskip = VSKIP_IF_TAKEN;
    insn->flow = FLOW_BRANCH;
    insn->target = insn->address + insn->size;
    return true;
  }
  constant_as(bits, CONSTANT_B32);
  constant_as(index, CONSTANT_B32);
  syntax->mode.vskip = bits->value >> index->value % 32 & 1 ? VSKIP_ON : VSKIP_OFF;
  insn->run = NULL;
  return true;
}

OP(.names = "s_setvskip", .run = run_set_vskip, .prepare = prepare_set_vskip);

static enum step run_clock(struct wave *wave, const struct insn *insn) {
  memcpy(&wave->sgpr[insn->operand[0].reg], &wave->clock, insn->operand[0].count == 2 ? sizeof(u64) : sizeof(u32));
  wave_issued(wave, insn);
  return STEP_NEXT;
}

static bool prepare_clock(struct insn *insn, UNUSED struct syntax *syntax) {
  mark_operands(insn, 1);
  return true;
}

static bool prepare_memory_clock(struct insn *insn, struct syntax *syntax) {
  insn->unit = UNIT_SMEM;
  insn->memory.queues = 1 << QUEUE_SCALAR;
  return prepare_clock(insn, syntax);
}

static bool prepare_message_clock(struct insn *insn, struct syntax *syntax) {
  enum { GET_REALTIME = 0x83 };
  take_all_modifiers(syntax);
  insn->memory.queues = 1 << QUEUE_SCALAR;
  prepare_clock(insn, syntax);
  return (u8)insn->word == GET_REALTIME || unsupported(insn, "only the message that asks for the time is modelled");
}

OP(.names = "s_get_shader_cycles_u64", .run = run_clock, .prepare = prepare_clock, .flags = INSN_CLOCK);
OP(.names = "s_mem{,real}time", .run = run_clock, .prepare = prepare_memory_clock, .flags = INSN_CLOCK);
OP(.names = "s_sendmsg_rtn_b{32,64}", .run = run_clock, .prepare = prepare_message_clock, .flags = INSN_CLOCK);
