// Makes seeded programs of accesses and synchronisation for the two race checkers.
#include "tests/checkers/sync_program.h"

#include "support/hash.h"
#include "tests/checkers/sync_assembly.h"

// The last role of a large grid is the crowd's: every further workgroup runs it.
enum {
  MOST_ROLES = 5,
  MOST_WAVES = 3,
  CROWD_COUNTER = DATA_BYTES,
  SPARE_COUNTERS = DATA_BYTES + 4,
  FIRST_FLAG = DATA_BYTES + 20
};

struct actor {
  u32 step, group, wave;
};

struct author {
  struct sync_program *program;
  const struct memory_rules *rules;
  struct sync_code code[MOST_WORKS][MOST_ROLES * MOST_WAVES];
  u32 roles[MOST_WORKS];
  u64 random;
  u32 care; // the chance in percent that a needed step is there
  u32 next_flag, next_value;
  bool has_flags, uses_lds, uses_global, whole_lines, invalidates, has_streams, is_weak, updates;
};

static u32 below(struct author *author, u32 limit) { return (u32)(hash_mix(++author->random) % limit); }
static bool chance(struct author *author, u32 percent) { return below(author, 100) < percent; }
static bool is_careful(struct author *author) { return chance(author, author->care); }
static struct host_step *step_of(const struct author *author, struct actor at) {
  return &author->program->steps[at.step];
}

static const struct sync_code *code_of(struct author *author, struct actor at) {
  struct sync_code *code = &author->code[at.step][at.group * step_of(author, at)->waves + at.wave];
  if (!code->out) code->out = open_memstream(&code->text, &code->size);
  return code;
}

static void say(struct author *author, struct actor at, const char *instruction) {
  fprintf(code_of(author, at)->out, "%s\n", instruction);
}

static u32 own_groups(const struct author *author, u32 step) {
  return MIN(author->program->steps[step].groups, MOST_ROLES - 1);
}

static struct actor anywhere_in(struct author *author, u32 step) {
  return (struct actor){step, below(author, own_groups(author, step)),
                        below(author, author->program->steps[step].waves)};
}

// Under `weak` each store has a value of its own, which tells the slow checker what a load has read from.
static u32 new_value(struct author *author) {
  return author->is_weak ? 1 + author->next_value++ % 255 : 1 + below(author, 4);
}

static enum scope widest_scope(struct author *author) {
  return author->program->options.gpus > 1 && is_careful(author) && chance(author, 90) ? SCOPE_SYSTEM : SCOPE_DEVICE;
}

static void touch_data(struct author *author, struct actor at) {
  static const u32 widths[] = {1, 2, 4, 4, 4, 8, 16};
  const struct target *target = author->program->target;
  bool in_lds = author->uses_lds && (!author->uses_global || chance(author, 50));
  struct sync_access access = {in_lds ? SPACE_LDS : SPACE_GLOBAL, below(author, 2),
                               .bytes = widths[below(author, COUNT_OF(widths))], .lanes = 1 + below(author, 4),
                               .value = new_value(author)};
  if (chance(author, 12)) {
    access.kind = ACCESS_ATOMIC;
    access.is_swap = chance(author, 30);
    access.returns = author->has_flags && chance(author, 30);
  }
  bool is_plain = access.kind != ACCESS_ATOMIC;
  if (!is_plain || (author->has_flags && chance(author, author->invalidates ? 12 : 85)))
    access.scope = chance(author, 80) ? widest_scope(author) : SCOPE_GROUP;
  access.is_volatile = is_plain && !in_lds && author->has_flags && chance(author, 4);
  access.is_copy =
      is_plain && !access.scope && chance(author, 12) && !author->rules->has_no_lds &&
      (target->has_clusters ? !author->is_weak : target->has_agprs && in_lds == (access.kind == ACCESS_STORE));
  access.is_scalar = !in_lds && access.kind == ACCESS_LOAD && !access.is_copy && chance(author, 8);
  bool is_update = access.kind == ACCESS_LOAD && !access.is_copy && !access.is_scalar && !author->is_weak &&
                   chance(author, author->updates ? 80 : 4);
  bool is_word = !is_plain || access.scope || access.is_copy || access.is_volatile || is_update || author->whole_lines;
  if (is_word) access.bytes = 4;
  if (author->whole_lines) access.lanes = 16;
  access.stride = author->whole_lines || access.is_copy ? 4 : access.bytes * (1 + below(author, 2));
  u32 unit = author->whole_lines ? 32 : !is_word && chance(author, 10) ? 1 : access.bytes;
  u32 room = DATA_BYTES - (access.lanes - 1) * access.stride - access.bytes;
  access.address = below(author, (author->whole_lines ? room : MIN(room, 24)) / unit + 1) * unit;
  const struct sync_code *code = code_of(author, at);
  enum queue queue = emit_access(code, &access);
  if (is_update) {
    emit_wait(code, queue, 0);
    access.kind = ACCESS_STORE;
    access.stores_loaded = true;
    emit_access(code, &access);
  } else if (in_lds && access.kind == ACCESS_LOAD && !access.is_copy && author->has_flags && chance(author, 25)) {
    emit_test(code);
  }
}

