// consan-emu -- PROGRAM: runs a program with our HIP library in the place of AMD's, and makes one report of all that
// its processes leave in the session's folder.
#include "isa/target.h"
#include "tools/cli/commands.h"
#include "tools/cli/process_tree.h"
#include "tools/cli/program_environment.h"
#include "tools/cli/same_input.h"
#include "tools/launch/code_file.h"
#include "tools/options/outputs.h"
#include "tools/report/from_device.h"
#include "tools/report/merge.h"
#include "tools/report/publish.h"
#include "tools/run/session.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// One run of the program.
struct program_run {
  const struct options *options;
  u64 seed;
  const char *target; // under --target all: this run's, or NULL for the program's default
  struct same_input input;
};

static bool runs_all_targets(const struct options *options) {
  return options->target && !strcmp(options->target, "all");
}

static bool write_settings(const char *session, const struct program_run *run, struct error *error) {
  json_t *settings = json_document(SESSION_FORMAT, SESSION_VERSION), *words = json_array();
  VEC_EACH (given, &run->options->given) {
    if (runs_all_targets(run->options) && !strcmp(given->row->name, "--target")) continue;
    char *word = format_text("%s%s%s", given->row->name, given->value ? "=" : "", given->value ?: "");
    json_array_append_new(words, json_text(word));
    free(word);
  }
  json_array_append_new(words, json_string(short_format("--seed=%" PRIu64, run->seed).text));
  if (run->target) json_array_append_new(words, json_string(short_format("--target=%s", run->target).text));
  json_object_set_new(settings, "words", words);
  char *folder = getcwd(NULL, 0), *path = format_text("%s/settings.json", session);
  set_text(settings, "folder", folder);
  bool ok = write_json(path, settings, error);
  json_decref(settings);
  free(folder);
  free(path);
  return ok;
}

struct gathered {
  VEC(char *) reports;
  struct process_state state; // of any process
};

