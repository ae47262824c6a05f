// Finds the blocks and functions of a kernel by following its branches, and sums up what they may do.
#include "isa/program.h"

#include "isa/analysis/liveness.h"
#include "isa/decode.h"
#include "isa/disassembler.h"
#include "isa/inspect.h"
#include "isa/lane_moves.h"

#include <string.h>

struct found_insn {
  struct insn insn;
  struct static_mode mode_after;
};

struct search {
  struct program *program;
  struct map found;
  VEC(u64) leaders;
  struct arena arena;
};

static u64 place_after(const struct found_insn *found) {
  struct static_mode mode = found->mode_after;
  mode.vskip = mode.vskip == VSKIP_ON;
  return place_of(found->insn.address + found->insn.size, mode);
}

static u64 place_taken(const struct found_insn *found) {
  struct static_mode mode = found->mode_after;
  mode.vskip = mode.vskip != VSKIP_OFF;
  return place_of(found->insn.target, mode);
}

static bool has_target(const struct insn *insn) { return insn->flow == FLOW_BRANCH || insn->flow == FLOW_GOTO; }

static struct block *block_for(struct search *search, u64 place) {
  struct program *program = search->program;
  struct block *block = map_get(&program->block_at, place);
  if (block) return block;
  block = ARENA_NEW(&program->arena, struct block);
  block->number = (u32)program->blocks.count;
  VEC_PUSH(&program->blocks, block);
  map_put(&program->block_at, place, block);
  VEC_PUSH(&search->leaders, place);
  return block;
}

static struct found_insn *decode_at(struct search *search, u64 place) {
  static const struct disassembly undecoded = {.text = "(undecoded)", .size = 4};
  struct program *program = search->program;
  struct found_insn *found = ARENA_NEW(&search->arena, struct found_insn);
  found->mode_after = (struct static_mode){(u8)(place >> 48), place >> 56 & 15, place >> 60};
  u64 address = place & low_bits(48);
  const struct disassembly *code = disassemble(program->disassembler, address);
  if (!code) code = &undecoded;
  struct decoder decoder = {&program->config, program->ops, &program->arena};
  decode_insn(&decoder, code, address, &found->mode_after, &found->insn);
  if (code == &undecoded) {
    found->insn.problem = "the system has refused a task to decode it";
    found->insn.flow = FLOW_STOP;
  }
  found->insn.program = program;
  map_put(&search->found, place, found);
  return found;
}

// The clock moves a block at a time, so two readings of it must not share a block.
static bool ends_block(const struct insn *insn) { return insn->flow != FLOW_NEXT || insn->flags & INSN_CLOCK; }

// Decodes from a leader until control leaves or meets code that is known, and makes leaders of where it goes.
static void follow(struct search *search, u64 place) {
  if (map_get(&search->found, place)) return;
  for (;;) {
    struct found_insn *found = decode_at(search, place);
    place = place_after(found);
    bool is_known = map_get(&search->found, place) || map_get(&search->program->block_at, place);
    if (!is_known && !ends_block(&found->insn)) continue;
    if (falls_through(&found->insn)) block_for(search, place);
    if (has_target(&found->insn)) block_for(search, place_taken(found));
    return;
  }
}

static bool is_last(const struct search *search, const struct found_insn *found) {
  return ends_block(&found->insn) || map_get(&search->program->block_at, place_after(found));
}

static void fill_block(struct search *search, u64 place) {
  struct program *program = search->program;
  struct block *block = map_get(&program->block_at, place);
  const struct found_insn *found = map_get(&search->found, place);
  for (block->insn_count = 1; !is_last(search, found); block->insn_count++)
    found = map_get(&search->found, place_after(found));
  block->mode_after = found->mode_after;
  if (falls_through(&found->insn)) block->next = map_get(&program->block_at, place_after(found));
  if (has_target(&found->insn)) block->taken = map_get(&program->block_at, place_taken(found));
  block->insns = ARENA_ARRAY(&program->arena, struct insn, block->insn_count);
  const struct insn **step = block->steps = ARENA_ARRAY(&program->arena, const struct insn *, block->insn_count + 1);
  for (u32 i = 0; i < block->insn_count; i++, place = place_after(found)) {
    found = map_get(&search->found, place);
    block->insns[i] = found->insn;
    block->insns[i].block = block;
    if (found->insn.run) *step++ = &block->insns[i];
  }
}

// Adds all that direct branches reach from one place.
static struct block *explore(struct program *program, u64 place) {
  struct search search = {.program = program};
  size_t first = program->blocks.count;
  struct block *block = block_for(&search, place);
  for (size_t i = 0; i < search.leaders.count; i++) follow(&search, search.leaders.items[i]);
  VEC_EACH (leader, &search.leaders) fill_block(&search, *leader);
  if (search.leaders.count) {
    struct routine *function = ARENA_NEW(&program->arena, struct routine);
    *function = (struct routine){.first_block = (u32)first, .block_count = (u32)(program->blocks.count - first)};
    map_put(&program->function_at, (uintptr_t)block, function);
  }
  map_free(&search.found);
  VEC_FREE(&search.leaders);
  arena_free(&search.arena);
  return block;
}

static struct routine *function_from(const struct program *program, size_t block) {
  return block < program->blocks.count ? map_get(&program->function_at, (uintptr_t)program->blocks.items[block]) : NULL;
}

#define EACH_FUNCTION_FROM(each, program, first)                                                                       \
  for (struct routine *each = function_from(program, first); each;                                                     \
       each = function_from(program, each->first_block + each->block_count))

