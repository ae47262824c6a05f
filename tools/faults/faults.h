// The kinds of fault. Each turns a site into a patch, or says why it does not fit there.
#pragma once

#include "tools/faults/patch.h"

// `value` is the fault's parameter as a user typed it, or NULL for its default.
typedef bool fault_function(struct patch *patch, const struct fault_site *site, const char *value, struct error *error);

enum fault_class {
  FAULT_ORDERING, // it takes away an order between waves, so it makes a race wherever the order was needed
  FAULT_HANGING,  // it leaves waves waiting
  FAULT_OTHER,    // whether anything follows from it depends on the data and the code around it
};

struct fault_kind {
  const char *name;
  fault_function *make;
  u32 site_kinds; // a bit for each enum site_kind that it may fit
  enum fault_class class;
  const char *value; // what its parameter means; NULL if it has none
};

const struct fault_kind *fault_kind_at(size_t index); // NULL past the last
const struct fault_kind *fault_kind_named(const char *name, struct error *error);

// Call patch_free either way.
bool fault_make(const struct fault_kind *kind, const struct fault_site *site, const char *value, struct patch *patch,
                struct error *error);

// For the files that make faults.
fault_function drop_barrier, drop_barrier_signal, drop_barrier_wait, move_barrier, change_barrier_id,
    change_participants;
fault_function weaken_order, weaken_scope, shift_address;
bool parse_fault_number(const char *value, i64 least, i64 most, i64 *number, struct error *error); // keeps it for NULL
// Whether a line may change places with its neighbours in a block.
bool line_can_move(const struct line *line);
