// The waits: what each proves about the wave's queues of memory operations (CDNA3 4.4, RDNA4 5.7.1).
#include "isa/gang.h"
#include "isa/op.h"

// Where each counter's limit lies in the word. One of no bits is a wait for zero.
struct wait_field {
  bool present;
  u16 bits;
};
struct wait_row {
  struct wait_field field[COUNTER_COUNT];
};

static u32 gathered(u32 word, u32 mask) {
  u32 value = 0, next = 0;
  EACH_BIT (bit, mask) value |= (word >> bit & 1) << next++;
  return value;
}

// insn->detail holds, for each queue, how many operations may still be outstanding.
static enum step run_wait(struct wave *wave, const struct insn *insn) {
  wave_waited(wave, *(const u32x8_unaligned *)insn->detail);
  return STEP_NEXT;
}

static enum step run_gang_wait(const struct gang *gang, const struct insn *insn) {
  u32x8 outstanding = *(const u32x8_unaligned *)insn->detail;
  EACH_WAVE(wave, gang) wave_waited(wave, outstanding);
  return STEP_NEXT;
}

static bool prepare_wait(struct insn *insn, struct syntax *syntax) {
  const struct wait_row *row = insn->op->data;
  u32x8 outstanding = splat(~0U);
  for (u32 counter = 0; counter < COUNTER_COUNT; counter++) {
    const struct wait_field *field = &row->field[counter];
    if (!field->present) continue;
    u32 limit = gathered(insn->word, field->bits);
    if (!field->bits || limit != gathered(~0U, field->bits)) insn->wait[counter] = (u8)limit;
  }
  for (u32 queue = 0; queue < QUEUE_COUNT; queue++) {
    u8 limit = insn->wait[syntax->config->target->waits->counter[queue]];
    if (limit == NO_WAIT) continue;
    outstanding[queue] = limit;
    insn->run = run_wait;
    insn->run_gang = run_gang_wait;
  }
  if (outstanding[QUEUE_SCALAR]) outstanding[QUEUE_SCALAR] = ~0U; // scalar loads return in any order
  insn->detail = arena_copy(syntax->arena, &outstanding, sizeof outstanding);
  insn->unit = UNIT_CONTROL;
  mark_operands(insn, 0);
  take_all_modifiers(syntax);
  bool has_register = insn->operand_count == 2 && insn->operand[0].reg < SGPR_ZERO; // anything but null
  return !has_register || unsupported(insn, "a wait whose count is in a register");
}

#define ON(counter, bits) [COUNTER_##counter] = {true, bits}
#define WAIT(spellings, first, last, ...)                                                                              \
  OP(.names = (spellings), .prepare = prepare_wait, .flags = INSN_WAIT, .since = (first), .until = (last),             \
     .data = &(const struct wait_row){{__VA_ARGS__}})

// clang-format off
WAIT("s_waitcnt",                       GFX9,  GFX9,  ON(LOAD, 0xc00f), ON(LDS, 0x0f00), ON(EXPORT, 0x70));
WAIT("s_waitcnt",                       GFX10, GFX10, ON(LOAD, 0xc00f), ON(LDS, 0x3f00), ON(EXPORT, 0x70));
WAIT("s_waitcnt",                       GFX11, GFX11, ON(LOAD, 0xfc00), ON(LDS, 0x03f0), ON(EXPORT, 0x07));
WAIT("s_waitcnt_vmcnt s_wait_loadcnt",  0, 0, ON(LOAD, 0x3f));
WAIT("s_waitcnt_vscnt s_wait_storecnt", 0, 0, ON(STORE, 0x3f));
WAIT("s_waitcnt_lgkmcnt s_wait_dscnt",  0, 0, ON(LDS, 0x3f));
WAIT("s_wait{cnt,}_expcnt",             0, 0, ON(EXPORT, 0x07));
WAIT("s_wait_kmcnt",                    0, 0, ON(SCALAR, 0x1f));
WAIT("s_wait_loadcnt_dscnt",            0, 0, ON(LOAD, 0x3f00), ON(LDS, 0x3f));
WAIT("s_wait_storecnt_dscnt",           0, 0, ON(STORE, 0x3f00), ON(LDS, 0x3f));
WAIT("s_wait_asynccnt",                 0, 0, ON(ASYNC, 0x3f));
WAIT("s_wait_tensorcnt",                0, 0, ON(TENSOR, 0x3f));
WAIT("s_wait_xcnt",                     0, 0, ON(ADDRESS, 0x3f));
WAIT("s_wait_{sample,bvh}cnt",          0, 0, {0}); // only images count there
// clang-format on

#define EVERYTHING                                                                                                     \
  ON(LOAD, 0), ON(STORE, 0), ON(LDS, 0), ON(SCALAR, 0), ON(ASYNC, 0), ON(TENSOR, 0), ON(EXPORT, 0), ON(ADDRESS, 0)
WAIT("s_wait_idle", 0, 0, EVERYTHING);
// GFX12 keeps the old opcode, and ignores its operand.
WAIT("s_waitcnt", GFX12, 0, EVERYTHING);

static enum step run_source_wait(struct wave *wave, UNUSED const struct insn *insn) {
  wave->progress.issued[QUEUE_COUNT] = wave->progress.issued[QUEUE_LOAD];
  wave->progress.issued[QUEUE_COUNT + 1] = wave->progress.issued[QUEUE_STORE];
  return STEP_NEXT;
}

// Bits 2 to 4 are vm_vsrc. Its other fields matter only to the checks of the path.
static bool prepare_alu_wait(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 0);
  take_all_modifiers(syntax);
  insn->unit = UNIT_CONTROL;
  if (syntax->config->memory->barrier_overtakes && !bit_field(insn->word, 2, 3)) insn->run = run_source_wait;
  return true;
}
OP(.names = "s_wait_alu s_waitcnt_depctr", .prepare = prepare_alu_wait);
