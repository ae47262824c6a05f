// Where doubtful bits came from, and the finding when they matter.
#pragma once

#include "checkers/checker.h"

// Of two that meet in a register, the later in this list is kept.
enum origin_kind {
  NO_ORIGIN,
  FROM_PADDING, // unwritten bytes that lie beside written ones, and have only been moved since
  FROM_INACTIVE_LANE,
  FROM_REGISTER,
  FROM_MEMORY,
  FROM_SUSPECT, // see suspects.h
};

struct origin {
  const struct insn *insn;         // that read them
  const struct allocation *buffer; // in global memory
  u64 place;                       // the offset in the buffer or the space; the register's bit; or the suspect's pair
  u8 kind, space, wave, lane;
  bool is_computed; // arithmetic has spread them; otherwise they have only been moved, masked and shifted
};

static inline void take_worse(struct origin *worst, const struct origin *other) {
  if (other->kind > worst->kind || (other->kind == worst->kind && other->is_computed > worst->is_computed))
    *worst = *other;
}

// `what` the bits did at `use`: "decides a branch".
void report_doubt(const struct check_context *context, const struct origin *origin, struct site use,
                  struct moment moment, u64 count, const char *what);
