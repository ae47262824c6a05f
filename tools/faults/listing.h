// One function's instructions in the order of their addresses, found by following its control flow.
#pragma once

#include "isa/classes.h"
#include "isa/program.h"

struct function {
  const char *name;
  u64 address, end;
  const struct kernel *kernel; // if it is one
  struct isa_config config;
};

struct line {
  u64 address;
  const struct disassembly *code;
  const struct insn *insn; // a shared stand-in for vector arithmetic, which no fault looks into
  bool starts_block;
  bool in_clause; // an s_clause ties it to the line before
};

struct listing {
  const struct code_object *object;
  const struct function *function;
  VEC(struct line) lines;
  VEC(u64) callees;   // the code outside the function that it calls or jumps to
  bool calls_unknown; // through a pointer
  struct disassembler *disassembler;
  struct arena arena;
};

// Call listing_free either way.
bool listing_read(struct listing *listing, const struct code_object *object, const struct function *function,
                  const struct op_table *ops, struct error *error);
void listing_free(struct listing *listing);

const struct line *listing_at(const struct listing *listing, u64 address); // NULL where no instruction starts
// The line that control falls through to, for a `step` of 1, or from, for -1; or NULL.
const struct line *listing_beside(const struct listing *listing, const struct line *line, int step);
// Likewise, but only within a basic block.
const struct line *listing_in_block(const struct listing *listing, const struct line *line, int step);

static inline bool line_is(const struct line *line, u64 classes) { return insn_is(line->insn, classes); }
