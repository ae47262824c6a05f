// A sorted list of windows that covers the allocation.
#include "memmodel/rights.h"

struct window {
  u64 start; // it ends where the next starts
  u64 readers, writers;
};

struct rights {
  VEC(struct window) windows;
};

static const struct window *window_at(const struct rights *rights, u64 address) {
  size_t low = 1, high = rights->windows.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (rights->windows.items[middle].start <= address) low = middle + 1;
    else high = middle;
  }
  return &rights->windows.items[low - 1];
}

static void append(struct rights *rights, struct window window) {
  const struct window *last = rights->windows.count ? &rights->windows.items[rights->windows.count - 1] : NULL;
  if (!last || last->readers != window.readers || last->writers != window.writers) VEC_PUSH(&rights->windows, window);
}

void rights_set(struct allocation *allocation, u64 address, u64 bytes, u64 readers, u64 writers) {
  if (!allocation->rights) append(allocation->rights = NEW(struct rights), (struct window){0, ~0ULL, ~0ULL});
  struct rights old = *allocation->rights, *rights = allocation->rights;
  const struct window *at_end = window_at(&old, address + bytes);
  *rights = (struct rights){0};
  VEC_EACH (window, &old.windows)
    if (window->start < address) append(rights, *window);
  append(rights, (struct window){address, readers, writers});
  append(rights, (struct window){address + bytes, at_end->readers, at_end->writers});
  VEC_EACH (window, &old.windows)
    if (window > at_end) append(rights, *window);
  VEC_FREE(&old.windows);
}

void rights_free(struct allocation *allocation) {
  if (allocation->rights) VEC_FREE(&allocation->rights->windows);
  free(allocation->rights);
  allocation->rights = NULL;
}

static bool allows(const struct rights *rights, u64 first, u64 last, enum access_kind kind, u32 gpu) {
  for (const struct window *window = window_at(rights, first), *end = window_at(rights, last); window <= end; window++)
    if (!((kind == ACCESS_LOAD ? window->readers : window->writers) >> gpu & 1)) return false;
  return true;
}

u64 rights_refused_lanes(const struct allocation *allocation, const struct access *access, u32 gpu) {
  u64 lanes = 0, last_byte = access->base + access->bytes - 1;
  if (allows(allocation->rights, access->base + access->lowest, last_byte + access->highest, access->kind, gpu))
    return 0;
  EACH_BIT (lane, access->lanes) {
    u64 address = access->base + access->offset[lane];
    bool is_refused = allocation_holds(allocation, address, access->bytes) &&
                      !allows(allocation->rights, address, address + access->bytes - 1, access->kind, gpu);
    lanes |= (u64)is_refused << lane;
  }
  return lanes;
}

u64 rights_readers(const struct allocation *allocation, u64 address) {
  return allocation->rights ? window_at(allocation->rights, address)->readers : ~0ULL;
}
