// Whether streams, marks and the host order one work before another.
#include "checkers/race/race.h"

enum relation relation_to(struct scribe *scribe, const struct work *work, u64 group) {
  __auto_type known = &scribe->other_work;
  if (known->own_work == work->first_group && group - known->first_group < known->groups) return known->relation;
  const struct work_list *works = scribe->race->context->works;
  if (group < works->works.items[0]->first_group) return SETTLED;
  const struct work *other = work_of(works, group);
  if (!other) return SETTLED;
  *known = (__typeof__(*known)){work->first_group, other->first_group, other->groups,
                                work_precedes(other, work) ? BEFORE : CONCURRENT};
  return known->relation;
}

void note_handover(struct race *race, struct handover handover) {
  const struct work_list *works = race->context->works;
  handover.from = work_of(works, handover.from)->first_group;
  handover.to = work_of(works, handover.to)->first_group;
  pthread_mutex_lock(&race->lock);
  size_t kept = 0;
  VEC_EACH (old, &race->handovers)
    if (work_of(works, old->from) &&
        (old->from != handover.from || old->to != handover.to || old->is_exact != handover.is_exact))
      race->handovers.items[kept++] = *old;
  race->handovers.count = kept;
  VEC_PUSH(&race->handovers, handover);
  pthread_mutex_unlock(&race->lock);
}

// Clocks do not outlive their work, so a chain between kernels of two streams is also kept whole: what came before
// the one is taken to be before the other, and the one to be before all that follows the other.
bool was_handed_over(struct race *race, const struct work *to, u64 from_group) {
  const struct work_list *works = race->context->works;
  const struct work *from = race->handovers.count ? work_of(works, from_group) : NULL;
  VEC_EACH (handover, &race->handovers) {
    const struct work *writer = work_of(works, handover->from), *reader = work_of(works, handover->to);
    if (!from || !writer || (reader && reader != to && !work_precedes(reader, to))) continue;
    if (from == writer ? reader != to || !handover->is_exact : work_precedes(from, writer)) return true;
  }
  return false;
}
