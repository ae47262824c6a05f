// The shadows of buffers, and the accesses, copies and logged reads that reach them.
#include "checkers/race/global.h"

#include "checkers/guesses/guesses.h"
#include "isa/pattern.h"
#include "support/pages.h"

enum { LEAST_LOGGING_GROUPS = 16 }; // a smaller launch would not repay a log of reads

enum { CACHE_LINE = 128 };

// The fields of a current_access in which the waves of a gang differ.
struct noted_wave {
  u32 done[QUEUE_COUNT], number, wave;
  const struct wave_clocks *clocks;
  const struct release *release;
  const struct history_entry *sole;
};

struct race_note {
  struct note note;
  struct global_checker *checker;
  struct buffer_shadow *buffer;
  const struct space_rules *rules; // they outlast their workgroup until the commit
  struct access_class class;
  u64 serial, round, sequence; // the last is the first wave's
  u16 traits;
  u8 lane_shift; // log2 of the lanes of a wave
  bool is_muted;
  bool may_start_lines; // it is no atomic, and judge_bytes would keep nothing besides the shadow
  struct noted_wave waves[];
};

void global_create(struct global_checker *checker, const struct check_context *context, struct heap *heap) {
  checker->context = context;
  checker->order.list = context->works;
  pthread_mutex_init(&checker->lock, NULL);
  pthread_mutex_init(&checker->order.lock, NULL);
  for (u32 shard = 0; shard < SHARDS; shard++)
    shadow_writer_init(&checker->writers[shard], heap, context->findings, &checker->order);
}

void global_destroy(struct global_checker *checker) {
  for (u32 shard = 0; shard < SHARDS; shard++) shadow_writer_free(&checker->writers[shard]);
  stream_order_free(&checker->order);
  map_free(&checker->buffers);
  map_free(&checker->overwritten);
  VEC_FREE(&checker->with_notices);
  VEC_FREE(&checker->readers);
  pthread_mutex_destroy(&checker->lock);
}

static u64 page_of(const struct shadow *shadow, u64 address) {
  return address / SHARD_BYTES - shadow->first_line * LINE_BYTES / SHARD_BYTES;
}
static u64 page_count(const struct shadow *shadow) { return shadow->line_count * LINE_BYTES / SHARD_BYTES + 2; }

static u64 shadow_bytes(const struct shadow *shadow) { return shadow->line_count * (sizeof(cell) + 1) + 1; }

void global_on_allocate(struct global_checker *checker, struct allocation *allocation) {
  if (allocation->unchecked) return;
  struct buffer_shadow *buffer = allocation->shadow[checker->context->slot] = NEW(struct buffer_shadow);
  struct shadow *shadow = &buffer->shadow;
  buffer->allocation = allocation;
  shadow->first_line = allocation->address / LINE_BYTES;
  shadow->line_count = divide_up(round_up(allocation->address + allocation->bytes, 4), LINE_BYTES) - shadow->first_line;
  shadow->lines = pages_allocate(shadow_bytes(shadow));
  if (!shadow->lines) out_of_memory();
  shadow->touched_pages = allocate(page_count(shadow));
  map_put(&checker->buffers, allocation->address, buffer);
}

void global_on_free(struct global_checker *checker, struct allocation *allocation) {
  struct buffer_shadow *buffer = allocation->shadow[checker->context->slot];
  if (!buffer) return;
  struct shadow *shadow = &buffer->shadow;
  for (u64 page = 0; page < page_count(shadow); page++) {
    if (!shadow->touched_pages[page]) continue;
    struct shadow_writer *writer = &checker->writers[shard_of(allocation->address + page * SHARD_BYTES)];
    writer->touched_bytes -= SHARD_BYTES;
    if (!writer->parts.newest) continue; // no line of the shard has been split
    for (cell *line = shadow_page(shadow, page), *end = shadow_page(shadow, page + 1); line < end; line++)
      shadow_set_line(writer, line, 0);
  }
  map_remove(&checker->buffers, allocation->address);
  pages_free(shadow->lines, shadow_bytes(shadow));
  free(shadow->touched_pages);
  read_log_destroy(buffer->log);
  VEC_FREE(&buffer->writers);
  free(buffer);
}

