"""Buffer descriptors: range checks, indices, swizzling and formats, against the manuals' formulas."""

import numpy as np
from scalars import signed
from testbench import DESCRIPTOR, Bench, BenchTest, benches, raw_descriptor, read, registers, write

STRIDE, SCALAR, IMMEDIATE = 16, 8, 4
MAIN = ("gfx942", "gfx1100", "gfx1201", "gfx1250")
RDNA = ("gfx1030", *MAIN[1:3])
ADD_LANE, SWIZZLE_4 = 1 << 119, 1 << 62


def checked(mode):
    return 4 << 108 | mode << 124


def linear(index, offset, _lane):
    return SCALAR + STRIDE * index + offset


def swizzled(index, offset, element, indices, stride=STRIDE):
    return (
        (index // indices * stride + offset // element * element) * indices
        + index % indices * element
        + offset % element
    )


OLD = 4 << 111 | STRIDE << 48  # a data format, and the stride
NEW = STRIDE << 48
# The targets; the descriptor; what lanes supply; where a dword lies; whether it is in range.
CASES = [
    (MAIN[:1], OLD | 40 << 64, "offen", linear, lambda index, end: SCALAR + end <= 40),
    (MAIN[:1], OLD | 40 << 64, "idxen offen", linear, lambda index, end: index < 40),
    (MAIN[:1], 40 << 64, "offen", linear, lambda index, end: False),
    (MAIN[:1], OLD | 40 << 64 | 2 << 126, "offen", linear, lambda index, end: False),
    (MAIN[:1], NEW | ADD_LANE, "", lambda _, offset, lane: linear(lane, offset, 0), lambda index, end: True),
    (
        MAIN[:1],
        NEW | ADD_LANE | 1 << 63 | 3 << 117,
        "",
        lambda _, offset, lane: SCALAR + swizzled(lane, offset, 4, 64),
        lambda index, end: True,
    ),
    (RDNA, NEW | 20 << 64 | checked(0), "idxen offen", linear, lambda index, end: index < 20 and end <= STRIDE),
    (RDNA, NEW | 20 << 64 | checked(1), "idxen", linear, lambda index, end: index < 20),
    (RDNA, NEW | 1 << 64 | checked(2), "idxen offen", linear, lambda index, end: True),
    (RDNA, NEW | checked(2), "offen", linear, lambda index, end: False),
    (RDNA, NEW | 40 << 64 | checked(3), "offen", linear, lambda index, end: SCALAR + end <= 40),
    (
        MAIN[1:2],
        NEW | 20 << 64 | checked(3) | SWIZZLE_4 | 1 << 117,
        "idxen offen",
        lambda index, offset, _: SCALAR + swizzled(index, offset, 4, 16),
        lambda index, end: index < 20 and end <= STRIDE,
    ),
    (
        MAIN[2:3],
        NEW | 20 << 64 | checked(1) | SWIZZLE_4 | 1 << 114,
        "idxen",
        lambda index, offset, _: swizzled(index, offset + SCALAR, 4, 8, 4 * STRIDE),
        lambda index, end: index < 20,
    ),
    (MAIN[3:], 40 << 57, "offen", linear, lambda index, end: SCALAR + end <= 40),
    (MAIN[3:], 304 << 57 | STRIDE << 108, "idxen offen", linear, lambda index, end: linear(index, end, 0) <= 304),
    (MAIN[3:], 999 << 57 | STRIDE << 108 | 1 << 125, "idxen", linear, lambda index, end: SCALAR + end <= STRIDE),
]


def add_case(bench, text, descriptor, supplied):
    """Each lane's index, and its offset with the instruction's."""
    before, lanes = bench.state(), np.arange(bench.lanes)
    index = bench.random.permutation(lanes) * ("idxen" in supplied)
    offset = 8 * (lanes % 2 if "idxen" in supplied else bench.random.permutation(lanes)) * ("offen" in supplied)
    before.v[:, 0], before.v[:, 1], before.s[0] = index if "idxen" in supplied else offset, offset, SCALAR
    write(before.s, 12, 4, descriptor)
    address = ("off", "v0", "v[0:1]")[len(supplied.split())]
    after = bench.add(f"{text}, {address}, {DESCRIPTOR}, s0 {supplied} offset:{IMMEDIATE}", before)
    return before, after, [(lane, int(index[lane]), int(offset[lane]) + IMMEDIATE) for lane in before.active()]


class Ranges(BenchTest):
    def test_each_dword_is_placed_and_checked_as_the_descriptor_says(self):
        chosen = {target: Bench(target) for target in (*MAIN, "gfx1030")}
        for targets, descriptor, supplied, place, inside in CASES:
            for bench in map(chosen.get, targets):
                for verb in ("load", "store"):
                    name = f"buffer_{verb}_{'dwordx2' if bench.generation < 11 else 'b64'} v[4:5]"
                    before, after, lanes = add_case(bench, name, descriptor, supplied)
                    for lane, index, offset in lanes:
                        for dword in range(2):
                            at, is_inside = (
                                place(index, offset + 4 * dword, lane),
                                inside(index, offset + 4 * dword + 4),
                            )
                            if verb == "load":
                                after.v[lane, 4 + dword] = read(before.memory, at, 4) if is_inside else 0
                            elif is_inside:
                                write(after.memory, at, 4, int(before.v[lane, 4 + dword]))
        self.assert_bench(*chosen.values())

    def test_an_atomic_that_is_partly_out_of_range_returns_zero_and_changes_nothing(self):
        bench = Bench("gfx1100")
        before = bench.state(all_active=True)
        before.v[:, 0], before.s[12:16] = 8 * np.arange(32), raw_descriptor(bench, 12)
        after = bench.add(f"buffer_atomic_swap_b64 v[4:5], v0, {DESCRIPTOR}, 0 offen glc", before)
        after.v[:, 4:6] = 0
        after.v[0, 4:6], after.memory[:8] = before.memory[:8].view(np.uint32), before.v[0, 4:6].view(np.uint8)
        self.assert_bench(bench)

    def test_an_offset_far_out_of_range_switches_a_lane_off(self):
        chosen = benches()
        for bench in chosen:
            before, lanes = bench.state(all_active=True), np.arange(bench.lanes)
            before.v[:, 0] = np.where(lanes % 3, 4 * lanes, 0x80000000)
            before.s[12:16] = raw_descriptor(bench, 0x7FFFFFFE)
            text = f"buffer_load_dword v0, v0, {DESCRIPTOR}, {'null' if bench.generation >= 12 else 0} offen"
            bench.add(text, before).v[:, 0] = np.where(lanes % 3, before.memory.view(np.uint32)[lanes], 0)
        self.assert_bench(*chosen)


# Its name; its number on GFX9 (layout, then numeric format) and later; its components' bits from the low end.
FORMATS = [
    ("8_UNORM", 1, 0, 1, [8]),
    ("8_8_SNORM", 3, 1, 15, [8, 8]),
    ("16_16_SSCALED", 5, 3, 26, [16, 16]),
    ("10_11_11_FLOAT", 6, 7, 30, [11, 11, 10]),
    ("10_10_10_2_UINT", 8, 4, 34, [2, 10, 10, 10]),
    ("2_10_10_10_USCALED", 9, 2, 38, [10, 10, 10, 2]),
    ("8_8_8_8_SINT", 10, 5, 47, [8] * 4),
    ("16_16_16_16_FLOAT", 12, 7, 57, [16] * 4),
    ("32_32_32_32_FLOAT", 14, 7, 63, [32] * 4),
]


def sample(bench, kind, bits):
    """A component's code, and its value, which a half holds closely enough to give the code back."""
    if kind == "FLOAT":
        value = np.float16(bench.random.integers(16, 32) / 64)
        return int(
            np.float32(value).view(np.uint32) if bits == 32 else value.view(np.uint16) >> max(15 - bits, 0)
        ), value
    code = int(bench.random.integers(0, 1 << min(bits, 10)))
    value = signed(code, bits) if kind[0] == "S" else code
    most = (1 << bits - (kind[0] == "S")) - 1
    return (code + (value < -most), max(value, -most) / most) if kind.endswith("NORM") else (code, value)


def in_register(value, kind, width):
    return value % (1 << width) if kind.endswith("INT") else read(np.array([value], f"f{width // 8}"), 0)


def add_formatted(bench, match, format_):
    name, layout, numeric, number, sizes = format_
    is_typed, loads, count, width = match[1], match[2] == "load", len(match[4]), 16 if "d16" in match[0] else 32
    first, kind = 16 * ("_hi" in match[0]), name.rpartition("_")[2]
    selects = [4, 5, 6, 7] if is_typed or not loads else [6, 1, 4, 5]  # B, one, R, G
    before = bench.state()
    before.v[:, 0], before.s[12:16] = 16 * np.arange(bench.lanes), raw_descriptor(bench, 16 * 30)
    if bench.generation == 10:  # RDNA2, "Buffer Data Formats"
        number = {30: 36, 34: 48, 38: 52}.get(number, number + 14 * (number > 38))
    code = layout << 3 | numeric if bench.generation == 9 else number
    before.s[15] = int(before.s[15]) & ~0x7FFFF | code << 12 | sum(at << 3 * i for i, at in enumerate(selects))
    components = [[sample(bench, kind, bits) for bits in sizes] for _ in range(bench.lanes)]

    def put_values(state, lane, values):
        mask, words = (1 << width * count) - 1 << first, (first + width * count + 31) // 32
        kept = 0 if loads and bench.generation == 9 else read(state.v[lane], 4, words) & ~mask
        packed = sum(in_register(value, kind, width) << first + width * i for i, value in enumerate(values))
        write(state.v[lane], 4, words, kept | packed & mask)

    def put_codes(state, lane, codes):
        write(state.memory, 16 * lane, sum(sizes) // 8, sum(code << sum(sizes[:i]) for i, code in enumerate(codes)))

    for lane, parts in enumerate(components):
        if loads:
            put_codes(before, lane, [code for code, _ in parts])
        else:
            put_values(before, lane, [value for _, value in parts])
    text = f"{match[0]} {registers('v', 4, (first + width * count + 31) // 32)}, v0, {DESCRIPTOR}, "
    text += "null" if bench.generation == 12 else "0"
    after = bench.add(
        f"{text}{f' format:{layout | numeric << 4 if bench.generation == 9 else number}' * bool(is_typed)} offen",
        before,
    )
    for lane in before.active():
        parts = components[lane] if lane < 30 else []
        if loads:
            put_values(
                after, lane, [1 if at == 1 else parts[at - 4][1] if at - 4 < len(parts) else 0 for at in selects]
            )
        elif parts:
            put_codes(after, lane, [code for code, _ in parts])


class Formats(BenchTest):
    def test_components_are_converted_and_selected(self):
        chosen = [Bench(target) for target in (*MAIN[:3], "gfx1030")]
        for bench in chosen:
            for match in bench.matching(r"(t?)buffer_(load|store)_(\w*format\w*)_(x[yzw]*)"):
                # The manuals disagree on what a store puts in components that it does not supply.
                for format_ in (row for row in FORMATS if match[2] == "load" or len(row[4]) <= len(match[4])):
                    add_formatted(bench, match, format_)
        self.assert_bench(*chosen)
