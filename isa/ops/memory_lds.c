// The LDS address forms, and the instructions that only LDS has: two addresses, counters, and moves between lanes.
#include "isa/ops/memory.h"

ALWAYS_INLINE enum step submit_lds(struct wave *wave, struct access *access) {
  access->space = SPACE_LDS;
  access->base = 0;
  return access_submit(wave, access);
}

ALWAYS_INLINE enum step reach_lds(struct wave *wave, struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  const u32 *addresses = registers_of(wave, access->insn, transfer->address);
  u32 offset = (u32)transfer->offset;
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = LANES_AT(addresses, lane) + offset;
  return submit_lds(wave, access);
}

static enum step reach_lds_by_lane_number(struct wave *wave, struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  u32 m0 = wave->sgpr[SGPR_M0],
      first = (m0 & (transfer->generation == GFX12_5 ? 0xfffff : 0xffff)) + (u32)transfer->offset;
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = lane_numbers(lane) * 4 + first;
  return submit_lds(wave, access);
}

// The text is: [result,] [address,] [data, [second]].
void take_lds_form(struct insn *insn, UNUSED struct syntax *syntax, struct transfer *transfer) {
  bool by_lane_number = strstr(insn->mnemonic, "_addtid_");
  u8 next = 0;
  if (transfer->payload.kind == ACCESS_LOAD || insn->memory.returns)
    transfer->result = take_operand(insn, &next, FIELD_DST, true);
  if (by_lane_number) insn->implicit_reads |= IMPLICIT_M0;
  else transfer->address = take_operand(insn, &next, FIELD_SRC0, false);
  transfer->data = take_operand(insn, &next, FIELD_SRC1, false);
  transfer->second = take_operand(insn, &next, FIELD_SRC2, false);
  transfer->reach = by_lane_number ? reach_lds_by_lane_number : reach_lds;
  if (!by_lane_number) transfer->gang_form = GANG_LDS;
  if (transfer->payload.is_swap && transfer->generation < GFX11) { // ds_cmpst has the expected value first
    transfer->second = transfer->data;
    transfer->data = transfer->second + 1;
  }
}

// The pattern stays the same when every lane moves alike, unless one wraps.
ALWAYS_INLINE enum step submit_moved(struct wave *wave, struct access *access, u32 distance) {
  enum { FAR = 1 << 30 };
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) += distance;
  if (UNLIKELY(!access->lanes || (access->highest | (access->lowest + distance)) >= FAR))
    return access_submit(wave, access);
  access->lowest += distance;
  access->highest += distance;
  return wave->access(wave, access);
}

static enum step run_two_addresses(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  size_t value_words = (size_t)transfer->payload.bytes / 4 * wave->lanes;
  struct access access;
  struct staging kept;
  const u32 *second = NULL;
  start_access(&access, wave, insn);
  if (transfer->result != NO_OPERAND) access.result = registers_of(wave, insn, transfer->result);
  if (transfer->data != NO_OPERAND) {
    access.data = registers_of(wave, insn, transfer->data);
    second = registers_of(wave, insn, transfer->second);
    if (access.result) second = memcpy(kept.words, second, value_words * sizeof(u32)); // the result may overlap it
  }
  enum step step = reach_lds(wave, &access);
  if (step != STEP_NEXT) return step;
  // With equal offsets a store makes one access, of its first value.
  if (transfer->second_offset || access.result) {
    if (access.result) access.result += value_words;
    access.data = second;
    step = submit_moved(wave, &access, transfer->second_offset);
  }
  return issued_if_done(wave, insn, step);
}

static bool prepare_two_addresses(struct insn *insn, struct syntax *syntax) {
  struct transfer *transfer = take_transfer(insn, syntax, insn->op->data);
  bool by_64 = strstr(insn->mnemonic, "st64") || strstr(insn->mnemonic, "stride64");
  i32 unit = transfer->payload.bytes * (by_64 ? 64 : 1);
  transfer->offset = (i32)take_number(syntax, "offset0", 0) * unit;
  transfer->second_offset = (u32)((i32)take_number(syntax, "offset1", 0) * unit - transfer->offset);
  if (transfer->second_offset && transfer->payload.kind != ACCESS_ATOMIC) let_gangs_transfer(insn);
  return true;
}

static u64 exchange(UNUSED u64 old, u64 data, UNUSED u64 second) { return data; }

