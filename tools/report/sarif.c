// The report as SARIF 2.1.0, which code-scanning services and editors read. Sections cited are the standard's.
#include "support/alloc.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define SOURCE_ROOT "%SRCROOT%"

struct sarif {
  json_t *rules, *rule_numbers, *results;
  char *root;        // the current folder, ending in a slash
  const char *input; // the file that was run, which stands for a place that is not known
};

// Braces would be placeholders (3.11.5), and [a](b) a link (3.11.6).
static void write_message(FILE *out, const char *text) {
  for (; *text; text++) {
    if (*text == '{' || *text == '}') fputc(*text, out);
    if (text[0] == ']' && text[1] == '(') fputc('\\', out);
    fputc(*text, out);
  }
}

static json_t *message(const char *text) {
  char *safe = rewritten(write_message, text);
  json_t *object = json_pack("{so}", "text", json_text(safe));
  free(safe);
  return object;
}

static json_t *finish_message(struct text_stream *stream) {
  json_t *object = message(text_end(stream));
  free(stream->text);
  return object;
}

static void write_uri(FILE *out, const char *path) {
  if (*path == '/') fputs("file://", out);
  for (const u8 *c = (const u8 *)path; *c; c++)
    fprintf(out, *c < 0x80 && (isalnum(*c) || strchr("/-._~", *c)) ? "%c" : "%%%02X", *c);
}

static json_t *artifact_at(const char *path) {
  char *uri = rewritten(write_uri, path);
  json_t *object = json_pack("{ss}", "uri", uri);
  if (*path != '/') set_text(object, "uriBaseId", SOURCE_ROOT);
  free(uri);
  return object;
}

// A file below the current folder is named from there, which is how a service finds it in the repository.
static json_t *artifact_of(const struct sarif *sarif, const json_t *frame) {
  char *path = source_path(frame), *real = realpath(path, NULL);
  const char *name = real ? real : path;
  json_t *object = artifact_at(name + (starts_with(name, sarif->root) ? strlen(sarif->root) : 0));
  free(real);
  free(path);
  return object;
}

// GitHub refuses a whole upload if one result has no file.
static json_t *physical_location(const struct sarif *sarif, const json_t *finding, const json_t *frame) {
  json_t *input =
      json_pack("{so}", "file", json_text(*text_at(finding, "path") ? text_at(finding, "path") : sarif->input));
  bool has_file = *text_at(frame, "file");
  json_t *physical = json_pack("{so}", "artifactLocation", artifact_of(sarif, has_file ? frame : input));
  json_decref(input);
  if (!has_file || number_at(frame, "line") <= 0) return physical;
  json_t *region = json_object();
  set_number(region, "startLine", number_at(frame, "line"));
  if (number_at(frame, "column") > 0) set_number(region, "startColumn", number_at(frame, "column"));
  json_object_set_new(physical, "region", region);
  return physical;
}

// `frame` is the site itself, or a place that it was inlined into.
static json_t *location_of(const struct sarif *sarif, const json_t *finding, const json_t *site, const json_t *frame) {
  json_t *location = json_object();
  const json_t *place = frame;
  JSON_EACH (caller, json_object_get(site, "host")) place = *text_at(place, "file") ? place : caller;
  json_t *physical = physical_location(sarif, finding, place);

  if (*text_at(frame, "pc"))
    json_object_set_new(physical, "address",
                        json_pack("{ss sI ss}", "kind", "instruction", "offsetFromParent",
                                  (json_int_t)strtoll(text_at(frame, "pc"), NULL, 16), "fullyQualifiedName",
                                  short_format(".text+%s", text_at(frame, "pc")).text));
  json_object_set_new(location, "physicalLocation", physical);
  json_object_set_new(location, "logicalLocations",
                      json_pack("[{ss ss}]", "fullyQualifiedName", text_at(site, "kernel"), "kind", "function"));
  struct text_stream text;
  say_actor(text_begin(&text), finding, site);
  if (frame != site) fputs(", inlined here", text.out);
  else if (*text_at(site, "instruction")) fprintf(text.out, ": %s", text_at(site, "instruction"));
  json_object_set_new(location, "message", finish_message(&text));
  return location;
}

// The first site is the result's place, and all else is related to it.
static void put_locations(const struct sarif *sarif, json_t *result, const json_t *finding) {
  json_t *related = json_array();
  for (int is_chain = 0; is_chain < 2; is_chain++) {
    JSON_EACH (site, json_object_get(finding, is_chain ? "chain" : "sites")) {
      const json_t *own = own_frame(site);
      json_t *location = location_of(sarif, finding, site, own);
      if (!is_chain && !site_index) json_object_set_new(result, "locations", json_pack("[o]", location));
      else json_array_append_new(related, location);
      if (is_chain) continue;
      if (own != site) json_array_append_new(related, location_of(sarif, finding, site, site));
      JSON_EACH (frame, json_object_get(site, "inlined_into")) {
        if (frame != own) json_array_append_new(related, location_of(sarif, finding, site, frame));
      }
    }
  }
  JSON_EACH (location, related) set_number(location, "id", (i64)location_index + 1);
  json_object_set_new(result, "relatedLocations", related);
}

