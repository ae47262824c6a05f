// Turns LLVM's text into an instruction: finds its row, lets the row prepare it, and places its registers.
#include "isa/decode.h"

#include "isa/classes.h"
#include "isa/constant.h"
#include "isa/parse.h"
#include "isa/wave.h"

static const struct {
  const char *prefix;
  enum unit unit;
} units[] = {{"v_", UNIT_VALU}, {"s_", UNIT_SALU}, {"ds_", UNIT_LDS}, {"flat_", UNIT_FLAT}, {"", UNIT_VMEM}};

static enum step run_illegal(UNUSED struct wave *wave, UNUSED const struct insn *insn) { return STEP_ILLEGAL; }
static enum step run_unsupported(UNUSED struct wave *wave, UNUSED const struct insn *insn) { return STEP_UNSUPPORTED; }

// An instruction whose destination lies past the allocation does nothing, but its counters still see it.
static enum step run_cancelled(struct wave *wave, const struct insn *insn) {
  wave_issued(wave, insn);
  return STEP_NEXT;
}

// VCCZ and EXECZ are so seldom read as data that they are worked out only then.
static enum step run_with_zero_flags(struct wave *wave, const struct insn *insn) {
  const struct insn *inner = insn->detail;
  wave->sgpr[SGPR_VCCZ] = !lane_mask(wave, SGPR_VCC);
  wave->sgpr[SGPR_EXECZ] = !exec_mask(wave);
  return inner->run(wave, inner);
}

static void note_overflow(struct insn *insn, const struct operand *operand) {
  if (!insn->overflow.count) insn->overflow = *operand;
}

// Past the allocation a source reads v0 and a destination cancels the instruction ("Out-of-Range Behavior" in each
// manual). Returns whether the instruction still runs.
static bool place_vector(const struct isa_config *config, u32 vgpr_msb, struct insn *insn, struct operand *operand) {
  if (operand->field != FIELD_NONE) operand->reg += 256 * bit_field(vgpr_msb, 2 * operand->field, 2);
  u32 first = operand->reg + (operand->agpr ? config->agpr_base : 0), end = first + operand->count;
  bool among_agprs = config->target->has_agprs && !operand->agpr && end > config->agpr_base;
  if (end > config->declared_vgprs || among_agprs) note_overflow(insn, operand);
  bool allocated = end <= config->allocated_vgprs;
  bool keeps_bank = starts_with(insn->mnemonic, "v_dual_"); // so a VOPD source reads one of v0 to v3
  operand->reg = (u16)(allocated ? first : keeps_bank ? first % 4 : 0);
  return allocated || !operand->written;
}

// Likewise. A vector instruction with several destinations writes none if one is missing (CDNA3 3.6.1).
static bool place_scalar(const struct isa_config *config, struct insn *insn, struct operand *operand) {
  if (operand->reg == SGPR_ZERO && operand->written) operand->reg = SGPR_SINK;
  if (operand->reg >= SGPR_FLAT_SCRATCH) return true;
  if (operand->reg + operand->count > config->declared_sgprs) note_overflow(insn, operand);
  if (operand->reg + operand->count <= config->allocated_sgprs) return true;
  operand->reg = operand->written ? SGPR_SINK : 0;
  return !operand->written || insn->unit != UNIT_VALU;
}

static void place_registers(const struct decoder *decoder, u32 vgpr_msb, struct insn *insn) {
  bool runs = true, reads_zero_flag = false;
  for (struct operand *operand = insn->operand; operand < insn->operand + insn->operand_count; operand++) {
    if (operand->kind == OPERAND_CONSTANT) constant_as(operand, CONSTANT_B32);
    if (operand->kind == OPERAND_VECTOR) runs &= place_vector(decoder->config, vgpr_msb, insn, operand);
    if (operand->kind != OPERAND_SCALAR) continue;
    runs &= place_scalar(decoder->config, insn, operand);
    reads_zero_flag |= operand->reg == SGPR_VCCZ || operand->reg == SGPR_EXECZ;
    // The constants must stay what they are, whatever a strange encoding names as its destination.
    if (operand->written && operand->reg >= SGPR_SCC) operand->reg = SGPR_SINK;
  }
  if (!runs) insn->run = run_cancelled;
  if (!runs || reads_zero_flag) insn->run_gang = NULL;
  if (!reads_zero_flag || !insn->run || insn->unit > UNIT_VALU) return;
  insn->detail = arena_copy(decoder->arena, insn, sizeof *insn);
  insn->run = run_with_zero_flags;
}

