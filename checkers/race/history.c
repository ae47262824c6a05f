// What one access does to the history of a byte: it is judged against the entries that it could race with, takes the
// place of those that it stands for, and is added.
#include "checkers/race/history.h"

// Where nothing can order workgroups, a later access races with one of any two. So a list needs only two of them for
// each instruction, and only so many entries in all for a race on the byte to be found.
enum { MOST_SITES = 6 };
// A list keeps only so many entries of other workgroups that have raced, or a racy kernel would take quadratic time.
enum { MOST_RIVALS = 32 };

// With absolute origins, and no tags.
struct lists {
  cell of[LIST_COUNT];
  enum history_list newest; // of the two lists of writes
};

static struct history_entry *head_of(cell list) { return target_of(list); }
static cell next_in_list(cell list) { return shifted(head_of(list)->next, origin_of(list)); }

ALWAYS_INLINE void unpack(cell value, struct lists *lists) {
  const struct access_history *history = tag_of(value) == TAG_HISTORY ? target_of(value) : NULL;
#pragma GCC unroll 4
  for (u32 list = 0; list < LIST_COUNT; list++)
    lists->of[list] = history                 ? shifted(history->lists[list] & ~(u64)TAG_BITS, origin_of(value))
                      : tag_of(value) == list ? value & ~(u64)TAG_BITS
                                              : 0;
  bool is_plain = !lists->of[COHERENT_WRITES] || (history && tag_of(history->lists[PLAIN_WRITES]) == TAG_NEWEST);
  lists->newest = is_plain ? PLAIN_WRITES : COHERENT_WRITES;
}

static cell pack(const struct cell_update *update, const struct lists *lists) {
  u32 present = 0;
#pragma GCC unroll 4
  for (u32 list = 0; list < LIST_COUNT; list++) present |= (u32)(lists->of[list] != 0) << list;
  if (!(present & (present - 1))) return present ? lists->of[__builtin_ctz(present)] | (u32)__builtin_ctz(present) : 0;
  cell origin = update->bytes->origin << ORIGIN_SHIFT;
  struct access_history *history = heap_take(&update->writer->cursor, sizeof *history);
  for (u32 list = 0; list < LIST_COUNT; list++) history->lists[list] = shifted(lists->of[list], -origin);
  if (lists->newest == PLAIN_WRITES && lists->of[PLAIN_WRITES]) history->lists[PLAIN_WRITES] |= TAG_NEWEST;
  return (uintptr_t)history | TAG_HISTORY | origin;
}

struct history_entry *history_newest_write(cell value) {
  struct lists lists;
  unpack(value, &lists);
  return head_of(lists.of[lists.newest]);
}

ALWAYS_INLINE enum relation relation_of(const struct cell_update *update, const struct access_record *earlier) {
  const struct work *work = update->current->rules->work;
  struct history_writer *writer = update->writer;
  return work_has(work, earlier->group) ? SAME_WORK
                                        : relation_to(&writer->relations, writer->order->list, work, earlier->group);
}

// Then all that follows an earlier work's entry in a list is from earlier works too.
static bool has_one_stream(const struct cell_update *update) { return !update->writer->order->list->many_streams; }

// Just after relation_of.
static struct access_pair pair_with(const struct cell_update *update, const struct lists *lists,
                                    const struct access_record *earlier, enum relation relation) {
  const struct history_entry *load = head_of(lists->of[COHERENT_READS]);
  bool has_atomic_load = load && !(load->record.traits & (TRAIT_VOLATILE | TRAIT_FAILED_SWAP)) &&
                         work_has(update->current->rules->work, load->record.group);
  return (struct access_pair){update->current,
                              earlier,
                              relation == CONCURRENT ? update->writer->relations.other : NULL,
                              &update->writer->cursor,
                              has_atomic_load,
                              update->bytes->allocation && update->bytes->allocation->is_fine_grained};
}

void history_report_tallies(struct history_writer *writer, const struct current_access *current,
                            const struct allocation *allocation) {
  for (u32 i = 0; i < writer->tally_count && !current->is_muted; i++) {
    const struct race_tally *tally = &writer->tallies[i];
    if (tally->other_work && stream_order_may_have_lost(writer->order, tally->other_work))
      report_late_company(writer->findings, tally->other_work);
    else report_race(writer->findings, &writer->cursor, current, tally, allocation);
  }
  writer->tally_count = 0;
}

static u32 lane_at(u64 address, u64 origin, const struct access_record *record) {
  return (u32)(((address - origin) & low_bits(64 - ORIGIN_SHIFT)) / record->bytes % MAX_LANES);
}

