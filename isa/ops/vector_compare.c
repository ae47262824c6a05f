// Vector comparisons. Inactive lanes give 0, and v_cmpx_* writes EXEC.
#include "isa/ops/valu.h"

#define COMPARE(macro, name, T, expression) macro("v_cmp{,x}_" name, (MASK, T, T), expression)

#define COMPARE_INTEGERS(name, expression)                                                                             \
  COMPARE(VOP, name "_u16", U16, expression);                                                                          \
  COMPARE(VOP, name "_i16", I16, expression);                                                                          \
  COMPARE(VOP, name "_u32", U32, expression);                                                                          \
  COMPARE(VOP, name "_i32", I32, expression);                                                                          \
  COMPARE(WIDE, name "_u64", U64, expression);                                                                         \
  COMPARE(WIDE, name "_i64", I64, expression)
COMPARE_INTEGERS("lt", a < b);
COMPARE_INTEGERS("le", a <= b);
COMPARE_INTEGERS("gt", a > b);
COMPARE_INTEGERS("ge", a >= b);
COMPARE_INTEGERS("eq", a == b);
COMPARE_INTEGERS("ne", a != b);

#define COMPARE_FLOATS(name, expression)                                                                               \
  COMPARE(RARE, name "_f16", F16, expression);                                                                         \
  COMPARE(VOP, name "_f32", F32, expression);                                                                          \
  COMPARE(WIDE, name "_f64", F64, expression)
COMPARE_FLOATS("lt", a < b);
COMPARE_FLOATS("le", a <= b);
COMPARE_FLOATS("gt", a > b);
COMPARE_FLOATS("ge", a >= b);
COMPARE_FLOATS("eq", a == b);
COMPARE_FLOATS("lg", (a < b) | (a > b));
COMPARE_FLOATS("o", (a == a) & (b == b));
COMPARE_FLOATS("nlt", ~(a < b));
COMPARE_FLOATS("nle", ~(a <= b));
COMPARE_FLOATS("ngt", ~(a > b));
COMPARE_FLOATS("nge", ~(a >= b));
COMPARE_FLOATS("neq", a != b);
COMPARE_FLOATS("nlg", ~((a < b) | (a > b)));
COMPARE_FLOATS("u", (a != a) | (b != b));

COMPARE(RARE, "f_{f,i,u}16", U16, splat_u32(0));
COMPARE(RARE, "f_{f,i,u}{32,64}", U32, splat_u32(0));
COMPARE(RARE, "{t,tru}_{f,i,u}16", U16, splat_u32(~0U));
COMPARE(RARE, "{t,tru}_{f,i,u}{32,64}", U32, splat_u32(~0U));

// The ten classes, from bit 0: signalling and quiet NaN; -infinity, -normal, -denormal, -0; and those four mirrored.
// `bits` has its sign in bit 31. Denormals are seen whatever MODE says, so these rows take their floats as integers.
ALWAYS_INLINE i32v in_classes(u32v bits, u32 exponent_bits, u32v classes) {
  i32 least_normal = 1 << (31 - exponent_bits), infinity = INT32_MAX - least_normal + 1;
  i32v size = (i32v)(bits & ~SIGN32), steps = -((size > 0) + (size >= least_normal) + (size >= infinity));
  i32v nan_class = -(size >= infinity + least_normal / 2);
  i32v class = choose(size > infinity, nan_class, choose((i32v)bits < 0, 5 - steps, 6 + steps));
  return (classes >> (u32v)class & 1) != 0;
}
// The low word of an f64 matters only by being zero or not.
static inline u32v high_word_with_sticky_bit(u64v bits) { return (u32v)(bits >> 32 | ((u64v)(bits << 32 != 0) & 1)); }

RARE("v_cmp{,x}_class_f16", (MASK, U16, U16), in_classes(a << 16, 5, b));
VOP("v_cmp{,x}_class_f32", (MASK, U32, U32), in_classes(a, 8, b));
WIDE("v_cmp{,x}_class_f64", (MASK, F64, U32), in_classes(high_word_with_sticky_bit((u64v)a), 11, (u32v)b),
     SEES_DENORMALS);
