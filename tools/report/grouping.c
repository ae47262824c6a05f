// Findings are one if a checker says that they share a mend, or if they are copies of one source position. Without line
// tables, copies are those that say the same of the same buffer.
#include "tools/report/grouping.h"

#include "support/hash.h"
#include "support/map.h"
#include "tools/report/finding_id.h"
#include "tools/report/report.h"

static size_t root_of(size_t *parents, size_t index) {
  while (parents[index] != index) index = parents[index] = parents[parents[index]];
  return index;
}

// Puts a finding in one set with the first that has the same rule and `trait`.
static void unite(size_t *parents, struct map *firsts, const struct report_finding *finding, size_t index, u64 trait) {
  u64 key = hash_pair(hash_text(trait, finding_rule(finding).text), finding->severity << 1 | !*finding->compiler);
  if (!map_get(firsts, key)) map_put(firsts, key, &parents[index]);
  size_t first = root_of(parents, (size_t)((size_t *)map_get(firsts, key) - parents)), own = root_of(parents, index);
  parents[MAX(first, own)] = MIN(first, own);
}

static u64 copy_trait(const struct report_finding *finding) {
  const struct report_site *site = site_at(finding, 0);
  u64 object = hash_text(FNV1A_START, site->code_object);
  if (*site->frame.file || !*site->code_object || *finding->mend || same_text(finding->kind, "missing-wait") ||
      same_text(finding->kind, "barrier"))
    return hash_text(object, source_id(finding->id).text);
  return hash_text(hash_text(hash_text(object, site->kernel), finding->buffer), finding->message);
}

static void add_pair(struct arena *arena, struct report_finding *lead, struct report_finding pair) {
  pair.pairs = (finding_list){0};
  LIST_PUSH(arena, &lead->pairs, pair);
}

// Gives each group's first finding its pairs, and drops the others.
static void group_findings(struct arena *arena, finding_list *findings) {
  size_t *parents = allocate(findings->count * sizeof *parents), kept = 0;
  struct map firsts = {0};
  for (size_t i = 0; i < findings->count; i++) {
    const struct report_finding *finding = &findings->items[i];
    parents[i] = i;
    if (*finding->id) unite(parents, &firsts, finding, i, copy_trait(finding));
    if (*finding->id && *finding->mend) unite(parents, &firsts, finding, i, hash_text(FNV1A_START, finding->mend));
  }
  for (size_t i = 0; i < findings->count; i++) {
    struct report_finding *finding = &findings->items[i], *lead = &findings->items[root_of(parents, i)];
    if (lead == finding) continue;
    if (!lead->pairs.count) add_pair(arena, lead, *lead);
    add_pair(arena, lead, *finding);
    lead->count = count_sum(lead->count, finding->count);
  }
  for (size_t i = 0; i < findings->count; i++)
    if (parents[i] == i) findings->items[kept++] = findings->items[i];
  findings->count = kept;
  map_free(&firsts);
  free(parents);
}

// A misused barrier is the likely cause of races, and a race of what else went wrong.
enum urgency { MISUSED_BARRIER, RACE, OTHER_ERROR, WARNING, URGENCY_COUNT };

static enum urgency urgency_of(const struct report_finding *finding, bool has_race) {
  if (finding->leads && (has_race || finding_is_error(finding))) return MISUSED_BARRIER;
  if (!finding_is_error(finding)) return WARNING;
  return finding_kind_has(finding->kind, NULL, FINDING_IS_RACE) ? RACE : OTHER_ERROR;
}

static void group_list(struct arena *arena, finding_list *findings) {
  if (!findings->count) return;
  group_findings(arena, findings);
  finding_list sorted = {0};
  bool has_race = false;
  VEC_EACH (finding, findings) has_race |= urgency_of(finding, false) == RACE;
  for (enum urgency urgency = 0; urgency < URGENCY_COUNT; urgency++)
    VEC_EACH (finding, findings)
      if (urgency_of(finding, has_race) == urgency) LIST_PUSH(arena, &sorted, *finding);
  *findings = sorted;
}

void report_group(struct report *report) {
  group_list(&report->arena, &report->findings);
  group_list(&report->arena, &report->suppressed);
}

void add_ungrouped(struct arena *arena, finding_list *all, const finding_list *findings) {
  VEC_EACH (finding, findings) {
    if (!finding->pairs.count) LIST_PUSH(arena, all, *finding);
    VEC_EACH (pair, &finding->pairs) LIST_PUSH(arena, all, *pair);
  }
}
