// The checker behind --trace, which compares a wave's registers before and after each instruction.
#include "emu/trace.h"

#include "emu/machine.h"

#include <stdio.h>

struct trace {
  const struct consan_trace *request;
  const struct group_info *group;
  bool is_chosen, has_begun;
  const struct insn *next, *end; // what is left of the wave's block
  u32 sgpr[SGPR_REAL];           // as last shown
  u32 *vgpr;
  u64 exec;
  VEC(struct consan_change) changes;
};

static void name_scalar(char name[static 12], u32 reg) {
  static const char *const special[] = {[SGPR_VCC] = "vcc_lo",   "vcc_hi",  [SGPR_M0] = "m0",
                                        [SGPR_EXEC] = "exec_lo", "exec_hi", "scc"};
  if (special[reg]) snprintf(name, 12, "%s", special[reg]);
  else snprintf(name, 12, reg < SGPR_TTMP ? "s%u" : "ttmp%u", (u8)(reg < SGPR_TTMP ? reg : reg - SGPR_TTMP));
}

static void find_changes(struct trace *trace, const struct wave *wave, const struct isa_config *config) {
  for (u32 reg = 0; reg < SGPR_REAL; reg++) {
    if (wave->sgpr[reg] == trace->sgpr[reg]) continue;
    struct consan_change change = {.values = &wave->sgpr[reg], .lane_count = 1, .lanes = 1};
    name_scalar(change.name, reg);
    VEC_PUSH(&trace->changes, change);
    trace->sgpr[reg] = wave->sgpr[reg];
  }
  for (u32 reg = 0; reg < wave->vgprs; reg++) {
    struct consan_change change = {.values = vgpr_at(wave, reg), .lane_count = wave->lanes};
    u32 *shown = trace->vgpr + (size_t)reg * wave->lanes;
    for (u32 lane = 0; lane < wave->lanes; lane++) change.lanes |= (u64)(shown[lane] != change.values[lane]) << lane;
    if (!change.lanes) continue;
    bool is_agpr = config->target->has_agprs && reg >= config->agpr_base;
    snprintf(change.name, sizeof change.name, is_agpr ? "a%u" : "v%u", (u16)(is_agpr ? reg - config->agpr_base : reg));
    VEC_PUSH(&trace->changes, change);
    memcpy(shown, change.values, wave->lanes * sizeof(u32));
  }
}

static void show(struct trace *trace, const struct insn *insn) {
  const struct work *work = trace->group->work;
  struct code_object *object = work->program->object;
  struct source_frame frame = {.function = "", .file = "", .directory = ""};
  code_object_locate(object, insn->address, &frame, 1);
  trace->request->on_step(trace->request->context, &(struct consan_step){
                                                       .kernel = work->name,
                                                       .instruction = insn->text,
                                                       .dispatch = work->number,
                                                       .pc = insn->address - object->text_address,
                                                       .exec = trace->exec,
                                                       .is_first = !trace->has_begun,
                                                       .source = {frame.function, frame.file, frame.directory,
                                                                  frame.line, frame.column, frame.is_near},
                                                       .changes = trace->changes.items,
                                                       .change_count = (u32)trace->changes.count,
                                                   });
  trace->changes.count = 0;
  trace->has_begun = true;
}

// Instructions that compute nothing are never run.
static void show_idle_until(struct trace *trace, const struct insn *insn) {
  for (; trace->next < trace->end && trace->next != insn && !trace->next->run; trace->next++) show(trace, trace->next);
}

static void on_block(void *state, const struct gang *gang, struct block *block) {
  struct trace *trace = state;
  if (!trace->is_chosen || trace->request->wave >= MAX_GROUP_WAVES || !(gang->numbers >> trace->request->wave & 1))
    return;
  show_idle_until(trace, NULL);
  trace->next = block->insns;
  trace->end = block->insns + block->insn_count;
}

static void before_step(void *state, const struct step_event *event) {
  struct trace *trace = state;
  const struct wave *wave = event->wave;
  if (!trace->is_chosen || event->event.wave != trace->request->wave) return;
  if (!trace->vgpr) {
    size_t bytes = (size_t)wave->vgprs * wave->lanes * sizeof(u32);
    trace->vgpr = memcpy(allocate_raw(bytes), wave->vgpr, bytes);
    memcpy(trace->sgpr, wave->sgpr, sizeof trace->sgpr);
  }
  trace->exec = exec_mask(wave);
  show_idle_until(trace, event->event.insn);
}

static void after_step(void *state, const struct step_event *event) {
  struct trace *trace = state;
  if (!trace->is_chosen || event->event.wave != trace->request->wave) return;
  find_changes(trace, event->wave, &trace->group->work->program->config);
  show(trace, event->event.insn);
  trace->exec = exec_mask(event->wave);
  trace->next = event->event.insn + 1;
}

static void *create_group(void *self, struct group_info *group) {
  struct trace *trace = NEW(struct trace);
  trace->request =
      &CONTAINER_OF(((struct check_context *)self)->findings, struct consan_device, findings)->options.trace;
  trace->group = group;
  return trace;
}

static void begin_group(void *state) {
  struct trace *trace = state;
  u32 id[3];
  work_group_id(trace->group->work, trace->group->serial, id);
  trace->is_chosen = !memcmp(id, trace->request->workgroup, sizeof id);
}

static void destroy_group(void *state) {
  struct trace *trace = state;
  VEC_FREE(&trace->changes);
  free(trace->vgpr);
  free(trace);
}

const struct checker trace_checker = {.name = "trace",
                                      .create_group = create_group,
                                      .destroy_group = destroy_group,
                                      .begin_group = begin_group,
                                      .on_block = on_block,
                                      .before_step = before_step,
                                      .after_step = after_step};
