// Orders the blocks of a function, and finds their predecessors, dominators and loops.
#include "isa/analysis/flow_graph.h"

// A block's index in `blocks`, or `count` for one that is not there.
static size_t index_of(struct block **blocks, size_t count, const struct block *block) {
  return block && block->number >= blocks[0]->number ? block->number - blocks[0]->number : count;
}

static void order_nodes(struct flow_graph *graph, struct block **blocks, size_t count) {
  u32 *place = allocate((count + 1) * sizeof(u32)), next = (u32)count;
  u8 *visits = allocate(count + 1);
  VEC(size_t) path = {0};
  VEC_PUSH(&path, 0);
  visits[count] = 1;
  while (path.count) {
    size_t at = path.items[path.count - 1];
    if (visits[at] == 2) {
      place[at] = next;
      graph->nodes[next--].block = blocks[at];
      path.count--;
      continue;
    }
    size_t successor = index_of(blocks, count, visits[at]++ ? blocks[at]->next : blocks[at]->taken);
    if (!visits[successor]) VEC_PUSH(&path, successor);
  }
  graph->nodes[0].successor[0] = 1;
  for (struct flow_node *node = graph->nodes + 1; node < graph->nodes + graph->count; node++) {
    const struct block *block = node->block;
    node->successor[0] = place[index_of(blocks, count, block->next)];
    node->successor[1] = place[index_of(blocks, count, block->taken)];
    node->leaves = (block->next && !node->successor[0]) || (block->taken && !node->successor[1]) ||
                   block_last(block)->flow == FLOW_JUMP;
  }
  VEC_FREE(&path);
  free(visits);
  free(place);
}

static void find_predecessors(struct flow_graph *graph) {
  struct flow_node *nodes = graph->nodes;
  for (u32 at = 0; at < graph->count; at++)
    for (u32 i = 0; i < 2; i++) nodes[nodes[at].successor[i]].predecessor_count++;
  u32 *edge = graph->edges = allocate(2 * graph->count * sizeof(u32));
  for (u32 at = 0; at < graph->count; at++) {
    nodes[at].predecessors = edge;
    edge += nodes[at].predecessor_count;
    nodes[at].predecessor_count = 0;
  }
  for (u32 at = 0; at < graph->count; at++) {
    for (u32 i = 0; i < 2; i++) {
      struct flow_node *successor = &nodes[nodes[at].successor[i]];
      if (successor != nodes) successor->predecessors[successor->predecessor_count++] = at;
    }
  }
}

// Back edges are left out, which is exact where each loop has one entry, as in all compiled code.
static void find_dominators(struct flow_graph *graph) {
  struct flow_node *nodes = graph->nodes;
  for (u32 at = 1; at < graph->count; at++) {
    u32 dominator = at;
    for (u32 i = nodes[at].predecessor_count; i--;) {
      u32 other = nodes[at].predecessors[i];
      if (other >= at) continue;
      if (dominator == at) dominator = other;
      while (dominator != other) {
        if (dominator > other) dominator = nodes[dominator].dominator;
        else other = nodes[other].dominator;
      }
    }
    const struct flow_node *parent = &nodes[dominator], *far = &nodes[parent->leap];
    nodes[at].dominator = dominator;
    nodes[at].height = parent->height + 1;
    // Two leaps of one length make a longer one, as in a skew-binary number.
    nodes[at].leap = parent->height - far->height == far->height - nodes[far->leap].height ? far->leap : dominator;
  }
}

// Inner loops come later in the order, so they are found first, and each then stands for all its nodes.
static void find_loops(struct flow_graph *graph) {
  struct flow_node *nodes = graph->nodes;
  VEC(u32) pending = {0};
  for (u32 header = graph->count - 1; header; header--) {
    for (u32 i = 0; i < nodes[header].predecessor_count; i++)
      if (nodes[header].predecessors[i] >= header) VEC_PUSH(&pending, nodes[header].predecessors[i]);
    if (pending.count) nodes[header].loop = header;
    while (pending.count) {
      u32 at = pending.items[--pending.count];
      EACH_LOOP_AROUND (around, graph, at) at = around;
      if (at <= header) continue;
      if (nodes[at].loop) nodes[at].outer = header;
      else nodes[at].loop = header;
      for (u32 i = 0; i < nodes[at].predecessor_count; i++) VEC_PUSH(&pending, nodes[at].predecessors[i]);
    }
  }
  for (u32 at = 1; at < graph->count; at++)
    nodes[at].depth = nodes[at].loop == at ? nodes[nodes[at].outer].depth + 1 : nodes[nodes[at].loop].depth;
  VEC_FREE(&pending);
}

static void find_reentries(struct flow_graph *graph) {
  struct flow_node *nodes = graph->nodes;
  for (u32 at = 1; at < graph->count; at++) {
    u32 entry = at;
    while (entry && nodes[entry].predecessors[nodes[entry].predecessor_count - 1] < at)
      entry = nodes[entry - 1].reentry;
    nodes[at].reentry = entry;
  }
}

void flow_graph_build(struct flow_graph *graph, struct block **blocks, size_t count) {
  *graph = (struct flow_graph){.nodes = allocate((count + 1) * sizeof *graph->nodes), .count = (u32)count + 1};
  order_nodes(graph, blocks, count);
  find_predecessors(graph);
  find_dominators(graph);
  find_loops(graph);
  find_reentries(graph);
}

void flow_graph_free(struct flow_graph *graph) {
  free(graph->nodes);
  free(graph->edges);
}

u32 common_loop(const struct flow_graph *graph, u32 a, u32 b) {
  a = graph->nodes[a].loop;
  b = graph->nodes[b].loop;
  while (a != b) {
    if (a > b) a = graph->nodes[a].outer;
    else b = graph->nodes[b].outer;
  }
  return a;
}

u32 first_dominator_after(const struct flow_graph *graph, u32 node, u32 limit) {
  const struct flow_node *nodes = graph->nodes;
  while (nodes[node].dominator > limit) node = nodes[node].leap > limit ? nodes[node].leap : nodes[node].dominator;
  return node;
}
