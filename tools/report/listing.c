// The code around a report's sites.
#include "tools/report/listing.h"

#include "isa/program.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <string.h>

enum { AROUND = 5, MOST_LANDMARKS = 3, MOST_FRAMES = 16 };

// One kernel's instructions, by address.
struct kernel_listing {
  struct arena *arena; // the report's
  struct code_object *object;
  struct program *program;
  VEC(const struct insn *) insns;
};

static int by_address(const void *a, const void *b) {
  u64 first = (*(const struct insn *const *)a)->address, second = (*(const struct insn *const *)b)->address;
  return (first > second) - (first < second);
}

static void listing_open(struct kernel_listing *listing, const struct kernel *kernel) {
  struct error ignored;
  listing->program = program_create(listing->object, kernel, UNLIMITED_REGISTERS, NULL, &ignored);
  if (!listing->program) return;
  VEC_EACH (block, &listing->program->blocks) {
    for (const struct insn *insn = (*block)->insns; insn <= block_last(*block); insn++) VEC_PUSH(&listing->insns, insn);
  }
  const struct insn **insns = listing->insns.items;
  qsort((void *)insns, listing->insns.count, sizeof *insns, by_address);
  size_t kept = 0; // blocks overlap where a branch enters the middle of one
  for (size_t i = 0; i < listing->insns.count; i++)
    if (!kept || insns[i]->address != insns[kept - 1]->address) insns[kept++] = insns[i];
  listing->insns.count = kept;
}

static void listing_close(struct kernel_listing *listing) {
  if (listing->program) program_destroy(listing->program);
  VEC_FREE(&listing->insns);
}

static const char *landmark_of(const struct insn *insn) {
  if (insn->flags & INSN_BARRIER) return "barrier";
  if (insn->memory.writes_back || insn->memory.invalidates) return "cache";
  return insn->flags & INSN_WAIT ? "wait" : NULL;
}

static struct report_site line_of(const struct kernel_listing *listing, const struct insn *insn) {
  struct report_site line = {.pc = given((i64)(insn->address - listing->object->text_address)),
                             .instruction = insn->text,
                             .role = landmark_of(insn)};
  struct source_frame frames[MOST_FRAMES];
  u32 count = code_object_locate(listing->object, insn->address, frames, MOST_FRAMES);
  for (u32 i = count; i--;) // as own_frame chooses
    if (frames[i].line && same_text(frames[i].file, frames[count - 1].file))
      line.frame = (struct report_frame){.file = frames[i].file, .line = frames[i].line};
  layout_copy_to(&line, listing->arena, &site_layout, &line, write_utf8);
  return line;
}

static site_list landmarks_from(const struct kernel_listing *listing, size_t at, int step) {
  const struct insn *found[MOST_LANDMARKS + 1];
  u32 count = 0;
  for (at += (size_t)step; at < listing->insns.count; at += (size_t)step) {
    const struct insn *insn = listing->insns.items[at];
    // What lies past a jump is another path.
    if (insn->flow == FLOW_GOTO || insn->flow == FLOW_JUMP || insn->flow == FLOW_STOP) break;
    bool is_barrier = insn->flags & INSN_BARRIER;
    if (landmark_of(insn) && (is_barrier || count < MOST_LANDMARKS)) found[count++] = insn;
    if (is_barrier) break;
  }
  site_list list = {0};
  for (u32 i = 0; i < count; i++)
    LIST_PUSH(listing->arena, &list, line_of(listing, found[step > 0 ? i : count - 1 - i]));
  return list;
}

static void add_listing(const struct kernel_listing *listing, struct report_site *site) {
  const struct insn key = {.address = (u64)site->pc.value + listing->object->text_address}, *wanted = &key;
  const struct insn **insns = listing->insns.items;
  const struct insn **found =
      (const struct insn **)bsearch((void *)&wanted, (void *)insns, listing->insns.count, sizeof *insns, by_address);
  if (!found) return;
  size_t at = (size_t)(found - insns);
  site->listing = ARENA_NEW(listing->arena, struct site_listing);
  for (size_t i = at - MIN(at, AROUND); i <= at + AROUND && i < listing->insns.count; i++)
    LIST_PUSH(listing->arena, &site->listing->around, line_of(listing, insns[i]));
  site->listing->before = landmarks_from(listing, at, -1);
  site->listing->after = landmarks_from(listing, at, 1);
}

void report_add_listings(struct report *report, struct code_object *object) {
  struct short_text identity = code_object_identity(object->hash);
  for (const struct kernel *kernel = object->kernels; kernel < object->kernels + object->kernel_count; kernel++) {
    struct kernel_listing listing = {.arena = &report->arena, .object = object};
    VEC_EACH (finding, &report->findings) {
      VEC_EACH (site, &finding->sites) {
        if (!same_text(site->code_object, identity.text)) continue;
        if (!same_text(site->kernel, kernel->plain_name) && !same_text(site->kernel, kernel->name)) continue;
        if (!listing.program) listing_open(&listing, kernel);
        if (listing.insns.count) add_listing(&listing, site);
      }
    }
    listing_close(&listing);
  }
}
