// ConSan's log. A record is "[rocjitsu-dbi-hooks] ConSan NAME key=value ...", anywhere in a line. Keys come and go
// between versions, so each is looked up under all of its spellings, and what we do not know is passed over.
#include "tools/hardware/consan_log.h"

#include "support/alloc.h"
#include "tools/report/finding_id.h"
#include "tools/report/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define HASH_PREFIX "fnv1a64:"

// A record's NAME is kept under this key, which no key=value can spell.
#define NAME "="

static json_t *parse_record(char *text) {
  json_t *record = json_object();
  struct short_text name = {""};
  for (char *word; (word = strsep(&text, " \t"));) {
    char *equals = strchr(word, '=');
    if (equals && equals > word) json_object_setn_new(record, word, (size_t)(equals - word), json_text(equals + 1));
    else if (*word && !json_object_size(record)) name = short_format("%s%s%s", name.text, *name.text ? " " : "", word);
  }
  set_text(record, NAME, name.text);
  return record;
}

static json_t *parse_records(const char *text) {
  json_t *records = json_array();
  for (const char *at = strstr(text, CONSAN_MARKER), *next; at; at = next) {
    at += strlen(CONSAN_MARKER);
    next = strstr(at, CONSAN_MARKER);
    size_t length = next ? (size_t)(next - at) : strlen(at);
    const char *newline = memchr(at, '\n', length);
    char *line = format_text("%.*s", (int)MIN(newline ? (size_t)(newline - at) : length, 1 << 20), at);
    json_t *record = parse_record(line);
    if (!next && !newline) set_flag(record, "=unended", true);
    json_array_append_new(records, record);
    free(line);
  }
  return records;
}

// -1 for "-", "unavailable", "ambiguous" or nothing. Of a range, the start.
static i64 number_in(const char *text) {
  text += *text == '[';
  u64 number = isdigit((u8)*text) ? strtoull(text, NULL, strncasecmp(text, "0x", 2) ? 10 : 16) : UINT64_MAX;
  return number > INT64_MAX ? -1 : (i64)number;
}

// The value of first_KEY or second_KEY, under either spelling.
static const char *side_value(const json_t *record, int side, const char *key, const char *older_key) {
  const char *prefix = side ? "second" : "first", *value = text_at(record, short_format("%s_%s", prefix, key).text);
  return *value || !older_key ? value : text_at(record, short_format("%s_%s", prefix, older_key).text);
}

static struct short_text code_object_in(const json_t *record) {
  const char *text = text_at(record, "code_object");
  if (!starts_with(text, HASH_PREFIX)) return short_format("%s", "");
  text += strlen(HASH_PREFIX);
  return strspn(text, "0123456789abcdefABCDEF") == 16 ? code_object_identity(strtoull(text, NULL, 16))
                                                      : short_format("%s", "");
}

struct log_reading {
  json_t *log;
  json_t *joined; // by "READER": a code object; by "READER/INDEX": a sampled access
  bool has_verdict;
};

static struct short_text access_key(const json_t *record, const char *index) {
  return short_format("%s/%s", text_at(record, "reader"), index);
}

static json_t *site_of(const struct log_reading *reading, const json_t *record, int side) {
  static const char *const roles[] = {"access", "read", "write", "read and write", "atomic"};
  const json_t *sample =
      json_object_get(reading->joined, access_key(record, side_value(record, side, "index", NULL)).text);
  i64 pc = number_in(side_value(record, side, "instruction", "inst")),
      kind = number_in(side_value(record, side, "kind", NULL));
  i64 wave = number_in(side_value(record, side, "owner", NULL));
  if (pc < 0 && !text_is(sample, "mapped", "false")) pc = number_in(text_at(sample, "instruction"));
  if (kind < 0) kind = number_in(text_at(sample, "kind"));
  if (wave < 0) wave = number_in(text_at(sample, "owner"));
  json_t *site = json_object();
  set_text(site, "role", roles[kind > 0 && kind < (i64)COUNT_OF(roles) ? kind : 0]);
  set_text(site, "code_object", text_at(reading->joined, text_at(record, "reader")));
  set_text(site, "code_object", code_object_in(record).text);
  if (pc >= 0) set_text(site, "pc", short_format("0x%" PRIx64, (u64)pc).text);
  if (wave >= 0) set_number(site, "wave", wave);
  const char *group = text_at(json_object_get(record, "workgroup") ? record : sample, "workgroup");
  if (*group != '(') return site;
  u32 id[3] = {0};
  for (int i = 0; i < 3 && group; i++, group = strchr(group + 1, ',')) id[i] = (u32)number_in(group + 1);
  json_object_set_new(site, "workgroup", json_triple(id));
  return site;
}

