// The table of checkers. Those of the race check are in engines.c.
#include "emu/watch.h"

#include "checkers/barrier.h"
#include "checkers/bounds.h"
#include "checkers/doubt/doubt.h"
#include "checkers/path.h"
#include "emu/trace.h"

static const struct registered {
  u32 checks; // it is on if any of these is
  const struct checker *checker;
} registry[] = {
    {CONSAN_CHECK_BOUNDS, &bounds_checker},
    {CONSAN_CHECK_BARRIER, &barrier_checker},

    {CONSAN_CHECK_WAIT | CONSAN_CHECK_HAZARD | CONSAN_CHECK_REGISTERS, &path_checker},
};

void *watch_add(struct watch *watch, const struct checker *checker, struct check_context context) {
  struct watcher *watcher = &watch->watchers[watch->count];
  context.slot = watch->count;
  *watcher = (struct watcher){*checker, context, &watcher->context};
  if (checker->create) watcher->self = checker->create(&watcher->context);
#define NOTE_HOOK(hook) watch->hook |= (u32)(checker->hook != NULL) << watch->count;
  WATCH_HOOKS(NOTE_HOOK)
#undef NOTE_HOOK
  watch->count++;
  return watcher->self;
}

u32 path_checks_of(const struct consan_options *options) {
  return (options->checks & CONSAN_CHECK_WAIT ? PATH_WAITS : 0) |
         (options->checks & CONSAN_CHECK_HAZARD ? PATH_HAZARDS : 0) |
         (options->checks & CONSAN_CHECK_REGISTERS ? PATH_REGISTERS : 0);
}

void watch_init(struct watch *watch, struct watch *unchecked, const struct consan_options *options,
                struct findings *findings) {
  struct check_context context = {
      .findings = findings,
      .works = findings->works,
      .seed = options->seed,
      .same_value_races = options->same_value_races,
      .path_checks = path_checks_of(options),
  };
  for (const struct registered *row = registry; row < registry + COUNT_OF(registry); row++)
    if (options->checks & row->checks) watch_add(watch, row->checker, context);
  if (options->checks & CONSAN_CHECK_UNINITIALIZED) {
    watch_add(watch, &doubt_checker, context);
    watch_add(unchecked, &written_checker, context);
    unchecked->watchers->context.slot = watch->count - 1;
  }
  if (options->trace.on_step) watch_add(watch, &trace_checker, context);
}

void watch_free(struct watch *watch) {
  for (const struct watcher *watcher = watch->watchers; watcher < watch->watchers + watch->count; watcher++)
    if (watcher->checker.destroy) watcher->checker.destroy(watcher->self);
}

void watch_create_group(const struct watch *watch, struct group_info *group, void **states, struct bound_hooks *bound) {
  for (const struct watcher *watcher = watch->watchers; watcher < watch->watchers + watch->count; watcher++)
    states[watcher - watch->watchers] =
        watcher->checker.create_group ? watcher->checker.create_group(watcher->self, group) : watcher->self;
#define BIND(name)                                                                                                     \
  EACH_BIT (index, watch->name)                                                                                        \
    bound->name[__builtin_popcountll(watch->name & low_bits((u32)index))] =                                            \
        (__typeof__(*bound->name)){watch->watchers[index].checker.name, states[index]};
  BOUND_HOOKS(BIND)
#undef BIND
}
