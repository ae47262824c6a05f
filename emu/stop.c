// Instructions at which a run ends: traps, illegal ones, and those that we lack.
#include "emu/resident.h"

struct stop {
  const struct insn *insn;
  const char *problem;
  enum step step;
};

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  const struct stop *stop = context;
  if (stop->step == STEP_TRAP) {
    finding->message = "the kernel has trapped";
    finding->detail = "A failed assertion, abort() and __builtin_trap() end here. A GPU would stop the queue.";
    return;
  }
  bool is_illegal = stop->step == STEP_ILLEGAL;
  const char *name = *stop->insn->mnemonic ? stop->insn->mnemonic : "this instruction";
  finding->message = arena_format(arena, "%s is %s: %s", name, is_illegal ? "illegal" : "not supported",
                                  stop->problem ? stop->problem : "it is not modelled");
  finding->detail = is_illegal ? "A GPU would stop with an illegal instruction." : "There is no verdict on this run.";
}

void stop_at(struct live_wave *live, const struct insn *insn, enum step step) {
  struct cluster *cluster = live->group->cluster;
  struct consan_device *machine = cluster->dispatch->machine;
  cluster->has_stopped |= step != STEP_FAULT; // see play_last_rounds
  set_status(live, WAVE_STOPPED);
  machine_stop(machine, step == STEP_UNSUPPORTED ? CONSAN_UNSUPPORTED : CONSAN_FAULT);
  if (step == STEP_FAULT) {
    machine->has_memory_fault = true;
    return;
  }
  struct event event = event_of(live, insn);
  struct site site = event_site(&event, "reached", -1);
  findings_add(&machine->findings,
               &(struct finding){
                   .kind = step == STEP_TRAP      ? "trap"
                           : step == STEP_ILLEGAL ? "illegal-instruction"
                                                  : "unsupported",
                   .moment = group_now(event.group),
                   .sites = &site,
                   .site_count = 1,
                   .describe = describe,
                   .context = &(struct stop){insn, live->wave.problem ? live->wave.problem : insn->problem, step}});
}
