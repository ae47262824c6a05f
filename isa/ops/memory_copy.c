// Copies between global memory and LDS that pass through no register: the loads into LDS of GFX9 and GFX10, and
// GFX12.5's asynchronous loads and stores (CDNA3 9.1.9, CDNA5 10.8). Both of a copy's accesses complete in the same
// queue.
#include "isa/ops/memory.h"

ALWAYS_INLINE void start_lds_side(struct access *access, const struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  bool loads = transfer->payload.kind == ACCESS_LOAD;
  start_access(access, wave, insn);
  access->space = SPACE_LDS;
  access->base = 0;
  access->kind = loads ? ACCESS_STORE : ACCESS_LOAD;
  u32 offset = (u32)transfer->offset;
  if (transfer->generation <= GFX10) {
    // Each lane has a slot of one dword or of four, after M0.
    u32 first = (wave->sgpr[SGPR_M0] & 0x3fffc) + offset, slot = access->bytes > 4 ? 16 : 4;
    access->bytes = MAX(access->bytes, 4);
    EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = lane_numbers(lane) * slot + first;
    return;
  }
  const u32 *addresses = registers_of(wave, insn, loads ? transfer->result : transfer->data);
  EACH_LANE_CHUNK(lane, wave) LANES_AT(access->offset, lane) = LANES_AT(addresses, lane) + offset;
}

static enum step run_copy_to_lds(struct wave *wave, const struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  struct access access;
  struct staging values;
  start_access(&access, wave, insn);
  access.result = values.words;
  enum step step = transfer->reach(wave, &access);
  if (step != STEP_NEXT) return step;
  if (transfer->payload.is_signed) {
    EACH_LANE_CHUNK(lane, wave) {
      LANES_AT(values.words, lane) = extended(LANES_AT(values.words, lane), &transfer->payload);
    }
  }
  start_lds_side(&access, wave, insn);
  access.data = values.words;
  return issued_if_done(wave, insn, access_submit(wave, &access));
}

// A store never parks, so LDS may be read first.
static enum step run_copy_from_lds(struct wave *wave, const struct insn *insn) {
  struct access access;
  struct staging values;
  start_lds_side(&access, wave, insn);
  access.result = values.words;
  enum step step = access_submit(wave, &access);
  if (step != STEP_NEXT) return step;
  start_access(&access, wave, insn);
  access.data = values.words;
  return issued_if_done(wave, insn, transfer_of(insn)->reach(wave, &access));
}

bool prepare_copy(struct insn *insn, struct syntax *syntax) {
  struct payload payload = *(const struct payload *)insn->op->data;
  if (payload.half) return unsupported(insn, "a load of half a register into LDS is not modelled");
  payload.to_lds = true;
  struct transfer *transfer = take_transfer(insn, syntax, &payload);
  insn->run = payload.kind == ACCESS_LOAD ? run_copy_to_lds : run_copy_from_lds;
  insn->memory.is_copy = insn->memory.reads = insn->memory.writes = true;
  if (transfer->generation <= GFX10) insn->implicit_reads |= IMPLICIT_M0;
  else join_queue(insn, transfer, QUEUE_ASYNC);
  return true;
}

#define COPY(spellings, ...)                                                                                           \
  OP(.names = (spellings), .prepare = prepare_copy, .data = &(const struct payload){.kind = __VA_ARGS__})
#define DIRECT(name) "{global,scratch}_load_lds_" name
#define ASYNC(name) " {global,cluster}_load_async_to_lds_" name

// clang-format off
COPY(DIRECT("ubyte") ASYNC("b8"),        ACCESS_LOAD,  .bytes = 1);
COPY(DIRECT("sbyte"),                    ACCESS_LOAD,  .bytes = 1, .is_signed = true);
COPY(DIRECT("ushort"),                   ACCESS_LOAD,  .bytes = 2);
COPY(DIRECT("sshort"),                   ACCESS_LOAD,  .bytes = 2, .is_signed = true);
COPY(DIRECT("dword") ASYNC("b32"),       ACCESS_LOAD,  .bytes = 4);
COPY("{global,cluster}_load_async_to_lds_b64", ACCESS_LOAD, .bytes = 8);
COPY(DIRECT("dwordx3"),                  ACCESS_LOAD,  .bytes = 12);
COPY(DIRECT("dwordx4") ASYNC("b128"),    ACCESS_LOAD,  .bytes = 16);
COPY("global_store_async_from_lds_b8",   ACCESS_STORE, .bytes = 1);
COPY("global_store_async_from_lds_b32",  ACCESS_STORE, .bytes = 4);
COPY("global_store_async_from_lds_b64",  ACCESS_STORE, .bytes = 8);
COPY("global_store_async_from_lds_b128", ACCESS_STORE, .bytes = 16);
// clang-format on

// A barrier in LDS has a count of arrivals still to come, a phase above it, and in its high word the count to start
// again from (CDNA5 manual, "LDS Barrier Atomic Instructions"). The count's width is a setting of the device; this is
// the one that AMD's rocjitsu takes.
u64 lds_barrier_arrive(u64 old, u64 arrivals, UNUSED u64 second) {
  enum { COUNT_BITS = 29 };
  u64 state = (u32)(old - arrivals);
  if (state >> (COUNT_BITS - 1) & 1) state = (state & ~low_bits(COUNT_BITS)) | bit_field(old, 32, 16);
  return (old & ~low_bits(32)) | state;
}

static enum step run_arrive_after_copies(struct wave *wave, const struct insn *insn) {
  struct access access;
  _Alignas(32) u32 ones[2 * MAX_LANES] = {0};
  EACH_LANE_CHUNK(lane, wave) LANES_AT(ones, lane) = splat(1);
  start_access(&access, wave, insn);
  access.data = ones;
  return issued_if_done(wave, insn, transfer_of(insn)->reach(wave, &access));
}

static bool prepare_arrive_after_copies(struct insn *insn, struct syntax *syntax) {
  join_queue(insn, take_transfer(insn, syntax, insn->op->data), QUEUE_ASYNC);
  return true;
}

static const struct payload arrival = {.kind = ACCESS_ATOMIC, .bytes = 8, .atomic = lds_barrier_arrive};
OP(.names = "ds_atomic_barrier_arrive_rtn_b64", .run = run_atomic, .prepare = prepare_transfer, .data = &arrival);
OP(.names = "ds_atomic_async_barrier_arrive_b64", .run = run_arrive_after_copies,
   .prepare = prepare_arrive_after_copies, .data = &arrival);
