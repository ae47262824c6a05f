// The phrases that every form of report shares.
#include "tools/report/phrases.h"

#include "tools/report/report.h"

#include <inttypes.h>

// What all of a finding's sites have, and agree in.
struct agreement {
  bool kernel, device, dispatch, workgroup;
};

static struct agreement agreement_of(const struct report_finding *finding) {
  const struct report_site *first = site_at(finding, 0);
  struct agreement all = {*first->kernel, first->device.is_set, first->dispatch.is_set, first->workgroup.is_set};
  VEC_EACH (site, &finding->sites) {
    all.kernel &= same_text(site->kernel, first->kernel);
    all.device &= same_optional(site->device, first->device);
    all.dispatch &= same_optional(site->dispatch, first->dispatch);
    all.workgroup &= same_triple(site->workgroup, first->workgroup) && site->waves <= 1;
  }
  all.workgroup &= all.dispatch;
  return all;
}

static void say_argument(FILE *out, const struct report_finding *finding) {
  const struct report_site *found = NULL;
  VEC_EACH (site, &finding->sites)
    if (site->argument.is_set) found = site;
  if (!found) return;
  const char *name = found->argument_name;
  if (*found->tensor) fprintf(out, " (%s, %s)", name, found->tensor);
  else if (*name && !same_text(name, finding->buffer)) fprintf(out, " (%s)", name);
  else if (!*name && !starts_with(finding->buffer, "argument "))
    fprintf(out, " (argument %" PRId64 ")", found->argument.value);
}

static void say_address(FILE *out, const struct report_finding *finding) {
  i64 offset = finding->offset.value;
  bool is_lds = same_text(finding->space, "lds");
  if (*finding->buffer) fprintf(out, ", byte %" PRId64 " of %s", offset, finding->buffer);
  else if (same_text(finding->space, "global")) fprintf(out, ", address 0x%" PRIx64, (u64)offset);
  else if (!finding->offset.is_set) fputs(is_lds ? ", LDS" : "", out);
  else if (is_lds) fprintf(out, ", LDS byte %" PRId64, offset);
  else if (same_text(finding->space, "scratch")) fprintf(out, ", scratch byte %" PRId64, offset);
}

void say_where(FILE *out, const struct report_finding *finding) {
  const struct report_site *site = site_at(finding, 0);
  struct agreement all = agreement_of(finding);
  if (!all.kernel) fputs(*finding->target ? finding->target : "on the device", out);
  else fprintf(out, *finding->target ? "%s (%s)" : "%s", site->kernel, finding->target);
  if (all.device) fprintf(out, ", device %" PRId64, site->device.value);
  if (all.workgroup) fprintf(out, ", workgroup (%s)", triple_text(site->workgroup).text);
  say_address(out, finding);
  say_argument(out, finding);
  if (*finding->path) fprintf(out, ", in %s", finding->path);
  if (finding->count > 1) fprintf(out, "; %s", counted((u64)finding->count, "time").text);
  if (finding->count > 1 && finding->workgroups.value > 1)
    fprintf(out, " in %s", counted((u64)finding->workgroups.value, "workgroup").text);
  if (finding->tests.count) fprintf(out, "; in %s", finding->tests.items[0]);
  if (finding->tests.count > 1) fprintf(out, " and %s", counted(finding->tests.count - 1, "more test").text);
  VEC_EACH (engine, &finding->engines) fprintf(out, "%s%s", engine == finding->engines.items ? "; by " : ", ", *engine);
}

void say_actor(FILE *out, const struct report_finding *finding, const struct report_site *site) {
  struct agreement all = agreement_of(finding);
  u64 waves = (u64)site->waves;
  if (waves && site->wave.is_set) fprintf(out, "wave %" PRId64, site->wave.value);
  else if (waves) fputs(counted(waves, "wave").text, out);
  else fputs(site->role, out);
  if (!waves && site->wave.is_set) fprintf(out, " by wave %" PRId64, site->wave.value);
  if (!waves && site->lane.is_set) fprintf(out, ", lane %" PRId64, site->lane.value);
  if (site->workgroup.is_set && !(all.workgroup && same_triple(site->workgroup, site_at(finding, 0)->workgroup)))
    fprintf(out, " of workgroup (%s)", triple_text(site->workgroup).text);
  if (!all.dispatch && site->dispatch.is_set)
    fprintf(out, " in %s (dispatch %" PRId64 ")", site->kernel, site->dispatch.value);
  if (!all.device && site->device.is_set) fprintf(out, " on device %" PRId64, site->device.value);
  if (waves > 1 && site->wave.is_set) fprintf(out, " and %s more", grouped(waves - 1).text);
  if (waves) fprintf(out, ": %s", site->role);
}

