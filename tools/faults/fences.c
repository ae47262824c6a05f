// Finds fences. One ends at the next access, barrier or call, since the compiler moves none of those across it.
#include "tools/faults/fences.h"

enum { LONGEST_FENCE = 64 }; // lines; it keeps the search linear

enum counter store_counter(const struct listing *listing) {
  const struct wait_rules *waits = listing->function->config.target->waits;
  return waits->counter[waits->store_queue];
}

static bool ends_fence(const struct insn *insn) {
  bool accesses = (insn->memory.reads || insn->memory.writes) && insn->unit != UNIT_SMEM;
  return accesses || insn->flags & INSN_BARRIER || insn->flow == FLOW_CALL;
}

static bool awaits_stores(const struct listing *listing, const struct insn *insn) {
  return insn->flags & INSN_WAIT && insn->wait[store_counter(listing)] == 0;
}

static void extend(struct fence *fence, const struct listing *listing, const struct line *from, int step,
                   bool releases) {
  const struct line *line = from;
  for (int left = LONGEST_FENCE; left && (line = listing_beside(listing, line, step)) && !ends_fence(line->insn);
       left--) {
    const struct memory_use *memory = &line->insn->memory;
    if (releases ? memory->invalidates : memory->writes_back) return; // the other kind of fence
    if (!(releases ? memory->writes_back || awaits_stores(listing, line->insn) : memory->invalidates)) continue;
    fence->first = fence->first ? MIN(fence->first, line) : line;
    fence->last = fence->last ? MAX(fence->last, line) : line;
  }
}

struct fence release_fence_of(const struct listing *listing, const struct line *access) {
  struct fence fence = {0};
  if (access->insn->memory.writes && !access->insn->memory.is_copy) extend(&fence, listing, access, -1, true);
  if (store_counter(listing) == COUNTER_STORE) return fence;
  // Where one counter serves loads and stores, a wait before the write-back, or without one, is for a loaded value.
  while (fence.first && !fence.first->insn->memory.writes_back)
    fence.first = fence.first < fence.last ? fence.first + 1 : NULL;
  return fence;
}

struct fence acquire_fence_of(const struct listing *listing, const struct line *access) {
  struct fence fence = {0};
  const struct insn *insn = access->insn;
  bool is_marked = insn->memory.writes || insn->memory.scope > SCOPE_WAVE || insn->unit == UNIT_LDS;
  if (insn->memory.reads && !insn->memory.is_copy && is_marked) extend(&fence, listing, access, 1, false);
  return fence;
}

struct fence fence_around(const struct listing *listing, const struct line *cache_operation) {
  struct fence fence = {cache_operation, cache_operation};
  bool releases = cache_operation->insn->memory.writes_back;
  if (!releases) extend(&fence, listing, cache_operation, -1, false);
  extend(&fence, listing, cache_operation, 1, releases);
  return fence;
}