static void wait_for(struct author *author, struct actor at, enum queue queue) {
  if (is_careful(author)) emit_wait(code_of(author, at), queue, queue != QUEUE_SCALAR && !is_careful(author));
}

static void release(struct author *author, struct actor at, enum scope scope) {
  const struct memory_rules *rules = author->rules;
  for (enum queue queue = QUEUE_LOAD; queue <= QUEUE_ASYNC; queue++)
    if (queue > QUEUE_STORE || scope > SCOPE_GROUP || !rules->group_keeps_order || chance(author, 50))
      wait_for(author, at, queue);
  if (rules->barrier_overtakes && is_careful(author)) say(author, at, "s_waitcnt_depctr 0xffe3");
  const char *write_back = scope == SCOPE_SYSTEM ? rules->write_back_system : rules->write_back;
  if (scope < SCOPE_DEVICE || !write_back) return;
  if (is_careful(author)) say(author, at, write_back);
  wait_for(author, at, author->program->target->waits->store_queue);
}

static void invalidate(struct author *author, struct actor at, enum scope scope) {
  const struct memory_rules *rules = author->rules;
  bool has_two = rules->stores_have_no_scope; // gfx11 has an instruction for each cache
  if (scope >= SCOPE_DEVICE && author->invalidates && is_careful(author))
    say(author, at,
        has_two                 ? "buffer_gl1_inv"
        : scope == SCOPE_SYSTEM ? rules->invalidate_system
                                : rules->invalidate_device);
  if ((scope > SCOPE_GROUP || !rules->group_shares_cache) && is_careful(author))
    say(author, at, rules->invalidate_group);
  if (chance(author, 70)) say(author, at, "s_dcache_inv");
}

static void meet_at_barrier(struct author *author, struct actor at) {
  u32 waves = step_of(author, at)->waves;
  for (at.wave = 0; at.wave < waves && waves > 1; at.wave++) {
    release(author, at, SCOPE_GROUP);
    emit_signal(code_of(author, at), false);
    if (!is_careful(author)) touch_data(author, at);
    emit_pass(code_of(author, at), false);
    invalidate(author, at, SCOPE_GROUP);
  }
}

static void meet_in_cluster(struct author *author, struct actor first) {
  const struct host_step *step = step_of(author, first);
  for (struct actor at = first; at.group < first.group + step->cluster_groups; at.group++) {
    at.wave = 0;
    meet_at_barrier(author, at);
    release(author, at, SCOPE_CLUSTER);
    emit_signal(code_of(author, at), true);
    for (; at.wave < step->waves; at.wave++) {
      emit_pass(code_of(author, at), true);
      invalidate(author, at, SCOPE_CLUSTER);
    }
  }
}

