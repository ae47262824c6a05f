// Runs the checks of the instruction path as an automaton that is built while waves run, and that they all share.
//
// A node is a block, the history that it leaves and the flaws in it. An edge leads from a node to the one that a next
// block gives. So a wave is a pointer to a node, and entering a block is nearly always following one of the node's two
// edges. Nodes and edges never change, live in the program's arena, and are added under its lock.
//
// Some code has a history for each of its paths. Once a program's budget is spent, a wave that leaves the automaton
// works through its blocks by itself until it meets a known node again. The findings are the same either way.
#include "checkers/path.h"

#include "checkers/history.h"
#include "checkers/registers.h"
#include "support/hash.h"

#include <string.h>

enum { BUDGET_BYTES = 32 << 20, NEAR_EDGES = 2, MIN_BUCKETS = 64, MAX_BUCKETS = 1 << 16 };

struct node {
  const struct block *block;
  struct node *_Atomic near[NEAR_EDGES]; // a block that ends in a jump has its other edges in the table
  flaw_list flaws;
  struct history history;
};

// Files a node under the hash of its contents, where `from` is NULL, or else as the end of an edge.
struct link {
  const struct link *next;
  u64 hash;
  const struct node *from;
  struct node *node;
};

struct automaton {
  struct node start;
  const struct link *_Atomic *buckets;
  size_t bucket_count;
  atomic_size_t bytes;
};

// What block->memo points to.
struct block_memo {
  struct automaton *automaton; // in the entry block only
  struct footprint footprints[];
};

struct follower {
  u32 together; // a bit for each wave that is at `shared`, and not where `at` says
  struct node *shared, *at[MAX_GROUP_WAVES];
  const struct check_context *context;
  struct group_info *group;
  struct program *program;
  struct automaton *automaton;
  u32 waves;
  struct node own[]; // for each wave, the node that it is at while outside the automaton
};

static struct automaton *create_automaton(struct program *program) {
  struct automaton *automaton = ARENA_NEW(&program->arena, struct automaton);
  automaton->bucket_count = MIN(MIN_BUCKETS * program->blocks.count, MAX_BUCKETS);
  automaton->buckets = arena_zeroed(&program->arena, automaton->bucket_count * sizeof *automaton->buckets);
  return automaton;
}

static const struct block_memo *memo_of(struct program *program, struct block *block) {
  struct block_memo *memo = atomic_load_explicit(&block->memo, memory_order_acquire);
  if (memo) return memo;
  pthread_mutex_lock(&program->lock);
  if (!(memo = block->memo)) {
    memo = arena_raw(&program->arena, sizeof *memo + block->insn_count * sizeof(struct footprint));
    memo->automaton = block == program->entry ? create_automaton(program) : NULL;
    block_footprints(block, &program->arena, memo->footprints);
    block->memo = memo;
  }
  pthread_mutex_unlock(&program->lock);
  return memo;
}

static void work_through(struct node *own, const struct node *from, const struct block *block,
                         const struct footprint *footprints) {
  if (own != from) history_copy(&own->history, &from->history);
  own->block = block;
  own->flaws.count = 0;
  step_block(&own->history, block, footprints, &own->flaws);
}

static u64 hash_records(u64 hash, const record_list *records) {
  EACH_RECORD (record, records)
    hash = hash_mix(hash + (uintptr_t)record->by + ((u64)record->rule << 48) + ((u64)record->age << 56));
  return hash;
}

static u64 hash_node(const struct node *node) {
  u64 hash = hash_pair((uintptr_t)node->block + node->flaws.count,
                       (u64)node->history.watched ^ hash_mix((u64)(node->history.watched >> 64)));
  EACH_LIST (list) hash = hash_records(hash, &node->history.lists[list]);
  return hash;
}

#define SAME_ITEMS(a, b)                                                                                               \
  ((a).count == (b).count && (!(a).count || !memcmp((a).items, (b).items, (a).count * sizeof *(a).items)))

static bool same_node(const struct node *a, const struct node *b) {
  EACH_LIST (list)
    if (!SAME_ITEMS(a->history.lists[list], b->history.lists[list])) return false;
  return a->block == b->block && a->history.watched == b->history.watched && a->history.replays == b->history.replays &&
         a->history.is_expert == b->history.is_expert && SAME_ITEMS(a->flaws, b->flaws);
}

static const struct link *first_link(const struct automaton *automaton, u64 hash) {
  return atomic_load_explicit(&automaton->buckets[hash % automaton->bucket_count], memory_order_acquire);
}

static struct node *find_node(const struct automaton *automaton, u64 hash, const struct node *like) {
  for (const struct link *link = first_link(automaton, hash); link; link = link->next)
    if (link->hash == hash && !link->from && same_node(link->node, like)) return link->node;
  return NULL;
}

static u64 hash_edge(const struct node *from, const struct block *block) {
  return hash_pair((uintptr_t)from, (uintptr_t)block);
}

static struct node *find_far_edge(const struct automaton *automaton, const struct node *from,
                                  const struct block *block) {
  for (const struct link *link = first_link(automaton, hash_edge(from, block)); link; link = link->next)
    if (link->from == from && link->node->block == block) return link->node;
  return NULL;
}

