// What the HIP test programs share. Each holds many scenarios, since compiling is what takes the time.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#define CHECK(condition)                                                                                               \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == hipSuccess)

inline std::map<std::string, void (*)()> scenarios;
inline char **operands; // what follows the scenario's name

#define SCENARIO(name)                                                                                                 \
  static void name();                                                                                                  \
  static const bool name##_listed = scenarios.emplace(#name, name).second;                                             \
  static void name()

template <class T> T *to_device(const std::vector<T> &values) {
  T *device;
  OK(hipMalloc(&device, values.size() * sizeof(T)));
  OK(hipMemcpy(device, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return device;
}

template <class T> std::vector<T> to_host(const T *device, size_t count) {
  std::vector<T> values(count);
  OK(hipMemcpy(values.data(), device, count * sizeof(T), hipMemcpyDeviceToHost));
  return values;
}

// With no argument, lists the scenarios.
int main(int count, char **words) {
  if (count < 2) {
    for (const auto &scenario : scenarios) puts(scenario.first.c_str());
    return 0;
  }
  operands = words + 2;
  scenarios.at(words[1])();
}
