// The proof is an induction. A lap takes the wave from where it stands back to the same instruction. Whatever differs
// after the lap is tainted, and the lap is run again from the start, until the taint no longer spreads. If no tainted
// value has then decided a branch, a lane mask or an address, every later lap takes the same path.
//
// Where one lap does not close the loop (an inner delay loop, two flags polled in turn), the number of laps is the one
// after which the fewest registers differ.
#include "emu/rehearsal.h"

#include "emu/taint.h"
#include "emu/wave_copy.h"
#include "memmodel/transfer.h"

enum { MOST_PASSES = 8, FIRST_SEARCH = 8, SEARCH_GROWTH = 8, WORDS_PER_INSTRUCTION = 256 };

struct rehearsal {
  struct wave_copy now, first;
  struct stage *stage;

  struct taint taint;
  bool is_proving; // or only counting laps
  bool can_go_on;  // no lap has ended the wave or run out of budget
  u32 accesses;
  struct spin *spin;
};

static bool is_churned(const struct rehearsal *r, const struct access *access, u64 address) {
  for (u64 at = address & ~3ULL; r->stage->churned.count && at < address + access->bytes; at += 4)
    if (map_get(&r->stage->churned, dword_name(r->now.live, access->space, at))) return true;
  return false;
}

static bool would_take_lock(const struct access *access, u32 lane, u64 old) {
  u64 expected = 0;
  if (access->kind != ACCESS_ATOMIC) return false;
  if (access->insn->memory.is_swap) lane_to_bytes(access, access->second, lane, &expected);
  return expected != old && atomic_result(access, lane, expected) == old;
}

void spin_note_read(struct spin *spin, const struct access *access, u32 lane, const struct allocation *allocation,
                    u64 value) {
  const struct insn *insn = access->insn;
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
  if (!allocation || allocation == r->now.live->group->cluster->dispatch->packet) return false;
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
      map_put(&r->stage->churned, dword_name(r->now.live, access->space, at), r->stage);
    if (access->result && (may_change(r, allocation, address) || is_churned(r, access, address)))
      taint_loaded_lanes(&r->taint, 1ULL << lane);
    else if (access->result) spin_note_read(r->spin, access, lane, allocation, old[0]);
  }
  r->spin->reads_host |= is_hosts && access->result;
  if (access->result) lane_from_bytes(access, lane, old);
}

static enum step access_on_stage(struct wave *wave, struct access *access) {
  struct rehearsal *r = CONTAINER_OF(wave, struct rehearsal, now.wave);
  if (access->space == SPACE_SCRATCH) {
    if (!wave_copy_access_scratch(&r->now, access)) return STEP_FAULT;
    if (r->is_proving) taint_scratch_access(&r->taint, access);
    return STEP_NEXT;
  }
  if (r->stage->wants_one_access && r->accesses++) return STEP_FAULT;
  EACH_BIT (lane, access->lanes) {
    const struct allocation *allocation;
    const u8 *held = bytes_behind(&r->now, access, (u32)lane, &allocation);
    if (!held) return STEP_FAULT;
    access_lane(r, access, (u32)lane, held, allocation);
  }
  return STEP_NEXT;
}

static void pay_for_state(struct rehearsal *r) {
  r->stage->budget -= (i64)(wave_copy_words(&r->first) / WORDS_PER_INSTRUCTION);
}

static void rewind_wave(struct rehearsal *r) {
  wave_copy_assign(&r->now, &r->first);
  r->accesses = 0;
  pay_for_state(r);
}

// Returns false where the wave ends, or does what a rehearsal cannot follow.
static bool follow(struct rehearsal *r, const struct insn *insn) {
  struct spin *spin = r->spin;
  enum step step = wave_copy_run(&r->now);
  if (step == STEP_BARRIER) spin->signals |= signalled_barriers(&r->now);
  if (step == STEP_TAKEN ? !spin->rank && (!spin->insn || insn->address > spin->insn->address)
                         : step == STEP_JUMP && !spin->insn)
    spin->insn = insn;
  return can_follow(step);
}

static bool run_lap(struct rehearsal *r) {
  do {
    const struct insn *insn = *r->now.step;
    r->can_go_on = --r->stage->budget > 0 && !insn->memory.is_copy;
    if (!r->can_go_on || (r->is_proving && !taint_before(&r->taint, &r->now.wave, insn))) return false;
    r->can_go_on = follow(r, insn);
    if (!r->can_go_on || (r->is_proving && !taint_after(&r->taint, &r->now.wave, insn))) return false;
  } while (r->now.step != r->first.step);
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
  const struct wave *now = &r->now.wave, *first = &r->first.wave;
  if (index < SGPR_SLOTS) return index < SGPR_REAL && now->sgpr[index] != first->sgpr[index] ? ~0ULL : 0;
  u32 row = index - SGPR_SLOTS, lanes = now->lanes;
  if (row < now->vgprs) return differing_lanes(vgpr_at(now, row), vgpr_at(first, row), lanes);
  size_t word = (size_t)(row - now->vgprs) * lanes;
  return differing_lanes(r->now.scratch.words + word, r->first.scratch.words + word, lanes);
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
    holds &= r->now.wave.mode == r->first.wave.mode;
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
      if (!r->can_go_on || r->spin->reads_host || r->stage->distrusts_global || r->stage->wants_one_access ||
          most > UINT32_MAX)
        return false;
      *laps = likeliest_laps(r, (u32)most);
    }
  }
  return true;
}

bool rehearse(struct stage *stage, const struct live_wave *live, struct spin *spin) {
  struct rehearsal r = {.stage = stage, .can_go_on = true, .spin = spin};
  *spin = (struct spin){0};
  wave_copy_create(&r.first, live, access_on_stage);
  r.taint = (struct taint){.vgprs = live->wave.vgprs, .count = SGPR_SLOTS + live->wave.vgprs + live->scratch.dwords};
  r.taint.lanes = allocate_raw(r.taint.count * sizeof(u64));
  bool is_endless = find_closed_loop(&r);
  free(r.taint.lanes);
  wave_copy_free(&r.now);
  wave_copy_free(&r.first);
  return is_endless;
}
