// Reads what diff compares: a report of any source, or a ConSan log.
#include "support/alloc.h"
#include "tools/diff/diff.h"
#include "tools/hardware/aorta_report.h"
#include "tools/hardware/consan_log.h"
#include "tools/report/report.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { FORMAT_IS_WITHIN = 200, PIECE = 1 << 20, MOST_BYTES = 1 << 30 };

static bool check_report(const json_t *report, struct error *error) {
  if (!check_document(report, REPORT_FORMAT, REPORT_VERSION, error)) return false;
  if (!is_among(text_at(report, "source"), "emulated emulated-hip hardware"))
    return fail(error, "its \"source\" is not emulated, emulated-hip or hardware");
  if (!report_has_known_outcome(report)) return fail(error, "its \"outcome\" is missing or unknown");
  return (json_is_array(json_object_get(report, "findings")) && json_is_array(json_object_get(report, "dispatches"))) ||
         fail(error, "it lacks the lists \"findings\" and \"dispatches\"");
}

json_t *result_from_bytes(const struct blob *bytes, struct error *error) {
  // A program's output may open with a brace too, and a hardware report holds a log.
  bool is_json = looks_like_json(bytes);
  json_t *report = is_json ? parse_json(bytes, error) : NULL, *log = NULL;
  char *text = aorta_report_as_log(report);
  if (text) {
    json_decref(report);
    is_json = false;
  } else if (report) {
    if (check_report(report, error)) return report;
    json_decref(report);
    return NULL;
  }
  if (!text && !(text = log_as_shown(bytes, error))) return NULL;
  if (memmem(text, strnlen(text, FORMAT_IS_WITHIN), REPORT_FORMAT, strlen(REPORT_FORMAT))) {
    if (!is_json) fail(error, "not valid JSON: something stands before the report's first brace");
    is_json = true;
  } else {
    consan_log_read(&log, text);
  }
  free(text);
  if (!log && !is_json)
    fail(error, "it is neither a JSON report nor a ConSan log: no line has \"[rocjitsu-dbi-hooks] ConSan\"\nConSan "
                "logs with RJ_CONSAN_LOG=1");
  if (!log) return NULL;
  report = report_create("consan-log");
  consan_log_apply(log, report);
  json_decref(log);
  return report;
}

// zlib reads a file that is not gzipped as it is.
static bool read_unpacked(const char *path, struct blob *bytes, struct error *error) {
  gzFile file = strcmp(path, "-") ? gzopen(path, "rbe") : gzdopen(dup(STDIN_FILENO), "rb");
  if (!file) return fail(error, "cannot read %s: %s", path, strerror(errno));
  *bytes = (struct blob){0};
  int got, code;
  do {
    bytes->bytes = reallocate(bytes->bytes, bytes->size + PIECE + 1);
    got = gzread(file, bytes->bytes + bytes->size, PIECE);
    bytes->size += (size_t)MAX(got, 0);
  } while (got > 0 && bytes->size <= MOST_BYTES);
  bytes->bytes[bytes->size] = 0;
  const char *problem = gzerror(file, &code);
  bool ok = code ? fail(error, "cannot read %s", problem) : !got || fail(error, "%s holds more than 1 GiB", path);
  gzclose(file);
  if (!ok) blob_free(bytes);
  return ok;
}

json_t *result_read(const char *path, struct error *error) {
  struct blob bytes;
  if (!read_unpacked(path, &bytes, error)) return NULL;
  json_t *report = result_from_bytes(&bytes, error);
  blob_free(&bytes);
  if (!report) fail_within(error, "%s", path);
  return report;
}
