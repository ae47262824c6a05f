// Takes doubtful bits through one instruction.
#include "checkers/doubt/following.h"
#include "memmodel/transfer.h"
#include "support/alloc.h"

static u32 *masks_in(struct wave *masks, u32 bit) {
  return bit < FIRST_VECTOR_BIT ? &masks->sgpr[bit] : vgpr_at(masks, bit - FIRST_VECTOR_BIT);
}
static u32 lanes_of(const struct wave *wave, u32 bit) { return bit < FIRST_VECTOR_BIT ? 1 : wave->lanes; }

// What compilers use to take a structure apart and put it together.
static bool only_moves_bits(const struct insn *insn) {
  return insn->unit > UNIT_VALU || insn_is(insn, CLASS_MOVES_BITS);
}

// Memory keeps a mark for each byte. One that holds a written bit field beside padding counts as written.
static u64 doubtful_bytes_of(const struct tried_access *tried, u32 lane, bool is_only_moved) {
  u8 bits[16];
  u64 bytes = 0;
  lane_to_bytes(&tried->access, tried->doubtful, lane, bits);
  for (u32 byte = 0; byte < tried->access.bytes; byte++)
    bytes |= (u64)(is_only_moved ? bits[byte] == 0xff : bits[byte] != 0) << byte;
  return bytes;
}

static void follow_store(struct followed_group *group, const struct event *event, const struct tried_access *tried,
                         const struct origin *source) {
  const struct access *access = &tried->access;
  if (access->kind == ACCESS_LOAD || access->bytes > 16 || access->insn->memory.is_copy) return;
  u64 lanes = 0;
  EACH_BIT (lane, access->lanes) {
    u64 bytes = doubtful_bytes_of(tried, (u32)lane, !source->is_computed);
    // Code that sets a bit field puts the rest of its word back as it was.
    bool is_put_back =
        !source->is_computed && source->kind == FROM_MEMORY && access->bytes <= 4 && bytes != low_bits(access->bytes);
    lanes |= (u64)(bytes && !is_put_back) << lane;
    if (bytes && access->kind == ACCESS_STORE && access->space != SPACE_GLOBAL)
      VEC_PUSH(&group->moving, (struct doubtful_bytes){access->offset[lane], bytes, access->space, (u8)lane});
  }
  group->moving_origin = *source;
  group->moving_for = access->insn;
  // A swap puts back the bytes beside a narrow atomic as it found them.
  if (lanes && access->kind == ACCESS_ATOMIC && (!access->insn->memory.is_swap || source->kind != FROM_PADDING))
    report_use(group, event, source, lanes, "goes into an atomic");
  if (lanes && access->kind == ACCESS_STORE && access->space == SPACE_GLOBAL && source->kind != FROM_PADDING)
    report_use(group, event, source, lanes, "reaches a result");
}

// Returns whether the instruction was reported.
static bool report_control(struct followed_group *group, const struct event *event, const struct origin *source) {
  const struct trials *trials = group->trials;
  u64 undecided = exec_mask(&trials->results);
  if (trials->strays) report_use(group, event, source, trials->strays, "decides an address");
  else if (trials->steers || undecided) report_use(group, event, source, undecided, "decides a branch");
  return trials->strays || trials->steers || undecided;
}

// With M0's choice it may use any register.
static u32 list_all_registers(const struct wave *wave, struct register_use *uses) {
  u32 count = 0;
  for (u32 bit = 0; bit < FIRST_VECTOR_BIT + wave->vgprs; bit++)
    if (bit < SGPR_REAL || bit >= FIRST_VECTOR_BIT) uses[count++] = (struct register_use){(u16)bit, true, true, true};
  return count;
}

static bool enter_arms(struct followed_wave *own, const struct trials *trials, const struct insn *insn,
                       const struct origin *source) {
  struct arms arms;
  if (source->kind != FROM_SUSPECT || trials->strays || !(trials->steers || exec_mask(&trials->results)) ||
      !find_arms(&arms, insn->block, insn))
    return false;

  own->arms = NEW(struct arms);
  *own->arms = arms;
  own->decider = *source;
  own->decider.is_computed = true;
  return true;
}

// Either arm might have run, in any lane.
void leave_arms(struct followed_wave *own) {
  u32 masks[MAX_LANES];
  memset(masks, 0xff, sizeof masks);
  for (u32 bit = 0; bit < 64 * own->registers.words; bit++)
    if (set_has(own->arms->writes, bit))
      set_doubt(&own->registers, bit, masks, lanes_of(own->wave, bit), &own->decider);
  free(own->arms);
  own->arms = NULL;
}

void follow_step(struct followed_group *group, const struct event *event) {
  struct followed_wave *own = &group->waves[event->wave];
  struct doubtful_registers *registers = &own->registers;
  const struct wave *wave = own->wave;
  const struct insn *insn = event->insn;
  if (own->arms) {
    if (own->arms->end && insn->address == own->arms->end->address) leave_arms(own);
    return;
  }
  struct register_use uses[64 * MOST_SET_WORDS];
  const struct register_use *end =
      uses + (insn->flags & INSN_RELATIVE ? list_all_registers(wave, uses) : list_register_uses(insn, uses));
  u64 exec = exec_mask(wave);
  struct origin source = {0};
  group->moving.count = 0;
  for (const struct register_use *use = uses; use < end; use++) {
    if (use->reads && set_has(registers->any, use->bit))
      take_worse(&source, (struct origin[]){origin_in(registers, use->bit, use->ignores_exec ? ~0ULL : exec, event)});
  }
  if (!source.kind || insn->flags & INSN_BARRIER) {
    for (const struct register_use *use = uses; use < end; use++)
      if (use->writes) make_certain(registers, use->bit, exec);
    return;
  }
  if (!group->trials) group->trials = trials_create(wave);
  struct trials *trials = group->trials;
  memset(trials->masks.sgpr, 0, sizeof trials->masks.sgpr);
  for (const struct register_use *use = uses; use < end; use++)
    get_doubt(registers, use->bit, masks_in(&trials->masks, use->bit), lanes_of(wave, use->bit));
  trials_run(trials, wave, insn);
  if (enter_arms(own, trials, insn, &source)) return;
  if (report_control(group, event, &source)) {
    // One fault gives one finding.
    for (const struct register_use *use = uses; use < end; use++) make_certain(registers, use->bit, ~0ULL);
    return;
  }
  for (u32 i = 0; i < trials->access_count; i++) follow_store(group, event, &trials->accesses[i], &source);
  source.is_computed |= !only_moves_bits(insn);
  if (source.kind == FROM_PADDING && source.is_computed) source.kind = FROM_MEMORY;
  for (const struct register_use *use = uses; use < end; use++)
    if (use->writes)
      set_doubt(registers, use->bit, masks_in(&trials->results, use->bit), lanes_of(wave, use->bit), &source);
}
