// The default model: workgroups run side by side on memory that stands still, and their logs are committed between
// rounds. The hardware allows that, since a plain store need not reach another workgroup promptly.
#include "isa/purpose.h"
#include "memmodel/model.h"
#include "memmodel/transfer.h"

static enum verdict consider(const struct requester *requester, const struct access *access) {
  if (access->kind != ACCESS_LOAD) return access->result ? VERDICT_PARK : VERDICT_GO;
  if (!requester->log->writes.count) return VERDICT_GO;
  // Otherwise two workgroups could each store, fence and load, and both miss the other's store.
  if (access->insn->memory.scope >= SCOPE_DEVICE) return VERDICT_PARK;
  enum overlap overlap = log_overlap(requester->log, access);
  if (overlap == OVERLAP_NONE) return VERDICT_GO;
  // A read that synchronises must find the write that it sees in the checkers' shadow.
  return overlap == OVERLAP_ATOMIC || insn_can_acquire(access->insn, false) ? VERDICT_PARK : VERDICT_FORWARD;
}

static void log_access(const struct requester *requester, const struct access *access, struct allocation *allocation,
                       struct note *notes, enum verdict verdict) {
  if (access->kind == ACCESS_LOAD) load_lanes(access, allocation_at(allocation, access->base + access->lowest));
  if (verdict == VERDICT_FORWARD) log_forward(requester->log, access);
  log_charge(requester->log, access);
  if (access->kind != ACCESS_LOAD || notes) log_append(requester->log, access, allocation, notes);
}

const struct memory_model coherent_model = {.consider = consider, .access = log_access};
