// The state of one wave, and the few ways in which every instruction reaches it.
#pragma once

#include "isa/insn.h"

#include <string.h>

enum { MAX_LANES = 64, CHUNK_LANES = 8 };

// Addresses and memory are handled in chunks of eight lanes. Arithmetic has the host's own width: see ops/vector.h.
typedef u32 u32x8 __attribute__((vector_size(32)));
typedef i32 i32x8 __attribute__((vector_size(32)));
typedef f32 f32x8 __attribute__((vector_size(32)));
typedef u32 u32x8_unaligned __attribute__((vector_size(32), aligned(1)));

// Flat addresses whose high word is one of these reach LDS and scratch.
// GFX12.5 tells a private address by its top six bits alone.
enum { SHARED_APERTURE = 0x10000, PRIVATE_APERTURE = 0x20000000 };

// Where scratch memory seems to lie, for a target that reaches it through a buffer descriptor. No allocation is there.
#define SCRATCH_BACKING 0xfff000000000
enum { WAVE_SCRATCH_BYTES = 1 << 24, SCRATCH_BACKING_BITS = 32 };

// The MODE register's float fields. Rounding: 0 nearest even, 1 up, 2 down, 3 to zero. Denormals: bit 0 keeps them
// on input and bit 1 on output. "Wide" covers f64 and f16.
enum {
  MODE_ROUND_F32 = 0,
  MODE_ROUND_WIDE = 2,
  MODE_DENORM_F32 = 4,
  MODE_DENORM_WIDE = 6,
  MODE_DX10_CLAMP = 8, // before GFX12, like the next
  MODE_IEEE = 9,
  MODE_FP16_OVERFLOW = 23,
};

// How many operations a wave has issued on each enum queue, and how many of them its waits, or a full
// counter, have proved complete. Where a barrier can overtake, the last two lanes of `issued` count the operations of
// QUEUE_LOAD and QUEUE_STORE that have left the wave.
struct progress {
  u32x8 issued, done;
};

enum barrier_action {
  BARRIER_SIGNAL_AND_WAIT, // s_barrier
  BARRIER_SIGNAL,
  BARRIER_SIGNAL_IS_FIRST, // sets SCC
  BARRIER_WAIT,
  BARRIER_INIT,
  BARRIER_JOIN,
  BARRIER_LEAVE,     // sets SCC
  BARRIER_GET_STATE, // writes operand 0
};
enum { BARRIER_WORKGROUP = -1, BARRIER_CLUSTER = -3 }; // named barriers are 1 and up

struct barrier_request {
  enum barrier_action action;
  i32 id;
  u32 members; // 0 leaves the count as it is
};

// What s_getreg and the clocks show.
struct wave_identity {
  u32 wave_in_group, group_waves, group_in_cluster, cluster_groups; // cluster_groups is 0 outside a cluster launch
  u32 lds_bytes;
  u64 group_number; // within the dispatch
};

struct access;
struct gang_access;

struct wave {
  u32 sgpr[SGPR_SLOTS];
  struct progress progress;
  u32 *vgpr;     // register r is the `lanes` words from vgpr + r * lanes, aligned to 64 bytes
  u32 lanes;     // 32 or 64
  u32 vgprs;     // how many registers `vgpr` holds; only relative indexing needs to look
  u64 all_lanes; // a bit for each
  u32 mode;
  u64 clock;     // virtual; never decreases
  u64 code_base; // the device address of ELF address 0
                 // Bytes that never change and that no checker watches, so that scalar loads need not ask: the kernel's
                 // arguments.
  struct constant_bytes {
    u64 address, size;
    const u8 *host;
  } constants;
  u64 jump_address;
  struct barrier_request barrier;
  const char *problem; // why STEP_UNSUPPORTED or STEP_ILLEGAL was returned, if not insn->problem
  struct wave_identity identity;
  enum step (*access)(struct wave *wave, struct access *access); // see access.h
  // Gives the host's address for the values, or NULL if each wave must make its own access. May be NULL itself.
  // That address is the lowest of the pattern; but a global store packs its lanes' values there.
  u8 *(*gang_access)(const struct gang_access *access);
  // Told of the lanes whose result comes from a lane that is switched off, where the instruction does not ask for
  // zeros. May be NULL.
  void (*reads_inactive)(const struct wave *wave, const struct insn *insn, u64 lanes);
  bool is_stepped; // a checker wants on_step before each instruction
  // Told of each register that M0 chooses, with its final number. May be NULL.
  void (*indexed)(struct wave *wave, const struct insn *insn, const struct operand *chosen);
};