// False with no message: there is no such process.
static bool gather(const char *session, u32 number, struct gathered *all, struct error *error) {
  char *path = format_text("%s/%u.state", session, number), *suffix = strrchr(path, '.') + 1;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  struct process_state state = {0};
  if (file >= 0) {

    UNUSED ssize_t got = read(file, &state, sizeof state);
    close(file);
  }
  if (state.has_unreported_launch) memcpy(all->state.name, state.name, sizeof state.name - 1);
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

static void name_foreign_programs(struct report *report, const char *session) {
  struct error ignored;
  char *path = format_text("%s/foreign", session), *names = access(path, F_OK) ? NULL : read_text(path, &ignored);
  for (char *rest = names; rest && *rest;)
    report_add_gap(report, NULL, "other-runtime",
                   "%s loaded AMD's HSA runtime, whose kernels do not reach the emulator", strsep(&rest, "\n"));
  free(names);
  free(path);
}

static void judge_ending(struct report *report, const struct options *options, struct process_state state,
                         const struct tree_ending *ending) {
  int status = ending->status;
  if (!state.was_ended_by_us)
    report->exit_status = given(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  if (WIFSIGNALED(status))
    REPORT_NOTE(report, "the program was ended by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
  if (tree_was_interrupted()) {
    report_interrupt(report);
  }
  if (*ending->survivors)
    report_add_gap(report, NULL, "outlived", "these processes outlived the program, and were killed: %s",
                   ending->survivors);
  if (state.has_unreported_launch)
    report_add_gap(report, NULL, "unreported-launch", "%s ended abruptly, before all of its launches had run",
                   state.name);
  if (state.has_selected_launch || options->allow_no_launch || tree_was_interrupted() ||
      report->outcome == OUTCOME_UNSUPPORTED)
    return;
  report_add_gap(report, NULL, "no-launch",
                 options->kernel ? "the program launched no kernel that --kernel matches"
                                 : "the program launched no kernel through libamdhip64");
}

// The processes' reports are merged in the order of their bytes, since that of their starts is up to Linux.
static struct report *gather_report(const char *session, const struct program_run *run,
                                    const struct tree_ending *ending, struct error *error) {
  struct gathered all = {0};
  for (u32 number = 0; gather(session, number, &all, error);) number++;
  if (all.reports.count) qsort((void *)all.reports.items, all.reports.count, sizeof(char *), compare_texts);
  struct consan_options settings = run->options->device;
  settings.seed = run->seed;
  struct report *report = *error->message ? NULL : report_of_settings(&settings);
  VEC_EACH (text, &all.reports) {
    json_t *document = json_loads(*text, 0, NULL);
    struct report *part = report ? report_from_json(document, error) : NULL;
    if (part) report_merge(report, part);
    else report_destroy(report), report = NULL;
    report_destroy(part);
    json_decref(document);
    free(*text);
  }
  VEC_FREE(&all.reports);
  if (report) name_foreign_programs(report, session);
  if (report) judge_ending(report, run->options, all.state, ending);
  return report;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *walk) {
  return remove(path), 0;
}

static struct report *run_once(struct program_run *run, struct error *error) {
  const char *temporary = getenv("TMPDIR");
  char *session = format_text("%s/consan-emu-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
  struct report *report = NULL;
  if (mkdtemp(session)) {
    setenv(SESSION_VARIABLE, session, true);
    struct tree_request request = {run->options->program, same_input_begin(&run->input),
                                   standard_output_is_taken(run->options), session};
    struct tree_ending ending;
    if (write_settings(session, run, error) && run_tree(&request, &ending, error))
      report = gather_report(session, run, &ending, error);
    same_input_end(&run->input);
    nftw(session, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
  } else {
    fail(error, "cannot make the folder %s: %s", session, strerror(errno));
  }
  free(session);
  return report;
}

static struct report *run_targets(struct program_run *run, struct error *error) {
  run->target = NULL;
  struct report *report = run_once(run, error);
  for (size_t i = 0, count = report ? report->held_targets.count : 0; report && i < count; i++) {
    run->target = report->held_targets.items[i];
    if (has_text(&report->run_targets, run->target) || tree_was_interrupted()) continue;
    if (!runs_all_targets(run->options)) {
      REPORT_NOTE(report, "the program's code for %s was not run; --target all runs each", run->target);
      continue;
    }
    struct report *part = run_once(run, error);
    if (part) report_merge(report, part);
    if (part && part->exit_status.value) report->exit_status = part->exit_status;
    if (!part) report_destroy(report), report = NULL;
    report_destroy(part);
  }
  return report;
}

static bool prepare(const struct options *options, struct error *error) {
  if (!options->program[0]) return fail(error, "a program must follow --");
  if (options->target && !runs_all_targets(options) && !target_named(options->target))
    return fail_unknown_target(options->target, error);
  if (options->save_launch && is_standard_output(options->save_launch))
    return fail(error, "a program's launch cannot be saved to standard output");
  if (options->trace_path && is_standard_output(options->trace_path))
    return fail(error, "a program's trace cannot be written to standard output");
  if (options->capture && !make_folders(options->capture, error)) return false;
  pass_signals_on();
  return set_program_environment(error);
}

int program_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  int status = EXIT_BAD_INPUT;
  bool ok = publisher_prepare(&publisher, options, error) && prepare(options, error);
  struct program_run run = {options, options->device.seed, .input.start = -1};
  if (options->seeds > 1 || runs_all_targets(options)) same_input_open(&run.input);
  struct report *report;
  for (u32 left = options->seeds; ok && (report = run_targets(&run, error)); run.seed++) {
    publisher_judge(&publisher, report);
    ok = --left && !report_exit_status(report);
    if (!ok && publisher_write(&publisher, report, error)) status = report_exit_status(report);
    if (!ok) tell_how_to_repeat(options, report, run.seed);
    report_destroy(report);
  }
  same_input_close(&run.input);

  publisher_free(&publisher);
  return status;
}
