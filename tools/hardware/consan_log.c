// ConSan's log. A record is "[rocjitsu-dbi-hooks] ConSan NAME key=value ...", anywhere in a line. Keys come and go
// between versions, so each is looked up under all of its spellings, and what we do not know is passed over.
#include "tools/hardware/consan_log.h"

#include "support/hash.h"
#include "support/map.h"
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

struct consan_log {
  struct arena arena;
  finding_list findings;
  struct map numbers; // of the findings, from 1, by the hashes of their keys
  struct consan_analysis analysis;
  u64 examples;
  bool counts_conflicts;
};

struct log_reading {
  struct consan_log *log;
  json_t *joined; // by "READER": a code object; by "READER/INDEX": a sampled access
  bool has_verdict;
};

static struct short_text access_key(const json_t *record, const char *index) {
  return short_format("%s/%s", text_at(record, "reader"), index);
}

static struct report_site site_of(const struct log_reading *reading, const json_t *record, int side) {
  static const char *const roles[] = {"access", "read", "write", "read and write", "atomic"};
  const json_t *sample =
      json_object_get(reading->joined, access_key(record, side_value(record, side, "index", NULL)).text);
  i64 pc = number_in(side_value(record, side, "instruction", "inst")),
      kind = number_in(side_value(record, side, "kind", NULL));
  i64 wave = number_in(side_value(record, side, "owner", NULL));
  if (pc < 0 && !text_is(sample, "mapped", "false")) pc = number_in(text_at(sample, "instruction"));
  if (kind < 0) kind = number_in(text_at(sample, "kind"));
  if (wave < 0) wave = number_in(text_at(sample, "owner"));
  struct short_text code = code_object_in(record);
  struct report_site site = {
      .role = roles[kind > 0 && kind < (i64)COUNT_OF(roles) ? kind : 0],
      .code_object =
          keep_text(&reading->log->arena, *code.text ? code.text : text_at(reading->joined, text_at(record, "reader"))),
      .pc = given_if(pc >= 0, pc),
      .wave = given_if(wave >= 0, wave)};
  const char *group = text_at(json_object_get(record, "workgroup") ? record : sample, "workgroup");
  site.workgroup.is_set = *group == '(';
  for (int i = 0; site.workgroup.is_set && i < 3 && group; i++, group = strchr(group + 1, ','))
    site.workgroup.at[i] = (u32)number_in(group + 1);
  return site;
}

static struct report_finding lds_error(const char *kind, const char *message) {
  return (struct report_finding){.kind = kind, .severity = SEVERITY_ERROR, .message = message, .space = "lds"};
}

// One finding for each `key`, with a count.
static struct report_finding *add_finding(struct consan_log *log, u64 key, const char *kind, const char *message) {
  if (!map_get(&log->numbers, key)) {
    LIST_PUSH(&log->arena, &log->findings, lds_error(kind, message));
    map_put(&log->numbers, key, (void *)log->findings.count);
  }
  struct report_finding *finding = &log->findings.items[(uintptr_t)map_get(&log->numbers, key) - 1];
  finding->count++;
  return finding;
}

static void set_problem(struct consan_log *log, const char *problem) {
  if (!log->analysis.problem) log->analysis.problem = keep_text(&log->arena, problem);
}

static void read_conflict(struct log_reading *reading, const json_t *record) {
  // The older engines have diagnostics of other kinds, such as that a table was full.
  if (number_in(text_at(record, "kind")) > 1) {
    set_problem(reading->log,
                short_format("it has a diagnostic of kind %s, which is no conflict", text_at(record, "kind")).text);
    return;
  }
  struct consan_log *log = reading->log;
  struct report_site sites[] = {site_of(reading, record, 0), site_of(reading, record, 1)};
  u64 key = hash_text(FNV1A_START, sites[0].code_object);
  for (int side = 0; side < 2; side++) key += hash_pair(sites[side].pc.is_set, (u64)sites[side].pc.value);
  struct report_finding *finding = add_finding(log, key, "race", "ConSan found a conflict between two LDS accesses");
  log->examples++;
  if (finding->count > 1) return;
  i64 offset = number_in(side_value(record, 1, "bytes", "lds"));
  finding->offset = given_if(offset >= 0, offset);
  for (int side = 0; side < 2; side++) LIST_PUSH(&log->arena, &finding->sites, sites[side]);
}

// A summary counts conflicts whose examples may be missing.
static void read_summary(struct log_reading *reading, const json_t *record) {
  static const char *const counts[] = {"conflicts", "immediate_conflicts", "sampled_conflicts",
                                       "sampled_immediate_conflicts", "diagnostics"};
  bool has_conflicts = text_is(record, "conflict", "true");
  for (size_t i = 0; i < COUNT_OF(counts); i++) has_conflicts |= number_in(text_at(record, counts[i])) > 0;
  reading->log->counts_conflicts |= has_conflicts;
  if (number_in(text_at(record, "conflict_pairs_without_example")) > 0) reading->log->analysis.capped = true;
}

static void read_supercollider(struct log_reading *reading, const json_t *record) {
  reading->has_verdict = true;
  if (number_in(text_at(record, "mismatches")) > 0)
    add_finding(reading->log, 0, "value-changed", "ConSan saw a value in LDS change between two reads");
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
  if (*code.text) add_note(&reading->log->arena, &reading->log->analysis.code_objects, "%s", code.text);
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

void consan_log_read(struct consan_log **log, const char *text) {
  json_t *records = parse_records(text);
  if (!*log && json_array_size(records)) *log = NEW(struct consan_log);
  struct log_reading reading = {*log, json_object(), false};
  JSON_EACH (record, records) collect_references(&reading, record);
  JSON_EACH (record, records) {
    for (const struct record_kind *kind = record_kinds; kind < record_kinds + COUNT_OF(record_kinds); kind++) {
      if (!text_is(record, NAME, kind->name)) continue;
      // A line that ends with the file may have lost digits.
      if (kind->read == read_conflict && json_object_get(record, "=unended") && !reading.has_verdict) continue;
      if (kind->read) kind->read(&reading, record);
      reading.log->analysis.engine = reading.log->analysis.engine ?: kind->engine;
    }
  }
  if (*log && !reading.has_verdict)
    set_problem(*log, "it ends before its analysis verdict, so it is truncated or the program died");
  json_decref(reading.joined);
  json_decref(records);
}

void consan_log_destroy(struct consan_log *log) {
  if (!log) return;
  arena_free(&log->arena);
  map_free(&log->numbers);
  free(log);
}

void consan_log_apply(const struct consan_log *log, struct report *report) {
  enum { EXAMPLES_IN_A_REPORT = 8 };
  VEC_EACH (finding, &log->findings) REPORT_ADD(report, &report->findings, finding_layout, *finding);
  if (log->counts_conflicts && !log->findings.count) {
    struct report_finding unplaced = lds_error("race", "ConSan counted conflicts in LDS, and logged no example");
    REPORT_ADD(report, &report->findings, finding_layout, unplaced)->count = 1;
  }
  assign_finding_ids(&report->arena, &report->findings);
  struct consan_analysis *analysis = report->consan = REPORT_KEEP(report, analysis_layout, log->analysis);
  analysis->complete = !*analysis->problem;
  analysis->capped |= log->examples >= EXAMPLES_IN_A_REPORT;
  if (!analysis->complete)
    report_add_gap(report, "race", "consan-incomplete", "ConSan's analysis is incomplete: %s", analysis->problem);
  report_decide(report);
}
