"""The commands in the guides do what the guides show, none is left unrun, and their links lead somewhere."""

import re
import shutil

import numpy as np
from harness import ROOT, TestCase
from mentions import GUIDES, NOT_IN_CI, PAGES, mentions_in, unrun
from samples import stand_in_library
from transcripts import Step, steps_of

CONSANS_VERDICT = (
    "[rocjitsu-dbi-hooks] ConSan analysis verdict applicable=true analysis_complete=true "
    "static_complete=true dynamic_complete=true\n"
)


class Guides(TestCase):
    def stand_in_gpu(self):
        """It answers every launch as the mended reverse.c would on four workgroups."""
        shutil.copy(stand_in_library(), self.folder / "libamdhip64.so.7")
        np.arange(1024, dtype=np.int32).reshape(4, 256)[:, ::-1].tofile(self.folder / "answer")
        files = {"STAND_IN_OUTPUT": str(self.folder / "answer"), "STAND_IN_STATE": str(self.folder / "launches")}
        return {"LD_LIBRARY_PATH": str(self.folder), "STAND_IN_LOG": CONSANS_VERDICT, **files}

    def check(self, steps):
        self.assertTrue(steps)
        runs = (step.run(self.folder, self.stand_in_gpu() if "hardware" in step.command else {}) for step in steps)
        if problems := "".join(map(Step.problem, steps, runs)):
            self.fail(problems)

    def test_each_transcript_of_the_manual_is_true(self):
        for page in PAGES:
            if steps := steps_of(page):
                with self.subTest(page.name):
                    self.check(steps)
                for path in self.folder.iterdir():
                    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def test_each_mend_of_the_guide_works(self):
        steps = steps_of(ROOT / "docs/findings.md")
        builds = [Step(f"{step.command} -DMENDED=1", []) for step in steps if not step.command.startswith("consan-emu")]
        # `info` runs nothing, and the other two are mended by their launch.
        runs = [step.command for step in steps if re.match("consan-emu (?!info|.*occupancy|.*--max-i)", step.command)]
        strict = [Step(run.replace("consan-emu", "consan-emu --strict"), ["clean: no findings..."]) for run in runs]
        self.check(builds + strict)

    def test_the_guide_runs_an_example_of_each_finding_that_it_names(self):
        page = ROOT / "docs/findings.md"
        shown = {label for step in steps_of(page) for label in re.findall(r"\[(.*)\]", "\n".join(step.shown))}
        named = set(re.findall(r"^### (.*)", page.read_text(), re.M))
        self.assertEqual(named, shown)

    def test_the_mend_of_the_worked_example_leaves_no_difference(self):
        steps = [step.command for step in steps_of(ROOT / "docs/hardware.md")]
        build, *rest = (command for command in steps if re.search("pressure|limited", command))
        self.check([Step(command, []) for command in (f"{build} -DMENDED", *rest)])

    def test_each_command_of_the_guides_is_in_a_transcript_or_in_ci(self):
        self.assertEqual({command for page in GUIDES for command in unrun(page.read_text())}, set(NOT_IN_CI))
        self.assertEqual(unrun((ROOT / "README.md").read_text()), ["consan-emu -- pytest"])
        for page in ("docs/findings.md", "docs/hardware.md"):
            self.assertEqual(unrun((ROOT / page).read_text()), [])

    def test_a_new_command_that_nothing_runs_is_noticed_in_any_form(self):
        for form in ("Run `{}` now.", "\n    {}   # why\n", "```sh\n{}\n```\n", "```\n$ {}\n```\n"):
            for command in ("tools/dev bench", "consan-emu FILE --fast", "make install"):
                self.assertEqual(unrun(form.format(command)), [command])

    def test_each_mention_of_tools_dev_names_one_of_its_commands(self):
        known = re.findall(r'^  "([\w-]+) +\|', (ROOT / "tools/dev").read_text(), re.M)
        for page in PAGES:
            for name in re.findall(r"tools/dev (\S+)", "\n".join(mentions_in(page.read_text()))):
                self.assertIn(name, known, page)

    def test_each_link_leads_to_a_file_and_its_heading(self):
        for page in PAGES:
            for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page}: {path}")
                if heading:
                    titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                    self.assertIn(heading, [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], page)
