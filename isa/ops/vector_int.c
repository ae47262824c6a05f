// Vector moves, integer arithmetic and bit operations.
#include "isa/ops/valu.h"

// `clamp` makes integer arithmetic saturate (RDNA4 7.2.3.1).
ALWAYS_INLINE u32v add_u32(u32v a, u32v b, bool clamp) { return clamp ? min_u32v(a, ~b) + b : a + b; }
ALWAYS_INLINE u32v sub_u32(u32v a, u32v b, bool clamp) { return clamp ? max_u32v(a, b) - b : a - b; }
ALWAYS_INLINE u32v fit_u16(u32v x, bool clamp) { return clamp ? min_u32v(x, splat_u32(0xffff)) : x; }
ALWAYS_INLINE i32v fit_i16(i32v x, bool clamp) { return clamp ? between(x, INT16_MIN, INT16_MAX) : x; }
static inline u32 fit_u32(u64 x, bool clamp) { return clamp && x > UINT32_MAX ? UINT32_MAX : (u32)x; }
static inline i32 fit_i32(i64 x, bool clamp) { return (i32)(clamp ? MIN(MAX(x, INT32_MIN), INT32_MAX) : x); }
ALWAYS_INLINE i32v relu(i32v x, bool clamp) { return clamp ? x & ~(x >> 31) : x; }

#define min(a, b) _Generic(a, u32v: min_u32v, i32v: min_i32v)(a, b)
#define max(a, b) _Generic(a, u32v: max_u32v, i32v: max_i32v)(a, b)

// Moves and bits

VOP1("v_mov_b32 v_accvgpr_{mov,read,write}_b32 v_movrel{s,d,sd,sd_2}_b32", U32, a);
VOP1("v_mov_b16", U16, a);
WIDE1("v_mov_b64", U64, a);
VOP1("v_pk_mov_b32", U32, a, TWO_WORDS | PAIRS_UP);

VOP2("v_cndmask_b32", U32, choose(flag, b, a), READS_MASK);
VOP2("v_cndmask_b16", U16, choose(flag, b, a), READS_MASK);

ALWAYS_INLINE u32v mixed(u32v which, u32v ones, u32v zeros) { return (ones & which) | (zeros & ~which); }
ALWAYS_INLINE u32v table_bit(u32 table, u32 bit) { return splat_u32(-(table >> bit & 1)); }
ALWAYS_INLINE u32v look_up_two(u32 table, u32v b, u32v c) {
  return mixed(b, mixed(c, table_bit(table, 3), table_bit(table, 2)),
               mixed(c, table_bit(table, 1), table_bit(table, 0)));
}

#define BITWISE(macro, name, expression, ...)                                                                          \
  macro(name "_b32", U32, expression, __VA_ARGS__);                                                                    \
  macro(name "_b16", U16, expression)
BITWISE(VOP1, "v_not", ~a);
BITWISE(VOP2, "v_and", a &b, OFTEN_SDWA);
BITWISE(VOP2, "v_or", a | b, OFTEN_SDWA);
BITWISE(VOP2, "v_xor", a ^ b, OFTEN_SDWA);
BITWISE(VOP3, "v_bitop{2,3}", mixed(a, look_up_two(truth_table >> 4, b, c), look_up_two(truth_table, b, c)));
VOP2("v_xnor_b32", U32, ~(a ^ b));
VOP3("v_or3_b32", U32, a | b | c);
VOP3("v_xor3_b32", U32, a ^ b ^ c);
VOP3("v_and_or_b32", U32, (a & b) | c);
VOP3("v_bfi_b32", U32, (a & b) | (~a & c));

// Shifts and fields

static inline u32v ones(u32v count) { return (splat_u32(1) << (count & 31)) - 1; }
static inline u32v extended(u32v field, u32v width) {
  u32v sign = (ones(width) + 1) >> 1;
  return ((field & ones(width)) ^ sign) - sign;
}
static inline u32v funnel(u32v high, u32v low, u32v shift) { return low >> shift | high << 1 << (31 - shift); }
static inline u64v shifted_in_sign(i64v value, u64v shift) {
  u64v sign = (u64v)(value < 0);
  return (((u64v)value ^ sign) >> shift) ^ sign;
}

