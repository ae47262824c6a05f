// The phrases that every form of report shares.
#include "tools/report/phrases.h"

#include "tools/report/report.h"

#include <inttypes.h>

static bool sites_agree(const json_t *finding, const char *key) {
  const json_t *sites = json_object_get(finding, "sites"), *first = json_object_get(json_array_get(sites, 0), key);
  JSON_EACH (site, sites) {
    if (!json_equal(first, json_object_get(site, key))) return false;
  }
  return first;
}

static bool is_in_one_workgroup(const json_t *finding) {
  const json_t *sites = json_object_get(finding, "sites");
  JSON_EACH (site, sites) {
    if (number_at(site, "waves") > 1) return false;
  }
  return sites_agree(finding, "dispatch") && sites_agree(finding, "workgroup");
}

static void say_argument(FILE *out, const json_t *finding) {
  const json_t *found = NULL;
  JSON_EACH (site, json_object_get(finding, "sites"))
    if (json_object_get(site, "argument")) found = site;
  const char *name = text_at(found, "argument_name"), *buffer = text_at(finding, "buffer");
  if (*text_at(found, "tensor")) fprintf(out, " (%s, %s)", name, text_at(found, "tensor"));
  else if (*name && strcmp(name, buffer) != 0) fprintf(out, " (%s)", name);
  else if (found && !*name && !starts_with(buffer, "argument "))
    fprintf(out, " (argument %" PRId64 ")", number_at(found, "argument"));
}

void say_where(FILE *out, const json_t *finding) {
  const json_t *site = json_array_get(json_object_get(finding, "sites"), 0);
  const char *target = text_at(finding, "target"), *buffer = text_at(finding, "buffer");
  if (!sites_agree(finding, "kernel")) fputs(*target ? target : "on the device", out);
  else fprintf(out, *target ? "%s (%s)" : "%s", text_at(site, "kernel"), target);
  if (sites_agree(finding, "device")) fprintf(out, ", device %" PRId64, number_at(site, "device"));
  if (is_in_one_workgroup(finding))
    fprintf(out, ", workgroup (%s)", triple_text(json_object_get(site, "workgroup")).text);
  i64 offset = number_at(finding, "offset");
  if (*buffer) fprintf(out, ", byte %" PRId64 " of %s", offset, buffer);
  else if (text_is(finding, "space", "global")) fprintf(out, ", address 0x%" PRIx64, (u64)offset);
  else if (!json_object_get(finding, "offset")) fputs(text_is(finding, "space", "lds") ? ", LDS" : "", out);
  else if (text_is(finding, "space", "lds")) fprintf(out, ", LDS byte %" PRId64, offset);
  else if (text_is(finding, "space", "scratch")) fprintf(out, ", scratch byte %" PRId64, offset);
  say_argument(out, finding);
  if (*text_at(finding, "path")) fprintf(out, ", in %s", text_at(finding, "path"));
  u64 count = (u64)number_at(finding, "count"), workgroups = (u64)number_at(finding, "workgroups");
  if (count > 1) fprintf(out, "; %s", counted(count, "time").text);
  if (count > 1 && workgroups > 1) fprintf(out, " in %s", counted(workgroups, "workgroup").text);
  size_t tests = length_at(finding, "tests");
  if (tests) fprintf(out, "; in %s", json_string_value(json_array_get(json_object_get(finding, "tests"), 0)) ?: "");
  if (tests > 1) fprintf(out, " and %s", counted(tests - 1, "more test").text);
  JSON_EACH (engine, json_object_get(finding, "engines"))
    fprintf(out, "%s%s", engine_index ? ", " : "; by ", json_string_value(engine) ?: "");
}

void say_actor(FILE *out, const json_t *finding, const json_t *site) {
  const json_t *first = json_array_get(json_object_get(finding, "sites"), 0);
  const json_t *workgroup = json_object_get(site, "workgroup");
  u64 waves = (u64)number_at(site, "waves");
  bool has_wave = json_object_get(site, "wave");
  if (waves && has_wave) fprintf(out, "wave %" PRId64, number_at(site, "wave"));
  else if (waves) fputs(counted(waves, "wave").text, out);
  else fputs(text_at(site, "role"), out);
  if (!waves && has_wave) fprintf(out, " by wave %" PRId64, number_at(site, "wave"));
  if (!waves && json_object_get(site, "lane")) fprintf(out, ", lane %" PRId64, number_at(site, "lane"));
  if (workgroup && !(is_in_one_workgroup(finding) && json_equal(workgroup, json_object_get(first, "workgroup"))))
    fprintf(out, " of workgroup (%s)", triple_text(workgroup).text);
  if (!sites_agree(finding, "dispatch") && json_object_get(site, "dispatch"))
    fprintf(out, " in %s (dispatch %" PRId64 ")", text_at(site, "kernel"), number_at(site, "dispatch"));
  if (!sites_agree(finding, "device") && json_object_get(site, "device"))
    fprintf(out, " on device %" PRId64, number_at(site, "device"));
  if (waves > 1 && has_wave) fprintf(out, " and %s more", grouped(waves - 1).text);
  if (waves) fprintf(out, ": %s", text_at(site, "role"));
}

