// Finds the lanes of one store that overlap.
#include "checkers/race/lane_conflict.h"

#include "checkers/advice.h"
#include "checkers/guesses/guesses.h"
#include "memmodel/transfer.h"
#include "support/hash.h"

enum { TABLE = 512, PATTERNS = 8 };

// Offsets, from the lowest, at which lanes are known not to overlap. A store mostly has the same each time.
struct harmless_pattern {
  u32x8_unaligned offsets[MAX_LANES / CHUNK_LANES];
  u64 lanes;
  u32 bytes;
};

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

static bool is_harmless(struct harmless_pattern **patterns, const struct access *access) {
  if (access->repeats) return false;
  if (!*patterns) *patterns = allocate(PATTERNS * sizeof **patterns);
  u32 first = (u32)__builtin_ctzll(access->lanes),
      chunks = (u32)divide_up(64 - (u32)__builtin_clzll(access->lanes), CHUNK_LANES);
  struct harmless_pattern *known =
      &(*patterns)[hash_mix((u64)(access->offset[first] - access->lowest) << 32 | (access->highest - access->lowest)) %
                   PATTERNS];
  u32x8 offsets[MAX_LANES / CHUNK_LANES], differences = splat(0);
  for (u32 chunk = 0; chunk < chunks; chunk++) {
    offsets[chunk] = (((const u32x8 *)access->offset)[chunk] - access->lowest) &
                     chunk_from_bits(access->lanes >> chunk * CHUNK_LANES);
    differences |= offsets[chunk] ^ known->offsets[chunk];
  }
  if (known->lanes == access->lanes && known->bytes == access->bytes && !bits_from_chunk((u32x8)(differences != 0)))
    return true;
  if (may_overlap(access, NULL)) return false;
  memcpy(known->offsets, offsets, chunks * sizeof *offsets);
  known->lanes = access->lanes;
  known->bytes = access->bytes;
  return true;
}

// One of the lanes wins, as the source asks.
static bool is_atomic_store(const struct access *access) {
  const struct insn *insn = access->insn;
  if (insn->guesses & GUESS_VOLATILE) return false;
  return access_scopes(access).guaranteed > SCOPE_WAVE ||
         (insn->guesses & GUESS_ATOMIC_WORD && access->space == SPACE_GLOBAL &&
          access_scopes(access).widest > SCOPE_WAVE);
}

void check_lane_conflict(struct harmless_pattern **patterns, struct findings *findings,
                         const struct access_event *event) {
  const struct access *access = event->access;
  bool is_update = access->insn->guesses & GUESS_UPDATE;
  if (is_harmless(patterns, access) || (!is_update && is_atomic_store(access))) return;
  _Alignas(32) u8 packed[MAX_LANES * 16];
  const u8 *values = is_update ? NULL : packed;
  if (values) pack_lanes(access, packed);
  if (values && !may_overlap(access, values)) return;
  struct site sites[2];
  u64 count = 0, distinct = 0, offset = 0;
  EACH_BIT (second, access->lanes) {
    bool is_copy = false;
    EACH_BIT (first, distinct) {
      if (!differ(access, values, (u32)first, (u32)second)) {
        is_copy |= access->offset[first] == access->offset[second];
        continue;
      }
      if (count++) break;
      sites[0] = event_site(&event->event, "write", (i32)first);
      sites[1] = event_site(&event->event, "write", (i32)second);
      offset = access->base + MAX(access->offset[first], access->offset[second]);
      break;
    }
    distinct |= (u64)!is_copy << second;
  }
  if (!count) return;
  findings_add(
      findings,
      &(struct finding){
          .kind = "race",
          .cause = is_update ? "lost-update" : "lane-conflict",
          .moment = group_now(event->event.group),
          .count = count,
          .sites = sites,
          .site_count = 2,
          .message =
              is_update
                  ? "lanes of one wave load this word and store what they made of it, so all updates but one are lost"
                  : "lanes of one store put different values in one place",
          .fix = advice(access->insn->program, is_update ? ADVISE_ATOMIC_UPDATE : ADVISE_ONE_WRITER),
          .space = space_name(access->space),
          .buffer = event->allocation ? event->allocation->name : NULL,
          .offset = (i64)(offset - (event->allocation ? event->allocation->address : 0))});
}
