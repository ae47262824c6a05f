// Finds the lanes of one store that overlap.
#include "checkers/race/lane_conflict.h"

#include "checkers/advice.h"
#include "checkers/engines/engines.h"
#include "checkers/guesses/guesses.h"
#include "memmodel/transfer.h"

#include <stdio.h>

enum { TABLE = 512 };

// With no `values`, any two that overlap do.
static bool differ(const struct access *access, const u8 *values, u32 first, u32 second) {
  u64 a = access->offset[first], b = access->offset[second], from = MAX(a, b), end = MIN(a, b) + access->bytes;
  return from < end && (!values || memcmp(values + (size_t)first * access->bytes + (from - a),
                                          values + (size_t)second * access->bytes + (from - b), end - from) != 0);
}

// Exact where the lanes are aligned to their size, as they nearly always are, so that they overlap only if equal.
// Given the packed `values`, lanes that store the same do not count.
static bool may_overlap(const struct access *access, const u8 *values) {
  u32 bytes = access->bytes, previous_end = 0, misaligned = bytes & (bytes - 1);
  bool ascends = true;
  EACH_RUN (run, access, 0) {
    u32 offset = access->offset[run.lane];
    ascends &= offset >= previous_end;
    previous_end = offset + run.count * bytes;
    misaligned |= (offset - access->lowest) & (bytes - 1);
  }
  if (ascends || misaligned) return !ascends;
  u8 lanes[TABLE] = {0};
  EACH_BIT (lane, access->lanes) {
    u32 at = access->offset[lane] * 0x9e3779b1U >> 23;
    while (lanes[at] && access->offset[lanes[at] - 1] != access->offset[lane]) at = (at + 1) % TABLE;
    if (!lanes[at]) lanes[at] = (u8)(lane + 1);
    else if (differ(access, values, lanes[at] - 1U, (u32)lane)) return true;
  }
  return false;
}

struct lane_conflict {
  u64 count;
  u32 lanes[2];
  bool is_rounding; // between all the lanes
};

// Floats that lanes have summed in different orders: each dword is near the other, or both of its halves are.
static bool differ_by_rounding(const struct access *access, const u8 *values, u32 first, u32 second) {
  enum { DWORD_ULPS = 1 << 12, HALF_ULPS = 2 };
  if (!values || !(access->insn->guesses & GUESS_FLOAT_DATA) || access->offset[first] != access->offset[second] ||
      access->bytes < 2)
    return false;
  for (u32 at = 0; at < access->bytes; at += 4) {
    u32 a = 0, b = 0;
    memcpy(&a, values + first * access->bytes + at, MIN(access->bytes, 4));
    memcpy(&b, values + second * access->bytes + at, MIN(access->bytes, 4));
    bool are_halves_near =
        abs((i32)(a >> 16) - (i32)(b >> 16)) <= HALF_ULPS && abs((i32)(a & 0xffff) - (i32)(b & 0xffff)) <= HALF_ULPS;
    if (!are_halves_near && (access->bytes < 4 || MAX(a, b) - MIN(a, b) > DWORD_ULPS)) return false;
  }
  return true;
}

static void add_suspect(struct suspects *suspects, const struct access_event *event, const u8 *values, u32 first,
                        u32 second) {
  const struct access *access = event->access;
  struct access_name name = {event->event.group->serial, event->event.progress->issued[access->queue] + 1,
                             (u8)event->event.wave, access->queue, SPACE_LDS};
  u32 a = access->offset[first], b = access->offset[second];
  for (u32 at = MAX(a, b); at < MIN(a, b) + access->bytes; at++)
    if (!values || values[first * access->bytes + at - a] != values[second * access->bytes + at - b])
      suspects_add(suspects, name, at, at + 1, access->insn, access->insn);
}

// Lanes that have added nothing to a word in LDS have no update to lose.
static u64 lanes_that_change_nothing(const struct access_event *event) {
  const struct access *access = event->access;
  u64 lanes = 0;
  EACH_BIT (lane, access->space == SPACE_LDS ? access->lanes : 0) {
    u8 bytes[16];
    lane_to_bytes(access, access->data, (u32)lane, bytes);
    lanes |= (u64)!memcmp(bytes, event->event.group->lds + access->offset[lane], access->bytes) << lane;
  }
  return lanes;
}