static void start_insn(struct insn *insn, const char *text, const u32 *words, u32 size, u64 address) {
  *insn = (struct insn){.text = text, .mnemonic = ".long", .size = (u8)size, .word = words[0], .address = address};
  memset(insn->wait, NO_WAIT, sizeof insn->wait);
  for (u32 i = 0; i < MAX_OPERANDS; i++) insn->operand[i] = (struct operand){.reg = SGPR_ZERO, .field = FIELD_NONE};
}

static bool prepare_half(const struct decoder *decoder, const char *text, size_t length, struct syntax *syntax,
                         struct insn *insn) {
  if (!parse_insn(text, length, insn, syntax)) return unsupported(insn, "its text has too many parts");
  size_t unit = 0;
  while (!starts_with(insn->mnemonic, units[unit].prefix)) unit++;
  insn->unit = units[unit].unit;
  insn->op = op_table_find(decoder->ops, insn->mnemonic);
  if (!insn->op) return unsupported(insn, "it is not modelled");
  insn->run = insn->op->run;
  insn->run_gang = insn->op->run_gang;
  insn->flags = insn->op->flags;
  u32 vgpr_msb = syntax->mode.vgpr_msb;
  if (insn->op->prepare && !insn->op->prepare(insn, syntax))
    return unsupported(insn, insn->problem ? insn->problem : "this form of it is not modelled");
  for (u32 i = 0; i < syntax->modifier_count; i++)
    if (!syntax->modifiers[i].taken)
      return unsupported(insn, arena_format(decoder->arena, "\"%s\" is not modelled here", syntax->modifiers[i].name));
  classify_insn(insn, decoder->config->target);
  insn->memory.capacity = decoder->config->target->waits->capacity;
  place_registers(decoder, vgpr_msb, insn);
  return true;
}

static bool prepare_pair(const struct decoder *decoder, const char *divider, struct syntax *syntax, struct insn *insn) {
  struct insn *second = arena_copy(decoder->arena, insn, sizeof *insn);
  syntax->encoding = ENCODING_DUAL;
  struct syntax second_syntax = *syntax;
  if (!prepare_half(decoder, divider + 2, strlen(divider + 2), &second_syntax, second)) {
    insn->mnemonic = second->mnemonic;
    return unsupported(insn, second->problem);
  }
  insn->second = second;
  if (!prepare_half(decoder, insn->text, (size_t)(divider - insn->text), syntax, insn)) return false;
  if (second->run == run_cancelled) insn->run = run_cancelled;
  note_overflow(insn, &second->overflow);
  return true;
}

// Leaves an instruction that touches nothing, and that stops the wave unless `run` is NULL.
static void disarm(struct insn *insn, const u32 *words, insn_fn *run) {
  struct insn old = *insn;
  start_insn(insn, old.text, words, old.size, old.address);
  insn->mnemonic = old.mnemonic;
  insn->problem = old.problem;
  insn->unit = UNIT_CONTROL;
  insn->run = run;
}

void decode_insn(const struct decoder *decoder, const struct disassembly *code, u64 address, struct static_mode *mode,
                 struct insn *insn) {
  const char *text = code->text;
  const u32 *words = code->words;
  start_insn(insn, text, words, code->size, address);
  if (!text) {
    insn->text = arena_format(decoder->arena, ".long 0x%08x", words[0]);
    insn->problem = code->is_legal ? "its operation exists, but LLVM cannot decode it with these operands"
                                   : "these bytes are no instruction of this target";
    disarm(insn, words, code->is_legal ? run_unsupported : run_illegal);
    insn->flow = FLOW_STOP;
    return;
  }
  struct syntax syntax = {.config = decoder->config, .arena = decoder->arena, .words = words, .mode = *mode};
  const char *divider = strstr(text, "::");
  if (divider ? prepare_pair(decoder, divider, &syntax, insn)
              : prepare_half(decoder, text, strlen(text), &syntax, insn))
    *mode = syntax.mode;
  else disarm(insn, words, run_unsupported);
  if (mode->vskip == VSKIP_ON && !insn->problem && strncmp(text, "s_", 2) != 0) disarm(insn, words, NULL);
}