VOP2("v_lshlrev_b32", U32, b << (a & 31), OFTEN_SDWA);
VOP2("v_lshrrev_b32", U32, b >> (a & 31));
VOP2("v_ashrrev_i32", I32, b >> (a & 31));
VOP2("v_{,pk_}lshlrev_b16", U16, b << (a & 15));
VOP2("v_{,pk_}lshrrev_b16", U16, b >> (a & 15));
VOP2("v_{,pk_}ashrrev_i16", I16, b >> (a & 15));
WIDE("v_lshlrev_b64", (U64, U32, U64), b << (a & 63));
WIDE("v_lshrrev_b64", (U64, U32, U64), b >> (a & 63));
WIDE("v_ashrrev_i64", (I64, U32, I64), shifted_in_sign(b, a & 63));
VOP3("v_lshl_or_b32", U32, a << (b & 31) | c);
VOP3("v_lshl_add_u32", U32, (a << (b & 31)) + c);
VOP3("v_add_lshl_u32", U32, (a + b) << (c & 31));
WIDE("v_lshl_add_u64", (U64, U64, U32, U64), (a << (b & 7 & (u64v)((i64v)(b & 7) <= 4))) + c);
VOP3("v_bfe_u32", U32, a >> (b & 31) & ones(c));
VOP("v_bfe_i32", (I32, I32, I32, U32), extended((u32v)(a >> (b & 31)), c));
VOP2("v_bfm_b32", U32, ones(a) << (b & 31));
VOP("v_alignbit_b32", (U32, U32, U32, U16), funnel(a, b, c & 31));
VOP("v_alignbyte_b32", (U32, U32, U32, U16), funnel(a, b, (c & 3) * 8));

// Selectors 0 to 7 take a byte of {high, low}, 8 to 11 the sign of a 16-bit part, 12 zeros and the rest ones.
ALWAYS_INLINE u32v permuted_bytes(u32v high, u32v low, u32v selectors) {
  i8v is_constant = (i8v)(selectors & 0xf0f0f0f0) != 0, selector = (i8v)selectors;
  i8v is_ones = is_constant | (selector > 12), is_sign = selector > 7;
  is_constant |= selector > 11;
  i8v byte = selector + (is_sign & (selector + 1));
  i8v index = (byte & 3) + (i8v)((numbers_from(0) & 3) * 0x04040404), is_high = (byte & 4) != 0;
  i8v taken = (shuffled_bytes((i8v)high, index) & is_high) | (shuffled_bytes((i8v)low, index) & ~is_high);
  return (u32v)((((taken & ~is_sign) | ((taken < 0) & is_sign)) & ~is_constant) | is_ones);
}
VOP3("v_perm_b32", U32, permuted_bytes(a, b, c));

// Counting

static inline u32v count_ones(u32v x) {
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}
// The place of the highest one, read from a float's exponent. Clearing the bit below it keeps that from rounding up.
static inline i32v top_place(u32v x) {
  i32v exponent = (i32v) __builtin_convertvector((i32v)(x & ~(x >> 1)), f32v) >> 23;
  return ((exponent - 127) | (i32v)x >> 31) & 31;
}
static inline i32v leading_zeros(u32v x) { return (31 - top_place(x)) | (x == 0); }
static inline u32v swapped_bits(u32v x, u32 distance, u32 lower) {
  return (x & lower) << distance | (x >> distance & lower);
}
static inline u32v reversed(u32v x) {
  x = swapped_bits(swapped_bits(swapped_bits(x, 1, 0x55555555), 2, 0x33333333), 4, 0x0f0f0f0f);
  return swapped_bits(swapped_bits(x, 8, 0x00ff00ff), 16, 0x0000ffff);
}

