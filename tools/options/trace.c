// --trace-wave: which wave it names, and how that wave's steps are printed.
#include "tools/options/trace.h"

#include "tools/common/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WAVES = 32, LANES_IN_A_ROW = 8, SHORTEST_SERIES = 4 };

static struct consan_frame last_source;
static bool has_traced;

static bool has_lane(const struct consan_change *change, u32 lane) {
  return lane < change->lane_count && change->lanes >> lane & 1;
}

// Lanes whose values go up by equal steps are shown by the first and the step, and others eight to a row.
static void print_lanes(FILE *out, const struct consan_change *change) {
  const u32 *values = change->values;
  for (u32 first = 0, end; first < change->lane_count; first = end) {
    end = first + 1;
    if (!has_lane(change, first)) continue;
    u32 step = has_lane(change, end) ? values[end] - values[first] : 0;
    while (has_lane(change, end) && values[end] - values[end - 1] == step) end++;
    bool is_series = end - first >= SHORTEST_SERIES;
    if (!is_series)
      for (end = first + 1; has_lane(change, end) && end - first < LANES_IN_A_ROW;) end++;
    fprintf(out, end - first > 1 ? "%12s%s[%u-%u] =" : "%12s%s[%u] =", "", change->name, first, end - 1);
    for (u32 lane = first; lane < (is_series ? first + 1 : end); lane++) fprintf(out, " 0x%08x", values[lane]);
    if (is_series && step) fprintf(out, ", then %+d a lane", (i32)step);
    fputc('\n', out);
  }
}

static void print_step(UNUSED void *context, const struct consan_step *step) {
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  if (step->is_first) {
    last_source.line = 0;
    has_traced = true;
    write_printable(out, step->kernel);
    fprintf(out, " (dispatch %" PRIu64 "):\n", step->dispatch);
  }
  if (step->source.line && (step->source.line != last_source.line || step->source.file != last_source.file)) {
    write_printable(out, step->source.file);
    fprintf(out, ":%u\n", step->source.line);
    last_source = step->source;
  }
  fprintf(out, "  %-8s", short_format("0x%" PRIx64, step->pc).text);
  write_printable(out, step->instruction);
  const char *divider = "    ;";
  for (u32 i = 0; i < step->change_count && step->changes[i].lane_count == 1; i++, divider = ",")
    fprintf(out, "%s %s = 0x%x", divider, step->changes[i].name, *step->changes[i].values);
  fputc('\n', out);
  for (u32 i = 0; i < step->change_count; i++)
    if (step->changes[i].lane_count > 1) print_lanes(out, &step->changes[i]);
  fputs(text_end(&stream), stderr);
  free(stream.text);
}

bool parse_traced_wave(const char *text, struct consan_trace *trace, struct error *error) {
  *trace = (struct consan_trace){.on_step = print_step};
  const char *colon = strchr(text, ':'), *rest = text;
  for (u32 axis = 0; colon && rest <= colon; axis++) {
    char *end;
    u64 id = strtoull(rest, &end, 10);
    if (axis == 3 || !isdigit((u8)*rest) || id > UINT32_MAX || (*end != ',' && *end != ':'))
      return fail(error, "'%s' is not a wave, such as 3, or a workgroup and a wave, such as 2,1:3", text);
    trace->workgroup[axis] = (u32)id;
    rest = end + 1;
  }
  u64 wave;
  if (!parse_count(rest, 0, MOST_WAVES - 1, &wave, error)) return false;
  trace->wave = (u32)wave;
  return true;
}

void tell_if_nothing_was_traced(const struct consan_trace *trace) {
  const u32 *id = trace->workgroup;
  if (trace->on_step && !has_traced)
    tell("note", "nothing was traced: no wave %u of a workgroup (%u,%u,%u) has run", trace->wave, id[0], id[1], id[2]);
}
