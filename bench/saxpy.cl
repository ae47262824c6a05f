// Streams through global memory, with few instructions for each wave.
__kernel __attribute__((reqd_work_group_size(256,1,1)))
void saxpy(__global float *y, __global const float *x, float a) {
  uint i = get_group_id(0) * 256 + get_local_id(0);
  y[i] = a * x[i] + y[i];
}