static void tally_race(struct cell_update *update, const struct access_pair *pair, cell list, enum cause cause) {
  struct history_writer *writer = update->writer;
  const struct access_record *earlier = pair->earlier, *later = &update->current->record;
  u32 first = lane_at(update->address, update->bytes->origin, later),
      last = lane_at(update->end - 1, update->bytes->origin, later);
  struct race_tally *tally = writer->tallies;
  while (tally < writer->tallies + writer->tally_count &&
         (tally->earlier.insn != earlier->insn || tally->cause != cause))
    tally++;
  if (tally == writer->tallies + TALLIES) {
    history_report_tallies(writer, update->current, update->bytes->allocation);
    tally = writer->tallies;
  }
  if (tally == writer->tallies + writer->tally_count) {
    *tally = (struct race_tally){*earlier,
                                 pair->other_work,
                                 cause,
                                 0,
                                 update->address,
                                 lane_at(update->address, list >> ORIGIN_SHIFT, earlier),
                                 writer->line_was_loaded};
    writer->tally_count++;
  }
  tally->lanes |= low_bits(last + 1) & ~low_bits(first);
  update->has_raced = true;
  const struct space_rules *rules = update->current->rules;
  const struct access_record *suspect = rules->suspects ? suspect_of(pair) : NULL;
  if (suspect)
    suspects_add(rules->suspects,
                 (struct access_name){suspect->group, suspect->number, suspect->wave, suspect->queue, rules->space},
                 update->address, update->end, earlier->insn, later->insn);
}

static bool lists_suspects(const struct current_access *current) {
  return current->rules->suspects && current->rules->suspects->count < MOST_SUSPECTS;
}

// A list from which entries are being dropped. The writer holds those that are kept ahead of `tail`.
struct list_filter {
  cell tail;
  size_t ahead;
};

static void drop_up_to(struct history_writer *writer, struct list_filter *filter, cell tail) {
  *filter = (struct list_filter){tail, writer->kept.count};
}

static cell what_is_left(struct history_writer *writer, struct list_filter filter) {
  while (filter.ahead--) {
    cell kept = writer->kept.items[filter.ahead];
    struct history_entry *copy = heap_copy(&writer->cursor, head_of(kept), entry_bytes(&head_of(kept)->record));
    copy->next = shifted(filter.tail, -origin_of(kept));
    filter.tail = (uintptr_t)copy | origin_of(kept);
  }
  writer->kept.count = 0;
  return filter.tail;
}

static bool is_replaced(const struct access_record *earlier, const struct access_record *later, enum replaces replaces,
                        enum cause cause) {
  return replaces == EVERYTHING || (replaces == ITS_RIVALS && cause > COHERENT) ||
         (replaces == ITS_LIKE && earlier->traits == later->traits);
}

// Some stores that are coherent by their encoding still race with certain coherent accesses. Any other access there
// shows that the word is used for synchronisation.
static bool is_past_rivals(const struct access_record *store, enum history_list list,
                           const struct access_record *earlier) {
  if (list < COHERENT_READS || (scope_of(store) < SCOPE_DEVICE && !(store->traits & TRAIT_MAY_BE_ATOMIC))) return false;
  if (list == COHERENT_READS) return !(earlier->traits & TRAIT_VOLATILE);
  return store->traits & TRAIT_VOLATILE ? !is_blind_atomic(earlier) : !only_accumulates(earlier);
}

// Two workgroups of an isolated launch may stand for more, which a chain from those two says nothing about.
static void check_summary(const struct cell_update *update, const struct access_pair *pair, u64 *other_group) {
  const struct work *work = pair->other_work;
  if (work->groups <= 2 || !is_isolated(work)) return;
  if (work_has(work, *other_group) && *other_group != pair->earlier->group && !follows_whole_work(pair))
    report_late_company(update->writer->findings, work);
  *other_group = pair->earlier->group;
}

