// Instructions that steer a wave: branches, calls, its end, barriers, messages, and the hints that change nothing.
#include "isa/constant.h"
#include "isa/gang.h"
#include "isa/op.h"

static u64 next_address(const struct insn *insn) { return insn->address + insn->size; }
static u64 branch_target(const struct insn *insn) { return next_address(insn) + (u64)((i64)(i16)insn->word * 4); }

// For an instruction whose only field is the low half of its word, however LLVM spells it.
static bool prepare_control(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 0);
  take_all_modifiers(syntax);
  insn->unit = UNIT_CONTROL;
  return true;
}

OP(.names = "s_nop s_delay_alu s_clause s_version s_setprio{,_inc_wg} s_{inc,dec}perflevel s_ttracedata{,_imm} "
            "s_icache_inv s_inst_prefetch s_set_inst_prefetch_distance s_wakeup{,_barrier} s_wait_event",
   .prepare = prepare_control);

struct branch {
  enum flow flow;
  u8 reads; // enum implicit bits
};

static bool prepare_branch(struct insn *insn, struct syntax *syntax) {
  const struct branch *branch = insn->op->data;
  insn->flow = branch->flow;
  insn->implicit_reads |= branch->reads;
  insn->target = branch_target(insn);
  return prepare_control(insn, syntax);
}

#define BRANCH(handler, spellings, flow, reads, condition)                                                             \
  static enum step handler(UNUSED struct wave *wave, UNUSED const struct insn *insn) {                                 \
    return (condition) ? STEP_TAKEN : STEP_NEXT;                                                                       \
  }                                                                                                                    \
  static enum step handler##_gang(const struct gang *gang, UNUSED const struct insn *insn) {                           \
    u32 taking = 0;                                                                                                    \
    EACH_WAVE(wave, gang) taking += (condition) != 0;                                                                  \
    return !taking ? STEP_NEXT : taking == gang->count ? STEP_TAKEN : STEP_APART;                                      \
  }                                                                                                                    \
  OP(.names = (spellings), .run = (handler), .run_gang = handler##_gang, .prepare = prepare_branch,                    \
     .data = &(const struct branch){flow, reads})

// clang-format off
BRANCH(run_goto,   "s_branch",         FLOW_GOTO,   0,             true);
BRANCH(run_scc0,   "s_cbranch_scc0",   FLOW_BRANCH, IMPLICIT_SCC,  !wave->sgpr[SGPR_SCC]);
BRANCH(run_scc1,   "s_cbranch_scc1",   FLOW_BRANCH, IMPLICIT_SCC,  wave->sgpr[SGPR_SCC]);
BRANCH(run_vccz,   "s_cbranch_vccz",   FLOW_BRANCH, IMPLICIT_VCC,  !lane_mask(wave, SGPR_VCC));
BRANCH(run_vccnz,  "s_cbranch_vccnz",  FLOW_BRANCH, IMPLICIT_VCC,  lane_mask(wave, SGPR_VCC));
BRANCH(run_execz,  "s_cbranch_execz",  FLOW_BRANCH, IMPLICIT_EXEC, !exec_mask(wave));
BRANCH(run_execnz, "s_cbranch_execnz", FLOW_BRANCH, IMPLICIT_EXEC, exec_mask(wave));
// clang-format on

// These are taken only under a debugger.
OP(.names = "s_cbranch_cdbg{sys,user,sys_or_user,sys_and_user}", .prepare = prepare_control);

static enum step run_get_pc(struct wave *wave, const struct insn *insn) {
  set_sgpr_pair(wave, insn->operand[0].reg, wave->code_base + next_address(insn));
  return STEP_NEXT;
}

static bool prepare_get_pc(struct insn *insn, UNUSED struct syntax *syntax) {
  mark_operands(insn, 1);
  return true;
}

static enum step run_set_pc(struct wave *wave, const struct insn *insn) {
  wave->jump_address = scalar64(wave, &insn->operand[0]);
  return STEP_JUMP;
}

static bool prepare_set_pc(struct insn *insn, UNUSED struct syntax *syntax) {
  mark_operands(insn, 0);
  constant_as(&insn->operand[0], CONSTANT_I64);
  insn->flow = FLOW_JUMP;
  return true;
}

