// What one access does to the history of a byte: it is judged against the entries that it could race with, takes the
// place of those that it stands for, and is added. Histories are shared, so a change makes a new one.
#include "checkers/race/race.h"

// With so many entries of one kind from two workgroups that nothing can order, a further site adds little.
enum { MOST_SITES = 6 };
// An access that has raced with so many of other workgroups looks no further, or a racy kernel takes quadratic time.
enum { MOST_RIVALS = 32 };

// With absolute origins, and no tags.
struct lists {
  cell of[LIST_COUNT];
  enum list newest; // of the two lists of writes
};

static struct entry *head_of(cell list) { return target_of(list); }

ALWAYS_INLINE void unpack(cell value, struct lists *lists) {
  const struct history *history = tag_of(value) == TAG_HISTORY ? target_of(value) : NULL;
#pragma GCC unroll 4
  for (u32 list = 0; list < LIST_COUNT; list++)
    lists->of[list] = history                 ? shifted(history->lists[list] & ~(u64)TAG_BITS, origin_of(value))
                      : tag_of(value) == list ? value & ~(u64)TAG_BITS
                                              : 0;
  bool is_plain = !lists->of[COHERENT_WRITES] || (history && tag_of(history->lists[PLAIN_WRITES]) == TAG_NEWEST);
  lists->newest = is_plain ? PLAIN_WRITES : COHERENT_WRITES;
}

static cell pack(const struct change *change, const struct lists *lists) {
  u32 present = 0;
#pragma GCC unroll 4
  for (u32 list = 0; list < LIST_COUNT; list++) present |= (u32)(lists->of[list] != 0) << list;
  if (!(present & (present - 1))) return present ? lists->of[__builtin_ctz(present)] | (u32)__builtin_ctz(present) : 0;
  cell origin = change->span->origin << ORIGIN_SHIFT;
  struct history *history = heap_take(&change->scribe->cursor, sizeof *history);
  for (u32 list = 0; list < LIST_COUNT; list++) history->lists[list] = shifted(lists->of[list], -origin);
  if (lists->newest == PLAIN_WRITES && lists->of[PLAIN_WRITES]) history->lists[PLAIN_WRITES] |= TAG_NEWEST;
  return (uintptr_t)history | TAG_HISTORY | origin;
}

struct entry *history_newest_write(cell value) {
  struct lists lists;
  unpack(value, &lists);
  return head_of(lists.of[lists.newest]);
}

static enum list list_of(const struct record *record) {
  return (record->traits & TRAIT_WRITES ? PLAIN_WRITES : PLAIN_READS) +
         (scope_of(record) >= SCOPE_DEVICE ? COHERENT_READS : 0);
}

ALWAYS_INLINE enum relation relation_of(const struct change *change, const struct record *earlier) {
  const struct work *work = change->visit->setting->work;
  return work_has(work, earlier->group) ? SAME_WORK : relation_to(change->scribe, work, earlier->group);
}

// With one stream, what comes after an earlier work's entry in a list is from earlier works too.
static bool ends_own_work(const struct change *change) { return !change->scribe->race->context->works->many_streams; }

// A list from which entries are being dropped. The scribe holds those that are kept ahead of `tail`.
struct sieve {
  cell tail;
  size_t ahead;
};

static void drop_up_to(struct scribe *scribe, struct sieve *sieve, cell tail) {
  *sieve = (struct sieve){tail, scribe->kept.count};
}

static cell what_is_left(struct scribe *scribe, struct sieve sieve) {
  while (sieve.ahead--) {
    cell kept = scribe->kept.items[sieve.ahead];
    struct entry *copy = heap_copy(&scribe->cursor, head_of(kept), entry_bytes(&head_of(kept)->record));
    copy->next = shifted(sieve.tail, -origin_of(kept));
    sieve.tail = (uintptr_t)copy | origin_of(kept);
  }
  scribe->kept.count = 0;
  return sieve.tail;
}

// What a write takes the place of, among the accesses that it is ordered after or is reported with.
enum replaces { NOTHING, ITS_RIVALS, ITS_LIKE, EVERYTHING };

static bool is_replaced(const struct record *earlier, const struct record *later, enum replaces replaces,
                        enum cause cause) {
  return replaces == EVERYTHING || (replaces == ITS_RIVALS && cause > COHERENT) ||
         (replaces == ITS_LIKE && earlier->traits == later->traits);
}

static cell judge_list(struct change *change, cell list, enum replaces replaces) {
  struct scribe *scribe = change->scribe;
  struct sieve sieve = {list, 0};
  u32 rivals = 0;
  for (cell next; list && rivals < MOST_RIVALS; list = next) {
    const struct record *earlier = &head_of(list)->record;
    next = next_in_list(list);
    enum relation relation = relation_of(change, earlier);
    if (relation >= BEFORE && ends_own_work(change)) {
      if (relation == SETTLED || replaces == EVERYTHING) drop_up_to(scribe, &sieve, 0);
      break;
    }
    enum cause cause = relation >= BEFORE ? ORDERED : judge(change->visit, earlier);
    if (cause > COHERENT && relation == CONCURRENT &&
        was_handed_over(scribe->race, change->visit->setting->work, earlier->group))
      cause = ORDERED;
    if (cause > COHERENT) {
      tally_race(change, list, cause);
      change->has_raced = true;
    }
    if (relation == SETTLED || (cause != COHERENT && is_replaced(earlier, &change->visit->record, replaces, cause)))
      drop_up_to(scribe, &sieve, next);
    else if (next) {
      VEC_PUSH(&scribe->kept, list);
      rivals += cause > COHERENT && earlier->group != change->visit->record.group;
    }
  }
  return what_is_left(scribe, sieve);
}

