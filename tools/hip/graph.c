// A graph's shape: its nodes and edges, and what a program can ask about them.
#include "tools/hip/graph.h"

#include "tools/hip/device.h"
#include "tools/hip/places.h"
#include "tools/hip/stream_capture.h"

struct graph *find_graph(const void *handle) { return map_get(&runtime.graphs, (uintptr_t)handle); }
struct graph_node *find_node(const void *handle) { return map_get(&runtime.nodes, (uintptr_t)handle); }
void *handle_of_graph(struct graph *graph) {
  return graph->handle = graph->handle ?: new_handle(&runtime.graphs, graph);
}
void *handle_of_node(struct graph_node *node) {
  return node->handle = node->handle ?: new_handle(&runtime.nodes, node);
}

struct graph *graph_create(void) { return NEW(struct graph); }

static struct graph_step copy_of_step(struct graph_step step) {
  if (step.kind == STEP_LAUNCH) step.launch = request_keep(&step.launch);
  if (step.kind == STEP_ALLOCATE) hold_graph_block(step.memory.pointer, 1);
  if (step.kind != STEP_CHILD) return step;
  step.child = graph_clone(step.child);
  step.child->is_child = true;
  return step;
}

static void destroy_step(const struct graph_step *step) {
  if (step->kind == STEP_LAUNCH) free((void *)step->launch.arguments);
  if (step->kind == STEP_ALLOCATE) hold_graph_block(step->memory.pointer, -1);
  if (step->kind == STEP_CHILD) graph_destroy(step->child);
}

void node_set_step(struct graph_node *node, const struct graph_step *step) {
  struct graph_step old = node->step;
  node->step = copy_of_step(*step);
  destroy_step(&old);
}

bool list_has(const node_list *list, const struct graph_node *node) {
  VEC_EACH (other, list)
    if (*other == node) return true;
  return false;
}

static void list_remove(node_list *list, const struct graph_node *node) {
  size_t kept = 0;
  VEC_EACH (other, list)
    if (*other != node) list->items[kept++] = *other;
  list->count = kept;
}

static void add_edge(struct graph_node *from, struct graph_node *to) {
  VEC_PUSH(&from->dependents, to);
  VEC_PUSH(&to->dependencies, from);
}

static struct graph_node *add_node(struct graph *graph, const struct graph_step *step, u64 origin) {
  struct graph_node *node = NEW(struct graph_node);
  *node = (struct graph_node){.graph = graph, .step = copy_of_step(*step), .origin = origin};
  VEC_PUSH(&graph->nodes, node);
  return node;
}

struct graph_node *graph_add(struct graph *graph, const node_list *dependencies, const struct graph_step *step) {
  struct graph_node *node = add_node(graph, step, place_of_call());
  VEC_EACH (earlier, dependencies) add_edge(*earlier, node);
  return node;
}

struct graph *graph_clone(struct graph *graph) {
  struct graph *clone = graph_create();
  VEC_EACH (node, &graph->nodes) {
    (*node)->copy = add_node(clone, &(*node)->step, (*node)->origin);
    (*node)->copy->original = handle_of_node(*node);
  }
  VEC_EACH (node, &graph->nodes)
    VEC_EACH (earlier, &(*node)->dependencies) add_edge((*earlier)->copy, (*node)->copy);
  VEC_EACH (object, &graph->objects) {
    count_references(*object, 1, true);
    VEC_PUSH(&clone->objects, *object);
  }
  return clone;
}

static void destroy_node(struct graph_node *node) {
  if (node->handle) map_remove(&runtime.nodes, (uintptr_t)node->handle);
  destroy_step(&node->step);
  VEC_FREE(&node->dependencies);
  VEC_FREE(&node->dependents);
  free(node);
}

void graph_destroy(struct graph *graph) {
  if (graph->handle) map_remove(&runtime.graphs, (uintptr_t)graph->handle);
  VEC_EACH (node, &graph->nodes) destroy_node(*node);
  VEC_EACH (branch, &graph->branches) destroy_stream(*branch);
  VEC_EACH (object, &graph->objects) count_references(*object, 1, false);
  VEC_FREE(&graph->nodes);
  VEC_FREE(&graph->order);
  VEC_FREE(&graph->branches);
  VEC_FREE(&graph->objects);
  free(graph);
}

struct graph_node *find_copy(const struct graph *graph, const void *original) {
  if (!graph || !find_node(original)) return NULL;
  VEC_EACH (node, &graph->nodes)
    if ((*node)->original == original) return *node;
  return NULL;
}

hip_status find_nodes(const struct graph *graph, void *const *handles, size_t count, node_list *nodes) {
  if (!graph || (count && !handles)) return hipErrorInvalidValue;
  for (size_t i = 0; i < count; i++) {
    struct graph_node *node = find_node(handles[i]);
    if (!node || node->graph != graph || list_has(nodes, node)) return hipErrorInvalidValue;
    VEC_PUSH(nodes, node);
  }
  return hipSuccess;
}

static hip_status change_edges(const struct graph *graph, void *const *from, void *const *to, size_t count, bool adds) {
  if (!graph || (count && (!from || !to))) return hipErrorInvalidValue;
  for (size_t i = 0; i < count; i++) {
    struct graph_node *first = find_node(from[i]), *second = find_node(to[i]);
    if (!first || !second || first == second || first->graph != graph || second->graph != graph ||
        list_has(&second->dependencies, first) == adds)
      return hipErrorInvalidValue;
    if (adds) add_edge(first, second);
    else list_remove(&first->dependents, second), list_remove(&second->dependencies, first);
  }
  return hipSuccess;
}

