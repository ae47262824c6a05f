// A tiled matrix product: mostly LDS reads.
__kernel __attribute__((reqd_work_group_size(16,16,1)))
void sgemm(__global float *C, __global const float *A, __global const float *B, uint n) {
  __local float As[16][16], Bs[16][16];
  uint tx = get_local_id(0), ty = get_local_id(1);
  uint col = get_group_id(0) * 16 + tx, row = get_group_id(1) * 16 + ty;
  float acc = 0;
  for (uint t = 0; t < n; t += 16) {
    As[ty][tx] = A[row * n + t + tx];
    Bs[ty][tx] = B[(t + ty) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) acc += As[ty][k] * Bs[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  C[row * n + col] = acc;
}
