// Compilers read what was never written all the time: padding, the other fields of a word, a value that a select then
// drops. So a read is no finding. Undefined bits are followed through registers and memory (trials.h), and reported
// when they decide a branch, a lane mask or an address, or reach global memory other than as padding.
#include "checkers/uninitialized.h"

#include "checkers/trials.h"
#include "checkers/unwritten.h"
#include "memmodel/transfer.h"

enum { PADDED_BLOCK = 16 };

// The read that undefined bits came from.
struct origin {
  const struct insn *insn; // NULL where there are none
  u64 address, group;
  u8 space, wave, lane;
  bool may_be_padding; // and has only been moved since
};

// The origins of undefined bits that have been stored, by dword.
struct stored_origins {
  struct map by_dword;
  struct arena arena;
};

struct wave_state {
  struct wave undefined;  // a mask in place of each register
  struct origin *origins; // of each scalar register, then of each vector register
  struct unwritten_scratch scratch;
};

struct checker_state {
  struct findings *findings;
  struct unwritten_buffers buffers;
  struct stored_origins stored;
  // Of the instruction at hand; there is only one thread.
  struct trials trials;
  struct origin source, loaded;
  bool is_too_wide;
};

struct group_state {
  struct checker_state *shared;
  struct group_info *group;
  u8 *lds;
  struct stored_origins stored; // in LDS and scratch
  struct wave_state waves[MAX_GROUP_WAVES];
};

struct use {
  const struct checker_state *shared;
  const struct origin *origin;
  const char *what;
};

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  static const char *const spaces[] = {"global memory", "LDS", "scratch memory"};
  static const char *const fixes[] = {
      "fill the buffer first, or read only the part that has been written",
      "write these bytes first, in every work-item that leaves them out; LDS is not cleared",
      "give the variable or the array a value on every path"};
  const struct use *use = context;
  const struct origin *origin = use->origin;
  const struct unwritten_buffer *buffer =
      origin->space == SPACE_GLOBAL ? unwritten_find(&use->shared->buffers, origin->address) : NULL;
  finding->message = arena_format(arena, "%s that was never written %s", spaces[origin->space], use->what);
  finding->fix = fixes[origin->space];
  finding->buffer = buffer ? buffer->allocation->name : NULL;
  finding->offset = (i64)(origin->address - (buffer ? buffer->allocation->address : 0));
}

static void report(const struct group_state *state, const struct event *event, const struct origin *origin, u64 lanes,
                   const char *what) {
  if (!origin->insn) return;
  struct site sites[] = {{"read", origin->insn, origin->group, origin->wave, origin->lane, 0},
                         event_site(event, "use", lanes ? __builtin_ctzll(lanes) : -1)};
  if (!work_of(state->shared->findings->works, origin->group)) sites[0].group = state->group->serial;
  findings_add(state->shared->findings, &(struct finding){.kind = "uninitialized",
                                                          .moment = group_now(state->group),
                                                          .count = (u64)__builtin_popcountll(lanes),
                                                          .sites = sites,
                                                          .site_count = origin->insn == event->insn ? 1 : 2,
                                                          .space = space_name(origin->space),
                                                          .describe = describe,
                                                          .context = &(struct use){state->shared, origin, what}});
}

static struct unwritten_view view_of(struct group_state *state, u32 wave) {
  const struct work *work = state->group->work;
  return (struct unwritten_view){
      &state->shared->buffers,    state->lds, work->lds_bytes, work->scratch_bytes, work->program->config.lanes,
      &state->waves[wave].scratch};
}

static struct origin *origin_of(const struct wave_state *wave, const struct operand *operand, u32 dword) {
  u32 reg = operand->reg + dword;
  return &wave->origins[operand->kind == OPERAND_VECTOR ? SGPR_SLOTS + MIN(reg, wave->undefined.vgprs - 1) : reg];
}

static void take_worse(struct origin *worst, const struct origin *other) {
  if (other->insn && (!worst->insn || (worst->may_be_padding && !other->may_be_padding))) *worst = *other;
}

