// Hashes. Every random choice in the emulator is one of these over the seed, so none depends on timing.
#pragma once

#include "support/base.h"

// The finaliser of SplitMix64.
static inline u64 hash_mix(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

static inline u64 hash_pair(u64 a, u64 b) { return hash_mix(hash_mix(a + 0x9e3779b97f4a7c15) + b); }

#define FNV1A_START 0xcbf29ce484222325

static inline u64 fnv1a_more(u64 hash, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const u8 *)bytes)[i]) * 0x100000001b3;
  return hash;
}

// With its NUL, so that texts in a row do not run together.
static inline u64 hash_text(u64 hash, const char *text) { return fnv1a_more(hash, text, strlen(text) + 1); }
static inline u64 fnv1a(const void *bytes, size_t size) { return fnv1a_more(FNV1A_START, bytes, size); }