// Drops the entries of the visit's own list that it covers. Lists in global memory can be long, and then only the
// newest are looked at. Returns false if the list needs no more of its kind.
static bool thin_out(const struct change *change, cell *list) {
  struct scribe *scribe = change->scribe;
  const struct visit *visit = change->visit;
  const struct record *later = &visit->record;
  struct sieve sieve = {*list, 0};
  u64 first_alike = 0, first_of_site = 0;
  u32 alike = 0;
  bool has_two_groups = false;
  for (cell at = *list, next; at; at = next) {
    const struct record *earlier = &head_of(at)->record;
    next = next_in_list(at);
    enum relation relation = relation_of(change, earlier);
    if (visit->setting->is_isolated && relation == SAME_WORK && earlier->traits == later->traits) {
      has_two_groups |= alike++ && earlier->group != first_alike;
      first_alike = earlier->group;
      bool site_has_two = earlier->insn == later->insn && first_of_site && first_of_site != earlier->group;
      if (site_has_two || (has_two_groups && alike >= MOST_SITES)) {
        scribe->kept.count = 0;
        return false;
      }
      if (earlier->insn == later->insn) first_of_site = earlier->group;
    }
    bool is_plain_read = (later->traits & ~TRAIT_SCALAR) == TRAIT_READS;
    if (relation == SETTLED || (relation == BEFORE && (is_plain_read || earlier->traits == later->traits))) {
      if (ends_own_work(change) && (relation == SETTLED || is_plain_read)) next = 0;
      drop_up_to(scribe, &sieve, next);
    } else if (relation < BEFORE && covers(visit, earlier)) {
      drop_up_to(scribe, &sieve, next);
    } else if (!next || (earlier->group != later->group && !visit->setting->is_isolated)) {
      break;
    } else {
      VEC_PUSH(&scribe->kept, at);
    }
  }
  *list = what_is_left(scribe, sieve);
  return true;
}

static const void *sent_by(const struct change *change, struct entry *newest, enum manner manner) {
  const struct visit *visit = change->visit;
  if (!is_atomic(&visit->record) || !visit->release) return visit->release;
  struct cursor *cursor = &change->scribe->cursor;
  bool continues = newest && newest->sent[0] && relation_of(change, &newest->record) < BEFORE;
  struct sequence sequence = {.earlier = continues ? sequence_of(cursor, newest) : NULL, .last = visit->release};
  if (continues && !change->has_raced) {
    bool is_next_in_list = is_atomic(&newest->record) && list_of(&newest->record) == list_of(&visit->record);
    if (!is_next_in_list) observe(newest);
    else newest->record.fate = MAX(newest->record.fate, CONTINUED);
  }
  // Nobody can tell that an atomic which changed nothing has happened, so nobody can rely on it.
  return manner == AS_SILENT ? sequence.earlier : heap_copy(cursor, &sequence, sizeof sequence);
}

struct entry *entry_create(struct cursor *cursor, const struct record *record, cell next, const void *sent) {
  struct entry *entry = heap_take(cursor, entry_bytes(record));
  entry->next = next;
  entry->record = *record;
  if (record->traits & TRAIT_WRITES) entry->sent[0] = sent;
  return entry;
}

// All the lists that an instruction starts can share one entry.
ALWAYS_INLINE cell pushed(const struct change *change, cell list, const void *sent) {
  const struct visit *visit = change->visit;
  struct scribe *scribe = change->scribe;
  cell origin = change->span->origin << ORIGIN_SHIFT;
  if (list || sent != visit->release)
    return (uintptr_t)entry_create(&scribe->cursor, &visit->record, shifted(list, -origin), sent) | origin;
  if (visit->alone) return (uintptr_t)visit->alone | origin;
  if (scribe->alone.group != visit->record.group || scribe->alone.sequence != visit->sequence)
    scribe->alone = (__typeof__(scribe->alone)){visit->record.group, visit->sequence,
                                                entry_create(&scribe->cursor, &visit->record, 0, sent)};
  return (uintptr_t)scribe->alone.entry | origin;
}

