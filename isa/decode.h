// From LLVM's text for one instruction to an `insn` that can run.
#pragma once

#include "isa/disassembler.h"
#include "isa/op.h"

struct decoder {
  const struct isa_config *config;
  const struct op_table *ops;
  struct arena *arena;
};

//  Always leaves an instruction that can be run: one that we lack
// or that is illegal says so when it runs, and has `problem` set. `mode` is updated for the next instruction.
void decode_insn(const struct decoder *decoder, const struct disassembly *code, u64 address, struct static_mode *mode,
                 struct insn *insn);
