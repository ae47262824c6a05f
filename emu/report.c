// Turns what the checkers have kept into the public report.
#include "checkers/compiler_bugs.h"
#include "emu/machine.h"
#include "emu/mends.h"
#include "loader/demangle.h"
#include "support/finding_kinds.h"

enum { MOST_FRAMES = 32 };

static void locate(struct arena *arena, const struct insn *insn, struct consan_site *site) {
  struct code_object *object = insn->program->object;
  struct source_frame found[MOST_FRAMES];
  site->instruction = insn->text;
  site->code_object = object->hash;
  site->pc = insn->address - object->text_address;
  site->frame_count = code_object_locate(object, insn->address, found, MOST_FRAMES);
  struct consan_frame *frames = ARENA_ARRAY(arena, struct consan_frame, site->frame_count);
  for (u32 i = 0; i < site->frame_count; i++)
    frames[i] = (struct consan_frame){found[i].function, found[i].file,   found[i].directory,
                                      found[i].line,     found[i].column, found[i].is_near};
  site->frames = frames;
}

static const struct consan_site *public_sites(struct arena *arena, const struct placed_site *placed, u32 count) {
  struct consan_site *sites = ARENA_ARRAY(arena, struct consan_site, count);
  for (u32 i = 0; i < count; i++) {
    const struct site *site = &placed[i].site;
    sites[i] = (struct consan_site){.role = site->role,
                                    .kernel = placed[i].work_name,
                                    .dispatch = placed[i].work_number,
                                    .wave = site->wave,
                                    .lane = site->lane,
                                    .waves = site->waves,
                                    .stream = placed[i].stream,
                                    .gpu = placed[i].gpu,
                                    .origin = placed[i].origin,
                                    .argument = (u32)(placed[i].argument + 1)};
    memcpy(sites[i].workgroup, placed[i].group_id, sizeof sites[i].workgroup);
    if (!site->insn) continue;
    locate(arena, site->insn, &sites[i]);
    const struct program *program = site->insn->program;
    if (sites[i].argument)
      sites[i].argument_name = kernel_argument_name(program->object, program->kernel, sites[i].argument - 1);
  }
  return sites;
}

static void name_variable(struct arena *arena, const struct kept_finding *kept, struct consan_finding *finding) {
  const struct insn *insn = kept->sites[0].site.insn ?: kept->sites[finding->site_count - 1].site.insn;
  const struct symbol *symbol = insn ? code_object_symbol_at(insn->program->object, (u64)finding->offset) : NULL;
  if (!symbol || symbol->is_function) return;
  finding->buffer = arena_format(arena, "the variable %s", demangle(arena, symbol->name));
  finding->offset -= (i64)symbol->address;
}

static struct consan_finding public_finding(struct consan_device *machine, const struct kept_finding *kept) {
  const struct finding *finding = &kept->finding;
  const char *target = NULL;
  for (u32 i = 0; i < finding->site_count && !target; i++)
    if (kept->sites[i].site.insn) target = kept->sites[i].site.insn->program->config.target->name;
  const struct compiler_bug *bug = compiler_bug_behind(kept);
  struct consan_finding result = {
      .kind = finding->kind,
      .cause = finding->cause,
      .is_error = !(finding->is_warning || (bug && bug->is_on_purpose)) ||
                  (machine->options.strict && !finding_kind_has(finding->kind, NULL, FINDING_NO_VERDICT)),
      .message = finding->message,
      .detail = finding->detail,
      .fix = finding->fix,
      .target = target,
      .space = finding->space,
      .buffer = kept->buffer_name,
      .offset = finding->offset,
      .count = kept->count,
      .workgroups = kept_finding_groups(kept),
      .sites = public_sites(&machine->report_arena, kept->sites, finding->site_count),
      .chain = public_sites(&machine->report_arena, kept->chain, finding->chain_count),
      .site_count = finding->site_count,
      .chain_count = finding->chain_count,
      .engines = kept->engines,
      .compiler = bug ? bug->text : NULL,
      .allocated_at = kept->allocated_at,
      .freed_at = kept->freed_at,
      .schedule = kept->schedule,
      .steps = public_sites(&machine->report_arena, kept->steps, kept->step_count),
      .step_count = kept->step_count,

  };
  if (bug) result.mend = fnv1a(bug->text, strlen(bug->text));
  if (kept->is_in_image) name_variable(&machine->report_arena, kept, &result);
  return result;
}