#define TWO_ADDRESSES(spellings, ...)                                                                                  \
  OP(.names = (spellings), .run = run_two_addresses, .prepare = prepare_two_addresses,                                 \
     .data = &(const struct payload){.kind = __VA_ARGS__})
TWO_ADDRESSES("ds_read2{,st64}_b32 ds_load_2addr{,_stride64}_b32", ACCESS_LOAD, .bytes = 4);
TWO_ADDRESSES("ds_read2{,st64}_b64 ds_load_2addr{,_stride64}_b64", ACCESS_LOAD, .bytes = 8);
TWO_ADDRESSES("ds_write2{,st64}_b32 ds_store_2addr{,_stride64}_b32", ACCESS_STORE, .bytes = 4);
TWO_ADDRESSES("ds_write2{,st64}_b64 ds_store_2addr{,_stride64}_b64", ACCESS_STORE, .bytes = 8);
TWO_ADDRESSES("ds_wrxchg2{,st64}_rtn_b32 ds_storexchg_2addr{,_stride64}_rtn_b32", ACCESS_ATOMIC, .bytes = 4,
              .atomic = exchange);
TWO_ADDRESSES("ds_wrxchg2{,st64}_rtn_b64 ds_storexchg_2addr{,_stride64}_rtn_b64", ACCESS_ATOMIC, .bytes = 8,
              .atomic = exchange);

// One atomic for the wave, by the number of its active lanes; every lane gets the old value.
static enum step run_counter(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  u64 exec = exec_mask(wave);
  if (!exec) return issued_if_done(wave, insn, STEP_NEXT);
  u32 first = (u32)__builtin_ctzll(exec), values[MAX_LANES];
  struct access access;
  start_access(&access, wave, insn);
  access.lanes = 1ULL << first;
  access.offset[first] = (u16)wave->sgpr[SGPR_M0] + (u32)transfer->offset;
  values[first] = (u32)__builtin_popcountll(exec);
  access.data = access.result = values;
  enum step step = submit_lds(wave, &access);
  if (step != STEP_NEXT) return step;
  u32 *result = registers_of(wave, insn, transfer->result);
  EACH_BIT (lane, exec) result[lane] = values[first];
  return issued_if_done(wave, insn, step);
}

static bool prepare_counter(struct insn *insn, struct syntax *syntax) {
  struct transfer *transfer = take_transfer(insn, syntax, insn->op->data);
  mark_operands(insn, 1);
  transfer->result = 0;
  insn->memory.returns = true;
  insn->implicit_reads |= IMPLICIT_M0;
  return true;
}

static u64 append(u64 old, u64 lanes, UNUSED u64 second) { return (u32)(old + lanes); }
static u64 consume(u64 old, u64 lanes, UNUSED u64 second) { return (u32)(old - lanes); }

#define COUNTER(spellings, function)                                                                                   \
  OP(.names = (spellings), .run = run_counter, .prepare = prepare_counter,                                             \
     .data = &(const struct payload){.kind = ACCESS_ATOMIC, .bytes = 4, .atomic = (function)})
COUNTER("ds_append", append);
COUNTER("ds_consume", consume);

// The moves between lanes pass through the LDS hardware and its queue, but touch no memory.
struct lane_move {
  u32 offset;
  u32 reach;            // the bits of a lane's number that an address can choose
  u8 source[MAX_LANES]; // of a swizzle
};

ALWAYS_INLINE void find_addressed_lanes(const struct wave *wave, const struct insn *insn, u32 *addressed) {
  const struct lane_move *move = insn->detail;
  const u32 *addresses = registers_of(wave, insn, 1), offset = move->offset, reach = move->reach;
  EACH_LANE_CHUNK(lane, wave) {
    LANES_AT(addressed, lane) = ((LANES_AT(addresses, lane) + offset) / 4 & reach) | (lane_numbers(lane) & ~reach);
  }
}

static enum step finish_move(struct wave *wave, const struct insn *insn, const u32 *moved) {
  write_lanes(wave, registers_of(wave, insn, 0), moved, exec_mask(wave));
  return issued_if_done(wave, insn, STEP_NEXT);
}

static enum step run_permute(struct wave *wave, const struct insn *insn) {
  const u32 *data = registers_of(wave, insn, 2);
  _Alignas(32) u32 moved[MAX_LANES] = {0}, target[MAX_LANES];
  find_addressed_lanes(wave, insn, target);
  EACH_BIT (lane, exec_mask(wave)) moved[target[lane]] = data[lane];
  return finish_move(wave, insn, moved);
}

