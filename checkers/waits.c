// Missing waits: a register is used while a memory operation may still write it, or, on GFX12.5, is overwritten while
// one may still need it for a replay ("Data Dependency Resolution" in each manual).
//
// An operation that writes registers leaves a record in each queue that it joins. The record's age is the number of
// later operations that are sure to leave the counter after it, so a wait for N ends the records of age N and more.
// Scalar operations return in any order: they never age, and make nothing else age.
#include "checkers/history.h"
#include "isa/inspect.h"
#include "isa/program.h"

// Addresses that are not translated yet, which xcnt counts. Such a record also has an age in the load queue and one in
// the store queue, since an operation that has completed has been translated, and so have all before it.
enum { QUEUE_ADDRESS = QUEUE_COUNT };
enum { MODE_REPLAY = 25 };

static const struct wait_rules *rules_of(const struct insn *insn) { return insn->program->config.target->waits; }

// A full counter stalls the next operation, so none gets older than this.
static u32 capacity(const struct insn *insn, u32 queue) {
  return rules_of(insn)->capacity[queue == QUEUE_ADDRESS ? QUEUE_LOAD : queue];
}

static u32 queues_of(const struct insn *insn) {
  bool skips_lds = insn->unit == UNIT_FLAT && insn->program->config.memory->has_no_lds;
  return insn->memory.queues & ~(skips_lds ? 1U << QUEUE_LDS : 0);
}

static bool is_translated(const struct record *record, const u8 *wait) {
  u32 queues = record->by->insn->memory.queues;
  return record->age >= wait[QUEUE_ADDRESS] || (queues >> QUEUE_LOAD & 1 && record->second_age >= wait[QUEUE_LOAD]) ||
         (queues >> QUEUE_STORE & 1 && record->third_age >= wait[QUEUE_STORE]) ||
         (record->by->traits & IS_SMEM && !wait[QUEUE_SCALAR]);
}

static void apply_wait(record_list *records, const u8 *wait) {
  bool translated = false;
  for (size_t i = records->count; i--;) {
    struct record *record = &records->items[i];
    bool is_over = record->rule == QUEUE_ADDRESS ? (translated = translated || is_translated(record, wait))
                                                 : record->age >= wait[record->rule];
    if (is_over) record->by = NULL;
  }
  sweep_records(records);
}

static void take_wait(record_list *records, const struct insn *insn) {
  u8 wait[QUEUE_COUNT + 1];
  memset(wait, NO_WAIT, sizeof wait);
  for (u32 queue = 0; queue <= QUEUE_SCALAR; queue++) wait[queue] = insn->wait[rules_of(insn)->counter[queue]];
  wait[QUEUE_ADDRESS] = insn->wait[COUNTER_ADDRESS];
  apply_wait(records, wait);
}

// Whether `next` is a load whose result lands after the record's. GFX12 returns vector memory data in any order.
static bool lands_later(const struct record *record, const struct insn *next) {
  if (queues_of(next) != 1U << record->rule) return false;
  return record->rule == QUEUE_LDS || (record->rule == QUEUE_LOAD && rules_of(next)->loads_land_in_order);
}

// A scalar load that is repeated, with no scalar arithmetic between, gives the same value whichever lands last.
static bool repeats_load(const struct insn *first, const struct insn *second) {
  if (first->unit != UNIT_SMEM || first->address >= second->address || strcmp(first->text, second->text) != 0)
    return false;
  const struct block *block = first->block;
  while (first < block_last(block) && first != second && first->unit == UNIT_SMEM) first++;
  return first == second;
}

static struct use conflict(const struct record *record, const struct footprint *next) {
  if (record->rule == QUEUE_ADDRESS) return shared_use(record->by, READS | OBEYS_EXEC, next, WRITES);
  struct use use = shared_use(record->by, WRITES, next, READS);
  if (use.end || lands_later(record, next->insn) || repeats_load(record->by->insn, next->insn)) return use;
  use = shared_use(record->by, WRITES, next, WRITES);
  use.roles &= WRITES;
  return use;
}

