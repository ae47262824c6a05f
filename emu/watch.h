// The checkers that are on, and the means to tell them all of an event.
#pragma once

#include "checkers/checker.h"
#include "emu/consan_emu.h"

// clang-format off
#define WATCH_HOOKS(X)                                                                                                 \
  X(on_allocate) X(on_free) X(on_copy) X(before_commit) X(on_round) X(destroy_group) X(begin_group) X(on_committed)    \
  X(on_block) X(on_indexed) X(on_access) X(on_stray) X(on_cache) X(on_barrier) X(on_named_barrier) X(before_step)      \
  X(on_step) X(on_inactive_source) X(after_step) X(on_wave_end) X(takes_gang_access) X(on_gang_access)             \
  X(on_gang_barrier) X(on_gang_end)
// clang-format on

struct watch {
  struct watcher {
    struct checker checker;
    struct check_context context;
    void *self;
  } watchers[MAX_CHECKERS];
  u32 count;
#define HOOK_MASK(hook) u32 hook; // a bit for each watcher that has the hook
  WATCH_HOOKS(HOOK_MASK)
#undef HOOK_MASK
};

static inline bool watches_gangs(const struct watch *watch) {
  return watch->on_access == watch->on_gang_access && watch->on_barrier == watch->on_gang_barrier &&
         watch->on_wave_end == watch->on_gang_end;
}

u32 path_checks_of(const struct consan_options *options); // enum path_check bits
// `unchecked` is for the launches that run with no checks.
void watch_init(struct watch *watch, struct watch *unchecked, const struct consan_options *options,
                struct findings *findings);
void *watch_add(struct watch *watch, const struct checker *checker, struct check_context context); // gives its `self`
void watch_free(struct watch *watch);

// The hooks that are called most, each beside its state. A list ends with a NULL hook.
#define BOUND_HOOKS(X)                                                                                                 \
  X(on_block)                                                                                                          \
  X(on_access) X(on_barrier) X(begin_group) X(on_wave_end) X(takes_gang_access) X(on_gang_access) X(on_gang_barrier)
struct bound_hooks {
#define BOUND_LIST(name)                                                                                               \
  struct {                                                                                                             \
    __typeof__(((struct checker *)0)->name) hook;                                                                      \
    void *state;                                                                                                       \
  } name[MAX_CHECKERS + 1];
  BOUND_HOOKS(BOUND_LIST)
#undef BOUND_LIST
};

// Fills `states` with each watcher's state for a workgroup. `bound` starts zeroed.
void watch_create_group(const struct watch *watch, struct group_info *group, void **states, struct bound_hooks *bound);

#define WATCH_DEVICE(watch, hook, ...)                                                                                 \
  EACH_BIT (watcher, (watch)->hook)                                                                                    \
  (watch)->watchers[watcher].checker.hook((watch)->watchers[watcher].self __VA_OPT__(, ) __VA_ARGS__)
#define WATCH_GROUP(group, hook, ...)                                                                                  \
  EACH_BIT (watcher, (group)->watch->hook)                                                                             \
  (group)->watch->watchers[watcher].checker.hook((group)->states[watcher] __VA_OPT__(, ) __VA_ARGS__)
// The first has a call site of its own, which the host predicts better.
#define WATCH_BOUND(group, name, ...)                                                                                  \
  do {                                                                                                                 \
    __auto_type bound = (group)->bound.name;                                                                           \
    if (bound->hook) bound->hook(bound->state __VA_OPT__(, ) __VA_ARGS__), bound++;                                    \
    for (; bound->hook; bound++) bound->hook(bound->state __VA_OPT__(, ) __VA_ARGS__);                                 \
  } while (0)
