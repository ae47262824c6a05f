// Where every memory access arrives: it is held against the bounds, shown to the checkers, and carried out.
// The bounds are enforced with the checkers on or off.
#include "emu/resident.h"

#include "checkers/bounds.h"
#include "emu/lifetime.h"
#include "emu/rewind.h"
#include "emu/sleep.h"
#include "emu/widened.h"
#include "isa/classes.h"
#include "isa/ops/memory.h"
#include "memmodel/rights.h"
#include "memmodel/slab.h"
#include "memmodel/transfer.h"

static struct access with_lanes(const struct live_wave *live, const struct access *access, u64 lanes) {
  struct access part = *access;
  part.lanes = lanes;
  access_classify(&part, live->wave.lanes);
  return part;
}

static u64 lanes_below(const struct access *access, u64 limit) {
  u64 lanes = 0;
  EACH_BIT (lane, access->lanes) lanes |= (u64)((u64)access->offset[lane] + access->bytes <= limit) << lane;
  return lanes;
}

static u64 widened_lanes(const struct access *access, u64 lanes, u64 start, u64 end) {
  EACH_BIT (lane, lanes)
    if (!is_widened_around(access, (u32)lane, start, end)) lanes &= ~(1ULL << lane);
  return lanes;
}

static void give_zeros(const struct access *access, u64 lanes) {
  static const u8 zeros[64];
  if (access->result)
    EACH_BIT (lane, lanes) lane_from_bytes(access, (u32)lane, zeros);
}

static void show_stray(struct live_wave *live, const struct access *access, struct stray_event stray) {
  stray.event = event_of(live, access->insn);
  stray.access = access;
  if (stray.lanes) WATCH_GROUP(live->group, on_stray, &stray);
}

ALWAYS_INLINE void show_access(struct live_wave *live, const struct access *access) {
  struct access_event *event = &live->local_event;
  event->event.insn = access->insn;
  event->access = access;
  event->is_muted = false;
  WATCH_BOUND(live->group, on_access, event);
}

ALWAYS_INLINE void touch_lds(struct live_wave *live, const struct access *access) {
  struct cluster *cluster = live->group->cluster;
  u8 *lowest = live->group->lds + access->lowest;
  show_access(live, access);
  if (access->kind == ACCESS_LOAD) {
    load_lanes(access, lowest);
  } else {
    if (UNLIKELY(cluster->model->on_fence)) {
      cluster->requester.wave = &live->wave;
      cluster->model->on_fence(&cluster->requester, access->insn);
    }
    if (access->kind == ACCESS_STORE) store_lanes(access, lowest);
    else apply_atomic_lanes(access, lowest);
  }
  if (UNLIKELY(access->insn->memory.may_spin) && access->result) note_poll(live, access, NULL);
}

static NOINLINE void touch_lds_at_edge(struct live_wave *live, const struct access *access) {
  u32 limit = live->group->info.work->lds_bytes;
  u64 declared = lanes_below(access, limit),
      allocated = lanes_below(access, live->group->cluster->dispatch->lds_allocated);
  declared |= widened_lanes(access, allocated & ~declared, 0, limit);
  show_stray(live, access, (struct stray_event){.lanes = allocated & ~declared, .limit = limit, .still_happens = true});
  show_stray(live, access, (struct stray_event){.lanes = access->lanes & ~allocated, .limit = limit});
  if (allocated) touch_lds(live, (struct access[]){with_lanes(live, access, allocated)});
  give_zeros(access, access->lanes & ~allocated);
}

static void touch_scratch(struct live_wave *live, const struct access *access) {
  show_access(live, access);
  scratch_access(&live->scratch, access, live->wave.lanes, &live->group->cluster->dispatch->machine->garbage);
}

static NOINLINE void touch_scratch_at_edge(struct live_wave *live, const struct access *access) {
  u32 limit = live->group->info.work->scratch_bytes;
  u64 inside = lanes_below(access, round_up(limit, 4));
  show_stray(live, access, (struct stray_event){.lanes = access->lanes & ~inside, .limit = limit});
  if (inside) touch_scratch(live, (struct access[]){with_lanes(live, access, inside)});
  give_zeros(access, access->lanes & ~inside);
}

static NOINLINE void check_views(struct live_wave *live, const struct access *access,
                                 const struct allocation *allocation) {
  const struct work *work = live->group->info.work;
  u64 outside = access->lanes;
  bool has_view = false;
  VEC_EACH (view, &work->views) {
    if (!allocation_holds(allocation, view->start, 0)) continue;
    has_view = true;
    EACH_BIT (lane, outside) {
      u64 address = access->base + access->offset[lane];
      // A scalar load may have been widened by whole dwords too.
      if (address >= view->start && address + (access->insn->unit == UNIT_SMEM ? 1 : access->bytes) <= view->end)
        outside &= ~(1ULL << lane);
    }
    outside &= ~widened_lanes(access, outside, view->start, view->end);
  }
  if (has_view)
    show_stray(live, access, (struct stray_event){.lanes = outside, .near = allocation, .is_outside_views = true});
}