static cell judge_list(struct cell_update *update, const struct lists *lists, enum history_list which,
                       enum replaces replaces) {
  struct history_writer *writer = update->writer;
  const struct access_record *later = &update->current->record;
  struct list_filter filter = {lists->of[which], 0};
  u32 rivals = 0;
  u64 other_group = 0;
  for (cell list = lists->of[which], next; list; list = next) {
    const struct access_record *earlier = &head_of(list)->record;
    next = next_in_list(list);
    enum relation relation = relation_of(update, earlier);
    if (relation >= BEFORE && has_one_stream(update)) {
      if (relation == SETTLED || replaces == EVERYTHING) drop_up_to(writer, &filter, 0);
      break;
    }
    if (is_past_rivals(later, which, earlier)) break;
    struct access_pair pair = pair_with(update, lists, earlier, relation);
    enum cause cause = relation >= BEFORE ? ORDERED : judge(&pair);
    if (cause > COHERENT) tally_race(update, &pair, list, cause);
    if (cause == ORDERED && pair.other_work) check_summary(update, &pair, &other_group);
    bool is_surplus = cause > COHERENT && earlier->group != later->group && ++rivals > MOST_RIVALS;
    bool is_dropped =
        relation == SETTLED || is_surplus || (cause != COHERENT && is_replaced(earlier, later, replaces, cause));
    if (is_dropped && !(cause > COHERENT && !(earlier->traits & TRAIT_WRITES) && lists_suspects(update->current)))
      drop_up_to(writer, &filter, next);
    else if (next) VEC_PUSH(&writer->kept, list);
  }
  return what_is_left(writer, filter);
}

// The coherent lists are so within one GPU.
static NOINLINE bool judge_against_peers(struct cell_update *update, const struct lists *lists, bool only_asks) {
  const struct current_access *current = update->current;
  bool has_raced = false;
  for (u32 list = current->record.traits & TRAIT_WRITES && !only_asks ? COHERENT_READS : COHERENT_WRITES;
       list < LIST_COUNT; list++)
    for (cell at = lists->of[list]; at; at = next_in_list(at)) {
      const struct access_record *earlier = &head_of(at)->record;
      if (relation_of(update, earlier) != CONCURRENT ||
          !are_on_different_gpus(update->writer->relations.other, current->rules->work))
        continue;
      struct access_pair pair = pair_with(update, lists, earlier, CONCURRENT);
      enum cause cause = judge(&pair);
      has_raced |= cause > COHERENT;
      if (cause > COHERENT && !only_asks) tally_race(update, &pair, at, cause);
    }
  return has_raced;
}

// Drops the entries of the access's own list that it covers. Lists in global memory can be long, and then only the
// newest are looked at. Returns false if the list needs no more of its kind.
static bool thin_out(const struct cell_update *update, cell *list) {
  struct history_writer *writer = update->writer;
  const struct current_access *current = update->current;
  const struct access_record *later = &current->record;
  struct list_filter filter = {*list, 0};
  u64 first_alike = 0, first_of_site = 0;
  u32 alike = 0;
  bool has_two_groups = false;
  for (cell at = *list, next; at; at = next) {
    const struct access_record *earlier = &head_of(at)->record;
    next = next_in_list(at);
    enum relation relation = relation_of(update, earlier);
    if (current->rules->is_isolated && !current->release && relation == SAME_WORK && earlier->traits == later->traits) {
      has_two_groups |= alike++ && earlier->group != first_alike;
      first_alike = earlier->group;
      bool site_has_two = earlier->insn == later->insn && first_of_site && first_of_site != earlier->group;
      if (site_has_two || (has_two_groups && alike >= MOST_SITES)) {
        writer->kept.count = 0;
        return false;
      }
      if (earlier->insn == later->insn) first_of_site = earlier->group;
    }
    bool is_plain_read = (later->traits & ~TRAIT_SCALAR) == TRAIT_READS;
    if (relation == SETTLED || (relation == BEFORE && (is_plain_read || earlier->traits == later->traits))) {
      if (has_one_stream(update) && (relation == SETTLED || is_plain_read)) next = 0;
      drop_up_to(writer, &filter, next);
    } else if (relation == SAME_WORK && covers(current, earlier)) {
      drop_up_to(writer, &filter, next);
    } else if (!next || (earlier->group != later->group && (!current->rules->is_isolated || current->release))) {
      break;
    } else {
      VEC_PUSH(&writer->kept, at);
    }
  }
  *list = what_is_left(writer, filter);
  return true;
}

void observe(struct history_entry *write) {
  do {
    __atomic_store_n(&write->record.fate, OBSERVED, __ATOMIC_RELAXED);
    write = is_atomic(&write->record) ? target_of(write->next) : NULL;
  } while (write && __atomic_load_n(&write->record.fate, __ATOMIC_RELAXED) == CONTINUED);
}

const struct clock *released_by(struct heap_cursor *cursor, const struct history_entry *write) {
  const struct release *shared = (const struct release *)write->sent[0];
  if (!shared || is_atomic(&write->record) || shared->own.issued[write->record.queue] == write->record.number)
    return write->sent[0];
  // Stores that follow each other share a release, which counts only the first of them.
  struct release own = {.clock = {.group = shared->clock.group, .kind = CLOCK_RELEASE}};
  memcpy((void *)&own.peers, (const void *)&shared->peers, sizeof own - offsetof(struct release, peers));
  own.own.issued[write->record.queue] = write->record.number;
  own.own.left_at = write->record.insn;
  return defer(cursor, &own.clock);
}

