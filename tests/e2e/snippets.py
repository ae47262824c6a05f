"""Kernels that are a few lines of assembly, many to a code object, for the rules that depend on the instruction path.

At a snippet's start s[2:3] and v[2:3] point to a buffer of 4 KiB, s[4:7] describes it, v0 is 0, M0 is 0 and nothing is
in flight. Instructions are separated by semicolons or new lines.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from harness import Result, compile_kernel, run

PROLOGUE = """s_load_dwordx2 s[2:3], s[0:1], 0; s_mov_b32 s6, 4096; s_mov_b32 s7, 0x20000; s_mov_b32 m0, 0; {wait}
  s_mov_b64 s[4:5], s[2:3]; v_mov_b32 v0, 0; v_mov_b32 v2, s2; v_mov_b32 v3, s3; s_nop 7; {settle}"""


def is_cdna(target: str) -> bool:
    return target.startswith("gfx9")


def _kernel(name: str, code: str, target: str, wave: int, directives: Mapping[str, int]) -> str:
    wait = "s_wait_kmcnt 0" if target.startswith("gfx12") else "s_waitcnt lgkmcnt(0)"
    code = PROLOGUE.format(wait=wait, settle="" if is_cdna(target) else "s_waitcnt_depctr 0") + f"; {code}; s_endpgm"
    fields = {"next_free_vgpr": 256, "next_free_sgpr": 96, "group_segment_fixed_size": 1024, "kernarg_size": 8}
    fields |= {"user_sgpr_kernarg_segment_ptr": 1}
    fields |= {"next_free_vgpr": 512} if target == "gfx1250" else {}
    fields |= {"accum_offset": 128} if is_cdna(target) else {"wavefront_size32": int(wave == 32)}
    lines = [f".text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:", re.sub(r";\s*", "\n", code)]
    lines += [f".rodata\n.p2align 6\n.amdhsa_kernel {name}"]
    lines += [f".amdhsa_{field} {value}" for field, value in {**fields, **directives}.items()]
    return "\n".join([*lines, ".end_amdhsa_kernel\n"])


def _metadata(name: str, wave: int) -> str:
    return f"""  - {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 1024, .private_segment_fixed_size: 0, .wavefront_size: {wave}, .sgpr_count: 0,
     .vgpr_count: 0, .max_flat_workgroup_size: 1024,
     .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}}]}}
"""


class Snippets:
    """`target` may end in a feature (gfx942:xnack+) or in /64, for wave64. `directives` are .amdhsa_ ones."""

    def __init__(self, target: str, codes: list[str], **directives: int) -> None:
        target, _, size = target.partition("/")
        self.wave = 64 if size or is_cdna(target) else 32
        self.names = {code: f"k{number}" for number, code in enumerate(dict.fromkeys(codes))}
        source = "".join(_kernel(name, code, target, self.wave, directives) for code, name in self.names.items())
        source += ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n"
        source += "".join(_metadata(name, self.wave) for name in self.names.values()) + "...\n.end_amdgpu_metadata\n"
        flags = ["-mwavefrontsize64"] if size else []
        if target.startswith(("gfx10", "gfx11", "gfx120")):
            flags += ["-Xclang", "-target-feature", "-Xclang", "+real-true16"]
        self.path: Path = compile_kernel(source, target, flags, name="snippets.s")

    def run(self, code: str, *options: object, grid: int = 1, waves: int = 1) -> Result:
        launch = ["--kernel", self.names[code], "--grid", grid, "--block", waves * self.wave, "--arg", "1024xu32"]
        return run(self.path, *launch, "--no-check", "race,uninitialized", *options)
