// Words a race: both accesses, the chain that was found, the leg that is missing, and its mend.
#include "checkers/race/explain.h"

#include "checkers/advice.h"
#include "checkers/guesses/guesses.h"
#include "support/hash.h"

struct explanation {
  struct access_pair pair;
  enum cause cause;
  const struct program *program; // of either access, or NULL
  bool line_was_loaded;
};

static const char *role_of(const struct access_record *record) {
  bool is_rmw = is_atomic(record) || record->traits & TRAIT_FAILED_SWAP;
  return access_role(is_rmw ? ACCESS_ATOMIC : record->traits & TRAIT_WRITES ? ACCESS_STORE : ACCESS_LOAD);
}

static void explain_no_sync(struct finding *finding, struct arena *arena, const struct explanation *explanation) {
  const struct access_pair *pair = &explanation->pair;
  const struct access_record *earlier = pair->earlier, *later = &pair->later->record;
  bool is_lds = pair->later->rules->space == SPACE_LDS;
  finding->message = arena_format(arena, "nothing orders these two %s accesses", is_lds ? "LDS" : "global");
  if (scope_between(pair) == SCOPE_SYSTEM) {
    finding->detail = "They are on different devices, and no event, flag or host synchronisation lies between them.";
    finding->fix = "order the streams with an event, or let the devices meet between the two: __threadfence_system() "
                   "and an atomic store of system scope, then an atomic load of that scope and __threadfence_system()";
  } else if (pair->other_work) {
    finding->detail = "They are in different streams, and no event or host synchronisation lies between them.";
    finding->fix = advice(explanation->program, ADVISE_STREAM_ORDER);
  } else if (earlier->group == later->group) {
    finding->fix = advice(explanation->program, ADVISE_BARRIER);
  } else {
    finding->detail = "They are in different workgroups, which a workgroup barrier does not order.";
    finding->fix = advice(explanation->program, ADVISE_HAND_OVER);
  }
  if ((earlier->traits | later->traits) & TRAIT_MAY_BE_ATOMIC && (only_accumulates(earlier) || only_accumulates(later)))
    finding->detail =
        "This target encodes atomic and plain stores alike. Even if the store is atomic, the total depends "
        "on whether it comes before the atomic that adds to it.";
}

static void explain_in_flight(struct finding *finding, struct arena *arena, const struct access_pair *pair) {
  const struct access_record *earlier = pair->earlier;
  const struct program *program = earlier->insn->program;
  const char *wait = program->config.target->waits->drain[earlier->queue];
  if (same_wave(earlier, &pair->later->record)) {
    finding->message = earlier->traits & TRAIT_ASYNC
                           ? "a copy is still in flight when its own wave touches the same bytes"
                           : "a copy can overtake its own wave's access to the same bytes";
    finding->fix = arena_format(arena, "put %s between them", wait);
    return;
  }
  finding->message =
      arena_format(arena, "the %s is still in flight when its wave lets the other go on", role_of(earlier));
  finding->detail = finding->is_warning
                        ? "It is a scalar load, which LLVM leaves in flight across a barrier even in correct source."
                        : "The waves are synchronised, but no wait for the first access comes before that.";
  finding->fix =
      arena_format(arena, "put %s before the barrier or the releasing write%s", wait,
                   earlier->traits & TRAIT_ASYNC ? "" : fence_advice(program, arena, true, scope_between(pair)));
}

static void explain_not_invalidated(struct finding *finding, struct arena *arena, const struct access_pair *pair,
                                    bool line_was_loaded) {
  const struct memory_rules *rules = pair->later->rules->memory;
  enum scope scope = scope_between(pair);
  bool is_scalar = stale_cache(pair) == CACHE_SCALAR;
  finding->message = arena_format(arena, "the %s may get a stale line from %s", role_of(&pair->later->record),
                                  is_scalar ? "the scalar cache" : "a cache");
  finding->detail = arena_format(
      arena, "The write has been released, but the reader's caches were not invalidated after it synchronised. %s",
      line_was_loaded
          ? "A wave of this launch had loaded that line earlier, so a cache can hold it."
          : "No wave of this launch had loaded that line earlier, so this launch is likely to work by luck.");
  const struct program *program = pair->later->record.insn->program;
  finding->fix = is_scalar ? advice(program, ADVISE_SCALAR_INVALIDATE)
                           : arena_format(arena, "wait for the synchronising read, then %s%s",
                                          scope == SCOPE_SYSTEM   ? rules->invalidate_system
                                          : scope == SCOPE_DEVICE ? rules->invalidate_device
                                                                  : rules->invalidate_group,
                                          fence_advice(program, arena, false, scope));
}

