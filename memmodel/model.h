// Which value a global load sees. A correct kernel gives correct results under every model.
#pragma once

#include "memmodel/log.h"

// A wave, as a memory model knows it.
struct requester {
  void *state;     // the model's own, for the whole device
  struct log *log; // its workgroup's; the workgroups of a cluster share one
  u64 cluster;     // unique over the device's life
  u64 launch;      // likewise

  const struct wave *wave;
};

enum verdict {
  VERDICT_GO,
  VERDICT_FORWARD, // go; some bytes come from the workgroup's own log
  VERDICT_STALE,   // go; some bytes are older than those in memory
  VERDICT_PARK,    // ask again after the commit
};

struct memory_model {
  bool serial;     // workgroups take turns on one thread, in short steps
  bool late_loads; // a load reaches its register only at the wait that covers it
  // Asked first, and has no effect. NULL is always VERDICT_GO.
  enum verdict (*consider)(const struct requester *requester, const struct access *access);
  void (*access)(const struct requester *requester, const struct access *access, struct allocation *allocation,
                 struct note *notes, enum verdict verdict);
  // The rest may be NULL.
  // Whether each wave of a gang would get VERDICT_GO; and the access, which gives what wave->gang_access does.
  bool (*takes_gang)(const struct requester *requester, const struct gang_access *access);
  u8 *(*gang_access)(const struct requester *requester, const struct gang_access *access, struct allocation *allocation,
                     struct note *notes);
  // Reads-from, for VERDICT_STALE: the lanes that get what their bytes held before the newest write.
  u64 (*stale_lanes)(const struct requester *requester, const struct access *access);
  void *(*create)(u64 seed);
  void (*destroy)(void *state);
  // The wave has reached a cache operation, a barrier, an LDS write or its end.
  void (*on_fence)(const struct requester *requester, const struct insn *insn);
  // Lets every wave see every store. Returns whether any had been held back.
  bool (*drain)(void *state);
};

extern const struct memory_model coherent_model, sc_model, weak_model;
