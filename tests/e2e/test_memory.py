"""Loads, stores and atomics in every address form, and the moves through LDS, against the manuals' pseudocode."""

import re
from dataclasses import dataclass

import numpy as np
from harness import TARGETS, compile_kernel, run
from scalars import signed
from testbench import (
    BASE,
    DESCRIPTOR,
    LDS_POINTER,
    M0,
    POINTER,
    Bench,
    BenchTest,
    benches,
    raw_descriptor,
    read,
    registers,
    write,
)

DATA, RESULT, CELL = 4, 8, 12  # vector registers
OFFSET = 16  # in the instruction
SIZES = {"byte": 1, "short": 2, "dword": 4} | {f"dwordx{count}": 4 * count for count in (2, 3, 4, 8, 16)}


@dataclass
class Form:
    """An address form in which a lane reaches byte v0 + OFFSET of a space."""

    address: str
    rest: str = ""
    space: str = "memory"


def forms_of(bench, prefix):
    flat = [Form(POINTER), Form(LDS_POINTER, space="lds")]
    return {
        "global": [Form(POINTER, "off"), Form("v0", BASE)],
        "cluster": [Form("v0", BASE)],
        "flat": flat + [Form("v0", BASE)] * (bench.generation == 12.5),
        "ds": [Form("v0", space="lds")],
        "buffer": [Form("v0", f"{DESCRIPTOR}, {'null' if bench.generation >= 12 else 0} offen")],
        "scratch": [Form("v1", "off", "cell"), Form("off", "s1", "cell")]
        + [Form("v2", "s2", "cell")] * (bench.target not in ("gfx90a", "gfx1030")),
    }[prefix]


