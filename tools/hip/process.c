// This process's part in a run of `consan-emu -- PROGRAM`: the settings come in, and its report goes out.
#include "tools/hip/modules.h"
#include "tools/hip/places.h"
#include "tools/report/merge.h"
#include "tools/report/report.h"
#include "tools/run/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

// A process that ends by _exit, as forked children do, has told of its first launches, whatever they found.
enum { EAGER_REPORTS = 32 };

static struct process {
  char *folder;
  u32 number;
  json_t *settings; // the options' texts live here
  char **words;
  struct report *kept, *own; // of earlier tests, and of the errors in calls since then

  u64 reports_written, findings_written;
  struct trace_file trace;
} process;

static char *own_file(const char *suffix) { return format_text("%s/%u.%s", process.folder, process.number, suffix); }

u32 process_number(void) { return process.number; }

char *process_path(const char *path) {
  return *path == '/' ? copy_text(path) : format_text("%s/%s", text_at(process.settings, "folder"), path);
}

bool process_claim(const char *name) {
  char *path = format_text("%s/%s", process.folder, name);
  bool is_first = !symlink(".", path);
  free(path);
  return is_first;
}

// A GPU's fault aborts the process too. Its destructors would call us again.
static _Noreturn void end(int status) {
  if (!ftrylockfile(stdout)) fflush(stdout);
  _exit(status);
}

_Noreturn void process_end_refused(const char *message) {
  struct error error;
  if (!runtime.state || !write_file(own_file("error"), message, strlen(message), &error)) tell("error", "%s", message);
  end(EXIT_BAD_INPUT);
}

_Noreturn void out_of_memory(void) {
  static bool is_ending;
  if (is_ending) end(EXIT_BAD_INPUT);
  is_ending = true;
  process_end_refused("out of memory");
}

static bool claim_state(struct error *error) {
  int file = -1;
  for (process.number = 0;; process.number++) {
    char *path = own_file("state");
    file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    if (file >= 0 || errno != EEXIST) break;
  }
  // The mapping keeps the lock after the file is closed, and a child inherits neither.
  struct process_state *state = MAP_FAILED;
  if (file >= 0 && !flock(file, LOCK_EX) && write(file, &(struct process_state){0}, sizeof *state) == sizeof *state)
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (state == MAP_FAILED) return fail(error, "cannot write in %s: %s", process.folder, strerror(errno));
  madvise(state, sizeof *state, MADV_DONTFORK);
  close(file);
  snprintf(state->name, sizeof state->name, "%s", program_invocation_short_name);
  runtime.state = state;
  return true;
}

static bool read_settings(struct error *error) {
  char *path = format_text("%s/settings.json", process.folder);
  process.settings = read_json(path, error);
  free(path);
  if (!process.settings || !check_document(process.settings, SESSION_FORMAT, SESSION_VERSION, error)) return false;
  const json_t *words = json_object_get(process.settings, "words");
  process.words = allocate((json_array_size(words) + 1) * sizeof(char *));
  JSON_EACH (word, words) process.words[word_index] = (char *)json_string_value(word);
  return options_parse(&runtime.options, process.words, error);
}

void process_join(void) {
  const char *folder = getenv(SESSION_VARIABLE);
  if (!folder) process_end_refused("this is consan-emu's HIP library; run the program as: consan-emu -- PROGRAM");
  process = (struct process){
      .folder = copy_text(folder), .kept = report_create(SOURCE_EMULATED), .own = report_create(SOURCE_EMULATED)};
  struct error error;
  if (!read_settings(&error) || !claim_state(&error)) process_end_refused(error.message);
}

static struct report *device_report(void) {
  return report_from_device(consan_report(runtime.device), &runtime.options.device, place_at);
}

static void merge_and_drop(struct report *report, struct report *part) {
  report_merge(report, part);
  report_destroy(part);
}