ALWAYS_INLINE struct shadow_writer *writer_at(struct global_checker *checker, struct shadow *shadow, u64 address) {
  struct shadow_writer *writer = &checker->writers[shard_of(address)];
  u8 *touched = &shadow->touched_pages[page_of(shadow, address)];
  if (UNLIKELY(!*touched)) {
    *touched = true;
    writer->touched_bytes += SHARD_BYTES;
    // It is 0 already. Were it read first, Linux would map its page of zeros, and stop every thread to replace that.
    *(volatile cell *)shadow_page(shadow, page_of(shadow, address)) = 0;
  }
  return writer;
}

static NOINLINE void keep_overwritten(struct global_checker *checker, const struct shadow *shadow,
                                      const struct current_access *current, const struct touched_bytes *bytes) {
  for (u64 address = bytes->address; address < bytes->end; address++) {
    const struct history_entry *write = shadow_newest_write(shadow, &(u64){address});
    if (write && same_wave(&write->record, &current->record) && write->record.queue == current->record.queue &&
        write->record.number == current->record.number)
      continue;
    const struct clock *sent = write ? released_by(&checker->writers->history.cursor, write) : NULL;
    map_remove(&checker->overwritten, address);
    map_remove(&checker->overwritten, address | FOR_OWN_WORK);
    if (sent)
      map_put(&checker->overwritten, address | (releases_to_other_works(&write->record) ? 0 : FOR_OWN_WORK), sent);
  }
}

// Each cache line has a byte after the shadow's cells, which holds a tag of the last launch to have loaded it.
static bool note_load(const struct shadow *shadow, const struct work *work, const struct touched_bytes *bytes) {
  u8 tag = (u8)(work->number % 255 + 1), *tags = (u8 *)(shadow->lines + shadow->line_count);
  u64 base = shadow->first_line * LINE_BYTES / CACHE_LINE, first = bytes->address / CACHE_LINE - base;
  bool was_loaded = tags[first] == tag;
  memset(tags + first, tag, (bytes->end - 1) / CACHE_LINE - base - first + 1);
  return was_loaded;
}

static bool may_be_coherent(const struct access_record *record) {
  return scope_of(record) >= SCOPE_DEVICE || record->traits & TRAIT_MAY_BE_ATOMIC;
}

static bool is_narrow(const struct access_record *record, const struct allocation *allocation) {
  return !allocation->is_fine_grained || scope_of(record) == SCOPE_DEVICE;
}

// Most marked accesses need not be held against each other, which would take quadratic time.
static NOINLINE bool may_meet_peer(const struct buffer_shadow *buffer, const struct current_access *current) {
  u64 gpus = is_narrow(&current->record, buffer->allocation) ? buffer->marking_gpus : buffer->narrow_gpus;
  return may_be_coherent(&current->record) && gpus & ~(1ULL << current->rules->work->gpu);
}

// They lie in one shard, whose writer this is.
ALWAYS_INLINE void judge_bytes(struct global_checker *checker, struct buffer_shadow *buffer,
                               struct shadow_writer *writer, const struct current_access *current,
                               const struct touched_bytes *bytes) {
  struct shadow *shadow = &buffer->shadow;
  if (UNLIKELY(checker->context->loads_may_be_stale) && bytes->after) keep_overwritten(checker, shadow, current, bytes);
  writer->history.line_was_loaded =
      !current->rules->is_isolated && !bytes->after && note_load(shadow, current->rules->work, bytes);
  writer->history.may_meet_peer = UNLIKELY(current->rules->work->has_peers) && may_meet_peer(buffer, current);
  shadow_access(shadow, writer, current, bytes);
  shadow_report(writer, current, bytes->allocation);
}

ALWAYS_INLINE void fill_current(struct current_access *current, const struct race_note *note,
                                const struct noted_wave *wave, u64 index) {
  fill_record_with(&current->record, note->class, note->traits, note->serial, wave->wave, wave->number);
  current->rules = note->rules;
  current->clocks = wave->clocks;
  current->release = wave->release;
  current->round = note->round;
  current->sequence = note->sequence + index;
  memcpy(current->done, wave->done, sizeof current->done);
  current->sole = wave->sole;
  current->is_muted = note->is_muted;
}

