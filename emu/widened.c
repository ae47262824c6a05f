#include "emu/widened.h"

#include "checkers/guesses/guesses.h"

// The bits of the dword at `address` that lie outside [start, end).
static u32 bits_outside(u64 address, u64 start, u64 end) {
  return (u32)(~low_bits(8 * (u32)MIN(end - address, 4)) | low_bits(8 * (u32)(MAX(start, address) - address)));
}

static u32 bits_changed(const struct access *access, u32 lane, u32 old) {
  return (u32)access->insn->memory.atomic(old, access->data[lane], access->second ? access->second[lane] : 0) ^ old;
}

static bool keeps_bits(const struct access *access, u32 lane, u32 bits) {
  if (access->insn->memory.is_swap) return !(bits_changed(access, lane, access->second[lane]) & bits);
  // Between them these have each bit both set and clear, and make a sum carry.
  const u32 olds[] = {0, 0x3fff3fff, 0xc000c000, ~bits};
  for (size_t i = 0; i < COUNT_OF(olds); i++)
    if (bits_changed(access, lane, olds[i]) & bits) return false;
  return true;
}

bool is_widened_around(const struct access *access, u32 lane, u64 start, u64 end) {
  u64 address = access->base + access->offset[lane], last_dword = address + access->bytes - 4;
  if (access->bytes < 4 || address + 4 <= start || last_dword >= end) return false;
  if (access->insn->unit == UNIT_SMEM && access->kind == ACCESS_LOAD) return true;
  if (access->bytes > 4 || address % 4) return false;
  if (access->kind != ACCESS_ATOMIC) return access->insn->guesses & GUESS_SEEDS_SWAP;
  return keeps_bits(access, lane, bits_outside(address, start, end));
}

bool is_widened_past(const struct access *access, u32 lane, const struct allocation *allocation) {
  u64 address = access->base + access->offset[lane], end = allocation->address + allocation->bytes;
  if (!is_widened_around(access, lane, allocation->address, end)) return false;
  if (access->kind != ACCESS_ATOMIC || !allocation->host_visible) return true;
  // Adding a packed zero still changes -0 and a signalling NaN.
  u32 held;
  memcpy(&held, allocation_at(allocation, address), sizeof held);
  return !(bits_changed(access, lane, held) & bits_outside(address, address, end));
}
