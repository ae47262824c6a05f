// The hooks of the checker of doubtful values.
#include "checkers/doubt/doubt.h"

#include "checkers/doubt/buffers.h"
#include "checkers/doubt/following.h"

struct doubt {
  const struct check_context *context;
  struct copy_marks copy;
};

static void *create(const struct check_context *context) {
  struct doubt *doubt = NEW(struct doubt);
  doubt->context = context;
  return doubt;
}

static void on_allocate(void *self, struct allocation *allocation) {
  buffer_marks_create(((struct doubt *)self)->context, allocation);
}
static void on_free(void *self, struct allocation *allocation) {
  buffer_marks_destroy(((struct doubt *)self)->context, allocation);
}

static void on_copy(void *self, const struct work *work, u64 round, const struct piece *piece) {
  struct doubt *doubt = self;
  buffer_marks_on_copy(doubt->context, &doubt->copy, work, round, piece);
}

static void *create_group(void *self, struct group_info *info) {
  struct followed_group *group = allocate(sizeof *group + info->work->group_waves * sizeof *group->waves);
  group->context = ((struct doubt *)self)->context;
  group->info = info;
  group->unwritten = group->context->suspects ? NULL : unwritten_at_entry(info->work->program);
  for (u32 wave = 0; wave < info->work->group_waves; wave++)
    group->waves[wave].registers.words = set_words(info->work->program);
  lds_marks_create(&group->lds, info->work->lds_bytes);
  return group;
}

static void begin_group(void *state) {
  struct followed_group *group = state;
  bool only_suspects = group->context->suspects;
  if (group->lds.bytes) lds_marks_reset(&group->lds, only_suspects);
  if (group->origins.count) {
    map_free(&group->origins);
    arena_reset(&group->arena);
  }
  group->moving.count = 0;
  group->doubting = group->unsettled = (u32)low_bits(group->info->waves);
  for (struct followed_wave *wave = group->waves; wave < group->waves + group->info->waves; wave++) {
    wave->wave = NULL;
    wave->scratch.bytes = 0;
    wave->scratch.starts_certain = only_suspects;
  }
}

static void destroy_group(void *state) {
  struct followed_group *group = state;
  for (struct followed_wave *wave = group->waves; wave < group->waves + group->info->work->group_waves; wave++) {
    doubtful_registers_free(&wave->registers);
    free(wave->scratch.lanes);
    free(wave->arms);
  }
  free(group->lds.certain);
  map_free(&group->origins);
  arena_free(&group->arena);
  trials_destroy(group->trials);
  VEC_FREE(&group->moving);
  free(group);
}

static void enter_stretch(struct followed_group *group, struct followed_wave *own, const struct stretch *stretch) {
  struct doubtful_registers *registers = &own->registers;
  if (!pass_stretch(registers, stretch, exec_mask(own->wave))) {
    step_from_here(group, own);
    return;
  }
  own->next = stretch + 1;
  own->wave->is_stepped = sets_meet(registers->any, own->next->from_here, registers->words);
  if (!sets_meet(registers->any, registers->any, registers->words))
    group->doubting &= ~(1U << own->wave->identity.wave_in_group);
}

ALWAYS_INLINE void enter_block(struct followed_group *group, struct wave *wave, const struct block *block,
                               const struct stretch *stretches) {
  u32 number = wave->identity.wave_in_group;
  struct followed_wave *own = &group->waves[number];
  struct doubtful_registers *registers = &own->registers;
  if (!own->wave) {
    own->wave = wave;
    if (!doubtful_registers_begin(registers, group->unwritten, exec_mask(wave))) group->doubting &= ~(1U << number);
  }
  if (UNLIKELY(own->arms) && own->arms->join == block) leave_arms(own);
  if (UNLIKELY(own->arms)) step_from_here(group, own);
  else if (wave->is_stepped || sets_meet(registers->any, stretches->from_here, registers->words))
    enter_stretch(group, own, stretches);
}