static enum step run_add_pc(struct wave *wave, const struct insn *insn) {
  wave->jump_address = wave->code_base + next_address(insn) + scalar64(wave, &insn->operand[0]);
  return STEP_JUMP;
}

static bool prepare_add_pc(struct insn *insn, struct syntax *syntax) {
  prepare_set_pc(insn, syntax);
  if (insn->operand[0].kind != OPERAND_CONSTANT) return true;
  insn->flow = FLOW_GOTO;
  insn->target = next_address(insn) + insn->operand[0].value;
  insn->run = run_goto;
  return true;
}

static enum step run_swap_pc(struct wave *wave, const struct insn *insn) {
  wave->jump_address = scalar64(wave, &insn->operand[1]);
  run_get_pc(wave, insn);
  return STEP_JUMP;
}

static bool prepare_swap_pc(struct insn *insn, UNUSED struct syntax *syntax) {
  mark_operands(insn, 1);
  constant_as(&insn->operand[1], CONSTANT_U64);
  insn->flow = FLOW_CALL;
  return true;
}

static enum step run_call(struct wave *wave, const struct insn *insn) {
  wave->jump_address = wave->code_base + insn->target;
  run_get_pc(wave, insn);
  return STEP_JUMP;
}

static bool prepare_call(struct insn *insn, struct syntax *syntax) {
  insn->target = branch_target(insn);
  return prepare_swap_pc(insn, syntax);
}

OP(.names = "s_getpc_b64 s_get_pc_i64", .run = run_get_pc, .prepare = prepare_get_pc);
OP(.names = "s_setpc_b64 s_set_pc_i64", .run = run_set_pc, .prepare = prepare_set_pc);
OP(.names = "s_add_pc_i64", .run = run_add_pc, .prepare = prepare_add_pc);
OP(.names = "s_swappc_b64 s_swap_pc_i64", .run = run_swap_pc, .prepare = prepare_swap_pc);
OP(.names = "s_call_{b64,i64}", .run = run_call, .prepare = prepare_call);

static enum step run_end(UNUSED struct wave *wave, UNUSED const struct insn *insn) { return STEP_END; }
FOR_GANGS(run_gang_end, run_end)
static enum step run_trap(UNUSED struct wave *wave, UNUSED const struct insn *insn) { return STEP_TRAP; }
static enum step run_sleep(UNUSED struct wave *wave, UNUSED const struct insn *insn) { return STEP_YIELD; }

static enum step run_code_end(struct wave *wave, UNUSED const struct insn *insn) {
  wave->problem = "the wave ran into the padding after the code";
  return STEP_ILLEGAL;
}

static bool prepare_stop(struct insn *insn, struct syntax *syntax) {
  insn->flow = FLOW_STOP;
  return prepare_control(insn, syntax);
}

static bool prepare_stop_if(bool stops, struct insn *insn, struct syntax *syntax) {
  if (stops) return prepare_stop(insn, syntax);
  insn->run = NULL;
  return prepare_control(insn, syntax);
}

// Without a debugger, the handler returns at once from llvm.debugtrap (AMDGPUUsage, "Trap Handler ABI").
static bool prepare_trap(struct insn *insn, struct syntax *syntax) {
  enum { DEBUG_TRAP = 3 };
  return prepare_stop_if((u8)insn->word != DEBUG_TRAP, insn, syntax);
}

static bool prepare_halt(struct insn *insn, struct syntax *syntax) {
  return prepare_stop_if(insn->word & 1, insn, syntax);
}

OP(.names = "s_endpgm{,_saved,_ordered_ps_done}", .run = run_end, .run_gang = run_gang_end, .prepare = prepare_stop);
OP(.names = "s_code_end", .run = run_code_end, .prepare = prepare_stop);
OP(.names = "s_trap", .run = run_trap, .prepare = prepare_trap);
OP(.names = "s_sethalt", .run = run_trap, .prepare = prepare_halt);
OP(.names = "s_sendmsghalt", .run = run_trap, .prepare = prepare_stop);
OP(.names = "s_sleep{,_var} s_monitor_sleep", .run = run_sleep, .prepare = prepare_control);

