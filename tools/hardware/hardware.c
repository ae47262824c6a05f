// Runs a launch through the machine's HIP runtime, each time in a fresh process, and tells how it ended.
#include "tools/hardware/hardware.h"

#include "tools/hardware/child.h"
#include "tools/hardware/consan_log.h"
#include "tools/hardware/hip_runtime.h"

#include <string.h>

#define DEFAULT_SECONDS 60.0
#define LEAST_HEALTH_SECONDS 20.0 // a reset of the GPU takes some seconds
enum { LOG_BYTES_IN_REPORT = 1 << 16, LOG_BYTES_IN_ERROR = 400 };

enum ending { FINISHED, MEMORY_FAULT, TRAP, FAULT, TIMEOUT, DEVICE_LOST, CRASHED };

static const struct {
  const char *name, *outcome, *phrase;
} endings[] = {
    [FINISHED] = {"finished", "clean", "finished"},
    [MEMORY_FAULT] = {"memory-fault", "fault", "made a memory fault"},
    [TRAP] = {"trap", "fault", "was stopped by a trap or an illegal instruction"},
    [FAULT] = {"fault", "fault", "was stopped by a fault"},
    [TIMEOUT] = {"timeout", "timeout", "did not end in time"},
    [DEVICE_LOST] = {"device-lost", "device-lost", "lost the device"},
    [CRASHED] = {"crashed", "unsupported", "failed for a reason that we cannot tell"},
};

// On a fault ROCm's runtime often prints one of these and aborts, instead of returning a status. The first row wins.
static const struct sign {
  const char *words;
  u32 status;
  enum ending ending;
} signs[] = {
    {"Memory access fault", HIP_ERROR_ILLEGAL_ADDRESS, MEMORY_FAULT},
    {"HSA_STATUS_ERROR_MEMORY_", 0, MEMORY_FAULT},
    {"GPU Hang", HIP_ERROR_NO_DEVICE, DEVICE_LOST},
    {"HW Exception by GPU", HIP_ERROR_ECC, DEVICE_LOST},
    {NULL, HIP_ERROR_INVALID_DEVICE, DEVICE_LOST},
    {NULL, HIP_ERROR_DEINITIALIZED, DEVICE_LOST},
    {NULL, HIP_ERROR_CONTEXT_DESTROYED, DEVICE_LOST},
    {"HSA_STATUS_ERROR_EXCEPTION", HIP_ERROR_ASSERT, TRAP},
    {"HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION", HIP_ERROR_LAUNCH_FAILURE, TRAP},
    {NULL, HIP_ERROR_LAUNCH_TIMEOUT, TIMEOUT},
};

