// A workgroup's log of global accesses: appending to it, finding its own stores, and committing it.
#include "memmodel/log.h"

#include "memmodel/transfer.h"

struct log_entry {
  struct allocation *allocation;
  struct note *notes;
  atomic_fn *atomic;
  u8 *data, *second; // a store's values or an atomic's arguments, as pack_lanes lays them out
  u64 base, lowest, end;
  u64 shards;
  u32 bytes, span_count;
  const struct lane_span *spans;
  const struct address_pattern *gang; // or NULL
};

static u64 shards_between(u64 address, u64 end) {
  u64 count = (end - 1) / SHARD_BYTES - address / SHARD_BYTES + 1, run = low_bits((u32)MIN(count, SHARDS));
  u32 first = shard_of(address);
  return run << first | run >> (-first % SHARDS);
}

// The shift keeps rows of a matrix, and buffers, from falling on the same bits.
static u32 dirty_bit(u64 line) { return (line + (line >> 12) * 67 + (line >> 22) * 1031) % DIRTY_BITS; }

// Lines that follow each other up to a multiple of 4,096 have bits that do.
#define EACH_DIRTY_WORD(bit, count, address, bytes)                                                                    \
  for (u64 line = (address) / DIRTY_LINE, end = ((address) + (bytes) - 1) / DIRTY_LINE + 1, bit, count;                \
       line < end && (bit = dirty_bit(line), count = MIN(MIN(end - line, 64 - bit % 64), 4096 - line % 4096));         \
       line += count)

ALWAYS_INLINE void mark_dirty(struct log *log, u64 address, u32 bytes) {
  EACH_DIRTY_WORD(bit, count, address, bytes) log->dirty[bit / 64] |= ~0ULL >> (64 - count) << bit % 64;
}

static bool maybe_dirty(const struct log *log, u64 address, u32 bytes) {
  EACH_DIRTY_WORD(bit, count, address, bytes)
  if (log->dirty[bit / 64] >> bit % 64 << (64 - count)) return true;
  return false;
}

static u8 *packed_copy(struct log *log, const struct access *access, const u32 *values) {
  if (!values) return NULL;
  u8 *packed = arena_raw(&log->arena, packed_size(access));
  pack_values(access, values, packed);
  return packed;
}

ALWAYS_INLINE void add_entry(struct log *log, struct log_entry *entry) {
  entry->shards = shards_between(entry->lowest, entry->end);
  VEC_PUSH(&log->entries, entry);
  log->shards |= entry->shards;
  log->touches_host |= entry->allocation->host_visible;
  if (!entry->data) return;
  EACH_SPAN(span, entry) mark_dirty(log, entry->base + span->offset, span->count * entry->bytes);
  log->lowest_write = log->writes.count ? MIN(log->lowest_write, entry->lowest) : entry->lowest;
  log->write_end = log->writes.count ? MAX(log->write_end, entry->end) : entry->end;
  log->wave_writes += entry->gang ? entry->gang->waves : 1;
  VEC_PUSH(&log->writes, entry);
}

void log_append(struct log *log, const struct access *access, struct allocation *allocation, struct note *notes) {
  u64 skipped = access->kind == ACCESS_LOAD ? access->repeats : 0;
  u32 span_count = (u32)__builtin_popcountll(run_starts(access, skipped));
  struct log_entry *entry = arena_raw(&log->arena, sizeof *entry + span_count * sizeof(struct lane_span));
  struct lane_span *span = (struct lane_span *)(entry + 1);
  *entry = (struct log_entry){.allocation = allocation,
                              .notes = notes,
                              .base = access->base,
                              .lowest = access->base + access->lowest,
                              .end = access->base + access->highest + access->bytes,
                              .bytes = access->bytes,
                              .span_count = span_count,
                              .spans = span};
  EACH_RUN (run, access, skipped) *span++ = (struct lane_span){access->offset[run.lane], (u16)run.lane, (u16)run.count};
  if (access->kind != ACCESS_LOAD) entry->data = packed_copy(log, access, access->data);
  if (access->kind == ACCESS_ATOMIC) {
    entry->second = packed_copy(log, access, access->second);
    entry->atomic = access->insn->memory.atomic;
  }
  add_entry(log, entry);
}

u8 *log_append_gang(struct log *log, const struct gang_access *access, struct allocation *allocation,
                    struct note *notes) {
  const struct address_pattern *pattern = access->pattern;
  struct log_entry *entry = arena_raw(&log->arena, sizeof *entry);
  *entry = (struct log_entry){.allocation = allocation,
                              .notes = notes,
                              .base = access->address,
                              .lowest = access->address,
                              .end = access->address + pattern_extent(pattern),
                              .bytes = pattern->bytes,
                              .span_count = pattern->span_count,
                              .spans = pattern->spans,
                              .gang = pattern};
  if (access->kind == ACCESS_STORE)
    entry->data = arena_raw(&log->arena, (size_t)pattern->waves * pattern->lanes * pattern->bytes);
  add_entry(log, entry);
  return entry->data;
}

