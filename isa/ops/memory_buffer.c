// The buffer address form: a descriptor in scalar registers, and from each lane an index, an offset or both.
// What lies outside the buffer's range reads as 0 and is not written, which is defined behaviour and no finding.
#include "isa/classes.h"
#include "isa/ops/memory.h"

static const u64 UNLIMITED = 1ULL << 62;

struct buffer_use {
  struct buffer_descriptor buffer;
  u64 stride, scalar_offset;
  const struct transfer *transfer;
};

static u64 less(u64 size, u64 used) { return size > used ? size - used : 0; }

// How many bytes of a record are in range, counted from a lane's offset 0 ("Range Checking" in each manual).
// The CDNA3 manual leaves the scalar offset out of the check; AMD's rocjitsu, after trials on gfx950, counts it.
ALWAYS_INLINE u64 room_in_record(const struct buffer_use *use, u64 index) {
  enum { STRUCTURED, INDEX_ONLY, UNCHECKED, RAW };
  const struct buffer_descriptor *buffer = &use->buffer;
  if (!buffer->is_bound) return 0;
  u64 raw = less(buffer->records, use->scalar_offset);
  if (use->transfer->generation == GFX12_5) {
    if (buffer->element) return UNLIMITED;
    u64 room = less(raw, index * use->stride);
    return buffer->range_check ? MIN(room, less(use->stride, use->scalar_offset)) : room;
  }
  u32 check = buffer->range_check;
  if (use->transfer->generation == GFX9) {
    if (buffer->adds_lane) return UNLIMITED;
    check = use->transfer->has_index && use->stride ? INDEX_ONLY : RAW;
  } else if (check == RAW && buffer->element && use->stride) {
    check = STRUCTURED;
  }
  if (check == RAW) return raw;
  if ((check == UNCHECKED ? 0 : index) >= buffer->records) return 0;
  return check == STRUCTURED ? use->stride : UNLIMITED;
}

static u64 address_in(const struct buffer_use *use, u64 index, u64 offset) {
  const struct buffer_descriptor *buffer = &use->buffer;
  u64 base = buffer->base, element = buffer->element, indices = buffer->indices;
  if (element && use->transfer->generation >= GFX12) offset += use->scalar_offset;
  else base += use->scalar_offset;
  if (!element) return base + index * use->stride + offset;
  return base + (index / indices * use->stride + offset / element * element) * indices + index % indices * element +
         offset % element;
}

static void clear_lanes(const struct wave *wave, u32 *values, u32 bytes, u64 lanes) {
  static const _Alignas(32) u32 zeros[MAX_LANES];
  for (u32 dword = 0; dword * 4 < bytes; dword++) write_lanes(wave, values + (size_t)dword * wave->lanes, zeros, lanes);
}

static const u32 *lane_offsets(const struct wave *wave, const struct insn *insn) {
  static const _Alignas(32) u32 none[MAX_LANES];
  const struct transfer *transfer = transfer_of(insn);
  if (!transfer->has_offset) return none;
  return registers_of(wave, insn, transfer->address) + (transfer->has_index ? wave->lanes : 0);
}

// Lanes that are whole in memory go first, together; then the others, a dword at a time.
static NOINLINE enum step reach_records(struct wave *wave, struct access *access, const struct buffer_use *use) {
  const struct transfer *transfer = use->transfer;
  const u32 *offsets = lane_offsets(wave, access->insn);
  const u32 *indices = registers_of(wave, access->insn, transfer->has_index ? transfer->address : NO_OPERAND);
  u32 bytes = access->bytes;
  bool divides = bytes > 4 && !transfer->whole_element;
  u64 index[MAX_LANES], offset[MAX_LANES], room[MAX_LANES], active = access->lanes, whole = 0;
  _Alignas(32) u32 high[MAX_LANES] = {0};
  EACH_BIT (lane, active) {
    index[lane] = (u32)((transfer->has_index ? indices[lane] : 0) + (use->buffer.adds_lane ? lane : 0));
    offset[lane] = (u64)offsets[lane] + (u32)transfer->offset;
    if (transfer->generation != GFX12_5) offset[lane] = (u32)offset[lane];
    room[lane] = less(room_in_record(use, index[lane]), offset[lane]);
    if (room[lane] < bytes || (divides && use->buffer.element == 4)) {
      if (divides && room[lane] >= 4) access->part = FIRST_PART;
      continue;
    }
    whole |= 1ULL << lane;
    place_lane(access, high, lane, address_in(use, index[lane], offset[lane]));
  }
  access->lanes = whole;
  enum step step = submit_global(wave, access, high);
  access->bytes = divides ? 4 : (u8)bytes;
  for (u32 done = 0; done < bytes && step == STEP_NEXT; done += access->bytes) {
    u64 inside = 0;
    EACH_BIT (lane, active & ~whole) {
      if (room[lane] < done + access->bytes) continue;
      inside |= 1ULL << lane;
      place_lane(access, high, lane, address_in(use, index[lane], offset[lane] + done));
    }
    access->lanes = inside;
    step = submit_global(wave, access, high);
    if (step == STEP_NEXT && access->result)
      clear_lanes(wave, access->result, access->bytes, active & ~whole & ~inside);
    skip_values(access, 1);
  }
  return step;
}

