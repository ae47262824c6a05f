// <<<...>>> drops a launch's error, and a test that does not ask for it would pass on a kernel that never ran. So such
// a refusal is a finding until its thread reads the last error.
#include "tools/hip/places.h"
#include "tools/hip/runtime.h"
#include "tools/report/merge.h"
#include "tools/report/report.h"

struct refusal_record {
  u64 thread, origin;
  const char *kernel;
  hip_status status;
};

static VEC(struct refusal_record) unread;

void note_refusal(const char *kernel, hip_status status) {
  static u64 threads;
  caller.unread_refusal = caller.unread_refusal ?: ++threads;
  struct refusal_record refusal = {caller.unread_refusal, place_of_call(), kernel, status};
  VEC_EACH (known, &unread)
    if (known->thread == refusal.thread && known->origin == refusal.origin && known->kernel == kernel) return;
  VEC_PUSH(&unread, refusal);
  process_add_report(report_create(SOURCE_EMULATED));
}

void refusals_report(struct report *report) {
  VEC_EACH (refusal, &unread) {
    char *message = format_text("this launch failed with %s, and the program never read the error",
                                hipGetErrorName(refusal->status));
    struct report *part = finding_in_call(
        (struct consan_finding){
            .kind = "launch-refused",
            .message = message,
            .detail = refusal->status == hipErrorLaunchFailure
                          ? "Its block is larger than the kernel's launch bounds. The kernel did not run."
                          : "The kernel did not run.",
            .fix = "check the grid, the block and the dynamic LDS; and call hipGetLastError after each launch",
            .sites = &(struct consan_site){.role = "launched by the host",
                                           .kernel = refusal->kernel,
                                           .origin = refusal->origin}},
        0);
    report_merge(report, part);
    report_destroy(part);
    free(message);
  }
}

EXPORTED hip_status hipPeekAtLastError(void) {
  if (!caller.unread_refusal) return caller.last_error;
  runtime_lock();
  size_t kept = 0;
  VEC_EACH (refusal, &unread)
    if (refusal->thread != caller.unread_refusal) unread.items[kept++] = *refusal;
  unread.count = kept;
  caller.unread_refusal = 0;
  if (runtime.device) process_add_report(report_create(SOURCE_EMULATED));
  runtime_unlock();
  return caller.last_error;
}

EXPORTED hip_status hipGetLastError(void) {
  hip_status error = hipPeekAtLastError();
  caller.last_error = hipSuccess;
  return error;
}

EXPORTED hip_status hipExtGetLastError(void) { return hipGetLastError(); }