// On GFX11 a load into half a register may write the other half back too (LLVM's d16-write-vgpr32).
static struct use conflict_of_halves(const struct record *record, const struct footprint *next) {
  if (!rules_of(next->insn)->half_loads_write_both || lands_later(record, next->insn)) return (struct use){0};
  EACH_USE (loaded, record->by, WRITES_VGPR)
    EACH_USE (written, next, WRITES_VGPR)
      if (loaded->end - loaded->first == 1 && loaded->first / 2 == written->first / 2)
        return (struct use){written->first, written->end, KEEPS_VGPR};
  return (struct use){0};
}

// Before GFX12 one counter serves scalar and LDS operations.
static void share_scalar_counter(const struct wait_rules *rules, u8 *wait) {
  if (rules->counter[QUEUE_SCALAR] == COUNTER_LDS && !wait[QUEUE_SCALAR]) wait[QUEUE_LDS] = 0;
}

static void check_uses(record_list *records, const struct footprint *next, flaw_list *flaws) {
  struct flaw flaw = {.check = PATH_WAITS, .is_warning = true, .consumer = next->insn};
  memset(flaw.wait, NO_WAIT, sizeof flaw.wait);
  EACH_RECORD (record, records) {
    struct use use = conflict(record, next);
    bool is_doubtful = !use.end || record->rule == QUEUE_ADDRESS;
    if (!use.end) use = conflict_of_halves(record, next);
    if (!use.end) continue;
    flaw.wait[record->rule] = (u8)MIN(flaw.wait[record->rule], record->age);
    // Vector accesses are translated in order, so one that overwrites another's register has waited for it.
    if ((is_doubtful && !flaw.is_warning) || (record->rule == QUEUE_ADDRESS && next->traits & IS_VMEM)) continue;
    flaw.is_warning = is_doubtful;
    flaw.producer = record->by->insn;
    flaw.rule = (u8)record->rule;
    flaw.use = use;
  }
  share_scalar_counter(rules_of(next->insn), flaw.wait);
  // A doubt about one half must not hide a real use of the load.
  if (!flaw.is_warning || flaw.wait[QUEUE_ADDRESS] != NO_WAIT) apply_wait(records, flaw.wait);
  if (next->traits & IS_VMEM) flaw.wait[QUEUE_ADDRESS] = NO_WAIT;
  if (flaw.producer) VEC_PUSH(flaws, flaw);
}

// The hardware itself waits for xcnt here, and between scalar and vector memory (LLVM's SIInsertWaitcnts).
static bool translates(const struct record *record, const struct footprint *next) {
  if (next->traits & (IS_SMEM | IS_VMEM)) return !(next->traits & record->by->traits & (IS_SMEM | IS_VMEM));
  return next->insn->flow != FLOW_NEXT || next->insn->flags & INSN_BARRIER ||
         next->traits & (IS_SETREG | IS_GETREG | IS_MESSAGE);
}

static bool is_ended_by(const struct record *record, const struct footprint *next) {
  if (record->age >= capacity(next->insn, record->rule)) return true;
  if (record->rule == QUEUE_ADDRESS) return translates(record, next);
  // A barrier cannot complete before the signal that is to say who came first.
  if (record->by->insn->implicit_writes & IMPLICIT_SCC) return insn_is(next->insn, CLASS_BARRIER_WAIT);
  return record->by == next; // its next turn leaves a younger record
}

static void age_records(record_list *records, const struct footprint *next) {
  u32 queues = queues_of(next->insn) & ~(1U << QUEUE_SCALAR);

  if (next->insn->unit == UNIT_FLAT && rules_of(next->insn)->flat_leaves_early && queues & 1 << QUEUE_LDS) queues = 0;
  if (next->traits & IS_VMEM) queues |= 1 << QUEUE_ADDRESS;
  EACH_RECORD (record, records) {
    record->age += queues >> record->rule & 1;
    if (record->rule == QUEUE_ADDRESS) {
      record->second_age += queues >> QUEUE_LOAD & 1;
      record->third_age += queues >> QUEUE_STORE & 1;
    }
    if (is_ended_by(record, next)) record->by = NULL;
  }
  sweep_records(records);
}