struct report *process_take_findings(void) {
  struct report *taken = process.own;
  process.own = report_create(SOURCE_EMULATED);
  if (!consan_progress(runtime.device).findings) return taken;
  struct report *found = device_report();
  found->dispatches.count = found->coverage.count = 0;
  merge_and_drop(taken, found);
  consan_forget_findings(runtime.device);
  process.findings_written = 0;
  return taken;
}

void process_recover(void) {
  struct report *taken = process_take_findings();
  report_destroy(process.own);
  process.own = taken;
  consan_recover(runtime.device);
  runtime.stops++;
}

void process_hold_target(const char *name, bool is_run) {
  struct report *kept = process.kept;
  add_note(&kept->arena, &kept->held_targets, "%s", name);
  if (is_run) add_note(&kept->arena, &kept->run_targets, "%s", name);
}

// Returns its exit status.
static int write_report(void) {
  struct report *report = device_report();
  report_merge(report, process.kept);
  report_merge(report, process.own);
  refusals_report(report);

  if (runtime.options.report_paths[FORM_HTML]) add_module_listings(report);
  char *path = own_file("json");
  struct error error;
  json_t *document = report_to_json(report, true);
  if (!write_json(path, document, &error)) process_end_refused(error.message);
  json_decref(document);

  free(path);
  process.reports_written++;
  process.findings_written = consan_progress(runtime.device).findings;
  int status = report_exit_status(report);
  report_destroy(report);
  return status;
}

void process_begin_trace(struct consan_options *settings) {
  struct error error;
  if (runtime.options.trace_path && !trace_file_begin(&process.trace, settings, &error))
    process_end_refused(error.message);
}

// The first process that uses the GPU writes FILE, and later ones FILE.1, FILE.2, ...
static void save_trace(void) {
  if (!process.trace.spool) return;
  char *first = process_path(runtime.options.trace_path),
       *path = format_text(process.number ? "%s.%u" : "%s", first, process.number);
  struct error error;
  if (!trace_file_save(&process.trace, runtime.device, path, &error)) process_end_refused(error.message);
  free(first);
  free(path);
}

void process_write_report(void) {
  save_trace();
  write_report();
  runtime.state->has_unreported_launch = false;
}

void process_checkpoint(void) {
  bool has_just_finished = !runtime.has_work && runtime.state->has_unreported_launch;
  if (consan_progress(runtime.device).findings != process.findings_written ||
      (has_just_finished && process.reports_written < EAGER_REPORTS))
    write_report();
  if (has_just_finished) runtime.state->has_unreported_launch = false;
}

void process_keep(struct report *report) {
  bool is_news = report->findings.count || report->suppressed.count;
  merge_and_drop(process.kept, report);
  if (is_news) write_report();
}

struct report *finding_in_call(struct consan_finding finding, u64 origin) {
  finding.is_error = true;
  finding.count = 1;
  struct consan_site site = {.role = "called by the host", .kernel = caller.call, .origin = origin};
  finding.sites = finding.sites ?: &site;
  finding.site_count = 1;
  struct consan_report results = {.findings = &finding, .finding_count = 1};
  if (!strcmp(finding.kind, "unsupported")) results.stop = CONSAN_UNSUPPORTED;
  return report_from_device(&results, &runtime.options.device, place_at);
}

void process_add_report(struct report *part) {
  size_t known = process.own->findings.count;
  bool is_empty = !part->findings.count;
  merge_and_drop(process.own, part);
  if (is_empty || process.own->findings.count > known) write_report();
}

void process_add_finding(struct consan_finding finding) {
  process_add_report(finding_in_call(finding, place_of_call()));
}

_Noreturn void process_end_stopped(void) {
  runtime.state->has_unreported_launch = false;
  runtime.state->was_ended_by_us = true;
  save_trace();
  end(write_report());
}

_Noreturn void process_end_unsupported(const char *format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  run_toward(NULL, UINT64_MAX);
  process_add_finding((struct consan_finding){.kind = "unsupported", .message = message});
  process_end_stopped();
}

_Noreturn void call_is_lacking(const char *name) {
  call_begin(name, false);
  process_end_unsupported("the program calls %s, which this HIP library lacks", name);
}
