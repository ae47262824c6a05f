// The history of a byte: the accesses to it that a later one could still race with. It is four lists, newest first, so
// that an access looks only at those that it could race with. Histories are shared, so a change makes a new one.
//
//     63      52 51                         3 2   0
//    |  origin  |          pointer           | tag |      a cell
//
// The origin is the low bits of the address at which lane 0's bytes would start, which gives the lane that touched a
// byte. Inside an entry or a history it is relative to the cell that points there, so the rows of a tile share them.
#pragma once

#include "checkers/race/explain.h"

typedef u64 cell; // 0 is the empty history

enum { LINE_BYTES = 64, LINE_SHIFT = 6, ORIGIN_SHIFT = 52, TAG_BITS = 7 };

// "Coherent" is at the widest scope that the space has: two such accesses never race.
enum history_list { PLAIN_READS, PLAIN_WRITES, COHERENT_READS, COHERENT_WRITES, LIST_COUNT };

// Below TAG_HISTORY the tag is the one list that the history has. shadow.h has TAG_SPLIT, and collect.c TAG_MOVED.
enum { TAG_HISTORY = LIST_COUNT, TAG_SPLIT, TAG_MOVED = 7 };

struct history_entry {
  cell next;
  struct access_record record;
  // Present for a write: an atomic's release sequence; or a store's release, which may count only an earlier store.
  const struct clock *sent[];
};

struct access_history {
  cell lists[LIST_COUNT];
};
// A history's cell for its plain writes has this tag if they hold a newer write than the coherent ones.
enum { TAG_NEWEST = 1 };

static inline u32 tag_of(cell value) { return value & TAG_BITS; }
static inline void *target_of(cell value) {
  return (void *)(value & low_bits(ORIGIN_SHIFT) & ~(u64)TAG_BITS); // NOLINT(performance-no-int-to-ptr): see above
}
static inline cell origin_of(cell value) { return value & ~low_bits(ORIGIN_SHIFT); }
static inline cell shifted(cell value, cell origin) { return value ? value + origin : 0; }
static inline size_t entry_bytes(const struct access_record *record) {
  return sizeof(struct history_entry) + (record->traits & TRAIT_WRITES ? sizeof(void *) : 0);
}

enum { TALLIES = 8 };

// Names one access, or one outcome of a compare-and-swap.
struct access_key {
  u64 group, sequence;
};
static inline struct access_key key_for(u64 group, u64 sequence, u16 traits) {
  return (struct access_key){group, 2 * sequence + !!(traits & TRAIT_FAILED_SWAP)};
}
static inline struct access_key key_of(const struct current_access *current) {
  return key_for(current->record.group, current->sequence, current->record.traits);
}
static inline bool same_key(struct access_key a, struct access_key b) {
  return a.sequence == b.sequence && a.group == b.group;
}

// What one thread needs to write histories: there is one per shard of global memory, and one per workgroup.
struct history_writer {
  struct heap_cursor cursor;
  struct findings *findings;
  struct stream_order *order;
  struct relation_cache relations;
  // All the lists that one access starts share an entry.
  struct access_key sole_key;
  const struct history_entry *sole;
  VEC(cell) kept;
  // Of the access that is being judged:
  bool line_was_loaded; // by its launch
  bool may_meet_peer;   // an access of another GPU in the coherent lists may race with it

  u32 tally_count;
  struct race_tally tallies[TALLIES];
};

// Bytes that an access touches. `after` is NULL for a load, and for an access that is only to be remembered.
struct touched_bytes {
  u64 address, end;
  u64 origin;               // where lane 0's bytes would start
  const u8 *before, *after; // at `address`
  const struct allocation *allocation;
};

enum update_mode {
  JUDGE_ACCESS,
  JUDGE_SILENT_WRITE, // it leaves the bytes as they are
  ONLY_REMEMBER,      // it is known to race with nothing there, and need not be the newest
};

// The current access, as it reaches one cell.
struct cell_update {
  struct history_writer *writer;
  const struct current_access *current;
  const struct touched_bytes *bytes;
  u64 address, end;
  bool has_raced;
};

// Judges the access against the history, tallies its races, and returns the history with it.
cell history_add(struct cell_update *update, cell old, enum update_mode mode);
bool history_has_unordered_write(const struct cell_update *update, cell value);
void history_report_tallies(struct history_writer *writer, const struct current_access *current,
                            const struct allocation *allocation);

struct history_entry *history_newest_write(cell value);
ALWAYS_INLINE struct history_entry *history_entry_create(struct heap_cursor *cursor, const struct access_record *record,
                                                         cell next, const struct clock *sent) {
  struct history_entry *entry = heap_take(cursor, entry_bytes(record));
  entry->next = next;
  copy_record(&entry->record, record);
  if (record->traits & TRAIT_WRITES) entry->sent[0] = sent;
  return entry;
}
// What a read of the write acquires, or NULL.
const struct clock *released_by(struct heap_cursor *cursor, const struct history_entry *write);
// Marks a write as OBSERVED, and the atomics that it was built on. Other threads may be marking the same entries.
void observe(struct history_entry *write);

// What a write takes the place of, among the accesses that it is ordered after or is reported with.
enum replaces { NOTHING, ITS_RIVALS, ITS_LIKE, EVERYTHING };

ALWAYS_INLINE enum replaces what_it_replaces(const struct current_access *current, enum history_list list) {
  const struct access_record *record = &current->record;
  if (!(record->traits & TRAIT_WRITES)) return NOTHING;
  if (list == COHERENT_READS && record->traits & TRAIT_VOLATILE) return EVERYTHING;
  if (scope_of(record) || is_atomic(record)) return ITS_LIKE;
  // An atomic that does not race with this store could still race with a read before it.
  bool may_be_exempt = record->traits & (TRAIT_MAY_BE_ATOMIC | TRAIT_MAY_SET_FLAG) && current->rules->has_atomics;
  return list == PLAIN_READS && may_be_exempt ? ITS_RIVALS : EVERYTHING;
}

ALWAYS_INLINE enum history_list list_of(const struct access_record *record) {
  bool is_coherent = scope_of(record) >= SCOPE_DEVICE;
  if (!(record->traits & TRAIT_WRITES)) return is_coherent ? COHERENT_READS : PLAIN_READS;
  return is_coherent && !(record->traits & (TRAIT_UPDATE | TRAIT_VOLATILE)) ? COHERENT_WRITES : PLAIN_WRITES;
}

// The usual update in place: a byte has only been read, by the wave that now stores to it.
ALWAYS_INLINE bool replaces_own_reads(const struct current_access *current) {
  return !(current->record.traits & TRAIT_ASYNC) && what_it_replaces(current, PLAIN_READS) == EVERYTHING;
}
ALWAYS_INLINE bool is_only_read_by(cell old, u64 group, u32 wave) {
  const struct history_entry *read = target_of(old);
  return tag_of(old) == PLAIN_READS && !read->next && read->record.traits == TRAIT_READS &&
         read->record.group == group && read->record.wave == wave;
}

// Makes the entry that all the lists share which an access starts, but for its record.
ALWAYS_INLINE struct history_entry *create_sole(struct history_writer *writer, struct access_key key, u16 traits,
                                                const struct release *release) {
  struct history_entry *entry = heap_take(&writer->cursor, entry_bytes(&(struct access_record){.traits = traits}));
  entry->next = 0;
  if (traits & TRAIT_WRITES) entry->sent[0] = (const struct clock *)release;
  writer->sole_key = key;
  writer->sole = entry;
  return entry;
}
