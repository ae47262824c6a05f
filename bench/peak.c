// Does as many thousand million float operations as its operand says, as fast as one core can.
#include <stdlib.h>

typedef float floats __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

enum { CHAINS = 12 }; // enough to hide the latency of a multiply-add, and few enough for AVX2's registers

int main(int count, char **words) {
  if (count != 2) return 2;
  float factor = 1.0F / (float)count;
  floats sums[CHAINS];
  for (int i = 0; i < CHAINS; i++) sums[i] = (floats){0} + (float)i;
  for (long left = strtol(words[1], NULL, 10) * 1000000000 / (2 * sizeof sums / sizeof(float)); left; left--)
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
  floats total = {0};
  for (int i = 0; i < CHAINS; i++) total += sums[i];
  return total[0] < CHAINS - 1;
}
