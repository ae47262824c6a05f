// The scenarios of tests/e2e/test_hip.py. Those named clean_* check themselves and must draw no finding.
#include "calls.h"
#include "graphs.h"


#include <cassert>
#include <mutex>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static bool wants(const char *word) { return operands[0] && !strcmp(operands[0], word); }

// Host threads

SCENARIO(clean_two_workers_share_the_device_under_a_semaphore) {
  int *counter = zeros();
  sem_t turn;
  sem_init(&turn, 0, 1);
  auto work = [&] {
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    for (int i = 0; i < 20; i++) {
      sem_wait(&turn);
      count_up<<<1, 1, 0, stream>>>(counter);
      OK(hipStreamSynchronize(stream));
      sem_post(&turn);
    }
  };
  std::thread first(work), second(work);
  first.join(), second.join();
  CHECK(to_host(counter, 1)[0] == 40);
}

SCENARIO(clean_a_kernel_waits_for_one_that_another_thread_launches_later) {
  int *flag = zeros();
  hipStream_t waiting = new_stream(), raising = new_stream();
  std::thread other([&] { usleep(50000), raise_flag<<<1, 1, 0, raising>>>(flag); });
  await_flag<<<1, 1, 0, waiting>>>(flag);
  OK(hipStreamSynchronize(waiting));
  other.join();
}

SCENARIO(clean_the_host_polls_pinned_memory_with_no_call) {
  int *flag = pinned();
  raise_flag<<<1, 1>>>(flag);
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) usleep(100);
}

// The device library

__global__ void greet(const char *name) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 50 == 0) printf("%3d|%-6.3s|%5.2f|%c|%lld|%hhx|%*d|100%%\n", -i, name, i / 8.0, 'a' + i / 50, -(1LL << 40), i + 256, 4, i);
}

SCENARIO(prints) {
  puts("before");
  greet<<<3, 100>>>(to_device(std::vector<char>{'w', 'o', 'r', 'l', 'd', 0}));
  OK(hipDeviceSynchronize());
  puts("after");
}

__global__ void insist(int value) { assert(value == 1); }
SCENARIO(asserts) {
  insist<<<1, 1>>>(2);
  OK(hipDeviceSynchronize());
}

__global__ void use_heap(int *out, int count) {
  for (int round = 0; round < 2; round++) {
    volatile int *own = (int *)malloc(count * sizeof(int));
    own[count - 1] = threadIdx.x + blockIdx.x * blockDim.x;
    out[own[count - 1]] += count;
    free((void *)own);
  }
}

SCENARIO(clean_kernels_allocate_small_and_large_blocks) {
  int *out = zeros();
  use_heap<<<2, N / 2>>>(out, 10);
  use_heap<<<2, N / 2>>>(out, 1000);
  CHECK(all_are(out, 2020));
}

// Faults

SCENARIO(two_streams) {
  int *data = zeros(), *sum = zeros();
  hipStream_t first = new_stream(), second = new_stream();
  fill<<<1, N, 0, first>>>(data, 1);
  if (wants("event")) OK(hipStreamWaitEvent(second, recorded(first), 0));
  if (wants("host")) OK(hipStreamSynchronize(first));
  if (wants("destroy")) {
    OK(hipStreamDestroy(first));
    second = new_stream();
  }
  if (wants("copy")) OK(hipMemcpyAsync(pinned(N), data, N * 4, hipMemcpyDeviceToHost, second));
  else add<<<1, N, 0, second>>>(sum, data);
  OK(hipDeviceSynchronize());
}

SCENARIO(non_blocking_stream) {
  int *data = zeros();
  fill<<<1, N>>>(data, 1);
  fill<<<1, N, 0, new_stream(hipStreamNonBlocking)>>>(data, 2);
}

SCENARIO(bad_range) {
  int *data = zeros(), host[N + 1];
  fill<<<1, N>>>(data, 1);
  if (!wants("long")) OK(hipFree(data));
  if (wants("kernel")) fill<<<1, N>>>(data, 1);
  else CHECK(hipMemcpy(host, data, wants("long") ? sizeof host : 4, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
}

SCENARIO(never_raised) {
  await_flag<<<1, 1>>>(wants("pinned") ? pinned() : zeros());
  OK(hipDeviceSynchronize());
}

SCENARIO(lacking_call) {
    hipIpcMemHandle_t handle;
  OK(hipIpcGetMemHandle(&handle, zeros()));
}

// How a program ends

SCENARIO(race_then) {
  reverse<true><<<1, N>>>(to_device(iota()));
  reverse<false><<<1, N>>>(to_device(iota()));
  if (wants("abort")) abort();
  OK(hipDeviceSynchronize());
  if (wants("kill")) raise(SIGKILL);
  if (wants("term")) raise(SIGTERM);
}

SCENARIO(clean_launch_then) {
  fill<<<1, N>>>(zeros(), 1);
  if (wants("fail")) exit(9);
  if (wants("vanish")) _exit(0);
}

SCENARIO(forks) {
  fill<<<1, N>>>(zeros(), 1);
  OK(hipDeviceSynchronize());
  if (!fork()) race_then(), _exit(0);
  wait(nullptr);
}

SCENARIO(tiny_launches) {
  int *counter = zeros(), count = atoi(operands[0]);
  for (int i = 0; i < count; i++) {
    count_up<<<1, 1>>>(counter);
    if (operands[1]) OK(hipDeviceSynchronize());
  }
  CHECK(to_host(counter, 1)[0] == count);
}

// Captures

struct node {
  node *next;
  int *values;
};
__device__ node *first_node;

__global__ void walk(int *out) {
  int sum = weights[1];
  for (node *at = first_node; at; at = at->next) sum += *at->values;
  out[0] = sum;
  printf("sum %d\n", sum);
}

SCENARIO(linked_list) {
  int *values = to_device(iota()), weight = 1000;
  node *last = to_device(std::vector<node>{{nullptr, values + 20}});
  node *first = to_device(std::vector<node>{{last, values + 3}});
  OK(hipMemcpyToSymbol(HIP_SYMBOL(first_node), &first, sizeof first));
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), &weight, 4, 4));
  count_up<<<1, 1>>>(values + 3);
  walk<<<1, 1>>>(zeros(1));
}
