// How a global access takes effect: in pieces, each within one shard of the address space, so that shards can be
// committed side by side. Whoever wants to see the pieces of an access pins a note to it.
#pragma once

#include "isa/insn.h"
#include "memmodel/memory.h"

enum { SHARD_BYTES = 4096, SHARDS = 64 };

static inline u32 shard_of(u64 address) { return address / SHARD_BYTES % SHARDS; }

struct piece {
  struct allocation *allocation;
  u64 address;
  u32 bytes;
  u32 lane;         // whose bytes begin at `start`; the next lanes' follow
  u64 start;        // at or before `address`
  const u8 *before; // memory, as yet unchanged
  const u8 *after;  // NULL for a load
};

struct note {
  struct note *next;
  void (*on_piece)(struct note *note, const struct piece *piece);
  // May be NULL. Pieces are about to start at these scattered addresses.
  void (*look_ahead)(struct note *note, const struct allocation *allocation, const u64 *addresses, u32 count);
};

// Shows the notes those of the bytes that lie in `shards` (a bit each), then stores `after` unless it is NULL.
void commit_bytes(struct note *notes, struct allocation *allocation, u64 address, u32 bytes, u32 lane, const u8 *after,
                  u64 shards);
// Carries out one lane's atomic, which is aligned, and returns the old value.
u64 commit_atomic(struct note *notes, struct allocation *allocation, u64 address, u32 bytes, u32 lane,
                  atomic_fn *atomic, u64 data, u64 second);