static enum ending ending_of(const struct attempt *attempt, const struct child_end *end) {
  if (attempt->stage == STAGE_DONE) return FINISHED;
  if (end->how == CHILD_UNKILLABLE) return DEVICE_LOST;
  // Our own library ends the process with the outcome's exit status.
  const char *outcome = attempt->is_ours && end->how == CHILD_EXITED ? outcome_of_exit_status(end->number) : "";
  if (!strcmp(outcome, "fault")) return FAULT;
  if (!strcmp(outcome, "hang") || !strcmp(outcome, "timeout")) return TIMEOUT;
  for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
    if ((sign->status && sign->status == attempt->status) || (sign->words && strstr(end->log, sign->words)))
      return sign->ending;
  return end->how == CHILD_TIMED_OUT ? TIMEOUT : CRASHED;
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

static json_t *describe_device(const struct attempt *attempt) {
  json_t *device = json_object();
  set_text(device, "name", attempt->device_name);
  set_text(device, "library", attempt->library);
  if (attempt->runtime_version) set_number(device, "runtime_version", attempt->runtime_version);
  return device;
}

static json_t *start_report(const struct attempt *attempt) {
  json_t *report = report_create(attempt->is_ours ? "emulated-hip" : "hardware");
  json_object_set_new(report, "device", describe_device(attempt));
  report_launch(report, attempt->launch);
  const json_t *launch = json_object_get(report, "launch");
  json_t *dispatch = json_object();
  set_text(dispatch, "kernel", attempt->launch->kernel->plain_name);
  static const char *const keys[] = {"target", "code_object", "grid", "block"};
  for (size_t i = 0; i < COUNT_OF(keys); i++) json_object_set(dispatch, keys[i], json_object_get(launch, keys[i]));
  json_array_append_new(json_object_get(report, "dispatches"), dispatch);
  return report;
}

static void report_ending(json_t *report, const struct attempt *attempt, const struct child_end *end,
                          enum ending ending) {
  struct error cause, health;
  fail_as_child(attempt, end, &cause);
  bool is_healthy = end->how != CHILD_UNKILLABLE && hardware_is_healthy(attempt->settings, &health);
  report_note(report, "the run %s: %s", endings[ending].phrase, cause.message);
  if (!is_healthy && end->how != CHILD_UNKILLABLE)
    report_note(report, "the device no longer answers: %s", health.message);
  if (!is_healthy) ending = DEVICE_LOST;
  set_text(report, "ending", endings[ending].name);
  report_stop(report, endings[ending].outcome);
  report_decide(report);
  set_flag(report, "healthy_afterwards", is_healthy);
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
  json_t *report = run->report = start_report(attempt);
  enum ending ending = ending_of(attempt, &end);
  if (ending != FINISHED) {
    report_ending(report, attempt, &end, ending);
    return true;
  }
  set_text(report, "ending", endings[FINISHED].name);
  return report_expectations(report, attempt->launch, &attempt->memory, error) &&
         report_buffers(report, attempt->launch, &attempt->memory, attempt->settings->keep_buffers, error);
}

static json_t *summary_of(const json_t *report) {
  json_t *hashes = json_array();
  JSON_EACH (buffer, json_object_get(report, "buffers")) json_array_append(hashes, json_object_get(buffer, "hash"));
  return json_pack("{ss ss so}", "ending", text_at(report, "ending"), "output", text_at(report, "output"), "hashes",
                   hashes);
}

// A buffer that another run left differently gets that run's as its "variant".
static void note_variants(json_t *report, const json_t *other) {
  JSON_EACH (buffer, json_object_get(report, "buffers")) {
    json_t *variant = json_copy(json_array_get(json_object_get(other, "buffers"), buffer_index));
    if (variant && text_is(variant, "hash", text_at(buffer, "hash")))
      json_object_set(buffer, "variant", json_object_get(variant, "variant"));
    else if (variant && !json_object_get(buffer, "variant")) {
      json_object_del(variant, "variant");
      json_object_set(buffer, "variant", variant);
    }
    json_decref(variant);
  }
}

// Keeps the first run in `run`, unless a later one is the first that is not clean.
static void keep_worse(struct hardware_run *run, struct hardware_run *later) {
  bool is_worse = !run->report || !report_finished(later->report) ||
                  (report_exit_status(later->report) && !report_exit_status(run->report));
  if (is_worse && run->attempt && later->attempt->stage == STAGE_OPENING) {
    json_object_set(later->report, "source", json_object_get(run->report, "source"));
    json_object_set(later->report, "device", json_object_get(run->report, "device"));
  }
  if (is_worse) {
    struct hardware_run earlier = *run;
    *run = *later;
    *later = earlier;
  }
  note_variants(run->report, later->report);
}

static void finish_report(struct hardware_run *run, json_t *runs, json_t *consan) {
  json_t *report = run->report;
  json_object_set(report, "runs", runs);
  set_text(report, "log", tail_of(run->log, LOG_BYTES_IN_REPORT));
  JSON_EACH (buffer, json_object_get(report, "buffers")) {
    if (json_object_get(buffer, "variant"))
      report_note(report, "%s is not the same after every run", text_at(buffer, "name"));
  }
  if (text_is(report, "source", "emulated-hip"))
    report_note(report, "this ran on consan-emu's own HIP library, not on a GPU");
  if (consan) consan_log_apply(consan, report);
}

bool run_on_hardware(struct hardware_run *run, const struct launch *launch, const struct hardware_settings *settings,
                     struct error *error) {
  *run = (struct hardware_run){0};
  if (launch->devices > 1) return fail(error, "a launch on several devices runs only in the emulator");
  json_t *runs = json_array(), *consan = NULL;
  struct text_stream log;
  text_begin(&log);
  const u32 *origin = launch->global_offset;
  bool ok = !(origin[0] | origin[1] | origin[2]) || fail(error, "HIP has no global offset");
  for (u32 i = 0; ok && i < MAX(settings->repeat, 1) && (!i || report_finished(run->report)); i++) {
    struct hardware_run next = {.attempt = attempt_create(launch, settings, error)};
    ok = next.attempt && run_once(&next, !i, error);
    if (next.log && ftell(log.out) < (long)MAX_LOG_BYTES) fputs(next.log, log.out);
    if (ok) {
      json_array_append_new(runs, summary_of(next.report));
      consan_log_read(&consan, next.log);
      keep_worse(run, &next);
    }
    hardware_run_free(&next);
  }
  free(run->log);
  run->log = text_end(&log);
  if (ok) finish_report(run, runs, consan);
  json_decref(runs);
  json_decref(consan);
  return ok;
}

void hardware_run_free(struct hardware_run *run) {
  json_decref(run->report);
  free(run->log);
  if (run->attempt) attempt_destroy(run->attempt);
  *run = (struct hardware_run){0};
}
