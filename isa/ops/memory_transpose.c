// Loads that transpose matrix tiles on their way into registers.
//
// Each lane loads N items. Groups of N lanes then swap: item i of a lane goes to the lane whose number is i modulo N.
// A row says which bits of a loading lane's number choose the item that it fills there; its other bits choose the
// group. The manuals show this only in figures, so the rows follow Triton's lowering and AMD's rocjitsu.
#include "isa/ops/memory.h"

struct transposition {
  u8 filling_bits; // a mask
  bool folds;      // in wave64 only 32 lanes load, and the second half of their results goes to the other 32
};

static u32 spread(u32 value, u32 mask) {
  u32 result = 0;
  EACH_BIT (bit, mask) {
    result |= (value & 1) << bit;
    value >>= 1;
  }
  return result;
}

ALWAYS_INLINE void transpose(const u32 *loaded, u32 *moved, u32 stride, u32 lanes, u32 bits, u32 items, u32 filling) {
  u32 fillers[16];
  for (u32 item = 0; item < items; item++) fillers[item] = spread(item, filling);
  for (u32 group = 0; group < lanes / items; group++) {
    const u32 *from = loaded + spread(group, ~filling & 63);
    for (u32 taken = 0; taken < items; taken++) {
      const u32 *words = from + (size_t)(taken * bits / 32) * stride;
      u32 shift = taken * bits % 32, *to = &moved[group * items + taken];
      unsigned __int128 gathered = 0;
#pragma GCC unroll 16
      for (u32 item = 0; item < items; item++) {
        u64 pair = words[fillers[item]] | (shift + bits > 32 ? (u64)words[stride + fillers[item]] << 32 : 0);
        gathered |= (unsigned __int128)bit_field(pair, shift, bits) << item * bits;
      }
      for (u32 dword = 0; dword < items * bits / 32; dword++)
        to[(size_t)dword * stride] = (u32)(gathered >> 32 * dword);
    }
  }
}

ALWAYS_INLINE enum step run_transposing(struct wave *wave, const struct insn *insn, u32 bits, u32 bytes) {
  const struct transfer *transfer = transfer_of(insn);
  const struct transposition *row = transfer->payload.more;
  u64 exec = exec_mask(wave);
  // GFX12.5's LDS forms ignore EXEC. The others are defined only where it is empty or full.
  bool ignores_exec = insn->flags & INSN_ALL_LANES;
  if (!exec && !ignores_exec) return issued_if_done(wave, insn, STEP_NEXT);
  if (exec != wave->all_lanes && !ignores_exec) {
    wave->problem = "a transposing load is undefined unless every lane is active";
    return STEP_UNSUPPORTED;
  }
  u32 lanes = row->folds ? 32 : wave->lanes, dwords = bytes / 4 * lanes / wave->lanes;
  struct staging loaded, moved;
  struct access access;
  start_access(&access, wave, insn);
  access.lanes = low_bits(lanes);
  access.result = loaded.words;
  enum step step = transfer->reach(wave, &access);
  if (step != STEP_NEXT) return step;
  transpose(loaded.words, moved.words, wave->lanes, lanes, bits, 8 * bytes / bits, row->filling_bits);
  for (size_t dword = 0; lanes < wave->lanes && dword < dwords; dword++)
    memcpy(&moved.words[dword * MAX_LANES + lanes], &moved.words[(dwords + dword) * MAX_LANES], lanes * sizeof(u32));
  memcpy(registers_of(wave, insn, transfer->result), moved.words, (size_t)dwords * wave->lanes * sizeof(u32));
  return issued_if_done(wave, insn, step);
}

#define TRANSPOSING_NAMED(handler, spellings, op_flags, size, bits, ...)                                               \
  static enum step handler(struct wave *wave, const struct insn *insn) {                                               \
    return run_transposing(wave, insn, bits, size);                                                                    \
  }                                                                                                                    \
  OP(.names = (spellings), .run = (handler), .prepare = prepare_transfer, .flags = (op_flags),                         \
     .data = &(const struct payload){                                                                                  \
         .kind = ACCESS_LOAD, .bytes = (size), .more = &(const struct transposition){__VA_ARGS__}})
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