static struct origin source_of(const struct wave_state *wave, const struct insn *insn) {
  struct origin source = {0};
  EACH_OPERAND (operand, insn)
    for (u32 dword = 0; operand->kind >= OPERAND_SCALAR && operand->read && dword < operand->count; dword++)
      take_worse(&source, origin_of(wave, operand, dword));
  EACH_HALF (half, insn)
    EACH_BIT (bit, half->implicit_reads) {
      take_worse(&source, &wave->origins[implicit_register(bit)]);
      if (implicit_register(bit) == SGPR_VCC) take_worse(&source, &wave->origins[SGPR_VCC + 1]);
    }
  for (u32 reg = 0; insn->flags & INSN_RELATIVE && reg < SGPR_SLOTS + wave->undefined.vgprs; reg++)
    take_worse(&source, &wave->origins[reg]);
  return source;
}

static bool overwrites_undefined(const struct wave_state *wave, const struct insn *insn) {
  EACH_OPERAND (operand, insn)
    for (u32 dword = 0; operand->written && dword < operand->count; dword++)
      if (origin_of(wave, operand, dword)->insn) return true;
  EACH_BIT (bit, insn->implicit_writes)
    if (wave->origins[implicit_register(bit)].insn) return true;
  return false;
}

static bool is_tried(const struct checker_state *shared, const struct wave_state *wave, const struct insn *insn) {
  return !insn->memory.is_copy && (shared->source.insn || shared->loaded.insn || overwrites_undefined(wave, insn));
}

static void before_step(void *opaque, const struct step_event *event) {
  struct group_state *state = opaque;
  struct checker_state *shared = state->shared;
  struct wave_state *wave = &state->waves[event->event.wave];
  const struct insn *insn = event->event.insn;
  if (!wave->origins) {
    size_t bytes = (size_t)event->wave->vgprs * event->wave->lanes * sizeof(u32);
    wave->undefined = (struct wave){.vgprs = event->wave->vgprs, .lanes = event->wave->lanes, .vgpr = allocate(bytes)};
    wave->origins = allocate((SGPR_SLOTS + event->wave->vgprs) * sizeof *wave->origins);
  }
  shared->source = source_of(wave, insn);
  shared->loaded.insn = NULL;
  shared->is_too_wide = false;
  shared->trials.access_count = 0;
  if (insn->memory.reads || is_tried(shared, wave, insn)) trials_begin(&shared->trials, event->wave, insn);
}

static bool is_all(const void *mask, u32 bytes, u8 value) {
  for (u32 i = 0; i < bytes; i++)
    if (((const u8 *)mask)[i] != value) return false;
  return true;
}

static bool has_neighbour(const struct access *access, u32 lane) {
  EACH_BIT (other, access->lanes)
    if (access->offset[other] - access->offset[lane] == access->bytes ||
        access->offset[lane] - access->offset[other] == access->bytes)
      return true;
  return false;
}

// Padding is read with the fields beside it, or else by lanes that step over those fields.
static bool may_be_padding(const struct unwritten_view *view, const struct access *access, u32 lane, const void *mask) {
  if (!is_all(mask, access->bytes, 0xff)) return true;
  bool is_one_word = access->lowest == access->highest && access->bytes >= 4 && !((access->base + access->lowest) % 4);
  if (access->space == SPACE_SCRATCH || is_one_word || has_neighbour(access, lane)) return false;
  u8 block[PADDED_BLOCK];
  u64 address = access->base + access->offset[lane];
  unwritten_get(view, access->space, lane, address - MIN(address, PADDED_BLOCK - 1), PADDED_BLOCK, block);
  return !is_all(block, PADDED_BLOCK, 0xff);
}

static struct stored_origins *stored_in(struct group_state *state, enum space space) {
  return space == SPACE_GLOBAL ? &state->shared->stored : &state->stored;
}

static u64 dword_key(enum space space, u32 wave, u64 address) {
  return space == SPACE_SCRATCH ? (wave + 1ULL) << 32 | address / 4 : address / 4;
}