def scattered(bench):
    """A state in which each lane has 16 bytes of its own in each space; those of scratch pass through v[12:15]."""
    state = bench.state()
    state.v[:, 0] = 16 * bench.random.permutation(bench.size // 16 - 1)[: bench.lanes]
    state.v[:, 1:3], state.s[1:3] = (32, 24), (32, 8)
    state.s[12:16] = raw_descriptor(bench, bench.size)
    return state


def cell(state, form, lane):
    if form.space == "cell":
        return state.v[lane, CELL : CELL + 4].view(np.uint8)
    return getattr(state, form.space)[state.v[lane, 0] + OFFSET :]


def add_access(bench, name, form, operands, before, modifier=""):
    text = f"{name} {', '.join(filter(None, [*operands, form.rest]))} offset:{OFFSET} {modifier}"
    if form.space == "cell":
        width, place = "dwordx4" if bench.generation < 11 else "b128", f"s1 offset:{OFFSET}"
        text = f"scratch_store_{width} off, v[12:15], {place}; {text}; scratch_load_{width} v[12:15], off, {place}"
    return bench.add(text, before)


def payload_of(ending):
    """The bytes, whether they are signed, and which half of the register they use, if only one."""
    kind = re.sub("_?d16(_hi)?_?", "", ending)
    size = SIZES.get(kind) or SIZES.get(kind[1:]) or int(kind[1:]) // 8
    return size, kind[0] == "i" or kind in ("sbyte", "sshort"), int("_hi" in ending) if "d16" in ending else None


def floats(kind, rule):
    def on_bits(old, data, _):
        size = max(np.dtype(kind).itemsize, 4)
        a, b = (np.frombuffer(value.to_bytes(size, "little"), kind) for value in (old, data))
        return int.from_bytes(rule(a, b).tobytes(), "little")

    return on_bits


def bf16_sum(a, b):
    bits = ((a.astype(np.uint32) << 16).view(np.float32) + (b.astype(np.uint32) << 16).view(np.float32)).view(np.uint32)
    return (bits + 0x7FFF + (bits >> 16 & 1) >> 16).astype(np.uint16)


def if_top_bit(old, data, _):
    return sum((data >> at & 0x7FFFFFFF if data >> at + 31 & 1 else old >> at & 0xFFFFFFFF) << at for at in (0, 32))


ATOMICS = {
    "swap|wrxchg|storexchg": lambda old, data, _: data,
    "cmpswap|cmpst|cmpstore": lambda old, data, second: data if old == second else old,
    "add": lambda old, data, _: old + data,
    "sub": lambda old, data, _: old - data,
    "rsub": lambda old, data, _: data - old,
    "[su]?min": lambda old, data, _: min(old, data),
    "[su]?max": lambda old, data, _: max(old, data),
    "and": lambda old, data, _: old & data,
    "or": lambda old, data, _: old | data,
    "xor": lambda old, data, _: old ^ data,
    "inc": lambda old, data, _: 0 if old >= data else old + 1,
    "dec": lambda old, data, _: data if old == 0 or old > data else old - 1,
    "cond_sub": lambda old, data, _: old - data if old >= data else old,
    "csub|sub_clamp": lambda old, data, _: max(old - data, 0),
    "mskor": lambda old, data, second: old & ~data | second,
    "wrap": lambda old, data, second: old - data if old >= data else old + second,
    "condxchg32": if_top_bit,
}
FLOAT_ATOMICS = {
    "add": np.add,
    "pk_add": np.add,
    "min": np.fmin,
    "max": np.fmax,
    "min_num": np.fmin,
    "max_num": np.fmax,
}
ATOMIC_NAME = r"(?!.*(?:read|write|load|barrier|permute|swizzle|xchg2|2addr|nop|append|consume|_store_))"
ATOMIC_NAME += r"(ds|\w+(?=_atomic))(?:_atomic)?_(\w+?)(_rtn)?(?:_(x2|(?:[biuf]|bf)\d\d))?"


@dataclass
class Atomic:
    size: int
    has_second: bool
    is_signed: bool
    kind: str
    rule: object

    @staticmethod
    def named(stem, kind):
        if stem in ("fmin", "fmax", "fcmpswap"):
            stem, kind = stem[1:], "f64" if kind == "x2" else "f32"
        size, is_signed = 8 if kind[-2:] in ("x2", "64") else 4, kind[0] == "i" or stem in ("smin", "smax")
        if "f" in kind and stem in FLOAT_ATOMICS:
            rule = floats("u2", bf16_sum) if kind == "bf16" else floats(f"f{int(kind[1:]) // 8}", FLOAT_ATOMICS[stem])
        else:
            rule = next(rule for pattern, rule in ATOMICS.items() if re.fullmatch(pattern, stem))
        return Atomic(size, stem.startswith("cmp") or stem in ("mskor", "wrap"), is_signed, kind, rule)

    def samples(self, bench):
        """The old value, the data and the second, which are often equal. No float is a NaN or a denormal."""
        values = [bench.bits(8 * self.size) for _ in range(3)]
        if "f" in self.kind:
            values = [value & 0x8FFF_8FFF_8FFF_8FFF | 0x4000_4000_4000_4000 % (1 << 8 * self.size) for value in values]
        return [values[index] if index < 3 else 0 for index in bench.random.integers(0, 4, 3)]

    def result(self, *values):
        return self.rule(*(signed(value, 8 * self.size) if self.is_signed else value for value in values))


def add_vector_atomic(bench, match, form, returns):
    atomic, before = Atomic.named(match[2], match[4] or "b32"), scattered(bench)
    count, prefix = atomic.size // 4, match[1]
    values = [atomic.samples(bench) for _ in range(bench.lanes)]
    for lane, (old, data, second) in enumerate(values):
        write(cell(before, form, lane), 0, atomic.size, old)
        write(before.v[lane], DATA, 2 * count, data | second << 32 * count)
    data = [registers("v", DATA, count * (1 + atomic.has_second))]
    if prefix == "ds" and atomic.has_second:
        data = [registers("v", first, count) for first in (DATA, DATA + count)][:: -1 if match[2] == "cmpst" else 1]
    result = [registers("v", RESULT, count)] * returns
    operands = [*data, form.address] if prefix == "buffer" else [*result, form.address, *data]
    flag = "th:TH_ATOMIC_RETURN" if bench.generation >= 12 else "sc0" if bench.target in TARGETS[:2] else "glc"
    flag *= returns and prefix != "ds"
    after = add_access(bench, match[0], form, operands, before, flag)
    for lane in before.active():
        write(cell(after, form, lane), 0, atomic.size, atomic.result(*values[lane]))
        if returns:
            write(after.v[lane], DATA if prefix == "buffer" else RESULT, count, values[lane][0])


class VectorMemory(BenchTest):
    def test_loads_and_stores_move_their_bytes_for_the_active_lanes(self):
        chosen = [*benches(), Bench("gfx1201", 64)]
        pattern = r"(global|flat|scratch|buffer|cluster|ds)_(load|read|store|write)_(?:monitor_)?"
        pattern += r"((?!.*(?:lds|tr|format|block|addr|addtid))\w+)"
        for bench in chosen:
            for match in bench.matching(pattern):
                size, is_signed, half = payload_of(match[3])
                count, loads = (size + 3) // 4, match[2] in ("load", "read")
                for form in forms_of(bench, match[1]):
                    before, operands = scattered(bench), [registers("v", DATA, count), form.address]
                    after = add_access(
                        bench, match[0], form, operands[:: 1 if loads or match[1] == "buffer" else -1], before
                    )
                    for lane in before.active():
                        if not loads:
                            write(
                                cell(after, form, lane), 0, size, read(before.v[lane], DATA, count) >> 16 * (half or 0)
                            )
                            continue
                        value = read(cell(before, form, lane), 0, size)
                        value = signed(value, 8 * size) if is_signed else value
                        if half is not None:  # with ECC the other half is cleared
                            kept = (
                                read(before.v[lane], DATA) & 0xFFFF0000 >> 16 * half
                                if 9 < bench.generation < 12.5
                                else 0
                            )
                            value = value % 65536 << 16 * half | kept
                        write(after.v[lane], DATA, count, value)
        self.assert_bench(*chosen)

    def test_atomics_leave_the_new_value_and_return_the_old(self):
        chosen = benches()
        for bench in chosen:
            for at, match in enumerate(match for match in bench.matching(ATOMIC_NAME) if match[1][0] != "s"):
                forms = forms_of(bench, match[1])
                always = bench.generation <= 11 and match[2] == "csub" or match[2] == "cond_sub"
                for returns in [bool(match[3])] if match[1] == "ds" else [True, False][: 1 if always else 2]:
                    add_vector_atomic(bench, match, forms[(at + returns) % len(forms)], returns)
        self.assert_bench(*chosen)

    def test_an_access_that_runs_over_the_end_is_reported_and_reaches_what_lies_inside(self):
        source = """#include "gpu.h"
            typedef int four __attribute__((vector_size(16)));
            KERNEL k(GLOBAL four *restrict out, GLOBAL four *restrict in) { out[0] = in[0], out[1] = in[TID]; }"""
        for target in TARGETS[1:3]:
            launch = ["--grid", 1, "--block", 1, "--arg", "6xi32=1", "--arg", "3xi32=7", "--print", 0]
            result = run(compile_kernel(source, target), *launch)
            self.assert_outcome(result, "diagnosed", "out-of-bounds")
            self.assertEqual(re.findall(r"\b\d\b", result.stdout)[-6:], list("777077"))

    def test_lanes_that_share_an_address_each_add_to_it(self):
        bench = Bench("gfx1100")
        for text, space in (("ds_add_u32 v0, v4", "lds"), (f"global_atomic_add_u32 v0, v4, {BASE}", "memory")):
            before = bench.state()
            before.v[:, 0] = 4 * (np.arange(32) // 3 % 4)
            words, active = getattr(bench.add(text, before), space).view(np.uint32), before.active()
            np.add.at(words, before.v[active, 0] // 4, before.v[active, 4])
        self.assert_bench(bench)

    def test_gfx1250_scales_a_lanes_offset_and_takes_it_as_signed(self):
        bench = Bench("gfx1250")
        for prefix, scale in (("global", 8), ("global", 1), ("flat", 8)):
            before = bench.state()
            before.v[:, 0] = (np.arange(32) - 16).astype(np.uint32)
            after = bench.add(f"{prefix}_load_b64 v[4:5], v0, {BASE} offset:512{' scale_offset' * (scale > 1)}", before)
            for lane in before.active():
                write(after.v[lane], DATA, 2, read(before.memory, 512 + scale * (lane - 16), 8))
        self.assert_bench(bench)

    def test_the_lane_number_can_be_the_address(self):
        chosen = benches()
        for bench in chosen:
            for match in bench.matching(r"(ds|global)_([a-z]+)_(addtid_b32|dword_addtid)"):
                before = bench.state()
                before.s[M0], space, first = 64, *(("lds", 20) if match[1] == "ds" else ("memory", 4))
                after = bench.add(f"{match[0]} v4{f', {BASE}' * (match[1] == 'global')} offset:16", before)
                words, active = getattr(after, space).view(np.uint32)[first:], before.active()
                if match[2] in ("load", "read"):
                    after.v[active, DATA] = words[active]
                else:
                    words[active] = before.v[active, DATA]
        self.assert_bench(*chosen)

    def test_a_block_moves_the_registers_that_m0_chooses(self):
        chosen = [Bench("gfx1201"), Bench("gfx1250")]
        for bench in chosen:
            before, picked = bench.state(), np.array([0, 2, 3, 7])
            before.s[[1, M0]], before.v[:, 0], active = (16, 0b10001101), 64 * np.arange(32), before.active()
            at = 16 * np.array(active)[:, None] + 2 + picked
            after = bench.add(f"global_load_block v[4:35], v0, {BASE} offset:8", before)
            after.v[np.ix_(active, 4 + picked)] = before.memory.view(np.uint32)[at]
            after = bench.add(f"global_store_block {POINTER}, v[4:35], off offset:8", before)
            after.memory.view(np.uint32)[at] = before.v[np.ix_(active, 4 + picked)]
            text = "scratch_store_block off, v[4:35], s1; scratch_load_b32 v1, off, off offset:44"
            after = bench.add(f"{text}; scratch_load_block v[8:39], off, s1", before)
            after.v[np.ix_(active, [1, *8 + picked])] = before.v[np.ix_(active, [11, *4 + picked])]
        self.assert_bench(*chosen)


class ScalarMemory(BenchTest):
    def add_step(self, bench, name, count, records, flag=""):
        """The instruction reaches byte 160, and its values start at s16, or at s0 if there are more than eight."""
        before, first = bench.state(), 0 if count > 8 else 16
        before.s[12:16] = raw_descriptor(bench, records)
        before.s[10] = 2 if "scratch" in name else 128
        text = (
            f"{name} {registers('s', first, count)}, {DESCRIPTOR if 'buffer' in name else BASE}, s10 offset:32 {flag}"
        )
        return before, bench.add(text, before), first

    def test_loads_and_stores_check_a_buffers_range_for_each_dword(self):
        chosen = benches(256, 0)
        for bench in chosen:
            for match in bench.matching(r"s_(buffer_|scratch_)?(load|store)_(\w+)"):
                size, is_signed, _ = payload_of(match[3])
                for records in (256, 168, 160) if match[1] == "buffer_" else (256,):
                    count, inside = (size + 3) // 4, min(size, records - 160)
                    before, after, first = self.add_step(bench, match[0], count, records)
                    value = read(before.memory, 160, inside)
                    if match[2] == "load":
                        write(after.s, first, count, signed(value, 8 * size) if is_signed else value)
                    else:
                        write(after.memory, 160, inside, read(before.s, first, count))
        self.assert_bench(*chosen)

    def test_atomics_return_the_old_value_when_asked(self):
        bench = Bench("gfx942", 0, 256, 0)
        for match in (match for match in bench.matching(ATOMIC_NAME) if match[1][0] == "s"):
            atomic = Atomic.named(match[2], match[4] or "b32")
            count = atomic.size // 4
            for flag in ("", "glc", "glc"):
                before, after, first = self.add_step(bench, match[0], count * (1 + atomic.has_second), 256, flag)
                old, data, second = atomic.samples(bench)
                write(before.memory, 160, atomic.size, old)
                write(before.s, first, 2 * count, data | second << 32 * count)
                write(after.memory, 160, atomic.size, atomic.result(old, data, second))
                write(after.s, first, 2 * count, (old if flag else data) | second << 32 * count)
        self.assert_bench(bench)


# The manual's own examples, with lanes counted from 1, and three of its basic patterns.
SWIZZLES = {
    0xE000: "1,11,9,19,5,15,d,1d,3,13,b,1b,7,17,f,1f,2,12,a,1a,6,16,e,1e,4,14,c,1c,8,18,10,20",
    0xE010: "1,9,5,d,3,b,7,f,2,a,6,e,4,c,8,10,11,19,15,1d,13,1b,17,1f,12,1a,16,1e,14,1c,18,20",
    0xC020: "2,3,4,5,6,7,8,9,a,b,c,d,e,f,10,11,12,13,14,15,16,17,18,19,1a,1b,1c,1d,1e,1f,20,1",
    0xC421: "1f,2,1,4,3,6,5,8,7,a,9,c,b,e,d,10,f,12,11,14,13,16,15,18,17,1a,19,1c,1b,1e,1d,20",
}
SOURCES = {pattern: [int(lane, 16) - 1 for lane in text.split(",")] for pattern, text in SWIZZLES.items()}
SOURCES[0x801B] = [lane ^ 3 for lane in range(32)]
SOURCES[0x401F] = [lane ^ 16 for lane in range(32)]
SOURCES[0x00B8] = [lane & 24 | 5 for lane in range(32)]


class Lds(BenchTest):
    def test_two_addresses_are_counted_in_values_or_in_64_of_them(self):
        chosen = benches()
        for bench in chosen:
            for match in bench.matching(r"ds_([a-z]+)(?:2|_2addr)(st64|_stride64)?(_rtn)?_b(\d+)"):
                before, size = bench.state(), int(match[4]) // 8
                count, gives, takes = size // 4, match[1] not in ("write", "store"), match[1] not in ("read", "load")
                before.v[:, 0] = (size if match[2] else 3 * size) * bench.random.permutation(bench.lanes)
                operands = [registers("v", RESULT, 2 * count)] * gives + ["v0"]
                operands += [registers("v", first, count) for first in (DATA, DATA + 2)] * takes
                after = bench.add(f"{match[0]} {', '.join(operands)} offset0:3 offset1:1", before)
                for lane in before.active():
                    for index, offset in enumerate((3, 1)):
                        at = int(before.v[lane, 0]) + offset * size * (64 if match[2] else 1)
                        if gives:
                            write(after.v[lane], RESULT + index * count, count, read(before.lds, at, size))
                        if takes:
                            write(after.lds, at, size, read(before.v[lane], DATA + 2 * index, count))
        self.assert_bench(*chosen)

    def test_append_and_consume_count_the_active_lanes(self):
        chosen = benches(256)
        for bench in chosen:
            for name, sign in (("ds_append", 1), ("ds_consume", -1)):
                before = bench.state()
                before.s[M0] = 64
                after, old = bench.add(f"{name} v4 offset:8", before), read(before.lds, 72, 4)
                after.v[before.active(), DATA] = old
                write(after.lds, 72, 4, old + sign * len(before.active()))
        self.assert_bench(*chosen)

    def test_permutes_and_swizzles_read_zero_from_inactive_lanes(self):
        chosen = [*benches(0), Bench("gfx1030", 64, 0), Bench("gfx1100", 64, 0), Bench("gfx1201", 64, 0)]
        for bench in chosen:
            lanes, reach = np.arange(bench.lanes), 32 if bench.generation in (10, 11) else bench.lanes
            for match in bench.matching(r"ds_(b?)permute(_fi)?_b32"):
                before = bench.state()
                after, active = bench.add(f"{match[0]} v0, v0, v4 offset:12", before), before.active()
                other = (before.v[:, 0].astype(int) + 12) // 4 % reach + lanes // reach * reach
                moved = np.where(np.isin(other, active) | bool(match[2]), before.v[other, DATA], 0)
                if not match[1]:
                    moved[:] = 0
                    for lane in active:  # the highest lane wins
                        moved[other[lane]] = before.v[lane, DATA]
                after.v[active, 0] = moved[active]
            for pattern, sources in SOURCES.items():
                before, other = bench.state(), np.array(sources)[lanes % 32] + lanes // 32 * 32
                after, active = bench.add(f"ds_swizzle_b32 v4, v4 offset:{pattern}", before), before.active()
                after.v[active, DATA] = np.where(np.isin(other, active), before.v[other, DATA], 0)[active]
        self.assert_bench(*chosen)
