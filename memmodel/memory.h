// The device's address space. Every guest access is held against this table before host memory is touched.
#pragma once

#include "isa/access.h"
#include "support/error.h"
#include "support/vec.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_CHECKERS = 12 };

struct allocation {
  u64 address, bytes;
  u8 *host;          // NULL once freed
  u64 writable_from; // an offset; the bytes before it are read-only
  char *name;
  u64 allocated_at, freed_at; // see consan_set_origin
  bool is_image;              // of a code object

  bool host_visible;  // the caller's own memory, which it may change at any time
  bool is_reachable;  // `host` is its address, and the caller writes it unseen between works
  bool unchecked;     // no race is reported in it
  bool uninitialized; // it began with no defined contents
  bool is_borrowed;   // it is another machine's
  bool is_copy;       // borrowed, but with bytes of its own

  bool is_slab;              // see slab.h
  bool is_fine_grained;      // atomics of system scope are coherent in it while kernels run
  bool is_advised_coarse;    // see consan_advise_coarse_grain
  bool is_at_line;           // see memory_allocate
  _Atomic u8 uses;           // enum memory_use_bit, since the journal began
  struct unfilled *unfilled; // see fresh.h; NULL if it began as zeros
  struct lifetime *lifetime; // see emu/lifetime.h; NULL unless it begins or ends in a stream
  struct rights *rights;     // see rights.h; NULL while every GPU may read and write all of it
  u8 **first_pages;          // see journal.h
  u8 *written_bytes;         // see consan_log_writes
  void *shadow[MAX_CHECKERS];
};

struct memory {
  VEC(struct allocation *) table; // by address; freed ones stay a while, to be named in findings
  VEC(struct allocation *) freed; // a ring
  size_t oldest_freed;
  u64 next_address, next_line;
  size_t at_lines; // live allocations
  struct journal {
    pthread_mutex_t lock;
    VEC(struct allocation *) used;
    bool is_kept, keeps_all;
  } journal;
};

// A buffer of the user's goes across a 4 GiB line, or just below one if it is too small, so that a lost carry or a
// sign-extended half of its address shows.
enum ownership { FOR_RUNTIME, FOR_USER, FOR_USER_TO_REACH };
struct allocation *memory_allocate(struct memory *memory, u64 bytes, const char *name, enum ownership ownership,
                                   struct error *error);
// They give another machine's allocation the same place here.
struct allocation *memory_borrow(struct memory *memory, const struct allocation *original);
// NULL if the host has no room. See journal_rewind for `as_it_is`.
struct allocation *memory_borrow_copy(struct memory *memory, const struct allocation *original, bool as_it_is);
struct allocation *memory_map_host(struct memory *memory, void *host, u64 bytes, const char *name, struct error *error);
void memory_free(struct memory *memory, struct allocation *allocation);
void memory_forget(struct memory *memory, struct allocation *allocation); // frees it and leaves no trace
void memory_destroy(struct memory *memory);

// The live allocation that holds all of a range, or NULL.
struct allocation *memory_find(const struct memory *memory, u64 address, u64 bytes);
// The allocation, live or freed, that an address lies in or just outside; or NULL.
struct allocation *memory_near(const struct memory *memory, u64 address);

// The live allocation that a wild address would lie in, had the high half been right; or NULL.
const struct allocation *memory_meant(const struct memory *memory, u64 address, u64 *offset);

// Mostly differs between neighbouring allocations, and not within one.
static inline u64 allocation_slot(u64 address) {
  return address >> 44 ? (address + (1ULL << 31)) >> 32 : address >> 28;
}

static inline bool allocation_holds(const struct allocation *allocation, u64 address, u64 bytes) {
  u64 offset = address - allocation->address;
  return offset <= allocation->bytes && bytes <= allocation->bytes - offset;
}

static inline u8 *allocation_at(const struct allocation *allocation, u64 address) {
  return allocation->host + (address - allocation->address);
}
