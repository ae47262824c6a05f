// The atomics: what each leaves in memory. One row serves every address form.
#include "isa/ops/floats.h"
#include "isa/ops/memory.h"

ALWAYS_INLINE void start_atomic(struct access *access, struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  start_access(access, wave, insn);
  access->data = registers_of(wave, insn, transfer->data);
  if (insn->memory.returns) access->result = registers_of(wave, insn, transfer->result);
  if (transfer->payload.has_second)
    access->second = vgpr_at(wave, insn->operand[transfer->second].reg + transfer->second_register);
}

enum step run_atomic(struct wave *wave, const struct insn *insn) {
  struct access access;
  start_atomic(&access, wave, insn);
  return issued_if_done(wave, insn, transfer_of(insn)->reach(wave, &access));
}

// `expression` gives the new T from `old`, `data` and `second`.
#define ATOMIC_NAMED(function, spellings, handler, T, expression, ...)                                                 \
  static atomic_fn function SHOWN_AS(function, spellings);                                                             \
  static u64 function(u64 old_bits, u64 data_bits, u64 second_bits) {                                                  \
    UNUSED T old = (T)old_bits, data = (T)data_bits, second = (T)second_bits;                                          \
    return (u64)(T)(expression) & low_bits(8 * sizeof(T));                                                             \
  }                                                                                                                    \
  OP(.names = (spellings), .run = (handler), .prepare = prepare_transfer,                                              \
     .data = &(const struct payload){.kind = ACCESS_ATOMIC, .bytes = sizeof(T), .atomic = (function), __VA_ARGS__})
#define ATOMIC(spellings, ...) ATOMIC_NAMED(OP_JOIN(atomic_, __COUNTER__), spellings, run_atomic, __VA_ARGS__)

