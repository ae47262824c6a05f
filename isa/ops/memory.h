// What the memory instructions share. Each has two halves, which combine freely:
//
//   the payload, from its row: how values pass between registers and an access (a signed byte, an atomic add, a copy)
//   the address form, from its prefix: which places the lanes reach (ds_, global_, flat_, scratch_, buffer_, s_)
//
// The payload's `run` starts an access and hands it to the form's `reach`, which fills in the addresses and submits it.
#pragma once

#include "isa/lane_moves.h"
#include "isa/op.h"
#include "isa/ops/buffer_descriptor.h"
#include "isa/pattern.h"

enum half { HALF_NONE, HALF_LOW, HALF_HIGH };

// Puts what all the lanes of a wave have loaded into its registers.
typedef void place_fn(struct wave *wave, const struct insn *insn, const u32 *loaded);

// A row's data.
struct payload {
  u8 kind;  // enum access_kind
  u8 bytes; // per lane
  bool is_signed;
  u8 half;         // enum half: which half of the register a D16 form uses
  bool has_second; // a second data operand, or a second value in the first
  bool is_swap;
  bool to_lds; // the values go to LDS or come from it, and not to registers
  atomic_fn *atomic;
  place_fn *place;  // of a load whose lanes exchange their values
  const void *more; // for the row's own `run`
};

// Submits the access as often as its addresses need, and may change all of it but `insn`. Reads every address before
// it loads anything, and has had no effect if it returns STEP_PARK.
typedef enum step reach_fn(struct wave *wave, struct access *access);

// An index of insn->operand that is always absent, and so reads as 0.
enum { NO_OPERAND = MAX_OPERANDS - 1 };

// A memory instruction's insn->detail.
struct transfer {
  struct payload payload;
  reach_fn *reach;
  enum generation generation;
  i32 offset;
  u8 scale;                        // of the offset in a register
  u8 gang_form;                    // enum gang_form
  u8 queue;                        // enum queue; of the global half, for flat
  u8 result, data, second;         // indices of operands
  u8 address, base, scalar_offset; // likewise: the lanes' part, the scalar base or the descriptor, and its offset
  u8 second_register;              // within its operand
  bool has_index, has_offset;      // which of a buffer's two the lanes supply
  bool whole_element;              // a buffer's range check is not for each dword
  bool is_formatted;               // a buffer instruction that converts
  bool clears_other_half;          // a D16 load
  bool flushes_f32_sums;           // an atomic outside LDS
  u8 format;                       // of a typed buffer instruction, as encoded
  u32 second_offset;               // of an LDS instruction with two addresses, from the first
  struct pattern_cache patterns;   // the one part that changes
};

// The `prepare` of most rows, and the same for one that has more to add.
bool prepare_transfer(struct insn *insn, struct syntax *syntax);
bool prepare_copy(struct insn *insn, struct syntax *syntax);
struct transfer *take_transfer(struct insn *insn, struct syntax *syntax, const struct payload *payload);

void let_gangs_transfer(struct insn *insn); // after those, for a load or a store, if its address form allows

// The address forms. Each marks the operands, takes its modifiers and sets `reach`.
typedef void form_fn(struct insn *insn, struct syntax *syntax, struct transfer *transfer);
form_fn take_lds_form, take_global_form, take_flat_form, take_scratch_form, take_buffer_form, take_scalar_form,
    take_tensor_form;

// For a gang: a buffer that is only a base and a size. A lane reaches base + (u32)(its offset + added), if its bytes
// end within `limit`. Returns false for any other.
bool place_in_buffer(const struct wave *wave, const struct insn *insn, u64 *base, u32 *added, u64 *limit);

// Takes the cache policy of an instruction outside LDS, and sets insn->memory.scope and .returns.
void take_cache_policy(struct insn *insn, struct syntax *syntax, enum access_kind kind);
// Marks operand `*next` and steps past it; returns its index, or NO_OPERAND if the text has no more.
u8 take_operand(struct insn *insn, u8 *next, enum field field, bool written);
// For the forms in which an atomic returns its result in the first registers of its data, operand 0.
void mark_atomic_result(struct insn *insn, struct transfer *transfer);
// Puts the instruction in a queue, and in no other.
void join_queue(struct insn *insn, struct transfer *transfer, enum queue queue);

