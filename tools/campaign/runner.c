// Runs the rows that a folder lacks, in a process for each core. A process takes one subject at a time.
#include "tools/campaign/campaign.h"
#include "tools/campaign/results.h"
#include "tools/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// What the processes share.
struct board {
  atomic_size_t next_task, rows_done;
  atomic_bool has_failed;
  struct error error;
  struct row_key running[MAX_THREADS];
};

struct runner {
  const struct campaign *campaign;
  const struct options *options;
  enum venue venue;
  VEC(struct row_key) rows; // that are missing, by subject
  VEC(size_t) tasks;        // where each subject's rows start
  size_t rows_kept;
  struct board *board;
};

static bool parse_shard(const char *text, u64 *index, u64 *count, struct error *error) {
  *index = 0, *count = 1;
  if (!text) return true;
  const char *slash = strchr(text, '/');
  bool ok = slash && parse_count(slash + 1, 1, 1 << 20, count, error) &&
            parse_count(short_format("%.*s", (int)(slash - text), text).text, 0, *count, index, error);
  if (ok) *index %= *count; // so that parts may be counted from 0 or from 1
  return ok || fail(error, "--shard %.80s: write it as I/N, with I from 0 to N - 1, or from 1 to N", text);
}

static bool prepare_folder(const struct runner *runner, struct error *error) {
  const char *folder = runner->options->output;
  const json_t *plan = runner->campaign->plan;
  char *plan_path = format_text("%s/plan.json", folder),
       *rows = format_text("%s/%s", folder, venue_names[runner->venue]);
  bool ok;
  if (access(plan_path, F_OK)) {
    ok = make_folders(folder, error) && make_folders(rows, error) && write_json(plan_path, plan, error);
  } else {
    json_t *old = read_plan(folder, error);
    ok = old &&
         (text_is(old, "checksum", text_at(plan, "checksum")) ||
          fail(error, "%s holds a campaign with other workloads, faults or settings; choose another folder", folder)) &&
         make_folders(rows, error);
    json_decref(old);
  }
  free(plan_path);
  free(rows);
  return ok;
}

static bool has_row(const struct runner *runner, struct row_key key, size_t *outdated) {
  char *path = row_path(runner->options->output, key);
  struct error error;
  bool exists = !access(path, F_OK);
  json_t *row = exists ? read_row(path, runner->campaign->plan, key, &error) : NULL;
  if (exists && !row) tell("warning", "%s; running it again", error.message);
  bool is_current = text_is(row, "build", build_identity());
  *outdated += row && !is_current;
  json_decref(row);
  free(path);
  return is_current;
}

static void find_missing_rows(struct runner *runner, u64 shard, u64 shards) {
  const json_t *plan = runner->campaign->plan;
  size_t outdated = 0;
  for (size_t subject = shard; subject < runner->campaign->subjects.count; subject += shards) {
    size_t first = runner->rows.count;
    for (u32 trial = 0; trial < trials_of(plan, plan_subject(plan, subject)); trial++) {
      struct row_key key = {runner->venue, subject, trial};
      if (has_row(runner, key, &outdated)) runner->rows_kept++;
      else VEC_PUSH(&runner->rows, key);
    }
    if (runner->rows.count > first) VEC_PUSH(&runner->tasks, first);
  }
  if (outdated)
    tell("warning", "another build of consan-emu made %s; running them again", counted(outdated, "row").text);
}

// Gives a copy of the workload's launch its own code, with the fault in it.
static bool apply_fault(struct launch *launch, const struct patch *patch, struct error *error) {
  const struct kernel *kernel = launch->kernel;
  struct blob patched;
  launch->object = NULL;
  if (!patch_apply(patch, kernel->object, &patched, error)) return false;
  bool ok = launch_set_code(launch, patched.bytes, patched.size, kernel->name, error);
  blob_free(&patched);
  return ok;
}

static bool run_row(const struct runner *runner, struct row_key key, const struct launch *launch,
                    const char *not_applied, struct error *error) {
  const struct campaign *campaign = runner->campaign;
  const struct subject *subject = &campaign->subjects.items[key.subject];
  json_t *row = row_create(campaign->plan, key);
  if (subject->patch.edits.count) set_flag(row, "applied", !not_applied);
  set_text(row, "problem", not_applied);
  if (!not_applied) set_text(row, "code_object", code_object_identity(launch->object->hash).text);
  bool ok =
      not_applied || (key.venue == VENUE_HARDWARE ? hardware_trial(row, runner->options, launch, error)
                                                  : emulate_trial(row, campaign, subject, launch, key.trial, error));
  char *path = row_path(runner->options->output, key);
  seal(row);
  ok = ok ? write_json(path, row, error) : fail_within(error, "%s", path);
  if (ok && json_is_false(json_object_get(row, "healthy_afterwards")))
    ok = fail(error, "the device no longer answers after %s; reset it, and the same command goes on from there", path);
  free(path);
  json_decref(row);
  return ok;
}