static bool may_meet(const struct log_entry *entry, const struct access *access) {
  return entry->lowest < access->base + access->highest + access->bytes && access->base + access->lowest < entry->end;
}

// How many runs there are in those waves' stores of the entry that may meet the access.
static u32 runs_near(const struct log_entry *entry, const struct access *access) {
  if (!may_meet(entry, access)) return 0;
  if (!entry->gang) return entry->span_count;
  struct hull hull = {access->base + access->lowest, access->base + access->highest + access->bytes};
  u32 runs = 0;
  EACH_PART(part, entry->gang)
  if (hulls_meet(hull, (struct hull){entry->base + part->start, entry->base + part->start + part->span + entry->bytes}))
    runs += (u32)__builtin_popcountll(part->runs.starts);
  return runs;
}

bool log_misses_gang(const struct log *log, const struct gang_access *access) {
  if (!log->writes.count || !hulls_meet(gang_hull(access), (struct hull){log->lowest_write, log->write_end}))
    return true;
  EACH_SPAN(span, access->pattern)
  if (maybe_dirty(log, access->address + span->offset, span->count * access->pattern->bytes)) return false;
  return true;
}

enum overlap log_overlap(struct log *log, const struct access *access) {
  if (access->base + access->lowest >= log->write_end ||
      access->base + access->highest + access->bytes <= log->lowest_write)
    return OVERLAP_NONE;
  bool dirty = false;
  EACH_RUN (run, access, access->repeats)
    if ((dirty = maybe_dirty(log, access->base + access->offset[run.lane], run.count * access->bytes))) break;
  if (!dirty) return OVERLAP_NONE;
  enum { MOST_PAIRS = 1024 };
  u64 near = 0;
  bool meets_atomic = false;
  VEC_EACH (entry, &log->writes) {
    u32 runs = runs_near(*entry, access);
    near += runs;
    meets_atomic |= runs && (*entry)->atomic;
  }
  log->size += log->wave_writes;
  if (meets_atomic || near * (u32)__builtin_popcountll(run_starts(access, 0)) > MOST_PAIRS) return OVERLAP_TANGLED;
  log->size += near * sizeof(struct lane_span);
  return near ? OVERLAP_STORES : OVERLAP_NONE;
}

static void forward_span(const struct log_entry *entry, const struct lane_span *span, const struct access *access,
                         u8 *loaded) {
  u64 stored = entry->base + span->offset, stored_end = stored + (u64)span->count * entry->bytes;
  EACH_RUN (run, access, 0) {
    u64 read = access->base + access->offset[run.lane];
    u64 from = MAX(read, stored), to = MIN(read + (u64)run.count * access->bytes, stored_end);
    if (from < to)
      memcpy(loaded + (size_t)run.lane * access->bytes + (from - read),
             entry->data + (size_t)span->lane * entry->bytes + (from - stored), to - from);
  }
}

void log_forward(const struct log *log, const struct access *access) {
  u8 loaded[MAX_LANES * 64];
  struct access packed = *access;
  pack_values(access, access->result, loaded);
  VEC_EACH (entry, &log->writes)
    for (u32 i = 0; may_meet(*entry, access) && i < (*entry)->span_count; i++)
      forward_span(*entry, &(*entry)->spans[i], access, loaded);
  for (u32 lane = 0; lane < MAX_LANES; lane++) packed.offset[lane] = lane * access->bytes;
  access_classify(&packed, MAX_LANES);
  load_lanes(&packed, loaded + packed.lowest);
}

void log_clear_stored_bytes(const struct log *log, const struct access *access, u64 masks[MAX_LANES]) {
  VEC_EACH (entry, &log->writes)
    for (u32 i = 0; may_meet(*entry, access) && i < (*entry)->span_count; i++) {
      u64 stored = (*entry)->base + (*entry)->spans[i].offset,
          stored_end = stored + (u64)(*entry)->spans[i].count * (*entry)->bytes;
      EACH_RUN (run, access, 0) {
        u64 read = access->base + access->offset[run.lane];
        if (read >= stored_end || read + (u64)run.count * access->bytes <= stored) continue;
        for (u32 lane = run.lane; lane < run.lane + run.count; lane++, read += access->bytes) {
          u64 from = MAX(read, stored), to = MIN(read + access->bytes, stored_end);
          if (from < to) masks[lane] &= ~(low_bits((u32)(to - from)) << (from - read));
        }
      }
    }
}

static u64 argument_of(const u8 *packed, u32 bytes, u32 lane) {
  return !packed ? 0 : bytes == 4 ? ((const u32 *)packed)[lane] : ((const u64 *)packed)[lane];
}

