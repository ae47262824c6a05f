// The pictures of the HTML report. Each is a grid of boxes, with arrows in an SVG behind them.
//
// A timeline has a column per wave, and time runs down. The accesses and the chain between them are what the run saw.
// The barriers and waits beside them are read from the code, in the order of their addresses.
#include "tools/report/picture.h"

#include "tools/report/phrases.h"
#include "tools/report/report.h"

#include "tools/report/source.h"

#include <inttypes.h>
#include <string.h>

enum { ROW_HEIGHT = 54, NODE_HEIGHT = 40, MOST_COLUMNS = 4, MOST_STANDING = 12 };

struct cell {
  u32 column, row;
};

struct arrow {
  struct cell from, to;
  const char *style;
};

struct picture {
  struct text_stream nodes;
  VEC(struct arrow) arrows;
  const struct report_site *waves[MOST_COLUMNS]; // a site of each column's wave
  u32 columns, rows;
};

// Leaves the box open for its two lines.
static FILE *begin_node(struct picture *picture, struct cell cell, const char *style) {
  f64 width = 100.0 / picture->columns;
  fprintf(picture->nodes.out, "<div class=\"node %s\" style=\"top:%upx;left:%d%%;width:%d%%\">", style,
          cell.row * ROW_HEIGHT, (int)(width * (cell.column + 0.07)), (int)(width * 0.86));
  picture->rows = MAX(picture->rows, cell.row + 1);
  return picture->nodes.out;
}

static void draw_text(struct picture *picture, struct cell cell, const char *style, const char *title,
                      const char *text) {
  fprintf(begin_node(picture, cell, style), "<b title=\"%s\">%s</b><span title=\"%s\">%s</span></div>\n", title, title,
          text, text);
}

static void draw_site(struct picture *picture, struct cell cell, const char *style, const char *title,
                      const struct report_site *site, const char *text) {
  const struct report_frame *frame = own_frame(site);
  FILE *out = begin_node(picture, cell, style);
  fprintf(out, "<span title=\"%s\"><b>%s</b> ", title, title);
  if (frame->line) fprintf(out, "%s:%" PRId64, last_path_part(frame->file), frame->line);
  else say_position(out, site);
  fprintf(out, "</span><code title=\"%s\">%s</code></div>\n", text, text);
}

static void draw_arrow(struct picture *picture, struct cell from, struct cell to, const char *style) {
  VEC_PUSH(&picture->arrows, (struct arrow){from, to, style});
}

// An arrow runs between the sides of its boxes that face each other.
static void render_arrow(FILE *out, const struct picture *picture, const struct arrow *arrow) {
  f64 width = 100.0 / picture->columns, side = arrow->from.column < arrow->to.column ? 0.43 : -0.43;
  if (arrow->from.column == arrow->to.column) return;
  fprintf(out, "<line class=\"%s\" x1=\"%d%%\" y1=\"%u\" x2=\"%d%%\" y2=\"%u\" marker-end=\"url(#%s)\"/>", arrow->style,
          (int)(width * (arrow->from.column + 0.5 + side)), arrow->from.row * ROW_HEIGHT + NODE_HEIGHT / 2,
          (int)(width * (arrow->to.column + 0.5 - side)), arrow->to.row * ROW_HEIGHT + NODE_HEIGHT / 2,
          strcmp(arrow->style, "edge") ? "bad" : "good");
}

static void finish(FILE *out, struct picture *picture, const char *style, const char *heading, const char *caption) {
  fprintf(out, "<div class=\"scroll\">\n<h3>%s</h3>\n<div class=\"picture %s\" style=\"height:%upx\">\n<svg>", heading,
          style, picture->rows * ROW_HEIGHT);
  for (u32 column = 0; column < picture->columns && picture->waves[column]; column++) {
    int x = (int)(100 * (column + 0.5) / picture->columns);
    fprintf(out, "<line x1=\"%d%%\" y1=\"%d\" x2=\"%d%%\" y2=\"100%%\"/>", x, NODE_HEIGHT, x);
  }
  VEC_EACH (arrow, &picture->arrows) render_arrow(out, picture, arrow);
  fprintf(out, "</svg>\n%s</div>\n<p class=\"faint\">%s</p>\n</div>\n", text_end(&picture->nodes), caption);
  free(picture->nodes.text);
  VEC_FREE(&picture->arrows);
}

// Timelines

