// The plain loads and stores of a gang, whose addresses are compared with a pattern where they lie in the registers.
#include "isa/ops/memory.h"
#include "isa/ops/memory_moves.h"

// What an address form makes of a lane's word: base + (u32)(word + added), if that offset is below `limit`.
struct placing {
  u64 base, limit;
  u32 added;
};

ALWAYS_INLINE size_t word_of(const struct insn *insn, u8 operand, u32 lanes) {
  return (size_t)insn->operand[operand].reg * lanes;
}

// Whether the waves agree in the scalar registers that the form reads.
ALWAYS_INLINE bool have_one_base(const struct gang *gang, const struct insn *insn, enum gang_form form) {
  const struct transfer *transfer = transfer_of(insn);
  const u32 *first = first_wave(gang)->sgpr;
  size_t base = insn->operand[transfer->base].reg, offset = insn->operand[transfer->scalar_offset].reg;
  for (struct wave *const *other = gang->waves + 1; *other; other++) {
    const u32 *sgpr = (*other)->sgpr;
    if (memcmp(sgpr + base, first + base, form == GANG_BUFFER ? 16 : 8) != 0) return false;
    if (form == GANG_BUFFER && sgpr[offset] != first[offset]) return false;
  }
  return true;
}

ALWAYS_INLINE bool find_placing(const struct gang *gang, const struct insn *insn, enum gang_form form,
                                struct placing *placing) {
  enum { POSITIVE_BITS = 31 }; // GFX12.5 takes a lane's offset as signed
  const struct transfer *transfer = transfer_of(insn);
  const struct wave *wave = first_wave(gang);
  *placing = (struct placing){(u64)(i64)transfer->offset, UINT32_MAX, 0};
  if (form == GANG_LDS) *placing = (struct placing){0, UINT32_MAX, (u32)transfer->offset};
  if (form == GANG_LDS || form == GANG_POINTERS) return true;
  if (!have_one_base(gang, insn, form)) return false;
  if (form == GANG_BUFFER) return place_in_buffer(wave, insn, &placing->base, &placing->added, &placing->limit);
  placing->base += scalar64(wave, &insn->operand[transfer->base]);
  if (transfer->generation == GFX12_5) placing->limit = 1ULL << POSITIVE_BITS;
  return true;
}

// `lowest` is what the lowest word would be. Pointers must also share their high word.
ALWAYS_INLINE bool matches(const struct address_pattern *pattern, const struct gang *gang, size_t word, u32 lowest,
                           u32 high, bool are_pointers, bool is_whole, u32 lanes) {
  u32v misplaced = {0};
  u64 other_lanes = 0;
  const struct pattern_part *part = pattern->parts;
  EACH_WAVE(wave, gang) {
    const u32 *words = wave->vgpr + word;
    other_lanes |= (lanes == 32 ? wave->sgpr[SGPR_EXEC] : sgpr_pair(wave, SGPR_EXEC)) ^ part->lanes;
    UNROLLED for (size_t lane = 0; lane < lanes; lane += VECTOR_LANES) {
      u32v wrong = misplaced_lanes(part, words, lane, lowest);
      if (are_pointers) wrong |= *(const u32v *)&words[lanes + lane] ^ high;
      misplaced |= is_whole ? wrong : wrong & lanes_from_bits(part->lanes >> lane);
    }
    part++;
  }
  return !other_lanes && !any_lane(misplaced != 0);
}

static NOINLINE enum step learn_from_gang(const struct gang *gang, const struct insn *insn, struct pattern_set *set,
                                          u32 added) {
  struct transfer *transfer = (struct transfer *)transfer_of(insn);
  if (!still_learns(&transfer->patterns)) return STEP_APART;
  struct missed_addresses missed = {gang->count, first_wave(gang)->lanes, transfer->payload.bytes, .added = added};
  for (u32 i = 0; i < gang->count; i++) {
    missed.words[i] = registers_of(gang->waves[i], insn, transfer->address);
    if (!(missed.active[i] = exec_mask(gang->waves[i]))) return STEP_APART;
  }
  learn_pattern(&transfer->patterns, set, insn, &missed);
  return STEP_APART;
}

// Values on their way between memory and registers.
struct gang_staging {
  u32v words[MAX_GROUP_WAVES * MAX_PAYLOAD_DWORDS * MAX_LANES / VECTOR_LANES];
  u32 *of_wave[MAX_GROUP_WAVES];
};

static size_t lay_out_staging(struct gang_staging *staging, const struct address_pattern *pattern) {
  size_t words = divide_up(pattern->bytes, 4) * pattern->lanes;
  for (size_t i = 0; i < pattern->waves; i++) staging->of_wave[i] = (u32 *)staging->words + i * words;
  return pattern->waves * words * sizeof(u32);
}

// A byte or a short that is extended by its sign, or goes to a half of its register.
static void place_narrow(const struct gang_access *access, const u32v *loaded) {
  const struct address_pattern *pattern = access->pattern;
  const struct transfer *transfer = transfer_of(access->insn);
  const struct payload *payload = &transfer->payload;
  u32 unused = payload->is_signed ? 32 - 8U * payload->bytes : 0, shift = payload->half == HALF_HIGH ? 16 : 0;
  u32 filled = payload->half ? 0xffffU << shift : ~0U, kept = transfer->clears_other_half ? 0 : ~filled;
  size_t word = word_of(access->insn, transfer->result, pattern->lanes), vectors = pattern->lanes / VECTOR_LANES;
  for (size_t i = 0, waves = pattern->waves; i < waves; i++) {
    u32v *result = (u32v *)(access->gang->vgprs[i] + word);
    u64 active = pattern->parts[i].lanes;
    for (size_t at = 0; at < vectors; at++, active >>= VECTOR_LANES) {
      u32v placed = (u32v)((i32v)(*loaded++ << unused) >> unused) << shift & filled;
      result[at] = choose_by_bits(active, placed | (result[at] & kept), result[at]);
    }
  }
}

