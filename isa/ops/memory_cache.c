// Instructions that act on a cache and move no value: prefetches, write-backs and invalidations (AMDGPUUsage, "Memory
// Model", says which caches each reaches).
#include "isa/ops/memory.h"

// A prefetch never faults, and no counter tracks it.
static bool prepare_prefetch(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 0);
  take_all_modifiers(syntax);
  insn->operand[0].field = FIELD_SRC0;
  insn->unit = insn->mnemonic[0] == 's' ? UNIT_SMEM : UNIT_VMEM;
  return true;
}

OP(.names = "s_prefetch_{data,inst}{,_pc_rel} s_buffer_prefetch_data s_atc_probe{,_buffer} {global,flat}_prefetch_b8",
   .prepare = prepare_prefetch);

struct cache_row {
  u8 queues;
  bool writes_back, invalidates_by_scope;
  u8 invalidates;
};

static enum step run_cache_operation(struct wave *wave, const struct insn *insn) {
  wave_issued(wave, insn);
  return insn->memory.writes_back || insn->memory.invalidates ? STEP_CACHE : STEP_NEXT;
}

FOR_GANGS(run_gang_cache_operation, run_cache_operation)

static bool prepare_cache_operation(struct insn *insn, struct syntax *syntax) {
  const struct cache_row *row = insn->op->data;
  struct memory_use *memory = &insn->memory;
  insn->unit = row->queues == 1 << QUEUE_SCALAR ? UNIT_SMEM : UNIT_VMEM;
  mark_operands(insn, 0);
  take_modifier(syntax, "offset");
  take_cache_policy(insn, syntax, ACCESS_STORE);
  memory->queues = row->queues;
  memory->writes_back = row->writes_back;
  memory->invalidates = row->invalidates;
  if (row->invalidates) memory->scope = row->invalidates == 1 << CACHE_NEAR ? SCOPE_GROUP : SCOPE_DEVICE;
  // gfx90a has one L2 for the whole device, so only the system needs it written back or invalidated.
  if (row->invalidates == 1 << CACHE_REMOTE || (row->writes_back && syntax->config->target->scope_bits == BITS_GLC))
    memory->scope = SCOPE_SYSTEM;
  if (row->invalidates_by_scope && memory->scope >= SCOPE_GROUP) memory->invalidates |= 1 << CACHE_NEAR;
  if (row->invalidates_by_scope && memory->scope >= SCOPE_DEVICE) memory->invalidates |= 1 << CACHE_FAR;
  if (row->invalidates_by_scope && memory->scope == SCOPE_SYSTEM) memory->invalidates |= 1 << CACHE_REMOTE;
  // An invalidation that has no scope bits serves a system-scope acquire too.
  u8 reach = row->invalidates && memory->scope == SCOPE_DEVICE ? SCOPE_SYSTEM : memory->scope;
  memory->global_scopes = (struct scopes){reach, reach};
  return true;
}

#define CACHE(spellings, ...)                                                                                          \
  OP(.names = (spellings), .run = run_cache_operation, .run_gang = run_gang_cache_operation,                           \
     .prepare = prepare_cache_operation, .data = &(const struct cache_row){.queues = __VA_ARGS__})
// clang-format off
CACHE("{buffer,global}_inv", 1 << QUEUE_LOAD,   .invalidates_by_scope = true);
CACHE("buffer_wbl2",         1 << QUEUE_LOAD,   .writes_back = true);
CACHE("global_wb",           1 << QUEUE_STORE,  .writes_back = true);
CACHE("global_wbinv",        1 << QUEUE_STORE,  .writes_back = true, .invalidates_by_scope = true);
CACHE("buffer_wbinvl1{,_vol}", 0,               .invalidates = 1 << CACHE_NEAR | 1 << CACHE_FAR);
CACHE("buffer_invl2",        0,                 .invalidates = 1 << CACHE_REMOTE);
CACHE("buffer_gl0_inv",      0,                 .invalidates = 1 << CACHE_NEAR);
CACHE("buffer_gl1_inv",      0,                 .invalidates = 1 << CACHE_FAR | 1 << CACHE_REMOTE);
CACHE("s_gl1_inv",           1 << QUEUE_SCALAR, .invalidates = 1 << CACHE_FAR | 1 << CACHE_REMOTE);
CACHE("s_dcache_inv{,_vol}", 1 << QUEUE_SCALAR, .invalidates = 1 << CACHE_SCALAR);
CACHE("s_dcache_{wb,wb_vol,discard,discard_x2}", 1 << QUEUE_SCALAR); // scalar stores are not held in a cache here
// clang-format on
