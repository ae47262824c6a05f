"""Runs assembly on one wave whose scalar registers, vector registers, memory and LDS a test gives and then examines.

    bench = Bench("gfx942")
    before = bench.state()                        # random
    after = bench.add("s_mov_b32 s0, s1", before) # a copy, which the test changes to what the manual says
    after.s[0] = before.s[1]
    self.assert_bench(bench)

The text may use s0 to s23 and v0 to v15, and finds the memory through the names below.
"""

import copy
import functools
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import TARGETS, TestCase, compile_kernel, run, run_tool

BASE = "s[40:41]"  # the memory's address
POINTER = "v[40:41]"  # that plus v0
LDS_POINTER = "v[42:43]"  # the flat address of LDS byte v0
DESCRIPTOR = "s[44:47]"  # s[12:15], with the memory's address added to its first half
M0, SCC, EXEC, VCC = 24, 25, 26, 28  # in State.s
SCRATCH_BYTES = 256

SOURCE = """#include "gpu.h"
KERNEL steps(GLOBAL unsigned *records) {
  volatile char scratch[%d];
  __asm__ volatile("s_mov_b64 s[40:41], %%0\\nv_lshlrev_b32 v50, 2, %%1" :: "s"(records), "v"(TID), "v"(scratch)
                   : "s40", "s41", "s63", "v50", "v127", "vcc", "memory");
  __asm__ volatile("%s");
}
"""


@functools.cache
def supported(target: str) -> frozenset[str]:
    return frozenset(line.split()[0] for line in run_tool("isa", target).stdout.splitlines())


def registers(file: str, first: int, count: int) -> str:
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"


def read(words: np.ndarray, first: int, count: int = 1) -> int:
    """The number in `count` registers, or bytes."""
    return int.from_bytes(words[first : first + count].tobytes(), "little")


def write(words: np.ndarray, first: int, count: int, value: int) -> None:
    size = count * words.itemsize
    words[first : first + count] = np.frombuffer((value % (1 << 8 * size)).to_bytes(size, "little"), words.dtype)


@dataclass
class State:
    memory: np.ndarray  # bytes, like the next
    lds: np.ndarray
    s: np.ndarray
    v: np.ndarray  # [lane, register]

    def active(self) -> list[int]:
        mask = read(self.s, EXEC, 2)
        return [lane for lane in range(len(self.v)) if mask >> lane & 1]

    def words(self) -> np.ndarray:
        return np.concatenate([self.memory.view(np.uint32), self.lds.view(np.uint32), self.s, self.v.T.ravel()])


