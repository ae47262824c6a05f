// Takes the accesses of a phase apart by wave.
#include "checkers/race/lds_phase.h"

u32 list_parts(const struct patterned_access *access, u64 group, const u32 *numbers,
               struct logged_access parts[MOST_PARTS]) {
  u16 traits = traits_of(access->class);
  u32 count = 0, index = 0;
  EACH_BIT (wave, access->waves) {
    const struct pattern_part *part = &access->pattern->parts[index];
    u32 start = access->lowest + part->start;
    for (int left = access->distance ? 2 : 1; left; left--, count++, start += (u32)access->distance) {
      parts[count] = (struct logged_access){.sequence = access->sequence + count,
                                            .runs = &part->runs,
                                            .start = start,
                                            .end = start + part->span + access->class.bytes};
      fill_record_with(&parts[count].record, access->class, traits, group, (u32)wave, numbers ? numbers[index] : 0);
    }
    index++;
  }
  return count;
}

bool waves_share_bytes(struct lds_phase *phase, const struct patterned_access *store, size_t lds_bytes) {
  struct patterned_access anywhere = *store;
  anywhere.lowest = 0;
  u64 key = key_of_access(&anywhere);
  if (store->pattern->waves == 1 || is_known_clean(phase, key)) return false;
  struct logged_access parts[MOST_PARTS];
  bool share = false;
  for (u32 i = 0, count = list_parts(store, 0, NULL, parts); i < count && !share; i++) {
    u32 index = store->distance ? i / 2 : i;
    if (store->pattern->parts[index].twin != index) continue;
    share = owners_meet(&phase->of_one_access, &parts[i], parts[i].record.wave);
    owners_mark(&phase->of_one_access, &parts[i], lds_bytes);
  }
  owners_clear(&phase->of_one_access);
  if (!share) note_clean(phase, key);
  return share;
}

bool twins_store_alike(const struct gang_access *store) {
  const struct address_pattern *pattern = store->pattern;
  size_t bytes = divide_up(pattern->bytes, 4) * pattern->lanes * sizeof(u32);
  // A wave's second access could change what its first has stored.
  if (store->distance) return false;
  for (u32 i = 1; i < pattern->waves; i++) {
    u32 twin = pattern->parts[i].twin;
    if (twin != i && memcmp(store->gang->vgprs[i] + store->data, store->gang->vgprs[twin] + store->data, bytes) != 0)
      return false;
  }
  return true;
}

// A wave's accesses complete in order, so only its last matters.
bool phase_is_complete(const struct lds_phase *phase, const struct clock *known) {
  size_t at = phase->unlogged.count;
  for (u32 left = phase->waves; left;) {
    const struct patterned_access *access = &phase->unlogged.items[--at];
    const u32 *number = &phase->numbers.items[access->numbers];
    EACH_BIT (wave, access->waves & left ? access->waves : 0)
      if (*number++ > epochs_of(known)[wave].done[QUEUE_LDS]) return false;
    left &= ~access->waves;
  }
  return true;
}

void phase_free(struct lds_phase *phase) {
  VEC_FREE(&phase->unlogged);
  VEC_FREE(&phase->numbers);
  VEC_FREE(&phase->progress);
  free(phase->of_one_access.of_byte);
}
