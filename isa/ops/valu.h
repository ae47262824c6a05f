// The rows of the vector ALU. A row gives its spellings, its types (the result first, then the sources), an
// expression, and any enum valu_trait:
//
//   VOP2("v_and_b32", U32, a & b);
//   VOP("v_cvt_f32_i32", (F32, I32), __builtin_convertvector(a, f32v));
//
// VOP's expression is on a vector of 32-bit lanes, WIDE's on one of 64-bit lanes, and LANE's on one lane; the first
// two also get a plain path of their own. VOP1 to VOP3 and their like have one type throughout.
//
// An expression may use the sources `a`, `b` and `c`; `flag`, the lane's bit of a mask that is read; `lane`, its
// number; `mode`; `clamp`, which an integer row applies itself; and `truth_table`. It may assign to `carry`.
// With `unless_hard` it gives a quick formula, and a complete one for the rare lanes where that would be wrong.
//
// The spelling decides the rest, so that these are aliases and not rows: v_pk_* runs a 16-bit row on both halves,
// *mac* takes its last source from the destination, v_cmpx_* writes EXEC, and v_s_* has a scalar destination.
#pragma once

#include "isa/ops/valu_plan.h"

// Each type as a vector, as 64-bit lanes and as one lane.
// clang-format off
#define HELD_NONE  u32v, u64v, u32
#define HELD_MASK  u32v, u64v, bool
#define HELD_U16   u32v, u64v, u32
#define HELD_I16   i32v, i64v, i32
#define HELD_F16   f32v, void,  f32
#define HELD_BF16  f32v, void,  f32
#define HELD_U32   u32v, u64v, u32
#define HELD_I32   i32v, i64v, i32
#define HELD_F32   f32v, u64v, f32
#define HELD_MIXED f32v, void,  f32
#define HELD_U64   void,  u64v, u64
#define HELD_I64   void,  i64v, i64
#define HELD_F64   void,  f64v, f64
// clang-format on
#define VALU_CALL(macro, ...) macro(__VA_ARGS__)
#define VALU_FIRST(x, y, z) x
#define VALU_SECOND(x, y, z) y
#define VALU_THIRD(x, y, z) z
#define VECTOR_OF(type) VALU_CALL(VALU_FIRST, HELD_##type)
#define WIDE_OF(type) VALU_CALL(VALU_SECOND, HELD_##type)
#define LANE_OF(type) VALU_CALL(VALU_THIRD, HELD_##type)

ALWAYS_INLINE u64v wide_source(const struct words *source, enum valu_type type, u32 vector, u32 half) {
  if (type == NONE) return splat_u64(0);
  u32v low = source->low[vector];
  return joined_half(low,
                     is_64_bit(type) ? source->high[vector]
                     : type == I32   ? (u32v)((i32v)low >> 31)
                                     : splat_u32(0),
                     half);
}

ALWAYS_INLINE u64 lane_bits(const struct words *value, enum valu_type type, u32 lane) {
  if (type == NONE) return 0;
  return ((const u32 *)value->low)[lane] | (is_64_bit(type) ? (u64)((const u32 *)value->high)[lane] << 32 : 0);
}

ALWAYS_INLINE void set_lane_bits(struct words *value, enum valu_type type, u32 lane, u64 bits) {
  ((u32 *)value->low)[lane] = (u32)bits;
  if (is_64_bit(type)) ((u32 *)value->high)[lane] = (u32)(bits >> 32);
}

ALWAYS_INLINE void set_vector_result(struct alu *alu, u32 vector, enum valu_type type, u32v low, u32v carry) {
  alu->result.low[vector] = low;
  alu->carries |= (u32)bits_from_lanes(type == MASK ? low : carry) << VECTOR_LANES * vector;
}

ALWAYS_INLINE u64 same_bits(u64 bits) { return bits; }
#define LANE_FROM_BITS(type, bits) (type) _Generic((type)0, f32: f32_of, f64: f64_of, default: same_bits)(bits)
#define LANE_TO_BITS(value) _Generic(value, f32: f32_bits, f64: f64_bits, default: same_bits)(value)

#define unless_hard(hard, quick, complete)                                                                             \
  (is_plain ? (mark_hard(alu, (u32v)(hard)), (quick)) : any_lane(hard) ? (complete) : (quick))
// A vector of type T, whose lane `i` is the expression.
#define BY_LANES(T, expression)                                                                                        \
  ({                                                                                                                   \
    T lanes_;                                                                                                          \
    for (u32 i = 0; i < sizeof lanes_ / sizeof lanes_[0]; i++) lanes_[i] = (expression);                               \
    lanes_;                                                                                                            \
  })

