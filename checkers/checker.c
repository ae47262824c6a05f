// The words that findings use for spaces, accesses and barriers.
#include "checkers/checker.h"

const char *space_name(enum space space) {
  static const char *const names[] = {[SPACE_GLOBAL] = "global", [SPACE_LDS] = "lds", [SPACE_SCRATCH] = "scratch"};
  return names[space];
}

const char *access_role(enum access_kind kind) {
  static const char *const roles[] = {[ACCESS_LOAD] = "read", [ACCESS_STORE] = "write", [ACCESS_ATOMIC] = "atomic"};
  return roles[kind];
}

const char *barrier_name(u32 barrier, struct arena *arena) {
  if (barrier == BARRIER_OF_GROUP) return "the workgroup barrier";
  return barrier == BARRIER_OF_CLUSTER ? "the cluster barrier" : arena_format(arena, "named barrier %u", barrier);
}
