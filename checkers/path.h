// The checks that depend only on the instructions that a wave runs: missing waits, hazards and register limits.
#pragma once

#include "checkers/checker.h"

// One checker serves all three. Its context says which of them report.
enum path_check { PATH_WAITS = 1, PATH_HAZARDS = 2, PATH_REGISTERS = 4 };

extern const struct checker path_checker;

// Checks every path of a program, with no wave. `number` orders its findings among those of other programs.
void scan_program(struct program *program, u32 checks, u64 number, struct findings *findings);

// The wait, in assembly, that ends every operation on the counters of this one.
const char *spell_full_wait(struct arena *arena, const struct insn *producer);
