// Buffer loads and stores that convert: memory holds up to four packed components, and registers 32 or 16 bits of each.
// See "Buffer Data" in the manuals. They do not say how a store rounds or saturates, so stores are approximate: they
// follow Direct3D's rules.
#include "isa/ops/floats.h"
#include "isa/ops/memory.h"

enum numeric { UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT = 7 };
enum { COMPONENTS = 4, SELECT_ONE = 1, SELECT_X = 4 };
enum { SMALL = 0x3f, FLOATS = 1 << FLOAT, WIDE = 1 << UINT | 1 << SINT | FLOATS };

// In the order of GFX9's data formats. Later targets number each layout's numeric formats in turn.
static const struct format_layout {
  u8 bits[COMPONENTS]; // from the low end
  u8 numerics;
} layouts[] = {
    {{0}, 1},
    {{8}, SMALL},
    {{16}, SMALL | FLOATS},
    {{8, 8}, SMALL},
    {{32}, WIDE},
    {{16, 16}, SMALL | FLOATS},
    {{11, 11, 10}, FLOATS},
    {{10, 11, 11}, FLOATS},
    {{2, 10, 10, 10}, SMALL & ~(1 << USCALED | 1 << SSCALED)},
    {{10, 10, 10, 2}, SMALL},
    {{8, 8, 8, 8}, SMALL},
    {{32, 32}, WIDE},
    {{16, 16, 16, 16}, SMALL | FLOATS},
    {{32, 32, 32}, WIDE},
    {{32, 32, 32, 32}, WIDE},
};

struct format {
  const u8 *bits;
  enum numeric numeric;
  u8 first_bit[COMPONENTS], bytes;
  u8 select[COMPONENTS]; // for each value in the registers
};

struct format_row {
  u8 values;
  bool is_16_bit;
};

static bool find_format(const struct wave *wave, const struct insn *insn, struct format *format) {
  const struct transfer *transfer = transfer_of(insn);
  struct buffer_descriptor buffer = descriptor_of(wave, insn);
  bool is_typed = insn->mnemonic[0] == 't';
  u32 code = is_typed ? transfer->format : buffer.format, layout = code >> 3, numeric = code & 7;
  if (transfer->generation != GFX9) {
    for (layout = 0; layout < COUNT_OF(layouts); layout++) {
      // GFX10 also has a number for each packed format that was dropped later.
      u32 numerics = layouts[layout].numerics;
      if (transfer->generation == GFX10 && layouts[layout].bits[1] >= 10 && layouts[layout].bits[1] < 16)
        numerics |= SMALL;
      EACH_BIT (bit, numerics)
        if (!code--) numeric = (u32)bit;
      if (code >> 31) break;
    }
  }
  if (layout >= COUNT_OF(layouts) || (layout && !(layouts[layout].numerics >> numeric & 1))) return false;
  *format = (struct format){.bits = layouts[layout].bits, .numeric = numeric};
  u32 total = 0;
  for (u32 i = 0; i < COMPONENTS; total += format->bits[i++]) {
    format->first_bit[i] = (u8)total;
    if (layout) format->select[i] = is_typed ? SELECT_X + i : (u8)bit_field(buffer.selects, 3 * i, 3);
  }
  format->bytes = (u8)(total / 8);
  return true;
}

static bool is_signed(enum numeric numeric) { return numeric == SNORM || numeric == SSCALED || numeric == SINT; }
static bool is_integer(enum numeric numeric) { return numeric == UINT || numeric == SINT; }
static i64 sign_extended(u32 code, u32 bits) { return (i32)(code << (32 - bits)) >> (32 - bits); }
static i64 largest(enum numeric numeric, u32 bits) { return (i64)low_bits(bits - is_signed(numeric)); }

// Those of 10 and 11 bits have no sign.
static struct float_format float_of(u32 bits) {
  return bits == 32 ? FORMAT_F32 : bits == 16 ? FORMAT_F16 : (struct float_format){5, (u8)(bits - 5)};
}

static u32 to_register(enum numeric numeric, u32 code, u32 bits, u32 width) {
  i64 integer = is_signed(numeric) ? sign_extended(code, bits) : code;
  if (is_integer(numeric) || (numeric == FLOAT && bits == width)) return (u32)((u64)integer & low_bits(width));
  f64 value = numeric == FLOAT ? float_value(float_of(bits), code) : (f64)integer;
  if (numeric <= SNORM) value = MAX(value / (f64)largest(numeric, bits), -1);
  return (u32)float_rounded(float_of(width), value, bits == 32 ? ROUND_TO_ZERO : ROUND_NEAREST);
}

static u32 to_memory(enum numeric numeric, u32 held, u32 bits, u32 width) {
  if (bits == width && numeric >= UINT) return held;
  f64 value = numeric == SINT   ? (f64)sign_extended(held, width)
              : numeric == UINT ? held
                                : float_value(float_of(width), held);
  if (numeric == FLOAT) return (u32)float_rounded(float_of(bits), bits < 16 && value < 0 ? 0 : value, ROUND_TO_ZERO);
  i64 most = largest(numeric, bits), least = !is_signed(numeric) ? 0 : numeric == SNORM ? -most : -most - 1;
  return (u32)float_to_integer(numeric <= SNORM ? roundeven(value * (f64)most) : value, least, most);
}

// Where value `i` lies among the registers, in bits.
static u32 register_bit(const struct transfer *transfer, u32 i, u32 width) {
  return i * width + (transfer->payload.half == HALF_HIGH ? 16 : 0);
}

