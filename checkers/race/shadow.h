// The accesses to each byte that a later one could still race with.
//
// A line of 64 bytes has one cell while all its bytes have one history, and is otherwise split into cells of 32, 16,
// ... 1 bytes. A history is four lists, newest first, so that an access looks only at those it could race with.
//
//     63      52 51                         3 2   0
//    |  origin  |          pointer           | tag |      a cell
//
// The origin is the low bits of the address at which lane 0's bytes would start, which gives the lane that touched a
// byte. Inside an entry or a history it is relative to the cell that points there, so the rows of a tile share them.
#pragma once

#include "checkers/race/rule.h"

#include <stdatomic.h>

typedef u64 cell; // 0 is the empty history

enum { LINE_BYTES = 64, LINE_SHIFT = 6, ORIGIN_SHIFT = 52, TAG_BITS = 7 };

// "Coherent" is at the widest scope that the space has: two such accesses never race.
enum list { PLAIN_READS, PLAIN_WRITES, COHERENT_READS, COHERENT_WRITES, LIST_COUNT };
// Below TAG_HISTORY the tag is the one list that the history has. A split cell's origin is log2 of its parts' size.
enum { TAG_HISTORY = LIST_COUNT, TAG_SPLIT, TAG_MOVED = 7 };

// What a chain takes along when it leaves a wave through a write.
struct release {
  struct knowledge known;
  struct frontier own;
  u64 group;
  u32 wave, waves;
  const struct sequence *_Atomic begun; // by the store that it was made for, once that is needed
};

// What a chain brings to a wave. The fresh clocks are of use only in the workgroup that they come from.
struct message {
  const struct clock *seen, *fresh[CACHE_COUNT];
  u64 group;
};

// Atomics pass on the releases before them. They are joined only when somebody reads one.
struct sequence {
  const struct sequence *earlier;
  const struct release *last;
  const struct message *_Atomic joined;
};

struct entry {
  cell next;
  struct record record;
  // Present for a write: an atomic's sequence, or a store's release, whose own frontier may lack the store itself.
  const void *sent[];
};

struct history {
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
static inline cell next_in_list(cell list) {
  return shifted(((const struct entry *)target_of(list))->next, origin_of(list));
}
static inline size_t entry_bytes(const struct record *record) {
  return sizeof(struct entry) + (record->traits & TRAIT_WRITES ? sizeof(void *) : 0);
}
static inline u32 part_shift(cell split) { return (u32)(split >> ORIGIN_SHIFT); }

struct shadow {
  cell *lines;
  u64 first_line, line_count;
  u8 *touched_pages; // for global memory: whether the lines of each SHARD_BYTES may hold anything
};

// The first line of a page, or the end.
static inline cell *shadow_page(const struct shadow *shadow, u64 page) {
  enum { PAGE_LINES = SHARD_BYTES / LINE_BYTES };
  return shadow->lines + (page ? MIN(page * PAGE_LINES - shadow->first_line % PAGE_LINES, shadow->line_count) : 0);
}

enum relation { SAME_WORK, CONCURRENT, BEFORE, SETTLED }; // SETTLED is before all future work too

enum { TALLIES = 8 };

// A race that some lanes of the visit are in, with the first of its bytes.
struct tally {
  struct record earlier;
  enum cause cause;
  u64 lanes, address;
  u32 earlier_lane;
};

// What one thread needs to write histories: there is one per shard of global memory, and one per workgroup.
struct scribe {
  _Alignas(64) struct cursor cursor;
  struct race *race;
  u64 touched_bytes;
  struct arena parts; // of split lines
  cell *free_parts[LINE_SHIFT];
  // Neighbouring cells mostly go through the same change.
  struct {
    u64 group, sequence;
    cell from, to;
  } memo;
  struct {
    u64 group, sequence;
    const struct entry *entry;
  } alone;
  struct {
    u64 own_work, first_group, groups;
    enum relation relation;
  } other_work;
  VEC(cell) kept;
  u32 tally_count;
  struct tally tallies[TALLIES];
};

// Bytes that a visit touches. `after` is NULL for a load, and for an access that is only to be remembered.
struct span {
  u64 address, end;
  u64 origin;               // where lane 0's bytes would start
  const u8 *before, *after; // at `address`
  const struct allocation *allocation;
};

// Judges the visit against each byte's history, tallies the races, and adds it.
void shadow_visit(struct shadow *shadow, struct scribe *scribe, const struct visit *visit, const struct span *span);
// Adds an access that is known to race with nothing there, and which need not be the newest.
void shadow_remember(struct shadow *shadow, struct scribe *scribe, const struct visit *visit, const struct span *span);
// Gives back the parts that the line had.
void shadow_set_line(struct scribe *scribe, cell *line, cell value);
// The last write to a byte, or NULL. Moves `address` past the bytes that are known to have the same one.
struct entry *shadow_newest_write(const struct shadow *shadow, u64 *address);

// history.c: the change to one cell.
enum manner { AS_NEW, AS_SILENT, AS_REMEMBERED };
struct change {
  struct scribe *scribe;
  const struct visit *visit;
  const struct span *span;
  u64 address, end;
  bool has_raced;
};
cell history_add(struct change *change, cell old, enum manner manner);
bool history_has_unordered_write(const struct change *change, cell value);
struct entry *history_newest_write(cell value);
struct entry *entry_create(struct cursor *cursor, const struct record *record, cell next, const void *sent);

// works.c
enum relation relation_to(struct scribe *scribe, const struct work *work, u64 group);

// explain.c
void tally_race(const struct change *change, cell list, enum cause cause);
void report_tallies(struct scribe *scribe, const struct visit *visit, const struct allocation *allocation);