static struct lane_conflict find_conflict(const struct check_context *context, const struct access_event *event,
                                          const u8 *values) {
  const struct access *access = event->access;
  struct lane_conflict conflict = {.is_rounding = true};
  u64 distinct = 0, idle = access->insn->guesses & GUESS_UPDATE ? lanes_that_change_nothing(event) : 0;

  EACH_BIT (second, access->lanes) {
    bool is_copy = false;
    EACH_BIT (first, distinct) {
      if (!differ(access, values, (u32)first, (u32)second) || idle >> first & idle >> second & 1) {
        is_copy |= access->offset[first] == access->offset[second];
        continue;
      }
      bool is_rounding = differ_by_rounding(access, values, (u32)first, (u32)second);
      if (!conflict.count++ || (conflict.is_rounding && !is_rounding))
        conflict = (struct lane_conflict){conflict.count, {(u32)first, (u32)second}, is_rounding};
      if (context->suspects && access->space == SPACE_LDS)
        add_suspect(context->suspects, event, values, (u32)first, (u32)second);
      break;
    }
    distinct |= (u64)!is_copy << second;
  }
  return conflict;
}

static void report_conflict(const struct check_context *context, const struct access_event *event,
                            const struct lane_conflict *conflict, const u8 *values) {
  const struct access *access = event->access;
  bool is_update = access->insn->guesses & GUESS_UPDATE;
  const u32 *lanes = conflict->lanes;
  struct site sites[] = {event_site(&event->event, "write", (i32)lanes[0]),
                         event_site(&event->event, "write", (i32)lanes[1])};
  u64 address = access->base + MAX(access->offset[lanes[0]], access->offset[lanes[1]]);
  struct finding finding = {
      .kind = "race",
      .cause = is_update ? "lost-update" : "lane-conflict",
      .is_warning = conflict->is_rounding,
      .mend = is_update ? access->insn->address : 0,
      .may_be_harmless = access->space == SPACE_LDS,
      .moment = group_now(event->event.group),
      .count = conflict->count,
      .sites = sites,
      .site_count = 2,
      .message =
          values ? "lanes of one store put different values in one place"
          : !is_update
              ? "lanes of one store share an address, which ConSan reports whatever their values"
              : "lanes of one wave load this word and store what they made of it, so all updates but one are lost",
      .fix = advice(access->insn->program, is_update ? ADVISE_ATOMIC_UPDATE : ADVISE_ONE_WRITER),
      .space = space_name(access->space),
      .buffer = event->allocation,
      .offset = (i64)(address - (event->allocation ? event->allocation->address : 0))};
  char detail[256];
  if (conflict->is_rounding) {
    u32 words[2] = {0}, size = MIN(access->bytes, 4), at = 0;
    while (!memcmp(values + lanes[0] * access->bytes + at, values + lanes[1] * access->bytes + at, size)) at += size;
    for (u32 i = 0; i < 2; i++) memcpy(&words[i], values + lanes[i] * access->bytes + at, size);
    int length =
        snprintf(detail, sizeof detail, "They store 0x%0*x and 0x%0*x", 2 * size, words[0], 2 * size, words[1]);
    if (size == 4)
      length += snprintf(detail + length, sizeof detail - length, ", as f32 %.9g and %.9g", ((f32 *)words)[0],
                         ((f32 *)words)[1]);
    snprintf(detail + length, sizeof detail - length, ". Either may win, so the last bits of the result can vary.");
    finding.message = "lanes of one store put floats in one place that differ only by rounding";
    finding.detail = detail;
    finding.fix = "nothing, unless the result must be the same bits each time; then keep the compiler from fusing the "
                  "product into the sum";
  }
  findings_add(context->findings, &finding);
}

// One of the lanes wins, as the source asks.
static bool is_atomic_store(const struct access *access) {
  const struct insn *insn = access->insn;
  if (is_surely_volatile(insn)) return false;
  return access_scopes(access).guaranteed > SCOPE_WAVE ||
         (insn->guesses & GUESS_ATOMIC_WORD && access->space == SPACE_GLOBAL &&
          access_scopes(access).widest > SCOPE_WAVE);
}

void check_lane_conflict(const struct check_context *context, const struct access_event *event) {
  const struct access *access = event->access;
  bool is_update = access->insn->guesses & GUESS_UPDATE;
  bool overlaps = access->repeats || (access->pattern ? access->pattern->may_overlap : may_overlap(access, NULL));
  if (!overlaps || (!is_update && is_atomic_store(access))) return;
  _Alignas(32) u8 packed[MAX_LANES * 16];
  // ConSan spares a store only if both its address and its value are the same for the whole wave.
  bool ignores_values = context->engine && context->engine->consan_limits && access->lowest != access->highest;
  const u8 *values = is_update || ignores_values ? NULL : packed;
  if (values) pack_lanes(access, packed);
  if (values && !may_overlap(access, values)) return;
  struct lane_conflict conflict = find_conflict(context, event, values);
  if (conflict.count) report_conflict(context, event, &conflict, values);
}