// The bytes from `from` to `to` of a piece, which belong to one of the note's waves, whose lane 0 would be at `origin`.
ALWAYS_INLINE void judge_wave(const struct race_note *note, u64 index, struct shadow_writer *writer,
                              const struct piece *piece, u64 from, u64 to, u64 origin) {
  struct current_access current;
  fill_current(&current, note, &note->waves[index], index);
  u64 done = from - piece->address;
  judge_bytes(note->checker, note->buffer, writer, &current,
              &(struct touched_bytes){from, to, origin, piece->before + done, piece->after ? piece->after + done : NULL,
                                      piece->allocation});
}

static NOINLINE void judge_waves(const struct race_note *note, u64 index, struct shadow_writer *writer,
                                 const struct piece *piece, u64 origin) {
  const u64 start = piece->address, end = start + piece->bytes, wave_bytes = (u64)note->class.bytes << note->lane_shift;
  for (; origin < end; origin += wave_bytes, index++) {
    u64 from = MAX(origin, start), to = MIN(origin + wave_bytes, end);
    if (from < to) judge_wave(note, index, writer, piece, from, to, origin);
  }
}

// The usual piece: whole lines that nothing has touched, or that only the same wave has read. Of those the access
// leaves nothing but itself, as history_add would find. judge_waves takes over at the first wave that has others.
static NOINLINE void start_lines(const struct race_note *note, u64 index, struct shadow_writer *writer,
                                 const struct piece *piece, u64 origin) {
  const struct current_access shared = {.record = {.traits = note->traits}, .rules = note->rules};
  const bool replaces_reads = replaces_own_reads(&shared);
  const u64 list = list_of(&shared.record), end = piece->address + piece->bytes,
            wave_bytes = (u64)note->class.bytes << note->lane_shift;
  cell *line = &note->buffer->shadow.lines[piece->address / LINE_BYTES - note->buffer->shadow.first_line];
  for (u64 from = piece->address; from < end; origin += wave_bytes, index++) {
    u64 to = MIN(origin + wave_bytes, end);
    if (to <= from) continue;
    const struct noted_wave *wave = &note->waves[index];
    cell *after = line + (to - from) / LINE_BYTES, old = *line, differences = to % LINE_BYTES;
    for (const cell *other = line + 1; other < after; other++) differences |= *other ^ old;
    if (differences || (old && !(replaces_reads && is_only_read_by(old, note->serial, wave->wave))))
      return judge_waves(note, index, writer, piece, origin);
    struct access_key key = key_for(note->serial, note->sequence + index, 0);
    if (!wave->sole && !same_key(writer->history.sole_key, key))
      fill_record_with(&create_sole(&writer->history, key, note->traits, wave->release)->record, note->class,
                       note->traits, note->serial, wave->wave, wave->number);
    for (cell new = (uintptr_t)(wave->sole ?: writer->history.sole) | origin << ORIGIN_SHIFT | list; line < after;)
      *line++ = new;
    from = to;
  }
}

static void on_piece(struct note *any, const struct piece *piece) {
  const struct race_note *note = CONTAINER_OF(any, struct race_note, note);
  struct shadow_writer *writer = writer_at(note->checker, &note->buffer->shadow, piece->address);
  u64 index = piece->lane >> note->lane_shift, bytes = note->class.bytes, end = piece->address + piece->bytes;
  u64 origin = piece->start - (piece->lane - (index << note->lane_shift)) * bytes;
  if (note->may_start_lines && !((piece->address | end) % LINE_BYTES)) start_lines(note, index, writer, piece, origin);
  else if (end > origin + (bytes << note->lane_shift)) judge_waves(note, index, writer, piece, origin);
  else judge_wave(note, index, writer, piece, piece->address, end, origin);
}

static void look_ahead(struct note *note, UNUSED const struct allocation *allocation, const u64 *addresses, u32 count) {
  shadow_prefetch(&CONTAINER_OF(note, struct race_note, note)->buffer->shadow, addresses, count);
}

