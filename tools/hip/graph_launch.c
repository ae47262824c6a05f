// Executable graphs. A graph is cut into chains, each of which runs in a stream of its own, and its other edges become
// marks. So two nodes are ordered only if a path leads from one to the other.
#include "tools/hip/stream_capture.h"

enum { FREES_ON_LAUNCH = 1, KNOWN_FLAGS = 15 };
// hipGraphExecUpdateResult
enum update { UPDATED, UPDATE_FAILED, TOPOLOGY_CHANGED, KIND_CHANGED, PARAMETERS_CHANGED = 5 };

struct executable {
  struct graph *graph;
  u64 flags;
  struct consan_mark *end; // of its last launch, which the next follows
};

static struct executable *executable_at(const void *handle) { return map_get(&runtime.executables, (uintptr_t)handle); }
struct graph *find_executable(const void *handle) {
  return executable_at(handle) ? executable_at(handle)->graph : NULL;
}

// False if the edges go round. Chain 0 runs in the stream of the launch.
static bool put_in_order(struct graph *graph) {
  if (graph->order.count == graph->nodes.count) return true;
  graph->order.count = 0;
  VEC_EACH (node, &graph->nodes) {
    if ((*node)->step.kind == STEP_CHILD && !put_in_order((*node)->step.child)) return false;
    (*node)->unmet = (*node)->dependencies.count;
    if (!(*node)->unmet) VEC_PUSH(&graph->order, *node);
  }
  node_list tails = {0};
  for (size_t done = 0; done < graph->order.count; done++) {
    struct graph_node *node = graph->order.items[done];
    node->branch = tails.count;
    VEC_EACH (earlier, &node->dependencies)
      if (tails.items[(*earlier)->branch] == *earlier) node->branch = MIN(node->branch, (*earlier)->branch);
    if (node->branch == tails.count) VEC_PUSH(&tails, node);
    tails.items[node->branch] = node;
    VEC_EACH (later, &node->dependents)
      if (!--(*later)->unmet) VEC_PUSH(&graph->order, *later);
  }
  while (graph->branches.count + 1 < tails.count) VEC_PUSH(&graph->branches, create_unordered_stream());
  VEC_FREE(&tails);
  return graph->order.count == graph->nodes.count;
}

static hip_status queue_graph(struct graph *graph, void *stream);

static hip_status queue_step(const struct graph_step *step, void *stream) {
  switch (step->kind) {
  case STEP_LAUNCH: {
    struct request request = step->launch;
    request.configuration.stream = stream;
    return launch(request);
  }
  case STEP_COPY: return queue_graph_copy(&step->copy, stream);
  case STEP_FILL: return queue_graph_fill(&step->fill, stream);
  case STEP_HOST: return queue_host_call(stream, step->host.function, step->host.data);
  case STEP_CHILD: return queue_graph(step->child, stream);
  case STEP_WAIT: return wait_for_event(stream, step->event, 0);
  case STEP_RECORD: return record_event(step->event, stream);
  case STEP_ALLOCATE: return begin_graph_block(step->memory.pointer, find_stream(stream));
  case STEP_FREE: return free_in_stream(step->memory.pointer, find_stream(stream));
  default: return hipSuccess;
  }
}

static struct consan_mark *mark_of(const void *stream) {
  return consan_mark_create(runtime.device, stream_for_work(find_stream(stream)));
}

static hip_status queue_node(struct graph_node *node, void *stream) {
  VEC_EACH (earlier, &node->dependencies)
    if ((*earlier)->branch != node->branch)
      consan_stream_wait(runtime.device, stream_for_work(find_stream(stream)), (*earlier)->end);
  u64 origin = caller.origin;
  caller.origin = node->origin;
  hip_status status = node->is_disabled ? hipSuccess : queue_step(&node->step, stream);
  caller.origin = origin;
  VEC_EACH (later, &node->dependents)
    if ((*later)->branch != node->branch && !node->end) node->end = mark_of(stream);
  return status;
}

static hip_status queue_graph(struct graph *graph, void *stream) {
  hip_status status = put_in_order(graph) ? hipSuccess : hipErrorInvalidValue;
  if (status) return status;
  VEC_EACH (branch, &graph->branches) stream_follow(find_stream(*branch), mark_of(stream));
  VEC_EACH (node, &graph->order) {
    hip_status own = queue_node(*node, (*node)->branch ? graph->branches.items[(*node)->branch - 1] : stream);
    status = status ?: own;
  }
  VEC_EACH (branch, &graph->branches) stream_follow(find_stream(stream), mark_of(*branch));
  stream_for_work(find_stream(stream));
  VEC_EACH (node, &graph->order) {
    consan_mark_destroy((*node)->end);
    (*node)->end = NULL;
  }
  return status;
}

