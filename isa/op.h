// The table of operations. Each row is defined once, for all targets, and registers itself with OP.
//
// Decoding an instruction finds the row by its mnemonic, parses the operands, and calls the row's `prepare`, which
// marks each operand as read or written, takes the modifiers that it understands and chooses `run`. A modifier that
// nobody takes makes the instruction unsupported, so none is ever ignored by accident.
#pragma once

#include "isa/insn.h"
#include "support/arena.h"

// The instructions whose bits may differ from a GPU's.
static inline u32 approximate_flags(const struct target *target, enum chip_sums sums) {
  bool is_rdna = target->sums == SUMS_RDNA3 || target->sums == SUMS_RDNA4;
  return INSN_APPROXIMATE | (sums ? 0 : INSN_CHIP_SUM) | (is_rdna ? 0 : INSN_RDNA_BITS);
}

enum decode_option { UNLIMITED_REGISTERS = 1 << 0, FAST_SUMS = 1 << 1 };

// Everything about a kernel that changes what its instructions mean.
struct isa_config {
  const struct target *target;
  const struct memory_rules *memory;
  u8 lanes;
  u16 agpr_base;                       // the number of a0 among the vector registers
  u16 declared_vgprs, allocated_vgprs; // with the AGPRs
  u16 declared_sgprs, allocated_sgprs;
  u8 id_vgprs;           // that hold a work-item's place at the start
  bool has_stack_buffer; // scratch memory is enabled, and reached through a descriptor
  bool unlimited_registers;
  enum chip_sums sums;
};

// `name`, `name:value`, `name:[a,b]` or `name(value)`.
struct modifier {
  const char *name, *text; // text is "" for a bare name
  i64 value;               // 1 for a bare name
  u8 list[8], list_count;
  bool taken;
};

// State that instructions set for those that follow, which is resolved while decoding.
struct static_mode {
  u8 vgpr_msb;       // s_set_vgpr_msb: two bits per enum field
  u8 index_mode : 4; // s_set_gpr_idx_on: a bit per enum field
  u8 vskip : 4;      // s_setvskip: enum vskip
};
// Where a register decides, s_setvskip is a branch to the next instruction, taken to skip vector instructions.
enum vskip { VSKIP_OFF, VSKIP_ON, VSKIP_IF_TAKEN };

// A place in the code is an address and the static mode in which it is reached: one instruction that is reached in
// two modes means different things, and is decoded twice.
static inline u64 place_of(u64 address, struct static_mode mode) {
  return (address & low_bits(48)) | (u64)mode.vgpr_msb << 48 | (u64)mode.index_mode << 56 | (u64)mode.vskip << 60;
}

enum encoding {
  ENCODING_ONLY,
  ENCODING_E32,
  ENCODING_E64,
  ENCODING_DPP,
  ENCODING_E64_DPP,
  ENCODING_SDWA,
  ENCODING_DUAL
};

struct syntax {
  const struct isa_config *config;
  struct arena *arena; // lives as long as the instruction
  const u32 *words;    // the encoding
  enum encoding encoding;
  struct modifier modifiers[16];
  u32 modifier_count;
  struct static_mode mode; // a `prepare` may change it for the instructions that follow
};

// Each takes the modifier, if it is there.
const struct modifier *take_modifier(struct syntax *syntax, const char *name);
bool take_flag(struct syntax *syntax, const char *name);
i64 take_number(struct syntax *syntax, const char *name, i64 absent);
u32 take_bits(struct syntax *syntax, const char *name, u32 absent); // [1,0,1] as 0b101
void take_all_modifiers(struct syntax *syntax);                     // for a row that reads its fields from the word

// The first `written` operands are written and the rest are read, and each is given the field of its position:
// FIELD_DST, then FIELD_SRC0 and on. A `prepare` calls this first, then mends what differs.
void mark_operands(struct insn *insn, u32 written);

// For a `prepare` to return.
bool unsupported(struct insn *insn, const char *why);

struct op {
  // Spellings, separated by spaces. Braces give alternatives, and may be empty: "ds_{read,load}_b32 v_mov_b{16,32}".
  const char *names;
  // The handler for the plain form: insn->run holds it when `prepare` is called.
  insn_fn *run;
  gang_fn *run_gang; // may be NULL. A `prepare` that changes the one must see to the other
  // Returns false for a form that we lack. Register numbers are final only afterwards (s_set_vgpr_msb is applied by
  // each operand's field), so it must not copy them. For a VOPD pair it is called for the second half first, and then
  // for the first with insn->second set; v_dual_NAME is looked up as itself, then as v_NAME.
  bool (*prepare)(struct insn *insn, struct syntax *syntax);
  const void *data; // for the family's own use
  u32 flags;        // copied to insn->flags
  // Where a spelling means different things, the generations that this row serves; 0 is no limit.
  u8 since, until; // enum generation
  u8 built_for_lanes;
};

// The files of isa/ops that are compiled once for each width of the host's vectors are told which. Their rows serve
// only the hosts whose best width that is.
#ifndef BUILT_FOR_LANES
#define BUILT_FOR_LANES 0
#endif

#define OP_JOIN_(a, b) a##b
#define OP_JOIN(a, b) OP_JOIN_(a, b)
// OP(.names = "s_nop", .prepare = prepare_hint);
#define OP(...) OP_NUMBERED(__COUNTER__, __VA_ARGS__)
#define OP_NUMBERED(number, ...)                                                                                       \
  static const struct op OP_JOIN(op_, number) = {.built_for_lanes = BUILT_FOR_LANES, __VA_ARGS__};                     \
  static const struct op *const OP_JOIN(op_entry_, number)                                                             \
      __attribute__((used, retain, section("consan_ops"), aligned(sizeof(void *)))) = &OP_JOIN(op_, number)

// Ends the declaration of a function that a macro makes for a row, so that a profile shows the row's spellings. The
// function's own symbol stays inside the assembler, and an alias takes its place.
#define OP_TEXT(token) #token
#define SHOWN_AS(function, name)                                                                                       \
  __asm__(".L" OP_TEXT(function)) __attribute__((used));                                                               \
  __asm__(".set \"" name " #" OP_TEXT(function) "\", .L" OP_TEXT(function))

// The rows that serve one target, by spelling.
struct op_table;
const struct op_table *op_table_of(const struct target *target); // it lasts as long as the process
const struct op *op_table_find(const struct op_table *table, const char *mnemonic);
