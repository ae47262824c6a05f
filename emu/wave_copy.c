// Copies a wave, and runs the copy.
#include "emu/wave_copy.h"

#include "support/hash.h"

static size_t vgpr_bytes(const struct wave *wave) { return (size_t)wave->vgprs * wave->lanes * sizeof(u32); }
static size_t scratch_bytes(const struct wave_copy *copy) {
  return (size_t)copy->scratch.dwords * copy->wave.lanes * sizeof(u32);
}
size_t wave_copy_words(const struct wave_copy *copy) {
  return (vgpr_bytes(&copy->wave) + scratch_bytes(copy)) / sizeof(u32);
}

// A block may have nothing to compute, but it then has a successor.
static void go_on(struct wave_copy *copy, struct block *block, const struct insn **step) {
  for (; !*step; step = block->steps) block = block->next;
  copy->block = block;
  copy->step = step;
}

void wave_copy_assign(struct wave_copy *copy, const struct wave_copy *from) {
  u32 *vgprs = copy->wave.vgpr ?: allocate_aligned_raw(vgpr_bytes(&from->wave));
  u32 *words = copy->scratch.words ?: allocate_raw(scratch_bytes(from) + 1);
  *copy = *from;
  copy->wave.vgpr = memcpy(vgprs, from->wave.vgpr, vgpr_bytes(&from->wave));
  copy->scratch.words = words;
  copy->scratch.capacity = from->scratch.dwords;
  if (from->scratch.dwords) memcpy(words, from->scratch.words, scratch_bytes(from));
}

void wave_copy_create(struct wave_copy *copy, const struct live_wave *live,
                      enum step (*access)(struct wave *, struct access *)) {
  *copy = (struct wave_copy){0};
  wave_copy_assign(copy, &(struct wave_copy){live->wave, live->scratch, .live = live});
  copy->wave.access = access;
  copy->wave.indexed = NULL;
  copy->wave.reads_inactive = NULL;
  land_late_loads_in(&copy->wave, live);
  go_on(copy, live->block, live->step ?: live->block->steps);
}

void wave_copy_free(struct wave_copy *copy) {
  free(copy->wave.vgpr);
  free(copy->scratch.words);
}

enum step wave_copy_run(struct wave_copy *copy) {
  const struct insn *insn = *copy->step;
  enum step step = insn->memory.is_copy ? STEP_UNSUPPORTED : insn->run(&copy->wave, insn);
  struct block *target = step == STEP_TAKEN ? copy->block->taken : NULL;
  if (step == STEP_JUMP)
    target = program_block(copy->live->group->info.work->program,
                           MIN(copy->wave.jump_address - copy->wave.code_base, low_bits(48)), copy->block->mode_after);
  if (can_follow(step)) go_on(copy, target ?: copy->block, target ? target->steps : copy->step + 1);
  return step;
}

u32 signalled_barriers(const struct wave_copy *copy) {
  const struct barrier_request *request = &copy->wave.barrier;
  if (request->action == BARRIER_WAIT || request->action == BARRIER_GET_STATE) return 0;
  if (request->id == BARRIER_WORKGROUP) return 1U << BARRIER_OF_GROUP;
  return request->id == BARRIER_CLUSTER ? 1U << BARRIER_OF_CLUSTER : (u32)low_bits(BARRIER_OF_CLUSTER) - 1;
}

bool wave_copy_access_scratch(struct wave_copy *copy, const struct access *access) {
  if ((u64)access->highest + access->bytes > 4ULL * copy->scratch.dwords) return false;
  scratch_access(&copy->scratch, access, copy->wave.lanes, &copy->live->group->cluster->dispatch->machine->garbage);
  return true;
}

const u8 *bytes_behind(const struct wave_copy *copy, const struct access *access, u32 lane,
                       const struct allocation **allocation) {
  static const u8 zeros[64];
  const struct group *group = copy->live->group;
  const struct dispatch *dispatch = group->cluster->dispatch;
  u64 address = access->base + access->offset[lane];
  *allocation = NULL;
  if (access->space == SPACE_LDS)
    return address + access->bytes <= dispatch->lds_allocated ? group->lds + address : zeros;
  const struct allocation *holder = memory_find(&dispatch->machine->memory, address, access->bytes);
  const struct allocation *near = *allocation = holder ?: memory_near(&dispatch->machine->memory, address);
  // Part of a scalar load may lie within bounds, and it gets those bytes.
  if (!near || (!holder && access->insn->unit == UNIT_SMEM)) return NULL;
  if (access->kind != ACCESS_LOAD && address - near->address < near->writable_from) return NULL;
  if (holder) fill_range(holder, address, access->bytes);
  return holder ? allocation_at(holder, address) : zeros;
}

u64 dword_name(const struct live_wave *live, enum space space, u64 address) {
  enum { LDS_BITS = 20 };
  return space == SPACE_LDS ? 1ULL << 63 | live->group->info.serial << LDS_BITS | address / 4 : address / 4;
}

static u64 hash_words(u64 hash, const u32 *words, size_t count) {
  for (size_t i = 0; i + 1 < count; i += 2)
    hash = (hash ^ hash >> 29 ^ (words[i] | (u64)words[i + 1] << 32)) * 0x9e3779b97f4a7c15;
  return hash_mix(hash);
}

u64 wave_state_hash(const struct wave *wave, const struct scratch *scratch, const struct insn *next) {
  u64 hash = hash_words(hash_pair(next->address, (u64)wave->mode << 1 | wave->sgpr[SGPR_SCC]), wave->sgpr, SGPR_SCC);
  hash = hash_words(hash, wave->vgpr, (size_t)wave->vgprs * wave->lanes);
  return hash_words(hash, scratch->words, (size_t)scratch->dwords * wave->lanes);
}
