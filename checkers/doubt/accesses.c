// Takes doubtful bytes into registers and out of them.
#include "checkers/doubt/buffers.h"
#include "checkers/doubt/following.h"
#include "checkers/guesses/guesses.h"
#include "isa/ops/memory.h"

static u64 dword_key(enum space space, u32 wave, u64 address) {
  return (space == SPACE_SCRATCH ? (wave + 1ULL) << 32 : 0) | address / 4;
}

static void store_doubt(struct followed_group *group, u32 wave, struct doubtful_bytes bytes,
                        const struct origin *origin) {
  if (bytes.space == SPACE_LDS) lds_marks_doubt(&group->lds, (u32)bytes.address, bytes.mask);
  else scratch_marks_doubt(&group->waves[wave].scratch, bytes.lane, (u32)bytes.address, bytes.mask);
  EACH_BIT (byte, bytes.mask) {
    u64 key = dword_key(bytes.space, wave, bytes.address + byte);
    struct origin *kept = map_get(&group->origins, key);
    if (!kept) map_put(&group->origins, key, kept = ARENA_NEW(&group->arena, struct origin));
    *kept = *origin;
  }
}

static bool has_neighbour(const struct access *access, u32 lane) {
  EACH_BIT (other, access->lanes)
    if (access->offset[other] - access->offset[lane] == access->bytes ||
        access->offset[lane] - access->offset[other] == access->bytes)
      return true;
  return false;
}

// Padding is read with the fields beside it, or else by lanes that step over those fields.
static bool may_be_padding(const struct followed_group *group, const struct access_event *event, u32 lane,
                           u64 unwritten) {
  const struct access *access = event->access;
  if (unwritten != low_bits(access->bytes)) return true;
  bool is_one_word = access->lowest == access->highest && access->bytes >= 4 && !((access->base + access->lowest) % 4);
  if (access->space == SPACE_SCRATCH || is_one_word || has_neighbour(access, lane)) return false;
  u32 offset = access->offset[lane], before = MIN(offset, 15);
  if (access->space == SPACE_LDS) return before && marks_at(group->lds.certain, offset - before, before);
  return follows_written_bytes(marks_of(group->context, event->allocation), access->base + offset);
}

static struct origin origin_of_load(const struct followed_group *group, const struct access_event *event, u64 lanes,
                                    const u64 *doubtful) {
  const struct access *access = event->access;
  const struct allocation *allocation = event->allocation;
  struct origin worst = {0};
  EACH_BIT (lane, lanes) {
    u64 address = access->base + access->offset[lane] + (u32)__builtin_ctzll(doubtful[lane]);
    const struct origin *stored =
        allocation ? NULL : map_get(&group->origins, dword_key(access->space, event->event.wave, address));
    take_worse(&worst, stored
                           ?: &(struct origin){
                                  access->insn, allocation, address - (allocation ? allocation->address : 0),
                                  may_be_padding(group, event, (u32)lane, doubtful[lane]) ? FROM_PADDING : FROM_MEMORY,
                                  access->space, (u8)event->event.wave, (u8)lane, false});
    if (worst.kind >= FROM_MEMORY) break;
  }
  return worst;
}

static u32 bits_of_bytes(u64 bytes) { return ((u32)(bytes & 15) * 0x00204081 & 0x01010101) * 0xff; }

// A transposing load gives each lane what others have loaded; trying it with the masks as its data shows which.
struct routing {
  struct wave wave;
  const u64 *doubtful;
  u64 lanes;
};

static enum step load_masks(struct wave *wave, struct access *access) {
  const struct routing *routing = CONTAINER_OF(wave, struct routing, wave);
  EACH_BIT (lane, access->result ? access->lanes : 0)
    for (u32 dword = 0; dword < divide_up(access->bytes, 4); dword++)
      access->result[dword * access->stride + lane] =
          routing->lanes >> lane & 1 ? bits_of_bytes(routing->doubtful[lane] >> 4 * dword) : 0;
  return STEP_NEXT;
}

