// A racing load, or lanes that conflict in LDS, do no harm if the value goes nowhere: compilers hoist loads out of
// their branches, and Triton's spare waves compute copies that they never store. Such a finding is provisional until
// its launch has been run again, once to list every such access as a suspect, and then to follow the suspects' bytes as
// doubtful.
#pragma once

#include "isa/insn.h"
#include "support/arena.h"
#include "support/map.h"

// Two instructions that race.
struct suspect_pair {
  u64 key;
  const struct insn *insns[2];
  bool is_live; // a value of theirs has mattered
};

// Some bytes of one access.
struct suspect {
  struct suspect_pair *pair;
  u64 start, end;
  struct suspect *next; // of the same access
};

struct access_name {
  u64 group;
  u32 number; // in its queue
  u8 wave, queue, space;
};

struct suspects {
  struct map pairs, by_access;
  struct map by_start; // and by access and pair
  struct arena arena;
  u64 count, live_pairs;
};

enum { MOST_SUSPECTS = 1 << 21 };

u64 pair_key(const struct insn *a, const struct insn *b);

void suspects_add(struct suspects *suspects, struct access_name access, u64 start, u64 end, const struct insn *a,
                  const struct insn *b);
const struct suspect *suspects_of(const struct suspects *suspects, struct access_name access);
void suspects_confirm(struct suspects *suspects, u64 pair);
void suspects_free(struct suspects *suspects);
