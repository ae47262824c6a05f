"""Matrix and dot sums by default: against captures from chips, and against their rules on random values."""

import numpy as np
import test_matrix
from chip_sums import chip_sum
from registers import FLOATS, REGISTERS, Step, StepTest, bits_of, spelled, values_of

# A, B, C, and what v_dot2_f32_* gave on a W7900 and on an R9700: AMD's captures, in ROCm/rocm-systems (MIT).
DOTS = {
    "f16": """48004200 44004800 bf800000 425c0001 425c0000   c800c200 44004800 3f800000 c25c0001 c25c0000
        3c00bc00 3c003c00 3f800000 3f7fffff 3f800000   3c003c00 3c003c00 c0000000 34000000 00000000
        3c004000 3c003c00 c0000000 3f800002 3f800000   4800c800 48004800 3f800000 3f7fffc0 3f800000
        3c00bc00 3c000000 00000000 3f7fffff 3f800000   3c003c00 3c000000 80000000 3f800001 3f800000
        3c003c00 3c003c00 7f812345 7fc12345 7fc12345   3c007c01 3c003c00 00000000 ffc00a3d ffc00a3d
        3c007c00 3c000000 7fc12345 ffc00000 ffc00000   fc007c00 3c003c00 00000000 ffc00000 ffc00000
        7c007e01 00003c00 7fc12345 ffc00a3d ffc00a3d   80008000 3c003c00 00800000 00800000 00800000
        00000001 3c008001 00000000 a7880000 a7800000   058ef3f3 2b241c4a b8eed486 c2886106 c2886106
        cd6c4d6c 78af78af 00000000 bd000000 00000000   84950495 3d283d28 80000000 2c800000 00000000
        bc003c00 0001fbff 7f800000 7f800000 7f800000   8000fc00 04013c00 00800000 ff800000 ff800000""",
    "bf16": """41004040 40804100 bf800000 425c0001 425c0000   00800000 3f808000 00000000 00000000 00800000
        00800000 3f808000 00000001 00000000 00800001   00000001 3f804980 00000000 00000000 07000000
        00800080 3f003f00 00000000 00800000 00800000   ff7f7f7f 7f7f7f7f 00000000 ff800000 00000000
        f9e2d6b1 e2adf60c eddb846f 7f800000 7f800000   49b3fce2 573a122b 246a3c33 61820e00 61820e00
        c395629b d9633359 dc60025c 5d504185 5d504184   ce354e35 7bfd7bfd 00000000 fe000000 00000000
        afb72fb7 0d170d17 00000000 00000000 00000000   811e011e 3cfd3cfd 80000000 00000000 00000000
        a3202320 de25de25 80000000 35800000 00000000   7f800081 80000081 ff9a5ce2 ffc00000 ffc00000""",
}
# Four of A, four of B, C, and what v_mfma_f32_32x32x4_2b_f16 gave on an MI300X; from the same place.
MFMAS = """3e9c4000 3ed32000 3f694000 bd542000 3f6a2000 bf5fe000 bf5b4000 3e450000 3ed7cc17 bee69182
    3e9c4000 3ed32000 3f694000 bd542000 bdb1a000 befa0000 bf0b2000 bf3b2000 bdac0688 bf44e4c9
    c4a6c000 4551e000 4656a000 417ea000 3d396000 43a1c000 3de2a000 42954000 3e62fc5d 4984ee03
    c4a6c000 4551e000 4656a000 417ea000 437e8000 bb53c000 c21ce000 bc61a000 304c0206 c95668ed
    c4800000 40400000 c4800000 3f400000 c4800000 3f802000 44800000 3f802000 bf802000 402c0000
    44800000 3f800000 3f800000 bf802000 c4800000 44800000 bf800000 bf802000 bf802000 c97fc011
    bf6ac000 3f2fe000 bea1e000 3ed5a000 bec08000 33800000 bf4e2000 bf674000 80000000 3e63c62a
    bf6ac000 3f2fe000 bea1e000 3ed5a000 c77fe000 3eac8000 bf170000 be304000 bf45e28d 476aa23a
    bf6ac000 3f2fe000 bea1e000 3ed5a000 3f04c000 be5cc000 bef9a000 7fc00000 3f609759 ffc00000
    bf6ac000 3f2fe000 bea1e000 3ed5a000 3d9ee000 ff800000 33800000 3f67c000 bf77cb96 ff800000"""