static bool run_task(const struct runner *runner, size_t task, u32 worker, struct error *error) {
  const struct row_key *key = &runner->rows.items[runner->tasks.items[task]],
                       *end = runner->rows.items + runner->rows.count;
  const struct subject *subject = &runner->campaign->subjects.items[key->subject];
  struct launch launch = runner->campaign->workloads.items[subject->workload].launch;
  struct error problem;
  runner->board->running[worker] = *key;
  bool is_applied = !subject->patch.edits.count || apply_fault(&launch, &subject->patch, &problem), ok = true;
  for (size_t own = key->subject; ok && key < end && key->subject == own; key++) {
    runner->board->running[worker] = *key;
    ok = run_row(runner, *key, &launch, is_applied ? NULL : problem.message, error);
    runner->board->rows_done += ok;
  }
  if (subject->patch.edits.count) code_object_close(launch.object);
  return ok;
}

static _Noreturn void work(const struct runner *runner, u32 worker, pid_t parent) {
  struct board *board = runner->board;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  struct error error;
  for (size_t task; getppid() == parent && !board->has_failed && (task = board->next_task++) < runner->tasks.count;)
    if (!run_task(runner, task, worker, &error) && !atomic_exchange(&board->has_failed, true)) board->error = error;
  _exit(0);
}

// Until every process has closed its end of the pipe. A terminal gets one line that changes, and a log one now and
// then.
static void show_progress(const struct runner *runner, int pipe_end) {
  bool is_terminal = isatty(STDERR_FILENO);
  time_t start = time(NULL);
  struct pollfd ended = {.fd = pipe_end, .events = POLLIN};
  while (poll(&ended, 1, is_terminal ? 200 : 10000) <= 0) {
    size_t done = runner->board->rows_done, seconds = (size_t)(time(NULL) - start);
    fprintf(stderr, "%s%s of %s", is_terminal ? "\r" : "", grouped(runner->rows_kept + done).text,
            counted(runner->rows_kept + runner->rows.count, "row").text);
    if (done && seconds > 1) fprintf(stderr, ", about %zu s to go", (runner->rows.count - done) * seconds / done);
    fputs(is_terminal ? "\033[K" : "\n", stderr);
  }
  if (is_terminal) fputs("\r\033[K", stderr);
}

static u32 worker_count(const struct runner *runner) {
  cpu_set_t cores;
  u32 count = runner->campaign->settings.device.threads;
  if (!count) count = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (u32)CPU_COUNT(&cores);
  return runner->venue == VENUE_HARDWARE ? 1 : (u32)MIN(MIN(count, MAX_THREADS), runner->tasks.count);
}

static bool await_worker(const struct runner *runner, pid_t child, u32 worker, struct error *error) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (!status) return true;
  struct row_key key = runner->board->running[worker];
  const json_t *subject = plan_subject(runner->campaign->plan, key.subject);
  return fail(error, "the process that ran row %s ended with %s; the other rows are kept\n%s %s %s", row_name(key).text,
              WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an error", text_at(subject, "workload"),
              text_at(subject, "fault"), text_at(subject, "site"));
}

static bool run_workers(struct runner *runner, struct error *error) {
  int ends[2];
  runner->board = mmap(NULL, sizeof *runner->board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (runner->board == MAP_FAILED || pipe2(ends, O_CLOEXEC))
    return fail(error, "cannot start the campaign: %s", strerror(errno));
  pid_t children[MAX_THREADS], parent = getpid();
  u32 started = 0;
  fflush(NULL);
  for (u32 wanted = worker_count(runner); started < wanted && (children[started] = fork()) >= 0; started++)
    if (!children[started]) work(runner, started, parent);
  bool ok = started || fail(error, "cannot start a process: %s", strerror(errno));
  close(ends[1]);
  show_progress(runner, ends[0]);
  close(ends[0]);
  for (u32 i = 0; i < started; i++) ok &= await_worker(runner, children[i], i, error);
  if (runner->board->has_failed) *error = runner->board->error, ok = false;
  munmap(runner->board, sizeof *runner->board);
  return ok;
}

// A misspelt pattern would leave an expectation unchecked, and the campaign would pass.
static void warn_of_idle_expectations(const struct campaign *campaign) {
  JSON_EACH (rule, json_object_get(campaign->spec, "expectations")) {
    bool is_used = false;
    JSON_EACH (subject, json_object_get(campaign->plan, "subjects"))
      is_used = is_used || (!is_control(subject) && rule_matches(rule, subject));
    if (!is_used) tell("warning", "entry %zu of \"expectations\" matches no fault", rule_index + 1);
  }
}

bool campaign_run(struct campaign *campaign, const struct options *options, struct error *error) {
  struct runner runner = {
      .campaign = campaign, .options = options, .venue = options->on_hardware ? VENUE_HARDWARE : VENUE_EMULATED};
  u64 shard, shards;
  if (!parse_shard(options->shard, &shard, &shards, error) || !campaign_plan(campaign, error) ||
      !prepare_folder(&runner, error))
    return false;
  if (!options->target && !options->kernel && !options->faults.count) warn_of_idle_expectations(campaign);
  build_identity(); // once, for all processes
  find_missing_rows(&runner, shard, shards);
  size_t controls = campaign->workloads.count;
  tell("note", "%s and %s; %s to run, %s already done", counted(campaign->subjects.count - controls, "fault").text,
       counted(controls, "clean control").text, counted(runner.rows.count, "row").text, grouped(runner.rows_kept).text);
  bool ok = !runner.rows.count || run_workers(&runner, error);
  VEC_FREE(&runner.rows);
  VEC_FREE(&runner.tasks);
  return ok;
}
