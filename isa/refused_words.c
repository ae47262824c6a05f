// Tries other values in the operand fields of a refused word. LLVM wants one fixed value in a field that an operation
// does not use, where the chip ignores it; so a field is unused if LLVM takes that value and not its neighbour.
#include "isa/refused_words.h"

enum { MOST_FIELDS = 4 };

struct operand_field {
  u8 first, bits; // in the first 64 bits
  u64 plain;      // a value to try besides 0: v0, or all ones
};

#define BYTE(first) {first, 8, 0}
#define SOURCE(first) {first, 9, 0x100}
#define CMPX_RESULT {0, 8, 0x7e} // LLVM up to 15 leaves it 0
#define OP_SEL_HI_2 {14, 1, 1}
#define OP_SEL_HI {59, 2, 3}

// From each manual's "Microcode Formats".
// clang-format off
static const struct format {
  enum generation from, to;
  u32 mask, match;
  struct operand_field fields[MOST_FIELDS];
} formats[] = {
  {GFX9,  GFX12_5, 0xfc000000, 0xd8000000, {BYTE(32), BYTE(40), BYTE(48), BYTE(56)}},          // DS
  {GFX9,  GFX11,   0xfc000000, 0xdc000000, {BYTE(40), BYTE(56)}},                              // FLAT
  {GFX12, GFX12_5, 0xfc000000, 0xec000000, {BYTE(32), BYTE(55)}},                              // VFLAT
  {GFX9,  GFX9,    0xff800000, 0xd3800000, {SOURCE(50), OP_SEL_HI_2}},                         // VOP3P
  {GFX10, GFX12_5, 0xff000000, 0xcc000000, {SOURCE(50), OP_SEL_HI_2, OP_SEL_HI}},              // VOP3P
  {GFX11, GFX12,   0xff000000, 0xcd000000, {SOURCE(32), SOURCE(41), SOURCE(50)}},              // VINTERP
  {GFX9,  GFX9,    0xfc000000, 0xd0000000, {SOURCE(32), SOURCE(41), SOURCE(50)}},              // VOP3
  {GFX10, GFX12_5, 0xfc000000, 0xd4000000, {SOURCE(32), SOURCE(41), SOURCE(50), CMPX_RESULT}}, // VOP3
  {GFX11, GFX12_5, 0xfc000000, 0xc8000000, {BYTE(9), BYTE(41)}},                               // VOPD
  {GFX9,  GFX12_5, 0xfe000000, 0x7e000000, {SOURCE(0), BYTE(17)}},                             // VOP1
  {GFX9,  GFX11,   0xfc000000, 0xe0000000, {BYTE(32), BYTE(40)}},                              // MUBUF
  {GFX9,  GFX12_5, 0xff800000, 0xbe800000, {BYTE(0), {16, 7, 0}}},                             // SOP1
  {GFX9,  GFX12_5, 0xff800000, 0xbf800000, {{0, 16, 0}}},                                      // SOPP
};
// clang-format on

struct refused {
  words_test *decodes;
  void *context;
  u32 words[LONGEST_WORDS];
};

static u64 with_field(u64 bits, const struct operand_field *field, u64 value) {
  return (bits & ~(low_bits(field->bits) << field->first)) | (value & low_bits(field->bits)) << field->first;
}

static bool decodes_as(struct refused *refused, u64 bits) {
  memcpy(refused->words, &bits, sizeof bits);
  return refused->decodes(refused->context, refused->words);
}

static bool differs_only_in_unused(struct refused *refused, const struct format *format, u64 bits, u64 original) {
  for (const struct operand_field *field = format->fields; field < format->fields + MOST_FIELDS; field++) {
    u64 value = bit_field(bits, field->first, field->bits);
    if (value == bit_field(original, field->first, field->bits)) continue;
    if (decodes_as(refused, with_field(bits, field, value ^ (field->bits > 4 ? 16 : 1)))) return false;
  }
  return true;
}

enum refusal examine_refused(const struct target *target, u32 words[LONGEST_WORDS], words_test *decodes,
                             void *context) {
  const struct format *format = formats, *end = formats + COUNT_OF(formats);
  while (format < end && (target->generation < format->from || target->generation > format->to ||
                          (words[0] & format->mask) != format->match))
    format++;
  struct refused refused = {decodes, context, {0}};
  memcpy(refused.words, words, sizeof refused.words);
  u64 original = words[0] | (u64)words[1] << 32;
  enum refusal refusal = REFUSAL_STANDS;
  // Two bits for each field: it is left alone, cleared, or given its plain value.
  for (u32 choices = 1; format < end && choices < 1U << 2 * MOST_FIELDS; choices++) {
    u64 bits = original;
    bool is_new = true;
    for (u32 i = 0; i < MOST_FIELDS; i++) {
      u32 choice = choices >> 2 * i & 3;
      is_new &= choice <= (format->fields[i].plain ? 2U : format->fields[i].bits != 0);
      if (choice) bits = with_field(bits, &format->fields[i], choice == 1 ? 0 : format->fields[i].plain);
    }
    if (!is_new || !decodes_as(&refused, bits)) continue;
    refusal = REFUSAL_UNKNOWN;
    if (!differs_only_in_unused(&refused, format, bits, original)) continue;
    memcpy(words, &bits, sizeof bits);
    return REFUSAL_IGNORED;
  }
  return refusal;
}
