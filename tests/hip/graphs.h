// Graphs and pools. Those named clean_* check themselves; the others take a word that chooses a fault.
#pragma once

#include "kernels.h"

static hipGraphNode_t add_launch(hipGraph_t graph, std::vector<hipGraphNode_t> earlier, const void *kernel,
                                 void **arguments) {
  hipKernelNodeParams launch = {dim3(N), nullptr, (void *)kernel, dim3(1), arguments, 0};
  hipGraphNode_t node;
  OK(hipGraphAddKernelNode(&node, graph, earlier.data(), earlier.size(), &launch));
  return node;
}

static hipGraphExec_t instantiated(hipGraph_t graph) {
  hipGraphExec_t executable;
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  return executable;
}

// Two fills side by side, then a sum of both.
SCENARIO(diamond) {
  int *left = zeros(), *right = zeros(), one = 1, two = 2;
  void *fill_left[] = {&left, &one}, *fill_right[] = {&right, &two}, *both[] = {&left, &right};
  hipGraph_t graph;
  OK(hipGraphCreate(&graph, 0));
  std::vector<hipGraphNode_t> fills = {add_launch(graph, {}, (void *)fill, fill_left),
                                       add_launch(graph, {}, (void *)fill, fill_right)};
  if (operands[0]) fills.pop_back();
  add_launch(graph, fills, (void *)add, both);
  hipGraphExec_t executable = instantiated(graph);
  for (int i = 0; i < 3; i++) OK(hipGraphLaunch(executable, new_stream()));
  CHECK(all_are(left, 3) || operands[0]);
}

SCENARIO(clean_a_capture_forks_joins_replays_and_is_updated) {
  int *sum = zeros(), *other = zeros(), *result = pinned(N);
  hipStream_t origin = new_stream(), side = new_stream();
  auto capture = [&](int value) {
    hipGraph_t graph;
    int *scratch;
    OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    OK(hipStreamWaitEvent(side, recorded(origin), 0));
    fill<<<1, N, 0, side>>>(other, value);
    OK(hipMallocAsync((void **)&scratch, N * 4, origin));
    OK(hipMemsetAsync(scratch, 0, N * 4, origin));
    OK(hipStreamWaitEvent(origin, recorded(side), 0));
    add<<<1, N, 0, origin>>>(scratch, other);
    add<<<1, N, 0, origin>>>(sum, scratch);
    OK(hipFreeAsync(scratch, origin));
    OK(hipMemcpyAsync(result, sum, N * 4, hipMemcpyDeviceToHost, origin));
    OK(hipStreamEndCapture(origin, &graph));
    return graph;
  };
  hipGraphExec_t executable = instantiated(capture(5));
  CHECK(all_are(sum, 0));
  for (int i = 0; i < 2; i++) OK(hipGraphLaunch(executable, origin));
  hipGraphNode_t culprit;
  hipGraphExecUpdateResult outcome;
  hipGraph_t second = capture(100);
  OK(hipGraphExecUpdate(executable, second, &culprit, &outcome));
  OK(hipGraphDestroy(second));
  OK(hipGraphLaunch(executable, origin));
  OK(hipGraphExecDestroy(executable));
  OK(hipStreamSynchronize(origin));
  CHECK(result[7] == 110);
}

SCENARIO(clean_a_capture_refuses_what_would_break_it) {
  hipStream_t origin = new_stream(), side = new_stream();
  hipGraph_t graph;
  int *data = zeros();
  fill<<<1, N>>>(data, 1);
  CHECK(hipStreamEndCapture(origin, &graph) == hipErrorIllegalState);
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  CHECK(hipStreamSynchronize(origin) == hipErrorStreamCaptureUnsupported);
  CHECK(hipStreamEndCapture(origin, &graph) == hipErrorStreamCaptureInvalidated && !graph);
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  OK(hipStreamWaitEvent(side, recorded(origin), 0));
  fill<<<1, N, 0, side>>>(data, 2);
  CHECK(hipStreamEndCapture(side, &graph) == hipErrorStreamCaptureUnmatched);
  CHECK(hipStreamEndCapture(origin, &graph) == hipErrorStreamCaptureUnjoined);
  CHECK(all_are(data, 1));
}

SCENARIO(pooled) {
  hipStream_t own = new_stream(hipStreamNonBlocking), other = new_stream(hipStreamNonBlocking);
  std::string fault = operands[0] ?: "";
  int *data;
  OK(hipMallocAsync((void **)&data, N * 4, own));
  if (fault != "early") OK(hipStreamWaitEvent(other, recorded(own), 0));
  fill<<<1, N, 0, other>>>(data, 1);
  if (fault != "late") OK(hipStreamWaitEvent(own, recorded(other), 0));
  OK(fault == "hipFree" ? hipFree(data) : hipFreeAsync(data, own));
}