static void explain_not_written_back(struct finding *finding, struct arena *arena, const struct program *program,
                                     enum scope scope) {
  const struct wait_rules *waits = program->config.target->waits;
  const struct memory_rules *rules = program->config.memory;
  finding->message = arena_format(arena, "the write may still be in a cache that the other %s cannot see",
                                  scope == SCOPE_SYSTEM ? "device" : "workgroup");
  finding->detail =
      "The waves are synchronised, but no write-back followed the write and completed before the release.";
  finding->fix = arena_format(arena, "put %s and %s before the releasing write%s",
                              scope == SCOPE_SYSTEM ? rules->write_back_system : rules->write_back,
                              waits->drain[waits->store_queue], fence_advice(program, arena, true, scope));
}

// `within_gpu` is the advice for waves of one device.
static const char *marking_fix(struct arena *arena, const struct explanation *explanation, const char *what,
                               enum advice within_gpu) {
  const struct program *program = explanation->program;
  const struct memory_rules *rules = program->config.memory;
  bool is_between_gpus = scope_between(&explanation->pair) == SCOPE_SYSTEM;
  return arena_format(arena, "mark %s with %s%s", what,
                      is_between_gpus ? rules->system_scope_bits : rules->device_scope_bits,
                      advice(program, is_between_gpus ? ADVISE_SYSTEM_SCOPE : within_gpu));
}

static void explain_narrow_scope(struct finding *finding, struct arena *arena, const struct explanation *explanation) {
  finding->message = "these two atomic accesses are not coherent as far apart as their waves are";
  finding->fix = marking_fix(arena, explanation, "both", ADVISE_DEVICE_SCOPE);
  if (scope_between(&explanation->pair) != SCOPE_SYSTEM || finding->buffer->is_fine_grained) return;
  finding->detail = "The buffer is coarse-grained, so no atomic is coherent in it between devices, whatever its scope.";
  finding->fix = arena_format(arena, "allocate it with hipExtMallocWithFlags and hipDeviceMallocFinegrained, and %s",
                              finding->fix);
}

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  const struct explanation *explanation = context;
  const struct program *program = explanation->program;
  switch (explanation->cause) {
  case IN_FLIGHT: explain_in_flight(finding, arena, &explanation->pair); return;
  case NOT_INVALIDATED:
    explain_not_invalidated(finding, arena, &explanation->pair, explanation->line_was_loaded);
    return;
  case NOT_WRITTEN_BACK: explain_not_written_back(finding, arena, program, scope_between(&explanation->pair)); return;
  case NARROW_SCOPE: explain_narrow_scope(finding, arena, explanation); return;
  case STALE_POLL:
    finding->message = "this loop polls with a load that may hit a stale line for ever";
    finding->fix = marking_fix(arena, explanation, "the load", ADVISE_ATOMIC_POLL);
    return;
  case UNMARKED_FLAG:
    finding->message = "a branch depends on an LDS value that another wave writes meanwhile";
    finding->detail =
        finding->is_warning
            ? "Atomic and plain LDS accesses are the same instruction, so this is taken for a flag. If they "
              "are plain in the source, it is a race."
            : "Atomic and plain LDS accesses are the same instruction. No loop repeats this load, so they are "
              "taken for plain; even if both are atomic, the branch depends on timing.";
    finding->fix = arena_format(arena, "%s, unless both are atomic", advice(program, ADVISE_BARRIER));
    return;
  case LOST_UPDATE:
    finding->message = "two waves load this word and store what they made of it, so one update can be lost";
    finding->detail = "A load and a store are two steps, even if they are volatile or atomic.";
    finding->fix = advice(program, ADVISE_ATOMIC_UPDATE);
    return;
  case ONLY_VOLATILE:
    finding->message = is_atomic(explanation->pair.earlier) || is_atomic(&explanation->pair.later->record)
                           ? "nothing orders this volatile store and this atomic"
                           : "nothing orders these two volatile accesses";
    finding->detail =
        "`volatile` goes past the caches, but orders nothing, so the result depends on timing. Atomic accesses "
        "of system scope can look the same, and those would be no race.";
    finding->fix =
        advice(program, scope_between(&explanation->pair) == SCOPE_GROUP ? ADVISE_BARRIER : ADVISE_HAND_OVER);
    return;
  default: explain_no_sync(finding, arena, explanation);
  }
}

static struct site site_of(const struct access_record *record, const char *role, const struct insn *insn, i32 lane) {
  return (struct site){role, insn, record->group, insn ? (i32)record->wave : -1, insn ? lane : -1, 0};
}

