// The weak model: by seed, a store stays hidden from other workgroups for as long as the target allows.
//
// Memory itself always holds the newest value, so that checkers and the host see one plain order. What is kept here
// is the value that a hidden store replaced, which other workgroups' loads get instead. A store is revealed
//   - once it is waited for, if it carries device scope or the target writes through;
//   - otherwise once a later write-back of its workgroup is waited for;
//   - when another workgroup writes its line, or has looked at it many times, or nothing else can happen.
#include "isa/program.h"
#include "memmodel/model.h"
#include "memmodel/stale_lines.h"
#include "memmodel/transfer.h"
#include "support/hash.h"

enum { LINE = 64, MOST_HIDDEN_LINES = 1 << 16, PATIENCE = 256, MARKED_PATIENCE = 2 };

struct hidden_line {
  u64 cluster;
  u64 mask;  // the bytes that are hidden
  u64 since; // counts stores; tells this hiding from an earlier one of the line
  u32 looks;
  u8 old[LINE];
};

// Reveals bytes when a wave's counter gets there: those of one store, or for a write-back all that came before it.
struct promise {
  const struct wave *wave;
  u32 queue, sequence;
  u64 line, mask, store;
};

struct cluster_stores {
  VEC(struct promise) awaited;
  VEC(struct promise) dirty; // need a write-back first
};

struct weak {
  u64 seed, stores;
  struct map lines, clusters;
  struct stale_lines stale;
};

static void *create(u64 seed) {
  struct weak *weak = NEW(struct weak);
  weak->seed = seed;
  return weak;
}

static bool drain(void *state) {
  struct weak *weak = state;
  bool any = weak->lines.count;
  MAP_EACH (line, &weak->lines) free(line->value);
  MAP_EACH (cluster, &weak->clusters) {
    struct cluster_stores *stores = cluster->value;
    VEC_FREE(&stores->awaited);
    VEC_FREE(&stores->dirty);
    free(stores);
  }
  map_free(&weak->lines);
  map_free(&weak->clusters);
  stale_lines_clear(&weak->stale);
  return any;
}

static void destroy(void *state) {
  drain(state);
  free(state);
}

static void reveal(struct weak *weak, u64 line, u64 mask) {
  struct hidden_line *hidden = map_get(&weak->lines, line);
  if (!hidden || (hidden->mask &= ~mask)) return;
  map_remove(&weak->lines, line);
  free(hidden);
}

static void keep_promise(struct weak *weak, const struct promise *promise) {
  const struct hidden_line *hidden = map_get(&weak->lines, promise->line);
  if (hidden && hidden->since <= promise->store) reveal(weak, promise->line, promise->mask);
}

static void keep_promises(const struct requester *requester, bool ending, bool of_others) {
  struct weak *weak = requester->state;
  struct cluster_stores *stores = map_get(&weak->clusters, requester->cluster);
  if (!stores) return;
  size_t kept = 0;
  VEC_EACH (promise, &stores->awaited) {
    bool due = promise->wave != requester->wave
                   ? of_others
                   : (ending || promise->wave->progress.done[promise->queue] >= promise->sequence);
    if (due) keep_promise(weak, promise);
    else stores->awaited.items[kept++] = *promise;
  }
  stores->awaited.count = kept;
}

static void on_fence(const struct requester *requester, const struct insn *insn) {
  struct weak *weak = requester->state;
  struct cluster_stores *stores = map_get(&weak->clusters, requester->cluster);
  if (insn->memory.invalidates >> CACHE_FAR & 1) stale_lines_invalidate(&weak->stale, weak->seed, requester);
  if (stores && insn->memory.writes_back && insn->memory.scope >= SCOPE_DEVICE && insn->memory.queues) {
    u32 queue = (u32)__builtin_ctz(insn->memory.queues);
    size_t awaited = stores->awaited.count, others = stores->dirty.count;
    // It covers what other waves have stored too, whether or not their own promise comes first.
    for (size_t i = 0; i < awaited + others; i++) {
      struct promise promise = i < awaited ? stores->awaited.items[i] : stores->dirty.items[i - awaited];
      if (i < awaited && promise.wave == requester->wave) continue;
      promise.wave = requester->wave;
      promise.queue = queue;
      promise.sequence = requester->wave->progress.issued[queue];
      VEC_PUSH(&stores->awaited, promise);
    }
    stores->dirty.count = 0;
    if (stores->awaited.count > MOST_HIDDEN_LINES) drain(requester->state);
  }
  keep_promises(requester, insn->flow == FLOW_STOP, false);
}

// The part of one lane's bytes that lies in one line.
struct part {
  u64 line, mask;
  u32 first, bytes, done; // `done` of the lane's bytes come before it
};

static bool next_part(const struct access *access, u64 lane, struct part *part) {
  part->done += part->bytes;
  u64 address = access->base + access->offset[lane] + part->done;
  part->line = address / LINE;
  part->first = address % LINE;
  part->bytes = MIN(access->bytes - part->done, LINE - part->first);
  part->mask = low_bits(part->bytes) << part->first;
  return part->bytes;
}