// Submits a global access whose lanes each have 64 bits of address: the low words in access->offset, and `high`.
// An instruction that may call this again must have made its access a FIRST_PART.
enum step submit_global(struct wave *wave, struct access *access, const u32 *high);
static inline void place_lane(struct access *access, u32 *high, u64 lane, u64 address) {
  access->offset[lane] = (u32)address;
  high[lane] = (u32)(address >> 32);
}

// Moves a load or a store on to later registers.
static inline void skip_values(struct access *access, u32 dwords) {
  if (access->result) access->result += (size_t)dwords * access->stride;
  if (access->data) access->data += (size_t)dwords * access->stride;
}

static inline const struct transfer *transfer_of(const struct insn *insn) { return insn->detail; }

// Returns STEP_NEXT, STEP_PARK or STEP_FAULT; the instruction returns anything but the first at once.
ALWAYS_INLINE enum step access_submit(struct wave *wave, struct access *access) {
  if (!access->lanes) return STEP_NEXT;
  recognise_pattern(&((struct transfer *)transfer_of(access->insn))->patterns, wave, access);
  return wave->access(wave, access);
}

// Whether a scalar access has lost low bits of its address.
static inline bool scalar_address_is_cut(const struct wave *wave, const struct access *access) {
  const struct transfer *transfer = transfer_of(access->insn);
  const struct operand *operand = access->insn->operand;
  u32 parts = scalar32(wave, &operand[transfer->base]) | (u32)transfer->offset |
              scalar32(wave, &operand[transfer->scalar_offset]) * transfer->scale;
  return parts & (MIN(access->bytes, 4U) - 1);
}

static inline u32 *registers_of(const struct wave *wave, const struct insn *insn, u8 index) {
  return vgpr_of(wave, &insn->operand[index]);
}

ALWAYS_INLINE struct buffer_descriptor descriptor_of(const struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  return buffer_descriptor_at(&wave->sgpr[insn->operand[transfer->base].reg], transfer->generation);
}

// Fills in all but the addresses and the values.
ALWAYS_INLINE void start_access(struct access *access, const struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  access->insn = insn;
  access->lanes = exec_mask(wave);
  access->kind = transfer->payload.kind;
  access->queue = transfer->queue;
  access->bytes = transfer->payload.bytes;
  access->part = ONLY_PART;
  access->stride = wave->lanes;
  access->result = NULL;
  access->data = access->second = NULL;
}

static inline enum step issued_if_done(struct wave *wave, const struct insn *insn, enum step step) {
  if (LIKELY(step == STEP_NEXT)) wave_issued(wave, insn);
  return step;
}

// The eight lanes from `lane` on, of a register or of anything laid out like one.
#define LANES_AT(words, lane) (*(u32x8 *)&(words)[lane])
#define EACH_LANE_CHUNK(lane, wave)                                                                                    \
  for (u32 lane##_half = 0, lane##_end = (wave)->lanes; lane##_half < lane##_end; lane##_half += 32)                   \
  _Pragma("GCC unroll 4") for (size_t lane##_at = 0, lane = lane##_half; lane##_at < 4;                                \
                               lane##_at++, lane += CHUNK_LANES)

static inline u32x8 lane_numbers(u32 first) { return (u32x8){0, 1, 2, 3, 4, 5, 6, 7} + first; }

static inline void write_lanes(const struct wave *wave, u32 *to, const u32 *from, u64 lanes) {
  EACH_LANE_CHUNK(lane, wave) {
    LANES_AT(to, lane) = blend(chunk_from_bits(lanes >> lane), LANES_AT(from, lane), LANES_AT(to, lane));
  }
}

// Room for the widest vector payload, between memory and the registers.
enum { MAX_PAYLOAD_DWORDS = 4 };
struct staging {
  _Alignas(32) u32 words[MAX_PAYLOAD_DWORDS * MAX_LANES];
};

// A loaded byte or short, as the payload extends it.
static inline u32x8 extended(u32x8 loaded, const struct payload *payload) {
  u32 unused = payload->is_signed ? 32 - 8U * payload->bytes : 0;
  return (u32x8)((i32x8)(loaded << unused) >> unused);
}

// Handlers of the plain payloads.
insn_fn run_load, run_store, run_atomic;
atomic_fn lds_barrier_arrive;
// Puts the low 16 bits of each lane's value in the half of the result that the payload names.
void write_half(struct wave *wave, const struct insn *insn, const u32 *values);
