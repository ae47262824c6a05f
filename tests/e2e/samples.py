"""The kernels that the tests of the command share, and a stand-in GPU to run them on."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import ROOT, Result, TestCase, compile_cached, compile_kernel, run, run_tool

SOURCE = """#include "gpu.h"
KERNEL add(GLOBAL int *out, GLOBAL const int *in, int n) { out[GROUP * 64 + TID] = in[GROUP * 64 + TID] + n; }
KERNEL keep(GLOBAL char *buffer) {}
KERNEL scalars(GLOBAL long *out, char a, short b, int c, long d, float e, double f) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e * 4, out[5] = f * 4;
}
KERNEL reverse(GLOBAL int *out, GLOBAL const int *in) {
  SHARED int tile[128];
  tile[TID] = in[TID];
  keep_order();
  out[TID] = tile[127 - TID];
}
KERNEL count(GLOBAL int *total) { if (!TID) *total += 1; }
KERNEL spin(GLOBAL int *flag) {
  if (TID < 64) while (!load(flag, ACQUIRE, DEVICE)) {}
  sync();
}
KERNEL forever(GLOBAL unsigned long *out) {
  for (unsigned long x = 1; x; x++) store(out + TID, x, RELAXED, DEVICE);
}
KERNEL winner(GLOBAL int *turn, GLOBAL int *out) {
  if (!TID && !fetch_add(turn, 1, RELAXED, DEVICE)) *out = GROUP;
}
KERNEL reciprocal(GLOBAL float *out, GLOBAL const float *in) { out[TID] = __builtin_amdgcn_rcpf(in[TID]); }
KERNEL too_soon(GLOBAL float *out, GLOBAL const float *in) {
  float x = in[TID];
  __asm__ volatile("v_rcp_f32 %0, %0\\n v_add_f32 %0, 1.0, %0" : "+v"(x));
  out[TID] = x;
}
KERNEL no_wait(GLOBAL int *out, GLOBAL const int *in) {
  int x;
  __asm__ volatile("global_load_dword %0, %1, off\\n v_add_u32 %0, 1, %0" : "=&v"(x) : "v"(in + TID));
  out[TID] = x;
}
KERNEL one_value(GLOBAL int *out, GLOBAL const int *in) {
  SHARED volatile int flag;
  flag = 1;
  sync();
  out[TID] = flag;
}
GLOBAL int table[4] = {1, 2, 3, 4};
KERNEL bump(int n) { if (TID < 4) table[TID] += n; }
"""
WRITE_LINE, READ_LINE = 9, 11  # of the race in `reverse`

TWO_BUFFERS = ("--arg", "128xi32", "--arg", "128xi32=iota")
LAUNCHES: dict[str, Sequence[object]] = {
    "add": ("--grid", 2, "--block", 64, *TWO_BUFFERS, "--arg", "i32=7"),
    "reverse": ("--grid", 1, "--block", 128, *TWO_BUFFERS),
    "count": ("--grid", 2, "--block", 2, "--arg", "4xi32"),
    "spin": ("--grid", 1, "--block", 256, "--arg", "1xi32"),
    "forever": ("--grid", 1, "--block", 64, "--arg", "64xu64"),
    "winner": ("--grid", 8, "--block", 64, "--arg", "1xi32", "--arg", "1xi32"),
    "reciprocal": ("--grid", 1, "--block", 64, "--arg", "64xf32", "--arg", "64xf32=4"),
    "too_soon": ("--grid", 1, "--block", 64, "--arg", "64xf32", "--arg", "64xf32=4"),
    "no_wait": ("--grid", 1, "--block", 128, *TWO_BUFFERS),
    "one_value": ("--grid", 1, "--block", 128, *TWO_BUFFERS),
}


def code() -> Path:
    return compile_kernel(SOURCE, "gfx942")


def launch(kernel: str, file: Path | None = None) -> list[object]:
    return [file or code(), "--kernel", kernel, *LAUNCHES[kernel]]


def stand_in_library() -> Path:
    command = ["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}"]
    return compile_cached(command, ROOT / "tests/e2e/stand_in_hip.c", "", ".so")


class CommandTest(TestCase):
    def write(self, name: str, content: str | bytes | Mapping[str, Any]) -> Path:
        path = self.folder / name
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def on_stand_in(self, *arguments: object, mode: str = "", **variables: object) -> Result:
        """Runs `consan-emu hardware`. Each variable is one of stand_in_hip.c's, without the prefix."""
        state = self.folder / "stand-in-state"
        state.unlink(missing_ok=True)
        environment = {f"STAND_IN_{name.upper()}": str(value) for name, value in {"state": state, **variables}.items()}
        library = ("--hip-library", stand_in_library())
        return run("hardware", *arguments, *library, env={"STAND_IN": mode, **environment})

    def diff(self, a: Result | Path, b: Result | Path) -> Result:
        paths = [
            side if isinstance(side, Path) else self.write(name, side.report)
            for name, side in (("a.json", a), ("b.json", b))
        ]
        written = self.folder / "diff.json"
        written.unlink(missing_ok=True)
        result = run_tool("diff", *paths, "--json", written)
        result.report_bytes = written.read_bytes() if written.exists() else None
        return result
