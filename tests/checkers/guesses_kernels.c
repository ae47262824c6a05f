// Kernels for purpose_test.c. The first word of a name is the only purpose that its loads may be given: "poll",
// "flag", "seed" or "data".
#include "gpu.h"

#define swap(at, seen, new) __scoped_atomic_compare_exchange_n(at, seen, new, 0, RELAXED, RELAXED, DEVICE)
#define TILE                                                                                                           \
  SHARED int tile[256];                                                                                                \
  tile[TID] = in[TID];                                                                                                 \
  sync()
#define WITH_BUFFERS(name) KERNEL name(GLOBAL int *out, GLOBAL int *in, int n)

WITH_BUFFERS(poll_uniform) {
  while (!load(in, ACQUIRE, DEVICE)) {
  }
  out[TID] = in[TID + 1];
}

WITH_BUFFERS(poll_by_each_lane) {
  int tries = 0;
  while (load(&in[TID], RELAXED, DEVICE) < n) tries++;
  out[TID] = tries;
}

WITH_BUFFERS(poll_plain) {
  int seen;
  do {
    keep_order();
    seen = in[TID];
  } while (!seen);
  out[TID] = seen;
}

WITH_BUFFERS(poll_lds) {
  TILE;
  while (!load(&tile[3], ACQUIRE, WORKGROUP)) __builtin_amdgcn_s_sleep(1);
  out[TID] = tile[TID ^ 64];
}

WITH_BUFFERS(poll_lds_peeled) {
  TILE;
  int seen = load(&tile[TID / 64], ACQUIRE, WORKGROUP);
  for (; (seen & 3) != 2; seen = load(&tile[TID / 64], ACQUIRE, WORKGROUP)) __builtin_amdgcn_s_sleep(1);
  out[TID] = seen;
}

WITH_BUFFERS(poll_lds_bounded) {
  TILE;
  int tries = 0;
  while (tries < n && !load(&tile[3], ACQUIRE, WORKGROUP)) tries++;
  out[TID] = tries;
}

WITH_BUFFERS(poll_lds_by_one_lane) {
  TILE;
  for (_Bool done = 0; !done;) {
    int seen = 0;
    if (TID % 32 == 0) seen = load(&tile[3], ACQUIRE, WORKGROUP);
    done = __builtin_amdgcn_readfirstlane(seen) == n;
  }
  out[TID] = 1;
}

WITH_BUFFERS(poll_lds_ring) {
  TILE;
  int sum = 0;
  for (int i = 0; i < n; i++) {
    while (load(&tile[i % 4], ACQUIRE, WORKGROUP) <= i) {
    }
    sum += tile[TID ^ i];
  }
  out[TID] = sum;
}

WITH_BUFFERS(poll_lds_until_there_is_more) {
  TILE;
  for (int i = 0; i < n;)
    if (load(&tile[0], ACQUIRE, WORKGROUP) > i) out[TID] += tile[++i];
}

WITH_BUFFERS(poll_lds_by_each_lane_until_there_is_more) {
  TILE;
  for (int i = TID; i < n;)
    if (load(&tile[TID % 4], ACQUIRE, WORKGROUP) > i) out[TID] += tile[++i];
}

WITH_BUFFERS(poll_lock) {
  while (TID == 0 && exchange(in, 1, RELAXED, DEVICE)) {
  }
  out[TID]++;
}

WITH_BUFFERS(poll_look_back) {
  int sum = 0, status = 1;
  for (int group = GROUP - 1; group >= 0 && !(status & 2); group--) {
    while (!(status = load(&in[group], RELAXED, DEVICE))) __builtin_amdgcn_s_sleep(1);
    sum += status >> 2;
  }
  out[TID] = sum;
}

WITH_BUFFERS(flag_tested_once) {
  TILE;
  if (load(&tile[3], ACQUIRE, WORKGROUP) == n) out[TID] = tile[TID ^ 64];
}

WITH_BUFFERS(flag_of_each_lane) {
  TILE;
  if (load(&tile[TID % 64], ACQUIRE, WORKGROUP) & 1) out[TID] = tile[TID ^ 64];
}

