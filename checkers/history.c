// Takes a history through a block, and reports its flaws. A run and a scan share this.
#include "checkers/history.h"

#include "checkers/registers.h"
#include "support/hash.h"

void history_copy(struct history *to, const struct history *from) {
  EACH_LIST (list) {
    to->lists[list].count = 0;
    EACH_RECORD (record, &from->lists[list]) VEC_PUSH(&to->lists[list], *record);
  }
  to->watched = from->watched;
  to->replays = from->replays;
  to->is_expert = from->is_expert;
}

void history_free(struct history *history) {
  EACH_LIST (list) VEC_FREE(&history->lists[list]);
}

void block_footprints(const struct block *block, struct arena *arena, struct footprint *footprints) {
  for (u32 i = 0; i < block->insn_count; i++) {
    footprint_of(&block->insns[i], arena, &footprints[i]);
    footprints[i].opens = hazards_opened_by(&footprints[i]);
  }
}

void step_block(struct history *history, const struct block *block, const struct footprint *footprints,
                flaw_list *flaws) {
  // No wave gets past an instruction that has a problem.
  for (const struct footprint *next = footprints; next < footprints + block->insn_count && !next->insn->problem;
       next++) {
    if (next->insn->overflow.count) VEC_PUSH(flaws, (struct flaw){PATH_REGISTERS, .consumer = next->insn});
    step_waits(history, next, flaws);
    step_hazards(history, next, flaws);
    if (history->is_expert || next->traits & IS_SETREG) step_expert_mode(history, next, flaws);
  }
}

void report_flaw(struct findings *findings, const struct event *at_consumer, const struct flaw *flaw) {
  if (flaw->check == PATH_REGISTERS) {
    report_overflow(findings, at_consumer);
    return;
  }
  struct site sites[] = {event_site(at_consumer, "producer", -1), event_site(at_consumer, "consumer", -1)};
  sites[0].insn = flaw->producer;
  bool is_wait = flaw->check == PATH_WAITS;
  findings_add(findings, &(struct finding){.kind = is_wait ? "missing-wait" : "hazard",
                                           .is_warning = flaw->is_warning,
                                           .mend = is_wait && !flaw->is_warning ? 0
                                                   : flaw->is_covered_by_stall
                                                       ? 1
                                                       : hash_pair(flaw->rule + 1, flaw->is_of_expert_mode),
                                           .moment = group_now(at_consumer->group),
                                           .sites = sites,
                                           .site_count = COUNT_OF(sites),
                                           .describe = is_wait                   ? describe_missing_wait
                                                       : flaw->is_of_expert_mode ? describe_expert_hazard
                                                                                 : describe_hazard,
                                           .context = flaw});
}
