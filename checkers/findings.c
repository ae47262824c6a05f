// Keeps one finding per kind, cause and pair of sites, with its earliest witness.
#include "checkers/findings.h"

#include "checkers/suspects.h"
#include "support/hash.h"

#include <string.h>

void findings_init(struct findings *findings, const struct work_list *works) {
  *findings = (struct findings){.works = works};
  pthread_mutex_init(&findings->lock, NULL);
}

static void free_kept(struct kept_finding *kept) {
  map_free(&kept->groups);
  arena_free(&kept->arena);
  free(kept);
}

void findings_clear(struct findings *findings) {
  MAP_EACH (entry, &findings->by_identity) free_kept(entry->value);
  map_free(&findings->by_identity);
  findings->provisional = 0;
}

void findings_free(struct findings *findings) {
  findings_clear(findings);
  VEC_EACH (gap, &findings->gaps) free(gap->message);
  VEC_FREE(&findings->gaps);
  pthread_mutex_destroy(&findings->lock);
}

static u64 identity_of(const struct finding *finding) {
  u64 identity = fnv1a(finding->kind, strlen(finding->kind));
  if (finding->cause) identity = fnv1a_more(identity, finding->cause, strlen(finding->cause));
  if (finding->site_count)
    identity += pair_key(finding->sites[0].insn, finding->site_count > 1 ? finding->sites[1].insn : NULL);
  if (finding->subject) identity = fnv1a_more(identity, finding->subject, strlen(finding->subject));
  if (finding->site_count == 1 && !finding->sites->insn)
    identity += fnv1a(finding->sites->role, strlen(finding->sites->role));
  return identity + finding->is_warning;
}

static int compare_moments(const struct moment *a, const struct moment *b) {
  const u64 left[] = {a->round, a->group, a->sequence, a->address},
            right[] = {b->round, b->group, b->sequence, b->address};
  for (size_t i = 0; i < COUNT_OF(left); i++)
    if (left[i] != right[i]) return left[i] < right[i] ? -1 : 1;
  return 0;
}

static const char *keep_text(struct arena *arena, const char *text) {
  return text ? arena_text(arena, text, strlen(text)) : NULL;
}

static struct placed_site *place_sites(const struct findings *findings, struct arena *arena, const struct site *sites,
                                       u32 count, const struct allocation *buffer) {
  struct placed_site *placed = ARENA_ARRAY(arena, struct placed_site, count);
  for (u32 i = 0; i < count; i++) {
    const struct work *work = work_of(findings->works, sites[i].group);
    placed[i] =
        (struct placed_site){sites[i], sites[i].insn ? sites[i].insn->program->kernel->plain_name : "", .argument = -1};
    placed[i].site.role = keep_text(arena, sites[i].role);
    if (!work) continue;
    placed[i].work_name = work->name;
    placed[i].work_number = work->number;
    placed[i].stream = work->stream;
    placed[i].gpu = work->gpu;

    placed[i].origin = work->origin;
    if (buffer) placed[i].argument = work_argument_into(work, buffer->address, buffer->bytes);
    work_group_id(work, sites[i].group, placed[i].group_id);
  }
  return placed;
}

static void make_witness(const struct findings *findings, struct kept_finding *kept, const struct finding *occurrence) {
  struct arena *arena = &kept->arena;
  struct finding *finding = &kept->finding;
  arena_reset(arena);
  kept->schedule = NULL;
  kept->step_count = 0;

  *finding = *occurrence;
  if (finding->describe) finding->describe(finding, arena, finding->context);
  const char **texts[] = {&finding->message, &finding->detail, &finding->fix};
  for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = keep_text(arena, *texts[i]);
  kept->sites = place_sites(findings, arena, finding->sites, finding->site_count, finding->buffer);
  kept->chain = place_sites(findings, arena, finding->chain, finding->chain_count, NULL);
  const struct allocation *buffer = finding->buffer ?: &(struct allocation){0};
  kept->buffer_name = keep_text(arena, buffer->name);
  kept->allocated_at = buffer->allocated_at;
  kept->freed_at = buffer->freed_at;
  kept->is_in_image = buffer->is_image;
  finding->buffer = NULL;

  finding->sites = finding->chain = NULL;
}

