// The slow, plain race checker that the fast one is held against.
#include "tests/checkers/slow_race.h"

#define EACH_ACCESS(id, slow) for (u32 id = 0; id < (slow)->count; id++)

static bool writes(const struct sync_step *step) { return step->access != ACCESS_LOAD; }
static bool reads(const struct sync_step *step) { return step->access != ACCESS_STORE; }
static bool in_lds(const struct sync_step *step) { return step->space == SPACE_LDS; }
static bool is_async(const struct sync_step *step) {
  return step->is_copy && (in_lds(step) || step->queue == QUEUE_ASYNC);
}

bool step_acquires(const struct sync_step *step) {
  if (step->kind != DO_ACCESS || step->is_copy || !reads(step)) return false;
  return writes(step) ? step->returns : step->is_poll || step->is_flag || step->scope > SCOPE_WAVE;
}

void slow_start(struct slow_checker *slow, const struct sync_program *program) {
  slow->program = program;
  slow->count = 0;
  slow->acquires[SPACE_GLOBAL] = program->cluster_groups > 1;
  slow->acquires[SPACE_LDS] = false;
  memset(slow->arriving, 0, sizeof slow->arriving);
  memset(slow->has_raced, 0, sizeof slow->has_raced);
  for (u32 group = 0; group < program->groups; group++)
    for (u32 number = 0; number < program->waves; number++) {
      struct slow_wave *wave = &slow->waves[group][number];
      memset(wave, 0, offsetof(struct slow_wave, pending));
      wave->pending_count = 0;
      const struct sync_code *code = &program->code[group][number];
      for (const struct sync_step *step = code->steps; step < code->steps + code->count; step++)
        slow->acquires[step->space] |= step_acquires(step);
    }
}

// Invalidations count only within the workgroup that made them, for the caches that its waves share.
static void learn(const struct slow_checker *slow, struct belief *into, const struct belief *from, u32 group,
                  bool with_fresh) {
  EACH_ACCESS(id, slow) {
    into->seen[id] = MAX(into->seen[id], from->seen[id]);
    for (u32 cache = 0; cache < CACHE_COUNT && with_fresh && slow->accesses[id].group != group; cache++)
      if (cache == CACHE_FAR || slow->program->rules->group_shares_cache)
        into->fresh[cache][id] = MAX(into->fresh[cache][id], from->fresh[cache][id]);
  }
}

static void complete_up_to(struct slow_checker *slow, u32 group, u32 number, u32 queue, u32 done) {
  struct slow_wave *wave = &slow->waves[group][number];
  wave->done[queue] = MAX(wave->done[queue], done);
  EACH_ACCESS(id, slow) {
    const struct slow_access *access = &slow->accesses[id];
    if (access->group == group && access->wave == number && access->step->queue == queue && access->number <= done)
      wave->belief.seen[id] = MAX(wave->belief.seen[id], COMPLETE);
  }
  for (const struct slow_pending *pending = wave->pending; pending < wave->pending + wave->pending_count; pending++)
    if (pending->queue == queue && pending->number <= done) learn(slow, &wave->belief, &pending->belief, group, true);
}

static struct belief *add_pending(struct slow_wave *wave, u32 queue) {
  struct slow_pending *pending = &wave->pending[wave->pending_count++];
  *pending = (struct slow_pending){.queue = queue, .number = wave->issued[queue]};
  return &pending->belief;
}

static u32 cluster_of(const struct slow_checker *slow, u32 group) { return group / slow->program->cluster_groups; }

static void write_back(struct slow_checker *slow, u32 group, u32 number, u32 queue) {
  struct slow_wave *wave = &slow->waves[group][number];
  wave->issued[queue]++;
  struct belief *promoted = add_pending(wave, queue);
  EACH_ACCESS(id, slow) {
    const struct slow_access *access = &slow->accesses[id];
    bool is_ahead = access->group == group && access->step->queue == queue &&
                    (access->wave == number || slow->program->rules->group_keeps_order);
    if (cluster_of(slow, access->group) == cluster_of(slow, group) &&
        wave->belief.seen[id] >= (is_ahead ? ISSUED : COMPLETE))
      promoted->seen[id] = PUBLISHED;
  }
}