static u32 get_field(const u32 *words, u32 stride, u32 first_bit, u32 bits) {
  return (u32)bit_field(words[(size_t)(first_bit / 32) * stride], first_bit % 32, bits);
}

static void set_field(u32 *words, u32 stride, u32 first_bit, u32 bits, u32 value) {
  u32 *word = &words[(size_t)(first_bit / 32) * stride], mask = (u32)low_bits(bits) << first_bit % 32;
  *word = (*word & ~mask) | (value << first_bit % 32 & mask);
}

static void unpack(struct wave *wave, const struct insn *insn, const struct format *format, const u32 *loaded) {
  const struct transfer *transfer = transfer_of(insn);
  const struct format_row *row = transfer->payload.more;
  u32 width = row->is_16_bit ? 16 : 32, *result = registers_of(wave, insn, transfer->result);
  EACH_BIT (lane, exec_mask(wave)) {
    if (transfer->clears_other_half) set_field(result + lane, wave->lanes, (row->values - 1) * width & ~31U, 32, 0);
    for (u32 i = 0; i < row->values; i++) {
      u32 from = format->select[i] - SELECT_X, value = 0;
      if (format->select[i] == SELECT_ONE)
        value = to_register(is_integer(format->numeric) ? UINT : USCALED, 1, 8, width);
      if (from < COMPONENTS && format->bits[from]) {
        u32 code = get_field(loaded + lane, wave->lanes, format->first_bit[from], format->bits[from]);
        value = to_register(format->numeric, code, format->bits[from], width);
      }
      set_field(result + lane, wave->lanes, register_bit(transfer, i, width), width, value);
    }
  }
}

// A component that no register supplies is 0, or from GFX12 on a copy of the first.
static void pack(const struct wave *wave, const struct insn *insn, const struct format *format, u32 *packed) {
  const struct transfer *transfer = transfer_of(insn);
  const struct format_row *row = transfer->payload.more;
  const u32 *data = registers_of(wave, insn, transfer->data);
  u32 width = row->is_16_bit ? 16 : 32;
  for (u32 i = COMPONENTS; i--;) {
    u32 to = format->select[i] - SELECT_X;
    if (to >= COMPONENTS || !format->bits[to] || (i >= row->values && transfer->generation < GFX12)) continue;
    EACH_BIT (lane, exec_mask(wave)) {
      u32 held = get_field(data + lane, wave->lanes, register_bit(transfer, i < row->values ? i : 0, width), width);
      set_field(packed + lane, wave->lanes, format->first_bit[to], format->bits[to],
                to_memory(format->numeric, held, format->bits[to], width));
    }
  }
}

static enum step run_formatted(struct wave *wave, const struct insn *insn) {
  struct format format;
  if (!find_format(wave, insn, &format)) {
    wave->problem = "its buffer format is not one that the manual lists";
    return STEP_UNSUPPORTED;
  }
  struct staging values = {0};
  struct access access;
  start_access(&access, wave, insn);
  access.bytes = format.bytes;
  bool loads = access.kind == ACCESS_LOAD;
  if (loads) access.result = values.words;
  else access.data = values.words;
  if (!loads) pack(wave, insn, &format, values.words);
  enum step step = format.bytes ? transfer_of(insn)->reach(wave, &access) : STEP_NEXT;
  if (step == STEP_NEXT && loads) unpack(wave, insn, &format, values.words);
  return issued_if_done(wave, insn, step);
}

static bool prepare_formatted(struct insn *insn, struct syntax *syntax) {
  struct transfer *transfer = take_transfer(insn, syntax, insn->op->data);
  transfer->whole_element = transfer->is_formatted = true;
  take_modifier(syntax, "format");
  u8 field = (u8)(transfer->generation >= GFX12 ? bit_field(syntax->words[1], 23, 7) : bit_field(insn->word, 19, 7));
  transfer->format = transfer->generation == GFX9 ? (u8)((field & 15) << 3 | field >> 4) : field;
  return true;
}

#define FORMATTED_AS(verb, access_kind, op_flags, suffix, which_half, ...)                                             \
  OP(.names = "{,t}buffer_" verb suffix, .run = run_formatted, .prepare = prepare_formatted, .flags = (op_flags),      \
     .data = &(const struct payload){                                                                                  \
         .kind = (access_kind), .half = (which_half), .more = &(const struct format_row){__VA_ARGS__}})
#define FORMATTED(...)                                                                                                 \
  FORMATTED_AS("load_", ACCESS_LOAD, 0, __VA_ARGS__);                                                                  \
  FORMATTED_AS("store_", ACCESS_STORE, INSN_APPROXIMATE, __VA_ARGS__)

// clang-format off
FORMATTED("format_x",                        HALF_NONE, 1, false);
FORMATTED("format_xy",                       HALF_NONE, 2, false);
FORMATTED("format_xyz",                      HALF_NONE, 3, false);
FORMATTED("format_xyzw",                     HALF_NONE, 4, false);
FORMATTED("{d16_hi_format,format_d16_hi}_x", HALF_HIGH, 1, true);
FORMATTED("{d16_format,format_d16}_x",       HALF_LOW,  1, true);
FORMATTED("{d16_format,format_d16}_xy",      HALF_NONE, 2, true);
FORMATTED("{d16_format,format_d16}_xyz",     HALF_NONE, 3, true);
FORMATTED("{d16_format,format_d16}_xyzw",    HALF_NONE, 4, true);
// clang-format on
