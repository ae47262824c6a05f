// What the checker of doubtful values keeps for a workgroup.
#pragma once

#include "checkers/doubt/arms.h"
#include "checkers/doubt/marks.h"
#include "checkers/doubt/registers.h"
#include "checkers/doubt/trials.h"

struct followed_wave {
  struct wave *wave;          // NULL before its first block
  const struct stretch *next; // of its block, while it only looks at those; NULL while it looks at each instruction
  struct doubtful_registers registers;
  struct scratch_marks scratch;
  // While it is in the arms of a branch that a suspect has decided.
  struct arms *arms;
  struct origin decider;
};

// Bytes that one lane is about to store, or has loaded for a copy.
struct doubtful_bytes {
  u64 address, mask;
  u8 space, lane;
};

struct followed_group {
  const struct check_context *context;
  struct group_info *info;
  const u64 *unwritten;    // registers, at the start
  u32 doubting;            // a bit for each wave that may have doubtful registers, or has not begun
  u32 unsettled;           // those whose doubt may not all be in `any`, or that must hear of each block
  u64 any[MOST_SET_WORDS]; // the registers that are doubtful in some wave
  struct lds_marks lds;
  struct map origins; // of doubtful bytes that have been stored, by dword
  struct arena arena;
  struct trials *trials;
  // Of the instruction at hand:
  VEC(struct doubtful_bytes) moving;
  struct origin moving_origin;
  const struct insn *moving_for;
  struct followed_wave waves[];
};

static inline void report_use(const struct followed_group *group, const struct event *event,
                              const struct origin *origin, u64 lanes, const char *what) {
  report_doubt(group->context, origin, event_site(event, "use", lanes ? __builtin_ctzll(lanes) : -1),
               group_now(group->info), (u64)__builtin_popcountll(lanes), what);
}

static inline void step_from_here(struct followed_group *group, struct followed_wave *wave) {
  wave->next = NULL;
  wave->wave->is_stepped = true;
  group->doubting |= 1U << wave->wave->identity.wave_in_group;
  group->unsettled |= 1U << wave->wave->identity.wave_in_group;
}

// Before an instruction runs: passes on the doubt in its registers.
void follow_step(struct followed_group *group, const struct event *event);
void leave_arms(struct followed_wave *own);
// Before an access: passes doubt between memory and registers.
void follow_access(struct followed_group *group, struct access_event *event);
// Whether it has no doubt to pass, so that it only has to mark what it stores.
bool is_certain_for_gang(struct followed_group *group, const struct gang_access_event *event);