// The descriptor deals each lane every so-manyth dword, so a scalar offset counts the bytes of a whole wave. Without
// its own offset a wave would reach the memory of the first.
static enum step reach_own_scratch(struct wave *wave, struct access *access, const struct buffer_use *use) {
  const struct transfer *transfer = use->transfer;
  i32 start = (i32)(use->buffer.base + use->scalar_offset - (u64)wave->identity.wave_in_group * WAVE_SCRATCH_BYTES);
  if (UNLIKELY(start % (i32)(4 * wave->lanes) || transfer->has_index || !use->buffer.adds_lane ||
               use->buffer.indices != wave->lanes)) {
    wave->problem = "a lane reaches into the scratch memory of another";
    return STEP_UNSUPPORTED;
  }
  const u32 *offsets = lane_offsets(wave, access->insn);
  u32 base = (u32)(start / (i32)wave->lanes + transfer->offset);
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = LANES_AT(offsets, lane) + base;
  access->space = SPACE_SCRATCH;
  access->base = 0;
  return access_submit(wave, access);
}

ALWAYS_INLINE struct buffer_use use_of(const struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  struct buffer_use use = {.buffer = descriptor_of(wave, insn),
                           .scalar_offset = scalar32(wave, &insn->operand[transfer->scalar_offset]),
                           .transfer = transfer};
  use.stride = (u64)use.buffer.stride * use.buffer.stride_scale;
  // A private buffer of GFX9 keeps the top of its stride in place of a format.
  if (transfer->generation == GFX9 && use.buffer.adds_lane && !transfer->is_formatted)
    use.stride |= (u64)(use.buffer.format >> 3) << 14;
  return use;
}

static bool is_scratch(const struct buffer_use *use) {
  return use->buffer.base >> SCRATCH_BACKING_BITS == SCRATCH_BACKING >> SCRATCH_BACKING_BITS;
}
static bool has_records(const struct buffer_use *use) {
  return use->transfer->has_index || use->buffer.adds_lane || use->buffer.element;
}
// The part of the instruction's offset that is added to a lane's in 32 bits.
static u32 wrapping_offset(const struct transfer *transfer) {
  return transfer->generation == GFX12_5 ? 0 : (u32)transfer->offset;
}

bool place_in_buffer(const struct wave *wave, const struct insn *insn, u64 *base, u32 *added, u64 *limit) {
  struct buffer_use use = use_of(wave, insn);
  *added = wrapping_offset(use.transfer);
  u32 carried = (u32)use.transfer->offset - *added;
  *base = use.buffer.base + use.scalar_offset + carried;
  *limit = MIN(less(room_in_record(&use, 0), carried), UINT32_MAX);
  return !is_scratch(&use) && !has_records(&use);
}

// Compilers use a buffer as a base and a size, and switch a lane off by giving it an offset far out of range.
static enum step reach_buffer(struct wave *wave, struct access *access) {
  const struct insn *insn = access->insn;
  struct buffer_use use = use_of(wave, insn);
  if (is_scratch(&use)) return reach_own_scratch(wave, access, &use);
  if (UNLIKELY(has_records(&use))) return reach_records(wave, access, &use);

  u32 wrapping = wrapping_offset(use.transfer), carried = (u32)use.transfer->offset - wrapping;
  u64 room = less(room_in_record(&use, 0), carried), active = access->lanes, whole = 0, begun = 0;
  u32 whole_below = (u32)MIN(less(room + 1, access->bytes), UINT32_MAX), end = (u32)MIN(room, UINT32_MAX);
  const u32 *offsets = lane_offsets(wave, insn);
  EACH_LANE_CHUNK(lane, wave) {
    u32x8 offset = LANES_AT(access->offset, lane) = LANES_AT(offsets, lane) + wrapping;
    whole |= bits_from_chunk((u32x8)(offset < whole_below)) << lane;
    begun |= bits_from_chunk((u32x8)(offset < end)) << lane;
  }
  if (UNLIKELY(active & ~whole & (room >> 32 ? ~0ULL : begun))) return reach_records(wave, access, &use);
  access->space = SPACE_GLOBAL;
  access->base = use.buffer.base + use.scalar_offset + carried;
  access->lanes = active & whole;
  enum step step = access_submit(wave, access);
  if (step == STEP_NEXT && access->result && active & ~whole)
    clear_lanes(wave, access->result, access->bytes, active & ~whole);
  return step;
}

// The text is: [values,] address, descriptor, scalar offset. A load into LDS has no values.
void take_buffer_form(struct insn *insn, struct syntax *syntax, struct transfer *transfer) {
  const struct payload *payload = &transfer->payload;
  u8 next = 0;
  if (payload->kind != ACCESS_LOAD) transfer->data = take_operand(insn, &next, FIELD_DST, false);
  else if (!payload->to_lds) transfer->result = take_operand(insn, &next, FIELD_DST, true);
  transfer->address = take_operand(insn, &next, FIELD_SRC0, false);
  transfer->base = take_operand(insn, &next, FIELD_NONE, false);
  transfer->scalar_offset = take_operand(insn, &next, FIELD_NONE, false);
  transfer->has_index = take_flag(syntax, "idxen");
  transfer->has_offset = take_flag(syntax, "offen");
  transfer->second = transfer->data;
  transfer->second_register = payload->bytes / 4;
  transfer->reach = reach_buffer;
  // Compilers keep the descriptor of the stack there (AMDGPUUsage, "Private Segment Buffer").
  if (syntax->config->has_stack_buffer && !insn->operand[transfer->base].reg && !transfer->has_index &&
      !payload->to_lds)
    insn->classes |= CLASS_SCRATCH;
  else if (transfer->has_offset && !transfer->has_index) transfer->gang_form = GANG_BUFFER;
  mark_atomic_result(insn, transfer);
}
