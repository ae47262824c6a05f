// The report as SARIF 2.1.0, which code-scanning services and editors read. Sections cited are the standard's.
#include "support/alloc.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define SOURCE_ROOT "%SRCROOT%"

struct sarif {
  json_t *rules, *rule_numbers, *results;
  char *root; // the current folder, ending in a slash
  const char *input;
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
static json_t *artifact_of(const struct sarif *sarif, const struct report_frame *frame) {
  char *path = source_path(frame), *real = realpath(path, NULL);
  const char *name = real ? real : path;
  json_t *object = artifact_at(name + (starts_with(name, sarif->root) ? strlen(sarif->root) : 0));
  free(real);
  free(path);
  return object;
}

// GitHub refuses a whole upload if one result has no file. `finding` and `frame` may be NULL.
static json_t *physical_location(const struct sarif *sarif, const struct report_finding *finding,
                                 const struct report_frame *frame) {
  struct report_frame input = {.file = finding && *finding->path ? finding->path : sarif->input, .directory = ""};
  if (!frame || !*frame->file) frame = &input;
  json_t *physical = json_pack("{so}", "artifactLocation", artifact_of(sarif, frame));
  if (frame->line <= 0) return physical;
  json_t *region = json_object();
  set_number(region, "startLine", frame->line);
  if (frame->column > 0) set_number(region, "startColumn", frame->column);
  json_object_set_new(physical, "region", region);
  return physical;
}

// `frame` is the site's own, or a place that it was inlined into.
static json_t *location_of(const struct sarif *sarif, const struct report_finding *finding,
                           const struct report_site *site, const struct report_frame *frame) {
  json_t *location = json_object();
  const struct report_frame *place = frame;
  VEC_EACH (caller, &site->host) place = *place->file ? place : caller;
  json_t *physical = physical_location(sarif, finding, place);
  if (frame == &site->frame && site->pc.is_set)
    json_object_set_new(physical, "address",
                        json_pack("{ss sI ss}", "kind", "instruction", "offsetFromParent", (json_int_t)site->pc.value,
                                  "fullyQualifiedName", short_format(".text+0x%" PRIx64, (u64)site->pc.value).text));
  json_object_set_new(location, "physicalLocation", physical);
  json_object_set_new(location, "logicalLocations",
                      json_pack("[{ss ss}]", "fullyQualifiedName", site->kernel, "kind", "function"));
  struct text_stream text;
  say_actor(text_begin(&text), finding, site);
  if (frame != &site->frame) fputs(", inlined here", text.out);
  else if (*site->instruction) fprintf(text.out, ": %s", site->instruction);
  json_object_set_new(location, "message", finish_message(&text));
  return location;
}

// The first site is the result's place, and all else is related to it.
static void put_locations(const struct sarif *sarif, json_t *result, const struct report_finding *finding) {
  json_t *related = json_array();
  VEC_EACH (site, &finding->sites) {
    const struct report_frame *own = own_frame(site);
    json_t *location = location_of(sarif, finding, site, own);
    if (site == finding->sites.items) json_object_set_new(result, "locations", json_pack("[o]", location));
    else json_array_append_new(related, location);
    if (own != &site->frame) json_array_append_new(related, location_of(sarif, finding, site, &site->frame));
    VEC_EACH (frame, &site->inlined_into)
      if (frame != own) json_array_append_new(related, location_of(sarif, finding, site, frame));
  }
  VEC_EACH (site, &finding->chain) json_array_append_new(related, location_of(sarif, finding, site, own_frame(site)));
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

static void add_finding(struct sarif *sarif, const struct report_finding *finding) {
  const char *detail = finding->detail, *fix = finding->fix;
  json_t *result = add_result(sarif, finding_rule(finding).text, finding_is_error(finding) ? "error" : "warning",
                              finding->message, fix);
  struct text_stream text;
  fprintf(text_begin(&text), "%s: ", finding->message);
  say_where(text.out, finding);
  fprintf(text.out, ".%s%s%s%s", *detail ? "\n" : "", detail, *fix ? "\nFix: " : "", fix);
  if (*finding->compiler) fprintf(text.out, "\n%s", finding->compiler);
  json_object_set_new(result, "message", finish_message(&text));
  put_locations(sarif, result, finding);
  json_object_set_new(result, "partialFingerprints", json_pack("{ss}", "consanEmuId/v1", finding->id));
  set_number(result, "occurrenceCount", MAX(finding->count, 1));
}

// Frees `text`.
static void add_error(struct sarif *sarif, const char *rule, const char *summary, char *text) {
  json_object_set_new(add_result(sarif, rule, "error", summary, ""), "message", message(text));
  free(text);
}

// What was set aside is left out, since GitHub ignores `suppressions` and would show it as open.
static void add_results(struct sarif *sarif, const struct report *report) {
  bool has_error = false;
  VEC_EACH (finding, &report->findings) {
    add_finding(sarif, finding);
    has_error |= finding_is_error(finding);
  }
  VEC_EACH (expectation, &report->expectations) {
    if (!expectation->mismatches) continue;
    add_error(sarif, "wrong-output", "the output is not what was expected", PHRASE_TEXT(say_mismatch, expectation));
    has_error = true;
  }
  if (!has_error && report_exit_status(report))
    add_error(sarif, short_format("outcome/%s", outcome_names[report->outcome]).text, "the run was not clean",
              PHRASE_TEXT(say_outcome, report));
  JSON_EACH (result, sarif->results)
    if (!json_object_get(result, "locations"))
      json_object_set_new(result, "locations",
                          json_pack("[{so}]", "physicalLocation", physical_location(sarif, NULL, NULL)));
}

void render_sarif(FILE *out, const struct report *report, const char *input) {
  char *folder = getcwd(NULL, 0);
  struct sarif sarif = {json_array(), json_object(), json_array(),
                        format_text("%s/", folder && strcmp(folder, "/") != 0 ? folder : ""), input};
  add_results(&sarif, report);
  bool has_verdict = report->outcome != OUTCOME_UNSUPPORTED && report->outcome != OUTCOME_TIMEOUT;
  json_t *run =
      json_pack("{s{s{ss ss so}} s[{sb si ss}] s{so} ss so}", "tool", "driver", "name", "consan-emu", "version",
                CONSAN_VERSION, "rules", sarif.rules, "invocations", "executionSuccessful", has_verdict, "exitCode",
                report_exit_status(report), "exitCodeDescription", outcome_names[report->outcome], "originalUriBaseIds",
                SOURCE_ROOT, artifact_at(sarif.root), "columnKind", "unicodeCodePoints", "results", sarif.results);
  json_t *log = json_pack("{ss ss s[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
  print_json(out, log);
  json_decref(log);
  json_decref(sarif.rule_numbers);
  free(sarif.root);
  free(folder);
}
