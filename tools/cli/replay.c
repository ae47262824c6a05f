// consan-emu replay TRACE: the record-replay engine, offline.
#include "tools/cli/commands.h"
#include "tools/report/publish.h"

static json_t *replay(const char *path, bool strict, struct error *error) {
  struct blob trace;
  if (!read_file(path, &trace, error)) return NULL;
  struct consan_options recorded;
  struct consan_device *device = consan_device_create(&(struct consan_options){.strict = strict});
  json_t *report = NULL;
  if (consan_replay(device, trace.bytes, trace.size, &recorded))
    report = report_from_device(consan_report(device), &recorded);
  else fail(error, "%s: %s", path, consan_last_error(device));
  consan_device_destroy(device);
  blob_free(&trace);
  if (!report) return NULL;
  // A trace does not keep these.
  json_object_del(json_object_get(report, "settings"), "memory_model");
  json_object_del(json_object_get(report, "settings"), "registers");
  if (!report_finished(report))
    report_note(report, "the recorded run ended as %s; its own report says where", text_at(report, "outcome"));
  return report;
}

int replay_command(const struct options *options, struct error *error) {
  struct publisher publisher;
  json_t *report = publisher_prepare(&publisher, options, error)
                       ? replay(options->operands.items[0], options->device.strict, error)
                       : NULL;
  if (report) publisher_judge(&publisher, report);
  int status = report && publisher_write(&publisher, report, error) ? report_exit_status(report) : EXIT_BAD_INPUT;
  json_decref(report);
  publisher_free(&publisher);
  return status;
}
