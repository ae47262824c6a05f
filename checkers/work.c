// The order that streams and the host put launches, copies and fills in.
#include "checkers/work.h"

void stream_clock_join(stream_clock *clock, const stream_clock *other) {
  while (clock->count < other->count) VEC_PUSH(clock, 0);
  for (size_t i = 0; i < other->count; i++) clock->items[i] = MAX(clock->items[i], other->items[i]);
}

const struct work *work_of(const struct work_list *list, u64 group) {
  size_t low = 0, high = list->works.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    const struct work *work = list->works.items[middle];
    if (work_has(work, group)) return work;
    if (work->first_group <= group) low = middle + 1;
    else high = middle;
  }
  return NULL;
}

void work_remember(const struct work_list *list, u64 group) {
  struct work *work = (struct work *)work_of(list, group);
  if (work) work->is_remembered = true;
}

void work_group_id(const struct work *work, u64 group, u32 id[3]) {
  if (work->groups == work->grid[0]) {
    id[0] = (u32)(group - work->first_group);
    id[1] = id[2] = 0;
    return;
  }
  u64 cluster = (group - work->first_group) / work->cluster_groups;
  u32 member = (u32)((group - work->first_group) % work->cluster_groups);
  for (int axis = 0; axis < 3; axis++) {
    u32 size = work->cluster[axis], clusters = work->grid[axis] / size;
    id[axis] = (u32)(cluster % clusters) * size + member % size;
    cluster /= clusters;
    member /= size;
  }
}

i32 work_argument_into(const struct work *work, u64 address, u64 bytes) {
  i32 found = -1;
  for (u32 i = 0; work->arguments && i < work->program->kernel->explicit_count; i++) {
    const struct kernel_argument *argument = &work->program->kernel->arguments[i];
    u64 value = 0;
    if (argument->size == sizeof value) memcpy(&value, work->arguments + argument->offset, sizeof value);
    if (value - address >= bytes) continue;
    if (found >= 0) return -1;
    found = (i32)i;
  }
  return found;
}
