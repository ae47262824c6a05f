// Which value each location holds. One that a node has not written is looked for in its predecessors, and where there
// are several a phi is made, whose inputs are found afterwards. Most phis join a value with itself, and are dropped.
#include "isa/analysis/builder.h"
#include "support/hash.h"

enum { STACK_POINTER = 32 }; // s32 (AMDGPUUsage, "Non-Kernel Functions")

typedef VEC(u32) node_list;

static u32 get(const struct map *map, u64 key) { return (u32)(uintptr_t)map_get(map, key); }
static void put(struct map *map, u64 key, u32 value) { map_put(map, key, (void *)(uintptr_t)value); }
static u64 key_of(u32 high, u32 low) { return (u64)high << 32 | low; }

u32 ssa_add_value(struct builder *b, struct value value, struct draft draft) {
  u32 id = (u32)b->drafts.count;
  if (value.kind != VALUE_CONSTANT) value.number = (u32)hash_mix(id);
  if (value.kind == VALUE_PHI) {
    draft.next_phi = b->phis[value.node];
    b->phis[value.node] = id;
  } else if (!draft.guess.kind) {
    draft.guess.kind = GUESS_NONE;
  }
  VEC_PUSH(&b->chains->values, value);
  VEC_PUSH(&b->drafts, draft);
  return id;
}

u32 ssa_constant(struct builder *b, u32 number) {
  u32 id = get(&b->constants, number);
  if (id) return id;
  id = ssa_add_value(b, (struct value){VALUE_CONSTANT, .is_steady = true, .is_uniform = true, .number = number},
                     (struct draft){.guess = {GUESS_NUMBER, number}});
  put(&b->constants, number, id);
  return id;
}

static u32 entry_value(struct builder *b, u32 location) {
  struct assumed_value guess = {GUESS_NONE, 0};
  if (location == SGPR_PRIVATE_BASE + 1 || location == SGPR_FLAT_SCRATCH_BASE + 1) guess.kind = GUESS_PRIVATE;
  if (location == SGPR_FLAT_SCRATCH_BASE) guess.kind = GUESS_NUMBER;
  if (location == STACK_POINTER) guess = (struct assumed_value){GUESS_NUMBER, MAX_SLOT / 2};
  return ssa_add_value(b, (struct value){VALUE_ENTRY, .is_steady = true, .is_uniform = location < FIRST_VGPR},
                       (struct draft){.guess = guess});
}

void ssa_hold(struct builder *b, u32 location, u32 value) {
  node_list *writers = map_get(&b->writers, location);
  if (!writers) map_put(&b->writers, location, writers = NEW(node_list));
  if (!writers->count || writers->items[writers->count - 1] != b->node) VEC_PUSH(writers, b->node);
  put(&b->held, key_of(b->node, location), value);
}

static u32 last_writer(const node_list *writers, u32 node) {
  size_t low = 0, high = writers ? writers->count : 0;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (writers->items[middle] <= node) low = middle + 1;
    else high = middle;
  }
  return low ? writers->items[low - 1] : 0;
}

// Steps back from a node that does not write a location, over all the code that cannot have written it either.
// Returns the node itself where paths with different values may join there.
static u32 step_back(const struct builder *b, u32 node, u32 location) {
  const struct flow_graph *graph = b->chains->graph;
  if (graph->nodes[node].reentry == node) return node;
  u32 limit = MAX(last_writer(map_get(&b->writers, location), node), graph->nodes[node].reentry);
  u32 first = first_dominator_after(graph, node, limit), dominator = graph->nodes[first].dominator;
  return dominator == limit || graph->nodes[first].predecessor_count == 1 ? dominator : first;
}

u32 ssa_held_in(struct builder *b, u32 node, u32 location) {
  u32 at = node, id;
  for (u32 earlier; !(id = get(&b->held, key_of(at, location))) && (earlier = step_back(b, at, location)) != at;)
    at = earlier;
  if (!id) {
    id = at ? ssa_add_value(b, (struct value){VALUE_PHI, .node = at}, (struct draft){.location = location})
            : entry_value(b, location);
    put(&b->held, key_of(at, location), id);
  }
  if (at != node) put(&b->held, key_of(node, location), id);
  return id;
}

