// Runs a launch again, on a machine of its own. The real machine's memory is never changed: the launch gets copies of
// the allocations that it wrote, as the journal has them, and can only read the others.
#pragma once

#include "emu/dispatch.h"

#define NOT_COPIED UINT64_MAX // as `writable_from`

// When a launch starts, and after each round, which may give up a journal that has grown for no purpose.
void rewind_begin(struct dispatch *dispatch);
void rewind_after_round(struct consan_device *machine, bool is_wanted);
// Something other than a launch may be writing memory, and the journal does not hear of it.
void rewind_note_outside_write(struct consan_device *machine);

// False if the launch has had effects on the host, has depended on other work, or is too large.
bool can_rewind(const struct dispatch *dispatch);

struct rerun {
  const struct dispatch *original;
  struct policy policy;
  u64 budget;    // in instructions
  u32 checks;    // enum consan_check bits
  u32 threads;   // 1, or those of the original's machine, which lends its own
  u32 resident;  // a cap of its own, or 0
  bool from_now; // on memory as it is, and not as it was

  struct consan_device *machine;
};

// The first gives `machine`, to which the caller may add checkers. The second queues the launch.
void rerun_create(struct rerun *rerun);
bool rerun_start(struct rerun *rerun);
// Another schedule may write a buffer that the first did not, and then stops. This has later runs copy that buffer too,
// and returns whether it has happened. It runs alone.
bool rerun_needs_more_copies(const struct rerun *rerun);
void rerun_destroy(struct rerun *rerun);

// Gives `experiment` a machine with the launch queued, again and again until it has had all the copies that it needs.
// Returns its last answer; or false if the launch cannot be rewound.
bool rerun_experiment(struct rerun rerun, bool (*experiment)(struct rerun *rerun, void *context), void *context);
