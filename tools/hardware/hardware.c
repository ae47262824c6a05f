// Runs a launch through the machine's HIP runtime, each time in a fresh process, and tells how it ended.
#include "tools/hardware/hardware.h"

#include "tools/hardware/child.h"
#include "tools/hardware/consan_log.h"
#include "tools/hardware/hip_runtime.h"

#include <string.h>

#define DEFAULT_SECONDS 60.0
#define LEAST_HEALTH_SECONDS 20.0 // a reset of the GPU takes some seconds
enum { LOG_BYTES_IN_REPORT = 1 << 16, LOG_BYTES_IN_ERROR = 400 };

static const struct {
  enum outcome outcome;
  const char *phrase;
} endings[] = {
    [ENDING_FINISHED] = {OUTCOME_CLEAN, "finished"},
    [ENDING_MEMORY_FAULT] = {OUTCOME_FAULT, "made a memory fault"},
    [ENDING_TRAP] = {OUTCOME_FAULT, "was stopped by a trap or an illegal instruction"},
    [ENDING_FAULT] = {OUTCOME_FAULT, "was stopped by a fault"},
    [ENDING_TIMEOUT] = {OUTCOME_TIMEOUT, "did not end in time"},
    [ENDING_DEVICE_LOST] = {OUTCOME_DEVICE_LOST, "lost the device"},
    [ENDING_CRASHED] = {OUTCOME_UNSUPPORTED, "failed for a reason that we cannot tell"},
};

// On a fault ROCm's runtime often prints one of these and aborts, instead of returning a status. The first row wins.
static const struct sign {
  const char *words;
  u32 status;
  enum ending ending;
} signs[] = {
    {"Memory access fault", HIP_ERROR_ILLEGAL_ADDRESS, ENDING_MEMORY_FAULT},
    {"HSA_STATUS_ERROR_MEMORY_", 0, ENDING_MEMORY_FAULT},
    {"GPU Hang", HIP_ERROR_NO_DEVICE, ENDING_DEVICE_LOST},
    {"HW Exception by GPU", HIP_ERROR_ECC, ENDING_DEVICE_LOST},
    {NULL, HIP_ERROR_INVALID_DEVICE, ENDING_DEVICE_LOST},
    {NULL, HIP_ERROR_DEINITIALIZED, ENDING_DEVICE_LOST},
    {NULL, HIP_ERROR_CONTEXT_DESTROYED, ENDING_DEVICE_LOST},
    {"HSA_STATUS_ERROR_EXCEPTION", HIP_ERROR_ASSERT, ENDING_TRAP},
    {"HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION", HIP_ERROR_LAUNCH_FAILURE, ENDING_TRAP},
    {NULL, HIP_ERROR_LAUNCH_TIMEOUT, ENDING_TIMEOUT},
};

static enum ending ending_of(const struct attempt *attempt, const struct child_end *end) {
  if (attempt->stage == STAGE_DONE) return ENDING_FINISHED;
  if (end->how == CHILD_UNKILLABLE) return ENDING_DEVICE_LOST;
  // Our own library ends the process with the outcome's exit status.
  enum outcome outcome =
      attempt->is_ours && end->how == CHILD_EXITED ? outcome_of_exit_status(end->number) : OUTCOME_CLEAN;
  if (outcome == OUTCOME_FAULT) return ENDING_FAULT;
  if (outcome == OUTCOME_HANG || outcome == OUTCOME_TIMEOUT) return ENDING_TIMEOUT;
  for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
    if ((sign->status && sign->status == attempt->status) || (sign->words && strstr(end->log, sign->words)))
      return sign->ending;
  return end->how == CHILD_TIMED_OUT ? ENDING_TIMEOUT : ENDING_CRASHED;
}

static f64 time_limit(const struct hardware_settings *settings) {
  return settings->seconds > 0 ? settings->seconds : DEFAULT_SECONDS;
}

