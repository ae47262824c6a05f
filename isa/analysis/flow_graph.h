// The shape of a piece of code: its blocks in reverse post-order, with their predecessors, dominators and loops.
#pragma once

#include "isa/program.h"

// Nodes are known by their place in the order. Node 0 has no block and leads to the entry, so 0 also means "none".
struct flow_node {
  struct block *block;
  u32 successor[2];
  u32 *predecessors, predecessor_count; // in order, so only the later ones can be back edges
  u32 dominator;
  u32 leap, height; // a dominator further up, so that any is reached in a few steps; and how many there are
  u32 reentry;      // the last node up to this one that a back edge from here or beyond leads to
  u32 loop;         // the header of the innermost loop that holds it, which is itself for a header
  u32 outer;        // of a header: that of the loop around its own
  u32 depth;        // how many loops hold it
  bool leaves;      // control may go on in code that is not in the graph
};

struct flow_graph {
  struct flow_node *nodes;
  u32 count;
  u32 *edges;
};

// `blocks` are numbered consecutively, and the first reaches the rest.
void flow_graph_build(struct flow_graph *graph, struct block **blocks, size_t count);
void flow_graph_free(struct flow_graph *graph);

// The header of the innermost loop that holds both nodes.
u32 common_loop(const struct flow_graph *graph, u32 a, u32 b);

// The first of the node and its dominators that comes after `limit`, which the node does.
u32 first_dominator_after(const struct flow_graph *graph, u32 node, u32 limit);

static inline bool in_loop(const struct flow_graph *graph, u32 node, u32 header) {
  return common_loop(graph, node, header) == header;
}

#define EACH_LOOP_AROUND(header, graph, node)                                                                          \
  for (u32 header = (graph)->nodes[node].loop; header; header = (graph)->nodes[header].outer)
