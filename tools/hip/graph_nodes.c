// Each kind of node: how its parameters become a step, which is then added to a graph, put in a node, or put in that
// node's copy in an executable graph.
#include "tools/hip/graph.h"
#include "tools/hip/streams.h"

// A step, or why the parameters give none.
struct made_step {
  hip_status status;
  struct graph_step step;
};
#define INVALID ((struct made_step){.status = hipErrorInvalidValue})

// hipKernelNodeParams
struct kernel_parameters {
  struct dim3 block;
  void **extra;
  const void *function;
  struct dim3 grid;
  void **arguments;
  u32 lds;
};

static struct made_step kernel_step(const struct kernel_parameters *given) {
  if (!given) return INVALID;
  struct request request = {given->function,
                            {given->grid, given->block, given->lds, NULL},
                            given->arguments,
                            .extra = given->extra,
                            .gpu = caller.gpu};
  return (struct made_step){check_request(&request), {STEP_LAUNCH, .launch = request}};
}

static struct kernel_parameters parameters_of(const struct request *request) {
  const struct configuration *shape = &request->configuration;
  return (struct kernel_parameters){shape->block,       NULL,           request->function, shape->grid,
                                    request->arguments, (u32)shape->lds};
}

static struct made_step copy_step(const struct volume_copy *copy) {
  if (copy && (copy->from.array || copy->to.array)) return INVALID;
  return copy ? (struct made_step){check_copy(copy), {STEP_COPY, .copy = *copy}} : INVALID;
}

static struct made_step linear_step(void *to, const void *from, size_t bytes, u32 kind) {
  return to == from ? INVALID : copy_step((struct volume_copy[]){linear_copy(to, from, bytes, kind)});
}

static struct made_step symbol_step(bool to_symbol, void *to, const void *from, size_t bytes, size_t offset, u32 kind) {
  struct volume_copy copy = linear_copy(to, from, bytes, kind);
  hip_status status = resolve_symbol_copy(&copy, to_symbol, offset);
  return status ? (struct made_step){.status = status} : copy_step(&copy);
}

static struct made_step fill_step(const struct row_fill *fill) {
  return fill ? (struct made_step){check_fill(fill), {STEP_FILL, .fill = *fill}} : INVALID;
}

static struct made_step host_step(const struct host_call *call) {
  return call && call->function ? (struct made_step){.step = {STEP_HOST, .host = *call}} : INVALID;
}

static struct made_step child_step(const void *graph) {
  return find_graph(graph) ? (struct made_step){.step = {STEP_CHILD, .child = find_graph(graph)}} : INVALID;
}

static struct made_step event_step(enum step_kind kind, void *event) {
  return is_event(event) ? (struct made_step){.step = {kind, .event = event}} : INVALID;
}

static struct made_step free_step(void *pointer) {
  return is_graph_block(pointer) ? (struct made_step){.step = {STEP_FREE, .memory.pointer = pointer}} : INVALID;
}

static struct made_step allocation_step(struct allocation_parameters *given) {
  hip_status status = given ? add_graph_block(given) : hipErrorInvalidValue;
  return status ? (struct made_step){.status = status} : (struct made_step){.step = {STEP_ALLOCATE, .memory = *given}};
}

// hipGraphNodeParams
struct any_parameters {
  u32 kind, reserved[3];
  union {
    struct kernel_parameters kernel;
    struct {
      u32 flags[4];
      struct volume_copy copy;
    };
    struct row_fill fill;
    struct host_call host;
    struct allocation_parameters memory;
    void *handle;
  };
};

static struct made_step any_step(struct any_parameters *given) {
  if (!given) return INVALID;
  switch (given->kind) {
  case STEP_LAUNCH: return kernel_step(&given->kernel);
  case STEP_COPY: return copy_step(&given->copy);
  case STEP_FILL: return fill_step(&given->fill);
  case STEP_HOST: return host_step(&given->host);
  case STEP_CHILD: return child_step(given->handle);
  case STEP_EMPTY: return (struct made_step){.step.kind = STEP_EMPTY};
  case STEP_WAIT:
  case STEP_RECORD: return event_step(given->kind, given->handle);
  case STEP_ALLOCATE: return allocation_step(&given->memory);
  case STEP_FREE: return free_step(given->handle);
  default: return INVALID;
  }
}

static hip_status add(void **handle, struct graph *graph, void *const *earlier, size_t count, struct made_step made) {
  node_list dependencies = {0};
  hip_status status = !handle ? hipErrorInvalidValue : find_nodes(graph, earlier, count, &dependencies) ?: made.status;
  if (!status) *handle = handle_of_node(graph_add(graph, &dependencies, &made.step));
  VEC_FREE(&dependencies);
  return status;
}

static hip_status set(struct graph_node *node, struct made_step made) {
  if (!node || made.status) return node ? made.status : hipErrorInvalidValue;
  if (node->step.kind != made.step.kind || made.step.kind >= STEP_ALLOCATE) return hipErrorInvalidValue;
  if (made.step.kind == STEP_CHILD && !can_replace(node->step.child, made.step.child)) return hipErrorInvalidValue;
  node_set_step(node, &made.step);
  return hipSuccess;
}

