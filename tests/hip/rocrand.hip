// Draws numbers from the shipped rocRAND, and holds them against the same engines compiled for the host.
#include <hip/hip_runtime.h>
#define FQUALIFIERS __forceinline__ __host__ __device__

#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>

#include <cstdio>
#include <string>
#include <vector>

constexpr unsigned long long SEED = 0x123456789;
constexpr unsigned COUNT = 4096;

template <typename Host> static int differences(rocrand_rng_type type, Host host) {
  rocrand_generator generator;
  unsigned *numbers;
  std::vector<unsigned> got(COUNT);
  if (rocrand_create_generator(&generator, type) || hipMalloc(&numbers, sizeof(unsigned) * COUNT) ||
      (type != ROCRAND_RNG_QUASI_SOBOL32 && rocrand_set_seed(generator, SEED)) ||
      rocrand_generate(generator, numbers, COUNT) ||
      hipMemcpy(got.data(), numbers, sizeof(unsigned) * COUNT, hipMemcpyDeviceToHost) ||
      rocrand_destroy_generator(generator) || hipFree(numbers))
    return -1;
  int wrong = 0;
  for (unsigned i = 0; i < COUNT; i++) wrong += got[i] != host(i);
  return wrong;
}

// Each work-item has a subsequence of its own, and there are more of them than numbers here.
template <typename State> static unsigned first_of_subsequence(unsigned number) {
  State state;
  rocrand_init(SEED, number, 0, &state);
  return rocrand(&state);
}

static unsigned philox(unsigned number) {
  rocrand_state_philox4x32_10 state;
  rocrand_init(SEED, 0, number, &state);
  return rocrand(&state);
}

static unsigned sobol(unsigned number) {
  unsigned directions[32];
  for (unsigned bit = 0; bit < 32; bit++) directions[bit] = 1U << (31 - bit); // of the first dimension
  rocrand_state_sobol32 state;
  rocrand_init(directions, number, &state);
  return rocrand(&state);
}

int main(int, char **words) {
  std::string name = words[1];
  int wrong = name == "philox"   ? differences(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, philox)
              : name == "sobol"  ? differences(ROCRAND_RNG_QUASI_SOBOL32, sobol)
              : name == "xorwow" ? differences(ROCRAND_RNG_PSEUDO_XORWOW, first_of_subsequence<rocrand_state_xorwow>)
                                 : differences(ROCRAND_RNG_PSEUDO_MRG32K3A, first_of_subsequence<rocrand_state_mrg32k3a>);
  std::printf("%d of %u differ\n", wrong, COUNT);
  return wrong != 0;
}
