"""Asks LLVM whether a wave's path needs a wait or a nop, with no help from the checkers.

The path is written out as straight-line machine IR, and llc runs the passes that insert waits and nops on it. If they
add something once an instruction is gone, and did not before, that instruction was needed on that path.
"""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

PASSES = "si-insert-waitcnts,post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"
DEPCTR = {"sa_sdst": 0x1, "va_vcc": 0x2, "vm_vsrc": 0x1C, "va_ssrc": 0x100, "va_sdst": 0xE00, "va_vdst": 0xF000}
FIELDS = {
    "S_WAITCNT gfx9": {"load": 0xC00F, "lds": 0xF00},
    "S_WAITCNT gfx1030": {"load": 0xC00F, "lds": 0x3F00},
    "S_WAITCNT": {"load": 0xFC00, "lds": 0x3F0},
    "S_WAITCNT_VSCNT": {"store": 0x3F},
    "S_WAIT_LOADCNT": {"load": 0x3F},
    "S_WAIT_STORECNT": {"store": 0x3F},
    "S_WAIT_DSCNT": {"lds": 0x3F},
    "S_WAIT_KMCNT": {"scalar": 0x1F},
    "S_WAIT_XCNT": {"xcnt": 0x3F},
    "S_WAIT_EXPCNT": {"export": 0x7},
    "S_WAIT_SAMPLECNT": {"sample": 0x3F},
    "S_WAIT_BVHCNT": {"bvh": 0x7},
    "S_WAIT_ASYNCCNT": {"async": 0x3F},
    "S_WAIT_TENSORCNT": {"tensor": 0x3F},
    "S_WAIT_LOADCNT_DSCNT": {"load": 0x3F00, "lds": 0x3F},
    "S_WAIT_STORECNT_DSCNT": {"store": 0x3F00, "lds": 0x3F},
    "S_WAITCNT_DEPCTR": DEPCTR,
}
NOPS = ("S_NOP", "V_NOP_e32")
INLINE = {  # the inline assembly of the cases, the corpus and Triton's kernels
    "v_nop": "V_NOP_e32 implicit $exec",
    "s_waitcnt vmcnt(0)": "S_WAITCNT 3952",
    "s_waitcnt lgkmcnt(0) ": "S_WAITCNT 49279",
    "s_waitcnt_vscnt null, 0": "S_WAITCNT_VSCNT undef $sgpr_null, 0",
    "s_wait_storecnt 0": "S_WAIT_STORECNT 0",
}
# What the assembly printer leaves out.
SILENT = re.compile(
    r"BUNDLE|KILL|IMPLICIT_DEF|CFI_INSTRUCTION|DBG_\w+|\w*BARRIER(?<!S_BARRIER)|SI_MASKED_UNREACHABLE|IGLP_OPT"
)


def opcode(line: str) -> str:
    match = re.search(r"(?<![\w$%@.\"])[A-Z][A-Z0-9]*_?\w*", line)
    return match[0] if match else ""


def is_padding(line: str) -> bool:
    return opcode(line) in FIELDS or opcode(line) in NOPS


def immediate(line: str) -> int:
    return int(re.findall(r" (-?\d+)", line)[-1]) & 0xFFFF


def fields_of(line: str, target: str) -> dict[str, int]:
    names = (f"{opcode(line)} {target}", f"{opcode(line)} {target[:4]}", opcode(line))
    return next((FIELDS[name] for name in names if name in FIELDS), {})


def _expanded(line: str) -> list[str]:
    """The machine instructions that a line stands for."""
    if assembly := re.match(r'INLINEASM &"(.*?)"', line):
        return [INLINE.get(text, line) for text in assembly[1].split("\\0A") if text]
    return [] if SILENT.fullmatch(opcode(line)) else [line]