static const struct clock *sent_by(const struct cell_update *update, struct history_entry *newest,
                                   enum update_mode mode) {
  const struct current_access *current = update->current;
  const struct clock *own = current->release ? &current->release->clock : NULL;
  if (!is_atomic(&current->record)) return own;
  struct heap_cursor *cursor = &update->writer->cursor;
  bool adds_release =
      own && mode != JUDGE_SILENT_WRITE; // nobody can tell that an atomic which changed nothing has happened
  // A release carries all the earlier works of its own stream.
  bool continues = newest && newest->sent[0] &&
                   (releases_to_other_works(&newest->record) || work_has(current->rules->work, newest->record.group)) &&
                   !(adds_release && has_one_stream(update) && relation_of(update, &newest->record) >= BEFORE);
  const struct clock *earlier = continues ? released_by(cursor, newest) : NULL;
  if (continues && !update->has_raced) {
    bool is_next_in_list = is_atomic(&newest->record) && list_of(&newest->record) == list_of(&current->record);
    if (!is_next_in_list) observe(newest);
    else newest->record.fate = MAX(newest->record.fate, CONTINUED);
  }
  if (!adds_release) return earlier;
  return defer(cursor,
               &(struct release_sequence){{.group = own->group, .kind = CLOCK_SEQUENCE}, own, earlier, NULL}.clock);
}

ALWAYS_INLINE cell pushed(const struct cell_update *update, cell list, const struct clock *sent) {
  const struct current_access *current = update->current;
  struct history_writer *writer = update->writer;
  cell origin = update->bytes->origin << ORIGIN_SHIFT;
  if (list || sent != (const struct clock *)current->release)
    return (uintptr_t)history_entry_create(&writer->cursor, &current->record, shifted(list, -origin), sent) | origin;
  if (current->sole) return (uintptr_t)current->sole | origin;
  if (!same_key(writer->sole_key, key_of(current)))
    copy_record(&create_sole(writer, key_of(current), current->record.traits, current->release)->record,
                &current->record);
  return (uintptr_t)writer->sole | origin;
}

// A bit for each list that could hold an access that this one races with.
static u32 rivals_of(const struct cell_update *update) {
  const struct access_record *record = &update->current->record;
  const struct space_rules *rules = update->current->rules;
  bool writes = record->traits & TRAIT_WRITES, may_be_atomic = record->traits & TRAIT_MAY_BE_ATOMIC;
  u32 lists = writes ? (1 << LIST_COUNT) - 1 : 1 << PLAIN_WRITES | 1 << COHERENT_WRITES;
  if (scope_of(record) < SCOPE_DEVICE && !may_be_atomic) return lists;
  // Where any store may be atomic, most coherent accesses race with no write but a copy in another stream.
  if (!may_be_atomic && rules->space == SPACE_GLOBAL && rules->memory->stores_have_no_scope && has_one_stream(update) &&
      !(record->traits & (TRAIT_VOLATILE | TRAIT_UPDATE)) && !is_blind_atomic(record))
    return lists & 1 << PLAIN_READS;
  if (record->traits & TRAIT_VOLATILE && writes) return lists;
  return lists & (1 << PLAIN_READS | 1 << PLAIN_WRITES | may_be_atomic << COHERENT_WRITES);
}

bool history_has_unordered_write(const struct cell_update *update, cell value) {
  struct lists lists;
  unpack(value, &lists);
  EACH_BIT (list, rivals_of(update) & (1 << PLAIN_WRITES | 1 << COHERENT_WRITES))
    for (cell at = lists.of[list]; at; at = next_in_list(at)) {
      const struct access_record *earlier = &head_of(at)->record;
      enum relation relation = relation_of(update, earlier);
      if (relation >= BEFORE && has_one_stream(update)) break;
      if (is_past_rivals(&update->current->record, (enum history_list)list, earlier)) break;
      if (relation < BEFORE && judge((struct access_pair[]){pair_with(update, &lists, earlier, relation)}) > COHERENT)
        return true;
    }
  return update->writer->may_meet_peer && judge_against_peers((struct cell_update[]){*update}, &lists, true);
}

