// The commonest shapes of scientific code.
#include "gpu.h"

#define ITEM (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())

// Five points, on rows of 1,024 with a border of one row above and below.
KERNEL stencil(GLOBAL float *out, GLOBAL const float *in) {
  GLOBAL const float *centre = in + 1024 + ITEM;
  out[ITEM] = centre[-1024] + centre[-1] + centre[1] + centre[1024] - 4 * centre[0];
}

// The potential that each body feels from the first 256, on a line.
KERNEL potential(GLOBAL double *out, GLOBAL const double *places) {
  double sum = 0, own = places[ITEM];
  for (int i = 0; i < 256; i++) sum += 1 / __builtin_sqrt((places[i] - own) * (places[i] - own) + 1);
  out[ITEM] = sum;
}

// A matrix in compressed rows, times a vector.
KERNEL sparse(GLOBAL float *out, GLOBAL const int *starts, GLOBAL const int *columns, GLOBAL const float *values,
              GLOBAL const float *vector) {
  float sum = 0;
  for (int i = starts[ITEM]; i < starts[ITEM + 1]; i++) sum += values[i] * vector[columns[i]];
  out[ITEM] = sum;
}
