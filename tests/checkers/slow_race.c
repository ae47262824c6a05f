// The four legs, and the pairs that do not race.
#include "tests/checkers/slow_race.h"

#include "checkers/guesses/guesses.h"

struct slow_pair {
  const touch_list *touches;
  const struct touch *a, *b;
  const struct slow_access *first, *second;
  const struct memory_rules *rules;
  enum scope distance;
  bool is_lenient;
};

static const struct slow_access *access_of(const struct touch *touch) { return &slow_run.accesses[touch->access]; }
static bool is_scalar(const struct slow_access *access) { return access->queue == QUEUE_SCALAR; }
static bool is_guessed(const struct slow_access *access, enum guess guess) {
  return access->insn && access->insn->guesses & guess;
}

static bool is_volatile(const struct slow_access *access) {
  return access->space == SPACE_GLOBAL && is_guessed(access, GUESS_VOLATILE) && !access->is_poll;
}

static bool accumulates(const struct slow_access *access) {
  return access->kind == ACCESS_ATOMIC && !access->insn->memory.returns && !access->insn->memory.is_swap;
}

static bool overwrites_sum(const struct slow_access *store, const struct slow_access *other) {
  return store->kind == ACCESS_STORE && is_volatile(store) && is_surely_volatile(store->insn) && accumulates(other);
}

// How far the access is coherent by itself.
static enum scope reach(const struct slow_pair *pair, const struct slow_access *access) {
  if (!access->insn || is_async(access)) return SCOPE_WAVE;
  bool needs_no_mark = access->kind == ACCESS_ATOMIC || access->is_poll;
  if (access->space == SPACE_LDS) return needs_no_mark ? SCOPE_SYSTEM : SCOPE_WAVE;
  if (unmarked_reach(access) == SCOPE_SYSTEM && is_guessed(access, GUESS_ATOMIC_WORD)) return SCOPE_SYSTEM;
  enum scope scope = access->insn->memory.scope;
  return needs_no_mark && pair->rules->group_shares_cache ? MAX(scope, SCOPE_GROUP) : scope;
}

// Whether an earlier access to the byte is an atomic that does more than accumulate, or an atomic load.
static bool has_earlier(const struct slow_pair *pair, bool writing) {
  for (const struct touch *touch = pair->touches->items; touch < pair->b; touch++) {
    const struct slow_access *access = access_of(touch);
    if (reach(pair, access) >= SCOPE_DEVICE && touch->writes == writing && !accumulates(access) && !is_volatile(access))
      return true;
  }
  return false;
}

static bool is_coherent(const struct slow_pair *pair, const struct slow_access *access,
                        const struct slow_access *other) {
  if (reach(pair, access) >= pair->distance) return true;
  bool is_reached = reach(pair, other) >= pair->distance;
  if (!access->insn) return access->kind == ACCESS_STORE && is_reached && other->is_poll;
  if (unmarked_reach(access) == SCOPE_GROUP) return pair->distance == SCOPE_GROUP && is_reached && other->is_poll;
  if (unmarked_reach(access) != SCOPE_SYSTEM) return false;
  if (is_reached) return !accumulates(other) || (pair->is_lenient && has_earlier(pair, true));
  return pair->is_lenient && unmarked_reach(other) == SCOPE_SYSTEM && has_earlier(pair, false);
}

static bool is_flag_of(const struct slow_access *read, const struct touch *write) {
  return read->is_flag && write->writes && (!read->is_spread || access_of(write)->kind == ACCESS_ATOMIC);
}

static const char *name_unsynchronised(const struct slow_pair *pair) {
  if (is_flag_of(pair->first, pair->b) || is_flag_of(pair->second, pair->a)) return "unmarked-flag";
  if (pair->first->space == SPACE_LDS) return "no-sync";
  u32 marked = 0;
  for (u32 i = 0; i < 2; i++) {
    const struct slow_access *access = i ? pair->second : pair->first;
    bool is_marked = access->insn && (access->kind == ACCESS_ATOMIC || access->insn->memory.scope ||
                                      reach(pair, access) == SCOPE_SYSTEM);
    if (access->is_poll && !is_marked && reach(pair, access) < pair->distance) return "stale-poll";
    marked += is_marked;
  }
  return marked == 2 ? "narrow-scope" : "no-sync";
}

// The first three legs.
static const char *missing_leg(const struct slow_pair *pair, enum level level) {
  const struct slow_access *first = pair->first, *second = pair->second;
  if (level == UNKNOWN) return "no-sync";
  bool is_global = first->space == SPACE_GLOBAL;
  bool in_order = pair->distance == SCOPE_GROUP && is_global && pair->rules->group_keeps_order && !is_scalar(first) &&
                  !is_scalar(second) && !is_async(first) && !is_async(second) &&
                  (level >= SENT || !pair->rules->barrier_overtakes);
  bool has_landed = is_global && (pair->is_lenient ? first->may_have_landed
                                                   : pair->a->landed_at && pair->a->landed_at <= pair->b->access);
  if (level < COMPLETE && !in_order && !has_landed) return "in-flight";
  if (!pair->a->writes || pair->distance < SCOPE_DEVICE) return NULL;
  bool stays_on_gpu =
      pair->distance == SCOPE_SYSTEM && pair->rules->write_back_system && reach(pair, first) < SCOPE_SYSTEM;
  return level < (stays_on_gpu ? EVERYWHERE : writes_through(first) ? ISSUED : PUBLISHED) ? "not-written-back" : NULL;
}

