// The softmax of each row. Waves reduce across their lanes, then meet in LDS, whose slots serve both reductions.
#include "corpus.h"

WORKLOAD softmax(GLOBAL float *out, GLOBAL const float *in, unsigned columns) {
  SHARED float slots[WAVES];
  in += GROUP * columns;
  out += GROUP * columns;
  float top = -INFINITY, total = 0;
  for (unsigned at = TID; at < columns; at += BLOCK) top = larger(top, in[at]);
  top = max_across(top, LANES);
  if (LANE == 0) slots[WAVE] = top;
  sync();
  top = max_across(slots[LANE % WAVES], WAVES);
  for (unsigned at = TID; at < columns; at += BLOCK) total += exponential(in[at] - top);
  total = sum_across(total, LANES);
  sync();
  if (LANE == 0) slots[WAVE] = total;
  sync();
  total = sum_across(slots[LANE % WAVES], WAVES);
  for (unsigned at = TID; at < columns; at += BLOCK) out[at] = exponential(in[at] - top) / total;
}
