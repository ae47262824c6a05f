// consan-emu -- PROGRAM: runs a program with our HIP library in the place of AMD's, and makes one report of all that
// its processes leave in the session's folder.
#include "isa/target.h"
#include "tools/cli/commands.h"
#include "tools/cli/program_environment.h"
#include "tools/launch/code_file.h"
#include "tools/options/outputs.h"
#include "tools/report/merge.h"
#include "tools/report/publish.h"
#include "tools/run/session.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t child, was_interrupted; // the second holds the signal

// A terminal signals the whole group, and anybody else only us.
static void pass_on(int number, siginfo_t *origin, UNUSED void *context) {
  was_interrupted = number;
  if (child > 0 && origin->si_code != SI_KERNEL) kill(child, number);
}

static void pass_signals_on(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) {
    struct sigaction before;
    if (!sigaction(numbers[i], NULL, &before) && before.sa_handler != SIG_IGN)
      sigaction(numbers[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  }
  signal(SIGCHLD, SIG_DFL);
}

static bool write_settings(const char *session, const struct options *options, u64 seed, struct error *error) {
  json_t *settings = json_document(SESSION_FORMAT, SESSION_VERSION), *words = json_array();
  VEC_EACH (given, &options->given) {
    char *word = format_text("%s%s%s", given->row->name, given->value ? "=" : "", given->value ?: "");
    json_array_append_new(words, json_text(word));
    free(word);
  }
  json_array_append_new(words, json_string(short_format("--seed=%" PRIu64, seed).text));
  json_object_set_new(settings, "words", words);
  char *folder = getcwd(NULL, 0), *path = format_text("%s/settings.json", session);
  set_text(settings, "folder", folder);
  bool ok = write_json(path, settings, error);
  json_decref(settings);
  free(folder);
  free(path);
  return ok;
}

static bool run_to_its_end(const struct options *options, int *status, struct error *error) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (standard_output_is_taken(options)) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t started;
  int problem = posix_spawnp(&started, options->program[0], &actions, NULL, options->program, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (problem) {
    bool is_here = problem == ENOENT && !strchr(options->program[0], '/') && !access(options->program[0], X_OK);
    return fail(error, "cannot run %s: %s%s", options->program[0], strerror(problem),
                is_here ? "; write ./ before a program in this folder" : "");
  }
  child = started;
  if (was_interrupted) kill(started, was_interrupted); // it came before there was anyone to pass it to
  bool ok = waitpid(started, status, 0) == started || fail(error, "cannot wait for the program: %s", strerror(errno));
  child = 0;
  return ok;
}

struct gathered {
  VEC(char *) reports;
  struct process_state state; // of any process
};

// Waits for the process, which may outlive the program. False with no message: there is no such process.
static bool gather(const char *session, u32 number, struct gathered *all, struct error *error) {
  char *path = format_text("%s/%u.state", session, number), *suffix = strrchr(path, '.') + 1;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  struct process_state state = {0};
  if (file >= 0) {
    if (!was_interrupted) flock(file, LOCK_SH);
    UNUSED ssize_t got = read(file, &state, sizeof state);
    close(file);
  }
  all->state.has_unreported_launch |= state.has_unreported_launch;
  all->state.was_ended_by_us |= state.was_ended_by_us;
  all->state.has_selected_launch |= state.has_selected_launch;
  memcpy(suffix, "error", sizeof "error");
  char *text = access(path, F_OK) ? NULL : read_text(path, error);
  if (text) fail(error, "%s", text);
  free(text);
  memcpy(suffix, "json", sizeof "json");
  text = access(path, F_OK) ? NULL : read_text(path, error);
  if (text) VEC_PUSH(&all->reports, text);
  free(path);
  return file >= 0 && !*error->message;
}

static void judge_ending(json_t *report, const struct options *options, struct process_state state, int status) {
  if (!state.was_ended_by_us)
    set_number(report, "exit_status", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  if (WIFSIGNALED(status))
    report_note(report, "the program was ended by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
  if (was_interrupted) {
    set_flag(report, "interrupted", true);
    report_stop(report, "timeout");
  }
  if (state.has_unreported_launch)
    report_add_gap(report, NULL, "unreported-launch", "a process ended abruptly, before all of its launches had run");
  if (state.has_selected_launch || was_interrupted || text_is(report, "outcome", "unsupported")) return;
  report_add_gap(report, NULL, "no-launch",
                 options->kernel ? "the program launched no kernel that --kernel matches"
                                 : "the program launched no kernel through libamdhip64");
}

// The processes' reports are merged in the order of their bytes, since that of their starts is up to Linux.
static json_t *gather_report(const char *session, const struct options *options, u64 seed, int status,
                             struct error *error) {
  struct gathered all = {0};
  for (u32 number = 0; gather(session, number, &all, error);) number++;
  if (all.reports.count) qsort((void *)all.reports.items, all.reports.count, sizeof(char *), compare_texts);
  struct consan_options settings = options->device;
  settings.seed = seed;
  json_t *report = *error->message ? NULL : report_from_device(&(struct consan_report){0}, &settings);
  VEC_EACH (text, &all.reports) {
    json_t *part = json_loads(*text, 0, NULL);
    if (report) report_merge(report, part);
    json_decref(part);
    free(*text);
  }
  VEC_FREE(&all.reports);
  if (report) judge_ending(report, options, all.state, status);
  return report;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *walk) {
  return remove(path), 0;
}

static json_t *run_once(const struct options *options, u64 seed, struct error *error) {
  const char *temporary = getenv("TMPDIR");
  char *session = format_text("%s/consan-emu-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
  json_t *report = NULL;
  int status;
  if (mkdtemp(session)) {
    setenv(SESSION_VARIABLE, session, true);
    if (write_settings(session, options, seed, error) && run_to_its_end(options, &status, error))
      report = gather_report(session, options, seed, status, error);
    nftw(session, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
  } else {
    fail(error, "cannot make the folder %s: %s", session, strerror(errno));
  }
  free(session);
  return report;
}

static bool prepare(const struct options *options, struct error *error) {
  if (!options->program[0]) return fail(error, "a program must follow --");
  if (options->target && !target_named(options->target)) return fail_unknown_target(options->target, error);
  if (options->save_launch && is_standard_output(options->save_launch))
    return fail(error, "a program's launch cannot be saved to standard output");
  if (options->trace_path && is_standard_output(options->trace_path))
    return fail(error, "a program's trace cannot be written to standard output");
  if (options->capture && !make_folders(options->capture, error)) return false;
  pass_signals_on();
  return set_program_environment(options->program[0], error);
}

int program_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  int status = EXIT_BAD_INPUT;
  bool ok = publisher_prepare(&publisher, options, error) && prepare(options, error);
  json_t *report;
  for (u64 seed = options->device.seed, left = options->seeds; ok && (report = run_once(options, seed, error));
       seed++) {
    publisher_judge(&publisher, report);
    ok = --left && !report_exit_status(report);
    if (!ok && publisher_write(&publisher, report, error)) status = report_exit_status(report);
    if (!ok) tell_how_to_repeat(options, report, seed);
    json_decref(report);
  }
  publisher_free(&publisher);
  return status;
}
