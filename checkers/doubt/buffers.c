// The marks of global memory.
#include "checkers/doubt/buffers.h"

#include "checkers/doubt/marks.h"
#include "isa/classes.h"
#include "memmodel/fresh.h"
#include "support/pages.h"

static size_t map_bytes(const struct buffer_marks *marks) { return marks->pages * SHARD_BYTES / 8 + sizeof(u64); }
static u64 bit_of(const struct buffer_marks *marks, u64 address) { return address - marks->first_page * SHARD_BYTES; }

// Within one page. Returns how many bytes were new.
static u64 mark_written(struct buffer_marks *marks, u64 address, u64 end) {
  u16 *count = &marks->counts[bit_of(marks, address) / SHARD_BYTES];
  u64 changed = *count == SHARD_BYTES ? 0 : marks_set(marks->written, bit_of(marks, address), bit_of(marks, end));
  *count += changed;
  // One count for the whole buffer would be fought over, so it goes down a page at a time.
  if (changed && *count == SHARD_BYTES) marks->unwritten -= SHARD_BYTES;
  return changed;
}

static struct buffer_marks *new_marks(const struct allocation *allocation) {
  struct buffer_marks *marks = NEW(struct buffer_marks);
  u64 end = allocation->address + allocation->bytes;
  marks->first_page = allocation->address / SHARD_BYTES;
  marks->pages = divide_up(end, SHARD_BYTES) - marks->first_page;
  marks->unwritten = marks->pages * SHARD_BYTES;
  marks->written = pages_allocate(map_bytes(marks));
  if (!marks->written) out_of_memory();
  marks->counts = allocate(marks->pages * sizeof(u16));
  mark_written(marks, marks->first_page * SHARD_BYTES, allocation->address);
  if (end % SHARD_BYTES) mark_written(marks, end, round_up(end, SHARD_BYTES));
  return marks;
}

void buffer_marks_create(const struct check_context *context, struct allocation *allocation) {
  if (allocation->uninitialized && !allocation->unchecked && allocation->bytes)
    allocation->shadow[context->slot] = new_marks(allocation);
}

void buffer_marks_destroy(const struct check_context *context, struct allocation *allocation) {
  struct buffer_marks *marks = allocation->shadow[context->slot];
  if (!marks) return;
  pages_free(marks->written, map_bytes(marks));
  free(marks->counts);
  free(marks);
}

// The host writes its own memory unseen, so there a byte is unwritten only while its dword holds what fresh memory
// does.
__attribute__((no_sanitize("thread"))) static u64
unwritten_at(const struct buffer_marks *marks, const struct allocation *allocation, u64 address, u32 bytes) {
  u64 unwritten = ~marks_at(marks->written, bit_of(marks, address), bytes) & low_bits(bytes);
  EACH_BIT (byte, allocation->host_visible || allocation->is_reachable ? unwritten : 0) {
    u64 offset = (address + byte - allocation->address) & ~3ULL;
    if (offset + 4 > allocation->bytes || *(const volatile u32 *)(allocation->host + offset) != FRESH_DWORD)
      unwritten &= ~(1ULL << byte);
  }
  return unwritten;
}

static struct hull hull_of(const struct access *access) {
  return (struct hull){access->base + access->lowest, access->base + access->highest + access->bytes};
}

static bool are_pages_written(const struct buffer_marks *marks, struct hull hull) {
  enum { FEW_PAGES = 16 };
  u64 first = bit_of(marks, hull.start) / SHARD_BYTES, last = bit_of(marks, hull.end - 1) / SHARD_BYTES;
  for (u64 page = first; page <= MIN(last, marks->pages - 1); page++)
    if (marks->counts[page] != SHARD_BYTES || last - first > FEW_PAGES) return false;
  return true;
}

u64 buffer_marks_load(const struct buffer_marks *marks, const struct access_event *event, u64 doubtful[MAX_LANES]) {
  const struct access *access = event->access;
  if (are_pages_written(marks, hull_of(access))) return 0;
  u64 lanes = 0, suspected = 0;
  EACH_RUN (run, access, 0) {
    u64 first = bit_of(marks, access->base + access->offset[run.lane]);
    if (!marks_cover(marks->written, first, first + (u64)run.count * access->bytes))
      suspected |= low_bits(run.count) << run.lane;
  }
  EACH_BIT (lane, suspected ? access->lanes : 0)
    doubtful[lane] = suspected >> lane & 1
                         ? unwritten_at(marks, event->allocation, access->base + access->offset[lane], access->bytes)
                         : 0;
  if (suspected && event->forwarding) log_clear_stored_bytes(event->forwarding, access, doubtful);
  EACH_BIT (lane, suspected) lanes |= (u64)(doubtful[lane] != 0) << lane;
  return lanes;
}

bool buffer_marks_cover_gang(const struct buffer_marks *marks, const struct gang_access *access) {
  return are_pages_written(marks, gang_hull(access)) ||
         marks_cover_pattern(marks->written, bit_of(marks, access->address), access->pattern);
}

bool follows_written_bytes(const struct buffer_marks *marks, u64 address) {
  u64 bit = bit_of(marks, address), count = MIN(bit, 15);
  return count && marks_at(marks->written, bit - count, (u32)count);
}

struct store_note {
  struct note note;
  struct buffer_marks *marks;
  // Of an atomic that is to be reported:
  const struct check_context *context;
  struct site site;
  struct moment moment;
  u32 bytes;
};

static void on_store(struct note *note, const struct piece *piece) {
  mark_written(CONTAINER_OF(note, struct store_note, note)->marks, piece->address, piece->address + piece->bytes);
}

