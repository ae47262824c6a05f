// The instructions of generated programs, as each target spells them.
#pragma once

#include "isa/access.h"

#include <stdio.h>

// Lane l touches `bytes` at address + l * stride. A store writes `value` to each of them, and an atomic adds it.
struct sync_access {
  enum space space;
  enum access_kind kind;
  enum scope scope;
  u32 address, stride, bytes, lanes, value;
  bool is_scalar, is_copy, is_swap, returns, is_volatile;
  bool stores_loaded; // a store of what the last load got, plus `value`
};

// One wave's code.
struct sync_code {
  const struct target *target;
  FILE *out;
  char *text;
  size_t size;
};

// Returns its queue.
enum queue emit_access(const struct sync_code *code, const struct sync_access *access);
// Repeats a read until its first lane gets at least `awaited`.
void emit_poll(const struct sync_code *code, const struct sync_access *read, u32 awaited);
void emit_test(const struct sync_code *code); // branches on the last load
void emit_wait(const struct sync_code *code, enum queue queue, u32 outstanding);
void emit_signal(const struct sync_code *code, bool whole_cluster);
void emit_pass(const struct sync_code *code, bool whole_cluster);

// `roles` has the code of each wave of each workgroup; the last workgroup's stands for all the later ones too.
void emit_kernel(FILE *out, const char *name, bool in_other_mode, const struct sync_code *roles, u32 groups, u32 waves,
                 u32 cluster_groups);