static const char *disorder(const struct slow_pair *pair) {
  const struct slow_access *second = pair->second;
  const char *leg = missing_leg(pair, second->belief->seen[pair->a->access]);
  if (leg || second->space == SPACE_LDS || !pair->a->writes || second->kind == ACCESS_STORE ||
      reach(pair, second) >= pair->distance)
    return leg;
  const bool on_path[CACHE_COUNT] = {[CACHE_NEAR] = !is_scalar(second) &&
                                                    (pair->distance > SCOPE_GROUP || !pair->rules->group_shares_cache),
                                     [CACHE_FAR] = pair->distance >= SCOPE_DEVICE,
                                     [CACHE_REMOTE] = pair->distance == SCOPE_SYSTEM,
                                     [CACHE_SCALAR] = is_scalar(second)};
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    if (on_path[cache] && missing_leg(pair, second->belief->fresh[cache][pair->a->access])) return "not-invalidated";
  return NULL;
}

static const char *disorder_within_wave(const struct slow_pair *pair) {
  const struct slow_access *first = pair->first, *second = pair->second;
  if (!first->insn || second->belief->seen[pair->a->access] >= COMPLETE) return NULL;
  if (is_async(first) && is_async(second)) return first->queue == QUEUE_ASYNC ? "in-flight" : NULL;
  return is_async(first) || (is_async(second) && first->space == SPACE_LDS) ? "in-flight" : NULL;
}

static struct slow_pair pair_of(const touch_list *touches, size_t first, size_t second, bool is_lenient) {
  const struct sync_program *program = slow_run.program;
  const struct slow_access *a = access_of(&touches->items[first]), *b = access_of(&touches->items[second]);
  return (struct slow_pair){touches,
                            &touches->items[first],
                            &touches->items[second],
                            a,
                            b,
                            program->in_other_mode ? &program->target->other_mode_memory : &program->target->memory,
                            gpu_of(a->step) != gpu_of(b->step) && a->insn && b->insn ? SCOPE_SYSTEM
                            : a->step != b->step || a->cluster != b->cluster         ? SCOPE_DEVICE
                            : a->group != b->group                                   ? SCOPE_CLUSTER
                                                                                     : SCOPE_GROUP,
                            is_lenient};
}

static bool may_be_silent(const struct touch *first, const struct touch *second) {
  return access_of(second)->kind == ACCESS_STORE && first->writes && !slow_run.program->options.same_value_races &&
         !is_guessed(access_of(second), GUESS_UPDATE);
}

const char *slow_cause(const touch_list *touches, size_t first, size_t second, bool is_lenient) {
  const struct slow_pair *pair = (struct slow_pair[]){pair_of(touches, first, second, is_lenient)};
  const struct slow_access *a = pair->first, *b = pair->second;
  if ((!pair->a->writes && !pair->b->writes) || slow_run.precedes[a->step][b->step]) return NULL;
  if (is_guessed(a, GUESS_SEEDS_SWAP) || is_guessed(b, GUESS_SEEDS_SWAP)) return NULL;
  bool is_update = is_guessed(a, GUESS_UPDATE) && is_guessed(b, GUESS_UPDATE);
  if (may_be_silent(pair->a, pair->b) && pair->b->keeps_word && b->insn) return NULL;
  if (pair->distance == SCOPE_GROUP && a->wave == b->wave) return disorder_within_wave(pair);
  if ((pair->a->is_failed_swap && b->bytes < 4) || (pair->b->is_failed_swap && a->bytes < 4)) return NULL;
  const char *cause = disorder(pair);
  bool is_unsynchronised = cause && !strcmp(cause, "no-sync");
  if (is_unsynchronised && is_update) return "lost-update";
  if (!is_coherent(pair, a, b) || !is_coherent(pair, b, a) ||
      (pair->distance == SCOPE_SYSTEM && !slow_run.program->is_fine_grained))
    return is_unsynchronised ? name_unsynchronised(pair) : cause;
  if (is_unsynchronised && (overwrites_sum(a, b) || overwrites_sum(b, a)))
    return is_lenient && has_earlier(pair, true) ? NULL : "no-sync";
  return is_unsynchronised && is_volatile(a) && is_volatile(b) && !(is_lenient && has_earlier(pair, false)) ? "no-sync"
                                                                                                            : NULL;
}

// A write takes the place of an earlier access: a plain one of any, and an atomic one of its like.
static bool is_superseded(const touch_list *touches, size_t first, size_t second) {
  for (size_t middle = first + 1; middle < second; middle++) {
    struct slow_pair pair = pair_of(touches, first, middle, true);
    if (!pair.b->writes) continue;
    if (pair.second->kind == ACCESS_ATOMIC || reach(&pair, pair.second) || is_volatile(pair.second)) {
      if (pair.first->kind == pair.second->kind ? reach(&pair, pair.first) == reach(&pair, pair.second)
                                                : is_volatile(pair.first))
        return true;
    } else if (pair.a->writes || reach(&pair, pair.first) >= SCOPE_DEVICE || !unmarked_reach(pair.second) ||
               !(pair.second->space == SPACE_LDS ? pair.second->insn->program->uses.acquires_lds
                                                 : pair.second->insn->program->uses.has_global_atomics)) {
      return true;
    }
  }
  return false;
}

bool slow_first_race(const touch_list *touches, size_t *first, size_t *second) {
  for (*second = 1; *second < touches->count; ++*second) {
    bool may_have_raced = false;
    for (*first = 0; *first < *second; ++*first) {
      if (!slow_cause(touches, *first, *second, false)) continue;
      may_have_raced = true;
      if (touches->items[*second].keeps_byte && may_be_silent(&touches->items[*first], &touches->items[*second]))
        continue;

      if (slow_cause(touches, *first, *second, true) && !is_superseded(touches, *first, *second)) return true;
    }
    if (may_have_raced) return false;
  }
  return false;
}