static int compare_texts(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// The mnemonics in blocks that have run, of the instructions that have any of `flags`, or of all if that is 0; sorted.
static const char *const *executed_mnemonics(struct arena *arena, const struct program *program, u32 flags,
                                             u32 *count) {
  struct map seen = {0};
  VEC_EACH (block, &program->blocks)
    for (u32 i = 0; (*block)->executed && i < (*block)->insn_count; i++)
      for (const struct insn *insn = &(*block)->insns[i]; insn; insn = insn->second)
        if ((!flags || insn->flags & flags) && !insn->problem)
          map_put(&seen, fnv1a(insn->mnemonic, strlen(insn->mnemonic)), insn->mnemonic);
  const char **mnemonics = ARENA_ARRAY(arena, const char *, seen.count);
  *count = 0;
  MAP_EACH (entry, &seen) mnemonics[(*count)++] = entry->value;
  qsort(mnemonics, *count, sizeof *mnemonics, compare_texts);
  map_free(&seen);
  return mnemonics;
}

static int compare_ranges(const void *left, const void *right) {
  const struct consan_range *a = left, *b = right;
  return a->start != b->start ? (a->start > b->start) - (a->start < b->start) : (a->end > b->end) - (a->end < b->end);
}

static void list_blocks(struct arena *arena, const struct program *program, struct consan_dispatch *dispatch) {
  struct consan_range *ranges = ARENA_ARRAY(arena, struct consan_range, program->blocks.count);
  u64 text = program->object->text_address;
  VEC_EACH (block, &program->blocks) {
    const struct insn *first = (*block)->insns, *last = block_last(*block);
    if ((*block)->executed)
      ranges[dispatch->block_count++] = (struct consan_range){first->address - text, last->address + last->size - text};
  }
  qsort(ranges, dispatch->block_count, sizeof *ranges, compare_ranges);
  dispatch->blocks = ranges;
}

static void list_dispatches(struct consan_device *machine) {
  struct arena *arena = &machine->report_arena;
  struct consan_dispatch *dispatches = ARENA_ARRAY(arena, struct consan_dispatch, machine->totals.count);
  machine->report.dispatches = dispatches;
  VEC_EACH (total, &machine->totals) {
    if (!(*total)->dispatch.launches) continue;
    struct consan_dispatch *dispatch = &dispatches[machine->report.dispatch_count++];
    *dispatch = (*total)->dispatch;
    dispatch->schedules = MAX(dispatch->schedules, 1);
    dispatch->is_complete = (*total)->complete == dispatch->launches;

    dispatch->approximate = executed_mnemonics(
        arena, (*total)->program, approximate_flags((*total)->program->config.target, (*total)->program->config.sums),
        &dispatch->approximate_count);
    dispatch->executed = executed_mnemonics(arena, (*total)->program, 0, &dispatch->executed_count);
    list_blocks(arena, (*total)->program, dispatch);
  }
}

static int compare_gaps(const void *left, const void *right) {
  const struct consan_gap *a = left, *b = right;
  return strcmp(a->check, b->check) ?: strcmp(a->name, b->name) ?: strcmp(a->message, b->message);
}

static void list_gaps(struct consan_device *machine) {
  const struct findings *sources[1 + CONSAN_ENGINE_COUNT] = {&machine->findings};
  size_t source_count = 1, count = machine->findings.gaps.count;
  EACH_BIT (index, machine->engines.set) {
    sources[source_count] = &machine->engines.each[index].findings;
    count += sources[source_count++]->gaps.count;
  }
  struct arena *arena = &machine->report_arena;
  struct consan_gap *gaps = ARENA_ARRAY(arena, struct consan_gap, count);
  machine->report.gaps = gaps;
  for (size_t i = 0; i < source_count; i++)
    VEC_EACH (gap, &sources[i]->gaps)
      gaps[machine->report.gap_count++] =
          (struct consan_gap){gap->check, gap->name, arena_text(arena, gap->message, strlen(gap->message))};
  qsort(gaps, count, sizeof *gaps, compare_gaps);
}

void consan_forget_findings(struct consan_device *machine) {
  machine->other_stop = CONSAN_CLEAN;
  findings_clear(&machine->findings);

  EACH_BIT (index, machine->engines.set) findings_clear(&machine->engines.each[index].findings);
}

const struct consan_report *consan_report(struct consan_device *machine) {
  struct consan_report *report = &machine->report;
  arena_reset(&machine->report_arena);
  enum consan_outcome stop = MAX(machine->stop, machine->other_stop);
  *report = (struct consan_report){.outcome = stop, .stop = stop, .wrong_schedule = machine->wrong_schedule};
  struct kept_finding **kept = engines_gather(machine, &report->finding_count);
  struct consan_finding *findings = ARENA_ARRAY(&machine->report_arena, struct consan_finding, report->finding_count);
  for (size_t i = 0; i < report->finding_count; i++) {
    findings[i] = public_finding(machine, kept[i]);
    if (findings[i].is_error) report->outcome = MAX(report->outcome, CONSAN_DIAGNOSED);
  }
  find_shared_mends(&machine->report_arena, kept, findings, report->finding_count);
  report->findings = findings;
  list_dispatches(machine);
  engines_report_coverage(machine);
  list_gaps(machine);
  if (report->gap_count && report->outcome == CONSAN_CLEAN) report->outcome = CONSAN_UNSUPPORTED;
  return report;
}