static void remember_run(struct global_checker *checker, struct buffer_shadow *buffer,
                         const struct current_access *current, u64 start, u32 lane, u32 lanes) {
  u64 bytes = current->record.bytes, end = start + lanes * bytes;
  for (u64 address = start, next; address < end; address = next) {
    next = MIN(end, round_up(address + 1, SHARD_BYTES));
    shadow_remember(&buffer->shadow, writer_at(checker, &buffer->shadow, address), current,
                    &(struct touched_bytes){.address = address, .end = next, .origin = start - lane * bytes});
  }
}

static int compare_moments(u64 group, u64 sequence, u64 other_group, u64 other_sequence) {
  if (group != other_group) return group < other_group ? -1 : 1;
  return (sequence > other_sequence) - (sequence < other_sequence);
}

static int compare_rows(const void *left, const void *right) {
  const struct read_rows *a = *(const struct read_rows *const *)left, *b = *(const struct read_rows *const *)right;
  return compare_moments(a->group, a->sequence, b->group, b->sequence);
}

static void remember_rows(struct global_checker *checker, struct buffer_shadow *buffer, const struct space_rules *rules,
                          const struct read_rows *read) {
  u32 index = 0;
  EACH_BIT (wave, read->waves) {
    const struct pattern_part *part = read->pattern ? &read->pattern->parts[index] : NULL;
    struct lane_rows rows = part ? part->rows : read->rows;
    u64 first = read->address + (part ? part->start + part->runs.offsets[0] : 0);
    struct current_access current = {.rules = rules, &no_clocks, .sequence = read->sequence + index};
    fill_record_with(&current.record, read->class, TRAIT_READS, read->group, (u32)wave, read->numbers[index++]);
    for (u32 row = 0; row < rows.count; row++)
      remember_run(checker, buffer, &current, first + (u64)((i64)rows.stride * row), row * rows.lanes_each,
                   rows.lanes_each);
  }
}

static void remember_scattered(struct global_checker *checker, struct buffer_shadow *buffer,
                               const struct space_rules *rules, const struct logged_read *read) {
  struct current_access current = {read->record, rules, &no_clocks, .sequence = read->sequence};
  const u32 *offset = read->offsets;
  for (u64 lanes = read->lanes; lanes;) {
    u32 lane = (u32)__builtin_ctzll(lanes), count = 0;
    u64 first = *offset;
    for (u64 bit = 1ULL << lane; lanes & bit && *offset == first + (u64)count * read->record.bytes;
         bit <<= 1, offset++) {
      lanes ^= bit;
      count++;
    }
    remember_run(checker, buffer, &current, read->base + first, lane, count);
  }
}

static void move_log_to_shadow(struct global_checker *checker, struct buffer_shadow *buffer) {
  const struct work *work = work_of(checker->order.list, buffer->log->work);
  if (work) {
    struct space_rules rules = {work, work->program->config.memory, .space = SPACE_GLOBAL, .is_isolated = true};
    // They have come in the order of the threads.
    __auto_type rows = &buffer->log->rows;
    if (rows->count) qsort((void *)rows->items, rows->count, sizeof(void *), compare_rows);
    VEC_EACH (read, rows) remember_rows(checker, buffer, &rules, *read);
    checker->moved_rows += buffer->log->row_reads;
    VEC_EACH (read, &buffer->log->reads) remember_scattered(checker, buffer, &rules, *read);
  }
  read_log_destroy(buffer->log);
  buffer->log = NULL;
}

static void note_arrival(struct global_checker *checker, struct buffer_shadow *buffer, const struct work *work,
                         bool writes) {
  if (buffer->log && (writes || buffer->log->work != work->first_group)) move_log_to_shadow(checker, buffer);
  if (!writes) return;
  while (buffer->writers.count <= work->stream) VEC_PUSH(&buffer->writers, 0);
  buffer->writers.items[work->stream] = work->position;
  buffer->newest_writer = work->first_group;
}

static void log_read(struct global_checker *checker, const struct buffer_notice *notice) {
  struct buffer_shadow *buffer = notice->buffer;
  u32 bytes = notice->read->record.bytes;
  if (buffer->log && !read_log_takes(buffer->log, notice->work, bytes)) move_log_to_shadow(checker, buffer);
  if (!buffer->log) buffer->log = read_log_create(notice->work, buffer->allocation);
  if (!read_log_add(buffer->log, notice->read)) move_log_to_shadow(checker, buffer);
}

