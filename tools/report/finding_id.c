// Ids for findings that survive a recompile.
//
// An id hashes what neither the compiler nor an edit elsewhere in the file changes: the kind, the cause, the kernel
// and, for each site, its file's name, function and column. Line numbers only rank the findings that agree in all of
// that. Copies of one source position, as from an unrolled loop, share the hash and are numbered: HASH, HASH-2, ...
// Without line tables the mnemonic stands in for the column, and the address for the line.
#include "tools/report/finding_id.h"

#include "support/alloc.h"
#include "support/hash.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <string.h>

struct identity {
  u64 shape;       // what is hashed
  u64 first, last; // the lines that rank it
  u64 callers;     // and those of the places that it was inlined into
  size_t index;
};

static u64 hash_text(u64 hash, const char *text) { return fnv1a_more(hash, text, strlen(text) + 1); }

static u64 hash_frame(u64 hash, const json_t *frame) {
  hash = hash_text(hash_text(hash, last_path_part(text_at(frame, "file"))), text_at(frame, "function"));
  return hash_pair(hash, (u64)number_at(frame, "column"));
}

static struct identity identity_of(const json_t *finding, size_t index) {
  struct identity identity = {.first = UINT64_MAX, .index = index};
  u64 sites = 0; // a sum, since which of two accesses came first depends on the schedule
  JSON_EACH (site, json_object_get(finding, "sites")) {
    const char *instruction = text_at(site, "instruction");
    u64 line = (u64)number_at(site, "line"), hash = hash_frame(hash_text(FNV1A_START, text_at(site, "kernel")), site);
    if (!line) {
      hash = fnv1a_more(hash, instruction, strcspn(instruction, " "));
      line = strtoull(text_at(site, "pc"), NULL, 16);
    }
    JSON_EACH (caller, json_object_get(site, "inlined_into")) identity.callers += (u64)number_at(caller, "line");
    sites += hash_mix(hash);
    identity.first = MIN(identity.first, line);
    identity.last = MAX(identity.last, line);
  }
  u64 kind = hash_text(hash_text(FNV1A_START, text_at(finding, "kind")), text_at(finding, "cause"));
  identity.shape = hash_pair(hash_text(kind, text_at(finding, "space")), sites);
  return identity;
}

static int compare_places(const struct identity *a, const struct identity *b) {
  const u64 left[] = {a->shape, a->first, a->last, a->callers}, right[] = {b->shape, b->first, b->last, b->callers};
  for (size_t i = 0; i < COUNT_OF(left); i++)
    if (left[i] != right[i]) return left[i] < right[i] ? -1 : 1;
  return 0;
}

static int compare_identities(const void *left, const void *right) {
  const struct identity *a = left, *b = right;
  int order = compare_places(a, b);
  return order ? order : (a->index > b->index) - (a->index < b->index);
}

void assign_finding_ids(json_t *findings) {
  size_t count = json_array_size(findings);
  struct identity *sorted = allocate(count * sizeof *sorted);
  for (size_t i = 0; i < count; i++) sorted[i] = identity_of(json_array_get(findings, i), i);
  qsort(sorted, count, sizeof *sorted, compare_identities);
  u64 rank = 0, copy = 0;
  for (size_t i = 0; i < count; i++) {
    if (!i || sorted[i].shape != sorted[i - 1].shape) rank = 0, copy = 1;
    else if (compare_places(&sorted[i], &sorted[i - 1])) rank++, copy = 1;
    else copy++;
    struct short_text id = short_format("%016" PRIx64, hash_pair(sorted[i].shape, rank));
    if (copy > 1) id = short_format("%s-%" PRIu64, id.text, copy);
    set_text(json_array_get(findings, sorted[i].index), "id", id.text);
  }
  free(sorted);
}

bool same_source_finding(const char *id, const char *other) {
  size_t length = strcspn(id, "-");
  return length == strcspn(other, "-") && !strncasecmp(id, other, length);
}

json_t *findings_to_show(const json_t *findings) {
  json_t *shown = json_array(), *seen = json_object();
  for (int errors = 1; errors >= 0; errors--) {
    JSON_EACH (finding, findings) {
      const char *id = text_at(finding, "id");
      size_t length = strcspn(id, "-");
      if (finding_is_error(finding) != errors || (length && json_object_getn(seen, id, length))) continue;
      json_object_setn_new(seen, id, length, json_true());
      json_array_append(shown, finding);
    }
  }
  json_decref(seen);
  return shown;
}
