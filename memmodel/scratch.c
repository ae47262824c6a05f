// Loads, stores and atomics on a wave's private memory.
#include "memmodel/scratch.h"

#include "memmodel/transfer.h"
#include "support/alloc.h"

enum { GROWTH_DWORDS = 16 };

static void grow(struct scratch *scratch, u32 dwords, u32 lanes, const struct garbage *garbage) {
  dwords = (u32)round_up(dwords, GROWTH_DWORDS);
  if (dwords > scratch->capacity) {
    scratch->capacity = MAX(dwords, scratch->capacity * 2);
    scratch->words = reallocate(scratch->words, (size_t)scratch->capacity * lanes * 4);
  }
  for (; scratch->dwords < dwords; scratch->dwords += GROWTH_DWORDS)
    garbage_fill(garbage, scratch->words + (size_t)scratch->dwords * lanes, (size_t)GROWTH_DWORDS * lanes * 4,
                 scratch->dwords / GROWTH_DWORDS);
}

static void copy_register(u32 *to, const u32 *from, u64 active) {
  for (; active; active >>= CHUNK_LANES, to += CHUNK_LANES, from += CHUNK_LANES)
    *(u32x8_unaligned *)to = blend(chunk_from_bits(active), *(const u32x8_unaligned *)from, *(u32x8_unaligned *)to);
}

static void move_lane(struct scratch *scratch, const struct access *access, u32 lanes, u32 lane, u8 *bytes, bool out) {
  for (u32 done = 0, step; done < access->bytes; done += step) {
    u32 offset = access->offset[lane] + done;
    u8 *at = (u8 *)&scratch->words[(size_t)(offset / 4) * lanes + lane] + offset % 4;
    step = offset % 4 || access->bytes - done < 4 ? 1 : 4;
    if (step == 4) memcpy(out ? bytes + done : at, out ? at : bytes + done, 4);
    else if (out) bytes[done] = *at;
    else *at = bytes[done];
  }
}

void scratch_access(struct scratch *scratch, const struct access *access, u32 lanes, const struct garbage *garbage) {
  u32 needed = (u32)divide_up((u64)access->highest + access->bytes, 4);
  if (needed > scratch->dwords) grow(scratch, needed, lanes, garbage);
  bool whole_registers = access->lowest == access->highest && !((access->lowest | access->bytes) % 4);
  if (whole_registers && access->stride >= lanes && access->kind != ACCESS_ATOMIC) {
    for (size_t k = 0; k < access->bytes / 4; k++) {
      u32 *row = scratch->words + (access->lowest / 4 + k) * lanes;
      if (access->kind == ACCESS_LOAD) copy_register(access->result + k * access->stride, row, access->lanes);
      else copy_register(row, access->data + k * access->stride, access->lanes);
    }
    return;
  }
  EACH_BIT (lane, access->lanes) {
    u64 old[8] = {0}, new[8];
    if (access->kind != ACCESS_STORE) move_lane(scratch, access, lanes, (u32)lane, (u8 *)old, true);
    if (access->kind == ACCESS_STORE) lane_to_bytes(access, access->data, (u32)lane, new);
    if (access->kind == ACCESS_ATOMIC) new[0] = atomic_result(access, (u32)lane, old[0]);
    if (access->kind != ACCESS_LOAD) move_lane(scratch, access, lanes, (u32)lane, (u8 *)new, false);
    if (access->kind != ACCESS_STORE && access->result) lane_from_bytes(access, (u32)lane, old);
  }
}