// The host looks for hostcalls without being interrupted, and registers that are given back early are not reused.
static bool prepare_message(struct insn *insn, struct syntax *syntax) {
  enum { INTERRUPT = 1, DEALLOC_VGPRS = 3 };
  u8 message = (u8)insn->word;
  if (message == INTERRUPT) insn->implicit_reads |= IMPLICIT_M0;
  else if (message != DEALLOC_VGPRS || syntax->config->target->generation < GFX11)
    return unsupported(insn, "only the interrupt and dealloc_vgprs messages are modelled");
  return prepare_control(insn, syntax);
}

OP(.names = "s_sendmsg", .prepare = prepare_message);

struct barrier_row {
  enum barrier_action action;
  bool answers; // in SCC or a register, which the scalar counter tracks
};

static enum step run_barrier(struct wave *wave, const struct insn *insn) {
  wave->barrier = *(const struct barrier_request *)insn->detail;
  wave_issued(wave, insn);
  return STEP_BARRIER;
}

static enum step run_gang_barrier(const struct gang *gang, const struct insn *insn) {
  struct barrier_request request = *(const struct barrier_request *)insn->detail;
  EACH_WAVE(wave, gang) wave->barrier = request;
  return STEP_BARRIER;
}

// The member count is in M0 even where the barrier's number is not (CDNA5 5.6.3).
static enum step run_barrier_init(struct wave *wave, const struct insn *insn) {
  run_barrier(wave, insn);
  wave->barrier.members = (u32)bit_field(wave->sgpr[SGPR_M0], 16, 7);
  return STEP_BARRIER;
}

static enum step run_barrier_in_m0(struct wave *wave, const struct insn *insn) {
  run_barrier_init(wave, insn);
  wave->barrier.id = (i32)bit_field(wave->sgpr[SGPR_M0], 0, 5);
  return STEP_BARRIER;
}

static bool prepare_barrier(struct insn *insn, struct syntax *syntax) {
  const struct barrier_row *row = insn->op->data;
  struct barrier_request *request = ARENA_NEW(syntax->arena, struct barrier_request);
  *request = (struct barrier_request){.action = row->action, .id = BARRIER_WORKGROUP};
  insn->detail = request;
  insn->unit = UNIT_CONTROL;
  mark_operands(insn, row->action == BARRIER_GET_STATE);
  if (!row->answers && !insn->operand_count) insn->run_gang = run_gang_barrier;
  if (row->answers) insn->memory.queues = 1 << QUEUE_SCALAR;
  if (row->answers && row->action != BARRIER_GET_STATE) insn->implicit_writes |= IMPLICIT_SCC;
  if (row->action == BARRIER_LEAVE) request->id = 0; // whichever the wave has joined
  if (row->action == BARRIER_LEAVE || !insn->operand_count) return true;

  const struct operand *number = &insn->operand[insn->operand_count - 1];
  if (number->kind == OPERAND_CONSTANT) request->id = (i16)number->value;
  else if (number->reg == SGPR_M0) insn->run = run_barrier_in_m0;
  else return unsupported(insn, "a barrier's number must be a constant or M0");
  if (row->action == BARRIER_INIT && number->kind == OPERAND_CONSTANT) {
    insn->run = run_barrier_init;
    insn->implicit_reads |= IMPLICIT_M0;
  }
  if (!row->answers && insn->run == run_barrier) insn->run_gang = run_gang_barrier;
  return true;
}

#define BARRIER(spellings, ...)                                                                                        \
  OP(.names = (spellings), .run = run_barrier, .prepare = prepare_barrier, .flags = INSN_BARRIER,                      \
     .data = &(const struct barrier_row){.action = __VA_ARGS__})
BARRIER("s_barrier", BARRIER_SIGNAL_AND_WAIT);
BARRIER("s_barrier_signal", BARRIER_SIGNAL);
BARRIER("s_barrier_signal_isfirst", BARRIER_SIGNAL_IS_FIRST, .answers = true);
BARRIER("s_barrier_wait", BARRIER_WAIT);
BARRIER("s_barrier_init", BARRIER_INIT);
BARRIER("s_barrier_join", BARRIER_JOIN);
BARRIER("s_barrier_leave", BARRIER_LEAVE, .answers = true);
BARRIER("s_get_barrier_state", BARRIER_GET_STATE, .answers = true);
