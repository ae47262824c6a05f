// The checks of the instruction path over every path at once, as a forward data-flow analysis. Where paths meet, a
// block gets every record that any of them brings, at its youngest, so the work grows with the code and not with the
// number of its paths. Branches are not evaluated.
#include "checkers/history.h"

#include "isa/inspect.h"

#include <inttypes.h>

struct scanned_block {
  struct history at_entry;
  struct footprint *footprints;
  struct block *jump; // where a call or a long branch with a constant address leads
  bool is_reached, is_due;
};

struct scan {
  struct program *program;
  VEC(struct scanned_block) blocks; // by number
  struct arena arena;
};

// Compilers form such an address as s_getpc plus a literal. 0 if it is not known.
static u64 constant_target(const struct block *block) {
  const struct insn *last = block_last(block);
  if (last->target) return last->target;
  u16 pointer = last->operand[last->operand_count - 1].reg;
  u64 address = 0;
  for (const struct insn *insn = block->insns, *get_pc = NULL; insn < last; insn++) {
    if (insn->unit != UNIT_SALU || !insn->operand[0].written || insn->operand[0].reg != pointer) continue;
    bool adds = get_pc && insn_is(insn, CLASS_INTEGER_ADD) && insn->operand[2].kind == OPERAND_CONSTANT;
    address = adds ? get_pc->address + get_pc->size + (u64)(i64)(i32)insn->operand[2].value : 0;
    get_pc = insn_is(insn, CLASS_GET_PC) ? insn : NULL;
  }
  return address;
}

static bool is_in_kernel(const struct program *program, u64 address) {
  return code_object_symbol_at(program->object, address) ==
         code_object_symbol_at(program->object, program->kernel->entry);
}

// A pointer may lead to any function.
static void add_all_functions(struct program *program) {
  const struct code_object *object = program->object;
  for (const struct symbol *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
    bool is_kernel = false;
    for (u32 i = 0; symbol->is_function && i < object->kernel_count && !is_kernel; i++)
      is_kernel = object->kernels[i].entry == symbol->address;
    if (symbol->is_function && !is_kernel) program_block(program, symbol->address, (struct static_mode){0});
  }
}

static void note_gap(struct findings *findings, const struct insn *insn, const char *name, const char *problem) {
  const struct program *program = insn->program;
  char *message = format_text("%s, past `%s` at .text+0x%" PRIx64 ": %s", program->kernel->plain_name, insn->text,
                              insn->address - program->object->text_address, problem);
  findings_add_gap(findings, "wait", name, message);
  free(message);
}

static void find_blocks(struct scan *scan, struct findings *findings) {
  struct program *program = scan->program;
  bool has_calls = false, has_all_functions = false;
  for (size_t i = 0; i < program->blocks.count; i++) {
    const struct block *block = program->blocks.items[i];
    const struct insn *last = block_last(block);
    struct scanned_block scanned = {.footprints = ARENA_ARRAY(&scan->arena, struct footprint, block->insn_count)};
    block_footprints(block, &scan->arena, scanned.footprints);
    u64 target = last->flow == FLOW_CALL || last->flow == FLOW_JUMP ? constant_target(block) : 0;
    if (target) scanned.jump = program_block(program, target, block->mode_after);
    has_calls |= last->flow == FLOW_CALL;
    if (last->flow == FLOW_CALL && !target && !program->callees.count && !has_all_functions) {
      add_all_functions(program);
      has_all_functions = true;
    }
    if (last->flow == FLOW_JUMP && !target && !has_calls && is_in_kernel(program, last->address))
      note_gap(findings, last, "indirect-jump", "only a run can tell where it leads");
    VEC_PUSH(&scan->blocks, scanned);
  }
}

static bool lower(u16 *age, u16 other) { return other < *age && (*age = other, true); }

static bool join_record(record_list *into, const struct record *record) {
  EACH_RECORD (known, into)
    if (known->by == record->by && known->rule == record->rule && !known->second_age == !record->second_age) {
      bool is_younger = lower(&known->age, record->age) || record->stall < known->stall;
      known->stall = MIN(known->stall, record->stall);
      is_younger |= lower(&known->second_age, record->second_age);
      return lower(&known->third_age, record->third_age) || is_younger;
    }
  VEC_PUSH(into, *record);
  return true;
}

static int oldest_first(const void *left, const void *right) {
  const struct record *a = left, *b = right;
  u64 first = a->by->insn->address, second = b->by->insn->address;
  return (b->age - a->age) ?: ((first > second) - (first < second)) ?: (a->rule - b->rule) ?: a->second_age - b->second_age;
}

static void flow_into(struct scan *scan, const struct block *block, const struct history *from) {
  if (!block) return;
  struct scanned_block *scanned = &scan->blocks.items[block->number];
  struct history *into = &scanned->at_entry;
  bool has_grown = !scanned->is_reached || from->watched & ~into->watched || from->replays > into->replays ||
                   from->is_expert > into->is_expert;
  into->watched |= from->watched;
  into->replays |= from->replays;
  into->is_expert |= from->is_expert;
  EACH_LIST (list) {
    record_list *records = &into->lists[list];
    EACH_RECORD (record, &from->lists[list]) has_grown |= join_record(records, record);
    if (has_grown && records->count) qsort(records->items, records->count, sizeof *records->items, oldest_first);
  }
  scanned->is_reached = true;
  scanned->is_due |= has_grown;
}

static void visit(struct scan *scan, const struct block *block, struct history *history, flaw_list *flaws) {
  struct scanned_block *scanned = &scan->blocks.items[block->number];
  scanned->is_due = false;
  history_copy(history, &scanned->at_entry);
  flaws->count = 0;
  step_block(history, block, scanned->footprints, flaws);
  flow_into(scan, block->taken, history);
  flow_into(scan, scanned->jump, history);
  // By the calling convention, a function returns with nothing in flight.
  if (block_last(block)->flow == FLOW_CALL)
    EACH_LIST (list) history->lists[list].count = 0;
  flow_into(scan, block->next, history);
}

static void settle(struct scan *scan, struct history *history, flaw_list *flaws) {
  struct program *program = scan->program;
  MAP_EACH (entry, &program->function_at)
    flow_into(scan, program->blocks.items[((const struct routine *)entry->value)->first_block], &(struct history){0});
  for (bool again = true; again;) {
    again = false;
    VEC_EACH (block, &program->blocks) {
      if (!scan->blocks.items[(*block)->number].is_due) continue;
      visit(scan, *block, history, flaws);
      again = true;
    }
  }
}

void scan_program(struct program *program, u32 checks, u64 number, struct findings *findings) {
  struct scan scan = {.program = program};
  struct history history = {0};
  flaw_list flaws = {0};
  find_blocks(&scan, findings);
  settle(&scan, &history, &flaws);
  VEC_EACH (block, &program->blocks) {
    visit(&scan, *block, &history, &flaws);
    VEC_EACH (flaw, &flaws) {
      struct group_info nobody = {.round = number, .sequence = flaw->consumer->address};
      if (checks & flaw->check) report_flaw(findings, &(struct event){&nobody, (u32)-1, flaw->consumer, NULL}, flaw);
    }
    for (const struct insn *insn = (*block)->insns; insn <= block_last(*block); insn++)
      if (insn->problem) note_gap(findings, insn, "unsupported", insn->problem);
  }
  VEC_EACH (scanned, &scan.blocks) history_free(&scanned->at_entry);
  VEC_FREE(&scan.blocks);
  arena_free(&scan.arena);
  history_free(&history);
  VEC_FREE(&flaws);
}
