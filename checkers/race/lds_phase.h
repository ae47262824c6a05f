// The LDS accesses with a pattern that a workgroup has made since a barrier. Workgroups mostly repeat what others have
// done, and whether two waves share a byte depends on the addresses alone. So a set of accesses is examined once, and
// known by a 64-bit hash from then on. Until something else needs them in the waves' logs, they are only listed here.
#pragma once

#include "checkers/race/owners.h"
#include "support/hash.h"

struct patterned_access {
  struct access_class class;
  const struct address_pattern *pattern;
  u64 sequence;
  u32 lowest;
  i32 distance; // see gang_access
  u32 waves;    // a bit for each
  u32 numbers;  // where theirs start in the phase's
};

// Hashes of sets of accesses in which no wave writes a byte that another touches. All threads share it.
enum { CLEAN_PHASES = 2048 };
struct clean_phases {
  _Atomic u64 keys[CLEAN_PHASES];
};

struct lds_phase {
  VEC(struct patterned_access) unlogged;
  VEC(u32) numbers; // in the LDS queue
  // Where stores release: that of each wave of each unlogged store. Their releases can be made only while the waves'
  // clocks are as they were.
  VEC(struct epoch) progress;
  u32 waves; // a bit for each that has an unlogged access
  u64 key;   // the sum of the keys of its accesses, but for the unlogged ones from `summed` on
  size_t summed;
  bool has_key; // there has been no other access
  struct clean_phases *clean;
  struct lds_owners of_one_access;
};

static inline u64 key_of_access(const struct patterned_access *access) {
  return hash_mix(hash_mix(access->pattern->key + ((u64)access->lowest << 32 | access->waves)) +
                  ((u64)(u32)access->distance << 8 | access->class.kind));
}

static inline u64 phase_key(struct lds_phase *phase) {
  while (phase->summed < phase->unlogged.count) phase->key += key_of_access(&phase->unlogged.items[phase->summed++]);
  return phase->key;
}

static inline _Atomic u64 *slot_of_phase(const struct lds_phase *phase, u64 key) {
  return &phase->clean->keys[key % CLEAN_PHASES];
}
static inline bool is_known_clean(const struct lds_phase *phase, u64 key) {
  return key && atomic_load_explicit(slot_of_phase(phase, key), memory_order_relaxed) == key;
}
static inline void note_clean(const struct lds_phase *phase, u64 key) {
  atomic_store_explicit(slot_of_phase(phase, key), key, memory_order_relaxed);
}

static inline void phase_empty_list(struct lds_phase *phase) {
  phase->unlogged.count = phase->numbers.count = phase->progress.count = phase->summed = phase->waves = 0;
}

// The access of each wave, and its second, as they would be logged.
enum { MOST_PARTS = 2 * MAX_GROUP_WAVES };
// Returns how many there are. `numbers` may be NULL.
u32 list_parts(const struct patterned_access *access, u64 group, const u32 *numbers,
               struct logged_access parts[MOST_PARTS]);
// Whether two waves of one store share a byte, but for those with just the same addresses.
bool waves_share_bytes(struct lds_phase *phase, const struct patterned_access *store, size_t lds_bytes);
bool twins_store_alike(const struct gang_access *store);
// Whether all the unlogged accesses are complete in a clock of the workgroup.
bool phase_is_complete(const struct lds_phase *phase, const struct clock *known);
void phase_free(struct lds_phase *phase);
