// What the instructions behind a wave have left open, and what a later one can do wrong about it. Both depend on the
// path alone, and hold no count that grows with its length, so that equal histories recur and can be shared.
#pragma once

#include "checkers/footprint.h"
#include "checkers/path.h"

// One instruction that is not over yet, in one respect. It has no padding, since histories are compared as bytes.
struct record {
  const struct footprint *by;
  u8 rule;  // an enum queue, or the number of a hazard rule
  u8 stall; // wait states for which later matrix instructions have waited for their pipe
  u16 age;  // how far behind it lies, in the rule's own unit
  u16 second_age, third_age;
};

// From the oldest to the youngest.
typedef VEC(struct record) record_list;

typedef unsigned __int128 sgpr_set;

struct history {
  union {
    struct {
      record_list in_flight, hazards, vgpr_uses;
    };
    record_list lists[3];
  };
  sgpr_set watched; // those that meet IF_VALU_HAS_READ or IF_WAS_MASK
  bool replays;     // GFX12.5: the wave has set MODE.REPLAY_MODE
  bool is_expert;   // GFX12: it has set SCHED_MODE 2
};

#define EACH_LIST(index) for (size_t index = 0; index < COUNT_OF(((struct history *)0)->lists); index++)

void history_copy(struct history *to, const struct history *from);
void history_free(struct history *history);

// Without padding too.
struct flaw {
  u8 check; // enum path_check
  bool is_warning;
  u8 rule, found, needed;
  u8 wait[QUEUE_COUNT + 1]; // that would do, or NO_WAIT
  bool is_of_expert_mode, is_covered_by_stall;
  bool is_as_shipped; // code that AMD ships does the same
  u8 unused[3];
  struct use use; // the registers at fault, with the consumer's roles
  const struct insn *producer, *consumer;
};

_Static_assert(sizeof(struct record) == 16 && sizeof(struct flaw) == 40, "neither has padding");

typedef VEC(struct flaw) flaw_list;

#define EACH_RECORD(item, list) for (struct record *item = (list)->items; item != records_end(list); item++)

static inline struct record *records_end(const record_list *list) {
  return list->count ? list->items + list->count : list->items;
}

// A record is dropped by clearing `by`; this closes the gaps.
static inline void sweep_records(record_list *list) {
  size_t kept = 0;
  EACH_RECORD (record, list)
    if (record->by) list->items[kept++] = *record;
  list->count = kept;
}

// Each takes a history past one more instruction. After a flaw it goes on as if the fix had been made.
void step_waits(struct history *history, const struct footprint *next, flaw_list *flaws);
void step_hazards(struct history *history, const struct footprint *next, flaw_list *flaws);
void step_expert_mode(struct history *history, const struct footprint *next, flaw_list *flaws);
u64 hazards_opened_by(const struct footprint *footprint);

// `footprints` has room for each instruction of the block.
void block_footprints(const struct block *block, struct arena *arena, struct footprint *footprints);
void step_block(struct history *history, const struct block *block, const struct footprint *footprints,
                flaw_list *flaws);
void report_flaw(struct findings *findings, const struct event *at_consumer, const struct flaw *flaw);

// For finding.describe, with a flaw as the context.
void describe_missing_wait(struct finding *finding, struct arena *arena, const void *context);
void describe_hazard(struct finding *finding, struct arena *arena, const void *context);
void describe_expert_hazard(struct finding *finding, struct arena *arena, const void *context);
