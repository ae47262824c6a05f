// Makes seeded programs of accesses and synchronisation for the two race checkers.
#include "tests/checkers/sync_program.h"

#include "support/hash.h"

struct place {
  u32 group, wave;
};

struct writer {
  struct sync_program *program;
  u32 care; // the chance in percent that a needed step is there
  u32 next_flag, counted;
  bool has_flags, uses_lds, uses_global, whole_lines;
};

u32 draw_below(struct sync_program *program, u32 limit) { return (u32)(hash_mix(++program->random) % limit); }
static u32 below(struct writer *writer, u32 limit) { return draw_below(writer->program, limit); }
static bool chance(struct writer *writer, u32 percent) { return below(writer, 100) < percent; }

static void emit(struct writer *writer, struct place at, struct sync_step step) {
  struct sync_code *code = &writer->program->code[at.group][at.wave];
  step.site = below(writer, 2);
  if (code->count < MOST_STEPS) code->steps[code->count++] = step;
}

static void emit_mostly(struct writer *writer, struct place at, struct sync_step step) {
  if (chance(writer, writer->care)) emit(writer, at, step);
}

static enum queue store_queue(const struct writer *writer) {
  return writer->program->target->generation == GFX9 ? QUEUE_LOAD : QUEUE_STORE;
}

// Makes the access one that the target can encode.
static struct sync_step encoded(const struct writer *writer, struct sync_step step) {
  enum generation generation = writer->program->target->generation;
  bool gives_value = step.access == ACCESS_LOAD || step.returns;
  step.queue = step.space == SPACE_LDS ? QUEUE_LDS
               : step.is_scalar        ? QUEUE_SCALAR
               : gives_value           ? QUEUE_LOAD
                                       : store_queue(writer);
  if (step.is_copy) step.queue = generation == GFX9 ? QUEUE_LOAD : QUEUE_ASYNC;
  if (step.space == SPACE_LDS || step.is_scalar || step.is_copy) step.scope = SCOPE_WAVE;
  else if (generation == GFX11)
    step.scope = step.access == ACCESS_ATOMIC || (step.access == ACCESS_LOAD && step.scope) ? SCOPE_SYSTEM : SCOPE_WAVE;
  else if (generation == GFX9 && step.access == ACCESS_ATOMIC) step.scope = MAX(step.scope, SCOPE_DEVICE);
  else if (generation == GFX12_5 && step.scope == SCOPE_GROUP)
    step.scope = chance((struct writer *)writer, 50) ? SCOPE_WAVE : SCOPE_CLUSTER;
  return step;
}

static void touch_data(struct writer *writer, struct place at) {
  static const u32 widths[] = {1, 2, 4, 4, 4, 8, 16};
  enum generation generation = writer->program->target->generation;
  bool in_lds = writer->uses_lds && (!writer->uses_global || chance(writer, 50));
  struct sync_step step = {.space = in_lds ? SPACE_LDS : SPACE_GLOBAL,
                           .access = below(writer, 2),
                           .value = 1 + below(writer, 4),
                           .bytes = widths[below(writer, COUNT_OF(widths))],
                           .lanes = 1 + below(writer, 4)};
  if (writer->whole_lines) step.bytes = 4, step.lanes = 16;
  if (chance(writer, 12)) {
    step.access = ACCESS_ATOMIC;
    step.bytes = 4;
    step.is_swap = chance(writer, 20);
    step.returns = writer->has_flags && chance(writer, 30);
  }
  bool is_plain = step.access != ACCESS_ATOMIC;
  if (!is_plain || (writer->has_flags && chance(writer, 12)))
    step.scope = chance(writer, 70) ? SCOPE_DEVICE : SCOPE_GROUP;
  step.is_copy = is_plain && chance(writer, 10) &&
                 (generation == GFX12_5 || (generation == GFX9 && in_lds == (step.access == ACCESS_STORE)));
  step.is_flag = in_lds && step.access == ACCESS_LOAD && !step.is_copy && writer->has_flags && chance(writer, 4);
  step.is_scalar = !in_lds && step.access == ACCESS_LOAD && !step.is_copy && chance(writer, 8);
  if (step.is_scalar) step.lanes = 1;
  step.stride = writer->whole_lines ? 4 : step.bytes * (1 + below(writer, 2));
  u32 unit = writer->whole_lines ? 32 : is_plain && chance(writer, 10) ? 1 : step.bytes;
  u32 room = DATA_BYTES - (step.lanes - 1) * step.stride - step.bytes;
  step.address = below(writer, (writer->whole_lines ? room : MIN(room, 24)) / unit + 1) * unit;
  emit(writer, at, encoded(writer, step));
}

