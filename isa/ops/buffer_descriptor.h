// The four scalar registers that describe a buffer, whose layout changes with the generation.
#pragma once

#include "isa/target.h"

struct buffer_descriptor {
  u64 base, records;
  u32 stride;
  bool is_bound;       // otherwise loads give 0 and stores are dropped
  bool adds_lane;      // to the index
  u8 element, indices; // of a swizzled buffer: the bytes and the records that lie together; 0 for a linear one
  u8 range_check;      // OOB_SELECT, from GFX10 on
  u8 format;           // as encoded
  u16 selects;         // three bits for each component of a formatted value
  u8 stride_scale;     // scalar loads ignore it
};

static inline struct buffer_descriptor buffer_descriptor_at(const u32 *words, enum generation generation) {
  u64 low = words[0] | (u64)words[1] << 32, high = words[2] | (u64)words[3] << 32;
  static const u8 stride_scales[] = {1, 4, 8, 32};
  u32 last = words[3];
  bool is_buffer = !(last >> 30);
  if (generation == GFX12_5)
    return (struct buffer_descriptor){.base = bit_field(low, 0, 57),
                                      .records = low >> 57 | bit_field(high, 0, 38) << 7,
                                      .stride = (u32)bit_field(last, 12, 14),
                                      .stride_scale = stride_scales[bit_field(last, 26, 2)],
                                      .is_bound = is_buffer,
                                      .element = bit_field(last, 28, 1) ? 16 : 0,
                                      .indices = 32,
                                      .range_check = (u8)bit_field(last, 29, 1)};
  static const u8 elements[] = {0, 4, 0, 16};
  struct buffer_descriptor buffer = {.base = bit_field(low, 0, 48),
                                     .records = words[2],
                                     .stride = (u32)bit_field(low, 48, 14),
                                     .stride_scale = generation == GFX12 ? stride_scales[bit_field(last, 18, 2)] : 1,
                                     .adds_lane = bit_field(last, 23, 1),
                                     .element = generation < GFX11 ? elements[low >> 63] : elements[low >> 62],
                                     .indices = (u8)(8 << bit_field(last, 21, 2)),
                                     .range_check = (u8)bit_field(last, 28, 2),
                                     .selects = (u16)bit_field(last, 0, 12)};
  // GFX9 has the numeric format in three bits, and above them the layout in four.
  buffer.format = (u8)bit_field(last, 12, generation < GFX11 ? 7 : 6);
  buffer.is_bound = is_buffer && (buffer.adds_lane || buffer.format >> (generation == GFX9 ? 3 : 0));
  return buffer;
}
