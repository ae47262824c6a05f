// The default model: workgroups run side by side on memory that stands still, and their logs are committed between
// rounds. The hardware allows that, since a plain store need not reach another workgroup promptly.
#include "isa/program.h"
#include "memmodel/model.h"
#include "memmodel/transfer.h"

// A producer that set one flag many times in a round would seem to order, by its last value, all that it had
// overwritten on the way.
static bool sets_flag_again(const struct requester *requester, const struct access *access) {
  const struct program *program = access->insn->program;
  const struct progress *progress = &requester->wave->progress;
  bool may_be_flag = access->part == ONLY_PART ? access->lowest == access->highest : access->part == FIRST_PART;
  if (!program->uses.acquires_global || !may_be_flag || access->kind != ACCESS_STORE || access->insn->memory.is_copy)
    return false;
  return (access->insn->memory.scope >= SCOPE_DEVICE || program->config.memory->stores_have_no_scope) &&
         progress->done[access->queue] == progress->issued[access->queue] &&
         (access->part == FIRST_PART ? requester->log->writes.count > 0
                                     : log_overlap(requester->log, access) != OVERLAP_NONE);
}

static enum verdict consider(const struct requester *requester, const struct access *access) {
  if (access->kind != ACCESS_LOAD)
    return access->result || sets_flag_again(requester, access) ? VERDICT_PARK : VERDICT_GO;
  if (!requester->log->writes.count) return VERDICT_GO;
  if (access->part == FIRST_PART) return VERDICT_PARK; // a later part might have to
  // Otherwise two workgroups could each store, fence and load, and both miss the other's store.
  if (access->insn->memory.scope >= SCOPE_DEVICE) return VERDICT_PARK;
  enum overlap overlap = log_overlap(requester->log, access);
  if (overlap == OVERLAP_NONE) return VERDICT_GO;
  // A read that synchronises must find the write that it sees in the checkers' shadow.
  bool synchronises = access->insn->memory.scope > SCOPE_WAVE || access->insn->memory.may_spin;
  return overlap == OVERLAP_TANGLED || synchronises ? VERDICT_PARK : VERDICT_FORWARD;
}

// Waves take their turns in a seeded order, so the host cannot see that workgroups stream through a buffer.
static void load_global(const struct access *access, const u8 *lowest) {
  enum { AHEAD = 2048, WIDEST = 1024 };
  u32 bytes = access->highest - access->lowest;
  for (u32 at = 0; at < bytes && bytes < WIDEST; at += HOST_LINE)
    __builtin_prefetch(
        (const void *)((uintptr_t)lowest + AHEAD + at)); // NOLINT(performance-no-int-to-ptr): it may lie past the end
  load_lanes(access, lowest);
}

static void log_access(const struct requester *requester, const struct access *access, struct allocation *allocation,
                       struct note *notes, enum verdict verdict) {
  if (access->kind == ACCESS_LOAD) load_global(access, allocation_at(allocation, access->base + access->lowest));
  if (verdict == VERDICT_FORWARD) log_forward(requester->log, access);
  log_charge(requester->log, 1, (u32)__builtin_popcountll(access->lanes),
             (u32)__builtin_popcountll(run_starts(access, 0)), access->kind, access->bytes);
  if (access->kind != ACCESS_LOAD || notes) log_append(requester->log, access, allocation, notes);
}

static bool takes_gang(const struct requester *requester, const struct gang_access *access) {
  const struct address_pattern *pattern = access->pattern;
  if (access->kind == ACCESS_LOAD) return log_misses_gang(requester->log, access);
  bool may_set_flag = pattern->has_single_place && access->insn->program->uses.acquires_global;
  return !pattern->may_overlap && !may_set_flag;
}

static u8 *log_gang_access(const struct requester *requester, const struct gang_access *access,
                           struct allocation *allocation, struct note *notes) {
  const struct address_pattern *pattern = access->pattern;
  log_charge(requester->log, pattern->waves, pattern->active_lanes, pattern->runs, access->kind, pattern->bytes);
  if (access->kind == ACCESS_STORE) return log_append_gang(requester->log, access, allocation, notes);
  if (notes) log_append_gang(requester->log, access, allocation, notes);
  return allocation_at(allocation, access->address);
}

const struct memory_model coherent_model = {
    .consider = consider, .access = log_access, .takes_gang = takes_gang, .gang_access = log_gang_access};
