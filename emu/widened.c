#include "emu/widened.h"

#include "checkers/guesses/guesses.h"

static bool keeps_bits(const struct access *access, u32 lane, u32 bits) {
  const struct memory_use *use = &access->insn->memory;
  u32 data = access->data[lane], second = access->second ? access->second[lane] : 0;
  if (use->is_swap) return !((data ^ second) & bits);
  // Between them these have each bit both set and clear, and make a sum carry.
  const u32 olds[] = {0, 0x3fff3fff, 0xc000c000, ~bits};
  for (size_t i = 0; i < COUNT_OF(olds); i++)
    if ((use->atomic(olds[i], data, second) ^ olds[i]) & bits) return false;
  return true;
}

bool is_widened_around(const struct access *access, u32 lane, u64 start, u64 end) {
  u64 address = access->base + access->offset[lane], last_dword = address + access->bytes - 4;
  if (access->bytes < 4 || address + 4 <= start || last_dword >= end) return false;
  if (access->insn->unit == UNIT_SMEM && access->kind == ACCESS_LOAD) return true;
  if (access->bytes > 4 || address % 4) return false;
  if (access->kind != ACCESS_ATOMIC) return access->insn->guesses & GUESS_SEEDS_SWAP;
  u32 inside = (u32)(low_bits(8 * (u32)MIN(end - address, 4)) & ~low_bits(8 * (u32)(MAX(start, address) - address)));
  return keeps_bits(access, lane, ~inside);
}
