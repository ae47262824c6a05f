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

struct report *result_from_bytes(const struct blob *bytes, struct error *error) {
  // A program's output may open with a brace too, and a hardware report holds a log.
  bool is_json = looks_like_json(bytes);
  json_t *document = is_json ? parse_json(bytes, error) : NULL;
  char *text = aorta_report_as_log(document);
  struct report *report = document && !text ? report_from_json(document, error) : NULL;
  bool is_report = document && !text;
  json_decref(document);
  if (report && report->source == SOURCE_CONSAN_LOG) {
    report_destroy(report);
    return fail(error, "its \"source\" is not emulated, emulated-hip or hardware"), NULL;
  }
  if (is_report) return report;
  is_json &= !text;
  struct consan_log *log = NULL;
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
  report = report_create(SOURCE_CONSAN_LOG);
  consan_log_apply(log, report);
  consan_log_destroy(log);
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

struct report *result_read(const char *path, struct error *error) {
  struct blob bytes;
  if (!read_unpacked(path, &bytes, error)) return NULL;
  struct report *report = result_from_bytes(&bytes, error);
  blob_free(&bytes);
  if (!report) fail_within(error, "%s", path);
  return report;
}