static struct sync_access word_at(u32 address, enum access_kind kind, bool returns) {
  return (struct sync_access){SPACE_GLOBAL, kind, SCOPE_DEVICE, address, 4, 4, 1, 1, .returns = returns};
}

// By a poll; or by one look, after draws from other counters that let the writer get ahead.
static void acquire(struct author *author, struct actor to, struct sync_access flag, u32 awaited, enum scope needed) {
  const struct sync_code *code = code_of(author, to);
  flag.kind = chance(author, 70) ? ACCESS_LOAD : ACCESS_ATOMIC;
  flag.returns = flag.kind == ACCESS_ATOMIC;
  flag.value = 0;
  if (flag.space == SPACE_LDS || chance(author, 60)) {
    emit_poll(code, &flag, awaited);
  } else {
    struct sync_access draw = word_at(SPARE_COUNTERS, ACCESS_ATOMIC, true);
    for (u32 draws = below(author, 9); draws; draws--) {
      draw.address = SPARE_COUNTERS + 4 * (draws % 4);
      emit_access(code, &draw);
    }
    flag.value = below(author, 2);
    flag.lanes = chance(author, 30) ? 1 + below(author, 8) : 1;
    wait_for(author, to, emit_access(code, &flag));
  }
  invalidate(author, to, needed);
}

// Through a flag, or through a counter that passes on all who have added to it.
static void hand_over(struct author *author, struct actor from, struct actor to) {
  enum scope needed = from.step == to.step && from.group == to.group ? SCOPE_GROUP : SCOPE_DEVICE;
  bool leaves_work = from.step != to.step;

  struct sync_access flag =
      word_at(FIRST_FLAG + 4 * author->next_flag++, chance(author, 60) ? ACCESS_STORE : ACCESS_ATOMIC, false);
  if (needed == SCOPE_GROUP && author->uses_lds && chance(author, 60)) flag.space = SPACE_LDS;
  flag.scope = !is_careful(author) ? (leaves_work ? SCOPE_CLUSTER : below(author, 2))
               : leaves_work       ? widest_scope(author)
                                   : needed;
  u32 awaited = 1;
  release(author, from, leaves_work ? widest_scope(author) : needed);
  if (flag.kind == ACCESS_STORE) flag.value = new_value(author);
  emit_access(code_of(author, from), &flag);
  if (flag.kind == ACCESS_STORE && chance(author, 20)) {
    // A second value, which a stale load does not see.
    if (chance(author, 50)) touch_data(author, from);
    release(author, from, needed);
    flag.value = new_value(author);
    emit_access(code_of(author, from), &flag);
  } else if (flag.kind == ACCESS_ATOMIC && flag.space == SPACE_GLOBAL && chance(author, 40)) {
    emit_access(code_of(author, anywhere_in(author, from.step)), &flag);
    awaited++;
  }
  acquire(author, to, flag, awaited, leaves_work ? widest_scope(author) : needed);
  if (flag.kind == ACCESS_ATOMIC || !chance(author, 15)) return;
  flag = (struct sync_access){flag.space, below(author, 2), .address = flag.address,   .stride = 4,
                              .bytes = 4, .lanes = 1,       .value = new_value(author)};
  emit_access(code_of(author, to), &flag);
}