static void note_undefined_read(struct group_state *state, const struct event *event, const struct access *access,
                                u32 lane, const void *mask) {
  struct unwritten_view view = view_of(state, event->wave);
  const struct map *stored = &stored_in(state, access->space)->by_dword;
  u64 address = access->base + access->offset[lane];
  u32 first = 0;
  while (!((const u8 *)mask)[first]) first++;
  const struct origin *earlier = map_get(stored, dword_key(access->space, event->wave, address + first));
  take_worse(&state->shared->loaded,
             earlier ? earlier
                     : &(struct origin){event->insn, address + first, state->group->serial, access->space,
                                        (u8)event->wave, (u8)lane, may_be_padding(&view, access, lane, mask)});
}

static bool ignores_old_value(const struct access *access) {
  enum { ANY = 0x3c003c00 };
  atomic_fn *atomic = access->insn->memory.atomic;
  return !access->insn->memory.is_swap && atomic(0, ANY, 0) == atomic(~0ULL, ANY, 0) &&
         atomic(0, ANY, 0) == atomic(ANY + 1, ANY, 0);
}

// A copy between LDS and global memory is a load, then a store of the same lanes.
static void pass_on_copied(const struct trials *trials, const struct access *store, u32 lane, void *mask) {
  const struct tried_access *load = &trials->accesses[0];
  if (trials->access_count && load->access.kind == ACCESS_LOAD && load->access.bytes == store->bytes &&
      load->access.lanes >> lane & 1)
    lane_to_bytes(&load->access, load->undefined_loaded, lane, mask);
}

static void on_accessed(void *opaque, const struct step_event *event, const struct access *access) {
  struct group_state *state = opaque;
  struct checker_state *shared = state->shared;
  struct trials *trials = &shared->trials;
  struct unwritten_view view = view_of(state, event->event.wave);
  size_t words = divide_up(access->bytes, 4) * access->stride;
  bool is_copy = access->insn->memory.is_copy;
  if (is_copy && access->kind == ACCESS_LOAD) trials->access_count = 0;
  shared->is_too_wide |= trials->access_count == MOST_TRIED_ACCESSES || words > MOST_ACCESS_WORDS;
  struct tried_access *tried = shared->is_too_wide ? NULL : &trials->accesses[trials->access_count++];
  if (tried) tried->access = *access;
  if (tried && access->result) memcpy(tried->loaded, access->result, words * sizeof(u32));
  struct access masks = {
      .bytes = access->bytes, .stride = access->stride, .result = tried ? tried->undefined_loaded : NULL};
  bool overwrites = access->kind == ACCESS_STORE || (access->kind == ACCESS_ATOMIC && ignores_old_value(access));
  u64 fresh = 0;
  EACH_BIT (lane, access->lanes) {
    u64 address = access->base + access->offset[lane], mask[8] = {0}, left[8] = {0};
    if (access->kind != ACCESS_STORE) unwritten_get(&view, access->space, (u32)lane, address, access->bytes, mask);
    if (access->kind != ACCESS_STORE && !is_all(mask, access->bytes, 0))
      note_undefined_read(state, &event->event, access, (u32)lane, mask);
    bool is_fresh = access->kind == ACCESS_ATOMIC && !overwrites && is_all(mask, access->bytes, 0xff);
    fresh |= (u64)is_fresh << lane;
    if (tried) lane_from_bytes(&masks, (u32)lane, is_fresh ? left : mask);
    if (is_copy && overwrites && access->space == SPACE_LDS) pass_on_copied(trials, access, (u32)lane, left);
    if (overwrites || is_fresh) unwritten_set(&view, access->space, (u32)lane, address, access->bytes, left);
  }
  if (fresh) report(state, &event->event, &shared->loaded, fresh, "is updated by an atomic");
}