#define VALU_CONTEXT                                                                                                   \
  UNUSED const u32 mode = alu->mode, truth_table = alu->truth_table;                                                   \
  UNUSED const bool clamp = alu->clamp;

#define VOP_BODY(expression, D, A, B, C, ...)                                                                          \
  UNUSED VECTOR_OF(A) a = (VECTOR_OF(A))alu->source[0].low[vector];                                                    \
  UNUSED VECTOR_OF(B) b = (VECTOR_OF(B))(B == NONE ? splat_u32(0) : alu->source[1].low[vector]);                       \
  UNUSED VECTOR_OF(C) c = (VECTOR_OF(C))(C == NONE ? splat_u32(0) : alu->source[2].low[vector]);                       \
  UNUSED u32v flag = lanes_from_bits(alu->flags >> VECTOR_LANES * vector);                                             \
  UNUSED u32v lane = numbers_from(alu->first_lane + VECTOR_LANES * vector);                                            \
  u32v carry = {0};                                                                                                    \
  u32v result = (u32v)(expression);                                                                                    \
  set_vector_result(alu, vector, D, result, carry);

#define WIDE_BODY(expression, D, A, B, C, ...)                                                                         \
  u64v results[2], carries[2];                                                                                         \
  u32v flags = lanes_from_bits(alu->flags >> VECTOR_LANES * vector);                                                   \
  _Pragma("GCC unroll 2") for (u32 half = 0; half < 2; half++) {                                                       \
    UNUSED WIDE_OF(A) a = (WIDE_OF(A))wide_source(&alu->source[0], A, vector, half);                                   \
    UNUSED WIDE_OF(B) b = (WIDE_OF(B))wide_source(&alu->source[1], B, vector, half);                                   \
    UNUSED WIDE_OF(C) c = (WIDE_OF(C))wide_source(&alu->source[2], C, vector, half);                                   \
    UNUSED u64v flag = joined_half(flags, flags, half);                                                                \
    u64v carry = {0};                                                                                                  \
    results[half] = (u64v)(expression);                                                                                \
    carries[half] = carry;                                                                                             \
  }                                                                                                                    \
  alu->result.high[vector] = high_words(results[0], results[1]);                                                       \
  set_vector_result(alu, vector, D, low_words(results[0], results[1]), low_words(carries[0], carries[1]));

#define LANE_BODY(expression, D, A, B, C, ...)                                                                         \
  for (u32 i = VECTOR_LANES * vector; i < VECTOR_LANES * (vector + 1); i++) {                                          \
    UNUSED LANE_OF(A) a = LANE_FROM_BITS(LANE_OF(A), lane_bits(&alu->source[0], A, i));                                \
    UNUSED LANE_OF(B) b = LANE_FROM_BITS(LANE_OF(B), lane_bits(&alu->source[1], B, i));                                \
    UNUSED LANE_OF(C) c = LANE_FROM_BITS(LANE_OF(C), lane_bits(&alu->source[2], C, i));                                \
    UNUSED const bool flag = alu->flags >> i & 1;                                                                      \
    UNUSED const u32 lane = alu->first_lane + i;                                                                       \
    bool carry = false;                                                                                                \
    LANE_OF(D) result = (LANE_OF(D))(expression);                                                                      \
    set_lane_bits(&alu->result, D, i, LANE_TO_BITS(result));                                                           \
    alu->carries |= (u32)(D == MASK ? result != 0 : carry) << i;                                                       \
  }

#define VALU_TYPES(D, A, B, C, ...)                                                                                    \
  D, { A, B, C }
#define VALU_PADDED(...) __VA_ARGS__, NONE, NONE, NONE
#define VALU_APPLY(macro, ...) macro(__VA_ARGS__)
#define VALU_ROW(id, spellings, body, types, expression, traits, ...)                                                  \
  ALWAYS_INLINE void OP_JOIN(compute_, id)(struct alu * alu, u32 vector, UNUSED bool is_plain) {                       \
    VALU_CONTEXT VALU_APPLY(body, expression, VALU_PADDED types)                                                       \
  }                                                                                                                    \
  static void OP_JOIN(general_, id)(struct alu * alu) SHOWN_AS(OP_JOIN(general_, id), spellings);                      \
  static void OP_JOIN(general_, id)(struct alu * alu) {                                                                \
    _Pragma("GCC unroll 1") for (u32 i = 0; i < GROUP_VECTORS; i++) OP_JOIN(compute_, id)(alu, i, false);              \
  }                                                                                                                    \
  static const struct valu_row OP_JOIN(row_, id) = {VALU_APPLY(VALU_TYPES, VALU_PADDED types), traits,                 \
                                                    .compute = OP_JOIN(general_, id), __VA_ARGS__};
