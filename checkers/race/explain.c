// Races as findings: both accesses, the chain that was found, the leg that is missing, and its mend.
#include "checkers/race/race.h"

struct explanation {
  const struct visit *visit;
  const struct tally *tally;
};

static const char *role_of(const struct record *record) {
  return access_role(is_atomic(record) ? ACCESS_ATOMIC : record->traits & TRAIT_WRITES ? ACCESS_STORE : ACCESS_LOAD);
}

static const char *wait_for(enum generation generation, enum queue queue) {
  static const char *const waits[][QUEUE_COUNT] = {
      {"s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0", "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(0)", "", ""},
      {"s_wait_loadcnt 0", "s_wait_storecnt 0", "s_wait_dscnt 0", "s_wait_kmcnt 0", "s_wait_asynccnt 0",
       "s_wait_tensorcnt 0"},
  };
  return waits[generation >= GFX12][queue];
}

static const char *hip_fence(struct arena *arena, const char *order, enum scope scope) {
  static const char *const names[] = {
      [SCOPE_GROUP] = "workgroup", [SCOPE_CLUSTER] = "cluster", [SCOPE_DEVICE] = "agent"};
  return arena_format(arena, "__builtin_amdgcn_fence(__ATOMIC_%s, \"%s\") or %s", order, names[scope],
                      scope == SCOPE_GROUP ? "__syncthreads()" : "__threadfence()");
}

static const char *device_scope_bits(enum generation generation) {
  return generation == GFX9 ? "sc1" : generation == GFX11 ? "glc" : "scope:SCOPE_DEV";
}

static void explain_no_sync(struct finding *finding, struct arena *arena, const struct visit *visit,
                            const struct record *earlier) {
  bool is_lds = visit->setting->space == SPACE_LDS;
  finding->message = arena_format(arena, "nothing orders these two %s accesses", is_lds ? "LDS" : "global");
  if (!work_has(visit->setting->work, earlier->group)) {
    finding->detail = "They are in different streams, and no event or host synchronisation lies between them.";
    finding->fix = "use one stream, or record an event after the first and wait for it with hipStreamWaitEvent";
  } else if (earlier->group == visit->record.group) {
    finding->fix = "put a workgroup barrier between them";
  } else {
    finding->detail = "They are in different workgroups, which a workgroup barrier does not order.";
    finding->fix = "make both atomic, split the kernel in two, or hand over through a flag: __threadfence() and an "
                   "atomic store after the first, an atomic load and __threadfence() before the second";
  }
}

static void explain_in_flight(struct finding *finding, struct arena *arena, const struct visit *visit,
                              const struct record *earlier) {
  const char *wait = wait_for(earlier->insn->program->config.target->generation, earlier->queue);
  if (same_wave(earlier, &visit->record)) {
    finding->message = "a copy is still in flight when its own wave touches the same bytes";
    finding->fix = arena_format(arena, "put %s between them", wait);
    return;
  }
  finding->message =
      arena_format(arena, "the %s is still in flight when its wave lets the other go on", role_of(earlier));
  finding->detail = finding->is_warning
                        ? "It is a scalar load, which LLVM leaves in flight across a barrier even in correct source."
                        : "The waves are synchronised, but no wait for the first access comes before that.";
  finding->fix = arena_format(arena, "put %s before the barrier or the releasing write", wait);
  if (!(earlier->traits & TRAIT_ASYNC))
    finding->fix =
        arena_format(arena, "%s; in HIP, %s", finding->fix, hip_fence(arena, "RELEASE", scope_between(visit, earlier)));
}

static void explain_not_invalidated(struct finding *finding, struct arena *arena, const struct visit *visit,
                                    const struct record *earlier) {
  const struct memory_rules *rules = visit->setting->rules;
  enum scope scope = scope_between(visit, earlier);
  bool is_scalar = stale_cache(visit, earlier) == CACHE_SCALAR;
  finding->message = arena_format(arena, "the %s may get a stale line from %s", role_of(&visit->record),
                                  is_scalar ? "the scalar cache" : "a cache");
  finding->detail = "The write has been released, but the reader's caches were not invalidated after it synchronised.";
  finding->fix = is_scalar ? "put s_dcache_inv after the synchronising read; in HIP, do not read this through a const "
                             "__restrict__ pointer"
                           : arena_format(arena, "wait for the synchronising read, then %s; in HIP, %s",
                                          scope == SCOPE_DEVICE ? rules->invalidate_device : rules->invalidate_group,
                                          hip_fence(arena, "ACQUIRE", scope));
}

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  const struct explanation *explanation = context;
  const struct visit *visit = explanation->visit;
  const struct record *earlier = &explanation->tally->earlier;
  const struct insn *insn = earlier->insn ? earlier->insn : visit->record.insn;
  enum generation generation = insn ? insn->program->config.target->generation : GFX9;
  switch (explanation->tally->cause) {
  case IN_FLIGHT: explain_in_flight(finding, arena, visit, earlier); return;
  case NOT_INVALIDATED: explain_not_invalidated(finding, arena, visit, earlier); return;
  case NOT_WRITTEN_BACK:
    finding->message = "the write may still be in a cache that the other workgroup cannot see";
    finding->detail =
        "The waves are synchronised, but no write-back followed the write and completed before the release.";
    finding->fix = arena_format(
        arena, "put %s and %s before the releasing write; in HIP, %s", visit->setting->rules->write_back,
        wait_for(generation, generation == GFX9 ? QUEUE_LOAD : QUEUE_STORE), hip_fence(arena, "RELEASE", SCOPE_DEVICE));
    return;
  case NARROW_SCOPE:
    finding->message = "these two atomic accesses are not coherent as far apart as their waves are";
    finding->fix =
        arena_format(arena, "mark both with %s; in HIP, use __HIP_MEMORY_SCOPE_AGENT", device_scope_bits(generation));
    return;
  case STALE_POLL:
    finding->message = "this loop polls with a load that may hit a stale line for ever";
    finding->fix =
        arena_format(arena, "mark the load with %s; in HIP, use __hip_atomic_load with __HIP_MEMORY_SCOPE_AGENT",
                     device_scope_bits(generation));
    return;
  case UNMARKED_FLAG:
    finding->message = "a branch depends on an LDS value that another wave writes meanwhile";
    finding->detail = "Atomic and plain LDS accesses are the same instruction, so this is taken for a flag. If they "
                      "are plain in the source, it is a race.";
    finding->fix = "put a workgroup barrier between them, unless both are atomic";
    return;
  default: explain_no_sync(finding, arena, visit, earlier);
  }
}