static void wait_for(struct writer *writer, struct place at, enum queue queue) {
  emit_mostly(writer, at,
              (struct sync_step){.kind = DO_WAIT,
                                 .queue = queue,
                                 .outstanding = queue != QUEUE_SCALAR && !chance(writer, writer->care)});
}

static void release(struct writer *writer, struct place at, enum scope scope) {
  const struct memory_rules *rules = writer->program->rules;
  for (enum queue queue = QUEUE_LOAD; queue <= QUEUE_ASYNC; queue++)
    if (queue > QUEUE_STORE || scope > SCOPE_GROUP || !rules->group_keeps_order || chance(writer, 50))
      wait_for(writer, at, queue);
  if (scope < SCOPE_DEVICE || rules->writes_through) return;
  emit_mostly(writer, at, (struct sync_step){.kind = DO_WRITE_BACK, .queue = store_queue(writer)});
  wait_for(writer, at, store_queue(writer));
}

static void invalidate(struct writer *writer, struct place at, enum scope scope) {
  if (scope == SCOPE_DEVICE)
    emit_mostly(writer, at, (struct sync_step){.kind = DO_INVALIDATE, .caches = 1 << CACHE_FAR});
  if (scope > SCOPE_GROUP || !writer->program->rules->group_shares_cache)
    emit_mostly(writer, at, (struct sync_step){.kind = DO_INVALIDATE, .caches = 1 << CACHE_NEAR});
  if (chance(writer, 70)) emit(writer, at, (struct sync_step){.kind = DO_INVALIDATE, .caches = 1 << CACHE_SCALAR});
}

static void meet_at_barrier(struct writer *writer, u32 group) {
  for (struct place at = {group, 0}; at.wave < writer->program->waves && writer->program->waves > 1; at.wave++) {
    release(writer, at, SCOPE_GROUP);
    emit(writer, at, (struct sync_step){.kind = DO_SIGNAL});
    if (!chance(writer, writer->care)) touch_data(writer, at);
    emit(writer, at, (struct sync_step){.kind = DO_PASS});
    invalidate(writer, at, SCOPE_GROUP);
  }
}

static void meet_in_cluster(struct writer *writer, u32 first) {
  for (u32 group = first; group < first + writer->program->cluster_groups; group++) {
    meet_at_barrier(writer, group);
    release(writer, (struct place){group, 0}, SCOPE_CLUSTER);
    emit(writer, (struct place){group, 0}, (struct sync_step){.kind = DO_SIGNAL, .whole_cluster = true});
    for (struct place at = {group, 0}; at.wave < writer->program->waves; at.wave++) {
      emit(writer, at, (struct sync_step){.kind = DO_PASS, .whole_cluster = true});
      invalidate(writer, at, SCOPE_CLUSTER);
    }
  }
}

static struct place anywhere(struct writer *writer) {
  return (struct place){below(writer, writer->program->groups), below(writer, writer->program->waves)};
}

