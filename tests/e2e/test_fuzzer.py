"""The differential fuzzer sees a fault that is planted in one build, and cuts it down."""

import sys

from harness import ROOT, TestCase

sys.path.insert(0, str(ROOT / "tests/fuzz"))

from fuzz import MISMATCH, Build, on_host, problems, shrink  # noqa: E402
from generate import generate  # noqa: E402


class FaultyBuild(Build):
    def flags(self):
        return [*super().flags(), "-D__builtin_elementwise_popcount=__builtin_elementwise_bitreverse"]


class Fuzzer(TestCase):
    def test_a_planted_fault_is_found_and_shrunk(self):
        functions = sorted((generate(seed) for seed in range(300)), key=lambda function: function.size())
        chosen = [functions[0], *[function for function in functions if "popcount" in str(function)][:3]]
        expected, faulty = on_host(chosen), FaultyBuild("gfx1100", 32, "1")
        self.assertEqual(problems(chosen, expected, Build("gfx1100", 32, "1")), [""] * 4)
        found = problems(chosen, expected, faulty)
        self.assertEqual(found[0], "")
        failing = chosen[found.index(MISMATCH)]
        shrunk = shrink(failing, faulty, MISMATCH)
        self.assertLess(shrunk.size(), failing.size())
        self.assertEqual(str(shrunk).count("OF("), 1)
        self.assertIn("OF(popcount", str(shrunk))