static int compare_readers(const void *left, const void *right) {
  return compare_moments(((const struct reader *)left)->group, 0, ((const struct reader *)right)->group, 0);
}

// In the order of their workgroups, each of which has run in one place.
static void log_scattered_reads(struct global_checker *checker) {
  checker->readers.count = 0;
  VEC_EACH (group, &checker->with_notices)
    VEC_EACH (notice, &(*group)->notices) {
      if (!notice->read) continue;
      if (!checker->readers.count || checker->readers.items[checker->readers.count - 1].group != notice->group)
        VEC_PUSH(&checker->readers, (struct reader){notice->group, notice, NULL});
      checker->readers.items[checker->readers.count - 1].end = notice + 1;
    }
  if (checker->readers.count)
    qsort(checker->readers.items, checker->readers.count, sizeof(struct reader), compare_readers);
  VEC_EACH (reader, &checker->readers)
    for (const struct buffer_notice *notice = reader->first; notice < reader->end; notice++) {
      __builtin_prefetch(notice[MIN(4, reader->end - notice - 1)].read);
      if (notice->read) log_read(checker, notice);
    }
}

static int compare_launches(const void *left, const void *right) {
  return compare_moments((*(struct global_group *const *)left)->rules.work->first_group, 0,
                         (*(struct global_group *const *)right)->rules.work->first_group, 0);
}

static void log_rows(struct global_checker *checker, struct global_group *group) {
  const struct work *work = group->rules.work;
  VEC_EACH (notice, &group->rows) {
    struct buffer_shadow *buffer = notice->buffer;
    if (buffer->log && buffer->log->work != work->first_group) move_log_to_shadow(checker, buffer);
    if (!buffer->log) buffer->log = read_log_create(work, buffer->allocation);
    read_log_add_rows(buffer->log, notice->read);
    checker->logged_rows += (u64)__builtin_popcount(notice->read->waves);
  }
}

// Rows that are read again and again take less room in the shadow.
static void limit_rows(struct global_checker *checker, struct global_group *group) {
  VEC_EACH (notice, &group->rows) {
    struct buffer_shadow *buffer = notice->buffer;
    if (!buffer->log || buffer->log->row_reads < read_log_room(buffer->log)) continue;
    buffer->busiest_reader = buffer->log->work;
    move_log_to_shadow(checker, buffer);
  }
  group->rows.count = 0;
}

// The reads come first: memory has stood still for them.
void global_before_commit(struct global_checker *checker) {
  if (!checker->with_notices.count) return;
  if (checker->order.list->many_streams)
    qsort((void *)checker->with_notices.items, checker->with_notices.count, sizeof(void *), compare_launches);
  VEC_EACH (group, &checker->with_notices) log_rows(checker, *group);
  VEC_EACH (group, &checker->with_notices) limit_rows(checker, *group);
  log_scattered_reads(checker);
  VEC_EACH (group, &checker->with_notices) {
    VEC_EACH (notice, &(*group)->notices)
      if (!notice->read) note_arrival(checker, notice->buffer, notice->work, notice->writes);
    (*group)->notices.count = (*group)->written.count = 0;
  }
  checker->with_notices.count = 0;
}

// It counts as one access of one wave whose lanes are lines, and a poll that sees any of it has seen it all.
void global_on_copy(struct global_checker *checker, const struct work *work, u64 round, const struct piece *piece) {
  struct buffer_shadow *buffer = piece->allocation->shadow[checker->context->slot];
  if (!buffer) return;
  struct heap_cursor *cursor = &checker->writers->history.cursor;
  if (checker->copy.first_group != work->first_group) {
    const struct clock *inherited = stream_order_inherited(&checker->order, cursor, work);
    struct release release = {{.group = work->first_group, .kind = CLOCK_RELEASE},
                              .own = {.issued = {1}, .done = {1}},
                              .waves = 1,
                              .before = defer_join(cursor, inherited, works_before(cursor, checker->order.list, work))};
    checker->copy = (__typeof__(checker->copy)){work->first_group,
                                                (const struct release *)defer(cursor, &release.clock), inherited};
  }
  bool writes = piece->after;
  note_arrival(checker, buffer, work, writes);
  struct space_rules rules = {work, NULL,  checker->copy.inherited,           NULL, SPACE_GLOBAL,
                              true, false, checker->context->same_value_races};
  struct access_record record = {.group = work->first_group,
                                 .bytes = LINE_BYTES,
                                 .number = 1,
                                 .traits = writes ? TRAIT_WRITES | TRAIT_THROUGH : TRAIT_READS};
  judge_bytes(checker, buffer, writer_at(checker, &buffer->shadow, piece->address),
              &(struct current_access){record, &rules, &no_clocks, writes ? checker->copy.release : NULL, round,
                                       .sequence = writes},
              &(struct touched_bytes){piece->address, piece->address + piece->bytes,
                                      piece->start - (u64)piece->lane * LINE_BYTES, piece->before, piece->after,
                                      piece->allocation});
}

