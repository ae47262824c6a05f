// The race rule, leg by leg, and the cause that is named when it fails.
#include "checkers/race/rule.h"

#include "checkers/guesses/guesses.h"
#include "checkers/race/system_scope.h"
#include "isa/classes.h"

static u32 lds_traits(struct access_class access, u32 traits) {
  const struct insn *insn = access.insn;
  if (access.kind == ACCESS_STORE) return traits | TRAIT_MAY_SET_FLAG;
  if (is_marked_as_atomic(insn) && access.kind == ACCESS_LOAD) return traits | TRAIT_POLL | SCOPE_SYSTEM;
  // LDS has no caches, so a poll needs no mark.
  if (access.kind == ACCESS_ATOMIC || traits & TRAIT_POLL) traits |= SCOPE_SYSTEM;
  return traits | (insn->guesses & GUESS_FEEDS_BRANCH ? TRAIT_FLAG : 0);
}

static u32 global_traits(struct access_class access, const struct memory_rules *rules, u32 traits) {
  const struct insn *insn = access.insn;
  struct scopes scopes = insn->memory.global_scopes;
  u32 scope = scopes.guaranteed;
  if (insn->unit == UNIT_SMEM) traits |= TRAIT_SCALAR;
  else if (traits & TRAIT_POLL && rules->group_shares_cache) scope = MAX(scope, SCOPE_GROUP);
  if (insn->guesses & GUESS_VOLATILE && !(traits & TRAIT_POLL)) traits |= TRAIT_VOLATILE;
  if (access.kind == ACCESS_STORE && !scope) {
    if (scopes.widest >= SCOPE_DEVICE && insn->guesses & GUESS_ATOMIC_WORD) scope = scopes.widest;
    else if (scopes.widest >= SCOPE_DEVICE) traits |= TRAIT_MAY_BE_ATOMIC;
    if (!scope && scopes.widest >= SCOPE_GROUP && rules->group_shares_cache) traits |= TRAIT_MAY_SET_FLAG;
  }
  if (traits & TRAIT_WRITES && (rules->writes_through || scope >= SCOPE_DEVICE || traits & TRAIT_SCALAR))
    traits |= TRAIT_THROUGH;
  return traits | scope;
}

u16 work_out_traits(struct access_class access) {
  const struct insn *insn = access.insn;
  const struct memory_rules *rules = insn->program->config.memory;
  u32 traits = (access.kind != ACCESS_LOAD ? TRAIT_WRITES : 0) | (access.kind != ACCESS_STORE ? TRAIT_READS : 0);
  bool is_lds = access.space == SPACE_LDS;
  if (access.kind != ACCESS_STORE && insn->guesses & GUESS_POLL) traits |= TRAIT_POLL;
  // A load straight into LDS reads global memory in its turn, like any other.
  if (insn->memory.is_copy && access.kind != ACCESS_ATOMIC && (is_lds || access.queue != QUEUE_LOAD))
    return (u16)(traits | TRAIT_ASYNC |
                 (rules->writes_through || insn->memory.scope >= SCOPE_DEVICE ? TRAIT_THROUGH : 0));
  if (insn->guesses & GUESS_UPDATE) traits |= TRAIT_UPDATE;
  return (u16)(is_lds ? lds_traits(access, traits) : global_traits(access, rules, traits));
}

bool is_blind_atomic(const struct access_record *record) {
  return is_atomic(record) && !record->insn->memory.returns && !record->insn->memory.is_swap;
}

bool only_accumulates(const struct access_record *record) {
  return is_blind_atomic(record) && !insn_is(record->insn, CLASS_EXCHANGE);
}

const struct access_record *suspect_of(const struct access_pair *pair) {
  const struct access_record *earlier = pair->earlier, *later = &pair->later->record;
  if (pair->other_work || (earlier->traits | later->traits) & (TRAIT_POLL | TRAIT_FAILED_SWAP)) return NULL;
  return !(earlier->traits & TRAIT_WRITES) ? earlier : !(later->traits & TRAIT_WRITES) ? later : NULL;
}

