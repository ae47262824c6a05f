// Copies and fills. Each happens whole, between two rounds.
#include "emu/lifetime.h"

#include <inttypes.h>

// From the start of the first row to the end of the last; all ones if that overflows.
static u64 extent(const struct copy *copy, const struct consan_region *region) {
  u64 bytes;
  bool overflows = __builtin_mul_overflow(copy->rows - 1, region->pitch, &bytes) ||
                   __builtin_add_overflow(bytes, copy->row_bytes, &bytes);
  return overflows ? ~0ULL : bytes;
}

static void report_miss(struct consan_device *machine, const struct job *job, const struct consan_region *region,
                        bool writes) {
  const struct allocation *near = memory_near(&machine->memory, region->address);
  bool freed = near && !near->host;
  struct site site = {.role = writes ? "write" : "read", .group = job->work.first_group, .wave = -1, .lane = -1};
  i64 offset = (i64)(region->address - (near ? near->address : 0));
  struct arena arena = {0};
  const char *where = freed  ? "memory that has been freed"
                      : near ? "more than its buffer holds"
                             : "memory in no allocation";
  struct finding finding = {
      .kind = freed ? "use-after-free" : "out-of-bounds",
      .moment = {machine->progress.rounds, site.group, 0, 0},
      .sites = &site,
      .site_count = 1,
      .message = arena_format(&arena, "this %s %s %s", job->work.name, writes ? "writes" : "reads", where),
      .space = space_name(SPACE_GLOBAL),
      .buffer = near,
      .offset = offset,
  };
  if (near && !freed)
    finding.detail =
        arena_format(&arena, "It touches %" PRIu64 " bytes at offset %" PRId64 ", and the buffer holds %" PRIu64 ".",
                     extent(&job->copy, region), offset, near->bytes);
  fail(&machine->error, "%s", finding.message);
  if (machine->options.checks & CONSAN_CHECK_BOUNDS) findings_add(&machine->findings, &finding);
  arena_free(&arena);
}

// Host memory that kernels can see too is checked like the device's own.
struct copy_side {
  struct allocation *allocation;
  u8 *bytes;
  u64 address, pitch;
};

static bool find_side(struct consan_device *machine, const struct job *job, bool writes, struct copy_side *side) {
  const struct consan_region *region = writes ? &job->copy.to : &job->copy.from;
  u64 address = region->host ? (uintptr_t)region->host : region->address;
  struct allocation *allocation = memory_find(&machine->memory, address, extent(&job->copy, region));
  if (!allocation && !region->host) {
    report_miss(machine, job, region, writes);
    return false;
  }
  *side = (struct copy_side){allocation, allocation ? allocation_at(allocation, address) : region->host, address,
                             region->pitch};
  return true;
}

static bool find_sides(struct consan_device *machine, const struct job *job, struct copy_side *to,
                       struct copy_side *from) {
  return find_side(machine, job, true, to) && (job->copy.value_bytes || find_side(machine, job, false, from));
}

static void show(struct consan_device *machine, const struct job *job, const struct copy_side *side, u64 offset,
                 u32 bytes, const u8 *after) {
  if (!side->allocation) return;
  for (u32 done = 0, step; done < bytes; done += step) {
    u64 address = side->address + offset + done;
    step = (u32)MIN(bytes - done, SHARD_BYTES - address % SHARD_BYTES);
    struct piece piece = {side->allocation,           address, step, 0, address, side->bytes + offset + done,
                          after ? after + done : NULL};
    WATCH_DEVICE(&machine->watch, on_copy, &job->work, machine->progress.rounds, &piece);
  }
}