void global_create_group(struct global_group *group, struct global_checker *checker, struct sync_group *sync,
                         const struct work *work, struct heap_cursor *cursor) {
  const struct program *program = work->program;
  *group = (struct global_group){
      checker, sync,
      .rules = {work, program->config.memory, stream_order_inherited(&checker->order, cursor, work),
                checker->context->suspects, SPACE_GLOBAL, is_isolated(work) && !checker->context->suspects,
                program->uses.has_global_atomics, checker->context->same_value_races}};
}

void global_destroy_group(struct global_group *group) {
  VEC_FREE(&group->notices);
  VEC_FREE(&group->rows);
  VEC_FREE(&group->written);
}

static void expect_notice(struct global_group *group) {
  if (LIKELY(group->notices.count || group->rows.count)) return;
  pthread_mutex_lock(&group->checker->lock);
  VEC_PUSH(&group->checker->with_notices, group);
  pthread_mutex_unlock(&group->checker->lock);
}

static void add_notice(struct global_group *group, struct buffer_shadow *buffer, const struct logged_read *read,
                       bool writes) {
  const struct buffer_notice *last = group->notices.count ? &group->notices.items[group->notices.count - 1] : NULL;
  if (last && !read && !last->read && last->buffer == buffer && last->writes == writes) return;
  expect_notice(group);
  VEC_PUSH(&group->notices, (struct buffer_notice){buffer, group->rules.work, read, group->sync->info->serial, writes});
}

static bool has_written(const struct global_group *group, const struct buffer_shadow *buffer) {
  VEC_EACH (written, &group->written)
    if (*written == buffer) return true;
  return false;
}

static bool may_log(const struct global_group *group, const struct buffer_shadow *buffer, u16 traits) {
  const struct work *work = group->rules.work;
  if (!group->rules.is_isolated || work->groups < LEAST_LOGGING_GROUPS || buffer->newest_writer == work->first_group)
    return false;
  for (u32 stream = 0; stream < buffer->writers.count; stream++)
    if (buffer->writers.items[stream] > stream_clock_at(&work->after, stream)) return false;
  return traits == TRAIT_READS && !has_written(group, buffer);
}

static NOINLINE bool logs_scattered(struct global_group *group, struct buffer_shadow *buffer,
                                    const struct access_event *event) {
  const struct work *work = group->rules.work;
  const struct access *access = event->access;
  bool has_other_size =
      buffer->log && buffer->log->work == work->first_group && !read_log_takes(buffer->log, work, access->bytes);
  if (has_other_size || !would_split_lines(access, event->allocation)) return false;
  const struct logged_read *read = logged_read_create(buffer->log, &event->event, access, event->arena);
  if (read) add_notice(group, buffer, read, false);
  return true;
}

// A log moves to the shadow on one thread, so a program whose logs mostly do that is better off without them.
static bool takes_rows(const struct global_group *group, const struct buffer_shadow *buffer) {
  enum { SPARE_ROWS = 1 << 14 };
  return buffer->busiest_reader != group->rules.work->first_group &&
         group->checker->moved_rows <= group->checker->logged_rows / 2 + SPARE_ROWS;
}

// Rows that would split the shadow's lines must not fill the log, which would then move there.
static bool takes_any_rows(const struct global_group *group, const struct buffer_shadow *buffer) {
  const struct read_log *log = buffer->log;
  return takes_rows(group, buffer) &&
         (!log || log->work != group->rules.work->first_group || log->row_reads < read_log_room(log) / 2);
}

