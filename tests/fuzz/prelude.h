// What a generated function may use, on a GPU and on the host. Each macro is defined for every input, and hides what
// C leaves open: which NaN a result is, and which zero is the lesser.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
typedef u8 u8x4 __attribute__((ext_vector_type(4)));
typedef i16 i16x2 __attribute__((ext_vector_type(2)));
typedef u16 u16x2 __attribute__((ext_vector_type(2)));
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef f32 f32x2 __attribute__((ext_vector_type(2)));

// Each function runs in GROUPS workgroups, whose last wave is partial. An item has a row of inputs and a row of cells.
enum { GROUPS = 4, BLOCK = 72, COLUMNS = 32, CELL_WORDS = 4 };

// clang-format off
#define BITS(T, x) __builtin_bit_cast(T, x)
#define OF(name, ...) __builtin_elementwise_##name(__VA_ARGS__)
#define NO_NAN(T, a) ({ T x = a; x != x ? (T)3 : x; })
#define ONE_ZERO(T, a) ({ T x = a; x == (T)0 ? (T)0 : x; })
#define DIVIDED(T, a, op, b) ({ T x = a, y = b; y == 0 || y == (T)-1 ? x : (T)(x op y); })
#define TRUNCATED(T, F, a, above, below) ({ F x = a; x > (F)above && x < (F)below ? (T)x : (T)1; })
#define COUNTED(name, T, a) ({ T x = a; x ? __builtin_##name(x) : -1; })
#define OVERFLOWS(name, T, a, b) ({ T x; __builtin_##name##_overflow(a, b, &x); })
#define MIX(a) hash = (hash << 7 | hash >> 57) + (u64)(a)
#define CALLED(T) static __attribute__((noinline)) T called_##T(T a, T b, u8 n) { for (n %= 4; n--;) a = a * b - a; return a; }
// clang-format on
#define INPUT(T, column) (*(const GLOBAL T *)&in[column])
#define UNIFORM(T, column) (*(const CONSTANT T *)&uniform[column])
#define CELL(T, space, cells, index) ((space T *)cells)[(index) % (8 * CELL_WORDS / sizeof(T))]
#define FUNCTION(name) static __attribute__((noinline)) u64 name(const GLOBAL u64 *inputs, GLOBAL u64 *global)
#define START                                                                                                          \
  const GLOBAL u64 *in = inputs + (GROUP % GROUPS * BLOCK + TID) * COLUMNS;                                            \
  const CONSTANT u64 *uniform = SAME_IN_EVERY_LANE(inputs) + GROUP % GROUPS * BLOCK * COLUMNS;                         \
  LOCAL u64 *local = lds[TID];                                                                                         \
  u64 hash = 0, private[CELL_WORDS];
#define FILL(cells) cells[0] = in[0], cells[1] = in[1], cells[2] = in[2], cells[3] = in[3]

#ifdef __AMDGCN__
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3)))
#define CONSTANT __attribute__((address_space(4)))
#define TID __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define FIRST_LANE(word) (u64)(u32) __builtin_amdgcn_readfirstlane((u32)(word))
#define SAME_IN_EVERY_LANE(pointer)                                                                                    \
  (const CONSTANT u64 *)(FIRST_LANE((u64)pointer >> 32) << 32 | FIRST_LANE((u64)pointer))
#define FMA_f16(a, b, c) OF(fma, a, b, c)
#define TO_BF16(a) (f32)(__bf16)(a)
// Used, so that stores to it stay whether or not another function of the batch reads it.
static LOCAL __attribute__((loader_uninitialized, used)) u64 lds[BLOCK][CELL_WORDS];

static inline __attribute__((always_inline)) u64 call(u32 function, const GLOBAL u64 *inputs, GLOBAL u64 *cells);

__attribute__((amdgpu_kernel, visibility("protected"))) void fuzz(const GLOBAL u64 *inputs, GLOBAL u64 *out,
                                                                  GLOBAL u64 *cells, u32 first) {
  u32 item = GROUP * BLOCK + TID;
  out[item] = call(first + GROUP / GROUPS, inputs, cells + item * CELL_WORDS);
}
#else
#include <stdio.h>
#define GLOBAL
#define LOCAL
#define CONSTANT
#define SAME_IN_EVERY_LANE(pointer) pointer
#define FMA_f16(a, b, c) (f16) OF(fma, (f64)(a), (f64)(b), (f64)(c))
#define TO_BF16(a) to_bf16(a)
static u32 TID, GROUP;
static u64 lds[BLOCK][CELL_WORDS];

static f32 to_bf16(f32 x) {
  return x != x ? x : BITS(f32, (BITS(u32, x) + 0x7fff + (BITS(u32, x) >> 16 & 1)) & ~0xffffU);
}
static u64 call(u32 function, const u64 *inputs, u64 *cells);

// Reads the inputs and writes the results, as raw words.
int main(void) {
  static u64 inputs[GROUPS * BLOCK * COLUMNS], cells[CELL_WORDS];
  if (!fread(inputs, sizeof inputs, 1, stdin)) return 1;
  for (GROUP = 0; GROUP < FUNCTIONS * GROUPS; GROUP++)
    for (TID = 0; TID < BLOCK; TID++) fwrite(&(u64){call(GROUP / GROUPS, inputs, cells)}, sizeof(u64), 1, stdout);
}
#endif
