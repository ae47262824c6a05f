// Lists one function. Unlike a `program`, a listing holds no other function and decodes no arithmetic, so listing
// every function of a file takes time in proportion to its size.
#include "tools/faults/listing.h"
#include "isa/decode.h"
#include "isa/disassembler.h"
#include "isa/inspect.h"
#include "tools/common/text.h"

#include <string.h>

struct walk {
  struct listing *listing;
  struct decoder decoder;
  VEC(u64) leaders;
  bool *seen;                   // for each word of the function
  bool holds_callee[SGPR_REAL]; // the register is given a function's address somewhere
};

static bool is_inside(const struct function *function, u64 address) {
  return address >= function->address && address < function->end && address % 4 == 0;
}

static void go_to(struct walk *walk, u64 address) {
  if (is_inside(walk->listing->function, address)) VEC_PUSH(&walk->leaders, address);
  else VEC_PUSH(&walk->listing->callees, address);
}

static const struct insn *decode(struct walk *walk, const struct disassembly *code, u64 address) {
  static const struct insn arithmetic = {.unit = UNIT_VALU, .mnemonic = "v_"};
  if (code->text && code->text[0] == 'v' && !starts_with(code->text, "v_nop")) return &arithmetic;
  struct insn *insn = arena_raw(&walk->listing->arena, sizeof *insn);
  decode_insn(&walk->decoder, code, address, &(struct static_mode){0}, insn);
  return insn;
}

// Returns whether `add` has formed an address.
static bool follow_sum(struct walk *walk, const struct insn *get_pc, const struct insn *add) {
  const struct code_object *object = walk->listing->object;
  u16 reg = get_pc->operand[0].reg;
  u64 address = address_formed(get_pc, add);
  if (!address) return false;
  const struct symbol *symbol = code_object_symbol_at(object, address);
  if (address - object->text_address >= object->text_size || (symbol && !symbol->is_function)) return true;
  if (reg < SGPR_REAL) walk->holds_callee[reg] = true;
  go_to(walk, address);
  return true;
}

static bool follow(struct walk *walk, u64 address) {
  struct listing *listing = walk->listing;
  const struct function *function = listing->function;
  const struct insn *get_pc = NULL;
  while (is_inside(function, address) && !walk->seen[(address - function->address) / 4]) {
    walk->seen[(address - function->address) / 4] = true;
    struct line line = {.address = address, .code = disassemble(listing->disassembler, address)};
    if (!line.code) return false;
    const struct insn *insn = line.insn = decode(walk, line.code, address);
    VEC_PUSH(&listing->lines, line);
    address += line.code->size;
    if (insn->unit == UNIT_VALU) continue;
    if (get_pc && follow_sum(walk, get_pc, insn)) get_pc = NULL;
    if (line_is(&line, CLASS_GET_PC)) get_pc = insn;
    if (insn->target) go_to(walk, insn->target);
    if (!falls_through(insn)) break;
  }
  return true;
}

static int by_address(const void *left, const void *right) {
  const struct line *a = left, *b = right;
  return (a->address > b->address) - (a->address < b->address);
}

const struct line *listing_at(const struct listing *listing, u64 address) {
  struct line key = {.address = address};
  return listing->lines.count ? bsearch(&key, listing->lines.items, listing->lines.count, sizeof key, by_address)
                              : NULL;
}

static void mark_lines(struct walk *walk) {
  struct listing *listing = walk->listing;
  if (listing->lines.count) qsort(listing->lines.items, listing->lines.count, sizeof(struct line), by_address);
  VEC_EACH (leader, &walk->leaders) {
    struct line *line = (struct line *)listing_at(listing, *leader);
    if (line) line->starts_block = true;
  }
  u32 clause_left = 0;
  VEC_EACH (line, &listing->lines) {
    const struct insn *insn = line->insn;
    line->starts_block |= line == listing->lines.items || line[-1].insn->flow != FLOW_NEXT;
    line->in_clause = clause_left;
    clause_left = line_is(line, CLASS_CLAUSE) ? (insn->word & 63) + 1 : clause_left - line->in_clause;
    u16 pointer = insn->operand[1].reg;
    if (insn->flow == FLOW_CALL && !insn->target)
      listing->calls_unknown |= pointer >= SGPR_REAL || !walk->holds_callee[pointer];
  }
}

bool listing_read(struct listing *listing, const struct code_object *object, const struct function *function,
                  const struct op_table *ops, struct error *error) {
  *listing = (struct listing){.object = object, .function = function};
  listing->disassembler = disassembler_create(object, object->target, function->config.lanes);
  struct walk walk = {.listing = listing, .decoder = {&function->config, ops, &listing->arena}};
  walk.seen = allocate((function->end - function->address) / 4 + 1);
  VEC_PUSH(&walk.leaders, function->address);
  bool ok = true;
  for (size_t i = 0; ok && i < walk.leaders.count; i++) ok = follow(&walk, walk.leaders.items[i]);
  if (ok) mark_lines(&walk);
  free(walk.seen);
  VEC_FREE(&walk.leaders);
  return ok || fail(error, "cannot start a process to decode %s", function->name);
}

void listing_free(struct listing *listing) {
  VEC_FREE(&listing->lines);
  VEC_FREE(&listing->callees);
  disassembler_destroy(listing->disassembler);
  arena_free(&listing->arena);
  *listing = (struct listing){0};
}

const struct line *listing_beside(const struct listing *listing, const struct line *line, int step) {
  size_t index = (size_t)(line - listing->lines.items + step);
  if (index >= listing->lines.count) return NULL;
  const struct line *other = &listing->lines.items[index], *first = MIN(line, other);
  return falls_through(first->insn) && first->address + first->code->size == first[1].address ? other : NULL;
}

const struct line *listing_in_block(const struct listing *listing, const struct line *line, int step) {
  const struct line *other = listing_beside(listing, line, step);
  return other && !MAX(line, other)->starts_block ? other : NULL;
}