// The two accesses have the outer columns, even where one wave made both; other waves of the chain lie between.
static void place_waves(struct picture *picture, const struct report_site *first, const struct report_site *second,
                        const site_list *chain) {
  picture->waves[picture->columns++] = first;
  VEC_EACH (link, chain) {
    bool is_placed = in_one_wave(link, second) || picture->columns == MOST_COLUMNS - 1;
    for (u32 i = 0; i < picture->columns; i++) is_placed |= in_one_wave(link, picture->waves[i]);
    if (!is_placed) picture->waves[picture->columns++] = link;
  }
  picture->waves[picture->columns++] = second;
  for (u32 i = 0; i < picture->columns; i++) {
    const struct report_site *site = picture->waves[i];
    struct short_text group = short_format("workgroup (%s)", triple_text(site->workgroup).text);
    if (!same_optional(first->dispatch, second->dispatch))
      group = short_format("%s, dispatch %" PRId64, group.text, site->dispatch.value);
    if (!site->wave.is_set) draw_text(picture, (struct cell){i, 0}, "head", site->kernel, "");
    else
      draw_text(picture, (struct cell){i, 0}, "head", short_format("wave %" PRId64, site->wave.value).text, group.text);
  }
}

static u32 column_of(const struct picture *picture, const struct report_site *site) {
  for (u32 i = 0; i < picture->columns; i++)
    if (in_one_wave(site, picture->waves[i])) return i;
  return picture->columns - 2;
}

enum side_of_access { BEFORE, AFTER };

static const site_list *landmarks_of(const struct report_site *site, enum side_of_access side) {
  static const site_list none;
  return !site->listing ? &none : side == BEFORE ? &site->listing->before : &site->listing->after;
}

// Those that the chain shows already are left out, and so is all on their far side.
static void draw_landmarks(struct picture *picture, struct cell *at, const struct report_site *site,
                           enum side_of_access side, const site_list *chain) {
  VEC_EACH (landmark, landmarks_of(site, side)) {
    bool is_shown = false;
    VEC_EACH (link, chain)
      is_shown |= in_one_wave(link, site) &&
                  (side == AFTER ? landmark->pc.value >= link->pc.value : landmark->pc.value <= link->pc.value);
    if (!is_shown)
      draw_site(picture, (struct cell){at->column, at->row++}, landmark->role, landmark->role, landmark,
                landmark->instruction);
  }
}

// On the side of an access that faces away from the other, waits say nothing about the race.
static void draw_far_barrier(struct picture *picture, struct cell *at, const struct report_site *site,
                             enum side_of_access side) {
  VEC_EACH (landmark, landmarks_of(site, side))
    if (same_text(landmark->role, "barrier"))
      draw_site(picture, (struct cell){at->column, at->row++}, "barrier", "barrier", landmark, landmark->instruction);
}

static struct cell draw_access(struct picture *picture, struct cell *at, const struct report_site *site) {
  struct short_text title = short_format("%s", site->role);
  if (site->lane.is_set) title = short_format("%s, lane %" PRId64, title.text, site->lane.value);
  draw_site(picture, *at, "access", title.text, site, site->instruction);
  return (struct cell){at->column, at->row++};
}

static struct cell draw_gap(struct picture *picture, struct cell *at, const struct finding_kind *gap) {
  draw_text(picture, *at, "gap", short_format("missing: %s", gap->missing ?: "an order").text, gap->summary);
  return (struct cell){at->column, at->row++};
}

// Returns the row after the last link.
static u32 draw_chain(struct picture *picture, const site_list *chain, u32 row) {
  struct cell previous = {0};
  VEC_EACH (link, chain) {
    struct cell cell = {column_of(picture, link), row++};
    draw_site(picture, cell, "link", link->role, link, link->instruction);
    if (link != chain->items) draw_arrow(picture, previous, cell, "edge");
    previous = cell;
  }
  return row;
}

static void render_timeline(FILE *out, const struct report_finding *finding) {
  const site_list *chain = &finding->chain;
  const struct report_site *first = site_at(finding, 0), *second = last_site(finding);
  const struct finding_kind *gap = finding_kind_of("race", finding->cause);
  bool has_chain = chain->count;
  struct picture picture = {0};
  text_begin(&picture.nodes);
  place_waves(&picture, first, second, chain);
  struct cell left = {0, 1}, right = {picture.columns - 1, 1};
  draw_far_barrier(&picture, &left, first, BEFORE);
  struct cell from = draw_access(&picture, &left, first);
  if (has_chain) draw_landmarks(&picture, &left, first, AFTER, chain);
  if (!(gap->traits & FINDING_ON_READER)) from = draw_gap(&picture, &left, gap);
  if (has_chain) right.row = draw_chain(&picture, chain, left.row);
  draw_landmarks(&picture, &right, second, BEFORE, chain);
  right.row = MAX(right.row, left.row);
  struct cell to = right;
  if ((gap->traits & FINDING_ON_READER)) draw_gap(&picture, &right, gap);
  draw_access(&picture, &right, second);
  draw_arrow(&picture, from, to, "missing");
  if (!has_chain) draw_landmarks(&picture, &left, first, AFTER, chain);
  draw_far_barrier(&picture, &right, second, AFTER);
  finish(out, &picture, "timeline", "Timeline",
         "The dashed arrow is the order that is missing, and green is the synchronisation that was found. "
         "Other barriers and waits are the nearest in the code.");
}

