"""Every vector ALU operation, plain and in random forms, against the manuals' pseudocode (vector_meanings.py).

VECTOR_SEED in the environment chooses other forms and inputs.
"""

import copy
import functools
import os
import random
import re
import subprocess

import numpy as np
from harness import TestCase
from registers import Step, run_steps
from scalars import FRACTION_BITS, fields, width
from vector_forms import DEFAULT_MODE, FP16_OVFL, VGPRS, Form, State
from vector_meanings import APPROXIMATE, MEANINGS

SEED = os.environ.get("VECTOR_SEED", "")
DUAL = re.compile(
    r"v_((add|sub|subrev|mul|fma|fmac|fmaak|fmamk|mul_dx9_zero|min|max|min_num|max_num)_f(32|64)|(add|sub)_nc_u32"
    r"|(mov|and|cndmask|lshlrev|lshrrev|bitop2)_b32|(min|max|ashrrev)_i32)$"
)


def text_of(forms):
    if len(forms) == 1:
        return forms[0].text()
    return " :: ".join(form.text("v_dual_") for form in forms)


def assembled(target, lanes, candidates):
    """Those that are instructions of this target."""
    attributes = f"-mattr=+wavefrontsize{lanes}" + ",+real-true16" * (target.startswith(("gfx11", "gfx12")))
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", attributes, "-filetype=null"]
    text = "".join(text_of(forms) + "\n" for forms in candidates)
    errors = subprocess.run(command, input=text, capture_output=True, text=True, check=False).stderr
    refused = {int(line) - 1 for line in re.findall(r"^<stdin>:(\d+):\d+: error", errors, re.MULTILINE)}
    return [forms for line, forms in enumerate(candidates) if line not in refused]


def first_of_each(candidates, most):
    seen = {}
    for forms in candidates:
        seen.setdefault(forms[0].name, []).append(forms)
    return [forms for found in seen.values() for forms in found[:most]]


@functools.cache
def plain_forms(target, lanes):
    rng = random.Random(SEED + target)
    return assembled(target, lanes, [[Form(name, target, lanes, rng, 0)] for name in MEANINGS])


def prepared(forms, is_plain):
    form = forms[0]
    rng, lanes = form.rng, form.lanes
    state = State(
        [rng.getrandbits(32 * VGPRS) for _ in range(lanes)], 0, rng.getrandbits(lanes), 2**lanes - 1, DEFAULT_MODE
    )
    if not is_plain:
        state.exec_mask &= rng.choice((-1, -1, rng.getrandbits(64), rng.getrandbits(64), rng.getrandbits(32) << 32))
        other_mode = rng.getrandbits(10) | FP16_OVFL * rng.getrandbits(1)
        state.mode = (
            rng.choice((DEFAULT_MODE, DEFAULT_MODE & ~0x30, other_mode))
            if form.omod == 1
            else other_mode & rng.choice((-1, 0x15F))
        )
    for each in forms:
        each.fill(state)
    return state


def as_registers(state):
    """The VGPRs, then in every lane s20, and its own bits of VCC and EXEC."""
    rows = (
        row
        | (state.scalar % 2**32 | (state.mask >> lane & 1) << 32 | (state.exec_mask >> lane & 1) << 64) << 32 * VGPRS
        for lane, row in enumerate(state.vgprs)
    )
    return np.frombuffer(b"".join(row.to_bytes(64, "little") for row in rows), np.uint32).reshape(-1, 16)


def step_of(forms, state):
    lanes = forms[0].lanes
    vcc, saved = ("vcc", "s[22:23]") if lanes == 64 else ("vcc_lo", "s22")
    words = {"s20": state.scalar, "s21": state.scalar >> 32, "vcc_lo": state.mask, "vcc_hi": state.mask >> 32}
    lines = [f"s_mov_b32 {name}, {value % 2**32}" for name, value in words.items()]
    lines += [f"s_setreg_imm32_b32 hwreg(1, 8, 2), {state.mode >> 8 & 3}"] * (not forms[0].target.startswith("gfx12"))
    lines += [text_of(forms), f"s_or_saveexec_b{lanes} {saved}, -1", f"v_mov_b32 v{VGPRS}, s20"]
    lines += [f"v_cndmask_b32 v{VGPRS + 1}, 0, 1, {vcc}", f"v_cndmask_b32 v{VGPRS + 2}, 0, 1, {saved}"]
    return Step("\\n".join(lines), as_registers(state), state.mode, state.exec_mask)