static void route_doubt(struct followed_group *group, struct followed_wave *own, const struct insn *insn, u64 lanes,
                        const u64 *doubtful, const struct origin *origin) {
  const struct operand *result = &insn->operand[transfer_of(insn)->result];
  if (!group->trials) group->trials = trials_create(own->wave);
  struct routing routing = {*own->wave, doubtful, lanes};
  routing.wave.vgpr = group->trials->copy.vgpr;
  routing.wave.access = load_masks;
  EACH_OPERAND (operand, insn)
    for (u32 reg = operand->reg;
         operand->kind == OPERAND_VECTOR && reg < MIN((u32)operand->reg + operand->count, own->wave->vgprs); reg++)
      memcpy(vgpr_at(&routing.wave, reg), vgpr_at(own->wave, reg), own->wave->lanes * sizeof(u32));
  insn->run(&routing.wave, insn);
  for (u32 reg = result->reg; reg < MIN((u32)result->reg + result->count, own->wave->vgprs); reg++)
    EACH_BIT (lane, exec_mask(own->wave))
      add_doubt(&own->registers, FIRST_VECTOR_BIT + reg, (u32)lane, vgpr_at(&routing.wave, reg)[lane], origin);
}

static void load_doubt(struct followed_group *group, const struct access_event *event, u64 lanes, const u64 *doubtful,
                       const struct origin *origin) {
  const struct access *access = event->access;
  const struct insn *insn = access->insn;
  struct followed_wave *own = &group->waves[event->event.wave];
  if (insn->memory.is_copy) {
    EACH_BIT (lane, lanes) VEC_PUSH(&group->moving, (struct doubtful_bytes){.mask = doubtful[lane], .lane = (u8)lane});
    group->moving_origin = *origin;
    group->moving_for = insn;
    return;
  }
  if (!access->result) return;
  step_from_here(group, own);
  const struct transfer *transfer = transfer_of(insn);
  const struct operand *result = &insn->operand[transfer->result];
  if (insn_is(insn, CLASS_CROSSES_LANES)) {
    route_doubt(group, own, insn, lanes, doubtful, origin);
    return;
  }
  // A part of the instruction may go to later registers; a half or a format goes through a buffer, to the first.
  bool is_vector = insn->unit != UNIT_SMEM;
  size_t words = ((uintptr_t)access->result - (uintptr_t)(is_vector ? own->wave->vgpr : own->wave->sgpr)) / sizeof(u32);
  u32 first = !is_vector ? (u32)words
                         : FIRST_VECTOR_BIT + (words < (size_t)own->wave->vgprs * own->wave->lanes
                                                   ? (u32)(words / own->wave->lanes)
                                                   : result->reg);
  u32 end = is_vector ? FIRST_VECTOR_BIT + own->wave->vgprs : SGPR_REAL;
  EACH_BIT (lane, lanes)
    for (u32 dword = 0; dword < divide_up(access->bytes, 4) && first + dword < end; dword++)
      add_doubt(&own->registers, first + dword, (u32)lane,
                bits_of_bytes(doubtful[lane] >> 4 * dword) << (transfer->payload.half == HALF_HIGH ? 16 : 0), origin);
}

// At -O0 LLVM reloads a register of spilled lane masks, with all lanes on, before it has ever stored it.
static bool reloads_lane_masks(const struct insn *insn) {
  return insn_is(insn, CLASS_SCRATCH) && insn > insn->block->insns && insn_is(insn - 1, CLASS_SAVES_EXEC) &&
         (u32)insn[-1].operand[1].value == UINT32_MAX && insn->program->object->language != LANGUAGE_ASSEMBLY;
}

static NOINLINE void follow_unwritten(struct followed_group *group, const struct access_event *event, u64 lanes,
                                      u64 *doubtful) {
  const struct access *access = event->access;
  // What a compare-and-swap finds beside a narrow atomic, it puts back.
  if (access->insn->guesses & GUESS_SEEDS_SWAP) return;
  struct origin origin = origin_of_load(group, event, lanes, doubtful);
  if (origin.insn == access->insn && reloads_lane_masks(access->insn)) return;
  if (access->kind == ACCESS_LOAD || insn_is(access->insn, CLASS_EXCHANGE)) {
    load_doubt(group, event, lanes, doubtful, &origin);
  } else if (access->space != SPACE_GLOBAL && origin.kind != FROM_PADDING) { // buffers.c has global memory's
    report_use(group, &event->event, &origin, lanes, "is updated by an atomic");
  }
}