// Lanes outside `readable` give 0.
static enum step pull_lanes(struct wave *wave, const struct insn *insn, u64 readable) {
  const u32 *data = registers_of(wave, insn, 2);
  _Alignas(32) u32 moved[MAX_LANES];
  _Alignas(32) u32 source[MAX_LANES];
  u64 unfed = 0;
  find_addressed_lanes(wave, insn, source);
  for (size_t half = 0; half < wave->lanes; half += 32)
    _Pragma("GCC unroll 32") for (size_t lane = 0; lane < 32; lane++) moved[half + lane] = data[source[half + lane]];
  for (u32 lane = 0; wave->all_lanes & ~readable && lane < wave->lanes; lane++) {
    if (readable >> source[lane] & 1) continue;
    moved[lane] = 0;
    unfed |= 1ULL << lane;
  }
  wave_reads_inactive(wave, insn, unfed & readable);
  return finish_move(wave, insn, moved);
}

static enum step run_bpermute(struct wave *wave, const struct insn *insn) {
  return pull_lanes(wave, insn, exec_mask(wave));
}

static enum step run_bpermute_any(struct wave *wave, const struct insn *insn) { return pull_lanes(wave, insn, ~0ULL); }

static enum step run_swizzle(struct wave *wave, const struct insn *insn) {
  const struct lane_move *move = insn->detail;
  const u32 *data = registers_of(wave, insn, 1);
  u64 exec = exec_mask(wave);
  _Alignas(32) u32 moved[MAX_LANES];
  for (u32 lane = 0; lane < wave->lanes; lane++)
    moved[lane] = exec >> move->source[lane] & 1 ? data[move->source[lane]] : 0;
  u64 unfed = 0;
  EACH_BIT (lane, exec == wave->all_lanes ? 0 : exec) unfed |= (~exec >> move->source[lane] & 1) << lane;
  wave_reads_inactive(wave, insn, unfed);
  return finish_move(wave, insn, moved);
}

// Within a group of 32 lanes.
static u32 swizzle_source(u32 pattern, u32 lane) {
  u32 mask = pattern & 31, middle = pattern >> 5 & 31;
  if (pattern >= 0xe000) { // for an FFT
    u32 reversed = 0;
    EACH_BIT (bit, lane) reversed |= 16U >> bit;
    return reversed >> __builtin_popcount(mask) | (lane & mask);
  }
  if (pattern >= 0xc000) return (lane & mask) | ((pattern & 0x400 ? lane - middle : lane + middle) & ~mask & 31);
  if (pattern >= 0x8000) return (lane & ~3U) | (pattern >> lane % 4 * 2 & 3);
  return ((lane & mask) | middle) ^ (pattern >> 10 & 31);
}

static enum step run_lds_nop(struct wave *wave, const struct insn *insn) {
  return issued_if_done(wave, insn, STEP_NEXT);
}

static bool prepare_lane_move(struct insn *insn, struct syntax *syntax) {
  struct lane_move *move = ARENA_NEW(syntax->arena, struct lane_move);
  take_modifier(syntax, "offset");
  move->offset = (u16)insn->word;
  // GFX10 and GFX11 run a wave64 as two halves, which cannot reach each other.
  enum generation generation = syntax->config->target->generation;
  move->reach = generation == GFX10 || generation == GFX11 ? 31 : syntax->config->lanes - 1U;
  for (u32 lane = 0; lane < MAX_LANES; lane++)
    move->source[lane] = (u8)(swizzle_source(move->offset, lane % 32) | (lane & 32));
  insn->detail = move;
  insn->unit = UNIT_LDS;
  insn->memory.queues = 1 << QUEUE_LDS;
  mark_operands(insn, insn->operand_count ? 1 : 0);
  return true;
}

OP(.names = "ds_permute_b32", .run = run_permute, .prepare = prepare_lane_move);
OP(.names = "ds_bpermute_b32", .run = run_bpermute, .prepare = prepare_lane_move);
OP(.names = "ds_bpermute_fi_b32", .run = run_bpermute_any, .prepare = prepare_lane_move);
OP(.names = "ds_swizzle_b32", .run = run_swizzle, .prepare = prepare_lane_move);
OP(.names = "ds_nop", .run = run_lds_nop, .prepare = prepare_lane_move);