// They read scattered words, overlapping ones or a shifted row, or add to them, and then some count themselves in for
// the owner to wait for.
static void add_crowd(struct author *author, struct actor owner) {
  struct actor crowd = {owner.step, MOST_ROLES - 1, 0};
  struct sync_access access = {SPACE_GLOBAL, ACCESS_LOAD, .address = chance(author, 70) ? 64 : 0,
                               .stride = 8,  .bytes = 4,  .lanes = 8,
                               .value = 1};
  u32 shape = below(author, 5);
  if (shape == 0) access.kind = ACCESS_ATOMIC, access.scope = SCOPE_DEVICE;
  if (shape == 1) access.stride = 4, access.bytes = 8 << below(author, 2);
  if (shape == 2) access.stride = 4, access.lanes = 20, access.address = access.address ? 44 : 4;
  for (u32 sites = below(author, 3); sites; sites--) emit_access(code_of(author, crowd), &access);
  if (!author->has_flags || chance(author, 50)) return;
  struct sync_access counter = word_at(CROWD_COUNTER, ACCESS_ATOMIC, chance(author, 30));
  release(author, crowd, SCOPE_DEVICE);
  emit_access(code_of(author, crowd), &counter);
  acquire(author, owner, counter, step_of(author, owner)->groups - crowd.group - !is_careful(author), SCOPE_DEVICE);
  access = (struct sync_access){SPACE_GLOBAL, ACCESS_STORE, .address = access.address, .stride = 4,
                                .bytes = 4,   .lanes = 1,   .value = new_value(author)};
  emit_access(code_of(author, owner), &access);
}

static struct host_step *add_step(struct author *author, u32 stream) {
  struct host_step *step = &author->program->steps[author->program->step_count++];
  *step = (struct host_step){.stream = stream, .awaited = -1, .is_late = chance(author, 12)};
  return step;
}

static struct actor add_launch(struct author *author, struct host_step *step) {
  u32 number = (u32)(step - author->program->steps);
  step->cluster_groups = author->program->target->has_clusters ? 1 + below(author, 2) : 1;
  step->groups = (1 + below(author, (MOST_ROLES - 1) / step->cluster_groups)) * step->cluster_groups;
  step->waves = 1 + below(author, MOST_WAVES);
  bool has_crowd = !number && !author->is_weak && chance(author, 10);
  if (has_crowd) step->groups = 2 * (8 + below(author, 32));
  author->roles[number] = MIN(step->groups, MOST_ROLES);
  for (struct actor at = {number, 0, 0}; at.group < own_groups(author, number) && author->has_flags && author->uses_lds;
       at.group++) {
    struct sync_access clear = {SPACE_LDS, ACCESS_STORE, .address = chance(author, 50) ? DATA_BYTES : 0, .stride = 16,
                                .bytes = 16};
    clear.lanes = (MEMORY_BYTES - clear.address) / clear.bytes;
    emit_access(code_of(author, at), &clear);
    if (is_careful(author)) meet_at_barrier(author, at);
  }
  struct actor owner = anywhere_in(author, number);
  if (has_crowd) add_crowd(author, owner);
  return owner;
}

// The next step follows the last by its stream, by a mark or by the host; or by nothing.
static struct host_step *add_successor(struct author *author) {
  u32 last = author->program->step_count - 1, stream = author->program->steps[last].stream;
  struct host_step *step = add_step(author, chance(author, 50) ? stream : below(author, MOST_STREAMS));
  if (is_careful(author)) step->awaited = (i32)last;
  step->by_host = chance(author, 20);
  return step;
}

static struct actor pass_to_other_work(struct author *author, struct actor owner) {
  u32 other_stream = (step_of(author, owner)->stream + 1 + below(author, MOST_STREAMS - 1)) % MOST_STREAMS,
      way = below(author, 5);
  if (way < 2 && author->has_flags) {
    struct actor next = add_launch(author, add_step(author, other_stream));
    hand_over(author, owner, next);
    return next;
  }
  if (way < 3) return add_launch(author, add_successor(author));
  struct host_step *copy = add_successor(author);
  copy->kind = way == 3 ? HOST_FILL : HOST_COPY_OUT;
  copy->bytes = 4 + 4 * below(author, 8);
  copy->value = new_value(author);
  if (copy->kind != HOST_FILL || !author->has_flags || chance(author, 50))
    return add_launch(author, add_successor(author));
  copy->address = FIRST_FLAG + 4 * author->next_flag++;
  copy->bytes = 4;
  struct actor next = add_launch(author, add_step(author, (copy->stream + 1) % MOST_STREAMS));
  acquire(author, next, word_at(copy->address, ACCESS_LOAD, false), 1, SCOPE_DEVICE);
  return next;
}

