// Each runs part or all of the launch on a machine of its own, with no checks.
#include "emu/room.h"

#include "emu/rewind.h"

enum { SPARE_INSTRUCTIONS = 1 << 20, TRIED_CLUSTERS = 16 };

bool ends_if_started_in_order(const struct dispatch *dispatch) {
  enum { MOST_INSTRUCTIONS = 1 << 28 };
  u64 budget = MIN(4 * (dispatch->instructions / dispatch->admitted + 1) * dispatch->clusters, MOST_INSTRUCTIONS) +
               SPARE_INSTRUCTIONS;
  bool ends = false;
  for (bool again = true; again && can_rewind(dispatch);) {
    struct rerun rerun = {dispatch, .budget = budget, .threads = dispatch->device->options.threads,
                          .resident = (u32)dispatch->room * dispatch->job->work.cluster_groups};
    rerun_create(&rerun);
    ends = rerun_start(&rerun) && consan_run(rerun.device) == CONSAN_IDLE;
    again = rerun_needs_more_copies(&rerun);
    rerun_destroy(&rerun);
  }
  return ends;
}

static bool has_changed(struct consan_device *device, const standing_list *waves) {
  VEC_EACH (wave, waves) {
    const struct spin *spin = &wave->spin;
    const struct allocation *copy =
        wave->spins && spin->allocation ? memory_find(&device->memory, spin->address, 4) : NULL;
    if (copy && memcmp(allocation_at(copy, spin->address), allocation_at(spin->allocation, spin->address), 4) != 0)
      return true;
  }
  return false;
}

// Runs those from place `first` of the launch's order on.
static bool try_clusters(const struct dispatch *dispatch, const standing_list *waves, u64 first) {
  bool helps = false;
  for (bool again = true; again;) {
    struct rerun rerun = {dispatch, dispatch->usual_policy, SPARE_INSTRUCTIONS,
                          .resident = TRIED_CLUSTERS * dispatch->job->work.cluster_groups, .from_now = true};
    rerun_create(&rerun);
    struct consan_device *device = rerun.device;
    enum consan_state state = rerun_start(&rerun) ? CONSAN_BUSY : CONSAN_STOPPED;
    streams_start_jobs(device);
    VEC_EACH (own, &device->running) {
      (*own)->order_offset =
          (u64)(((*own)->order_offset + (unsigned __int128)(*own)->order_stride * first) % dispatch->clusters);
      (*own)->admitted = (*own)->retired = first;
    }
    for (; state == CONSAN_BUSY && !helps; helps = has_changed(device, waves)) state = consan_advance(device);
    again = !helps && rerun_needs_more_copies(&rerun) && can_rewind(dispatch);
    rerun_destroy(&rerun);
  }
  return helps;
}

// The next to start, and the last.
bool is_helped_by_more_room(const struct dispatch *dispatch, const standing_list *waves) {
  // A machine that is itself such an experiment keeps no journal.
  if (!can_rewind(dispatch)) return false;
  return try_clusters(dispatch, waves, dispatch->admitted) ||
         (dispatch->clusters - dispatch->admitted > TRIED_CLUSTERS &&
          try_clusters(dispatch, waves, dispatch->clusters - TRIED_CLUSTERS));
}