static NOINLINE void check_slab(struct live_wave *live, const struct access *access, const struct allocation *slab) {
  show_stray(live, access,
             (struct stray_event){.lanes = slab_stray_lanes(slab, access), .near = slab, .is_outside_blocks = true});
}

static NOINLINE void log_written_bytes(const struct access *access, const struct allocation *allocation) {
  if (access->kind != ACCESS_STORE || access->insn->memory.scope || access->insn->memory.is_volatile) return;
  EACH_BIT (lane, access->lanes)
    for (u64 at = access->base + access->offset[lane] - allocation->address,
             end = MIN(at + access->bytes, allocation->bytes);
         at < end; at++)
      __atomic_fetch_or(&allocation->written_bytes[at / 8], (u8)(1 << at % 8), __ATOMIC_RELAXED);
}

static NOINLINE void check_host_atomic(struct live_wave *live, const struct access *access,
                                       const struct allocation *allocation) {
  const struct insn *insn = access->insn;
  if (allocation->is_fine_grained && !allocation->is_advised_coarse && !allocation->unchecked &&
      !insn_is(insn, CLASS_PCIE_ATOMIC) &&
      MAX(insn->memory.scope, SCOPE_GROUP) > insn->program->config.target->remote_atomics)
    show_stray(live, access, (struct stray_event){.lanes = access->lanes, .near = allocation, .is_lost_atomic = true});
}

// The host fetches scattered lanes while the checkers work.
enum { FAR_APART = 1 << 20 };
static NOINLINE void prefetch_lanes(const struct access *access, const struct allocation *allocation) {
  EACH_BIT (lane, access->lanes)
    __builtin_prefetch(allocation_at(allocation, access->base + access->offset[lane]), 0, 2);
}

ALWAYS_INLINE void touch_global(struct live_wave *live, const struct access *access, struct allocation *allocation,
                                enum verdict verdict) {
  struct cluster *cluster = live->group->cluster;
  struct log *log = cluster->requester.log;
  struct access_event event = {event_of(live, access->insn),
                               access,
                               allocation,
                               &log->arena,
                               NULL,
                               verdict == VERDICT_FORWARD ? log : NULL,
                               0,
                               false};
  if (UNLIKELY(access->highest - access->lowest > FAR_APART) && !access->continues) prefetch_lanes(access, allocation);
  if (UNLIKELY(live->group->info.work->views.count)) check_views(live, access, allocation);
  if (UNLIKELY(allocation->lifetime)) lifetime_note_use(cluster->dispatch->machine, allocation, live->group->info.work);
  if (UNLIKELY(allocation->is_slab)) check_slab(live, access, allocation);
  if (UNLIKELY(allocation->host_visible) && access->kind == ACCESS_ATOMIC) check_host_atomic(live, access, allocation);
  if (UNLIKELY(allocation->written_bytes)) log_written_bytes(access, allocation);
  memory_prepare(&cluster->dispatch->machine->memory, allocation, access);
  if (UNLIKELY(verdict == VERDICT_STALE)) event.stale_lanes = cluster->model->stale_lanes(&cluster->requester, access);
  WATCH_BOUND(live->group, on_access, &event);
  if (UNLIKELY(cluster->model->serial)) WATCH_DEVICE(live->group->watch, before_commit);
  cluster->model->access(&cluster->requester, access, allocation, event.notes, verdict);
  if (LIKELY(!could_be_poll(access))) return;
  memory_note_use(&cluster->dispatch->machine->memory, allocation, MEMORY_AWAITED);
  note_poll(live, access, allocation);
}

static struct allocation *holder_of(const struct memory *memory, const struct access *access, u32 lane) {
  u64 address = access->base + access->offset[lane];
  struct allocation *holder = memory_find(memory, address, 1);
  bool holds = holder && (allocation_holds(holder, address, access->bytes) || is_widened_past(access, lane, holder));
  return holds ? holder : NULL;
}

static enum step fault(struct live_wave *live, const struct access *access, u64 lanes, const struct allocation *near) {
  struct consan_device *machine = live->group->cluster->dispatch->machine;
  struct stray_event stray = {.event = event_of(live, access->insn), .access = access, .lanes = lanes, .near = near};
  if (near && near->writable_from == NOT_COPIED) machine->borrowed_write = near->address;
  if (!near)
    stray.meant =
        memory_meant(&machine->memory, access->base + access->offset[__builtin_ctzll(lanes)], &stray.meant_offset);
  report_stray(&machine->findings, &stray);
  return STEP_FAULT;
}

