// Fixed-width names and the few macros that every layer uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

enum { HOST_LINE = 64 }; // bytes in a line of the host's cache

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

// Visits the index of each set bit, lowest first.
#define EACH_BIT(index, mask)                                                                                          \
  for (u64 index##_left = (mask), index; index##_left && (index = (u64)__builtin_ctzll(index##_left), true);           \
       index##_left &= index##_left - 1)

static inline u64 low_bits(unsigned count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }
static inline u64 bit_field(u64 word, unsigned first, unsigned count) { return word >> first & low_bits(count); }
static inline u64 divide_up(u64 value, u64 unit) { return (value + unit - 1) / unit; }
static inline u64 round_up(u64 value, u64 unit) { return divide_up(value, unit) * unit; }
static inline bool starts_with(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }
static inline bool same_text(const char *a, const char *b) { return !strcmp(a, b); }
