// consan-emu hardware LAUNCH.json: the same launch through the machine's HIP runtime.
#include "tools/hardware/hardware.h"

#include "tools/cli/commands.h"
#include "tools/launch/launch_file.h"
#include "tools/report/publish.h"
#include "tools/run/request.h"
#include "tools/run/selection.h"

#include <string.h>

static bool run_and_publish(struct publisher *publisher, const struct launch *launch, struct hardware_run *run,
                            struct error *error) {
  const struct options *options = publisher->options;
  struct hardware_settings settings = {options->hip_library, options->gpu, options->repeat, options->time_limit,
                                       options->keep_buffers};
  struct error later;
  bool ran = run_on_hardware(run, launch, &settings, error), ok = ran;
  if (options->log) ok &= write_file(options->log, run->log, strlen(run->log), ok ? error : &later);
  if (!ran) return false;
  if (run->report->ending == ENDING_FINISHED)
    ok &= deliver_buffers(launch, &run->attempt->memory, options, ok ? error : &later);
  publisher_judge(publisher, run->report);
  return publisher_write(publisher, run->report, ok ? error : &later) && ok;
}

int hardware_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  struct launch launch = {0};
  struct hardware_run run = {0};
  bool ok = publisher_prepare(&publisher, options, error) &&
            launch_from_options(&launch, options->operands.items[0], options, error) &&
            (!options->save_launch || launch_save(&launch, options->save_launch, error)) &&
            run_and_publish(&publisher, &launch, &run, error);
  int status = ok ? report_exit_status(run.report) : EXIT_BAD_INPUT;
  hardware_run_free(&run);
  launch_free(&launch);
  publisher_free(&publisher);
  return status;
}
