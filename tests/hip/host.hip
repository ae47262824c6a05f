// The scenarios of tests/e2e/test_hip_host.py, in which the host's own code is at fault.
#include "kernels.h"

#include <hip/hip_ext.h>
#include <signal.h>
#include <unistd.h>

static bool wants(const char *word) { return operands[0] && !strcmp(operands[0], word); }

SCENARIO(launches) {
  int *counter = zeros();
  for (int i = 0; i < atoi(operands[0]); i++) count_up<<<1, 1>>>(counter);
  printf("%d\n", to_host(counter, 1)[0]);
}

// The write lies far back among launches that the host never waits for.
SCENARIO(far_back) {
  int *data = zeros(), *counter = zeros(), *sum = zeros();
  hipStream_t first, second;
  OK(hipDeviceSynchronize());
  OK(hipStreamCreate(&first));
  OK(hipStreamCreate(&second));
  fill<<<1, N, 0, first>>>(data, 1);
  for (int i = 0; i < 20000; i++) count_up<<<1, 1, 0, first>>>(counter);
  add<<<1, N, 0, wants("other") ? second : first>>>(sum, data);
  OK(hipDeviceSynchronize());
}

SCENARIO(bad_free) {
  int *data = zeros();
  CHECK(hipFree(data + 1) == hipErrorInvalidValue);
}

SCENARIO(any_order) {
  int *data = zeros(), *sum = zeros();
  void *arguments[] = {&sum, &data};
  fill<<<1, N>>>(data, 1);
  OK(hipExtLaunchKernel((const void *)add, 1, N, arguments, 0, nullptr, nullptr, nullptr,
                        wants("any") ? hipExtAnyOrderLaunch : 0));
  OK(hipDeviceSynchronize());
}

SCENARIO(managed_write) {
  int *data;
  OK(hipMallocManaged(&data, N * sizeof *data));
  fill<<<1, N>>>(data, 1);
  if (wants("wait")) OK(hipDeviceSynchronize());
  data[3] = 5;
  OK(hipDeviceSynchronize());
}

// The kernel only reads the pinned buffer, so the host may pass it to the system meanwhile.
SCENARIO(system_calls) {
  signal(SIGSEGV, [](int) { _exit(42); });
  int *data = pinned(N), *sum = zeros();
  memcpy(data, "hello\n", 6);
  add<<<1, N>>>(sum, data);
  CHECK(write(1, data, 6) == 6);
  OK(hipDeviceSynchronize());
  if (wants("crash")) raise(SIGSEGV);
}

SCENARIO(echo) {
  char line[64] = "";
  CHECK(fgets(line, sizeof line, stdin));
  fputs(line, stdout);
  fill<<<1, N>>>(zeros(), 1);
}

SCENARIO(race_then_sleep) {
  reverse<false><<<1, N>>>(to_device(iota()));
  OK(hipDeviceSynchronize());
  printf("%d\n", getpid());
  fflush(stdout);
  sleep(60);
}