static void work_out_atomics(const struct log_entry *entry, const struct lane_span *span, const u8 *before, u8 *after) {
  u32 bytes = entry->bytes, i = 0;
  if (entry->atomic == add_words) {
    const u32 *old = (const u32 *)before, *data = (const u32 *)entry->data + span->lane;
    for (; i + CHUNK_LANES <= span->count; i += CHUNK_LANES)
      *(u32x8_unaligned *)((u32 *)after + i) = *(const u32x8_unaligned *)&old[i] + *(const u32x8_unaligned *)&data[i];
    for (; i < span->count; i++) ((u32 *)after)[i] = old[i] + data[i];
  }
  for (; i < span->count; i++) {
    u64 new = entry->atomic(argument_of(before, bytes, i), argument_of(entry->data, bytes, span->lane + i),
                            argument_of(entry->second, bytes, span->lane + i));
    if (bytes == 4) ((u32 *)after)[i] = (u32)new;
    else ((u64 *)after)[i] = new;
  }
}

// Lanes that follow each other in one shard are one piece, as a store's are.
static void commit_atomics(const struct log_entry *entry, const struct lane_span *span, u64 shards) {
  u64 address = entry->base + span->offset;
  u32 bytes = entry->bytes;
  if (span->count == 1 || entry->allocation->host_visible ||
      shard_of(address) != shard_of(address + (u64)span->count * bytes - 1)) {
    for (u32 lane = span->lane; lane < span->lane + span->count; lane++, address += bytes)
      if (shards >> shard_of(address) & 1)
        commit_atomic(entry->notes, entry->allocation, address, bytes, lane, entry->atomic,
                      argument_of(entry->data, bytes, lane), argument_of(entry->second, bytes, lane));
    return;
  }
  if (!(shards >> shard_of(address) & 1)) return;
  _Alignas(32) u8 after[MAX_LANES * sizeof(u64)];
  work_out_atomics(entry, span, allocation_at(entry->allocation, address), after);
  commit_bytes(entry->notes, entry->allocation, address, span->count * bytes, span->lane, after, shards);
}

// Scattered pieces miss the host's caches, which it can serve side by side.
static NOINLINE void look_ahead(const struct log_entry *entry, const struct lane_span *span, u64 shards) {
  u64 addresses[MAX_LANES];
  u32 count = 0;
  for (size_t left = MIN(entry->spans + entry->span_count - span, MAX_LANES); left; left--, span++) {
    addresses[count] = entry->base + span->offset;
    count += shards >> shard_of(addresses[count]) & 1;
  }
  for (u32 i = 0; i < count && entry->data; i++) __builtin_prefetch(allocation_at(entry->allocation, addresses[i]), 1);
  for (struct note *note = entry->notes; note; note = note->next)
    if (note->look_ahead) note->look_ahead(note, entry->allocation, addresses, count);
}

static void commit_entry(const struct log_entry *entry, u64 shards) {
  enum { MANY_SPANS = 8, FAR_APART = 1 << 16 };
  bool is_scattered = entry->span_count >= MANY_SPANS && entry->end - entry->lowest > FAR_APART;
  EACH_SPAN(span, entry) {
    if (is_scattered && !((span - entry->spans) % MAX_LANES)) look_ahead(entry, span, shards);
    if (entry->atomic) commit_atomics(entry, span, shards);
    else
      commit_bytes(entry->notes, entry->allocation, entry->base + span->offset, span->count * entry->bytes, span->lane,
                   entry->data ? entry->data + (size_t)span->lane * entry->bytes : NULL, shards);
  }
}

void log_commit(const struct log *log, u64 shards, bool host_visible) {
  if (!(log->shards & shards) || (host_visible && !log->touches_host)) return;
  enum { AHEAD = 6 };
  for (size_t i = 0; i < log->entries.count; i++) {
    // A round's logs outgrow the host's nearer caches. An entry's notes lie just before it.
    uintptr_t later = (uintptr_t)log->entries.items[MIN(i + AHEAD, log->entries.count - 1)];
    for (uintptr_t at = later - 2 * HOST_LINE; at <= later + HOST_LINE; at += HOST_LINE)
      __builtin_prefetch((const void *)at);
    const struct log_entry *entry = log->entries.items[i];
    if (entry->shards & shards && entry->allocation->host_visible == host_visible) commit_entry(entry, shards);
  }
}

void log_clear(struct log *log) {
  if (log->writes.count) memset(log->dirty, 0, sizeof log->dirty);
  log->entries.count = log->writes.count = log->wave_writes = log->size = log->shards = 0;
  log->touches_host = false;
  arena_reset(&log->arena);
}

void log_free(struct log *log) {
  VEC_FREE(&log->entries);
  VEC_FREE(&log->writes);
  arena_free(&log->arena);
}
