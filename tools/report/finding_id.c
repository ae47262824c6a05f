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

static u64 hash_frame(u64 hash, const struct report_frame *frame) {
  hash = hash_text(hash_text(hash, last_path_part(frame->file)), frame->function);
  const char *source = frame->nearest_line ? "" : frame->source;
  i64 column = frame->column, place = column;
  for (i64 i = 0; source[i]; i++) {
    if (isspace((u8)source[i])) place -= i + 1 < column;
    else hash = fnv1a_more(hash, &source[i], 1);
  }
  return hash_pair(hash, (u64)place);
}

static struct identity identity_of(const struct report_finding *finding, size_t index) {
  struct identity identity = {.first = UINT64_MAX, .index = index};
  u64 sites = 0; // a sum, since which of two accesses came first depends on the schedule
  VEC_EACH (site, &finding->sites) {
    u64 line = site->frame.nearest_line ? 0 : (u64)site->frame.line,
        hash = hash_frame(hash_kernel_name(site->kernel), &site->frame);
    if (!line) {
      hash = fnv1a_more(hash, site->instruction, strcspn(site->instruction, " "));
      line = (u64)site->pc.value;
    }
    VEC_EACH (caller, &site->inlined_into) {
      identity.callers += (u64)caller->line;
      if (*caller->source) hash = hash_frame(hash, caller);
    }
    sites += hash_mix(hash);
    identity.first = MIN(identity.first, line);
    identity.last = MAX(identity.last, line);
  }
  u64 kind = hash_text(hash_text(FNV1A_START, finding->kind), broad_cause(finding));
  identity.shape = hash_pair(hash_text(kind, finding->space), sites);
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

void assign_finding_ids(struct arena *arena, finding_list *findings) {
  size_t count = findings->count;
  struct identity *sorted = allocate(count * sizeof *sorted);
  for (size_t i = 0; i < count; i++) sorted[i] = identity_of(&findings->items[i], i);
  qsort(sorted, count, sizeof *sorted, compare_identities);
  u64 rank = 0, copy = 0;
  for (size_t i = 0; i < count; i++) {
    if (!i || sorted[i].shape != sorted[i - 1].shape) rank = 0, copy = 1;
    else if (compare_places(&sorted[i], &sorted[i - 1])) rank++, copy = 1;
    else copy++;
    struct short_text id = short_format("%016" PRIx64, hash_pair(sorted[i].shape, rank));
    if (copy > 1) id = short_format("%s-%" PRIu64, id.text, copy);
    struct report_finding *finding = &findings->items[sorted[i].index];
    if (!same_text(finding->id, id.text)) finding->id = keep_text(arena, id.text);
  }
  free(sorted);
}

text_list text_ids_of(struct arena *arena, const finding_list *findings) {
  struct report *sourced = findings_for_display(findings, write_utf8);
  text_list ids = {0};
  assign_finding_ids(&sourced->arena, &sourced->findings);
  VEC_EACH (copy, &sourced->findings) {
    bool has_source = false;
    VEC_EACH (site, &copy->sites) has_source |= *site->frame.source != 0;
    add_text(arena, &ids, has_source ? source_id(copy->id).text : "");
  }
  report_destroy(sourced);
  return ids;
}

struct short_text source_id(const char *id) { return short_format("%.*s", (int)strcspn(id, "-"), id); }

const char *broad_cause(const struct report_finding *finding) {
  if (!same_text(finding->cause, "lost-update")) return finding->cause;
  return in_one_wave(site_at(finding, 0), site_at(finding, 1)) ? "lane-conflict" : "no-sync";
}
