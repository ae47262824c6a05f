// A move takes a wave through one access to LDS or global memory, and on to the next. Two searches use moves:
//
//   apart     each wave by itself, while any word may hold any value that some move has stored there. It takes
//             any number of waves, and does for locks and flags.
//   together  the states of all waves and words at once. It is exact, and so does for counts, but only for a few waves.
#include "emu/cycle.h"

#include "emu/wave_copy.h"
#include "memmodel/transfer.h"
#include "support/hash.h"

enum {
  MOST_WORDS = 16,
  MOST_VALUES = 16,
  MOST_WAVES_TOGETHER = 24,
  MOST_STATES = 1 << 19,
  MOST_LOCAL_WORDS = 16 << 20,
  WORDS_PER_INSTRUCTION = 64
};

// Of the words that moves have changed. Each is XORed with what memory holds, so that a word which is new needs no
// entry.
struct changes {
  u32 of[MOST_WORDS];
};

struct search {
  struct wave_copy mover;
  struct changes changes; // that it sees and makes
  u32 words_read;         // a bit for each
  struct spin *spin;

  i64 budget;
  bool some_may_end; // since that lets no other wave start, or pass a barrier
  struct changing_word {
    u64 name;
    u32 values[MOST_VALUES], value_count;
  } words[MOST_WORDS];
  u32 word_count;
  bool has_new_value, has_too_many_values;
  VEC(struct wave_copy *) locals; // the states of single waves
  struct map local_numbers;       // by hash, plus 1
  size_t local_words;
};

static struct changing_word *find_word(struct search *search, u64 name) {
  for (u32 i = 0; i < search->word_count; i++)
    if (search->words[i].name == name) return &search->words[i];
  return NULL;
}

static void note_value(struct search *search, struct changing_word *word, u32 value) {
  for (u32 i = 0; i < word->value_count; i++)
    if (word->values[i] == value) return;
  search->has_new_value = true;
  search->has_too_many_values |= word->value_count == MOST_VALUES;
  if (word->value_count < MOST_VALUES) word->values[word->value_count++] = value;
}

static bool change_byte(struct search *search, u64 name, u32 shift, u8 difference) {
  struct changing_word *word = find_word(search, name);
  if (!word && !difference) return true;
  if (!word && search->word_count == MOST_WORDS) return false;
  if (!word) *(word = &search->words[search->word_count++]) = (struct changing_word){name, .value_count = 1};
  u32 *change = &search->changes.of[word - search->words];
  *change = (*change & ~(0xffU << shift)) | (u32)difference << shift;
  return true;
}

static bool access_lane(struct search *search, const struct access *access, u32 lane) {
  const struct allocation *allocation;
  const u8 *held = bytes_behind(&search->mover, access, lane, &allocation);
  if (!held || (allocation && allocation->host_visible)) return false;
  u64 address = access->base + access->offset[lane], old[8] = {0}, new[8];
  bool changes = false;
  memcpy(old, held, access->bytes);
  for (u32 byte = 0; byte < access->bytes; byte++) {
    const struct changing_word *word = find_word(search, dword_name(search->mover.live, access->space, address + byte));
    if (!word) continue;
    changes = true;
    search->words_read |= 1U << (word - search->words);
    ((u8 *)old)[byte] ^= (u8)(search->changes.of[word - search->words] >> (address + byte) % 4 * 8);
  }
  if (access->kind == ACCESS_STORE) lane_to_bytes(access, access->data, lane, new);
  if (access->kind == ACCESS_ATOMIC) new[0] = atomic_result(access, lane, old[0]);
  for (u32 byte = 0; access->kind != ACCESS_LOAD && byte < access->bytes; byte++)
    if (!change_byte(search, dword_name(search->mover.live, access->space, address + byte), (address + byte) % 4 * 8,
                     ((u8 *)new)[byte] ^ held[byte]))
      return false;
  if (!access->result) return true;
  // A word that stays as it is, such as the one that is polled under the lock, says more than the lock does.
  if (!changes && access->kind == ACCESS_LOAD && allocation != search->mover.live->group->cluster->dispatch->packet)
    *search->spin = (struct spin){access->insn, UINT8_MAX, access->space, allocation, address, .value = old[0]};
  else spin_note_read(search->spin, access, lane, allocation, old[0]);
  lane_from_bytes(access, lane, old);
  return true;
}

