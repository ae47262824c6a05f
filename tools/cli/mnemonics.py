#!/usr/bin/python3
"""Prints mnemonics.inc, by asking LLVM's disassembler about every opcode of every format."""

import ctypes
import itertools
import multiprocessing
import os
import re
import string
import struct
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator

TARGETS = ("gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250", "gfx90a", "gfx1030")
GRAPHICS = re.compile(r"exp$|export$|image_|v_interp_|lds_|ds_(param|direct|bvh)|.*_gs_reg|v_illegal")
ENCODING = re.compile(r"(_e32|_e64|_dpp|_sdwa)+$")

# The formats of all generations: fixed bits, and the first bit and the width of the opcode.
SHORT = [(0, 25, 6), (0x7C000000, 17, 8), (0x7E000000, 9, 8), (0x80000000, 23, 7), (0xBE800000, 8, 8)]
SHORT += [(0xBF000000, 16, 8)]
LONG = [(0xC0000000, 18, 8), (0xF4000000, 18, 8), (0xF4000000, 13, 8), (0xD0000000, 16, 11), (0xCC000000, 16, 8)]
LONG += [(0xD8000000, 17, 9), (0xE0000000, 18, 8), (0xE8000000, 15, 4), (0xC4000000, 14, 8), (0xD0000000, 14, 8)]
LONG += [(0xDC000000 | segment, 18, 7) for segment in (0, 0x4000, 0x8000, 0x10000, 0x20000)]
LONG += [(segment << 24, 14, 8) for segment in (0xEC, 0xED, 0xEE)]
LONG += [(0xC8000000, 17, 9), (0xCF000000, 12, 12)]
# What the other fields may hold, so that some form of each operation is valid.
FIRST_FILLS = (0, 0x7C, 0x100, 0x4000, 0x10000, 0x20000, 0x400001)
SECOND_FILLS = [0, 1, 0x100, 0x200000, 0x100000, 0x7C0000, 0x7F0000, 0x1C020100, 0x04020100, 0x00020100, 0x18020100]
SECOND_FILLS += [0x01000100, 0x7C000000, 0x1C000000]
SCALE_PREFIXES = [(0xD3AC0000, 0x00020100), (0xCC350000, 0x04020100), (0xCC3A0000, 0x04020100)]


def candidates() -> Iterator[tuple[int, ...]]:
    for fixed, first, bits in SHORT:
        for opcode, fill in itertools.product(range(1 << bits), (0, 0x100, 0x7C0000, 0x7D0000)):
            yield fixed | opcode << first | fill & ~((1 << bits) - 1 << first), 0x4000, 0
    for fixed, first, bits in LONG:
        for opcode, fill, second in itertools.product(range(1 << bits), FIRST_FILLS, SECOND_FILLS):
            yield fixed | opcode << first | fill, second, 0x01000000 if fixed == 0xCF000000 else 0x7C7C0000
    for prefix, word in itertools.product(SCALE_PREFIXES, (0xD3AD0800, 0xD3AE0800, 0xCC330000, 0xCC884000)):
        yield *prefix, word, 0x04020100 if word >> 16 != 0xCC88 else 0x1C020100


def decoded(llvm: ctypes.CDLL, target: str, codes: list[bytes]) -> set[str]:
    """LLVM crashes on a few encodings, so a child does the work, and the next one goes on behind where it stopped."""
    features = b"+real-true16" if target.startswith(("gfx11", "gfx12")) else b""
    context = ctypes.c_void_p(
        llvm.LLVMCreateDisasmCPUFeatures(b"amdgcn-amd-amdhsa", target.encode(), features, None, 0, None, None)
    )
    position, text = multiprocessing.Value("q", 0, lock=False), ctypes.create_string_buffer(512)
    with tempfile.TemporaryFile(buffering=0) as out:
        while position.value < len(codes):
            if not os.fork():
                for position.value in range(position.value, len(codes)):  # noqa: B020
                    if llvm.LLVMDisasmInstruction(context, codes[position.value], 20, 0, text, len(text)):
                        out.write(b"".join(half.split()[0] + b" " for half in text.value.split(b"::")))
                os._exit(0)
            os.wait()
            position.value += 1
        out.seek(0)
        return {ENCODING.sub("", name) for name in out.read().decode().split() if not GRAPHICS.match(name)}


def main() -> None:
    llvm = ctypes.CDLL("libLLVM-22.so")
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        getattr(llvm, f"LLVMInitializeAMDGPU{part}")()
    llvm.LLVMCreateDisasmCPUFeatures.restype = ctypes.c_void_p
    codes = [struct.pack(f"<{len(words)}I", *words).ljust(20, b"\0") for words in candidates()]
    letters: dict[str, str] = defaultdict(str)
    for letter, target in zip(string.ascii_lowercase, TARGETS, strict=False):
        for name in decoded(llvm, target, codes):
            letters[name] += letter
    families = defaultdict(list)
    for name in sorted(letters):
        prefix = "".join(re.findall(r"[^_]*_", name)[:2])
        families[prefix, letters[name]].append(name.removeprefix(prefix))
    print("// Written by mnemonics.py. LLVM 22's compute mnemonics: the targets that have them, a prefix, its endings.")
    print(
        "//", ", ".join(f"{letter} {target}" for letter, target in zip(string.ascii_lowercase, TARGETS, strict=False))
    )
    for (prefix, targets), endings in sorted(families.items()):
        for line in textwrap.wrap(" ".join(endings), 100):
            print(f'{{"{targets}", "{prefix}", "{line}"}},')


if __name__ == "__main__":
    main()
