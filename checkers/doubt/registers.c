// Keeps the doubtful bits of registers.
#include "checkers/doubt/registers.h"

void doubtful_registers_free(struct doubtful_registers *registers) {
  free(registers->lanes);
  free(registers->origins);
  free(registers->bits);
}

static void set_lanes(struct doubtful_registers *registers, u32 bit, u64 lanes) {
  if (!lanes) {
    set_remove(registers->any, bit);
    return;
  }
  if (!registers->lanes) registers->lanes = allocate_raw(64 * registers->words * sizeof(u64));
  registers->lanes[bit] = lanes;
  set_add(registers->any, bit);
  set_add(registers->has_lanes, bit);
}

void make_certain(struct doubtful_registers *registers, u32 bit, u64 lanes) {
  if (set_has(registers->any, bit))
    set_lanes(registers, bit, bit < FIRST_VECTOR_BIT ? 0 : doubtful_lanes(registers, bit) & ~lanes);
}

bool pass_stretch(struct doubtful_registers *registers, const struct stretch *stretch, u64 exec) {
  if (sets_meet(registers->any, stretch->reads_any_lane, registers->words)) return false;
  for (u32 i = 0; i < registers->words; i++)
    EACH_BIT (bit, registers->any[i] & stretch->reads[i])
      if (doubtful_lanes(registers, 64 * i + (u32)bit) & exec) return false;
  for (u32 i = 0; i < registers->words; i++) {
    if (!(registers->first_lanes & ~exec)) registers->any[i] &= ~stretch->writes[i] | registers->has_lanes[i];
    EACH_BIT (bit, registers->any[i] & stretch->writes[i]) make_certain(registers, 64 * i + (u32)bit, exec);
  }
  return true;
}

void get_doubt(const struct doubtful_registers *registers, u32 bit, u32 *masks, u32 lanes) {
  u64 doubtful = doubtful_lanes(registers, bit);
  bool has_bits = doubtful && set_has(registers->has_bits, bit);
  if (bit < FIRST_VECTOR_BIT) doubtful = doubtful != 0;
  for (u32 lane = 0; lane < lanes; lane++)
    masks[lane] = !(doubtful >> lane & 1) ? 0 : has_bits ? registers->bits[bit * MAX_LANES + lane] : ~0U;
}

struct origin origin_in(const struct doubtful_registers *registers, u32 bit, u64 lanes, const struct event *reader) {
  lanes &= doubtful_lanes(registers, bit);
  if (!lanes) return (struct origin){0};
  if (set_has(registers->has_bits, bit)) return registers->origins[bit];
  return (struct origin){reader->insn, NULL, bit, FROM_REGISTER, 0, (u8)reader->wave, (u8)__builtin_ctzll(lanes),
                         false};
}

void set_doubt(struct doubtful_registers *registers, u32 bit, const u32 *masks, u32 lanes,
               const struct origin *origin) {
  u64 doubtful = 0;
  for (u32 lane = 0; lane < lanes; lane++) doubtful |= (u64)(masks[lane] != 0) << lane;
  set_lanes(registers, bit, doubtful);
  if (!doubtful) return;
  if (!registers->bits) {
    registers->bits = allocate_raw((size_t)64 * registers->words * MAX_LANES * sizeof(u32));
    registers->origins = allocate_raw(64 * registers->words * sizeof *registers->origins);
  }
  memcpy(&registers->bits[bit * MAX_LANES], masks, lanes * sizeof(u32));
  registers->origins[bit] = *origin;
  set_add(registers->has_bits, bit);
}

void add_doubt(struct doubtful_registers *registers, u32 bit, u32 lane, u32 mask, const struct origin *origin) {
  if (!mask) return;
  if (set_has(registers->any, bit) && set_has(registers->has_bits, bit)) {
    u32 *bits = &registers->bits[bit * MAX_LANES + lane];
    *bits = mask | (registers->lanes[bit] >> lane & 1 ? *bits : 0);
    registers->lanes[bit] |= 1ULL << lane;
    take_worse(&registers->origins[bit], origin);
    return;
  }
  u32 masks[MAX_LANES], lanes = bit < FIRST_VECTOR_BIT ? 1 : MAX_LANES;
  get_doubt(registers, bit, masks, lanes);
  masks[lane] |= mask;
  set_doubt(registers, bit, masks, lanes, origin);
}
