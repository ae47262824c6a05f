// rocPRIM's device-wide algorithms, each held against the host's answer.
#include <rocprim/config.hpp>
#if defined(__HIP_DEVICE_COMPILE__) && !defined(__GFX9__)
#undef ROCPRIM_NAVI
#define ROCPRIM_NAVI 1 // rocPRIM 5.3 knows no wave32 target after gfx10
#endif
#include "check.h"

#include <algorithm>
#include <iostream> // rocPRIM 5.3 uses it and does not include it
#include <numeric>
#include <random>
#include <rocprim/device/device_histogram.hpp>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>
#include <rocprim/device/device_select.hpp>

using words = std::vector<unsigned>;

static words random_words() {
  std::mt19937 random(1);
  words values(atoi(operands[0]));
  for (auto &value : values) value = random();
  return values;
}

// The first call only asks how much temporary memory the second needs.
template <class Algorithm> static void run(Algorithm algorithm) {
  size_t bytes;
  void *temporary;
  OK(algorithm(nullptr, bytes));
  OK(hipMalloc(&temporary, bytes));
  OK(algorithm(temporary, bytes));
  OK(hipFree(temporary));
}

SCENARIO(reduce) {
  words in = random_words();
  unsigned *from = to_device(in), *to = to_device(words(1));
  run([&](void *space, size_t &bytes) { return rocprim::reduce(space, bytes, from, to, 0U, in.size()); });
  CHECK(to_host(to, 1)[0] == std::accumulate(in.begin(), in.end(), 0U));
}

SCENARIO(scan) {
  words in = random_words();
  unsigned *from = to_device(in), *to = to_device(words(in.size()));
  run([&](void *space, size_t &bytes) { return rocprim::inclusive_scan(space, bytes, from, to, in.size()); });
  std::partial_sum(in.begin(), in.end(), in.begin());
  CHECK(to_host(to, in.size()) == in);
}

SCENARIO(radix_sort) {
  words in = random_words();
  unsigned *from = to_device(in), *to = to_device(words(in.size()));
  run([&](void *space, size_t &bytes) { return rocprim::radix_sort_keys(space, bytes, from, to, in.size()); });
  std::sort(in.begin(), in.end());
  CHECK(to_host(to, in.size()) == in);
}

struct is_multiple_of_3 {
  __host__ __device__ bool operator()(unsigned value) const { return value % 3 == 0; }
};

SCENARIO(select_if) {
  words in = random_words(), wanted;
  unsigned *from = to_device(in), *to = to_device(words(in.size())), *count = to_device(words(1));
  run([&](void *space, size_t &bytes) { return rocprim::select(space, bytes, from, to, count, in.size(), is_multiple_of_3()); });
  std::copy_if(in.begin(), in.end(), std::back_inserter(wanted), is_multiple_of_3());
  CHECK(to_host(to, to_host(count, 1)[0]) == wanted);
}

SCENARIO(histogram) {
  words in = random_words(), wanted(100);
  for (auto &value : in) wanted[(value %= 1000) / 10]++;
  unsigned *from = to_device(in), *to = to_device(words(100, 7));
  run([&](void *space, size_t &bytes) { return rocprim::histogram_even(space, bytes, from, in.size(), to, 101, 0U, 1000U); });
  CHECK(to_host(to, 100) == wanted);
}
