// The rules of a capture, and the errors that HIP gives for breaking them.
#include "tools/hip/stream_capture.h"

#include <unistd.h>

enum capture_mode { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };
enum capture_status { CAPTURE_NONE, CAPTURE_ACTIVE, CAPTURE_SPOILT };

struct stream_capture {
  struct graph *graph;
  const struct hip_stream *origin;
  enum capture_mode mode;
  pid_t thread;
  bool is_spoilt, owns_graph;
};

static _Thread_local enum capture_mode own_mode;

static struct stream_capture *capture_at(const struct capture_point *point) {
  return point ? map_get(&runtime.captures, point->id) : NULL;
}

bool is_in_capture(const struct capture_point *point) { return capture_at(point); }

bool is_being_captured(const struct graph *graph) {
  MAP_EACH (entry, &runtime.captures)
    if (((const struct stream_capture *)entry->value)->graph == graph) return true;
  return false;
}

static void add_nodes(node_list *list, const node_list *more) {
  VEC_EACH (node, more)
    if (!list_has(list, *node)) VEC_PUSH(list, *node);
}

void capture_point_set(struct capture_point **point, const struct capture_point *value) {
  if (*point) {
    VEC_FREE(&(*point)->nodes);
    VEC_FREE(&(*point)->handles);
  }
  free(*point);
  *point = value ? NEW(struct capture_point) : NULL;
  if (!value) return;
  (*point)->id = value->id;
  add_nodes(&(*point)->nodes, &value->nodes);
}

hip_status capture_step(struct hip_stream *stream, struct graph_step step) {
  struct stream_capture *capture = capture_at(stream->capture);
  if (capture->is_spoilt) return hipErrorStreamCaptureInvalidated;
  struct graph_node *node = graph_add(capture->graph, &stream->capture->nodes, &step);
  stream->capture->nodes.count = 0;
  VEC_PUSH(&stream->capture->nodes, node);
  return hipSuccess;
}

hip_status refuse_in_capture(const struct capture_point *point, hip_status error) {
  struct stream_capture *capture = capture_at(point);
  if (capture) capture->is_spoilt = true;
  return capture ? error : hipSuccess;
}

hip_status capture_wait(struct hip_stream *stream, const struct capture_point *point) {
  if (stream->is_null) return refuse_in_capture(point, hipErrorStreamCaptureImplicit);
  if (stream->capture && stream->capture->id != point->id)
    return refuse_in_capture(stream->capture, hipErrorStreamCaptureMerge);
  if (stream->capture) add_nodes(&stream->capture->nodes, &point->nodes);
  else capture_point_set(&stream->capture, point);
  return hipSuccess;
}

hip_status refuse_if_any_capture(void) {
  MAP_EACH (entry, &runtime.captures) ((struct stream_capture *)entry->value)->is_spoilt = true;
  return runtime.captures.count ? hipErrorStreamCaptureImplicit : hipSuccess;
}

hip_status refuse_unless_relaxed(void) {
  hip_status status = hipSuccess;
  MAP_EACH (entry, &runtime.captures) {
    struct stream_capture *capture = entry->value;
    bool forbids = capture->thread == gettid() ? capture->mode != MODE_RELAXED && own_mode != MODE_RELAXED
                                               : capture->mode == MODE_GLOBAL && own_mode == MODE_GLOBAL;
    if (forbids) capture->is_spoilt = true, status = hipErrorStreamCaptureUnsupported;
  }
  return status;
}

hip_status check_implicit_order(const struct hip_stream *stream) {
  hip_status status = hipSuccess;
  for (size_t i = 0; runtime.captures.count && stream->is_null && i < runtime.streams.count; i++)
    if (runtime.streams.items[i]->gpu == stream->gpu && !(runtime.streams.items[i]->flags & STREAM_NON_BLOCKING))
      status = refuse_in_capture(runtime.streams.items[i]->capture, hipErrorStreamCaptureImplicit) ?: status;
  return status;
}

static hip_status begin(struct hip_stream *stream, u32 mode, struct graph *graph, const node_list *dependencies) {
  if (!stream || mode > MODE_RELAXED) return stream ? hipErrorInvalidValue : hipErrorContextIsDestroyed;
  if (stream->is_null) return hipErrorStreamCaptureUnsupported;
  if (stream->capture) return hipErrorIllegalState;
  struct stream_capture *capture = NEW(struct stream_capture);
  *capture = (struct stream_capture){graph ?: graph_create(), stream, mode, gettid(), .owns_graph = !graph};
  u64 id = (uintptr_t)new_handle(&runtime.captures, capture);
  capture_point_set(&stream->capture, &(struct capture_point){.id = id, .nodes = *dependencies});
  return hipSuccess;
}

static hip_status begin_in(struct hip_stream *stream, u32 mode, struct graph *graph, void *const *earlier,
                           size_t count) {
  node_list dependencies = {0};
  hip_status status = find_nodes(graph, earlier, count, &dependencies) ?: begin(stream, mode, graph, &dependencies);
  VEC_FREE(&dependencies);
  return status;
}

// Whether another stream of the capture has work that its origin does not follow.
static bool has_loose_end(const struct capture_point *end) {
  VEC_EACH (stream, &runtime.streams) {
    if (!(*stream)->capture || (*stream)->capture->id != end->id) continue;
    VEC_EACH (node, &(*stream)->capture->nodes)
      if (!(*node)->dependents.count && !list_has(&end->nodes, *node)) return true;
  }
  return false;
}

