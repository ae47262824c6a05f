"""What only some targets have, end to end: clusters, multicast, named barriers, 1,024 VGPRs; and the siblings."""

import numpy as np
from harness import TARGETS, TestCase, compile_kernel, run
from testbench import Bench, BenchTest

SIBLINGS = ["gfx9-4-generic", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx11-generic"]
SIBLINGS += ["gfx1152", "gfx1153", "gfx1200", "gfx12-generic", "gfx10-3-generic", *(f"gfx103{n}" for n in range(1, 7))]

EVERYDAY = """#include "gpu.h"
static __attribute__((noinline)) float pick(const float *table, unsigned at) { return table[at % 4]; }
KERNEL everyday(GLOBAL float *out, float scale) {
  SHARED float tile[128];
  float table[4] = {scale, __builtin_fmaxf(scale * scale, 1), __builtin_floorf(scale), (float)GROUP};
  tile[TID] = pick(table, TID) + TID;
  sync();
  out[GROUP * 128 + TID] = tile[127 - TID];
}
"""

GFX1250 = """#include "gpu.h"
static inline void cluster_sync(void) {
  __builtin_amdgcn_fence(RELEASE, "cluster");
  __builtin_amdgcn_s_barrier();
  if (TID < 32) __builtin_amdgcn_s_barrier_signal(-3);
  __builtin_amdgcn_s_barrier_wait(-3);
  __builtin_amdgcn_fence(ACQUIRE, "cluster");
}
KERNEL places(GLOBAL unsigned *out) {
  unsigned y = __builtin_amdgcn_workgroup_id_y();
  if (TID) return;
  out += (y * 4 + GROUP) * 6;
  out[0] = __builtin_amdgcn_cluster_id_x(), out[1] = __builtin_amdgcn_cluster_id_y();
  out[2] = __builtin_amdgcn_cluster_workgroup_id_x(), out[3] = __builtin_amdgcn_cluster_workgroup_id_y();
  out[4] = __builtin_amdgcn_cluster_workgroup_flat_id(), out[5] = __builtin_amdgcn_cluster_workgroup_max_flat_id();
}
KERNEL neighbours(GLOBAL unsigned *out, GLOBAL unsigned *shared, int syncs) {
  shared[GROUP * 64 + TID] = GROUP * 64 + TID + 1;
  if (syncs) cluster_sync();
  keep_order();
  out[GROUP * 64 + TID] = shared[(GROUP ^ 3) * 64 + TID];
}
KERNEL multicast(GLOBAL int *out, GLOBAL int *in, int waits) {
  SHARED int tile[64];
  int direct = __builtin_amdgcn_cluster_load_b32(in + TID, 0, 15);
  __builtin_amdgcn_cluster_load_async_to_lds_b32(in + 64 + TID, tile + TID, 0, 0, 15);
  if (waits) __builtin_amdgcn_s_wait_asynccnt(0);
  sync();
  out[GROUP * 64 + TID] = direct + 1000 * tile[63 - TID];
}
// Waves 0 and 1 meet at one barrier, and waves 2 and 3 at another.
SHARED __amdgpu_named_workgroup_barrier_t pairs[2];
KERNEL named(GLOBAL unsigned *out, unsigned partner) {
  SHARED unsigned tile[128];
  void *mine = (void *)&pairs[__builtin_amdgcn_readfirstlane(TID / 64)];
  if (TID % 64 < 32) __builtin_amdgcn_s_barrier_init(mine, 2);
  sync();
  __builtin_amdgcn_s_barrier_join(mine);
  unsigned members = __builtin_amdgcn_s_get_named_barrier_state(mine) >> 4 & 127;
  sync();
  tile[TID] = TID + 1;
  __builtin_amdgcn_fence(RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier_signal_var(mine, 2);
  __builtin_amdgcn_s_barrier_wait(1);
  __builtin_amdgcn_fence(ACQUIRE, "workgroup");
  out[TID] = tile[TID ^ partner] + 1000 * members;
  __builtin_amdgcn_s_barrier_leave(0);
}
// Wave 0 copies a tile, by either means, and then arrives at a barrier in LDS. Wave 1 may wait for its phase to change.
typedef int four __attribute__((ext_vector_type(4)));
typedef int eight __attribute__((ext_vector_type(8)));
KERNEL arrival(GLOBAL int *out, GLOBAL int *in, int as_tensor, int waits) {
  SHARED int tile[32];
  SHARED long barrier;
  if (TID == 0) barrier = 0;
  sync();
  if (__builtin_amdgcn_readfirstlane(TID)) {
    while (waits && !(load((LOCAL unsigned *)&barrier, ACQUIRE, WORKGROUP) >> 29)) __builtin_amdgcn_s_sleep(1);
    out[TID - 32] = tile[63 - TID];
  } else if (as_tensor) {
    four places = {1, (int)(long)tile, (int)(long)in, (long)in >> 32 | 2 << 30};
    eight shape = {2 << 16 | 1 << 18, (int)(long)&barrier >> 3 | 32 << 16, 0, 32 << 16};
    __builtin_amdgcn_tensor_load_to_lds_d2(places, shape, 0);
  } else {
    __builtin_amdgcn_global_load_async_to_lds_b32(in + TID, tile + TID, 0, 0);
    if (TID == 0) __builtin_amdgcn_ds_atomic_async_barrier_arrive_b64(&barrier);
  }
  __builtin_amdgcn_s_barrier();
}
KERNEL first(GLOBAL unsigned *out) {
  unsigned is_first = __builtin_amdgcn_s_barrier_signal_isfirst(-1);
  __builtin_amdgcn_s_barrier_wait(-1);
  if (TID % 32 == 0) fetch_add(out, is_first, RELAXED, DEVICE);
}
"""


class Targets(TestCase):
    def output(self, code, *arguments):
        result = run(code, *arguments, "--save", f"0={self.folder}/out.npy")
        self.assert_outcome(result, "clean")
        return np.load(self.folder / "out.npy").tolist()

    def gfx1250(self, kernel, *arguments):
        return compile_kernel(GFX1250, "gfx1250"), "--kernel", kernel, *arguments

    def test_siblings_and_generic_targets_run_the_same_kernel(self):
        wanted = [[2.5, 6.25, 2, group][item % 4] + item for group in range(3) for item in reversed(range(128))]
        for target in [*TARGETS, *SIBLINGS]:
            with self.subTest(target):
                launch = ["--grid", 3, "--block", 128, "--arg", "384xf32", "--arg", "f32=2.5"]
                self.assertEqual(self.output(compile_kernel(EVERYDAY, target), *launch), wanted)

    def test_a_workgroup_knows_its_place_in_its_cluster(self):
        got = self.output(*self.gfx1250("places", "--grid", "4,6", "--cluster", "2,3", "--arg", "24x6xu32"))
        self.assertEqual(
            got, [[x // 2, y // 3, x % 2, y % 3, x % 2 + y % 3 * 2, 5] for y in range(6) for x in range(4)]
        )

    def test_the_cluster_barrier_orders_the_workgroups_of_a_cluster(self):
        launch = self.gfx1250("neighbours", "--grid", 8, "--block", 64, "--cluster", 4, *["--arg", "512xu32"] * 2)
        self.assertEqual(self.output(*launch, "--arg", "i32=1"), [(item ^ 192) + 1 for item in range(512)])
        self.assert_outcome(run(*launch, "--arg", "i32=0"), "diagnosed", "race/no-sync")

    def test_a_multicast_reaches_every_workgroup_that_asks_once_it_is_waited_for(self):
        launch = self.gfx1250("multicast", "--grid", 4, "--block", 64, "--cluster", 4)
        launch += ("--arg", "256xi32", "--arg", "128xi32=iota")
        self.assertEqual(self.output(*launch, "--arg", "i32=1"), 4 * [item + 1000 * (127 - item) for item in range(64)])
        self.assert_outcome(run(*launch, "--arg", "i32=0"), "diagnosed", "race/in-flight")

    def test_a_named_barrier_orders_its_members_and_no_others(self):
        launch = self.gfx1250("named", "--grid", 1, "--block", 128, "--arg", "128xu32")
        self.assertEqual(self.output(*launch, "--arg", "u32=32"), [(item ^ 32) + 2001 for item in range(128)])
        self.assert_outcome(run(*launch, "--arg", "u32=64"), "diagnosed", "race/no-sync")

    def test_an_arrival_at_a_barrier_in_lds_completes_the_copies_before_it(self):
        for as_tensor in (0, 1):
            launch = self.gfx1250("arrival", "--grid", 1, "--block", 64, "--arg", "32xi32", "--arg", "32xi32=iota")
            launch += ("--arg", f"i32={as_tensor}")
            self.assertEqual(self.output(*launch, "--arg", "i32=1"), list(reversed(range(32))))
            self.assert_outcome(run(*launch, "--arg", "i32=0"), "diagnosed", "race/no-sync")

    def test_one_wave_is_the_first_to_signal(self):
        self.assertEqual(self.output(*self.gfx1250("first", "--grid", 3, "--block", 128, "--arg", "1xu32")), [3])


class HighRegisters(BenchTest):
    def test_s_set_vgpr_msb_moves_each_field_of_each_encoding_to_its_own_bank(self):
        bench = Bench("gfx1250")
        bench.options += ["--registers", "unlimited"]  # clang has no name for the high ones
        before = bench.state(all_active=True)
        before.v[:, 0] = 4 * np.arange(32)

        def banks(source0=0, source1=0, source2=0, result=0):
            return f"s_set_vgpr_msb {source0 | source1 << 2 | source2 << 4 | result << 6}"

        lines = [banks(result=1), "v_mov_b32 v1, v0", banks(result=2), "v_mov_b32 v1, v4"]  # the address; the data
        lines += [banks(1, 2), "global_store_b32 v1, v1, s[40:41]; ds_store_b32 v1, v1"]
        lines += [banks(1, result=3), "ds_load_b32 v1, v1 offset:256; s_wait_dscnt 0"]
        lines += [banks(3, 2, 1), "v_add3_u32 v1, v1, v1, v1", banks()]
        after = bench.add("; ".join(lines), before)
        after.memory[:128] = after.lds[:128] = before.v[:, 4].copy().view(np.uint8)
        after.v[:, 1] = before.lds[256:384].view(np.uint32) + before.v[:, 4] + before.v[:, 0]
        self.assert_bench(bench)


class WidePairs(BenchTest):
    def test_an_f64_operation_can_be_the_first_half_of_a_pair(self):
        bench = Bench("gfx1250")
        rules = {"add": np.add, "mul": np.multiply, "min_num": np.fmin, "max_num": np.fmax, "fma": np.multiply}
        for name, rule in rules.items():
            before = bench.state(all_active=True)
            doubles = before.v.view(np.float64)
            doubles[:] = bench.random.integers(-999, 999, doubles.shape) + 0.5  # so that nothing is rounded
            text = f"v_dual_{name}_f64 v[0:1], v[2:3], v[4:5]{', v[6:7]' * (name == 'fma')} :: v_dual_mov_b32 v9, v1"
            after = bench.add(text, before)
            after.v.view(np.float64)[:, 0] = rule(doubles[:, 1], doubles[:, 2]) + doubles[:, 3] * (name == "fma")
            after.v[:, 9] = before.v[:, 1]
        self.assert_bench(bench)
