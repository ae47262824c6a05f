// Where checkers put what they find, from any thread. There is one finding per kind, cause and pair of sites. Its
// witness is the occurrence at the earliest moment, so the result does not depend on which thread came first.
#pragma once

#include "checkers/work.h"
#include "memmodel/memory.h"

// Compared field by field. Two occurrences that differ must not tie, unless one thread reports both.
struct moment {
  u64 round, group, sequence, address;
};

struct site {
  const char *role;
  const struct insn *insn; // NULL for a copy or a fill
  u64 group;               // serial number
  i32 wave, lane;          // -1 where there is none
  u64 waves;               // in a picture of stopped waves
};

struct finding {
  const char *kind, *cause; // string constants that have a row in finding_kinds.c; `cause` may be NULL
  const char *subject;      // tells apart findings whose sites have no instruction; or NULL
  bool is_warning;

  bool may_be_harmless; // see suspects.h
  u64 mend; // findings of one kind, cause and kernel that share this, unless it is 0, are mended by one change
  struct moment moment;
  u64 count; // 0 is taken as 1
  const struct site *sites, *chain;
  u32 site_count, chain_count;
  const char *message, *detail, *fix;
  const char *space;
  const struct allocation *buffer; // NULL once the finding is kept

  i64 offset;
  // If set, called only for an occurrence that becomes the witness, to fill in what is costly to work out.
  void (*describe)(struct finding *finding, struct arena *arena, const void *context);
  const void *context;
};

// A site with its workgroup looked up, since works are forgotten in time.
struct placed_site {
  struct site site;
  const char *work_name;
  u64 work_number;
  u32 group_id[3];
  u32 stream, gpu;
  u64 origin;
  i32 argument; // of its launch that points into the buffer, or -1
};

struct kept_finding {
  struct finding finding; // its texts live in `arena`; its sites are those below
  struct placed_site *sites, *chain;
  const char *buffer_name;
  u64 allocated_at, freed_at; // origins
  bool is_in_image;           // the buffer holds the variables of a code object

  const char *schedule; // see consan_finding, like the next
  struct placed_site *steps;
  u32 step_count;

  u64 count, last_group;
  u64 provisional_for; // the first workgroup of the one launch that it has occurred in, while it may be harmless; else
                       // 0
  u32 engines;         // a bit for each that has it; set for the report
  struct map groups;   // by serial number / 32: a bit for each workgroup in which it occurred
  struct arena arena;
};

// Something that a check left out, such as what lay past one of its caps.
struct coverage_gap {
  const char *check, *name;
  char *message;
};

struct findings {
  pthread_mutex_t lock;
  const struct work_list *works;
  struct map by_identity;
  size_t provisional; // how many of them are
  VEC(struct coverage_gap) gaps;
  bool (*admits)(const struct findings *findings, const struct finding *finding); // NULL admits all
};

void findings_init(struct findings *findings, const struct work_list *works);
void findings_clear(struct findings *findings); // but for the gaps
void findings_free(struct findings *findings);
// Copies what it keeps.
void findings_add(struct findings *findings, const struct finding *finding);
// Names a cap that fired, or a mode that is not checked, in the report's `coverage`. Such a run is never clean.
// `check` is a word of --check and `name` a short one with hyphens, both constants. `message` says what was left out.
void findings_add_gap(struct findings *findings, const char *check, const char *name, const char *message);
// Removes a launch's provisional findings about this pair of instructions.
void findings_dismiss(struct findings *findings, u64 first_group, u64 pair);
void findings_settle(struct findings *findings, u64 first_group); // its other provisional findings stand
// Whether any has occurred in a workgroup from this one on. Serial numbers rise, so that is in a launch or after it.
bool findings_occur_from(const struct findings *findings, u64 first_group, bool only_errors);
// Takes a finding from another machine's, as found under a schedule  and by these steps.
void findings_adopt(struct findings *findings, struct findings *from, u64 identity, const char *schedule,
                    const struct site *steps, u32 step_count);
u64 kept_finding_pair(const struct kept_finding *kept);

// All by_identity.count of them, in the order of their witnesses.
struct kept_finding **findings_sorted(const struct findings *findings, struct arena *arena);
u64 kept_finding_groups(const struct kept_finding *kept);
