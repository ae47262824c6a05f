// Each try drops the end of the list or one run of it, or moves a run up to the last one of its wave.
#include "emu/shrink.h"

enum { MOST_TRIES = 512 };
enum edit { DROP_REST, DROP_RUN, MOVE_UP, EDIT_COUNT };

static step_list edited(const step_list *steps, size_t at, enum edit edit) {
  step_list list = {0};
  size_t home = at;
  for (size_t i = 0; i < at && edit == MOVE_UP; i++)
    if (steps->items[i].wave == steps->items[at].wave) home = i;
  for (size_t i = 0; i < (edit == DROP_REST ? at : steps->count); i++)
    if (i != at || (edit == MOVE_UP && home == at))
      step_list_add(&list, steps->items[i].wave,
                    steps->items[i].count + (i == home && home != at ? steps->items[at].count : 0));
  return list;
}

static void follow(struct explored_run *run, const struct dispatch *dispatch, const step_list *steps, u64 budget) {
  *run = (struct explored_run){rerun_under(dispatch, (struct policy){.kind = SCHEDULE_STEPS, .steps = *steps}, budget),
                               .only_follows = true};
  explored_run_play(run);
}

bool shrink(const struct dispatch *dispatch, step_list *steps, u64 budget, shrink_test *test, const void *context,
            struct explored_run *run) {
  u32 tries = 0;
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = false;
    for (enum edit edit = 0; edit < EDIT_COUNT; edit++)
      for (size_t at = 0; at < steps->count && tries < MOST_TRIES; at++) {
        step_list shorter = edited(steps, at, edit);
        if (shorter.count < steps->count) {
          tries++;
          follow(run, dispatch, &shorter, budget);
          if (test(run, context)) {
            step_list longer = *steps;
            *steps = shorter;
            shorter = longer;
            has_shrunk = true;
          }
          explored_run_free(run);
        }
        VEC_FREE(&shorter);
      }
  }
  follow(run, dispatch, steps, budget);
  return test(run, context);
}
