// The table of the device's allocations: where new ones go, and which one an address lies in or near.
#include "memmodel/memory.h"

#include "memmodel/journal.h"
#include "memmodel/rights.h"
#include "support/pages.h"

#include <inttypes.h>
#include <string.h>

// Device addresses lie where Linux puts no host memory, so that mapped host memory can keep its own.
#define FIRST_ADDRESS 0x010000000000ULL
#define FIRST_LINE 0x100000000000ULL
#define LAST_LINE 0x500000000000ULL
#define LINE (1ULL << 32)
#define LARGEST_ALLOCATION (1ULL << 40)

enum {
  GUARD_GAP = 256 << 20, // plus the allocation's own size, so that a doubled index still hits nothing
  JUST_OUTSIDE = 1 << 20,
  JUST_OUTSIDE_HOST = 4096,
  FREED_REMEMBERED = 1024,
  MOST_AT_LINES = 2048,
  ALIGNMENT = 4096, // of what hipMalloc gives
};

// The index of the first allocation that starts after `address`.
static size_t index_after(const struct memory *memory, u64 address) {
  size_t low = 0, high = memory->table.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (memory->table.items[middle]->address <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

static struct allocation *overlapping(const struct memory *memory, u64 address, u64 bytes) {
  size_t after = index_after(memory, address + MAX(bytes, 1) - 1);
  struct allocation *last = after ? memory->table.items[after - 1] : NULL;
  return last && last->address + MAX(last->bytes, 1) > address ? last : NULL;
}

static struct allocation *insert(struct memory *memory, u64 address, u64 bytes, void *host, const char *name) {
  struct allocation *allocation = NEW(struct allocation);
  *allocation = (struct allocation){
      .address = address, .bytes = bytes, .host = host, .name = copy_text(name ? name : "a buffer")};
  size_t at = index_after(memory, address);
  VEC_PUSH(&memory->table, NULL);
  struct allocation **slot = &memory->table.items[at];
  memmove(slot + 1, slot, (memory->table.count - 1 - at) * sizeof(void *));
  *slot = allocation;
  return allocation;
}

static u64 footprint(u64 bytes) { return round_up(2 * bytes + GUARD_GAP, GUARD_GAP); }

// Addresses are used again only after the whole range has been.
static u64 find_room(struct memory *memory, u64 bytes) {
  u64 address = MAX(memory->next_address, FIRST_ADDRESS);
  for (int laps = 0; laps < 2;) {
    if (address + footprint(bytes) > FIRST_LINE) {
      address = FIRST_ADDRESS;
      laps++;
    }
    const struct allocation *other = overlapping(memory, address, footprint(bytes));
    if (!other) return memory->next_address = address + footprint(bytes), address;
    address = round_up(other->address + footprint(other->bytes), GUARD_GAP);
  }
  return 0;
}

// With an empty line on each side, where an address lands that is wrong by 4 GiB.
static u64 find_line(struct memory *memory, u64 bytes) {
  u64 below = MIN(MAX(bytes / 2 / ALIGNMENT, 1) * ALIGNMENT, LINE / 2), room = round_up(2 * bytes, LINE) + 2 * LINE;
  u64 line = MAX(memory->next_line, FIRST_LINE + 2 * LINE);
  for (int laps = 0; laps < 2 && memory->at_lines < MOST_AT_LINES;) {
    if (line + room > LAST_LINE) {
      line = FIRST_LINE + 2 * LINE;
      laps++;
    }
    const struct allocation *other = overlapping(memory, line - LINE - below, room);
    if (!other) return memory->next_line = line + room, line - below;
    line = round_up(other->address + 2 * other->bytes, LINE) + 2 * LINE;
  }
  return 0;
}

struct allocation *memory_allocate(struct memory *memory, u64 bytes, const char *name, enum ownership ownership,
                                   struct error *error) {
  u64 at_line = ownership != FOR_RUNTIME && bytes <= LARGEST_ALLOCATION ? find_line(memory, bytes) : 0;
  u64 address = at_line ?: bytes <= LARGEST_ALLOCATION ? find_room(memory, bytes) : 0;
  bool is_reachable = ownership == FOR_USER_TO_REACH;
  void *host = !address ? NULL : is_reachable ? pages_allocate_at(address, bytes) : pages_allocate(round_up(bytes, 4));
  if (!host) {
    fail(error, "out of memory: cannot allocate %" PRIu64 " bytes for %s", bytes, name ? name : "a buffer");
    return NULL;
  }
  struct allocation *allocation = insert(memory, address, bytes, host, name);
  allocation->is_reachable = is_reachable;
  memory->at_lines += allocation->is_at_line = at_line;
  return allocation;
}

static struct allocation *borrow(struct memory *memory, const struct allocation *original, u8 *host) {
  struct allocation *allocation = insert(memory, original->address, original->bytes, host, original->name);
  allocation->is_borrowed = true;
  allocation->rights = original->rights;
  allocation->host_visible = original->host_visible;
  return allocation;
}

struct allocation *memory_borrow(struct memory *memory, const struct allocation *original) {
  struct allocation *allocation = borrow(memory, original, original->host);
  allocation->unfilled = original->unfilled;
  return allocation;
}

struct allocation *memory_borrow_copy(struct memory *memory, const struct allocation *original, bool as_it_is) {
  u8 *host = pages_allocate(round_up(original->bytes, 4));
  if (!host) return NULL;
  struct allocation *allocation = borrow(memory, original, host);
  allocation->is_copy = true;
  unfilled_create_copy(allocation, original, as_it_is);
  return allocation;
}

struct allocation *memory_map_host(struct memory *memory, void *host, u64 bytes, const char *name,
                                   struct error *error) {
  u64 address = (uintptr_t)host;
  if (!host || bytes > LARGEST_ALLOCATION) {
    fail(error, "cannot map %" PRIu64 " bytes of host memory at %p", bytes, host);
    return NULL;
  }
  for (struct allocation *other; (other = overlapping(memory, address, bytes)); memory_forget(memory, other)) {
    if (!other->host) continue;
    fail(error, "this host memory overlaps %s, which is mapped already", other->name);
    return NULL;
  }
  struct allocation *allocation = insert(memory, address, bytes, host, name);
  allocation->host_visible = true;
  return allocation;
}

static void release_bytes(struct memory *memory, struct allocation *allocation) {
  if (!allocation->host) return;
  journal_forget(memory, allocation);
  if (!allocation->is_borrowed) rights_free(allocation);

  memory->at_lines -= allocation->is_at_line;
  if (!allocation->is_borrowed || allocation->is_copy) unfilled_free(allocation);
  if (allocation->is_reachable) pages_free_at(allocation->host, allocation->bytes);
  else if (allocation->is_copy || (!allocation->host_visible && !allocation->is_borrowed))
    pages_free(allocation->host, round_up(allocation->bytes, 4));
  allocation->host = NULL;
}

static void destroy(struct memory *memory, struct allocation *allocation) {
  release_bytes(memory, allocation);
  free(allocation->name);
  free(allocation);
}

void memory_forget(struct memory *memory, struct allocation *allocation) {
  if (!allocation->host)
    VEC_EACH (freed, &memory->freed)
      if (*freed == allocation) *freed = NULL;
  size_t after = index_after(memory, allocation->address);
  struct allocation **slot = &memory->table.items[after];
  memmove(slot - 1, slot, (memory->table.count-- - after) * sizeof(void *));
  destroy(memory, allocation);
}

void memory_free(struct memory *memory, struct allocation *allocation) {
  release_bytes(memory, allocation);
  if (memory->freed.count < FREED_REMEMBERED) {
    VEC_PUSH(&memory->freed, allocation);
    return;
  }
  struct allocation **oldest = &memory->freed.items[memory->oldest_freed++ % FREED_REMEMBERED];
  if (*oldest) memory_forget(memory, *oldest);
  *oldest = allocation;
}

void memory_destroy(struct memory *memory) {
  journal_end(memory);
  VEC_EACH (allocation, &memory->table) destroy(memory, *allocation);
  VEC_FREE(&memory->journal.used);
  VEC_FREE(&memory->table);
  VEC_FREE(&memory->freed);
}

struct allocation *memory_find(const struct memory *memory, u64 address, u64 bytes) {
  size_t after = index_after(memory, address);
  struct allocation *allocation = after ? memory->table.items[after - 1] : NULL;
  return allocation && allocation->host && allocation_holds(allocation, address, bytes) ? allocation : NULL;
}

static u64 margin(const struct allocation *allocation) {
  return allocation->host_visible ? JUST_OUTSIDE_HOST : MAX(JUST_OUTSIDE, allocation->bytes);
}

struct allocation *memory_near(const struct memory *memory, u64 address) {
  size_t after = index_after(memory, address);
  struct allocation *below = after ? memory->table.items[after - 1] : NULL;
  struct allocation *above = after < memory->table.count ? memory->table.items[after] : NULL;
  if (below && address - below->address < below->bytes + margin(below)) return below;
  return above && above->address - address <= MIN(margin(above), JUST_OUTSIDE) ? above : NULL;
}

const struct allocation *memory_meant(const struct memory *memory, u64 address, u64 *offset) {
  const struct allocation *meant = memory_find(memory, address + LINE, 1) ?: memory_find(memory, address - LINE, 1);
  // A low half that was sign-extended has lost the high half altogether.
  VEC_EACH (allocation, &memory->table)
    if (!meant && address >> 32 == UINT32_MAX && (*allocation)->is_at_line && (*allocation)->host &&
        (u32)(address - (*allocation)->address) < (*allocation)->bytes)
      meant = *allocation;
  if (meant) *offset = (u32)(address - meant->address);
  return meant;
}