static void note_stored_origin(struct group_state *state, u32 wave, const struct access *access, u64 address) {
  struct stored_origins *stored = stored_in(state, access->space);
  for (u64 at = address & ~3ULL; at < address + access->bytes; at += 4) {
    u64 key = dword_key(access->space, wave, at);
    struct origin *origin = map_get(&stored->by_dword, key);
    if (!origin) map_put(&stored->by_dword, key, origin = ARENA_NEW(&stored->arena, struct origin));
    *origin = state->shared->source;
  }
}

static void forget_origins(struct stored_origins *stored) {
  map_free(&stored->by_dword);
  arena_free(&stored->arena);
}

static void store_undefined(struct group_state *state, const struct event *event, const struct tried_access *tried) {
  const struct access *access = &tried->access;
  const struct origin *source = &state->shared->source;
  struct unwritten_view view = view_of(state, event->wave);
  bool is_blamed = access->kind == ACCESS_ATOMIC ? !access->insn->memory.is_swap
                                                 : access->space == SPACE_GLOBAL && !source->may_be_padding;
  u64 lanes = 0;
  EACH_BIT (lane, access->lanes) {
    u64 mask[8];
    lane_to_bytes(access, tried->undefined_stored, (u32)lane, mask);
    if (is_all(mask, access->bytes, 0)) continue;
    lanes |= 1ULL << lane;
    u64 address = access->base + access->offset[lane];
    if (access->kind != ACCESS_STORE || is_blamed) continue;
    if (access->space == SPACE_GLOBAL && !unwritten_find(view.buffers, address)) continue;
    unwritten_set(&view, access->space, (u32)lane, address, access->bytes, mask);
    note_stored_origin(state, event->wave, access, address);
  }
  if (lanes && is_blamed)
    report(state, event, source, lanes, access->kind == ACCESS_ATOMIC ? "goes into an atomic" : "reaches a result");
}

// What compilers use to take a structure apart and put it together.
static bool only_moves_bits(const struct insn *insn) {
  return insn->unit > UNIT_VALU || insn_is(insn, CLASS_MOVES_BITS);
}

static void note_register(struct wave_state *wave, u32 index, const struct origin *origin, bool keeps_lanes) {
  bool is_scalar = index < SGPR_SLOTS;
  const u32 *mask = is_scalar ? &wave->undefined.sgpr[index] : vgpr_at(&wave->undefined, index - SGPR_SLOTS);
  if (is_all(mask, (is_scalar ? 1 : wave->undefined.lanes) * sizeof(u32), 0)) wave->origins[index].insn = NULL;
  else if (keeps_lanes) take_worse(&wave->origins[index], origin);
  else if (origin->insn) wave->origins[index] = *origin;
}

static void note_results(struct wave_state *wave, const struct step_event *event, const struct origin *origin) {
  const struct insn *insn = event->event.insn;
  bool is_partial = exec_mask(event->wave) != event->wave->all_lanes && insn->unit == UNIT_VALU;
  for (u32 reg = 0; reg < SGPR_REAL; reg++)
    if (!wave->undefined.sgpr[reg] != !wave->origins[reg].insn) note_register(wave, reg, origin, false);
  for (u32 reg = 0; insn->flags & INSN_RELATIVE && reg < wave->undefined.vgprs; reg++)
    note_register(wave, SGPR_SLOTS + reg, origin, true);
  EACH_OPERAND (operand, insn)
    for (u32 dword = 0; operand->written && dword < operand->count; dword++)
      note_register(wave, (u32)(origin_of(wave, operand, dword) - wave->origins), origin,
                    is_partial && operand->kind == OPERAND_VECTOR && !origin->insn);
}

// Takes an instruction's registers as defined, so that one fault gives one finding.
static void forgive(struct wave_state *wave, const struct insn *insn) {
  EACH_OPERAND (operand, insn)
    for (u32 dword = 0; operand->kind == OPERAND_VECTOR && dword < operand->count; dword++) {
      struct origin *origin = origin_of(wave, operand, dword);
      memset(vgpr_at(&wave->undefined, (u32)(origin - wave->origins) - SGPR_SLOTS), 0,
             wave->undefined.lanes * sizeof(u32));
      origin->insn = NULL;
    }
  memset(wave->undefined.sgpr, 0, sizeof wave->undefined.sgpr);
  memset(wave->origins, 0, SGPR_SLOTS * sizeof *wave->origins);
}