enum scope scope_between(const struct access_pair *pair) {
  const struct work *work = pair->later->rules->work;
  u64 earlier = pair->earlier->group, later = pair->later->record.group;
  if (earlier == later) return SCOPE_GROUP;
  if (pair->other_work && are_on_different_gpus(pair->other_work, work)) return SCOPE_SYSTEM;

  bool in_one_cluster =
      work->cluster_groups > 1 && !pair->other_work &&
      (earlier - work->first_group) / work->cluster_groups == (later - work->first_group) / work->cluster_groups;
  return in_one_cluster ? SCOPE_CLUSTER : SCOPE_DEVICE;
}

// Until a write-back. A write with no scope bits is cached alike whatever scope its source had.
static bool stays_in_device(const struct access_record *write) {
  const struct memory_rules *rules = write->insn->program->config.memory;
  return rules->write_back_system && (scope_of(write) < SCOPE_SYSTEM || rules->stores_have_no_scope);
}

// The first three legs, as the steps that the earlier access must be known to have taken.
static struct clock_question question_for(const struct access_pair *pair, enum scope scope) {
  const struct access_record *earlier = pair->earlier;
  const struct space_rules *rules = pair->later->rules;
  struct clock_question question = {.group = earlier->group,
                                    .wave = earlier->wave,
                                    .queue = earlier->queue,
                                    .number = earlier->number,
                                    .wanted = STEP_ISSUED};
  if (pair->other_work) {
    question.stream_leaf = stream_leaf_of(pair->other_work);
    question.position = (u32)pair->other_work->position;
  }
  bool is_global = rules->space == SPACE_GLOBAL;
  if (scope >= SCOPE_DEVICE && (earlier->traits & (TRAIT_WRITES | TRAIT_THROUGH)) == TRAIT_WRITES)
    question.wanted |= STEP_PUBLISHED;
  if (scope == SCOPE_SYSTEM && earlier->traits & TRAIT_WRITES && stays_in_device(earlier))
    question.wanted |= STEP_SYSTEM;
  // In LDS, the release itself says that a write which has been read is complete.
  if (is_global && __atomic_load_n(&earlier->fate, __ATOMIC_RELAXED) == OBSERVED) return question;
  bool stays_in_order = scope == SCOPE_GROUP && is_global && rules->memory->group_keeps_order &&
                        !((earlier->traits | pair->later->record.traits) & (TRAIT_SCALAR | TRAIT_ASYNC));
  question.wanted |= !stays_in_order ? STEP_COMPLETE : rules->memory->barrier_overtakes ? STEP_PUBLISHED : 0;
  return question;
}

// NOLINTNEXTLINE(misc-no-recursion): once
static u32 known_steps(const struct access_pair *pair, struct clock_question question, const struct clock *peers,
                       const struct clock *others) {
  u32 known = 0;
  if (UNLIKELY(question.wanted & STEP_SYSTEM)) {
    struct clock_question further = question;
    further.group = system_leaf_of(question.group);
    further.wanted = pair->earlier->traits & TRAIT_THROUGH ? STEP_COMPLETE : STEP_PUBLISHED;
    question.wanted &= ALL_STEPS;
    return known_steps(pair, question, NULL, others) |
           (known_steps(pair, further, NULL, others) & further.wanted ? STEP_SYSTEM : 0);
  }
  if (peers && question.group == pair->later->record.group)
    known = epoch_answer(&epochs_of(peers)[question.wave], &question);
  const struct clock *more[] = {pair->other_work ? pair->later->rules->inherited : NULL, others};
  for (size_t i = 0; i < COUNT_OF(more); i++)
    if (more[i] && (question.wanted &= ~known)) known |= clock_answer(pair->cursor, more[i], &question);
  return known;
}

static u32 caches_on_path(const struct access_pair *pair, enum scope scope) {
  const struct current_access *later = pair->later;
  if (later->rules->space != SPACE_GLOBAL || !(pair->earlier->traits & TRAIT_WRITES) ||
      !(later->record.traits & TRAIT_READS) || scope_of(&later->record) >= scope)
    return 0;
  u32 path = (u32)(scope >= SCOPE_DEVICE) << CACHE_FAR | (u32)(scope == SCOPE_SYSTEM) << CACHE_REMOTE;
  if (later->record.traits & TRAIT_SCALAR) return path | 1 << CACHE_SCALAR;
  return path | (scope > SCOPE_GROUP || !later->rules->memory->group_shares_cache ? 1 << CACHE_NEAR : 0);
}

