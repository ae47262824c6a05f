// Sequential consistency: one lane at a time, straight to memory. It is the reference that the rounds are held
// against, and it serves the waves that parked in a round.
#include "memmodel/model.h"
#include "memmodel/transfer.h"

static void access_lane(const struct access *access, struct allocation *allocation, struct note *notes, u32 lane) {
  u64 address = access->base + access->offset[lane];
  if (access->kind == ACCESS_LOAD) {
    if (!(access->repeats >> lane & 1)) commit_bytes(notes, allocation, address, access->bytes, lane, NULL, ~0ULL);
    lane_from_bytes(access, lane, allocation_at(allocation, address));
    return;
  }
  if (access->kind == ACCESS_STORE) {
    u8 data[64];
    lane_to_bytes(access, access->data, lane, data);
    commit_bytes(notes, allocation, address, access->bytes, lane, data, ~0ULL);
    return;
  }

  u64 old = commit_atomic(notes, allocation, address, access->bytes, lane, access->insn->memory.atomic,
                          atomic_argument(access, access->data, lane), atomic_argument(access, access->second, lane));
  if (access->result) lane_from_bytes(access, lane, &old);
}

static void access_at_once(UNUSED const struct requester *requester, const struct access *access,
                           struct allocation *allocation, struct note *notes, UNUSED enum verdict verdict) {
  EACH_BIT (lane, access->lanes) access_lane(access, allocation, notes, (u32)lane);
}

const struct memory_model sc_model = {.serial = true, .access = access_at_once};
