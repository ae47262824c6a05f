"""A slice of tests/litmus, and its model of the source against the verdicts of the C++ standard."""

import subprocess
import sys

from harness import ROOT, TestCase

sys.path.append(str(ROOT / "tests/litmus"))
from cases import PLACEMENTS, all_cases
from model import verdict_of

CASES = {case.name: case for case in all_cases()}


def verdict(name, placement="apart"):
    return verdict_of(CASES[name].threads, PLACEMENTS[placement])


class Litmus(TestCase):
    def test_the_model_forbids_what_the_standard_forbids_and_no_more(self):
        every = ("relaxed", "acq_rel", "fence", "seq_cst", "seq_cst_fence")
        # Each outcome is the values read, then those left in memory.
        for shape, outcome, forbidding in (
            ("message-passing", (1, 0, 1, 1), every[1:]),
            ("store-buffering", (0, 0, 1, 1), every[3:]),
            ("load-buffering", (1, 1, 1, 1), every[1:]),
            ("write-to-read", (1, 1, 0, 1, 1), every[1:]),
            ("iriw", (1, 0, 1, 0, 1, 1), every[3:]),
            ("two-writers", (1, 1), every[3:]),
            ("coherent-reads", (2, 1, 2), every),
            ("coherent-write-read", (2, 1, 1), every),
            ("coherent-read-write", (2, 1, 1), every),
        ):
            for style in every:
                with self.subTest((shape, style)):
                    allowed = outcome in verdict(f"{shape} {style}/{style} agent").outcomes
                    self.assertEqual(allowed, style not in forbidding)

    def test_the_model_finds_a_race_where_an_order_or_a_scope_is_missing(self):
        for name, placement, has_race in (
            ("hand-off acq_rel/fence agent/system", "apart", False),
            ("hand-off relaxed/seq_cst agent/agent", "apart", True),
            ("hand-off acq_rel/acq_rel workgroup/agent", "apart", True),
            ("hand-off acq_rel/acq_rel workgroup/agent", "one-group", False),
            ("relay acq_rel/acq_rel/acq_rel/acq_rel workgroup/agent", "first-pair", False),
            ("relay acq_rel/acq_rel/acq_rel/acq_rel workgroup/agent", "second-pair", True),
        ):
            self.assertEqual(verdict(name, placement).has_race, has_race, (name, placement))

    def test_compiled_cases_get_the_verdicts_and_outcomes_of_their_source(self):
        options = ("--every", "37", "--seeds", "1", "--repeat", "2")
        done = subprocess.run([ROOT / "tests/litmus/run.py", *options], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(done.stdout.count(" reported, "), 13, done.stdout)