def table(text, width):
    return np.array([int(word, 16) for word in text.split()], dtype=np.uint32).reshape(-1, width)


class RandomCase(test_matrix.Case):
    def draw(self, name, shape):
        values = values_of("f16" if name == "xf32" else name)
        reach = 2.0 ** self.random.choice([2, 40], (*shape[:2], 1))  # rows of like sizes, and rows of any
        chosen = self.random.choice(values[(np.abs(values) < 2.0**40) & (np.abs(values) > 2.0**-40)], shape)
        near = self.random.choice(values[(np.abs(values) < 4) & (np.abs(values) > 0.25)], shape)
        return np.where(self.random.random(shape) < 0.1, 0.0, np.where(reach > 4, chosen, near))

    def draw_c(self, shape):
        return (self.random.normal(size=shape) * 2.0 ** self.random.integers(-30, 30, shape)).astype("f4").astype(float)

    def product(self, a, b, c):
        least = [1 - FLOATS[name][2] if name in FLOATS else -126 for name in self.types]
        for block, i, j in np.ndindex(c.shape):
            left, right = ([(x, low) for x in row] for row, low in zip((a[block, i], b[block, j]), least, strict=True))
            c[block, i, j] = chip_sum(self.target, left, right, c[block, i, j], bits_of(self.types[0]))
        return c


class CancellingCase(RandomCase):
    """Mostly zeros of either sign and a few values, so that whole steps vanish or cancel."""

    def draw(self, name, shape):
        return self.random.choice([0.0, -0.0] * 4 + [1, -1, 2.0**-24, -(2.0**-24), 3 * 2.0**-14, 1024], shape)

    def draw_c(self, shape):
        return self.random.choice([0.0, -0.0, 1, -1, 2.0**-79, -(2.0**-79), 2.0**99, -(2.0**-48)], shape)


class ChipSums(StepTest):
    def test_dot_products_are_those_that_were_captured(self):
        for target, column in (("gfx1100", 3), ("gfx1201", 4)):
            expected = []
            for name, text in DOTS.items():
                rows = np.resize(table(text, 5), (32, 5))
                before = np.zeros((32, REGISTERS), np.uint32)
                before[:, :3] = rows[:, :3]
                after = before.copy()
                after[:, 3] = rows[:, column]
                expected.append((Step(f"v_dot2_f32_{name} v3, v0, v1, v2", before, 0xF0), after))
            self.assert_steps(target, 32, expected)

    def test_mfma_sums_are_those_that_were_captured(self):
        expected = []
        for row in table(MFMAS, 10):
            before = np.zeros((64, REGISTERS), np.uint32)
            before[:, :4], before[:, 32:64] = row[:8].view("f4").astype("f2").view("u4"), row[8]
            after = before.copy()
            after[:, 32:64] = row[9]
            expected.append((Step("v_mfma_f32_32x32x4_2b_f16 v[32:63], v[0:1], v[2:3], v[32:63]", before, 0xF0), after))
        self.assert_steps("gfx942", 64, expected)

    def test_random_matrices_follow_the_rules(self):
        chosen = {
            ("gfx942", 64): "v_mfma_f32_{16x16x16_f16,16x16x16_bf16,4x4x4_16b_f16,16x16x8_xf32,16x16x32_fp8_bf8}",
            ("gfx1100", 32): "v_wmma_f32_16x16x16_{f16,bf16}",
            ("gfx1201", 32): "v_wmma_f32_16x16x16_{f16,bf16,bf8_fp8}",
            ("gfx1201", 64): "v_wmma_f32_16x16x16_f16",
        }
        for (target, lanes), names in chosen.items():
            steps = [RandomCase(target, lanes, name).build() for name in spelled(names)]
            steps += [CancellingCase(target, lanes, name).build() for name in spelled(names) if name.endswith("f16")]
            self.assert_steps(target, lanes, steps)

    def test_sums_that_need_no_rounding_are_exact_in_every_shape_but_on_gfx11(self):
        for target, lanes in (("gfx942", 64), ("gfx1201", 32)):
            names = [name for name in spelled(test_matrix.MNEMONICS[target]) if "_f32_" in name]
            self.assert_steps(target, lanes, [test_matrix.Case(target, lanes, name).build() for name in names])