static struct site site_of(const struct record *record, const char *role, const struct insn *insn, i32 lane) {
  return (struct site){role, insn, record->group, insn ? (i32)record->wave : -1, insn ? lane : -1, 0};
}

// Its two ends: clocks do not keep the hops in between.
static u32 find_chain(const struct visit *visit, const struct tally *tally, struct site chain[2]) {
  const struct record *earlier = &tally->earlier;
  if (tally->cause < IN_FLIGHT || tally->cause > NOT_INVALIDATED || same_wave(earlier, &visit->record)) return 0;
  const struct insn *left_at = frontier_of(visit, earlier)->left_at;
  const struct insn *met_at =
      earlier->group == visit->record.group ? visit->known->met_peers_at : visit->known->met_others_at;
  u32 count = 0;
  if (left_at) chain[count++] = site_of(earlier, left_at->flags & INSN_BARRIER ? "signal" : "release", left_at, -1);
  if (met_at) chain[count++] = site_of(&visit->record, met_at->flags & INSN_BARRIER ? "wait" : "acquire", met_at, -1);
  return count;
}

void report_tallies(struct scribe *scribe, const struct visit *visit, const struct allocation *allocation) {
  static const char *const names[] = {[NO_SYNC] = "no-sync",
                                      [IN_FLIGHT] = "in-flight",
                                      [NOT_WRITTEN_BACK] = "not-written-back",
                                      [NOT_INVALIDATED] = "not-invalidated",
                                      [NARROW_SCOPE] = "narrow-scope",
                                      [STALE_POLL] = "stale-poll",
                                      [UNMARKED_FLAG] = "unmarked-flag"};
  if (visit->is_muted) scribe->tally_count = 0;
  for (const struct tally *tally = scribe->tallies; tally < scribe->tallies + scribe->tally_count; tally++) {
    const struct record *earlier = &tally->earlier, *later = &visit->record;
    struct site chain[2], sites[] = {site_of(earlier, role_of(earlier), earlier->insn, (i32)tally->earlier_lane),
                                     site_of(later, role_of(later), later->insn, __builtin_ctzll(tally->lanes))};
    findings_add(scribe->race->context->findings,
                 &(struct finding){.kind = "race",
                                   .cause = names[tally->cause],
                                   .is_warning = tally->cause == UNMARKED_FLAG ||
                                                 (tally->cause == IN_FLIGHT &&
                                                  (earlier->traits & (TRAIT_SCALAR | TRAIT_WRITES)) == TRAIT_SCALAR),
                                   .moment = {visit->round, later->group, visit->sequence, tally->address},
                                   .count = (u64)__builtin_popcountll(tally->lanes),
                                   .sites = sites,
                                   .site_count = 2,
                                   .chain = chain,
                                   .chain_count = find_chain(visit, tally, chain),
                                   .space = space_name(visit->setting->space),
                                   .buffer = allocation ? allocation->name : NULL,
                                   .offset = (i64)(tally->address - (allocation ? allocation->address : 0)),
                                   .describe = describe,
                                   .context = &(struct explanation){visit, tally}});
  }
  scribe->tally_count = 0;
}

static u32 lane_at(u64 address, u64 origin, const struct record *record) {
  return (u32)(((address - origin) & low_bits(64 - ORIGIN_SHIFT)) / record->bytes % MAX_LANES);
}

void tally_race(const struct change *change, cell list, enum cause cause) {
  struct scribe *scribe = change->scribe;
  const struct record *earlier = &((const struct entry *)target_of(list))->record, *later = &change->visit->record;
  u32 first = lane_at(change->address, change->span->origin, later),
      last = lane_at(change->end - 1, change->span->origin, later);
  struct tally *tally = scribe->tallies;
  while (tally < scribe->tallies + scribe->tally_count &&
         (tally->earlier.insn != earlier->insn || tally->cause != cause))
    tally++;
  if (tally == scribe->tallies + TALLIES) {
    report_tallies(scribe, change->visit, change->span->allocation);
    tally = scribe->tallies;
  }
  if (tally == scribe->tallies + scribe->tally_count) {
    *tally =
        (struct tally){*earlier, cause, 0, change->address, lane_at(change->address, list >> ORIGIN_SHIFT, earlier)};
    scribe->tally_count++;
  }
  tally->lanes |= low_bits(last + 1) & ~low_bits(first);
}