// Its two ends: clocks do not keep the hops in between.
static u32 find_chain(const struct access_pair *pair, enum cause cause, struct site chain[2]) {
  const struct access_record *earlier = pair->earlier, *later = &pair->later->record;
  if (cause < IN_FLIGHT || cause > NOT_INVALIDATED || same_wave(earlier, later)) return 0;
  const struct wave_clocks *clocks = pair->later->clocks;
  const struct clock *peers = earlier->group == later->group ? clocks->peers : NULL;
  bool is_direct = peers && epochs_of(peers)[earlier->wave].issued[earlier->queue] >= earlier->number;
  const struct clock *leaf =
      is_direct ? peers : clock_leaf_of(clock_flatten(pair->cursor, clocks->others), earlier->group);
  const struct insn *left_at = leaf ? epochs_of(leaf)[earlier->wave].left_at : NULL;
  const struct insn *met_at = is_direct ? clocks->met_peers_at : clocks->met_others_at;
  u32 count = 0;
  if (left_at) chain[count++] = site_of(earlier, left_at->flags & INSN_BARRIER ? "signal" : "release", left_at, -1);
  if (met_at) chain[count++] = site_of(later, met_at->flags & INSN_BARRIER ? "wait" : "acquire", met_at, -1);
  return count;
}

static bool is_only_a_warning(const struct access_pair *pair, enum cause cause) {
  const struct access_record *earlier = pair->earlier, *later = &pair->later->record;
  if (cause == UNMARKED_FLAG) return !((earlier->insn->guesses | later->insn->guesses) & GUESS_TESTED_ONCE);
  return cause == ONLY_VOLATILE ||
         (cause == IN_FLIGHT && (earlier->traits & (TRAIT_SCALAR | TRAIT_WRITES)) == TRAIT_SCALAR);
}

// 0 where a barrier is missing, which only all the pairs together can place.
static u64 mend_of(const struct race_tally *tally, const struct access_record *later, const struct site *chain,
                   u32 links, const struct allocation *allocation) {
  const struct access_record *earlier = &tally->earlier;
  if (links) return chain[tally->cause == NOT_INVALIDATED ? links - 1 : 0].insn->address;
  if (tally->other_work) return 1;
  const struct insn *write = (earlier->traits & TRAIT_WRITES ? earlier : later)->insn;
  if (tally->cause == IN_FLIGHT) return 1 + earlier->queue;
  if (earlier->group == later->group) return tally->cause == LOST_UPDATE ? write->address : 0;
  // Assembly has no source lines by which to know the copies of one access.
  return write->program->object->language == LANGUAGE_ASSEMBLY ? fnv1a(allocation->name, strlen(allocation->name))
                                                               : write->address;
}

void report_race(struct findings *findings, struct heap_cursor *cursor, const struct current_access *current,
                 const struct race_tally *tally, const struct allocation *allocation) {
  static const char *const names[] = {[NO_SYNC] = "no-sync",
                                      [IN_FLIGHT] = "in-flight",
                                      [NOT_WRITTEN_BACK] = "not-written-back",
                                      [NOT_INVALIDATED] = "not-invalidated",
                                      [NARROW_SCOPE] = "narrow-scope",
                                      [STALE_POLL] = "stale-poll",
                                      [UNMARKED_FLAG] = "unmarked-flag",
                                      [LOST_UPDATE] = "lost-update",
                                      [ONLY_VOLATILE] = "no-sync"};
  const struct access_record *earlier = &tally->earlier, *later = &current->record;
  const struct insn *insn = earlier->insn ?: later->insn;
  struct explanation explanation = {{current, earlier, tally->other_work, cursor, false, false},
                                    tally->cause,
                                    insn ? insn->program : NULL,
                                    tally->line_was_loaded};
  struct site chain[2], sites[] = {site_of(earlier, role_of(earlier), earlier->insn, (i32)tally->earlier_lane),
                                   site_of(later, role_of(later), later->insn, __builtin_ctzll(tally->lanes))};
  u32 links = find_chain(&explanation.pair, tally->cause, chain);
  findings_add(findings, &(struct finding){.kind = "race",
                                           .mend = mend_of(tally, later, chain, links, allocation),
                                           .cause = names[tally->cause],
                                           .is_warning = is_only_a_warning(&explanation.pair, tally->cause),
                                           .may_be_harmless = suspect_of(&explanation.pair),
                                           .moment = {current->round, later->group, current->sequence, tally->address},
                                           .count = (u64)__builtin_popcountll(tally->lanes),
                                           .sites = sites,
                                           .site_count = 2,
                                           .chain = chain,
                                           .chain_count = links,
                                           .space = space_name(current->rules->space),
                                           .buffer = allocation,
                                           .offset = (i64)(tally->address - (allocation ? allocation->address : 0)),
                                           .describe = describe,
                                           .context = &explanation});
}

void report_late_company(struct findings *findings, const struct work *isolated) {
  char *message =
      format_text("%s ran before any other stream had work, so only a summary of it was kept, which cannot tell "
                  "whether its flags order a later access of another stream; queue both before running either",
                  isolated->name);
  findings_add_gap(findings, "race", "late-stream", message);
  free(message);
}