VOP2("v_bcnt_u32_b32", U32, count_ones(a) + b);
VOP2("v_mbcnt_lo_u32_b32", U32, count_ones(a &(ones(lane) | (u32v)((i32v)lane > 31))) + b);
VOP2("v_mbcnt_hi_u32_b32", U32, count_ones(a &ones(lane) & (u32v)((i32v)lane > 31)) + b);
VOP1("v_bfrev_b32", U32, reversed(a));
VOP1("v_clz_i32_u32 v_ffbh_u32", U32, leading_zeros(a));
VOP1("v_cls_i32 v_ffbh_i32", I32, leading_zeros((u32v)(a ^ a >> 31)));
VOP1("v_ctz_i32_b32 v_ffbl_b32", U32, top_place(a & -a) | (a == 0));
VOP1("v_prng_b32", I32, (i32v)((u32v)a << 1) ^ (a >> 31 & 197));

// Adding

// `in` and `out` are masks, so a carry is -1.
ALWAYS_INLINE u32v add_with_carry(u32v a, u32v b, u32v in, u32v *out, bool clamp) {
  u32v sum = a + b - in;
  *out = (u32v)((i32v)((a & b) | ((a | b) & ~sum)) >> 31);
  return clamp ? sum | *out : sum;
}
ALWAYS_INLINE u32v sub_with_borrow(u32v a, u32v b, u32v in, u32v *out, bool clamp) {
  return ~add_with_carry(~a, b, in, out, clamp);
}
ALWAYS_INLINE i32v add_i32(i32v a, i32v b, bool clamp) {
  i32v sum = (i32v)((u32v)a + (u32v)b);
  return clamp ? choose(((sum ^ a) & (sum ^ b)) >> 31, a >> 31 ^ INT32_MAX, sum) : sum;
}
ALWAYS_INLINE u64v add_u64(u64v a, u64v b, u64v *carry, bool clamp) {
  *carry = (u64v)(a + b < a);
  return clamp ? (a + b) | *carry : a + b;
}
// The carry is the sign of the 65-bit sum.
ALWAYS_INLINE u64v add_i64(u64v a, u64v b, u64v *carry, bool clamp) {
  u64v sum = a + b, overflow = (u64v)((i64v)((sum ^ a) & (sum ^ b)) < 0);
  *carry = (u64v)((i64v)sum < 0) ^ overflow;
  return clamp ? choose(overflow, *carry ^ INT64_MAX, sum) : sum;
}

VOP2("v_add_{,nc_}u32", U32, add_u32(a, b, clamp));
VOP2("v_sub_{,nc_}u32", U32, sub_u32(a, b, clamp));
VOP2("v_subrev_{,nc_}u32", U32, sub_u32(b, a, clamp));
RARE2("v_add_{,nc_}i32", I32, add_i32(a, b, clamp));
RARE2("v_sub_{,nc_}i32", I32, ~add_i32(~a, b, clamp));
VOP2("v_{add,add_nc,pk_add}_u16", U16, fit_u16(a + b, clamp));
VOP2("v_{sub,sub_nc,pk_sub}_u16", U16, sub_u32(a, b, clamp));
VOP2("v_subrev_u16", U16, sub_u32(b, a, clamp));
VOP2("v_{add,add_nc,pk_add}_i16", I16, fit_i16(a + b, clamp));
VOP2("v_{sub,sub_nc,pk_sub}_i16", I16, fit_i16(a - b, clamp));
WIDE2("v_add_nc_u64", U64, add_u64(a, b, &carry, clamp));
WIDE2("v_sub_nc_u64", U64, ~add_u64(~a, b, &carry, clamp));
VOP3("v_add3_u32", U32, a + b + c);
VOP3("v_xad_u32", U32, (a ^ b) + c);
VOP2("v_add_co_u32", U32, add_with_carry(a, b, splat_u32(0), &carry, clamp), WRITES_CARRY);
VOP2("v_sub_co_u32", U32, sub_with_borrow(a, b, splat_u32(0), &carry, clamp), WRITES_CARRY);
VOP2("v_subrev_co_u32", U32, sub_with_borrow(b, a, splat_u32(0), &carry, clamp), WRITES_CARRY);
VOP2("v_{add_co_ci,addc_co}_u32", U32, add_with_carry(a, b, flag, &carry, clamp), WRITES_CARRY | READS_MASK);
VOP2("v_{sub_co_ci,subb_co}_u32", U32, sub_with_borrow(a, b, flag, &carry, clamp), WRITES_CARRY | READS_MASK);
VOP2("v_{subrev_co_ci,subbrev_co}_u32", U32, sub_with_borrow(b, a, flag, &carry, clamp), WRITES_CARRY | READS_MASK);

