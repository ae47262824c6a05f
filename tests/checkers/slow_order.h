// Happens-before in its plainest form, for the slow race checker. It shares no code with the detector: every wave has a
// table of how far it knows each access of the run to have got, and hands the whole table on.
#pragma once

#include "checkers/checker.h"
#include "tests/checkers/sync_program.h"

enum { MOST_ACCESSES = 1024 };

enum level { UNKNOWN, ISSUED, SENT, COMPLETE, PUBLISHED, EVERYWHERE }; // SENT: it has left its wave

struct belief {
  u8 seen[MOST_ACCESSES], fresh[CACHE_COUNT][MOST_ACCESSES];
};

struct slow_access {
  const struct insn *insn; // NULL for a copy or a fill
  u32 step;                // of the host
  u32 group, cluster, wave, queue, number, bytes;
  enum space space;
  enum access_kind kind;
  bool is_poll, is_flag, is_spread;
  bool may_have_landed; // a synchronising read or an atomic has got some of its bytes, at any time
  const struct belief *belief;
  struct belief *sent; // NULL if no chain can leave through it
};

// One access at one byte.
struct touch {
  u32 access;
  u8 lane;
  bool writes, is_failed_swap;
  bool keeps_byte, keeps_word; // a write that leaves them as they were
  u32 landed_at;               // how many accesses there were when a synchronising read got it; or 0
};
typedef VEC(struct touch) touch_list;

struct slow_run {
  const struct sync_program *program;
  bool precedes[MOST_WORKS][MOST_WORKS]; // by stream order
  u64 base;                              // of the buffer
  struct slow_access accesses[MOST_ACCESSES];
  u32 count;
  bool has_overflowed;
  struct map touches; // by byte_key, in the order in which they took effect
  struct belief ended[MOST_WORKS];
  struct arena arena;
};

static inline u64 byte_key(const struct slow_access *access, u64 byte) {
  return access->space == SPACE_LDS ? (u64)(1 + access->step) << 48 | (u64)access->group << 32 | byte : byte;
}

// It only records, here; slow_race.h judges.
extern struct slow_run slow_run;
extern const struct checker slow_order_checker;

void slow_run_start(const struct sync_program *program, u64 base);
void slow_run_end(void);

bool writes_through(const struct slow_access *access);
static inline u32 gpu_of(u32 step) {
  return slow_run.program->steps[step].stream % MAX(slow_run.program->options.gpus, 1);
}
bool is_async(const struct slow_access *access);
// How far the source of a store with no scope bits may have been atomic.
enum scope unmarked_reach(const struct slow_access *access);