// A bit for each list that could hold an access that this one races with.
static u32 rivals_of(const struct change *change) {
  const struct record *record = &change->visit->record;
  const struct setting *setting = change->visit->setting;
  u32 lists = record->traits & TRAIT_WRITES ? (1 << LIST_COUNT) - 1 : 1 << PLAIN_WRITES | 1 << COHERENT_WRITES;
  bool meets_coherent = scope_of(record) < SCOPE_DEVICE && !(record->traits & TRAIT_MAY_BE_ATOMIC);
  // Where any store may be atomic, only a copy in another stream is a plain write to a coherent access.
  if (scope_of(record) >= SCOPE_DEVICE && setting->space == SPACE_GLOBAL && setting->rules->stores_have_no_scope &&
      ends_own_work(change))
    return lists & 1 << PLAIN_READS;
  return meets_coherent ? lists : lists & (1 << PLAIN_READS | 1 << PLAIN_WRITES);
}

static enum replaces what_it_replaces(const struct visit *visit, enum list list) {
  const struct record *record = &visit->record;
  if (!(record->traits & TRAIT_WRITES)) return NOTHING;
  if (scope_of(record) || is_atomic(record)) return ITS_LIKE;
  // An atomic that does not race with this store could still race with a read before it.
  bool may_be_exempt = record->traits & (TRAIT_MAY_BE_ATOMIC | TRAIT_MAY_SET_FLAG) && visit->setting->has_atomics;
  return list == PLAIN_READS && may_be_exempt ? ITS_RIVALS : EVERYTHING;
}

bool history_has_unordered_write(const struct change *change, cell value) {
  struct lists lists;
  unpack(value, &lists);
  EACH_BIT (list, rivals_of(change) & (1 << PLAIN_WRITES | 1 << COHERENT_WRITES))
    for (cell at = lists.of[list]; at; at = next_in_list(at)) {
      const struct record *earlier = &head_of(at)->record;
      bool is_before = relation_of(change, earlier) >= BEFORE;
      if (is_before && ends_own_work(change)) break;
      if (!is_before && judge(change->visit, earlier) > COHERENT) return true;
    }
  return false;
}

// By another lane of the same instruction, and with all that this one would send.
static bool is_same_write(const struct entry *newest, const struct visit *visit, enum manner manner) {
  const struct record *first = &newest->record, *second = &visit->record;
  if (!same_wave(first, second) || first->number != second->number || first->insn != second->insn || !first->insn)
    return false;
  const struct sequence *sequence = newest->sent[0];
  return !is_atomic(first) || !visit->release || manner == AS_SILENT || (sequence && sequence->last == visit->release);
}

static NOINLINE cell add_to_lists(struct change *change, cell old, enum manner manner) {
  const struct visit *visit = change->visit;
  const struct record *record = &visit->record;
  enum list own = list_of(record);
  bool writes = record->traits & TRAIT_WRITES;
  struct lists lists;
  unpack(old, &lists);
  struct entry *newest = head_of(lists.of[lists.newest]);

  if (writes && newest && is_same_write(newest, visit, manner)) return old;
  u32 rivals = manner == AS_REMEMBERED ? 0 : rivals_of(change);
  if (manner == AS_SILENT && !is_atomic(record)) rivals &= 1 << PLAIN_READS | 1 << COHERENT_READS;
  bool has_changed = false;
  EACH_BIT (list, rivals) {
    cell before = lists.of[list];
    if (before) lists.of[list] = judge_list(change, before, what_it_replaces(visit, (enum list)list));
    has_changed |= lists.of[list] != before;
  }
  const void *sent = writes ? sent_by(change, newest, manner) : NULL;
  if (!lists.of[own] || thin_out(change, &lists.of[own])) {
    lists.of[own] = pushed(change, lists.of[own], sent);
    if (writes) lists.newest = own;
    has_changed = true;
  }
  return has_changed ? pack(change, &lists) : old;
}

// The usual update in place: the byte has only been read, by the wave that now stores to it.
static bool replaces_own_read(const struct visit *visit, cell old) {
  const struct entry *read = target_of(old);
  return tag_of(old) == PLAIN_READS && !read->next && read->record.traits == TRAIT_READS &&
         same_wave(&read->record, &visit->record) && what_it_replaces(visit, PLAIN_READS) == EVERYTHING;
}

static bool is_of_same_site(const struct visit *visit, const struct record *earlier) {
  return earlier->insn == visit->record.insn && earlier->traits == visit->record.traits &&
         work_has(visit->setting->work, earlier->group);
}

// The usual case for a shared input or a counter, in which add_to_lists would find no rival and need no more of its
// kind.
static bool has_enough_of_site(const struct change *change, cell old) {
  const struct visit *visit = change->visit;
  const struct entry *first = target_of(old);
  enum list own = list_of(&visit->record);
  if (!old || tag_of(old) != own || !visit->setting->is_isolated || visit->release || !first->next) return false;
  const struct record *second = &head_of(first->next)->record;
  return is_of_same_site(visit, &first->record) && is_of_same_site(visit, second) &&
         first->record.group != second->group && !(rivals_of(change) >> own & 1);
}

cell history_add(struct change *change, cell old, enum manner manner) {
  const struct visit *visit = change->visit;
  if (has_enough_of_site(change, old)) return old;
  bool starts_afresh = !is_atomic(&visit->record) && (!old || (manner == AS_NEW && replaces_own_read(visit, old)));
  return starts_afresh ? pushed(change, 0, visit->release) | list_of(&visit->record)
                       : add_to_lists(change, old, manner);
}
