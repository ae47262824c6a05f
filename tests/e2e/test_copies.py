"""Loads into LDS, asynchronous and tensor copies, and transposing loads."""

import itertools

import numpy as np
from scalars import signed
from testbench import BASE, DESCRIPTOR, M0, POINTER, Bench, BenchTest, raw_descriptor, read, registers, write

SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx3": 12, "dwordx4": 16}


class Copies(BenchTest):
    def test_a_load_into_lds_fills_a_slot_for_each_lane_after_m0(self):
        chosen = [Bench("gfx942"), Bench("gfx950")]
        for bench in chosen:
            names = [match[0] for match in bench.matching(r"\w+_load_lds_\w+")]
            names += [name.replace("global_load_lds", "buffer_load") for name in names if "global" in name]
            for name in names:
                kind, prefix = name.rpartition("_")[2], name.partition("_")[0]
                before, size = bench.state(), SIZES.get(kind) or SIZES[kind[1:]]
                before.v[:, 0], before.s[[1, M0]] = 16 * bench.random.permutation(64), (32, 128)
                before.s[12:16] = raw_descriptor(bench, 512)
                text = {
                    "global": f"{name} v0, {BASE} offset:16",
                    "buffer": f"{name} v0, {DESCRIPTOR}, 0 offen offset:16 lds",
                    "scratch": f"scratch_store_dword off, v4, s1 offset:16; {name} off, s1 offset:16",
                }[prefix]
                after = bench.add(text, before)
                for lane in before.active():
                    at = int(before.v[lane, 0]) + 16
                    source = before.v[lane, 4:].view(np.uint8) if prefix == "scratch" else before.memory[at:]
                    value = 0 if prefix == "buffer" and at >= 512 else read(source, 0, size)
                    value = signed(value, 8 * size) if kind[0] == "s" else value
                    write(after.lds, 128 + 16 + lane * (16 if size > 4 else 4), max(size, 4), value)
        self.assert_bench(*chosen)

    def test_an_asynchronous_copy_adds_its_offset_to_both_addresses(self):
        bench = Bench("gfx1250")
        for match in bench.matching(r"\w+_(load|store)_async_\w+_b(\d+)"):
            for address, base in ((POINTER, "off"), ("v0", BASE)):
                before, size = bench.state(), int(match[2]) // 8
                before.v[:, 0], before.v[:, 1] = (16 * bench.random.permutation(100)[:32] for _ in range(2))
                operands = f"v1, {address}" if match[1] == "load" else f"{address}, v1"
                after = bench.add(f"{match[0]} {operands}, {base} offset:16", before)
                for memory, lds in before.v[before.active(), :2] + 16:
                    if match[1] == "load":
                        after.lds[lds : lds + size] = before.memory[memory : memory + size]
                    else:
                        after.memory[memory : memory + size] = before.lds[lds : lds + size]
        self.assert_bench(bench)

    def test_a_barrier_in_lds_counts_down_then_changes_phase(self):
        bench = Bench("gfx1250", 0, 256)
        for text, pending, left, phase in [
            ("ds_atomic_barrier_arrive_rtn_b64 v[4:5], v0, v[2:3] offset:8", 5, 2, 4),
            ("ds_atomic_barrier_arrive_rtn_b64 v[4:5], v0, v[2:3] offset:8", 2, 9, 3),
            ("ds_atomic_async_barrier_arrive_b64 v0 offset:8", 1, 0, 4),
            ("ds_atomic_async_barrier_arrive_b64 v0 offset:8", 0, 9, 3),
        ]:
            before = bench.state(all_active=True)
            before.v[:, 0], before.v[:, 2], before.v[:, 3] = 64, 3, 0
            write(before.lds, 72, 8, 9 << 32 | 4 << 29 | pending)
            after = bench.add(f"s_mov_b32 exec_lo, 1; {text}; s_mov_b32 exec_lo, -1", before)
            write(after.lds, 72, 8, 9 << 32 | phase << 29 | left)
            if "rtn" in text:
                write(after.v[0], 4, 2, read(before.lds, 72, 8))
        self.assert_bench(bench)


