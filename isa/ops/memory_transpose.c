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

// For each lane, word `which` of lane `source`. Groups of four lie two to a chunk, and the second reads the next lane.
ALWAYS_INLINE u32x8 words_of(const u32 *loaded, u32 stride, u32 source, u32x8 which, u32 dwords, u32 items) {
  u32x8 picked = {0};
  UNROLLED for (u32 dword = 0; dword < dwords; dword++) {
    const u32 *words = loaded + (size_t)dword * stride;
    u32x8 word =
        items == 4 ? permuted(LANES_AT(words, source & ~7U), lane_numbers(0) / 4 + source) : splat(words[source]);
    picked = dword ? choose(which == dword, word, picked) : word;
  }
  return picked;
}

ALWAYS_INLINE void transpose(const u32 *loaded, u32 *moved, u32 stride, u32 lanes, struct transposition row) {
  u32 bits = row.bits, dwords = row.bytes / 4U, items = 8U * row.bytes / bits;
  for (u32 lane = 0; lane < lanes; lane += CHUNK_LANES) {
    u32 group = spread(lane / items, ~row.filling_bits & 63);
    u32x8 at = lane_numbers(lane % items) % items * bits, gathered[MAX_PAYLOAD_DWORDS + 1] = {0};
    UNROLLED for (u32 item = 0; item < items; item++) {
      u32 source = group | spread(item, row.filling_bits), to = item * bits;
      u32x8 value = words_of(loaded, stride, source, at / 32, dwords, items) >> at % 32;
      if (32 % bits) value |= words_of(loaded, stride, source, at / 32 + 1, dwords, items) << 1 << (31 - at % 32);
      value &= (u32)low_bits(bits);
      gathered[to / 32] |= value << to % 32;
      if (to % 32 + bits > 32) gathered[to / 32 + 1] |= value >> (32 - to % 32);
    }
    UNROLLED for (u32 dword = 0; dword < dwords; dword++) LANES_AT(moved, dword * stride + lane) = gathered[dword];
  }
}

ALWAYS_INLINE enum step run_transposing(struct wave *wave, const struct insn *insn, struct transposition row) {
  const struct transfer *transfer = transfer_of(insn);
  u64 exec = exec_mask(wave);
  // GFX12.5's LDS forms ignore EXEC. The others are defined only where it is empty or full.
  bool ignores_exec = insn->flags & INSN_ALL_LANES;
  if (!exec && !ignores_exec) return issued_if_done(wave, insn, STEP_NEXT);
  if (exec != wave->all_lanes && !ignores_exec) {
    wave->problem = "a transposing load is undefined unless every lane is active";
    return STEP_UNSUPPORTED;
  }
  u32 lanes = row.folds ? 32 : wave->lanes, dwords = row.bytes / 4U * lanes / wave->lanes;
  struct staging loaded, moved;
  struct access access;
  start_access(&access, wave, insn);
  access.lanes = low_bits(lanes);
  access.result = loaded.words;
  enum step step = transfer->reach(wave, &access);
  if (step != STEP_NEXT) return step;
  u32 *result = registers_of(wave, insn, transfer->result);
  transpose(loaded.words, lanes < wave->lanes ? moved.words : result, wave->lanes, lanes, row);
  for (size_t half = 0; lanes < wave->lanes && half < 2 * (size_t)dwords; half++)
    memcpy(result + half * lanes, &moved.words[(half / 2 + half % 2 * dwords) * MAX_LANES], lanes * sizeof(u32));
  return issued_if_done(wave, insn, step);
}

#define TRANSPOSING_NAMED(handler, spellings, op_flags, size, ...)                                                     \
  static insn_fn handler SHOWN_AS(handler, spellings);                                                                 \
  static enum step handler(struct wave *wave, const struct insn *insn) {                                               \
    return run_transposing(wave, insn, (struct transposition){size, __VA_ARGS__});                                     \
  }                                                                                                                    \
  OP(.names = (spellings), .run = (handler), .prepare = prepare_transfer, .flags = (op_flags),                         \
     .data = &(const struct payload){.kind = ACCESS_LOAD, .bytes = (size)})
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
