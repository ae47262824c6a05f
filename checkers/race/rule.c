// The race rule, leg by leg, and the cause that is named when it fails.
#include "checkers/race/rule.h"

#include "isa/purpose.h"

u16 traits_of(const struct access *access, const struct memory_rules *rules) {
  const struct insn *insn = access->insn;
  u32 traits = (access->kind != ACCESS_LOAD ? TRAIT_WRITES : 0) | (access->kind != ACCESS_STORE ? TRAIT_READS : 0);
  bool is_store = access->kind == ACCESS_STORE, is_lds = access->space == SPACE_LDS;
  if (!is_store && insn->flags & INSN_POLL) traits |= TRAIT_POLL;
  // A load straight into LDS reads global memory in its turn, like any other.
  if (insn->memory.is_copy && access->kind != ACCESS_ATOMIC && (is_lds || access->queue != QUEUE_LOAD))
    return (u16)(traits | TRAIT_ASYNC |
                 (rules->writes_through || insn->memory.scope >= SCOPE_DEVICE ? TRAIT_THROUGH : 0));
  // Where a workgroup has one cache, there is nothing to mark: an atomic or a poll is coherent within it.
  bool coherent_in_group = access->kind == ACCESS_ATOMIC || traits & TRAIT_POLL;
  if (is_lds) {
    if (is_store) return (u16)(traits | TRAIT_MAY_SET_FLAG);
    if (is_marked_as_atomic(insn) && access->kind == ACCESS_LOAD) return (u16)(traits | TRAIT_POLL | SCOPE_SYSTEM);
    return (u16)(traits | (coherent_in_group ? SCOPE_SYSTEM : 0) | (insn->flags & INSN_FEEDS_BRANCH ? TRAIT_FLAG : 0));
  }
  u32 scope = insn->memory.scope;
  if (insn->unit == UNIT_SMEM) traits |= TRAIT_SCALAR;
  else if (coherent_in_group && rules->group_shares_cache) scope = MAX(scope, SCOPE_GROUP);
  if (traits & TRAIT_WRITES && (rules->writes_through || scope >= SCOPE_DEVICE || traits & TRAIT_SCALAR))
    traits |= TRAIT_THROUGH;
  if (is_store && rules->stores_have_no_scope) traits |= TRAIT_MAY_BE_ATOMIC;
  // A workgroup-scope store is marked only where that does something, but for GFX9, where it always is.
  if (is_store && !scope && rules->group_shares_cache && insn->program->config.target->generation > GFX9)
    traits |= TRAIT_MAY_SET_FLAG;
  return (u16)(traits | scope);
}

enum scope scope_between(const struct visit *visit, const struct record *earlier) {
  const struct work *work = visit->setting->work;
  if (earlier->group == visit->record.group) return SCOPE_GROUP;
  bool in_one_cluster = work->cluster_groups > 1 && work_has(work, earlier->group) &&
                        (earlier->group - work->first_group) / work->cluster_groups ==
                            (visit->record.group - work->first_group) / work->cluster_groups;
  return in_one_cluster ? SCOPE_CLUSTER : SCOPE_DEVICE;
}

static const struct frontier *frontier_in(const struct visit *visit, const struct clock *peers,
                                          const struct clock *others, const struct record *earlier) {
  const struct clock *leaf = earlier->group == visit->record.group ? peers : clock_leaf_of(others, earlier->group);
  return leaf ? &frontiers_of(leaf)[earlier->wave] : NULL;
}

const struct frontier *frontier_of(const struct visit *visit, const struct record *earlier) {
  return frontier_in(visit, visit->known->peers, visit->known->others, earlier);
}

// The first three legs.
static enum cause reach_of(const struct visit *visit, const struct frontier *frontier, const struct record *earlier,
                           enum scope scope) {
  if (!frontier || frontier->issued[earlier->queue] < earlier->number) return NO_SYNC;
  const struct setting *setting = visit->setting;
  bool stays_in_order = scope == SCOPE_GROUP && setting->space == SPACE_GLOBAL && setting->rules->group_keeps_order &&
                        !((earlier->traits | visit->record.traits) & (TRAIT_SCALAR | TRAIT_ASYNC));
  bool has_landed = earlier->fate == OBSERVED && setting->space == SPACE_GLOBAL; // in LDS, the release says so
  if (frontier->done[earlier->queue] < earlier->number && !stays_in_order && !has_landed) return IN_FLIGHT;
  bool needs_write_back = scope == SCOPE_DEVICE && (earlier->traits & (TRAIT_WRITES | TRAIT_THROUGH)) == TRAIT_WRITES;
  return needs_write_back && published_in(frontier, earlier->queue) < earlier->number ? NOT_WRITTEN_BACK : ORDERED;
}

