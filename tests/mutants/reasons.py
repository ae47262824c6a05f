"""Sorts the mutants that have no finding by why. It looks only at the machine IR and at what LLVM added to it."""

import math
import re
from dataclasses import dataclass
from typing import Any

from judge import NOPS, Addition, fields_of, immediate, is_padding, opcode

ONLY_LLVM = "LLVM puts it back, but"
MEMORY = re.compile(r"S_(BUFFER_)?LOAD|GLOBAL_|FLAT_|SCRATCH_|BUFFER_")
CALL = re.compile(r"SI_CALL|S_SETPC|SI_TCRETURN")
ORDERING = re.compile(r"BARRIER|_INV|_WB|ATOMIC|volatile|monotonic|acquire|release|acq_rel|seq_cst")


@dataclass
class Mutant:
    target: str
    original: list[str]  # the path, as compiled
    site: int  # where on it the change first is
    path: list[str]  # as LLVM was given it
    additions: set[Addition]

    def neighbour(self, step: int) -> str:
        """The nearest instruction that is no padding."""
        lines = self.original[self.site :: step]
        return next((line for line in lines if not is_padding(line) and opcode(line) != "S_DELAY_ALU"), "")

    def precedes_deallocation(self) -> bool:
        """LLVM puts a nop before every such message, as it adds the two."""
        return opcode(self.original[self.site]) == "S_NOP" and self.neighbour(1).startswith("S_SENDMSG 3")

    def around(self, addition: Addition) -> tuple[list[str], str]:
        """The instructions before it, latest first, and the one that it protects."""
        real = [line for line in self.path if not is_padding(line)] + [""]
        return real[: addition.before][::-1], real[addition.before]

    def __str__(self) -> str:
        return "; ".join(f"LLVM adds {one.what} before {self.around(one)[1]}" for one in sorted(self.additions)[:2])


def registers(text: str) -> set[str]:
    return set(re.findall(r"[vas]gpr\d+|vcc", text))


def written(line: str) -> set[str]:
    return registers(line.partition(opcode(line))[0] + " ".join(re.findall(r"implicit-def \S+", line)))


def read(line: str) -> set[str]:
    return registers(re.sub(r"implicit-def \S+", "", line.partition(opcode(line))[2]))


def _writer(earlier: list[str], register: str) -> str:
    return next((opcode(line) for line in earlier if register in written(line)), "")


def _excuse_for_nop(earlier: list[str], consumer: str) -> str | None:
    if re.match("V_(ADDC|SUBB)", opcode(consumer)):
        return "the manual lets a carry pass with no wait state"
    if re.match(r"V_PK_|V_\w+_MIX|V_DOT", opcode(earlier[0])) and written(earlier[0]) & registers(consumer):
        return "it takes the op_sel_hi of a packed source for the op_sel of a result"
    hidden = set().union(*map(written, earlier[:2])) & registers(consumer)
    is_only_result = hidden <= written(consumer) and all(consumer.count(f"${name},") <= 1 for name in hidden)
    if hidden and is_only_result and re.search("_dpp|_sdwa", opcode(consumer) + opcode(earlier[0])):
        return "the manual's rule is for a source, and this is only the destination"
    return None