static void on_atomic(struct note *note, const struct piece *piece) {
  const struct store_note *own = CONTAINER_OF(note, struct store_note, note);
  for (u32 at = 0; at < piece->bytes; at += own->bytes) {
    u64 address = piece->address + at;
    // In the host's memory the atomic has happened already.
    bool is_fresh = piece->allocation->host_visible
                        ? !marks_at(own->marks->written, bit_of(own->marks, address), own->bytes) &&
                              *(const u32 *)(piece->before + at) == FRESH_DWORD
                        : unwritten_at(own->marks, piece->allocation, address, own->bytes) == low_bits(own->bytes);
    if (!is_fresh) continue;
    struct moment moment = own->moment;
    moment.address = address;
    report_doubt(own->context,
                 &(struct origin){own->site.insn, piece->allocation, address - piece->allocation->address, FROM_MEMORY,
                                  SPACE_GLOBAL, (u8)own->site.wave, (u8)(piece->lane + at / own->bytes), false},
                 own->site, moment, 1, "is updated by an atomic");
  }
  on_store(note, piece);
}

void buffer_marks_store(const struct check_context *context, struct access_event *event, bool reports) {
  struct buffer_marks *marks = marks_of(context, event->allocation);
  const struct access *access = event->access;
  if (!marks || are_pages_written(marks, hull_of(access))) return;
  reports &= access->kind == ACCESS_ATOMIC && !insn_is(access->insn, CLASS_EXCHANGE);
  struct store_note *note = arena_raw(event->arena, reports ? sizeof *note : offsetof(struct store_note, context));
  note->note = (struct note){.on_piece = reports ? on_atomic : on_store};
  note->marks = marks;
  if (reports)
    *note = (struct store_note){
        note->note, marks, context, event_site(&event->event, "use", -1), group_now(event->event.group), access->bytes};
  pin_note(&event->notes, &note->note);
}

void buffer_marks_store_gang(const struct check_context *context, struct gang_access_event *event) {
  struct buffer_marks *marks = marks_of(context, event->allocation);
  if (!marks || are_pages_written(marks, gang_hull(event->access))) return;
  struct store_note *note = arena_raw(event->arena, offsetof(struct store_note, context));
  note->note = (struct note){.on_piece = on_store};
  note->marks = marks;
  pin_note(&event->notes, &note->note);
}

// Padding is short, and recurs in every element. So it takes a long stretch, or a lone one, or all of the piece.
static void warn_of_unwritten(const struct check_context *context, const struct copy_marks *copy,
                              const struct work *work, u64 round, const struct piece *piece) {
  enum { LONGEST_PADDING = 15, LONE_WITHIN = 64 };
  u32 stretches = 0, longest = 0, count = 0, first = 0;
  for (u32 byte = 0, length = 0; byte < piece->bytes; byte++) {
    length = marks_at(copy->written, copy->read + byte, 1) ? 0 : length + 1;
    if (length && !count++) first = byte;
    stretches += length == 1;
    longest = MAX(longest, length);
  }
  if (!count || (longest <= LONGEST_PADDING && count < piece->bytes && (stretches > 1 || piece->bytes < LONE_WITHIN)))
    return;
  struct site site = {"read", NULL, work->first_group, -1, -1, 0};
  findings_add(
      context->findings,
      &(struct finding){
          .kind = "uninitialized",
          .is_warning = true,
          .subject = piece->allocation->name,
          .moment = {round, work->first_group, 0, piece->address},
          .count = count,
          .sites = &site,
          .site_count = 1,
          .message = "bytes that were never written are copied to the host",
          .detail = "That is harmless if the host does not use them.",
          .fix = "let the kernel write every element, fill the buffer first, or copy only what has been written",
          .space = space_name(SPACE_GLOBAL),
          .buffer = piece->allocation,
          .offset = (i64)(piece->address + first - piece->allocation->address)});
}

static void copy_in(const struct check_context *context, struct copy_marks *copy, const struct work *work, u64 round,
                    const struct piece *piece) {
  const struct buffer_marks *marks = marks_of(context, piece->allocation);
  if (copy->stored || work->copies_to_host) copy->read = copy->stored = 0;
  if (!copy->read) memset(copy->written, 0xff, sizeof copy->written);
  u64 cleared = 0;
  for (u32 at = 0; marks && at < piece->bytes; at += 64)
    cleared += marks_clear(copy->written, copy->read + at,
                           unwritten_at(marks, piece->allocation, piece->address + at, MIN(64, piece->bytes - at)));
  if (cleared && work->copies_to_host) warn_of_unwritten(context, copy, work, round, piece);
  copy->read = work->copies_to_host ? 0 : copy->read + piece->bytes;
}

// A copy shows up to a page that it reads, and then the same bytes as it writes them. It passes their marks on.
void buffer_marks_on_copy(const struct check_context *context, struct copy_marks *copy, const struct work *work,
                          u64 round, const struct piece *piece) {
  if (!piece->after) {
    if (!work->moves_nothing) copy_in(context, copy, work, round, piece);
    return;
  }
  struct buffer_marks *marks = piece->allocation->shadow[context->slot];
  u32 first = copy->stored;
  bool has_source = first < copy->read && !work->moves_nothing;
  if (has_source) copy->stored += piece->bytes;
  if (!marks) return;
  mark_written(marks, piece->address, piece->address + piece->bytes);
  for (u32 at = 0; has_source && at < piece->bytes; at += 64) {
    u32 count = MIN(64, piece->bytes - at);
    u16 *page_count = &marks->counts[bit_of(marks, piece->address) / SHARD_BYTES];
    u64 cleared = marks_clear(marks->written, bit_of(marks, piece->address + at),
                              ~marks_at(copy->written, first + at, count) & low_bits(count));
    if (cleared && *page_count == SHARD_BYTES) marks->unwritten += SHARD_BYTES;
    *page_count -= cleared;
  }
}