// One finding for each `key`, with a count.
static json_t *add_finding(json_t *log, const char *key, const char *kind, const char *message) {
  json_t *findings = json_object_get(log, "findings"), *finding = json_object_get(findings, key);
  if (!finding) {
    finding = json_pack("{ss ss ss ss ss s[]}", "id", "", "kind", kind, "severity", "error", "message", message,
                        "space", "lds", "sites");
    json_object_set_new_nocheck(findings, key, finding);
  }
  set_number(finding, "count", number_at(finding, "count") + 1);
  return finding;
}

static void set_problem(json_t *log, const char *problem) {
  if (!json_object_get(log, "problem")) set_text(log, "problem", problem);
}

static void read_conflict(struct log_reading *reading, const json_t *record) {
  // The older engines have diagnostics of other kinds, such as that a table was full.
  if (number_in(text_at(record, "kind")) > 1) {
    set_problem(reading->log,
                short_format("it has a diagnostic of kind %s, which is no conflict", text_at(record, "kind")).text);
    return;
  }
  json_t *sites[] = {site_of(reading, record, 0), site_of(reading, record, 1)};
  int low = strcmp(text_at(sites[0], "pc"), text_at(sites[1], "pc")) > 0;
  struct short_text key =
      short_format("%s %s %s", text_at(sites[0], "code_object"), text_at(sites[low], "pc"), text_at(sites[!low], "pc"));
  json_t *finding = add_finding(reading->log, key.text, "race", "ConSan found a conflict between two LDS accesses");
  set_number(reading->log, "examples", number_at(reading->log, "examples") + 1);
  i64 offset = number_in(side_value(record, 1, "bytes", "lds"));
  if (number_at(finding, "count") == 1 && offset >= 0) set_number(finding, "offset", offset);
  for (int side = 0; side < 2; side++) {
    if (number_at(finding, "count") == 1) json_array_append(json_object_get(finding, "sites"), sites[side]);
    json_decref(sites[side]);
  }
}

// A summary counts conflicts whose examples may be missing.
static void read_summary(struct log_reading *reading, const json_t *record) {
  static const char *const counts[] = {"conflicts", "immediate_conflicts", "sampled_conflicts",
                                       "sampled_immediate_conflicts", "diagnostics"};
  bool has_conflicts = text_is(record, "conflict", "true");
  for (size_t i = 0; i < COUNT_OF(counts); i++) has_conflicts |= number_in(text_at(record, counts[i])) > 0;
  if (has_conflicts) set_flag(reading->log, "counts_conflicts", true);
  if (number_in(text_at(record, "conflict_pairs_without_example")) > 0) set_flag(reading->log, "capped", true);
}

static void read_supercollider(struct log_reading *reading, const json_t *record) {
  reading->has_verdict = true;
  if (number_in(text_at(record, "mismatches")) > 0)
    add_finding(reading->log, "changed", "value-changed", "ConSan saw a value in LDS change between two reads");
  if (!text_is(record, "complete", "true"))
    set_problem(reading->log, "its SuperCollider summary does not say complete=true");
}

// The verdict speaks of completeness, not of races.
static void read_verdict(struct log_reading *reading, const json_t *record) {
  static const char *const keys[] = {"analysis_complete", "applicable", "static_complete", "dynamic_complete"};
  reading->has_verdict = true;
  if (text_is(record, "applicable", "false"))
    set_problem(reading->log, "its verdict says applicable=false, so it checked nothing");
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    const char *value = text_at(record, keys[i]);
    if (!strcmp(value, "true") || (!*value && i && !json_object_get(record, "=unended"))) continue;
    set_problem(reading->log, strcmp(value, "false") ? "its verdict is cut short"
                                                     : short_format("its verdict says %s=false", keys[i]).text);
  }
}