def _excuse_for_xcnt(mutant: Mutant, addition: Addition) -> str | None:
    """Goes back to the access whose register is overwritten."""
    at = [at for at, line in enumerate(mutant.path) if not is_padding(line)][addition.before]
    consumer = mutant.path[at]
    targets = written(consumer) | ({"exec"} if re.search(r"implicit-def \$exec|^\$exec", consumer) else set())
    allowed = {"load": math.inf, "store": math.inf}  # how many more may still be outstanding
    is_complete = False
    for line in reversed(mutant.path[:at]):
        for counter, mask in fields_of(line, mutant.target).items():
            allowed[counter] = min(allowed.get(counter, math.inf), (immediate(line) & mask) // (mask & -mask))
        if re.search("BRANCH|BARRIER|ETREG", opcode(line)):
            return "the hardware waits for xcnt at a branch, a barrier or s_getreg"
        if MEMORY.match(opcode(line)) and not opcode(line).startswith("S_"):
            counter = "load" if written(line) or "_INV" in line else "store"
            is_complete |= allowed[counter] <= 0
            allowed[counter] -= 1
        if MEMORY.match(opcode(line)) and targets & (read(line) | set(re.findall("exec", line))):
            return "that access or a later one has completed, so its address is translated" if is_complete else None
        if MEMORY.match(opcode(line)) and "$sgpr_null" in line and "$sgpr_null" in consumer.partition(" = ")[0]:
            return "the register that it protects is null"
    return None


def _excuse(mutant: Mutant, addition: Addition) -> str | None:
    """Why the hardware does not need what LLVM adds, by its manual or by LLVM's own comments."""
    earlier, consumer = mutant.around(addition)
    if [opcode(line) for line in earlier[:2]] == ["S_SET_VGPR_MSB"] * 2:
        return "it has emitted s_set_vgpr_msb twice, so the code uses other registers than it meant"
    if addition.what == "S_NOP":
        return _excuse_for_nop(earlier, consumer)
    if addition.what == "xcnt":
        return _excuse_for_xcnt(mutant, addition)
    is_lds_load = opcode(consumer).startswith("DS_") and written(consumer)
    writers = " ".join(_writer(earlier, source) for source in read(consumer) - written(consumer))
    if addition.what == "lds" and is_lds_load and not re.search(r"\b(DS|FLAT)_", writers):
        return "LDS loads land in order, so one may overwrite another"
    if addition.what in ("sa_sdst", "va_sdst") and mutant.target == "gfx1201":
        vector_sources = " ".join(line.partition("V_")[2] for line in earlier if opcode(line).startswith("V_"))
        is_first_pair = re.compile(r"sgpr[01](?!\d)").search
        if is_first_pair(consumer) and "$ttmp" in vector_sources and not is_first_pair(vector_sources):
            return "it takes the VALU's read of a ttmp register for one of s0"
    if addition.what in ("va_sdst", "va_vcc"):
        for line in [consumer, *earlier]:
            if opcode(line).startswith("S_") and read(line):
                return "a scalar instruction that reads an SGPR waits for the VALU"
            if line is not consumer and any(not register.startswith("vgpr") for register in written(line)):
                break
    return None


def why_only_llvm_needs(mutant: Mutant) -> str | None:
    reasons = {_excuse(mutant, addition) for addition in mutant.additions}
    return None if None in reasons or not reasons else f"{ONLY_LLVM} {min(map(str, reasons))}"


def why_not_needed(mutant: Mutant) -> str:
    line, before, after = mutant.original[mutant.site], mutant.neighbour(-1), mutant.neighbour(1)
    if opcode(line) == "S_NOP" and MEMORY.match(opcode(before)) and MEMORY.match(opcode(after)):
        return "not needed: it ends a clause for XNACK, which is off"
    if CALL.match(opcode(before)) or CALL.match(opcode(after)):
        return "not needed: the calling convention asks for it, but no register does"
    if opcode(line) not in NOPS and (
        "STORECNT" in line or "VSCNT" in line or ORDERING.search(before) or ORDERING.search(after)
    ):
        return "not needed by a register: it orders memory, which is for the race detector"
    return "not needed on this path, or another wait covers it"


def compiler_bug(finding: dict[str, Any]) -> str | None:
    """The bug of docs/hardware-rules.md that a finding in unchanged code shows, if any."""
    if "while a transcendental" in finding["message"] and "::" in finding["sites"][1]["instruction"]:
        return "a VOPD pair overwrites the source of a transcendental"
    if "19 found, 20 needed" in finding["detail"]:
        return "19 wait states after a 16-pass MFMA"
    return None