void step_waits(struct history *history, const struct footprint *next, flaw_list *flaws) {
  record_list *records = &history->in_flight;
  const struct insn *insn = next->insn;
  if (insn->flags & INSN_WAIT) {
    take_wait(records, insn);
    return;
  }
  if (records->count) {
    check_uses(records, next, flaws);
    age_records(records, next);
  }
  if (next->roles & WRITES)
    EACH_BIT (queue, queues_of(insn)) VEC_PUSH(records, (struct record){.by = next, .rule = (u8)queue});
  if (next->traits & IS_SETREG && rules_of(insn)->has_replay_mode)
    follow_hwreg_bit(insn, HWREG_MODE, MODE_REPLAY, &history->replays);
  bool can_replay =
      next->traits & (IS_SMEM | IS_VMEM) && (insn->memory.reads || insn->memory.writes) && !insn->memory.is_copy;
  if (history->replays && can_replay) VEC_PUSH(records, (struct record){.by = next, .rule = QUEUE_ADDRESS});
}

static const char *spell_wait(struct arena *arena, const struct wait_rules *rules, const u8 *wait) {
  const char *text = rules->joint_wait ?: "";
  for (u32 queue = 0; queue <= QUEUE_ADDRESS; queue++) {
    u32 counter = queue == QUEUE_ADDRESS ? COUNTER_ADDRESS : rules->counter[queue];
    const char *name = rules->name[counter];
    if (wait[queue] == NO_WAIT || !name || (queue == QUEUE_SCALAR && counter == COUNTER_LDS)) continue;
    text = rules->joint_wait ? arena_format(arena, "%s %s(%u)", text, name, wait[queue])
                             : arena_format(arena, "%s%s%s 0x%x", text, *text ? "; " : "", name, wait[queue]);
  }
  return text;
}

static const char *explain(const struct flaw *flaw) {
  if (flaw->rule == QUEUE_ADDRESS) return "After a page fault the access is replayed, and reads its registers again.";
  if (flaw->is_warning)
    return "LLVM assumes that such a load writes all 32 bits on this target; the manual does not say.";
  if (flaw->producer->unit == UNIT_FLAT)
    return "A flat access can reach LDS or global memory, so it needs both counters.";
  if (flaw->rule == QUEUE_SCALAR) return "Scalar results return in any order, so only a wait for 0 covers one.";
  if (flaw->use.roles & READS) return "A GPU does not stall for a load: it reads whatever the register holds.";
  return "The load can land afterwards, and replace the newer value.";
}

void describe_missing_wait(struct finding *finding, struct arena *arena, const void *context) {
  const struct flaw *flaw = context;
  const struct isa_config *config = &flaw->consumer->program->config;
  const char *problem = flaw->rule == QUEUE_ADDRESS ? "overwritten while an access may still need it"
                        : flaw->is_warning          ? "written while a load into the other half is in flight"
                        : flaw->use.roles & READS   ? "read before its load has been waited for"
                                                    : "overwritten while a load into it is in flight";
  finding->message = arena_format(arena, "%s is %s", use_name(arena, flaw->consumer, flaw->use), problem);
  finding->detail = explain(flaw);
  finding->fix =
      arena_format(arena, "put `%s` before the consumer", spell_wait(arena, config->target->waits, flaw->wait));
}

const char *spell_full_wait(struct arena *arena, const struct insn *producer) {
  u8 wait[QUEUE_COUNT + 1];
  memset(wait, NO_WAIT, sizeof wait);
  EACH_BIT (queue, queues_of(producer)) wait[queue] = 0;
  share_scalar_counter(rules_of(producer), wait);
  return spell_wait(arena, rules_of(producer), wait);
}