// Hangs

static bool is_at_barrier(const struct report_site *site) { return starts_with(site->instruction, "s_barrier"); }

static void draw_standing(struct picture *picture, struct cell cell, const char *style,
                          const struct report_site *site) {
  u64 waves = (u64)site->waves;
  struct short_text who = waves > 1 ? counted(waves, "wave") : short_format("wave %" PRId64, site->wave.value);
  draw_site(picture, cell, style, who.text, site, site->role);
}

// A barrier waits for the waves of its workgroup that stand elsewhere. A site names only the first workgroup that has
// waves there, so where no other site names this one's, any of them may be meant.
static void draw_absentees(struct picture *picture, struct cell from, const site_list *sites,
                           const struct report_site *site) {
  struct cell to = {1, from.row};
  for (int is_any = 0; is_any < 2 && to.row == from.row; is_any++) {
    VEC_EACH (other, sites) {
      if (other == site || to.row - from.row == MOST_COLUMNS || !(is_any || in_one_workgroup(site, other))) continue;
      draw_standing(picture, to, "barrier", other);
      draw_arrow(picture, from, to, "waits");
      to.row++;
    }
  }
  if (to.row > from.row) return;
  draw_text(picture, to, "gap", "a signal", "that no wave will send");
  draw_arrow(picture, from, to, "waits");
}

static void draw_awaited_write(struct picture *picture, struct cell from, const struct report_finding *finding,
                               bool is_located) {
  struct cell to = {1, from.row};
  const char *buffer = same_text(finding->space, "lds") ? "LDS" : finding->buffer;
  char *title = is_located && *buffer ? format_text("a write to byte %" PRId64 " of %s", finding->offset.value, buffer)
                                      : copy_text("a change in memory");
  draw_text(picture, to, "gap", title,
            same_text(finding->cause, "occupancy") ? "by a workgroup that cannot start"
                                                   : "that no running wave will make");
  draw_arrow(picture, from, to, "waits");
  free(title);
}

static void render_waiting(FILE *out, const struct report_finding *finding) {
  const site_list *sites = &finding->sites;
  struct picture picture = {.columns = 2};
  text_begin(&picture.nodes);
  draw_text(&picture, (struct cell){0, 0}, "head", "who waits", "");
  draw_text(&picture, (struct cell){1, 0}, "head", "for whom", "");
  size_t spinning = 0;
  VEC_EACH (site, sites) spinning += !is_at_barrier(site);
  VEC_EACH (site, sites) {
    if (site - sites->items >= MOST_STANDING) continue;
    struct cell cell = {0, picture.rows};
    draw_standing(&picture, cell, "access", site);
    if (is_at_barrier(site)) draw_absentees(&picture, cell, sites, site);
    else draw_awaited_write(&picture, cell, finding, spinning == 1);
  }
  finish(out, &picture, "waiting", "The deadlock", "Each box on the left is a place where waves stand for ever.");
}

void render_picture(FILE *out, const struct report_finding *finding) {
  size_t sites = finding->sites.count;
  if (sites && same_text(finding->kind, "hang")) render_waiting(out, finding);
  else if (sites > 1 && (same_text(finding->kind, "race") || same_text(finding->kind, "value-changed")))
    render_timeline(out, finding);
}

void render_arrow_heads(FILE *out) {
  fputs("<svg width=\"0\" height=\"0\" style=\"position:absolute\">", out);
  for (int is_bad = 0; is_bad < 2; is_bad++)
    fprintf(out,
            "<marker id=\"%1$s\" markerWidth=\"5\" markerHeight=\"5\" refX=\"5\" refY=\"2.5\" orient=\"auto\">"
            "<path d=\"M0 0 5 2.5 0 5z\" style=\"fill:var(--%1$s)\"/></marker>",
            is_bad ? "bad" : "good");
  fputs("</svg>\n", out);
}
