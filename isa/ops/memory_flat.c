// The global, scratch and flat address forms.
#include "isa/ops/memory.h"

// The lanes among `lanes` whose word is `value`.
static u64 lanes_holding(const struct wave *wave, const u32 *words, u32 value, u64 lanes) {
  u64 equal = 0;
  EACH_LANE_CHUNK(lane, wave) equal |= bits_from_chunk((u32x8)(LANES_AT(words, lane) == value)) << lane;
  return equal & lanes;
}

// Lanes on both sides of a 4 GiB line stay one access, if they lie within 2 GiB of the first.
static bool rebase_near_lanes(const struct wave *wave, struct access *access, const u32 *high) {
  u32 first = (u32)__builtin_ctzll(access->lanes);
  u64 base = ((u64)high[first] << 32 | access->offset[first]) - (1ULL << 31), near = 0;
  EACH_LANE_CHUNK(lane, wave) {
    u32x8 borrows = (u32x8)(LANES_AT(access->offset, lane) < (u32)base);
    near |= bits_from_chunk((u32x8)(LANES_AT(high, lane) + borrows == (u32)(base >> 32))) << lane;
  }
  if (access->lanes & ~near || lanes_holding(wave, high, high[first], access->lanes) == access->lanes) return false;
  access->base = base;
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) -= (u32)base;
  return true;
}

static enum step submit_part(struct wave *wave, struct access *access) {
  enum step step = access_submit(wave, access);
  if (access->part == FIRST_PART) access->part = LATER_PART;
  return step;
}

enum step submit_global(struct wave *wave, struct access *access, const u32 *high) {
  access->space = SPACE_GLOBAL;
  if (access->lanes && rebase_near_lanes(wave, access, high)) {
    enum step step = submit_part(wave, access);
    EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) += (u32)access->base;
    return step;
  }
  for (u64 left = access->lanes; left; left &= ~access->lanes) {
    u32 window = high[__builtin_ctzll(left)];
    access->base = (u64)window << 32;
    access->lanes = lanes_holding(wave, high, window, left);
    if (access->lanes != left && access->part == ONLY_PART) access->part = FIRST_PART;
    enum step step = submit_part(wave, access);
    if (step != STEP_NEXT) return step;
  }
  return STEP_NEXT;
}

// A 64-bit address in a pair of registers.
ALWAYS_INLINE void locate_pointers(const struct wave *wave, struct access *access, u32 *high) {
  const struct transfer *transfer = transfer_of(access->insn);
  const u32 *low_words = registers_of(wave, access->insn, transfer->address), *high_words = low_words + wave->lanes;
  u32 offset = (u32)transfer->offset, sign = transfer->offset < 0 ? ~0U : 0;
  EACH_LANE_CHUNK(lane, wave) {
    u32x8 low = LANES_AT(low_words, lane) + offset;
    LANES_AT(access->offset, lane) = low;
    LANES_AT(high, lane) = LANES_AT(high_words, lane) + sign - (u32x8)(low < offset);
  }
}

static u64 scalar_base(const struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  return scalar64(wave, &insn->operand[transfer->base]) + (u64)(i64)transfer->offset;
}

// GFX12.5 takes a lane's offset from a scalar base as signed, and may scale it.
static void locate_offsets(const struct wave *wave, struct access *access, u32 *high) {
  const struct transfer *transfer = transfer_of(access->insn);
  const u32 *offsets = registers_of(wave, access->insn, transfer->address);
  u64 base = scalar_base(wave, access->insn);
  for (u32 lane = 0; lane < wave->lanes; lane++) {
    i64 offset = transfer->generation == GFX12_5 ? (i64)(i32)offsets[lane] : offsets[lane];
    place_lane(access, high, lane, base + (u64)(offset * transfer->scale));
  }
}

ALWAYS_INLINE void locate(const struct wave *wave, struct access *access, u32 *high) {
  if (transfer_of(access->insn)->base == NO_OPERAND) locate_pointers(wave, access, high);
  else locate_offsets(wave, access, high);
}

static NOINLINE enum step reach_far_pointers(struct wave *wave, struct access *access) {
  _Alignas(32) u32 high[MAX_LANES];
  locate_pointers(wave, access, high);
  return submit_global(wave, access, high);
}

