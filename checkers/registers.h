// Registers past those that the kernel's descriptor declares. Operands here are numbered as in assembly: a0 is 0.
#pragma once

#include "checkers/checker.h"

bool is_allocated(const struct isa_config *config, const struct operand *operand);
const char *register_name(struct arena *arena, const struct operand *operand); // "v[4:7]", "a3", "s90"

// Of the register that the text names: insn->overflow.
void report_overflow(struct findings *findings, const struct event *event);
// Of one that M0 chose, numbered as in wave->vgpr or wave->sgpr.
void check_indexed(struct findings *findings, const struct event *event, const struct operand *chosen);
