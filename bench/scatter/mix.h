#pragma once

#include "gpu.h"

static inline unsigned mix(unsigned x) {
  x *= 2654435761u;
  x ^= x >> 15;
  x *= 0x85ebca6b;
  return x ^ x >> 13;
}