// By another lane of the same instruction, and with all that this one would send.
static bool is_same_write(const struct history_entry *newest, const struct current_access *current,
                          enum update_mode mode) {
  const struct access_record *first = &newest->record, *second = &current->record;
  if (!same_wave(first, second) || first->number != second->number || first->insn != second->insn || !first->insn)
    return false;
  const struct release_sequence *sequence = (const struct release_sequence *)newest->sent[0];
  return !is_atomic(first) || !current->release || mode == JUDGE_SILENT_WRITE ||
         (sequence && sequence->clock.kind == CLOCK_SEQUENCE && sequence->last == &current->release->clock);
}

// A store that may be atomic leaves the reads before it in place, so under a lock they would pile up. A read that is
// ordered after the newest of them stands for that one.
static void drop_read_before_store(const struct cell_update *update, struct lists *lists) {
  const struct access_record *earlier = &head_of(lists->of[PLAIN_READS])->record, *later = &update->current->record;
  if (!(head_of(lists->of[PLAIN_WRITES])->record.traits & (TRAIT_MAY_BE_ATOMIC | TRAIT_MAY_SET_FLAG)) ||
      earlier->traits != later->traits || earlier->group == later->group || !update->current->clocks->others ||
      relation_of(update, earlier) != SAME_WORK || lists_suspects(update->current))
    return;
  if (judge((struct access_pair[]){pair_with(update, lists, earlier, SAME_WORK)}) == ORDERED)
    lists->of[PLAIN_READS] = next_in_list(lists->of[PLAIN_READS]);
}

static NOINLINE cell add_to_lists(struct cell_update *update, cell old, enum update_mode mode) {
  const struct current_access *current = update->current;
  const struct access_record *record = &current->record;
  enum history_list own = list_of(record);
  bool writes = record->traits & TRAIT_WRITES;
  struct lists lists;
  unpack(old, &lists);
  struct history_entry *newest = head_of(lists.of[lists.newest]);

  if (writes && newest && is_same_write(newest, current, mode)) return old;
  u32 rivals = mode == ONLY_REMEMBER ? 0 : rivals_of(update);
  if (mode == JUDGE_SILENT_WRITE && !is_atomic(record)) rivals &= 1 << PLAIN_READS | 1 << COHERENT_READS;
  if (UNLIKELY(update->writer->may_meet_peer) && mode != ONLY_REMEMBER) {
    struct lists visible = lists;
    if (mode == JUDGE_SILENT_WRITE && !is_atomic(record)) visible.of[COHERENT_WRITES] = 0;
    judge_against_peers(update, &visible, false);
  }
  bool has_changed = false;
  EACH_BIT (list, rivals) {
    cell before = lists.of[list];
    if (before)
      lists.of[list] =
          judge_list(update, &lists, (enum history_list)list, what_it_replaces(current, (enum history_list)list));
    has_changed |= lists.of[list] != before;
  }
  if (own == PLAIN_READS && lists.of[own] && lists.of[PLAIN_WRITES] && current->rules->has_atomics)
    drop_read_before_store(update, &lists);
  const struct clock *sent = writes ? sent_by(update, newest, mode) : NULL;
  if (!lists.of[own] || (!writes && lists_suspects(current)) || thin_out(update, &lists.of[own])) {
    lists.of[own] = pushed(update, lists.of[own], sent);
    if (writes) lists.newest = own;
    has_changed = true;
  }
  return has_changed ? pack(update, &lists) : old;
}

static bool is_of_same_site(const struct current_access *current, const struct access_record *earlier) {
  return earlier->insn == current->record.insn && earlier->traits == current->record.traits &&
         work_has(current->rules->work, earlier->group);
}

// The usual case for a shared input or a counter, in which add_to_lists would find no rival and need no more of its
// kind.
static bool has_enough_of_site(const struct cell_update *update, cell old) {
  const struct current_access *current = update->current;
  const struct history_entry *first = target_of(old);
  enum history_list own = list_of(&current->record);
  if (!old || tag_of(old) != own || !current->rules->is_isolated || current->release || !first->next ||
      update->writer->may_meet_peer)
    return false;
  const struct access_record *second = &head_of(first->next)->record;
  return is_of_same_site(current, &first->record) && is_of_same_site(current, second) &&
         first->record.group != second->group && !(rivals_of(update) >> own & 1);
}

cell history_add(struct cell_update *update, cell old, enum update_mode mode) {
  const struct current_access *current = update->current;
  if (has_enough_of_site(update, old)) return old;
  const struct access_record *record = &current->record;
  bool starts_afresh =
      !is_atomic(record) && (!old || (mode == JUDGE_ACCESS && is_only_read_by(old, record->group, record->wave) &&
                                      replaces_own_reads(current)));
  return starts_afresh ? pushed(update, 0, (const struct clock *)current->release) | list_of(&current->record)
                       : add_to_lists(update, old, mode);
}