static json_t *add_result(struct sarif *sarif, const char *rule, const char *level, const char *summary,
                          const char *fix) {
  if (!json_object_get(sarif->rule_numbers, rule)) {
    set_number(sarif->rule_numbers, rule, (i64)json_array_size(sarif->rules));
    json_t *object = json_pack("{ss so}", "id", rule, "shortDescription", message(summary));
    if (*fix) json_object_set_new(object, "help", message(fix));
    json_array_append_new(sarif->rules, object);
  }
  json_t *result =
      json_pack("{ss sO ss}", "ruleId", rule, "ruleIndex", json_object_get(sarif->rule_numbers, rule), "level", level);
  json_array_append_new(sarif->results, result);
  return result;
}

static void add_finding(struct sarif *sarif, const json_t *finding) {
  const char *detail = text_at(finding, "detail"), *fix = text_at(finding, "fix");
  json_t *result = add_result(sarif, finding_rule(finding).text, finding_is_error(finding) ? "error" : "warning",
                              text_at(finding, "message"), fix);
  struct text_stream text;
  fprintf(text_begin(&text), "%s: ", text_at(finding, "message"));
  say_where(text.out, finding);
  fprintf(text.out, ".%s%s%s%s", *detail ? "\n" : "", detail, *fix ? "\nFix: " : "", fix);
  if (*text_at(finding, "compiler")) fprintf(text.out, "\n%s", text_at(finding, "compiler"));
  json_object_set_new(result, "message", finish_message(&text));
  put_locations(sarif, result, finding);
  json_object_set_new(result, "partialFingerprints", json_pack("{ss}", "consanEmuId/v1", text_at(finding, "id")));
  set_number(result, "occurrenceCount", MAX(number_at(finding, "count"), 1));
}

static void add_said(struct sarif *sarif, const char *rule, const char *summary, phrase *say, const json_t *subject) {
  struct text_stream text;
  say(text_begin(&text), subject);
  json_object_set_new(add_result(sarif, rule, "error", summary, ""), "message", finish_message(&text));
}

// What was set aside is left out, since GitHub ignores `suppressions` and would show it as open.
static void add_results(struct sarif *sarif, const json_t *report) {
  bool has_error = false;
  JSON_EACH (finding, json_object_get(report, "findings")) {
    add_finding(sarif, finding);
    has_error |= finding_is_error(finding);
  }
  JSON_EACH (expectation, json_object_get(report, "expectations")) {
    if (!number_at(expectation, "mismatches")) continue;
    add_said(sarif, "wrong-output", "the output is not what was expected", say_mismatch, expectation);
    has_error = true;
  }
  if (!has_error && report_exit_status(report))
    add_said(sarif, short_format("outcome/%s", text_at(report, "outcome")).text, "the run was not clean", say_outcome,
             report);
  JSON_EACH (result, sarif->results)
    if (!json_object_get(result, "locations"))
      json_object_set_new(result, "locations",
                          json_pack("[{so}]", "physicalLocation", physical_location(sarif, NULL, NULL)));
}

void render_sarif(FILE *out, const json_t *report) {
  char *folder = getcwd(NULL, 0);
  struct sarif sarif = {json_array(), json_object(), json_array(),
                        format_text("%s/", folder && strcmp(folder, "/") != 0 ? folder : ""), text_at(report, "input")};
  add_results(&sarif, report);
  bool has_verdict = !text_is(report, "outcome", "unsupported") && !text_is(report, "outcome", "timeout");
  json_t *run =
      json_pack("{s{s{ss ss so}} s[{sb si ss}] s{so} ss so}", "tool", "driver", "name", "consan-emu", "version",
                CONSAN_VERSION, "rules", sarif.rules, "invocations", "executionSuccessful", has_verdict, "exitCode",
                report_exit_status(report), "exitCodeDescription", text_at(report, "outcome"), "originalUriBaseIds",
                SOURCE_ROOT, artifact_at(sarif.root), "columnKind", "unicodeCodePoints", "results", sarif.results);
  json_t *log = json_pack("{ss ss s[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
  print_json(out, log);
  json_decref(log);
  json_decref(sarif.rule_numbers);
  free(sarif.root);
  free(folder);
}
