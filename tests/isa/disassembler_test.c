// Fields from 128 to 255, which LLVM 22 misreads. The words are llvm-mc's for the same text, with the field at 0.
#include "isa/disassembler.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

enum { FIRST = 120, COUNT = 256 - FIRST };

struct row {
  const char *target, *text; // each @ stands for the field
  u32 size, words[3];        // the field is in the last
};

typedef void spell_fn(FILE *out, u32 field);

static void expect_texts(const struct row *row, u32 shift, spell_fn *spell) {
  u32 words[3 * COUNT], length = row->size / 4;
  for (u32 i = 0; i < COUNT; i++) {
    memcpy(words + i * length, row->words, row->size);
    words[i * length + length - 1] |= (FIRST + i) << shift;
  }
  struct code_object object = {.text = (const u8 *)words, .text_size = COUNT * row->size};
  struct disassembler *disassembler = disassembler_create(&object, row->target, 32);
  for (u32 i = 0; i < COUNT; i++) {
    char wanted[200] = "";
    FILE *out = fmemopen(wanted, sizeof wanted, "w");
    for (const char *at = row->text; *at; at++)
      if (*at == '@') spell(out, FIRST + i);
      else fputc(*at, out);
    fclose(out);
    const char *got = disassemble(disassembler, i * row->size)->text;
    cr_assert(got && !strcmp(got, wanted), "%s: wanted %s, got %s", row->target, wanted, got ? got : "nothing");
  }
  disassembler_destroy(disassembler);
}

static void spell_literal(FILE *out, u32 field) { fprintf(out, "0x%x", field); }

static void spell_quad(FILE *out, u32 field) {
  for (u32 lane = 0; lane < 4; lane++) fprintf(out, "%s%u", lane ? "," : "", field >> 2 * lane & 3);
}

static void spell_eight(FILE *out, u32 field) {
  for (u32 lane = 0; lane < 8; lane++) fprintf(out, "%s%u", lane ? "," : "", field >> 3 * lane & 7);
}

Test(disassembler, a_small_constant_factor_is_shown_as_it_is_encoded) {
  static const struct row rows[] = {
      {"gfx942", "v_fmaak_f32 v0, @, v2, @", 8, {0x300004ff}},
      {"gfx950", "v_madak_f16 v0, v1, v2, @", 8, {0x4a000501}},
      {"gfx950", "v_madmk_f16 v0, v1, @, v2", 8, {0x48000501}},
      {"gfx1100", "v_fmamk_f32 v0, v1, @, v2", 8, {0x58000501}},
      {"gfx1100", "v_fmaak_f16 v0.l, v1.l, v2.l, @", 8, {0x70000501}},
      {"gfx942", "v_fmamk_f32 v0, v1, @, v2", 8, {0x2e000501}},
      {"gfx1201", "v_fmaak_f32 v0, v1, v2, @", 8, {0x5a000501}},
      {"gfx1250", "v_fmamk_f16 v0.l, v1.l, @, v2.l", 8, {0x6e000501}},
      {"gfx1150", "s_fmaak_f32 s0, s1, s2, @", 8, {0xa2800201}},
      {"gfx1100", "v_dual_fmamk_f32 v0, v1, @, v2 :: v_dual_mov_b32 v3, @", 12, {0xc8900501, 0x000200ff}},
      {"gfx1100", "v_dual_fmac_f32 v0, @, v2 :: v_dual_fmaak_f32 v3, @, v7, @", 12, {0xc80204ff, 0x00020eff}},
      {"gfx1201", "s_fmamk_f32 s0, s1, @, s2", 8, {0xa3000201}},
      {"gfx1250", "v_dual_fmaak_f32 v0, v1, v2, @ :: v_dual_fmamk_f32 v3, v4, @, v7", 12, {0xc8440501, 0x00020f04}},
      {"gfx1201", "v_dual_fmaak_f32 v0, v1, v2, @ :: v_dual_fmaak_f32 v3, v4, v7, @", 12, {0xc8420501, 0x00020f04}},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) expect_texts(&rows[i], 0, spell_literal);
}

Test(disassembler, a_lane_pattern_is_shown_as_it_is_encoded) {
  static const struct row quads[] = {
      {"gfx942", "v_mov_b32_dpp v0, v1 quad_perm:[@] row_mask:0x0 bank_mask:0x0", 8, {0x7e0002fa, 1}},
      {"gfx1100", "v_mov_b32_dpp v0, v1 quad_perm:[@] row_mask:0x0 bank_mask:0x0", 8, {0x7e0002fa, 1}},
      {"gfx1100",
       "v_fma_mixlo_f16_e64_dpp v0, v1, -v2, v3 quad_perm:[@] row_mask:0xf bank_mask:0xf",
       12,
       {0xcc210000, 0x440e04fa, 0xff000001}},
  };
  static const struct row eights[] = {
      {"gfx1100", "v_fmac_f32_dpp v0, v1, v2 dpp8:[@] fi:1", 8, {0x560004ea, 1}},
      {"gfx1201", "v_cvt_pk_fp8_f32_e64_dpp v126.l, v1, v2 dpp8:[@]", 12, {0xd769007e, 0x000204e9, 1}},
      {"gfx1250", "v_fma_mixhi_f16_e64_dpp v0, v1, -v2, v3 dpp8:[@]", 12, {0xcc220000, 0x440e04e9, 1}},
  };
  for (size_t i = 0; i < COUNT_OF(quads); i++) expect_texts(&quads[i], 8, spell_quad);
  for (size_t i = 0; i < COUNT_OF(eights); i++) expect_texts(&eights[i], 8, spell_eight);
}
