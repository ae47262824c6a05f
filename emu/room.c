// Each runs part or all of the launch on a machine of its own, with no checks.
#include "emu/room.h"

#include "emu/rewind.h"

enum { SPARE_INSTRUCTIONS = 1 << 20, TRIED_CLUSTERS = 16 };

static bool ends(struct rerun *rerun, UNUSED void *context) { return consan_run(rerun->machine) == CONSAN_IDLE; }

bool ends_if_started_in_order(const struct dispatch *dispatch) {
  enum { MOST_INSTRUCTIONS = 1 << 28 };
  u64 budget = MIN(4 * (dispatch->instructions / dispatch->admitted + 1) * dispatch->clusters, MOST_INSTRUCTIONS) +
               SPARE_INSTRUCTIONS;
  return rerun_experiment((struct rerun){dispatch, .budget = budget, .threads = dispatch->machine->options.threads,
                                         .resident = (u32)dispatch->room * dispatch->job->work.cluster_groups},
                          ends, NULL);
}

static bool has_changed(struct consan_device *machine, const standing_list *waves) {
  VEC_EACH (wave, waves) {
    const struct spin *spin = &wave->spin;
    const struct allocation *copy =
        wave->spins && spin->allocation ? memory_find(&machine->memory, spin->address, 4) : NULL;
    if (copy && memcmp(allocation_at(copy, spin->address), allocation_at(spin->allocation, spin->address), 4) != 0)
      return true;
  }
  return false;
}

struct late_start {
  const standing_list *waves;
  u64 first; // the place in the launch's order from which clusters are run
};

static bool changes_awaited_word(struct rerun *rerun, void *context) {
  const struct late_start *start = context;
  struct consan_device *machine = rerun->machine;
  streams_start_jobs(machine);
  struct dispatch *own = machine->running.items[0];
  own->order_offset = (u64)((own->order_offset + (unsigned __int128)own->order_stride * start->first) % own->clusters);
  own->admitted = own->retired = start->first;
  bool has_helped = false;
  for (enum consan_state state = CONSAN_BUSY; state == CONSAN_BUSY && !has_helped;) {
    state = consan_advance(machine);
    has_helped = has_changed(machine, start->waves);
  }
  return has_helped;
}

static bool try_clusters(const struct dispatch *dispatch, const standing_list *waves, u64 first) {
  return rerun_experiment((struct rerun){dispatch, dispatch->usual_policy, SPARE_INSTRUCTIONS,
                                         .resident = TRIED_CLUSTERS * dispatch->job->work.cluster_groups,
                                         .from_now = true},
                          changes_awaited_word, &(struct late_start){waves, first});
}

// The next to start, and the last.
bool is_helped_by_more_room(const struct dispatch *dispatch, const standing_list *waves) {

  return try_clusters(dispatch, waves, dispatch->admitted) ||
         (dispatch->clusters - dispatch->admitted > TRIED_CLUSTERS &&
          try_clusters(dispatch, waves, dispatch->clusters - TRIED_CLUSTERS));
}
