// Integer arithmetic in a loop, with no memory traffic.
__kernel __attribute__((reqd_work_group_size(256,1,1)))
void hash(__global uint *out, uint rounds) {
  uint i = get_group_id(0) * 256 + get_local_id(0), h = i;
  for (uint r = 0; r < rounds; r++) {
    h ^= h >> 16; h *= 0x7feb352du; h ^= h >> 15; h *= 0x846ca68bu; h += r;
  }
  out[i] = h;
}
