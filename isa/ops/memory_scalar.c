// The scalar address forms. Values go to and from scalar registers, so these have their own `run`.
#include "isa/ops/memory.h"

// Each part of an address loses its low bits by itself (RDNA4 8.1.1).
static u64 aligned(u64 part, u32 bytes) { return part & ~(u64)(MIN(bytes, 4) - 1); }

static u64 offset_of(const struct wave *wave, const struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  u64 in_register = (u64)scalar32(wave, &access->insn->operand[transfer->scalar_offset]) * transfer->scale;
  return aligned(in_register, access->bytes) + aligned((u64)(i64)transfer->offset, access->bytes);
}

static enum step submit_scalar(struct wave *wave, struct access *access) {
  access_classify(access, 1);
  return wave->access(wave, access);
}

static enum step reach_scalar_pointer(struct wave *wave, struct access *access) {
  u64 base = scalar64(wave, &access->insn->operand[transfer_of(access->insn)->base]);
  access->base = aligned(base, access->bytes) + offset_of(wave, access);
  return submit_scalar(wave, access);
}

// The range is checked for each dword, but for an atomic as a whole (RDNA4 8.4.1).
static enum step reach_scalar_buffer(struct wave *wave, struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  struct buffer_descriptor buffer = descriptor_of(wave, access->insn);
  u32 wanted = access->bytes;
  u64 size = aligned(MAX(buffer.stride, 1) * buffer.records, wanted), offset = offset_of(wave, access);
  u32 inside = offset < size ? (u32)MIN(size - offset, wanted) : 0;
  if (transfer->whole_element && inside < wanted) inside = 0;
  access->base = aligned(buffer.base, wanted) + offset;
  access->bytes = (u8)inside;
  enum step step = inside ? submit_scalar(wave, access) : STEP_NEXT;
  if (step == STEP_NEXT && access->result)
    for (u64 dword = divide_up(inside, 4); dword < divide_up(wanted, 4); dword++) access->result[dword] = 0;
  return step;
}

static enum step run_scalar_transfer(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  const struct payload *payload = &transfer->payload;
  u32 *values = &wave->sgpr[insn->operand[0].reg];
  struct access access;
  start_access(&access, wave, insn);
  access.space = SPACE_GLOBAL;
  access.lanes = 1;
  access.stride = 1;
  access.offset[0] = 0;
  if (payload->kind == ACCESS_LOAD || insn->memory.returns) access.result = values;
  if (payload->kind != ACCESS_LOAD) access.data = values;
  if (payload->has_second) access.second = values + payload->bytes / 4;
  enum step step = transfer->reach(wave, &access);
  if (step == STEP_NEXT && payload->is_signed) *values = extended(splat(*values), payload)[0];
  return issued_if_done(wave, insn, step);
}

// NULL unless all its bytes are among the wave's constants.
ALWAYS_INLINE const u32 *constants_at(const struct wave *wave, const struct insn *insn, u64 base) {
  const struct transfer *transfer = transfer_of(insn);
  u64 at = base + (u64)(i64)transfer->offset - wave->constants.address, size = wave->constants.size;
  return at >= size || transfer->payload.bytes > size - at || base % 4 ? NULL
                                                                       : (const u32 *)(wave->constants.host + at);
}

static enum step run_constant_load(struct wave *wave, const struct insn *insn) {
  const u32 *from = constants_at(wave, insn, scalar64(wave, &insn->operand[1]));
  if (!from) return run_scalar_transfer(wave, insn);
  memcpy(&wave->sgpr[insn->operand[0].reg], from, transfer_of(insn)->payload.bytes);
  return issued_if_done(wave, insn, STEP_NEXT);
}

static enum step run_gang_constant_load(const struct gang *gang, const struct insn *restrict insn) {
  u64 base = scalar64(first_wave(gang), &insn->operand[1]);
  const u32 *from = constants_at(first_wave(gang), insn, base);
  EACH_WAVE(wave, gang)
  if (!from || scalar64(wave, &insn->operand[1]) != base) return STEP_APART;
  size_t dwords = transfer_of(insn)->payload.bytes / 4, first = insn->operand[0].reg;
  for (size_t i = 0; i + 2 <= dwords; i += 2) { // as pairs are read
    u64 pair = from[i] | (u64)from[i + 1] << 32;
    EACH_WAVE(wave, gang) set_sgpr_pair(wave, (u32)(first + i), pair);
  }
  if (dwords % 2) EACH_WAVE(wave, gang) wave->sgpr[first + dwords - 1] = from[dwords - 1];
  gang_issued(gang, insn);
  return STEP_NEXT;
}

// The text is: values, base, and an offset that is a register or a number; with both, the number is a modifier.
void take_scalar_form(struct insn *insn, UNUSED struct syntax *syntax, struct transfer *transfer) {
  mark_operands(insn, transfer->payload.kind == ACCESS_LOAD);
  mark_atomic_result(insn, transfer);
  transfer->base = 1;
  if (insn->operand[2].kind == OPERAND_CONSTANT) transfer->offset += (i32)insn->operand[2].value;
  else transfer->scalar_offset = 2;
  if (strstr(insn->mnemonic, "_scratch_")) transfer->scale = 64;
  transfer->reach = strstr(insn->mnemonic, "_buffer_") ? reach_scalar_buffer : reach_scalar_pointer;
  const struct operand *offset = &insn->operand[transfer->scalar_offset];
  bool may_load_constants = transfer->reach == reach_scalar_pointer && transfer->payload.kind == ACCESS_LOAD &&
                            !((transfer->payload.bytes | (u32)transfer->offset) % 4) && offset->reg == SGPR_ZERO;
  insn->run = may_load_constants ? run_constant_load : run_scalar_transfer;
  if (may_load_constants) insn->run_gang = run_gang_constant_load;
}