// Gives the graph, or NULL if it is not to be kept.
static struct graph *finish(u64 id, bool keeps) {
  struct stream_capture *capture = map_get(&runtime.captures, id);
  struct graph *graph = capture->graph;
  map_remove(&runtime.captures, id);
  VEC_EACH (stream, &runtime.streams)
    if ((*stream)->capture && (*stream)->capture->id == id) capture_point_set(&(*stream)->capture, NULL);
  if (!keeps && capture->owns_graph) graph_destroy(graph);
  free(capture);
  return keeps ? graph : NULL;
}

void capture_leave(struct hip_stream *stream) {
  if (stream->capture && capture_at(stream->capture)->origin == stream) finish(stream->capture->id, false);
  capture_point_set(&stream->capture, NULL);
}

static hip_status end(struct hip_stream *stream, void **handle) {
  if (!stream) return hipErrorContextIsDestroyed;
  const struct stream_capture *capture = capture_at(stream->capture);
  if (!handle && (!capture || capture->owns_graph)) return hipErrorInvalidValue;
  if (!capture) return hipErrorIllegalState;
  if (capture->origin != stream) return hipErrorStreamCaptureUnmatched;
  if (capture->mode != MODE_RELAXED && capture->thread != gettid()) return hipErrorStreamCaptureWrongThread;
  hip_status status = capture->is_spoilt               ? hipErrorStreamCaptureInvalidated
                      : has_loose_end(stream->capture) ? hipErrorStreamCaptureUnjoined
                                                       : hipSuccess;
  struct graph *graph = finish(stream->capture->id, !status);
  if (handle) *handle = graph ? handle_of_graph(graph) : NULL;
  return status;
}

static bool has_blocking_capture(u32 gpu) {
  VEC_EACH (stream, &runtime.streams)
    if ((*stream)->capture && (*stream)->gpu == gpu && !((*stream)->flags & STREAM_NON_BLOCKING)) return true;
  return false;
}

static hip_status describe(struct hip_stream *stream, u32 *status, u64 *id, void **graph, void ***nodes,
                           size_t *count) {
  if (!stream || !status) return stream ? hipErrorInvalidValue : hipErrorContextIsDestroyed;
  if (stream->is_null && has_blocking_capture(stream->gpu)) return hipErrorStreamCaptureImplicit;
  struct capture_point *point = stream->capture;
  *status = !point ? CAPTURE_NONE : capture_at(point)->is_spoilt ? CAPTURE_SPOILT : CAPTURE_ACTIVE;
  if (*status != CAPTURE_ACTIVE) return hipSuccess;
  if (id) *id = point->id;
  if (graph) *graph = handle_of_graph(capture_at(point)->graph);
  if (count) *count = point->nodes.count;
  if (!nodes) return hipSuccess;
  point->handles.count = 0;
  VEC_EACH (node, &point->nodes) VEC_PUSH(&point->handles, handle_of_node(*node));
  return ANSWER(nodes, point->handles.items);
}

static hip_status update(struct hip_stream *stream, void *const *earlier, size_t count, u32 replaces) {
  if (!stream || !stream->capture) return stream ? hipErrorIllegalState : hipErrorContextIsDestroyed;
  node_list nodes = {0};
  hip_status status =
      replaces > 1 ? hipErrorInvalidValue : find_nodes(capture_at(stream->capture)->graph, earlier, count, &nodes);
  if (!status && replaces) stream->capture->nodes.count = 0;
  if (!status) add_nodes(&stream->capture->nodes, &nodes);
  VEC_FREE(&nodes);
  return status;
}

static hip_status exchange_mode(u32 *mode) {
  if (!mode || *mode > MODE_RELAXED) return hipErrorInvalidValue;
  enum capture_mode before = own_mode;
  own_mode = *mode;
  return ANSWER(mode, before);
}

HIP_STREAM_CALL(hipStreamBeginCapture, (void *stream, u32 mode),
                begin(find_stream(stream), mode, NULL, &(node_list){0}))
HIP_CALL(hipStreamBeginCaptureToGraph,
         (void *stream, void *graph, void **earlier, const void *edge_data, size_t count, u32 mode),
         edge_data ? hipErrorNotSupported : begin_in(find_stream(stream), mode, find_graph(graph), earlier, count))
HIP_STREAM_CALL(hipStreamEndCapture, (void *stream, void **graph), end(find_stream(stream), graph))
HIP_STREAM_CALL(hipStreamIsCapturing, (void *stream, u32 *status),
                describe(find_stream(stream), status, NULL, NULL, NULL, NULL))
HIP_STREAM_CALL(hipStreamGetCaptureInfo, (void *stream, u32 *status, u64 *id),
                describe(find_stream(stream), status, id, NULL, NULL, NULL))
HIP_STREAM_CALL(hipStreamGetCaptureInfo_v2,
                (void *stream, u32 *status, u64 *id, void **graph, void ***nodes, size_t *count),
                describe(find_stream(stream), status, id, graph, nodes, count))
HIP_CALL(hipStreamUpdateCaptureDependencies, (void *stream, void **earlier, size_t count, u32 flags),
         update(find_stream(stream), earlier, count, flags))
HIP_CALL(hipThreadExchangeStreamCaptureMode, (u32 * mode), exchange_mode(mode))