// The caller fills in where they lie, and the numbers.
ALWAYS_INLINE struct read_rows *add_rows(struct global_group *group, struct buffer_shadow *buffer, struct arena *arena,
                                         struct access_class class, u32 waves) {
  struct group_info *info = group->sync->info;
  struct read_rows *read = arena_raw(arena, read_rows_bytes(waves));
  read->class = class;
  read->group = info->serial;
  read->sequence = info->sequence;
  read->waves = waves;
  info->sequence += (u64)__builtin_popcount(waves);
  expect_notice(group);
  VEC_PUSH(&group->rows, (struct rows_notice){buffer, read});
  return read;
}

static bool logs_read(struct global_group *group, struct buffer_shadow *buffer, const struct access_event *event) {
  const struct access *access = event->access;
  struct lane_rows rows = access->pattern ? access->pattern->parts->rows : access_rows(access);
  if (!(rows.count && takes_any_rows(group, buffer)) && logs_scattered(group, buffer, event)) return true;
  if (!rows.count || !takes_rows(group, buffer)) return false;
  struct read_rows *read = add_rows(group, buffer, event->arena, class_of(access), 1U << event->event.wave);
  read->pattern = NULL;
  read->address = access->base + access->offset[0];
  read->rows = rows;
  read->numbers[0] = event->event.progress->issued[access->queue] + 1;
  return true;
}

// An isolated launch keeps only the releases that look like signals, in case another stream's work is queued later.
ALWAYS_INLINE bool keeps_release(struct global_group *group, const struct event *event, u16 traits, u32 span) {
  if (!group->rules.is_isolated) return true;
  if (!may_release(traits & ~TRAIT_MAY_SET_FLAG)) return false;
  if (!(traits & TRAIT_READS) && traits & TRAIT_SCOPE) return true; // a marked store
  if (!span) {
    u32 stores = event->insn->program->config.target->waits->store_queue;
    if (event->progress->done[stores] == event->progress->issued[stores]) return true;
  }
  if (!group->has_lost_release) stream_order_note_loss(&group->checker->order, group->rules.work);
  group->has_lost_release = true;
  return false;
}

// For an access that goes to the shadow at the commit. describe_wave fills in the rest.
ALWAYS_INLINE struct race_note *add_note(struct global_group *group, struct buffer_shadow *buffer, struct arena *arena,
                                         struct note **notes, struct access_class class, u16 traits, u32 waves,
                                         u32 lanes) {
  u64 work = group->rules.work->first_group;
  if (class.kind == ACCESS_LOAD) {
    if (UNLIKELY(buffer->log) && buffer->log->work != work) add_notice(group, buffer, NULL, false);
  } else if (UNLIKELY(buffer->newest_writer != work) && !has_written(group, buffer)) {
    VEC_PUSH(&group->written, buffer);
    add_notice(group, buffer, NULL, true);
  }
  struct group_info *info = group->sync->info;
  struct race_note *note = arena_raw(arena, sizeof *note + waves * sizeof *note->waves);
  *note = (struct race_note){{*notes, on_piece, look_ahead},
                             group->checker,
                             buffer,
                             &group->rules,
                             class,
                             info->serial,
                             info->round,
                             info->sequence,
                             traits,
                             (u8)__builtin_ctz(lanes),
                             false,
                             class.kind == ACCESS_LOAD
                                 ? group->rules.is_isolated
                                 : class.kind == ACCESS_STORE && !group->checker->context->loads_may_be_stale};
  *notes = &note->note;
  info->sequence += waves;
  return note;
}

ALWAYS_INLINE void describe_wave(struct sync_group *sync, struct noted_wave *restrict noted, u32 wave,
                                 const struct progress *progress, size_t queue, struct arena *arena) {
  *(u32x8_unaligned *)noted->done = progress->done;
  noted->number = progress->issued[queue] + 1;
  noted->wave = wave;
  noted->clocks = sync_snapshot(sync, &sync->waves[wave], arena);
  noted->release = NULL;
  noted->sole = NULL;
}

