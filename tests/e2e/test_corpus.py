"""The corpus is free of faults, and computes what the host does."""

import subprocess

from harness import ROOT, TARGETS, TestCase, in_parallel, run
from widths import run_at_every_width


class CorpusTest(TestCase):
    def test_every_workload_is_clean_and_right_on_every_target_under_every_memory_model(self):
        subprocess.run([ROOT / "corpus/build.py", self.folder], check=True)
        files = sorted(self.folder.glob("*.json"))
        self.assertEqual(len(files), 17 * len(TARGETS))
        runs = [(file, "--memory-model", model, "--seed", 1) for file in files for model in ("coherent", "sc", "weak")]
        for words, result in zip(runs, in_parallel(lambda words: run(*words, "--strict"), runs), strict=True):
            with self.subTest(file=words[0].name, model=words[2]):
                self.assert_outcome(result, "clean")
                self.assertEqual(result.report["output"], "correct")

    def test_every_workload_gives_the_same_report_and_buffers_at_every_width(self):
        subprocess.run([ROOT / "corpus/build.py", self.folder], check=True)
        files = sorted(self.folder.glob("*.json"))
        for result in in_parallel(lambda file: run_at_every_width(file, "--keep-buffers"), files):
            self.assertTrue(result.report["buffers"])

    def test_timing_is_told_beside_the_report_and_leaves_it_as_it_was(self):
        build = [ROOT / "corpus/build.py", self.folder, "--workload", "sort", "--target", "gfx942"]
        subprocess.run(build, check=True)
        plain, timed = (run(self.folder / "sort-gfx942.json", *flags) for flags in ([], ["--timing"]))
        self.assertRegex(timed.stderr, r"emulated in [\d.]+ ms and \d+ rounds; serial share [\d.]+%")
        self.assertEqual(timed.report_bytes, plain.report_bytes)
