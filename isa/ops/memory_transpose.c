// Loads that transpose matrix tiles on their way into registers.
//
// Each lane loads N items. Groups of N lanes then swap: item i of a lane goes to the lane whose number is i modulo N.
// A row says which bits of a loading lane's number choose the item that it fills there; its other bits choose the
// group. The manuals show this only in figures, so the rows follow Triton's lowering and AMD's rocjitsu.
#include "isa/ops/memory.h"
#include "isa/ops/vector.h"

struct transposition {
  u8 bytes, bits;  // in a lane, and in an item
  u8 filling_bits; // a mask
  bool folds;      // in wave64 only 32 lanes load, and the second half of their results goes to the other 32
};

ALWAYS_INLINE u32 spread(u32 value, u32 mask) {
  u32 result = 0;
  UNROLLED for (u32 bit = 0; bit < 6; bit++) {
    result |= (value & mask >> bit & 1) << bit;
    value >>= mask >> bit & 1;
  }
  return result;
}

// For each lane, word `which` of lane `source`. All of those lie in one vector.
ALWAYS_INLINE u32v words_of(const u32 *loaded, u32 stride, u32 first_source, u32v source, u32v which, u32 dwords) {
  u32v picked = {0};
  UNROLLED for (u32 dword = 0; dword < dwords; dword++) {
    u32v word = permuted(*(const u32v_unaligned *)&loaded[dword * stride + (first_source & -VECTOR_LANES)], source);
    picked = dword ? choose(which == dword, word, picked) : word;
  }
  return picked;
}

ALWAYS_INLINE void transpose(const u32 *loaded, u32 *moved, u32 stride, u32 lanes, struct transposition row) {
  u32 bits = row.bits, dwords = row.bytes / 4U, items = 8U * row.bytes / bits, grouping = ~row.filling_bits & 63;
  u32v group_in_vector = {0};
  UNROLLED for (u32 lane = 0; lane < VECTOR_LANES; lane++) group_in_vector[lane] = spread(lane / items, grouping);
  for (u32 lane = 0; lane < lanes; lane += VECTOR_LANES) {
    u32 group = spread(lane / items, grouping);
    u32v at = numbers_from(items > VECTOR_LANES ? lane : 0) % items * bits, gathered[MAX_PAYLOAD_DWORDS + 1] = {0};
    UNROLLED for (u32 item = 0; item < items; item++) {
      u32 first = group | spread(item, row.filling_bits), to = item * bits;
      u32v source = group_in_vector | first,
           value = words_of(loaded, stride, first, source, at / 32, dwords) >> at % 32;
      if (32 % bits) value |= words_of(loaded, stride, first, source, at / 32 + 1, dwords) << 1 << (31 - at % 32);
      value &= (u32)low_bits(bits);
      gathered[to / 32] |= value << to % 32;
      if (to % 32 + bits > 32) gathered[to / 32 + 1] |= value >> (32 - to % 32);
    }
    UNROLLED for (u32 dword = 0; dword < dwords; dword++) {
      *(u32v_unaligned *)&moved[dword * stride + lane] = gathered[dword];
    }
  }
}

ALWAYS_INLINE void place_transposed(struct wave *wave, const struct insn *insn, const u32 *loaded,
                                    struct transposition row) {
  u32 lanes = row.folds ? 32 : wave->lanes, dwords = row.bytes / 4U * lanes / wave->lanes;
  u32 *result = registers_of(wave, insn, transfer_of(insn)->result);
  struct staging moved;
  transpose(loaded, lanes < wave->lanes ? moved.words : result, wave->lanes, lanes, row);
  for (size_t half = 0; lanes < wave->lanes && half < 2 * (size_t)dwords; half++)
    memcpy(result + half * lanes, &moved.words[(half / 2 + half % 2 * dwords) * MAX_LANES], lanes * sizeof(u32));
}

static u32 loading_lanes(const struct insn *insn, u32 wave_lanes) {
  return ((const struct transposition *)transfer_of(insn)->payload.more)->folds ? 32 : wave_lanes;
}

static enum step run_transposing(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  u64 exec = exec_mask(wave);
  // GFX12.5's LDS forms ignore EXEC. The others are defined only where it is empty or full.
  bool ignores_exec = insn->flags & INSN_ALL_LANES;
  if (!exec && !ignores_exec) return issued_if_done(wave, insn, STEP_NEXT);
  if (exec != wave->all_lanes && !ignores_exec) {
    wave->problem = "a transposing load is undefined unless every lane is active";
    return STEP_UNSUPPORTED;
  }
  struct staging loaded;
  struct access access;
  start_access(&access, wave, insn);
  access.lanes = low_bits(loading_lanes(insn, wave->lanes));
  access.result = loaded.words;
  enum step step = transfer->reach(wave, &access);
  if (step == STEP_NEXT) transfer->payload.place(wave, insn, loaded.words);
  return issued_if_done(wave, insn, step);
}

static bool prepare_transposing(struct insn *insn, struct syntax *syntax) {
  prepare_transfer(insn, syntax);
  if (loading_lanes(insn, syntax->config->lanes) == syntax->config->lanes) let_gangs_transfer(insn);
  return true;
}

#define TRANSPOSING_NAMED(handler, spellings, op_flags, size, ...)                                                     \
  static const struct transposition OP_JOIN(handler, _row) = {size, __VA_ARGS__};                                      \
  static place_fn handler SHOWN_AS(handler, spellings);                                                                \
  static void handler(struct wave *wave, const struct insn *insn, const u32 *loaded) {                                 \
    place_transposed(wave, insn, loaded, OP_JOIN(handler, _row));                                                      \
  }                                                                                                                    \
  OP(.names = (spellings), .run = run_transposing, .prepare = prepare_transposing, .flags = (op_flags),                \
     .data = &(const struct payload){                                                                                  \
         .kind = ACCESS_LOAD, .bytes = (size), .place = (handler), .more = &OP_JOIN(handler, _row)})
#define TRANSPOSING(...) TRANSPOSING_NAMED(OP_JOIN(transposing_, __COUNTER__), __VA_ARGS__)

// clang-format off
//          spellings                        flags           bytes bits
TRANSPOSING("ds_read_b64_tr_b16",            0,              8,    16,  0b01100, false);
TRANSPOSING("ds_read_b64_tr_b8",             0,              8,    8,   0b01110, false);
TRANSPOSING("ds_read_b96_tr_b6",             0,              12,   6,   0b01111, false);
TRANSPOSING("ds_read_b64_tr_b4",             0,              8,    4,   0b01111, false);
TRANSPOSING("ds_load_tr16_b128",             INSN_ALL_LANES, 16,   16,  0b00111, false);
TRANSPOSING("ds_load_tr8_b64",               INSN_ALL_LANES, 8,    8,   0b01011, false);
TRANSPOSING("ds_load_tr6_b96",               INSN_ALL_LANES, 12,   6,   0b11011, false);
TRANSPOSING("ds_load_tr4_b64",               INSN_ALL_LANES, 8,    4,   0b10111, false);
TRANSPOSING("global_load_tr{,16}_b128",      0,              16,   16,  0b00111, true);
TRANSPOSING("global_load_tr{,8}_b64",        0,              8,    8,   0b00111, true);
TRANSPOSING("global_load_tr6_b96",           0,              12,   6,   0b11011, false);
TRANSPOSING("global_load_tr4_b64",           0,              8,    4,   0b10111, false);
// clang-format on
