// LLVM 22 takes some fields for a source operand, and so turns a value from 128 to 255 into the inline constant with
// that number. It does so to the K of fmaak and its like, and to the lane pattern of many DPP instructions.
#include "isa/llvm_faults.h"

#include <string.h>

enum { SOURCE_DPP8 = 0xe9, SOURCE_DPP8_FI = 0xea, SOURCE_DPP16 = 0xfa, PATTERN_AT = 8, CONSTANT_BIT = 0x80 };

static bool looks_like_a_constant(u64 field) { return field >> 7 == 1; }

// The index of the DPP word if LLVM may misread its pattern, or else 0 (RDNA3 15.3, "Vector ALU Formats").
static u32 misread_dpp_word(const struct target *target, const u32 *words) {
  bool is_short = !(words[0] >> 31), is_vop3 = words[0] >> 26 == 0x35, is_vop3p = words[0] >> 24 == 0xcc;
  if (target->generation == GFX9 || !(is_short || is_vop3 || is_vop3p)) return 0;
  u32 at = is_short ? 1 : 2;
  u64 source = bit_field(words[at - 1], 0, 9);
  if (source != SOURCE_DPP16 && source != SOURCE_DPP8 && source != SOURCE_DPP8_FI) return 0;
  return looks_like_a_constant(bit_field(words[at], PATTERN_AT, source == SOURCE_DPP16 ? 9 : 24)) ? at : 0;
}

// By GFX9's numbers or the later ones, for f32 and f16. LLVM reads the K of an f64 correctly.
static bool has_factor(const struct target *target, u32 word) {
  static const struct {
    bool is_gfx9;
    u32 mask, fmamk, fmaak;
  } opcodes[] = {
      {true, 0xfe000000, 0x17 << 25, 0x18 << 25},  // VOP2
      {true, 0xfe000000, 0x24 << 25, 0x25 << 25},  // VOP2, v_madmk_f16 and v_madak_f16
      {false, 0xfe000000, 0x2c << 25, 0x2d << 25}, // VOP2
      {false, 0xfe000000, 0x37 << 25, 0x38 << 25}, // VOP2, f16
      {false, 0xff800000, 0xa3000000, 0xa2800000}, // SOP2
      {false, 0xffc00000, 0xc8800000, 0xc8400000}, // VOPD, the first half
      {false, 0xfc3e0000, 0xc8040000, 0xc8020000}, // VOPD, the second half
  };
  for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
    u32 opcode = word & opcodes[i].mask;
    if (opcodes[i].is_gfx9 != (target->generation == GFX9)) continue;
    if (opcode == opcodes[i].fmamk || opcode == opcodes[i].fmaak) return true;
  }
  return false;
}

// The index of K if LLVM would misread it, or else 0.
static u32 misread_factor(const struct target *target, const u32 *words) {
  bool is_pair = words[0] >> 26 == 0x32;
  u32 at = is_pair ? 2 : 1;
  return looks_like_a_constant(words[at]) && has_factor(target, words[0]) ? at : 0;
}

// Triton and AMD's assembler leave unused fields at 0, where LLVM wants one value: in a tensor copy the mask, the
// dimension and the last address of an image instruction, in a scaled WMMA v0, and in the 32x16 WMMA op_sel_hi.
static void fill_unused_fields(u32 *words) {
  if ((words[0] & 0xffbf8000) == 0xd0310000) {
    words[0] |= 0x00400001;
    if (!(words[1] >> 24)) words[1] |= 0x7c000000;
  }
  if (words[0] >> 16 == 0xcc35 || words[0] >> 16 == 0xcc3a) {
    words[1] |= 0x04000000;
    words += 2;
  }
  if (words[0] >> 16 == 0xcc88) {
    words[0] |= 0x00004000;
    words[1] |= 0x18000000;
  }
}

void prepare_words(const struct target *target, u32 words[LONGEST_WORDS]) {
  u32 pattern = misread_dpp_word(target, words), factor = misread_factor(target, words);
  if (factor) words[factor] |= 0x5a00; // see mend_factor
  else if (pattern) words[pattern] &= ~(u32)(CONSTANT_BIT << PATTERN_AT);
  if (target->generation == GFX12_5) fill_unused_fields(words);
}

// The bit that LLVM was not shown is worth 2 in one lane's choice.
static void mend_pattern(char *text) {
  static const struct {
    const char *start;
    size_t lane;
  } lists[] = {{"quad_perm:[", 3}, {"dpp8:[", 2}};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    char *list = strstr(text, lists[i].start);
    if (list) list[strlen(lists[i].start) + 2 * lists[i].lane] += 2;
  }
}

// K was given two more digits, and so was any source that shares the literal.
static void mend_factor(char *text) {
  for (char *at = text; (at = strstr(at, "0x5a")); at += 2) memmove(at + 2, at + 4, strlen(at + 4) + 1);
}

void mend_text(const struct target *target, const u32 words[LONGEST_WORDS], char *text) {
  if (misread_factor(target, words)) mend_factor(text);
  else if (misread_dpp_word(target, words)) mend_pattern(text);
}