// The last whole lines that fit.
static const char *tail_of(const char *log, size_t most) {
  size_t length = strlen(log);
  const char *line = length > most ? strchr(log + length - most, '\n') : NULL;
  return line ? line + 1 : log + length - MIN(length, most);
}

static bool fail_as_child(const struct attempt *attempt, const struct child_end *end, struct error *error) {
  if (*attempt->error.message) return fail(error, "%s", attempt->error.message);
  if (end->how == CHILD_EXITED) return fail(error, "the HIP runtime exited with status %d", end->number);
  if (end->how == CHILD_SIGNALLED)
    return fail(error, "the HIP runtime died of SIG%s", sigabbrev_np(end->number) ?: "NAL");
  return fail(error, "the process was killed at its time limit%s",
              end->how == CHILD_UNKILLABLE ? ", and does not die" : "");
}

// Whether a fresh process can open the device, and copy bytes to it and back.
static bool hardware_is_healthy(const struct hardware_settings *settings, struct error *error) {
  struct attempt *attempt = attempt_create(NULL, settings, error);
  if (!attempt) return false;
  struct child_end end;
  bool ok = run_child(attempt_run, attempt, MAX(time_limit(settings), LEAST_HEALTH_SECONDS), &end, error) &&
            (attempt->stage == STAGE_DONE || fail_as_child(attempt, &end, error));
  free(end.log);
  attempt_destroy(attempt);
  return ok;
}

static struct report *start_report(const struct attempt *attempt) {
  struct report *report = report_create(attempt->is_ours ? SOURCE_EMULATED_HIP : SOURCE_HARDWARE);
  report->device =
      REPORT_KEEP(report, device_layout,
                  (struct physical_device){attempt->device_name, attempt->library, attempt->runtime_version});
  report_launch(report, attempt->launch);
  const struct launch_identity *launch = report->launch;
  REPORT_ADD(report, &report->dispatches, dispatch_layout,
             (struct report_dispatch){attempt->launch->kernel->plain_name, launch->target, launch->code_object,
                                      .grid = launch->grid, .block = launch->block});
  return report;
}

static void report_ending(struct report *report, const struct attempt *attempt, const struct child_end *end,
                          enum ending ending) {
  struct error cause, health;
  fail_as_child(attempt, end, &cause);
  bool is_healthy = end->how != CHILD_UNKILLABLE && hardware_is_healthy(attempt->settings, &health);
  REPORT_NOTE(report, "the run %s: %s", endings[ending].phrase, cause.message);
  if (!is_healthy && end->how != CHILD_UNKILLABLE)
    REPORT_NOTE(report, "the device no longer answers: %s", health.message);
  if (!is_healthy) ending = ENDING_DEVICE_LOST;
  report->ending = ending;
  report_stop(report, endings[ending].outcome);
  report_decide(report);
  report->healthy_afterwards = given(is_healthy);
}

// Only the first run may be refused: a later one that cannot start has lost a device that was there.
static bool run_once(struct hardware_run *run, bool is_first, struct error *error) {
  struct attempt *attempt = run->attempt;
  struct child_end end;
  if (!run_child(attempt_run, attempt, time_limit(attempt->settings), &end, error)) return false;
  run->log = end.log;
  if (is_first && attempt->stage < STAGE_RUNNING) {
    struct error cause;
    fail_as_child(attempt, &end, &cause);
    const char *tail = tail_of(end.log, LOG_BYTES_IN_ERROR);
    int length = (int)strlen(tail) - ends_with(tail, "\n");
    return fail(error, "%s%s%s%.*s", cause.message, *attempt->error.message ? "" : ", before the launch",
                length ? "\n" : "", length, tail);
  }
  struct report *report = run->report = start_report(attempt);
  enum ending ending = ending_of(attempt, &end);
  if (ending != ENDING_FINISHED) {
    report_ending(report, attempt, &end, ending);
    return true;
  }
  report->ending = ENDING_FINISHED;
  return report_expectations(report, attempt->launch, &attempt->memory, error) &&
         report_buffers(report, attempt->launch, &attempt->memory, attempt->settings->keep_buffers, error);
}