// Multiplying

static inline u32v u24(u32v x) { return x & 0xffffff; }
static inline u32v i24(u32v x) { return (u32v)((i32v)(x << 8) >> 8); }
ALWAYS_INLINE u32v high_product(u32v a, u32v b, bool is_signed) {
  u64v x = (u64v)a, y = (u64v)b;
  u64v even = is_signed ? product_i32(x, y) : product_u32(x, y);
  u64v odd = is_signed ? product_i32(x >> 32, y >> 32) : product_u32(x >> 32, y >> 32);
  return __builtin_shufflevector((u32v)(even >> 32), (u32v)odd, EACH_QUAD(0, SECOND + 1, 2, SECOND + 3));
}
static u32v clamped_mad_u32(u32v a, u32v b, u32v c) { RETURN_LANES(u32v, fit_u32((u64)a[i] * b[i] + c[i], true)); }
static u32v clamped_mad_i32(u32v a, u32v b, u32v c) {
  RETURN_LANES(u32v, (u32)fit_i32((i64)(i32)a[i] * (i32)b[i] + (i32)c[i], true));
}
ALWAYS_INLINE u32v mad_u32(u32v a, u32v b, u32v c, bool clamp) { return clamp ? clamped_mad_u32(a, b, c) : a * b + c; }
ALWAYS_INLINE u32v mad_i32(u32v a, u32v b, u32v c, bool clamp) { return clamp ? clamped_mad_i32(a, b, c) : a * b + c; }

VOP2("v_mul_lo_u32", U32, (a * b));
VOP2("v_mul_hi_u32", U32, high_product(a, b, false));
VOP2("v_mul_hi_i32", U32, high_product(a, b, true));
VOP2("v_mul_u32_u24", U32, mad_u32(u24(a), u24(b), splat_u32(0), clamp));
VOP2("v_mul_i32_i24", U32, mad_i32(i24(a), i24(b), splat_u32(0), clamp));
VOP2("v_mul_hi_u32_u24", U32, high_product(u24(a), u24(b), false));
VOP2("v_mul_hi_i32_i24", U32, high_product(i24(a), i24(b), true));
VOP2("v_{,pk_}mul_lo_u16", U16, fit_u16((a * b), clamp));
WIDE2("v_mul_u64", U64, (a * b));
VOP3("v_mad_u32", U32, (a * b) + c);
VOP3("v_mad_u32_u24", U32, mad_u32(u24(a), u24(b), c, clamp));
VOP3("v_mad_i32_i24", U32, mad_i32(i24(a), i24(b), c, clamp));
VOP3("v_{mad,mad_legacy,pk_mad}_u16", U16, fit_u16((a * b) + c, clamp));
VOP3("v_{mad,mad_legacy,pk_mad}_i16", I16, fit_i16((a * b) + c, clamp));
VOP("v_mad_u32_u16", (U32, U16, U16, U32), mad_u32(a, b, c, clamp));
VOP("v_mad_i32_i16", (I32, I16, I16, U32), mad_i32((u32v)a, (u32v)b, c, clamp));
WIDE("v_mad_{,co_}u64_u32", (U64, U32, U32, U64), add_u64(product_u32(a, b), c, &carry, clamp), WRITES_CARRY);
WIDE("v_mad_{,co_}i64_i32", (I64, U32, U32, I64), add_i64(product_i32(a, b), (u64v)c, &carry, clamp), WRITES_CARRY);
WIDE("v_mad_nc_u64_u32", (U64, U32, U32, U64), add_u64(product_u32(a, b), c, &carry, clamp));
WIDE("v_mad_nc_i64_i32", (I64, U32, U32, I64), add_i64(product_i32(a, b), (u64v)c, &carry, clamp));

// Least and greatest