static enum cache first_stale_cache(const struct access_pair *pair, const struct clock_question *question, u32 path) {
  const struct wave_clocks *clocks = pair->later->clocks;
  const struct clock *asked = NULL;
  EACH_BIT (cache, path) {
    if (asked && clocks->fresh[cache] == asked) continue;
    const struct clock *peers = cache == CACHE_NEAR ? clocks->fresh_peers : NULL;
    if (question->wanted & ~known_steps(pair, *question, peers, clocks->fresh[cache])) return (enum cache)cache;
    asked = clocks->fresh[cache];
  }
  return CACHE_COUNT;
}

enum cache stale_cache(const struct access_pair *pair) {
  enum scope scope = scope_between(pair);
  struct clock_question question = question_for(pair, scope);
  return first_stale_cache(pair, &question, caches_on_path(pair, scope));
}

bool follows_whole_work(const struct access_pair *pair) {
  struct clock_question question = question_for(pair, SCOPE_DEVICE);
  question.group = 0;
  return known_steps(pair, question, NULL, pair->later->clocks->others);
}

static enum cause missing_leg(const struct access_pair *pair, enum scope scope) {
  const struct wave_clocks *clocks = pair->later->clocks;
  struct clock_question question = question_for(pair, scope);
  u32 path = caches_on_path(pair, scope);
  if (path && first_stale_cache(pair, &question, path) == CACHE_COUNT) return ORDERED;
  u32 missing = question.wanted & ~known_steps(pair, question, clocks->peers, clocks->others);
  if (!missing) return path ? NOT_INVALIDATED : ORDERED;
  return missing & STEP_ISSUED                             ? NO_SYNC
         : missing & STEP_COMPLETE || scope < SCOPE_DEVICE ? IN_FLIGHT
                                                           : NOT_WRITTEN_BACK;
}

// Whether one side of a pair is an atomic access that reaches the other: by its encoding, or where that is ambiguous
// by what the other side shows of the word.
static bool is_coherent_with(const struct access_pair *pair, const struct access_record *access,
                             const struct access_record *other, enum scope scope) {
  if (scope_of(access) >= scope) return true;
  if (access->traits & TRAIT_MAY_BE_ATOMIC) {
    if (scope_of(other) >= scope) return !only_accumulates(other);
    return pair->has_atomic_load && other->traits & TRAIT_MAY_BE_ATOMIC;
  }
  bool may_set_flag =
      !access->insn ? access->traits & TRAIT_WRITES : access->traits & TRAIT_MAY_SET_FLAG && scope == SCOPE_GROUP;
  return may_set_flag && other->traits & TRAIT_POLL && scope_of(other) >= scope;
}

// Compilers build narrow atomics from a compare-and-swap, which then fails when a neighbouring byte changes.
static bool is_beside_swap(const struct access_record *swap, const struct access_record *write) {
  return swap->traits & TRAIT_FAILED_SWAP && write->bytes < 4;
}

static bool is_marked(const struct access_record *record) {
  return is_atomic(record) || record->traits & (TRAIT_MAY_BE_ATOMIC | TRAIT_FAILED_SWAP) ||
         (record->insn && (record->insn->memory.scope > SCOPE_WAVE || scope_of(record) >= SCOPE_DEVICE));
}

static bool is_stale_poll(const struct access_record *record, enum scope scope) {
  return record->traits & TRAIT_POLL && !is_marked(record) && scope_of(record) < scope;
}

static bool tests_flag_of(const struct access_record *read, const struct access_record *write) {
  return read->traits & TRAIT_FLAG && (read->traits & TRAIT_SPREAD ? is_atomic(write) : write->traits & TRAIT_WRITES);
}