void slow_step(struct slow_checker *slow, u32 group, u32 number, const struct sync_step *step) {
  struct slow_wave *wave = &slow->waves[group][number];
  u32 barrier = step->whole_cluster ? cluster_of(slow, group) : group;
  if (step->kind == DO_WAIT)
    complete_up_to(slow, group, number, step->queue,
                   wave->issued[step->queue] - MIN(wave->issued[step->queue], step->outstanding));
  if (step->kind == DO_WRITE_BACK) write_back(slow, group, number, step->queue);
  if (step->kind == DO_INVALIDATE)
    EACH_BIT (cache, step->caches) memcpy(wave->belief.fresh[cache], wave->belief.seen, MOST_ACCESSES);
  if (step->kind == DO_SIGNAL)
    learn(slow, &slow->arriving[step->whole_cluster][barrier], &wave->belief, group, !step->whole_cluster);
  if (step->kind == DO_PASS) learn(slow, &wave->belief, &slow->completed[step->whole_cluster][barrier], group, true);
}

void slow_complete_barrier(struct slow_checker *slow, u32 group, bool whole_cluster) {
  u32 barrier = whole_cluster ? cluster_of(slow, group) : group;
  slow->completed[whole_cluster][barrier] = slow->arriving[whole_cluster][barrier];
}

void slow_end_wave(struct slow_checker *slow, u32 group, u32 wave) {
  for (u32 queue = 0; queue < QUEUE_COUNT; queue++)
    complete_up_to(slow, group, wave, queue, slow->waves[group][wave].issued[queue]);
  slow_step(slow, group, wave, &(struct sync_step){.kind = DO_SIGNAL});
}

// How far the access is coherent by itself.
static enum scope reach(const struct slow_checker *slow, const struct sync_step *step) {
  bool needs_no_mark = step->access == ACCESS_ATOMIC || step->is_poll;
  if (in_lds(step)) return needs_no_mark ? SCOPE_SYSTEM : SCOPE_WAVE;
  return needs_no_mark && slow->program->rules->group_shares_cache ? MAX(step->scope, SCOPE_GROUP) : step->scope;
}

static bool may_be_atomic(const struct slow_checker *slow, const struct sync_step *step) {
  return step->access == ACCESS_STORE && !in_lds(step) && slow->program->rules->stores_have_no_scope;
}

static bool may_set_flag(const struct slow_checker *slow, const struct sync_step *step) {
  bool is_unmarked_in_group = slow->program->rules->group_shares_cache && slow->program->target->generation != GFX9;
  return step->access == ACCESS_STORE && !step->is_copy && !step->scope && (in_lds(step) || is_unmarked_in_group);
}

static bool are_coherent(const struct slow_checker *slow, const struct sync_step *a, const struct sync_step *b,
                         enum scope scope) {
  if (reach(slow, a) < reach(slow, b)) {
    const struct sync_step *wider = b;
    b = a;
    a = wider;
  }
  if (reach(slow, a) < scope) return false;
  return reach(slow, b) >= scope || may_be_atomic(slow, b) ||
         (may_set_flag(slow, b) && scope == SCOPE_GROUP && a->is_poll);
}

static bool is_flag_of(const struct sync_step *read, const struct sync_step *write) {
  return read->is_flag && (read->lanes == 1 || write->access == ACCESS_ATOMIC);
}

static const char *name_unsynchronised(const struct slow_checker *slow, const struct sync_step *a,
                                       const struct sync_step *b, enum scope scope) {
  u32 marked = 0;
  if (is_flag_of(a, b) || is_flag_of(b, a)) return "unmarked-flag";
  for (const struct sync_step *step = a; step; step = step == a && a != b ? b : NULL) {
    bool is_marked = step->access == ACCESS_ATOMIC || step->scope || may_be_atomic(slow, step);
    if (step->is_poll && !is_marked && reach(slow, step) < scope) return "stale-poll";
    marked += is_marked;
  }
  return marked == 2 && !(may_be_atomic(slow, a) && may_be_atomic(slow, b)) ? "narrow-scope" : "no-sync";
}

static const char *missing_leg(const struct slow_checker *slow, enum level level, const struct sync_step *first,
                               const struct sync_step *second, enum scope scope, bool observed) {
  const struct memory_rules *rules = slow->program->rules;
  if (level == UNKNOWN) return name_unsynchronised(slow, first, second, scope);
  bool in_order = scope == SCOPE_GROUP && !in_lds(first) && rules->group_keeps_order && !first->is_scalar &&
                  !second->is_scalar && !is_async(first) && !is_async(second);
  if (level < COMPLETE && !in_order && (!observed || in_lds(first))) return "in-flight";
  bool is_cached = writes(first) && !rules->writes_through && first->scope < SCOPE_DEVICE;
  return scope == SCOPE_DEVICE && is_cached && level < PUBLISHED ? "not-written-back" : NULL;
}

static enum scope scope_of_pair(const struct slow_checker *slow, const struct slow_access *a,
                                const struct slow_access *b) {
  return a->group == b->group                                       ? SCOPE_GROUP
         : cluster_of(slow, a->group) == cluster_of(slow, b->group) ? SCOPE_CLUSTER
                                                                    : SCOPE_DEVICE;
}

