// Names, seals and reads the files in a campaign's folder.
#include "tools/campaign/results.h"

#include "support/alloc.h"
#include "support/hash.h"

#include <inttypes.h>
#include <string.h>

const char *const venue_names[] = {"emulated", "hardware"};

static int hash_piece(const char *text, size_t size, void *hash) {
  *(u64 *)hash = fnv1a_more(*(u64 *)hash, text, size);
  return 0;
}

struct short_text checksum_of(const json_t *document) {
  json_t *rest = json_copy((json_t *)document);
  json_object_del(rest, "checksum");
  u64 hash = FNV1A_START;
  json_dump_callback(rest, hash_piece, &hash, JSON_COMPACT | JSON_SORT_KEYS);
  json_decref(rest);
  return short_format("%016" PRIx64, hash);
}

void seal(json_t *document) { set_text(document, "checksum", checksum_of(document).text); }

static json_t *read_sealed(const char *path, const char *format, struct error *error) {
  struct blob blob;
  if (!read_file(path, &blob, error)) return NULL;
  json_t *document = parse_json(&blob, error);
  blob_free(&blob);
  if (!document) return fail_within(error, "%s is damaged", path), NULL;
  if (!check_document(document, format, RESULTS_VERSION, error)) fail_within(error, "%s", path);
  else if (!text_is(document, "checksum", checksum_of(document).text))
    fail(error, "%s is damaged: its checksum is wrong", path);
  else return document;
  json_decref(document);
  return NULL;
}

// A checksum finds accidents. This keeps a plan that was made by other means from leading anything astray.
static bool is_well_formed(const json_t *plan) {
  i64 seeds = number_at(plan, "seeds"), trials = number_at(plan, "trials");
  bool ok = seeds >= 1 && seeds <= trials && trials <= 1 << 20 && length_at(plan, "engines") <= CONSAN_ENGINE_COUNT;
  JSON_EACH (engine, json_object_get(plan, "engines")) ok &= json_is_string(engine);
  JSON_EACH (subject, json_object_get(plan, "subjects")) {
    size_t control = (size_t)number_at(subject, "control");
    ok &= is_control(subject) || (control < subject_index && is_control(plan_subject(plan, control)));
  }
  return ok;
}

json_t *read_plan(const char *folder, struct error *error) {
  char *path = format_text("%s/plan.json", folder);
  json_t *plan = read_sealed(path, PLAN_FORMAT, error);
  if (!plan && !is_regular_file(path))
    fail(error, "%s is no folder of a campaign's results: it has no plan.json", folder);
  if (plan && !is_well_formed(plan)) {
    fail(error, "%s is damaged: it is no plan that `campaign` writes", path);
    json_decref(plan);
    plan = NULL;
  }
  free(path);
  return plan;
}

u32 trials_of(const json_t *plan, const json_t *subject) {
  bool may_race = text_is(subject, "class", "ordering") && !text_is(subject, "expect", "equivalent");
  return (u32)number_at(plan,
                        is_control(subject) || may_race || text_is(subject, "expect", "race") ? "trials" : "seeds");
}

struct short_text row_name(struct row_key key) { return short_format("%06zu-%u.json", key.subject, key.trial); }

char *row_path(const char *folder, struct row_key key) {
  return format_text("%s/%s/%s", folder, venue_names[key.venue], row_name(key).text);
}

json_t *row_create(const json_t *plan, struct row_key key) {
  static const char *const repeated[] = {"workload", "target", "fault", "site", "value", "expect"};
  const json_t *subject = plan_subject(plan, key.subject);
  json_t *row = json_document(ROW_FORMAT, RESULTS_VERSION);
  set_text(row, "plan", text_at(plan, "checksum"));
  set_text(row, "build", build_identity());
  set_text(row, "venue", venue_names[key.venue]);
  set_number(row, "subject", (i64)key.subject);
  set_number(row, "trial", key.trial);
  for (size_t i = 0; i < COUNT_OF(repeated); i++) set_text(row, repeated[i], text_at(subject, repeated[i]));
  if (!is_control(subject))
    set_text(row, "control",
             row_name((struct row_key){key.venue, (size_t)number_at(subject, "control"), key.trial}).text);
  return row;
}

json_t *read_row(const char *path, const json_t *plan, struct row_key key, struct error *error) {
  json_t *row = read_sealed(path, ROW_FORMAT, error);
  if (!row) return NULL;
  if (!text_is(row, "plan", text_at(plan, "checksum")))
    fail(error, "%s is stale: it belongs to plan %.16s, not to %s", path, text_at(row, "plan"),
         text_at(plan, "checksum"));
  else if (!text_is(row, "venue", venue_names[key.venue]))
    fail(error, "%s is mixed in: it is a row of %.16s/, not of %s/", path, text_at(row, "venue"),
         venue_names[key.venue]);
  else if ((size_t)number_at(row, "subject") != key.subject || number_at(row, "trial") != key.trial)
    fail(error, "%s is mixed in: it is a copy of another row", path);
  else return row;
  json_decref(row);
  return NULL;
}

const char *build_identity(void) {
  static struct short_text identity;
  if (*identity.text) return identity.text;
  struct blob self = {0};
  struct error ignored;
  u64 hash = 0;
  if (read_file("/proc/self/exe", &self, &ignored))
    for (size_t at = 0; at + sizeof(u64) <= self.size; at += sizeof(u64))
      hash = hash_mix(hash + *(const u64 *)(self.bytes + at));
  blob_free(&self);
  identity = short_format("%s+%016" PRIx64, consan_version(), hash);
  return identity.text;
}