// A suspect's load gives doubtful bytes, and its store leaves them.
static NOINLINE void follow_suspect(struct followed_group *group, const struct access_event *event) {
  const struct access *access = event->access;
  for (const struct suspect *suspect =
           suspects_of(group->context->suspects,
                       (struct access_name){group->info->serial, event->event.progress->issued[access->queue] + 1,
                                            (u8)event->event.wave, access->queue, access->space});
       suspect; suspect = suspect->next) {
    if (suspect->pair->is_live) continue;
    struct origin origin = {access->insn, NULL, suspect->pair->key, FROM_SUSPECT, .is_computed = true};
    u64 lanes = 0, doubtful[MAX_LANES];
    EACH_BIT (lane, access->lanes) {
      u64 start = access->base + access->offset[lane], from = MAX(start, suspect->start),
          to = MIN(start + access->bytes, suspect->end);
      if (from >= to) continue;
      lanes |= 1ULL << lane;
      doubtful[lane] = low_bits((u32)(to - from)) << (from - start);
      if (access->kind == ACCESS_STORE)
        store_doubt(group, event->event.wave, (struct doubtful_bytes){start, doubtful[lane], SPACE_LDS, (u8)lane},
                    &origin);
    }
    if (lanes && access->kind == ACCESS_LOAD) load_doubt(group, event, lanes, doubtful, &origin);
  }
}

// The bytes are those that trials have found, or those of the load that this copy has just made.
static NOINLINE void follow_moving(struct followed_group *group, const struct access_event *event) {
  const struct access *access = event->access;
  bool is_copy = access->insn->memory.is_copy;
  u64 lanes = 0;
  VEC_EACH (bytes, &group->moving) {
    u32 offset = access->offset[bytes->lane];
    if (!(access->lanes >> bytes->lane & 1) ||
        (!is_copy && (bytes->space != access->space || bytes->address != offset)))
      continue;
    lanes |= 1ULL << bytes->lane;
    if (access->space != SPACE_GLOBAL)
      store_doubt(group, event->event.wave,
                  (struct doubtful_bytes){offset, bytes->mask & low_bits(access->bytes), access->space, bytes->lane},
                  &group->moving_origin);
  }
  if (lanes && access->space == SPACE_GLOBAL && group->moving_origin.kind != FROM_PADDING)
    report_use(group, &event->event, &group->moving_origin, lanes, "reaches a result");
  if (is_copy) group->moving.count = 0;
}

static NOINLINE void follow_any_access(struct followed_group *group, struct access_event *event) {
  const struct access *access = event->access;
  struct followed_wave *own = &group->waves[event->event.wave];
  if (UNLIKELY(group->moving.count) &&
      (group->moving_for != access->insn || (!access->insn->memory.is_copy && !own->wave->is_stepped)))
    group->moving.count = 0;
  if (access->kind != ACCESS_STORE) {
    u64 doubtful[MAX_LANES], lanes;
    if (access->space == SPACE_LDS) {
      lanes = lds_marks_load(&group->lds, access, doubtful);
    } else if (access->space == SPACE_GLOBAL) {
      const struct buffer_marks *marks = marks_of(group->context, event->allocation);
      lanes = marks ? buffer_marks_load(marks, event, doubtful) : 0;
    } else {
      lanes = scratch_marks_load(&own->scratch, access, doubtful);
    }
    if (UNLIKELY(lanes)) follow_unwritten(group, event, lanes, doubtful);
  }
  if (access->kind != ACCESS_LOAD) {
    if (access->space == SPACE_LDS) lds_marks_store(&group->lds, access);
    else if (access->space == SPACE_GLOBAL) buffer_marks_store(group->context, event, true);
    else scratch_marks_store(&own->scratch, access);
    if (UNLIKELY(group->moving.count) && access->kind == ACCESS_STORE) follow_moving(group, event);
  }
  if (UNLIKELY(group->context->suspects)) follow_suspect(group, event);
}

// Most touch only bytes that are certain, and leave them so.
void follow_access(struct followed_group *group, struct access_event *event) {
  const struct access *access = event->access;
  const struct check_context *context = group->context;
  bool is_certain = access->space == SPACE_LDS ? access->highest + access->bytes <= group->lds.solid
                                               : access->space == SPACE_GLOBAL && !marks_of(context, event->allocation);
  if (!is_certain || group->moving.count || context->suspects) follow_any_access(group, event);
}

bool is_certain_for_gang(struct followed_group *group, const struct gang_access_event *event) {
  const struct gang_access *access = event->access;
  if (group->context->suspects) return false;
  if (access->kind == ACCESS_STORE) return true;
  if (access->space == SPACE_LDS)
    return gang_hull(access).end <= group->lds.solid || lds_marks_cover_gang(&group->lds, access);
  const struct buffer_marks *marks = marks_of(group->context, event->allocation);
  return !marks || buffer_marks_cover_gang(marks, access);
}
