// One report from those of several processes.
#include "tools/report/merge.h"

#include "support/hash.h"
#include "support/map.h"
#include "tools/report/finding_id.h"
#include "tools/report/report.h"

static u64 dispatch_identity(const struct report_dispatch *dispatch) {
  u64 hash = hash_text(hash_text(FNV1A_START, dispatch->kernel), dispatch->code_object);
  return fnv1a_more(fnv1a_more(hash, dispatch->grid.at, sizeof dispatch->grid.at), dispatch->block.at,
                    sizeof dispatch->block.at);
}

static void add_to(struct optional *sum, struct optional more) {
  if (more.is_set) *sum = given(count_sum(sum->value, more.value));
}

static void merge_dispatches(struct report *report, const struct report *part) {
  struct map known = {0};
  VEC_EACH (dispatch, &report->dispatches)
    map_put(&known, dispatch_identity(dispatch), (void *)(dispatch - report->dispatches.items + 1));
  VEC_EACH (dispatch, &part->dispatches) {
    uintptr_t number = (uintptr_t)map_get(&known, dispatch_identity(dispatch));
    if (!number) {
      REPORT_ADD(report, &report->dispatches, dispatch_layout, *dispatch);
      continue;
    }
    struct report_dispatch *same = &report->dispatches.items[number - 1];
    add_to(&same->launches, dispatch->launches);
    add_to(&same->instructions, dispatch->instructions);
    same->unchecked = count_sum(same->unchecked, dispatch->unchecked);
    if (!same->schedules || !dispatch->schedules) continue;
    same->schedules->tried = MAX(same->schedules->tried, dispatch->schedules->tried);
    same->schedules->complete &= dispatch->schedules->complete;
  }
  map_free(&known);
}

static u64 finding_identity(const struct report_finding *finding) {
  u64 hash = hash_text(hash_text(hash_text(FNV1A_START, finding->kind), finding->cause), finding->message);
  VEC_EACH (site, &finding->sites) {
    hash = hash_pair(hash_text(hash_text(hash, site->kernel), site->code_object), (u64)site->pc.value);
    // What the host itself did has no instruction, only a line.
    const struct report_frame *caller = site->host.items;
    if (!site->pc.is_set && site->host.count)
      hash = hash_pair(hash_text(hash_text(hash, caller->function), caller->file), (u64)caller->line);
  }
  return hash_pair(hash, finding->severity);
}

static void merge_findings(struct report *report, finding_list *into, const finding_list *from) {
  struct map known = {0};
  if (from->count)
    VEC_EACH (finding, into) map_put(&known, finding_identity(finding), (void *)(finding - into->items + 1));
  VEC_EACH (finding, from) {
    uintptr_t number = (uintptr_t)map_get(&known, finding_identity(finding));
    if (!number) {
      REPORT_ADD(report, into, finding_layout, *finding);
      continue;
    }
    struct report_finding *same = &into->items[number - 1];
    same->count = count_sum(same->count, finding->count);
    add_to(&same->workgroups, finding->workgroups);
    VEC_EACH (test, &finding->tests) add_text(&report->arena, &same->tests, *test);
  }
  map_free(&known);
}

static void merge_coverage(struct report *report, const struct engine_coverage *more) {
  VEC_EACH (same, &report->coverage) {
    if (!same_text(same->engine, more->engine)) continue;
    same->accesses = count_sum(same->accesses, more->accesses);
    same->checked = count_sum(same->checked, more->checked);
    same->findings = count_sum(same->findings, more->findings);
    VEC_EACH (cap, &more->caps) add_note(&report->arena, &same->caps, "%s", *cap);
    return;
  }
  REPORT_ADD(report, &report->coverage, coverage_layout, *more);
}

void report_merge(struct report *report, const struct report *part) {
  size_t known = report->findings.count;
  merge_dispatches(report, part);
  merge_findings(report, &report->findings, &part->findings);
  merge_findings(report, &report->suppressed, &part->suppressed);
  VEC_EACH (engine, &part->coverage) merge_coverage(report, engine);
  report_stop(report, part->stopped_by);
  VEC_EACH (gap, &part->gaps) report_add_gap(report, gap->check, gap->name, "%s", gap->message);
  VEC_EACH (note, &part->notes) REPORT_NOTE(report, "%s", *note);
  VEC_EACH (target, &part->held_targets) add_note(&report->arena, &report->held_targets, "%s", *target);
  VEC_EACH (target, &part->run_targets) add_note(&report->arena, &report->run_targets, "%s", *target);
  if (report->findings.count > known) assign_finding_ids(&report->arena, &report->findings);
  report_decide(report);
}
