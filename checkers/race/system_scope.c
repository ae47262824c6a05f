// Copies leaves to their keys at system scope.
#include "checkers/race/system_scope.h"

// NOLINTNEXTLINE(misc-no-recursion): as deep as a serial number has digits
const struct clock *published_to_system(struct heap_cursor *cursor, const struct clock *known,
                                        const struct work_list *works, u32 gpu) {
  if (!(known = clock_flatten(cursor, known))) return NULL;
  if (known->kind == CLOCK_LEAF) {
    const struct work *work = work_of(works, known->group);
    return work && work->gpu == gpu ? clock_edit_leaf(cursor, known, system_leaf_of(known->group), known->size) : NULL;
  }
  const struct clock *all = NULL;
  for (u32 digit = 0; digit < CLOCK_FAN; digit++)
    all = clock_join(cursor, all,
                     published_to_system(cursor, ((const struct clock_node *)known)->children[digit], works, gpu));
  return all;
}