static u64 refused_lanes(const struct live_wave *live, const struct access *access,
                         const struct allocation *allocation) {
  return LIKELY(!allocation->rights) ? 0 : rights_refused_lanes(allocation, access, live->group->info.work->gpu);
}

ALWAYS_INLINE bool is_misaligned_atomic(const struct access *access) {
  if (access->kind != ACCESS_ATOMIC) return false;
  u32x8 bits = splat(0);
  for (u32 lane = 0; lane < MAX_LANES && access->lanes >> lane; lane += CHUNK_LANES)
    bits |= (LANES_AT(access->offset, lane) + (u32)access->base) & chunk_from_bits(access->lanes >> lane);
  return bits_from_chunk((u32x8)((bits & (access->bytes - 1U)) != 0));
}

static enum step fault_on_alignment(struct live_wave *live, const struct access *access) {
  struct event event = event_of(live, access->insn);
  u32 lane = (u32)__builtin_ctzll(access->lanes);
  EACH_BIT (other, access->lanes)
    if (!((access->base + access->offset[lane]) % access->bytes)) lane = (u32)other;
  struct site site = event_site(&event, access_role(access->kind), (i32)lane);
  findings_add(&live->group->cluster->dispatch->machine->findings,
               &(struct finding){.kind = "misaligned",
                                 .moment = group_now(event.group),
                                 .sites = &site,
                                 .site_count = 1,
                                 .message = "this atomic's address is no multiple of its size",
                                 .detail = "A GPU would stop with a memory violation."});
  return STEP_FAULT;
}

// Compilers merge neighbouring accesses, so one that runs over the end must still reach the dwords before it.
static void touch_dwords_inside(struct live_wave *live, const struct access *access, u64 lanes,
                                struct allocation *allocation, enum verdict verdict) {
  for (u32 dword = 0; allocation->host && dword < access->bytes / 4U; dword++) {
    struct access part = *access;
    part.base += 4ULL * dword;
    if (part.result) part.result += (size_t)dword * part.stride;
    else part.data += (size_t)dword * part.stride;
    part.bytes = 4;
    u64 inside = 0;
    EACH_BIT (lane, lanes) inside |= (u64)allocation_holds(allocation, part.base + part.offset[lane], 4) << lane;
    if (inside) touch_global(live, (struct access[]){with_lanes(live, &part, inside)}, allocation, verdict);
  }
}

// The lanes lie in several allocations, or some in none.
static NOINLINE enum step touch_global_by_lane(struct live_wave *live, const struct access *access,
                                               enum verdict verdict) {
  const struct memory *memory = &live->group->cluster->dispatch->machine->memory;
  struct allocation *holders[MAX_LANES], *nears[MAX_LANES];
  u64 wild = 0, forbidden = 0;
  EACH_BIT (lane, access->lanes) {
    u64 address = access->base + access->offset[lane];
    holders[lane] = holder_of(memory, access, (u32)lane);
    nears[lane] = holders[lane] ? holders[lane] : memory_near(memory, address);
    wild |= (u64)!nears[lane] << lane;
    if (!holders[lane]) continue;
    forbidden |= (u64)(access->kind != ACCESS_LOAD && address - holders[lane]->address < holders[lane]->writable_from)
                 << lane;
    forbidden |= refused_lanes(live, access, holders[lane]) & 1ULL << lane;
  }
  if (wild) return fault(live, access, wild, NULL);
  if (forbidden) return fault(live, access, forbidden, holders[__builtin_ctzll(forbidden)]);
  for (u64 left = access->lanes, alike; left; left &= ~alike) {
    int first = __builtin_ctzll(left);
    alike = 0;
    EACH_BIT (lane, left) alike |= (u64)(holders[lane] == holders[first] && nears[lane] == nears[first]) << lane;
    if (holders[first]) {
      touch_global(live, (struct access[]){with_lanes(live, access, alike)}, holders[first], verdict);
    } else {
      show_stray(live, access, (struct stray_event){.lanes = alike, .near = nears[first]});
      give_zeros(access, alike);
      if (access->kind == ACCESS_LOAD || (access->kind == ACCESS_STORE && !nears[first]->writable_from))
        touch_dwords_inside(live, access, alike, nears[first], verdict);
    }
  }
  return STEP_NEXT;
}

