// The global accesses that one workgroup has made in this round, in order. Memory is read-only while workgroups run,
// so stores wait here for the commit, and the workgroup's own loads look here first.
#pragma once

#include "isa/pattern.h"
#include "memmodel/piece.h"
#include "support/arena.h"

enum { DIRTY_LINE = 64, DIRTY_BITS = 4096 };

struct log {
  VEC(struct log_entry *) entries, writes;
  struct arena arena; // the entries and their notes
  size_t size;        // about the bytes used, and a toll for each search; the workgroup stops when this is large
  size_t wave_writes; // a gang's counts for each of its waves
  u64 shards;         // that its entries touch
  u64 lowest_write, write_end;
  bool touches_host;
  u8 load_discount;           // log2 of how much less than its size a load is charged
  u64 dirty[DIRTY_BITS / 64]; // a filter on the lines that `writes` touch
};

// For each access, logged or not, so that no checker changes when a quantum ends.
static inline void log_charge(struct log *log, u32 waves, u32 lanes, u32 runs, enum access_kind kind, u32 bytes) {
  enum { ENTRY = 192, RUN = 8, ATOMIC_LANE = 24 };
  u32 size = ENTRY * waves + RUN * runs;
  log->size +=
      kind == ACCESS_LOAD ? size >> log->load_discount : size + lanes * (kind == ACCESS_ATOMIC ? ATOMIC_LANE : bytes);
}

void log_append(struct log *log, const struct access *access, struct allocation *allocation, struct note *notes);
// The notes are shown pieces whose lanes are counted through the waves. Returns where a store is to pack its values.
u8 *log_append_gang(struct log *log, const struct gang_access *access, struct allocation *allocation,
                    struct note *notes);

enum overlap {
  OVERLAP_NONE,
  OVERLAP_STORES,
  OVERLAP_TANGLED, // atomics, or so many scattered stores that it is quicker to wait for the commit
};
// Whether a load may touch bytes that the log writes.
enum overlap log_overlap(struct log *log, const struct access *access);
// Whether log_overlap would find nothing for any of its waves, at a glance.
bool log_misses_gang(const struct log *log, const struct gang_access *access);
// Puts the log's stores over what a load has read from memory.
void log_forward(const struct log *log, const struct access *access);

// Clears in each lane's mask, a bit for each of its bytes, those that the log stores.
void log_clear_stored_bytes(const struct log *log, const struct access *access, u64 masks[MAX_LANES]);

// Applies what lies in `shards`: either in the device's own memory, or in host-visible memory.
void log_commit(const struct log *log, u64 shards, bool host_visible);
void log_clear(struct log *log);
void log_free(struct log *log);
