// Two kernels that call one function, so that a fault in it belongs to both. Each normalises rows of 256 values.
#include "corpus.h"

static __attribute__((noinline)) float row_mean(LOCAL float *slots, float value) {
  value = sum_across(value, LANES);
  if (LANE == 0) slots[WAVE] = value;
  sync();
  value = sum_across(slots[LANE % WAVES], WAVES);
  sync(); // the slots are free for the next call
  return value / BLOCK;
}

WORKLOAD layer_norm(GLOBAL float *out, GLOBAL const float *in) {
  SHARED float slots[WAVES];
  float value = in[GROUP * BLOCK + TID];
  value -= row_mean(slots, value);
  out[GROUP * BLOCK + TID] = value / __builtin_sqrtf(row_mean(slots, value * value));
}

WORKLOAD rms_norm(GLOBAL float *out, GLOBAL const float *in, unsigned rows_each) {
  SHARED float slots[WAVES];
  ROLLED for (unsigned row = GROUP * rows_each; row < (GROUP + 1) * rows_each; row++) {
    float value = in[row * BLOCK + TID];
    out[row * BLOCK + TID] = value / __builtin_sqrtf(row_mean(slots, value * value));
  }
}
