// A tree reduction in LDS: mostly barriers.
__kernel __attribute__((reqd_work_group_size(256,1,1)))
void reduce(__global float *out, __global const float *in) {
  __local float s[256];
  uint l = get_local_id(0), g = get_group_id(0);
  s[l] = in[g * 256 + l];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint k = 128; k; k >>= 1) {
    if (l < k) s[l] += s[l + k];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (l == 0) out[g] = s[0];
}
