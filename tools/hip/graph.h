// Graphs: nodes that each hold one step, and the edges that are their only order.
#pragma once

#include "tools/hip/copies.h"
#include "tools/hip/launches.h"
#include "tools/hip/pools.h"

// hipGraphNodeType
enum step_kind {
  STEP_LAUNCH,
  STEP_COPY,
  STEP_FILL,
  STEP_HOST,
  STEP_CHILD,
  STEP_EMPTY,
  STEP_WAIT,
  STEP_RECORD,
  STEP_ALLOCATE = 10,
  STEP_FREE
};

// hipHostNodeParams
struct host_call {
  void (*function)(void *data);
  void *data;
};

struct graph_step {
  enum step_kind kind;
  union {
    struct request launch;
    struct volume_copy copy;
    struct row_fill fill;
    struct host_call host;
    struct graph *child;
    void *event;
    struct allocation_parameters memory;
  };
};

typedef VEC(struct graph_node *) node_list;

struct graph_node {
  struct graph *graph;
  void *handle;           // NULL until the program is first given it
  const void *original;   // the handle of the node that this is a copy of
  struct graph_step step; // its own copy, down to a launch's arguments and a child graph
  node_list dependencies, dependents;
  u64 origin;
  bool is_disabled;
  // For one walk over the graph.
  size_t unmet, branch;
  struct graph_node *copy;
  struct consan_mark *end;
};

struct graph {
  void *handle;
  node_list nodes;
  bool is_child;
  VEC(void *) objects; // the handle of a user object, for each reference to it
  // Once it has been launched.
  node_list order;
  VEC(void *) branches; // streams
};

struct graph *graph_create(void);
struct graph *graph_clone(struct graph *graph);
void graph_destroy(struct graph *graph);
struct graph *find_graph(const void *handle);
void *handle_of_graph(struct graph *graph);

// These copy the step.
struct graph_node *graph_add(struct graph *graph, const node_list *dependencies, const struct graph_step *step);
void node_set_step(struct graph_node *node, const struct graph_step *step);

struct graph_node *find_node(const void *handle);
struct graph_node *find_copy(const struct graph *graph, const void *original);
void *handle_of_node(struct graph_node *node);
bool list_has(const node_list *list, const struct graph_node *node);
// Appends the nodes that the handles name, which must be distinct and all of this graph.
hip_status find_nodes(const struct graph *graph, void *const *handles, size_t count, node_list *nodes);

// graph_launch.c
struct graph *find_executable(const void *handle);
bool can_replace(const struct graph *old, struct graph *new); // they differ only in what an update may change

// user_objects.c
hip_status count_references(const void *handle, u32 count, bool adds);