static NOINLINE void enter_block_in_doubt(struct followed_group *group, const struct gang *gang, struct block *block) {
  const struct stretch *stretches = stretches_of(group->info->work->program, block);
  u32 words = group->waves->registers.words, stepped = 0;
  if (!(group->unsettled & gang->numbers) && !sets_meet(group->any, stretches->from_here, words)) return;
  EACH_WAVE(wave, gang) {
    if (group->doubting >> wave->identity.wave_in_group & 1) enter_block(group, wave, block, stretches);
    stepped |= (u32)wave->is_stepped << wave->identity.wave_in_group;
  }
  group->unsettled = (group->unsettled & ~gang->numbers) | stepped;
  for (u32 i = 0; i < words && group->doubting; i++) {
    u64 any = 0;
    EACH_BIT (number, group->doubting & ~group->unsettled) any |= group->waves[number].registers.any[i];
    group->any[i] = any;
  }
}

static void on_block(void *state, const struct gang *gang, struct block *block) {
  if (((struct followed_group *)state)->doubting & gang->numbers) enter_block_in_doubt(state, gang, block);
}

static void on_step(void *state, const struct event *event) {
  struct followed_group *group = state;
  struct followed_wave *own = &group->waves[event->wave];
  while (own->next && own->next->first && event->insn >= own->next->first) enter_stretch(group, own, own->next);
  if (!own->next) follow_step(group, event);
}

static void on_access(void *state, struct access_event *event) { follow_access(state, event); }

static bool takes_gang_access(void *state, const struct gang_access_event *event) {
  return is_certain_for_gang(state, event);
}

static void on_gang_access(void *state, struct gang_access_event *event) {
  struct followed_group *group = state;
  if (event->access->kind == ACCESS_LOAD) return;
  if (event->access->space == SPACE_LDS) lds_marks_store_gang(&group->lds, event->access);
  else buffer_marks_store_gang(group->context, event);
}

static void on_inactive_source(void *state, const struct event *event, u64 lanes) {
  struct followed_group *group = state;
  struct followed_wave *own = &group->waves[event->wave];
  const struct operand *result = &event->insn->operand[0];
  if (group->context->suspects || result->kind != OPERAND_VECTOR) return;
  struct origin origin = {event->insn, NULL, 0, FROM_INACTIVE_LANE, 0, (u8)event->wave, (u8)__builtin_ctzll(lanes),
                          true};
  for (u32 reg = result->reg; reg < MIN((u32)result->reg + result->count, own->wave->vgprs); reg++)
    EACH_BIT (lane, lanes) add_doubt(&own->registers, FIRST_VECTOR_BIT + reg, (u32)lane, ~0U, &origin);
  step_from_here(group, own);
}

const struct checker doubt_checker = {.name = "uninitialized",
                                      .create = create,
                                      .destroy = free,
                                      .on_allocate = on_allocate,
                                      .on_free = on_free,
                                      .on_copy = on_copy,
                                      .create_group = create_group,
                                      .destroy_group = destroy_group,
                                      .begin_group = begin_group,
                                      .on_block = on_block,
                                      .on_step = on_step,
                                      .on_inactive_source = on_inactive_source,
                                      .on_access = on_access,
                                      .takes_gang_access = takes_gang_access,
                                      .on_gang_access = on_gang_access};

static void note_write(void *context, struct access_event *event) {
  if (event->access->space == SPACE_GLOBAL && event->access->kind != ACCESS_LOAD)
    buffer_marks_store(context, event, false);
}

static void note_gang_write(void *context, struct gang_access_event *event) {
  if (event->access->space == SPACE_GLOBAL && event->access->kind != ACCESS_LOAD)
    buffer_marks_store_gang(context, event);
}

const struct checker written_checker = {.name = "written", .on_access = note_write, .on_gang_access = note_gang_write};