// Through a flag of its own, or through a counter that passes on all who have added to it.
static void hand_over(struct writer *writer, struct place from, struct place to) {
  enum scope needed = from.group == to.group ? SCOPE_GROUP : SCOPE_DEVICE,
             scope = chance(writer, writer->care) ? needed : below(writer, 2);
  struct sync_step flag = {.space = needed == SCOPE_GROUP && chance(writer, 60) ? SPACE_LDS : SPACE_GLOBAL,
                           .scope = scope,
                           .bytes = 4,
                           .lanes = 1,
                           .value = 1,
                           .address = DATA_BYTES + 4 * ++writer->next_flag,
                           .access = chance(writer, 60) ? ACCESS_STORE : ACCESS_ATOMIC,
                           .awaited = 1};
  release(writer, from, needed);
  bool by_counter = flag.space == SPACE_GLOBAL && flag.access == ACCESS_ATOMIC && chance(writer, 70);
  if (by_counter) {
    flag.address = DATA_BYTES;
    if (chance(writer, 50)) writer->counted++, emit(writer, anywhere(writer), encoded(writer, flag));
    flag.awaited = ++writer->counted;
  }
  emit(writer, from, encoded(writer, flag));
  flag.is_poll = true;
  flag.value = 0;
  flag.access = chance(writer, 80) ? ACCESS_LOAD : ACCESS_ATOMIC;
  flag.returns = flag.access == ACCESS_ATOMIC;
  emit(writer, to, flag = encoded(writer, flag));
  wait_for(writer, to, flag.queue);
  invalidate(writer, to, needed);
  if (!by_counter && chance(writer, 15))
    emit(writer, to,
         encoded(writer, (struct sync_step){.space = flag.space,
                                            .access = below(writer, 2),
                                            .address = flag.address,
                                            .bytes = 4,
                                            .lanes = 1,
                                            .value = 9}));
}

static void clear_lds(struct writer *writer, u32 group) {
  struct sync_step clear = {.space = SPACE_LDS, .access = ACCESS_STORE, .bytes = 16, .stride = 16};
  clear.address = chance(writer, 50) ? DATA_BYTES : 0;
  clear.lanes = (MEMORY_BYTES - clear.address) / clear.bytes;
  emit_mostly(writer, (struct place){group, below(writer, writer->program->waves)}, encoded(writer, clear));
  if (chance(writer, writer->care)) meet_at_barrier(writer, group);
}

static void choose_machine(struct sync_program *program) {
  static const char *const targets[] = {"gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"};
  program->target = target_named(targets[draw_below(program, COUNT_OF(targets))]);
  program->rules = draw_below(program, 3) ? &program->target->memory : &program->target->other_mode_memory;
  program->cluster_groups = program->target->has_clusters ? 1 + draw_below(program, 2) : 1;
  program->groups = (1 + draw_below(program, MOST_GROUPS / program->cluster_groups)) * program->cluster_groups;
  program->waves = 1 + draw_below(program, MOST_WAVES);
  program->same_value_races = !draw_below(program, 4);
  for (u32 group = 0; group < MOST_GROUPS; group++)
    for (u32 wave = 0; wave < MOST_WAVES; wave++) program->code[group][wave].count = 0;
}

void generate_sync_program(struct sync_program *program, u64 seed) {
  static const u32 cares[] = {70, 90, 96, 100};
  program->random = hash_mix(seed);
  choose_machine(program);
  u32 spaces = 1 + draw_below(program, 3);
  struct writer writer = {.program = program,
                          .care = cares[draw_below(program, COUNT_OF(cares))],
                          .has_flags = draw_below(program, 4),
                          .uses_lds = spaces & 1,
                          .uses_global = spaces & 2,
                          .whole_lines = !draw_below(program, 3)};
  for (u32 group = 0; group < program->groups && writer.has_flags; group++) clear_lds(&writer, group);
  struct place owner = anywhere(&writer);
  for (u32 hops = 2 + below(&writer, 6); hops; hops--) {
    for (u32 accesses = below(&writer, 3); accesses; accesses--) touch_data(&writer, owner);
    while (!chance(&writer, writer.has_flags ? writer.care : writer.care - 40)) touch_data(&writer, anywhere(&writer));
    struct place next = anywhere(&writer);
    if (!writer.has_flags || chance(&writer, 35)) next.group = owner.group;
    u32 cluster = owner.group / program->cluster_groups;
    if (next.group == owner.group && (!writer.has_flags || chance(&writer, 60))) meet_at_barrier(&writer, owner.group);
    else if (next.group != owner.group && next.group / program->cluster_groups == cluster && chance(&writer, 60))
      meet_in_cluster(&writer, cluster * program->cluster_groups);
    else hand_over(&writer, owner, next);
    owner = next;
  }
  touch_data(&writer, owner);
}
