// consan-emu replay TRACE: the record-replay engine, offline.
#include "tools/cli/commands.h"
#include "tools/report/from_device.h"
#include "tools/report/publish.h"

static struct report *replay(const char *path, bool strict, struct error *error) {
  struct blob trace;
  if (!read_file(path, &trace, error)) return NULL;
  struct consan_options recorded;
  struct consan_device *device = consan_device_create(&(struct consan_options){.strict = strict});
  struct report *report = NULL;
  if (consan_replay(device, trace.bytes, trace.size, &recorded))
    report = report_from_device(consan_report(device), &recorded, NULL);
  else fail(error, "%s: %s", path, consan_last_error(device));
  consan_device_destroy(device);
  blob_free(&trace);
  if (!report) return NULL;
  // A trace does not keep these.
  report->settings->memory_model = report->settings->registers = "";
  if (!report_finished(report))
    REPORT_NOTE(report, "the recorded run ended as %s; its own report says where", outcome_names[report->outcome]);
  return report;
}

int replay_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  struct report *report = publisher_prepare(&publisher, options, error)
                              ? replay(options->operands.items[0], options->device.strict, error)
                              : NULL;
  if (report) publisher_judge(&publisher, report);
  int status = report && publisher_write(&publisher, report, error) ? report_exit_status(report) : EXIT_BAD_INPUT;
  report_destroy(report);
  publisher_free(&publisher);
  return status;
}