// The active lanes mostly share their high word.
static enum step reach_global_pointers(struct wave *wave, struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  const u32 *low_words = registers_of(wave, access->insn, transfer->address), *high_words = low_words + wave->lanes;
  u32 high = high_words[__builtin_ctzll(access->lanes | 1ULL << (wave->lanes - 1))];
  u64 sharing = 0;
  EACH_LANE_CHUNK(lane, wave) {
    LANES_AT(access->offset, lane) = LANES_AT(low_words, lane);
    sharing |= bits_from_chunk((u32x8)(LANES_AT(high_words, lane) == high)) << lane;
  }
  if (UNLIKELY(access->lanes & ~sharing)) return reach_far_pointers(wave, access);
  access->space = SPACE_GLOBAL;
  access->base = ((u64)high << 32) + (u64)(i64)transfer->offset;
  return access_submit(wave, access);
}

static enum step submit_from_base(struct wave *wave, struct access *access) {
  access->space = SPACE_GLOBAL;
  access->base = scalar_base(wave, access->insn);
  return access_submit(wave, access);
}

static enum step reach_global_offsets(struct wave *wave, struct access *access) {
  const u32 *offsets = registers_of(wave, access->insn, transfer_of(access->insn)->address);
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = LANES_AT(offsets, lane);
  return submit_from_base(wave, access);
}

static enum step reach_global_signed_offsets(struct wave *wave, struct access *access) {
  enum { SAFE_BITS = 27 }; // an offset below this is positive and fits 32 bits at any scale
  const struct transfer *transfer = transfer_of(access->insn);
  const u32 *offsets = registers_of(wave, access->insn, transfer->address);
  u32x8 seen = splat(0);
  EACH_LANE_CHUNK(lane, wave) {
    seen |= LANES_AT(offsets, lane) & chunk_from_bits(access->lanes >> lane);
    LANES_AT(access->offset, lane) = LANES_AT(offsets, lane) * transfer->scale;
  }
  if (LIKELY(!bits_from_chunk((u32x8)(seen >> SAFE_BITS != 0)))) return submit_from_base(wave, access);
  _Alignas(32) u32 high[MAX_LANES];
  locate_offsets(wave, access, high);
  return submit_global(wave, access, high);
}

static enum step reach_global_by_lane_number(struct wave *wave, struct access *access) {
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = lane_numbers(lane) * 4;
  return submit_from_base(wave, access);
}

static enum step submit_local(struct wave *wave, struct access *access, enum space space, u64 lanes) {
  access->space = space;
  access->base = 0;
  access->lanes = lanes;
  return access_submit(wave, access);
}

static enum step reach_scratch(struct wave *wave, struct access *access) {
  const struct insn *insn = access->insn;
  const struct transfer *transfer = transfer_of(insn);
  u32 base = scalar32(wave, &insn->operand[transfer->base]) + (u32)transfer->offset;
  if (insn->operand[transfer->address].kind == OPERAND_VECTOR) {
    const u32 *offsets = registers_of(wave, insn, transfer->address);
    EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = LANES_AT(offsets, lane) * transfer->scale + base;
  } else {
    EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = splat(base);
  }
  return submit_local(wave, access, SPACE_SCRATCH, access->lanes);
}

// On GFX12.5 a private flat address also says whose scratch is meant: the lane's number is in bits 52 to 56.
enum { PRIVATE_LANE_SHIFT = 20, PRIVATE_LANE_BITS = 31 << PRIVATE_LANE_SHIFT };

static enum step reach_flat(struct wave *wave, struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  _Alignas(32) u32 high[MAX_LANES] = {0};
  locate(wave, access, high);

  u32 lane_bits = transfer->generation == GFX12_5 ? PRIVATE_LANE_BITS : 0;
  u64 lanes = access->lanes, shared = lanes_holding(wave, high, SHARED_APERTURE, lanes), private = 0, own = 0;
  EACH_LANE_CHUNK(lane, wave) {
    u32x8 apart = LANES_AT(high, lane) ^ PRIVATE_APERTURE;
    private |= bits_from_chunk((u32x8)((apart & ~lane_bits) == 0)) << lane;
    own |= bits_from_chunk((u32x8)(apart == (lane_numbers(lane) << PRIVATE_LANE_SHIFT & lane_bits))) << lane;
  }
  if (UNLIKELY(lanes & private & ~own)) {
    wave->problem = "a lane reaches into the scratch memory of another";
    return STEP_UNSUPPORTED;
  }

  access->lanes = lanes & ~shared & ~private;
  enum step step = submit_global(wave, access, high);
  if (step == STEP_NEXT) step = submit_local(wave, access, SPACE_SCRATCH, lanes & private);
  access->queue = QUEUE_LDS;
  return step == STEP_NEXT ? submit_local(wave, access, SPACE_LDS, shared) : step;
}