LDS_START, GLOBAL_START, BARRIER = 64, 24, 8
# `tensor_load_to_lds s[16:19], s[4:11]` as Triton and AMD's assembler encode it; LLVM decodes neither.
OTHER_ENCODINGS = (".long 0xD0710001, 0, 0x7C7C0410", ".long 0xD0310000, 0, 0x7C7C0410")


def add_tensor(bench, name, element, size, tile, strides, pad=(), rows=(), steps=(), arrives=False):
    """The last dimension of each tuple is the slowest. `pad` is the bytes of an interval and of its padding, `rows`
    are gathered, and `steps` is how many iterations there are, and the rows and the LDS elements between them."""
    size, tile, strides = (list(values) + [0] * (5 - len(values)) for values in (size, tile, (1, *strides)))
    rank, iterations, row_step, lds_step = 5 - tile.count(0), *(steps or (1, 0, 0))
    flags = (element.bit_length() - 1) << 16 | arrives << 18 | bool(steps) << 19 | BARRIER >> 3 << 32
    if pad:
        flags |= 1 << 20 | (pad[0] // 8).bit_length() - 1 << 22 | pad[1] // 4 - 1 << 25
    second = flags | size[0] << 48 | size[1] << 80 | tile[0] << 112 | tile[1] << 128 | tile[2] << 144
    rest = (
        size[2]
        | size[3] << 32
        | strides[3] << 64
        | tile[3] << 112
        | strides[4] << 128
        | size[4] << 176
        | tile[4] << 208
    )
    if steps:
        rest = size[2] | lds_step << 32 | row_step * strides[1] << 64 | iterations - 1 << 112
    index_bits = 32 if len(rows) <= 8 else 16
    if rows:
        rest = sum(row << index_bits * at for at, row in enumerate(rows))
    before = bench.state()
    gather = bool(rows) << 31 | (bool(rows) and index_bits == 32) << 30
    write(before.s, 12, 4, GLOBAL_START)
    write(before.s, 4, 8, second | strides[1] << 160 | strides[2] << 208)
    write(before.s, 0, 4, rest)
    write(before.s, 20, 4, rest >> 128)
    write(before.s, 16, 4, 1 | gather | LDS_START << 32)
    write(before.lds, BARRIER, 8, 7)
    operands = "" if name in OTHER_ENCODINGS else " s[16:19], s[4:11]" + ", s[0:3], s[20:23]" * bool(rest)
    text = f"s_mov_b32 s18, s44; s_bitset1_b32 s45, 31; s_mov_b32 s19, s45; {name}{operands}; s_mov_b64 s[18:19], 0"
    after = bench.add(text, before)
    write(after.lds, BARRIER, 8, 7 - arrives)
    for iteration in range(iterations):
        for count, point in enumerate(itertools.product(*map(range, reversed(tile[:rank])))):
            point, position = [*reversed(point), 0], count * element
            point[1] = rows[point[1]] if rows else point[1] + iteration * row_step
            lds = LDS_START + iteration * lds_step * element + position
            at = GLOBAL_START + element * sum(map(int.__mul__, point, strides))
            inside = all(map(int.__lt__, point, size[:rank]))
            if "store" not in name:
                lds += position // pad[0] * pad[1] if pad else 0
                after.lds[lds : lds + element] = before.memory[at : at + element] if inside else 0
            elif inside:
                after.memory[at : at + element] = before.lds[lds : lds + element]


class Tensors(BenchTest):
    def test_a_tile_is_copied_and_what_lies_outside_the_tensor_is_zero_or_dropped(self):
        bench = Bench("gfx1250")
        for name in ("tensor_load_to_lds", "tensor_store_from_lds"):
            add_tensor(bench, name, 1, (45,), (51,), ())
            add_tensor(bench, name, 2, (32, 20), (32, 16), (40,), arrives=True)
            add_tensor(bench, name, 2, (13, 5), (16, 8), (21,), pad=(32, 8))
            add_tensor(bench, name, 4, (8, 0), (8, 4), (8,))
            add_tensor(bench, name, 8, (3, 2, 3), (4, 3, 2), (5, 20))
            add_tensor(bench, name, 4, (3, 2, 2, 2, 1), (2, 2, 3, 2, 2), (3, 7, 30, 100))
            add_tensor(bench, name, 4, (6, 9), (8, 3), (10,), rows=(7, 2, 9))
            add_tensor(bench, name, 2, (8, 40), (8, 10), (8,), rows=(30, 1, 5, 4, 3, 9, 20, 21, 39, 45))
            add_tensor(bench, name, 4, (8, 7), (8, 2), (9,), steps=(3, 3, 20))
        for words in OTHER_ENCODINGS:
            add_tensor(bench, words, 4, (8, 8), (8, 4), (12,))
        self.assert_bench(bench)


def in_pairs_of_eight(lane):
    return lane % 8 + lane // 16 * 8, lane // 8 % 2 * 8


# In a tile of 16 columns, the row and the first column that a lane loads (from Triton's lowering and AMD's rocjitsu).
LOADED = {
    "ds_read_b64_tr_b16": (16, 8, lambda lane: (lane // 4, lane % 4 * 4)),
    "ds_read_b64_tr_b8": (8, 8, lambda lane: (lane // 2, lane % 2 * 8)),
    "ds_read_b96_tr_b6": (6, 12, lambda lane: (lane, 0)),
    "ds_read_b64_tr_b4": (4, 8, lambda lane: (lane, 0)),
    r"\w+_load_tr(16)?_b128": (16, 16, in_pairs_of_eight),
    "global_load_tr8?_b64": (8, 8, in_pairs_of_eight),
    "ds_load_tr8_b64": (8, 8, lambda lane: (lane % 4 + lane // 8 * 4, lane // 4 % 2 * 8)),
    r"\w+_load_tr6_b96": (6, 12, lambda lane: (lane % 4 + lane // 8 * 4 + lane // 4 % 2 * 16, 0)),
    r"\w+_load_tr4_b64": (4, 8, lambda lane: (lane % 8 + lane // 16 * 8 + lane // 8 % 2 * 16, 0)),
}


class Transposes(BenchTest):
    def test_each_lane_gets_consecutive_rows_of_its_column(self):
        chosen = [Bench("gfx950"), Bench("gfx1201"), Bench("gfx1201", 64), Bench("gfx1250")]
        for bench, (pattern, (bits, size, loaded)) in itertools.product(chosen, LOADED.items()):
            for match in bench.matching(pattern):
                in_lds, halves = match[0].startswith("ds"), 2 if (bench.generation, bench.lanes) == (12, 64) else 1
                before = bench.state(all_active=not match[0].startswith("ds_load"))
                loading, rows, count = bench.lanes // halves, 8 * size // bits // halves, size // 4 // halves
                before.v[:loading, 0] = [32 * row + column * bits // 8 for row, column in map(loaded, range(loading))]
                after = bench.add(f"{match[0]} {registers('v', 0, count)}, v0{f', {BASE}' * (not in_lds)}", before)
                for lane in range(bench.lanes):
                    first = (lane % loading // 16 * halves + lane // loading) * rows
                    lines = (
                        read(before.lds if in_lds else before.memory, 32 * (first + row), 32) for row in range(rows)
                    )
                    column = ((line >> bits * (lane % 16)) % (1 << bits) for line in lines)
                    write(after.v[lane], 0, count, sum(item << bits * row for row, item in enumerate(column)))
        self.assert_bench(*chosen)