def excuse(form, got, wanted):
    """Lets a NaN be any NaN, and an approximate result one unit away."""
    if form.kind not in FRACTION_BITS:
        return
    first = VGPRS if form.is_scalar else form.register
    shift, size = form.result_slice
    got, wanted = got[:, first : first + form.words], wanted[:, first : first + form.words]
    if size < width(form.kind) or shift % 16 or form.unused == "SEXT":  # SDWA has made something else of it
        wanted[form.loose_lanes] = got[form.loose_lanes]
        return
    got, wanted = (array.view(f"u{width(form.kind) // 8}") for array in (got, wanted))
    infinity, size_bits = (
        np.array(bits, got.dtype) for bits in (fields(form.kind)[2], 2 ** (width(form.kind) - 1) - 1)
    )
    close = (got & size_bits > infinity) & (wanted & size_bits > infinity)
    if APPROXIMATE.search(form.name):
        close |= (got - wanted == 1) | (wanted - got == 1)
    wanted[close] = got[close]


class Check:
    target: str
    lanes: int

    def check(self, candidates, is_plain=False):
        self.assertTrue(candidates)
        states = [prepared(forms, is_plain) for forms in candidates]
        steps = list(map(step_of, candidates, states))
        results = run_steps(self.target, self.lanes, steps)
        failures = []
        for forms, before, step, got in zip(candidates, states, steps, results, strict=True):
            after = copy.copy(before)
            after.vgprs = list(before.vgprs)
            for form in forms:
                form.run(before, after)
            wanted = as_registers(after).copy()
            for form in forms:
                excuse(form, got, wanted)
            for lane, register in np.argwhere(got != wanted)[:1]:
                given = " ".join(f"{word:x}" for word in step.before[lane, :10])
                failures.append(
                    f"{text_of(forms)}: v{register} is {got[lane, register]:x}, not {wanted[lane, register]:x}"
                    f" in lane {lane}; MODE {before.mode:x}, s[20:21] {before.scalar:x}, v[0:9] {given}"
                )
        self.assertFalse(len(failures), "\n" + "\n".join(failures[:40]))

    def test_each_plain_operation_follows_the_pseudocode(self):
        self.check(plain_forms(self.target, self.lanes), is_plain=True)

    def test_modifiers_modes_and_operands_follow_the_manuals(self):
        rng = random.Random(f"{SEED}{self.target}{self.lanes}")
        names = [form.name for (form,) in plain_forms(self.target, self.lanes)]
        names = [name for name in names if "cmp" not in name or rng.random() < 0.15]
        candidates = [[Form(name, self.target, self.lanes, rng, 0.3)] for name in names for _ in range(6)]
        self.check(first_of_each(assembled(self.target, self.lanes, candidates), 2))


class CheckPairs(Check):
    def test_both_halves_of_a_dual_instruction_read_before_either_writes(self):
        rng = random.Random(SEED + self.target)
        names = [form.name for (form,) in plain_forms(self.target, 32) if DUAL.match(form.name)] + ["v_bitop2_b32"]
        pairs = [(second, rng.choice(("v_mov_b32", "v_fmac_f32", rng.choice(names)))) for second in names * 80]
        candidates = [[Form(name, self.target, 32, rng, 0.1, dual=True) for name in pair[::-1]] for pair in pairs]
        chosen = first_of_each([forms[::-1] for forms in assembled(self.target, 32, candidates)], 4)
        self.check([forms[::-1] for forms in chosen])


class Gfx90a(Check, TestCase):
    target, lanes = "gfx90a", 64


class Gfx1030(Check, TestCase):
    target, lanes = "gfx1030", 32


class Gfx942(Check, TestCase):
    target, lanes = "gfx942", 64


class Gfx950(Check, TestCase):
    target, lanes = "gfx950", 64


class Gfx1100(CheckPairs, TestCase):
    target, lanes = "gfx1100", 32


class Gfx1201(CheckPairs, TestCase):
    target, lanes = "gfx1201", 32


class Gfx1201Wave64(Check, TestCase):
    target, lanes = "gfx1201", 64


class Gfx1250(CheckPairs, TestCase):
    target, lanes = "gfx1250", 32