// `span` is from the wave's lowest offset to its highest.
static void describe_write(struct global_group *group, const struct race_note *note, struct noted_wave *noted,
                           const struct event *event, u32 span) {
  if (may_release(note->traits) && keeps_release(group, event, note->traits, span)) {
    noted->release = sync_release(group->sync, event, note->class);
  } else if (note->class.kind == ACCESS_STORE && span > SHARD_BYTES) {
    struct access_record record;
    fill_record_with(&record, note->class, note->traits, note->serial, noted->wave, noted->number);
    noted->sole = history_entry_create(&group->sync->writer->cursor, &record, 0, NULL);
  }
}

void global_on_access(struct global_group *group, struct access_event *event) {
  const struct access *access = event->access;
  const struct work *work = group->rules.work;
  struct buffer_shadow *buffer = event->allocation->shadow[group->checker->context->slot];
  sync_caught_up(group->sync, &event->event);
  if (access->kind != ACCESS_STORE && insn_can_acquire(access->insn, false))
    sync_acquire(group->sync, &event->event, access, &buffer->shadow, event->stale_lanes, &group->checker->overwritten);
  if (access->kind == ACCESS_LOAD && access->insn->guesses & GUESS_SEEDS_SWAP) return;
  u16 traits = traits_of(class_of(access));
  if (may_log(group, buffer, traits) && logs_read(group, buffer, event)) return;
  struct race_note *note = add_note(group, buffer, event->arena, &event->notes, class_of(access), traits, 1, MAX_LANES);
  note->is_muted = event->is_muted;
  describe_wave(group->sync, note->waves, event->event.wave, event->event.progress, access->queue, event->arena);
  if (access->kind != ACCESS_LOAD)
    describe_write(group, note, note->waves, &event->event, access->highest - access->lowest);
  const struct access_record record = {.traits = traits};
  if (UNLIKELY(work->has_peers) && may_be_coherent(&record)) {
    buffer->marking_gpus |= 1ULL << work->gpu;
    buffer->narrow_gpus |= (u64)is_narrow(&record, event->allocation) << work->gpu;
  }
}

// A gang's reads are logged only as rows, so every wave must be one that logs_read would log so.
bool global_takes_gang(const struct global_group *group, const struct gang_access_event *event) {
  const struct gang_access *access = event->access;
  const struct address_pattern *pattern = access->pattern;
  const struct buffer_shadow *buffer = event->allocation->shadow[group->checker->context->slot];
  if (group->rules.work->has_peers) return false;
  if (access->kind == ACCESS_STORE) return true;
  if (insn_can_acquire(access->insn, false) || access->insn->guesses & GUESS_SEEDS_SWAP) return false;
  if (!may_log(group, buffer, traits_of(class_of_gang(access)))) return true;
  bool keeps_lines_whole = pattern->is_tile && !(access->address % LINE_BYTES);
  return pattern->has_rows && (keeps_lines_whole || takes_any_rows(group, buffer));
}

void global_on_gang_access(struct global_group *group, struct gang_access_event *event) {
  const struct gang_access *access = event->access;
  const struct gang *gang = access->gang;
  struct buffer_shadow *buffer = event->allocation->shadow[group->checker->context->slot];
  struct access_class class = class_of_gang(access);
  u16 traits = traits_of(class);
  sync_catch_up_gang(group->sync, &event->event);
  if (may_log(group, buffer, traits) && takes_rows(group, buffer)) {
    struct read_rows *read = add_rows(group, buffer, event->arena, class, gang->numbers);
    read->pattern = access->pattern;
    read->address = access->address;
    list_next_numbers(read->numbers, gang, class.queue);
    return;
  }
  const struct address_pattern *pattern = access->pattern;
  struct race_note *note =
      add_note(group, buffer, event->arena, &event->notes, class, traits, gang->count, pattern->lanes);
  struct noted_wave *noted = note->waves;
  EACH_WAVE(wave, gang)
  describe_wave(group->sync, noted++, wave->identity.wave_in_group, &wave->progress, class.queue, event->arena);
  for (u32 i = 0; class.kind == ACCESS_STORE && i < gang->count; i++) {
    describe_write(group, note, &note->waves[i], (struct event[]){event_in_gang(&event->event, gang->waves[i])},
                   pattern->parts[i].span);
    bool are_others_alike = !pattern->has_single_place && pattern->span <= SHARD_BYTES;
    if (are_others_alike && !note->waves[i].release) break;
  }
}