static hip_status launch_graph(struct executable *executable, void *handle) {
  struct hip_stream *stream = find_stream(handle);
  if (!executable || !stream) return executable ? hipErrorContextIsDestroyed : hipErrorInvalidValue;
  if (stream->capture) return capture_step(stream, (struct graph_step){STEP_CHILD, .child = executable->graph});
  if (executable->end) stream_follow(stream, executable->end);
  VEC_EACH (node, &executable->graph->nodes)
    if (executable->flags & FREES_ON_LAUNCH && (*node)->step.kind == STEP_ALLOCATE &&
        is_live_block((*node)->step.memory.pointer))
      free_in_stream((*node)->step.memory.pointer, stream);
  hip_status status = queue_graph(executable->graph, handle);
  executable->end = mark_of(handle);
  return status;
}

static hip_status instantiate(void **handle, struct graph *graph, u64 flags) {
  if (!handle || !graph || flags & ~(u64)KNOWN_FLAGS) return hipErrorInvalidValue;
  struct graph *own = graph_clone(graph);
  if (!put_in_order(own)) return graph_destroy(own), hipErrorInvalidValue;
  struct executable *executable = NEW(struct executable);
  *executable = (struct executable){own, flags, NULL};
  return ANSWER(handle, new_handle(&runtime.executables, executable));
}

// hipGraphInstantiateParams
struct instantiation {
  void *node;
  u64 flags;
  u32 has_failed;
  void *stream;
};

static hip_status instantiate_with(void **handle, struct graph *graph, struct instantiation *given) {
  hip_status status = given && __builtin_popcountll(given->flags) <= 1 ? instantiate(handle, graph, given->flags)
                                                                       : hipErrorInvalidValue;
  if (given) given->has_failed = status != hipSuccess;
  return status;
}

static hip_status destroy(const void *handle) {
  struct executable *executable = executable_at(handle);
  if (!executable) return hipErrorInvalidValue;
  map_remove(&runtime.executables, (uintptr_t)handle);
  // A user object must outlast the work that uses it.
  if (executable->end && executable->graph->objects.count) run_until(executable->end);
  graph_destroy(executable->graph);
  consan_mark_destroy(executable->end);
  free(executable);
  return hipSuccess;
}

// Nodes are paired in the order in which they were added.
static enum update compare(const struct graph *old, struct graph *new, struct graph_node **culprit) {
  if (old->nodes.count != new->nodes.count) return TOPOLOGY_CHANGED;
  for (size_t i = 0; i < new->nodes.count; i++) new->nodes.items[i]->copy = old->nodes.items[i];
  VEC_EACH (node, &new->nodes) {
    const struct graph_node *partner = (*culprit = *node)->copy;
    if (partner->step.kind != (*node)->step.kind) return KIND_CHANGED;
    if (partner->step.kind == STEP_COPY && partner->step.copy.kind != (*node)->step.copy.kind)
      return PARAMETERS_CHANGED;
    if (partner->dependencies.count != (*node)->dependencies.count) return TOPOLOGY_CHANGED;
    VEC_EACH (earlier, &(*node)->dependencies)
      if (!list_has(&partner->dependencies, (*earlier)->copy)) return TOPOLOGY_CHANGED;
    enum update inner =
        partner->step.kind == STEP_CHILD ? compare(partner->step.child, (*node)->step.child, culprit) : UPDATED;
    if (inner) return inner;
  }
  *culprit = NULL;
  return UPDATED;
}

bool can_replace(const struct graph *old, struct graph *new) {
  return !compare(old, new, &(struct graph_node *){NULL});
}

static hip_status update(struct graph *old, struct graph *new, void **culprit_handle, u32 *result) {
  if (!old || !new || !culprit_handle || !result) return hipErrorInvalidValue;
  struct graph_node *culprit = NULL;
  *result = compare(old, new, &culprit);
  *culprit_handle = culprit ? handle_of_node(culprit) : NULL;
  if (*result) return hipErrorGraphExecUpdateFailure;
  VEC_EACH (node, &new->nodes) {
    node_set_step((*node)->copy, &(*node)->step);
    (*node)->copy->origin = (*node)->origin;
  }
  return hipSuccess;
}

HIP_CALL(hipGraphInstantiate,
         (void **executable, void *graph, UNUSED void **node, UNUSED char *log, UNUSED size_t room),
         instantiate(executable, find_graph(graph), 0))
HIP_CALL(hipGraphInstantiateWithFlags, (void **executable, void *graph, u64 flags),
         instantiate(executable, find_graph(graph), flags))
HIP_CALL(hipGraphInstantiateWithParams, (void **executable, void *graph, struct instantiation *given),
         instantiate_with(executable, find_graph(graph), given))
HIP_CALL(hipGraphExecGetFlags, (void *executable, u64 *flags),
         executable_at(executable) ? ANSWER(flags, executable_at(executable)->flags) : hipErrorInvalidValue)
HIP_CALL(hipGraphExecUpdate, (void *executable, void *graph, void **node, u32 *result),
         update(find_executable(executable), find_graph(graph), node, result))
HIP_CALL(hipGraphExecDestroy, (void *executable), destroy(executable))
HIP_CALL(hipGraphUpload, (void *executable, void *stream),
         !executable_at(executable) ? hipErrorInvalidValue
         : find_stream(stream)      ? hipSuccess
                                    : hipErrorContextIsDestroyed)
HIP_STREAM_CALL(hipGraphLaunch, (void *executable, void *stream), launch_graph(executable_at(executable), stream))