enum cache stale_cache(const struct visit *visit, const struct record *write) {
  enum scope scope = scope_between(visit, write);
  if (scope_of(&visit->record) >= scope) return CACHE_COUNT;
  u32 path = scope == SCOPE_DEVICE ? 1 << CACHE_FAR : 0;
  if (visit->record.traits & TRAIT_SCALAR) path |= 1 << CACHE_SCALAR;
  else if (scope > SCOPE_GROUP || !visit->setting->rules->group_shares_cache) path |= 1 << CACHE_NEAR;
  EACH_BIT (cache, path) {
    const struct frontier *fresh =
        frontier_in(visit, visit->known->fresh_peers[cache], visit->known->fresh_others[cache], write);
    if (reach_of(visit, fresh, write, scope) != ORDERED) return (enum cache)cache;
  }
  return CACHE_COUNT;
}

static bool is_coherent_with(const struct record *access, const struct record *other, enum scope scope) {
  if (scope_of(access) >= scope || (access->traits & TRAIT_MAY_BE_ATOMIC && scope_of(other) >= scope)) return true;
  bool may_set_flag =
      !access->insn ? access->traits & TRAIT_WRITES : access->traits & TRAIT_MAY_SET_FLAG && scope == SCOPE_GROUP;
  return may_set_flag && other->traits & TRAIT_POLL && scope_of(other) >= scope;
}

static bool is_marked(const struct record *record) {
  return is_atomic(record) || (record->insn && record->insn->memory.scope > SCOPE_WAVE) ||
         record->traits & TRAIT_MAY_BE_ATOMIC;
}

static bool is_stale_poll(const struct record *record, enum scope scope) {
  return record->traits & TRAIT_POLL && !is_marked(record) && scope_of(record) < scope;
}

static bool tests_flag_of(const struct record *read, const struct record *write) {
  return read->traits & TRAIT_FLAG && (read->traits & TRAIT_SPREAD ? is_atomic(write) : write->traits & TRAIT_WRITES);
}

static enum cause why_unsynchronised(const struct record *first, const struct record *second, enum space space,
                                     enum scope scope) {
  if (tests_flag_of(first, second) || tests_flag_of(second, first)) return UNMARKED_FLAG;
  if (space == SPACE_LDS) return NO_SYNC; // it has no caches, whatever a flat instruction is marked with
  if (is_stale_poll(first, scope) || is_stale_poll(second, scope)) return STALE_POLL;
  bool both_plain_stores = first->traits & second->traits & TRAIT_MAY_BE_ATOMIC;
  return is_marked(first) && is_marked(second) && !both_plain_stores ? NARROW_SCOPE : NO_SYNC;
}

// A copy is an actor of its own, which joins its wave at the covering wait, or through a barrier in LDS that it
// arrives at. Like copies stay in order.
static enum cause judge_within_wave(const struct visit *visit, const struct record *earlier) {
  bool in_flight = earlier->traits & TRAIT_ASYNC && visit->done[earlier->queue] < earlier->number;
  bool in_order =
      earlier->queue == visit->record.queue && (earlier->traits == visit->record.traits || is_atomic(&visit->record));
  if (!in_flight || in_order) return ORDERED;
  const struct frontier *learnt = frontier_of(visit, earlier);
  return learnt && learnt->done[earlier->queue] >= earlier->number ? ORDERED : IN_FLIGHT;
}

enum cause judge(const struct visit *visit, const struct record *earlier) {
  const struct record *later = &visit->record;
  if (same_wave(earlier, later)) return judge_within_wave(visit, earlier);
  enum scope scope = scope_between(visit, earlier);
  enum cause cause = reach_of(visit, frontier_of(visit, earlier), earlier, scope);
  bool needs_fresh =
      visit->setting->space == SPACE_GLOBAL && earlier->traits & TRAIT_WRITES && later->traits & TRAIT_READS;
  if (cause == ORDERED && needs_fresh && stale_cache(visit, earlier) != CACHE_COUNT) cause = NOT_INVALIDATED;
  if (cause == ORDERED) return ORDERED;
  if (is_coherent_with(earlier, later, scope) && is_coherent_with(later, earlier, scope)) return COHERENT;
  return cause == NO_SYNC ? why_unsynchronised(earlier, later, visit->setting->space, scope) : cause;
}

bool covers(const struct visit *visit, const struct record *earlier) {
  const struct record *later = &visit->record;
  if (earlier->traits != later->traits) return false;
  if (same_wave(earlier, later))
    return earlier->queue == later->queue ? earlier->number <= later->number
                                          : visit->done[earlier->queue] >= earlier->number;
  if (visit->setting->space == SPACE_GLOBAL && (earlier->traits & (TRAIT_WRITES | TRAIT_THROUGH)) == TRAIT_WRITES)
    return false;
  const struct frontier *frontier = frontier_of(visit, earlier);
  // Accesses that are coherent only so far are exempt against different waves.
  bool same_exemptions = earlier->group == later->group || !(scope_of(later) || later->traits & TRAIT_MAY_SET_FLAG) ||
                         scope_of(later) >= SCOPE_DEVICE;
  return frontier && same_exemptions && frontier->done[earlier->queue] >= earlier->number;
}