static inline u32 *vgpr_at(const struct wave *wave, u32 reg) { return wave->vgpr + (size_t)reg * wave->lanes; }
static inline u32 *vgpr_of(const struct wave *wave, const struct operand *operand) {
  return vgpr_at(wave, operand->reg);
}

static inline u64 sgpr_pair(const struct wave *wave, u32 reg) {
  u64 value;
  memcpy(&value, &wave->sgpr[reg], sizeof value);
  return value;
}
static inline void set_sgpr_pair(struct wave *wave, u32 reg, u64 value) {
  memcpy(&wave->sgpr[reg], &value, sizeof value);
}

static inline void wave_indexed(struct wave *wave, const struct insn *insn, struct operand operand, u64 reg) {
  operand.reg = (u16)MIN(reg, UINT16_MAX);
  if (wave->indexed) wave->indexed(wave, insn, &operand);
}

static inline void wave_reads_inactive(const struct wave *wave, const struct insn *insn, u64 lanes) {
  if (UNLIKELY(lanes) && wave->reads_inactive) wave->reads_inactive(wave, insn, lanes);
}

// A scalar register or a constant.
static inline u32 scalar32(const struct wave *wave, const struct operand *operand) {
  return wave->sgpr[operand->reg] | (u32)operand->value;
}
static inline u64 scalar64(const struct wave *wave, const struct operand *operand) {
  return sgpr_pair(wave, operand->reg) | operand->value;
}

// A lane mask takes one register in wave32 and two in wave64. Each width is loaded as it was stored, so that the
// host can forward it.
static inline u64 lane_mask(const struct wave *wave, u32 reg) {
  return wave->lanes == 32 ? wave->sgpr[reg] : sgpr_pair(wave, reg);
}
static inline void set_lane_mask(struct wave *wave, u32 reg, u64 mask) {
  if (wave->lanes == 32) wave->sgpr[reg] = (u32)mask;
  else set_sgpr_pair(wave, reg, mask);
}
static inline u64 exec_mask(const struct wave *wave) { return lane_mask(wave, SGPR_EXEC); }

static inline u32x8 splat(u32 value) { return (u32x8){value, value, value, value, value, value, value, value}; }

// The low eight bits of a lane mask as lanes of all ones or all zeros, and back.
static inline u32x8 chunk_from_bits(u64 bits) {
  const u32x8 bit = {1, 2, 4, 8, 16, 32, 64, 128};
  return (u32x8)((splat((u32)bits) & bit) == bit);
}
static inline u64 bits_from_chunk(u32x8 chunk) {
#ifdef __AVX__
  return (u32)__builtin_ia32_movmskps256((f32x8)chunk);
#else
  u64 bits = 0;
  for (u32 lane = 0; lane < CHUNK_LANES; lane++) bits |= (u64)(chunk[lane] >> 31) << lane;
  return bits;
#endif
}
static inline u32x8 blend(u32x8 mask, u32x8 chosen, u32x8 otherwise) { return (chosen & mask) | (otherwise & ~mask); }

// gcc turns this loop into one instruction, which it does not do for a comparison and a blend.
#define LANEWISE(name, choose)                                                                                         \
  static inline u32x8 name(u32x8 a, u32x8 b) {                                                                         \
    u32x8 result;                                                                                                      \
    for (u32 lane = 0; lane < CHUNK_LANES; lane++) result[lane] = choose(a[lane], b[lane]);                            \
    return result;                                                                                                     \
  }
LANEWISE(chunk_min, MIN)
LANEWISE(chunk_max, MAX)
#undef LANEWISE

// At most `outstanding` operations of each queue are still in flight.
static inline void wave_waited(struct wave *wave, u32x8 outstanding) {
  u32x8 issued = wave->progress.issued;
  wave->progress.done = chunk_max(wave->progress.done, issued - chunk_min(issued, outstanding));
}

// Called once by every instruction that joins a queue, after its accesses, even with no lane active. A full counter
// has stalled it until the oldest operation was complete.
static inline void wave_issued(struct wave *wave, const struct insn *insn) {
  wave->progress.issued -= chunk_from_bits(insn->memory.queues);
  wave_waited(wave, *(const u32x8_unaligned *)insn->memory.capacity);
}