static void *keep(struct follower *follower, const void *data, size_t bytes) {
  follower->automaton->bytes += bytes;
  return bytes ? arena_copy(&follower->program->arena, data, bytes) : NULL;
}

static void add_link(struct follower *follower, u64 hash, const struct node *from, struct node *node) {
  struct automaton *automaton = follower->automaton;
  struct link link = {first_link(automaton, hash), hash, from, node};
  automaton->buckets[hash % automaton->bucket_count] = keep(follower, &link, sizeof link);
}

static struct node *add_node(struct follower *follower, u64 hash, const struct node *own) {
  struct node *node = keep(follower, own, sizeof *own);
  node->flaws.items = keep(follower, node->flaws.items, node->flaws.count * sizeof(struct flaw));
  EACH_LIST (list) {
    record_list *records = &node->history.lists[list];
    records->items = keep(follower, records->items, records->count * sizeof(struct record));
  }
  add_link(follower, hash, NULL, node);
  return node;
}

static void add_edge(struct follower *follower, struct node *from, struct node *to) {
  for (u32 i = 0; i < NEAR_EDGES; i++) {
    if (!from->near[i]) from->near[i] = to;
    if (from->near[i] == to) return;
  }
  if (!find_far_edge(follower->automaton, from, to->block)) add_link(follower, hash_edge(from, to->block), from, to);
}

static struct node *node_after(struct follower *follower, u32 wave, struct block *block) {
  struct automaton *automaton = follower->automaton;
  struct node *from = follower->at[wave], *own = &follower->own[wave], *node;
  for (u32 i = 0; i < NEAR_EDGES; i++)
    if ((node = from->near[i]) && node->block == block) return node;
  if (from != own && (node = find_far_edge(automaton, from, block))) return node;

  work_through(own, from, block, memo_of(follower->program, block)->footprints);
  u64 hash = hash_node(own);
  if (automaton->bytes >= BUDGET_BYTES) return (node = find_node(automaton, hash, own)) ? node : own;
  pthread_mutex_lock(&follower->program->lock);
  if (!(node = find_node(automaton, hash, own))) node = add_node(follower, hash, own);
  if (from != own) add_edge(follower, from, node);
  pthread_mutex_unlock(&follower->program->lock);
  return node;
}

NOINLINE static void enter_slowly(struct follower *follower, u32 wave, struct block *block) {
  const struct node *node = follower->at[wave] = node_after(follower, wave, block);
  VEC_EACH (flaw, &node->flaws)
    if (follower->context->path_checks & flaw->check)
      report_flaw(follower->context->findings, &(struct event){follower->group, wave, flaw->consumer, NULL}, flaw);
}

ALWAYS_INLINE struct node *clean_successor(const struct node *from, const struct block *block) {
  struct node *to = atomic_load_explicit(&from->near[0], memory_order_acquire);
  if (LIKELY(to) && to->block != block) to = atomic_load_explicit(&from->near[1], memory_order_acquire);
  return LIKELY(to && to->block == block && !to->flaws.count) ? to : NULL;
}

static NOINLINE void enter_by_wave(struct follower *follower, u32 waves, struct block *block) {
  EACH_BIT (wave, follower->together) follower->at[wave] = follower->shared;
  struct node *from = NULL, *to = NULL;
  follower->together = 0;
  EACH_BIT (wave, waves) {
    if (follower->at[wave] != from) to = clean_successor(from = follower->at[wave], block);
    if (LIKELY(to)) follower->at[wave] = to;
    else enter_slowly(follower, (u32)wave, block);
    if (!follower->together) follower->shared = follower->at[wave];
    follower->together |= (u32)(follower->at[wave] == follower->shared) << wave;
  }
}

// The waves of a gang have mostly come the same way.
static void on_block(void *state, const struct gang *gang, struct block *block) {
  struct follower *follower = state;
  struct node *to = LIKELY(gang->numbers == follower->together) ? clean_successor(follower->shared, block) : NULL;
  if (LIKELY(to)) follower->shared = to;
  else enter_by_wave(follower, gang->numbers, block);
}

static void on_indexed(void *state, const struct event *event, const struct operand *chosen) {
  const struct check_context *context = ((const struct follower *)state)->context;
  if (context->path_checks & PATH_REGISTERS) check_indexed(context->findings, event, chosen);
}

static void *create_group(void *self, struct group_info *group) {
  struct follower *follower = allocate(sizeof *follower + group->work->group_waves * sizeof(struct node));
  follower->context = self;
  follower->group = group;
  follower->waves = group->work->group_waves;
  follower->program = group->work->program;
  follower->automaton = memo_of(follower->program, follower->program->entry)->automaton;
  return follower;
}

static void destroy_group(void *state) {
  struct follower *follower = state;
  for (struct node *own = follower->own; own < follower->own + follower->waves; own++) {
    VEC_FREE(&own->flaws);
    history_free(&own->history);
  }
  free(follower);
}

static void begin_group(void *state) {
  struct follower *follower = state;
  follower->together = (u32)low_bits(follower->group->waves);
  follower->shared = &follower->automaton->start;
}

const struct checker path_checker = {
    .name = "path",
    .create_group = create_group,
    .destroy_group = destroy_group,
    .begin_group = begin_group,
    .on_block = on_block,
    .on_indexed = on_indexed,
};