void say_position(FILE *out, const json_t *frame) {
  i64 line = number_at(frame, "line");
  if (line) fprintf(out, "%s:%" PRId64, text_at(frame, "file"), line);
  else if (json_object_get(frame, "pc")) fprintf(out, ".text+%s", text_at(frame, "pc"));
  else fputs(text_at(frame, *text_at(frame, "function") ? "function" : "role"), out);
}

void say_positions(FILE *out, const json_t *finding) {
  const json_t *sites = json_object_get(finding, "sites");
  fputs(text_at(json_array_get(sites, 0), "kernel"), out);
  JSON_EACH (site, sites) {
    if (site_index || *text_at(site, "kernel")) fputs(site_index ? ", " : ": ", out);
    say_position(out, site);
  }
}

void say_mismatch(FILE *out, const json_t *expectation) {
  const json_t *first = json_object_get(expectation, "first");
  fprintf(out, "%s differs from what was expected in %s of %s; element %" PRId64 " is %s, not %s",
          text_at(expectation, "buffer"), grouped((u64)number_at(expectation, "mismatches")).text,
          counted((u64)number_at(expectation, "elements"), "element").text, number_at(first, "index"),
          text_at(first, "value"), text_at(first, "expected"));
  if (json_object_get(expectation, "largest_error"))
    fprintf(out, "; the largest error is %s", text_at(expectation, "largest_error"));
}

static void say_work(FILE *out, const json_t *report) {
  const json_t *dispatches = json_object_get(report, "dispatches"), *first = json_array_get(dispatches, 0);
  u64 launches = 0, instructions = 0, unchecked = 0;
  JSON_EACH (dispatch, dispatches) {
    launches += (u64)MAX(number_at(dispatch, "launches"), 1);
    unchecked += (u64)number_at(dispatch, "unchecked");
    instructions += (u64)number_at(dispatch, "instructions");
  }
  const json_t *scanned = json_object_get(report, "scanned");
  if (scanned)
    fprintf(out, "scanned %s in %s", counted((u64)number_at(scanned, "kernels"), "kernel").text,
            counted((u64)number_at(scanned, "files"), "file").text);
  else if (launches == 1) fprintf(out, "%s (%s)", text_at(first, "kernel"), text_at(first, "target"));
  else fprintf(out, "%s launches", grouped(launches).text);
  if (unchecked) fprintf(out, ", %s unchecked", grouped(unchecked).text);
  const char *device = text_at(json_object_get(report, "device"), "name");
  if (*device) fprintf(out, " on %s", device);
  if (length_at(report, "runs") > 1) fprintf(out, ", %zu runs", length_at(report, "runs"));
  if (instructions) fprintf(out, ", %s", counted(instructions, "wave instruction").text);
}

static void say_schedules(FILE *out, const json_t *report) {
  u64 most = 0, open = 0;
  JSON_EACH (dispatch, json_object_get(report, "dispatches")) {
    const json_t *schedules = json_object_get(dispatch, "schedules");
    most = MAX(most, (u64)number_at(schedules, "tried"));
    open += !flag_at(schedules, "complete");
  }
  bool is_one = length_at(report, "dispatches") == 1;
  if (!most || (most == 1 && report_exit_status(report))) return;
  if (open) fprintf(out, "; %s%s tried, not all", is_one || most == 1 ? "" : "up to ", counted(most, "schedule").text);
  else if (most > 1 && is_one) fprintf(out, "; all %s", counted(most, "schedule").text);
  else fputs("; this holds for every schedule", out);
}

void say_summary(FILE *out, const json_t *report) {
  const json_t *findings = json_object_get(report, "findings");
  u64 errors = 0, suppressed = length_at(report, "suppressed");
  JSON_EACH (finding, findings) errors += finding_is_error(finding);
  u64 warnings = json_array_size(findings) - errors;
  const json_t *checks = json_object_get(json_object_get(report, "settings"), "checks");
  bool is_unchecked = (!text_is(report, "source", "emulated") && !json_object_get(report, "consan")) ||
                      (checks && !json_array_size(checks));
  if (errors) fprintf(out, "%s%s", counted(errors, "error").text, warnings ? ", " : "");
  if (warnings) fputs(counted(warnings, "warning").text, out);
  if (!errors && !warnings) fputs(is_unchecked ? "no checks were on" : "no findings", out);
  if (json_object_get(report, "inconclusive")) fputs(", but inconclusive: no exact engine ran", out);
  if (suppressed) fprintf(out, ", %s suppressed", grouped(suppressed).text);
  if (!text_is(report, "output", "unchecked")) fprintf(out, ", output %s", text_at(report, "output"));
  if (number_at(report, "exit_status")) fprintf(out, ", exit status %" PRId64, number_at(report, "exit_status"));
  fputs("; ", out);
  say_work(out, report);
  say_schedules(out, report);
}

void say_outcome(FILE *out, const json_t *report) {
  fprintf(out, "%s: ", text_at(report, "outcome"));
  say_summary(out, report);
}

char *phrase_text(phrase *say, const json_t *subject) {
  struct text_stream stream;
  say(text_begin(&stream), subject);
  return text_end(&stream);
}
