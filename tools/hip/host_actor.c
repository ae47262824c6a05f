// Queued work runs only when the host calls us, so between two calls only the host touches memory. Nothing is
// protected, and no signal is used. A store shows as a difference from a copy of the bytes. A load shows as a page that
// is mapped again after we have unmapped it, which shared memory survives; it races for certain if the queued work then
// writes every byte that it could have been.
#include "tools/hip/host_actor.h"

#include "support/hash.h"
#include "tools/hip/memory.h"
#include "tools/hip/places.h"
#include "tools/hip/streams.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// Watching costs a copy and a page fault for each page, so it has a budget.
enum { PAGE = 4096, MOST_BYTES = 16 << 20, TIMES_PER_PLACE = 16, MOST_WATCHES = 32 };
#define ACTOR "the host's code before this call"

struct host_watch {
  struct consan_allocation block;
  u64 start, end;
  u8 *contents;
  bool sees_loads, is_all_written;
};

static struct {
  VEC(struct host_watch) watches;
  struct map times;        // by origin
  bool has_waiting_kernel; // which a flag of the host's may order
  bool is_judging;
} actor;

static u64 first_page(const struct host_watch *watch) { return watch->start / PAGE * PAGE; }

// Linux maps a page's neighbours along with it, but not past the edge of an area with flags of its own.
static void unmap_pages(const struct host_watch *watch, int flags) {
  void *pages = (void *)first_page(watch);
  madvise(pages, watch->end - first_page(watch), flags);
  if (flags == MADV_DONTDUMP) madvise(pages, watch->end - first_page(watch), MADV_DONTNEED);
}

static void watch_range(u64 start, u64 end, bool may_be_written, bool is_all_written) {
  struct host_watch watch = {.is_all_written = is_all_written};
  if (!(runtime.options.device.checks & CONSAN_CHECK_RACE) || actor.has_waiting_kernel ||
      actor.watches.count == MOST_WATCHES || !consan_find_allocation(runtime.device, start, &watch.block) ||
      !watch.block.host_visible)
    return;
  watch.start = end ? start : watch.block.address;
  watch.end = MIN(MIN(end ?: UINT64_MAX, watch.block.address + watch.block.bytes), watch.start + MOST_BYTES);
  VEC_EACH (other, &actor.watches)
    if (first_page(other) < watch.end && first_page(&watch) < other->end) return;
  u64 place = hash_pair(place_of_call(), actor.watches.count), times = (uintptr_t)map_get(&actor.times, place);
  if (times == TIMES_PER_PLACE) return;
  map_put(&actor.times, place, (void *)(times + 1));
  watch.contents = memcpy(allocate_raw(watch.end - watch.start), (void *)watch.start, watch.end - watch.start);
  watch.sees_loads = may_be_written && is_shared_block(watch.block.address);
  if (watch.sees_loads) unmap_pages(&watch, MADV_DONTDUMP);
  VEC_PUSH(&actor.watches, watch);
}

void host_actor_watch_copy(u64 address, u64 bytes, bool is_destination) {
  watch_range(address, address + bytes, is_destination, is_destination);
}

void host_actor_watch_launch(const struct consan_launch *launch) {
  if (!runtime.host_blocks || launch->unchecked) return;
  for (u32 at = 0; at + sizeof(u64) <= launch->argument_bytes; at += sizeof(u64)) {
    u64 pointer = *(const u64 *)((const u8 *)launch->arguments + at);
    struct consan_allocation block;
    if (!consan_kernel_acquires(launch->kernel)) {
      watch_range(pointer, 0, true, false);
    } else if (consan_find_allocation(runtime.device, pointer, &block) && block.host_visible) {
      host_actor_stop_watching();
      actor.has_waiting_kernel = true;
    }
  }
}

static void forget_watches(void) {
  VEC_EACH (watch, &actor.watches) {
    if (watch->sees_loads) unmap_pages(watch, MADV_DODUMP);
    free(watch->contents);
  }
  actor.watches.count = 0;
}

