// The doubtful bits in one wave's registers. Most are whole lanes that have not been written yet, which need no masks.
#pragma once

#include "checkers/doubt/origin.h"
#include "checkers/doubt/register_use.h"

struct doubtful_registers {
  u32 words;
  u64 first_lanes;               // that the wave began with
  u64 any[MOST_SET_WORDS];       // the registers with a doubtful bit
  u64 has_lanes[MOST_SET_WORDS]; // those for which `lanes` holds; in the others it is `first_lanes`
  u64 has_bits[MOST_SET_WORDS]; // those for which `bits` and `origins` hold; in the others the lanes were never written
  u64 *lanes;                   // by register, like the next two
  struct origin *origins;
  u32 *bits; // MAX_LANES words for each
};

// Returns whether any is doubtful. `unwritten` may be NULL.
static inline bool doubtful_registers_begin(struct doubtful_registers *registers, const u64 *unwritten, u64 lanes) {
  u64 any = 0;
  registers->first_lanes = lanes;
  for (u32 i = 0, words = registers->words; i < words; i++) {
    any |= registers->any[i] = unwritten ? unwritten[i] : 0;
    registers->has_lanes[i] = registers->has_bits[i] = 0;
  }
  return any;
}
void doubtful_registers_free(struct doubtful_registers *registers);

static inline bool sets_meet(const u64 *a, const u64 *b, u32 words) {
  u64 both = 0;
  for (u32 i = 0; i < words; i++) both |= a[i] & b[i];
  return both;
}

static inline u64 doubtful_lanes(const struct doubtful_registers *registers, u32 bit) {
  return !set_has(registers->any, bit)        ? 0
         : set_has(registers->has_lanes, bit) ? registers->lanes[bit]
                                              : registers->first_lanes;
}

// If the stretch reads nothing doubtful, takes what it writes as certain from now on, and returns true.
bool pass_stretch(struct doubtful_registers *registers, const struct stretch *stretch, u64 exec);
void make_certain(struct doubtful_registers *registers, u32 bit, u64 lanes);

// A scalar register has one lane.
void get_doubt(const struct doubtful_registers *registers, u32 bit, u32 *masks, u32 lanes);
struct origin origin_in(const struct doubtful_registers *registers, u32 bit, u64 lanes, const struct event *reader);
void set_doubt(struct doubtful_registers *registers, u32 bit, const u32 *masks, u32 lanes, const struct origin *origin);
void add_doubt(struct doubtful_registers *registers, u32 bit, u32 lane, u32 mask, const struct origin *origin);
