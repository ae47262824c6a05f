// The shadows of buffers, and the accesses, copies and logged reads that reach them.
#include "checkers/race/global.h"

#include "checkers/guesses/guesses.h"
#include "isa/pattern.h"
#include "support/pages.h"

enum { LEAST_LOGGING_GROUPS = 16 }; // a smaller launch would not repay a log of reads

enum { CACHE_LINE = 128 };

struct race_note {
  struct note note;
  struct global_checker *checker;
  struct current_access current;
};

static const struct wave_clocks no_clocks;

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
  VEC_FREE(&checker->reads);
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
                                      const struct current_access *current, const struct piece *piece) {
  for (u64 address = piece->address; address < piece->address + piece->bytes; address++) {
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
static bool note_load(const struct shadow *shadow, const struct work *work, const struct piece *piece) {
  u8 tag = (u8)(work->number % 255 + 1), *tags = (u8 *)(shadow->lines + shadow->line_count);
  u64 base = shadow->first_line * LINE_BYTES / CACHE_LINE, first = piece->address / CACHE_LINE - base;
  bool was_loaded = tags[first] == tag;
  memset(tags + first, tag, (piece->address + piece->bytes - 1) / CACHE_LINE - base - first + 1);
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

ALWAYS_INLINE void judge_piece(struct global_checker *checker, const struct current_access *current,
                               const struct piece *piece) {
  struct shadow *shadow = piece->allocation->shadow[checker->context->slot];
  struct shadow_writer *writer = writer_at(checker, shadow, piece->address);
  if (UNLIKELY(checker->context->loads_may_be_stale) && piece->after) keep_overwritten(checker, shadow, current, piece);
  writer->history.line_was_loaded =
      !current->rules->is_isolated && !piece->after && note_load(shadow, current->rules->work, piece);
  writer->history.may_meet_peer = UNLIKELY(current->rules->work->has_peers) &&
                                  may_meet_peer(CONTAINER_OF(shadow, struct buffer_shadow, shadow), current);
  shadow_access(shadow, writer, current,

                &(struct touched_bytes){piece->address, piece->address + piece->bytes,
                                        piece->start - (u64)piece->lane * current->record.bytes, piece->before,
                                        piece->after, piece->allocation});
  shadow_report(writer, current, piece->allocation);
}

static void on_piece(struct note *note, const struct piece *piece) {
  const struct race_note *ours = CONTAINER_OF(note, struct race_note, note);
  judge_piece(ours->checker, &ours->current, piece);
}

static void look_ahead(struct note *note, const struct allocation *allocation, const u64 *addresses, u32 count) {
  shadow_prefetch(allocation->shadow[CONTAINER_OF(note, struct race_note, note)->checker->context->slot], addresses,
                  count);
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
  return compare_moments(a->record.group, a->sequence, b->record.group, b->sequence);
}

// They have come in the order of the threads.
static void remember_rows(struct global_checker *checker, struct buffer_shadow *buffer,
                          const struct space_rules *rules) {
  size_t count = buffer->log->row_reads;
  const struct read_rows **sorted = (const struct read_rows **)allocate(count * sizeof *sorted);
  for (size_t i = 0; i < count; i++) sorted[i] = read_log_rows(buffer->log, i);
  qsort((void *)sorted, count, sizeof *sorted, compare_rows);
  for (size_t i = 0; i < count; i++) {
    struct current_access current = {sorted[i]->record, rules, &no_clocks, .sequence = sorted[i]->sequence};
    struct lane_rows rows = sorted[i]->rows;
    for (u32 row = 0; row < rows.count; row++)
      remember_run(checker, buffer, &current, sorted[i]->address + (u64)((i64)rows.stride * row), row * rows.lanes_each,
                   rows.lanes_each);
  }
  checker->moved_rows += count;
  free((void *)sorted);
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
    remember_rows(checker, buffer, &rules);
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

static int compare_reads(const void *left, const void *right) {
  const struct logged_read *a = ((const struct buffer_notice *)left)->read,
                           *b = ((const struct buffer_notice *)right)->read;
  return compare_moments(a->record.group, a->sequence, b->record.group, b->sequence);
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
    read_log_add_rows(buffer->log, &notice->read);
  }
  checker->logged_rows += group->rows.count;
}

// Rows that are read again and again take less room in the shadow.
static void limit_rows(struct global_checker *checker, struct global_group *group) {
  VEC_EACH (notice, &group->rows) {
    struct buffer_shadow *buffer = notice->buffer;
    if (!buffer->log || read_log_has_room_for_rows(buffer->log)) continue;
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
  checker->reads.count = 0;
  VEC_EACH (group, &checker->with_notices)
    VEC_EACH (notice, &(*group)->notices)
      if (notice->read) VEC_PUSH(&checker->reads, *notice);
  if (checker->reads.count)
    qsort(checker->reads.items, checker->reads.count, sizeof *checker->reads.items, compare_reads);
  VEC_EACH (notice, &checker->reads) log_read(checker, notice);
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
  judge_piece(checker,
              &(struct current_access){record, &rules, &no_clocks, writes ? checker->copy.release : NULL, round,
                                       .sequence = writes},
              piece);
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
  VEC_PUSH(&group->notices, (struct buffer_notice){buffer, group->rules.work, read, writes});
}

static bool has_written(const struct global_group *group, const struct buffer_shadow *buffer) {
  VEC_EACH (written, &group->written)
    if (*written == buffer) return true;
  return false;
}

static bool may_log(const struct global_group *group, const struct buffer_shadow *buffer, const struct access *access) {
  const struct work *work = group->rules.work;
  if (!group->rules.is_isolated || work->groups < LEAST_LOGGING_GROUPS || buffer->newest_writer == work->first_group)
    return false;
  for (u32 stream = 0; stream < buffer->writers.count; stream++)
    if (buffer->writers.items[stream] > stream_clock_at(&work->after, stream)) return false;
  return !has_written(group, buffer) &&
         (is_plain_load(access) || traits_of(access, group->rules.memory) == TRAIT_READS);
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
static bool logs_rows(struct global_group *group, struct buffer_shadow *buffer, const struct access_event *event) {
  enum { SPARE_ROWS = 1 << 14 };
  const struct access *access = event->access;
  struct lane_rows rows = access->pattern ? access->pattern->rows : access_rows(access);
  if (!rows.count || buffer->busiest_reader == group->rules.work->first_group ||
      group->checker->moved_rows > group->checker->logged_rows / 2 + SPARE_ROWS)
    return false;
  expect_notice(group);
  struct rows_notice *notice = VEC_APPEND(&group->rows);
  notice->buffer = buffer;
  fill_record_with(&notice->read.record, &event->event, access, TRAIT_READS);
  notice->read.sequence = event->event.group->sequence++;
  notice->read.address = access->base + access->offset[0];
  notice->read.rows = rows;
  return true;
}

// An isolated launch keeps only the releases that look like signals, in case another stream's work is queued later.
static bool keeps_release(struct global_group *group, const struct access_event *event, u16 traits) {
  if (!group->rules.is_isolated) return true;
  const struct access *access = event->access;
  if (!may_release(traits & ~TRAIT_MAY_SET_FLAG)) return false;
  const struct progress *progress = event->event.progress;
  u32 stores = access->insn->program->config.target->waits->store_queue;
  bool is_marked_store = !(traits & TRAIT_READS) && traits & TRAIT_SCOPE;
  if (is_marked_store || (access->lowest == access->highest && progress->done[stores] == progress->issued[stores]))
    return true;
  if (!group->has_lost_release) stream_order_note_loss(&group->checker->order, group->rules.work);
  group->has_lost_release = true;
  return false;
}

void global_on_access(struct global_group *group, struct access_event *event) {
  const struct access *access = event->access;
  struct global_checker *checker = group->checker;
  const struct work *work = group->rules.work;
  struct sync_wave *wave = sync_caught_up(group->sync, &event->event);
  struct buffer_shadow *buffer = event->allocation->shadow[checker->context->slot];
  if (access->kind != ACCESS_STORE && insn_can_acquire(access->insn, false))
    sync_acquire(group->sync, &event->event, access, &buffer->shadow, event->stale_lanes, &checker->overwritten);
  if (access->kind == ACCESS_LOAD) {
    if (access->insn->guesses & GUESS_SEEDS_SWAP) return;
    bool is_one_run = (access->lanes & (access->lanes - 1)) == (access->continues | access->repeats);
    if (may_log(group, buffer, access) &&
        (((!is_one_run || is_shifted_row(access)) && logs_scattered(group, buffer, event)) ||
         logs_rows(group, buffer, event)))
      return;
    if (UNLIKELY(buffer->log) && buffer->log->work != work->first_group) add_notice(group, buffer, NULL, false);
  } else if (UNLIKELY(buffer->newest_writer != work->first_group) && !has_written(group, buffer)) {
    VEC_PUSH(&group->written, buffer);
    add_notice(group, buffer, NULL, true);
  }
  struct race_note *note = arena_raw(event->arena, sizeof *note);
  struct current_access *current = &note->current;
  note->note.on_piece = on_piece;
  note->note.look_ahead = look_ahead;
  note->checker = checker;
  fill_record(&current->record, &event->event, access);
  if (UNLIKELY(work->has_peers) && may_be_coherent(&current->record)) {
    buffer->marking_gpus |= 1ULL << work->gpu;
    buffer->narrow_gpus |= (u64)is_narrow(&current->record, event->allocation) << work->gpu;
  }
  current->rules = &group->rules;

  current->clocks = wave->snapshot ? wave->snapshot : sync_snapshot(group->sync, wave, event->arena);
  bool releases = may_release(current->record.traits) && keeps_release(group, event, current->record.traits);
  current->release = releases ? sync_release(group->sync, &event->event, access) : NULL;
  bool is_scattered = access->kind == ACCESS_STORE && !releases && access->highest - access->lowest > SHARD_BYTES;
  current->sole = is_scattered ? history_entry_create(&group->sync->writer->cursor, &current->record, 0, NULL) : NULL;
  current->round = event->event.group->round;
  current->is_muted = event->is_muted;
  current->sequence = event->event.group->sequence++;
  memcpy(current->done, &event->event.progress->done, sizeof current->done);
  pin_note(event, &note->note);
}