void findings_add(struct findings *findings, const struct finding *finding) {
  if (findings->admits && !findings->admits(findings, finding)) return;
  u64 identity = identity_of(finding), group = finding->moment.group;
  pthread_mutex_lock(&findings->lock);
  struct kept_finding *kept = map_get(&findings->by_identity, identity);
  if (!kept) map_put(&findings->by_identity, identity, kept = NEW(struct kept_finding));
  if (!kept->count || kept->schedule || compare_moments(&finding->moment, &kept->finding.moment) < 0)
    make_witness(findings, kept, finding);
  // ConSan, whose view `admits` stands for, does not follow values.
  const struct work *work = finding->may_be_harmless && !findings->admits ? work_of(findings->works, group) : NULL;
  u64 launch = work && (!kept->count || kept->provisional_for == work->first_group) ? work->first_group : 0;
  findings->provisional += (size_t)(launch != 0) - (kept->provisional_for != 0);
  kept->provisional_for = launch;
  kept->count += MAX(finding->count, 1);
  kept->last_group = MAX(kept->last_group, group);

  uintptr_t groups = (uintptr_t)map_get(&kept->groups, group / 32) | (uintptr_t)1 << group % 32;
  map_put(&kept->groups, group / 32, (void *)groups); // NOLINT(performance-no-int-to-ptr): the value is a bit set
  pthread_mutex_unlock(&findings->lock);
}

// Of several messages the first in the alphabet stays, so that the order of threads does not matter.
void findings_add_gap(struct findings *findings, const char *check, const char *name, const char *message) {
  pthread_mutex_lock(&findings->lock);
  struct coverage_gap *known = NULL;
  VEC_EACH (gap, &findings->gaps)
    if (!strcmp(gap->check, check) && !strcmp(gap->name, name)) known = gap;
  if (!known) {
    VEC_PUSH(&findings->gaps, (struct coverage_gap){check, name, copy_text(message)});
  } else if (strcmp(message, known->message) < 0) {
    free(known->message);
    known->message = copy_text(message);
  }
  pthread_mutex_unlock(&findings->lock);
}

bool findings_occur_from(const struct findings *findings, u64 first_group, bool only_errors) {
  MAP_EACH (entry, &findings->by_identity) {
    const struct kept_finding *kept = entry->value;
    if (kept->last_group >= first_group && !(only_errors && kept->finding.is_warning)) return true;
  }
  return false;
}

void findings_adopt(struct findings *findings, struct findings *from, u64 identity, const char *schedule,
                    const struct site *steps, u32 step_count) {
  struct kept_finding *kept = map_get(&from->by_identity, identity);
  map_remove(&from->by_identity, identity);
  map_put(&findings->by_identity, identity, kept);
  kept->schedule = keep_text(&kept->arena, schedule);
  kept->steps = place_sites(findings, &kept->arena, steps, kept->step_count = step_count, NULL);
}

u64 kept_finding_pair(const struct kept_finding *kept) {
  return kept->finding.site_count == 2 ? pair_key(kept->sites[0].site.insn, kept->sites[1].site.insn) : 0;
}

void findings_dismiss(struct findings *findings, u64 first_group, u64 pair) {
  VEC(u64) dismissed = {0};
  MAP_EACH (entry, &findings->by_identity) {
    const struct kept_finding *kept = entry->value;
    if (kept->provisional_for == first_group && kept_finding_pair(kept) == pair) VEC_PUSH(&dismissed, entry->key);
  }
  VEC_EACH (identity, &dismissed) {
    free_kept(map_get(&findings->by_identity, *identity));
    map_remove(&findings->by_identity, *identity);
    findings->provisional--;
  }
  VEC_FREE(&dismissed);
}

void findings_settle(struct findings *findings, u64 first_group) {
  MAP_EACH (entry, &findings->by_identity) {
    struct kept_finding *kept = entry->value;
    if (kept->provisional_for != first_group) continue;
    kept->provisional_for = 0;
    findings->provisional--;
  }
}

u64 kept_finding_groups(const struct kept_finding *kept) {
  u64 count = 0;
  MAP_EACH (entry, &kept->groups) count += (u64)__builtin_popcountll((uintptr_t)entry->value);
  return count;
}

static int compare_entries(const void *left, const void *right) {
  const struct map_entry *a = left, *b = right;
  const struct kept_finding *first = a->value, *second = b->value;
  int order = compare_moments(&first->finding.moment, &second->finding.moment);
  return order ? order : (a->key > b->key) - (a->key < b->key);
}

struct kept_finding **findings_sorted(const struct findings *findings, struct arena *arena) {
  size_t count = 0;
  struct map_entry *entries = ARENA_ARRAY(arena, struct map_entry, findings->by_identity.count);
  MAP_EACH (entry, &findings->by_identity) entries[count++] = *entry;
  qsort(entries, count, sizeof *entries, compare_entries);
  struct kept_finding **sorted = ARENA_ARRAY(arena, struct kept_finding *, count);
  for (size_t i = 0; i < count; i++) sorted[i] = entries[i].value;
  return sorted;
}