static NOINLINE void load_and_place(const struct gang_access *access, const u8 *lowest) {
  place_fn *place = transfer_of(access->insn)->payload.place;
  struct gang_staging staging;
  size_t bytes = lay_out_staging(&staging, access->pattern);
  if (access->pattern->shape == VECTORS_IN_PART) memset(staging.words, 0, bytes);
  load_pattern(access->pattern, staging.of_wave, 0, lowest);
  if (!place) place_narrow(access, staging.words);
  for (size_t i = 0; place && i < access->gang->count; i++)
    place(access->gang->waves[i], access->insn, staging.of_wave[i]);
}

static void store_from(const struct gang_access *access, u32 *const *registers, size_t word, u8 *host) {
  if (access->space == SPACE_GLOBAL) pack_pattern(access->pattern, registers, word, host);
  else store_pattern(access->pattern, registers, word, access->second, access->distance, host);
}

static NOINLINE void store_high_halves(const struct gang_access *access, u8 *host) {
  struct gang_staging staging;
  lay_out_staging(&staging, access->pattern);
  u32v *half = staging.words;
  EACH_WAVE(wave, access->gang)
  for (size_t lane = 0; lane < wave->lanes; lane += VECTOR_LANES)
    *half++ = *(const u32v *)&wave->vgpr[access->data + lane] >> 16;
  store_from(access, staging.of_wave, 0, host);
}

static NOINLINE enum step carry_out(struct gang_access *access) {
  const struct gang *gang = access->gang;
  const struct insn *insn = access->insn;
  const struct address_pattern *pattern = access->pattern;
  const struct transfer *transfer = transfer_of(insn);
  const struct payload *payload = &transfer->payload;
  u32 lanes = pattern->lanes;
  if (payload->kind == ACCESS_STORE) {
    access->data = (u32)word_of(insn, transfer->data, lanes);
    access->second = (u32)word_of(insn, transfer->second, lanes);
  } else if (UNLIKELY(payload->place) && pattern->shape == VECTORS_IN_PART) {
    return STEP_APART;
  }
  u8 *host = first_wave(gang)->gang_access(access);
  if (!host) return STEP_APART;
  if (payload->kind == ACCESS_STORE) {
    if (payload->half == HALF_HIGH) store_high_halves(access, host);
    else store_from(access, gang->vgprs, access->data, host);
  } else if (payload->is_signed || payload->half || payload->place) {
    load_and_place(access, host);
  } else {
    size_t result = word_of(insn, transfer->result, lanes);
    load_pattern(pattern, gang->vgprs, result, host);
    if (access->distance)
      load_pattern(pattern, gang->vgprs, result + (size_t)pattern->bytes / 4 * lanes, host + access->distance);
  }
  gang_issued(gang, insn);
  return STEP_NEXT;
}

ALWAYS_INLINE enum step run_form(const struct gang *gang, const struct insn *insn, enum gang_form form, u32 lanes) {
  struct transfer *transfer = (struct transfer *)transfer_of(insn);
  const struct wave *last = gang->waves[gang->count - 1];
  struct placing placing;
  if (!last->gang_access || !may_have_pattern(&transfer->patterns) || !find_placing(gang, insn, form, &placing))
    return STEP_APART;
  struct pattern_set *set = pattern_set_of(&transfer->patterns, last->identity.wave_in_group, exec_mask(last));
  size_t word = word_of(insn, transfer->address, lanes);
  bool are_pointers = form == GANG_POINTERS;
  EACH_WAY(pattern, set) {
    if (pattern->waves != gang->count || pattern->bytes != transfer->payload.bytes) continue;
    const u32 *first = gang->vgprs[0] + word + pattern->first_lane;
    u32 lowest = *first - pattern->first_offset, high = are_pointers ? first[lanes] : 0;
    if (!(pattern->shape == VECTORS_IN_PART ? matches(pattern, gang, word, lowest, high, are_pointers, false, lanes)
                                            : matches(pattern, gang, word, lowest, high, are_pointers, true, lanes)))
      continue;
    note_hit(&transfer->patterns);
    lowest += placing.added;
    if (lowest + pattern_extent(pattern) > placing.limit) return STEP_APART;
    return carry_out(&(struct gang_access){insn, gang, pattern, placing.base + ((u64)high << 32 | lowest),
                                           form == GANG_LDS ? (i32)transfer->second_offset : 0,
                                           form == GANG_LDS ? SPACE_LDS : SPACE_GLOBAL, transfer->payload.kind,
                                           .queue = transfer->queue});
  }
  return learn_from_gang(gang, insn, set, placing.added);
}

#define FORM(name, form)                                                                                               \
  static enum step name(const struct gang *gang, const struct insn *insn) {                                            \
    return first_wave(gang)->lanes == 32 ? run_form(gang, insn, form, 32) : run_form(gang, insn, form, 64);            \
  }
FORM(run_gang_pointers, GANG_POINTERS)
FORM(run_gang_offsets, GANG_OFFSETS)
FORM(run_gang_buffer, GANG_BUFFER)
FORM(run_gang_lds, GANG_LDS)

const struct lane_moves BY_WIDTH(lane_moves_of_8, lane_moves_of_16) = {load_wave,
                                                                       store_wave,
                                                                       pack_wave,
                                                                       find_shape,
                                                                       {[GANG_POINTERS] = run_gang_pointers,
                                                                        [GANG_OFFSETS] = run_gang_offsets,
                                                                        [GANG_BUFFER] = run_gang_buffer,
                                                                        [GANG_LDS] = run_gang_lds}};
