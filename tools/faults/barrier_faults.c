// Faults of barriers. From GFX12 on a barrier is split into a signal and a wait, which control flow pairs up.
#include "isa/disassembler.h"
#include "isa/wave.h"
#include "tools/faults/faults.h"

#include <inttypes.h>

enum { UNKNOWN_ID = 1000, M0_ID_BITS = 31, M0_MEMBERS_AT = 16, MOST_MEMBERS = 63 };

typedef VEC(const struct line *) line_list;

static enum barrier_action action_of(const struct line *line) {
  return ((const struct barrier_request *)line->insn->detail)->action;
}

static bool is_barrier(const struct line *line) { return line->insn->flags & INSN_BARRIER; }
static bool is_wait(const struct line *line) { return is_barrier(line) && action_of(line) == BARRIER_WAIT; }
static bool is_signal(const struct line *line) {
  return is_barrier(line) && (action_of(line) == BARRIER_SIGNAL || action_of(line) == BARRIER_SIGNAL_IS_FIRST);
}

static bool takes_m0(const struct line *line) {
  return line->insn->operand_count && line->insn->operand[line->insn->operand_count - 1].reg == SGPR_M0;
}

// The move of a constant that gives M0 its value here; or NULL.
static const struct line *m0_source(const struct listing *listing, const struct line *line) {
  while ((line = listing_in_block(listing, line, -1))) {
    const struct operand *operands = line->insn->operand;
    if (line->insn->unit == UNIT_VALU ? !strstr(line->code->text, " m0,")
                                      : !operands[0].written || operands[0].reg != SGPR_M0)
      continue;
    return line_is(line, CLASS_MOVE) && operands[1].kind == OPERAND_CONSTANT ? line : NULL;
  }
  return NULL;
}

static i32 id_of(const struct listing *listing, const struct line *line) {
  if (!takes_m0(line)) return ((const struct barrier_request *)line->insn->detail)->id;
  const struct line *source = m0_source(listing, line);
  return source ? (i32)(source->insn->operand[1].value & M0_ID_BITS) : UNKNOWN_ID;
}

// A wave waits on the named barrier that it has joined, whichever number its wait carries.
static bool may_pair(i32 signalled, i32 awaited) { return signalled == awaited || (signalled > 0 && awaited > 0); }

// The waits that control comes to first after a signal.
static line_list waits_after(const struct listing *listing, const struct line *signal) {
  i32 id = id_of(listing, signal);
  line_list waits = {0}, starts = {0};
  struct map seen = {0};
  VEC_PUSH(&starts, listing_beside(listing, signal, 1));
  while (starts.count) {
    for (const struct line *line = starts.items[--starts.count]; line && !map_get(&seen, line->address);
         line = listing_beside(listing, line, 1)) {
      map_put(&seen, line->address, line);
      if (is_wait(line) && may_pair(id, id_of(listing, line))) {
        VEC_PUSH(&waits, line);
        break;
      }
      if (is_signal(line) && id_of(listing, line) == id) break;
      if (line->insn->flow == FLOW_BRANCH || line->insn->flow == FLOW_GOTO)
        VEC_PUSH(&starts, listing_at(listing, line->insn->target));
    }
  }
  map_free(&seen);
  VEC_FREE(&starts);
  return waits;
}

static bool holds(const line_list *list, const struct line *line) {
  VEC_EACH (item, list) {
    if (*item == line) return true;
  }
  return false;
}

// Adds a signal and its waits, if any of them is among the parts already. Returns whether the parts grew.
static bool join_parts(line_list *parts, const struct listing *listing, const struct line *signal) {
  line_list linked = waits_after(listing, signal);
  VEC_PUSH(&linked, signal);
  size_t before = parts->count;
  bool touches = false;
  VEC_EACH (line, &linked) touches |= holds(parts, *line);
  VEC_EACH (line, &linked) {
    if (touches && !holds(parts, *line)) VEC_PUSH(parts, *line);
  }
  VEC_FREE(&linked);
  return parts->count > before;
}

static int by_place(const void *left, const void *right) {
  const struct line *const *a = left, *const *b = right;
  return (*a > *b) - (*a < *b);
}