static struct run_summary summary_of(struct arena *arena, const struct report *report) {
  struct run_summary summary = {.ending = report->ending, .output = report->output};
  VEC_EACH (buffer, &report->buffers) add_text(arena, &summary.hashes, buffer->hash);
  return summary;
}

// A buffer that another run left differently gets that run's as its variant.
static void note_variants(struct report *report, const struct report *other) {
  for (size_t i = 0; other && i < MIN(report->buffers.count, other->buffers.count); i++) {
    struct report_buffer *buffer = &report->buffers.items[i], theirs = other->buffers.items[i];
    if (buffer->variant) continue;
    const struct report_buffer *variant = same_text(theirs.hash, buffer->hash) ? theirs.variant : &theirs;
    theirs.variant = NULL;
    buffer->variant = layout_copy(&report->arena, &buffer_layout, variant, write_utf8);
  }
}

// Keeps the first run in `run`, unless a later one is the first that is not clean.
static void keep_worse(struct hardware_run *run, struct hardware_run *later) {
  bool is_worse = !run->report || !report_finished(later->report) ||
                  (report_exit_status(later->report) && !report_exit_status(run->report));
  if (is_worse && run->attempt && later->attempt->stage == STAGE_OPENING) {
    later->report->source = run->report->source;
    later->report->device = REPORT_KEEP(later->report, device_layout, *run->report->device);
  }
  if (is_worse) {
    struct hardware_run earlier = *run;
    *run = *later;
    *later = earlier;
  }
  note_variants(run->report, later->report);
}

static void finish_report(struct hardware_run *run, const run_list *runs, const struct consan_log *consan) {
  struct report *report = run->report;
  VEC_EACH (summary, runs) REPORT_ADD(report, &report->runs, run_layout, *summary);
  report->log = keep_text(&report->arena, tail_of(run->log, LOG_BYTES_IN_REPORT));
  VEC_EACH (buffer, &report->buffers)
    if (buffer->variant) REPORT_NOTE(report, "%s is not the same after every run", buffer->name);
  if (report->source == SOURCE_EMULATED_HIP)
    REPORT_NOTE(report, "this ran on consan-emu's own HIP library, not on a GPU");
  if (consan) consan_log_apply(consan, report);
}

bool run_on_hardware(struct hardware_run *run, const struct launch *launch, const struct hardware_settings *settings,
                     struct error *error) {
  *run = (struct hardware_run){0};
  if (launch->devices > 1) return fail(error, "a launch on several devices runs only in the emulator");
  struct arena arena = {0};
  run_list runs = {0};
  struct consan_log *consan = NULL;
  struct text_stream log;
  text_begin(&log);
  const u32 *origin = launch->global_offset;
  bool ok = !(origin[0] | origin[1] | origin[2]) || fail(error, "HIP has no global offset");
  for (u32 i = 0; ok && i < MAX(settings->repeat, 1) && (!i || report_finished(run->report)); i++) {
    struct hardware_run next = {.attempt = attempt_create(launch, settings, error)};
    ok = next.attempt && run_once(&next, !i, error);
    if (next.log && ftell(log.out) < (long)MAX_LOG_BYTES) fputs(next.log, log.out);
    if (ok) {
      LIST_PUSH(&arena, &runs, summary_of(&arena, next.report));
      consan_log_read(&consan, next.log);
      keep_worse(run, &next);
    }
    hardware_run_free(&next);
  }
  free(run->log);
  run->log = text_end(&log);
  if (ok) finish_report(run, &runs, consan);
  arena_free(&arena);
  consan_log_destroy(consan);
  return ok;
}

void hardware_run_free(struct hardware_run *run) {
  report_destroy(run->report);
  free(run->log);
  if (run->attempt) attempt_destroy(run->attempt);
  *run = (struct hardware_run){0};
}
