// The source text that a report's sites point at.
#include "tools/report/source.h"

#include "support/hash.h"
#include "support/map.h"
#include "tools/common/input_limits.h"
#include "tools/report/phrases.h"
#include "tools/report/report.h"

#include <sys/stat.h>

enum { LONGEST_SHOWN_LINE = 240 };

struct source_files {
  struct arena *arena;
  struct map lines; // a text_list for the hash of each path
};

char *source_path(const struct report_frame *frame) {
  bool is_whole = *frame->file == '/' || !*frame->directory;
  return is_whole ? copy_text(frame->file) : format_text("%s/%s", frame->directory, frame->file);
}

const struct report_frame *own_frame(const struct report_site *site) {
  const frame_list *callers = &site->inlined_into;
  const char *file = callers->count ? callers->items[callers->count - 1].file : site->frame.file;
  if (same_text(site->frame.file, file)) return &site->frame;
  const struct report_frame *frame = callers->items;
  while (!same_text(frame->file, file)) frame++;
  return frame;
}

// The path comes from a code object, so it may name a pipe or a device.
static bool read_lines(struct arena *arena, text_list *lines, const char *path) {
  struct stat status;
  struct error ignored;
  if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size || (u64)status.st_size > MAX_SOURCE_BYTES)
    return false;
  char *text = read_text(path, &ignored);
  for (char *rest = text; rest && *rest;) {
    char *line = strsep(&rest, "\n");
    line[strcspn(line, "\r")] = 0;
    for (char *tab = line; (tab = strchr(tab, '\t'));) *tab = ' ';
    if (strlen(line) > LONGEST_SHOWN_LINE) memcpy(line + LONGEST_SHOWN_LINE - 3, "...", sizeof "...");
    add_text(arena, lines, line);
  }
  free(text);
  return true;
}

static const text_list *lines_of(struct source_files *files, const struct report_frame *frame) {
  char *path = source_path(frame);
  u64 key = hash_text(FNV1A_START, path);
  text_list *lines = map_get(&files->lines, key);
  if (!lines) {
    map_put(&files->lines, key, lines = ARENA_NEW(files->arena, text_list));
    if (!read_lines(files->arena, lines, path)) read_lines(files->arena, lines, frame->file); // a checkout elsewhere
  }
  free(path);
  return lines;
}

// Returns the file's lines, if it has the frame's.
static const text_list *attach_source(struct source_files *files, struct report_frame *frame) {
  const text_list *lines = frame->line > 0 ? lines_of(files, frame) : NULL;
  if (!lines || (u64)frame->line > lines->count) return NULL;
  frame->source = lines->items[frame->line - 1];
  return lines;
}

static void attach_to_sites(struct source_files *files, site_list *sites, u32 context) {
  VEC_EACH (site, sites) {
    VEC_EACH (frame, &site->host) attach_source(files, frame);
    VEC_EACH (frame, &site->inlined_into) attach_source(files, frame);
    const text_list *lines = attach_source(files, &site->frame);
    if (!lines || !context) continue;
    for (i64 line = MAX(site->frame.line - context, 1); line <= MIN(site->frame.line + context, (i64)lines->count);
         line++)
      LIST_PUSH(files->arena, &site->excerpt, (struct report_frame){.line = line, .source = lines->items[line - 1]});
  }
}

// One sentence, with the first few source lines that only the other pairs have.
static const char *describe_other_pairs(struct arena *arena, const finding_list *pairs) {
  enum { MOST_PLACES = 4 };
  text_list seen = {0};
  struct text_stream more, place;
  fprintf(text_begin(&more), "The same mend covers %s", counted(pairs->count - 1, "more place").text);
  u32 places = 0;
  VEC_EACH (pair, pairs)
    VEC_EACH (site, &pair->sites) {
      if (places > MOST_PLACES) break;
      say_frame(text_begin(&place), site, own_frame(site));
      if (!has_text(&seen, text_end(&place))) {
        add_text(arena, &seen, place.text);
        if (pair != pairs->items)
          fprintf(more.out, "%s%s", places ? ", " : ": ", places == MOST_PLACES ? "..." : place.text), places++;
      }
      free(place.text);
    }
  fputs("; --json lists all.", more.out);
  const char *text = keep_text(arena, text_end(&more));
  free(more.text);
  return text;
}

struct report *report_for_display(const struct report *report, text_writer *writer, u32 context) {
  struct report draft = *report;
  draft.arena = (struct arena){0};
  draft.buffers.items = NULL; // they may hold gigabytes, and no form shows them
  draft.buffers.count = 0;
  draft.findings = (finding_list){0};
  struct source_files files = {.arena = &draft.arena};
  VEC_EACH (finding, &report->findings) {
    struct report_finding alone = *finding;
    alone.pairs = (finding_list){0};
    if (finding->pairs.count) alone.more = describe_other_pairs(&draft.arena, &finding->pairs);
    struct report_finding *copy = REPORT_ADD(&draft, &draft.findings, finding_layout, alone);
    attach_to_sites(&files, &copy->sites, context);
    attach_to_sites(&files, &copy->chain, 0);
  }
  struct report *safe = report_copy(&draft, writer);
  map_free(&files.lines);
  arena_free(&draft.arena);
  return safe;
}

struct report *findings_for_display(const finding_list *findings, text_writer *writer) {
  return report_for_display(&(struct report){.findings = *findings}, writer, 0);
}
