// Where a gang's access arrives. It goes ahead as one if it lies within bounds and has nothing about it that port.c or
// a checker would look at wave by wave.
#include "emu/resident.h"

#include "emu/lifetime.h"
#include "memmodel/journal.h"

ALWAYS_INLINE bool show_to_checkers(struct group *group, struct gang_access_event *event) {
  for (__auto_type bound = group->bound.takes_gang_access; bound->hook; bound++)
    if (!bound->hook(bound->state, event)) return false;
  WATCH_BOUND(group, on_gang_access, event);
  return true;
}

static NOINLINE bool is_within_views(const struct work *work, const struct allocation *allocation, struct hull hull) {
  bool has_view = false;
  VEC_EACH (view, &work->views) {
    if (!allocation_holds(allocation, view->start, 0)) continue;
    if (hull.start >= view->start && hull.end <= view->end) return true;
    has_view = true;
  }
  return !has_view;
}

// The host cannot see that an instruction steps through a buffer, tile by tile or workgroup by workgroup.
static void prefetch_next(struct worker *worker, const struct gang_access *access,
                          const struct allocation *allocation) {
  enum { LEAST_BYTES = 512 << 10, MOST_SPANS = 128, LEAD = 2 };
  const struct address_pattern *pattern = access->pattern;
  if (allocation->bytes < LEAST_BYTES || pattern->span_count > MOST_SPANS) return;
  struct stream_of_loads *stream = &worker->loads[access->insn->address / 4 % LOAD_STREAMS];
  u64 stride = access->address - stream->address, ahead = access->address + LEAD * stride;
  bool is_steady = stride && stride == stream->stride;
  *stream = (struct stream_of_loads){access->address, stride};
  if (!is_steady || !allocation_holds(allocation, ahead, pattern_extent(pattern))) return;
  const u8 *lowest = allocation_at(allocation, ahead);
  size_t bytes = pattern->bytes;
  EACH_SPAN(span, pattern)
  for (size_t at = 0; at < span->count * bytes; at += HOST_LINE) __builtin_prefetch(lowest + span->offset + at, 0, 2);
}

static NOINLINE u8 *reach_global(struct group *group, const struct gang_access *access) {
  struct cluster *cluster = group->cluster;
  struct consan_device *machine = cluster->dispatch->machine;
  const struct insn *insn = access->insn;
  struct hull hull = {access->address, access->address + pattern_extent(access->pattern)};
  struct allocation *allocation = find_allocation(cluster, hull.start, hull.end - hull.start);
  if (!allocation) return NULL;
  if (UNLIKELY(allocation->unfilled)) fill_gang(allocation, access);
  if (UNLIKELY(hull.start - allocation->address < allocation->writable_from)) {
    bool reads_constants = access->kind == ACCESS_LOAD && hull.end - allocation->address <= allocation->writable_from;
    return reads_constants ? allocation_at(allocation, hull.start) : NULL;
  }
  bool could_be_poll = access->kind == ACCESS_LOAD && insn->memory.scope > SCOPE_WAVE;
  if (could_be_poll || allocation->rights || allocation->is_slab || allocation->written_bytes ||
      (group->info.work->views.count && !is_within_views(group->info.work, allocation, hull)) ||
      !cluster->model->takes_gang(&cluster->requester, access))
    return NULL;
  if (UNLIKELY(allocation->lifetime)) lifetime_note_use(machine, allocation, group->info.work);
  struct gang_access_event event = {gang_event_of(group, access->gang, insn), access, allocation,
                                    &cluster->requester.log->arena, NULL};
  if (!show_to_checkers(group, &event)) return NULL;
  if (access->kind == ACCESS_LOAD) prefetch_next(cluster->worker, access, allocation);
  memory_note_use(&machine->memory, allocation, uses_of(insn, access->kind));
  return cluster->model->gang_access(&cluster->requester, access, allocation, event.notes);
}

u8 *port_gang_access(const struct gang_access *access) {
  struct group *group = live_wave_of(access->gang->waves[0])->group;
  if (UNLIKELY(access->insn->memory.may_spin)) return NULL;
  if (access->space == SPACE_GLOBAL) return reach_global(group, access);
  struct hull hull = gang_hull(access);
  if (UNLIKELY((i64)access->address + access->distance < 0 || hull.end > group->lds_bytes)) return NULL;
  struct gang_access_event event = {gang_event_of(group, access->gang, access->insn), access, NULL, NULL, NULL};
  return show_to_checkers(group, &event) ? group->lds + access->address : NULL;
}
