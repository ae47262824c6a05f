// Applies a global access to memory piece by piece, and shows each piece to the notes first.
#include "memmodel/piece.h"

#include "memmodel/journal.h"

static void show(struct note *notes, const struct piece *piece) {
  for (struct note *note = notes; note; note = note->next) note->on_piece(note, piece);
}

void commit_bytes(struct note *notes, struct allocation *allocation, u64 address, u32 bytes, u32 lane, const u8 *after,
                  u64 shards) {
  struct piece piece = {.allocation = allocation, .address = address, .lane = lane, .start = address};
  for (u32 done = 0; done < bytes; done += piece.bytes, piece.address += piece.bytes) {
    piece.bytes = (u32)MIN(bytes - done, SHARD_BYTES - piece.address % SHARD_BYTES);
    if (!(shards >> shard_of(piece.address) & 1)) continue;
    u8 *memory = allocation_at(allocation, piece.address);
    piece.before = memory;
    piece.after = after ? after + done : NULL;
    show(notes, &piece);
    if (after && allocation->first_pages) journal_keep_page(allocation, piece.address);
    if (after) memcpy(memory, piece.after, piece.bytes);
  }
}

// The host may be using atomics on the same word.
static u64 update_shared(void *memory, u32 bytes, atomic_fn *atomic, u64 data, u64 second) {
  u64 wide = 0;
  u32 narrow = 0;
  if (bytes == 8)
    while (!__atomic_compare_exchange_n((u64 *)memory, &wide, atomic(wide, data, second), true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
      continue;
  else
    while (!__atomic_compare_exchange_n((u32 *)memory, &narrow, (u32)atomic(narrow, data, second), true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      continue;
  return wide | narrow;
}

u64 commit_atomic(struct note *notes, struct allocation *allocation, u64 address, u32 bytes, u32 lane,
                  atomic_fn *atomic, u64 data, u64 second) {
  u8 *memory = allocation_at(allocation, address);
  if (allocation->first_pages) journal_keep_page(allocation, address);
  u64 old = allocation->host_visible ? update_shared(memory, bytes, atomic, data, second)
            : bytes == 4             ? *(u32 *)memory
                                     : *(u64 *)memory;
  u64 new = atomic(old, data, second);
  show(notes, &(struct piece){allocation, address, bytes, lane, address, (const u8 *)&old, (const u8 *)&new});
  if (allocation->host_visible) return old;
  if (bytes == 4) memcpy(memory, &new, 4);
  else memcpy(memory, &new, 8);
  return old;
}