static bool reaches_barrier(const struct program *program, const struct routine *function) {
  for (u32 i = 0; i < function->block_count; i++) {
    const struct block *block = program->blocks.items[function->first_block + i];
    for (const struct insn *insn = block->insns; insn <= block_last(block); insn++) {
      const struct routine *callee = map_get(&program->callees, (uintptr_t)insn);
      if (insn->flags & INSN_BARRIER || (callee && callee->has_barrier)) return true;
    }
  }
  return false;
}

// Those from block `first` on. A function comes after the first that calls it.
static void study_functions(struct program *program, size_t first) {
  for (bool again = program->callees.count; again;) {
    again = false;
    EACH_FUNCTION_FROM (function, program, first)
      if (!function->has_barrier) again |= function->has_barrier = reaches_barrier(program, function);
  }
  EACH_FUNCTION_FROM (function, program, first) {
    struct flow_graph graph;
    flow_graph_build(&graph, program->blocks.items + function->first_block, function->block_count);
    // Which function the code behind an indirect jump is counted to depends on the threads' timing.
    for (u32 at = 1; at < graph.count; at++) {
      struct block *block = graph.nodes[at].block;
      block->rank = first ? 1ULL << 48 | block->insns->address : function->first_block + at;
    }
    find_dead_dwords(&graph);
    if (program->study) program->study(&graph, function);
    flow_graph_free(&graph);
  }
}

struct block *program_block(struct program *program, u64 address, struct static_mode mode) {
  pthread_mutex_lock(&program->lock);
  size_t first = program->blocks.count;
  struct block *block = explore(program, place_of(address, mode));
  study_functions(program, first);
  pthread_mutex_unlock(&program->lock);
  return block;
}

static void add_callee(struct program *program, const struct insn *naming, u64 place) {
  const struct routine *callee = map_get(&program->function_at, (uintptr_t)explore(program, place));
  if (callee) map_put(&program->callees, (uintptr_t)naming, callee);
}

static void explore_callee(struct program *program, const struct block *block, u32 at) {
  const struct insn *insn = &block->insns[at];
  if (insn->flow == FLOW_CALL && insn->target) add_callee(program, insn, place_of(insn->target, block->mode_after));
  if (!insn_is(insn, CLASS_GET_PC)) return;
  for (const struct insn *add = insn + 1; add <= block_last(block) && add < insn + 5; add++) {
    u64 address = address_formed(insn, add);
    if (!address) continue;
    const struct symbol *symbol = code_object_symbol_at(program->object, address);
    if (symbol && symbol->is_function && symbol->address == address) add_callee(program, add, address);
    return;
  }
}

static void summarise_insn(struct program *program, const struct insn *insn) {
  program->has_unknown_jumps |= insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP;
  if (insn->flags & INSN_RELATIVE) program->used_vgprs = program->config.allocated_vgprs;
  if (insn->flags & INSN_RELATIVE || program->has_unknown_jumps) program->used_sgprs = SGPR_FLAT_SCRATCH;
  EACH_OPERAND (operand, insn)
    if (operand->kind == OPERAND_SCALAR && operand->reg < SGPR_FLAT_SCRATCH)
      program->used_sgprs = MAX(program->used_sgprs, (u32)operand->reg + operand->count);
  EACH_OPERAND (operand, insn)
    if (operand->kind == OPERAND_VECTOR)
      program->used_vgprs = MAX(program->used_vgprs, (u32)operand->reg + operand->count);
  EACH_OPERAND (operand, insn)
    for (u32 reg = operand->reg; operand->agpr && reg < MIN(operand->reg + operand->count, 512U); reg++)
      program->named_agprs[reg / 64] |= 1ULL << reg % 64;
  program->has_copies |= insn->memory.is_copy;
  program->sets_priority |= insn_is(insn, CLASS_SET_PRIORITY);
}

struct program *program_create(struct code_object *object, const struct kernel *kernel, u32 options,
                               function_study *study, struct error *error) {
  struct isa_config config;
  if (!isa_config_of(kernel, options, &config, error)) return NULL;
  struct program *program = NEW(struct program);
  *program = (struct program){.config = config, .object = object, .kernel = kernel, .used_vgprs = 3, .study = study};
  pthread_mutex_init(&program->lock, NULL);
  program->disassembler = disassembler_create(object, config.target->name, config.lanes);
  program->ops = op_table_of(config.target);
  program->moves = host_lane_moves();
  // Hardware that preloads arguments skips the 256 bytes of code that would load them.
  bool skips_prologue =
      config.target->abi.skips_preload_prologue && bit_field(kernel->descriptor.kernarg_preload, 0, 7);
  program->entry = explore(program, (kernel->entry + (skips_prologue ? 256 : 0)) & low_bits(48));
  for (size_t i = 0; i < program->blocks.count; i++) {
    const struct block *block = program->blocks.items[i];
    for (u32 at = 0; at < block->insn_count; at++) explore_callee(program, block, at);
  }
  study_functions(program, 0);
  VEC_EACH (block, &program->blocks)
    for (u32 at = 0; at < (*block)->insn_count; at++) summarise_insn(program, &(*block)->insns[at]);
  if (program->has_unknown_jumps) {
    program->used_vgprs = MAX(program->used_vgprs, config.allocated_vgprs);
    program->has_copies = true;
  }
  return program;
}

void program_destroy(struct program *program) {
  if (!program) return;
  pthread_mutex_destroy(&program->lock);
  disassembler_destroy(program->disassembler);
  map_free(&program->block_at);
  map_free(&program->function_at);
  map_free(&program->callees);
  map_free(&program->patterns);
  VEC_FREE(&program->blocks);
  arena_free(&program->arena);
  free(program);
}
