// The dependencies that a target leaves to the code. A rule names a producer, a consumer, the registers that link
// them, and how far apart they must be.
#pragma once

#include "checkers/footprint.h"

// What counts as distance, and what else ends a hazard.
enum measure {
  WAIT_STATES,  // one for each instruction, and N + 1 for s_nop N
  VALU_OPS,     // v_nop too
  UNTIL_VDST,   // VALU instructions; also ended by va_vdst(0), or by a vector memory or LDS instruction
  UNTIL_COMMIT, // none; ended by the s_wait_alu field of the producer's unit, or by a scalar or buffer access
  SALU_OPS,     // also ended by sa_sdst(0)
  SGPR_WRITES,  // also ended by sa_sdst(0) and va_sdst(0) together
  CLAUSE_END,   // any instruction of another kind
};

// What a rule needs beyond a producer and a consumer.
enum condition {
  ALWAYS,
  IF_XNACK,         // the code is built for xnack+. Such a finding is a warning, since it takes a page fault
  IF_UNLUCKY,       // LLVM always pads it, and does not say when it matters. A warning too
  IF_FEW_TRANS,     // at most one other transcendental lies between
  IF_VALU_HAS_READ, // a VALU instruction has read that pair of SGPRs at some earlier time
  IF_WAS_MASK,      // wave64: a VALU instruction has used that SGPR as a mask since it was last written
  IF_EXEC_CHANGED,  // wave64: the consumer also reads a result from after a scalar write to EXEC
};

struct party {
  u32 is, is_not; // any of these traits, and none of those
  u32 roles;      // of the registers that link the two; 0 in a rule that needs none
};

// Why we believe a rule. One that code which AMD ships breaks routinely gives a warning, and any other an error.
struct evidence {
  const char *manual, *llvm; // where each states it, or NULL
  const char *broken_by;     // the shipped code, or NULL
  bool only_apart; // that code keeps some instruction between the two, so next to each other they are an error
};

struct hazard_rule {
  u8 pipelines; // a bit for each
  struct party producer, consumer;
  u8 needed; // or the most that `needed_for` gives
  const char *summary;
  struct evidence evidence;
  enum measure measure;
  enum condition condition;
  u32 (*needed_for)(const struct footprint *producer, const struct footprint *consumer);
};

extern const struct hazard_rule hazard_rules[];
extern const u32 hazard_rule_count;