static void after_step(void *opaque, const struct step_event *event) {
  struct group_state *state = opaque;
  struct checker_state *shared = state->shared;
  struct trials *trials = &shared->trials;
  struct wave_state *wave = &state->waves[event->event.wave];
  const struct insn *insn = event->event.insn;
  if (!is_tried(shared, wave, insn)) return;
  if (shared->is_too_wide || insn->flags & INSN_BARRIER) {
    forgive(wave, insn);
    return;
  }
  trials_run(trials, insn, &wave->undefined);
  u64 undecided = exec_mask(&wave->undefined);
  if (trials->strays) report(state, &event->event, &shared->source, trials->strays, "decides an address");
  else if (trials->steers || undecided) report(state, &event->event, &shared->source, undecided, "decides a branch");
  if (trials->strays || trials->steers || undecided) {
    forgive(wave, insn);
    return;
  }
  for (u32 i = 0; i < trials->access_count; i++)
    if (trials->accesses[i].access.kind != ACCESS_LOAD) store_undefined(state, &event->event, &trials->accesses[i]);
  struct origin origin = insn->memory.reads ? shared->loaded : shared->source;
  origin.may_be_padding &= only_moves_bits(insn);
  note_results(wave, event, &origin);
}

static void *create(const struct check_context *context) {
  struct checker_state *shared = allocate_aligned(sizeof *shared);
  shared->findings = context->findings;
  trials_init(&shared->trials);
  return shared;
}

static void destroy(void *self) {
  struct checker_state *shared = self;
  forget_origins(&shared->stored);
  trials_free(&shared->trials);
  VEC_FREE(&shared->buffers.by_address);
  free(shared);
}

static void on_allocate(void *self, struct allocation *allocation) {
  if (allocation->uninitialized && !allocation->host_visible && !allocation->unchecked && allocation->bytes)
    unwritten_add(&((struct checker_state *)self)->buffers, allocation);
}

static void on_free(void *self, struct allocation *allocation) {
  unwritten_remove(&((struct checker_state *)self)->buffers, allocation);
}

static void on_copy(void *self, UNUSED const struct work *work, UNUSED u64 round, const struct piece *piece) {
  const struct unwritten_buffer *buffer = unwritten_find(&((struct checker_state *)self)->buffers, piece->address);
  if (buffer && piece->after)
    memset(buffer->written + (piece->address - piece->allocation->address), 0xff, piece->bytes);
}

static void *create_group(void *self, struct group_info *group) {
  struct group_state *state = allocate_aligned(sizeof *state);
  state->shared = self;
  state->group = group;
  state->lds = allocate(MAX(group->work->lds_bytes, 1));
  return state;
}

static void begin_group(void *opaque) {
  struct group_state *state = opaque;
  forget_origins(&state->stored);
  memset(state->lds, 0, state->group->work->lds_bytes);
  for (struct wave_state *wave = state->waves; wave < state->waves + state->group->work->group_waves; wave++) {
    free(wave->undefined.vgpr);
    free(wave->origins);
    free(wave->scratch.written);
    memset(wave, 0, sizeof *wave);
  }
}

static void destroy_group(void *opaque) {
  struct group_state *state = opaque;
  begin_group(state);
  free(state->lds);
  free(state);
}

const struct checker uninitialized_checker = {.name = "uninitialized",
                                              .create = create,
                                              .destroy = destroy,
                                              .on_allocate = on_allocate,
                                              .on_free = on_free,
                                              .on_copy = on_copy,
                                              .create_group = create_group,
                                              .destroy_group = destroy_group,
                                              .begin_group = begin_group,
                                              .before_step = before_step,
                                              .on_accessed = on_accessed,
                                              .after_step = after_step};