static bool has_memory_nodes(const struct graph *graph) {
  VEC_EACH (node, &graph->nodes)
    if ((*node)->step.kind >= STEP_ALLOCATE) return true;
  return false;
}

static hip_status remove_node(struct graph_node *node) {
  if (!node) return hipErrorInvalidValue;
  if (has_memory_nodes(node->graph) || is_being_captured(node->graph)) return hipErrorNotSupported;
  VEC_EACH (other, &node->dependencies) list_remove(&(*other)->dependents, node);
  VEC_EACH (other, &node->dependents) list_remove(&(*other)->dependencies, node);
  list_remove(&node->graph->nodes, node);
  destroy_node(node);
  return hipSuccess;
}

// With no room given, the count alone. Spare room is filled with nulls.
static hip_status give_nodes(const node_list *list, void **handles, size_t *count) {
  if (!count) return hipErrorInvalidValue;
  for (size_t i = 0; handles && i < *count; i++) handles[i] = i < list->count ? handle_of_node(list->items[i]) : NULL;
  return ANSWER(count, handles ? MIN(*count, list->count) : list->count);
}

static hip_status give_roots(const struct graph *graph, void **handles, size_t *count) {
  if (!graph) return hipErrorInvalidValue;
  node_list roots = {0};
  VEC_EACH (node, &graph->nodes)
    if (!(*node)->dependencies.count) VEC_PUSH(&roots, *node);
  hip_status status = give_nodes(&roots, handles, count);
  VEC_FREE(&roots);
  return status;
}

static hip_status give_edges(const struct graph *graph, void **from, void **to, size_t *count) {
  if (!graph || !count || !from != !to) return hipErrorInvalidValue;
  node_list firsts = {0}, seconds = {0};
  VEC_EACH (node, &graph->nodes)
    VEC_EACH (later, &(*node)->dependents) {
      VEC_PUSH(&firsts, *node);
      VEC_PUSH(&seconds, *later);
    }
  give_nodes(&firsts, from, &(size_t){*count});
  give_nodes(&seconds, to, count);
  VEC_FREE(&firsts);
  VEC_FREE(&seconds);
  return hipSuccess;
}

static hip_status destroy(struct graph *graph) {
  if (!graph || graph->is_child) return hipErrorInvalidValue;
  return is_being_captured(graph) ? hipErrorIllegalState : (graph_destroy(graph), hipSuccess);
}

static hip_status give_clone(void **handle, struct graph *graph) {
  if (!handle || !graph) return hipErrorInvalidValue;
  return has_memory_nodes(graph) ? hipErrorNotSupported : ANSWER(handle, handle_of_graph(graph_clone(graph)));
}

static hip_status give_copy(void **handle, struct graph_node *copy) {
  return copy ? ANSWER(handle, handle_of_node(copy)) : hipErrorInvalidValue;
}

#define OF_NODE(result) (find_node(node) ? (result) : hipErrorInvalidValue)

HIP_CALL(hipGraphCreate, (void **graph, u32 flags),
         flags ? hipErrorInvalidValue : ANSWER(graph, handle_of_graph(graph_create())))
HIP_CALL(hipGraphDestroy, (void *graph), destroy(find_graph(graph)))
HIP_CALL(hipGraphClone, (void **copy, void *graph), give_clone(copy, find_graph(graph)))
HIP_CALL(hipGraphNodeFindInClone, (void **copy, void *node, void *graph),
         give_copy(copy, find_copy(find_graph(graph), node)))
HIP_CALL(hipGraphDestroyNode, (void *node), remove_node(find_node(node)))
HIP_CALL(hipGraphAddDependencies, (void *graph, void **from, void **to, size_t count),
         change_edges(find_graph(graph), from, to, count, true))
HIP_CALL(hipGraphRemoveDependencies, (void *graph, void **from, void **to, size_t count),
         change_edges(find_graph(graph), from, to, count, false))
HIP_CALL(hipGraphGetEdges, (void *graph, void **from, void **to, size_t *count),
         give_edges(find_graph(graph), from, to, count))
HIP_CALL(hipGraphGetNodes, (void *graph, void **nodes, size_t *count),
         find_graph(graph) ? give_nodes(&find_graph(graph)->nodes, nodes, count) : hipErrorInvalidValue)
HIP_CALL(hipGraphGetRootNodes, (void *graph, void **nodes, size_t *count), give_roots(find_graph(graph), nodes, count))
HIP_CALL(hipGraphNodeGetDependencies, (void *node, void **nodes, size_t *count),
         OF_NODE(give_nodes(&find_node(node)->dependencies, nodes, count)))
HIP_CALL(hipGraphNodeGetDependentNodes, (void *node, void **nodes, size_t *count),
         OF_NODE(give_nodes(&find_node(node)->dependents, nodes, count)))
// HIP 5.2 counts the types from 1.
HIP_CALL(hipGraphNodeGetType, (void *node, u32 *type), OF_NODE(ANSWER(type, find_node(node)->step.kind + is_hip_5())))