// The text is: [result,] [address,] [data,] [scalar base]. A copy of GFX12.5 has its LDS address where a load has its
// result and a store its data; an older one has nothing there.
static void take_flat_operands(struct insn *insn, struct transfer *transfer, bool has_address) {
  const struct payload *payload = &transfer->payload;
  bool has_result = payload->kind == ACCESS_LOAD || insn->memory.returns;
  u8 next = 0;
  if (has_result && !(payload->to_lds && transfer->generation <= GFX10))
    transfer->result = take_operand(insn, &next, FIELD_DST, !payload->to_lds);
  if (has_address) transfer->address = take_operand(insn, &next, FIELD_SRC0, false);
  if (payload->kind != ACCESS_LOAD) transfer->data = take_operand(insn, &next, FIELD_SRC1, false);
  transfer->base = take_operand(insn, &next, FIELD_NONE, false);
  if (insn->operand[transfer->base].kind == OPERAND_OFF) transfer->base = NO_OPERAND;
  if (!payload->has_second) return;
  transfer->second = transfer->data;
  transfer->second_register = payload->bytes / 4;
}

void take_global_form(struct insn *insn, UNUSED struct syntax *syntax, struct transfer *transfer) {
  bool by_lane_number = strstr(insn->mnemonic, "_addtid");
  take_flat_operands(insn, transfer, !by_lane_number);
  if (insn->mnemonic[0] == 'c') insn->implicit_reads |= IMPLICIT_M0; // a cluster load's multicast mask
  if (by_lane_number) transfer->reach = reach_global_by_lane_number;
  else if (transfer->base == NO_OPERAND) transfer->reach = reach_global_pointers;
  else transfer->reach = transfer->generation == GFX12_5 ? reach_global_signed_offsets : reach_global_offsets;
  if (!by_lane_number && transfer->scale == 1 && insn->operand[transfer->address].kind == OPERAND_VECTOR)
    transfer->gang_form = transfer->base == NO_OPERAND ? GANG_POINTERS : GANG_OFFSETS;
}

void take_scratch_form(struct insn *insn, UNUSED struct syntax *syntax, struct transfer *transfer) {
  take_flat_operands(insn, transfer, true);
  transfer->reach = reach_scratch;
}

void take_flat_form(struct insn *insn, UNUSED struct syntax *syntax, struct transfer *transfer) {
  take_flat_operands(insn, transfer, true);
  transfer->reach = reach_flat;
  insn->memory.queues |= 1 << QUEUE_LDS;
}

// Moves those of 32 registers that M0 has a bit for, each to or from its own dword of the lane's 128 bytes.
static enum step run_block(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  bool is_scratch = transfer->reach == reach_scratch;
  struct access access;
  _Alignas(32) u32 high[MAX_LANES] = {0};
  start_access(&access, wave, insn);
  if (access.kind == ACCESS_LOAD) access.result = registers_of(wave, insn, transfer->result);
  else access.data = registers_of(wave, insn, transfer->data);
  access.part = FIRST_PART;
  access.lanes = 0; // so that this only finds the addresses
  if (is_scratch) reach_scratch(wave, &access);
  else locate(wave, &access, high);
  enum step step = STEP_NEXT;
  for (u32 wanted = wave->sgpr[SGPR_M0]; wanted && step == STEP_NEXT; wanted >>= 1) {
    access.lanes = exec_mask(wave);
    if (wanted & 1) step = is_scratch ? access_submit(wave, &access) : submit_global(wave, &access, high);
    EACH_LANE_CHUNK(lane, wave) {
      LANES_AT(access.offset, lane) += 4;
      LANES_AT(high, lane) -= (u32x8)(LANES_AT(access.offset, lane) < 4);
    }
    skip_values(&access, 1);
  }
  return issued_if_done(wave, insn, step);
}

static bool prepare_block(struct insn *insn, struct syntax *syntax) {
  insn->implicit_reads |= IMPLICIT_M0;
  return take_transfer(insn, syntax, insn->op->data)->scale == 1 ||
         unsupported(insn, "scale_offset is not modelled here");
}

#define BLOCK(spellings, access_kind)                                                                                  \
  OP(.names = (spellings), .run = run_block, .prepare = prepare_block,                                                 \
     .data = &(const struct payload){.kind = (access_kind), .bytes = 4})
BLOCK("{global,scratch}_load_block", ACCESS_LOAD);
BLOCK("{global,scratch}_store_block", ACCESS_STORE);
