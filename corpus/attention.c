// Causal attention with a running softmax, over tiles of keys and values in LDS. Tensors are [head, position, WIDTH].
// Eight lanes share a query, with four of its dimensions each.
#include "corpus.h"

enum { WIDTH = 32, PARTS = WIDTH / 4, TILE = BLOCK / PARTS };

typedef float float4 __attribute__((ext_vector_type(4)));

INLINE float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

WORKLOAD attention(GLOBAL float4 *out, GLOBAL const float4 *q, GLOBAL const float4 *k, GLOBAL const float4 *v,
                   unsigned length, float scale) {
  SHARED float4 keys[TILE][PARTS], values[TILE][PARTS];
  unsigned tiles = length / TILE, head = GROUP / tiles * length * PARTS, row = TID / PARTS, part = TID % PARTS;
  unsigned position = GROUP % tiles * TILE + row;
  float4 query = q[head + position * PARTS + part] * scale, sum = 0;
  float top = -INFINITY, total = 0;
  ROLLED for (unsigned first = 0; first <= GROUP % tiles * TILE; first += TILE) {
    keys[row][part] = k[head + first * PARTS + TID];
    values[row][part] = v[head + first * PARTS + TID];
    sync();
    ROLLED for (unsigned key = 0; key < TILE; key++) {
      float score = sum_across(dot(query, keys[key][part]), PARTS);
      if (first + key > position) score = -INFINITY;
      float raised = larger(top, score), kept = exponential(top - raised), weight = exponential(score - raised);
      sum = sum * kept + values[key][part] * weight;
      total = total * kept + weight;
      top = raised;
    }
    sync();
  }
  out[head + position * PARTS + part] = sum / total;
}