#define INTEGERS(macro, name, expression)                                                                              \
  macro("v_" name "_u32", U32, expression);                                                                            \
  macro("v_" name "_i32", I32, expression);                                                                            \
  macro("v_{,pk_}" name "_u16", U16, expression);                                                                      \
  macro("v_{,pk_}" name "_i16", I16, expression)
INTEGERS(VOP2, "min", min(a, b));
INTEGERS(VOP2, "max", max(a, b));
INTEGERS(VOP3, "med3", max(min(a, b), min(max(a, b), c)));
VOP3("v_min3_u32", U32, min(min(a, b), c));
VOP3("v_max3_u32", U32, max(max(a, b), c));
VOP3("v_min3_i32", I32, min(min(a, b), c));
VOP3("v_max3_i32", I32, max(max(a, b), c));
RARE3("v_{,pk_}min3_u16", U16, min(min(a, b), c));
RARE3("v_{,pk_}max3_u16", U16, max(max(a, b), c));
RARE3("v_min3_i16", I16, min(min(a, b), c));
RARE3("v_max3_i16", I16, max(max(a, b), c));
RARE3("v_pk_min3_i16", I16, relu(min(min(a, b), c), clamp));
RARE3("v_pk_max3_i16", I16, relu(max(max(a, b), c), clamp));
RARE3("v_minmax_u32", U32, max(min(a, b), c));
RARE3("v_maxmin_u32", U32, min(max(a, b), c));
RARE3("v_minmax_i32", I32, max(min(a, b), c));
RARE3("v_maxmin_i32", I32, min(max(a, b), c));
WIDE2("v_min_u64", U64, choose(a < b, a, b));
WIDE2("v_max_u64", U64, choose(a > b, a, b));
WIDE2("v_min_i64", I64, choose(a < b, a, b));
WIDE2("v_max_i64", I64, choose(a > b, a, b));

// The sum always saturates, and `clamp` means max(result, 0).
RARE3("v_add_min_u32", U32, min(add_u32(a, b, true), c));
RARE3("v_add_max_u32", U32, max(add_u32(a, b, true), c));
RARE3("v_add_min_i32", I32, relu(min(add_i32(a, b, true), c), clamp));
RARE3("v_add_max_i32", I32, relu(max(add_i32(a, b, true), c), clamp));
RARE3("v_pk_add_min_u16", U16, min(fit_u16(a + b, true), c));
RARE3("v_pk_add_max_u16", U16, max(fit_u16(a + b, true), c));
RARE3("v_pk_add_min_i16", I16, relu(min(fit_i16(a + b, true), c), clamp));
RARE3("v_pk_add_max_i16", I16, relu(max(fit_i16(a + b, true), c), clamp));

// Packing with saturation

// Each `from`-bit field of x, saturated to half as many bits.
static u32 halved_fields(u32 x, u32 from, bool is_signed, i32 least, i32 most) {
  u32 result = 0;
  for (u32 at = 0; at < 32; at += from) {
    i32 field = is_signed ? (i32)(x << (32 - from - at)) >> (32 - from) : (i32)bit_field(x, at, from);
    result |= ((u32)MIN(MAX(field, least), most) & (u32)low_bits(from / 2)) << at / 2;
  }
  return result;
}
static inline i32v two_bytes(i32v low, i32v high, i32 least) {
  return (between(low, least, least + 255) & 255) | (between(high, least, least + 255) & 255) << 8;
}

RARE("v_cvt_pk_u16_u32", (U16, U32), fit_u16(a, true), PAIRS_UP);
RARE("v_cvt_pk_i16_i32", (I16, I32), fit_i16(a, true), PAIRS_UP);
LANE("v_sat_pk_u8_i16", (U16, U32), halved_fields(a, 16, true, 0, 255));
LANE("v_sat_pk4_i4_i8", (U16, U32), halved_fields(a, 8, true, -8, 7));
LANE("v_sat_pk4_u4_u8", (U16, U32), halved_fields(a, 8, false, 0, 15));
RARE("v_ashr_pk_i8_i32", (U16, I32, I32, I32), two_bytes(a >> (c & 31), b >> (c & 31), -128));
RARE("v_ashr_pk_u8_i32", (U16, I32, I32, I32), two_bytes(a >> (c & 31), b >> (c & 31), 0));