static enum step access_in_search(struct wave *wave, struct access *access) {
  struct search *search = CONTAINER_OF(wave, struct search, mover.wave);
  if (access->space == SPACE_SCRATCH) return wave_copy_access_scratch(&search->mover, access) ? STEP_NEXT : STEP_FAULT;
  EACH_BIT (lane, access->lanes)
    if (!access_lane(search, access, (u32)lane)) return STEP_FAULT;
  return STEP_NEXT;
}

// The number of the state that `wave` is in; or -1 if there is no more room.
static i32 local_number(struct search *search, const struct wave_copy *wave) {
  u64 hash = wave_state_hash(&wave->wave, &wave->scratch, *wave->step) + (uintptr_t)wave->live;
  uintptr_t known = (uintptr_t)map_get(&search->local_numbers, hash);
  if (known) return (i32)known - 1;
  if ((search->local_words += wave_copy_words(wave) + sizeof *wave / sizeof(u32)) > MOST_LOCAL_WORDS) return -1;
  struct wave_copy *kept = allocate_aligned(sizeof *kept);
  wave_copy_assign(kept, wave);
  VEC_PUSH(&search->locals, kept);
  map_put(&search->local_numbers, hash, (void *)search->locals.count); // NOLINT(performance-no-int-to-ptr): a number
  return (i32)search->locals.count - 1;
}

static void forget_locals(struct search *search) {
  VEC_EACH (local, &search->locals) {
    wave_copy_free(*local);
    free(*local);
  }
  search->locals.count = search->local_words = 0;
  map_free(&search->local_numbers);
}

static i32 first_local(struct search *search, const struct live_wave *live) {
  struct wave_copy first;
  wave_copy_create(&first, live, access_in_search);
  i32 number = local_number(search, &first);
  wave_copy_free(&first);
  return number;
}

enum { GETS_AWAY = -1, ENDS = -2 };

// With search->changes. Returns the state that it leads to, or one of those.
static i32 move(struct search *search, i32 local, struct standing *wave) {
  struct wave_copy *mover = &search->mover;
  if (mover->live != wave->live) {
    wave_copy_free(mover);
    *mover = (struct wave_copy){0};
  }
  wave_copy_assign(mover, search->locals.items[local]);
  search->words_read = 0;
  search->spin = &wave->spin;
  search->budget -= (i64)(wave_copy_words(mover) / WORDS_PER_INSTRUCTION);
  u32 signals = wave->spin.signals;
  enum step step;
  do {
    const struct insn *insn = *mover->step;
    bool is_timed =
        insn->flags & INSN_CLOCK || (insn->flags & INSN_BARRIER && (insn->operand[0].written || insn->implicit_writes));
    if (is_timed || --search->budget < 0) return GETS_AWAY;
    if (!can_follow(step = wave_copy_run(mover))) return step == STEP_END ? ENDS : GETS_AWAY;
    if (step == STEP_BARRIER) signals |= signalled_barriers(mover);
    if (step == STEP_TAKEN && !wave->spin.insn) wave->spin.insn = insn;
  } while (step != STEP_TAKEN && step != STEP_JUMP && !(*mover->step)->memory.reads && !(*mover->step)->memory.writes);
  wave->spin.signals = signals;
  return local_number(search, mover);
}

// Tries the move with each choice of values for the words in `open`.
// NOLINTNEXTLINE(misc-no-recursion): once for each word that one instruction reads
static bool move_with_any_values(struct search *search, i32 local, struct standing *wave, struct changes chosen,
                                 u32 open) {
  if (open) {
    u32 word = (u32)__builtin_ctz(open);
    for (u32 i = 0; i < search->words[word].value_count; i++) {
      chosen.of[word] = search->words[word].values[i];
      if (!move_with_any_values(search, local, wave, chosen, open & (open - 1))) return false;
    }
    return true;
  }
  search->changes = chosen;
  if (move(search, local, wave) < 0) return false;
  for (u32 i = 0; i < search->word_count; i++) note_value(search, &search->words[i], search->changes.of[i]);
  return !search->has_too_many_values;
}

static bool search_apart(struct search *search, standing_list *waves) {
  do {
    search->has_new_value = false;
    VEC_EACH (wave, waves) {
      forget_locals(search);
      if (wave->spins && first_local(search, wave->live) < 0) return false;
      for (i32 local = 0; (size_t)local < search->locals.count; local++)
        if (!move_with_any_values(search, local, wave, (struct changes){0}, 0) ||
            (search->words_read && !move_with_any_values(search, local, wave, (struct changes){0}, search->words_read)))
          return false;
    }
  } while (search->has_new_value);
  return true;
}

struct joint_state {
  struct changes changes;
  i32 locals[MOST_WAVES_TOGETHER];
};

