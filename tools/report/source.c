// The source text that a report's sites point at.
#include "tools/report/source.h"

#include "support/alloc.h"
#include "tools/common/input_limits.h"
#include "tools/report/phrases.h"

#include <string.h>
#include <sys/stat.h>

enum { LONGEST_SHOWN_LINE = 240 };

char *source_path(const json_t *frame) {
  const char *file = text_at(frame, "file"), *directory = text_at(frame, "directory");
  return *file == '/' || !*directory ? copy_text(file) : format_text("%s/%s", directory, file);
}

const json_t *own_frame(const json_t *site) {
  const json_t *callers = json_object_get(site, "inlined_into");
  const char *file = text_at(json_array_get(callers, json_array_size(callers) - 1), "file");
  JSON_EACH (frame, text_is(site, "file", file) ? NULL : callers) {
    if (text_is(frame, "file", file)) return frame;
  }
  return site;
}

// The path comes from a code object, so it may name a pipe or a device.
static json_t *read_lines(const char *path) {
  struct stat status;
  struct error ignored;
  if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size || (u64)status.st_size > MAX_SOURCE_BYTES)
    return NULL;
  char *text = read_text(path, &ignored);
  json_t *lines = json_array();
  for (char *rest = text; rest && *rest;) {
    char *line = strsep(&rest, "\n");
    line[strcspn(line, "\r")] = 0;
    for (char *tab = line; (tab = strchr(tab, '\t'));) *tab = ' ';
    if (strlen(line) > LONGEST_SHOWN_LINE) memcpy(line + LONGEST_SHOWN_LINE - 3, "...", sizeof "...");
    json_array_append_new(lines, json_text(line));
  }
  free(text);
  return lines;
}

// `files` remembers the lines of each path.
static json_t *lines_of(json_t *files, const json_t *frame) {
  char *path = source_path(frame);
  json_t *lines = json_object_get(files, path);
  if (!lines) {
    lines = read_lines(path);
    if (!lines) lines = read_lines(text_at(frame, "file")); // a checkout in another place
    if (!lines) lines = json_array();
    json_object_set_new(files, path, lines);
  }
  free(path);
  return lines;
}

static void attach_source(json_t *files, json_t *frame, u32 context) {
  i64 line = number_at(frame, "line");
  if (line < 1) return;
  json_t *lines = lines_of(files, frame), *text = json_array_get(lines, (size_t)line - 1);
  if (!text) return;
  json_object_set(frame, "source", text);
  if (!context) return;
  json_t *excerpt = json_array();
  for (i64 number = MAX(line - context, 1); number <= MIN(line + context, (i64)json_array_size(lines)); number++)
    json_array_append_new(excerpt, json_pack("[IO]", (json_int_t)number, json_array_get(lines, (size_t)number - 1)));
  json_object_set_new(frame, "excerpt", excerpt);
}

static void attach_to_sites(json_t *files, const json_t *sites, u32 context) {
  JSON_EACH (site, sites) {
    attach_source(files, site, context);
    JSON_EACH (frame, json_object_get(site, "host")) attach_source(files, frame, 0);

    JSON_EACH (frame, json_object_get(site, "inlined_into")) attach_source(files, frame, 0);
  }
}

// The other pairs become one sentence, with the first few source lines that only they have.
static json_t *without_pairs(json_t *finding) {
  enum { MOST_PLACES = 4 };
  json_t *shallow = json_copy(finding), *seen = json_object();
  json_object_del(shallow, "pairs");
  json_t *copy = json_deep_copy(shallow);
  struct text_stream more;
  fprintf(text_begin(&more), "The same mend covers %s", counted(length_at(finding, "pairs") - 1, "more place").text);
  u32 places = 0;
  JSON_EACH (pair, json_object_get(finding, "pairs"))
    JSON_EACH (site, places > MOST_PLACES ? NULL : json_object_get(pair, "sites")) {
      char *place = phrase_text(say_position, own_frame(site));
      if (pair_index && !json_object_get(seen, place))
        fprintf(more.out, "%s%s", places ? ", " : ": ", places == MOST_PLACES ? "..." : place), places++;
      json_object_set_new(seen, place, json_true());
      free(place);
    }
  fputs("; --json lists all.", more.out);
  text_end(&more);
  if (length_at(finding, "pairs")) set_text(copy, "more", more.text);
  free(more.text);
  json_decref(shallow);
  json_decref(seen);
  return copy;
}

json_t *report_for_display(const json_t *report, text_writer *writer, u32 context) {
  json_t *copy = json_copy((json_t *)report), *files = json_object();
  json_object_del(copy, "buffers"); // they may hold gigabytes, and no form shows them
  json_object_set_new(copy, "findings", json_array());
  JSON_EACH (finding, json_object_get(report, "findings"))
    json_array_append_new(json_object_get(copy, "findings"), without_pairs(finding));
  JSON_EACH (finding, json_object_get(copy, "findings")) {
    attach_to_sites(files, json_object_get(finding, "sites"), context);
    attach_to_sites(files, json_object_get(finding, "chain"), 0);
  }
  json_t *safe = json_rewritten(copy, writer);
  json_decref(copy);
  json_decref(files);
  return safe;
}
