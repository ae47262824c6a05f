// LLVM MC's text for the instructions of a code object. LLVM crashes on some bad encodings, so it runs behind
// crash_guard.h, a stretch of code at a time.
#pragma once

#include "loader/code_object.h"

struct disassembly {
  const char *text; // NULL for bytes that LLVM cannot show
  u32 size;
  u32 words[5];
  bool is_examined, is_legal; // of such bytes: see refused_words.h
};

struct disassembler;
struct disassembler *disassembler_create(const struct code_object *object, const char *target, u32 lanes);
void disassembler_destroy(struct disassembler *disassembler);

// The result lives as long as the disassembler. NULL if the system has refused the guard a task.
const struct disassembly *disassemble(struct disassembler *disassembler, u64 address);