// NULL if the earlier access is ordered before the newest.
static const char *disorder(const struct slow_checker *slow, u32 id, bool observed) {
  const struct slow_access *earlier = &slow->accesses[id], *later = &slow->accesses[slow->count - 1];
  const struct sync_step *first = earlier->step, *second = later->step;
  const struct belief *belief = &slow->waves[later->group][later->wave].belief;
  if (earlier->group == later->group && earlier->wave == later->wave) {
    bool is_like_copy = is_async(second) && first->access == second->access;
    return is_async(first) && belief->seen[id] < COMPLETE && !is_like_copy ? "in-flight" : NULL;
  }
  enum scope scope = scope_of_pair(slow, earlier, later);
  const char *leg = missing_leg(slow, belief->seen[id], first, second, scope, observed);
  if (leg || in_lds(first) || !writes(first) || !reads(second) || reach(slow, second) >= scope) return leg;
  const bool on_path[CACHE_COUNT] = {[CACHE_NEAR] = !second->is_scalar &&
                                                    (scope > SCOPE_GROUP || !slow->program->rules->group_shares_cache),
                                     [CACHE_FAR] = scope == SCOPE_DEVICE,
                                     [CACHE_SCALAR] = second->is_scalar};
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    if (on_path[cache] && missing_leg(slow, belief->fresh[cache][id], first, second, scope, observed))
      return "not-invalidated";
  return NULL;
}

static bool shares(const struct slow_access *earlier, const struct slow_access *later, u32 byte) {
  return earlier->bytes[byte].touched && earlier->step->space == later->step->space &&
         (!in_lds(later->step) || earlier->group == later->group);
}

static bool supersedes(const struct slow_checker *slow, const struct sync_step *write,
                       const struct sync_step *earlier) {
  if (write->access == ACCESS_ATOMIC || write->scope)
    return earlier->access == write->access && reach(slow, earlier) == reach(slow, write);
  bool is_exempt_at_times = may_be_atomic(slow, write) || may_set_flag(slow, write);
  return writes(earlier) || reach(slow, earlier) >= SCOPE_DEVICE || !is_exempt_at_times ||
         (in_lds(write) && !slow->acquires[SPACE_LDS]);
}

static void judge_byte(struct slow_checker *slow, u32 byte, const u8 *before, const u8 *after) {
  const struct slow_access *later = &slow->accesses[slow->count - 1];
  bool *has_raced = &slow->has_raced[later->step->space][in_lds(later->step) ? later->group : 0][byte],
       had_raced = *has_raced;
  bool may_be_silent = later->step->access == ACCESS_STORE && !slow->program->same_value_races;
  // The detector may compare whole dwords.
  bool is_silent = may_be_silent && before[byte] == after[byte],
       is_surely_silent = may_be_silent && !memcmp(before + byte / 4 * 4, after + byte / 4 * 4, 4);
  for (u32 id = 0; id + 1 < slow->count; id++) {
    struct slow_access *earlier = &slow->accesses[id];
    struct slow_byte *state = &earlier->bytes[byte];
    if (!shares(earlier, later, byte) || (!writes(earlier->step) && !writes(later->step))) continue;
    const char *cause = disorder(slow, id, state->observed);
    bool is_other_wave = earlier->group != later->group || earlier->wave != later->wave;
    bool is_exempt =
        is_other_wave && are_coherent(slow, earlier->step, later->step, scope_of_pair(slow, earlier, later));
    const char *certain_cause = cause ? disorder(slow, id, earlier->partly_observed) : NULL;
    if (cause && !is_exempt) {
      slow->causes[id][byte][0] = cause;
      slow->causes[id][byte][1] = certain_cause ? certain_cause : cause;
      if (certain_cause && !had_raced && !state->superseded && !(is_silent && writes(earlier->step)))
        slow->must_report = byte + 1;
      *has_raced |= !(is_surely_silent && writes(earlier->step));
    }
    if (!certain_cause && writes(later->step) && supersedes(slow, later->step, earlier->step)) state->superseded = true;
  }
}

// 1 + the last write to the byte before the newest access, or 0.
static u32 last_write(const struct slow_checker *slow, u32 byte) {
  u32 after = slow->count - 1;
  while (after && !(writes(slow->accesses[after - 1].step) &&
                    shares(&slow->accesses[after - 1], &slow->accesses[slow->count - 1], byte)))
    after--;
  return after && slow->accesses[after - 1].sends ? after : 0;
}