static void hide(const struct requester *requester, const struct access *access, const struct allocation *allocation,
                 const struct part *part) {
  struct weak *weak = requester->state;
  struct hidden_line *hidden = map_get(&weak->lines, part->line);
  if (!hidden) {
    map_put(&weak->lines, part->line, hidden = NEW(struct hidden_line));
    *hidden = (struct hidden_line){.cluster = requester->cluster, .since = weak->stores};
  }
  // Only the newest store to a byte is hidden, so that a stale load reads from the one before.
  EACH_BIT (byte, part->mask) hidden->old[byte] = *allocation_at(allocation, part->line * LINE + byte);
  hidden->mask |= part->mask;
  struct cluster_stores *stores = map_get(&weak->clusters, requester->cluster);
  if (!stores) map_put(&weak->clusters, requester->cluster, stores = NEW(struct cluster_stores));
  struct promise promise = {requester->wave, access->queue, requester->wave->progress.issued[access->queue] + 1,
                            part->line,      part->mask,    weak->stores};
  bool goes_through =
      access->insn->memory.scope >= SCOPE_DEVICE || access->insn->program->config.memory->writes_through;
  if (goes_through) VEC_PUSH(&stores->awaited, promise);
  else VEC_PUSH(&stores->dirty, promise);
  if (stores->awaited.count + stores->dirty.count > MOST_HIDDEN_LINES) drain(weak);
}

static void prepare_write(const struct requester *requester, const struct access *access,
                          const struct allocation *allocation) {
  struct weak *weak = requester->state;
  if (weak->lines.count > MOST_HIDDEN_LINES) drain(weak);
  weak->stores++;
  bool late = access->kind == ACCESS_STORE && hash_pair(weak->seed, weak->stores) % 4;
  EACH_BIT (lane, access->lanes)
    for (struct part part = {0}; next_part(access, lane, &part);) {
      const struct hidden_line *hidden = map_get(&weak->lines, part.line);
      if (hidden && hidden->cluster != requester->cluster) reveal(weak, part.line, ~0ULL);
      if (late) hide(requester, access, allocation, &part);
      else reveal(weak, part.line, part.mask);
    }
}

static const struct hidden_line *hidden_from(const struct requester *requester, const struct part *part) {
  const struct hidden_line *hidden = map_get(&((struct weak *)requester->state)->lines, part->line);
  return hidden && hidden->cluster != requester->cluster && hidden->mask & part->mask ? hidden : NULL;
}

// A load that could be atomic gets all of a store or none.
static u64 stale_lanes(const struct requester *requester, const struct access *access) {
  bool is_indivisible = access->bytes <= 8 || access->insn->memory.scope > SCOPE_WAVE;
  u64 lanes = 0;
  EACH_BIT (lane, access->lanes) {
    bool any = false, all = true;
    for (struct part part = {0}; next_part(access, lane, &part);) {
      const struct hidden_line *hidden = hidden_from(requester, &part);
      any |= hidden != NULL;
      all &= hidden && !(part.mask & ~hidden->mask);
    }
    lanes |= (u64)(is_indivisible ? all : any) << lane;
  }
  return lanes;
}

static enum verdict consider(const struct requester *requester, const struct access *access) {
  return access->kind == ACCESS_LOAD && stale_lanes(requester, access) ? VERDICT_STALE : VERDICT_GO;
}

static void load_old_values(const struct requester *requester, const struct access *access, u64 lanes) {
  EACH_BIT (lane, lanes) {
    u8 bytes[64];
    lane_to_bytes(access, access->result, (u32)lane, bytes);
    for (struct part part = {0}; next_part(access, lane, &part);) {
      const struct hidden_line *hidden = hidden_from(requester, &part);
      if (hidden)
        EACH_BIT (byte, hidden->mask & part.mask) bytes[part.done + byte - part.first] = hidden->old[byte];
    }
    lane_from_bytes(access, (u32)lane, bytes);
  }
}

// A load that has seen a store shows it to all. A marked load is likely to be waiting for the store. One that sees its
// own workgroup's store has seen it for the whole device.
static void count_looks(const struct requester *requester, const struct access *access, u64 stale) {
  struct weak *weak = requester->state;
  bool marked = access->insn->memory.scope >= SCOPE_DEVICE;
  u64 last_line = 0;
  EACH_BIT (lane, access->lanes)
    for (struct part part = {0}; next_part(access, lane, &part); last_line = part.line) {
      struct hidden_line *hidden = map_get(&weak->lines, part.line);
      if (!hidden || !(hidden->mask & part.mask)) continue;
      if (hidden->cluster == requester->cluster) reveal(weak, part.line, marked ? part.mask : 0);
      else if (!(stale >> lane & 1)) reveal(weak, part.line, part.mask);
      else if (part.line != last_line && ++hidden->looks >= (marked ? MARKED_PATIENCE : PATIENCE))
        reveal(weak, part.line, ~0ULL);
    }
}

static void access_weakly(const struct requester *requester, const struct access *access, struct allocation *allocation,
                          struct note *notes, enum verdict verdict) {
  u64 stale = verdict == VERDICT_STALE ? stale_lanes(requester, access) : 0;
  keep_promises(requester, false,
                access->kind != ACCESS_LOAD && access->insn->program->config.memory->release_covers_group);
  if (access->kind != ACCESS_LOAD) prepare_write(requester, access, allocation);
  sc_model.access(requester, access, allocation, notes, verdict);
  load_old_values(requester, access, stale);
  struct weak *weak = requester->state;
  if (access->kind != ACCESS_LOAD) {
    stale_lines_write(&weak->stale, weak->seed, requester, access);
    return;
  }
  count_looks(requester, access, stale);
  stale_lines_load(&weak->stale, weak->seed, requester, access, allocation);
}

const struct memory_model weak_model = {.serial = true,
                                        .late_loads = true,
                                        .consider = consider,
                                        .stale_lanes = stale_lanes,
                                        .access = access_weakly,
                                        .create = create,
                                        .destroy = destroy,
                                        .on_fence = on_fence,
                                        .drain = drain};
