// What the two halves of the replayer share: replay_world.c for code, works and memory, replay_events.c for waves.
#pragma once

#include "checkers/engines/engines.h"
#include "checkers/trace/replayer.h"
#include "memmodel/garbage.h"

struct replayed_place {
  struct group_info info;
  void *state; // the detector's
  u8 *lds;
  u32 lds_bytes;
  u64 number;
  bool has_begun, has_completed_barrier;
  struct progress progress[MAX_GROUP_WAVES];
};

struct replayer {
  const u8 *next, *end;
  const char *problem; // the first; after it, every number reads as its least value and nothing is replayed
  struct trace_summary summary;

  const struct checker *checker; // NULL before the settings
  void *self;
  struct check_context context;
  struct engine_settings settings;

  struct traced_code *code, own_code;
  VEC(struct code_object *) objects;
  struct map insns;           // of the programs that it decoded itself, by program and address
  VEC(size_t) indexed_blocks; // how many of each program's blocks are in `insns`
  struct work_list works;
  struct map allocations, places;
  struct garbage garbage;
  struct arena arena;
  struct error error;

  struct replayed_place *place;
  u32 wave;
  VEC(struct replayed_access {
    struct note *notes;
    struct allocation *allocation;
  })
  accesses; // the global ones of this round
  struct arena notes;
  u64 last_note, last_address;
};

// Returns whether all is still well.
static inline bool require(struct replayer *replayer, bool condition, const char *problem) {
  if (UNLIKELY(!condition) && !replayer->problem) replayer->problem = problem;
  return !replayer->problem;
}

static inline u64 take(struct replayer *replayer) {
  u64 number = 0;
  for (u32 shift = 0; require(replayer, replayer->next < replayer->end && shift < 64, "a record is cut short");
       shift += 7) {
    number |= (u64)(*replayer->next & 0x7f) << shift;
    if (*replayer->next++ < 0x80) return number;
  }
  return 0;
}

static inline u64 take_within(struct replayer *replayer, u64 least, u64 most) {
  u64 number = take(replayer);
  return require(replayer, number >= least && number <= most, "a number is out of range") ? number : least;
}

// NULL if there are not so many.
static inline const u8 *take_bytes(struct replayer *replayer, u64 count) {
  if (!require(replayer, count <= (u64)(replayer->end - replayer->next), "a record is cut short")) return NULL;
  replayer->next += count;
  return replayer->next - count;
}

// NULL for a number that names nothing.
static inline void *take_entry(struct replayer *replayer, const struct map *map) {
  void *entry = map_get(map, take(replayer));
  return require(replayer, entry, "a record names something that is not there") ? entry : NULL;
}

const struct work *take_work(struct replayer *replayer);

#define TELL(replayer, hook, ...)                                                                                      \
  do {                                                                                                                 \
    if ((replayer)->checker->hook && !(replayer)->problem) (replayer)->checker->hook(__VA_ARGS__);                     \
  } while (0)

typedef void replay_function(struct replayer *replayer);
replay_function replay_copy, replay_create_place, replay_destroy_place, replay_begin_group, replay_committed,
    replay_wave, replay_access, replay_cache, replay_barrier, replay_wave_end, replay_piece, replay_round_end;
void destroy_place(struct replayer *replayer, struct replayed_place *place);
