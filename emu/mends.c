// A checker says which of its findings share a rule or a fence. Races that lack a barrier are grouped here, where all
// are known: each pair spans a stretch of code, and one barrier mends the pairs whose stretches it lies in.
#include "emu/mends.h"

#include "emu/shared_waits.h"
#include "support/finding_kinds.h"
#include "support/hash.h"

struct stretch_of_pair {
  u64 kernel, start, end;
  struct consan_finding *finding;
};

static u64 kernel_key(const struct placed_site *site) {
  const struct insn *insn = site->site.insn;
  return insn ? hash_pair(insn->program->object->hash, insn->program->kernel->entry)
              : fnv1a(site->work_name, strlen(site->work_name));
}

// The address of the nearest barrier from `from` up to `to`, or of the farthest; 0 if there is none.
static u64 barrier_between(const struct program *program, u64 from, u64 to, bool wants_last) {
  u64 found = 0;
  VEC_EACH (block, &program->blocks)
    for (const struct insn *insn = (*block)->insns; insn <= block_last(*block) && insn->address < to; insn++)
      if (insn->flags & INSN_BARRIER && insn->address > from && (!found || (insn->address > found) == wants_last))
        found = insn->address;
  return found;
}

static bool lacks_barrier(const struct kept_finding *kept) {
  const struct placed_site *sites = kept->sites;
  return !strcmp(kept->finding.kind, "race") && kept->finding.site_count == 2 && sites[0].site.insn &&
         sites[0].site.group == sites[1].site.group && sites[0].site.insn != sites[1].site.insn;
}

static int by_end(const void *left, const void *right) {
  const struct stretch_of_pair *a = left, *b = right;
  return a->kernel != b->kernel ? (a->kernel > b->kernel) - (a->kernel < b->kernel)
                                : (a->end > b->end) - (a->end < b->end);
}

// Hand-written kernels give waves barriers of their own on purpose. With no line tables, such barriers are one finding,
// which is blamed for the races only if each has a barrier between its two accesses.
static void weigh_barriers(struct kept_finding **kept, struct consan_finding *findings, size_t count) {
  bool lacks_one = false;
  for (size_t i = 0; i < count; i++) {
    if (!lacks_barrier(kept[i]) || kept[i]->finding.mend || !findings[i].is_error) continue;
    u64 a = kept[i]->sites[0].site.insn->address, b = kept[i]->sites[1].site.insn->address;
    lacks_one |= !barrier_between(kept[i]->sites->site.insn->program, MIN(a, b), MAX(a, b), false);
  }
  for (size_t i = 0; i < count; i++) {
    if (!finding_kind_has(findings[i].kind, NULL, FINDING_FIRST) || findings[i].compiler) continue;
    bool may_be_meant = kept[i]->finding.is_warning && !findings[i].sites->frame_count;
    findings[i].leads = !may_be_meant || !lacks_one;
    findings[i].mend = may_be_meant;
  }
}

void find_shared_mends(struct arena *arena, struct kept_finding **kept, struct consan_finding *findings, size_t count) {
  VEC(struct stretch_of_pair) stretches = {0};
  weigh_barriers(kept, findings, count);
  find_shared_waits(arena, kept, findings, count);
  for (size_t i = 0; i < count; i++) {
    const struct placed_site *sites = kept[i]->sites;
    if (!findings[i].site_count) continue;
    u64 kernels = kernel_key(sites) + kernel_key(&sites[findings[i].site_count - 1]);
    u64 shared = findings[i].mend ?: kept[i]->finding.mend;
    if (shared) findings[i].mend = hash_pair(kernels, shared);
    if (shared || !lacks_barrier(kept[i])) continue;
    const struct program *program = sites->site.insn->program;
    u64 start = MIN(sites[0].site.insn->address, sites[1].site.insn->address),
        end = MAX(sites[0].site.insn->address, sites[1].site.insn->address);
    u64 first = barrier_between(program, start, end, false);
    // With a barrier between them in the code, they meet round a loop or on different branches.
    if (first) findings[i].mend = hash_pair(hash_pair(kernels, first), barrier_between(program, start, end, true));
    else VEC_PUSH(&stretches, (struct stretch_of_pair){kernels, start, end, &findings[i]});
  }
  if (stretches.count) qsort(stretches.items, stretches.count, sizeof *stretches.items, by_end);
  // The fewest barriers: each goes just before the earliest end that none covers yet.
  const struct stretch_of_pair *covering = NULL;
  VEC_EACH (stretch, &stretches) {
    if (!covering || covering->kernel != stretch->kernel || stretch->start >= covering->end) covering = stretch;
    stretch->finding->mend = hash_pair(stretch->kernel, covering->end);
  }
  VEC_FREE(&stretches);
}
