// The code around a report's sites.
#include "tools/report/listing.h"

#include "isa/program.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <string.h>

enum { AROUND = 5, MOST_LANDMARKS = 3, MOST_FRAMES = 16 };

// One kernel's instructions, by address.
struct kernel_listing {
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

static json_t *line_of(const struct kernel_listing *listing, const struct insn *insn) {
  json_t *line = json_object();
  set_text(line, "pc", short_format("0x%" PRIx64, insn->address - listing->object->text_address).text);
  set_text(line, "instruction", insn->text);
  set_text(line, "role", landmark_of(insn));
  struct source_frame frames[MOST_FRAMES];
  u32 count = code_object_locate(listing->object, insn->address, frames, MOST_FRAMES);
  for (u32 i = count; i--;) { // as own_frame chooses
    if (!frames[i].line || strcmp(frames[i].file, frames[count - 1].file) != 0) continue;
    set_text(line, "file", frames[i].file);
    set_number(line, "line", frames[i].line);
  }
  return line;
}

static json_t *landmarks_from(const struct kernel_listing *listing, size_t at, int step) {
  json_t *list = json_array();
  for (at += (size_t)step; at < listing->insns.count; at += (size_t)step) {
    const struct insn *insn = listing->insns.items[at];
    // What lies past a jump is another path.
    if (insn->flow == FLOW_GOTO || insn->flow == FLOW_JUMP || insn->flow == FLOW_STOP) break;
    bool is_barrier = insn->flags & INSN_BARRIER;
    if (landmark_of(insn) && (is_barrier || json_array_size(list) < MOST_LANDMARKS))
      json_array_insert_new(list, step > 0 ? json_array_size(list) : 0, line_of(listing, insn));
    if (is_barrier) break;
  }
  return list;
}

static void add_listing(const struct kernel_listing *listing, json_t *site) {
  const struct insn key = {.address = strtoull(text_at(site, "pc"), NULL, 16) + listing->object->text_address},
                    *wanted = &key;
  const struct insn **insns = listing->insns.items;
  const struct insn **found =
      (const struct insn **)bsearch((void *)&wanted, (void *)insns, listing->insns.count, sizeof *insns, by_address);
  if (!found) return;
  size_t at = (size_t)(found - insns);
  json_t *around = json_array();
  for (size_t i = at - MIN(at, AROUND); i <= at + AROUND && i < listing->insns.count; i++)
    json_array_append_new(around, line_of(listing, insns[i]));
  json_object_set_new(site, "listing",
                      json_pack("{so so so}", "around", around, "before", landmarks_from(listing, at, -1), "after",
                                landmarks_from(listing, at, 1)));
}

void report_add_listings(json_t *report, struct code_object *object) {
  struct short_text identity = code_object_identity(object->hash);
  for (const struct kernel *kernel = object->kernels; kernel < object->kernels + object->kernel_count; kernel++) {
    struct kernel_listing listing = {.object = object};
    JSON_EACH (finding, json_object_get(report, "findings")) {
      JSON_EACH (site, json_object_get(finding, "sites")) {
        if (!text_is(site, "code_object", identity.text)) continue;
        if (!text_is(site, "kernel", kernel->plain_name) && !text_is(site, "kernel", kernel->name)) continue;
        if (!listing.program) listing_open(&listing, kernel);
        if (listing.insns.count) add_listing(&listing, site);
      }
    }
    listing_close(&listing);
  }
}

static bool has_listing(const json_t *findings) {
  JSON_EACH (finding, findings)
    JSON_EACH (site, json_object_get(finding, "sites"))
      if (json_object_get(site, "listing")) return true;
  return false;
}

static void drop_listings(const json_t *finding) {
  JSON_EACH (site, json_object_get(finding, "sites")) json_object_del(site, "listing");
}

void report_drop_listings(json_t *report) {
  static const char *const lists[] = {"findings", "suppressed"};
  if (!has_listing(json_object_get(report, lists[0])) && !has_listing(json_object_get(report, lists[1]))) return;
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    json_object_set_new(report, lists[i], json_deep_copy(json_object_get(report, lists[i])));
    JSON_EACH (finding, json_object_get(report, lists[i])) {
      drop_listings(finding);
      JSON_EACH (pair, json_object_get(finding, "pairs")) drop_listings(pair);
    }
  }
}