static struct actor pass_on(struct author *author, struct actor owner) {
  if (author->has_streams && author->program->step_count + 2 <= MOST_WORKS && chance(author, 50))
    return pass_to_other_work(author, owner);
  struct actor next = anywhere_in(author, owner.step);
  if (!author->has_flags || chance(author, 35)) next.group = owner.group;
  u32 size = step_of(author, owner)->cluster_groups, cluster = owner.group / size;
  if (next.group == owner.group && (!author->has_flags || chance(author, 60))) meet_at_barrier(author, owner);
  else if (next.group != owner.group && next.group / size == cluster && chance(author, 60))
    meet_in_cluster(author, (struct actor){owner.step, cluster * size, 0});
  else hand_over(author, owner, next);
  return next;
}

static void write_kernels(struct author *author, u64 seed, FILE *assembly) {
  const struct sync_program *program = author->program;
  for (u32 number = 0; number < program->step_count; number++) {
    const struct host_step *step = &program->steps[number];
    struct sync_code *roles = author->code[number];
    char name[32];
    snprintf(name, sizeof name, "k%lu_%u", seed, number);
    for (u32 role = 0; role < MOST_ROLES * MOST_WAVES; role++)
      if (roles[role].out) fclose(roles[role].out);
    if (step->kind == HOST_LAUNCH)
      emit_kernel(assembly, name, program->in_other_mode, roles, author->roles[number], step->waves,
                  step->cluster_groups);
    for (u32 role = 0; role < MOST_ROLES * MOST_WAVES; role++) free(roles[role].text);
  }
}

void generate_sync_program(struct sync_program *program, const struct target *target, u64 seed, FILE *assembly) {
  static const u32 cares[] = {70, 90, 96, 100, 100};
  struct author author = {.program = program, .random = hash_mix(seed)};
  *program = (struct sync_program){.target = target, .in_other_mode = chance(&author, 33)};
  program->options = (struct consan_options){.checks = CONSAN_CHECK_RACE,
                                             .memory_model = below(&author, 3),
                                             .same_value_races = chance(&author, 25),
                                             .seed = below(&author, 8),
                                             .threads = 1,
                                             .max_instructions = 40000};
  author.rules = program->in_other_mode ? &target->other_mode_memory : &target->memory;
  author.is_weak = program->options.memory_model == CONSAN_MODEL_WEAK;
  author.care = cares[below(&author, COUNT_OF(cares))];
  author.has_flags = chance(&author, 80);
  author.has_streams = chance(&author, 45);
  program->options.gpus = author.has_streams && chance(&author, 40) ? 2 + below(&author, 2) : 1;
  program->is_fine_grained = chance(&author, 85);
  author.invalidates = chance(&author, 80);
  author.updates = chance(&author, 25);
  author.whole_lines = chance(&author, 25);
  author.uses_lds = !author.rules->has_no_lds && chance(&author, author.has_streams ? 25 : 60);
  author.uses_global = !author.uses_lds || author.has_streams || chance(&author, 50);
  for (u32 step = 0; step < MOST_WORKS; step++)
    for (u32 role = 0; role < MOST_ROLES * MOST_WAVES; role++) author.code[step][role].target = target;
  struct actor owner = add_launch(&author, add_step(&author, 0));
  for (u32 hops = 2 + below(&author, 5); hops; hops--) {
    for (u32 accesses = below(&author, 3); accesses; accesses--) touch_data(&author, owner);
    while (!chance(&author, author.has_flags ? author.care : author.care - 30))
      touch_data(&author, anywhere_in(&author, owner.step));
    struct actor last = owner;
    owner = pass_on(&author, owner);
    if (!is_careful(&author)) touch_data(&author, last);
  }
  touch_data(&author, owner);
  write_kernels(&author, seed, assembly);
}
