// The device's address space. Every guest access is held against this table before host memory is touched.
#pragma once

#include "support/error.h"
#include "support/vec.h"

enum { MAX_CHECKERS = 12 };

struct allocation {
  u64 address, bytes;
  u8 *host;          // NULL once freed
  u64 writable_from; // an offset; the bytes before it are read-only
  char *name;
  bool host_visible;  // the caller's own memory, which it may change at any time
  bool unchecked;     // no race is reported in it
  bool uninitialized; // it began with no defined contents
  void *shadow[MAX_CHECKERS];
};

struct memory {
  VEC(struct allocation *) table; // by address; freed ones stay a while, to be named in findings
  VEC(struct allocation *) freed; // a ring
  size_t oldest_freed;
  u64 next_address;
};

struct allocation *memory_allocate(struct memory *memory, u64 bytes, const char *name, struct error *error);
struct allocation *memory_map_host(struct memory *memory, void *host, u64 bytes, const char *name, struct error *error);
void memory_free(struct memory *memory, struct allocation *allocation);
void memory_forget(struct memory *memory, struct allocation *allocation); // frees it and leaves no trace
void memory_destroy(struct memory *memory);

// The live allocation that holds all of a range, or NULL.
struct allocation *memory_find(const struct memory *memory, u64 address, u64 bytes);
// The allocation, live or freed, that an address lies in or just outside; or NULL.
struct allocation *memory_near(const struct memory *memory, u64 address);

static inline bool allocation_holds(const struct allocation *allocation, u64 address, u64 bytes) {
  u64 offset = address - allocation->address;
  return offset <= allocation->bytes && bytes <= allocation->bytes - offset;
}

static inline u8 *allocation_at(const struct allocation *allocation, u64 address) {
  return allocation->host + (address - allocation->address);
}