class Bench:
    def __init__(self, target: str, lanes: int = 0, size: int = 2048, vgprs: int = 16) -> None:
        """`size` is that of the memory and of LDS."""
        self.target, self.size, self.vgprs = target, size, vgprs
        self.generation = 9 if target.startswith("gfx9") else 12.5 if target == "gfx1250" else int(target[3:5])
        self.lanes = lanes or (64 if self.generation == 9 else 32)
        self.options = ["--no-check", "race,wait,hazard"]
        self.random = np.random.default_rng(1)
        self.steps: list[tuple[str, State, State]] = []

    def matching(self, pattern: str) -> Iterator[re.Match[str]]:
        """The target's mnemonics. gfx950 is taken to add to gfx942, whose mnemonics are left out."""
        names = supported(self.target) - (supported("gfx942") if self.target == "gfx950" else frozenset())
        return filter(None, map(re.compile(pattern).fullmatch, sorted(names)))

    def bits(self, count: int) -> int:
        return int.from_bytes(self.random.bytes(count // 8), "little")

    def state(self, all_active: bool = False) -> State:
        memory, lds = self.random.integers(0, 256, (2, self.size), np.uint8)
        s = self.random.integers(0, 1 << 32, self.lanes, np.uint32)
        s[SCC] %= 2
        write(s, EXEC, 2, (-1 if all_active else self.bits(64) | self.bits(64)) % (1 << self.lanes))
        return State(memory, lds, s, self.random.integers(0, 1 << 32, (self.lanes, self.vgprs), np.uint32))

    def add(self, text: str, before: State) -> State:
        """Lines are separated by semicolons."""
        self.steps.append((text, before, State(*map(copy.copy, vars(before).values()))))
        return self.steps[-1][2]

    def _subroutines(self) -> str:
        old = self.generation == 9
        load, store = (
            ("global_load_dword", "global_store_dword")
            if self.generation < 11
            else ("global_load_b32", "global_store_b32")
        )
        wait = (
            "s_waitcnt 0" if old else "s_waitcnt 0; s_waitcnt_vscnt null, 0" if self.generation < 12 else "s_wait_idle"
        )
        row, vcc = 4 * self.lanes, "vcc" if self.lanes == 64 else "vcc_lo"
        everyone = "s_mov_b64 exec, -1" if self.lanes == 64 else "s_mov_b32 exec_lo, -1; s_mov_b32 exec_hi, 0"
        named = {M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi", VCC: "vcc_lo", VCC + 1: "vcc_hi"}
        scalars = {number: f"s{number}" for number in range(M0)} | named
        rows = [f"v{52 + number}" for number in range(self.size // row)] + ["v49"]
        rows += [f"v{number}" for number in range(self.vgprs)]
        places = [(f"v_or_b32 v51, {self.size + row * at}, v50", name) for at, name in enumerate(rows)]
        in_lds = list(enumerate(rows[: self.size // row]))
        enter = [f"{place}; {load} {name}, v51, {BASE}" for place, name in places] + [wait]
        enter += [f"ds_write_b32 v50, {name} offset:{row * at}" for at, name in in_lds]
        enter += [f"v_mov_b32 v41, s41; v_add_co_u32 v40, {vcc}, s40, v0"]
        enter += [f"{'v_addc_co_u32' if old else 'v_add_co_ci_u32'} v41, {vcc}, 0, v41, {vcc}"]
        enter += ["s_mov_b64 s[48:49], src_shared_base; v_mov_b32 v42, v0; v_mov_b32 v43, s49"]
        enter += [f"v_readlane_b32 s48, v49, {at}; s_mov_b32 {name}, s48" for at, name in scalars.items()]
        enter += ["s_add_u32 s44, s12, s40; s_addc_u32 s45, s13, s41; s_mov_b64 s[46:47], s[14:15]"]
        enter += [f"v_readlane_b32 s48, v49, {SCC}; s_cmp_lg_u32 s48, 0; {wait}"]
        leave = [f"{wait}; s_cselect_b32 s48, 1, 0; v_writelane_b32 v49, s48, {SCC}"]
        leave += [f"s_mov_b32 s48, {name}; v_writelane_b32 v49, s48, {at}" for at, name in scalars.items()]
        leave += [everyone] + [f"ds_read_b32 {name}, v50 offset:{row * at}" for at, name in in_lds] + [wait]
        leave += [f"{place}; {store} v51, {name}, {BASE}" for place, name in places]
        leave += [f"s_add_u32 s40, s40, {self.size + row * len(rows)}; s_addc_u32 s41, s41, 0"]
        back = "s_setpc_b64 s[50:51]"
        return ";".join([".Lenter:", *enter, back, ".Lleave:", *leave, back])

    def run(self) -> np.ndarray:
        """The words of each step's state afterwards."""
        body = [f"s_call_b64 s[50:51], .Lenter; {text}; s_call_b64 s[50:51], .Lleave" for text, _, _ in self.steps]
        body.insert(len(body) // 2, f"s_branch .Lon; {self._subroutines()}; .Lon:")  # within reach of both ends
        source = SOURCE % (SCRATCH_BYTES, '\\n"\n"'.join(body).replace(";", "\\n"))
        code = compile_kernel(source, self.target, ["-mwavefrontsize64"] if self.lanes == 64 else [])
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "records.npy"
            np.save(file, np.stack([before.words() for _, before, _ in self.steps]))
            launch = [
                "--grid",
                1,
                "--block",
                self.lanes,
                "--lds",
                self.size,
                "--arg",
                f"@{file}",
                "--save",
                f"0={file}",
            ]
            result = run(code, *launch, *self.options)
            if result.status:
                raise AssertionError(f"{self.target}: {result.stderr}")
            return np.asarray(np.load(file))

    def place(self, word: int) -> str:
        quarter = self.size // 4
        if word < 2 * quarter:
            return f"{'memory' if word < quarter else 'LDS'} byte {4 * (word % quarter)}"
        register, lane = divmod(word - 2 * quarter, self.lanes)
        return f"v{register - 1} lane {lane}" if register else f"s{lane}"


def raw_descriptor(bench: Bench, size: int) -> list[int]:
    """For s[12:15]: a buffer of `size` bytes, as compilers describe one."""
    if bench.generation == 12.5:
        return [0, size % 128 << 25, size >> 7, 0]
    return [0, 0, size, 0x20000 if bench.generation == 9 else 0x31004000]


def benches(size: int = 2048, vgprs: int = 16) -> list[Bench]:
    return [Bench(target, 0, size, vgprs) for target in TARGETS]


class BenchTest(TestCase):
    def assert_bench(self, *chosen: Bench) -> None:
        """Every step leaves the state that was predicted, to the bit."""
        self.assertTrue(any(bench.steps for bench in chosen))
        wrong = []
        for bench in (bench for bench in chosen if bench.steps):
            for (text, before, after), got in zip(bench.steps, bench.run(), strict=True):
                wanted = after.words()
                for at in np.flatnonzero(got != wanted)[:1]:
                    values = f"is {got[at]:#x}, not {wanted[at]:#x}; s0 to s7 were {' '.join(map(hex, before.s[:8]))}"
                    wrong.append(f"{bench.target} wave{bench.lanes}: {text}: {bench.place(at)} {values}")
        if wrong:
            self.fail("\n".join([f"{len(wrong)} steps went wrong", *wrong[:: 1 + len(wrong) // 20]]))
