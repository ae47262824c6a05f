// The proof is an induction. A lap takes the wave from where it stands back to the same instruction. Whatever differs
// after the lap is tainted, and the lap is run again from the start, until the taint no longer spreads. If no tainted
// value has then decided a branch, a lane mask or an address, every later lap takes the same path.
//
// Where one lap does not close the loop (an inner delay loop, two flags polled in turn), the number of laps is the one
// after which the fewest registers differ.
#include "emu/rehearsal.h"

#include "emu/taint.h"
#include "memmodel/transfer.h"

enum { MOST_PASSES = 8, FIRST_SEARCH = 8, SEARCH_GROWTH = 8, WORDS_PER_INSTRUCTION = 256 };

struct rehearsal {
  struct wave wave;
  struct scratch scratch;
  struct stage *stage;
  const struct live_wave *live;
  struct wave first; // as it stands on the device, with the loads that are under way
  struct block *block;
  const struct insn **step;
  struct taint taint;
  bool is_proving; // or only counting laps
  bool can_go_on;  // no lap has ended the wave or run out of budget
  struct spin *spin;
};

static u64 churn_key(const struct rehearsal *r, enum space space, u64 address) {
  enum { LDS_BITS = 20 };
  return space == SPACE_LDS ? 1ULL << 63 | r->live->group->info.serial << LDS_BITS | address / 4 : address / 4;
}

static bool is_churned(const struct rehearsal *r, const struct access *access, u64 address) {
  for (u64 at = address & ~3ULL; r->stage->churned.count && at < address + access->bytes; at += 4)
    if (map_get(&r->stage->churned, churn_key(r, access->space, at))) return true;
  return false;
}

static bool would_take_lock(const struct access *access, u32 lane, u64 old) {
  u64 expected = 0;
  if (access->kind != ACCESS_ATOMIC) return false;
  if (access->insn->memory.is_swap) lane_to_bytes(access, access->second, lane, &expected);
  return expected != old && atomic_result(access, lane, expected) == old;
}

static void note_read(struct rehearsal *r, const struct access *access, u32 lane, const struct allocation *allocation,
                      u64 value) {
  const struct insn *insn = access->insn;
  struct spin *spin = r->spin;
  u64 address = access->base + access->offset[lane];
  bool is_marked = insn->memory.writes || (allocation && insn->memory.scope > SCOPE_WAVE);
  u8 rank = (u8)(1 + (insn->memory.may_spin ? 2 : 0) + (is_marked ? 4 : 0) + (insn->unit != UNIT_SMEM));
  if (allocation && !is_marked && !(insn->memory.may_spin)) return;
  if (spin->insn == insn && spin->address == address && access->lanes & low_bits(lane))
    spin->lanes_contend = spin->tries_lock;
  if (rank < spin->rank || (rank == spin->rank && insn->address <= spin->insn->address)) return;
  spin->insn = insn;
  spin->rank = rank;
  spin->space = access->space;
  spin->allocation = allocation;
  spin->address = address;
  spin->value = value;
  spin->tries_lock = would_take_lock(access, lane, value);
  spin->lanes_contend = false;
}

static bool may_change(const struct rehearsal *r, const struct allocation *allocation, u64 address) {
  if (!allocation || allocation == r->live->group->cluster->dispatch->packet) return false;
  return allocation->host_visible ||
         (r->stage->distrusts_global && address - allocation->address >= allocation->writable_from);
}

// `held` is what memory holds, and goes on holding.
static void access_lane(struct rehearsal *r, const struct access *access, u32 lane, const u8 *held,
                        const struct allocation *allocation) {
  u64 address = access->base + access->offset[lane], old[8] = {0}, new[8];
  bool is_hosts = allocation && allocation->host_visible;
  if (!is_hosts) memcpy(old, held, access->bytes); // the host may be writing it, and it is tainted anyway
  if (access->kind == ACCESS_STORE) lane_to_bytes(access, access->data, lane, new);
  if (access->kind == ACCESS_ATOMIC) new[0] = atomic_result(access, lane, old[0]);
  if (r->is_proving) {
    bool changes =
        access->kind != ACCESS_LOAD && (r->taint.sources >> lane & 1 || memcmp(old, new, access->bytes) != 0);
    for (u64 at = address & ~3ULL; changes && at < address + access->bytes; at += 4)
      map_put(&r->stage->churned, churn_key(r, access->space, at), r->stage);
    if (access->result && (may_change(r, allocation, address) || is_churned(r, access, address)))
      taint_loaded_lanes(&r->taint, 1ULL << lane);
    else if (access->result) note_read(r, access, lane, allocation, old[0]);
  }
  r->spin->reads_host |= is_hosts && access->result;
  if (access->result) lane_from_bytes(access, lane, old);
}