def instructions(mir: str) -> dict[str, list[str]]:
    """By function."""
    functions = {}
    for name, body in re.findall(r"^name: +(\S+)$.*?^body: +\|\n(.*?)^\.\.\.", mir, re.MULTILINE | re.DOTALL):
        lines = re.findall(r"^    +(?!liveins|successors|[ };])(.+)$", body, re.MULTILINE)
        functions[name] = [one for line in lines for one in _expanded(line)]
    return functions


def standing_alone(line: str) -> str:
    """Without what refers to the rest of its module, and without the operands that only track liveness."""
    line = re.sub(r"( ::|,? debug-(location|instr-number)).*| \{$", "", line)
    line = re.sub(r"\b(renamable|killed|internal|dead|frame-setup|frame-destroy) ", "", line)
    line = re.sub(r"target-flags\(.*?\) [^,]+", "4096", line)
    line = re.sub(r"(implicit\S* (undef )?\$vcc)_lo", r"\1", line)  # as the parser wants it
    if not re.search("MOVREL|indirect|SWAPREL", line):
        line = re.sub(r",? implicit(-def)? (undef )?\$[vas]gpr\w+(?![\w(])", "", line)
    # LLVM assumes the worst at a call. Here the callee follows, so that only the use of the address is left.
    if line.startswith("S_ENDPGM"):  # or the passes would add their own ending
        return "S_SETPRIO 0"
    if call := re.match(r"(\S+) = SI_CALL (\$\w+)", line):
        return f"{call[1]} = S_MOV_B64 {call[2]}"
    if jump := re.match(r"(?:S_SETPC_B64\w*|SI_TCRETURN\w*) (?:undef )?(\$\w+)", line):
        return f"S_CMP_EQ_U64 {jump[1]}, 0, implicit-def $scc"
    return line


def _function(name: str, path: Sequence[str]) -> str:
    text, block = [f"---\nname: {name}\nmachineFunctionInfo: {{isEntryFunction: true}}\nbody: |\n  bb.0:"], 0
    for line in path:
        if "%bb." in line:
            block += 1
            line = re.sub(r"%bb\.\d+", f"%bb.{block}", line) + f"\n  bb.{block}:"
        text.append("    " + line)
    return "\n".join([*text, "...\n"])


def _gaps(path: Sequence[str], target: str) -> list[dict[str, int]]:
    """For the room before each other instruction, how strongly it waits: larger is stronger."""
    gaps: list[dict[str, int]] = [{}]
    for line in path:
        gap, name = gaps[-1], opcode(line)
        if name in NOPS:
            gap[name] = gap.get(name, 0) + (immediate(line) + 1 if name == "S_NOP" else 1)
        elif name not in FIELDS:
            gaps.append({})
        for counter, mask in fields_of(line, target).items():
            gap[counter] = max(gap.get(counter, 0), mask - (immediate(line) & mask))
    return gaps


@dataclass(frozen=True, order=True)
class Addition:
    before: int  # the number of an instruction of the path, among those that are no padding
    what: str  # a counter, or the opcode of a nop


def additions(paths: Sequence[Sequence[str]], target: str, features: str) -> list[set[Addition]]:
    """What LLVM adds to each path."""
    command = ["llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-mattr={features}", f"-run-pass={PASSES}"]
    source = "--- |\n" + "".join(f"  define amdgpu_kernel void @f{n}() {{ ret void }}\n" for n in range(len(paths)))
    source += "...\n" + "".join(_function(f"f{number}", path) for number, path in enumerate(paths))
    done = subprocess.run([*command, "-x", "mir", "-o", "-"], input=source, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr[:3000])
    answers = []
    for path, output in zip(paths, instructions(done.stdout).values(), strict=True):
        if [opcode(line) for line in path if not is_padding(line)] != [
            opcode(line) for line in output if not is_padding(line)
        ]:
            raise RuntimeError("llc added more than waits and nops")
        pairs = enumerate(zip(_gaps(path, target), _gaps(output, target), strict=True))
        answers.append({Addition(at, what) for at, (old, new) in pairs for what in new if new[what] > old.get(what, 0)})
    return answers