// The other half, where both stand in one block.
static const struct line *partner_in_block(const struct listing *listing, const struct line *half) {
  const struct line *line = half;
  int step = is_signal(half) ? 1 : -1;
  do line = listing_in_block(listing, line, step);
  while (line && !is_barrier(line));
  if (!line) return NULL;
  const struct line *signal = MIN(line, half), *wait = MAX(line, half);
  return is_signal(signal) && is_wait(wait) && may_pair(id_of(listing, signal), id_of(listing, wait)) ? line : NULL;
}

// All the instructions that make one barrier with the site, in order: a loop that signals ahead has several signals.
static bool find_parts(const struct fault_site *site, line_list *parts, struct error *error) {
  const struct listing *listing = site->listing;
  VEC_PUSH(parts, site->line);
  if (action_of(site->line) == BARRIER_SIGNAL_AND_WAIT) return true;
  if (!is_signal(site->line) && !is_wait(site->line)) return fail(error, "it is neither a signal nor a wait");
  const struct line *partner = partner_in_block(listing, site->line);
  if (partner) VEC_PUSH(parts, partner);
  for (bool grew = !partner; grew;) {
    grew = false;
    VEC_EACH (line, &listing->lines) grew |= is_signal(line) && join_parts(parts, listing, line);
  }
  qsort((void *)parts->items, parts->count, sizeof *parts->items, by_place);
  return parts->count > 1 || fail(error, "its other half is not on any path through it in this function");
}

static bool drop_part(struct patch *patch, const struct listing *listing, const struct line *line,
                      struct error *error) {
  patch_drop(patch, listing, line);
  return action_of(line) != BARRIER_SIGNAL_IS_FIRST ||
         fail(error, "the signal also sets SCC, which the code goes on to use");
}

bool drop_barrier(struct patch *patch, const struct fault_site *site, UNUSED const char *value, struct error *error) {
  line_list parts = {0};
  bool ok = find_parts(site, &parts, error);
  VEC_EACH (part, &parts) ok = ok && drop_part(patch, site->listing, *part, error);
  patch_describe(patch, parts.count > 1 ? "dropped the barrier's signal and wait" : "dropped the barrier");
  VEC_FREE(&parts);
  return ok;
}

static bool drop_half(struct patch *patch, const struct fault_site *site, bool fits, const char *half,
                      struct error *error) {
  if (action_of(site->line) == BARRIER_SIGNAL_AND_WAIT) return fail(error, "this target's barriers are not split");
  patch_describe(patch, "dropped %s", site->line->code->text);
  return fits ? drop_part(patch, site->listing, site->line, error) : fail(error, "it is not a barrier's %s", half);
}

bool drop_barrier_signal(struct patch *patch, const struct fault_site *site, UNUSED const char *value,
                         struct error *error) {
  return drop_half(patch, site, is_signal(site->line), "signal", error);
}

bool drop_barrier_wait(struct patch *patch, const struct fault_site *site, UNUSED const char *value,
                       struct error *error) {
  return drop_half(patch, site, is_wait(site->line), "wait", error);
}

// The farthest line that a barrier passes to get by `count` accesses; NULL if its block has too few.
static const struct line *pass_accesses(const struct listing *listing, const struct line *line, i64 count) {
  int step = count < 0 ? -1 : 1;
  for (i64 left = count * step; left;) {
    line = listing_in_block(listing, line, step);
    if (!line || !line_can_move(line) || is_barrier(line)) return NULL;
    left -= kind_of_line(line) == SITE_MEMORY || kind_of_line(line) == SITE_ATOMIC;
  }
  // A barrier may not stand within a clause.
  for (const struct line *next; (next = listing_in_block(listing, line, step)) && MAX(line, next)->in_clause;)
    line = next;
  return line;
}

static bool move_parts(struct patch *patch, const struct listing *listing, const line_list *parts, const char *value,
                       struct error *error) {
  const struct line *first = parts->items[0], *last = parts->items[parts->count - 1];
  if (parts->count > 2 || (first != last && partner_in_block(listing, first) != last))
    return fail(error, "its signal and its wait are not in one basic block");
  if (takes_m0(first) || action_of(first) == BARRIER_SIGNAL_IS_FIRST)
    return fail(error, "the signal depends on its place, through M0 or SCC");
  i64 count = pass_accesses(listing, first, -1) ? -1 : 1;
  if (!parse_fault_number(value, INT16_MIN, INT16_MAX, &count, error)) return false;
  const struct line *far = pass_accesses(listing, count < 0 ? first : last, count);
  if (!far || !count) return fail(error, "its basic block has no such access to move it past");
  line_list order = {0};
  const struct line *from = MIN(first, far), *to = MAX(last, far);
  bool ok = true;
  for (int pass = 0; pass < 2; pass++) {
    for (const struct line *line = from; line <= to; line++) {
      ok &= line_can_move(line);
      if (holds(parts, line) == (pass == (count > 0))) VEC_PUSH(&order, line);
    }
  }
  patch_place(patch, listing, from->address, order.items, order.count);
  patch_describe(patch, "moved the barrier %s %s", count < 0 ? "before" : "after", far->code->text);
  VEC_FREE(&order);
  return ok || fail(error, "an instruction between its halves cannot move");
}

