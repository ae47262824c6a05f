// Calls of our own, for the Python package: tensors' memory, launches with their places, and each test's findings.
#include "tools/hip/device.h"
#include "tools/hip/launches.h"
#include "tools/hip/places.h"
#include "tools/hip/streams.h"
#include "tools/report/grouping.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"
#include "tools/report/suppress.h"

#include <inttypes.h>

// For this thread's later calls; NULL goes back to call stacks.
static hip_status set_place(const char *description) {
  caller.origin = description ? place_described(description) : 0;
  return hipSuccess;
}

static hip_status allocate_tensor(u64 *address, u64 bytes, bool is_unwritten) {
  if (bytes > DEVICE_MEMORY_BYTES - runtime.gpus->used_bytes) return hipErrorOutOfMemory;
  consan_set_origin(runtime.device, 0);
  *address = consan_allocate(runtime.device, bytes, short_format("tensor #%" PRIu64, ++runtime.block_count).text,
                             CONSAN_MEMORY_REACHABLE | (is_unwritten ? CONSAN_MEMORY_UNINITIALIZED : 0));
  runtime.gpus->used_bytes += *address ? bytes : 0;
  return *address ? hipSuccess : hipErrorOutOfMemory;
}

// Like torch's allocator, it leaves the memory to a kernel that has yet to end.
static hip_status free_tensor(u64 address, u64 bytes) {
  VEC_PUSH(&runtime.dropped_tensors, address);
  runtime.gpus->used_bytes -= bytes;
  if (runtime.has_work) return hipSuccess;
  consan_set_origin(runtime.device, 0);
  VEC_EACH (dropped, &runtime.dropped_tensors) consan_free(runtime.device, *dropped);
  runtime.dropped_tensors.count = 0;
  return hipSuccess;
}

// The script touches memory at once, so work runs at once. That orders nothing.
static hip_status run_now(void) {
  u64 stops = runtime.stops;
  run_until(NULL);
  return runtime.stops == stops ? hipSuccess : hipErrorLaunchFailure;
}

static hip_status note_access(const void *handle, u64 address, u64 bytes, bool writes) {
  struct hip_stream *stream = find_stream(handle);
  if (!stream) return hipErrorInvalidHandle;
  note_place();
  consan_queue_access(runtime.device, stream_for_work(stream), "a torch operation", address, bytes, writes);
  return run_now();
}

struct script_launch {
  const void *function;
  void *stream, **arguments;
  const struct consan_range *views;
  u32 view_count;
  struct dim3 grid;
  u32 block, lds, cluster, is_cooperative;
};

// hipErrorNotReady if the kernel waits for work that is yet to be launched.
static hip_status launch_now(const struct script_launch *given) {
  u64 stops = runtime.stops;
  hip_status status = launch((struct request){given->function,
                                              {given->grid, {given->block, 1, 1}, given->lds, given->stream},
                                              given->arguments,
                                              .cluster = {given->cluster > 1 ? given->cluster : 0, 0, 0},
                                              .is_cooperative = given->is_cooperative,
                                              .views = given->views,
                                              .view_count = given->view_count});
  if (status) return status;
  bool has_ended = run_toward(NULL, UINT64_MAX);
  return runtime.stops != stops ? hipErrorLaunchFailure : has_ended ? hipSuccess : hipErrorNotReady;
}

static struct suppressions users_suppressions(void) {
  struct suppressions entries = {0};
  struct error error;
  VEC_EACH (name, &runtime.options.suppress) {
    char *path = process_path(*name);
    if (!suppressions_read(&entries, path, &error)) process_end_refused(error.message);
    free(path);
  }
  return entries;
}

// A test that expects a stop has not been cut short by it.
static void set_expected_aside(struct report *report, const json_t *expected, json_t *seen) {
  size_t kept = 0;
  bool is_still_stopped = false;
  VEC_EACH (finding, &report->findings) {
    struct short_text rule = finding_rule(finding);
    const char *name = json_object_get(expected, rule.text) ? rule.text : finding->kind;
    if (json_object_get(expected, name)) {
      finding->reason = keep_text(&report->arena, text_at(expected, name));
      json_array_append_new(seen, json_string(name));
      LIST_PUSH(&report->arena, &report->suppressed, *finding);
    } else {
      is_still_stopped |= finding_may_have_stopped(report, finding);
      report->findings.items[kept++] = *finding;
    }
  }
  report->findings.count = kept;
  if (!is_still_stopped) report->stopped_by = OUTCOME_CLEAN;
}

static void describe_findings(json_t *list, const struct report *report) {
  struct report *shown = report_copy(report, write_utf8);
  struct suppressions entries = users_suppressions();
  suppressions_apply(&entries, shown);
  report_group(shown);
  struct report *safe = report_for_display(shown, write_printable, 0);
  VEC_EACH (finding, &safe->findings) {
    char *text = PHRASE_TEXT(render_finding, finding, false);
    bool fails = finding_is_error(finding) || finding_may_have_stopped(shown, finding);
    json_array_append_new(list, json_pack("{sb so}", "fails", fails, "text", json_text(text)));
    free(text);
  }
  report_destroy(safe);
  suppressions_free(&entries);
  report_destroy(shown);
}

// `expected_rules` is a JSON object with a reason for each. The answer lasts until the next call.
static hip_status end_test(const char *name, const char *expected_rules, const char **text) {
  static char *kept_text;
  synchronize_all();
  struct report *report = process_take_findings();
  json_t *expected = json_loads(expected_rules, 0, NULL), *answer = json_pack("{s[] s[]}", "findings", "seen");
  if (*name)
    VEC_EACH (finding, &report->findings) add_text(&report->arena, &finding->tests, name);
  set_expected_aside(report, expected, json_object_get(answer, "seen"));
  if (report->findings.count) describe_findings(json_object_get(answer, "findings"), report);
  process_keep(report);
  if (runtime.device) consan_recover(runtime.device); // each test has a budget of its own

  free(kept_text);
  *text = kept_text = json_dumps(answer, JSON_COMPACT);
  json_decref(answer);
  json_decref(expected);
  return hipSuccess;
}

static hip_status get_settings(const char **target, u32 *autotune_configs) {
  *target = runtime_target()->name;
  *autotune_configs = runtime.options.autotune_configs;
  return hipSuccess;
}

HIP_CALL(consanSettings, (const char **target, u32 *autotune_configs), get_settings(target, autotune_configs))
HIP_CALL(consanSetPlace, (const char *description), set_place(description))
HIP_CALL(consanTensorAllocate, (u64 * address, u64 bytes, bool is_unwritten),
         allocate_tensor(address, bytes, is_unwritten))
HIP_CALL(consanTensorFree, (u64 address, u64 bytes), free_tensor(address, bytes))
HIP_CALL(consanAccess, (void *stream, u64 address, u64 bytes, bool writes), note_access(stream, address, bytes, writes))
HIP_CALL(consanLaunch, (const struct script_launch *given), launch_now(given))
HIP_CALL(consanRun, (void), run_now())
HIP_CALL(consanBeginTests, (void), (runtime.is_in_test = true, hipSuccess))
HIP_CALL(consanEndTest, (const char *name, const char *expected, const char **text), end_test(name, expected, text))
