// The list of suspects.
#include "checkers/suspects.h"

#include "isa/program.h"
#include "support/hash.h"

static u64 insn_key(const struct insn *insn) {
  return insn ? hash_pair(insn->program->object->hash, insn->address) : 1;
}

// A sum, because the pair has no order.
u64 pair_key(const struct insn *a, const struct insn *b) { return insn_key(a) + insn_key(b); }

static u64 access_key(struct access_name access) {
  return hash_pair(access.group,
                   (u64)access.number << 24 | (u64)access.wave << 16 | (u64)access.queue << 8 | access.space);
}

void suspects_add(struct suspects *suspects, struct access_name access, u64 start, u64 end, const struct insn *a,
                  const struct insn *b) {
  if (++suspects->count > MOST_SUSPECTS) return;
  struct suspect_pair *pair = map_get(&suspects->pairs, pair_key(a, b));
  if (!pair) {
    pair = arena_copy(&suspects->arena, &(struct suspect_pair){pair_key(a, b), {a, b}, false}, sizeof *pair);
    map_put(&suspects->pairs, pair->key, pair);
  }
  u64 key = hash_pair(hash_pair(access_key(access), pair->key), start);
  struct suspect *known = map_get(&suspects->by_start, key);
  if (!known) {
    known = arena_copy(&suspects->arena,
                       &(struct suspect){pair, start, end, map_get(&suspects->by_access, access_key(access))},
                       sizeof *known);
    map_put(&suspects->by_access, access_key(access), known);
    map_put(&suspects->by_start, key, known);
  }
  known->end = MAX(known->end, end);
}

const struct suspect *suspects_of(const struct suspects *suspects, struct access_name access) {
  return map_get(&suspects->by_access, access_key(access));
}

void suspects_confirm(struct suspects *suspects, u64 pair) {
  struct suspect_pair *known = map_get(&suspects->pairs, pair);
  suspects->live_pairs += !known->is_live;
  known->is_live = true;
}

void suspects_free(struct suspects *suspects) {
  map_free(&suspects->pairs);
  map_free(&suspects->by_access);
  map_free(&suspects->by_start);
  arena_free(&suspects->arena);
}