static enum cause why_unsynchronised(const struct access_record *first, const struct access_record *second,
                                     enum space space, enum scope scope) {
  if (tests_flag_of(first, second) || tests_flag_of(second, first)) return UNMARKED_FLAG;
  if (space == SPACE_LDS) return NO_SYNC; // it has no caches, whatever a flat instruction is marked with
  if (is_stale_poll(first, scope) || is_stale_poll(second, scope)) return STALE_POLL;
  bool has_plain_store = (first->traits | second->traits) & TRAIT_MAY_BE_ATOMIC;
  return is_marked(first) && is_marked(second) && !has_plain_store ? NARROW_SCOPE : NO_SYNC;
}

// A copy runs beside its wave. It can be overtaken until the covering wait, or a barrier in LDS that it arrives at, and
// it can overtake the wave's LDS accesses. Like copies stay in order, but for the asynchronous ones (CDNA5 10.8).
static enum cause judge_within_wave(const struct access_pair *pair) {
  const struct access_record *earlier = pair->earlier, *later = &pair->later->record;
  bool may_be_overtaken = earlier->traits & TRAIT_ASYNC || (later->traits & TRAIT_ASYNC && earlier->queue == QUEUE_LDS);
  if (!may_be_overtaken || pair->later->done[earlier->queue] >= earlier->number) return ORDERED;
  bool is_like_copy = earlier->traits == later->traits && earlier->queue != QUEUE_ASYNC;
  if (earlier->queue == later->queue && (is_like_copy || earlier->number == later->number || is_atomic(later)))
    return ORDERED;
  const struct wave_clocks *clocks = pair->later->clocks;
  struct clock_question question = {earlier->group,  0, earlier->wave, earlier->queue,
                                    earlier->number, 0, STEP_COMPLETE};
  return known_steps(pair, question, clocks->peers, clocks->others) & STEP_COMPLETE ? ORDERED : IN_FLIGHT;
}

// A volatile store often raises a flag or frees a lock, but then the atomic that it meets looks at the word.
static bool meets_blind_atomic(const struct access_record *store, const struct access_record *other) {
  return store->traits & TRAIT_VOLATILE && store->traits & TRAIT_WRITES && is_surely_volatile(store->insn) &&
         is_blind_atomic(other);
}

enum cause judge(const struct access_pair *pair) {
  const struct access_record *earlier = pair->earlier, *later = &pair->later->record;
  if (same_wave(earlier, later)) return judge_within_wave(pair);
  if (is_beside_swap(earlier, later) || is_beside_swap(later, earlier)) return COHERENT;
  enum scope scope = scope_between(pair);
  u32 shared = earlier->traits & later->traits;
  // Coarse-grained memory is coherent between GPUs only by fences, and where kernels begin and end.
  bool are_coherent = is_coherent_with(pair, earlier, later, scope) && is_coherent_with(pair, later, earlier, scope) &&
                      (scope < SCOPE_SYSTEM || pair->is_fine_grained);
  if (are_coherent && !(shared & (TRAIT_UPDATE | TRAIT_VOLATILE)) && !meets_blind_atomic(earlier, later) &&
      !meets_blind_atomic(later, earlier))
    return COHERENT;
  enum cause cause = missing_leg(pair, scope);
  if (cause != NO_SYNC) return are_coherent ? ORDERED : cause;
  if (shared & TRAIT_UPDATE) return LOST_UPDATE;
  return are_coherent ? ONLY_VOLATILE : why_unsynchronised(earlier, later, pair->later->rules->space, scope);
}

bool covers(const struct current_access *current, const struct access_record *earlier) {
  const struct access_record *later = &current->record;
  if (earlier->traits != later->traits || earlier->group != later->group) return false;
  if (earlier->wave == later->wave)
    return earlier->queue == later->queue ? earlier->number <= later->number
                                          : current->done[earlier->queue] >= earlier->number;
  if (current->rules->space == SPACE_GLOBAL && (earlier->traits & (TRAIT_WRITES | TRAIT_THROUGH)) == TRAIT_WRITES)
    return false;
  const struct clock *peers = current->clocks->peers;
  return peers && epochs_of(peers)[earlier->wave].done[earlier->queue] >= earlier->number;
}
