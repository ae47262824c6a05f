// Expert scheduling mode (SCHED_MODE 2), in which the hardware no longer orders VALU and memory instructions that share
// a VGPR. va_vdst counts the VALU results that are not written yet, and vm_vsrc the memory instructions that have not
// read their sources. The manuals leave the mode out. LLVM's SIInsertWaitcnts and hipBLASLt's generator agree on it.
//
// Each pipe keeps its own order. So a record's age counts the later instructions of its pipe, and a wait for N ends
// the records of age N and more. second_age is the same for the queue of a memory instruction, which has read its
// sources once it is complete. third_age counts all instructions, up to FAR.
#include "checkers/history.h"
#include "isa/inspect.h"
#include "isa/program.h"

enum pipe { PIPE_CORE, PIPE_DOUBLE, PIPE_TRANS, PIPE_MATRIX, PIPE_LDS, PIPE_FLAT, PIPE_VMEM, PIPE_NONE };
enum { EXPERT_BIT = 1, VDST_FULL = 15, VSRC_FULL = 7 }; // a full field of s_wait_alu waits for nothing

// Of AITER's 38 code objects for gfx1250, 27 leave out waits for va_vdst, and 18 for vm_vsrc. They do so where the
// producer lies this many instructions back, and right after an LDS instruction too.
enum { FAR = 8 };

static enum pipe pipe_of(const struct footprint *op) {
  if (op->traits & IS_VALU)
    return op->traits & IS_MATRIX            ? PIPE_MATRIX
           : op->traits & IS_TRANS           ? PIPE_TRANS
           : insn_is(op->insn, CLASS_DOUBLE) ? PIPE_DOUBLE
                                             : PIPE_CORE;
  if (op->traits & IS_LDS) return PIPE_LDS;
  return !(op->traits & IS_VMEM) || insn_is(op->insn, CLASS_TENSOR) ? PIPE_NONE
         : op->traits & IS_BUFFER                                   ? PIPE_VMEM
                                                                    : PIPE_FLAT;
}

static bool is_valu(u32 pipe) { return pipe <= PIPE_MATRIX; }

static bool is_waited_for(const struct record *record, const struct footprint *next) {
  const struct insn *insn = next->insn;
  if (next->traits & IS_ALU_WAIT) {
    u64 count = is_valu(record->rule) ? bit_field(insn->word, 12, 4) : bit_field(insn->word, 2, 3);
    return count != (is_valu(record->rule) ? VDST_FULL : VSRC_FULL) && record->age >= count;
  }
  if (!(insn->flags & INSN_WAIT) || is_valu(record->rule)) return false;
  EACH_BIT (queue, record->by->insn->memory.queues)
    if (record->second_age >= insn->wait[insn->program->config.target->waits->counter[queue]]) return true;
  return false;
}

static struct use conflict(const struct record *record, const struct footprint *next, enum pipe pipe) {
  if (!is_valu(record->rule))
    return pipe == record->rule ? (struct use){0} : shared_use(record->by, READS_VGPR, next, WRITES_VGPR);
  return is_valu(pipe) ? (struct use){0} : shared_use(record->by, WRITES_VGPR, next, READS_VGPR | WRITES_VGPR);
}

// One flaw for each counter: that of the youngest producer.
static void check_consumer(record_list *records, const struct footprint *next, enum pipe pipe, flaw_list *flaws) {
  struct flaw found[2] = {0};
  bool is_error[2] = {false};
  EACH_RECORD (record, records) {
    struct use use = conflict(record, next, pipe);
    struct flaw *flaw = &found[is_valu(record->rule)];
    if (!use.end) continue;
    bool is_shipped = record->third_age == FAR || record->rule == PIPE_LDS;
    is_error[is_valu(record->rule)] |= !is_shipped;
    if (flaw->check && flaw->needed < record->age) continue;
    *flaw = (struct flaw){PATH_HAZARDS,
                          .rule = is_valu(record->rule),
                          .needed = (u8)MIN(record->age, is_valu(record->rule) ? VDST_FULL - 1 : VSRC_FULL - 1),
                          .is_of_expert_mode = true,
                          .use = use,
                          .producer = record->by->insn,
                          .consumer = next->insn};
  }
  for (u32 i = 0; i < COUNT_OF(found); i++) {
    if (!found[i].check) continue;
    found[i].is_warning = found[i].is_as_shipped = !is_error[i];
    VEC_PUSH(flaws, found[i]);
    if (!is_error[i]) continue; // its fix would hide the errors behind it
    EACH_RECORD (record, records)
      if (is_valu(record->rule) == i && record->age >= found[i].needed) record->by = NULL;
  }
}

void step_expert_mode(struct history *history, const struct footprint *next, flaw_list *flaws) {
  record_list *records = &history->vgpr_uses;
  if (next->traits & IS_SETREG && next->insn->program->config.target->waits->has_expert_mode)
    follow_hwreg_bit(next->insn, HWREG_SCHED_MODE, EXPERT_BIT, &history->is_expert);
  enum pipe pipe = pipe_of(next);
  // A prefetch with a wrong address changes no result.
  bool matters = pipe != PIPE_NONE && (pipe < PIPE_FLAT || next->insn->memory.reads || next->insn->memory.writes);
  if (matters) check_consumer(records, next, pipe, flaws);
  EACH_RECORD (record, records) {
    if (!record->by) continue;
    record->age += record->rule == pipe;
    record->third_age += record->third_age < FAR;
    record->second_age += (record->by->insn->memory.queues & next->insn->memory.queues) != 0;
    // No more are outstanding than the counter can hold.
    bool is_over = record->age >= (is_valu(record->rule) ? VDST_FULL : VSRC_FULL) || record->by == next;
    if (is_over || !history->is_expert || is_waited_for(record, next)) record->by = NULL;
  }
  sweep_records(records);
  if (matters && next->roles & (is_valu(pipe) ? WRITES_VGPR : READS_VGPR))
    VEC_PUSH(records, (struct record){.by = next, .rule = (u8)pipe});
}

void describe_expert_hazard(struct finding *finding, struct arena *arena, const void *context) {
  const struct flaw *flaw = context;
  const char *name = use_name(arena, flaw->consumer, flaw->use);
  finding->message = arena_format(arena, "%s is %s", name,
                                  flaw->rule ? "used by a memory instruction before the VALU has written it"
                                             : "overwritten before a memory instruction has read it");
  finding->detail = arena_format(
      arena,
      "The wave is in expert scheduling mode, where the hardware does not wait for that (LLVM's SIInsertWaitcnts).%s",
      flaw->is_as_shipped ? " It is only a warning, since AITER's kernels, which AMD ships, do the same." : "");
  finding->fix = arena_format(arena, "put `s_wait_alu depctr_%s(%u)` before the consumer",
                              flaw->rule ? "va_vdst" : "vm_vsrc", flaw->needed);
}