void say_frame(FILE *out, const struct report_site *site, const struct report_frame *frame) {
  bool is_own = site && frame == &site->frame;
  if (frame->line) fprintf(out, "%s:%" PRId64, frame->file, frame->line);
  else if (is_own && site->pc.is_set) fprintf(out, ".text+0x%" PRIx64, (u64)site->pc.value);
  else fputs(*frame->function || !is_own ? frame->function : site->role, out);
}

void say_positions(FILE *out, const struct report_finding *finding) {
  fputs(site_at(finding, 0)->kernel, out);
  VEC_EACH (site, &finding->sites) {
    fputs(site != finding->sites.items ? ", " : *site->kernel ? ": " : "", out);
    say_position(out, site);
  }
}

void say_mismatch(FILE *out, const struct output_comparison *comparison) {
  const struct first_mismatch *first = comparison->first;
  fprintf(out, "%s differs from what was expected in %s of %s", comparison->buffer,
          grouped((u64)comparison->mismatches).text, counted((u64)comparison->elements, "element").text);
  if (first) fprintf(out, "; element %" PRId64 " is %s, not %s", first->index, first->value, first->expected);
  if (*comparison->largest_error) fprintf(out, "; the largest error is %s", comparison->largest_error);
}

static void say_work(FILE *out, const struct report *report) {
  u64 launches = 0, instructions = 0, unchecked = 0;
  VEC_EACH (dispatch, &report->dispatches) {
    launches += (u64)MAX(dispatch->launches.value, 1);
    unchecked += (u64)dispatch->unchecked;
    instructions += (u64)dispatch->instructions.value;
  }
  if (report->scanned)
    fprintf(out, "scanned %s in %s", counted((u64)report->scanned->kernels, "kernel").text,
            counted((u64)report->scanned->files, "file").text);
  else if (launches == 1) fprintf(out, "%s (%s)", report->dispatches.items->kernel, report->dispatches.items->target);
  else fprintf(out, "%s launches", grouped(launches).text);
  if (unchecked) fprintf(out, ", %s unchecked", grouped(unchecked).text);
  if (report->device && *report->device->name) fprintf(out, " on %s", report->device->name);
  if (report->runs.count > 1) fprintf(out, ", %zu runs", report->runs.count);
  if (instructions) fprintf(out, ", %s", counted(instructions, "wave instruction").text);
}

static void say_schedules(FILE *out, const struct report *report) {
  u64 most = 0, open = 0;
  VEC_EACH (dispatch, &report->dispatches) {
    if (dispatch->schedules) most = MAX(most, (u64)dispatch->schedules->tried);
    open += !dispatch->schedules || !dispatch->schedules->complete;
  }
  bool is_one = report->dispatches.count == 1;
  if (!most || (most == 1 && report->outcome != OUTCOME_CLEAN)) return;
  if (open) fprintf(out, "; %s%s tried, not all", is_one || most == 1 ? "" : "up to ", counted(most, "schedule").text);
  else if (most > 1 && is_one) fprintf(out, "; all %s", counted(most, "schedule").text);
  else fputs("; this holds for every schedule", out);
}

void say_summary(FILE *out, const struct report *report) {
  u64 errors = 0;
  VEC_EACH (finding, &report->findings) errors += finding_is_error(finding);
  u64 warnings = report->findings.count - errors;
  bool is_unchecked =
      (report->source != SOURCE_EMULATED && !report->consan) || (report->settings && !report->settings->checks.count);
  if (errors) fprintf(out, "%s%s", counted(errors, "error").text, warnings ? ", " : "");
  if (warnings) fputs(counted(warnings, "warning").text, out);
  if (!errors && !warnings) fputs(is_unchecked ? "no checks were on" : "no findings", out);
  if (report->inconclusive) fputs(", but inconclusive: no exact engine ran", out);
  if (report->suppressed.count) fprintf(out, ", %s suppressed", grouped(report->suppressed.count).text);
  if (report->output != OUTPUT_UNCHECKED) fprintf(out, ", output %s", output_names[report->output]);
  if (report->exit_status.value) fprintf(out, ", exit status %" PRId64, report->exit_status.value);
  fputs("; ", out);
  say_work(out, report);
  say_schedules(out, report);
}

void say_outcome(FILE *out, const struct report *report) {
  fprintf(out, "%s: ", outcome_names[report->outcome]);
  say_summary(out, report);
}