u32 ssa_lane_of(struct builder *b, u32 id, u32 lane) {
  for (; value_at(b, id)->kind == VALUE_LANES; id = input_at(b, value_at(b, id)->inputs.first))
    if (b->drafts.items[id].lane == lane) return input_at(b, value_at(b, id)->inputs.first + 1);
  if (value_at(b, id)->kind != VALUE_PHI || b->drafts.items[id].whole) return id;
  u32 phi = get(&b->lane_phis, key_of(id, lane));
  if (phi) return phi;
  phi = ssa_add_value(b, (struct value){VALUE_PHI, .node = value_at(b, id)->node},
                      (struct draft){.location = b->drafts.items[id].location, .whole = id, .lane = lane});
  put(&b->lane_phis, key_of(id, lane), phi);
  return phi;
}

u32 ssa_incoming(struct builder *b, u32 phi, u32 edge) {
  struct draft draft = b->drafts.items[phi];
  u32 id = ssa_held_in(b, b->chains->graph->nodes[value_at(b, phi)->node].predecessors[edge], draft.location);
  return draft.whole ? ssa_lane_of(b, id, draft.lane) : id;
}

bool ssa_is_known_here(const struct builder *b, u32 location) { return get(&b->held, key_of(b->node, location)); }

static u32 resolved(struct builder *b, u32 id) {
  struct draft *drafts = b->drafts.items;
  for (; drafts[id].same; id = drafts[id].same)
    if (drafts[drafts[id].same].same) drafts[id].same = drafts[drafts[id].same].same;
  return id;
}

static bool drop_if_trivial(struct builder *b, u32 phi) {
  u32 only = 0;
  EACH_INPUT (input, b->chains, value_at(b, phi)->inputs) {
    u32 id = resolved(b, input->value);
    if (id == phi || id == only) continue;
    if (only) return false;
    only = id;
  }
  if (!only) return false;
  b->drafts.items[phi].same = only;
  value_at(b, phi)->inputs.count = 0;
  value_at(b, only)->is_exec |= value_at(b, phi)->is_exec;
  value_at(b, phi)->is_exec = false;
  return true;
}

void ssa_complete_phis(struct builder *b) {
  const struct flow_graph *graph = b->chains->graph;
  for (u32 id = 1; id < b->drafts.count; id++) {
    if (value_at(b, id)->kind != VALUE_PHI) continue;
    struct inputs inputs = no_inputs(b);
    for (u32 edge = 0; edge < graph->nodes[value_at(b, id)->node].predecessor_count; edge++)
      add_input(b, &inputs, ssa_incoming(b, id, edge), 0, 0);
    value_at(b, id)->inputs = inputs;
  }
  for (bool again = true; again;) {
    again = false;
    for (u32 node = 1; node < graph->count; node++)
      for (u32 phi = b->phis[node]; phi; phi = b->drafts.items[phi].next_phi) again |= drop_if_trivial(b, phi);
  }
  VEC_EACH (input, &b->chains->inputs) input->value = resolved(b, input->value);
  VEC_EACH (effect, &b->chains->effects) effect->mask = resolved(b, effect->mask);
}

void ssa_start(struct builder *b) {
  b->phis = allocate(b->chains->graph->count * sizeof *b->phis);
  ssa_add_value(b, (struct value){.kind = VALUE_OPAQUE}, (struct draft){0}); // so that 0 means none
}

void ssa_free(struct builder *b) {
  MAP_EACH (entry, &b->writers) {
    VEC_FREE((node_list *)entry->value);
    free(entry->value);
  }
  map_free(&b->writers);
  map_free(&b->held);
  map_free(&b->constants);
  map_free(&b->lane_phis);
  VEC_FREE(&b->drafts);
  free(b->phis);
}