// As on the device, a read just out of bounds gives 0 and a write there is dropped.
static enum step access_on_stage(struct wave *wave, struct access *access) {
  static const u8 zeros[64];
  struct rehearsal *r = CONTAINER_OF(wave, struct rehearsal, wave);
  const struct group *group = r->live->group;
  const struct memory *memory = &r->stage->device->memory;
  if (access->space == SPACE_SCRATCH) {
    if ((u64)access->highest + access->bytes > 4ULL * r->scratch.dwords) return STEP_FAULT;
    if (r->is_proving) taint_scratch_access(&r->taint, access);
    scratch_access(&r->scratch, access, wave->lanes, &r->stage->device->garbage);
    return STEP_NEXT;
  }
  EACH_BIT (lane, access->lanes) {
    u64 address = access->base + access->offset[lane];
    if (access->space == SPACE_LDS) {
      bool is_inside = address + access->bytes <= group->cluster->dispatch->lds_allocated;
      access_lane(r, access, (u32)lane, is_inside ? group->lds + address : zeros, NULL);
      continue;
    }
    const struct allocation *holder = memory_find(memory, address, access->bytes);
    const struct allocation *near = holder ? holder : memory_near(memory, address);
    // Part of a scalar load may lie within bounds, and it gets those bytes.
    if (!near || (!holder && access->insn->unit == UNIT_SMEM)) return STEP_FAULT;
    if (access->kind != ACCESS_LOAD && address - near->address < near->writable_from) return STEP_FAULT;
    access_lane(r, access, (u32)lane, holder ? allocation_at(holder, address) : zeros, near);
  }
  return STEP_NEXT;
}

static size_t vgpr_words(const struct wave *wave) { return (size_t)wave->vgprs * wave->lanes; }
static size_t scratch_words(const struct rehearsal *r) { return (size_t)r->scratch.dwords * r->wave.lanes; }
static const struct insn **first_step(const struct live_wave *live) {
  return live->step ? live->step : live->block->steps;
}

static void pay_for_state(struct rehearsal *r) {
  r->stage->budget -= (i64)((vgpr_words(&r->wave) + scratch_words(r)) / WORDS_PER_INSTRUCTION);
}

static void rewind_wave(struct rehearsal *r) {
  u32 *vgprs = r->wave.vgpr;
  r->wave = r->first;
  r->wave.vgpr = memcpy(vgprs, r->first.vgpr, vgpr_words(&r->first) * sizeof(u32));
  if (r->scratch.dwords) memcpy(r->scratch.words, r->live->scratch.words, scratch_words(r) * sizeof(u32));
  r->block = r->live->block;
  r->step = first_step(r->live);
  pay_for_state(r);
}

static void enter(struct rehearsal *r, struct block *block) {
  r->block = block;
  r->step = block->steps;
}

static u32 barrier_bit(const struct barrier_request *request) {
  if (request->action == BARRIER_WAIT || request->action == BARRIER_GET_STATE) return 0;
  if (request->id == BARRIER_WORKGROUP) return 1U << BARRIER_OF_GROUP;
  return request->id == BARRIER_CLUSTER ? 1U << BARRIER_OF_CLUSTER : (u32)low_bits(BARRIER_OF_CLUSTER) - 1;
}

// Returns false where the wave ends, or does what a rehearsal cannot follow.
static bool take_step(struct rehearsal *r, const struct insn *insn) {
  struct spin *spin = r->spin;
  switch (insn->memory.is_copy ? STEP_UNSUPPORTED : insn->run(&r->wave, insn)) {
  case STEP_BARRIER: spin->signals |= barrier_bit(&r->wave.barrier); // fall through
  case STEP_NEXT:
  case STEP_CACHE:
  case STEP_YIELD: r->step++; return true;
  case STEP_TAKEN:
    if (!spin->rank && (!spin->insn || insn->address > spin->insn->address)) spin->insn = insn;
    enter(r, r->block->taken);
    return true;
  case STEP_JUMP:
    if (!spin->insn) spin->insn = insn;
    enter(r, program_block(r->live->group->info.work->program,
                           MIN(r->wave.jump_address - r->wave.code_base, low_bits(48)), r->block->mode_after));
    return true;
  default: return false;
  }
}

static bool run_lap(struct rehearsal *r) {
  do {
    const struct insn *insn = *r->step;
    if (!insn) {
      enter(r, r->block->next);
      continue;
    }
    r->can_go_on = --r->stage->budget > 0 && !insn->memory.is_copy;
    if (!r->can_go_on || (r->is_proving && !taint_before(&r->taint, &r->wave, insn))) return false;
    r->can_go_on = take_step(r, insn);
    if (!r->can_go_on || (r->is_proving && !taint_after(&r->taint, &r->wave, insn))) return false;
  } while (r->step != first_step(r->live));
  return true;
}

