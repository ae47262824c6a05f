// The race rule of docs/races.md in its plainest form, sharing no code with the detector. Every wave has a table of
// how far it knows each access to have got, and every access is compared with every earlier one, byte by byte.
#pragma once

#include "tests/checkers/sync_program.h"

enum { MOST_ACCESSES = 256 };

enum level { UNKNOWN, ISSUED, COMPLETE, PUBLISHED };

struct belief {
  u8 seen[MOST_ACCESSES], fresh[CACHE_COUNT][MOST_ACCESSES];
};

struct slow_access {
  const struct sync_step *step, *as_written; // the first may be `as_data`
  struct sync_step as_data;
  u32 group, wave, number;
  u64 dwords; // a bit for each that it reaches
  struct belief sent;
  bool sends, partly_observed;
  struct slow_byte {
    bool touched, superseded, observed, is_built_on;
    bool is_silent; // an atomic in global memory that changed nothing, and so sends nothing
    u8 lane;
    u16 continues; // 1 + the write whose release sequence this atomic carries on
  } bytes[MEMORY_BYTES];
};

struct slow_wave {
  struct belief belief;
  u32 issued[QUEUE_COUNT], done[QUEUE_COUNT];
  struct slow_pending {
    struct belief belief;
    u32 queue, number;
  } pending[MOST_ACCESSES];
  u32 pending_count;
};

struct slow_checker {
  const struct sync_program *program;
  bool acquires[2]; // the program has a synchronising read in that space
  struct slow_access accesses[MOST_ACCESSES];
  u32 count;
  struct slow_wave waves[MOST_GROUPS][MOST_WAVES];
  struct belief arriving[2][MOST_GROUPS], completed[2][MOST_GROUPS]; // at workgroup and at cluster barriers
  bool has_raced[2][MOST_GROUPS][MEMORY_BYTES];
  // For the last access: the cause of its race with each earlier one at each byte, or NULL; and the same
  // if a write counts as observed once any of its bytes is, as it may for the detector.
  const char *causes[MOST_ACCESSES][MEMORY_BYTES][2];
  u32 must_report; // 1 + a byte whose first race this is, with an access that no write has superseded; or 0
};

bool step_acquires(const struct sync_step *step);
void slow_start(struct slow_checker *slow, const struct sync_program *program);
// Any step but an access.
void slow_step(struct slow_checker *slow, u32 group, u32 number, const struct sync_step *step);
void slow_access(struct slow_checker *slow, u32 group, u32 number, const struct sync_step *step, const u8 *before,
                 const u8 *after);
void slow_complete_barrier(struct slow_checker *slow, u32 group, bool whole_cluster);
void slow_end_wave(struct slow_checker *slow, u32 group, u32 wave);