#define VALU_WAVE(id, name, lanes)                                                                                     \
  static enum step name(const struct gang *gang, const struct insn *restrict insn) {                                   \
    return plain_gang(gang, insn, lanes, &OP_JOIN(row_, id), OP_JOIN(compute_, id));                                   \
  }
// Defines row_ID.
#define VALU_ROW_WITH_PLAIN(id, spellings, body, types, expression, traits)                                            \
  static group_fn OP_JOIN(plain_, id) SHOWN_AS(OP_JOIN(plain_, id), spellings);                                        \
  static gang_fn OP_JOIN(wave32_, id) SHOWN_AS(OP_JOIN(wave32_, id), spellings);                                       \
  static gang_fn OP_JOIN(wave64_, id) SHOWN_AS(OP_JOIN(wave64_, id), spellings);                                       \
  VALU_ROW(id, spellings, body, types, expression, traits, OP_JOIN(plain_, id), OP_JOIN(wave32_, id),                  \
           OP_JOIN(wave64_, id))                                                                                       \
  static u32 OP_JOIN(plain_, id)(struct wave * wave, const struct insn *insn, u32 first, u32 exec, const u32 *moved) { \
    return plain_group(wave, insn, first, exec, moved, &OP_JOIN(row_, id), OP_JOIN(compute_, id));                     \
  }                                                                                                                    \
  VALU_WAVE(id, OP_JOIN(wave32_, id), 32) VALU_WAVE(id, OP_JOIN(wave64_, id), 64)
#define VALU_REGISTER(id, spellings, traits)                                                                           \
  OP(.names = (spellings), .prepare = prepare_valu, .data = &OP_JOIN(row_, id),                                        \
     .flags = !((traits) & TRANSCENDENTAL)                                                                             \
                  ? 0                                                                                                  \
                  : INSN_TRANSCENDENTAL | ((traits) & MEASURED_ON_RDNA ? INSN_RDNA_BITS : INSN_APPROXIMATE))

#define VALU_PLAIN_ROW(id, body, spellings, types, expression, traits)                                                 \
  VALU_ROW_WITH_PLAIN(id, spellings, body, types, expression, traits) VALU_REGISTER(id, spellings, traits)
#define VALU_GENERAL_ROW(id, body, spellings, types, expression, traits)                                               \
  VALU_ROW(id, spellings, body, types, expression, traits, .plain = NULL) VALU_REGISTER(id, spellings, traits)
#define VALU_ID __COUNTER__

#define VOP(names, types, expression, ...)                                                                             \
  VALU_PLAIN_ROW(VALU_ID, VOP_BODY, names, types, expression, 0 __VA_OPT__(|) __VA_ARGS__)
#define WIDE(names, types, expression, ...)                                                                            \
  VALU_PLAIN_ROW(VALU_ID, WIDE_BODY, names, types, expression, 0 __VA_OPT__(|) __VA_ARGS__)
#define LANE(names, types, expression, ...)                                                                            \
  VALU_GENERAL_ROW(VALU_ID, LANE_BODY, names, types, expression, 0 __VA_OPT__(|) __VA_ARGS__)
// On a vector like VOP, but too rare or too long to earn a plain path.
#define RARE(names, types, expression, ...)                                                                            \
  VALU_GENERAL_ROW(VALU_ID, VOP_BODY, names, types, expression, 0 __VA_OPT__(|) __VA_ARGS__)

#define VOP1(names, T, ...) VOP(names, (T, T), __VA_ARGS__)
#define VOP2(names, T, ...) VOP(names, (T, T, T), __VA_ARGS__)
#define VOP3(names, T, ...) VOP(names, (T, T, T, T), __VA_ARGS__)
#define WIDE1(names, T, ...) WIDE(names, (T, T), __VA_ARGS__)
#define WIDE2(names, T, ...) WIDE(names, (T, T, T), __VA_ARGS__)
#define WIDE3(names, T, ...) WIDE(names, (T, T, T, T), __VA_ARGS__)
#define RARE1(names, T, ...) RARE(names, (T, T), __VA_ARGS__)
#define RARE2(names, T, ...) RARE(names, (T, T, T), __VA_ARGS__)
#define RARE3(names, T, ...) RARE(names, (T, T, T, T), __VA_ARGS__)
#define LANE3(names, T, ...) LANE(names, (T, T, T, T), __VA_ARGS__)