KERNEL seed_of_a_byte(GLOBAL unsigned char *counts) { fetch_add(&counts[TID % 8], 1, RELAXED, DEVICE); }

WITH_BUFFERS(seed_at_one_address) {
  int seen = in[5];
  while (!swap(&in[5], &seen, seen * 3 + TID)) {
  }
  out[TID] = seen;
}

WITH_BUFFERS(seed_in_lds) {
  TILE;
  int seen = tile[TID / 4];
  while (seen < n && !swap(&tile[TID / 4], &seen, n)) {
  }
}

static __attribute__((noinline)) int swap_and_tell(GLOBAL int *at, int expected, int new) {
  swap(at, &expected, new);
  return expected;
}

WITH_BUFFERS(seed_of_a_call) {
  int seen = in[TID], assumed;
  do {
    assumed = seen;
    seen = swap_and_tell(&in[TID], assumed, assumed * 3);
  } while (seen != assumed);
}

WITH_BUFFERS(data_beside_a_swap) {
  int seen = in[TID + 1];
  swap(&in[TID], &seen, n);
}

WITH_BUFFERS(data_stored_and_swapped) {
  int seen = out[TID] = in[TID];
  swap(&in[TID], &seen, n);
}

WITH_BUFFERS(data_chased) {
  TILE;
  int at = TID;
  while (tile[at] >= 0) at = tile[at];
  while (in[at] != at) at = in[at];
  out[TID] = at;
}

WITH_BUFFERS(data_searched) {
  TILE;
  int low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (tile[middle] < 77) low = middle + 1;
    else high = middle;
  }
  out[TID] = low;
}

KERNEL data_scanned(GLOBAL int *out, const char *text) {
  const char *at = text + TID;
  do at++;
  while (*at);
  out[TID] = at - text;
}

WITH_BUFFERS(data_as_a_bound) {
  TILE;
  for (int i = 0; i < *in; i++) out[i] = i;
  for (int i = TID; i < tile[0]; i += tile[1]) out[i] = i;
}

WITH_BUFFERS(data_in_a_branch_of_a_loop) {
  for (int i = TID; i < n; i += 64)
    if (in[TID]) out[i] = i;
}

WITH_BUFFERS(data_merged) {
  TILE;
  for (int i = 0, j = 0; i < n && j < tile[0];) {
    if (tile[i] < in[j]) out[i + j] = tile[i], i++;
    else out[i + j] = tile[1], j++;
  }
}

WITH_BUFFERS(data_that_the_loop_writes) {
  do {
    in[TID] /= 2;
    keep_order();
  } while (in[TID] > 1);
}

WITH_BUFFERS(data_between_barriers) {
  do {
    sync();
    if (TID == 0) *in = out[GROUP]--;
    sync();
  } while (*in);
}

WITH_BUFFERS(data_broadcast_in_a_loop) {
  SHARED int again;
  do {
    sync();
    if (TID == 0) again = out[GROUP]--;
    sync();
  } while (again);
}

WITH_BUFFERS(data_tested_and_stored) {
  TILE;
  int value = tile[255 - TID];
  if (value > 0) out[TID] = value;
}

WITH_BUFFERS(data_compared_with_data) {
  TILE;
  if (tile[TID ^ 1] > tile[TID ^ 64]) out[TID] = 1;
}

WITH_BUFFERS(data_as_a_float) {
  TILE;
  if (((LOCAL float *)tile)[TID ^ 64] > 0.5F) out[TID] = 1;
}

WITH_BUFFERS(data_at_private_indices) {
  int indices[8];
  for (int i = 0; i < 8; i++) indices[i] = out[i];
  int *at = indices;
  while (in[*at]) at++;
  out[TID] = *at;
}

WITH_BUFFERS(flag_that_spares_an_atomic) {
  TILE;
  if (in[TID] < load(&tile[3], RELAXED, WORKGROUP)) __scoped_atomic_fetch_min(&tile[3], in[TID], RELAXED, WORKGROUP);
}
