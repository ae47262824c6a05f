// It keeps the lines of conflicts as they were logged, and in place of the verdict the coverage of each code object.
#include "tools/hardware/aorta_report.h"

#include "tools/hardware/consan_log.h"

static void write_check(FILE *out, const json_t *check) {
  bool is_applicable = false, is_complete = text_is(check, "state", "ran");
  JSON_EACH (finding, json_object_get(check, "findings")) fprintf(out, "%s\n", text_at(finding, "message"));
  JSON_EACH (object, json_object_get(check, "coverage")) {
    is_applicable |= flag_at(object, "applicable");
    is_complete &= flag_at(object, "analysis_complete");
  }
  fprintf(out, CONSAN_MARKER "analysis verdict applicable=%s analysis_complete=%s\n", is_applicable ? "true" : "false",
          is_complete ? "true" : "false");
}

char *aorta_report_as_log(const json_t *document) {
  if (!starts_with(text_at(document, "schema"), "aorta.sanitizer_report/")) return NULL;
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  JSON_EACH (check, json_object_get(document, "checks"))
    if (text_is(check, "sanitizer", "consan")) write_check(out, check);
  return text_end(&stream);
}