static u64 differing_lanes(const u32 *now, const u32 *first, u32 lanes) {
  u64 differing = 0;
  for (u32 lane = 0; lane < lanes; lane += CHUNK_LANES)
    differing |=
        bits_from_chunk((u32x8)(*(const u32x8_unaligned *)(now + lane) != *(const u32x8_unaligned *)(first + lane)))
        << lane;
  return differing;
}

// The lanes in which a register or a dword of scratch, numbered as in a taint, is not what it was at the start.
static u64 changed_lanes(const struct rehearsal *r, u32 index) {
  if (index < SGPR_SLOTS) return index < SGPR_REAL && r->wave.sgpr[index] != r->first.sgpr[index] ? ~0ULL : 0;
  u32 row = index - SGPR_SLOTS, lanes = r->wave.lanes;
  if (row < r->wave.vgprs) return differing_lanes(vgpr_at(&r->wave, row), vgpr_at(&r->first, row), lanes);
  size_t word = (size_t)(row - r->wave.vgprs) * lanes;
  return differing_lanes(r->scratch.words + word, r->live->scratch.words + word, lanes);
}

static bool closes_after(struct rehearsal *r, u32 laps) {
  u64 *assumed = allocate(r->taint.count * sizeof(u64));
  bool spreads = true, holds = true;
  r->is_proving = true;
  for (u32 pass = 0; pass < MOST_PASSES && spreads && holds; pass++) {
    rewind_wave(r);
    memcpy(r->taint.lanes, assumed, r->taint.count * sizeof(u64));
    *r->spin = (struct spin){.reads_host = r->spin->reads_host};
    holds = !assumed[SGPR_EXEC];
    for (u32 lap = 0; lap < laps && holds; lap++) holds = run_lap(r);
    holds &= r->wave.mode == r->first.mode;
    spreads = false;
    for (u32 i = 0; i < r->taint.count && holds; i++) {
      u64 tainted = assumed[i] | r->taint.lanes[i] | changed_lanes(r, i);
      spreads |= tainted != assumed[i];
      assumed[i] = tainted;
    }
  }
  free(assumed);
  return holds && !spreads;
}

static u32 likeliest_laps(struct rehearsal *r, u32 most) {
  u32 best = 1, fewest = UINT32_MAX;
  r->is_proving = false;
  rewind_wave(r);
  for (u32 laps = 1; laps <= most && fewest && run_lap(r); laps++) {
    u32 changed = 0;
    for (u32 i = 0; i < r->taint.count; i++) changed += changed_lanes(r, i) != 0;
    pay_for_state(r);
    if (changed < fewest) best = laps, fewest = changed;
  }
  return best;
}

static bool find_closed_loop(struct rehearsal *r) {
  u32 *laps = &r->stage->laps;
  *laps = MAX(*laps, 1);
  for (u64 most = FIRST_SEARCH; !closes_after(r, *laps);) {
    for (u32 tried = *laps; *laps == tried; most *= SEARCH_GROWTH) {
      if (!r->can_go_on || r->spin->reads_host || r->stage->distrusts_global || most > UINT32_MAX) return false;
      *laps = likeliest_laps(r, (u32)most);
    }
  }
  return true;
}

bool rehearse(struct stage *stage, const struct live_wave *live, struct spin *spin) {
  size_t vgpr_bytes = vgpr_words(&live->wave) * sizeof(u32);
  struct rehearsal r = {.wave = live->wave, .first = live->wave, .stage = stage, .live = live, .spin = spin};
  *spin = (struct spin){0};
  r.can_go_on = true;
  r.first.access = access_on_stage;
  r.first.indexed = NULL;
  r.first.reads_inactive = NULL;
  r.first.vgpr = memcpy(allocate_aligned_raw(vgpr_bytes), live->wave.vgpr, vgpr_bytes);
  land_late_loads_in(&r.first, live);
  r.wave.vgpr = allocate_aligned_raw(vgpr_bytes);
  r.scratch.dwords = r.scratch.capacity = live->scratch.dwords;
  r.scratch.words = allocate_raw(MAX(scratch_words(&r), 1) * sizeof(u32));
  r.taint = (struct taint){.vgprs = live->wave.vgprs, .count = SGPR_SLOTS + live->wave.vgprs + live->scratch.dwords};
  r.taint.lanes = allocate_raw(r.taint.count * sizeof(u64));
  bool is_endless = find_closed_loop(&r);
  free(r.taint.lanes);
  free(r.scratch.words);
  free(r.wave.vgpr);
  free(r.first.vgpr);
  return is_endless;
}