// Compilers also widen scalar loads to a power of two. Dwords that nothing uses were not read.
static NOINLINE enum step load_live_dwords(struct live_wave *live, const struct access *access, enum verdict verdict) {
  enum step step = STEP_NEXT;
  for (u64 left = low_bits(access->bytes / 4U) & ~(u64)access->insn->memory.dead_dwords; left && step == STEP_NEXT;) {
    u32 first = (u32)__builtin_ctzll(left), count = (u32)__builtin_ctzll(~(left >> first));
    struct access part = *access;
    part.base += 4ULL * first;
    part.result += first;
    part.bytes = (u8)(4 * count);
    step = touch_global_by_lane(live, &part, verdict);
    left &= ~(low_bits(count) << first);
  }
  return step;
}

ALWAYS_INLINE void check_scalar_alignment(struct live_wave *live, const struct access *access) {
  if (access->insn->unit == UNIT_SMEM && UNLIKELY(scalar_address_is_cut(&live->wave, access)))
    show_stray(live, access, (struct stray_event){.lanes = 1, .is_misaligned = true});
}

ALWAYS_INLINE enum verdict ask_model(struct live_wave *live, const struct access *access) {
  struct cluster *cluster = live->group->cluster;
  cluster->requester.wave = &live->wave;
  return cluster->model->consider ? cluster->model->consider(&cluster->requester, access) : VERDICT_GO;
}

static NOINLINE enum step reach_global(struct live_wave *live, const struct access *access) {
  struct cluster *cluster = live->group->cluster;
  u64 address = access->base + access->lowest, bytes = (u64)access->highest - access->lowest + access->bytes;
  struct allocation *allocation = find_allocation(cluster, address, bytes);
  bool is_read_only = allocation && address - allocation->address < allocation->writable_from;
  if (is_read_only && access->kind == ACCESS_LOAD &&
      address - allocation->address + bytes <= allocation->writable_from) {
    if (UNLIKELY(access->part == FIRST_PART) && ask_model(live, access) == VERDICT_PARK) return STEP_PARK;
    check_scalar_alignment(live, access);
    if (UNLIKELY(allocation->unfilled)) fill_lanes(allocation, access);
    load_lanes(access, allocation_at(allocation, address));
    return STEP_NEXT;
  }
  enum verdict verdict = ask_model(live, access);
  if (verdict == VERDICT_PARK) return STEP_PARK;
  if (UNLIKELY(is_misaligned_atomic(access))) return fault_on_alignment(live, access);
  check_scalar_alignment(live, access);
  if (UNLIKELY(access->insn->memory.dead_dwords) && access->bytes > 4) return load_live_dwords(live, access, verdict);
  if (UNLIKELY(!allocation || is_read_only || refused_lanes(live, access, allocation)))
    return touch_global_by_lane(live, access, verdict);
  touch_global(live, access, allocation, verdict);
  return STEP_NEXT;
}

static NOINLINE enum step reach_local(struct live_wave *live, const struct access *access) {
  const struct work *work = live->group->info.work;
  u64 end = (u64)access->highest + access->bytes;
  if (access->space == SPACE_SCRATCH) {
    if (end <= work->scratch_bytes) touch_scratch(live, access);
    else touch_scratch_at_edge(live, access);
  } else {
    if (UNLIKELY(is_misaligned_atomic(access))) return fault_on_alignment(live, access);
    if (LIKELY(end <= work->lds_bytes)) touch_lds(live, access);
    else touch_lds_at_edge(live, access);
  }
  return STEP_NEXT;
}

static NOINLINE enum step load_lds(struct live_wave *live, const struct access *access) {
  show_access(live, access);
  load_lanes(access, live->group->lds + access->lowest);
  return STEP_NEXT;
}

enum step port_access(struct wave *wave, struct access *access) {
  struct live_wave *live = live_wave_of(wave);
  if (access->space == SPACE_GLOBAL) return reach_global(live, access);
  bool is_plain_lds_load = access->space == SPACE_LDS && access->kind == ACCESS_LOAD &&
                           !access->insn->memory.may_spin &&
                           (u64)access->highest + access->bytes <= live->group->lds_bytes;
  return is_plain_lds_load ? load_lds(live, access) : reach_local(live, access);
}

void port_indexed(struct wave *wave, const struct insn *insn, const struct operand *chosen) {
  struct live_wave *live = live_wave_of(wave);
  if (insn->unit != UNIT_VALU || exec_mask(wave))
    WATCH_GROUP(live->group, on_indexed, (struct event[]){event_of(live, insn)}, chosen);
}

void port_reads_inactive(const struct wave *wave, const struct insn *insn, u64 lanes) {
  struct live_wave *live = live_wave_of((struct wave *)wave);
  WATCH_GROUP(live->group, on_inactive_source, (struct event[]){event_of(live, insn)}, lanes);
}
