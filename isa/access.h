// What a memory instruction asks of the memory system. The instruction only builds an `access` and submits it; the
// bounds check, the copy and the checkers all work from the address pattern that is classified here, once.
#pragma once

#include "isa/wave.h"

enum space { SPACE_GLOBAL, SPACE_LDS, SPACE_SCRATCH };

// Among its instruction's global accesses. A memory model decides at a FIRST_PART whether all of them must park.
enum access_part { ONLY_PART, FIRST_PART, LATER_PART };

// Lane l touches `bytes` bytes at base + offset[l]; in LDS and scratch `base` is 0. A scalar access is one lane wide.
// An instruction may submit several: two for ds_read2, one per space for flat, one per 4 GiB that its lanes span.
// Only a global access can park, and only an instruction's first, so submit the global ones before anything else
// has an effect.
struct access {
  _Alignas(32) u32 offset[MAX_LANES];
  const struct insn *insn;
  u64 base;
  u64 lanes; // the active ones
  u8 space;  // enum space
  u8 kind;   // enum access_kind
  u8 queue;  // enum queue: where this access completes
  u8 bytes;  // 1, 2 or a multiple of 4, up to 64; an atomic's 4 or 8
  u8 part;   // enum access_part
  // Values are laid out as registers: dword k of lane l is at [k * stride + l]. A load of 1 or 2 bytes zero-extends.
  // Inactive lanes are left alone. `result` may be one of the other two.
  u32 stride;
  u32 *result;       // a load's, or a returning atomic's; otherwise NULL
  const u32 *data;   // a store's or an atomic's
  const u32 *second; // the second argument of insn->memory.atomic, or NULL
  // Set by access_classify, for the active lanes.
  u64 continues;                         // the lane's bytes follow those of the lane before it
  u64 repeats;                           // it has the same offset as the lane before it
  u32 lowest, highest;                   // offsets
  const struct address_pattern *pattern; // or NULL; see pattern.h
};

static inline struct scopes access_scopes(const struct access *access) {
  return access->space == SPACE_LDS ? access->insn->memory.lds_scopes : access->insn->memory.global_scopes;
}

// By far the commonest atomic, which has a name so that its users can spare a call for each lane.
atomic_fn add_words;

void access_classify(struct access *access, u32 wave_lanes);

// Lanes whose bytes follow each other.
struct run {
  u32 lane, count;
  u64 later_starts;
};

static inline bool next_run(u64 continues, struct run *run) {
  if (!run->later_starts) return false;
  run->lane = (u32)__builtin_ctzll(run->later_starts);
  run->count = 1 + (u32)__builtin_ctzll(~(continues >> run->lane >> 1));
  run->later_starts &= run->later_starts - 1;
  return true;
}

// Visits the runs in lane order, but for those that start in `skipped`: pass access->repeats to see an address that
// neighbouring lanes share only once. A lane that both repeats and is continued is never skipped.
static inline u64 run_starts(const struct access *access, u64 skipped) {
  return access->lanes & ~access->continues & ~(skipped & ~(access->continues >> 1));
}
#define EACH_RUN(each, access, skipped)                                                                                \
  for (struct run each = {.later_starts = run_starts(access, skipped)}; next_run((access)->continues, &each);)

// Many runs, and few lanes in them.
static inline bool is_scattered(const struct access *access) {
  enum { LEAST_RUNS = 8 };
  int runs = __builtin_popcountll(run_starts(access, access->repeats));
  return runs >= LEAST_RUNS && 3 * __builtin_popcountll(access->continues) <= runs;
}

// A run, where it is kept in a list.
struct lane_span {
  u32 offset;
  u16 lane, count;
};

// The least range that holds some bytes.
struct hull {
  u64 start, end; // whole words, so that a hull passes in registers
};
#define NOWHERE ((struct hull){UINT32_MAX, 0}) // in LDS

static inline bool hulls_meet(struct hull a, struct hull b) { return a.start < b.end && b.start < a.end; }
static inline void hull_widen(struct hull *hull, struct hull more) {
  hull->start = MIN(hull->start, more.start);
  hull->end = MAX(hull->end, more.end);
}

// An access's runs, to be kept without it. Only as many offsets are there as lane_runs_bytes says.
struct lane_runs {
  u64 starts, continues;
  u32 offsets[MAX_LANES]; // from the lowest
};

static inline bool has_one_run(u64 starts) { return !(starts & (starts - 1)); }
static inline size_t lane_runs_bytes(u64 starts) {
  return offsetof(struct lane_runs, offsets) + (has_one_run(starts) ? 0 : starts >> 32 ? 64 : 32) * sizeof(u32);
}
static inline u32 run_offset(const struct lane_runs *runs, u32 lane) {
  return has_one_run(runs->starts) ? 0 : runs->offsets[lane];
}
void access_list_runs(const struct access *access, struct lane_runs *runs); // without repeats

// The first lanes of a wave, as runs of one length at one stride: the rows of a tile.
struct lane_rows {
  u8 count, lanes_each; // no rows: the access has another shape
  i32 stride;
};
struct lane_rows access_rows(const struct access *access);