bool move_barrier(struct patch *patch, const struct fault_site *site, const char *value, struct error *error) {
  line_list parts = {0};
  bool ok = find_parts(site, &parts, error) && move_parts(patch, site->listing, &parts, value, error);
  VEC_FREE(&parts);
  return ok;
}

static u32 inline_constant(i64 number) { return (u32)(number < 0 ? 192 - number : 128 + number); }

static bool set_m0_bits(struct patch *patch, const struct listing *listing, const struct line *user, u32 mask, u32 bits,
                        struct error *error) {
  const struct line *source = m0_source(listing, user);
  if (!source) return fail(error, "M0 is not set to a constant in the same basic block");
  u32 value = ((u32)source->insn->operand[1].value & ~mask) | bits;
  if (source->code->size == 8) patch_bits(patch, listing, source, 1, ~0U, value);
  else if (value <= 64) patch_bits(patch, listing, source, 0, 0xff, inline_constant(value));
  else return fail(error, "the instruction that sets M0 has no room for a literal");
  return true;
}

static bool set_id(struct patch *patch, const struct listing *listing, const struct line *line, i64 id,
                   struct error *error) {
  if (takes_m0(line) && id < 0) return fail(error, "M0 can hold only a named barrier's id");
  if (takes_m0(line)) return set_m0_bits(patch, listing, line, M0_ID_BITS, (u32)id, error);
  if (is_wait(line)) patch_bits(patch, listing, line, 0, 0xffff, (u32)id);
  else patch_bits(patch, listing, line, 0, 0xff, inline_constant(id));
  return true;
}

bool change_barrier_id(struct patch *patch, const struct fault_site *site, const char *value, struct error *error) {
  const struct target *target = site->listing->function->config.target;
  if (action_of(site->line) == BARRIER_SIGNAL_AND_WAIT) return fail(error, "this target's barriers have no id");
  // Barrier 0, and a named one that the kernel has not asked for, are legal and hold nobody back.
  i64 old = id_of(site->listing, site->line),
      id = old > 0 && target->named_barriers ? old % target->named_barriers + 1 : 0;
  if (!parse_fault_number(value, target->has_clusters ? BARRIER_CLUSTER : BARRIER_WORKGROUP, target->named_barriers,
                          &id, error))
    return false;
  if (id == BARRIER_WORKGROUP - 1) return fail(error, "barrier -2 is the trap handler's");
  line_list parts = {0};
  bool ok = true;
  if (is_signal(site->line) || is_wait(site->line)) ok = find_parts(site, &parts, error);
  else if (action_of(site->line) == BARRIER_LEAVE) ok = fail(error, "it names no barrier");
  else VEC_PUSH(&parts, site->line);
  VEC_EACH (part, &parts) ok = ok && set_id(patch, site->listing, *part, id, error);
  patch_describe(patch, "changed the barrier's id to %" PRId64, id);
  VEC_FREE(&parts);
  return ok;
}

bool change_participants(struct patch *patch, const struct fault_site *site, const char *value, struct error *error) {
  const struct line *line = site->line, *source = m0_source(site->listing, line);
  if (action_of(line) != BARRIER_INIT && !(is_signal(line) && takes_m0(line)))
    return fail(error, "only a named barrier has a member count, in its s_barrier_init or a signal through M0");
  i64 old = source ? (i64)bit_field(source->insn->operand[1].value, M0_MEMBERS_AT, 7) : 0,
      count = old > 1 ? old - 1 : 2;
  if (!parse_fault_number(value, 1, MOST_MEMBERS, &count, error)) return false;
  patch_describe(patch, "changed the barrier's member count from %" PRId64 " to %" PRId64, old, count);
  return set_m0_bits(patch, site->listing, line, 0x7fU << M0_MEMBERS_AT, (u32)count << M0_MEMBERS_AT, error);
}
