// Stream capture: work that is given to a capturing stream becomes a node of a graph, and does not run.
#pragma once

#include "tools/hip/graph.h"
#include "tools/hip/streams.h"

// Where a stream stands in a capture, or stood when an event was recorded.
struct capture_point {
  u64 id; // 0: in none
  node_list nodes;
  VEC(void *) handles; // the same, while the program may be looking at them
};

hip_status capture_step(struct hip_stream *stream, struct graph_step step);
bool is_being_captured(const struct graph *graph);

// For events. A point's capture may have ended since.
bool is_in_capture(const struct capture_point *point);
void capture_point_set(struct capture_point **point, const struct capture_point *value); // NULL frees it
hip_status capture_wait(struct hip_stream *stream, const struct capture_point *point);
void capture_leave(struct hip_stream *stream);

// Each spoils the captures that forbid the current call, and then gives an error.
hip_status refuse_in_capture(const struct capture_point *point, hip_status error);
hip_status refuse_if_any_capture(void);                           // for a call that waits in the null stream
hip_status refuse_unless_relaxed(void);                           // for one that a capture's mode may forbid
hip_status check_implicit_order(const struct hip_stream *stream); // the null stream would follow a capturing one