void host_actor_stop_watching(void) {
  if (actor.is_judging) return;
  forget_watches();
  actor.has_waiting_kernel = false;
}

// The first stretch of pages that are mapped, cut to the block.
static struct consan_range touched_pages(const struct host_watch *watch) {
  static u64 entries[MOST_BYTES / PAGE + 1];
  u64 count = divide_up(watch->end - first_page(watch), PAGE), first = 0;
  int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return (struct consan_range){0};
  if (pread(file, entries, count * sizeof *entries, (off_t)(first_page(watch) / PAGE * sizeof *entries)) !=
      (ssize_t)(count * sizeof *entries))
    count = 0;
  close(file);
  while (first < count && !(entries[first] >> 63)) first++;
  u64 last = first;
  while (last < count && entries[last] >> 63) last++;
  u64 start = first_page(watch) + first * PAGE;
  return (struct consan_range){
      start, MAX(start, MIN(first_page(watch) + last * PAGE, watch->block.address + watch->block.bytes))};
}

struct host_access {
  const struct host_watch *watch;
  struct consan_range range;
  u8 *written; // for a load: which bytes of the block kernels write
};
typedef VEC(struct host_access) host_access_list;

static void find_accesses(const struct host_watch *watch, host_access_list *stores, host_access_list *loads) {
  enum { MOST_STORES = 64 };
  struct consan_range touched =
      watch->sees_loads ? touched_pages(watch) : (struct consan_range){watch->start, watch->end};
  if (touched.start == touched.end) return;
  const u8 *now = (const u8 *)watch->start;
  u64 size = watch->end - watch->start, known = stores->count;
  for (u64 at = memcmp(now, watch->contents, size) ? 0 : size; at < size && stores->count < MOST_STORES; at++) {
    u64 start = at;
    while (at < size && now[at] != watch->contents[at]) at++;
    if (at > start) VEC_PUSH(stores, (struct host_access){watch, {watch->start + start, watch->start + at}, NULL});
  }
  if (stores->count == known && watch->sees_loads)
    VEC_PUSH(loads, (struct host_access){watch, touched, allocate(watch->block.bytes / 8 + 1)});
}

static bool is_surely_raced(const struct host_access *load) {
  const struct host_watch *watch = load->watch;
  if (watch->is_all_written) return load->range.start >= watch->start && load->range.end <= watch->end;
  for (u64 at = load->range.start - watch->block.address; at < load->range.end - watch->block.address; at++)
    if (!(load->written[at / 8] >> at % 8 & 1)) return false;
  return true;
}

// In a stream of its own, which follows only what the host has waited for.
static void show_accesses(const host_access_list *accesses, bool writes) {
  struct hip_stream *stream = NULL;
  VEC_EACH (access, accesses) {
    if (!writes && !is_surely_raced(access)) continue;
    stream = stream ?: private_stream();
    consan_queue_access(runtime.device, stream_for_work(stream), ACTOR, access->range.start,
                        access->range.end - access->range.start, writes);
  }
  if (stream) synchronize_stream(stream);
}

void host_actor_catch_up(void) {
  if (!actor.watches.count || actor.is_judging) return;
  host_access_list stores = {0}, loads = {0};
  VEC_EACH (watch, &actor.watches) find_accesses(watch, &stores, &loads);
  if (!stores.count && !loads.count) return;
  actor.is_judging = true;
  consan_set_origin(runtime.device, place_of_call());
  VEC_EACH (load, &loads) consan_log_writes(runtime.device, load->watch->block.address, load->written);
  show_accesses(&stores, true);
  if (loads.count) run_toward(NULL, UINT64_MAX);
  show_accesses(&loads, false);
  VEC_EACH (load, &loads) consan_log_writes(runtime.device, load->watch->block.address, NULL);
  VEC_EACH (load, &loads) free(load->written);
  VEC_FREE(&stores);
  VEC_FREE(&loads);
  actor.is_judging = false;
  forget_watches();
}