static const struct record_kind {
  const char *name, *engine;
  void (*read)(struct log_reading *reading, const json_t *record);
} record_kinds[] = {
    {"conflict", "sampled", read_conflict},
    {"access", "sampled", NULL},
    {"auto report", "sampled", read_summary},
    {"report", "sampled", read_summary},
    {"MOI auto report", NULL, read_summary},
    {"MOI auto replay", "record-replay", read_summary},
    {"MOI auto replay diagnostic", "record-replay", read_conflict},
    {"MOI auto diagnostic", "inline-shadow", read_conflict},
    {"MOI auto sampled", "sampled", NULL},
    {"MOI auto sampled conflict", "sampled", read_conflict},
    {"SC report summary", "supercollider", read_supercollider},
    {"analysis verdict", NULL, read_verdict},
};

// What later or earlier records refer to.
static void collect_references(struct log_reading *reading, json_t *record) {
  struct short_text code = code_object_in(record);
  if (*code.text) json_object_set_new(json_object_get(reading->log, "code_objects"), code.text, json_true());
  if (*text_at(record, "reader")) set_text(reading->joined, text_at(record, "reader"), code.text);
  if (text_is(record, NAME, "MOI auto sampled"))
    json_object_set(reading->joined, access_key(record, text_at(record, "index")).text, record);
}

char *log_as_shown(const struct blob *bytes, struct error *error) {
  struct blob text;
  if (!decode_text(bytes, &text, error)) return NULL;
  char *to = (char *)text.bytes;
  for (const char *from = to, *end = from + text.size; from < end; from++) {
    if (starts_with(from, "\033[")) from += 2 + strspn(from + 2, "0123456789;:?");
    else if (starts_with(from, NO_BREAK_SPACE)) *to++ = ' ', from++;
    else if (*from == '\r' && from[1] != '\n') *to++ = '\n';
    else if (*from && *from != '\r') *to++ = *from;
  }
  *to = 0;
  return (char *)text.bytes;
}

void consan_log_read(json_t **log, const char *text) {
  json_t *records = parse_records(text);
  if (!*log && json_array_size(records)) *log = json_pack("{s{} s{}}", "findings", "code_objects");
  struct log_reading reading = {*log, json_object(), false};
  JSON_EACH (record, records) collect_references(&reading, record);
  JSON_EACH (record, records) {
    for (const struct record_kind *kind = record_kinds; kind < record_kinds + COUNT_OF(record_kinds); kind++) {
      if (!text_is(record, NAME, kind->name)) continue;
      // A line that ends with the file may have lost digits.
      if (kind->read == read_conflict && json_object_get(record, "=unended") && !reading.has_verdict) continue;
      if (kind->read) kind->read(&reading, record);
      if (!json_object_get(*log, "engine")) set_text(*log, "engine", kind->engine);
    }
  }
  if (*log && !reading.has_verdict)
    set_problem(*log, "it ends before its analysis verdict, so it is truncated or the program died");
  json_decref(reading.joined);
  json_decref(records);
}

void consan_log_apply(const json_t *log, json_t *report) {
  enum { EXAMPLES_IN_A_REPORT = 8 };
  json_t *findings = json_object_get(report, "findings"), *code_objects = json_array(), *value;
  if (json_object_get(log, "counts_conflicts") && !json_object_size(json_object_get(log, "findings")))
    add_finding((json_t *)log, "", "race", "ConSan counted conflicts in LDS, and logged no example");
  const char *key, *problem = text_at(log, "problem");
  json_object_foreach (json_object_get(log, "findings"), key, value) json_array_append(findings, value);
  json_object_foreach (json_object_get(log, "code_objects"), key, value)
    json_array_append_new(code_objects, json_string(key));
  assign_finding_ids(findings);
  bool is_capped = json_object_get(log, "capped") || number_at(log, "examples") >= EXAMPLES_IN_A_REPORT;
  json_t *consan = json_pack("{sb sb so}", "complete", !*problem, "capped", is_capped, "code_objects", code_objects);
  set_text(consan, "engine", text_at(log, "engine"));
  set_text(consan, "problem", problem);
  json_object_set_new(report, "consan", consan);
  if (*problem) report_add_gap(report, "race", "consan-incomplete", "ConSan's analysis is incomplete: %s", problem);
  report_decide(report);
}