#define IN_MEMORY(name) "{global,flat,buffer}_atomic_" name " "
#define IN_GFX9_MEMORY(name) "{global,flat,buffer,s,s_buffer}_atomic_" name " "
#define IN_LDS(name, type) "ds_" name "{,_rtn}_" type
// Both widths of an operation that every address form has. `letter` is the type's, in the spelling.
#define EVERYWHERE(name, gfx9_name, lds_name, letter, T, ...)                                                          \
  ATOMIC(IN_MEMORY(name "_" letter "32") IN_GFX9_MEMORY(gfx9_name) IN_LDS(lds_name, letter "32"), T##32, __VA_ARGS__); \
  ATOMIC(IN_MEMORY(name "_" letter "64") IN_GFX9_MEMORY(gfx9_name "_x2") IN_LDS(lds_name, letter "64"), T##64,         \
         __VA_ARGS__)
#define SWAP .has_second = true, .is_swap = true

static u64 if_top_bit(u64 old, u32 data) { return data >> 31 ? data & 0x7fffffff : (u32)old; }

u64 add_words(u64 old, u64 data, UNUSED u64 second) { return (u32)(old + data); }
OP(.names = IN_MEMORY("add_u32") IN_GFX9_MEMORY("add") IN_LDS("add", "u32"), .run = run_atomic,
   .prepare = prepare_transfer,
   .data = &(const struct payload){.kind = ACCESS_ATOMIC, .bytes = 4, .atomic = add_words});

// clang-format off
EVERYWHERE("swap",    "swap",    "{wrxchg,storexchg}", "b", u, data);
EVERYWHERE("cmpswap", "cmpswap", "{cmpst,cmpstore}",   "b", u, old == second ? data : old, SWAP);
EVERYWHERE("sub", "sub",  "sub", "u", u, old - data);
EVERYWHERE("min", "smin", "min", "i", i, MIN(old, data));
EVERYWHERE("min", "umin", "min", "u", u, MIN(old, data));
EVERYWHERE("max", "smax", "max", "i", i, MAX(old, data));
EVERYWHERE("max", "umax", "max", "u", u, MAX(old, data));
EVERYWHERE("and", "and",  "and", "b", u, old & data);
EVERYWHERE("or",  "or",   "or",  "b", u, old | data);
EVERYWHERE("xor", "xor",  "xor", "b", u, old ^ data);
EVERYWHERE("inc", "inc",  "inc", "u", u, old >= data ? 0 : old + 1);
EVERYWHERE("dec", "dec",  "dec", "u", u, !old || old > data ? data : old - 1);

ATOMIC(IN_MEMORY("add_u64") IN_GFX9_MEMORY("add_x2") IN_LDS("add", "u64"), u64, old + data);
ATOMIC(IN_MEMORY("cond_sub_u32") IN_LDS("cond_sub", "u32"),          u32, old >= data ? old - data : old);
ATOMIC(IN_MEMORY("{csub,csub_u32,sub_clamp_u32}") IN_LDS("sub_clamp", "u32"), u32, old >= data ? old - data : 0);
ATOMIC(IN_LDS("rsub", "u32"),   u32, data - old);
ATOMIC(IN_LDS("rsub", "u64"),   u64, data - old);
ATOMIC(IN_LDS("mskor", "b32"),  u32, (old & ~data) | second, .has_second = true);
ATOMIC(IN_LDS("mskor", "b64"),  u64, (old & ~data) | second, .has_second = true);
ATOMIC("ds_wrap_rtn_b32",       u32, old >= data ? old - data : old + second, .has_second = true);
ATOMIC("ds_condxchg32_rtn_b64", u64, if_top_bit(old, (u32)data) | if_top_bit(old >> 32, (u32)(data >> 32)) << 32);
// clang-format on

// Float atomics round to nearest even. Those of ds_ instructions, and on GFX10 and GFX11 the comparisons too, treat
// denormals as MODE says; the others keep them. The function learns which from its `second`.
enum { KEEPS_DENORMALS = KEEPS_INPUT_DENORMALS | KEEPS_OUTPUT_DENORMALS };

struct float_atomic {
  u8 mode_field; // MODE_DENORM_F32 or MODE_DENORM_WIDE
  bool compares;
};

static u32 denormal_rule(const struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  const struct float_atomic *row = transfer->payload.more;
  bool follows_mode =
      insn->unit == UNIT_LDS || (row->compares && (transfer->generation == GFX10 || transfer->generation == GFX11));
  if (transfer->flushes_f32_sums && !follows_mode && !row->compares && row->mode_field == MODE_DENORM_F32) return 0;
  return follows_mode ? wave->mode >> row->mode_field & KEEPS_DENORMALS : KEEPS_DENORMALS;
}

static enum step run_float_atomic(struct wave *wave, const struct insn *insn) {
  struct access access;
  _Alignas(32) u32 rules[2 * MAX_LANES];
  u32x8 rule = splat(denormal_rule(wave, insn));
  EACH_LANE_CHUNK(lane, wave) LANES_AT(rules, lane) = LANES_AT(rules, wave->lanes + lane) = rule;
  start_atomic(&access, wave, insn);
  access.second = rules;
  return issued_if_done(wave, insn, transfer_of(insn)->reach(wave, &access));
}

static enum step run_float_swap(struct wave *wave, const struct insn *insn) {
  if (denormal_rule(wave, insn) & KEEPS_INPUT_DENORMALS) return run_atomic(wave, insn);
  wave->problem = "a float compare-and-swap that flushes denormals is not modelled";
  return STEP_UNSUPPORTED;
}

static u64 as_input(struct float_format format, u64 bits, u64 rule) {
  return rule & KEEPS_INPUT_DENORMALS ? bits : float_flushed(format, bits);
}

// A sum of doubles that is rounded again to one of the narrow formats is still correctly rounded.
ALWAYS_INLINE u64 sum(struct float_format format, u64 old, u64 data, u64 rule) {
  if (float_is_nan(format, old)) return old | float_quiet_bit(format);
  if (float_is_nan(format, data)) return data | float_quiet_bit(format);
  old = as_input(format, old, rule);
  data = as_input(format, data, rule);
  u64 bits = format.fraction_bits == FORMAT_F64.fraction_bits ? f64_bits(f64_of(old) + f64_of(data))
             : format.fraction_bits == FORMAT_F32.fraction_bits
                 ? f32_bits(f32_of((u32)old) + f32_of((u32)data))
                 : float_rounded(format, float_value(format, old) + float_value(format, data), ROUND_NEAREST);
  if (float_is_nan(format, bits)) return float_default_nan(format);
  return rule & KEEPS_OUTPUT_DENORMALS ? bits : float_flushed(format, bits);
}

static u64 packed_sum(struct float_format format, u32 old, u32 data, u64 rule) {
  return sum(format, (u16)old, (u16)data, rule) | sum(format, old >> 16, data >> 16, rule) << 16;
}

typedef u64 extreme_fn(struct float_format format, enum nan_rule rule, u64 a, u64 b);

static u64 extreme_number(extreme_fn *choose, struct float_format format, u64 old, u64 data, u64 rule) {
  return choose(format, NAN_LOSES, as_input(format, data, rule), as_input(format, old, rule));
}

// Before GFX12 denormals are flushed only to be compared.
static u64 extreme(extreme_fn *choose, struct float_format format, u64 old, u64 data, u64 rule) {
  u64 chosen = choose(format, NAN_SIGNAL_WINS, as_input(format, old, rule), as_input(format, data, rule));
  return chosen == as_input(format, old, rule) ? old : chosen == as_input(format, data, rule) ? data : chosen;
}

#define FLOAT_ATOMIC(spellings, handler, T, field, is_comparison, ...)                                                 \
  ATOMIC_NAMED(OP_JOIN(atomic_, __COUNTER__), spellings, handler, T, __VA_ARGS__,                                      \
               .more = &(const struct float_atomic){MODE_DENORM_##field, is_comparison})
#define SUM(name, type, T, field, expression)                                                                          \
  FLOAT_ATOMIC(IN_MEMORY(name "_" type) IN_LDS(name, type), run_float_atomic, T, field, false, expression)
#define EXTREME(name, older, function, choose)                                                                         \
  FLOAT_ATOMIC(IN_MEMORY(name "_f32") older("") IN_LDS(name, "f32"), run_float_atomic, u32, F32, true,                 \
               function(choose, FORMAT_F32, old, data, second));                                                       \
  FLOAT_ATOMIC(IN_MEMORY(name "_f64") older("_x2") IN_LDS(name, "f64"), run_float_atomic, u64, WIDE, true,             \
               function(choose, FORMAT_F64, old, data, second))
#define GFX10_MIN(width) IN_MEMORY("fmin" width)
#define GFX10_MAX(width) IN_MEMORY("fmax" width)
#define NO_OTHER(width)

SUM("add", "f32", u32, F32, sum(FORMAT_F32, old, data, second));
SUM("pk_add", "f16", u32, WIDE, packed_sum(FORMAT_F16, old, data, second));
SUM("pk_add", "bf16", u32, WIDE, packed_sum(FORMAT_BF16, old, data, second));
ATOMIC(IN_MEMORY("add_f64") IN_LDS("add", "f64"), u64, sum(FORMAT_F64, old, data, KEEPS_DENORMALS));
EXTREME("min", GFX10_MIN, extreme, float_min);
EXTREME("max", GFX10_MAX, extreme, float_max);
EXTREME("min_num", NO_OTHER, extreme_number, float_min);
EXTREME("max_num", NO_OTHER, extreme_number, float_max);
FLOAT_ATOMIC(IN_MEMORY("{fcmpswap,cmpswap_f32}") IN_LDS("{cmpst,cmpstore}", "f32"), run_float_swap, u32, F32, true,
             f32_of(old) == f32_of(second) ? data : old, SWAP);
FLOAT_ATOMIC(IN_MEMORY("fcmpswap_x2") IN_LDS("{cmpst,cmpstore}", "f64"), run_float_swap, u64, WIDE, true,
             f64_of(old) == f64_of(second) ? data : old, SWAP);
