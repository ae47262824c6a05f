// consan-emu FILE and consan-emu LAUNCH.json: runs one launch, for one seed or until one is not clean.
#include "tools/cli/commands.h"
#include "tools/cli/heap.h"
#include "tools/launch/launch_file.h"
#include "tools/options/outputs.h"
#include "tools/options/trace.h"
#include "tools/report/listing.h"
#include "tools/report/publish.h"
#include "tools/run/emulate.h"
#include "tools/run/progress.h"
#include "tools/run/request.h"
#include "tools/run/selection.h"
#include "tools/run/trace_file.h"

#include <inttypes.h>

// Returns whether anything was found under another schedule than the first.
static bool tell_of_other_schedules(const struct options *options, const struct report *report, u64 seed) {
  enum { MOST_TOLD = 3 };
  const char *names[MOST_TOLD] = {report->wrong_schedule};
  text_list told = {names, *report->wrong_schedule != 0, MOST_TOLD};
  VEC_EACH (finding, &report->findings)
    if (*finding->schedule && told.count < MOST_TOLD && !has_text(&told, finding->schedule))
      names[told.count++] = finding->schedule;
  VEC_EACH (name, &told) {
    char *command = reproducing_command(options, seed, *name);
    tell("note", "another schedule than the first went wrong; to see it again:\n%s", command);
    free(command);
  }
  return told.count;
}

void tell_how_to_repeat(const struct options *options, const struct report *report, u64 seed) {

  if (report_exit_status(report) && tell_of_other_schedules(options, report, seed) && !report->interrupted) return;
  if (report->interrupted) {
    tell("note", "interrupted");
  } else if (options->seeds > 1 && !report_exit_status(report)) {
    if (!options->quiet) tell("note", "seeds %" PRIu64 " to %" PRIu64 " are all clean", options->device.seed, seed);
  } else if (options->seeds > 1 || report->outcome == OUTCOME_HANG) {
    char *command = reproducing_command(options, seed, options->device.schedule);
    if (options->seeds > 1)
      tell("note", "seed %" PRIu64 " is the first that is not clean; to see it again:\n%s", seed, command);
    else tell("note", "to see it again:\n%s", command);
    free(command);
  }
}

static void tell_timing(const struct consan_device *device) {
  struct consan_progress progress = consan_progress(device);
  f64 total = (f64)MAX(progress.nanoseconds, 1);
  tell("note", "emulated in %.1f ms and %" PRIu64 " rounds; serial share %.2f%%", total / 1e6, progress.rounds,
       100 * (1 - (f64)progress.parallel_nanoseconds / total));
}

static bool publish(struct publisher *publisher, const struct launch *launch, struct emulation *emulation,
                    struct error *error) {
  const struct options *options = publisher->options;
  struct error later;
  bool ok = deliver_buffers(launch, &emulation->memory, options, error);
  if (options->report_paths[FORM_JSON]) {
    report_launch(emulation->report, launch);
    ok &= report_buffers(emulation->report, launch, &emulation->memory, options->keep_buffers, ok ? error : &later);
  }
  if (options->report_paths[FORM_HTML]) report_add_listings(emulation->report, launch->object);
  return publisher_write(publisher, emulation->report, ok ? error : &later) && ok;
}

static int run_seeds(struct publisher *publisher, const struct launch *launch, struct error *error) {
  const struct options *options = publisher->options;
  struct consan_options settings = options->device;
  struct emulation emulation = {0};
  struct trace_file trace = {0};
  int status = EXIT_BAD_INPUT;
  catch_interrupts();
  if (!standard_output_is_taken(options)) let_kernels_print_to(stdout);
  for (u32 left = options->seeds; (!options->trace_path || trace_file_begin(&trace, &settings, error)) &&
                                  emulate(&emulation, launch, &settings, error);
       settings.seed++) {
    publisher_judge(publisher, emulation.report);
    if (--left && !report_exit_status(emulation.report)) {
      if (!interrupt_is_pending()) {
        emulation_free(&emulation);
        trace_file_discard(&trace);
        continue;
      }
      report_interrupt(emulation.report);
      report_decide(emulation.report);
    }
    if (publish(publisher, launch, &emulation, error)) status = report_exit_status(emulation.report);
    if (options->trace_path && !trace_file_save(&trace, emulation.device, options->trace_path, error))
      status = EXIT_BAD_INPUT;
    tell_if_nothing_was_traced(&settings.trace);
    tell_how_to_repeat(options, emulation.report, settings.seed);
    if (options->timing) tell_timing(emulation.device);
    break;
  }
  emulation_free(&emulation);
  trace_file_discard(&trace);
  return status;
}

int run_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  struct launch launch = {0};
  put_heap_on_huge_pages();
  bool ok = publisher_prepare(&publisher, options, error) &&
            launch_from_options(&launch, options->operands.items[0], options, error) &&
            (!options->save_launch || launch_save(&launch, options->save_launch, error));
  int status = ok ? run_seeds(&publisher, &launch, error) : EXIT_BAD_INPUT;
  launch_free(&launch);
  publisher_free(&publisher);
  return status;
}
