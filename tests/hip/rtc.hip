// A kernel that AMD's hipRTC compiles while the program runs.
#include "kernels.h"

#include <hip/hiprtc.h>

static const char source[] = R"(extern "C" __global__ void turn(int *data) {
  __shared__ int tile[256];
  tile[threadIdx.x] = data[threadIdx.x];
  BARRIER;
  data[threadIdx.x] = tile[255 - threadIdx.x];
})";

SCENARIO(barrier) {
  const char *option = strcmp(operands[0], "with") ? "-DBARRIER=" : "-DBARRIER=__syncthreads()";
  hiprtcProgram program;
  size_t size;
  CHECK(!hiprtcCreateProgram(&program, source, "turn.hip", 0, nullptr, nullptr));
  CHECK(!hiprtcCompileProgram(program, 1, &option));
  CHECK(!hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  CHECK(!hiprtcGetCode(program, code.data()));
  hipModule_t module;
  hipFunction_t function;
  int *data = to_device(iota());
  void *arguments[] = {&data};
  OK(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetFunction(&function, module, "turn"));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, N, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(to_host(data, N)[3] == N - 4);
}