static void acquire_byte(struct slow_checker *slow, u32 byte, struct belief *into) {
  const struct slow_access *reader = &slow->accesses[slow->count - 1];
  u32 link = last_write(slow, byte);
  if (!link) return;
  struct slow_access *write = &slow->accesses[link - 1];
  if (write->group == reader->group && write->wave == reader->wave && write->step->access == ACCESS_STORE &&
      !is_async(write->step))
    return;
  write->partly_observed = write->bytes[byte].observed = true;
  for (u32 at = write->bytes[byte].continues; at && slow->accesses[at - 1].bytes[byte].is_built_on;
       at = slow->accesses[at - 1].bytes[byte].continues)
    slow->accesses[at - 1].bytes[byte].observed = true;
  for (bool is_local = true; link; link = write->bytes[byte].continues) {
    write = &slow->accesses[link - 1];
    if (write->bytes[byte].is_silent) continue;
    is_local &= write->group == reader->group;
    learn(slow, into, &write->sent, reader->group, is_local);
  }
}

static void release(struct slow_checker *slow, struct slow_access *write) {
  const struct sync_step *step = write->step;
  write->sends = slow->acquires[step->space] && (in_lds(step) || step->access == ACCESS_ATOMIC || step->scope ||
                                                 may_be_atomic(slow, step) || may_set_flag(slow, step));
  write->sent = slow->waves[write->group][write->wave].belief;
  EACH_ACCESS(id, slow) {
    const struct slow_access *other = &slow->accesses[id];
    if (in_lds(step) && other->group == write->group && other->wave == write->wave && other->step->queue == step->queue)
      write->sent.seen[id] = MAX(write->sent.seen[id], COMPLETE);
  }
  for (u32 byte = 0; byte < MEMORY_BYTES && step->access == ACCESS_ATOMIC; byte++) {
    u32 link = write->bytes[byte].touched ? last_write(slow, byte) : 0;
    write->bytes[byte].continues = (u16)link;
    bool has_raced = false;
    EACH_ACCESS(id, slow) has_raced |= slow->causes[id][byte][0] != NULL;
    if (link) slow->accesses[link - 1].partly_observed = true;
    if (link && !has_raced) slow->accesses[link - 1].bytes[byte].is_built_on = true;
  }
}

// A read of LDS is a poll or a flag only if its wave knows of the first write to the dword of one of its lanes.
static bool may_read_garbage(const struct slow_checker *slow, u32 group, u32 wave, const struct sync_step *step) {
  for (u32 lane = 0; lane < step->lanes; lane++) EACH_ACCESS(id, slow) {
      const struct slow_access *first = &slow->accesses[id];
      u32 dword = (step->address + lane * step->stride) / 4;
      if (first->group != group || !in_lds(first->step) || !writes(first->step) || !(first->dwords >> dword & 1))
        continue;
      if (slow->waves[group][wave].belief.seen[id] != UNKNOWN) return false;
      break;
    }
  return true;
}

void slow_access(struct slow_checker *slow, u32 group, u32 number, const struct sync_step *step, const u8 *before,
                 const u8 *after) {
  struct slow_wave *wave = &slow->waves[group][number];
  struct slow_access *access = &slow->accesses[slow->count];
  *access = (struct slow_access){
      .step = step, .as_written = step, .group = group, .wave = number, .number = ++wave->issued[step->queue]};
  if (in_lds(step) && may_read_garbage(slow, group, number, step)) {
    access->as_data = *step;
    access->as_data.is_poll = access->as_data.is_flag = false;
    access->step = &access->as_data;
  }
  wave->belief.seen[slow->count++] = ISSUED;
  memset(slow->causes, 0, slow->count * sizeof slow->causes[0]);
  slow->must_report = 0;
  struct belief *acquired = step_acquires(step) ? add_pending(wave, step->queue) : NULL;
  for (u32 lane = 0; lane < step->lanes; lane++)
    for (u32 byte = step->address + lane * step->stride, end = byte + step->bytes; byte < end; byte++) {
      access->bytes[byte] =
          (struct slow_byte){.touched = !step->is_swap || before[byte] != after[byte], .lane = (u8)lane};
      access->dwords |= 1ULL << byte / 4;
      u32 first = byte - (byte - step->address) % MAX(step->stride, step->bytes);
      access->bytes[byte].is_silent =
          step->access == ACCESS_ATOMIC && !in_lds(step) && !memcmp(before + first, after + first, step->bytes);
      if (acquired) acquire_byte(slow, byte, acquired);
    }
  for (u32 byte = 0; byte < MEMORY_BYTES; byte++)
    if (access->bytes[byte].touched) judge_byte(slow, byte, before, after);
  if (writes(step)) release(slow, access);
}
