// Ids for findings that survive a recompile.
//
// An id hashes what neither the compiler nor an edit elsewhere in the file changes: the kind, the cause, the kernel
// and, for each site, its file's name, function and column. Line numbers only rank the findings that agree in all of
// that. Copies of one source position, as from an unrolled loop, share the hash and are numbered: HASH, HASH-2, ...
// Without line tables the mnemonic stands in for the column, and the address for the line.
//
// A text id hashes the source lines, less their spaces, in place of the columns, so it survives a new layout too. It
// needs the source, which a report must not depend on, so only baselines hold it.
#include "tools/report/finding_id.h"

#include "support/alloc.h"
#include "support/hash.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct identity {
  u64 shape;       // what is hashed
  u64 first, last; // the lines that rank it
  u64 callers;     // and those of the places that it was inlined into
  size_t index;
};

static u64 hash_text(u64 hash, const char *text) { return fnv1a_more(hash, text, strlen(text) + 1); }

// Stored ids hash a kernel's name as GCC's demangler spells it, so LLVM's spelling is brought to that.
static u64 hash_kernel_name(const char *name) {
  u64 hash = FNV1A_START;
  for (const char *at = name, *lambda = NULL; *at; at++) {
    const char *other = starts_with(at, "_Float16")    ? "half"
                        : starts_with(at, "'lambda")   ? "{lambda"
                        : at[0] == '>' && at[1] == '>' ? "> "
                                                       : NULL;
    if (other && *at == '\'') lambda = at;
    hash = fnv1a_more(hash, other ?: at, other ? strlen(other) : 1);
    if (other && *at == '_') at += strlen("_Float16") - 1;
    if (other && *at == '\'') at = strchrnul(at + 1, '\'') - !strchr(at + 1, '\'');
    if (!lambda || *at != ')') continue;
    const char *number = lambda + strlen("'lambda");
    struct short_text ending = short_format("#%ld}", isdigit((u8)*number) ? strtol(number, NULL, 10) % 1000000 + 2 : 1);
    hash = fnv1a_more(hash, ending.text, strlen(ending.text));
    lambda = NULL;
  }
  return hash_text(hash, "");
}

static u64 hash_frame(u64 hash, const json_t *frame) {
  hash = hash_text(hash_text(hash, last_path_part(text_at(frame, "file"))), text_at(frame, "function"));
  const char *source = flag_at(frame, "nearest_line") ? "" : text_at(frame, "source");
  i64 column = number_at(frame, "column"), place = column;
  for (i64 i = 0; source[i]; i++) {
    if (isspace((u8)source[i])) place -= i + 1 < column;
    else hash = fnv1a_more(hash, &source[i], 1);
  }
  return hash_pair(hash, (u64)place);
}

static struct identity identity_of(const json_t *finding, size_t index) {
  struct identity identity = {.first = UINT64_MAX, .index = index};
  u64 sites = 0; // a sum, since which of two accesses came first depends on the schedule
  JSON_EACH (site, json_object_get(finding, "sites")) {
    const char *instruction = text_at(site, "instruction");
    u64 line = flag_at(site, "nearest_line") ? 0 : (u64)number_at(site, "line"),
        hash = hash_frame(hash_kernel_name(text_at(site, "kernel")), site);
    if (!line) {
      hash = fnv1a_more(hash, instruction, strcspn(instruction, " "));
      line = strtoull(text_at(site, "pc"), NULL, 16);
    }
    JSON_EACH (caller, json_object_get(site, "inlined_into")) {
      identity.callers += (u64)number_at(caller, "line");
      if (*text_at(caller, "source")) hash = hash_frame(hash, caller);
    }
    sites += hash_mix(hash);
    identity.first = MIN(identity.first, line);
    identity.last = MAX(identity.last, line);
  }
  u64 kind = hash_text(hash_text(FNV1A_START, text_at(finding, "kind")), broad_cause(finding));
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

json_t *text_ids_of(const json_t *findings) {
  json_t *report = json_pack("{sO}", "findings", findings), *sourced = report_for_display(report, write_utf8, 0);
  json_t *ids = json_object(), *copies = json_object_get(sourced, "findings");
  assign_finding_ids(copies);
  JSON_EACH (copy, copies) {
    bool has_source = false;
    JSON_EACH (site, json_object_get(copy, "sites")) has_source |= *text_at(site, "source") != 0;
    const char *id = text_at(json_array_get(findings, copy_index), "id");
    if (has_source) set_text(ids, source_id(id).text, source_id(text_at(copy, "id")).text);
  }
  json_decref(sourced);
  json_decref(report);
  return ids;
}

struct short_text source_id(const char *id) { return short_format("%.*s", (int)strcspn(id, "-"), id); }

const char *broad_cause(const json_t *finding) {
  if (!text_is(finding, "cause", "lost-update")) return text_at(finding, "cause");
  const json_t *sites = json_object_get(finding, "sites"), *a = json_array_get(sites, 0), *b = json_array_get(sites, 1);
  return same_at(a, b, "wave") && same_at(a, b, "workgroup") && same_at(a, b, "dispatch") ? "lane-conflict" : "no-sync";
}