static const struct graph_step *step_at(const void *handle, enum step_kind kind) {
  const struct graph_node *node = find_node(handle);
  return node && node->step.kind == kind ? &node->step : NULL;
}

static hip_status enable(struct graph_node *node, const u32 *wanted, u32 *is_enabled) {
  if (!node || node->step.kind > STEP_FILL) return hipErrorInvalidValue;
  if (wanted) node->is_disabled = !*wanted;
  return wanted ? hipSuccess : ANSWER(is_enabled, !node->is_disabled);
}

#define LIST(...) __VA_ARGS__
#define ADD(name, parameters, made)                                                                                    \
  HIP_CALL(name, (void **node, void *graph, void **earlier, size_t count, LIST parameters),                            \
           add(node, find_graph(graph), earlier, count, made))
#define SET_EXECUTABLE(name, parameters, made)                                                                         \
  HIP_CALL(name, (void *executable, void *node, LIST parameters),                                                      \
           set(find_copy(find_executable(executable), node), made))
// The three calls that take a kind's parameters.
#define NODE(added, changed, parameters, made)                                                                         \
  ADD(hipGraphAdd##added, parameters, made)                                                                            \
  HIP_CALL(hipGraph##changed, (void *node, LIST parameters), set(find_node(node), made))                               \
  SET_EXECUTABLE(hipGraphExec##changed, parameters, made)
#define GET(name, kind, type, value)                                                                                   \
  HIP_CALL(name, (void *node, __typeof__(type) *answer), ({                                                            \
             const struct graph_step *step = step_at(node, kind);                                                      \
             step ? ANSWER(answer, value) : hipErrorInvalidValue;                                                      \
           }))

// clang-format off
NODE(Node, NodeSetParams, (struct any_parameters *given), any_step(given))
NODE(KernelNode, KernelNodeSetParams, (const struct kernel_parameters *given), kernel_step(given))
NODE(MemcpyNode, MemcpyNodeSetParams, (const struct volume_copy *given), copy_step(given))
NODE(MemcpyNode1D, MemcpyNodeSetParams1D, (void *to, void *from, size_t bytes, u32 kind), linear_step(to, from, bytes, kind))
NODE(MemcpyNodeToSymbol, MemcpyNodeSetParamsToSymbol, (void *to, void *from, size_t bytes, size_t offset, u32 kind),
     symbol_step(true, to, from, bytes, offset, kind))
NODE(MemcpyNodeFromSymbol, MemcpyNodeSetParamsFromSymbol, (void *to, void *from, size_t bytes, size_t offset, u32 kind),
     symbol_step(false, to, from, bytes, offset, kind))
NODE(MemsetNode, MemsetNodeSetParams, (const struct row_fill *given), fill_step(given))
NODE(HostNode, HostNodeSetParams, (const struct host_call *given), host_step(given))
NODE(EventRecordNode, EventRecordNodeSetEvent, (void *event), event_step(STEP_RECORD, event))
NODE(EventWaitNode, EventWaitNodeSetEvent, (void *event), event_step(STEP_WAIT, event))
ADD(hipGraphAddChildGraphNode, (void *child), child_step(child))
SET_EXECUTABLE(hipGraphExecChildGraphNodeSetParams, (void *child), child_step(child))
ADD(hipGraphAddMemAllocNode, (struct allocation_parameters *given), allocation_step(given))
ADD(hipGraphAddMemFreeNode, (void *pointer), free_step(pointer))

GET(hipGraphKernelNodeGetParams, STEP_LAUNCH, struct kernel_parameters, parameters_of(&step->launch))
GET(hipGraphMemcpyNodeGetParams, STEP_COPY, struct volume_copy, step->copy)
GET(hipGraphMemsetNodeGetParams, STEP_FILL, struct row_fill, step->fill)
GET(hipGraphHostNodeGetParams, STEP_HOST, struct host_call, step->host)
GET(hipGraphChildGraphNodeGetGraph, STEP_CHILD, void *, handle_of_graph(step->child))
GET(hipGraphEventRecordNodeGetEvent, STEP_RECORD, void *, step->event)
GET(hipGraphEventWaitNodeGetEvent, STEP_WAIT, void *, step->event)
GET(hipGraphMemAllocNodeGetParams, STEP_ALLOCATE, struct allocation_parameters, step->memory)
GET(hipGraphMemFreeNodeGetParams, STEP_FREE, void *, step->memory.pointer)
// clang-format on

HIP_CALL(hipGraphAddEmptyNode, (void **node, void *graph, void **earlier, size_t count),
         add(node, find_graph(graph), earlier, count, (struct made_step){.step.kind = STEP_EMPTY}))
HIP_CALL(hipGraphNodeSetEnabled, (void *executable, void *node, u32 wanted),
         enable(find_copy(find_executable(executable), node), &wanted, NULL))
HIP_CALL(hipGraphNodeGetEnabled, (void *executable, void *node, u32 *answer),
         enable(find_copy(find_executable(executable), node), NULL, answer))
