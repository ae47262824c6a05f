// How a row of the scalar ALU is written, for integers and floats alike.
#pragma once

#include "isa/constant.h"
#include "isa/gang.h"
#include "isa/op.h"

// What a row uses besides its sources.
enum scalar_use {
  READS_SCC = 1,
  WRITES_SCC = 2,
  TESTS_RESULT = 4, // SCC says whether the result is not zero
  READS_RESULT = 8,
  NO_RESULT = 16,
  CARRIES = READS_SCC | WRITES_SCC,
};

struct scalar_row {
  u8 uses;            // enum scalar_use bits
  u8 source_types[3]; // enum constant_type
  bool is_signed;     // a 16-bit immediate is sign-extended
};

bool prepare_scalar(struct insn *insn, struct syntax *syntax);

#define SCALAR_SOURCE(type, index)                                                                                     \
  (type)(sizeof(type) == 8 ? scalar64(wave, &insn->operand[index]) : scalar32(wave, &insn->operand[index]))
#define IS_SIGNED(type) ((type)(-1) < 1)
#define CONSTANT_TYPE(type)                                                                                            \
  (sizeof(type) == 2 ? CONSTANT_B16 : sizeof(type) == 4 ? CONSTANT_B32 : IS_SIGNED(type) ? CONSTANT_I64 : CONSTANT_U64)

// `expression` gives a D from the sources `a`, `b` and `c` and the old result `d`, and may read and assign `scc`.
#define SCALAR(spellings, D, A, B, uses, expression, ...)                                                              \
  SCALAR_NAMED(OP_JOIN(scalar_, __COUNTER__), spellings, D, A, B, uses, expression, __VA_ARGS__)
#define SCALAR_NAMED(handler, spellings, D, A, B, uses, expression, ...)                                               \
  static insn_fn handler SHOWN_AS(handler, spellings);                                                                 \
  static enum step handler(struct wave *wave, const struct insn *insn) {                                               \
    enum { FIRST = (uses) & NO_RESULT ? 0 : 1 };                                                                       \
    UNUSED A a = SCALAR_SOURCE(A, FIRST);                                                                              \
    UNUSED B b = SCALAR_SOURCE(B, FIRST + 1), c = SCALAR_SOURCE(B, FIRST + 2);                                         \
    UNUSED D d = SCALAR_SOURCE(D, 0);                                                                                  \
    bool scc = wave->sgpr[SGPR_SCC];                                                                                   \
    D result = (D)(expression);                                                                                        \
    if ((uses) & (TESTS_RESULT | NO_RESULT)) wave->sgpr[SGPR_SCC] = result != 0;                                       \
    if ((uses) & WRITES_SCC) wave->sgpr[SGPR_SCC] = scc;                                                               \
    if (FIRST && sizeof(D) == 8) set_sgpr_pair(wave, insn->operand[0].reg, (u64)result);                               \
    else if (FIRST) wave->sgpr[insn->operand[0].reg] = (u32)result;                                                    \
    return STEP_NEXT;                                                                                                  \
  }                                                                                                                    \
  static gang_fn OP_JOIN(handler, _gang) SHOWN_AS(OP_JOIN(handler, _gang), spellings);                                 \
  FOR_GANGS(OP_JOIN(handler, _gang), handler)                                                                          \
  OP(.names = (spellings), .run = (handler), .run_gang = OP_JOIN(handler, _gang), .prepare = prepare_scalar,           \
     .data = &(const struct scalar_row){uses, {CONSTANT_TYPE(A), CONSTANT_TYPE(B), CONSTANT_TYPE(B)}, IS_SIGNED(A)},   \
     __VA_ARGS__)

#define SOP1(spellings, D, A, uses, expression) SCALAR(spellings, D, A, A, uses, expression)
#define SOP2(spellings, T, uses, ...) SCALAR(spellings, T, T, T, uses, __VA_ARGS__)
#define SOPC(spellings, T, expression) SCALAR(spellings, u32, T, T, NO_RESULT, expression)