// Where a move from one state of a wave, and of memory, has led.
struct known_move {
  struct changes changes;
  i32 local;
};

static const struct known_move *move_as_before(struct search *search, struct map *moves, struct arena *arena,
                                               const struct joint_state *state, size_t mover, struct standing *wave) {
  u64 key = fnv1a_more(hash_mix((u64)state->locals[mover]), &state->changes, sizeof state->changes);
  struct known_move *known = map_get(moves, key);
  if (known) return known;
  search->changes = state->changes;
  i32 local = move(search, state->locals[mover], wave);
  map_put(moves, key, known = arena_copy(arena, &(struct known_move){search->changes, local}, sizeof *known));
  return known;
}

static bool search_together(struct search *search, standing_list *waves) {
  struct standing *movers[MOST_WAVES_TOGETHER];
  struct joint_state first = {0};
  size_t count = 0;
  forget_locals(search);
  VEC_EACH (wave, waves) {
    if (!wave->spins) continue;
    if (count == MOST_WAVES_TOGETHER || (first.locals[count] = first_local(search, wave->live)) < 0) return false;
    movers[count++] = wave;
  }
  VEC(struct joint_state) open = {0};
  struct map seen = {0}, moves = {0};
  struct arena arena = {0};
  bool is_closed = true;
  VEC_PUSH(&open, first);
  while (open.count && is_closed) {
    struct joint_state state = open.items[--open.count];
    for (size_t mover = 0; mover < count && is_closed; mover++) {
      if (state.locals[mover] == ENDS) continue;
      const struct known_move *known = move_as_before(search, &moves, &arena, &state, mover, movers[mover]);
      struct joint_state next = state;
      next.changes = known->changes;
      next.locals[mover] = known->local;
      size_t left = 0;
      for (size_t i = 0; i < count; i++) left += next.locals[i] != ENDS;
      is_closed = (known->local >= 0 || (known->local == ENDS && search->some_may_end && left)) &&
                  seen.count < MOST_STATES && --search->budget > 0;
      u64 key = fnv1a(&next, sizeof next.changes + count * sizeof *next.locals);
      if (map_get(&seen, key)) continue;
      map_put(&seen, key, search);
      VEC_PUSH(&open, next);
    }
  }
  VEC_FREE(&open);
  map_free(&seen);
  map_free(&moves);
  arena_free(&arena);
  return is_closed;
}

// A wave stays at a barrier that nobody in its cluster signals. Returns whether any other is now let go.
static bool let_signalled_go(standing_list *waves) {
  bool any = false;
  for (size_t first = 0, end; first < waves->count; first = end) {
    const struct cluster *cluster = waves->items[first].live->group->cluster;
    u32 signals = 0;
    for (end = first; end < waves->count && waves->items[end].live->group->cluster == cluster; end++)
      signals |= waves->items[end].spin.signals;
    for (struct standing *wave = waves->items + first; wave < waves->items + end; wave++)
      if (!wave->spins && signals >> wave->live->awaited_barrier & 1) any = wave->spins = true;
  }
  return any;
}

static bool holds_with(bool (*search_by)(struct search *, standing_list *), i64 budget, bool some_may_end,
                       standing_list *waves) {
  struct search *search = allocate_aligned(sizeof *search);
  search->some_may_end = some_may_end;
  search->budget = budget;
  VEC_EACH (wave, waves) *wave = (struct standing){.live = wave->live, .spins = wave->live->status != WAVE_AT_BARRIER};
  bool holds;
  do holds = search_by(search, waves);
  while (holds && let_signalled_go(waves));
  forget_locals(search);
  VEC_FREE(&search->locals);
  wave_copy_free(&search->mover);
  free(search);
  return holds;
}

bool prove_cycle(const struct consan_device *machine, i64 budget, bool is_overdue, standing_list *waves) {
  waves->count = 0;
  VEC_EACH (slot, &machine->slots) {
    if (!(*slot)->cluster) return false;
    EACH_GROUP (group, (*slot)->cluster)
      EACH_LIVE_WAVE (live, group) VEC_PUSH(waves, (struct standing){.live = live});
  }
  const struct dispatch *first = machine->running.items[0];
  bool some_may_end = is_overdue && machine->running.count == 1 && first->admitted == first->clusters &&
                      first->job->work.group_waves * first->job->work.cluster_groups == 1;
  if (!holds_with(search_apart, budget, false, waves) && !holds_with(search_together, budget, some_may_end, waves))
    return false;
  VEC_EACH (wave, waves) wave->spin.is_in_cycle = true;
  return true;
}
