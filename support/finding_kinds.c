// Every kind and cause of finding, with what reports, diff and campaigns need to know of it.
#include "support/finding_kinds.h"

// clang-format off
static const struct finding_kind kinds[] = {
  {"register-overflow", NULL, "a register lies past the kernel's allocation", .check = "registers",
   .effect = "a register past the kernel's allocation does not hold its value on a GPU"},
  {"hazard", NULL, "an instruction follows another too closely", .check = "hazard",
   .effect = "an instruction follows another too closely, so a GPU may give it a stale operand"},
  {"missing-wait", NULL, "a value is used before it is waited for", .check = "wait",
   .effect = "a value is used before it is waited for, so it may not have arrived"},

  {"race", NULL, "nothing leads to the other wave", FINDING_IS_RACE, .check = "race",
   .effect = "what two unordered accesses give depends on timing", .missing = "an order"},
  {"race", "no-sync", "nothing leads to the other wave", .missing = "a barrier or a flag"},
  {"race", "in-flight", "the access is still in flight here", .missing = "a wait"},
  {"race", "not-written-back", "the write is still in a cache", .missing = "a write-back"},
  {"race", "not-invalidated", "a cache may hold the old value", FINDING_ON_READER, .missing = "an invalidate"},
  {"race", "narrow-scope", "neither access reaches the other", FINDING_ON_READER, .missing = "a wider scope"},
  {"race", "stale-poll", "the poll may never see the write", FINDING_ON_READER, .missing = "a coherent load"},
  {"race", "unmarked-flag", "a plain load serves as a flag", FINDING_ON_READER, .missing = "an atomic load"},
  {"race", "lane-conflict", "lanes store different values", .missing = "one writer"},
  {"race", "lost-update", "one update overwrites another", .missing = "an atomic update"},
  {"value-changed", NULL, "a value changed under an access", FINDING_IS_RACE, .check = "race",
   .effect = "another wave changed a value under an access, so the result depends on timing", .missing = "an order"},

  {"barrier", NULL, "a barrier is misused", FINDING_FIRST, .check = "barrier",
   .effect = "a barrier is misused, so waves may pass it early or never"},
  {"barrier", "divergent", .summary = "waves meet at different barrier instructions"},
  {"barrier", "double-signal", .summary = "a barrier is signalled twice with no wait between"},
  {"barrier", "signal-without-wait", .summary = "a wave signals a barrier and never waits for it"},
  {"barrier", "not-allocated", .summary = "the kernel does not have this named barrier"},
  {"barrier", "not-initialized", .summary = "a named barrier is signalled before it has a member count"},
  {"barrier", "not-joined", .summary = "a wave waits for a named barrier but has joined none"},

  {"out-of-bounds", NULL, "an access lies outside its allocation", FINDING_MAY_FAULT, .check = "bounds",
   .effect = "we drop an access outside its allocation, where a GPU faults or reaches other memory"},
  {"use-after-free", NULL, "an access touches freed memory", FINDING_MAY_FAULT, .check = "bounds",
   .effect = "freed memory may hold anything, or fault"},
  {"misaligned", NULL, "an access lacks the alignment that it needs", FINDING_MAY_FAULT, .check = "bounds",
   .effect = "a GPU may round or refuse a misaligned address"},
    {"lost-atomic", NULL, "an atomic that PCIe lacks is used on the host's memory", .check = "bounds",
   .effect = "a GPU may drop an atomic that its link to the host lacks"},
  {"uninitialized", NULL, "a value that was never written is used", .check = "uninitialized",
   .effect = "memory that was never written may hold anything"},
  {"inactive-lane", NULL, "a value from a lane that was switched off reached a result", .check = "uninitialized",
   .effect = "a lane that is switched off may give any value"},

  {"launch-refused", .summary = "a launch failed, and the program never read the error"},
  {"invalid-free", .summary = "a pointer was freed twice, or is no allocation's start"},
  {"invalid-host-access", NULL, "the host touched device memory", .traits = FINDING_MAY_FAULT},

  {"hang", NULL, "no wave can go on", .traits = FINDING_STOPS_RUN},
  {"hang", "spin", .summary = "waves poll memory that nothing will change"},
  {"hang", "occupancy", .summary = "the resident workgroups wait for one that cannot start"},
  {"hang", "barrier", .summary = "waves wait at a barrier that nothing can complete"},
  {"trap", NULL, "the kernel trapped", .traits = FINDING_STOPS_RUN},
  {"illegal-instruction", NULL, "a wave reached bytes that are no instruction", .traits = FINDING_STOPS_RUN},
  {"timeout", NULL, "the run was stopped before its end", .traits = FINDING_STOPS_RUN | FINDING_NO_VERDICT},
  {"unsupported", NULL, "the emulator lacks what the run needs", .traits = FINDING_STOPS_RUN | FINDING_NO_VERDICT},
};
// clang-format on

const struct finding_kind *finding_kind_at(size_t index) { return index < COUNT_OF(kinds) ? &kinds[index] : NULL; }

const struct finding_kind *finding_kind_of(const char *kind, const char *cause) {
  static const struct finding_kind unknown = {"", .summary = "a finding of another release"};
  const struct finding_kind *found = &unknown;
  for (const struct finding_kind *row = kinds; row < kinds + COUNT_OF(kinds); row++)
    if (!strcmp(row->kind, kind) && (!row->cause || (cause && !strcmp(row->cause, cause)))) found = row;
  return found;
}

bool finding_kind_has(const char *kind, const char *cause, enum finding_trait trait) {
  return (finding_kind_of(kind, cause)->traits | finding_kind_of(kind, NULL)->traits) & trait;
}