// A write is shown with every bit changed, since one that changes nothing does not race with another.
static void show_access(struct consan_device *machine, const struct job *job) {
  const struct copy *copy = &job->copy;
  struct allocation *allocation = memory_find(&machine->memory, copy->to.address, copy->row_bytes);
  if (!allocation) return;
  struct copy_side side = {allocation, allocation_at(allocation, copy->to.address), copy->to.address, 0};
  u8 changed[SHARD_BYTES];
  for (u64 done = 0; done < copy->row_bytes; done += sizeof changed) {
    u32 bytes = (u32)MIN(copy->row_bytes - done, sizeof changed);
    for (u32 i = 0; copy->writes && i < bytes; i++) changed[i] = (u8)~side.bytes[done + i];
    show(machine, job, &side, done, bytes, copy->writes ? changed : NULL);
  }
}

static void move_bytes(struct consan_device *machine, const struct job *job) {
  const struct copy *copy = &job->copy;
  struct copy_side to, from = {0};
  if (!copy->rows || !copy->row_bytes || !find_sides(machine, job, &to, &from)) return;
  if (to.allocation && to.allocation->lifetime) lifetime_note_use(machine, to.allocation, &job->work);
  if (from.allocation && from.allocation->lifetime) lifetime_note_use(machine, from.allocation, &job->work);
  u8 pattern[SHARD_BYTES];
  for (u32 i = 0; copy->value_bytes && i < MIN(copy->row_bytes, sizeof pattern); i++)
    pattern[i] = (u8)(copy->value >> 8 * (i & (copy->value_bytes - 1)));
  for (u64 row = 0; row < copy->rows; row++)
    for (u64 done = 0; done < copy->row_bytes; done += sizeof pattern) {
      u32 bytes = (u32)MIN(copy->row_bytes - done, sizeof pattern);
      if (from.allocation) fill_range(from.allocation, from.address + row * from.pitch + done, bytes);
      if (to.allocation) fill_range(to.allocation, to.address + row * to.pitch + done, bytes);
      const u8 *values = copy->value_bytes ? pattern : from.bytes + row * from.pitch + done;
      show(machine, job, &from, row * from.pitch + done, bytes, NULL);
      show(machine, job, &to, row * to.pitch + done, bytes, values);
      memmove(to.bytes + row * to.pitch + done, values, bytes);
    }
}

void copy_run(struct consan_device *machine, const struct job *job) {
  (job->work.moves_nothing ? show_access : move_bytes)(machine, job);
}

static bool queue(struct consan_device *machine, u32 stream, const char *name, const struct copy *copy) {
  struct job *job = stream_append(machine, stream, JOB_COPY, 1);
  if (!job) return false;
  job->work.name = name;
  job->copy = *copy;
  struct copy_side to, from;
  if (!copy->rows || !copy->row_bytes) return true;
  if (find_sides(machine, job, &to, &from)) {
    job->work.copies_to_host = !to.allocation || to.allocation->host_visible;
    return true;
  }
  job->copy.rows = 0;
  return false;
}

bool consan_queue_copy(struct consan_device *machine, uint32_t stream, struct consan_region to,
                       struct consan_region from, uint64_t row_bytes, uint64_t rows) {
  return queue(machine, stream, "copy", &(struct copy){.to = to, .from = from, .row_bytes = row_bytes, .rows = rows});
}

bool consan_queue_fill(struct consan_device *machine, uint32_t stream, struct consan_region to, uint32_t value,
                       uint32_t value_bytes, uint64_t row_bytes, uint64_t rows) {
  if (value_bytes != 1 && value_bytes != 2 && value_bytes != 4)
    return fail(&machine->error, "a fill's value has 1, 2 or 4 bytes, not %u", value_bytes);
  return queue(
      machine, stream, "fill",
      &(struct copy){.to = to, .row_bytes = row_bytes, .rows = rows, .value = value, .value_bytes = value_bytes});
}

bool consan_queue_access(struct consan_device *machine, uint32_t stream, const char *name, uint64_t address,
                         uint64_t bytes, bool writes) {
  struct job *job = stream_append(machine, stream, JOB_COPY, 1);
  if (!job) return false;
  job->work.name = name;
  job->work.moves_nothing = true;
  job->copy = (struct copy){.to.address = address, .row_bytes = bytes, .writes = writes};
  return true;
}
