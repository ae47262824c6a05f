// A gang: waves of one workgroup that stand at the same instruction, and run it together. What an instruction costs
// besides its lanes is then paid once for all of them. A wave that runs by itself is a gang of one.
//
// Whatever is done for a gang has exactly the effect of doing it for each wave in turn, so it may always be left to
// the waves.
#pragma once

#include "isa/wave.h"

enum { MAX_GROUP_WAVES = 32 };

struct gang {
  u32 count;
  u32 numbers;                             // a bit for each wave's number in the workgroup
  struct wave *waves[MAX_GROUP_WAVES + 1]; // by number, then NULL
  u32 *vgprs[MAX_GROUP_WAVES];             // of each
};

#define EACH_WAVE(each, gang)                                                                                          \
  for (struct wave *const *each##_at = (gang)->waves, *each = first_wave(gang); each; each = *++each##_at)

// Tells the compiler that no gang is empty.
ALWAYS_INLINE struct wave *first_wave(const struct gang *gang) {
  if (!gang->waves[0]) __builtin_unreachable();
  return gang->waves[0];
}

// The body of a gang's handler, from a wave's that asks the same of the scheduler each time.
ALWAYS_INLINE enum step run_for_each(const struct gang *gang, const struct insn *restrict insn, insn_fn *run) {
  enum step step = STEP_NEXT;
  EACH_WAVE(wave, gang) step = run(wave, insn);
  return step;
}
#define FOR_GANGS(name, run)                                                                                           \
  static __attribute__((flatten)) enum step name(const struct gang *gang, const struct insn *restrict insn) {          \
    return run_for_each(gang, insn, run);                                                                              \
  }

// As wave_issued.
ALWAYS_INLINE void gang_issued(const struct gang *gang, const struct insn *insn) {
  u32x8 joined = chunk_from_bits(insn->memory.queues), capacity = *(const u32x8_unaligned *)insn->memory.capacity;
  EACH_WAVE(wave, gang) {
    wave->progress.issued -= joined;
    wave_waited(wave, capacity);
  }
}

// The same load or store of every wave, all with a known pattern. The instruction moves the values itself.
struct gang_access {
  const struct insn *insn;
  const struct gang *gang;
  const struct address_pattern *pattern;
  u64 address;  // of the pattern's lowest offset
  i32 distance; // in LDS, if not 0: each wave makes a second access this far from its first
  u8 space, kind, queue;
  u32 data, second; // of a store: the words of each wave's registers at which the values of its accesses start
};
